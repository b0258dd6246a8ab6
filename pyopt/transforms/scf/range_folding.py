"""Folds arithmetic on the induction variable of an `scf.for` into its bounds."""

from pyopt.analysis.value_bounds import is_less_or_equal
from pyopt.dialects import arith
from pyopt.dialects.scf import ForOp
from pyopt.rewrite import Rewriter
from pyopt.transforms.scf.control_flow import has_index_bounds


def fold_into_range(loop: ForOp, rewriter: Rewriter) -> None:
    """While the only use of the induction variable of `loop` shifts or scales it, apply that to the bounds.

        scf.for %i = %lb to %ub step %s { f(%i * 4) }

    becomes

        scf.for %i = %lb * 4 to %ub * 4 step %s * 4 { f(%i) }

    A factor must be provably positive. Integer types are skipped, because their arithmetic may wrap.
    """
    induction_variable, builder = loop.induction_variable, rewriter.before(loop)
    while has_index_bounds(loop) and len(induction_variable.uses) == 1:
        ((user, operand_index),) = induction_variable.uses
        if not isinstance(user, arith.AddIOp | arith.MulIOp):
            return
        invariant_operand, is_scaling = user.operands[1 - operand_index], isinstance(user, arith.MulIOp)
        if loop.contains(invariant_operand) or (is_scaling and not is_less_or_equal(1, invariant_operand)):
            return
        for bound_index, bound in enumerate(loop.operands[: 3 if is_scaling else 2]):
            operands = (invariant_operand, bound) if operand_index else (bound, invariant_operand)
            rewriter.set_operand(loop, bound_index, builder.value(type(user)(*operands)))
        rewriter.replace(user, [induction_variable])
