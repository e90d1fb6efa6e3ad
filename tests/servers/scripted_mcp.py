"""A stdio MCP server that does as script.json says. With no `result`, a call gives its params."""

import json
import sys

with open("script.json") as file:
    script = json.load(file)
started = False
for line in sys.stdin:
    message = json.loads(line)
    method = message.get("method")
    if script.get("stray"):
        print(f"Received: {line.strip()}\nWorking {{...}} ", end="")
    if "id" not in message or (not started and method != "initialize"):
        continue  # It ignores a probe, as it does a notification.
    reply = {"error": {"code": -32601, "message": "no such method"}}
    if method == "initialize":
        started = True
        hello = {"protocolVersion": "2024-11-05", "serverInfo": {"name": "scripted"}}
        reply = {"result": hello | script.get("hello", {})}
    elif method == "tools/list":
        reply = {"result": {"tools": script["tools"]}}
    elif method == "tools/call":
        echo = {"result": {"content": [], "structuredContent": message["params"]}}
        reply = script.get("reply", echo)
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
