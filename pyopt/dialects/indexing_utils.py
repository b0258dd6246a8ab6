"""Utilities for permutations, shapes, indexing maps, iterator types, and lists of indices."""

import math
from collections.abc import Iterable, Sequence

from pyopt.ir import AffineConstant, AffineDim, AffineExpr, AffineMap, IntOrValue
from pyopt.ir.attributes import StringAttr
from pyopt.ir.interning import Attribute
from pyopt.ir.properties import PropertyCodec, format_integer_list, make_array_codec, make_dialect_enum_codec


def is_permutation(order: Sequence[int], count: int | None = None) -> bool:
    """Return whether `order` is a permutation of `range(count)`. `count` defaults to `len(order)`."""
    return sorted(order) == list(range(len(order) if count is None else count))


def invert_permutation(permutation: Sequence[int]) -> list[int]:
    """Return the inverse of `permutation`: `[2, 0, 1]` for `[1, 2, 0]`."""
    return sorted(range(len(permutation)), key=permutation.__getitem__)


def drop_indices[T](elements: Iterable[T], dropped_indices: Iterable[int]) -> list[T]:
    """Return `elements` without the entries at `dropped_indices`."""
    dropped_set = set(dropped_indices)
    return [element for i, element in enumerate(elements) if i not in dropped_set]


def get_static_indices(indices: Sequence[IntOrValue]) -> list[int] | None:
    """Return `indices` if all are static and non-negative, else `None`."""
    static_indices = [element for element in indices if isinstance(element, int) and element >= 0]
    return static_indices if len(static_indices) == len(indices) else None


def get_indexing_loops(indexing_map: AffineMap) -> list[int]:
    """Return the position of each result of `indexing_map` that is a dimension."""
    return [loop for loop in indexing_map.dim_positions if loop is not None]


def match_window_expr(expr: AffineExpr, loops: Sequence[int], loop_count: int) -> tuple[int, int] | None:
    """Return `(stride, dilation)` if `expr` is `loops[0] * stride + loops[1] * dilation`, else `None`."""
    factors = [expr.replace([int(dim == loop) for dim in range(loop_count)]) for loop in loops]
    steps = [factor.value for factor in factors if isinstance(factor, AffineConstant) and factor.value > 0]
    if len(steps) != 2:
        return None
    output_term, window_term = [AffineDim(loop) * step for loop, step in zip(loops, steps)]
    return (steps[0], steps[1]) if expr in (output_term + window_term, window_term + output_term) else None


def format_shape(shape: Iterable[int | None]) -> str:
    """Return `shape` for a message: `[4, ?]`."""
    return format_integer_list(["?" if size is None else size for size in shape])


def compute_static_product(sizes: Iterable[int | None]) -> int | None:
    """Return the product of `sizes`, or `None` if one is dynamic."""
    factors = list(sizes)
    return None if None in factors else math.prod([size for size in factors if size is not None])


def make_iterator_types_codec(prefix: str) -> PropertyCodec[tuple[str, ...]]:
    """Return the codec of `iterator_types`, whose entries are strings or enum attributes with `prefix`."""
    enum = make_dialect_enum_codec(prefix, "parallel reduction")

    def decode(entry: Attribute) -> str | None:
        return enum.from_syntax(entry.value) if isinstance(entry, StringAttr) else enum.decode(entry)

    return make_array_codec(PropertyCodec(enum.description, decode, enum.encode))
