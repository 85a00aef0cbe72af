"""Stands in for an MCP server of your own."""

import sys

from mcp.server.fastmcp import FastMCP

STOCK = {"bolts": 500, "hinges": 40, "brackets": 0}
host, port = sys.argv[1:] or ("127.0.0.1", 8082)
server = FastMCP("stock", host=host, port=int(port))


@server.tool()
def in_stock(part: str) -> str:
    """How many of a part are in the warehouse: bolts, hinges or brackets."""
    return f"{STOCK.get(part, 0)} {part} are in the warehouse"


server.run("streamable-http")
