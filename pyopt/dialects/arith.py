"""The arith dialect. In every cast op, the input field is `operand` and the output field is `result`."""

from collections.abc import Sequence
from typing import ClassVar, Self

from pyopt.ir import (
    DenseElementsAttr,
    Flag,
    IntegerAttr,
    Op,
    Operand,
    OptionalProperty,
    Property,
    Result,
    ScalarAttr,
    ShapedType,
    TensorType,
    Type,
    Value,
    VectorType,
    clone_with_element_type,
    fold_to_int_or_value,
    get_bit_width,
    get_element_type_or_self,
    get_splat_attr,
    i1,
    i32,
    index,
)
from pyopt.ir.constraints import (
    FLOAT,
    INTEGER_OR_INDEX,
    MEMREF,
    SIGNLESS_INTEGER,
    TENSOR,
    Constraint,
    make_elementwise_constraint,
)
from pyopt.ir.properties import TYPED_ATTRIBUTE, make_bit_enum_codec, make_integer_enum_codec
from pyopt.ir.traits import COMMUTATIVE, CONSTANT, ELEMENTWISE, PURE, SPECULATABLE
from pyopt.ir.types import has_signedness
from pyopt.syntax import Printer, builds, prints

FLOAT_LIKE = make_elementwise_constraint(FLOAT)
INTEGER_LIKE = make_elementwise_constraint(INTEGER_OR_INDEX)
FIXED_WIDTH_LIKE = make_elementwise_constraint(SIGNLESS_INTEGER)
BOOL_LIKE = make_elementwise_constraint(i1)

NO_FLAGS: frozenset[str] = frozenset()
FASTMATH = make_bit_enum_codec(
    "#arith.fastmath<", "reassoc nnan ninf nsz arcp contract afn", separator=",", all_keyword="fast"
)
OVERFLOW = make_bit_enum_codec("#arith.overflow<", "nsw nuw")
ROUNDING_MODE = make_integer_enum_codec("to_nearest_even downward upward toward_zero to_nearest_away", i32)
INTEGER_PREDICATE = make_integer_enum_codec("eq ne slt sle sgt sge ult ule ugt uge")
FLOAT_PREDICATE = make_integer_enum_codec(
    "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true"
)

FASTMATH_CLAUSE = "(`fastmath` `` $fastmath^)?"
_OVERFLOW_CLAUSE = "(`overflow` `` $overflow_flags^)?"
_CAST_TYPES = "attr-dict `:` type($operand) `to` type($result)"


def get_constant_scalar(value: Value) -> ScalarAttr | None:
    """Return the scalar attribute of `value` if it is a scalar or splat constant, else `None`."""
    attribute = value.constant
    if isinstance(attribute, DenseElementsAttr):
        return attribute.splat_value
    return attribute if isinstance(attribute, ScalarAttr) else None


def constant_int(value: Value | int) -> int | None:
    """Return the signed value of the integer constant `value` (1 for `true`), or `None`."""
    return number if isinstance(number := fold_to_int_or_value(value), int) else None


def get_i1_same_shape(value_type: Type) -> Type:
    """Return `value_type` with its element type replaced by `i1`."""
    return clone_with_element_type(value_type, i1)


class ConstantOp(Op, name="arith.constant"):
    """Produce the integer, float or elements attribute `value` as an SSA value."""

    traits = PURE | SPECULATABLE | CONSTANT
    value = Property(TYPED_ATTRIBUTE)
    result = Result()
    format = "attr-dict $value"

    @classmethod
    def build(cls, value: float | ScalarAttr, result_type: Type = index) -> Self:
        """Build a constant of `value`: a scalar, or a splat if the type is a tensor or vector."""
        return cls(value=get_splat_attr(value, result_type))

    def infer_result_types(self) -> Sequence[Type] | None:
        return [self.value.type] if "value" in self.properties else None

    def get_asm_result_names(self) -> Sequence[str]:
        value = self.value
        if not isinstance(value, IntegerAttr):
            return ("cst",)
        if value.type is i1:
            return (value.format_value(),)
        return (f"c{value.value}" if value.type is index else f"c{value.format_value()}_{value.type}",)

    def verify(self) -> None:
        result_type, value = self.result.type, self.value
        if result_type is not value.type:
            raise self.error(
                f"expected the result type to match 'value' ({value.type}), but got {result_type}"
            )
        if has_signedness(result_type):
            raise self.error(f"expected a signless integer result type, but got {result_type}")
        if isinstance(result_type, VectorType) and result_type.is_scalable:
            if not (isinstance(value, DenseElementsAttr) and value.is_splat):
                raise self.error(
                    f"expected a splat 'value' for the scalable vector type {result_type}, "
                    "but got a non-splat attribute"
                )


