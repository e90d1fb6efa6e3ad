"""What the speed benchmarks share: the peers, the backend, and one tool described for each."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

HERE = Path(__file__).resolve().parent
LACKPY = str(Path(sys.executable).with_name("lackpy"))
PEERS = {
    "mcp2cli": "3.8.0",
    "check-jsonschema": "0.40.0",
    "fastmcp": "4.2.11",
    "toolbox-server": "1.15.0",
}


def peer(name):
    """The environment that holds this peer alone, installed on first use."""
    home = HERE.parent / ".tools" / f"{name}-{PEERS[name]}"
    if not (home / "installed").exists():
        print(f"installing {name}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin/pip", "install", "-q", f"{name}=={PEERS[name]}"], check=True)
        (home / "installed").touch()
    return home


def toolbox():
    """The Go program itself, without the Python script that launches it."""
    (program,) = peer("toolbox-server").glob("lib/*/site-packages/toolbox_server/bin/toolbox")
    program.chmod(0o755)
    return str(program)


def echo_tool(url, name="echo"):
    return {
        "name": name,
        "provider": "rest",
        "provider_config": {"url": f"{url}/echo"},
        "description": "Give a text back",
        "args": [{"name": "text", "type": "str", "description": "Any text"}],
        "returns": "dict",
        "grade_w": 1,
    }


def write_manifest(name, **content):
    Path(name).write_text(yaml.dump({"version": 1, **content}, Dumper=yaml.CSafeDumper))


def _describe_echo(url):
    write_manifest("lackpy.yaml", tools=[echo_tool(url)])
    parameter = {"name": "text", "in": "query", "required": True, "schema": {"type": "string"}}
    paths = {"/echo": {"get": {"operationId": "echo", "parameters": [parameter], "responses": {}}}}
    document = {"openapi": "3.0.3", "servers": [{"url": url}], "paths": paths}
    Path("openapi.json").write_text(json.dumps(document))
    source = {"kind": "source", "name": "api", "type": "http", "baseUrl": url}
    tool = {"kind": "tool", "name": "echo", "type": "http", "source": "api", "method": "GET"}
    tool |= {"path": "/echo", "description": "Give a text back"}
    tool |= {"queryParams": [{"name": "text", "type": "string", "description": "Any text"}]}
    Path("toolbox.yaml").write_text(yaml.dump_all([source | {"allowPrivateNetworks": True}, tool]))


@contextlib.contextmanager
def staged():
    """Work in an empty folder with its own caches. Gives the backend's address."""
    backend = subprocess.Popen([sys.executable, HERE / "backend.py"], stdout=subprocess.PIPE)
    try:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
            os.environ.update(
                LACKPY_CACHE_DIR=f"{folder}/cache", MCP2CLI_CACHE_DIR=f"{folder}/other"
            )
            _describe_echo(url := f"http://127.0.0.1:{int(backend.stdout.readline())}")
            yield url
    finally:
        backend.kill()


@contextlib.contextmanager
def daemon():
    """A daemon runs in this block. One that was running before is left running."""
    was_running = subprocess.run([LACKPY, "daemon", "status"], capture_output=True).returncode == 0
    subprocess.run([LACKPY, "daemon", "start"], check=True, capture_output=True)
    try:
        yield
    finally:
        if not was_running:
            subprocess.run([LACKPY, "daemon", "stop"], check=True, capture_output=True)
