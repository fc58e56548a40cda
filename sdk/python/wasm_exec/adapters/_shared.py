from collections.abc import Collection
from typing import Any

from .._async_sandbox import AsyncSandbox
from .._blocking import ask
from .._exchange import Request
from .._report import ToolReply


def definitions(box: AsyncSandbox, direct: Collection[str]) -> list[dict[str, Any]]:
    """For frameworks whose tools are made outside any event loop."""
    return beside(direct, ask(box._client, Request("definitions"))["tools"])


def beside(direct: Collection[str], offered: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Checks the sandbox's tools against the names of those that stay outside it."""
    for each in offered:
        if each["name"] in direct:
            raise ValueError(f"the sandbox has a tool named `{each['name']}` too; rename yours")
    return offered


def text_and_images(reply: ToolReply) -> tuple[str, list[tuple[str, str]]]:
    """Each image is its media type and its base64."""
    return reply.text, [(block["mimeType"], block["data"]) for block in reply.content if block["type"] == "image"]