class ScalarOp(Op):
    """Base class of pure scalar ops that apply elementwise to tensors and vectors."""

    traits = PURE | SPECULATABLE | ELEMENTWISE

    def is_speculatable(self) -> bool:
        """Return `False` if tensor shapes may mismatch at run time, which is undefined behavior."""
        tensors = {value for value in self.operands if TENSOR.accepts(value.type)}
        types = [value.type for value in (*tensors, *self.results)] if tensors else []
        shapes = {value_type.shape if isinstance(value_type, TensorType) else (None,) for value_type in types}
        sizes_agree = len(shapes) <= 1 and (len(tensors) <= 1 or None not in shapes.pop())
        return sizes_agree and super().is_speculatable()


class FastMathOp(ScalarOp):
    fastmath = Property(FASTMATH, default=NO_FLAGS)


class IntegerBinaryOp(ScalarOp):
    lhs = Operand(INTEGER_LIKE)
    rhs = Operand(INTEGER_LIKE, like="lhs")
    result = Result(INTEGER_LIKE, like="lhs")
    format = "$lhs `,` $rhs attr-dict `:` type($result)"


class FloatUnaryOp(FastMathOp):
    operand = Operand(FLOAT_LIKE)
    result = Result(FLOAT_LIKE, like="operand")
    format = f"$operand {FASTMATH_CLAUSE} attr-dict `:` type($result)"


class FloatBinaryOp(FastMathOp):
    lhs = Operand(FLOAT_LIKE)
    rhs = Operand(FLOAT_LIKE, like="lhs")
    result = Result(FLOAT_LIKE, like="lhs")
    format = f"$lhs `,` $rhs {FASTMATH_CLAUSE} attr-dict `:` type($result)"


class _CommutativeOp(ScalarOp):
    traits = ScalarOp.traits | COMMUTATIVE


class _OverflowFlagsOp(IntegerBinaryOp):
    overflow_flags = Property(OVERFLOW, default=NO_FLAGS, key="overflowFlags")
    format = f"$lhs `,` $rhs {_OVERFLOW_CLAUSE} attr-dict `:` type($result)"


class _ExactFlagOp(IntegerBinaryOp):
    is_exact = Flag(key="isExact")
    format = "$lhs `,` $rhs (`exact` $is_exact^)? attr-dict `:` type($result)"


class _UnsignedDivision(IntegerBinaryOp):
    trapping_divisors: ClassVar[tuple[int, ...]] = (0,)

    def is_speculatable(self) -> bool:
        constant = self.rhs.constant
        divisors = constant.get_stored_scalars() if isinstance(constant, DenseElementsAttr) else [constant]
        return super().is_speculatable() and all(
            isinstance(divisor, IntegerAttr) and divisor.signed not in self.trapping_divisors
            for divisor in divisors
        )


class _SignedDivision(_UnsignedDivision):
    trapping_divisors = (0, -1)


class _ExtendedMultiplication(_CommutativeOp):
    lhs = Operand(INTEGER_LIKE)
    rhs = Operand(INTEGER_LIKE, like="lhs")
    low = Result(INTEGER_LIKE, like="lhs")
    high = Result(INTEGER_LIKE, like="lhs")
    format = "$lhs `,` $rhs attr-dict `:` type($lhs)"

    def get_asm_result_names(self) -> Sequence[str]:
        return "low", "high"


class AddIOp(_CommutativeOp, _OverflowFlagsOp, name="arith.addi"):
    """Add two integers."""


class SubIOp(_OverflowFlagsOp, name="arith.subi"):
    """Subtract the integer `rhs` from `lhs`."""


class MulIOp(_CommutativeOp, _OverflowFlagsOp, name="arith.muli"):
    """Multiply two integers."""


