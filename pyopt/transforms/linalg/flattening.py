"""Collapses an elementwise structured op to one loop."""

import math
from collections.abc import Sequence

from pyopt.dialects import linalg, memref, tensor
from pyopt.dialects.memref.layouts import has_identity_layout, infer_collapsed_type, try_get_strided_layout
from pyopt.ir import (
    AffineDim,
    AffineExpr,
    AffineMap,
    AffineSymbol,
    IntOrValue,
    MemRefType,
    Op,
    TransformError,
    Value,
    get_shape,
)
from pyopt.rewrite import Rewriter
from pyopt.transforms.linalg.body_utils import build_generic_with_body, substitute_indices
from pyopt.transforms.tensor.casts import recreate_op
from pyopt.transforms.utils.shapes import get_mixed_sizes


def delinearize_expr(linear_index: AffineExpr, sizes: Sequence[AffineExpr | int]) -> list[AffineExpr]:
    """Return the indices of the row-major `linear_index` in a shape of `sizes`."""
    indices = []
    for dim in range(1, len(sizes)):
        stride = math.prod(sizes[dim + 1 :], start=sizes[dim])
        indices.append(linear_index // stride)
        linear_index %= stride
    return [*indices, linear_index]


def check_flattenable(op: linalg.StructuredOp) -> str:
    """Return the reason why `flatten_elementwise` fails on `op`, or `""`."""
    if op.reduction_loops or not op.inits:
        return f"expected an elementwise op, but got '{op.name}' with the iterators {list(op.iterator_types)}"
    if op.loop_count <= 1:
        return ""
    for operand_index, (operand, indexing_map) in enumerate(zip(op.operands, op.indexing_maps)):
        if operand_index < len(op.inputs) and not indexing_map.results:
            continue
        if indexing_map is not op.init_maps[0] or not indexing_map.is_permutation:
            return f"expected one permutation map for all operands, but #{operand_index} has {indexing_map}"
        if math.prod([size or 1 for size in get_shape(operand.type)]) >= 2**63:
            return (
                f"expected operand #{operand_index} to have fewer than 2^63 elements, but got {operand.type}"
            )
        if isinstance(operand.type, MemRefType) and not (
            has_identity_layout(operand.type)
            or (
                try_get_strided_layout(operand.type)
                and infer_collapsed_type(operand.type, (tuple(range(op.loop_count)),), strict=True)
            )
        ):
            return f"expected operand #{operand_index} to be contiguous, but got {operand.type}"
    return ""


def flatten_elementwise(op: linalg.StructuredOp, rewriter: Rewriter) -> Op:
    """Replace `op` with an op on 1-D operands, and return that.

    add ins(%a, %b : 4x8)    ->    expand_shape (add ins(collapse_shape %a, collapse_shape %b : 32))
    """
    if failure_reason := check_flattenable(op):
        raise TransformError(failure_reason)
    if op.loop_count <= 1:
        return op
    builder, reassociation = rewriter.before(op), (tuple(range(op.loop_count)),)

    def create_collapse(operand: Value) -> Value:
        dialect = memref if isinstance(operand.type, MemRefType) else tensor
        return builder.value(dialect.CollapseShapeOp.build(operand, reassociation))

    operands = [
        create_collapse(operand) if indexing_map.results else operand
        for operand, indexing_map in zip(op.operands, op.indexing_maps)
    ]
    inits, init_map, index_ops = op.inits, op.init_maps[0], op.get_index_ops()
    sizes: list[IntOrValue] = get_mixed_sizes(builder, inits[0]) if index_ops else []
    new_op: Op
    if isinstance(op, linalg.PointwiseOp | linalg.MapOp):
        result_types = [operands[-1].type] if op.results else []
        new_op = builder.insert(recreate_op(op, result_types, operands))
    else:
        indexing_maps = [AffineMap.projection(1, [0] if each.results else []) for each in op.indexing_maps]
        new_op = builder.insert(build_generic_with_body(op, operands, indexing_maps, ["parallel"]))
    if index_ops:
        indices = delinearize_expr(AffineDim(0), list(map(AffineSymbol, range(len(sizes)))))
        old_loops = [indices[init_map.dim_positions.index(loop)] for loop in range(len(sizes))]
        # A size of 0 must not become a divisor. The body does not run in that case.
        divisors = [1 if size == 0 else size for size in sizes]
        substitute_indices(index_ops, AffineMap(1, len(sizes), old_loops), divisors, builder)
    results = [
        builder.value(
            tensor.ExpandShapeOp(
                result, get_mixed_sizes(builder, init), reassociation=reassociation, result=init.type
            )
        )
        for result, init in zip(new_op.results, inits)
    ]
    rewriter.replace(op, results, replacement_op=new_op)
    return new_op
