"""The interface models that the loops and conditionals of scf and affine share."""

from collections.abc import Sequence

from pyopt.dialects.loop_like import SequentialLoop
from pyopt.interfaces.control_flow import ConstantLookup, LoopLikeOpInterface, RegionEdgeGroup
from pyopt.ir import Block, Op, Value
from pyopt.rewrite import Rewriter


class SequentialLoopModel[LoopT: SequentialLoop](LoopLikeOpInterface[LoopT]):
    def get_iter_args(self) -> Sequence[Value]:
        return self.op.iter_args

    def get_iter_arg(self, index: int) -> Value:
        return self.op.body.arguments[self.op.rank + index]

    def get_inits(self) -> Sequence[Value]:
        return self.op.inits

    def get_yield_op(self) -> Op:
        return self.op.body.terminator

    def add_iter_args(self, inits: Sequence[Value], rewriter: Rewriter) -> Sequence[Value]:
        return self.op.add_iter_args(rewriter, inits)


def get_loop_edge_groups(loop: SequentialLoop) -> list[RegionEdgeGroup]:
    """Return the edges from the inits and the yielded values of `loop` to its iter args and results."""
    first_init_index = len(loop.operands) - len(loop.results)
    predecessors = [(loop, first_init_index), (loop.body.terminator, 0)]
    return [RegionEdgeGroup(predecessors, [(loop.body, 1), (loop, 0)])]


def get_yield_edge_groups(op: Op) -> list[RegionEdgeGroup]:
    """Return the edges from the terminators that exit a region of `op` to the results of `op`."""
    if not op.results:
        return []
    terminators = [block.terminator for block in op.get_child_blocks()]
    yield_name = f"{op.dialect}.yield"
    return [
        RegionEdgeGroup([(exit_op, 0) for exit_op in terminators if exit_op.name == yield_name], [(op, 0)])
    ]


def get_loop_successors(
    loop: SequentialLoop, predecessor: Op, get_constant: ConstantLookup
) -> list[Op | Block]:
    """Return what can run after `predecessor`, given the trip count of `loop` if that is a constant."""
    model = LoopLikeOpInterface.get(loop)
    if (trip_count := model.get_trip_count() if model else None) is None:
        return [loop.body, loop]
    if predecessor is loop:
        return [loop.body] if trip_count else [loop]
    return [loop] if trip_count == 1 else [loop.body, loop]
