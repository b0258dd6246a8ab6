"""Strided layouts of memref types and result type inference for views. A dynamic value is `None`."""

from collections.abc import Collection, Sequence
from functools import cache

from pyopt.dialects.indexing_utils import drop_indices
from pyopt.dialects.shaped import get_static_sizes, preserves_static_information
from pyopt.ir import (
    AffineBinary,
    AffineConstant,
    AffineDim,
    AffineExpr,
    AffineMap,
    Attribute,
    MemRefType,
    Shape,
    StridedLayout,
    TransformError,
    Type,
    UnrankedMemRefType,
    are_shapes_compatible,
    get_element_type_or_self,
)
from pyopt.ir.constraints import Constraint
lazy from pyopt.dialects.reassociation import Reassociation, infer_collapsed_shape
lazy from pyopt.dialects.slicing import Slice


def _to_static_or_none(number: int) -> int | None:
    """Return `number`, or `None` (dynamic) if its magnitude does not fit in 63 bits."""
    return None if abs(number) >> 63 else number


def _multiply_static(lhs: int | None, rhs: int | None) -> int | None:
    return 0 if 0 in (lhs, rhs) else None if lhs is None or rhs is None else _to_static_or_none(lhs * rhs)


def _add_static(lhs: int | None, rhs: int | None) -> int | None:
    return None if lhs is None or rhs is None else _to_static_or_none(lhs + rhs)


def compute_contiguous_strides(shape: Shape, innermost_stride: int | None = 1) -> list[int | None]:
    strides, stride = [], innermost_stride
    for size in reversed(shape):
        strides.append(stride)
        stride = _multiply_static(stride, size or None)
    return strides[::-1]


@cache
def try_get_strided_layout(memref_type: MemRefType) -> StridedLayout | None:
    """Return the strides and offset of `memref_type`, or `None` if its layout is not strided."""
    layout = memref_type.layout
    if isinstance(layout, StridedLayout):
        return layout
    if layout is None:
        return StridedLayout(compute_contiguous_strides(memref_type.shape))
    if not isinstance(layout, AffineMap) or len(layout.results) != 1:
        return None
    terms: list[int | None] = [0] * (memref_type.rank + 1)
    return StridedLayout(terms[:-1], terms[-1]) if _add_terms(layout.results[0], 1, terms) else None


def _add_terms(expr: AffineExpr, factor: int | None, terms: list[int | None]) -> bool:
    """Add `factor * expr` to `terms` (dim coefficients, then the constant); return whether it is linear."""
    if isinstance(expr, AffineDim):
        terms[expr.position] = _add_static(terms[expr.position], factor)
    elif expr.is_symbolic:
        terms[-1] = _add_static(terms[-1], _multiply_static(factor, _get_constant_value(expr)))
    elif isinstance(expr, AffineBinary) and expr.operator == "+":
        return _add_terms(expr.lhs, factor, terms) and _add_terms(expr.rhs, factor, terms)
    elif isinstance(expr, AffineBinary) and expr.operator == "*":
        scale, scaled_expr = (expr.lhs, expr.rhs) if expr.lhs.is_symbolic else (expr.rhs, expr.lhs)
        return _add_terms(scaled_expr, _multiply_static(factor, _get_constant_value(scale)), terms)
    else:
        return False
    return True


def _get_constant_value(expr: AffineExpr) -> int | None:
    return expr.value if isinstance(expr, AffineConstant) else None


STRIDED_MEMREF = Constraint(
    "a memref with strides", lambda t: isinstance(t, MemRefType) and try_get_strided_layout(t) is not None
)


def get_strided_layout(memref_type: Type) -> StridedLayout:
    """Return the strides and offset of `memref_type`. Raise `TransformError` if it has none."""
    layout = try_get_strided_layout(memref_type) if isinstance(memref_type, MemRefType) else None
    if layout is None:
        raise TransformError(f"expected a memref with a strided layout, but got {memref_type}")
    return layout


def has_identity_layout(memref_type: MemRefType) -> bool:
    return memref_type.layout is None or memref_type.layout is StridedLayout([1])


def with_dynamic_layout(memref_type: MemRefType) -> MemRefType:
    return memref_type.with_layout(StridedLayout([None] * memref_type.rank, None))


def get_memory_space(memref_type: Type) -> Attribute | None:
    assert isinstance(memref_type, MemRefType | UnrankedMemRefType)
    return memref_type.memory_space


