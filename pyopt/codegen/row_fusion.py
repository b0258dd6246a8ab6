"""Fuses reductions with the ops that read the same rows, so that each row is loaded from memory once."""

import math

from pyopt.codegen.machine import MachineModel
from pyopt.codegen.tile_sizes import get_byte_size
from pyopt.dialects import linalg
from pyopt.ir import Value, get_shape
from pyopt.ir.effects import is_memory_effect_free
from pyopt.rewrite import Rewriter
from pyopt.transforms.scf.tile_using_interface.fusion import fuse_producers
from pyopt.transforms.scf.tile_using_interface.tile import tile_using_forall

_MAX_GROUP_SIZE = 64
_MIN_CONTIGUOUS_BYTES = 256
type _Group = dict[linalg.StructuredOp, int]
"""The loop over the rows of each fused op. Consumers come before their producers."""


def _is_row_op(op: linalg.StructuredOp, loop: int | None) -> bool:
    """Return whether a tile of `op` along `loop` is as efficient as all of `op`."""
    if loop not in op.parallel_loops or len(op.results) != 1 or None in op.static_loop_sizes():
        return False
    if not (op.has_tensor_semantics and is_memory_effect_free(op)):
        return False
    if not all(indexing_map.is_projected_permutation for indexing_map in op.indexing_maps):
        return False
    # A contraction would pack an operand that all rows share once for each tile.
    shared_maps = [indexing_map for indexing_map in op.input_maps if loop not in indexing_map.dim_positions]
    return not (op.reduction_loops and any(len(shared_map.results) > 1 for shared_map in shared_maps))


def _get_row_dim(value: Value, group: _Group) -> int | None:
    """Return the dimension of `value` along which all its users are in `group` and tiled, if there is one."""
    dims = set()
    for user, operand_index in value.uses:
        if not (isinstance(user, linalg.StructuredOp) and user in group):
            return None
        loops = user.indexing_maps[operand_index].dim_positions
        dims.add(loops.index(group[user]) if group[user] in loops else None)
    return dims.pop() if len(dims) == 1 else None


def _find_group(consumer: linalg.StructuredOp, loop: int) -> _Group:
    """Return `consumer` with the producers that only the group uses, if it is tiled along `loop`."""
    fusion_group = {consumer: loop} if _is_row_op(consumer, loop) else {}
    worklist = [*consumer.inputs] if fusion_group else []
    while worklist and len(fusion_group) < _MAX_GROUP_SIZE:
        value = worklist.pop()
        op = value.op
        if isinstance(op, linalg.StructuredOp) and op not in fusion_group and op.block is consumer.block:
            dim = _get_row_dim(value, fusion_group)
            row_loop = None if dim is None else op.init_maps[value.index].dim_positions[dim]
            if row_loop is not None and _is_row_op(op, row_loop):
                fusion_group[op] = row_loop
                worklist += op.operands
    return fusion_group


def select_fitting_rows(total_rows: int, byte_size: int, machine: MachineModel) -> int:
    """Return the largest divisor of `total_rows` whose part of `byte_size` fits half the L1 cache, or 1."""
    fitting_rows = min(max(total_rows * machine.l1_size // (2 * byte_size), 1), total_rows)
    return next(row_count for row_count in range(fitting_rows, 0, -1) if total_rows % row_count == 0)


def is_balanced(tile_count: int, machine: MachineModel) -> bool:
    """Return whether `tile_count` is above 1 and keeps the threads of `machine` at least 80% busy."""
    thread_count = machine.thread_count
    return tile_count > 1 and 4 * math.ceil(tile_count / thread_count) * thread_count <= 5 * tile_count


def _has_short_runs(op: linalg.StructuredOp, loop: int, row_count: int) -> bool:
    """Return whether `row_count` iterations of `loop` access the largest operand of `op` in short pieces."""
    operand, indexing_map = max(zip(op.operands, op.indexing_maps), key=lambda pair: get_byte_size(pair[0]))
    if loop not in indexing_map.dim_positions:
        return False
    dim, shape = indexing_map.dim_positions.index(loop), [size or 1 for size in get_shape(operand.type)]
    run_bytes = row_count * get_byte_size(operand) // math.prod(shape[: dim + 1])
    return math.prod(shape[:dim]) > 1 and run_bytes < _MIN_CONTIGUOUS_BYTES


def _select_row_count(group: _Group, machine: MachineModel) -> int | None:
    """Return the rows of a tile of `group`, or `None` if fusing it saves no pass over a large tensor."""
    consumer, loop = next(iter(group.items()))
    total_rows = consumer.static_loop_sizes()[loop] or 1
    byte_sizes = {op: max(map(get_byte_size, op.operands)) for op in group}
    largest_size = max(byte_sizes.values())
    large_ops = [
        op for op, size in byte_sizes.items() if 4 * size >= largest_size and op.read_only_body.body_ops
    ]
    reduction_count = sum([bool(op.reduction_loops) for op in group])
    # One reduction and its epilogue become one kernel anyway.
    is_one_kernel = (
        reduction_count == 1
        and consumer.inputs
        and any(
            isinstance(value.op, linalg.StructuredOp)
            and value.op.reduction_loops
            and get_shape(value.type) == get_shape(consumer.results[0].type)
            for value in consumer.inputs
        )
    )
    if not reduction_count or is_one_kernel or len(large_ops) < 2 or 2 * largest_size <= machine.l1_size:
        return None
    row_count = select_fitting_rows(total_rows, largest_size, machine)
    if any(_has_short_runs(op, group[op], row_count) for op in large_ops):
        return None
    return row_count if is_balanced(total_rows // row_count, machine) else None


def fuse_rows(consumer: linalg.StructuredOp, rewriter: Rewriter, machine: MachineModel) -> None:
    """Tile `consumer` by rows that fit the cache, and compute its producers in the tiles if that is faster.

    %m = max %a;  %e = exp(%a - %m);  %s = sum %e;  %r = %e / %s
        ->    scf.forall (rows) { the same four ops on %a[rows] }
    """
    outer_loops = [loop for loop in consumer.init_maps[0].dim_positions if loop is not None]
    if not consumer.reduction_loops:
        outer_loops = outer_loops[:-1]
    sizes = consumer.static_loop_sizes()
    fusion_groups = [_find_group(consumer, loop) for loop in outer_loops]
    group = max(
        filter(None, fusion_groups), key=lambda group: (len(group), sizes[group[consumer]]), default=None
    )
    if not group or (row_count := _select_row_count(group, machine)) is None:
        return
    tile_sizes = [row_count * (loop == group[consumer]) for loop in range(consumer.loop_count)]
    producers = {*group, *[op for op in [consumer.inits[0].op] if isinstance(op, linalg.FillOp)]}
    tiling_result = tile_using_forall(consumer, rewriter, sizes=tile_sizes, normalized=False)
    fuse_producers(tiling_result, [0], rewriter, only=producers, shares_tiles=True)
