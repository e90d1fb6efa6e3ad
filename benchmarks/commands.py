"""Whole-process times of lackpy's commands beside its peers', interleaved in one run.

python benchmarks/commands.py [--rounds 15] [--large OPENAPI_DOCUMENT OPERATION] [--no-model]

The `delegate` rows need the default model, and run apart from the others, in fewer rounds.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from stage import HERE, LACKPY, daemon, echo_tool, peer, staged, toolbox, write_manifest

from lackpy_cli.system.cache import cache_dir

FIRST = "first load"
WARM = "daemon:"
RATIOS = [
    (f"{WARM} call", "toolbox call", 1.0),
    (f"{WARM} call among 10,000", f"{WARM} call", 1.2),
    (f"{WARM} call to an MCP server", f"{WARM} call", 1.5),
    (f"{WARM} delegate", "delegate", 0.7),
    (f"{WARM} call", "Python doing nothing", None),
    (f"{WARM} list", "list", None),
    (f"{WARM} call to an MCP server", "call to an MCP server", None),
    ("call", "mcp2cli call", 1.1),
    ("call", "toolbox call", None),
    ("list", "mcp2cli list", 0.8),
    ("validate", "check-jsonschema", 1.0),
    ("call among 10,000", "call", 1.5),
    ("call on the large document", "call", 1.5),
    ("list with an MCP source", "list", 1.5),
    (f"{FIRST} of the large document", "call", 20),
    (f"{FIRST} of 10,000", f"{FIRST} of 1,000", 12),
]
UNMEASURED_ROUNDS = 3
"""They fill the caches, and the daemon keeps a connection only once it is wanted twice."""
PAUSE_SECONDS = 0.03
"""The daemon prepares a worker for the next command, which must not slow a peer's turn."""
FEW_ROUNDS = 3
"""For the commands that take seconds."""


def commands(url, large):
    def lackpy(manifest, *args):
        return [LACKPY, "--manifest", manifest, *args]

    for count in (1000, 10_000):
        write_manifest(f"{count}.yaml", tools=[echo_tool(url, f"echo{n}") for n in range(count)])
    # The mounted server does the same work as the REST tool: it calls that tool.
    server = {"name": "s", "provider": "mcp", "provider_config": {"command": [LACKPY, "serve"]}}
    write_manifest("mcp.yaml", tools=[echo_tool(url)], sources=[server | {"prefix": "s"}])
    Path("schema.json").write_bytes(subprocess.check_output([LACKPY, "schema"]))
    usual = HERE.parent / "manifests/github.yaml"
    mcp2cli = [peer("mcp2cli") / "bin/mcp2cli", "--spec", "openapi.json"]
    checker = peer("check-jsonschema") / "bin/check-jsonschema"
    invoke = [toolbox(), "invoke", "echo", '{"text": "a"}', "--config", "toolbox.yaml"]
    found = {
        "Python doing nothing": [sys.executable, "-c", "pass"],
        "call": [LACKPY, "call", "echo", "--text", "a"],
        "mcp2cli call": [*mcp2cli, "echo", "--text", "a"],
        "toolbox call": [*invoke, "--disable-version-check"],
        "list": [LACKPY, "tools", "list"],
        "mcp2cli list": [*mcp2cli, "--list"],
        "validate": [LACKPY, "validate", usual],
        "check-jsonschema": [checker, "--schemafile", "schema.json", usual],
        "call among 10,000": lackpy("10000.yaml", "call", "echo5000", "--text", "a"),
        "list with an MCP source": lackpy("mcp.yaml", "tools", "list"),
        "call to an MCP server": lackpy("mcp.yaml", "call", "s_echo", "--text", "a"),
        f"{FIRST} of 1,000": lackpy("1000.yaml", "call", "echo5", "--text", "a"),
        f"{FIRST} of 10,000": lackpy("10000.yaml", "call", "echo5", "--text", "a"),
    }
    for label in ("call", "list", "call among 10,000", "call to an MCP server"):
        found[f"{WARM} {label}"] = found[label]
    if large:
        config = {"document": large[0], "base_url": url}
        source = {"name": "large", "provider": "openapi", "provider_config": config}
        write_manifest("large.yaml", sources=[source])
        for label in ("call on the large document", f"{FIRST} of the large document"):
            found[label] = lackpy("large.yaml", "call", large[1])
    return found


