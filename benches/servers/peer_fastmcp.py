"""FastMCP's CodeMode over stdio, in front of the upstream that the arguments start, if any."""

import asyncio
import sys

from fastmcp import Client, FastMCP  # type: ignore[import-not-found, unused-ignore]
from fastmcp.client.transports import StdioTransport  # type: ignore[import-not-found, unused-ignore]
from fastmcp.experimental.transforms.code_mode import CodeMode  # type: ignore[import-not-found, unused-ignore]
from fastmcp.server import create_proxy  # type: ignore[import-not-found, unused-ignore]


async def main() -> None:
    code_mode = CodeMode(max_tool_calls=None)
    if len(sys.argv) == 1:
        await FastMCP("peer", transforms=[code_mode]).run_async(show_banner=False)
        return
    # A client that is already connected is reused. Any other would connect again for each call.
    async with Client(StdioTransport(sys.argv[1], sys.argv[2:])) as upstream:
        await create_proxy(upstream, transforms=[code_mode]).run_async(show_banner=False)


asyncio.run(main())
