"""Control of Python's cyclic garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def disable_gc() -> Iterator[None]:
    """Disable the garbage collector. Erased ops have no cycles, so it would only rescan the live IR.

    Use this in a `with` statement: as a decorator, it imports `inspect`, which slows start-up.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
