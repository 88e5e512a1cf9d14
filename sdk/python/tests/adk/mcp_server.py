"""An MCP server on standard input that logs each tool that it runs."""

import sys

try:
    from mcp.server.mcpserver import MCPServer
except ImportError:
    from mcp.server.fastmcp import FastMCP as MCPServer

server = MCPServer("payments")


def log(name: str) -> None:
    with open(sys.argv[1], "a") as file:
        print(name, file=file)


@server.tool()
def approve(ok: bool) -> str:
    log("approve")
    if not ok:
        raise ValueError("refused")
    return "approved"


@server.tool()
def pay() -> str:
    log("pay")
    return "paid"


server.run()
