"""Source locations and diagnostics: errors, warnings, remarks and notes."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import Any, Literal, Self
lazy from bisect import bisect_right
lazy from difflib import SequenceMatcher, get_close_matches

from pyopt.ir.interning import Attribute

Severity = Literal["error", "warning", "remark", "note"]
_EXCERPT_COLUMNS = 200


class Source:
    """An input buffer. `first_line` is the number of its first line in a file that was split."""

    is_bytecode = False

    def __init__(self, text: str, name: str = "<string>", first_line: int = 1) -> None:
        self.text = text
        self.name = name
        self.first_line = first_line
        self.external_resources: dict[str, dict[str, str]] = {}
        """The external resources of the `{-# ... #-}` section, as text that is printed back verbatim."""

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *[match.end() for match in re.finditer("\n", self.text)]]

    def get_line_and_column(self, offset: int) -> tuple[int, int]:
        line_index = bisect_right(self._line_starts, offset) - 1
        return line_index + self.first_line, offset - self._line_starts[line_index] + 1

    def format_excerpt(self, offset: int) -> str:
        """Return the source line around `offset`, with a caret under that column."""
        start_offset = max(self.text.rfind("\n", 0, offset) + 1, offset - _EXCERPT_COLUMNS)
        line = self.text[start_offset : offset + _EXCERPT_COLUMNS].partition("\n")[0].replace("\t", " ")
        printable_line = "".join([char if char.isprintable() else "?" for char in line])
        return f"{printable_line}\n{' ' * (offset - start_offset)}^"


class Location:
    """The source offset of an op or block argument, and its `loc(...)` attribute if it has one."""

    __slots__ = ("attribute", "offset", "source")

    def __init__(self, source: Source | None, offset: int = 0, attribute: Attribute | None = None) -> None:
        self.source = source
        self.offset = offset
        self.attribute = attribute

    @property
    def line(self) -> int | None:
        return self.source.get_line_and_column(self.offset)[0] if self.source else None

    def __str__(self) -> str:
        if self.source is None:
            return "<unknown>:0:0"
        line, column = self.source.get_line_and_column(self.offset)
        return f"{self.source.name}:{line}:{column}"


UNKNOWN_LOCATION = Location(None)


class Diagnostic:
    def __init__(self, severity: Severity, message: str, location: Location = UNKNOWN_LOCATION) -> None:
        self.severity = severity
        self.message = message
        self.location = location
        self.notes: list[Diagnostic] = []

    def attach_note(self, message: str, location: Location) -> Self:
        self.notes.append(Diagnostic("note", message, location))
        return self

    def __str__(self) -> str:
        source = self.location.source
        if source is None:
            lines = [f"{self.severity}: {self.message}"]
        else:
            lines = [
                f"{self.location}: {self.severity}: {self.message}",
                source.format_excerpt(self.location.offset),
            ]
        return "\n".join([*lines, *map(str, self.notes)])


class PyoptError(Exception):
    """An error caused by the input. `diagnostic` holds its message, location and notes."""

    def __init__(self, message: str, location: Location = UNKNOWN_LOCATION) -> None:
        super().__init__(message)
        self.diagnostic = Diagnostic("error", message, location)

    def attach_note(self, message: str, location: Location) -> Self:
        self.diagnostic.attach_note(message, location)
        return self

    def set_default_location(self, location: Location) -> Self:
        """Set the error's location to `location` unless it has one, and return the error."""
        if self.diagnostic.location.source is None:
            self.diagnostic.location = location
        return self

    def __str__(self) -> str:
        return str(self.diagnostic)


class ParseError(PyoptError):
    """A syntax error. If raised without a location, it gets that of the construct being parsed."""


class VerifyError(PyoptError):
    """The IR violates an invariant of one of its ops."""

    op: Any = None
    """The invalid op, if `Op.error` created the error."""


class TransformError(PyoptError):
    """A transform's precondition failed. The IR is unchanged."""


def _print_to_stderr(diagnostic: Diagnostic) -> None:
    print(diagnostic, file=sys.stderr)


_handler: ContextVar[Callable[[Diagnostic], None]] = ContextVar("handler", default=_print_to_stderr)


def emit_diagnostic(diagnostic: Diagnostic) -> None:
    """Send the non-fatal `diagnostic` to the current handler."""
    _handler.get()(diagnostic)


@contextmanager
def handle_diagnostics(handler: Callable[[Diagnostic], None]) -> Iterator[None]:
    """Send emitted diagnostics to `handler` instead of standard error."""
    token = _handler.set(handler)
    try:
        yield
    finally:
        _handler.reset(token)


def format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def format_suggestion(name: str, candidates: list[str], cutoff: float = 0.6) -> str:
    """Return a "did you mean" suffix with the one of `candidates` that `name` misspells, or else `""`."""
    for candidate in get_close_matches(name, candidates, n=5, cutoff=cutoff):
        if _is_misspelling(name, candidate):
            return f"; did you mean '{candidate}'?"
    return ""


def _is_misspelling(name: str, candidate: str) -> bool:
    """Return whether the words in which `name` and `candidate` differ are similar."""
    words, candidate_words = re.split("[-_.]", name), re.split("[-_.]", candidate)
    for word_index in (0, -1):
        while words and candidate_words and words[word_index] == candidate_words[word_index]:
            del words[word_index], candidate_words[word_index]
    text, candidate_text = "".join(words).lower(), "".join(candidate_words).lower()
    if not (text and candidate_text):
        return len(text + candidate_text) <= 2
    return (
        sorted(text) == sorted(candidate_text) or SequenceMatcher(None, text, candidate_text).ratio() >= 0.75
    )
