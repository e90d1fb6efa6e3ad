"""A daemon for one test's project. It has that test's cache folder, so no other test meets it."""

import pytest
from support import LACKPY


class Daemon:
    def __init__(self, project):
        self._project = project

    def status(self):
        return self._project.run("daemon", "status", "--json").json

    def member(self, name):
        """The pid of the one member whose name starts so."""
        (pid,) = [each["pid"] for each in self.status()["warm"] if each["name"].startswith(name)]
        return pid

    def pids(self):
        report = self.status()
        return [report["pid"], *(each["pid"] for each in report["warm"] if each["pid"])]


@pytest.fixture
def no_daemon_yet(project, monkeypatch):
    project.command = LACKPY
    monkeypatch.delenv("LACKPY_DAEMON", raising=False)
    project.run("daemon", "stop")
    yield Daemon(project)
    project.run("daemon", "stop")


@pytest.fixture
def daemon(project, no_daemon_yet):
    project.run("daemon", "start")
    return no_daemon_yet
