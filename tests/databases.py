"""Real databases for the tests, each with its own command-line client as the reference."""

import os
import subprocess
import tempfile
from contextlib import contextmanager

from support import eventually, free_port, program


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
