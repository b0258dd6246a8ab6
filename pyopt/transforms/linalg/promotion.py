"""Promotion: copies memref operands to new allocations, typically in a faster memory space."""

from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

from pyopt.analysis.memory_dependences import has_address_range
from pyopt.analysis.value_bounds import are_equal, compute_constant_upper_bound
from pyopt.dialects import arith, linalg, memref, scf
from pyopt.dialects.shaped import get_dynamic_sizes
from pyopt.ir import (
    Attribute,
    Block,
    ComplexType,
    IntOrValue,
    MemRefType,
    Op,
    TransformError,
    Type,
    Value,
    fold_to_int_or_value,
    i8,
)
from pyopt.ir.effects import is_memory_effect_free
from pyopt.ir.elements import get_element_byte_size, has_numeric_elements
from pyopt.ir.traits import CONCURRENT_REGIONS
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_value, get_or_create_index_values
from pyopt.transforms.linalg.operand_overlap import iter_overlapping_operands
from pyopt.transforms.linalg.padded_loops import get_loops_to_mask, get_zero_attr
lazy from pyopt.dialects import complex as complex_dialect
lazy from pyopt.dialects import gpu
lazy from pyopt.transforms.scf.versioning import guard_with_overlap_check

type GpuMemory = Literal["private", "workgroup"]


class PromotionOptions(NamedTuple):
    """The options of `transform.structured.promote`."""

    operand_indices: Collection[int] | None = None
    """The operands to promote if they are subviews; all by default."""
    full_tile_indices: Collection[int] = ()
    """The operands for which the op accesses the whole zero-filled buffer, not only the copied part."""
    use_original_size: bool = False
    """Whether a buffer has the dynamic size of its subview, instead of a static upper bound."""
    use_alloca: bool = False
    gpu_memory: GpuMemory | None = None
    """If set, the buffers are static, in that memory, and allocated once for each thread or workgroup."""
    memory_space: Attribute | None = None
    alignment: int | None = None


def promote_subviews(op: linalg.StructuredOp, options: PromotionOptions, rewriter: Rewriter) -> None:
    """Make `op` work on contiguous copies of its subview operands.

    exp ins(%a) outs(%b)    ->    %p, %q = alloc; copy %a to %p; copy %b to %q
                                  exp ins(%p) outs(%q)
                                  copy %q to %b; dealloc %p, %q

    If a promoted operand may overlap an init, an `scf.if` runs the original op unless they are disjoint.
    """
    subviews = {
        index: operand.op
        for index, operand in enumerate(op.operands)
        if isinstance(operand.op, memref.SubViewOp)
        and (options.operand_indices is None or index in options.operand_indices)
    }
    _check_promotion(op, subviews, options)
    buffer_sizes = {
        index: [_get_buffer_size(size, options) for size in subview.reduced_sizes]
        for index, subview in subviews.items()
    }
    full_tile_sizes = {
        index: sizes for index, sizes in buffer_sizes.items() if index in options.full_tile_indices
    }
    _check_full_tiles(op, subviews, full_tile_sizes)
    gpu_block = _get_allocation_block(op, buffer_sizes, options.gpu_memory) if options.gpu_memory else None
    is_shared = options.gpu_memory == "workgroup"
    if buffer_pairs := _collect_guarded_pairs(op, subviews):
        guard_with_overlap_check(op, buffer_pairs, rewriter)

    builder, epilogue_builder = rewriter.before(op), rewriter.after(op)
    heap_buffers, full_views, partial_views = [], {}, {}
    for index, subview in subviews.items():
        subview_type, sizes = subview.result.type_as(MemRefType), buffer_sizes[index]
        if gpu_block:
            alloc_class = memref.AllocOp if is_shared else memref.AllocaOp
            memory_space = gpu.WORKGROUP if is_shared else gpu.PRIVATE
            allocation = alloc_class.build(sizes, subview_type.element_type, memory_space, options.alignment)
            full_views[index] = rewriter.at_start(gpu_block).value(allocation)
        else:
            full_views[index] = _create_byte_buffer_view(subview_type, sizes, options, builder)
            if not options.use_alloca:
                heap_buffers.append(_get_viewed_buffer(full_views[index]))
        partial_sizes = get_or_create_index_values(builder, subview.reduced_sizes)
        partial_views[index] = builder.value(
            memref.SubViewOp.build(full_views[index], [0] * len(sizes), partial_sizes)
        )

    def insert_copy(copy_builder: Rewriter, source: Value, target: Value) -> None:
        copy_op = memref.CopyOp(source, target) if gpu_block else linalg.CopyOp([source], [target])
        for new_op in (gpu.BarrierOp(), copy_op, gpu.BarrierOp()) if is_shared else (copy_op,):
            copy_builder.insert(new_op)

    for index in full_tile_sizes:
        zero_value = _create_zero(full_views[index].type_as(MemRefType).element_type, builder)
        builder.insert(linalg.FillOp([zero_value], [full_views[index]]))
    for index, subview in subviews.items():
        if _needs_initial_copy(op, index):
            insert_copy(builder, subview.result, partial_views[index])
        view = (full_views if index in full_tile_sizes else partial_views)[index]
        if isinstance(op, linalg.MapOp | linalg.ReduceOp | linalg.TransposeOp | linalg.BroadcastOp):
            # These ops require that a size is static in all operands or in none.
            view_type = view.type_as(MemRefType).with_shape(subview.result.type_as(MemRefType).shape)
            view = view if view_type is view.type else builder.value(memref.CastOp(view, result=view_type))
        rewriter.set_operand(op, index, view)
        if index >= len(op.inputs):
            insert_copy(epilogue_builder, partial_views[index], subview.result)
    for buffer in heap_buffers:
        epilogue_builder.insert(memref.DeallocOp(buffer))


