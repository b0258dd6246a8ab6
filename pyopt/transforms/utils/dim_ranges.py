"""The integer range model that `memref.dim` and `tensor.dim` share."""

from collections.abc import Sequence

from pyopt.dialects.shaped import DimLike
from pyopt.interfaces.int_range import IntRange, get_type_bounds, unite_ranges
from pyopt.ir import ShapedType, Value, index


def infer_dim_range(op: DimLike, result: Value, operand_ranges: Sequence[IntRange]) -> IntRange | None:
    """Return the union of the sizes of the dimensions that `op` can select."""
    dynamic_size = IntRange.from_bounds(index.width, 0, get_type_bounds(index.width, signed=True)[1])
    if not isinstance(source_type := op.source.type, ShapedType):
        return dynamic_size
    first_dim, last_dim = operand_ranges[1].signed
    return unite_ranges(
        dynamic_size if size is None else IntRange.from_bounds(index.width, size, size)
        for dim, size in enumerate(source_type.shape)
        if first_dim <= dim <= last_dim
    )
