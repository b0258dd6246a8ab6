"""Replaces the memref between two fused nests by a buffer that holds the elements of one step."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from pyopt.analysis.affine_accesses import Access
from pyopt.analysis.affine_compose import AffineValueMap
from pyopt.analysis.integer_relations import Relation, get_constant_range, project_output, unite
from pyopt.dialects.affine import AffineApplyOp
from pyopt.dialects.memref import AllocOp
from pyopt.ir import IntegerAttr, MemRefType, Value, i64
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.fusion.slices import Slice, compute_bound
from pyopt.transforms.affine.loop_tiling import get_element_size
from pyopt.transforms.affine.loop_utils import combine_maps


class Window(NamedTuple):
    """A box of a memref with a constant `shape`, whose `offsets` depend on the step."""

    offsets: list[AffineValueMap]
    shape: list[int]


def compute_window(footprint: Relation, rank: int, fused_slice: Slice) -> Window | None:
    """Return a window that contains the elements `footprint` of each step of `fused_slice`, or `None`."""
    window = Window([], [])
    for dim in range(rank):
        indices = project_output(footprint, dim)
        offset = (
            None
            if indices.is_empty()
            else compute_bound(indices, fused_slice.pair, fused_slice.steps, is_max=False)
        )
        if offset is None:
            return None
        if offset[1]:
            distances = get_constant_range(indices.reverse().apply_range(indices).deltas())
            size = distances.stop if distances else 0
        else:
            size = len(get_constant_range(indices.range()) or ())
        if not size:
            return None
        window.offsets.append(offset)
        window.shape.append(size)
    return window


def find_private_window(fused_slice: Slice, memref: Value, *, is_uninitialized: bool) -> Window | None:
    """Return the window that can replace `memref` in the fused nest, or `None` if values flow between steps.

    `is_uninitialized` states that nothing writes `memref` before the source nest.
    """
    nest_pair = fused_slice.pair
    accesses = nest_pair.source.get_accesses([memref]) + nest_pair.destination.get_accesses([memref])
    other_accesses = [
        access
        for nest in (nest_pair.source, nest_pair.destination)
        for access in nest.accesses
        if access not in accesses
    ]
    if not all(access.is_affine and nest_pair.is_exact(access) for access in accesses) or any(
        nest_pair.aliases.may_alias(memref, access.memref) for access in other_accesses
    ):
        return None
    if not all(
        fused_slice.steps[-1].contains(access.op) for access in nest_pair.destination.get_accesses([memref])
    ):
        return None
    if reads := nest_pair.source.get_accesses([memref], is_write=False):
        if not fused_slice.is_closed(memref) or not (
            is_uninitialized or all(map(nest_pair.reads_only_own_writes, reads))
        ):
            return None
    write_footprint = unite(
        [
            fused_slice.get_footprint(access)
            for access in nest_pair.source.get_accesses([memref], is_write=True)
        ]
    )
    if not all(fused_slice.get_footprint(access).is_subset(write_footprint) for access in accesses):
        return None
    return compute_window(write_footprint, len(memref.type_as(MemRefType).shape), fused_slice)


def create_private_memref(
    accesses: Sequence[Access], window: Window, rewriter: Rewriter, *, fast_space: int, fast_bytes: int
) -> Value:
    """Allocate a buffer for `window` at the insertion point, redirect `accesses` to it, and return it.

    A buffer of at most `fast_bytes` is in the memory space `fast_space`, unless that is 0.
    """
    assert accesses[0].memref is not None
    old_type = accesses[0].memref.type_as(MemRefType)
    is_fast = fast_space and prod(window.shape) * get_element_size(old_type) <= fast_bytes
    memory_space = IntegerAttr(fast_space, i64) if is_fast else old_type.memory_space
    buffer = rewriter.value(
        AllocOp(result=MemRefType(window.shape, old_type.element_type, None, memory_space))
    )
    for access in accesses:
        old_map, operands = access.subscripts
        if not old_map.is_identity:
            # As in mlir-opt's output, the subscripts into the original memref stay, for CSE to reuse.
            for expr in old_map.results:
                rewriter.before(access.op).insert(AffineApplyOp.build(old_map.with_results([expr]), operands))
        new_map, indices = combine_maps(
            lambda subscripts, *offsets: [
                subscript * 0 if size == 1 else subscript - offset[0]
                for subscript, offset, size in zip(subscripts, offsets, window.shape)
            ],
            access.subscripts,
            *window.offsets,
        )
        new_map, indices = combine_maps(list, (new_map, indices))  # Drop the operands that cancelled.
        rewriter.update(access.op, memref=buffer, map=new_map, indices=indices)
    return buffer
