"""A real OpenID provider on loopback, and a person who signs in to it."""

import os
import re
import subprocess
from contextlib import contextmanager

import httpx
import pytest
from support import SERVERS, eventually, free_port, is_listening, lacking, node_modules, program


class Issuer:
    def __init__(self, url):
        self.url = url

    def control(self, action, **body):
        return httpx.post(f"{self.url}/control/{action}", json=body, timeout=60).json()

    def token(self, name, **options):
        """`ann.staff.oncall` has that `sub`, and the groups staff and oncall."""
        return self.control("token", name=name, **options)

    def requests(self, **wanted):
        """Those since the last look."""
        return [each for each in self.control("requests") if wanted.items() <= each.items()]


@contextmanager
def running():
    if not (node_modules() / "oidc-provider").exists():
        lacking("oidc-provider is not installed")
    argv = [program("node"), SERVERS / "issuer.mjs", node_modules()]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Issuer(process.stdout.readline().strip())
        finally:
            process.kill()


@pytest.fixture(scope="module")
def running_issuer():
    with running() as issuer:
        yield issuer


@pytest.fixture
def issuer(running_issuer):
    running_issuer.control("set", lifetime=3600, failing=False, requests=[])
    return running_issuer


def sign_in(address, name, code="", agree=True):
    """Be the person at the browser: fill in and send each form until none is left."""
    with httpx.Client(follow_redirects=True, timeout=60) as browser:
        page = browser.get(address)
        while form := re.search(r'<form[^>]*action="([^"]*)"', page.text):
            if not agree and (cancel := re.search(r'href="([^"]*/abort)"', page.text)):
                return browser.get(cancel[1])
            fields = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page.text))
            typed = {"login": name, "password": "any", "user_code": code}
            assert 'class="red"' not in page.text, page.text
            page = browser.post(page.url.join(form[1]), data=typed | fields)
        return page


def start_protected_server(project, *trusted):
    """The address of a FastMCP server, which is its own issuer unless it is given one."""
    port = free_port()
    argv = [program("python-fastmcp"), SERVERS / "protected_mcp.py", str(port), *trusted]
    variables = os.environ | {"FASTMCP_CHECK_FOR_UPDATES": "off"}
    project.children.append(subprocess.Popen(argv, env=variables))
    eventually(lambda: is_listening(port), 120)
    return f"http://127.0.0.1:{port}/mcp"
