"""The range of the induction variable of `scf.for`, which may be unsigned and of any integer type."""

from collections.abc import Sequence

from pyopt.dialects.scf import ForOp
from pyopt.interfaces.int_range import InferIntRangeInterface, IntRange
from pyopt.ir import Value


@InferIntRangeInterface.register(ForOp)
def _infer_induction_range(loop: ForOp, value: Value, operand_ranges: Sequence[IntRange]) -> IntRange | None:
    if value is not loop.induction_variable:
        return None
    lower_range, upper_range = [bound.get_bounds(not loop.unsigned_cmp) for bound in operand_ranges[:2]]
    return IntRange.from_bounds(operand_ranges[0].width, lower_range[0], upper_range[1] - 1)
