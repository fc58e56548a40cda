"""The engine's entry point: makes the other prelude files importable, then loads them."""

from __future__ import annotations

import sys

TYPE_CHECKING = False  # Importing `typing` this early would get ahead of the stdlib repairs.
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType


def boot(sources: dict[str, str]) -> object:
    """Runs once, before the snapshot. Returns the functions behind the engine's other exports."""
    importer = PreludeImporter(sources)
    sys.meta_path.insert(0, importer)
    import _sandbox

    _sandbox.repair()
    from types import SimpleNamespace

    from _sandbox import packages, runner, snapshot

    snapshot.prepare()
    sys.meta_path.remove(importer)
    sources.clear()
    return SimpleNamespace(
        run=runner.run, compile=packages.compile, imports=packages.imports, preload=packages.preload
    )


class PreludeImporter:
    def __init__(self, sources: dict[str, str]) -> None:
        self.sources = sources

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        from _frozen_importlib import ModuleSpec

        stem = name.replace(".", "/")
        for path, is_package in ((f"{stem}.py", False), (f"{stem}/__init__.py", True)):
            if path in self.sources:
                return ModuleSpec(name, self, origin=path, is_package=is_package)  # type: ignore[arg-type]
        return None

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        path = str(module.__spec__.origin)
        exec(compile(self.sources[path], path, "exec", dont_inherit=True), vars(module))
