"""Devices that are the ranks of an MPI job."""

import math
import os
import sys
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pyopt.execute.devices import COLLECTIVE_MISMATCH, MISSING_SENDER, Device, DeviceCall, Message, Sizes
from pyopt.execute.errors import UndefinedBehavior, UnsupportedOpError
from pyopt.execute.machine import Machine
from pyopt.execute.numbers import Data
from pyopt.execute.values import Array, Datum, get_contents
from pyopt.ir import Op, PyoptError, get_element_type_or_self
from pyopt.ir.generic import get_inherent_attributes

_MESSAGE_TAG, _BUFFER_TAG = 0, 1
_SPIN_SECONDS = 0.02
"""How long a blocked rank polls before it starts to sleep and to check for a deadlock."""
_SLEEP_SECONDS = 0.0002
_OUTPUT_FORWARDING_SECONDS = 0.5
"""The delay before an abort, at which the launcher discards the output that it has not yet forwarded."""


def get_world_communicator() -> Any:
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise UnsupportedOpError(
            f"--mpi requires mpi4py and an MPI library, as from `pip install mpi4py mpich`: {error}"
        ) from None
    return MPI.COMM_WORLD


def finalize_mpi() -> None:
    """Shut MPI down, in a process that exits without running Python's `atexit` handlers."""
    from mpi4py import MPI

    MPI.Finalize()


def _format_signature(op: Op) -> tuple[str, str, dict[str, str]]:
    """Return the name, element type and attributes of `op`, as text that other processes can compare."""
    attributes = {name: str(attribute) for name, attribute in get_inherent_attributes(op).items()}
    return op.name, str(get_element_type_or_self(op.operands[0].type)), attributes


def _view_bytes(buffer: Data) -> Data:
    return buffer.reshape(-1).view(np.uint8)


class _Mailbox:
    """Sends and queues messages, and detects deadlocks by Mattern's four-counter method.

    Each rank that is blocked or has finished adds its message counts to a nonblocking all-reduce. If two
    consecutive totals are equal and have no message in flight, no rank can make progress.
    """

    def __init__(self, world: Any) -> None:
        self.queues: defaultdict[tuple[str, int], deque[Any]] = defaultdict(deque)
        """The received payloads of each channel and sender."""
        self._world = world
        self._sends: deque[Any] = deque()
        self._sent_count = self._received_count = 0
        self._counts, self._totals = np.zeros(2, np.int64), np.zeros(2, np.int64)
        self._previous_totals: list[int] = []
        self._request: Any = None

    def send(self, channel: str, receiver: int, payload: object) -> None:
        while self._sends and self._sends[0].Test():
            self._sends.popleft()
        self._sends.append(self._world.isend((channel, self._world.rank, payload), receiver, _MESSAGE_TAG))
        self._sent_count += 1

    def wait_until(self, is_ready: Callable[[], object]) -> bool:
        """Receive messages until `is_ready()`. Return `False` if all ranks are blocked or have finished."""
        deadline = time.monotonic() + _SPIN_SECONDS
        while not is_ready():
            if (message := self._world.improbe(tag=_MESSAGE_TAG)) is not None:
                channel, sender, payload = message.recv()
                self.queues[channel, sender].append(payload)
                self._received_count += 1
            elif time.monotonic() < deadline:
                os.sched_yield()
            elif self._is_quiescent():
                return False
            else:
                time.sleep(_SLEEP_SECONDS)
        return True

    def _is_quiescent(self) -> bool:
        if self._request is None:
            self._counts[:] = self._sent_count, self._received_count
            self._request = self._world.Iallreduce(self._counts, self._totals)
        if not self._request.Test():
            return False
        previous_totals, totals = self._previous_totals, self._totals.tolist()
        self._request, self._previous_totals = None, totals
        return bool(totals == previous_totals and totals[0] == totals[1])

    def close(self) -> None:
        """Take part in the deadlock detection until no rank is running."""
        self.wait_until(lambda: False)
        for request in self._sends:
            request.Wait()


