"""Ops whose results are updated copies of their init operands."""

from collections.abc import Sequence

from pyopt.ir import Op, OpInterface, Value


class DestinationStyleOpInterface[OpT: Op = Op](OpInterface[OpT], module="shapes", method="get_inits"):
    """An op whose result `i` has the type and run-time shape of init `i`. On memrefs it has no results."""

    def get_inits(self) -> Sequence[Value]:
        """Return the operands that the op updates."""
        raise NotImplementedError


def get_tied_init(value: Value) -> Value | None:
    """Return the init operand of which the result `value` is an updated copy, or `None` if there is none."""
    model = DestinationStyleOpInterface.get(value.op)
    if model is None:
        return None
    init = model.get_inits()[value.index]
    return init if init.type is value.type else None
