"""The interface through which an op states the preconditions that can only be checked at run time."""

from collections.abc import Iterator

from pyopt.ir import Op, OpInterface, Value
from pyopt.rewrite import Rewriter

type RuntimeChecks = Iterator[tuple[Value, str]]
"""Each `i1` condition that must hold, with the message for its violation."""


class RuntimeVerifiableOpInterface[OpT: Op = Op](
    OpInterface[OpT], module="runtime_checks", method="generate_checks"
):
    """An op with preconditions on its operand values."""

    def generate_checks(self, rewriter: Rewriter) -> RuntimeChecks:
        """Build and yield each condition. It is asserted before the next one is built."""
        raise NotImplementedError
