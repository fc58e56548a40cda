"""When reference cycles are collected. Everything else is freed as soon as it is unused.

By itself RustPython only ever looks at the objects made since its last collection, and it counts
objects, not bytes.
"""

import gc

# RustPython empties its method cache at every collection, so frequent ones are dear.
OBJECTS_BETWEEN_COLLECTIONS = 250_000
# A cycle, such as a kept exception and its frame, can hold a whole tool result.
CHARACTERS_BETWEEN_COLLECTIONS = 32 << 20

_received = 0


def note_received(characters: int) -> None:
    global _received
    _received += characters
    if _received > CHARACTERS_BETWEEN_COLLECTIONS:
        collect_if_due()


def collect_if_due() -> None:
    """Also takes a second look at the objects that survived their first collection."""
    global _received
    survivors = gc.get_count()[1]
    if _received > CHARACTERS_BETWEEN_COLLECTIONS or survivors > OBJECTS_BETWEEN_COLLECTIONS:
        _received = 0
        if gc.isenabled():
            gc.collect(1)
