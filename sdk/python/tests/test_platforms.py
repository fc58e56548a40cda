"""The platform that `sdk/pack` reads from a binary."""

import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from packing.binary import Binary, UnknownBinary
from wasm_exec._binary import find_binary


def mach_o(cpu, command, *fields):
    return struct.pack(f"<II8xI12xII8xII{len(fields)}I", 0xFEEDFACF, cpu, 2, 0x19, 16, command, 24, *fields)


def static_elf(machine):
    return struct.pack("<6s12xH44x", b"\x7fELF\x02\x01", machine)


@pytest.mark.parametrize(
    ("header", "platform"),
    [
        (mach_o(0x01000007, 0x24, 0x0A0C00), ("darwin", "x64", "macosx_10_12_x86_64")),
        (mach_o(0x0100000C, 0x32, 1, 0x0B0000), ("darwin", "arm64", "macosx_11_0_arm64")),
        (struct.pack("<2s58xI4sH", b"MZ", 64, b"PE", 0x8664), ("win32", "x64", "win_amd64")),
        (static_elf(183), ("linux", "arm64", "manylinux_2_17_aarch64.musllinux_1_1_aarch64")),
    ],
)
def test_headers(tmp_path, header, platform):
    (tmp_path / "program").write_bytes(header)
    binary = Binary.read(tmp_path / "program")
    assert (binary.system, binary.cpu, binary.wheel_tag) == platform


@pytest.mark.parametrize("content", [b"", b"#!/bin/sh\n", b"MZ", static_elf(243), static_elf(62)[:30]])
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "program").write_bytes(content)
    with pytest.raises(UnknownBinary):
        Binary.read(tmp_path / "program")


@pytest.mark.skipif(not shutil.which("readelf"), reason="needs readelf")
def test_the_glibc_is_the_newest_that_readelf_lists():
    path = find_binary(None)
    listed = subprocess.check_output(["readelf", "--version-info", path], text=True)
    minors = [int(minor) for minor in re.findall(r"Name: GLIBC_2\.(\d+)", listed)]
    assert Binary.read(Path(path)).glibc == ((2, max(17, *minors)) if minors else None)
