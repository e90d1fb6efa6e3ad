"""Whole-process times of lackpy's commands beside its peers', interleaved in one run.

python benchmarks/commands.py [--rounds 15] [--large OPENAPI_DOCUMENT OPERATION]
"""

import argparse
import os
import shutil
import statistics
import subprocess
import time
from collections import defaultdict
from pathlib import Path

from stage import HERE, LACKPY, echo_tool, peer, staged, toolbox, write_manifest

FIRST = "first load"
RATIOS = [
    ("call", "mcp2cli call", 1.0),
    ("call", "toolbox call", None),
    ("list", "mcp2cli list", 0.8),
    ("validate", "check-jsonschema", 1.0),
    ("call among 10,000", "call", 1.5),
    ("call on the large document", "call", 1.5),
    ("list with an MCP source", "list", 1.5),
    (f"{FIRST} of the large document", "call", 20),
    (f"{FIRST} of 10,000", f"{FIRST} of 1,000", 12),
]


def commands(url, large):
    def lackpy(manifest, *args):
        return [LACKPY, "--manifest", manifest, *args]

    for count in (1000, 10_000):
        write_manifest(f"{count}.yaml", tools=[echo_tool(url, f"echo{n}") for n in range(count)])
    server = {"name": "s", "provider": "mcp", "provider_config": {"command": [LACKPY, "serve"]}}
    write_manifest("mcp.yaml", tools=[echo_tool(url)], sources=[server | {"prefix": "s"}])
    Path("schema.json").write_bytes(subprocess.check_output([LACKPY, "schema"]))
    usual = HERE.parent / "manifests/github.yaml"
    mcp2cli = [peer("mcp2cli") / "bin/mcp2cli", "--spec", "openapi.json"]
    checker = peer("check-jsonschema") / "bin/check-jsonschema"
    invoke = [toolbox(), "invoke", "echo", '{"text": "a"}', "--config", "toolbox.yaml"]
    found = {
        "call": [LACKPY, "call", "echo", "--text", "a"],
        "mcp2cli call": [*mcp2cli, "echo", "--text", "a"],
        "toolbox call": [*invoke, "--disable-version-check"],
        "list": [LACKPY, "tools", "list"],
        "mcp2cli list": [*mcp2cli, "--list"],
        "validate": [LACKPY, "validate", usual],
        "check-jsonschema": [checker, "--schemafile", "schema.json", usual],
        "call among 10,000": lackpy("10000.yaml", "call", "echo5000", "--text", "a"),
        "list with an MCP source": lackpy("mcp.yaml", "tools", "list"),
        f"{FIRST} of 1,000": lackpy("1000.yaml", "call", "echo5", "--text", "a"),
        f"{FIRST} of 10,000": lackpy("10000.yaml", "call", "echo5", "--text", "a"),
    }
    if large:
        config = {"document": large[0], "base_url": url}
        source = {"name": "large", "provider": "openapi", "provider_config": config}
        write_manifest("large.yaml", sources=[source])
        for label in ("call on the large document", f"{FIRST} of the large document"):
            found[label] = lackpy("large.yaml", "call", large[1])
    return found


def measure(label, argv):
    """Milliseconds, and the peak of resident memory in MB."""
    shutil.rmtree("empty", ignore_errors=True)
    env = os.environ | ({"LACKPY_CACHE_DIR": "empty"} if label.startswith(FIRST) else {})
    # A child's peak starts at its parent's size, so a small parent stands between.
    timed = [shutil.which("time"), "-f", "%M", "-o", "peak", *argv]
    start = time.perf_counter()
    done = subprocess.run(timed, env=env, capture_output=True)
    milliseconds = (time.perf_counter() - start) * 1000
    if done.returncode or b"warning" in done.stderr:
        raise SystemExit(f"{label} failed: {done.stderr.decode()}")
    return milliseconds, int(Path("peak").read_text()) / 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--large", nargs=2, help="a document, and a GET that needs no argument")
    options = parser.parse_args()
    large = options.large and (os.path.abspath(options.large[0]), options.large[1])
    if not shutil.which("time"):
        parser.error("GNU time is needed, to measure memory")
    samples = defaultdict(list)
    with staged() as url:
        every = commands(url, large)
        for _ in range(options.rounds + 1):
            for label, argv in every.items():
                samples[label].append(measure(label, argv))
    medians = {
        label: [statistics.median(column) for column in zip(*taken[1:], strict=True)]
        for label, taken in samples.items()
    }
    for label, (milliseconds, megabytes) in medians.items():
        print(f"{label:36}{milliseconds:7.0f} ms{megabytes:6.0f} MB")
    print()
    for ours, theirs, target in RATIOS:
        if ours in medians:
            ratio = medians[ours][0] / medians[theirs][0]
            verdict = target and f"target {target}: {'met' if ratio <= target else 'MISSED'}"
            print(f"{f'{ours} / {theirs}':52}{ratio:6.2f}  {verdict or ''}")


if __name__ == "__main__":
    main()
