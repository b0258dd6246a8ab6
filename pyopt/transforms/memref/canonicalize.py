"""Folds and canonicalization patterns of the memref dialect."""

import math

from pyopt.dialects import memref
from pyopt.dialects.loop_like import LoopLike
from pyopt.dialects.shaped import (
    get_mixed_values,
    get_static_sizes,
    preserves_static_information,
)
from pyopt.ir import (
    IntOrValue,
    MemRefType,
    StridedLayout,
    Type,
    Value,
    fold_to_int_or_value,
    get_shape,
)
from pyopt.ir.effects import is_always_reached
from pyopt.ir.traits import ALLOCATION_SCOPE
from pyopt.rewrite import Rewriter, canonical, register_fold, requires_constant_operand, requires_producer
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.tensor.casts import (
    fold_accessed_memref_cast,
    fold_constant_dynamic_sizes,
    fold_memref_cast_operands,
    replace_op_with_cast,
    replace_op_with_result_type,
)
from pyopt.transforms.utils import reassociation_patterns as reassociation
from pyopt.transforms.utils.shaped_patterns import (
    fold_constant_sizes_to_ints,
    fold_constant_slice_arguments,
    has_constant_index_operands,
    is_identity_slice,
)
lazy from pyopt.dialects import bufferization, tensor
lazy from pyopt.dialects.memref.layouts import (
    can_cast,
    infer_collapsed_type,
    infer_expanded_type,
    infer_subview_type,
    try_get_strided_layout,
)
lazy from pyopt.dialects.slicing import Slice
lazy from pyopt.transforms.memref.allocas import allocates_on_stack
lazy from pyopt.transforms.utils.shapes import create_index_cast_if_needed

__all__ = ["reassociation"]

register_fold(memref.LoadOp, memref.DeallocOp, memref.CopyOp, memref.CastOp)(fold_memref_cast_operands)
register_fold(memref.StoreOp, memref.AtomicRMWOp, memref.PrefetchOp)(fold_accessed_memref_cast)
register_fold(memref.DmaStartOp, memref.DmaWaitOp)(fold_memref_cast_operands)


def _get_static_metadata(memref_type: Type) -> list[int | None] | None:
    """Return the sizes, strides and offset of `memref_type`, or `None` if it is not a strided memref."""
    if not isinstance(memref_type, MemRefType) or (layout := try_get_strided_layout(memref_type)) is None:
        return None
    return [*memref_type.shape, *layout.strides, layout.offset]


def _has_static_metadata(memref_type: Type) -> bool:
    return (metadata := _get_static_metadata(memref_type)) is not None and None not in metadata


def _get_foldable_cast_source(value: Value) -> Value:
    """Return the source of `value` if it is a cast that only erases static metadata, or else `value`."""
    if isinstance(cast := value.op, memref.CastOp):
        source_metadata, result_metadata = (
            _get_static_metadata(cast.source.type),
            _get_static_metadata(value.type),
        )
        if (
            source_metadata
            and result_metadata
            and preserves_static_information(source_metadata, result_metadata)
        ):
            return cast.source
    return value


@register_fold(memref.CastOp, memref.MemorySpaceCastOp)
def fold_identity_cast(op: memref.CastOp | memref.MemorySpaceCastOp) -> Value | None:
    if op.source.type is op.result.type:
        return op.source
    producer = op.source.op
    return (
        producer.operands[0]
        if isinstance(producer, type(op)) and producer.operands[0].type is op.result.type
        else None
    )


@register_fold(memref.MemorySpaceCastOp)
def fold_memory_space_cast_chain(op: memref.MemorySpaceCastOp) -> bool:
    if not isinstance(producer := op.source.op, memref.MemorySpaceCastOp):
        return False
    op.set_fields(source=producer.source)
    return True


@register_fold(memref.ViewOp)
def fold_view(op: memref.ViewOp) -> Value | bool:
    if op.source.type is op.result.type and not op.sizes and fold_to_int_or_value(op.byte_shift) == 0:
        return op.source
    cast = op.source.op
    if (
        not isinstance(cast, memref.CastOp)
        or not isinstance(cast.source.type, MemRefType)
        or cast.source.type.layout is not None
    ):
        return False
    op.set_fields(source=cast.source)
    return True


