"""The elementwise ops of the tosa dialect. Operands have equal ranks, and sizes of 1 are broadcast."""

from typing import ClassVar

from pyopt.dialects.tosa.base import (
    ENUM_FORMAT,
    ROUNDING_MODE,
    SCALAR_TENSOR,
    NanModeOp,
    SingleResultOp,
    constrain_tensor_rank,
    get_constant_splat,
    get_element_type,
    get_ranked_shape,
)
from pyopt.ir import (
    FloatAttr,
    FloatType,
    IntegerAttr,
    Op,
    Operand,
    Property,
    Result,
    Shape,
    Value,
    clone_with_element_type,
    get_bit_width,
    get_shape,
    i1,
    i8,
)
from pyopt.ir.constraints import FLOAT, INTEGER, TENSOR, make_elementwise_constraint
from pyopt.ir.properties import BOOL, TYPED_ATTRIBUTE
from pyopt.ir.traits import PURE

_BOOL_TENSOR = TENSOR.with_element_constraint(i1)
_INTEGER_TENSOR = TENSOR.with_element_constraint(INTEGER)
_FLOAT_TENSOR = TENSOR.with_element_constraint(FLOAT)
_NUMBER = TYPED_ATTRIBUTE.with_predicate(
    "an integer or a float", lambda value: isinstance(value, IntegerAttr | FloatAttr)
)


class ElementwiseOp(SingleResultOp):
    @property
    def broadcast_operands(self) -> list[Value]:
        """The operands that have the rank of the result, unlike zero points, shifts and tables."""
        return [
            value
            for value, field in zip(self.operands, self.declaration.operands)
            if field.name in ("input1", "input2", "input3")
        ]

    def infer_shape(self) -> Shape | None:
        operands = self.broadcast_operands
        shapes = self.get_common_rank_shapes(operands)
        shape = []
        for dim, sizes in enumerate(zip(*shapes)):
            other_sizes = [size for size in sizes if size != 1]
            shape.append(self.join_sizes(f"sizes or 1 in dimension {dim}", other_sizes or [1]))
        return tuple(shape) if len(shapes) == len(operands) else None


class UnaryOp(ElementwiseOp):
    input1 = Operand(TENSOR)
    same_element_type = "input1 output"


class BinaryOp(UnaryOp):
    input2 = Operand(TENSOR)
    same_element_type = "input1 input2 output"


class _IntegerUnaryOp(UnaryOp):
    input1 = Operand(_INTEGER_TENSOR)


class _IntegerBinaryOp(BinaryOp):
    input1 = Operand(_INTEGER_TENSOR)


class _LogicalBinaryOp(BinaryOp):
    input1 = Operand(_BOOL_TENSOR)


class ComparisonOp(BinaryOp):
    output = Result(_BOOL_TENSOR)
    same_element_type = "input1 input2"


class _TrigonometricOp(UnaryOp):
    input1 = Operand(_FLOAT_TENSOR)


class AbsOp(UnaryOp, name="tosa.abs"): ...


class CeilOp(UnaryOp, name="tosa.ceil"): ...


class ErfOp(UnaryOp, name="tosa.erf"): ...


class ExpOp(UnaryOp, name="tosa.exp"): ...


class FloorOp(UnaryOp, name="tosa.floor"): ...


class IdentityOp(UnaryOp, name="tosa.identity"): ...


class LogOp(UnaryOp, name="tosa.log"): ...


class ReciprocalOp(UnaryOp, name="tosa.reciprocal"): ...


class RsqrtOp(UnaryOp, name="tosa.rsqrt"): ...


class SigmoidOp(UnaryOp, name="tosa.sigmoid"): ...


class TanhOp(UnaryOp, name="tosa.tanh"): ...


class CosOp(_TrigonometricOp, name="tosa.cos"): ...


class SinOp(_TrigonometricOp, name="tosa.sin"): ...


