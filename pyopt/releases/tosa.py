"""Legacy ops of the tosa dialect: the forms of release 19, in which constant parameters are attributes."""

from collections.abc import Sequence
from typing import Any, ClassVar

from pyopt.dialects import tosa
from pyopt.dialects.tosa.base import FORMAT
from pyopt.dialects.tosa.shapes import ELEMENTS
from pyopt.ir import (
    Dialect,
    FloatType,
    IntegerType,
    Op,
    Operand,
    OptionalProperty,
    Property,
    Result,
    Type,
    Value,
    get_bit_width,
    i8,
    i16,
    i32,
)
from pyopt.ir.constraints import TENSOR
from pyopt.ir.properties import (
    BOOL,
    DENSE_I32_ARRAY,
    DENSE_I64_ARRAY,
    I32,
    make_dense_array_codec,
    make_integer_codec,
)
from pyopt.releases.legacy_op import DowngradeError, LegacyOp, convert_op, register_first_release
from pyopt.rewrite import Rewriter

_CHANGED_OPS = "avg_pool2d clamp conv2d conv3d depthwise_conv2d transpose_conv2d pad resize cond_if dim"
_CHANGED_OPS += " variable variable_read variable_write"
register_first_release({17: " ".join(Dialect.get("tosa").ops)})
register_first_release(
    {
        20: " ".join(
            [f"tosa.{name}" for name in _CHANGED_OPS.split()]
            + [
                name
                for name in Dialect.get("tosa").ops
                if name.endswith("_shape") and name != "tosa.const_shape"
            ]
            + [
                f"{name}:nan_mode"
                for name, op_class in Dialect.get("tosa").ops.items()
                if issubclass(op_class, tosa.NanModeOp)
            ]
            + ["!tosa.shape"]
        )
    }
)


class _Release19Op(LegacyOp):
    since = 17
    traits = tosa.TosaOp.traits
    format: ClassVar[str | None] = FORMAT


def _create_constant(rewriter: Rewriter, values: Sequence[int], element_type: Type) -> Value:
    return rewriter.value(tosa.ConstOp.build(values, element_type))


def _get_integers(op: Op, name: str) -> list[int]:
    """Return the elements of the operand `name`. Raise `DowngradeError` unless it is a constant."""
    value = getattr(op, name)
    integers = tosa.get_constant_integers(value)
    if integers is None:
        raise DowngradeError(op, f"expected a constant '{name}', but got a non-constant value")
    return integers


def _release_parameters(op: Op, operand_count: int, rewriter: Rewriter) -> None:
    """Drop the operands of `op` from index `operand_count`, and erase constants that become unused."""
    producers = dict.fromkeys(value.op for value in op.operands[operand_count:])
    rewriter.set_operands(op, op.operands[:operand_count])
    for producer in producers:
        if producer is not None and producer.is_unused:
            rewriter.erase(producer)


class _ParameterizedOp(_Release19Op):
    """An op whose last operands in MLIR 22 are attributes here, or are absent zero points."""

    output = Result(TENSOR)
    shape_fields: ClassVar[dict[str, str]] = {}
    """The name of the `!tosa.shape` operand that each property becomes."""

    def create_parameters(self, rewriter: Rewriter) -> dict[str, Any]:
        """Return the fields that the MLIR 22 op has beyond the operands and the result of this one."""
        return {
            operand: rewriter.value(tosa.ConstShapeOp.build(getattr(self, name)))
            for name, operand in self.shape_fields.items()
        }

    @classmethod
    def read_parameters(cls, op: Any) -> dict[str, Any]:
        """Return the properties of this class for the MLIR 22 `op`."""
        return {
            name: _get_integers(op, operand)[: getattr(op, operand).type.rank]
            for name, operand in cls.shape_fields.items()
        }

    def upgrade(self, rewriter: Rewriter) -> Op:
        if "quantization_info" in self.attributes:
            raise self.error("expected no 'quantization_info', which pyopt does not read, but got one")
        return self.current(
            *self.operands,
            output=self.output.type,
            location=self.location,
            attributes=self.attributes,
            **self.create_parameters(rewriter),
        )

    @classmethod
    def downgrade(cls, op: Any, rewriter: Rewriter) -> Op:
        fields, operand_count = cls.read_parameters(op), len(cls.declaration.operands)
        _release_parameters(op, operand_count, rewriter)
        return cls(
            *op.operands, output=op.output.type, location=op.location, attributes=op.attributes, **fields
        )