class _Rank(Device):
    def __init__(self, machine: Machine, grid_shape: Sizes) -> None:
        self._world = get_world_communicator()
        super().__init__(self._world.rank, grid_shape)
        self._machine = machine
        self.mailbox = _Mailbox(self._world)

    def import_message(self, op: Op, message: Array) -> Array:
        """Return `message` with its undefined elements marked again, because cause ids are local to a
        process.
        """
        undefined_mask = message.undefined is not None and message.undefined != 0
        return self._machine.poison_elements(
            Array(message.data), undefined_mask, op, "an element that its device left undefined"
        )

    def exchange(self, op: Op, members: Sequence[int], messages: Sequence[Message]) -> list[Message]:
        signature = self._machine.get_cached(_format_signature, op), tuple(members)
        for member, message in zip(members, messages):
            self.mailbox.send("exchange", member, (signature, message))
        queues = [self.mailbox.queues["exchange", member] for member in members]
        if not self.mailbox.wait_until(lambda: all(queues)):
            raise UndefinedBehavior(COLLECTIVE_MISMATCH)
        received_messages = [queue.popleft() for queue in queues]
        if any(other_signature != signature for other_signature, _ in received_messages):
            raise UndefinedBehavior(COLLECTIVE_MISMATCH)
        return [
            None if message is None else self.import_message(op, message) for _, message in received_messages
        ]

    def transfer_buffers(
        self, op: Op, members: Sequence[int], sources: Sequence[Data], targets: Sequence[Data]
    ) -> None:
        requests, staged_buffers = [], []
        for member, source, target in zip(members, sources, targets):
            if member == self.index:
                if source is not target:
                    target[...] = source
                continue
            if not target.flags.c_contiguous:
                staged_buffers.append((target, target := np.empty(target.shape, target.dtype)))
            requests += [
                self._world.Irecv(_view_bytes(target), member, _BUFFER_TAG),
                self._world.Isend(_view_bytes(np.ascontiguousarray(source)), member, _BUFFER_TAG),
            ]
        for request in requests:
            while not request.Test():
                os.sched_yield()
        for target, buffer in staged_buffers:
            target[...] = buffer

    def send(self, receiver: int, message: Array) -> None:
        self.mailbox.send("send", receiver, message)

    def receive(self, op: Op, senders: Sequence[int]) -> Array:
        queues = [self.mailbox.queues["send", sender] for sender in senders]
        if not self.mailbox.wait_until(lambda: any(queues)):
            raise UndefinedBehavior(MISSING_SENDER)
        return self.import_message(op, next(filter(None, queues)).popleft())


def run_on_ranks(
    machine: Machine,
    function: Op,
    grid_shape: Sizes,
    arguments: Sequence[Sequence[Datum]],
    call: DeviceCall = Machine.call,
) -> list[list[Any]]:
    """Run `function` like `run_on_devices`, with this process as one device. Return all ranks' results."""
    ranks = get_world_communicator()
    if ranks.size != (count := math.prod(grid_shape)):
        raise UnsupportedOpError(
            f"expected {count} MPI ranks, one per device ('mpiexec -n {count}'), but got {ranks.size}"
        )
    machine.device = rank = _Rank(machine, grid_shape)
    try:
        results = list(map(get_contents, call(machine, function, arguments[rank.index])))
    except PyoptError as error:
        # The other ranks may be waiting for this one.
        print(
            error.set_default_location(function.location).attach_note(
                f"on rank {rank.index}", function.location
            ),
            file=sys.stderr,
            flush=True,
        )
        time.sleep(_OUTPUT_FORWARDING_SECONDS)
        ranks.Abort(1)
    rank.mailbox.close()
    return [
        [rank.import_message(function, result) for result in rank_results]
        for rank_results in ranks.allgather(results)
    ]
