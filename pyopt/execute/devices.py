"""Runs a function on several simulated devices, which send each other messages."""

import math
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Any

from pyopt import limits
from pyopt.execute.errors import ResourceLimitError, UndefinedBehavior
from pyopt.execute.machine import Machine
from pyopt.execute.numbers import Data
from pyopt.execute.values import Array, Datum
from pyopt.ir import Op, get_element_type_or_self

Sizes = tuple[int, ...]
Message = Array | None
DeviceCall = Callable[[Machine, Op, Sequence[Datum]], list[Any]]
"""Runs a function on the device of a machine, as `Machine.call` does."""

COLLECTIVE_MISMATCH = "not all devices reach this collective together"
MISSING_SENDER = "no device sends what this waits for"


class Device:
    """The device that `machine.device` holds. `index` is its row-major index in `grid_shape`."""

    def __init__(self, index: int, grid_shape: Sizes) -> None:
        self.index = index
        self.grid_shape = grid_shape

    def exchange(self, op: Op, members: Sequence[int], messages: Sequence[Message]) -> list[Message]:
        """Send `messages[i]` to `members[i]`, and return one message from each. All members must call
        this.
        """
        raise NotImplementedError

    def transfer_buffers(
        self, op: Op, members: Sequence[int], sources: Sequence[Data], targets: Sequence[Data]
    ) -> None:
        """Send `sources[i]` to `members[i]`, and receive that member's buffer into `targets[i]`.

        All members must have completed an `exchange` for `op`, and the shapes must match.
        """
        for target, message in zip(targets, self.exchange(op, members, list(map(Array, sources)))):
            assert message is not None
            if message.data is not target:
                target[...] = message.data
        self.exchange(op, members, [None] * len(members))  # Each source stays valid until it is read.

    def send(self, receiver: int, message: Array) -> None:
        """Send `message` to the device `receiver` without blocking."""
        raise NotImplementedError

    def receive(self, op: Op, senders: Sequence[int]) -> Array:
        """Return the next message from any of `senders`."""
        raise NotImplementedError


def check_device_count(grid_shape: Sizes) -> int:
    if (device_count := math.prod(grid_shape)) > limits.MAX_SIMULATED_DEVICES:
        raise ResourceLimitError(
            f"the grid has {device_count} devices, past the limit of {limits.MAX_SIMULATED_DEVICES}"
        )
    return device_count


class _DeviceAborted(Exception):
    """Raised in a device's thread after another device has failed."""


class _Network:
    """Schedules one thread per device, one at a time, so runs are deterministic and deadlocks are
    detected.
    """

    def __init__(self, count: int) -> None:
        self.locks = [threading.Lock() for _ in range(count)]
        for lock in self.locks[1:]:
            lock.acquire()
        self.running = deque(range(count))
        """The first one has the turn."""
        self.idle_switch_count = 0
        self.exchanges: defaultdict[tuple[int, int], deque[tuple[Op, Message]]] = defaultdict(deque)
        self.messages: defaultdict[tuple[int, int], deque[Array]] = defaultdict(deque)
        self.failure: Exception | None = None

    def wait_until_scheduled(self, index: int) -> None:
        self.locks[index].acquire()
        if self.failure:
            raise _DeviceAborted

    def wait_until(self, index: int, is_ready: Callable[[], object], deadlock_message: str) -> None:
        while not is_ready():
            self.idle_switch_count += 1
            if self.idle_switch_count > len(self.running):
                raise UndefinedBehavior(deadlock_message)
            self.running.rotate(-1)
            self.locks[self.running[0]].release()
            self.wait_until_scheduled(index)
        self.idle_switch_count = 0

    def remove_device(self) -> None:
        self.running.popleft()
        self.idle_switch_count = 0
        if self.running:
            self.locks[self.running[0]].release()


def _get_signature(op: Op) -> object:
    return op.name, op.properties, get_element_type_or_self(op.operands[0].type)


class _SimulatedDevice(Device):
    def __init__(self, index: int, grid_shape: Sizes, network: _Network) -> None:
        super().__init__(index, grid_shape)
        self._network = network

    def exchange(self, op: Op, members: Sequence[int], messages: Sequence[Message]) -> list[Message]:
        network, deadlock_message = self._network, COLLECTIVE_MISMATCH
        for member, message in zip(members, messages):
            network.exchanges[self.index, member].append((op, message))
        network.idle_switch_count = 0
        queues = [network.exchanges[member, self.index] for member in members]
        network.wait_until(self.index, lambda: all(queues), deadlock_message)
        received_messages = [queue.popleft() for queue in queues]
        if any(
            other_op is not op and _get_signature(other_op) != _get_signature(op)
            for other_op, _ in received_messages
        ):
            raise UndefinedBehavior(deadlock_message)
        return [message for _, message in received_messages]

    def send(self, receiver: int, message: Array) -> None:
        self._network.messages[self.index, receiver].append(message)
        self._network.idle_switch_count = 0

    def receive(self, op: Op, senders: Sequence[int]) -> Array:
        queues = [self._network.messages[sender, self.index] for sender in senders]
        self._network.wait_until(self.index, lambda: any(queues), MISSING_SENDER)
        return next(filter(None, queues)).popleft()


def run_on_devices(
    host: Machine,
    function: Op,
    grid_shape: Sizes,
    arguments: Sequence[Sequence[Datum]],
    call: DeviceCall = Machine.call,
) -> list[list[Any]]:
    """Run `function` with `arguments[i]` on device `i`, and return each device's results. `host` receives
    the output and globals of device 0.
    """
    device_count = check_device_count(grid_shape)
    network = _Network(device_count)
    results: list[list[Any]] = [[] for _ in range(device_count)]
    machines = [
        Machine(host.settings._replace(max_steps=host.max_steps / device_count), host.symbols)
        for _ in results
    ]

    def run_device(index: int) -> None:
        machine = machines[index]
        machine.causes, machine.device = host.causes, _SimulatedDevice(index, grid_shape, network)
        try:
            network.wait_until_scheduled(index)
            results[index] = call(machine, function, arguments[index])
        except Exception as error:
            network.failure = network.failure or error
        finally:
            network.remove_device()

    threads = [
        threading.Thread(target=run_device, args=(index,), daemon=True) for index in range(device_count)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if network.failure:
        raise network.failure
    host.steps += sum([machine.steps for machine in machines])
    host.printed += machines[0].printed
    host.printed_text += machines[0].printed_text
    host.globals |= machines[0].globals
    return results
