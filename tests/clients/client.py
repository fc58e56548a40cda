"""Drives a server with the official Python SDK. Takes a plan as its argument and prints what happened."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters, types


async def main(plan):
    questions, progress = [], []

    async def answer(_context, params):
        questions.append(params.message)
        return types.ElicitResult(**plan["answers"].pop(0))

    async def note(_done, _total, message):
        progress.append(message)

    server = plan.get("url") or StdioServerParameters(
        command=plan["command"][0], args=plan["command"][1:], env=dict(os.environ)
    )
    mode = "legacy" if plan["version"] < "2026" else "auto"
    async with Client(server, mode=mode, elicitation_callback=answer) as client:
        tools = [tool.name for tool in (await client.list_tools()).tools]
        results = []
        for call in plan["calls"]:
            result = await client.call_tool(call["name"], call["arguments"], progress_callback=note)
            results.append(result.model_dump(mode="json", by_alias=True, exclude_none=True))
        seen = {"tools": tools, "results": results, "questions": questions, "progress": progress}
        print(json.dumps({"version": client.protocol_version} | seen))


asyncio.run(main(json.loads(sys.argv[1])))
