"""Gives frozen modules a `__file__`, which much code reads, if only on the way to a warning."""

import sys
from _frozen_importlib import FrozenImporter, ModuleSpec
from types import ModuleType

from ..stdlib import patch


def install() -> None:
    for module in list(sys.modules.values()):
        spec = getattr(module, "__spec__", None)
        if spec and spec.origin == "frozen":
            module.__file__ = _file(spec)
    patch(FrozenImporter, create_module=staticmethod(_create_module))


def _create_module(spec: ModuleSpec) -> ModuleType:
    module = ModuleType(spec.name)
    module.__file__ = _file(spec)
    return module


def _file(spec: ModuleSpec) -> str:
    ending = ".py" if spec.submodule_search_locations is None else "/__init__.py"
    return f"<frozen>/{spec.name.replace('.', '/')}{ending}"
