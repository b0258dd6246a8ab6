"""Folds of the builtin dialect."""

from pyopt.dialects.builtin import UnrealizedConversionCastOp
from pyopt.ir import Value
from pyopt.rewrite import register_fold


@register_fold(UnrealizedConversionCastOp)
def _fold_unrealized_conversion_cast(op: UnrealizedConversionCastOp) -> list[Value] | None:
    if op.operand_types == op.result_types:
        return op.inputs
    inner_op = op.inputs[0].op if op.inputs else None
    if isinstance(inner_op, UnrealizedConversionCastOp) and inner_op.outputs == op.inputs:
        return inner_op.inputs if inner_op.operand_types == op.result_types else None
    return None
