"""Placeholders for long strings in the output, so that each enclosing op does not copy them."""

from collections.abc import Callable, Iterable, Iterator

MIN_PLACEHOLDER_LENGTH = 1 << 11
"""The length in characters from which a string is replaced by a placeholder."""

LONG_INDENTATION = " " * 64
INDENTATION_PLACEHOLDER = "\ud800"
"""Stands for `LONG_INDENTATION`. No decoded file contains this surrogate."""


class PlaceholderTable:
    def __init__(self) -> None:
        self._producers: list[Callable[[], Iterable[str]]] = []

    def add_placeholder(self, producer: Callable[[], Iterable[str]]) -> str:
        """Return a placeholder for the chunks that `producer` returns, which may contain placeholders too."""
        self._producers.append(producer)
        return f"\0{len(self._producers) - 1}\0"

    def expand(self, text: str) -> Iterator[str]:
        """Yield the chunks of `text`, with all placeholders expanded."""
        iterator_stack = [self._split_chunks([text])]
        while iterator_stack:
            segment = next(iterator_stack[-1], None)
            if segment is None:
                iterator_stack.pop()
            elif isinstance(segment, int):
                iterator_stack.append(self._split_chunks(self._producers[segment]()))
            elif INDENTATION_PLACEHOLDER in segment:
                for offset in range(0, len(segment), MIN_PLACEHOLDER_LENGTH):
                    text_slice = segment[offset : offset + MIN_PLACEHOLDER_LENGTH]
                    yield text_slice.replace(INDENTATION_PLACEHOLDER, LONG_INDENTATION)
            else:
                yield segment

    def _split_chunks(self, chunks: Iterable[str]) -> Iterator[str | int]:
        for chunk in chunks:
            for index, segment in enumerate(chunk.split("\0")):
                yield int(segment) if index % 2 else segment
