"""`lackpy serve` beside FastMCP and MCP Toolbox, on one REST tool, interleaved in one run.

python benchmarks/serve.py [--rounds 3] [--clients 16] [--calls 2000] [--large OPENAPI_DOCUMENT]
"""

import argparse
import json
import os
import statistics
import time
from collections import defaultdict

from load import Client, crowd, serving
from stage import HERE, LACKPY, peer, staged, toolbox, write_manifest


def measure(argv, clients, calls):
    with serving(argv) as (_, port, first_answer):
        crowd(port, clients, calls // 10)
        start = time.perf_counter()
        taken = crowd(port, clients, calls)
        rate = len(taken) / (time.perf_counter() - start)
    return rate, statistics.quantiles(taken, n=100)[-1] * 1000, first_answer * 1000


def listing_bytes(*flags):
    argv = [LACKPY, "--manifest", "large.yaml", "serve", "--http", "PORT", "--allow-changes"]
    with serving([*argv, *flags], ready=Client) as (_, port, _):
        client, size, page = Client(port), 0, {}
        while page == {} or "nextCursor" in page:
            page = client.ask("tools/list", {"cursor": page["nextCursor"]} if page else {})
            size += len(json.dumps(page["tools"]))
    return size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--calls", type=int, default=2000)
    parser.add_argument("--large", type=os.path.abspath, help="also weigh this document's listing")
    options = parser.parse_args()
    samples = defaultdict(list)
    with staged() as url:
        quiet = "--disable-version-check"
        servers = {
            "lackpy": [LACKPY, "serve", "--http", "PORT"],
            "FastMCP": [peer("fastmcp") / "bin/python", HERE / "fastmcp_echo.py", url, "PORT"],
            "MCP Toolbox": [toolbox(), "--config", "toolbox.yaml", "--port", "PORT", quiet],
        }
        for _ in range(options.rounds):
            for name, argv in servers.items():
                samples[name].append(measure(argv, options.clients, options.calls))
        if options.large:
            config = {"document": options.large, "base_url": url}
            source = {"name": "large", "provider": "openapi", "provider_config": config}
            write_manifest("large.yaml", sources=[source])
            whole, small = listing_bytes(), listing_bytes("--code-mode")
            print(f"listing: {whole:,} bytes; in code mode {small:,} ({small / whole:.3%})")
    medians = {
        name: list(map(statistics.median, zip(*taken, strict=True)))
        for name, taken in samples.items()
    }
    for name, (rate, slowest, first) in medians.items():
        print(f"{name:12}{rate:6.0f} calls/s  p99 {slowest:4.0f} ms  first answer {first:5.0f} ms")
    ours, theirs = medians["lackpy"], medians["FastMCP"]
    print(f"throughput / FastMCP's: {ours[0] / theirs[0]:.2f} (target: at least 1.25)")
    print(f"first answer / FastMCP's: {ours[2] / theirs[2]:.2f} (target: at most 0.5)")


if __name__ == "__main__":
    main()
