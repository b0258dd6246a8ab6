"""Runs the threads of a block one at a time, switching at barriers and at other collective ops."""

import copy
import math
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyopt.dialects import gpu
from pyopt.execute.errors import ResourceLimitError, UndefinedBehavior
from pyopt.execute.gpu.barriers import iterate_barriers, needs_os_threads
from pyopt.execute.gpu.races import LaunchRaceDetector
from pyopt.execute.machine import Machine
from pyopt.execute.values import Buffer, Subscript, delinearize
from pyopt.ir import Op, Region


class BlockContext(NamedTuple):
    """What the threads of one block share."""

    block_id: Sequence[int]
    grid_sizes: Sequence[int]
    block_sizes: Sequence[int]
    cluster_sizes: Sequence[int]
    race_detector: LaunchRaceDetector


class _ThreadAborted(Exception):
    """Raised in a suspended thread after another thread has failed."""


class GpuThread:
    """The thread `linear_id` of `block`, in `machine.gpu_thread`. It runs `kernel` as a generator."""

    def __init__(
        self,
        block: BlockContext,
        linear_id: int,
        host: Machine,
        kernel: Region,
        create_arguments: Callable[[Machine], list[Any]],
    ) -> None:
        self.block = block
        self.linear_id = linear_id
        self.thread_id = delinearize(linear_id, block.block_sizes)
        self.waiting_op: Op | None = None
        self.group = range(math.prod(block.block_sizes))
        """The threads that must reach `waiting_op`."""
        self.message: Any = None
        self.is_finished = False
        self._host, self._kernel = host, kernel
        self._machine = copy.copy(host)
        self._machine.gpu_thread, self._machine.values, self._machine.race_detectors = self, {}, []
        self._machine.stack_allocations = []
        self._arguments = create_arguments(self._machine)
        self._barriers = iterate_barriers(self._machine, kernel.entry, self._arguments)

    def record_access(self, buffer: Buffer, subscript: Subscript, *, is_write: bool) -> None:
        self.block.race_detector.record_access(self.linear_id, buffer, subscript, is_write=is_write)

    def resume(self) -> None:
        """Run until the next collective op."""
        self._machine.steps = self._host.steps
        self._advance()
        self._host.consume_steps(self._machine.steps - self._host.steps)

    def _advance(self) -> None:
        self.waiting_op = next(self._barriers, None)
        self.is_finished = self.waiting_op is None

    def abort(self) -> None:
        """Release what a suspended thread holds."""
        self._barriers.close()


class BlockingGpuThread(GpuThread):
    """A coroutine on an OS thread, which can wait at any op: `resume` runs it until it calls `exchange`."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._failure: Exception | None = None
        self._is_started = self._is_aborted = False
        self._resumed, self._suspended = threading.Semaphore(0), threading.Semaphore(0)

    def exchange(self, op: Op, message: object, group: range | None = None) -> Any:
        """Wait until the threads `group`, by default all, reach `op`. Return the list of their messages."""
        self.waiting_op, self.message = op, message
        self.group = group or range(math.prod(self.block.block_sizes))
        self._suspended.release()
        self._resumed.acquire()
        if self._is_aborted:
            raise _ThreadAborted
        return self.message

    def _run_kernel(self) -> None:
        try:
            with np.errstate(all="ignore"):
                self._machine.run_region(self._kernel, self._arguments)
        except Exception as error:
            self._failure = error
        finally:
            self.is_finished = True
            self._suspended.release()

    def _advance(self) -> None:
        if self._is_started:
            self._resumed.release()
        else:
            try:
                threading.Thread(target=self._run_kernel, daemon=True).start()
            except RuntimeError as error:
                raise ResourceLimitError(f"cannot simulate a GPU thread: {error}") from None
        self._is_started = True
        self._suspended.acquire()
        if self._failure:
            raise self._failure

    def abort(self) -> None:
        self._is_aborted = True
        self._resumed.release()


def _release_groups(threads: Sequence[GpuThread]) -> list[GpuThread]:
    """Deliver the messages of each group of `threads` that all wait at one op, and return those threads."""
    released_threads: list[GpuThread] = []
    for leader in threads:
        op, thread_ids = leader.waiting_op, leader.group
        if op is not None and leader.linear_id == thread_ids.start:
            members = threads[thread_ids.start : thread_ids.stop]
            if all(member.waiting_op is op and member.group == thread_ids for member in members):
                messages = [member.message for member in members]
                for member in members:
                    member.waiting_op, member.message = None, messages
                released_threads += members
                if isinstance(op, gpu.BarrierOp):
                    leader.block.race_detector.start_epoch()
    return released_threads


def _check_finished(threads: Sequence[GpuThread]) -> None:
    """Raise `UndefinedBehavior` if one of `threads`, none of which can continue, has not finished."""
    for thread in threads:
        if (op := thread.waiting_op) is not None:
            other_threads = [threads[index] for index in thread.group if index != thread.linear_id]
            divergent_thread = next(
                other_thread
                for other_thread in other_threads
                if other_thread.waiting_op is not op or other_thread.group != thread.group
            )
            state = "has returned" if divergent_thread.is_finished else "waits elsewhere"
            error = UndefinedBehavior(
                f"divergent '{op.name}': thread {thread.linear_id} of block {list(thread.block.block_id)}"
                f" waits here, but thread {divergent_thread.linear_id} {state}",
                op.location,
            )
            if divergent_thread.waiting_op is not None:
                error.attach_note(
                    f"thread {divergent_thread.linear_id} waits here", divergent_thread.waiting_op.location
                )
            raise error


def run_block_threads(
    host: Machine, block: BlockContext, kernel: Op, create_arguments: Callable[[Machine], list[Any]]
) -> None:
    """Run the body of `kernel` on each thread of `block`, with `create_arguments` of the thread's machine."""
    block.race_detector.start_block()
    thread_class = BlockingGpuThread if host.get_cached(needs_os_threads, kernel) else GpuThread
    runnable_threads = threads = [
        thread_class(block, index, host, kernel.regions[0], create_arguments)
        for index in range(math.prod(block.block_sizes))
    ]
    try:
        while runnable_threads:
            for thread in runnable_threads:
                thread.resume()
            runnable_threads = _release_groups(threads)
        _check_finished(threads)
    finally:
        for thread in threads:
            thread.abort()