def _check_promotion(
    op: linalg.StructuredOp, subviews: Mapping[int, memref.SubViewOp], options: PromotionOptions
) -> None:
    if options.gpu_memory and options.memory_space is not None:
        raise TransformError(
            f"expected either a GPU mapping or a memory space, but got {options.gpu_memory} memory"
            f" and {options.memory_space}"
        )
    if options.gpu_memory == "workgroup" and options.use_alloca:
        raise TransformError("expected no 'use_alloca' with a workgroup mapping, which threads share")
    for index in options.operand_indices or ():
        if not 0 <= index < len(op.operands):
            raise TransformError(f"expected an operand index in [0, {len(op.operands)}), but got {index}")
    if not op.has_buffer_semantics or not subviews:
        raise TransformError(
            f"expected '{op.name}' to have only memrefs, and a 'memref.subview' to promote"
            f", but got {len(subviews)} promotable subviews"
            f" and the operand types ({', '.join(map(str, op.operand_types))})"
        )
    if not all(map(is_memory_effect_free, op.read_only_body.body_ops)):
        raise TransformError(
            "expected a body without memory effects, since they could access a promoted operand"
        )
    for index, subview in subviews.items():
        if not has_numeric_elements(subview_type := subview.result.type_as(MemRefType)):
            raise TransformError(f"expected operand {index} to have scalar elements, but got {subview_type}")


def _collect_guarded_pairs(
    op: linalg.StructuredOp, promoted_indices: Collection[int]
) -> list[tuple[Value, Value]]:
    """Return the operands of `op` that must be disjoint at run time to promote `promoted_indices`."""
    buffer_pairs = []
    for index, init_index in iter_overlapping_operands(op):
        if index not in promoted_indices and init_index not in promoted_indices:
            continue
        buffer, init = op.operands[index], op.operands[init_index]
        if buffer is init:
            raise TransformError(
                f"cannot promote operand {index}: the op updates it through operand {init_index}"
            )
        if not (has_address_range(buffer) and has_address_range(init)):
            raise TransformError(
                f"operands {index} and {init_index} may overlap: expected strided memrefs of 8, 16, 32 or"
                f" 64 bit elements for a run-time check, but got {buffer.type} and {init.type}"
            )
        buffer_pairs.append((buffer, init))
    return buffer_pairs


def _get_buffer_size(size: IntOrValue, options: PromotionOptions) -> IntOrValue:
    bound = None if options.use_original_size else compute_constant_upper_bound(size)
    return fold_to_int_or_value(size) if bound is None else max(bound, 0)


def _check_full_tiles(
    op: linalg.StructuredOp,
    subviews: Mapping[int, memref.SubViewOp],
    full_tile_sizes: Mapping[int, list[IntOrValue]],
) -> None:
    """Raise `TransformError` unless the iterations that `full_tile_sizes` add are in bounds and neutral."""
    padded_sizes = {
        loop: size
        for index, sizes in full_tile_sizes.items()
        for loop, size, actual_size in zip(
            op.indexing_maps[index].dim_positions, sizes, subviews[index].reduced_sizes
        )
        if loop is not None and not are_equal(size, actual_size)
    }
    for index, indexing_map in enumerate(op.indexing_maps):
        for dim, (expr, loop) in enumerate(zip(indexing_map.results, indexing_map.dim_positions)):
            for padded_loop in expr.get_used_dims() & {*padded_sizes}:
                size = padded_sizes[padded_loop]
                if loop is None or index not in full_tile_sizes or full_tile_sizes[index][dim] != size:
                    raise TransformError(
                        f"expected operand {index} to use a full tile of size {size} for loop {padded_loop},"
                        " as another operand does"
                    )
    padding = [
        get_zero_attr(element_type)
        if index in full_tile_sizes
        and not isinstance(element_type := linalg.get_payload_type(value.type), ComplexType)
        else None
        for index, value in enumerate(op.operands)
    ]
    if loops := get_loops_to_mask(op, padded_sizes, padding):
        raise TransformError(
            f"the zero padding of full tiles along the loops {loops} could change the result"
        )


