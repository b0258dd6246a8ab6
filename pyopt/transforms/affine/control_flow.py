"""The loop and region branch models of affine ops."""

from collections.abc import Sequence

from pyopt.analysis.affine_compose import MapBuilder, compose_map_and_operands
from pyopt.analysis.affine_simplify import simplify_expr
from pyopt.dialects import affine
from pyopt.interfaces.control_flow import (
    ConstantLookup,
    LoopLikeOpInterface,
    RegionBranchOpInterface,
    RegionSuccessorInterface,
)
from pyopt.ir import AffineConstant, Block, Op
from pyopt.transforms.utils.loop_models import (
    SequentialLoopModel,
    get_loop_edge_groups,
    get_loop_successors,
    get_yield_edge_groups,
)
lazy from pyopt.analysis.trip_counts import count_steps
lazy from pyopt.interfaces.value_bounds import MinMaxExpr, RangeExpr

LoopLikeOpInterface.register(affine.AffineParallelOp)(LoopLikeOpInterface)
RegionBranchOpInterface.register(affine.AffineForOp)(get_loop_edge_groups)
RegionBranchOpInterface.register(affine.AffineIfOp)(get_yield_edge_groups)
RegionSuccessorInterface.register(affine.AffineForOp)(get_loop_successors)


@RegionSuccessorInterface.register(affine.AffineIfOp)
def get_if_successors(op: Op, predecessor: Op, get_constant: ConstantLookup) -> Sequence[Op | Block]:
    return [region.entry if region.blocks else op for region in op.regions] if predecessor is op else [op]


@LoopLikeOpInterface.register(affine.AffineForOp)
class AffineForLoopModel(SequentialLoopModel[affine.AffineForOp]):
    def get_ranges(self) -> Sequence[RangeExpr]:
        return [RangeExpr(MinMaxExpr(*self.op.lower, is_max=True), MinMaxExpr(*self.op.upper), self.op.step)]

    def get_trip_count(self) -> int | None:
        match self.op.lower_bound_map.results, self.op.upper_bound_map.results:
            case [AffineConstant() as lower], [AffineConstant() as upper]:
                return count_steps(upper.value - lower.value, self.op.step)
        builder = MapBuilder()
        lower_bounds, upper_bounds = builder.add_map(*self.op.lower), builder.add_map(*self.op.upper)
        spans = [
            simplify_expr(upper_bound - lower_bound)
            for upper_bound in upper_bounds
            for lower_bound in lower_bounds
        ]
        span_map, _ = compose_map_and_operands(*builder.build_value_map(spans))
        constants = [span.value for span in span_map.results if isinstance(span, AffineConstant)]
        return count_steps(min(constants), self.op.step) if len(constants) == len(spans) else None
