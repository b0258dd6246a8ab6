"""Keeps the original op as a fallback for dynamic sizes that the vector code does not support."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from pyopt.analysis.value_bounds import are_equal, is_less_or_equal
from pyopt.dialects import arith, vector
from pyopt.dialects.vector.common import Dim
from pyopt.interfaces.shapes import ValueDim
from pyopt.ir import Op, Value, index
from pyopt.ir.traits import CONSTANT
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.utils.shapes import create_folded_dim, reify_or_create_dim
lazy from pyopt.transforms.scf.guards import create_if_for_results, move_into_branch
lazy from pyopt.transforms.utils.conditions import create_conjunction


class SizeLimit(NamedTuple):
    """The condition that the common value of `equal_sizes` is at most `vector_dim`."""

    equal_sizes: Sequence[ValueDim]
    vector_dim: Dim


def find_unproven_limits(sizes: Sequence[Sequence[ValueDim]], vector_dims: Sequence[Dim]) -> list[SizeLimit]:
    """Return the limits that `vector_dims` put on `sizes` and that value bounds analysis cannot prove."""
    return [
        SizeLimit(equal_sizes, vector_dim)
        for equal_sizes, vector_dim in zip(sizes, vector_dims)
        if not any(is_less_or_equal(size, vector_dim[0]) for size in equal_sizes)
    ]


def guard_vector_code(
    op: Op,
    vector_ops: Sequence[Op],
    results: Sequence[Value],
    limits: Sequence[SizeLimit],
    nonempty_dims: Sequence[ValueDim],
    rewriter: Rewriter,
) -> None:
    """Run `vector_ops`, which precede `op` and compute `results`, or else `op`.

    The condition is that all `limits` hold, and that each of `nonempty_dims` has an element.

    %r = scf.if (%size <= 8) { vector_ops; yield results } else { yield op }
    """
    # The leading size computations stay outside, where the condition shares them.
    shared_ops = list(takewhile(_is_size_computation, vector_ops))
    builder = rewriter.before(op)
    conditions = [_build_condition(op, limit, shared_ops, builder) for limit in limits]
    for dim in nonempty_dims:
        size, zero = _build_size(op, [dim], shared_ops, builder), get_or_create_index_value(builder, 0)
        conditions.append(builder.value(arith.CmpIOp(size, zero, predicate="ne")))
    if_op = create_if_for_results(op, create_conjunction(conditions, builder), builder, with_else=True)
    move_into_branch(if_op.then_block, vector_ops[len(shared_ops) :], results, builder)
    move_into_branch(if_op.else_region.entry, [op], op.results, builder)


def _is_size_computation(op: Op) -> bool:
    return bool(op.traits & CONSTANT) or (list(op.result_types) == [index] and op.is_speculatable())


def _build_condition(op: Op, limit: SizeLimit, shared_ops: Sequence[Op], rewriter: Rewriter) -> Value:
    size = _build_size(op, limit.equal_sizes, shared_ops, rewriter)
    vector_size, is_scalable = limit.vector_dim
    lane_count = get_or_create_index_value(rewriter, vector_size)
    if is_scalable:
        lane_count = rewriter.value(arith.MulIOp(rewriter.value(vector.VScaleOp()), lane_count))
    return rewriter.value(arith.CmpIOp(size, lane_count, predicate="sle"))


def _build_size(
    op: Op, equal_sizes: Sequence[ValueDim], shared_ops: Sequence[Op], rewriter: Rewriter
) -> Value:
    """Return a value for one of `equal_sizes`, reusing a result of `shared_ops` if possible."""
    for value in [shared_op.results[0] for shared_op in shared_ops]:
        if value.uses and value.type is index and any(are_equal(value, size) for size in equal_sizes):
            return value
    source, dim = equal_sizes[0]
    return get_or_create_index_value(
        rewriter, (reify_or_create_dim if source.op is op else create_folded_dim)(rewriter, source, dim)
    )
