"""`lackpy serve` beside FastMCP and MCP Toolbox, on one REST tool, interleaved in one run.

python benchmarks/serve.py [--rounds 3] [--clients 16] [--calls 1600] [--large OPENAPI_DOCUMENT]
"""

import argparse
import json
import os
import statistics
import time
from collections import defaultdict
from contextlib import ExitStack
from typing import NamedTuple

import psutil
from issuer import issuing
from load import Client, crowd, serving
from stage import HERE, LACKPY, echo_tool, peer, staged, toolbox, write_manifest

GATEWAY = "lackpy, OIDC and audit"


class Sample(NamedTuple):
    per_second: float
    per_cpu_second: float
    p99_ms: float


def cpu_seconds(server):
    """Of the server and its workers. The client and the endpoint are not counted."""
    process = psutil.Process(server.pid)
    times = [each.cpu_times() for each in (process, *process.children(recursive=True))]
    return sum(each.user + each.system for each in times)


def measure(server, port, token, clients, calls):
    start, cpu_at_start = time.perf_counter(), cpu_seconds(server)
    taken = crowd(port, clients, calls, token)
    seconds, cpu = time.perf_counter() - start, cpu_seconds(server) - cpu_at_start
    p99 = statistics.quantiles(taken, n=100)[-1]
    return Sample(len(taken) / seconds, len(taken) / cpu, p99 * 1000)


def commands(url, issuer):
    role = {"when": {"groups": "staff"}, "kit": ["echo"], "rate": "1000000/minute"}
    access = {"oidc": {"issuer": issuer, "audience": "lackpy"}, "roles": {"staff": role}}
    write_manifest("team.yaml", tools=[echo_tool(url)], access=access)
    serve = ["serve", "--http", "PORT", "--allow-anonymous"]  # As the peers do.
    quiet = "--disable-version-check"
    return {
        "lackpy": [LACKPY, *serve],
        GATEWAY: [LACKPY, "--manifest", "team.yaml", *serve, "--audit", "audit.jsonl"],
        "lackpy, 2 workers": [LACKPY, *serve, "--workers", "2"],
        "FastMCP": [peer("fastmcp") / "bin/python", HERE / "fastmcp_echo.py", url, "PORT"],
        "MCP Toolbox": [toolbox(), "--config", "toolbox.yaml", "--port", "PORT", quiet],
    }


def compare(url, options):
    """The medians for each server, and its milliseconds to a first answer."""
    samples, first_answers, running = defaultdict(list), {}, {}
    with ExitStack() as stack:
        issuer, staff_token = stack.enter_context(issuing({"sub": "ann", "groups": ["staff"]}))
        for name, argv in commands(url, issuer).items():
            token = staff_token if name == GATEWAY else None
            server, port, seconds = stack.enter_context(serving(argv, token))
            first_answers[name], running[name] = seconds * 1000, (server, port, token)
            crowd(port, options.clients, options.calls // 8, token)
        for _ in range(options.rounds):
            for name, target in running.items():
                samples[name].append(measure(*target, options.clients, options.calls))
    medians = {}
    for name, taken in samples.items():
        medians[name] = Sample(*map(statistics.median, zip(*taken, strict=True)))
    return medians, first_answers


def listing_bytes(*flags):
    argv = [LACKPY, "--manifest", "large.yaml", "serve", "--http", "PORT", "--allow-changes"]
    with serving([*argv, "--allow-anonymous", *flags], echoes=False) as (_, port, _):
        client, size, page = Client(port), 0, {}
        while page == {} or "nextCursor" in page:
            page = client.ask("tools/list", {"cursor": page["nextCursor"]} if page else {})
            size += len(json.dumps(page["tools"]))
    return size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--calls", type=int, default=1600)
    parser.add_argument("--large", type=os.path.abspath, help="also weigh this document's listing")
    options = parser.parse_args()
    with staged() as url:
        medians, first_answers = compare(url, options)
        if options.large:
            config = {"document": options.large, "base_url": url}
            source = {"name": "large", "provider": "openapi", "provider_config": config}
            write_manifest("large.yaml", sources=[source])
            whole, small = listing_bytes(), listing_bytes("--code-mode")
            print(f"listing: {whole:,} bytes; in code mode {small:,} ({small / whole:.3%})")
    for name, sample in medians.items():
        print(
            f"{name:24}{sample.per_second:6.0f} calls/s {sample.per_cpu_second:6.0f} a CPU second"
            f"  p99 {sample.p99_ms:4.0f} ms  first answer {first_answers[name]:5.0f} ms"
        )
    ours, gateway = medians["lackpy"], medians[GATEWAY]
    of_toolbox = ours.per_cpu_second / medians["MCP Toolbox"].per_cpu_second
    print(f"calls a CPU second / MCP Toolbox's: {of_toolbox:.2f} (target: at least 0.4)")
    of_fastmcp = ours.per_second / medians["FastMCP"].per_second
    print(f"throughput / FastMCP's: {of_fastmcp:.2f} (target: at least 1.25)")
    print(
        f"identity and audit cost {1 - gateway.per_second / ours.per_second:.0%} of throughput, "
        f"{1 - gateway.per_cpu_second / ours.per_cpu_second:.0%} by CPU (target: at most 15%)"
    )


if __name__ == "__main__":
    main()
