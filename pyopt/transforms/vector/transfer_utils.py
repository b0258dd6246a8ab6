"""Queries on vector transfers, and utilities that clone them with changed fields."""

from collections.abc import Iterable, Sequence
from typing import Any

from pyopt.dialects import vector
from pyopt.dialects.indexing_utils import invert_permutation
from pyopt.dialects.vector.common import get_vector_dims, make_vector_type
from pyopt.ir import (
    AffineDim,
    AffineMap,
    IntegerType,
    MemRefType,
    Op,
    Type,
    Value,
    VectorType,
    get_bit_width,
    get_element_type_or_self,
)
from pyopt.transforms.vector.builder import VectorBuilder
lazy from pyopt.analysis.value_bounds import are_equal
lazy from pyopt.dialects.memref.layouts import try_get_strided_layout

Axes = Sequence[int | None]
"""For each dimension of a vector, the dimension of the base that it runs along; `None` for a broadcast."""


def get_transfer_axes(op: vector.TransferOp) -> Axes:
    return op.permutation_map.dim_positions


def get_permutation_map(rank: int, axes: Iterable[int | None]) -> AffineMap:
    return AffineMap(rank, 0, [0 if axis is None else AffineDim(axis) for axis in axes])


def has_scalar_elements(op: vector.TransferOp) -> bool:
    return get_element_type_or_self(op.base.type) is op.vector_type.element_type


def is_unmasked_in_bounds(op: vector.TransferOp) -> bool:
    """Return whether each lane of `op` is an element of the base."""
    return has_scalar_elements(op) and not (op.is_masked or op.has_out_of_bounds_dim)


def is_minor_identity_with_broadcasts(axes: Axes, rank: int) -> bool:
    """Return whether `axes` are the innermost of `rank` dimensions in order, except for broadcasts."""
    return len(axes) <= rank and all(axis in (None, dim) for dim, axis in enumerate(axes, rank - len(axes)))


def _is_unpadded_scalar(scalar_type: Type) -> bool:
    # A vector packs its lanes bit by bit, and memory rounds each element up.
    return get_bit_width(scalar_type) in (8, 16, 32, 64, 128)


def has_array_layout(vector_type: VectorType) -> bool:
    """Return whether `vector_type` has the memory layout of a memref of its scalars.

    LLVM pads each row to a power of two of bytes.
    """
    row_length = vector_type.shape[-1] if vector_type.rank else 1
    return row_length == 1 or (row_length.bit_count() == 1 and _is_unpadded_scalar(vector_type.element_type))


def has_unit_inner_stride(base: Value) -> bool:
    """Return whether `base` is a memref whose innermost dimension has adjacent elements."""
    if not isinstance(base.type, MemRefType) or (layout := try_get_strided_layout(base.type)) is None:
        return False
    return layout.strides[-1:] in ((), (1,))


def has_contiguous_inner_dim(base: Value) -> bool:
    """Return whether the innermost dimension of the memref `base` has the layout of a vector."""
    element_type = get_element_type_or_self(base.type)
    return has_unit_inner_stride(base) and (
        isinstance(element_type, VectorType) or _is_unpadded_scalar(element_type)
    )


def has_sub_byte_elements(base: Value) -> bool:
    """Return whether the memref `base` holds integers of fewer than 8 bits, each in a byte of its own."""
    element_type = get_element_type_or_self(base.type)
    return isinstance(element_type, IntegerType) and element_type.width < 8


def have_same_access(lhs: vector.TransferOp, rhs: vector.TransferOp) -> bool:
    """Return whether `lhs` and `rhs` have the same indices, map and vector type."""
    has_same_layout = lhs.permutation_map is rhs.permutation_map and lhs.vector_type is rhs.vector_type
    return has_same_layout and all(map(are_equal, lhs.indices, rhs.indices))


def clone_with_fields[OpT: Op](op: OpT, **field_overrides: Any) -> OpT:
    """Return a detached copy of `op` with the fields in `field_overrides` replaced."""
    return type(op)(attributes=op.attributes, **(op.get_field_values() | field_overrides))


def clone_with_axes(
    op: vector.TransferOp, axes: Axes, in_bounds: Sequence[bool], **field_overrides: Any
) -> Op:
    rank = len(field_overrides.get("indices", op.indices))
    return clone_with_fields(
        op, permutation_map=get_permutation_map(rank, axes), in_bounds=list(in_bounds), **field_overrides
    )


def create_read_of_dims(op: vector.TransferOp, builder: VectorBuilder, kept_dims: Sequence[int]) -> Value:
    """Create a copy of the read `op` for only the vector dimensions `kept_dims`, in that order."""
    axes, dims = get_transfer_axes(op), get_vector_dims(op.vector_type)
    vector_type = make_vector_type([dims[dim] for dim in kept_dims], op.vector_type.element_type)
    in_bounds = [op.in_bounds[dim] for dim in kept_dims]
    return builder.value(clone_with_axes(op, [axes[dim] for dim in kept_dims], in_bounds, result=vector_type))


def permute_transfer(op: vector.TransferOp, builder: VectorBuilder, permutation: Sequence[int]) -> bool:
    """Permute the vector dimensions of `op` and compensate with a transpose. Return whether `op` changed."""
    if list(permutation) == sorted(permutation):
        return False
    if isinstance(op, vector.TransferReadOp):
        inverse_permutation = invert_permutation(permutation)
        return builder.replace(
            op, builder.transpose(create_read_of_dims(op, builder, permutation), inverse_permutation)
        )
    axes, in_bounds = (
        [get_transfer_axes(op)[dim] for dim in permutation],
        [op.in_bounds[dim] for dim in permutation],
    )
    new_op = clone_with_axes(op, axes, in_bounds, value_to_store=builder.transpose(op.vector, permutation))
    builder.rewriter.replace_with(op, new_op)
    return True
