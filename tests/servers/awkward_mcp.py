"""An MCP server with the bad habits of real ones. It writes its pid to the file `pids`."""

import json
import os
import signal
import sys
import time

signal.signal(signal.SIGTERM, signal.SIG_IGN)
with open("pids", "a") as file:
    print(os.getpid(), file=file)
print("Awkward server 1.0 is ready", flush=True)
names = ["pid", "fail", "crash", "hang", "grow", "get-sum", "flood"]
SCHEMA = {"type": "object", "properties": {"first-number": {"type": "integer"}}}


def send(message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(name, arguments):
    if name == "crash":
        sys.exit("out of cheese")
    if name == "hang":
        time.sleep(600)
    while name == "flood":
        sys.stdout.write("x" * 2**20)
    if name == "grow":
        names.append("grown")
        send({"method": "notifications/tools/list_changed"})
    if name == "get-sum":
        return {"content": [], "structuredContent": arguments}
    text = "it went wrong" if name == "fail" else str(os.getpid())
    return {"content": [{"type": "text", "text": text}], "isError": name == "fail"}


def page(cursor):
    """The last page names itself as the next."""
    start = int(cursor or 0)
    tools = [
        {"name": n, "inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}}
        for n in names[start : start + 3]
    ]
    return {"tools": tools, "nextCursor": str(min(start + 3, 6))}


for line in sys.stdin:
    match json.loads(line):
        case {"id": number, "method": "initialize"}:
            about = {"name": "awkward", "version": "1"}
            send(
                {
                    "id": number,
                    "result": {
                        "protocolVersion": "2025-06-18",
                        "capabilities": {"tools": {"listChanged": True}},
                        "serverInfo": about,
                    },
                }
            )
        case {"id": number, "method": "tools/list", **rest}:
            send({"id": number, "result": page(rest.get("params", {}).get("cursor"))})
        case {"id": number, "method": "tools/call", "params": params}:
            send({"id": number, "result": call(params["name"], params.get("arguments"))})
        case {"id": number}:
            send({"id": number, "error": {"code": -32601, "message": "Method not found"}})
time.sleep(600)
