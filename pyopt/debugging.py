"""Dumps of the IR between the stages of a transform, which `--debug-only=NAME` turns on."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_enabled: ContextVar[frozenset[str]] = ContextVar("debug_names", default=frozenset())
_formatter: ContextVar[Callable[[Any], str]] = ContextVar("op_formatter", default=str)


@contextmanager
def enable_debug_dumps(names: Iterable[str]) -> Iterator[None]:
    """Enable the dumps with the given `names` inside the context."""
    with _enabled.set(frozenset(names)):
        yield


@contextmanager
def use_op_formatter(formatter: Callable[[Any], str]) -> Iterator[None]:
    """Make `format_op` call `formatter`, which applies the printing flags of a command."""
    with _formatter.set(formatter):
        yield


def format_op(op: object) -> str:
    """Return the text of `op` for a dump."""
    return _formatter.get()(op)


def dump_op(name: str, stage: str, op: object) -> None:
    """Print `op` to standard error under the heading `stage`, if the dump `name` is enabled."""
    if name in _enabled.get():
        print(f"--- {stage} ---\n{format_op(op)}\n", file=sys.stderr)
