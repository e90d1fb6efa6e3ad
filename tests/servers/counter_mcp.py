"""An MCP server with state. Its tools note what they do in the file `events`."""

import json
import os
import sys

count = 0
names = ["count", "whoami", "hang", "fail", "grow"]


def note(event):
    with open("events", "a") as file:
        print(event, file=file)


def send(message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(name):
    global count
    count += name == "count"
    if name == "fail":
        return {"isError": True, "content": [{"type": "text", "text": os.environ["API_TOKEN"]}]}
    if name == "grow":
        names.append("grown")
        send({"method": "notifications/tools/list_changed"})
    state = {"count": count, "pid": os.getpid(), "token": os.environ.get("API_TOKEN")}
    return {"content": [], "structuredContent": state}


for line in sys.stdin:
    match json.loads(line):
        case {"method": "initialize", "id": number}:
            result = {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {"listChanged": True}},
                "serverInfo": {"name": "counter", "version": "1"},
            }
            send({"id": number, "result": result})
        case {"method": "tools/list", "id": number}:
            tools = [{"name": name, "inputSchema": {"type": "object"}} for name in names]
            send({"id": number, "result": {"tools": tools}})
        case {"method": "tools/call", "params": {"name": "hang"}}:
            note("hanging")
        case {"method": "tools/call", "id": number, "params": {"name": name}}:
            send({"id": number, "result": call(name)})
        case {"method": "notifications/cancelled"}:
            note("cancelled")
        case {"id": number}:
            send({"id": number, "error": {"code": -32601, "message": "no such method"}})
