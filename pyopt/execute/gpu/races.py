"""Finds data races between the threads of a launch."""

from dataclasses import dataclass

import numpy as np

from pyopt.execute.errors import UndefinedBehavior
from pyopt.execute.values import Buffer, ShadowMemory, Subscript


@dataclass(eq=False, slots=True)
class _History:
    """The past accesses to an element. Elements with equal accesses share one. An epoch of 0 means never."""

    write_epoch: int = 0
    writer: int = 0
    first_read_epoch: int = 0
    last_read_epoch: int = 0
    readers: tuple[int, ...] = ()
    """Up to two of the threads that read the element in `last_read_epoch`."""


class LaunchRaceDetector:
    """Checks the accesses of a launch whose blocks run in turn.

    An epoch is the time between two barriers of a block, in which each thread runs once or several times.
    Two accesses of different threads are unordered if they are in one epoch or in different blocks.
    """

    def __init__(self) -> None:
        self._epoch = 0
        self._first_block_epoch = 0
        self._histories = ShadowMemory(_History(), object)

    def start_block(self) -> None:
        self.start_epoch()
        self._first_block_epoch = self._epoch

    def start_epoch(self) -> None:
        self._epoch += 1

    def record_access(self, thread: int, buffer: Buffer, subscript: Subscript, *, is_write: bool) -> None:
        """Record that `thread` of the running block accesses `buffer[subscript]`. Raise if that is a race."""
        table = self._histories.get_states(buffer)
        histories = np.asarray(table[subscript], object)
        add_access = self._add_write if is_write else self._add_read
        updates = {history: add_access(history, thread) for history in dict.fromkeys(histories.flat)}
        table[subscript] = np.frompyfunc(updates.__getitem__, 1, 1)(histories)

    def _add_write(self, history: _History, thread: int) -> _History:
        self._check_last_write(history, thread, "writes")
        if 0 < history.first_read_epoch < self._first_block_epoch:
            raise UndefinedBehavior("data race: this writes an element that another block reads")
        for reader in history.readers if history.last_read_epoch == self._epoch else ():
            if reader != thread:
                raise _make_race_error(f"{thread} writes", f"{reader} reads")
        return _History(self._epoch, thread)

    def _add_read(self, history: _History, thread: int) -> _History:
        self._check_last_write(history, thread, "reads")
        readers = history.readers if history.last_read_epoch == self._epoch else ()
        if len(readers) == 2 or thread in readers:
            return history
        first_read_epoch = history.first_read_epoch or self._epoch
        return _History(
            history.write_epoch, history.writer, first_read_epoch, self._epoch, (*readers, thread)
        )

    def _check_last_write(self, history: _History, thread: int, access: str) -> None:
        if 0 < history.write_epoch < self._first_block_epoch:
            raise UndefinedBehavior(f"data race: this {access} an element that another block writes")
        if history.write_epoch == self._epoch and history.writer != thread:
            raise _make_race_error(f"{thread} {access}", f"{history.writer} writes")


def _make_race_error(access: str, other_access: str) -> UndefinedBehavior:
    return UndefinedBehavior(
        f"data race: thread {access} an element that thread {other_access}, with no barrier in between"
    )
