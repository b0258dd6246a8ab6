"""Integer range analysis."""

from collections import Counter
from collections.abc import Sequence

from pyopt.analysis.dataflow.solver import SparseForwardAnalysis
from pyopt.analysis.int_range_arithmetic import infer_affine_map
from pyopt.interfaces.control_flow import LoopLikeOpInterface
from pyopt.interfaces.int_range import InferIntRangeInterface, IntRange, get_range_width, unite_ranges
from pyopt.interfaces.value_bounds import IndexExpr, MinMaxExpr
from pyopt.ir import DenseElementsAttr, IndexType, IntegerAttr, IntegerType, Op, Value, index

_MAX_JOINS = 8
"""The number of times that a range may grow before it is widened to its entire type."""


class IntegerRangeAnalysis(SparseForwardAnalysis[IntRange]):
    """The state of a value is its `IntRange`, whose width is 0 if it is not an integer."""

    def __init__(self, root: Op) -> None:
        self._join_counts: Counter[Value] = Counter()
        super().__init__(root)

    def get_range(self, value: Value) -> IntRange:
        """Return the range of `value`, which is its entire type if it is unreachable or new."""
        return self.states.get(value) or self.get_unknown_state(value)

    def get_unknown_state(self, value: Value) -> IntRange:
        return IntRange.from_width(get_range_width(value.type))

    def join_states(self, value: Value, old_state: IntRange, new_state: IntRange) -> IntRange:
        if (joined_range := old_state.union(new_state)) == old_state:
            return joined_range
        self._join_counts[value] += 1
        return joined_range if self._join_counts[value] <= _MAX_JOINS else self.get_unknown_state(value)

    def get_constant_int(self, value: Value) -> int | None:
        constant = self.get_range(value).constant
        is_scalar = isinstance(value.type, IntegerType | IndexType)
        return IntegerAttr(constant, value.type).value if constant is not None and is_scalar else None

    def infer_results(self, op: Op) -> Sequence[IntRange]:
        return [self._infer_range(op, result) or self.get_unknown_state(result) for result in op.results]

    def infer_argument(self, op: Op, argument: Value) -> IntRange:
        if inferred_range := self._infer_range(op, argument):
            return inferred_range
        loop = LoopLikeOpInterface.get(op)
        loop_ranges = (loop and loop.get_ranges()) or ()
        if argument.index >= len(loop_ranges):
            return self.get_unknown_state(argument)
        lower_bound, upper_bound, _ = loop_ranges[argument.index]
        minimum, maximum = (
            self._evaluate_bound(lower_bound).signed[0],
            self._evaluate_bound(upper_bound).signed[1] - 1,
        )
        return IntRange.from_bounds(index.width, minimum, maximum)

    def _evaluate_bound(self, bound: IndexExpr) -> IntRange:
        if isinstance(bound, int):
            return IntRange.from_bounds(index.width, bound, bound)
        if isinstance(bound, MinMaxExpr):
            return infer_affine_map(
                bound.affine_map, list(map(self._evaluate_bound, bound.operands)), bound.is_max
            )
        return self.get_range(bound) if isinstance(bound, Value) else IntRange.from_width(index.width)

    def _infer_range(self, op: Op, value: Value) -> IntRange | None:
        if not (width := get_range_width(value.type)):
            return None
        if (constant := value.constant) is not None:
            scalars = constant.get_stored_scalars() if isinstance(constant, DenseElementsAttr) else [constant]
            integer_values = {scalar.value for scalar in scalars if isinstance(scalar, IntegerAttr)}
            return unite_ranges(
                IntRange.from_bounds(width, integer_value, integer_value) for integer_value in integer_values
            )
        model = InferIntRangeInterface.get(op)
        return (
            model.infer_range(value, [self.get_range(operand) for operand in op.operands]) if model else None
        )
