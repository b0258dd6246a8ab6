"""Interfaces that determine whether an op without side effects may be moved across control flow."""

from pyopt.ir import Op, OpInterface


class ConditionallySpeculatable[OpT: Op = Op](
    OpInterface[OpT], module="speculation", method="is_speculatable"
):
    """An op that has undefined behavior for some operand values only."""

    def is_speculatable(self) -> bool:
        """Return whether the bounds of the operands prove the op's preconditions.

        Never query the op's own results: their bounds assume that the op has executed.
        """
        raise NotImplementedError


class ConvergentOpInterface[OpT: Op = Op](OpInterface[OpT], module="speculation"):
    """An op that communicates between devices, each of which must execute it equally often."""
