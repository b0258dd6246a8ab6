"""Loop transform ops."""

from pyopt.dialects.transform.base import (
    FUNCTIONAL_TYPE,
    POSITIVE_I64,
    TARGET_FORMAT,
    Consumed,
    ConsumingOp,
    Handle,
    PatternsOp,
    Produced,
    ProducedList,
    RewritingOp,
    TransformOp,
)
from pyopt.dialects.transform.types import make_op_handle_constraint
from pyopt.ir import Flag, ParseError, Property
from pyopt.ir.properties import BOOL, I64, STRING
from pyopt.syntax import Fields


class _FixedResultCountOp(TransformOp):
    """Checks the result count in the parser, so that a legacy op with fewer results is tried next."""

    format = f"$target {FUNCTIONAL_TYPE}"

    @classmethod
    def normalize_parsed_fields(cls, fields: Fields) -> None:
        actual_count, expected_count = len(fields["type(results)"]), len(cls.declaration.results)
        if actual_count != expected_count:
            raise ParseError(
                f"expected '{cls.name}' to have {expected_count} results, but got {actual_count}"
            )


class LoopPeelOp(_FixedResultCountOp, name="transform.loop.peel"):
    """Peel the last partial iteration of each loop, or with `peel_front` its first iteration."""

    target = Consumed(make_op_handle_constraint("scf.for"))
    peel_front = Property(BOOL, default=False)
    fail_if_already_divisible = Property(BOOL, default=False)
    peeled_loop = Produced()
    remainder_loop = Produced()


class LoopOutlineOp(_FixedResultCountOp, name="transform.loop.outline"):
    """Move each loop into a new function `func_name`, and replace it with a call."""

    target = Consumed()
    func_name = Property(STRING)
    function = Produced()
    call = Produced()


class LoopUnrollOp(TransformOp, name="transform.loop.unroll"):
    """Unroll each loop by `factor`."""

    target = Consumed()
    factor = Property(POSITIVE_I64)
    format = TARGET_FORMAT


class LoopPromoteIfOneIterationOp(TransformOp, name="transform.loop.promote_if_one_iteration"):
    """Replace each loop that has exactly one iteration with its body."""

    target = Consumed()
    format = TARGET_FORMAT


class _LoopConversionOp(ConsumingOp):
    transformed = ProducedList()


class ForallToForOp(_LoopConversionOp, name="transform.loop.forall_to_for"):
    """Convert an `scf.forall` to a nest of `scf.for` loops."""


class ForallToParallelOp(_LoopConversionOp, name="transform.loop.forall_to_parallel"):
    """Convert an `scf.forall` to an `scf.parallel`."""


class ParallelForToNestedForsOp(_LoopConversionOp, name="transform.loop.parallel_for_to_nested_fors"):
    """Convert an `scf.parallel` to a nest of `scf.for` loops, and return the outermost."""


class LoopUnrollAndJamOp(TransformOp, name="transform.loop.unroll_and_jam"):
    """Unroll each loop by `factor`, and fuse the copies of its inner loops."""

    target = Consumed()
    factor = Property(POSITIVE_I64)
    format = TARGET_FORMAT


class LoopCoalesceOp(RewritingOp, name="transform.loop.coalesce"):
    """Merge the perfect loop nest at each target into one loop."""


class LoopPipelineOp(TransformOp, name="transform.loop.pipeline"):
    """Software-pipeline each loop, so that a `vector.transfer_read` precedes its use by `read_latency`."""

    target = Consumed(make_op_handle_constraint("scf.for"))
    iteration_interval = Property(I64, default=1)
    read_latency = Property(I64, default=10)
    transformed = Produced()
    format = f"$target {FUNCTIONAL_TYPE}"


class LoopFuseSiblingOp(TransformOp, name="transform.loop.fuse_sibling"):
    """Fuse the loop `target` into the loop `source`, which has the same bounds and is in the same block."""

    target = Consumed()
    source = Consumed()
    fused_loop = Produced()
    format = f"$target `into` $source {FUNCTIONAL_TYPE}"


class TakeAssumedBranchOp(TransformOp, name="transform.scf.take_assumed_branch"):
    """Replace each `scf.if` with the branch that the schedule asserts is always taken."""

    target = Handle()
    take_else_branch = Flag()
    format = f"$target (`take_else_branch` $take_else_branch^)? {FUNCTIONAL_TYPE}"


class HoistLoopInvariantSubsetsOp(TransformOp, name="transform.loop.hoist_loop_invariant_subsets"):
    """Hoist matching pairs of loop-invariant subset extractions and insertions."""

    target = Handle()
    format = TARGET_FORMAT


class ApplyLoopInvariantCodeMotionOp(TransformOp, name="transform.apply_licm"):
    """Hoist side-effect-free loop-invariant ops out of each loop."""

    target = Handle()
    format = f"`to` {TARGET_FORMAT}"


class ApplyForLoopCanonicalizationPatternsOp(
    PatternsOp, name="transform.apply_patterns.scf.for_loop_canonicalization"
):
    """Select the patterns that simplify ops by the bounds and `iter_args` of loops."""