@register_fold(memref.DimOp)
def fold_dim_to_size_operand(op: memref.DimOp) -> Value | bool:
    producer, dim = op.source.op, op.dimension
    if dim is None:
        return False
    sizes: list[IntOrValue]
    if isinstance(producer, memref.AllocLike):
        sizes = producer.sizes
    elif isinstance(producer, memref.ViewOp):
        sizes = get_mixed_values(get_shape(op.source.type), producer.sizes)
    elif isinstance(producer, memref.SubViewOp):
        sizes = producer.reduced_sizes
    elif isinstance(producer, memref.ReinterpretCastOp):
        sizes = producer.sizes
    else:
        return fold_memref_cast_operands(op)
    return isinstance(size := sizes[dim], Value) and size


@canonical(memref.DimOp)
def fold_dim_of_reshape(op: memref.DimOp, rewriter: Rewriter) -> bool:
    """Replace `op` by a load from the shape operand directly after the reshape.

    The index must be defined and in bounds there.
    """
    reshape_op, dim_index = op.source.op, fold_to_int_or_value(op.index)
    if not isinstance(reshape_op, memref.ReshapeOp) or not (
        op.is_speculatable() or is_always_reached(op, reshape_op)
    ):
        return False
    if isinstance(dim_index, Value) and (index_producer := dim_index.op) is not None:
        if index_producer.block is reshape_op.block and reshape_op.is_before_in_block(index_producer):
            return False
    rewriter = rewriter.after(reshape_op)
    size = rewriter.value(memref.LoadOp(reshape_op.shape, [get_or_create_index_value(rewriter, dim_index)]))
    rewriter.replace(op, [create_index_cast_if_needed(rewriter, size)])
    return True


@canonical(memref.DimOp)
def fold_dim_of_to_buffer(op: memref.DimOp, rewriter: Rewriter) -> bool:
    if not isinstance(producer := op.source.op, bufferization.ToBufferOp):
        return False
    rewriter.replace_with(op, tensor.DimOp(producer.tensor, op.index))
    return True


@canonical(memref.LoadOp)
@requires_producer("bufferization.to_buffer")
def fold_load_of_to_buffer(op: memref.LoadOp, rewriter: Rewriter) -> bool:
    producer = op.memref.op
    if not isinstance(producer, bufferization.ToBufferOp):
        return False
    if not producer.read_only and not all(
        isinstance(user, memref.LoadOp | memref.DimOp) for user, _ in op.memref.uses
    ):
        return False
    rewriter.replace_with(op, tensor.ExtractOp(producer.tensor, op.indices))
    return True


@canonical(memref.AllocLike, memref.ViewOp)
@requires_constant_operand
def fold_constant_sizes(op: memref.AllocLike | memref.ViewOp, rewriter: Rewriter) -> bool:
    return fold_constant_dynamic_sizes(
        op, rewriter, "sizes" if isinstance(op, memref.ViewOp) else "dynamic_sizes"
    )


@canonical(memref.AllocLike)
def erase_unread_allocation(op: memref.AllocLike, rewriter: Rewriter) -> bool:
    for user, operand_index in op.result.uses:
        if not (
            isinstance(user, memref.DeallocOp) or (isinstance(user, memref.StoreOp) and operand_index == 1)
        ):
            return False
    for user in [*op.result.users, op]:
        rewriter.erase(user)
    return True


@canonical(memref.AllocaScopeOp)
def inline_alloca_scope(op: memref.AllocaScopeOp, rewriter: Rewriter) -> bool:
    """Inline `op` if it cannot allocate on the stack, or if it is the last op of an allocation scope.

    A scope in a loop stays, since mlir-opt's lowering of the loop would not free the allocas.
    """
    parent = op.parent
    is_last = op.block is not None and op.next is op.block.last and not op.block.successors
    if not (is_last and parent is not None and parent.traits & ALLOCATION_SCOPE) or isinstance(
        parent, LoopLike
    ):
        if any(
            allocates_on_stack(nested_op) or nested_op.get_effects() is None for nested_op in op.body.walk()
        ):
            return False
    rewriter.replace(op, rewriter.inline_body(op.body.entry))
    return True


