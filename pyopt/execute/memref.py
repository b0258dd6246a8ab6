"""Semantics of the memref dialect."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyopt.dialects import memref
from pyopt.dialects.atomic_kinds import get_combiner_mnemonic
from pyopt.dialects.global_like import GlobalLike
from pyopt.dialects.memref.layouts import try_get_strided_layout
from pyopt.execute.combiners import combine_arrays
from pyopt.execute.dma import execute_dma_transfer
from pyopt.execute.errors import UndefinedBehavior, UnsupportedOpError
from pyopt.execute.machine import Machine, executes
from pyopt.execute.numbers import get_dtype
from pyopt.execute.shaped import expect_type, get_reassociated_shape, get_reshaped_shape
from pyopt.execute.values import (
    CAUSE,
    Allocation,
    Array,
    Buffer,
    Datum,
    expect_in_bounds,
    expect_shape,
    get_offset_range,
    get_row_major_strides,
    get_slice_subscript,
    make_index_array,
)
from pyopt.ir import (
    MemRefType,
    Op,
    StridedLayout,
    Type,
    UnitAttr,
    UnrankedMemRefType,
    Value,
    get_element_type_or_self,
)


def _get_layout(memref_type: Type) -> StridedLayout | None:
    return (
        try_get_strided_layout(memref_type)
        if isinstance(memref_type, MemRefType) and memref_type.layout is not None
        else None
    )


def allocate_buffer(
    machine: Machine, memref_type: Type, shape: Sequence[int], cause: Any = 0, *, is_strided: bool = False
) -> Buffer:
    """Return a new buffer with the layout of `memref_type`. Dynamic strides and offsets leave gaps only
    if `is_strided`.
    """
    layout, element_type = _get_layout(memref_type), get_element_type_or_self(memref_type)
    has_gaps = is_strided and (layout is not None or isinstance(memref_type, UnrankedMemRefType))
    strides, extent = [1] * len(shape), 1
    declared_strides = layout.strides if layout else [None] * len(shape)
    for dim in sorted(range(len(shape)), key=lambda dim: (declared_strides[dim] is None, -dim)):
        strides[dim] = extent + has_gaps if (stride := declared_strides[dim]) is None else stride
        extent += abs(strides[dim]) * max(shape[dim] - 1, 0)
    min_offset = get_offset_range(0, [max(size, 1) for size in shape], strides)[0]
    offset = 3 * has_gaps - min_offset if layout is None or layout.offset is None else layout.offset
    dtype = machine.get_dtype(element_type)
    size = machine.check_allocation(
        [max(offset + min_offset + extent, 0), *machine.get_shape(element_type)], dtype
    )
    memory = Array(np.zeros(size, dtype), np.full(size, cause, CAUSE))
    return Buffer(Allocation(), memory, offset, shape, strides)


def allocate_uninitialized(machine: Machine, op: Op, memref_type: Type, shape: Sequence[int]) -> Buffer:
    return allocate_buffer(
        machine, memref_type, shape, machine.get_cause_id(op, "memory that was never written")
    )


def copy_to_new_buffer(
    machine: Machine, memref_type: Type, contents: Array, *, is_strided: bool = False
) -> Buffer:
    """Return a new buffer that holds a copy of `contents`."""
    rank = len(contents.shape) - len(machine.get_shape(get_element_type_or_self(memref_type)))
    buffer = allocate_buffer(machine, memref_type, contents.shape[:rank], is_strided=is_strided)
    buffer.contents[...] = contents
    return buffer


def _check_buffer_type(buffer: Buffer, memref_type: Type) -> Buffer:
    """Return `buffer` after checking its shape and layout against `memref_type`."""
    expect_type(buffer.shape, memref_type)
    if isinstance(memref_type, MemRefType) and 0 not in buffer.shape:
        layout = (
            _get_layout(memref_type)
            if memref_type.layout
            else StridedLayout(get_row_major_strides(buffer.shape))
        )
        if layout is not None and (
            layout.offset not in (None, buffer.offset)
            or any(
                size > 1 and expected_stride not in (None, actual_stride)
                for size, expected_stride, actual_stride in zip(buffer.shape, layout.strides, buffer.strides)
            )
        ):
            raise UndefinedBehavior(
                f"expected the layout of {memref_type}, "
                f"but got strides {list(buffer.strides)} and offset {buffer.offset}"
            )
    return buffer


@executes(memref.AllocOp, memref.AllocaOp)
def execute_alloc(machine: Machine, op: memref.AllocOp | memref.AllocaOp) -> Buffer:
    buffer = allocate_uninitialized(
        machine, op, op.result.type, machine.get_shape(op.result.type, op.dynamic_sizes)
    )
    if isinstance(op, memref.AllocOp):
        return track_heap_buffer(machine, op, buffer)
    buffer.allocation.is_on_stack = True
    machine.stack_allocations.append(buffer.allocation)
    return buffer


def track_heap_buffer(machine: Machine, op: Op, buffer: Buffer) -> Buffer:
    """Record that `op` allocated `buffer`, which the program must free or return, and return `buffer`."""
    if machine.settings.checks_leaks:
        machine.heap_allocations[buffer.allocation] = op
    return buffer


def free_buffer(machine: Machine, buffer: Buffer) -> None:
    allocation = buffer.allocation
    if allocation.is_freed:
        raise UndefinedBehavior("double free of a buffer")
    if allocation.is_on_stack or allocation.is_constant:
        raise UndefinedBehavior("expected a heap buffer to free, but got a stack or constant buffer")
    allocation.is_freed = True
    machine.heap_allocations.pop(allocation, None)


@executes(memref.DeallocOp)
def execute_dealloc(machine: Machine, op: memref.DeallocOp) -> None:
    free_buffer(machine, machine.get_buffer(op.memref))


@executes(memref.ReallocOp)
def execute_realloc(machine: Machine, op: memref.ReallocOp) -> Buffer:
    old_buffer = machine.get_buffer(op.source)
    new_buffer = allocate_uninitialized(
        machine, op, op.result.type, machine.get_shape(op.result.type, op.operands[1:])
    )
    preserved_slice = slice(min(old_buffer.shape[0], new_buffer.shape[0]))
    new_buffer.contents[preserved_slice] = old_buffer.contents[preserved_slice]
    free_buffer(machine, old_buffer)
    return track_heap_buffer(machine, op, new_buffer)


@executes(memref.AllocaScopeOp)
def execute_alloca_scope(machine: Machine, op: memref.AllocaScopeOp) -> list[Any]:
    stack_size = len(machine.stack_allocations)
    results = machine.run_region(op.body)
    machine.pop_stack(stack_size)
    return results


@executes(memref.GetGlobalOp)
def execute_get_global(machine: Machine, op: memref.GetGlobalOp) -> Buffer:
    global_op = machine.lookup_symbol(op, op.symbol)
    assert isinstance(global_op, memref.GlobalOp)
    return get_global_buffer(machine, global_op)


def get_global_buffer(machine: Machine, global_op: GlobalLike) -> Buffer:
    """Return the memory of the global `global_op`, which is initialized on the first call."""
    if global_op not in machine.globals:
        if (memref_type := global_op.buffer_type) is None:
            raise UnsupportedOpError(
                f"expected the global @{global_op.sym_name} to be a tensor of static shape"
            )
        if global_op.initial_value is None:
            raise UnsupportedOpError(f"cannot read the external global @{global_op.sym_name}")
        if isinstance(global_op.initial_value, UnitAttr):
            buffer = allocate_uninitialized(machine, global_op, memref_type, machine.get_shape(memref_type))
        else:
            buffer = copy_to_new_buffer(
                machine, memref_type, machine.decode_constant(global_op.initial_value)
            )
        buffer.allocation.is_constant = global_op.constant
        machine.globals[global_op] = buffer
    return machine.globals[global_op]


@executes(memref.LoadOp)
def execute_load(machine: Machine, op: memref.LoadOp) -> Array:
    buffer, *indices = machine.get_values(op.operands)
    return machine.load(op.operands[0], machine.get_subscript(buffer.shape, indices)).copy()


@executes(memref.StoreOp)
def execute_store(machine: Machine, op: memref.StoreOp) -> None:
    value, buffer, *indices = machine.get_values(op.operands)
    machine.store(buffer, machine.get_subscript(buffer.shape, indices), value)


@executes(memref.AtomicRMWOp, memref.GenericAtomicRMWOp)
def execute_atomic_rmw(machine: Machine, op: memref.AtomicRMWOp | memref.GenericAtomicRMWOp) -> Array:
    buffer = machine.get_buffer(op.memref)
    subscript = machine.get_subscript(buffer.shape, machine.get_values(op.indices))
    previous_value = buffer.contents[subscript].copy()
    if isinstance(op, memref.GenericAtomicRMWOp):
        [updated_value] = machine.run_block(op.body.entry, [previous_value])
    elif op.kind == "assign":
        updated_value = machine[op.value]
    else:
        updated_value = combine_arrays(
            get_combiner_mnemonic(op.kind), op.value.type, previous_value, machine[op.value]
        )
    machine.store(buffer, subscript, updated_value, is_atomic=True)
    return previous_value


@executes(memref.DmaStartOp)
def execute_dma_start(machine: Machine, op: memref.DmaStartOp) -> None:
    accesses, sizes = op.split_operands()
    execute_dma_transfer(
        machine, [(base, machine.get_integers(indices)) for base, indices in accesses], sizes
    )


@executes(memref.PrefetchOp, memref.DmaWaitOp)
def execute_hint(machine: Machine, op: memref.PrefetchOp | memref.DmaWaitOp) -> None:
    """Ignore `op`: a prefetch has no observable effect, and a transfer completes when it starts."""


@executes(memref.CopyOp)
def execute_copy(machine: Machine, op: memref.CopyOp) -> None:
    source, target = machine.get_values(op.operands)
    expect_shape(source.shape, target.shape, "the source")
    machine.expect_disjoint(target, [source])
    machine.store(target, ..., machine.load(op.source, ...))


@executes(memref.CastOp, memref.MemorySpaceCastOp, memref.AssumeAlignmentOp, memref.DistinctObjectsOp)
def execute_cast(machine: Machine, op: Op) -> list[Buffer]:
    return list(map(_check_buffer_type, machine.get_values(op.operands), op.result_types))


@executes(memref.SubViewOp)
def execute_sub_view(machine: Machine, op: memref.SubViewOp) -> Buffer:
    source, dropped_dims = machine.get_buffer(op.source), machine.get_cached(_get_dropped_dims, op)
    offsets, sizes, steps = map(machine.get_integers, op.slice)
    get_slice_subscript(source.shape, offsets, sizes, steps)
    preserved_dims = [dim for dim in range(len(sizes)) if dim not in dropped_dims]
    offset = source.offset + sum([dim_offset * stride for dim_offset, stride in zip(offsets, source.strides)])
    return source.view(
        offset,
        [sizes[dim] for dim in preserved_dims],
        [steps[dim] * source.strides[dim] for dim in preserved_dims],
    )


def _get_dropped_dims(op: memref.SubViewOp) -> list[int]:
    return op.dropped_dims


@executes(memref.ReinterpretCastOp)
def execute_reinterpret_cast(machine: Machine, op: memref.ReinterpretCastOp) -> Buffer:
    (offset,), sizes, strides = map(machine.get_integers, op.slice)
    source = machine.get_buffer(op.source)
    return _check_buffer_type(
        source.view(offset, machine.check_allocation(sizes, source.memory.data.dtype), strides),
        op.result.type,
    )


@executes(memref.ExpandShapeOp)
def execute_expand_shape(machine: Machine, op: memref.ExpandShapeOp) -> Buffer:
    source, shape = machine.get_buffer(op.src), get_reassociated_shape(machine, op)
    strides = [
        inner_stride * stride
        for stride, dim_group in zip(source.strides, op.reassociation)
        for inner_stride in get_row_major_strides([shape[dim] for dim in dim_group])
    ]
    return source.view(source.offset, shape, strides or [1] * len(shape))


@executes(memref.CollapseShapeOp)
def execute_collapse_shape(machine: Machine, op: memref.CollapseShapeOp) -> Buffer:
    source, strides = machine.get_buffer(op.src), []
    for dim_group in op.reassociation:
        dims = [dim for dim in dim_group if source.shape[dim] != 1] or [dim_group[-1]]
        strides.append(source.strides[dims[-1]])
        dense_strides = get_row_major_strides([source.shape[dim] for dim in dims])
        if 0 not in source.shape and [source.strides[dim] for dim in dims] != [
            dense_stride * strides[-1] for dense_stride in dense_strides
        ]:
            raise UndefinedBehavior(
                f"expected the source dimensions {list(dim_group)} to be contiguous,"
                f" but got the shape {list(source.shape)} and the strides {list(source.strides)}"
            )
    return source.view(source.offset, get_reassociated_shape(machine, op), strides)


@executes(memref.ReshapeOp)
def execute_reshape(machine: Machine, op: memref.ReshapeOp) -> Buffer:
    source, shape = machine.get_buffer(op.source), get_reshaped_shape(machine, op)
    return source.view(source.offset, shape, get_row_major_strides(shape))


@executes(memref.TransposeOp)
def execute_transpose(machine: Machine, op: memref.TransposeOp) -> Buffer:
    source = machine.get_buffer(op.source)
    return source.view(
        source.offset,
        *[[dim_values[dim] for dim in op.source_dims] for dim_values in (source.shape, source.strides)],
    )


@executes(memref.ViewOp)
def execute_view(machine: Machine, op: memref.ViewOp) -> Buffer:
    """Execute the `memref.view` `op`. An element is defined if its first byte is."""
    source, shift = machine.get_buffer(op.source), machine.get_integer(op.byte_shift)
    element_type = get_element_type_or_self(op.result.type)
    shape, dtype = machine.get_shape(op.result.type, op.sizes), get_dtype(element_type)
    is_widened = dtype != machine.get_dtype(element_type)
    if dtype.kind == "O" or (
        is_widened and (shift % dtype.itemsize or not machine.get_cached(_is_typed_scratch, op.source))
    ):
        raise UnsupportedOpError(
            f"expected a view element type that the interpreter stores as raw bytes, but got {element_type}"
        )
    end_offset = shift + math.prod(shape) * dtype.itemsize
    expect_in_bounds(shift, end_offset - 1, source.shape[0], 0)
    byte_view, allocation = source.contents[shift:end_offset], source.allocation
    if is_widened:
        if allocation.wide_memory is None:
            causes = source.contents.causes[:: dtype.itemsize].copy()
            allocation.wide_memory = Array(np.zeros(causes.shape, machine.get_dtype(element_type)), causes)
        memory, byte_masks = (
            allocation.wide_memory[shift // dtype.itemsize : end_offset // dtype.itemsize],
            [],
        )
    else:
        mask, *byte_masks = byte_view.causes.reshape(-1, dtype.itemsize).T
        memory = Array(byte_view.data.view(dtype), mask)
    byte_shift = source.byte_shift + source.offset + shift
    return Buffer(allocation, memory, 0, shape, get_row_major_strides(shape), byte_shift, byte_masks)


def _is_typed_scratch(source: Value) -> bool:
    """Return whether `source` is a new buffer whose bytes are accessed only through views of one type."""
    views = [user for user in source.users if not isinstance(user, memref.DeallocOp)]
    return (
        isinstance(source.op, memref.AllocOp | memref.AllocaOp)
        and all(isinstance(view, memref.ViewOp) for view in views)
        and len({get_element_type_or_self(view.results[0].type) for view in views}) == 1
    )


@executes(memref.ExtractStridedMetadataOp)
def execute_extract_strided_metadata(machine: Machine, op: memref.ExtractStridedMetadataOp) -> list[Datum]:
    source = machine.get_buffer(op.source)
    return [source.view(0, (), ()), *map(make_index_array, (source.offset, *source.shape, *source.strides))]


@executes(memref.ExtractAlignedPointerAsIndexOp)
def execute_extract_aligned_pointer_as_index(
    machine: Machine, op: memref.ExtractAlignedPointerAsIndexOp
) -> Array:
    """Return a synthetic address for `op`. Allocations are numbered in query order, for determinism."""
    addresses, source = machine.get_cached(_create_address_table, None), machine.get_buffer(op.source)
    return make_index_array(
        addresses.setdefault(source.allocation, len(addresses) + 1 << 32) + source.byte_shift
    )


def _create_address_table(_: None) -> dict[Allocation, int]:
    return {}
