"""A status line for long tasks."""

import sys
import time
from typing import Self

_DELAY_SECONDS = 1.0
_CLEAR_LINE = "\r\033[K"


class ProgressLine:
    """Shows `label` on standard error, if that is a terminal and the task has taken over a second.

    Leaving the context erases the line.
    """

    def __init__(self, label: str) -> None:
        self._label = label
        self._start = time.monotonic()
        self._is_shown = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._is_shown:
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)

    def update(self, status: str) -> None:
        if (elapsed_seconds := time.monotonic() - self._start) > _DELAY_SECONDS and sys.stderr.isatty():
            print(
                f"{_CLEAR_LINE}{self._label}: {elapsed_seconds:.0f} s, {status}",
                end="",
                file=sys.stderr,
                flush=True,
            )
            self._is_shown = True
