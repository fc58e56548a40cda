"""npm tarballs: the SDK, and a package for each binary."""

import gzip
import io
import json
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from .binary import Binary
from .release import Release

# The time that npm itself gives to every file.
MODIFIED = 499162500


def write(binaries: Sequence[Binary], release: Release, out: Path) -> list[Path]:
    platforms = [write_platform(binary, release, out) for binary in binaries]
    # A version here would send npm to the registry, where anyone could hold these names.
    # It looks for these files beside the main tarball.
    optional = {name_of(binary): f"file:{path.name}" for binary, path in zip(binaries, platforms, strict=True)}

    source = release.root / "sdk" / "node"
    manifest = json.loads((source / "package.json").read_bytes())
    del manifest["devDependencies"]
    manifest |= {"description": release.description, "keywords": release.keywords, "optionalDependencies": optional}
    paths = [path for folder in manifest.pop("files") for path in (source / folder).glob("*.[jt]s")]
    files = {path.relative_to(source).as_posix(): path.read_bytes() for path in paths}
    files["README.md"] = (release.root / "docs" / "typescript-sdk.md").read_bytes()
    return [write_package(manifest, files, manifest["bin"]["wasm-exec"], release, out), *platforms]


def name_of(binary: Binary) -> str:
    return f"wasm-exec-{binary.system}-{binary.cpu}"


def write_platform(binary: Binary, release: Release, out: Path) -> Path:
    manifest: dict[str, object] = {
        "name": name_of(binary),
        "description": f"The wasm-exec binary for {binary.system} on {binary.cpu}",
        "os": [binary.system],
        "cpu": [binary.cpu],
        # Yarn cannot run a program from inside its archives.
        "preferUnplugged": True,
    }
    if binary.glibc:
        manifest["libc"] = ["glibc"]
    return write_package(manifest, {binary.name: binary.path.read_bytes()}, binary.name, release, out)


def write_package(
    manifest: Mapping[str, object], files: Mapping[str, bytes], program: str, release: Release, out: Path
) -> Path:
    manifest = {"name": manifest["name"], "version": release.version, "license": release.license, **manifest}
    files = {"package.json": f"{json.dumps(manifest, indent=2)}\n".encode(), **files, **release.notices}
    path = out / f"{manifest['name']}-{release.version}.tgz"
    with (
        gzip.GzipFile(path, "wb", compresslevel=release.level, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w") as archive,
    ):
        for name, data in sorted(files.items()):
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size, entry.mtime, entry.mode = len(data), MODIFIED, 0o755 if name == program else 0o644
            archive.addfile(entry, io.BytesIO(data))
    return path
