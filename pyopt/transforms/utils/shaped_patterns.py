"""Folds and utilities that the tensor and memref dialects share, except those for reassociations."""

from collections.abc import Sequence

from pyopt.dialects.shaped import DimLike, RankLike
from pyopt.ir import IntegerAttr, IntOrValue, ShapedType, fold_to_int_or_value, get_shape, index
from pyopt.ir.properties import DYNAMIC_SENTINEL
from pyopt.rewrite import register_fold
lazy from pyopt.dialects.slicing import OffsetSizeAndStrideOpInterface, Slice


def fold_to_static_entry(entry: IntOrValue) -> IntOrValue:
    """Return `entry` as an integer if it is a constant other than the one that encodes a dynamic entry."""
    return entry if (constant := fold_to_int_or_value(entry)) == DYNAMIC_SENTINEL else constant


def fold_constant_sizes_to_ints(sizes: Sequence[IntOrValue]) -> list[IntOrValue]:
    """Return `sizes` with non-negative constants as integers. A negative static size would fail to verify."""
    return [
        constant if isinstance(constant := fold_to_int_or_value(size), int) and constant >= 0 else size
        for size in sizes
    ]


def fold_constant_slice_arguments(op: OffsetSizeAndStrideOpInterface) -> Slice | None:
    """Return the slice of `op` with constants as integers, or `None` if it is unchanged or out of bounds."""
    if not op.has_constant_operand:
        return None
    old_slice = op.slice
    strides = [fold_to_static_entry(stride) or stride for stride in old_slice.strides]
    new_slice = Slice(
        fold_constant_sizes_to_ints(old_slice.offsets), fold_constant_sizes_to_ints(old_slice.sizes), strides
    )
    return (
        None
        if new_slice == old_slice or new_slice.find_out_of_bounds_dim(op.base_type.shape) is not None
        else new_slice
    )


def has_constant_index_operands(op: OffsetSizeAndStrideOpInterface) -> bool:
    return any(value.constant is not None and value.type is index for value in op.operands)


def is_identity_slice(op: OffsetSizeAndStrideOpInterface) -> bool:
    """Return whether the slice of `op` covers its entire, statically shaped base."""
    offsets, sizes, strides = [tuple(map(fold_to_int_or_value, mixed_values)) for mixed_values in op.slice]
    return sizes == op.base_type.shape and set(offsets) <= {0} and set(strides) <= {1}


@register_fold(DimLike)
def fold_static_dim(op: DimLike) -> IntegerAttr | None:
    size = None if (dim := op.dimension) is None else get_shape(op.source.type)[dim]
    return None if size is None else IntegerAttr(size, index)


@register_fold(RankLike)
def fold_static_rank(op: RankLike) -> IntegerAttr | None:
    return IntegerAttr(op.source.type.rank, index) if isinstance(op.source.type, ShapedType) else None