class MulSIExtendedOp(_ExtendedMultiplication, name="arith.mulsi_extended"):
    """Multiply two signed integers, producing the low and high halves of the product."""


class MulUIExtendedOp(_ExtendedMultiplication, name="arith.mului_extended"):
    """Multiply two unsigned integers, producing the low and high halves of the product."""


class DivUIOp(_ExactFlagOp, _UnsignedDivision, name="arith.divui"):
    """Divide unsigned integers, rounding toward zero."""


class DivSIOp(_ExactFlagOp, _SignedDivision, name="arith.divsi"):
    """Divide signed integers, rounding toward zero."""


class CeilDivUIOp(_UnsignedDivision, name="arith.ceildivui"):
    """Divide unsigned integers, rounding toward positive infinity."""


class CeilDivSIOp(_SignedDivision, name="arith.ceildivsi"):
    """Divide signed integers, rounding toward positive infinity."""


class FloorDivSIOp(_SignedDivision, name="arith.floordivsi"):
    """Divide signed integers, rounding toward negative infinity."""


class RemUIOp(_UnsignedDivision, name="arith.remui"):
    """Compute the remainder of an unsigned integer division."""


class RemSIOp(_SignedDivision, name="arith.remsi"):
    """Compute the remainder of a signed integer division; it has the sign of `lhs`."""


class AndIOp(_CommutativeOp, IntegerBinaryOp, name="arith.andi"):
    """Compute the bitwise AND of two integers."""


class OrIOp(_CommutativeOp, IntegerBinaryOp, name="arith.ori"):
    """Compute the bitwise OR of two integers."""


class XOrIOp(_CommutativeOp, IntegerBinaryOp, name="arith.xori"):
    """Compute the bitwise XOR of two integers."""


class ShLIOp(_OverflowFlagsOp, name="arith.shli"):
    """Shift `lhs` left by `rhs` bits."""


class ShRUIOp(_ExactFlagOp, name="arith.shrui"):
    """Shift `lhs` right by `rhs` bits, filling with zeros."""


class ShRSIOp(_ExactFlagOp, name="arith.shrsi"):
    """Shift `lhs` right by `rhs` bits, filling with the sign bit."""


class MaxSIOp(_CommutativeOp, IntegerBinaryOp, name="arith.maxsi"):
    """Compute the maximum of two signed integers."""


class MaxUIOp(_CommutativeOp, IntegerBinaryOp, name="arith.maxui"):
    """Compute the maximum of two unsigned integers."""


class MinSIOp(_CommutativeOp, IntegerBinaryOp, name="arith.minsi"):
    """Compute the minimum of two signed integers."""


class MinUIOp(_CommutativeOp, IntegerBinaryOp, name="arith.minui"):
    """Compute the minimum of two unsigned integers."""


class NegFOp(FloatUnaryOp, name="arith.negf"):
    """Negate a float."""


class AddFOp(_CommutativeOp, FloatBinaryOp, name="arith.addf"):
    """Add two floats."""


class SubFOp(FloatBinaryOp, name="arith.subf"):
    """Subtract the float `rhs` from `lhs`."""


class MulFOp(_CommutativeOp, FloatBinaryOp, name="arith.mulf"):
    """Multiply two floats."""


class DivFOp(FloatBinaryOp, name="arith.divf"):
    """Divide the float `lhs` by `rhs`."""


class RemFOp(FloatBinaryOp, name="arith.remf"):
    """Compute the remainder of a float division; it has the sign of `lhs`."""


class MaximumFOp(_CommutativeOp, FloatBinaryOp, name="arith.maximumf"):
    """Compute the maximum of two floats, propagating NaN."""


class MinimumFOp(_CommutativeOp, FloatBinaryOp, name="arith.minimumf"):
    """Compute the minimum of two floats, propagating NaN."""


class MaxNumFOp(_CommutativeOp, FloatBinaryOp, name="arith.maxnumf"):
    """Compute the maximum of two floats; if one is NaN, the result is the other."""


class MinNumFOp(_CommutativeOp, FloatBinaryOp, name="arith.minnumf"):
    """Compute the minimum of two floats; if one is NaN, the result is the other."""


