"""A program that reads once for each of 200 records, at 50 ms a read, beside a loop in sequence."""

import json
import os
import subprocess
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from stage import LACKPY, echo_tool, write_manifest

RECORDS, SECONDS_A_READ = 200, 0.05
LOOP = f"out = []\nfor n in range({RECORDS}):\n    out.append(echo(str(n)))\n"
PROGRAMS = {
    "side by side": f"{LOOP}out",
    # A loop that can end early keeps its reads in sequence.
    "in sequence": f"{LOOP}    if n < 0: break\nout",
}


class Slow(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        time.sleep(SECONDS_A_READ)
        body = json.dumps(self.path).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


def main():
    server = Server(("127.0.0.1", 0), Slow)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    seconds, outputs = {}, set()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_manifest("lackpy.yaml", tools=[echo_tool(f"http://127.0.0.1:{server.server_port}")])
        for name, code in PROGRAMS.items():
            start = time.perf_counter()
            done = subprocess.run(
                [LACKPY, "run", "-"], input=code, text=True, capture_output=True, check=True
            )
            seconds[name] = time.perf_counter() - start
            outputs.add(done.stdout)
            print(f"{name}: {seconds[name]:.2f} s")
    assert len(outputs) == 1, "the results differ"
    print(f"ratio: {seconds['side by side'] / seconds['in sequence']:.2f}")


main()
