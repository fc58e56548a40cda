"""Turns Python extension modules into static archives that can all be linked into one program.

extensions.py meson BUILD_FOLDER ARCHIVE STAGE [UNWANTED]   builds a Meson project and stages its other files
extensions.py module NAME ARCHIVE INPUT...                  adds one module, made of these objects and archives
extensions.py register ARCHIVE...                           prints the C function that makes them all built-ins
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from wasm_object import make_private

ENTRY_PREFIX = "init_extension__"


def build_meson(build: str, archive: str, stage: str, unwanted: str = "^$") -> None:
    installed = json.loads(Path(build, "meson-info/intro-installed.json").read_text())
    modules: dict[str, list[str]] = {}
    files: dict[Path, Path] = {}
    for source, destination in installed.items():
        _, found, inside = destination.partition("/site-packages/")
        if not found or re.search(unwanted, inside):
            continue
        if inside.endswith(".so"):
            modules[inside.split(".")[0].replace("/", ".")] = link_inputs(build, source)
        else:
            files[Path(source)] = Path(stage, inside)

    # Meson's own last step would link shared libraries, so only what leads up to it is built.
    targets = [target for inputs in modules.values() for target in inputs]
    targets += [os.path.relpath(source, build) for source in files if not source.exists()]
    if subprocess.run(["ninja", "-C", build, "-k0", "-j" + os.environ["JOBS"], *targets]).returncode:
        sys.exit("ninja failed")

    Path(archive).unlink(missing_ok=True)
    for name, inputs in modules.items():
        add_module(name, archive, *(os.path.join(build, path) for path in inputs))
    for source, destination in files.items():
        destination.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, destination, dirs_exist_ok=True)
        else:
            shutil.copy2(source, destination)


def link_inputs(build: str, library: str) -> list[str]:
    query = output("ninja", "-C", build, "-t", "query", os.path.relpath(library, build))
    return re.findall(r"^ +(?:\| )?([^/ ]\S*\.[oa])$", query.partition("outputs:")[0], re.MULTILINE)


def add_module(name: str, archive: str, *inputs: str) -> None:
    """Modules were written to be separate libraries and reuse each other's symbol names, so each keeps its own."""
    with tempfile.TemporaryDirectory() as folder:
        merged = Path(folder, name + ".o")
        subprocess.run(["wasm-ld-22", "--relocatable", "-o", merged, *inputs], check=True)
        entry = "PyInit_" + name.rpartition(".")[2]
        merged.write_bytes(make_private(merged.read_bytes(), {entry: entry_of(name)}))
        subprocess.run([os.environ["AR"], "rcs", archive, merged], check=True)


def print_registration(*archives: str) -> None:
    names = [member.removesuffix(".o") for path in archives for member in output(os.environ["AR"], "t", path).split()]
    print("#include <Python.h>")
    for name in names:
        print(f"PyObject *{entry_of(name)}(void);")
    print("static struct _inittab modules[] = {")
    for name in names:
        print(f'    {{"{name}", {entry_of(name)}}},')
    print("    {NULL, NULL},\n};")
    print("int register_extensions(void) { return PyImport_ExtendInittab(modules); }")


def entry_of(name: str) -> str:
    return ENTRY_PREFIX + name.replace(".", "__")


def output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["meson", *arguments]:
            build_meson(*arguments)
        case ["module", *arguments]:
            add_module(*arguments)
        case ["register", *arguments]:
            print_registration(*arguments)
        case _:
            sys.exit(__doc__)
