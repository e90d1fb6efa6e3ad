"""20,000 calls from 50 clients while the manifest is rewritten. Any wrong answer stops the run.

python benchmarks/soak.py
"""

import itertools
import os
import threading
from pathlib import Path

import psutil
from load import crowd, serving
from stage import LACKPY, echo_tool, staged, write_manifest

CLIENTS, CALLS, STRETCHES = 50, 20_000, 5


def keep_editing(url, finished):
    for number in itertools.count():
        if finished.wait(0.7):
            return
        changed = echo_tool(url) | {"description": f"Edition {number}"}
        write_manifest("next.tmp", tools=[changed, echo_tool(url, f"passing{number}")])
        os.replace("next.tmp", "lackpy.yaml")


def main():
    argv = [LACKPY, "serve", "--http", "PORT", "--allow-anonymous"]
    with staged() as url, serving(argv) as (server, port, _):
        finished, process = threading.Event(), psutil.Process(server.pid)
        editor = threading.Thread(target=keep_editing, args=(url, finished), daemon=True)
        editor.start()
        for stretch in range(1, STRETCHES + 1):
            crowd(port, CLIENTS, CALLS // STRETCHES)
            reloads = Path("server.log").read_text().count('"event": "catalog"') - 1
            print(
                f"{stretch * CALLS // STRETCHES:6,} calls  {reloads:3} reloads  "
                f"{process.memory_info().rss / 1e6:4.0f} MB  {process.num_fds():3} descriptors"
            )
        finished.set()
        editor.join()


if __name__ == "__main__":
    main()
