"""Element literals such as `dense<[[1, 2], [3, 4]]>`. They may be huge, so they are packed while parsing."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any
lazy from array import array

from pyopt.ir import ParseError
from pyopt.syntax.core_rules import parse_integer
from pyopt.syntax.grammar import builds

_CHUNK_SIZE = 4096
_ARRAY_CODES = {float: "d", int: "bhiqQ"}


class _NumberRun(list[float]):
    """Consecutive numbers of one list, lexed as a single token."""


class ElementList:
    """The elements in row-major order, and the shape that the brackets imply."""

    __slots__ = ("_chunks", "_entry_shape", "_length", "_unpacked")

    def __init__(self) -> None:
        self._chunks: list[Sequence[Any]] = []
        self._unpacked: list[Any] = []
        self._length = 0
        self._entry_shape: tuple[int, ...] | None = ()
        """`None` once two entries differ in shape."""

    @property
    def shape(self) -> tuple[int, ...]:
        if self._entry_shape is None:
            raise ParseError("the lists of elements differ in length or depth")
        return (self._length, *self._entry_shape)

    def iter_chunks(self) -> Iterator[list[Any]]:
        return (list(chunk) for chunk in (*self._chunks, self._unpacked) if chunk)

    def add(self, entry: object) -> ElementList:
        shape: tuple[int, ...] | None = ()
        if isinstance(entry, ElementList):
            shape = None if entry._entry_shape is None else entry.shape
            if entry._chunks:
                self._pack_pending()
                self._chunks += entry._chunks
            self._unpacked += entry._unpacked
        else:
            self._unpacked += entry if isinstance(entry, _NumberRun) else (entry,)
        self._entry_shape = shape if not self._length or shape == self._entry_shape else None
        self._length += len(entry) if isinstance(entry, _NumberRun) else 1
        if len(self._unpacked) >= _CHUNK_SIZE:
            self._pack_pending()
        return self

    def _pack_pending(self) -> None:
        self._chunks += [
            _pack_elements(python_type, list(entries))
            for python_type, entries in groupby(self._unpacked, type)
        ]
        self._unpacked = []


def _pack_elements(python_type: type, entries: list[Any]) -> Sequence[Any]:
    for type_code in _ARRAY_CODES.get(python_type, ""):
        with suppress(OverflowError):
            return array(type_code, entries)
    return entries


@builds("NUMBERS")
def _parse_numbers(text: str) -> _NumberRun:
    entries = text.split(",")
    if text.count(".") == len(entries):
        return _NumberRun(map(float, entries))
    with suppress(ValueError):
        return _NumberRun(map(int, entries))
    return _NumberRun([float(entry) if "." in entry else parse_integer(entry) for entry in entries])


@builds("first_element")
def _build_element_list(*entry: object) -> ElementList:
    return ElementList().add(*entry) if entry else ElementList()


builds("next_element")(ElementList.add)
