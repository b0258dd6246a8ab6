"""The base classes and field types that declare transform ops.

class UnrollOp(TransformOp, name="transform.loop.unroll"):
    target = Consumed()
    factor = Property(POSITIVE_I64)
    format = TARGET_FORMAT
"""

from collections.abc import Sequence
from typing import Any, ClassVar

from pyopt.dialects.indexing_utils import is_permutation
from pyopt.dialects.transform.types import OP_HANDLE, PARAMETER
from pyopt.ir import IndexList, Op, Operand, Result, Results, Value
from pyopt.ir.constraints import Constraint
from pyopt.ir.properties import I64

FUNCTIONAL_TYPE = "attr-dict `:` functional-type(operands, results)"
"""The suffix of most assembly formats."""
TARGET_FORMAT = "$target attr-dict `:` type($target)"
POSITIVE_I64 = I64.with_predicate("a positive integer", lambda number: number > 0)


class Handle(Operand):
    """A handle operand that is only read, and stays valid."""

    def __init__(self, constraint: Constraint = OP_HANDLE) -> None:
        super().__init__(constraint)


class Consumed(Handle):
    """A handle operand that the op consumes. This invalidates all handles to its payload."""


class MixedList(IndexList):
    """`[4, %size]`: integers, parameters, and handles to ops that compute an index."""

    def __init__(
        self, static_name: str, constraint: Constraint = OP_HANDLE | PARAMETER, default: Any = ()
    ) -> None:
        super().__init__(static_name, constraint, default=default)


class Produced(Result):
    """A handle result."""

    def __init__(self, constraint: Constraint = OP_HANDLE) -> None:
        super().__init__(constraint)


class ProducedList(Results):
    """A variadic handle result."""

    def __init__(self, constraint: Constraint = OP_HANDLE) -> None:
        super().__init__(constraint)


class TransformOp(Op):
    """The base class of transform ops (`TransformOpInterface`)."""

    edits_payload: ClassVar[bool] = True
    """Whether this op may modify the payload, not counting the transform ops that it applies."""
    allows_duplicate_payload: ClassVar[bool] = False
    """Whether the consumed handles may hold the same payload op more than once."""

    def get_asm_result_names(self) -> Sequence[str | None]:
        """Return the names of the non-empty result fields if the op has several."""
        fields = self.declaration.results
        if len(fields) < 2:
            return super().get_asm_result_names()
        return [field.name for field in fields if field.get_values(self)]

    def get_consumed_handles(self) -> list[Value]:
        """Return the operands that this op invalidates."""
        fields = [field for field in self.declaration.operands if isinstance(field, Consumed)]
        return [value for field in fields for value in field.get_values(self)]

    def check_permutation(self, name: str, permutation: Sequence[int]) -> None:
        """Raise `VerifyError` unless `permutation`, the value of the attribute `name`, is a permutation."""
        if not is_permutation(permutation):
            raise self.error(f"expected '{name}' to be a permutation, but got {list(permutation)}")


class ConsumingOp(TransformOp):
    """A transform op that consumes `target`."""

    target = Consumed()
    format = f"$target {FUNCTIONAL_TYPE}"


class RewritingOp(ConsumingOp):
    """A transform op that consumes `target`, and returns one handle to the ops that replace its payload."""

    transformed = Produced()


class QueryOp(TransformOp):
    """A transform op that does not modify the payload itself."""

    edits_payload = False


class PatternsOp(Op):
    """An op inside `transform.apply_patterns` that selects a set of rewrite patterns."""

    format = "attr-dict"
