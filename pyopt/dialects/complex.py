"""The complex dialect: arithmetic on scalars of type `complex<T>`, where `T` is a float type."""

from collections.abc import Sequence
from typing import Self

from pyopt.dialects.arith import FASTMATH, FASTMATH_CLAUSE, NO_FLAGS
from pyopt.ir import (
    Attribute,
    ComplexType,
    FloatType,
    IntegerType,
    Op,
    Operand,
    ParseError,
    Property,
    Result,
    ScalarAttr,
    Type,
    get_bit_width,
    i1,
)
from pyopt.ir.constraints import FLOAT, SIGNLESS_INTEGER, Constraint
from pyopt.ir.interning import AsmFormatter
from pyopt.ir.properties import ARRAY
from pyopt.ir.traits import CONSTANT, PURE, SPECULATABLE
from pyopt.syntax import builds, register_dialect_syntax
from pyopt.syntax.attribute_rules import build_number_attribute

COMPLEX = Constraint(
    "a complex type with float elements",
    lambda value_type: isinstance(value_type, ComplexType) and isinstance(value_type.element_type, FloatType),
)


def get_part_type(value_type: Type) -> Type:
    """Return the element type of a complex `value_type`, or else `value_type`."""
    return value_type.element_type if isinstance(value_type, ComplexType) else value_type


class NumberAttr(Attribute):
    """A complex number with float parts: `#complex.number<:f32 1.0, 2.0> : complex<f32>`."""

    __match_args__ = ("real", "imaginary")
    real: ScalarAttr
    imaginary: ScalarAttr

    def __new__(cls, real: ScalarAttr, imaginary: ScalarAttr) -> Self:
        return cls.intern(real, imaginary)

    def format_asm(self, nested: AsmFormatter) -> str:
        part_type, parts_text = self.real.type, f"{self.real.format_value()}, {self.imaginary.format_value()}"
        return f"#complex.number<:{part_type} {parts_text}> : complex<{part_type}>"


register_dialect_syntax("#complex.number", "complex_number")


@builds("complex_number")
def _build_number(part_type: Type, real: object, imaginary: object, number_type: Type | None) -> NumberAttr:
    if not isinstance(part_type, FloatType) or number_type not in (None, ComplexType(part_type)):
        raise ParseError(
            f"expected a float type and the complex type of it, but got {part_type} and {number_type}"
        )
    return NumberAttr(build_number_attribute(real, part_type), build_number_attribute(imaginary, part_type))


class ComplexOp(Op):
    traits = PURE | SPECULATABLE


class FastMathOp(ComplexOp):
    fastmath = Property(FASTMATH, default=NO_FLAGS)


class _UnaryOp(FastMathOp):
    operand = Operand(COMPLEX)
    result = Result(COMPLEX, like="operand")
    format = f"$operand {FASTMATH_CLAUSE} attr-dict `:` type($operand)"


class _FloatResultOp(_UnaryOp):
    result = Result(FLOAT, like="operand", via=get_part_type)


class _BinaryOp(FastMathOp):
    lhs = Operand(COMPLEX)
    rhs = Operand(COMPLEX, like="lhs")
    result = Result(COMPLEX, like="lhs")
    format = f"$lhs `,` $rhs {FASTMATH_CLAUSE} attr-dict `:` type($result)"


class _Comparison(ComplexOp):
    lhs = Operand(COMPLEX)
    rhs = Operand(COMPLEX, like="lhs")
    result = Result(i1)
    format = "$lhs `,` $rhs attr-dict `:` type($lhs)"


class AbsOp(_FloatResultOp, name="complex.abs"):
    """Compute the magnitude."""


class AngleOp(_FloatResultOp, name="complex.angle"):
    """Compute the argument, in [-pi, pi]."""


class ReOp(_FloatResultOp, name="complex.re"):
    """Extract the real part."""


class ImOp(_FloatResultOp, name="complex.im"):
    """Extract the imaginary part."""


class ConjOp(_UnaryOp, name="complex.conj"):
    """Negate the imaginary part."""


class CosOp(_UnaryOp, name="complex.cos"):
    """Compute the cosine."""


class ExpOp(_UnaryOp, name="complex.exp"):
    """Compute the base-e exponential."""


