"""Finds elements that one thread of a parallel loop writes and another one accesses."""

import numpy as np

from pyopt.execute.errors import UndefinedBehavior
from pyopt.execute.numbers import Data
from pyopt.execute.values import Buffer, ShadowMemory, Subscript


class RaceDetector:
    """Detects races in a parallel loop whose threads run in turn. `thread` is the running one, from 1.

    The state of an element is the thread that has written it, or the negated first thread that has read it,
    or else zero.
    """

    def __init__(self, owner: str) -> None:
        self.owner = owner
        self.thread = 0
        self._shadow_memory = ShadowMemory(0, np.int32)

    def record_write(self, states: Data, subscript: Subscript) -> None:
        """Record a write to the elements whose states are `states[subscript]`."""
        old_states = np.asarray(states[subscript])
        conflicts = old_states[(old_states != 0) & (abs(old_states) != self.thread)]
        if conflicts.size and conflicts[0] > 0:
            raise UndefinedBehavior(
                f"threads {conflicts[0] - 1} and {self.thread - 1} of {self.owner} write the same element"
            )
        if conflicts.size:
            raise self._make_read_error(-conflicts[0], self.thread)
        states[subscript] = self.thread

    def record_store(self, buffer: Buffer, subscript: Subscript) -> None:
        self.record_write(self._shadow_memory.get_states(buffer), subscript)

    def record_load(self, buffer: Buffer, subscript: Subscript) -> None:
        states = self._shadow_memory.get_states(buffer)
        old_states = np.asarray(states[subscript])
        conflicts = old_states[(old_states > 0) & (old_states != self.thread)]
        if conflicts.size:
            raise self._make_read_error(self.thread, conflicts[0])
        if not old_states.all():
            states[subscript] = np.where(old_states, old_states, -self.thread)

    def _make_read_error(self, reader: int, writer: int) -> UndefinedBehavior:
        return UndefinedBehavior(
            f"thread {reader - 1} of {self.owner} reads an element that thread {writer - 1} writes"
        )
