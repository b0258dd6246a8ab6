"""The math dialect."""

from pyopt.dialects.arith import (
    BOOL_LIKE,
    FASTMATH_CLAUSE,
    FLOAT_LIKE,
    INTEGER_LIKE,
    FastMathOp,
    FloatBinaryOp,
    FloatUnaryOp,
    IntegerBinaryOp,
    ScalarOp,
    get_i1_same_shape,
)
from pyopt.ir import Operand, Result
from pyopt.ir.traits import ELEMENTWISE, PURE


class _IntegerUnary(ScalarOp):
    operand = Operand(INTEGER_LIKE)
    result = Result(INTEGER_LIKE, like="operand")
    format = "$operand attr-dict `:` type($result)"


class _Classification(FastMathOp):
    operand = Operand(FLOAT_LIKE)
    result = Result(BOOL_LIKE, like="operand", via=get_i1_same_shape)
    format = f"$operand {FASTMATH_CLAUSE} attr-dict `:` type($operand)"


class AbsFOp(FloatUnaryOp, name="math.absf"):
    """Compute the absolute value of a float."""


class AcosOp(FloatUnaryOp, name="math.acos"):
    """Compute the arccosine."""


class AcoshOp(FloatUnaryOp, name="math.acosh"):
    """Compute the inverse hyperbolic cosine."""


class AsinOp(FloatUnaryOp, name="math.asin"):
    """Compute the arcsine."""


class AsinhOp(FloatUnaryOp, name="math.asinh"):
    """Compute the inverse hyperbolic sine."""


class AtanOp(FloatUnaryOp, name="math.atan"):
    """Compute the arctangent."""


class AtanhOp(FloatUnaryOp, name="math.atanh"):
    """Compute the inverse hyperbolic tangent."""


class CbrtOp(FloatUnaryOp, name="math.cbrt"):
    """Compute the cube root."""


class CeilOp(FloatUnaryOp, name="math.ceil"):
    """Round toward positive infinity."""


class CosOp(FloatUnaryOp, name="math.cos"):
    """Compute the cosine."""


class CoshOp(FloatUnaryOp, name="math.cosh"):
    """Compute the hyperbolic cosine."""


class ErfOp(FloatUnaryOp, name="math.erf"):
    """Compute the error function."""


class ErfcOp(FloatUnaryOp, name="math.erfc"):
    """Compute the complementary error function."""


class ExpOp(FloatUnaryOp, name="math.exp"):
    """Compute the base-e exponential."""


class Exp2Op(FloatUnaryOp, name="math.exp2"):
    """Compute the base-2 exponential."""


class ExpM1Op(FloatUnaryOp, name="math.expm1"):
    """Compute `exp(operand) - 1`."""


class FloorOp(FloatUnaryOp, name="math.floor"):
    """Round toward negative infinity."""


class LogOp(FloatUnaryOp, name="math.log"):
    """Compute the natural logarithm."""


class Log10Op(FloatUnaryOp, name="math.log10"):
    """Compute the base-10 logarithm."""


class Log1pOp(FloatUnaryOp, name="math.log1p"):
    """Compute `log(1 + operand)`."""


class Log2Op(FloatUnaryOp, name="math.log2"):
    """Compute the base-2 logarithm."""


class RoundOp(FloatUnaryOp, name="math.round"):
    """Round to the nearest integer, with ties away from zero."""


class RoundEvenOp(FloatUnaryOp, name="math.roundeven"):
    """Round to the nearest integer, with ties to even."""


class RsqrtOp(FloatUnaryOp, name="math.rsqrt"):
    """Compute the reciprocal of the square root."""


class SinOp(FloatUnaryOp, name="math.sin"):
    """Compute the sine."""


class SinhOp(FloatUnaryOp, name="math.sinh"):
    """Compute the hyperbolic sine."""


class SqrtOp(FloatUnaryOp, name="math.sqrt"):
    """Compute the square root."""


