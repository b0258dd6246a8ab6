"""The trip counts of loops. A step that is not positive implies a trip count of zero."""

from itertools import product

from pyopt.interfaces.control_flow import LoopLikeOpInterface
from pyopt.ir import IntOrValue, Op, fold_to_int_or_value
lazy from pyopt.analysis.value_bounds import ValueBoundsConstraintSet


def get_range_length(lower_bound: IntOrValue, upper: IntOrValue, step: IntOrValue) -> int | None:
    """Return the length of the range from `lower_bound` to `upper` by `step`, or `None` if not constant."""
    lower_bound, upper, step = (
        fold_to_int_or_value(lower_bound),
        fold_to_int_or_value(upper),
        fold_to_int_or_value(step),
    )
    if isinstance(lower_bound, int) and isinstance(upper, int):
        return count_steps(upper - lower_bound, step if isinstance(step, int) else None)
    return 0 if lower_bound is upper or (isinstance(step, int) and step <= 0) else None


def count_steps(span: int, step: int | None) -> int | None:
    """Return the length of `range(0, span, step)`, or `None` if it depends on an unknown `step`."""
    if span <= 0 or (step is not None and step <= 0):
        return 0
    return None if step is None else -(-span // step)


def get_trip_count(loop: Op) -> int | None:
    """Return the number of iterations of `loop`, or `None` if it is not a known constant."""
    model = LoopLikeOpInterface.get(loop)
    return model.get_trip_count() if model else None


def has_positive_trip_count(loop: Op) -> bool:
    """Return whether `loop` provably executes at least one iteration."""
    if (model := LoopLikeOpInterface.get(loop)) is None:
        return False
    if (trip_count := model.get_trip_count()) is not None:
        return trip_count > 0
    if (loop_ranges := model.get_ranges()) is None:
        return False
    constraints = ValueBoundsConstraintSet()
    bound_pairs = [
        bound_pair
        for lower_bound, upper_bound, _ in loop_ranges
        for bound_pair in product(
            constraints.get_bound_exprs(lower_bound, is_max=True),
            constraints.get_bound_exprs(upper_bound, is_max=False),
        )
    ]
    return all(
        constraints.is_nonnegative(upper_bound - lower_bound - 1) for lower_bound, upper_bound in bound_pairs
    )
