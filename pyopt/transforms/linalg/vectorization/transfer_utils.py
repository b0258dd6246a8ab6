"""Creates transfers that read or write an entire tensor or memref."""

from collections.abc import Sequence

from pyopt.dialects import vector
from pyopt.dialects.vector.common import Dim, get_vector_dims, make_vector_type
from pyopt.ir import (
    FloatType,
    IndexType,
    IntegerType,
    Shape,
    TransformError,
    Type,
    Value,
    get_element_type_or_self,
    get_shape,
)
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.utils.shapes import get_mixed_sizes
from pyopt.transforms.vector.builder import VectorBuilder


def check_vector_element_type(element_type: Type) -> None:
    if not isinstance(element_type, IntegerType | IndexType | FloatType):
        raise TransformError(f"expected an integer, index or float element type, but got {element_type}")


def resolve_vector_dims(shape: Shape, requested_dims: Sequence[Dim]) -> list[Dim]:
    """Return `requested_dims` after checking that they cover `shape`, or `shape` itself if they are empty."""
    if 0 in shape:
        raise TransformError(f"expected non-empty dimensions, but got the shape {list(shape)}")
    if not requested_dims:
        if None in shape:
            raise TransformError(f"expected 'vector_sizes', because dimension {shape.index(None)} is dynamic")
        return [(size or 0, False) for size in shape]
    if len(requested_dims) != len(shape):
        raise TransformError(f"expected {len(shape)} vector sizes, but got {len(requested_dims)}")
    for (vector_size, _), size in zip(requested_dims, shape):
        if vector_size < (size or 1):
            raise TransformError(f"expected a vector size of at least {size or 1}, but got {vector_size}")
    return list(requested_dims)


def matches_vector_dims(shape: Shape, dims: Sequence[Dim]) -> bool:
    return [(size, False) for size in shape] == list(dims)


def create_zero_indices(builder: VectorBuilder, base: Value) -> list[Value]:
    return [get_or_create_index_value(builder.rewriter, 0)] * len(get_shape(base.type))


def _create_bounds_and_mask(
    builder: VectorBuilder, base: Value, dims: Sequence[Dim], *, mask: bool
) -> tuple[list[bool], Value | None]:
    """Return the `in_bounds` flags and the mask, if any, for a transfer of `dims` on `base`."""
    shape = get_shape(base.type)
    if not mask or matches_vector_dims(shape, dims):
        return [(size, False) == dim for size, dim in zip(shape, dims)], None
    return [True] * len(dims), builder.create_mask(get_mixed_sizes(builder.rewriter, base), dims)


def create_full_read(
    builder: VectorBuilder,
    base: Value,
    dims: Sequence[Dim],
    padding: Value | None = None,
    *,
    mask: bool = True,
) -> Value:
    """Read `base` as a vector of `dims`. Lanes past its end are masked, or out of bounds if `mask` is
    false.
    """
    indices, element_type = create_zero_indices(builder, base), get_element_type_or_self(base.type)
    padding = padding or builder.create_poison(element_type)
    in_bounds, mask_value = _create_bounds_and_mask(builder, base, dims, mask=mask)
    read_op = vector.TransferReadOp.build(
        make_vector_type(dims, element_type), base, indices, padding, in_bounds=in_bounds
    )
    return builder.insert_masked(mask_value, read_op)[0]


def create_full_write(builder: VectorBuilder, value: Value, base: Value, *, mask: bool = True) -> list[Value]:
    """Write the vector `value` to `base` at index zero, and return the results of the write."""
    indices = create_zero_indices(builder, base)
    in_bounds, mask_value = _create_bounds_and_mask(builder, base, get_vector_dims(value.type), mask=mask)
    return builder.insert_masked(
        mask_value, vector.TransferWriteOp.build(value, base, indices, in_bounds=in_bounds)
    )
