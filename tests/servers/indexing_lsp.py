"""A language server that knows one of three uses, and no error, until it has read the project.

The arguments are how it shows that (`progress`, `diagnostics` or `never`), and after what time.
"""

import json
import sys
import threading

SIGN, SECONDS = sys.argv[1], float(sys.argv[2])
SPAN = {"start": {"line": 0, "character": 0}}
indexed, writing = threading.Event(), threading.Lock()


def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    with writing:
        sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        sys.stdout.flush()


def progress(**value):
    send(method="$/progress", params={"token": 1, "value": value})


def publish(uri, *messages):
    found = [{"range": SPAN, "message": message} for message in messages]
    send(method="textDocument/publishDiagnostics", params={"uri": uri, "diagnostics": found})


def finish(uri):
    indexed.set()
    if SIGN != "never":
        publish(uri, "wrong")
    if SIGN == "progress":
        progress(kind="end")


while header := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    message = json.loads(sys.stdin.buffer.read(int(header.partition(b":")[2])))
    uri = message.get("params", {}).get("textDocument", {}).get("uri")
    match message.get("method"):
        case "initialize":
            send(id=message["id"], result={"capabilities": {}})
        case "textDocument/didOpen":
            if SIGN == "progress":
                progress(kind="begin", title="Indexing")
                publish(uri)
            threading.Timer(SECONDS, finish, [uri]).start()
        case "textDocument/references":
            uses = 3 if indexed.is_set() else 1
            send(id=message["id"], result=[{"uri": uri, "range": SPAN}] * uses)
        case "shutdown":
            send(id=message["id"], result=None)