@canonical(memref.CopyOp)
def erase_self_or_empty_copy(op: memref.CopyOp, rewriter: Rewriter) -> bool:
    if op.source is not op.target and 0 not in (*get_shape(op.source.type), *get_shape(op.target.type)):
        return False
    rewriter.erase(op)
    return True


@register_fold(memref.SubViewOp)
def fold_identity_subview(op: memref.SubViewOp) -> Value | None:
    if op.source.type is not op.result.type:
        return None
    if _has_static_metadata(op.source.type):
        return op.source
    producer = op.source.op
    has_same_sizes = isinstance(producer, memref.SubViewOp) and producer.reduced_sizes == op.sizes
    return (
        op.source
        if has_same_sizes and op.has_unit_strides and all(offset == 0 for offset in op.offsets)
        else None
    )


def _replace_subview(rewriter: Rewriter, op: memref.SubViewOp, source: Value, new_slice: Slice) -> bool:
    result_type = infer_subview_type(source.type_as(MemRefType), new_slice, op.dropped_dims)
    if new_slice.find_out_of_bounds_dim(get_shape(source.type)) is not None or not can_cast(
        result_type, op.result.type
    ):
        return False
    return replace_op_with_result_type(rewriter, op, result_type, source=source, **new_slice._asdict())


@canonical(memref.SubViewOp)
def fold_constant_subview_arguments(op: memref.SubViewOp, rewriter: Rewriter) -> bool:
    new_slice = fold_constant_slice_arguments(op)
    return new_slice is not None and _replace_subview(rewriter, op, op.source, new_slice)


@canonical(memref.SubViewOp)
def fold_subview_of_cast(op: memref.SubViewOp, rewriter: Rewriter) -> bool:
    source = _get_foldable_cast_source(op.source)
    return (
        source is not op.source
        and not has_constant_index_operands(op)
        and _replace_subview(rewriter, op, source, op.slice)
    )


@canonical(memref.SubViewOp)
def convert_trivial_subview_to_cast(op: memref.SubViewOp, rewriter: Rewriter) -> bool:
    return (
        is_identity_slice(op)
        and can_cast(op.source.type, op.result.type)
        and replace_op_with_cast(rewriter, op, op.source)
    )


@canonical(memref.CollapseShapeOp)
def fold_collapse_of_cast(op: memref.CollapseShapeOp, rewriter: Rewriter) -> bool:
    if (source := _get_foldable_cast_source(op.src)) is op.src:
        return False
    result_type = infer_collapsed_type(source.type_as(MemRefType), op.reassociation)
    return (
        result_type is not None
        and can_cast(result_type, op.result.type)
        and replace_op_with_result_type(rewriter, op, result_type, src=source)
    )


@canonical(memref.ExpandShapeOp)
def fold_expand_of_cast(op: memref.ExpandShapeOp, rewriter: Rewriter) -> bool:
    """Expand a cast's source, if constant output sizes of `op` make each of its static dimensions static."""
    if (source := _get_foldable_cast_source(op.src)) is op.src:
        return False
    source_type, sizes = source.type_as(MemRefType), fold_constant_sizes_to_ints(op.output_shape)
    shape = get_static_sizes(sizes)
    for source_size, dim_group in zip(source_type.shape, op.reassociation):
        factors = [size for dim in dim_group if (size := shape[dim]) is not None]
        if source_size != (math.prod(factors) if len(factors) == len(dim_group) else None):
            return False
    result_type = infer_expanded_type(source_type, op.reassociation, shape)
    return can_cast(result_type, op.result.type) and replace_op_with_result_type(
        rewriter, op, result_type, src=source, output_shape=sizes
    )


@register_fold(memref.ReinterpretCastOp)
def fold_reinterpret_cast_of_view(op: memref.ReinterpretCastOp) -> Value | bool:
    """Fold a view into `op`, whose offset is relative to the allocation and so is independent of the view."""
    if isinstance(view_op := op.source.op, (memref.ReinterpretCastOp, memref.CastOp)) or (
        isinstance(view_op, memref.SubViewOp) and all(offset == 0 for offset in view_op.offsets)
    ):
        op.set_fields(source=view_op.source)
        return True
    return op.source.type is op.result.type and _has_static_metadata(op.source.type) and op.source


