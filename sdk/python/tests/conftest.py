import asyncio
import threading

import pytest
from wasm_exec import AsyncSandbox, Sandbox


class OnALoop:
    """An `AsyncSandbox` behind the interface of `Sandbox`, so that one test covers both."""

    def __init__(self, *arguments, **options):
        self.box = AsyncSandbox(*arguments, **options)
        self.loop = asyncio.new_event_loop()
        threading.Thread(target=self.loop.run_forever, daemon=True).start()
        self._client = self.box._client
        self.__getattr__("__aenter__")()

    def __getattr__(self, name):
        def call(*arguments, **options):
            return asyncio.run_coroutine_threadsafe(getattr(self.box, name)(*arguments, **options), self.loop).result(
                60
            )

        return call


@pytest.fixture(params=[Sandbox, OnALoop], ids=["sync", "async"])
def start(request):
    boxes = []

    def start(*functions, **options):
        boxes.append(request.param({"app": functions}, **options))
        return boxes[-1]

    yield start
    for box in boxes:
        box.close()
