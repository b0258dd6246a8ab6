"""Splits a small `memref.alloca` that is only accessed at constant indices into one for each element.

    %m = memref.alloca() : memref<2xf32>
    memref.store %x, %m[%c1]

becomes

    %m1 = memref.alloca() : memref<f32>
    memref.store %x, %m1[]
"""

import math

from pyopt.dialects import memref
from pyopt.ir import MemRefType, Op, fold_to_int_or_value
from pyopt.rewrite import Rewriter

_MAX_ELEMENT_COUNT = 16


def split_allocas(root: Op, rewriter: Rewriter) -> None:
    """Split each eligible `memref.alloca` under `root`."""
    for op in list(root.walk_materialized()):
        if isinstance(op, memref.AllocaOp) and (accesses := _group_accesses_by_element(op)) is not None:
            result_type = op.result.type_as(MemRefType)
            for _, users in sorted(accesses.items()):
                slot = rewriter.before(op).value(
                    memref.AllocaOp.build(
                        [], result_type.element_type, result_type.memory_space, op.alignment
                    )
                )
                for user in users:
                    rewriter.update(user, memref=slot, indices=[], alignment=None)
            rewriter.erase(op)


def _group_accesses_by_element(op: memref.AllocaOp) -> dict[tuple[int, ...], list[Op]] | None:
    """Return the loads and stores of each accessed element of `op`, or `None` if it cannot be split."""
    result_type = op.result.type_as(MemRefType)
    # A layout may map two subscripts to one element.
    if op.operands or result_type.layout is not None:
        return None
    if not 1 < math.prod(result_type.static_shape) <= _MAX_ELEMENT_COUNT:
        return None
    accesses: dict[tuple[int, ...], list[Op]] = {}
    for user in op.result.users:
        if not isinstance(user, memref.LoadOp | memref.StoreOp) or user.memref is not op.result:
            return None
        subscript = tuple(
            index_value
            for index_value, size in zip(map(fold_to_int_or_value, user.indices), result_type.static_shape)
            if isinstance(index_value, int) and 0 <= index_value < size
        )
        if len(subscript) != result_type.rank:
            return None
        accesses.setdefault(subscript, []).append(user)
    return accesses
