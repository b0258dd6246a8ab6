"""Constants, and the ops that compute `!tosa.shape` values."""

from collections.abc import Sequence
from typing import Self

from pyopt.dialects.tosa.base import (
    FORMAT,
    SCALAR_TENSOR,
    SHAPE,
    ShapeType,
    TosaOp,
    get_element_type,
    get_ranked_shape,
)
from pyopt.ir import (
    DenseElementsAttr,
    ElementsAttr,
    Op,
    OpaqueType,
    Operand,
    Operands,
    Property,
    Result,
    TensorType,
    Type,
    get_scalar_attr,
    index,
)
from pyopt.ir.constraints import TENSOR
from pyopt.ir.properties import I32, PropertyCodec, make_attribute_codec
from pyopt.ir.traits import CONSTANT, PURE, SPECULATABLE

ELEMENTS: PropertyCodec[ElementsAttr] = make_attribute_codec("an array of elements", ElementsAttr)


def create_integer_elements(values: Sequence[int], element_type: Type) -> DenseElementsAttr:
    return DenseElementsAttr.from_scalars(
        TensorType([len(values)], element_type), [get_scalar_attr(value, element_type) for value in values]
    )


class ConstOp(Op, name="tosa.const"):
    traits = PURE | SPECULATABLE | CONSTANT
    value = Property(ELEMENTS, key="values")
    output = Result(TENSOR)

    @classmethod
    def build(cls, values: Sequence[int], element_type: Type) -> Self:
        """Return a constant of rank 1 that holds `values`."""
        elements = create_integer_elements(values, element_type)
        return cls(value=elements, output=elements.type)

    def verify(self) -> None:
        # A quantized type is opaque, and its constants have the storage type.
        if self.value.type is not self.output.type and not isinstance(
            get_element_type(self.output), OpaqueType
        ):
            raise self.error(f"expected values of type {self.output.type}, but got {self.value.type}")


class ConstShapeOp(Op, name="tosa.const_shape"):
    traits = PURE | SPECULATABLE | CONSTANT
    value = Property(ELEMENTS, key="values")
    output = Result(SHAPE)
    format = FORMAT

    @classmethod
    def build(cls, values: Sequence[int]) -> Self:
        return cls(value=create_integer_elements(values, index), output=ShapeType(len(values)))

    def verify(self) -> None:
        rank = self.output.type_as(ShapeType).rank
        allowed_types = [TensorType([size], index) for size in (rank, rank or 1)]
        if self.value.type not in allowed_types:
            raise self.error(f"expected values of type {allowed_types[0]}, but got {self.value.type}")


class ShapeOp(TosaOp):
    output = Result(SHAPE)

    def check_result_rank(self, expected: int) -> None:
        if self.output.type is not ShapeType(expected):
            raise self.error(f"expected the result type {ShapeType(expected)}, but got {self.output.type}")


class _UnaryShapeOp(ShapeOp):
    input1 = Operand(SHAPE, like="output")


class _BinaryShapeOp(_UnaryShapeOp):
    input2 = Operand(SHAPE, like="output")


class Exp2ShapeOp(_UnaryShapeOp, name="tosa.exp2_shape"): ...


class Log2CeilShapeOp(_UnaryShapeOp, name="tosa.log2_ceil_shape"): ...


class Log2FloorShapeOp(_UnaryShapeOp, name="tosa.log2_floor_shape"): ...


class AddShapeOp(_BinaryShapeOp, name="tosa.add_shape"): ...


class DivCeilShapeOp(_BinaryShapeOp, name="tosa.div_ceil_shape"): ...


class DivFloorShapeOp(_BinaryShapeOp, name="tosa.div_floor_shape"): ...


class MaxShapeOp(_BinaryShapeOp, name="tosa.max_shape"): ...


class MinShapeOp(_BinaryShapeOp, name="tosa.min_shape"): ...


class ModShapeOp(_BinaryShapeOp, name="tosa.mod_shape"): ...


class MulShapeOp(_BinaryShapeOp, name="tosa.mul_shape"): ...


class SubShapeOp(_BinaryShapeOp, name="tosa.sub_shape"): ...


class ConcatShapeOp(ShapeOp, name="tosa.concat_shape"):
    inputs = Operands(SHAPE)

    def verify(self) -> None:
        self.check_result_rank(sum(value.type_as(ShapeType).rank for value in self.inputs))


class SliceShapeOp(ShapeOp, name="tosa.slice_shape"):
    input1 = Operand(SHAPE)
    start = Operand(SCALAR_TENSOR)
    size = Operand(SCALAR_TENSOR)


class DimOp(ShapeOp, name="tosa.dim"):
    input1 = Operand(TENSOR)
    axis = Property(I32)

    def verify(self) -> None:
        self.check_axis(self.axis, get_ranked_shape(self.input1))
        self.check_result_rank(1)
