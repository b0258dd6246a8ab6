"""The loop and region branch models of scf ops."""

from collections.abc import Sequence

from pyopt.analysis.trip_counts import count_steps
from pyopt.dialects import scf
from pyopt.interfaces.control_flow import (
    ConstantLookup,
    LoopLikeOpInterface,
    RegionBranchOpInterface,
    RegionEdgeGroup,
    RegionSuccessorInterface,
)
from pyopt.ir import Block, Op, Value, fold_to_int_or_value, get_bit_width, index
from pyopt.rewrite import Rewriter
from pyopt.transforms.utils.loop_models import (
    SequentialLoopModel,
    get_loop_edge_groups,
    get_loop_successors,
    get_yield_edge_groups,
)
lazy from pyopt.interfaces.value_bounds import RangeExpr
lazy from pyopt.transforms.scf.guards import wrap_in_zero_trip_check

LoopLikeOpInterface.register(scf.WhileOp)(LoopLikeOpInterface)
RegionBranchOpInterface.register(scf.ForOp)(get_loop_edge_groups)
RegionBranchOpInterface.register(scf.ExecuteRegionOp, scf.IfOp, scf.IndexSwitchOp)(get_yield_edge_groups)


@RegionBranchOpInterface.register(scf.WhileOp)
def get_while_edge_groups(op: scf.WhileOp) -> list[RegionEdgeGroup]:
    return [
        RegionEdgeGroup([(op, 0), (op.yield_op, 0)], [(op.before_block, 0)]),
        RegionEdgeGroup([(op.condition_op, 1)], [(op.after_block, 0), (op, 0)]),
    ]


@LoopLikeOpInterface.register(scf.ForOp)
class ForLoopModel(SequentialLoopModel[scf.ForOp]):
    def get_ranges(self) -> Sequence[RangeExpr] | None:
        loop = self.op
        return [RangeExpr(loop.lower_bound, loop.upper_bound, loop.step)] if has_index_bounds(loop) else None

    def get_trip_count(self) -> int | None:
        span, step = get_constant_span(self.op), get_constant_operand(self.op, self.op.step)
        if span is None:
            return 0 if step is not None and step <= 0 else None
        return count_steps(span, step)

    def create_zero_trip_guard(self, rewriter: Rewriter) -> bool:
        wrap_in_zero_trip_check(self.op, rewriter)
        return True


@LoopLikeOpInterface.register(scf.ParallelOp)
class ParallelLoopModel(LoopLikeOpInterface[scf.ParallelOp | scf.ForallOp]):
    def get_ranges(self) -> Sequence[RangeExpr]:
        return list(map(RangeExpr, self.op.lower_bounds, self.op.upper_bounds, self.op.steps))


@LoopLikeOpInterface.register(scf.ForallOp)
class ForallLoopModel(ParallelLoopModel):
    def get_iter_args(self) -> Sequence[Value]:
        return self.op.iter_args

    def has_shared_outputs(self) -> bool:
        return True


def has_index_bounds(loop: scf.ForOp) -> bool:
    """Return whether the bounds of `loop` are signed `index` values, as affine ops require."""
    return loop.step.type is index and not loop.unsigned_cmp


def get_induction_bit_width(loop: scf.ForOp) -> int:
    return 64 if loop.step.type is index else get_bit_width(loop.step.type)


def get_constant_operand(loop: scf.ForOp, value: Value) -> int | None:
    """Return the bound or step `value` with the signedness of `loop`, or `None` if it is not constant."""
    if not isinstance(constant := fold_to_int_or_value(value), int):
        return None
    if value.type is index and not loop.unsigned_cmp:
        return constant
    modulus = 1 << get_induction_bit_width(loop)
    return constant % modulus if loop.unsigned_cmp else (constant + modulus // 2) % modulus - modulus // 2


def get_constant_span(loop: scf.ForOp) -> int | None:
    """Return the upper bound of `loop` minus its lower bound, or `None` if that is not constant."""
    lower_bound, upper_bound = (
        get_constant_operand(loop, loop.lower_bound),
        get_constant_operand(loop, loop.upper_bound),
    )
    if lower_bound is not None and upper_bound is not None:
        return upper_bound - lower_bound
    if loop.lower_bound is loop.upper_bound:
        return 0
    add_op = loop.upper_bound.op
    if add_op is None or add_op.name != "arith.addi" or loop.lower_bound not in add_op.operands:
        return None
    flags = [flag for value in add_op.properties.values() for flag in value]
    addend = add_op.operands[add_op.operands[0] is loop.lower_bound]
    return get_constant_operand(loop, addend) if ("nuw" if loop.unsigned_cmp else "nsw") in flags else None


RegionSuccessorInterface.register(scf.ForOp)(get_loop_successors)


@RegionSuccessorInterface.register(scf.IfOp, scf.IndexSwitchOp, scf.ExecuteRegionOp)
def get_selected_successors(op: Op, predecessor: Op, get_constant: ConstantLookup) -> Sequence[Op | Block]:
    if predecessor is not op:
        return [op]
    regions = op.regions
    if op.operands and (selector := get_constant(op.operands[0])) is not None:
        regions = [
            op.get_case_region(selector) if isinstance(op, scf.IndexSwitchOp) else regions[not selector]
        ]
    return [region.entry if region.blocks else op for region in regions]


@RegionSuccessorInterface.register(scf.WhileOp)
def get_while_successors(
    op: scf.WhileOp, predecessor: Op, get_constant: ConstantLookup
) -> Sequence[Op | Block]:
    if predecessor is not op.condition_op:
        return [op.before_block]
    if (condition := get_constant(op.condition_op.condition)) is None:
        return [op.after_block, op]
    return [op.after_block] if condition else [op]
