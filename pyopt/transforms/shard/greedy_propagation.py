"""Propagates sharding annotations one op at a time, as mlir-opt does."""

from collections.abc import Sequence

from pyopt.dialects import shard
from pyopt.dialects.shard.signatures import get_annotated_sharding
from pyopt.interfaces.sharding import (
    ShardingRule,
)
from pyopt.ir import Op, TensorType, Value
from pyopt.rewrite import Rewriter
from pyopt.transforms.shard.layouts import GridTable, create_annotation
from pyopt.transforms.shard.option_selection import ShardingHint, choose_sharding_option, get_value_sharding
from pyopt.transforms.shard.rules import get_sharding_rule


def annotate_greedily(
    function: Op, grids: GridTable, rewriter: Rewriter, directions: Sequence[str] | None = None
) -> None:
    """Annotate each op in `function` that has an annotated producer or user.

    There is one traversal for each of `directions`, by default "backward" and then "forward".
    """
    pending_rules = {op: rule for op in function.walk_materialized() if (rule := get_sharding_rule(op))}
    for direction in directions or ("backward", "forward"):
        for op in list(pending_rules if direction == "forward" else reversed(pending_rules)):
            if _annotate_op(op, pending_rules[op], grids, rewriter):
                del pending_rules[op]


def _get_annotations(value: Value) -> list[shard.ShardOp]:
    """Return the `shard.shard` users of `value`, with the producer's annotations first."""
    annotations = [user for user, _ in value.uses if isinstance(user, shard.ShardOp)]
    return sorted(annotations, key=lambda op: op.annotate_for_users)


def _get_operand_hint(value: Value) -> ShardingHint | None:
    if isinstance(value.op, shard.ShardOp):
        return ShardingHint(get_annotated_sharding(value.op), value.op.annotate_for_users)
    # Another user may annotate an argument. Check only the first, to keep this constant-time.
    first_user = next(iter(value.uses))[0]
    is_producer_annotation = isinstance(first_user, shard.ShardOp) and not first_user.annotate_for_users
    return (
        ShardingHint(get_annotated_sharding(first_user), False)
        if isinstance(first_user, shard.ShardOp) and is_producer_annotation
        else None
    )


def _get_result_hint(value: Value) -> ShardingHint | None:
    annotations = _get_annotations(value)
    return (
        ShardingHint(get_annotated_sharding(annotations[0]), not annotations[0].annotate_for_users)
        if annotations
        else None
    )


def _annotate_op(op: Op, rule: ShardingRule, grids: GridTable, rewriter: Rewriter) -> bool:
    """Annotate the operands and results of `op`. Return `False` if there is no hint to choose from."""
    operand_hints, result_hints = (
        list(map(_get_operand_hint, op.operands)),
        list(map(_get_result_hint, op.results)),
    )
    if (option := choose_sharding_option(op, rule, operand_hints + result_hints, grids)) is None:
        return False
    before_op, after_op = rewriter.before(op), rewriter.after(op)
    for operand_index, (value, factors, hint) in enumerate(zip(op.operands, rule.operands, operand_hints)):
        operand_sharding = get_value_sharding(option, factors)
        if isinstance(value.type, TensorType) and hint != ShardingHint(operand_sharding, True):
            rewriter.set_operand(
                op,
                operand_index,
                create_annotation(before_op, value, operand_sharding, for_users=True).result,
            )
    for value, factors, hint in zip(op.results, rule.results, result_hints):
        if not (hint and hint.is_required):
            # Reduce a partial result directly to its users' sharding, which may be a reduce-scatter.
            use_hint = hint and option.reduction_axes and not hint.sharding.halo_sizes + hint.sharding.offsets
            sharding = hint.sharding if hint and use_hint else get_value_sharding(option, factors)
            uses = list(value.uses)
            annotated_value = create_annotation(after_op, value, sharding, for_users=False).result
            for user, operand_index in uses:
                rewriter.set_operand(user, operand_index, annotated_value)
    return True
