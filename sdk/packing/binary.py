"""Finds the platform that a binary needs from its own headers, so that a package cannot claim a wider one."""

import mmap
import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Cpu = Literal["x64", "arm64"]
Version = tuple[int, int]

# What manylinux lets a wheel expect of the system.
SYSTEM_LIBRARY = re.compile(r"(lib(c|m|dl|rt|util|pthread|gcc_s)|ld-linux-[\w-]+)\.so\.\d")
OLDEST_GLIBC = (2, 17)


class UnknownBinary(Exception):
    pass


@dataclass(frozen=True)
class Binary:
    path: Path
    # In Node's words.
    system: Literal["linux", "darwin", "win32"]
    cpu: Cpu
    wheel_tag: str
    # None if it is static, or not for Linux.
    glibc: Version | None = None

    @property
    def name(self) -> str:
        return "wasm-exec.exe" if self.system == "win32" else "wasm-exec"

    @staticmethod
    def read(path: Path) -> "Binary":
        readers = {b"\x7fELF\x02\x01": _linux, b"\xcf\xfa\xed\xfe": _macos, b"MZ": _windows}
        try:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                return next(read for magic, read in readers.items() if data[: len(magic)] == magic)(path, data)
        except (StopIteration, LookupError, ValueError, struct.error):
            raise UnknownBinary(f"`{path}` is not a Linux, macOS or Windows program for x86-64 or arm64") from None


def _linux(path: Path, data: mmap.mmap) -> Binary:
    machines: dict[int, tuple[Cpu, str]] = {62: ("x64", "x86_64"), 183: ("arm64", "aarch64")}
    cpu, machine = machines[struct.unpack_from("<H", data, 18)[0]]
    libraries, versions = _elf_needs(data)
    if not libraries:
        return Binary(path, "linux", cpu, f"manylinux_2_17_{machine}.musllinux_1_1_{machine}")
    for library in libraries:
        if not SYSTEM_LIBRARY.fullmatch(library):
            raise UnknownBinary(f"`{path}` needs `{library}`, which not every Linux has; link it statically")
    needed = [(int(found[1]), int(found[2])) for name in versions if (found := re.match(r"GLIBC_(\d+)\.(\d+)", name))]
    if "GLIBC_ABI_DT_RELR" in versions:
        needed.append((2, 36))
    major, minor = max([OLDEST_GLIBC, *needed])
    return Binary(path, "linux", cpu, f"manylinux_{major}_{minor}_{machine}", (major, minor))


def _elf_needs(data: mmap.mmap) -> tuple[list[str], list[str]]:
    """The libraries and symbol versions that the loader will ask for."""
    load, dynamic, needed, string_table, version_needs, version_need_count = 1, 2, 1, 5, 0x6FFFFFFE, 0x6FFFFFFF
    (table,), (entry_size, count) = struct.unpack_from("<Q", data, 32), struct.unpack_from("<HH", data, 54)
    segments = [struct.unpack_from("<I4xQQ8xQ", data, table + index * entry_size) for index in range(count)]
    entries = [
        entry
        for kind, offset, _, size in segments
        if kind == dynamic
        for entry in struct.iter_unpack("<QQ", data[offset : offset + size])
    ]
    if any(offset + size > len(data) for _, offset, _, size in segments):
        raise ValueError("the file is cut short")
    tags = dict(entries)

    def offset_of(address: int) -> int:
        loaded = (segment[1:] for segment in segments if segment[0] == load)
        return int(next(offset + address - start for offset, start, size in loaded if start <= address < start + size))

    def text(index: int) -> str:
        start = offset_of(tags[string_table]) + index
        return data[start : data.find(b"\0", start)].decode()

    versions = []
    need = offset_of(tags[version_needs]) if version_needs in tags else 0
    for _ in range(tags.get(version_need_count, 0)):
        version_count, to_version, to_next_need = struct.unpack_from("<2xH4xII", data, need)
        version = need + to_version
        for _ in range(version_count):
            name, to_next_version = struct.unpack_from("<8xII", data, version)
            versions.append(text(name))
            version += to_next_version
        need += to_next_need
    return [text(value) for tag, value in entries if tag == needed], versions


def _macos(path: Path, data: mmap.mmap) -> Binary:
    machines: dict[int, tuple[Cpu, str]] = {0x01000007: ("x64", "x86_64"), 0x0100000C: ("arm64", "arm64")}
    # Where LC_VERSION_MIN_MACOSX and LC_BUILD_VERSION have the oldest system.
    version_offsets = {0x24: 8, 0x32: 12}
    cpu_type, command_count = struct.unpack_from("<4xI8xI", data)
    (cpu, machine), command = machines[cpu_type], 32
    for _ in range(command_count):
        kind, size = struct.unpack_from("<II", data, command)
        if kind in version_offsets:
            minor, major = struct.unpack_from("<xBH", data, command + version_offsets[kind])
            # From 11 on, installers know only whole versions.
            return Binary(path, "darwin", cpu, f"macosx_{major}_{minor if major < 11 else 0}_{machine}")
        command += size
    raise ValueError("it names no version of macOS")


def _windows(path: Path, data: mmap.mmap) -> Binary:
    machines: dict[tuple[bytes, int], tuple[Cpu, str]] = {
        (b"PE\0\0", 0x8664): ("x64", "win_amd64"),
        (b"PE\0\0", 0xAA64): ("arm64", "win_arm64"),
    }
    cpu, tag = machines[struct.unpack_from("<4sH", data, struct.unpack_from("<I", data, 0x3C)[0])]
    return Binary(path, "win32", cpu, tag)
