"""CPU time and peak memory of `lackpy call` on a large JSON reply, beside plain Python's.

python benchmarks/large_reply.py [--megabytes 58] [--rounds 5] [--beside OTHER_LACKPY]
"""

import argparse
import hashlib
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
from collections import defaultdict
from contextlib import chdir
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from stage import LACKPY, write_manifest

PLAIN = """
import json, sys, urllib.request
print(json.dumps(json.load(urllib.request.urlopen(sys.argv[1])), ensure_ascii=False))
"""


class QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


def write_records(path, size):
    """Written piece by piece: a child's peak memory counts its parent's at the fork."""
    chance = random.Random(1)
    with open(path, "w") as file:
        number = 0
        while file.tell() < size:
            record = {
                "id": number,
                "title": f"Order {number} for customer {chance.randrange(10**6)}",
                "state": chance.choice(["open", "paid", "shipped"]),
                "total": chance.randrange(10**5) / 100,
                "gift": chance.random() < 0.1,
                "tags": chance.sample(["new", "bulk", "rush", "export", "repeat"], 2),
                "customer": {"id": chance.randrange(10**6), "country": "NL", "note": None},
            }
            file.write(("[" if number == 0 else ", ") + json.dumps(record))
            number += 1
        file.write("]")


def measure(argv):
    """Seconds of CPU, megabytes at the peak, and a digest of the output."""
    child = subprocess.Popen(argv, stdout=subprocess.PIPE)
    printed = hashlib.file_digest(child.stdout, "sha256").hexdigest()
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{argv} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, printed


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--megabytes", type=float, default=58)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--beside", type=os.path.abspath, help="such as an earlier release")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ.update(LACKPY_CACHE_DIR=f"{folder}/cache", LACKPY_DAEMON="0")
        write_records(Path("orders.json"), options.megabytes * 10**6)
        server = ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietFiles, directory=folder))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/orders.json"
        tool = {"name": "orders", "provider": "rest", "description": "Orders", "grade_w": 1}
        write_manifest("lackpy.yaml", tools=[tool | {"provider_config": {"url": url}}])
        commands = {
            "lackpy": [LACKPY, "call", "orders"],
            "json.load and json.dumps": [sys.executable, "-c", PLAIN, url],
        }
        if options.beside:
            commands["the other lackpy"] = [options.beside, "call", "orders"]
        runs = defaultdict(list)
        for _ in range(options.rounds):
            for name, argv in commands.items():
                runs[name].append(measure(argv))
    if len({printed for each in runs.values() for _, _, printed in each}) != 1:
        sys.exit("the outputs differ")
    report(runs)


def report(runs):
    medians = {}
    for name, each in runs.items():
        seconds, megabytes, _ = zip(*each, strict=True)
        medians[name] = statistics.median(seconds), statistics.median(megabytes)
    own_seconds, own_megabytes = medians["lackpy"]
    for name, (seconds, megabytes) in medians.items():
        ratios = f"lackpy takes {own_seconds / seconds:.2f} and {own_megabytes / megabytes:.2f}"
        print(f"{name:26}{seconds:6.2f} s of CPU{megabytes:6.0f} MB   {ratios}")


if __name__ == "__main__":
    main()