def can_cast(source: Type, result: Type) -> bool:
    """Return whether `memref.cast` can convert the type `source` to `result`."""
    if get_element_type_or_self(source) is not get_element_type_or_self(result) or get_memory_space(
        source
    ) is not get_memory_space(result):
        return False
    if not (isinstance(source, MemRefType) and isinstance(result, MemRefType)):
        return type(source) is not type(result)
    if not are_shapes_compatible(source.shape, result.shape):
        return False
    if source.layout is result.layout:
        return True
    source_layout, result_layout = try_get_strided_layout(source), try_get_strided_layout(result)
    if source_layout is None or result_layout is None:
        return False
    unit_dims = [dim for dim, sizes in enumerate(zip(source.shape, result.shape)) if 1 in sizes]
    return are_shapes_compatible(
        *[
            [*drop_indices(layout.strides, unit_dims), layout.offset]
            for layout in (source_layout, result_layout)
        ]
    )


def infer_subview_type(
    source: MemRefType, slice_parameters: Slice, dropped: Collection[int] = ()
) -> MemRefType:
    layout = get_strided_layout(source)
    offset = layout.offset
    for slice_offset, stride in zip(get_static_sizes(slice_parameters.offsets), layout.strides):
        offset = _add_static(offset, _multiply_static(slice_offset, stride))
    strides = map(_multiply_static, layout.strides, get_static_sizes(slice_parameters.strides))
    subview_type = source.with_shape(drop_indices(get_static_sizes(slice_parameters.sizes), dropped))
    return subview_type.with_layout(StridedLayout(drop_indices(strides, dropped), offset))


def has_offset_only_since_17(source: MemRefType, offsets: Shape) -> bool:
    """Return whether the offset into `source` is static only because 0 times a dynamic stride folds to 0."""
    layout = get_strided_layout(source)
    dynamic_offsets = [offset for offset, stride in zip(offsets, layout.strides) if stride is None]
    return layout.offset is not None and None not in offsets and set(dynamic_offsets) == {0}


def infer_expanded_type(source: MemRefType, reassociation: Reassociation, shape: Shape) -> MemRefType:
    if has_identity_layout(source):
        return source.with_shape(shape).with_layout(None)
    layout = get_strided_layout(source)
    strides = [
        inner_stride
        for dim_group, stride in zip(reassociation, layout.strides)
        for inner_stride in compute_contiguous_strides(tuple([shape[dim] for dim in dim_group]), stride)
    ]
    return source.with_shape(shape).with_layout(StridedLayout(strides or [1] * len(shape), layout.offset))


def infer_collapsed_type(
    source: MemRefType, reassociation: Reassociation, *, strict: bool = False
) -> MemRefType | None:
    """Return the type of `source` collapsed by `reassociation`, or `None` if a group is not contiguous.

    With `strict`, also return `None` if contiguity cannot be proven statically.
    """
    result = source.with_shape(infer_collapsed_shape(source.shape, reassociation))
    if has_identity_layout(source):
        return result.with_layout(None)
    layout, shape = get_strided_layout(source), source.shape
    strides = []
    for dim_group in reassociation:
        dims = [dim for dim in dim_group if shape[dim] != 1] or dim_group[:1]
        # A dynamic innermost size may be 1, and then its stride is arbitrary.
        stride = layout.strides[dims[-1]] if shape[dims[-1]] is not None or dims[-1] == dim_group[0] else None
        strides.append(stride)
        expected_strides = compute_contiguous_strides(tuple([shape[dim] for dim in dims]), stride)
        for dim, expected in zip(dims[:-1], expected_strides):
            actual = layout.strides[dim]
            if strict if expected is None or actual is None else expected != actual:
                return None
    return result.with_layout(StridedLayout(strides, layout.offset))


def infer_transposed_type(source: MemRefType, order: Sequence[int]) -> MemRefType:
    layout = get_strided_layout(source)
    strides = StridedLayout([layout.strides[dim] for dim in order], layout.offset)
    return source.with_shape([source.shape[dim] for dim in order]).with_layout(strides)


def is_guaranteed_cast(source_type: Type, target_type: Type) -> bool:
    """Return whether `source_type` casts to `target_type`, and each of its memrefs has the target layout."""
    if not can_cast(source_type, target_type):
        return False
    if not isinstance(source_type, MemRefType) or not isinstance(target_type, MemRefType):
        return True
    if source_type.layout is target_type.layout:
        return True
    actual, expected = try_get_strided_layout(source_type), try_get_strided_layout(target_type)
    # The identity layout derives its dynamic strides from the sizes; other layouts do not guarantee that.
    if actual is None or expected is None or (has_identity_layout(target_type) and None in expected.strides):
        return False
    return preserves_static_information(
        [actual.offset, *actual.strides], [expected.offset, *expected.strides]
    )