class BitwiseNotOp(_IntegerUnaryOp, name="tosa.bitwise_not"): ...


class ClzOp(_IntegerUnaryOp, name="tosa.clz"): ...


class AddOp(BinaryOp, name="tosa.add"): ...


class PowOp(BinaryOp, name="tosa.pow"): ...


class SubOp(BinaryOp, name="tosa.sub"): ...


class MaximumOp(NanModeOp, BinaryOp, name="tosa.maximum"): ...


class MinimumOp(NanModeOp, BinaryOp, name="tosa.minimum"): ...


class BitwiseAndOp(_IntegerBinaryOp, name="tosa.bitwise_and"): ...


class BitwiseOrOp(_IntegerBinaryOp, name="tosa.bitwise_or"): ...


class BitwiseXorOp(_IntegerBinaryOp, name="tosa.bitwise_xor"): ...


class IntDivOp(_IntegerBinaryOp, name="tosa.intdiv"): ...


class LogicalLeftShiftOp(_IntegerBinaryOp, name="tosa.logical_left_shift"): ...


class LogicalRightShiftOp(_IntegerBinaryOp, name="tosa.logical_right_shift"): ...


class LogicalAndOp(_LogicalBinaryOp, name="tosa.logical_and"): ...


class LogicalOrOp(_LogicalBinaryOp, name="tosa.logical_or"): ...


class LogicalXorOp(_LogicalBinaryOp, name="tosa.logical_xor"): ...


class EqualOp(ComparisonOp, name="tosa.equal"): ...


class GreaterOp(ComparisonOp, name="tosa.greater"): ...


class GreaterEqualOp(ComparisonOp, name="tosa.greater_equal"): ...


class LogicalNotOp(UnaryOp, name="tosa.logical_not"):
    input1 = Operand(_BOOL_TENSOR)


class ArithmeticRightShiftOp(_IntegerBinaryOp, name="tosa.arithmetic_right_shift"):
    """Shift right. With `round`, add the last bit that is shifted out."""

    round = Property(BOOL)


class MulOp(BinaryOp, name="tosa.mul"):
    """Multiply in the result type. An integer product is shifted right by `shift`, with rounding."""

    shift = Operand(SCALAR_TENSOR.with_element_constraint(i8))
    same_element_type = "input1 input2"

    def verify(self) -> None:
        super().verify()
        source, target = get_element_type(self.input1), get_element_type(self.output)
        if source is not target and not (
            INTEGER.accepts(source)
            and INTEGER.accepts(target)
            and get_bit_width(source) <= get_bit_width(target)
        ):
            raise self.error(f"expected a result of {source} or of a wider integer type, but got {target}")
        if isinstance(source, FloatType) and (shift := get_constant_splat(self.shift)):
            raise self.error(f"expected a shift of 0 for {source}, but got {shift}")


class NegateOp(UnaryOp, name="tosa.negate"):
    """Compute `output_zp - (input1 - input1_zp)`. Integers saturate."""

    input1_zp = Operand(SCALAR_TENSOR)
    output_zp = Operand(SCALAR_TENSOR)
    same_element_type = "input1 input1_zp output_zp output"

    def verify(self) -> None:
        super().verify()
        self.check_zero_points(*self.operands[1:])


class SelectOp(ElementwiseOp, name="tosa.select"):
    input1 = Operand(_BOOL_TENSOR)
    input2 = Operand(TENSOR)
    input3 = Operand(TENSOR)
    same_element_type = "input2 input3 output"


