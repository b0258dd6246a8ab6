"""Splits the text of an op or block header into its names and a cache key, which is all the other text."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any

from pyopt.syntax.patterns import name_patterns

_get_sigil = itemgetter(0)
_MAX_CONTINUATIONS = 6
_FIRST_OFFSET = 400
"""Lines before this offset are not cached: a tiny file is parsed faster than the patterns compile."""
# Where an op ends depends on the next token, so that token is part of the key. Group 2 is empty if the token
# continues the op, as `outs(`, `:` and `->` do.
_match_line_and_next_token: Callable[..., Any] = re.compile(
    r'(.{0,500}+)\n\s*+([%}^"]|[\w$.]++(?!\()|(?=[\w:-]))', re.ASCII
).match


class Line:
    """A source line with its continuation lines, without region contents, a trailing location or a comment.

    `key` is `(context, (next token, pattern of equal names, *text between the names))`. Lines with equal keys
    have the same parse, up to their `names`.
    """

    __slots__ = ("end", "key", "names", "region_starts")

    def __init__(self, key: Hashable, names: Sequence[str], end: int, region_starts: list[int]) -> None:
        self.key = key
        self.names = names
        self.end = end
        self.region_starts = region_starts

    def matches_parse(self, end: int, names: Iterable[str], region_starts: list[int]) -> bool:
        """Return whether a parse that found `names` and `region_starts` up to `end` agrees with this line.

        The names differ if, for example, a string literal contains text that looks like an SSA name.
        """
        return end == self.end and region_starts == self.region_starts and sorted(names) == sorted(self.names)


class LineReader:
    def __init__(self, text: str, find_region_end: Callable[[int], int | None]) -> None:
        self._text = text
        self._find_region_end = find_region_end

    def read_line(self, offset: int, context: Hashable) -> Line | None:
        """Return the line from `offset` on, with `context` in its key, or `None` if it is not cacheable."""
        match = offset >= _FIRST_OFFSET and _match_line_and_next_token(self._text, offset)
        if not match:
            return None
        tail, next_token = match.groups()
        head, region_starts = "", []
        while not next_token or tail.endswith(("{", ",")):
            head, offset = f"{head}{tail}\n", offset + len(tail) + 1
            if tail.endswith("{"):
                region_starts.append(offset - 2)
                if (region_end := self._find_region_end(offset - 2)) is None:
                    return None
                offset = region_end
            match = _match_line_and_next_token(self._text, offset)
            if not match or head.count("\n") > _MAX_CONTINUATIONS:
                return None
            tail, next_token = match.groups()
        text_key, names, tail_length = _split_line(head, tail, next_token)
        return Line((context, text_key), names, offset + tail_length, region_starts)


@lru_cache(maxsize=256)
def _split_line(head: str, tail: str, next_token: str) -> tuple[Hashable, Sequence[str], int]:
    """Return the key and the names of `head + tail`, and the length of `tail` without comment and location.

    Sibling regions reuse their names, so their lines recur verbatim.
    """
    if "/" in tail:
        tail = tail.partition("//")[0]
    tail = tail.rstrip()
    if tail.endswith(")") and " loc(" in tail:
        tail, next_token = tail.rpartition(" loc(")[0], "loc"
    text = head + tail
    segments = name_patterns[has_labels := "^" in text].split(text)
    names = segments[1::2]
    name_pattern = (has_labels or (len(names) > 1 and len(set(names)) < len(names))) and (
        *map(_get_sigil, names),
        *map(names.index, names),
    )
    return (next_token, name_pattern, *segments[::2]), names, len(tail)
