from typing import Any

from .._async_sandbox import AsyncSandbox
from .._blocking import ask
from .._exchange import Request
from .._report import ToolReply


def definitions(box: AsyncSandbox) -> list[dict[str, Any]]:
    """For frameworks whose tools are made outside any event loop."""
    return list(ask(box._client, Request("definitions"))["tools"])


def text_and_images(reply: ToolReply) -> tuple[str, list[tuple[str, str]]]:
    """Each image is its media type and its base64."""
    return reply.text, [(block["mimeType"], block["data"]) for block in reply.content if block["type"] == "image"]
