"""Real databases for the tests, each with its own command-line client as the reference."""

import atexit
import os
import subprocess
import tempfile
import uuid
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache

from support import eventually, free_port, program, source

KINDS = ["sqlite", "postgres", "mysql", "mariadb", "duckdb"]


@contextmanager
def mysql_server(flavour):
    """The port of a new MySQL or MariaDB server, whose root has no password."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        common = ["--no-defaults", f"--datadir={folder}/data", "--innodb-buffer-pool-size=16M"]
        if os.geteuid() == 0:
            common.append("--user=root")
        if flavour == "mysql":
            server = [program("mysqld"), *common, "--mysqlx=OFF", "--skip-log-bin"]
            install = [*server, "--initialize-insecure"]
        else:
            server = [program("mariadbd"), *common]
            install = [
                program("mariadb-install-db"),
                *common,
                "--auth-root-authentication-method=normal",
                "--skip-test-db",
            ]
        subprocess.run(install, check=True, capture_output=True)
        listening = [f"--port={port}", "--bind-address=127.0.0.1", f"--socket={folder}/socket"]
        # An empty secure-file-priv lets the server use any file, so only lackpy can refuse to.
        with subprocess.Popen(
            [*server, *listening, "--secure-file-priv="], stderr=subprocess.DEVNULL
        ) as process:
            try:
                ping = [*mysql_client(flavour, port), "-e", "SELECT 1"]
                eventually(lambda: subprocess.run(ping, capture_output=True).returncode == 0, 120)
                yield port
            finally:
                process.kill()


def mysql_client(flavour, port):
    options = ["--no-defaults", "--default-character-set=utf8mb4", "--batch", "--raw", "-N"]
    return [program(flavour), *options, "-h127.0.0.1", f"-P{port}", "-uroot"]


@dataclass
class Database:
    kind: str
    url: str
    client: list[str]

    def ask(self, sql):
        """What the database's own client prints."""
        done = subprocess.run([*self.client, sql], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.removesuffix("\n")


@cache
def _mysql_port(flavour):
    """One server of each flavour for the whole run, since it takes seconds to make."""
    servers = ExitStack()
    atexit.register(servers.close)
    return servers.enter_context(mysql_server(flavour))


def new_database(kind, request):
    """An empty database. One that is a file is in the test's project."""
    name = f"test_{uuid.uuid4().hex}"
    folder = request.getfixturevalue("project").folder
    if kind == "sqlite":
        database = Database(kind, "sqlite:///my data#1.db", [program("sqlite3")])
        database.client.append(str(folder / "my data#1.db"))
        database.ask("VACUUM")
        return database
    if kind == "duckdb":
        client = [program("duckdb"), "-no-init", "-list", "-noheader", str(folder / "it's.duckdb")]
        database = Database(kind, "duckdb:///it's.duckdb", client)
        database.ask("CHECKPOINT")
        return database
    if kind == "postgres":
        server = request.getfixturevalue("postgres")
        psql = [program("psql"), "-XqAt", "-v", "ON_ERROR_STOP=1"]
        Database(kind, server, [*psql, server, "-c"]).ask(f"CREATE DATABASE {name}")
        url = f"{server.rpartition('/')[0]}/{name}"
        return Database(kind, url, [*psql, url, "-c"])
    port = _mysql_port(kind)
    client = mysql_client(kind, port)
    Database(kind, "", [*client, "-e"]).ask(f"CREATE DATABASE {name} CHARACTER SET utf8mb4")
    return Database(kind, f"{kind}://root@127.0.0.1:{port}/{name}", [*client, name, "-e"])


def mount(project, database, **config):
    """The toolbox of a project that mounts the database."""
    project.mount(source("db", "sql", {"url": database.url} | config))
    return project.service().toolbox