class TanOp(FloatUnaryOp, name="math.tan"):
    """Compute the tangent."""


class TanhOp(FloatUnaryOp, name="math.tanh"):
    """Compute the hyperbolic tangent."""


class TruncOp(FloatUnaryOp, name="math.trunc"):
    """Round toward zero."""


class Atan2Op(FloatBinaryOp, name="math.atan2"):
    """Compute the four-quadrant arctangent of `lhs / rhs`."""


class CopySignOp(FloatBinaryOp, name="math.copysign"):
    """Combine the magnitude of `lhs` with the sign of `rhs`."""


class PowFOp(FloatBinaryOp, name="math.powf"):
    """Raise the float `lhs` to the float power `rhs`."""


class IsFiniteOp(_Classification, name="math.isfinite"):
    """Test whether a float is finite."""


class IsInfOp(_Classification, name="math.isinf"):
    """Test whether a float is infinite."""


class IsNaNOp(_Classification, name="math.isnan"):
    """Test whether a float is NaN."""


class IsNormalOp(_Classification, name="math.isnormal"):
    """Test whether a float is normal: not zero, subnormal, infinite or NaN."""


class AbsIOp(_IntegerUnary, name="math.absi"):
    """Compute the absolute value of an integer."""


class CountLeadingZerosOp(_IntegerUnary, name="math.ctlz"):
    """Count the leading zero bits of an integer."""


class CountTrailingZerosOp(_IntegerUnary, name="math.cttz"):
    """Count the trailing zero bits of an integer."""


class CtPopOp(_IntegerUnary, name="math.ctpop"):
    """Count the set bits of an integer."""


class IPowIOp(IntegerBinaryOp, name="math.ipowi"):
    """Raise the signed integer `lhs` to the power `rhs`."""

    # Zero to a negative power divides by zero.
    traits = PURE | ELEMENTWISE


class FmaOp(FastMathOp, name="math.fma"):
    """Compute a fused multiply-add, with a single rounding."""

    a = Operand(FLOAT_LIKE)
    b = Operand(FLOAT_LIKE, like="a")
    c = Operand(FLOAT_LIKE, like="a")
    result = Result(FLOAT_LIKE, like="a")
    format = f"$a `,` $b `,` $c {FASTMATH_CLAUSE} attr-dict `:` type($result)"


class ClampFOp(FastMathOp, name="math.clampf"):
    """Clamp a float to a closed range."""

    value = Operand(FLOAT_LIKE)
    min = Operand(FLOAT_LIKE, like="value")
    max = Operand(FLOAT_LIKE, like="value")
    result = Result(FLOAT_LIKE, like="value")
    format = f"$value `to` ` ` `[` $min `,` $max `]` {FASTMATH_CLAUSE} attr-dict `:` type($result)"


class SincosOp(FastMathOp, name="math.sincos"):
    """Compute both the sine and the cosine."""

    operand = Operand(FLOAT_LIKE)
    sin = Result(FLOAT_LIKE, like="operand")
    cos = Result(FLOAT_LIKE, like="operand")
    format = f"$operand {FASTMATH_CLAUSE} attr-dict `:` type($operand)"

    def get_asm_result_names(self) -> tuple[str, ...]:
        return "sin", "cos"


class FPowIOp(FastMathOp, name="math.fpowi"):
    """Raise the float `lhs` to the signed integer power `rhs`."""

    lhs = Operand(FLOAT_LIKE)
    rhs = Operand(INTEGER_LIKE)
    result = Result(FLOAT_LIKE, like="lhs")
    format = f"$lhs `,` $rhs {FASTMATH_CLAUSE} attr-dict `:` type($lhs) `,` type($rhs)"

    def verify(self) -> None:
        if type(get_i1_same_shape(self.lhs.type)) is not type(get_i1_same_shape(self.rhs.type)):
            raise self.error(
                "expected 'lhs' and 'rhs' to have the same shape, "
                f"but got {self.lhs.type} and {self.rhs.type}"
            )
