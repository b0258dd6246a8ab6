"""The driver that applies a table of lowerings to tosa ops."""

from collections.abc import Callable, Sequence
from typing import Any

from pyopt.conversion.tosa_common.builder import Builder
from pyopt.dialects import tosa
from pyopt.dialects.tosa.layout import LayoutOp
from pyopt.ir import FloatType, IndexType, IntegerType, Op, TransformError, UnrankedTensorType, Value
from pyopt.ir.blocks import drain_list
from pyopt.rewrite import Rewriter
from pyopt.transforms.utils.shapes import create_cast_if_needed

type Lowering = Callable[[Builder, Any], Value | Sequence[Value]]
"""Checks an op, then builds its results. They may differ from the op's in signedness and static sizes."""


def make_lowering_error(op: Op, reason: str) -> TransformError:
    return TransformError(f"failed to legalize operation '{op.name}': {reason}", op.location)


def expect_integers(op: Op, name: str) -> list[int]:
    """Return the elements of the operand `name` of `op`. Raise `TransformError` unless it is a constant."""
    integers = tosa.get_constant_integers(value := getattr(op, name))
    if integers is None:
        raise make_lowering_error(op, f"expected a constant '{name}', but got a computed {value.type}")
    return integers[: value.type.rank] if isinstance(value.type, tosa.ShapeType) else integers


def expect_shape_operands(op: Op) -> dict[str, list[int]]:
    """Return the `!tosa.shape` operands of `op` by name. Raise `TransformError` unless they are constants."""
    return {
        field.name: expect_integers(op, field.name)
        for field, value in zip(op.declaration.operands, op.operands)
        if isinstance(value.type, tosa.ShapeType)
    }


def check_ranked_types(op: Op) -> None:
    """Raise `TransformError` unless the tensors of `op` are ranked."""
    for value in (*op.operands, *op.results):
        if isinstance(value.type, UnrankedTensorType):
            raise make_lowering_error(op, f"expected ranked tensors, but got {value.type}")


def check_numeric_types(op: Op) -> None:
    """Raise `TransformError` unless the tensors of `op` are ranked and hold integers or floats."""
    check_ranked_types(op)
    # index has no fixed width, so only the ops that do not compute on their elements can have it.
    allows_index = isinstance(op, tosa.ConstOp | LayoutOp)
    for value in (*op.operands, *op.results):
        element_type = tosa.get_element_type(value)
        if not isinstance(element_type, IntegerType | FloatType | tosa.ShapeType) and not (
            allows_index and isinstance(element_type, IndexType)
        ):
            raise make_lowering_error(op, f"expected integer or float elements, but got {value.type}")


def check_rounding_mode(op: tosa.ApplyScaleOp | tosa.RescaleOp) -> None:
    if op.rounding_mode == "INEXACT_ROUND":
        raise make_lowering_error(op, "expected SINGLE_ROUND or DOUBLE_ROUND, but got INEXACT_ROUND")


class LoweringTable:
    """The lowerings of one pass, by op class or base class."""

    def __init__(self, check: Callable[[Op], None] | None = check_numeric_types) -> None:
        self.check = check
        self.lowerings: dict[type[Op], Lowering] = {}

    def register[F: Lowering](self, *op_classes: type[Op]) -> Callable[[F], F]:
        def register_lowering(function: F) -> F:
            self.lowerings.update(dict.fromkeys(op_classes, function))
            return function

        return register_lowering

    def find_lowering(self, op: Op) -> Lowering | None:
        return next(filter(None, map(self.lowerings.get, type(op).__mro__)), None)

    def convert_ops(self, root: Op, rewriter: Rewriter) -> None:
        """Lower the ops under `root` that have a lowering, and erase the shapes that become unused."""
        ops = [op for op in root.walk_materialized() if op.dialect == "tosa" and self.find_lowering(op)]
        if self.check is not None:
            for op in ops:
                self.check(op)
        for op in drain_list(ops):
            lowering, builder = self.find_lowering(op), Builder(rewriter.before(op))
            assert lowering is not None
            values = lowering(builder, op)
            replacements = [
                create_cast_if_needed(
                    builder.rewriter,
                    builder.convert_signedness(value, tosa.get_element_type(result)),
                    result.type,
                )
                for value, result in zip(
                    [values] if isinstance(values, Value) else values, op.results, strict=True
                )
            ]
            producers = dict.fromkeys(value.op for value in op.operands)
            rewriter.replace(op, replacements)
            for producer in producers:
                if isinstance(producer, tosa.ConstShapeOp) and producer.is_unused:
                    rewriter.erase(producer)
