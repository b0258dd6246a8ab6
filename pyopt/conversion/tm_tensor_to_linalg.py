"""Decomposes `tm_tensor.attention` into structured ops."""

import math
from collections.abc import Callable, Sequence

from pyopt.dialects import arith, linalg, tensor, tm_tensor
from pyopt.ir import (
    AffineMap,
    IntOrValue,
    Type,
    Value,
    f32,
    get_bit_width,
    get_element_type_or_self,
    i1,
    i64,
)
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.utils.expressions import Expr, wrap_values
from pyopt.transforms.utils.shapes import get_mixed_sizes


def decompose_attention(op: tm_tensor.AttentionOp, rewriter: Rewriter) -> Value:
    """Create the following ops, which compute in at least `f32`, and return the result that replaces `op`.

    logits = scale * (query @ transpose(key)) + mask
    weights = exp(logits - reduce maximumf (logits))
    result = (weights @ value) / reduce addf (weights)
    """
    query, key, value, *masks = op.inputs
    element_type = get_element_type_or_self(query.type)
    wide_type = element_type if get_bit_width(element_type) >= 32 else f32
    batch_size, query_count, feature_count = get_mixed_sizes(rewriter, query)
    _, key_count, value_size = get_mixed_sizes(rewriter, value)
    sizes = {"b": batch_size, "m": query_count, "n": key_count, "v": value_size}
    scale = _create_scale(op, feature_count, wide_type, rewriter)

    def create_tensor(
        equation: str, inputs: Sequence[Value], compute: Callable[..., Expr], initial: float | None = None
    ) -> Value:
        result_sizes = [sizes[dim] for dim in equation.partition("->")[2]]
        init = rewriter.value(tensor.EmptyOp.build(result_sizes, wide_type))
        if initial is not None:
            initial_value = rewriter.value(arith.ConstantOp.build(initial, wide_type))
            init = rewriter.value(linalg.FillOp([initial_value], [init]))
        return _create_generic(equation, inputs, init, compute, rewriter)

    def accumulate_product(lhs: Expr, rhs: Expr, total: Expr) -> Expr:
        return total + lhs.resize_float(wide_type) * rhs.resize_float(wide_type)

    def compute_logit(score: Expr, *others: Expr) -> Expr:
        logit = score * Expr(scale, score.insert)
        if not masks:
            return logit
        if (mask := others[0]).element_type is i1:
            return logit + mask.select(logit.create_constant(0.0), -math.inf)
        return logit + mask.resize_float(wide_type)

    def compute_weight(logit: Expr, maximum: Expr, _: Expr) -> Expr:
        # An entirely masked row gets weights of 0, instead of NaN.
        return (logit - maximum.compare("oeq", -math.inf).select(0.0, maximum)).apply("math.exp")

    def normalize(total: Expr, weight_sum: Expr, _: Expr) -> Expr:
        return (total / weight_sum.compare("oeq", 0.0).select(1.0, weight_sum)).resize_float(element_type)

    scores = create_tensor("bmk,bnk->bmn", [query, key], accumulate_product, 0.0)
    logits = create_tensor("bmn,bmn->bmn" if masks else "bmn->bmn", [scores, *masks], compute_logit)
    maxima = create_tensor(
        "bmn->bm", [logits], lambda logit, maximum: logit.apply("arith.maximumf", maximum), -math.inf
    )
    weights = create_tensor("bmn,bm->bmn", [logits, maxima], compute_weight)
    weight_sums = create_tensor("bmn->bm", [weights], lambda weight, total: weight + total, 0.0)
    totals = create_tensor("bmn,bnv->bmv", [weights, value], accumulate_product, 0.0)
    return _create_generic("bmv,bm->bmv", [totals, weight_sums], op.inits[0], normalize, rewriter)


def _create_scale(
    op: tm_tensor.AttentionOp, feature_count: IntOrValue, scale_type: Type, rewriter: Rewriter
) -> Value:
    if op.scale is not None:
        return rewriter.value(arith.ConstantOp.build(op.scale.value, scale_type))
    count = Expr(get_or_create_index_value(rewriter, feature_count), rewriter.create_or_fold)
    root = (
        count.apply("arith.index_cast", result=i64)
        .apply("arith.sitofp", result=scale_type)
        .apply("math.sqrt")
    )
    return (root.create_constant(1.0) / root).value


def _create_generic(
    equation: str, inputs: Sequence[Value], init: Value, compute: Callable[..., Expr], rewriter: Rewriter
) -> Value:
    """Create a `linalg.generic` that is indexed as the einsum `equation`, and whose body is `compute`."""
    input_dims, _, result_dims = equation.partition("->")
    loops = list(dict.fromkeys(result_dims + input_dims.replace(",", "")))
    return rewriter.value(
        linalg.GenericOp.build(
            inputs,
            [init],
            [
                AffineMap.projection(len(loops), list(map(loops.index, dims)))
                for dims in (*input_dims.split(","), result_dims)
            ],
            [linalg.PARALLEL if loop in result_dims else linalg.REDUCTION for loop in loops],
            lambda body, arguments: [compute(*wrap_values(arguments, body.value)).value],
        )
    )
