"""Start `lackpy serve`, and talk to it as a client would."""

import json
import os
import subprocess

import httpx
from mcp import StdioServerParameters
from support import LACKPY, eventually, free_port, is_listening, program

ACCEPT = {"Accept": "application/json, text/event-stream"}
NEWEST = "2026-07-28"


class Replica(str):
    """A running server: its address, with its process and its log."""

    def lines(self, event):
        entries = [
            json.loads(line) for line in self.log.read_text().splitlines() if line[:1] == "{"
        ]
        return [entry for entry in entries if entry["event"] == event]


def start(project, *flags, **env):
    log, port = project.folder / f"{len(project.children)}.log", free_port()
    env = {"LACKPY_ALLOW_ANONYMOUS": "1"} | env
    with open(log, "w") as file:
        process = project.start("serve", "--http", port, *flags, env=env, stderr=file)
    replica = Replica(f"http://127.0.0.1:{port}/mcp")
    replica.process, replica.log, replica.port = process, log, port
    eventually(lambda: process.poll() is not None or '"listening"' in log.read_text(), 90)
    assert process.poll() is None, log.read_text()
    return replica


def stdio(*flags):
    return StdioServerParameters(
        command=LACKPY[0], args=[*LACKPY[1:], "serve", *flags], env=dict(os.environ)
    )


def behind_nginx(project, *replicas):
    """The address of a balancer that takes the replicas in turn."""
    upstreams = "".join(f"server 127.0.0.1:{replica.port};" for replica in replicas)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    port = free_port()
    config = project.write(
        "nginx.conf",
        f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{ access_log off; {temporary}
          upstream lackpy {{ {upstreams} }}
          server {{ listen 127.0.0.1:{port};
            location / {{ proxy_pass http://lackpy; proxy_set_header Host $http_host; }} }}
        }}""",
    )
    project.children.append(
        subprocess.Popen([program("nginx"), "-p", project.folder, "-c", config, "-e", "nginx.log"])
    )
    eventually(lambda: is_listening(port))
    return f"http://127.0.0.1:{port}/mcp"


def send(url, method, params=None, client=httpx, headers=None):
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}
    return client.post(url, json=request, headers=ACCEPT | (headers or {}), timeout=60)


def post(url, name, client=httpx, headers=None, **args):
    return send(url, "tools/call", {"name": name, "arguments": args}, client, headers)


def call(url, name, headers=None, **args):
    return post(url, name, headers=headers, **args).json()["result"]


def call_newest(url, name, args, headers=None, **fields):
    """As a client of the newest revision that can ask its user."""
    meta = {
        "io.modelcontextprotocol/protocolVersion": NEWEST,
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
    }
    routing = {"MCP-Protocol-Version": NEWEST, "Mcp-Method": "tools/call", "Mcp-Name": name}
    params = {"name": name, "arguments": args, "_meta": meta, **fields}
    return send(url, "tools/call", params, headers=routing | (headers or {})).json()["result"]


def text_of(result):
    return "\n".join(part["text"] for part in result["content"])


def bearer(token):
    return {"Authorization": f"Bearer {token}"}
