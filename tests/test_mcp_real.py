"""Servers on real libraries, old and new, over each transport that they have."""

import os
import subprocess

import pytest
from support import SERVERS, eventually, free_port, is_listening, program, source

from lackpy_cli.call.context import CallContext

pytestmark = pytest.mark.external

SCRIPT = str(SERVERS / "real_mcp.py")
QUIET = {"FASTMCP_CHECK_FOR_UPDATES": "off"}
SLOW_MACHINE = {"timeout": 120}


class Listening:
    def __init__(self, library, transport):
        self.port = free_port()
        self.argv = [program(f"python-{library}"), SCRIPT, transport, str(self.port)]
        self.start()

    def start(self):
        silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(self.argv, env=os.environ | QUIET, **silent)
        eventually(lambda: is_listening(self.port), 120)

    def stop(self):
        self.process.kill()
        self.process.wait()


def check_the_whole_server(project, config):
    project.mount(source("shop", "mcp", config | {"parse": "json"} | SLOW_MACHINE))
    toolbox = project.service().toolbox
    orders = toolbox.require("orders")
    assert orders(least=1) == [{"id": 1}, {"id": 2}]
    assert len(toolbox.require("large")()) == 3_000_000

    reports = []
    with CallContext(progress=lambda *report: reports.append(report)).active():
        assert toolbox.require("count")() == "counted"
    eventually(lambda: (2, 2, None) in reports)

    provider, shop = orders.binding.provider, orders.spec.source
    assert [each["uri"] for each in provider.resources(shop)] == ["shop://hours"]
    (template,) = provider.resource_templates(shop)
    assert template["uriTemplate"] == "shop://orders/{number}"
    assert provider.read_resource(shop, "shop://orders/7")["contents"][0]["text"] == "order 7"
    assert [each["name"] for each in provider.prompts(shop)] == ["greet"]
    (message,) = provider.get_prompt(shop, "greet", {"name": "Ann"})["messages"]
    assert message["content"]["text"] == "Greet Ann"
    return toolbox


@pytest.mark.parametrize("library", ["mcp-1.6.0", "mcp-1.9.4"])
def test_on_stdio(project, monkeypatch, library):
    monkeypatch.setenv("LACKPY_TOKEN", "the-servers-own")
    monkeypatch.setenv("OTHER", "shared")
    command = [program(f"python-{library}"), SCRIPT, "stdio"]
    config = {"command": command, "env": {"NAMED": "${OTHER}"}}
    variable = check_the_whole_server(project, config).require("variable")
    seen = [variable(name=name) for name in ("LACKPY_TOKEN", "OTHER", "NAMED")]
    assert seen == ["unset", "unset", "shared"]


@pytest.mark.parametrize(
    ("library", "transport", "path"),
    [
        ("mcp-1.6.0", "sse", "sse"),
        ("mcp-1.9.4", "streamable-http", "mcp"),
        ("fastmcp", "streamable-http", "mcp"),
    ],
)
def test_on_http_and_after_a_restart(project, library, transport, path):
    server = Listening(library, transport)
    try:
        toolbox = check_the_whole_server(project, {"url": f"http://127.0.0.1:{server.port}/{path}"})
        server.stop()
        server.start()
        assert toolbox.require("orders")(least=1) == [{"id": 1}, {"id": 2}]
    finally:
        server.stop()