class AddUIExtendedOp(_CommutativeOp, name="arith.addui_extended"):
    """Add two unsigned integers, producing the sum and the overflow bit."""

    lhs = Operand(INTEGER_LIKE)
    rhs = Operand(INTEGER_LIKE, like="lhs")
    sum = Result(INTEGER_LIKE, like="lhs")
    overflow = Result(BOOL_LIKE, like="lhs", via=get_i1_same_shape)
    format = "$lhs `,` $rhs attr-dict `:` type($sum) `,` type($overflow)"

    def get_asm_result_names(self) -> Sequence[str]:
        return "sum", "overflow"


class CastOp(ScalarOp):
    operand = Operand()
    result = Result()
    format = f"$operand {_CAST_TYPES}"
    widens: ClassVar[bool | None] = None
    """`True` if the result element type must be wider than the operand's, `False` if narrower."""

    def verify(self) -> None:
        source, target = self.operand.type, self.result.type
        if isinstance(source, ShapedType) and isinstance(target, ShapedType):
            if source.shape != target.shape:
                raise self.error(
                    "expected the operand and the result to have the same shape, "
                    f"but got {source} and {target}"
                )
        if isinstance(source, TensorType) and isinstance(target, TensorType):
            if source.encoding is not target.encoding:
                raise self.error(
                    "expected the operand and the result to have the same encoding, "
                    f"but got {source} and {target}"
                )
        if self.widens is not None:
            width_difference = get_bit_width(target) - get_bit_width(source)
            if width_difference == 0 or (width_difference > 0) != self.widens:
                comparison = "wider" if self.widens else "narrower"
                raise self.error(f"expected a result type {comparison} than {source}, but got {target}")


class _IntegerExtension(CastOp):
    operand = Operand(FIXED_WIDTH_LIKE)
    result = Result(FIXED_WIDTH_LIKE)
    widens = True


class _IntegerToFloat(CastOp):
    operand = Operand(FIXED_WIDTH_LIKE)
    result = Result(FLOAT_LIKE)


class _FloatToInteger(CastOp):
    operand = Operand(FLOAT_LIKE)
    result = Result(FIXED_WIDTH_LIKE)


def _create_container_constraint(element: Constraint) -> Constraint:
    return make_elementwise_constraint(element) | MEMREF.with_element_constraint(element)


class _IndexCast(CastOp):
    operand = Operand(_create_container_constraint(INTEGER_OR_INDEX))
    result = Result(_create_container_constraint(INTEGER_OR_INDEX))

    def verify(self) -> None:
        super().verify()
        if (get_element_type_or_self(self.operand.type) is index) == (
            get_element_type_or_self(self.result.type) is index
        ):
            raise self.error(
                "expected a cast between index and an integer type, "
                f"but got {self.operand.type} to {self.result.type}"
            )


class ExtUIOp(_IntegerExtension, name="arith.extui"):
    """Zero-extend an integer to a wider type."""


class ExtSIOp(_IntegerExtension, name="arith.extsi"):
    """Sign-extend an integer to a wider type."""


class UIToFPOp(_IntegerToFloat, name="arith.uitofp"):
    """Convert an unsigned integer to a float."""


class SIToFPOp(_IntegerToFloat, name="arith.sitofp"):
    """Convert a signed integer to a float."""


class FPToUIOp(_FloatToInteger, name="arith.fptoui"):
    """Convert a float to an unsigned integer, rounding toward zero."""


class FPToSIOp(_FloatToInteger, name="arith.fptosi"):
    """Convert a float to a signed integer, rounding toward zero."""


class IndexCastOp(_IndexCast, name="arith.index_cast"):
    """Cast between `index` and an integer type, with sign extension."""


class IndexCastUIOp(_IndexCast, name="arith.index_castui"):
    """Cast between `index` and an integer type, with zero extension."""


class TruncIOp(CastOp, name="arith.trunci"):
    """Truncate an integer to a narrower type."""

    operand = Operand(FIXED_WIDTH_LIKE)
    result = Result(FIXED_WIDTH_LIKE)
    overflow_flags = Property(OVERFLOW, default=NO_FLAGS, key="overflowFlags")
    format = f"$operand {_OVERFLOW_CLAUSE} {_CAST_TYPES}"
    widens = False


class _FloatCast(CastOp):
    operand = Operand(FLOAT_LIKE)
    result = Result(FLOAT_LIKE)
    fastmath = OptionalProperty(FASTMATH)


