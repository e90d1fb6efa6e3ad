"""Many shells call tools in three projects, while files are edited and the daemon is killed.

python benchmarks/daemon_soak.py [--calls 5000] [--shells 20]

Each answer is checked against its caller, and each tool notes its calls, so that one made twice
shows. Exits 1 on any failed, wrong or doubled call, on growing memory, or on a process left over.
"""

import argparse
import json
import os
import signal
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import psutil
import yaml
from stage import LACKPY, daemon, staged

PROJECTS = 3
KINDS = ("python", "rest", "mcp")
EDITS = 50
SAMPLES = 50
ALLOWED_GROWTH = 1.05

# Every tool answers with the caller's ticket, its project's secret, and the edit that it is from.
PYTHON_TOOL = """import os

def answer(ticket):
    with open("made", "a") as file:
        file.write(ticket + "\\n")
    return {{"ticket": ticket, "secret": os.environ["SOAK_TOKEN"], "edit": {edit}}}
"""


class Backend(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        query = dict(parse_qsl(urlsplit(self.path).query))
        self.server.tickets.append(query["ticket"])
        answer = {"ticket": query["ticket"], "secret": self.headers["X-Mark"]}
        body = json.dumps(answer | {"edit": int(query["edit"])}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


def replace(path, text):
    """As an editor saves: a reader sees the old file or the new."""
    path.with_suffix(".new").write_text(text)
    path.with_suffix(".new").replace(path)


class Project:
    def __init__(self, number, url):
        self.folder = Path(f"project{number}").absolute()
        self.folder.mkdir()
        self.secret = f"secret-of-project-{number}"
        self.url = url
        self.edit = -1
        replace(self.folder / "served.yaml", self._manifest([self._rest_tool("mcp", 0)]))
        self.save_an_edit()

    def save_an_edit(self):
        edit = self.edit + 1
        replace(self.folder / "mine.py", PYTHON_TOOL.format(edit=edit))
        python = self._tool("python", "python", {"module": "mine", "function": "answer"})
        command = [LACKPY, "--manifest", "served.yaml", "serve"]
        config = {"command": command, "env": {"SOAK_TOKEN": "${SOAK_TOKEN}"}}
        server = {"name": "s", "provider": "mcp", "provider_config": config}
        manifest = self._manifest([python, self._rest_tool("rest", edit)], sources=[server])
        replace(self.folder / "lackpy.yaml", manifest)
        self.edit = edit

    def call(self, kind, ticket):
        """What went wrong, or None."""
        edit_before = 0 if kind == "mcp" else self.edit
        done = subprocess.run(
            [LACKPY, "call", kind, "--ticket", ticket],
            cwd=self.folder,
            env=os.environ | {"SOAK_TOKEN": self.secret},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if done.returncode or done.stderr:
            return f"failed: {kind}: {done.stderr.strip()}"
        answer = json.loads(done.stdout)
        if (answer["ticket"], answer["secret"]) != (ticket, self.secret):
            return f"wrong: {kind} gave {answer} for {ticket}"
        if answer["edit"] < edit_before:
            return f"stale: {kind} gave {answer} after edit {edit_before}"
        return None

    def _rest_tool(self, name, edit):
        config = {"url": f"{self.url}?edit={edit}", "headers": {"X-Mark": "${SOAK_TOKEN}"}}
        return self._tool(name, "rest", config)

    def _tool(self, name, provider, config):
        tool = {"name": name, "provider": provider, "provider_config": config}
        return tool | {"description": name, "args": [{"name": "ticket"}], "grade_w": 1}

    def _manifest(self, tools, **rest):
        return yaml.dump({"version": 1, "tools": tools, **rest})


def resident_processes():
    """The daemon first, then its members."""
    done = subprocess.run([LACKPY, "daemon", "status", "--json"], capture_output=True, check=True)
    report = json.loads(done.stdout)
    pids = [report["pid"], *(each["pid"] for each in report["warm"] if each["pid"])]
    return [psutil.Process(pid) for pid in pids]


class Soak:
    def __init__(self, calls, url):
        self.calls = calls
        self.projects = [Project(number, url) for number in range(PROJECTS)]
        self.processes = set()
        self.samples = []
        """The megabytes and open files of the second daemon and its members."""

    def step(self, number):
        project = self.projects[number % PROJECTS]
        kind = KINDS[number // PROJECTS % len(KINDS)]
        return project.call(kind, f"ticket-{number}")

    def disturb(self, number):
        """The daemon is killed after a fifth of the calls, and started again 1% later."""
        killed_at = self.calls // 5
        started_at = killed_at + self.calls // 100 + 1
        if number % max(self.calls // EDITS, 1) == 0:
            self.projects[number % PROJECTS].save_an_edit()
        if number == killed_at:
            processes = resident_processes()
            self.processes.update(processes)
            os.kill(processes[0].pid, signal.SIGKILL)
        elif number == started_at:
            subprocess.run([LACKPY, "daemon", "start"], check=True, capture_output=True)
        elif number > self.calls // 2 and number % max(self.calls // SAMPLES, 1) == 0:
            processes = resident_processes()
            self.processes.update(processes)
            megabytes = sum(process.memory_info().rss for process in processes) / 1e6
            self.samples.append((megabytes, sum(process.num_fds() for process in processes)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=5000)
    parser.add_argument("--shells", type=int, default=20)
    options = parser.parse_args()
    backend = ThreadingHTTPServer(("127.0.0.1", 0), Backend)
    backend.socket.listen(256)
    backend.tickets = []
    threading.Thread(target=backend.serve_forever, daemon=True).start()

    problems = []
    start = time.monotonic()
    with staged():
        soak = Soak(options.calls, f"http://127.0.0.1:{backend.server_port}/")
        with daemon(), ThreadPoolExecutor(options.shells) as shells:
            for number, problem in enumerate(shells.map(soak.step, range(options.calls))):
                if problem:
                    problems.append(problem)
                soak.disturb(number)
        made = Counter(backend.tickets)
        for project in soak.projects:
            made.update((project.folder / "made").read_text().split())
    problems += [f"doubled: {ticket}" for ticket, times in made.items() if times > 1]
    _, alive = psutil.wait_procs(soak.processes, timeout=5)
    problems += [f"left: {each}" for each in alive if each.status() != psutil.STATUS_ZOMBIE]

    third = max(len(soak.samples) // 3, 1)
    early, late = (
        [statistics.median(column) for column in zip(*part, strict=True)]
        for part in (soak.samples[:third], soak.samples[-third:])
    )
    if late[0] > early[0] * ALLOWED_GROWTH:
        problems.append("memory grew")
    edits = sum(project.edit for project in soak.projects)
    print(f"{len(made):,} of {options.calls:,} calls made in {time.monotonic() - start:.0f} s")
    print(f"{options.shells} shells, {PROJECTS} projects, {edits} edits, one kill -9")
    print(f"memory {early[0]:.0f} to {late[0]:.0f} MB; open files {early[1]:.0f} to {late[1]:.0f}")
    print(f"{len(problems)} problems", *problems[:20], sep="\n  ")
    sys.exit(1 if problems else 0)


if __name__ == "__main__":
    main()
