"""An MCP server with the tools, resources and prompts that the conformance scenarios ask for."""

import asyncio
import sys

import mcp_types as types
from mcp.server.mcpserver import Context, MCPServer

NAME = sys.argv[1] if sys.argv[1:] else "fixtures"
PICTURE = types.ImageContent(data="iVBORw0KGgo=", mime_type="image/png")
server = MCPServer(NAME)


def embedded(uri):
    return types.EmbeddedResource(
        resource=types.TextResourceContents(uri=uri, mime_type="text/plain", text="Embedded.")
    )


@server.tool()
def test_audio_content():
    return types.AudioContent(data="UklGRg==", mime_type="audio/wav")


@server.tool()
def test_embedded_resource():
    return embedded("test://embedded-resource")


@server.tool()
def test_multiple_content_types():
    return [types.TextContent(text="Three:"), PICTURE, embedded("test://mixed-content-resource")]


@server.tool()
async def test_tool_with_progress(ctx: Context):
    for done in (0, 50, 100):
        await ctx.report_progress(done, 100, f"{done} done")
        await asyncio.sleep(0.05)
    return "finished"


@server.tool()
def failure_with_parts():
    return types.CallToolResult(content=[types.TextContent(text="See:"), PICTURE], is_error=True)


@server.resource("test://static-text", description="Text", mime_type="text/plain")
def static_text():
    return f"The text of {NAME}."


@server.resource("test://static-binary", description="A picture", mime_type="image/png")
def static_binary():
    return b"\x89PNG"


@server.resource("test://template/{id}/data", description="Data by id")
def data(id: str):
    return f"Data {id} of {NAME}."


@server.prompt(description="No arguments")
def test_simple_prompt():
    return f"A prompt of {NAME}."


@server.prompt(description="Two arguments")
def test_prompt_with_arguments(arg1: str, arg2: str):
    return f"Prompt with arguments: arg1='{arg1}', arg2='{arg2}'"


@server.prompt(description="With a resource")
def test_prompt_with_embedded_resource(resourceUri: str):
    return [{"role": "user", "content": embedded(resourceUri)}, "Read the resource."]


@server.prompt(description="With a picture")
def test_prompt_with_image():
    return [{"role": "user", "content": PICTURE}, "Look at the picture."]


server.run()
