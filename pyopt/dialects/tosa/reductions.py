"""The tosa ops that reduce one axis."""

from pyopt.dialects.tosa.base import NanModeOp, SingleResultOp, get_ranked_shape
from pyopt.ir import Operand, Property, Result, Shape
from pyopt.ir.constraints import INTEGER, TENSOR
from pyopt.ir.properties import I32


class AxisOp(SingleResultOp):
    input1 = Operand(TENSOR)
    axis = Property(I32)
    same_element_type = "input1 output"

    def infer_shape(self) -> Shape | None:
        self.check_axis(self.axis, shape := get_ranked_shape(self.input1))
        return shape


class ReduceOp(AxisOp):
    """A reduction whose result has size 1 in dimension `axis`."""

    def infer_shape(self) -> Shape | None:
        shape = super().infer_shape()
        return shape and (*shape[: self.axis], 1, *shape[self.axis + 1 :])


class ReduceAllOp(ReduceOp, name="tosa.reduce_all"): ...


class ReduceAnyOp(ReduceOp, name="tosa.reduce_any"): ...


class ReduceProductOp(ReduceOp, name="tosa.reduce_product"): ...


class ReduceSumOp(ReduceOp, name="tosa.reduce_sum"): ...


class ReduceMaxOp(NanModeOp, ReduceOp, name="tosa.reduce_max"): ...


class ReduceMinOp(NanModeOp, ReduceOp, name="tosa.reduce_min"): ...


class ArgMaxOp(NanModeOp, AxisOp, name="tosa.argmax"):
    """The index of the first maximum along `axis`."""

    output = Result(TENSOR.with_element_constraint(INTEGER))
    same_element_type = ""

    def infer_shape(self) -> Shape | None:
        shape = super().infer_shape()
        return shape and (*shape[: self.axis], *shape[self.axis + 1 :])
