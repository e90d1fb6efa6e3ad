"""The cache makes things faster, and never different."""

import json
import os
import shutil
import stat
import sys

import pytest
from support import ROOT, SERVERS, source, tool

from lackpy_cli.system.cache import cache_dir

DOCUMENT = {"openapi": "3.0.0", "paths": {"/a": {"get": {"operationId": "one"}}}}


@pytest.fixture(autouse=True)
def manifest(project):
    project.write("api.json", json.dumps(DOCUMENT))
    project.declare(
        tool("t", "rest", {"url": "${PLACE}"}),
        sources=[source("api", "openapi", {"document": "api.json", "base_url": "${PLACE}"})],
    )


def entries():
    found = [path for path in cache_dir().rglob("*") if path.is_file()]
    assert len(found) >= 2
    return found


def test_a_document_edited_to_the_same_size_and_time_is_seen(project):
    assert project.names() == ["t", "one"]
    before = os.stat("api.json")
    project.write("api.json", json.dumps(DOCUMENT).replace("one", "two"))
    os.utime("api.json", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert project.names() == ["t", "two"]


@pytest.mark.parametrize(
    "spoil", [lambda data: data[:-9], lambda data: data.replace(b"one", b"two"), lambda data: b""]
)
def test_a_damaged_entry_is_a_miss(project, spoil):
    project.names()
    for path in entries():
        path.write_bytes(spoil(path.read_bytes()))
    assert project.names() == ["t", "one"]


def test_a_cache_that_cannot_be_written(project, monkeypatch):
    monkeypatch.setenv("LACKPY_CACHE_DIR", "api.json/cache")
    assert project.names() == ["t", "one"] and project.run("tools", "list").err == ""


def test_many_processes_at_once(project):
    children = [project.start("tools", "list") for _ in range(6)]
    assert len({child.communicate() for child in children}) == 1
    assert project.names() == ["t", "one"]


def test_another_version_reads_nothing_of_this_ones(project, tmp_path):
    project.names()
    shutil.copytree(ROOT / "lackpy_cli", tmp_path / "other/lackpy_cli")
    ours = [path.read_bytes() for path in entries()]
    project.run("tools", "list", env={"PYTHONPATH": str(tmp_path / "other")})
    assert not {*ours} & {path.read_bytes() for path in entries()}


def test_it_is_private_and_holds_nothing_from_the_environment(project, monkeypatch):
    monkeypatch.setenv("PLACE", "http://127.0.0.1:1/from-the-environment")
    server = {"command": [sys.executable, str(SERVERS / "awkward_mcp.py"), "${PLACE}"]}
    project.write("manifests/more.yaml", {"sources": [source("s", "mcp", server)]})
    project.names()
    assert not any(b"from-the-environment" in path.read_bytes() for path in entries())
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (cache_dir(), *cache_dir().rglob("*"))]
    assert {*modes} == {0o700, 0o600}
