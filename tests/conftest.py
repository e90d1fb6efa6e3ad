import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, nullcontext

import pytest
from support import LACKPY, Project, Web, free_port, lacking, program

from lackpy_cli.errors import PlannerError
from lackpy_cli.planner.models import default
from lackpy_cli.system.cache import cache_dir

pytest_plugins = ["tiers"]

REAL_CACHE = cache_dir()
WITHHELD = ("LACKPY_DAEMON", "LACKPY_MANIFEST", "LACKPY_MODEL", "LACKPY_TOKEN", "GITHUB_TOKEN")
WITHHELD += ("LACKPY_ALLOW_ANONYMOUS", "LACKPY_AUDIT", "LACKPY_CHANGES", "LACKPY_VERBOSE")

# These look at the command's own children and imports. test_daemon.py has their like for a daemon.
NEED_NO_DAEMON = (
    "test_a_signal_ends_everything",
    "test_children_end_when_lackpy_is_killed",
    "test_listing_imports_nothing_heavy",
)

# A shell starts a background job with SIGINT ignored. Children inherit that, and lackpy honours it,
# as for nohup. A handler is not inherited, so with one the signal tests work there too.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--daemon", action="store_true", help="run each test's commands by a daemon")


def pytest_collection_modifyitems(config, items):
    if config.getoption("daemon"):
        items[:] = [item for item in items if item.originalname not in NEED_NO_DAEMON]


@pytest.fixture
def project(tmp_path, monkeypatch, pytestconfig):
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("LACKPY_CACHE_DIR", str(tmp_path / "cache"))
    for name in WITHHELD:
        monkeypatch.delenv(name, raising=False)
    made = Project(folder)
    if pytestconfig.getoption("daemon"):
        made.command = LACKPY
    with running_daemon() if pytestconfig.getoption("daemon") else nullcontext():
        yield made
        made.close()


@contextmanager
def running_daemon():
    variables = dict(os.environ)  # The test may change them.
    subprocess.run([*LACKPY, "daemon", "start"], env=variables, check=True)
    yield
    subprocess.run([*LACKPY, "daemon", "stop"], env=variables, cwd="/", check=True)


@pytest.fixture
def web():
    yield (server := Web())
    server.close()


@pytest.fixture
def other_web():
    yield (server := Web())
    server.close()


@pytest.fixture
def real_cache(project, monkeypatch):
    """The user's own cache, so that a model is downloaded once and not for each run."""
    monkeypatch.setenv("LACKPY_CACHE_DIR", str(REAL_CACHE))


@pytest.fixture
def default_model(real_cache):
    try:
        return default.prepared_model()
    except PlannerError as error:
        return lacking(str(error))


@pytest.fixture(scope="session")
def postgres():
    """The address of a real server. PostgreSQL refuses to run as root."""
    initdb, control = program("initdb"), program("pg_ctl")
    user = "nobody" if os.geteuid() == 0 else None
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(*argv):
            subprocess.run(
                [*argv, "-D", f"{folder}/data"],
                user=user,
                cwd=folder,
                check=True,
                stdout=subprocess.DEVNULL,
            )

        run(initdb, "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-sync")
        run(control, "start", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F")
        yield f"postgres://tester@127.0.0.1:{port}/postgres"
        run(control, "stop", "-m", "immediate")
