"""Runs the shard ops of compiled code, which calls back with the memref descriptors of their operands."""

from collections.abc import Sequence

import numpy as np

from pyopt.backend.arrays import ElementFormat, view_descriptor
from pyopt.backend.entry_point import count_words
from pyopt.dialects import shard
from pyopt.execute.machine import Machine, get_semantics
from pyopt.execute.memref import copy_to_new_buffer
from pyopt.execute.numbers import Data
from pyopt.execute.shard.collectives import CollectiveGroup
from pyopt.execute.shard.shards import get_even_shard_size, reduce_shards
from pyopt.execute.values import Array, expect_shape, get_contents, make_index_array
from pyopt.ir import MemRefType, Op, Type, get_element_type_or_self, get_shape, index

_DIRECT_OPS = (shard.AllGatherOp, shard.AllReduceOp, shard.AllToAllOp, shard.ReduceScatterOp)
_UFUNCS = {"sum": np.add, "product": np.multiply}


def _view_memref(memref_type: Type, words: Sequence[int]) -> tuple[Data, ElementFormat]:
    element_format = ElementFormat(get_element_type_or_self(memref_type))
    return view_descriptor(words[: count_words(memref_type)], element_format), element_format


def run_query(machine: Machine, op: Op, result_index: int, words: Sequence[int]) -> int:
    """Return result `result_index` of the grid query `op`, whose index operands are `words`."""
    _bind_operands(machine, op, words)
    results = get_semantics(op)(machine, op)
    return int((results[result_index] if isinstance(results, list) else results).data)


def _bind_operands(machine: Machine, op: Op, words: Sequence[int]) -> None:
    """Give the executor the integer operands of `op`, which are `words`, and its sharding operand."""
    word_iterator = iter(words)
    for value in op.operands:
        if value.type is shard.sharding_type:
            machine.values[value] = shard.get_static_sharding(value)
        elif not isinstance(value.type, MemRefType):
            word = next(word_iterator)
            machine.values[value] = make_index_array(word) if value.type is index else Array(np.int64(word))


def run_collective(machine: Machine, op: Op, words: Sequence[int]) -> None:
    """Run `op`. `words` has the descriptors of its input and its result, and then its integer operands."""
    input_type, result_type = op.operands[0].type, op.results[0].type
    source, source_element = _view_memref(input_type, words)
    words = words[count_words(input_type) :]
    target, target_element = _view_memref(result_type, words)
    has_same_format = source_element.is_plain and source_element.scalar_type is target_element.scalar_type
    if isinstance(op, _DIRECT_OPS) and has_same_format:
        return _run_direct_collective(machine, op, source, target)
    _bind_operands(machine, op, words[count_words(result_type) :])
    buffer_type = MemRefType(get_shape(input_type), get_element_type_or_self(input_type))
    machine.values[op.operands[0]] = copy_to_new_buffer(
        machine, buffer_type, Array(source_element.decode(source))
    )
    result = get_contents(get_semantics(op)(machine, op))
    expect_shape(result.shape, target.shape, "the result")
    target[...] = target_element.encode(np.where(result.causes == 0, result.data, np.zeros_like(result.data)))


def _split_buffer(buffer: Data, dim: int | None, count: int) -> list[Data]:
    if dim is None:
        return [buffer] * count
    get_even_shard_size(buffer.shape[dim], count, dim)
    return np.split(buffer, count, dim)


def _run_direct_collective(machine: Machine, op: shard.CollectiveOp, source: Data, target: Data) -> None:
    """Run `op` by transfers from the memory of `source` into that of `target`."""
    collective_group = CollectiveGroup(machine, op, op.grid_axes)
    device, members = collective_group.device, collective_group.members
    for message in collective_group.exchange(
        [Array(np.array(source.shape, np.int64))] * collective_group.count
    ):
        assert message is not None
        expect_shape(message.data.tolist(), source.shape, "another device's input")
    if isinstance(op, shard.AllReduceOp):
        # A reduce-scatter and an all-gather, which transfer the least.
        sources, chunks = [
            np.array_split(buffer.reshape(-1), collective_group.count) for buffer in (source, target)
        ]
        own_chunk = chunks[collective_group.member_index]
        _reduce_scatter(collective_group, op, sources, own_chunk)
        device.transfer_buffers(op, members, [own_chunk] * collective_group.count, chunks)
    elif isinstance(op, shard.ReduceScatterOp):
        _reduce_scatter(
            collective_group, op, _split_buffer(source, op.split_dim, collective_group.count), target
        )
    else:
        sources = _split_buffer(source, op.split_dim, collective_group.count)
        device.transfer_buffers(
            op, members, sources, _split_buffer(target, op.concat_dim, collective_group.count)
        )


def _reduce_scatter(
    group: CollectiveGroup, op: shard.ReductionCollectiveOp, sources: Sequence[Data], target: Data
) -> None:
    """Send `sources[i]` to member `i`, and reduce the received buffers into `target` in member order."""
    receive_buffers = [target, *[np.empty_like(target, order="C") for _ in sources[1:]]]
    if group.member_index:
        receive_buffers[group.member_index] = sources[group.member_index]
    group.device.transfer_buffers(op, group.members, sources, receive_buffers)
    if op.reduction in _UFUNCS and issubclass(target.dtype.type, np.number):
        for buffer in receive_buffers[1:]:
            _UFUNCS[op.reduction](target, buffer, out=target)
    else:
        target[...] = reduce_shards(
            group.machine, op.reduction, op.result.type, list(map(Array, receive_buffers))
        ).data
