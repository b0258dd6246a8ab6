"""The index dialect: arithmetic on `index`, whose width is 32 or 64 bits depending on the target."""

from collections.abc import Sequence
from typing import ClassVar

from pyopt.ir import IntegerAttr, Op, Operand, Property, Result, i1, index
from pyopt.ir.constraints import INTEGER, to_constraint
from pyopt.ir.properties import make_attribute_codec, make_dialect_enum_codec
from pyopt.ir.traits import COMMUTATIVE, CONSTANT, PURE, SPECULATABLE

_PREDICATE = make_dialect_enum_codec("#index<cmp_predicate ", "eq ne slt sle sgt sge ult ule ugt uge")
_INTEGER_ATTR = make_attribute_codec("an integer", IntegerAttr)


class ArithEquivalentOp(Op):
    """Base class of the ops that compute what the arith op `arith_name` computes."""

    traits = PURE | SPECULATABLE
    arith_name: ClassVar[str]


class BinaryOp(ArithEquivalentOp):
    lhs = Operand(index)
    rhs = Operand(index)
    result = Result(index)
    format = "$lhs `,` $rhs attr-dict"


class AssociativeOp(BinaryOp):
    traits = BinaryOp.traits | COMMUTATIVE


class _Division(BinaryOp):
    def is_speculatable(self) -> bool:
        divisor = self.rhs.constant
        return isinstance(divisor, IntegerAttr) and divisor.signed % 2**32 not in (0, 2**32 - 1)


class AddOp(AssociativeOp, name="index.add"):
    """Add two indices."""

    arith_name = "arith.addi"


class SubOp(BinaryOp, name="index.sub"):
    """Subtract `rhs` from `lhs`."""

    arith_name = "arith.subi"


class MulOp(AssociativeOp, name="index.mul"):
    """Multiply two indices."""

    arith_name = "arith.muli"


class DivSOp(_Division, name="index.divs"):
    """Divide signed indices, rounding toward zero."""

    arith_name = "arith.divsi"


class DivUOp(_Division, name="index.divu"):
    """Divide unsigned indices, rounding toward zero."""

    arith_name = "arith.divui"


class CeilDivSOp(_Division, name="index.ceildivs"):
    """Divide signed indices, rounding toward positive infinity."""

    arith_name = "arith.ceildivsi"


class CeilDivUOp(_Division, name="index.ceildivu"):
    """Divide unsigned indices, rounding toward positive infinity."""

    arith_name = "arith.ceildivui"


class FloorDivSOp(_Division, name="index.floordivs"):
    """Divide signed indices, rounding toward negative infinity."""

    arith_name = "arith.floordivsi"


class RemSOp(_Division, name="index.rems"):
    """Compute the remainder of a signed division; it has the sign of `lhs`."""

    arith_name = "arith.remsi"


class RemUOp(_Division, name="index.remu"):
    """Compute the remainder of an unsigned division."""

    arith_name = "arith.remui"


class MaxSOp(AssociativeOp, name="index.maxs"):
    """Compute the maximum of two signed indices."""

    arith_name = "arith.maxsi"


class MaxUOp(AssociativeOp, name="index.maxu"):
    """Compute the maximum of two unsigned indices."""

    arith_name = "arith.maxui"


class MinSOp(AssociativeOp, name="index.mins"):
    """Compute the minimum of two signed indices."""

    arith_name = "arith.minsi"


class MinUOp(AssociativeOp, name="index.minu"):
    """Compute the minimum of two unsigned indices."""

    arith_name = "arith.minui"


class ShlOp(BinaryOp, name="index.shl"):
    """Shift `lhs` left by `rhs` bits."""

    arith_name = "arith.shli"


class ShrSOp(BinaryOp, name="index.shrs"):
    """Shift `lhs` right by `rhs` bits, filling with the sign bit."""

    arith_name = "arith.shrsi"


class ShrUOp(BinaryOp, name="index.shru"):
    """Shift `lhs` right by `rhs` bits, filling with zeros."""

    arith_name = "arith.shrui"


class AndOp(AssociativeOp, name="index.and"):
    """Compute the bitwise AND of two indices."""

    arith_name = "arith.andi"


class OrOp(AssociativeOp, name="index.or"):
    """Compute the bitwise OR of two indices."""

    arith_name = "arith.ori"


class XOrOp(AssociativeOp, name="index.xor"):
    """Compute the bitwise XOR of two indices."""

    arith_name = "arith.xori"


class CmpOp(ArithEquivalentOp, name="index.cmp"):
    """Compare two indices according to `predicate`."""

    arith_name = "arith.cmpi"
    predicate = Property(_PREDICATE, key="pred")
    lhs = Operand(index)
    rhs = Operand(index)
    result = Result(i1)
    format = "$predicate `(` $lhs `,` $rhs `)` attr-dict"


class CastOp(ArithEquivalentOp):
    operand = Operand(INTEGER | to_constraint(index))
    result = Result(INTEGER | to_constraint(index))
    format = "$operand attr-dict `:` type($operand) `to` type($result)"

    def verify(self) -> None:
        if (self.operand.type is index) == (self.result.type is index):
            raise self.error(
                "expected a cast between index and an integer type, "
                f"but got {self.operand.type} to {self.result.type}"
            )


class CastSOp(CastOp, name="index.casts"):
    """Cast between `index` and an integer type, with sign extension."""

    arith_name = "arith.index_cast"


class CastUOp(CastOp, name="index.castu"):
    """Cast between `index` and an integer type, with zero extension."""

    arith_name = "arith.index_castui"


class SizeOfOp(Op, name="index.sizeof"):
    """Produce the bit width of `index` on the target."""

    traits = PURE | SPECULATABLE
    result = Result(index)
    format = "attr-dict"


class ConstantOp(Op, name="index.constant"):
    """Produce the index `value`."""

    traits = PURE | SPECULATABLE | CONSTANT
    value = Property(
        _INTEGER_ATTR.with_predicate("an index", lambda value: value.type is index).with_syntax(
            "INT",
            lambda value, _: value.format_value(),
            lambda number: IntegerAttr(number, index) if -(2**63) <= number < 2**64 else None,
        )
    )
    result = Result(index)
    format = "attr-dict $value"

    def get_asm_result_names(self) -> Sequence[str]:
        return (f"idx{self.value.signed}",)


class BoolConstantOp(Op, name="index.bool.constant"):
    """Produce the boolean `value`."""

    traits = PURE | SPECULATABLE | CONSTANT
    value = Property(
        _INTEGER_ATTR.with_predicate("a boolean", lambda value: value.type is i1).with_syntax(
            "boolean", lambda value, _: value.format_value(), lambda flag: IntegerAttr(flag, i1)
        )
    )
    result = Result(i1)
    format = "attr-dict $value"

    def get_asm_result_names(self) -> Sequence[str]:
        return (self.value.format_value(),)
