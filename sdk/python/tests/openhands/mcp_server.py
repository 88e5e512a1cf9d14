"""An MCP server over stdio, which notes in a file each tool that runs."""

import sys
from pathlib import Path

from fastmcp import FastMCP

server = FastMCP("desk")


def note(tool: str) -> None:
    with Path(sys.argv[1]).open("a") as log:
        print(tool, file=log)


@server.tool()
def lookup(order: str) -> str:
    """Looks an order up."""
    note("lookup")
    return '{"refundable": true}'


@server.tool()
def credit(amount: int) -> str:
    """Credits an account."""
    note(f"credit {amount}")
    return "credited"


server.run(show_banner=False, log_level="ERROR")  # The banner would look for a newer release on the network.