@canonical(memref.ReinterpretCastOp)
@requires_producer("memref.extract_strided_metadata")
def fold_reinterpret_cast_of_metadata(op: memref.ReinterpretCastOp, rewriter: Rewriter) -> bool:
    """Replace `op`, a `reinterpret_cast` of unchanged results of `extract_strided_metadata(x)`, by `x`."""
    metadata_op = op.source.op
    if not isinstance(metadata_op, memref.ExtractStridedMetadataOp) or not can_cast(
        metadata_op.source.type, op.result.type
    ):
        return False
    metadata_entries = [*op.sizes, *op.strides, *op.offsets]
    metadata_triples = zip(
        metadata_entries,
        [*metadata_op.sizes_and_strides, metadata_op.offset],
        _get_static_metadata(metadata_op.source.type) or (),
    )
    is_same = all(
        metadata_entry is value or fold_to_int_or_value(metadata_entry) == static_value
        for metadata_entry, value, static_value in metadata_triples
    )
    return is_same and replace_op_with_cast(rewriter, op, metadata_op.source)


@canonical(memref.ReinterpretCastOp)
@requires_producer("memref.extract_strided_metadata")
def fold_reinterpret_cast_of_base_buffer(op: memref.ReinterpretCastOp, rewriter: Rewriter) -> bool:
    if not isinstance(metadata_op := op.source.op, memref.ExtractStridedMetadataOp):
        return False
    rewriter.update(op, source=metadata_op.source)
    return True


@canonical(memref.ReinterpretCastOp)
@requires_constant_operand
def fold_constant_reinterpret_cast_arguments(op: memref.ReinterpretCastOp, rewriter: Rewriter) -> bool:
    new_slice = Slice(*map(fold_constant_sizes_to_ints, op.slice))
    if new_slice == op.slice:
        return False
    layout = StridedLayout(get_static_sizes(new_slice.strides), *get_static_sizes(new_slice.offsets))
    result_type = (
        op.result.type_as(MemRefType).with_shape(get_static_sizes(new_slice.sizes)).with_layout(layout)
    )
    return replace_op_with_result_type(rewriter, op, result_type, **new_slice._asdict())


@register_fold(memref.ExtractStridedMetadataOp)
def fold_metadata_of_cast(op: memref.ExtractStridedMetadataOp) -> bool:
    if (source := _get_foldable_cast_source(op.source)) is op.source:
        return False
    op.set_fields(source=source)
    return True


@canonical(memref.ExtractStridedMetadataOp)
def fold_static_metadata(op: memref.ExtractStridedMetadataOp, rewriter: Rewriter) -> bool:
    metadata_pairs = zip([*op.sizes_and_strides, op.offset], _get_static_metadata(op.source.type) or ())
    static_pairs = [
        (value, static_value)
        for value, static_value in metadata_pairs
        if static_value is not None and value.uses
    ]
    for value, static_value in static_pairs:
        rewriter.replace_uses(value, get_or_create_index_value(rewriter, static_value))
    return bool(static_pairs)


@canonical(memref.ExtractStridedMetadataOp)
def fold_metadata_of_refining_cast(op: memref.ExtractStridedMetadataOp, rewriter: Rewriter) -> bool:
    """Make `op` skip a cast of a strided memref. `fold_static_metadata` used its type's static entries."""
    if not isinstance(cast := op.source.op, memref.CastOp) or _get_static_metadata(cast.source.type) is None:
        return False
    rewriter.update(op, source=cast.source)
    return True


@register_fold(memref.TransposeOp)
def fold_transpose(op: memref.TransposeOp) -> Value | bool:
    if op.permutation.is_identity and op.source.type is op.result.type:
        return op.source
    if not isinstance(producer := op.source.op, memref.TransposeOp):
        return False
    op.set_fields(source=producer.source, permutation=op.permutation.compose(producer.permutation))
    return True


@register_fold(memref.AssumeAlignmentOp)
def fold_repeated_assume_alignment(op: memref.AssumeAlignmentOp) -> Value | None:
    producer = op.memref.op
    return (
        op.memref
        if isinstance(producer, memref.AssumeAlignmentOp) and producer.alignment == op.alignment
        else None
    )
