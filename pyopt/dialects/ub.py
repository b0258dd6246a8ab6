"""The ub dialect: undefined behaviour."""

from pyopt.ir import Attribute, Op, OpaqueAttr, Property, Result
from pyopt.ir.properties import ATTRIBUTE
from pyopt.ir.traits import CONSTANT, PURE, SPECULATABLE, TERMINATOR

POISON: Attribute = OpaqueAttr("#ub.poison")
"""The `Value.constant` of a poison value. A fold returns it to produce poison."""


class PoisonOp(Op, name="ub.poison"):
    """Produce a poison value."""

    traits = PURE | SPECULATABLE | CONSTANT
    value = Property(ATTRIBUTE.with_predicate("#ub.poison", lambda value: value is POISON), default=POISON)
    result = Result()
    format = "attr-dict (`<` $value^ `>`)? `:` type($result)"


class UnreachableOp(Op, name="ub.unreachable"):
    """Terminate a block whose execution is undefined behavior."""

    traits = TERMINATOR
    format = "attr-dict"