class ExtFOp(_FloatCast, name="arith.extf"):
    """Extend a float to a wider type."""

    format = f"$operand {FASTMATH_CLAUSE} {_CAST_TYPES}"
    widens = True


class TruncFOp(_FloatCast, name="arith.truncf"):
    """Round a float to a narrower type."""

    roundingmode = OptionalProperty(ROUNDING_MODE)
    format = f"$operand ($roundingmode^)? {FASTMATH_CLAUSE} {_CAST_TYPES}"
    widens = False


class BitcastOp(CastOp, name="arith.bitcast"):
    """Reinterpret the bits of `operand` as a type of equal bit width."""

    operand = Operand(_create_container_constraint(SIGNLESS_INTEGER | FLOAT))
    result = Result(_create_container_constraint(SIGNLESS_INTEGER | FLOAT))

    def verify(self) -> None:
        super().verify()
        if get_bit_width(self.operand.type) != get_bit_width(self.result.type):
            raise self.error(
                "expected equal operand and result bit widths, "
                f"but got {self.operand.type} and {self.result.type}"
            )


class CmpIOp(ScalarOp, name="arith.cmpi"):
    """Compare two integers according to `predicate`."""

    predicate = Property(INTEGER_PREDICATE)
    lhs = Operand(INTEGER_LIKE)
    rhs = Operand(INTEGER_LIKE, like="lhs")
    result = Result(BOOL_LIKE, like="lhs", via=get_i1_same_shape)
    format = "$predicate `,` $lhs `,` $rhs attr-dict `:` type($lhs)"


class CmpFOp(FastMathOp, name="arith.cmpf"):
    """Compare two floats according to `predicate`."""

    predicate = Property(FLOAT_PREDICATE)
    lhs = Operand(FLOAT_LIKE)
    rhs = Operand(FLOAT_LIKE, like="lhs")
    result = Result(BOOL_LIKE, like="lhs", via=get_i1_same_shape)
    format = f"$predicate `,` $lhs `,` $rhs {FASTMATH_CLAUSE} attr-dict `:` type($lhs)"


class SelectOp(ScalarOp, name="arith.select"):
    """Select `true_value` or `false_value` according to `condition`."""

    condition = Operand(BOOL_LIKE)
    true_value = Operand()
    false_value = Operand(like="true_value")
    result = Result(like="true_value")
    format = (
        "$condition `,` $true_value `,` $false_value attr-dict `:` "
        "custom<arith_select_types>(type($condition), type($result))"
    )

    def verify(self) -> None:
        condition, result_type = self.condition.type, self.result.type
        if condition is not i1 and condition is not get_i1_same_shape(result_type):
            raise self.error(
                f"expected 'condition' to have type i1 or {get_i1_same_shape(result_type)},"
                f" but got {condition}"
            )


@builds("arith_select_types")
def _parse_select_types(first_type: Type, second_type: Type | None) -> tuple[Type, Type]:
    return (i1, first_type) if second_type is None else (first_type, second_type)


@prints("arith_select_types")
def _print_select_types(printer: Printer, condition: Type, result: Type) -> str:
    return printer.format_types([result] if condition is i1 else [condition, result])


class _ScalingCast(_FloatCast):
    scale = Operand(FLOAT_LIKE)

    def verify(self) -> None:
        super().verify()
        if get_i1_same_shape(self.scale.type) is not get_i1_same_shape(self.operand.type):
            raise self.error(
                f"expected 'scale' to have the shape of {self.operand.type}, but got {self.scale.type}"
            )


_SCALING_TYPES = "attr-dict `:` type($operand) `,` type($scale) `to` type($result)"


class ScalingExtFOp(_ScalingCast, name="arith.scaling_extf"):
    """Extend a float, and multiply it by `scale` rounded to a power of two."""

    format = f"$operand `,` $scale {FASTMATH_CLAUSE} {_SCALING_TYPES}"
    widens = True


class ScalingTruncFOp(_ScalingCast, name="arith.scaling_truncf"):
    """Divide a float by `scale` rounded to a power of two, and round the quotient to a narrower type."""

    roundingmode = OptionalProperty(ROUNDING_MODE)
    format = f"$operand `,` $scale ($roundingmode^)? {FASTMATH_CLAUSE} {_SCALING_TYPES}"
    widens = False
