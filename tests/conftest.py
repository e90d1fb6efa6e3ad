import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, nullcontext
from pathlib import Path

import pytest
from support import (
    LACKPY,
    Project,
    Web,
    free_port,
    lacking,
    markers_in_force,
    program,
    require_marker,
)

from lackpy_cli.errors import PlannerError
from lackpy_cli.planner.models import default
from lackpy_cli.system.cache import cache_dir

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
    parser.addoption("--quick", action="store_true", help="no `model` or `external` test; fork")


def pytest_configure(config):
    if config.getoption("quick"):
        config.option.markexpr = "not model and not external"


@pytest.hookimpl(tryfirst=True)  # Before the fixtures, which ask for programs too.
def pytest_runtest_setup(item):
    markers_in_force.clear()
    markers_in_force.update(marker.name for marker in item.iter_markers())


def pytest_collection_modifyitems(config, items):
    if config.getoption("daemon"):
        items[:] = [item for item in items if item.originalname not in NEED_NO_DAEMON]


@pytest.fixture(scope="session")
def lackpy_command(pytestconfig, tmp_path_factory):
    """What `Project.run` starts. Most of a command's time is imports, so `--quick` forks it."""
    if pytestconfig.getoption("daemon") or not pytestconfig.getoption("quick"):
        yield LACKPY
        return
    cache = str(tmp_path_factory.mktemp("forks"))
    with running_daemon(LACKPY_CACHE_DIR=cache):
        yield [sys.executable, str(Path(__file__).with_name("forking.py")), cache]


@pytest.fixture
def project(tmp_path, monkeypatch, pytestconfig, lackpy_command):
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("LACKPY_CACHE_DIR", str(tmp_path / "cache"))
    for name in WITHHELD:
        monkeypatch.delenv(name, raising=False)
    made = Project(folder)
    made.command = lackpy_command
    with running_daemon() if pytestconfig.getoption("daemon") else nullcontext():
        yield made
        made.close()


@contextmanager
def running_daemon(**changed):
    variables = os.environ | changed  # A copy, since the test may change them.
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
    require_marker("model")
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
