"""Sees a request through on the calling thread."""

import base64
import inspect
from collections.abc import Awaitable
from functools import partial
from queue import SimpleQueue
from typing import Any

from . import _background
from ._client import Client
from ._exchange import Exchange, Request
from ._json import decode
from ._link import Message
from ._options import Output


def ask(client: Client, request: Request) -> Any:
    inbox: SimpleQueue[Message] = SimpleQueue()
    with Exchange(client, request, inbox.put) as exchange:
        while True:
            message = exchange.link.wait(inbox)
            if message.kind in ("call", "approve"):
                if exchange.is_wanted(message):
                    _answer(exchange, message)
            elif message.kind == "abandon":
                exchange.abandon(message.number)
            elif message.kind == "output" and request.on_output:
                if inspect.isawaitable(handled := request.on_output(Output(**decode(message.body)))):
                    _background.spawn(_wait_for(handled)).result()
            else:
                return exchange.result(message)


def read_file(client: Client, run: str, name: str) -> bytes:
    return base64.b64decode(ask(client, Request("readFile", {"run": run, "name": name})))


def _answer(exchange: Exchange, question: Message) -> None:
    if exchange.is_async(question):
        work = exchange.answer_later(question, partial(exchange.perform, question))
        return exchange.track(question, _background.spawn(work))
    try:
        value = exchange.perform(question)
    except Exception as error:
        return exchange.refuse(question, error)
    if inspect.isawaitable(value):
        return exchange.track(question, _background.spawn(exchange.answer_later(question, lambda: value)))
    exchange.answer(question, value)


async def _wait_for(work: Awaitable[object]) -> None:
    await work