class Expm1Op(_UnaryOp, name="complex.expm1"):
    """Compute `exp(operand) - 1`."""


class LogOp(_UnaryOp, name="complex.log"):
    """Compute the principal natural logarithm."""


class Log1pOp(_UnaryOp, name="complex.log1p"):
    """Compute `log(1 + operand)`."""


class NegOp(_UnaryOp, name="complex.neg"):
    """Negate both parts."""


class RsqrtOp(_UnaryOp, name="complex.rsqrt"):
    """Compute the reciprocal of the square root."""


class SignOp(_UnaryOp, name="complex.sign"):
    """Compute `operand / abs(operand)`; a zero is unchanged."""


class SinOp(_UnaryOp, name="complex.sin"):
    """Compute the sine."""


class SqrtOp(_UnaryOp, name="complex.sqrt"):
    """Compute the principal square root."""


class TanOp(_UnaryOp, name="complex.tan"):
    """Compute the tangent."""


class TanhOp(_UnaryOp, name="complex.tanh"):
    """Compute the hyperbolic tangent."""


class AddOp(_BinaryOp, name="complex.add"):
    """Add two complex numbers."""


class SubOp(_BinaryOp, name="complex.sub"):
    """Subtract `rhs` from `lhs`."""


class MulOp(_BinaryOp, name="complex.mul"):
    """Multiply two complex numbers."""


class DivOp(_BinaryOp, name="complex.div"):
    """Divide `lhs` by `rhs`."""


class PowOp(_BinaryOp, name="complex.pow"):
    """Compute `exp(rhs * log(lhs))`."""


class Atan2Op(_BinaryOp, name="complex.atan2"):
    """Compute `-i * log((rhs + i * lhs) / sqrt(lhs**2 + rhs**2))`."""


class EqualOp(_Comparison, name="complex.eq"):
    """Test whether both parts are equal."""


class NotEqualOp(_Comparison, name="complex.neq"):
    """Test whether a part differs or is NaN."""


class PowiOp(FastMathOp, name="complex.powi"):
    """Raise `lhs` to the signed integer power `rhs`."""

    lhs = Operand(COMPLEX)
    rhs = Operand(SIGNLESS_INTEGER)
    result = Result(COMPLEX, like="lhs")
    format = f"$lhs `,` $rhs {FASTMATH_CLAUSE} attr-dict `:` type($result) `,` type($rhs)"


class CreateOp(ComplexOp, name="complex.create"):
    """Create a complex number from its parts."""

    real = Operand(FLOAT, like="result", via=get_part_type)
    imaginary = Operand(FLOAT, like="result", via=get_part_type)
    result = Result(COMPLEX)
    format = "$real `,` $imaginary attr-dict `:` type($result)"


class ConstantOp(ComplexOp, name="complex.constant"):
    """Produce the complex number whose real and imaginary parts are the elements of `value`."""

    traits = ComplexOp.traits | CONSTANT
    value = Property(ARRAY)
    result = Result(Constraint("a complex type", lambda value_type: isinstance(value_type, ComplexType)))
    format = "$value attr-dict `:` type($result)"

    def get_asm_result_names(self) -> Sequence[str]:
        return ("cst",)

    def verify(self) -> None:
        part_type, parts = get_part_type(self.result.type), self.value.elements
        if len(parts) != 2 or not all(
            isinstance(part, ScalarAttr) and part.type is part_type for part in parts
        ):
            raise self.error(
                f"expected 'value' to hold two numbers of type {part_type}, but got {self.value}"
            )


class BitcastOp(ComplexOp, name="complex.bitcast"):
    """Cast the bits of a complex number to or from an integer or float. The real part is the low half."""

    operand = Operand()
    result = Result()
    format = "$operand attr-dict `:` type($operand) `to` type($result)"

    def verify(self) -> None:
        source, target = self.operand.type, self.result.type
        if source is target:
            return
        complex_type, scalar_type = (source, target) if isinstance(source, ComplexType) else (target, source)
        if not (
            isinstance(complex_type, ComplexType)
            and isinstance(scalar_type, IntegerType | FloatType)
            and 2 * get_bit_width(complex_type.element_type) == scalar_type.width
        ):
            raise self.error(
                "expected a cast between a complex type and an integer or float of equal bit width, "
                f"but got {source} to {target}"
            )
