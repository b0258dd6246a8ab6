"""Folds and canonicalization patterns of `arith.select`."""

from pyopt.dialects import arith, ub
from pyopt.ir import ComplexType, DenseElementsAttr, IntegerType, Value, i1
from pyopt.rewrite import Rewriter, canonical, register_fold
from pyopt.rewrite.patterns import FoldResult
from pyopt.transforms.arith.canonicalize.constants import is_constant_int_value, match_bitwise_not


@register_fold(arith.SelectOp)
def _fold_select(op: arith.SelectOp) -> Value | None:
    condition, true_value, false_value = op.operands
    if true_value is false_value or is_constant_int_value(condition, 1):
        return true_value
    if is_constant_int_value(condition, 0) or true_value.constant is ub.POISON:
        return false_value
    if false_value.constant is ub.POISON:
        return true_value
    if (
        condition.type is op.result.type
        and is_constant_int_value(true_value, 1)
        and is_constant_int_value(false_value, 0)
    ):
        return condition
    comparison_op = condition.op
    if isinstance(comparison_op, arith.CmpIOp) and {*comparison_op.operands} == {true_value, false_value}:
        return {"eq": false_value, "ne": true_value}.get(comparison_op.predicate)
    return None


@register_fold(arith.SelectOp)
def _fold_select_of_constants(op: arith.SelectOp) -> FoldResult:
    arrays = [array for value in op.operands if isinstance(array := value.constant, DenseElementsAttr)]
    if len(arrays) < 3 or isinstance(arrays[1].type.element_type, ComplexType):
        return None
    conditions, true_value, false_value = arrays
    selected_elements = [
        (true_value if condition.value else false_value).get_scalar(i)
        for i, condition in enumerate(conditions.get_stored_scalars())
    ]
    return DenseElementsAttr.from_scalars(true_value.type, selected_elements)


@canonical(arith.SelectOp)
def fold_select_of_select(op: arith.SelectOp, rewriter: Rewriter) -> bool:
    for operand_index in (2, 1):
        inner_op = op.operands[operand_index].op
        if isinstance(inner_op, arith.SelectOp) and inner_op is not op and inner_op.condition is op.condition:
            rewriter.set_operand(op, operand_index, inner_op.operands[operand_index])
            return True
    return False


@canonical(arith.SelectOp)
def fold_select_of_not(op: arith.SelectOp, rewriter: Rewriter) -> bool:
    if (condition := match_bitwise_not(op.condition)) is None:
        return False
    rewriter.set_operands(op, [condition, op.false_value, op.true_value])
    return True


@canonical(arith.SelectOp)
def convert_select_to_extui(op: arith.SelectOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, a select between 1 and 0, to the zero-extended condition or its negation."""
    result_type, condition = op.result.type, op.condition
    constants = arith.constant_int(op.true_value), arith.constant_int(op.false_value)
    if not isinstance(result_type, IntegerType) or constants not in ((0, 1), (1, 0)):
        return False
    if constants == (0, 1):
        condition = rewriter.value(arith.XOrIOp(condition, rewriter.value(arith.ConstantOp.build(1, i1))))
    rewriter.replace(
        op, [condition if result_type is i1 else rewriter.value(arith.ExtUIOp(condition, result=result_type))]
    )
    return True