class _UnaryOp(_ParameterizedOp):
    input1 = Operand(TENSOR)


class _BinaryOp(_UnaryOp):
    input2 = Operand(TENSOR)


class Const(LegacyOp, tosa.ConstOp, name="tosa.const", until=19):
    value = Property(ELEMENTS)


class IntDiv(_Release19Op, tosa.IntDivOp, name="tosa.int_div", until=19): ...


class ReduceProd(_Release19Op, tosa.ReduceProductOp, name="tosa.reduce_prod", until=19): ...


class Reshape(_UnaryOp, name="tosa.reshape", until=19):
    current = tosa.ReshapeOp
    new_shape = Property(DENSE_I64_ARRAY)
    shape_fields: ClassVar = {"new_shape": "shape"}


class Slice(_UnaryOp, name="tosa.slice", until=19):
    current = tosa.SliceOp
    start = Property(DENSE_I64_ARRAY)
    size = Property(DENSE_I64_ARRAY)
    shape_fields: ClassVar = {"start": "start", "size": "size"}


class Tile(_UnaryOp, name="tosa.tile", until=19):
    current = tosa.TileOp
    multiples = Property(DENSE_I64_ARRAY)
    shape_fields: ClassVar = {"multiples": "multiples"}


class Transpose(_BinaryOp, name="tosa.transpose", until=19):
    current = tosa.TransposeOp

    def upgrade(self, rewriter: Rewriter) -> Op:
        if (permutation := tosa.get_constant_integers(self.input2)) is None:
            raise self.error(f"expected a constant permutation, but got a computed {self.input2.type}")
        return tosa.TransposeOp(
            self.input1,
            perms=tuple(permutation),
            output=self.output.type,
            location=self.location,
            attributes=self.attributes,
        )

    @classmethod
    def downgrade(cls, op: Any, rewriter: Rewriter) -> Op:
        permutation = rewriter.value(Const.build(op.perms, i32))
        return cls(
            op.input1, permutation, output=op.output.type, location=op.location, attributes=op.attributes
        )


class Mul(_BinaryOp, name="tosa.mul", until=19):
    current = tosa.MulOp
    shift = Property(make_integer_codec(i8))

    def create_parameters(self, rewriter: Rewriter) -> dict[str, Any]:
        return {"shift": _create_constant(rewriter, [self.shift], i8)}

    @classmethod
    def read_parameters(cls, op: Any) -> dict[str, Any]:
        return {"shift": _get_integers(op, "shift")[0]}


class _UnquantizedOp(_ParameterizedOp):
    """An op whose two zero points are 0."""

    def create_parameters(self, rewriter: Rewriter) -> dict[str, Any]:
        fields, sources = self.current.declaration.operands[-2:], (self.operands[0], self.operands[-1])
        for element_type in map(tosa.get_element_type, sources):
            if not isinstance(element_type, IntegerType | FloatType):
                raise self.error(f"expected integer or float elements, but got {element_type}")
        return {
            field.name: _create_constant(rewriter, [0], tosa.get_element_type(source))
            for field, source in zip(fields, sources)
        }

    @classmethod
    def read_parameters(cls, op: Any) -> dict[str, Any]:
        if any(tosa.get_constant_splat(value) != 0 for value in op.operands[-2:]):
            raise DowngradeError(
                op, "expected constant zero points of 0, but got a nonzero or non-constant one"
            )
        return {}


class MatMul(_UnquantizedOp, _BinaryOp, name="tosa.matmul", until=19):
    current = tosa.MatMulOp


class Negate(_UnquantizedOp, _UnaryOp, name="tosa.negate", until=19):
    current = tosa.NegateOp


