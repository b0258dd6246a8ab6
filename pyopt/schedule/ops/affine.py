"""Adapters of the affine transform ops."""

from pyopt.dialects.affine import AffineMinMaxOp
from pyopt.dialects.transform import affine as transform_ops
from pyopt.ir import TransformError, Value, index
from pyopt.schedule import TransformState, applies
from pyopt.transforms.affine.simplify_structures import simplify_min_max_ops


def _get_min_max_ops(handle: Value, state: TransformState) -> list[AffineMinMaxOp]:
    ops = []
    for op in state.ops(handle):
        if not isinstance(op, AffineMinMaxOp):
            raise TransformError(
                f"expected 'target' to hold affine.min or affine.max ops, but got '{op.name}'"
            )
        ops.append(op)
    return ops


@applies(transform_ops.SimplifyBoundedAffineOpsOp)
def _apply_simplify_bounded(
    transform_op: transform_ops.SimplifyBoundedAffineOpsOp, state: TransformState
) -> None:
    target_ops = _get_min_max_ops(transform_op.target, state)
    target_set, ranges = set(target_ops), {}
    for handle, lower_bound, upper_bound in zip(
        transform_op.bounded_values, transform_op.lower_bounds, transform_op.upper_bounds
    ):
        for op in state.ops(handle):
            if op.result_types != [index] or op in target_set:
                raise TransformError(
                    f"expected a bounded op that has one index result and is no target, but got '{op.name}'"
                )
            ranges[op.results[0]] = range(lower_bound, upper_bound)
    simplify_min_max_ops(target_ops, state.rewriter, ranges)


@applies(transform_ops.SimplifyMinMaxAffineOpsOp)
def _apply_simplify_min_max(
    transform_op: transform_ops.SimplifyMinMaxAffineOpsOp, state: TransformState
) -> None:
    if not simplify_min_max_ops(_get_min_max_ops(transform_op.target, state), state.rewriter):
        raise TransformError("expected to simplify an op in 'target', but none can be simplified")
