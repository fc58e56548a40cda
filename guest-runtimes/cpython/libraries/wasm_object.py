"""Edits the symbol table of a WebAssembly object file, which llvm-objcopy cannot do.

The format is in Linking.md of WebAssembly's tool conventions.
"""

from collections.abc import Iterator
from io import BytesIO

HEADER_BYTES = 8
CUSTOM_SECTION = 0
LINKING_START = b"\x07linking\x02"
SYMBOL_TABLE = 8
DATA_SYMBOL, SECTION_SYMBOL = 1, 3
WEAK, LOCAL, UNDEFINED, EXPORTED, EXPLICIT_NAME = 0x1, 0x2, 0x10, 0x20, 0x40


def make_private(module: bytes, public: dict[str, str]) -> bytes:
    """Makes the object's definitions local, but for the weak ones and those in `public`, which get its new names."""
    result = [module[:HEADER_BYTES]]
    for kind, body in sections(module[HEADER_BYTES:]):
        if kind == CUSTOM_SECTION and body.startswith(LINKING_START):
            parts = [
                section(part, edit_symbols(content, public) if part == SYMBOL_TABLE else content)
                for part, content in sections(body[len(LINKING_START) :])
            ]
            result.append(section(kind, LINKING_START + b"".join(parts)))
        else:
            result.append(section(kind, body))
    return b"".join(result)


def edit_symbols(table: bytes, public: dict[str, str]) -> bytes:
    stream = BytesIO(table)
    count = read_number(stream)
    result = [number(count)]
    for _ in range(count):
        kind, flags = read_number(stream), read_number(stream)
        defined = not flags & UNDEFINED
        index = b"" if kind == DATA_SYMBOL else number(read_number(stream))
        name = place = b""
        if kind == DATA_SYMBOL or (kind != SECTION_SYMBOL and (defined or flags & EXPLICIT_NAME)):
            text = stream.read(read_number(stream)).decode()
            if defined:
                flags &= ~EXPORTED
                if text not in public and not flags & WEAK:
                    flags |= LOCAL
                text = public.get(text, text)
            name = sized(text.encode())
        if kind == DATA_SYMBOL and defined:
            place = b"".join(number(read_number(stream)) for _ in ("segment", "offset", "size"))
        result += [number(kind), number(flags), index, name, place]
    return b"".join(result)


def sections(data: bytes) -> Iterator[tuple[int, bytes]]:
    stream = BytesIO(data)
    while kind := stream.read(1):
        yield kind[0], stream.read(read_number(stream))


def section(kind: int, body: bytes) -> bytes:
    return bytes([kind]) + sized(body)


def sized(data: bytes) -> bytes:
    return number(len(data)) + data


def read_number(stream: BytesIO) -> int:
    byte = stream.read(1)[0]
    return byte if byte < 0x80 else byte & 0x7F | read_number(stream) << 7


def number(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + number(value >> 7)