def delegate_commands():
    """`--fresh` makes the model write the program each time. The kit is known after one round."""
    manifest = HERE.parent / "manifests/tracker.yaml"
    argv = [LACKPY, "--manifest", manifest, "delegate", "how many bugs are open?", "--fresh"]
    argv += ["--kit", "search_issues,list_issues", "--json"]
    return {"delegate": argv, f"{WARM} delegate": argv}


def is_slow(label):
    return label.startswith(FIRST) or label in ("call to an MCP server", "check-jsonschema")


def run(label, argv):
    """Gives the time in milliseconds."""
    variables = dict(os.environ, LACKPY_DAEMON="1" if label.startswith(WARM) else "0")
    if label.startswith(FIRST):
        shutil.rmtree("empty", ignore_errors=True)
        variables["LACKPY_CACHE_DIR"] = "empty"
    start = time.perf_counter()
    done = subprocess.run(argv, env=variables, stdin=subprocess.DEVNULL, capture_output=True)
    milliseconds = (time.perf_counter() - start) * 1000
    if done.returncode or b"warning" in done.stderr:
        raise SystemExit(f"{label} failed: {done.stdout.decode()} {done.stderr.decode()}")
    return milliseconds


def peak_megabytes(label, argv):
    """A child's peak starts at its parent's size, so a small parent stands between."""
    with tempfile.NamedTemporaryFile("r") as report:
        run(label, [shutil.which("time"), "-f", "%M", "-o", report.name, *argv])
        return int(report.read()) / 1000


def measure(every, rounds):
    """The median time and the peak memory of each command. Under the daemon, the client's."""
    memory = {label: peak_megabytes(label, argv) for label, argv in every.items()}
    samples = defaultdict(list)
    for number in range(1 - UNMEASURED_ROUNDS, rounds):
        for label, argv in every.items():
            if is_slow(label) and not 0 <= number < FEW_ROUNDS:
                continue
            if number == -1:  # With the caches full.
                memory[label] = peak_megabytes(label, argv)
            else:
                time.sleep(PAUSE_SECONDS)
                samples[label].append((number, run(label, argv)))
    return {
        label: (statistics.median(ms for number, ms in taken if number >= 0), memory[label])
        for label, taken in samples.items()
    }


def require_daemon_was_used(rounds):
    report = json.loads(subprocess.check_output([LACKPY, "daemon", "status", "--json"]))
    if not any(each["uses"] > rounds for each in report["warm"] if each["name"].startswith("comm")):
        raise SystemExit(f"{LACKPY} did not use the daemon; install lackpy again")


def print_report(medians):
    for label, (milliseconds, megabytes) in medians.items():
        print(f"{label:36}{milliseconds:7.0f} ms{megabytes:6.0f} MB")
    print()
    for ours, theirs, target in RATIOS:
        if ours in medians:
            ratio = medians[ours][0] / medians[theirs][0]
            verdict = target and f"target {target}: {'met' if ratio <= target else 'MISSED'}"
            print(f"{f'{ours} / {theirs}':60}{ratio:6.2f}  {verdict or ''}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--large", nargs=2, help="a document, and a GET that needs no argument")
    parser.add_argument("--no-model", action="store_true", help="leave out `delegate`")
    options = parser.parse_args()
    large = options.large and (os.path.abspath(options.large[0]), options.large[1])
    if not shutil.which("time"):
        parser.error("GNU time is needed, to measure memory")
    usual_cache = cache_dir()
    with staged() as url, daemon():
        medians = measure(commands(url, large), options.rounds)
        require_daemon_was_used(options.rounds)
    if not options.no_model:
        # The model is in the usual cache, where a daemon of the user's own may be running.
        os.environ["LACKPY_CACHE_DIR"] = str(usual_cache)
        with daemon():
            medians |= measure(delegate_commands(), min(options.rounds, FEW_ROUNDS))
    print_report(medians)


if __name__ == "__main__":
    main()
