"""`linalg.softmax`, an aggregate op that decomposes into structured ops."""

from collections.abc import Sequence

from pyopt.dialects.linalg.structured import TENSOR_OR_MEMREF
from pyopt.ir import (
    MemRefType,
    Op,
    Operand,
    Property,
    Results,
    ShapedType,
    TensorType,
    Type,
    Value,
    are_shapes_compatible,
)
from pyopt.ir.constraints import RANKED_TENSOR
from pyopt.ir.core import Effect
from pyopt.ir.properties import I64


class SoftmaxOp(Op, name="linalg.softmax"):
    """Compute the softmax of `input` along `dimension`."""

    input = Operand(TENSOR_OR_MEMREF)
    output = Operand(TENSOR_OR_MEMREF)
    dimension = Property(I64)
    outputs = Results(RANKED_TENSOR)
    format = (
        "attr-dict `dimension` `(` $dimension `)` `ins` `(` $input `:` type($input) `)`"
        " `outs` `(` $output `:` type($output) `)` (`->` type($outputs)^)?"
    )

    @property
    def inits(self) -> list[Value]:
        return [self.output]

    def infer_result_types(self) -> Sequence[Type]:
        return [self.output.type] if isinstance(self.output.type, TensorType) else []

    def get_effects(self) -> Sequence[Effect]:
        effects: list[Effect] = [("read", self.input), ("read", self.output), ("write", self.output)]
        return [
            (effect_kind, value)
            for effect_kind, value in effects
            if value and isinstance(value.type, MemRefType)
        ]

    def verify(self) -> None:
        input_type, output_type = self.input.type_as(ShapedType), self.output.type_as(ShapedType)
        if input_type.element_type is not output_type.element_type or not are_shapes_compatible(
            input_type.shape, output_type.shape
        ):
            raise self.error(
                "expected 'input' and 'output' to have the same shape and element type, "
                f"but got {input_type} and {output_type}"
            )
        if not 0 <= self.dimension < input_type.rank:
            raise self.error(
                f"expected 'dimension' in the range [0, {input_type.rank}), but got {self.dimension}"
            )
        self.expect_types(self.result_types, self.infer_result_types(), "result")
