"""Computes ops on unsupported float types in a wider type."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from pyopt.dialects import arith
from pyopt.ir import (
    FloatType,
    Op,
    TransformError,
    Type,
    Value,
    clone_with_element_type,
    f32,
    f64,
    get_element_type_or_self,
)
from pyopt.ir.floats import FLOAT_FORMATS
from pyopt.rewrite import Rewriter
from pyopt.transforms.utils.expressions import Expr

_CONTRACT: dict[str, Any] = {"fastmath": frozenset({"contract"})}
_VECTOR_ARITHMETIC = {
    f"vector.{name}" for name in ("contract", "fma", "multi_reduction", "outerproduct", "reduction", "scan")
}


def get_float_type(name: str, option: str, root: Op) -> FloatType:
    """Return the float type `name`, the value of the pass option `option`, or raise an error at `root`."""
    if name not in FLOAT_FORMATS:
        raise TransformError(f"expected a float type for '{option}', but got {name!r}", root.location)
    return FloatType(name)


def _get_element_types(op: Op) -> list[Type]:
    return [get_element_type_or_self(value.type) for value in (*op.operands, *op.results)]


def _promote_ops(
    ops: Sequence[Op], is_unsupported: Callable[[Type], bool], target: FloatType, rewriter: Rewriter
) -> None:
    """Extend the unsupported operands of `ops` to `target`, each one once, and round their results."""
    ops = [op for op in ops if any(map(is_unsupported, _get_element_types(op)))]
    for op in ops:
        for source in filter(is_unsupported, _get_element_types(op)):
            assert isinstance(source, FloatType)
            if (
                source.width >= target.width
                or source.format.precision > target.format.precision
                or source.format.exponent_bits > target.format.exponent_bits
            ):
                raise TransformError(
                    f"expected a 'target-type' that holds every {source} value, but got {target}", op.location
                )
    extended_values: dict[Value, Value] = {}
    for op in ops:
        for operand_index, operand in enumerate(op.operands):
            if is_unsupported(get_element_type_or_self(operand.type)):
                if operand not in extended_values:
                    source_expr = Expr(operand, rewriter.after_value(operand).value)
                    extended_values[operand] = source_expr.resize_float(target, **_CONTRACT).value
                rewriter.set_operand(op, operand_index, extended_values[operand])
        for result in op.results:
            if is_unsupported(element_type := get_element_type_or_self(result.type)):
                result.type = clone_with_element_type(result.type, target)
                rounded_value = (
                    Expr(result, rewriter.after(op).value).resize_float(element_type, **_CONTRACT).value
                )
                rewriter.replace_uses(result, rounded_value, lambda user: user is not rounded_value.op)  # noqa: B023
                rewriter.notify_modified(op)


def emulate_unsupported_floats(
    root: Op, source_types: Collection[Type], target: FloatType, rewriter: Rewriter
) -> None:
    """Compute the arithmetic on `source_types` under `root` in `target`. Masked vector ops are kept.

    %r = arith.negf %x : bf16    ->    %e = arith.extf %x fastmath<contract> : bf16 to f32
                                       %n = arith.negf %e : f32
                                       %r = arith.truncf %n fastmath<contract> : f32 to bf16
    """
    exempt_op_classes = arith.ConstantOp | arith.SelectOp | arith.BitcastOp | arith.ExtFOp | arith.TruncFOp
    ops = [
        op
        for op in root.walk()
        if (
            op.dialect == "arith"
            and not isinstance(op, exempt_op_classes)
            and not op.name.startswith("arith.scaling_")
        )
        or (op.name in _VECTOR_ARITHMETIC and op.parent is not None and op.parent.name != "vector.mask")
    ]
    _promote_ops(ops, source_types.__contains__, target, rewriter)


def extend_to_supported_types(
    root: Op, extra_types: Collection[Type], target: FloatType, rewriter: Rewriter
) -> None:
    """Compute the math ops under `root` in `target`, unless they use f32, f64 or one of `extra_types`.

    `math.fma` is kept, since it must round once, and so is `math.isnormal`, which depends on the type.
    """
    supported_types = {f32, f64, target, *extra_types}
    ops = [op for op in root.walk() if op.dialect == "math" and op.name not in ("math.fma", "math.isnormal")]
    _promote_ops(
        ops, lambda source: isinstance(source, FloatType) and source not in supported_types, target, rewriter
    )
