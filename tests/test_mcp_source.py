import os
import subprocess
import sys

import pytest
from support import SERVERS, eventually, free_port, is_listening, is_running, program, source

from lackpy_cli import ToolError

AWKWARD = {"command": [sys.executable, str(SERVERS / "awkward_mcp.py")]}


def pids(project):
    return (project.folder / "pids").read_text().split()


def test_pages_a_banner_and_no_process_left(project):
    project.mount(source("s", "mcp", AWKWARD))
    assert project.names() == ["pid", "fail", "crash", "hang", "grow", "get_sum", "flood"]
    assert project.run("call", "get_sum", "--first-number", "2").json == {"first-number": 2}
    assert "it went wrong" in project.run("call", "fail", code=1).err
    assert "limit" in project.run("call", "flood", code=1).err
    assert not any(map(is_running, pids(project)))


def test_a_listing_is_reused_until_a_refresh(project):
    project.mount(source("s", "mcp", AWKWARD))
    assert project.names("--read-only") == project.names("--read-only") == []
    assert len(pids(project)) == 1
    project.run("--refresh", "tools", "list")
    assert len(pids(project)) == 2


def test_a_crash_is_reported_and_the_server_restarts(project):
    project.mount(source("s", "mcp", AWKWARD))
    toolbox = project.service().toolbox
    first = toolbox.get("pid")()
    assert toolbox.get("pid")() == first
    with pytest.raises(ToolError, match=r"(?s)out of cheese.*outcome unknown"):
        toolbox.get("crash")()
    assert toolbox.get("pid")() != first


def test_a_timeout(project):
    project.mount(source("s", "mcp", AWKWARD | {"timeout": 4}))
    assert "outcome unknown" in project.run("call", "hang", code=1).err
    assert not any(map(is_running, pids(project)))


def test_a_changed_list_arrives_through_the_views(project):
    project.mount(source("s", "mcp", AWKWARD, prefix="p", rename={"grown": "new"}))
    toolbox = project.service().toolbox
    toolbox.get("p_grow")()
    (event,) = eventually(toolbox.drain_catalog_events)
    assert (event.source, event.added, event.removed) == ("s", ["p_new"], [])
    assert toolbox.get("p_new")


def test_dead_and_slow_sources_cost_only_their_own_tools(project):
    project.mount(
        source("missing", "mcp", {"command": "no-such-server", "args": []}, prefix="m"),
        source("slow", "mcp", {"command": ["sleep", "600"], "timeout": 3}, prefix="s"),
        source("refused", "mcp", {"url": f"http://127.0.0.1:{free_port()}/mcp"}, prefix="r"),
        source("good", "mcp", AWKWARD, prefix="g", include=["pid"]),
    )
    done = project.run("tools", "list")
    assert "g_pid" in [each["name"] for each in done.json]
    assert sorted(line.split('"')[1] for line in done.err.splitlines()) == [
        "missing",
        "refused",
        "slow",
    ]
    assert "timed out after 3 s, before it listed its tools" in done.err
    assert project.run("call", "g_pid").err == ""
    assert '"missing"' in project.run("call", "m_anything", code=1).err


@pytest.fixture(params=["stdio", "http"])
def everything(request):
    server = program("mcp-server-everything")
    if request.param == "stdio":
        yield {"command": server, "args": ["stdio"]}
        return
    port = free_port()
    with subprocess.Popen(
        [server, "streamableHttp"], env=os.environ | {"PORT": str(port)}, stdout=subprocess.DEVNULL
    ) as child:
        try:
            eventually(lambda: is_listening(port))
            yield {"url": f"http://127.0.0.1:{port}/mcp"}
        finally:
            child.kill()


@pytest.mark.external
def test_server_everything(project, everything):
    project.mount(source("e", "mcp", everything))
    assert project.run("call", "echo", "--message", "é ${HOME}").out == "Echo: é ${HOME}"
    assert "5" in project.run("call", "get_sum", "--a", "2", "--b", "3").out
    assert (
        "temperature" in project.run("call", "get_structured_content", "--location", "Chicago").json
    )
    assert "image" in [block["type"] for block in project.run("call", "get_tiny_image").json]


@pytest.mark.external
def test_server_filesystem(project):
    project.write("a.txt", "hello")
    project.mount(
        source(
            "fs",
            "mcp",
            {"command": [program("mcp-server-filesystem"), "."]},
            prefix="fs",
            trust_hints=True,
        )
    )
    assert {"fs_read_text_file", "fs_write_file"} & {*project.names("--read-only")} == {
        "fs_read_text_file"
    }
    assert "hello" in project.run("call", "fs_read_text_file", "--path", "a.txt").out
    assert "ENOENT" in project.run("call", "fs_read_text_file", "--path", "none.txt", code=1).err
