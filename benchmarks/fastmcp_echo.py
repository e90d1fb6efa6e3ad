"""The echo tool on FastMCP, in its fastest setting: async, stateless, with JSON replies."""

import sys

import httpx2
from fastmcp import FastMCP

server, client = FastMCP("echo"), httpx2.AsyncClient(base_url=sys.argv[1], trust_env=False)


@server.tool
async def echo(text: str) -> dict:
    """Give a text back"""
    return (await client.get("/echo", params={"text": text})).raise_for_status().json()


server.run(
    "http",
    show_banner=False,
    port=int(sys.argv[2]),
    stateless_http=True,
    json_response=True,
    log_level="warning",
)
