"""Creates the ops that compute the sizes of tensors and memrefs."""

from collections.abc import Iterable
from functools import cache, reduce
from operator import add, mul

from pyopt.dialects.shaped import DimLike
from pyopt.interfaces.destination_style import get_tied_init
from pyopt.ir import (
    AffineDim,
    AffineSymbol,
    IntOrValue,
    Op,
    ShapedType,
    Type,
    Value,
    get_element_type_or_self,
    get_shape,
    index,
    registry,
)
from pyopt.ir.constraints import TENSOR
from pyopt.rewrite import Rewriter
lazy from pyopt.dialects import tensor
lazy from pyopt.dialects.arith import IndexCastOp
lazy from pyopt.dialects.slicing import Slice
lazy from pyopt.interfaces.shapes import ShapeExpr, ShapeProduct, ShapeSum, ValueDim, get_shape_expr
lazy from pyopt.transforms.affine.builders import get_or_create_index_value, make_composed_affine_apply


@cache
def get_shaped_op_class(shaped_type: Type, mnemonic: str) -> type[Op]:
    """Return the op class `mnemonic` of the tensor or memref dialect, according to `shaped_type`."""
    op_class = registry.find_op(f"{'tensor' if TENSOR.accepts(shaped_type) else 'memref'}.{mnemonic}")
    assert op_class is not None
    return op_class


def create_folded_dim(rewriter: Rewriter, value: Value, dim: int) -> IntOrValue:
    """Return the static size of dimension `dim` of `value`, or else a folded `tensor.dim` or `memref.dim`."""
    if isinstance(value.type, ShapedType) and (size := value.type.shape[dim]) is not None:
        return size
    return rewriter.create_or_fold(
        get_shaped_op_class(value.type, "dim")(value, get_or_create_index_value(rewriter, dim))
    )


def get_mixed_sizes(rewriter: Rewriter, value: Value) -> list[IntOrValue]:
    """Return all sizes of `value`, creating `dim` ops for the dynamic ones."""
    return [create_folded_dim(rewriter, value, dim) for dim in range(len(get_shape(value.type)))]


def create_empty_like(rewriter: Rewriter, value: Value, element_type: Type | None = None) -> Value:
    """Create a `tensor.empty` with the sizes of `value` and, by default, its element type."""
    return rewriter.value(
        tensor.EmptyOp.build(
            get_mixed_sizes(rewriter, value), element_type or get_element_type_or_self(value.type)
        )
    )


def create_cast_if_needed(rewriter: Rewriter, value: Value, target_type: Type) -> Value:
    """Return `value` as `target_type`, creating a `tensor.cast` or `memref.cast` if the types differ."""
    return (
        value
        if value.type is target_type
        else rewriter.value(get_shaped_op_class(target_type, "cast")(value, result=target_type))
    )


def create_index_cast_if_needed(rewriter: Rewriter, value: Value) -> Value:
    """Return the integer `value` as an `index`."""
    return value if value.type is index else rewriter.value(IndexCastOp(value, result=index))


def reify_shape_expr(rewriter: Rewriter, expr: ShapeExpr) -> IntOrValue:
    """Create the ops that compute `expr`, and return its value."""
    if isinstance(expr, ValueDim):
        return create_folded_dim(rewriter, *expr)
    if isinstance(expr, ShapeSum):
        terms = [reify_shape_expr(rewriter, term) for term in expr.terms]
        return make_composed_affine_apply(rewriter, reduce(add, map(AffineDim, range(len(terms)))), terms)
    if isinstance(expr, ShapeProduct):
        factors = [reify_shape_expr(rewriter, factor) for factor in expr.factors]
        return make_composed_affine_apply(
            rewriter, reduce(mul, map(AffineSymbol, range(len(factors)))), factors
        )
    return expr


def reify_result_dim(rewriter: Rewriter, result: Value, dim: int) -> IntOrValue | None:
    """Return size `dim` of the ranked `result` in terms of its op's operands, or `None` if it is unknown."""
    if (size := get_shape(result.type)[dim]) is not None:
        return size
    if (expr := get_shape_expr(result, dim)) is not None:
        return reify_shape_expr(rewriter, expr)
    init = get_tied_init(result)
    return None if init is None else create_folded_dim(rewriter, init, dim)


def reify_or_create_dim(rewriter: Rewriter, result: Value, dim: int) -> IntOrValue:
    """Return size `dim` of `result`, reified if possible. It is an `int` exactly if the type is static."""
    size = reify_result_dim(rewriter, result, dim)
    if size is None:
        return create_folded_dim(rewriter, result, dim)
    return get_or_create_index_value(rewriter, size) if get_shape(result.type)[dim] is None else size


def reify_result_shape(rewriter: Rewriter, result: Value) -> list[IntOrValue]:
    """Return all sizes of `result`, in terms of its op's operands where possible."""
    return [reify_or_create_dim(rewriter, result, dim) for dim in range(len(get_shape(result.type)))]


def resolve_dim(op: DimLike, rewriter: Rewriter) -> bool:
    """Replace `op` by the reified size of its source, and return whether that succeeded."""
    if (dim := op.dimension) is None or (size := reify_result_dim(rewriter, op.source, dim)) is None:
        return False
    rewriter.replace(op, [get_or_create_index_value(rewriter, size)])
    return True


def create_verifiable_slice(
    rewriter: Rewriter,
    base: Value,
    offsets: Iterable[IntOrValue],
    sizes: Iterable[IntOrValue],
    strides: Iterable[IntOrValue] | None = None,
) -> Slice:
    """Return a slice of `base` in which each static offset at or past the end has become an SSA constant.

    An empty slice may start there, but mlir-opt's verifier accepts it only with a dynamic offset.
    """
    verifiable_offsets = [
        get_or_create_index_value(rewriter, offset)
        if isinstance(offset, int) and dim_size is not None and offset >= dim_size
        else offset
        for offset, dim_size in zip(offsets, get_shape(base.type))
    ]
    return Slice.from_lists(verifiable_offsets, sizes, strides)
