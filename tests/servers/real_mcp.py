"""One server for several generations of Python MCP libraries: real_mcp.py TRANSPORT [PORT]."""

import os
import sys

try:
    from fastmcp import Context, FastMCP

    OLD = False
except ImportError:
    from mcp.server.fastmcp import Context, FastMCP

    OLD = True

transport, *port = sys.argv[1:]
address = {"host": "127.0.0.1", "port": int(port[0])} if port else {}
server = FastMCP("shop", **(address if OLD else {}))


@server.tool()
def orders(least: int = 0) -> list[dict]:
    """List the orders."""
    return [{"id": number} for number in range(least, 3)]


@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
def large() -> str:
    return "x" * 3_000_000


@server.tool()
async def count(ctx: Context) -> str:
    await ctx.report_progress(1, 2)
    await ctx.report_progress(2, 2)
    return "counted"


@server.resource("shop://hours")
def hours() -> str:
    return "9 to 5"


@server.resource("shop://orders/{number}")
def order(number: str) -> str:
    return f"order {number}"


@server.prompt()
def greet(name: str) -> str:
    return f"Greet {name}"


server.run(transport, **({} if OLD else address))