class ClampOp(NanModeOp, UnaryOp, name="tosa.clamp"):
    min_val = Property(_NUMBER)
    max_val = Property(_NUMBER)

    @property
    def bounds(self) -> tuple[float, float]:
        lower_bound, upper_bound = self.min_val, self.max_val
        assert isinstance(lower_bound, IntegerAttr | FloatAttr) and isinstance(
            upper_bound, IntegerAttr | FloatAttr
        )
        return lower_bound.value, upper_bound.value

    def verify(self) -> None:
        super().verify()
        element_type = get_element_type(self.input1)
        for bound in (self.min_val, self.max_val):
            if bound.type is not element_type and (INTEGER | FLOAT).accepts(element_type):
                raise self.error(f"expected bounds of type {element_type}, but got {bound}")
        if not self.bounds[0] <= self.bounds[1]:
            raise self.error(f"expected min_val <= max_val, but got {self.min_val} and {self.max_val}")


class CastOp(UnaryOp, name="tosa.cast"):
    """Convert the element type. A float is rounded to the nearest even integer, and saturates."""

    same_element_type = ""


class TableOp(UnaryOp, name="tosa.table"):
    """Look up `i8` elements in 256 entries, or interpolate `i16` elements in 513."""

    input1 = Operand(_INTEGER_TENSOR)
    table = Operand(constrain_tensor_rank(1).with_element_constraint(INTEGER))
    same_element_type = ""


class RescaleOp(UnaryOp, name="tosa.rescale"):
    """Compute `apply_scale(input1 - input_zp, multiplier, shift) + output_zp`, and saturate."""

    multiplier = Operand(constrain_tensor_rank(1).with_element_constraint(INTEGER))
    shift = Operand(constrain_tensor_rank(1).with_element_constraint(i8))
    input_zp = Operand(SCALAR_TENSOR)
    output_zp = Operand(SCALAR_TENSOR)
    scale32 = Property(BOOL)
    rounding_mode = Property(ROUNDING_MODE)
    per_channel = Property(BOOL)
    input_unsigned = Property(BOOL)
    output_unsigned = Property(BOOL)
    format = ENUM_FORMAT
    same_element_type = ""

    def verify(self) -> None:
        super().verify()
        for value, zero_point, is_unsigned in (
            (self.input1, self.input_zp, self.input_unsigned),
            (self.output, self.output_zp, self.output_unsigned),
        ):
            element_type, zero_point_type = get_element_type(value), get_element_type(zero_point)
            if isinstance(element_type, FloatType):
                raise self.error(f"expected integer elements, but got {element_type}")
            if INTEGER.accepts(element_type) and str(zero_point_type).lstrip("su") != str(
                element_type
            ).lstrip("su"):
                raise self.error(f"expected a zero point of {element_type}, but got {zero_point_type}")
            self.check_zero_points(zero_point, exempt_types="i8 i16" if is_unsigned else "i8")
        width = 32 if self.scale32 else 16
        if get_bit_width(multiplier_type := get_element_type(self.multiplier)) != width:
            raise self.error(f"expected a multiplier of i{width}, but got {multiplier_type}")
        shape = get_ranked_shape(self.input1)
        if self.per_channel and shape == ():
            raise self.error("expected an input of rank 1 or more for per_channel, but got rank 0")
        channel_count = (shape[-1] if shape else None) if self.per_channel else 1
        sizes = [*get_shape(self.multiplier.type), *get_shape(self.shift.type), channel_count]
        self.join_sizes("counts of multipliers, shifts and channels", sizes)


class ApplyScaleOp(Op, name="tosa.apply_scale"):
    """Compute `(value * multiplier) >> shift` in 64 bits, rounded to nearest."""

    traits = PURE
    value = Operand(make_elementwise_constraint(INTEGER))
    multiplier = Operand(make_elementwise_constraint(INTEGER))
    shift = Operand(make_elementwise_constraint(i8))
    rounding_mode = Property(ROUNDING_MODE)
    output = Result(make_elementwise_constraint(INTEGER))
    format: ClassVar[str | None] = ENUM_FORMAT

    def verify(self) -> None:
        for operand in self.operands:
            expected = clone_with_element_type(self.output.type, get_element_type(operand))
            if operand.type is not expected:
                raise self.error(f"expected an operand of type {expected}, but got {operand.type}")
