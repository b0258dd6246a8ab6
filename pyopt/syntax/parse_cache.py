"""A cache of parsed ops by source line.

Many lines of a large file differ from an earlier line only in their SSA names, block labels and region
contents. Such a line reuses the earlier `OperationState`.
"""

from collections.abc import Hashable

from pyopt.ir import Region
from pyopt.syntax.bounded_cache import store_bounded
from pyopt.syntax.operation_state import OperationState
from pyopt.syntax.source_lines import Line

MAX_CONSECUTIVE_MISSES = 32
SAMPLING_PERIOD = 16
"""A miss costs a fifth of a parse. After `MAX_CONSECUTIVE_MISSES` for one op name, the parser looks up only
one in this many of its lines, until one hits."""


class OpParseCache:
    """Call `lookup`; on a miss, parse the line and `store` the result."""

    def __init__(self) -> None:
        self._states: dict[Hashable, OperationState] = {}
        self._unchecked_parses: dict[Hashable, tuple[Line, OperationState, int]] = {}

    def lookup(self, line: Line) -> OperationState | None:
        if state := self._states.get(line.key):
            return state
        unchecked_parse = self._unchecked_parses.pop(line.key, None)
        return self._add_state(*unchecked_parse) if unchecked_parse else None

    def store(self, line: Line, state: OperationState, end: int) -> None:
        """Remember `state`, which was parsed up to `end`.

        It is checked when `line` recurs, so that a line that never repeats costs little.
        """
        store_bounded(self._unchecked_parses, line.key, (line, state, end))

    def _add_state(self, line: Line, state: OperationState, end: int) -> OperationState | None:
        """Cache and return `state`, if that parse up to `end` agrees with `line`."""
        if state.regions and any(isinstance(region, Region) for region in state.regions):
            return None  # A region that a builder has created belongs to one op.
        if not line.matches_parse(end, state.get_used_names(), state.get_region_starts()):
            return None
        state.bind_line(line)
        store_bounded(self._states, line.key, state)
        return state