def _get_allocation_block(
    op: Op, buffer_sizes: Mapping[int, list[IntOrValue]], gpu_memory: GpuMemory
) -> Block:
    """Return the block at whose start buffers of `buffer_sizes` in `gpu_memory` can be allocated for `op`."""
    for index, sizes in buffer_sizes.items():
        if get_dynamic_sizes(sizes):
            raise TransformError(
                f"expected a static bound on the size of operand {index} for {gpu_memory} memory"
            )
    for ancestor in op.iter_ancestors():
        mapping = ancestor.mapping if isinstance(ancestor, scf.ForallOp) else None
        is_block_loop = gpu_memory == "workgroup" and "#gpu.block<" in str(mapping)
        if ancestor.name in ("func.func", "gpu.launch") or is_block_loop:
            if gpu_memory == "workgroup" and _distinguishes_threads(ancestor):
                raise TransformError(
                    f"the enclosing '{ancestor.name}' uses a thread id, so its threads could copy different"
                    " tiles to one workgroup buffer"
                )
            return ancestor.regions[0].entry
        if ancestor.traits & CONCURRENT_REGIONS and not (mapping and gpu_memory == "private"):
            raise TransformError(
                f"the iterations of the enclosing '{ancestor.name}' would share {gpu_memory} memory"
            )
    raise TransformError(f"expected an enclosing 'func.func' to allocate {gpu_memory} memory in")


def _distinguishes_threads(root: Op) -> bool:
    return any(
        isinstance(op, gpu.ThreadIdOp | gpu.GlobalIdOp | gpu.LaneIdOp)
        or (isinstance(op, gpu.LaunchOp) and any(thread_id.uses for thread_id in op.thread_ids))
        for op in root.walk_materialized()
    )


def _create_byte_buffer_view(
    subview_type: MemRefType, sizes: list[IntOrValue], options: PromotionOptions, builder: Rewriter
) -> Value:
    """Allocate bytes for `sizes` elements of `subview_type`, and return a view with a dynamic shape."""
    # An element occupies a power of 2 of bytes, also if its bit width is odd.
    element_size = 1 << (get_element_byte_size(subview_type) - 1).bit_length()
    byte_count: IntOrValue = 1
    for factor in [*sizes, element_size]:
        if isinstance(byte_count, int) and isinstance(factor, int):
            byte_count *= factor
        elif byte_count == 1:
            byte_count = factor
        else:
            byte_count = builder.value(
                arith.MulIOp(*get_or_create_index_values(builder, [byte_count, factor]))
            )
    offset, size_values = get_or_create_index_value(builder, 0), get_or_create_index_values(builder, sizes)
    alloc_class = memref.AllocaOp if options.use_alloca else memref.AllocOp
    buffer = builder.value(alloc_class.build([byte_count], i8, options.memory_space, options.alignment))
    view_type = MemRefType(
        (None,) * len(sizes), subview_type.element_type, None, buffer.type_as(MemRefType).memory_space
    )
    return builder.value(memref.ViewOp(buffer, offset, size_values, result=view_type))


def _get_viewed_buffer(view: Value) -> Value:
    assert isinstance(view.op, memref.ViewOp)
    return view.op.source


def _create_zero(element_type: Type, builder: Rewriter) -> Value:
    if not isinstance(element_type, ComplexType):
        return builder.create_constant(get_zero_attr(element_type), element_type)
    zero_component = _create_zero(element_type.element_type, builder)
    return builder.value(complex_dialect.CreateOp(zero_component, zero_component, result=element_type))


def _needs_initial_copy(op: linalg.StructuredOp, operand_index: int) -> bool:
    """Return whether the buffer of `operand_index` must start with the contents of the operand."""
    return (
        not isinstance(op, linalg.GenericOp)
        or op.reads_operand(operand_index)
        or (operand_index >= len(op.inputs) and not op.indexing_maps[operand_index].is_permutation)
    )
