"""Writes a wheel with the binary among its scripts, so that running the command starts no Python."""

import base64
import hashlib
import stat
import zipfile
from pathlib import Path

from .binary import Binary
from .release import Release


def write(binary: Binary, release: Release, out: Path) -> Path:
    # Cargo's `1.0.0-rc.1` is Python's `1.0.0rc1`.
    number, _, stage = release.version.partition("-")
    version = number + stage.replace("alpha", "a").replace("beta", "b").replace(".", "")
    stem, sources = f"wasm_exec-{version}", release.root / "sdk/python"
    info, script = f"{stem}.dist-info", f"{stem}.data/scripts/{binary.name}"
    tags = "".join(f"Tag: py3-none-{tag}\n" for tag in binary.wheel_tag.split("."))

    modules = sorted([*sources.glob("wasm_exec/**/*.py"), sources / "wasm_exec/py.typed"])
    files = {path.relative_to(sources).as_posix(): path.read_bytes() for path in modules}
    files[script] = binary.path.read_bytes()
    for path in release.license_files:
        files[f"{info}/licenses/{path.relative_to(release.root).as_posix()}"] = path.read_bytes()
    files[f"{info}/METADATA"] = _metadata(release, version).encode()
    files[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nGenerator: sdk/pack\nRoot-Is-Purelib: false\n{tags}".encode()
    record = "".join(f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    wheel = out / f"{stem}-py3-none-{binary.wheel_tag}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            # Installers read the mode only if the archive says that it was made on Unix.
            entry.create_system, entry.external_attr = 3, (stat.S_IFREG | (0o755 if name == script else 0o644)) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED if release.level else zipfile.ZIP_STORED, release.level)
    return wheel


def _metadata(release: Release, version: str) -> str:
    project = release.python
    lines = [
        "Metadata-Version: 2.4",
        f"Name: {project['name']}",
        f"Version: {version}",
        f"Summary: {release.description}",
        f"Keywords: {','.join(release.keywords)}",
        f"License-Expression: {release.license}",
        *(f"License-File: {path.relative_to(release.root).as_posix()}" for path in release.license_files),
        f"Requires-Python: {project['requires-python']}",
        *(f"Requires-Dist: {requirement}" for requirement in project["dependencies"]),
    ]
    for extra, requirements in project["optional-dependencies"].items():
        lines += [f"Provides-Extra: {extra}", *(f"Requires-Dist: {each} ; extra == '{extra}'" for each in requirements)]
    readme = (release.root / project["readme"]).read_text("utf-8")
    return "\n".join([*lines, "Description-Content-Type: text/markdown", "", readme])


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