def _get_rounding_mode(double_round: bool) -> str:
    return "DOUBLE_ROUND" if double_round else "SINGLE_ROUND"


def _is_double_round(op: tosa.RescaleOp | tosa.ApplyScaleOp) -> bool:
    if op.rounding_mode == "INEXACT_ROUND":
        raise DowngradeError(op, "expected a 'rounding_mode' of that release, but got INEXACT_ROUND")
    return op.rounding_mode == "DOUBLE_ROUND"


class ApplyScale(_Release19Op, tosa.ApplyScaleOp, name="tosa.apply_scale", until=19):
    rounding_mode = None  # type: ignore[assignment]
    double_round = Property(BOOL)

    def upgrade(self, rewriter: Rewriter) -> Op:
        return convert_op(
            self, self.current, double_round=None, rounding_mode=_get_rounding_mode(self.double_round)
        )

    @classmethod
    def downgrade(cls, op: Any, rewriter: Rewriter) -> Op:
        return convert_op(op, cls, double_round=_is_double_round(op), rounding_mode=None)


class Rescale(_UnaryOp, name="tosa.rescale", until=19):
    """In this form, an unsigned element type makes the input or the output unsigned."""

    current = tosa.RescaleOp
    input_zp = Property(I32)
    output_zp = Property(I32)
    multiplier = Property(DENSE_I32_ARRAY)
    shift = Property(make_dense_array_codec(i8))
    scale32 = Property(BOOL)
    double_round = Property(BOOL)
    per_channel = Property(BOOL)
    # These flags are only parsed: release 19 ignores them.
    input_unsigned = OptionalProperty(BOOL)
    output_unsigned = OptionalProperty(BOOL)

    def create_parameters(self, rewriter: Rewriter) -> dict[str, Any]:
        fields: dict[str, Any] = {
            "scale32": self.scale32,
            "per_channel": self.per_channel,
            "rounding_mode": _get_rounding_mode(self.double_round),
        }
        parameters = [
            ("multiplier", self.multiplier, i32 if self.scale32 else i16, False),
            ("shift", self.shift, i8, False),
        ]
        for name, value, zero_point in (
            ("input", self.input1, self.input_zp),
            ("output", self.output, self.output_zp),
        ):
            element_type = tosa.get_element_type(value)
            if not isinstance(element_type, IntegerType):
                raise self.error(f"expected integer elements, but got {element_type}")
            is_unsigned = element_type.signedness == "u" or bool(getattr(self, f"{name}_unsigned"))
            fields[f"{name}_unsigned"] = is_unsigned
            parameters.append((f"{name}_zp", (zero_point,), IntegerType(element_type.width), is_unsigned))
        for name, values, integer_type, is_unsigned in parameters:
            lower_bound = 0 if is_unsigned else -(2 ** (integer_type.width - 1))
            if not all(
                lower_bound <= element_value < lower_bound + 2**integer_type.width for element_value in values
            ):
                raise self.error(
                    f"expected '{name}' to fit in {integer_type.width} bits, but got {list(values)}"
                )
            fields[name] = _create_constant(rewriter, values, integer_type)
        return fields

    @classmethod
    def read_parameters(cls, op: Any) -> dict[str, Any]:
        fields = {"scale32": op.scale32, "per_channel": op.per_channel, "double_round": _is_double_round(op)}
        for name, value in (("input", op.input1), ("output", op.output)):
            element_type = tosa.get_element_type(value)
            is_unsigned = isinstance(element_type, IntegerType) and element_type.signedness == "u"
            if getattr(op, f"{name}_unsigned") and not is_unsigned:
                raise DowngradeError(op, f"an unsigned {name} needs an unsigned element type there")
            (zero_point,) = _get_integers(op, f"{name}_zp")
            fields[f"{name}_zp"] = (
                zero_point % 2 ** get_bit_width(element_type) if is_unsigned else zero_point
            )
        return fields | {name: _get_integers(op, name) for name in ("multiplier", "shift")}
