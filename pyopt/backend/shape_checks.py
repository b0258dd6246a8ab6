"""Asserts that the dynamic sizes of a function's arguments agree where its structured ops need that.

    %0 = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<?x?xf32>) ...

gets, in front of it,

    %equal = arith.cmpi eq, dim(%b, 0), dim(%a, 1)
    cf.assert %equal, "expected dimension 0 of argument #1 to equal dimension 1 of argument #0"
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from pyopt.dialects import cf, func
from pyopt.dialects.affine import AffineApplyOp
from pyopt.dialects.linalg.structured import StructuredOp
from pyopt.dialects.shaped import DimLike
from pyopt.ir import (
    AffineDim,
    AffineExpr,
    AffineMap,
    Op,
    ShapedType,
    TensorType,
    Value,
    fold_to_int_or_value,
    get_shape,
)
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.utils.expressions import Expr
from pyopt.transforms.utils.shapes import create_folded_dim

SHAPE_MESSAGE_PREFIX = "expected dimension "
type _Size = int | tuple[Value, int]
"""A static size, or a dimension of an argument."""


def _get_size(value: Value, dim: int) -> Hashable:
    size = get_shape(value.type)[dim]
    return (value, dim) if size is None else size


def _iter_equal_sizes(op: Op) -> Iterator[tuple[Hashable, Hashable]]:
    """Yield pairs of sizes that must be equal for `op` to be defined."""
    if isinstance(op, StructuredOp):
        for operand, indexing_map in zip(op.operands, op.indexing_maps):
            for dim, expr in enumerate(indexing_map.results):
                if isinstance(expr, AffineDim):
                    yield (op, expr), _get_size(operand, dim)
        same_shapes = list(zip(reversed(op.results), reversed(op.operands)))
    elif op.name == "arith.select" and not isinstance(op.operands[0].type, ShapedType):
        same_shapes = []  # It selects a whole operand, so their sizes may differ.
    elif op.dialect in ("arith", "math", "complex") or op.name in (
        "tensor.cast",
        "memref.cast",
        "memref.copy",
        "linalg.softmax",
    ):
        values = [*op.operands, *op.results]
        values = [value for value in values if isinstance(value.type, ShapedType) and get_shape(value.type)]
        same_shapes = [(values[0], value) for value in values[1:]] if op.name != "arith.constant" else []
    else:
        same_shapes = []
    for first_value, second_value in same_shapes:
        yield from [
            (_get_size(first_value, dim), _get_size(second_value, dim))
            for dim in range(len(get_shape(first_value.type)))
        ]
    if isinstance(op, DimLike) and isinstance(op.source.type, ShapedType):
        if (
            isinstance(dim_index := fold_to_int_or_value(op.index), int)
            and 0 <= dim_index < op.source.type.rank
        ):
            yield op.results[0], _get_size(op.source, dim_index)
    elif op.name == "tensor.empty" and isinstance(result_type := op.results[0].type, TensorType):
        dims = [dim for dim, size in enumerate(result_type.shape) if size is None]
        yield from [((op.results[0], dim), size) for dim, size in zip(dims, op.operands)]


def _iter_compound_subscripts(op: Op) -> Iterator[tuple[Hashable, AffineExpr, list[Hashable]]]:
    """Yield each subscript of `op` such as `d0 + d1`, with its dimension's size and the loop sizes."""
    if isinstance(op, StructuredOp):
        loop_sizes: list[Hashable] = [(op, AffineDim(loop)) for loop in range(op.loop_count)]
        for operand, indexing_map in zip(op.operands, op.indexing_maps):
            for dim, expr in enumerate(indexing_map.results):
                if not isinstance(expr, AffineDim):
                    yield _get_size(operand, dim), expr, loop_sizes


def _describe_size(size: _Size) -> str:
    return str(size) if isinstance(size, int) else f"dimension {size[1]} of argument #{size[0].index}"


def insert_shape_checks(function: func.FuncOp) -> None:
    """Insert the assertions for the ops in the entry block of `function`, which always run."""
    entry_block = function.body.entry
    argument_sizes = {
        (argument, dim)
        for argument in entry_block.arguments
        if isinstance(argument.type, ShapedType)
        for dim, size in enumerate(argument.type.shape)
        if size is None
    }
    # A union-find structure, in which a static size or an argument's size represents its class.
    parents: dict[Hashable, Hashable] = {}

    def find_root(size: Hashable) -> Hashable:
        while size in parents:
            parents[size] = parents.get(parents[size], parents[size])
            size = parents[size]
        return size

    def get_priority(size: Hashable) -> int:
        return 2 if isinstance(size, int) else size in argument_sizes

    for op in entry_block.ops if argument_sizes else ():
        for size_pair in _iter_equal_sizes(op):
            root, child = sorted(map(find_root, size_pair), key=get_priority, reverse=True)
            if root == child or isinstance(child, int):
                continue
            parents[child] = root
            if child in argument_sizes:
                assert isinstance(child, tuple) and isinstance(root, int | tuple)
                _insert_equality_check(Rewriter().before(op), child, root)
        for operand_size, subscript, loop_sizes in _iter_compound_subscripts(op):
            roots: list[Any] = list(map(find_root, [operand_size, *loop_sizes]))
            # A `dim` of another value than an argument would prevent the fusion of its producer.
            if roots[0] in argument_sizes and all(map(get_priority, roots)):
                _insert_bound_check(Rewriter().before(op), roots[0], subscript, roots[1:])


def _create_size(rewriter: Rewriter, size: _Size) -> Expr:
    folded_size = size if isinstance(size, int) else create_folded_dim(rewriter, *size)
    return Expr(get_or_create_index_value(rewriter, folded_size), rewriter.value)


def _insert_equality_check(rewriter: Rewriter, actual: _Size, expected: _Size) -> None:
    is_equal = _create_size(rewriter, actual).compare("eq", _create_size(rewriter, expected))
    message = f"expected {_describe_size(actual)} to equal {_describe_size(expected)}"
    rewriter.insert(cf.AssertOp(is_equal.value, msg=message))


def _insert_bound_check(
    rewriter: Rewriter, size: _Size, subscript: AffineExpr, loop_sizes: Sequence[_Size]
) -> None:
    """Assert that `subscript` is less than `size` in the last iteration, unless one of `loop_sizes` is 0."""
    last_indices = [_create_size(rewriter, loop_size) - 1 for loop_size in loop_sizes]
    operands = [last_index.value for last_index in last_indices]
    apply_op = AffineApplyOp.build(AffineMap(len(operands), 0, [subscript]), operands)
    is_valid = _create_size(rewriter, size).compare("sgt", Expr(rewriter.value(apply_op), rewriter.value))
    for last_index in last_indices:
        is_valid |= last_index.compare("slt", 0)
    message = f"expected {_describe_size(size)} to exceed the subscript {subscript} in each iteration"
    rewriter.insert(cf.AssertOp(is_valid.value, msg=message))
