"""Folds and canonicalization patterns of the index dialect. Each holds for 32-bit and 64-bit indices."""

from pyopt.dialects import index as index_ops
from pyopt.ir import Attribute, IntegerAttr, Op, Type, Value, get_bit_width, i1, i32, index
from pyopt.rewrite import Rewriter, canonical, register_fold
from pyopt.rewrite.patterns import dialect_materializers
from pyopt.transforms.arith.evaluation.integers import COMPARISON_OPERATORS, EVALUATORS, get_integer_range

_INDEX_TYPES = (i32, index)
"""An integer type for each width that `index` can have."""


def _materialize_constant(attribute: Attribute, result_type: Type) -> Op | None:
    op_class = {index: index_ops.ConstantOp, i1: index_ops.BoolConstantOp}.get(result_type)
    return op_class(value=attribute) if op_class and isinstance(attribute, IntegerAttr) else None


dialect_materializers["index"] = _materialize_constant


def _get_constant(value: Value) -> int | None:
    return value.constant.signed if isinstance(value.constant, IntegerAttr) else None


def _evaluate_binary(op: index_ops.BinaryOp, lhs: int, rhs: int) -> IntegerAttr | None:
    """Return the 64-bit result of `op` on `lhs` and `rhs`, if it truncates to the 32-bit result."""
    if op.name.startswith("index.sh") and not 0 <= rhs < 32:
        return None
    evaluate = EVALUATORS[op.arith_name]
    narrow_result, wide_result = [
        evaluate(op, IntegerAttr(lhs, type_), IntegerAttr(rhs, type_)) for type_ in _INDEX_TYPES
    ]
    if not isinstance(wide_result, int):
        return None
    # Only a division overflows. That is undefined behavior, which permits any result.
    has_overflow = narrow_result is None and IntegerAttr(rhs, i32).signed == -1
    is_consistent = has_overflow or (
        isinstance(narrow_result, int) and (narrow_result - wide_result) % 2**32 == 0
    )
    return IntegerAttr(wide_result, index) if is_consistent else None


@register_fold(index_ops.BinaryOp)
def _fold_binary(op: index_ops.BinaryOp) -> Value | Attribute | None:
    lhs, rhs = _get_constant(op.lhs), _get_constant(op.rhs)
    if lhs is not None and rhs is not None:
        return _evaluate_binary(op, lhs, rhs)
    if (op.name, rhs) in (("index.add", 0), ("index.sub", 0), ("index.mul", 1)):
        return op.lhs
    return op.rhs if (op.name, rhs) == ("index.mul", 0) else None


@canonical(index_ops.AssociativeOp)
def combine_constant_operands(op: index_ops.AssociativeOp, rewriter: Rewriter) -> bool:
    """Rewrite `op(op(x, c1), c2)` to `op(x, op(c1, c2))`."""
    inner_op = op.lhs.op
    if not isinstance(inner_op, type(op)) or inner_op is op:
        return False
    inner_constant, outer_constant = _get_constant(inner_op.rhs), _get_constant(op.rhs)
    if (
        inner_constant is None
        or outer_constant is None
        or (combined_constant := _evaluate_binary(op, inner_constant, outer_constant)) is None
    ):
        return False
    rewriter.replace_with(
        op, type(op)(inner_op.lhs, rewriter.create_constant(combined_constant, index, "index"))
    )
    return True


def _get_bounds(value: Value, index_type: Type, signed: bool) -> tuple[int, int]:
    """Return inclusive bounds of `value`, from a constant or from a minimum or maximum with a constant."""

    def interpret(number: int) -> int:
        attribute = IntegerAttr(number, index_type)
        return attribute.signed if signed else attribute.unsigned

    if (constant := _get_constant(value)) is not None:
        return interpret(constant), interpret(constant)
    full_range, producer = get_integer_range(get_bit_width(index_type), signed), value.op
    if isinstance(producer, index_ops.AssociativeOp) and (bound := _get_constant(producer.rhs)) is not None:
        if producer.name == ("index.maxs" if signed else "index.maxu"):
            return interpret(bound), full_range[-1]
        if producer.name == ("index.mins" if signed else "index.minu"):
            return full_range[0], interpret(bound)
    return full_range[0], full_range[-1]


def _decide_comparison(op: index_ops.CmpOp, index_type: Type) -> bool | None:
    relation = op.predicate[-2:]
    for is_signed in {"s": [True], "u": [False]}.get(op.predicate[0], [True, False]):
        (lhs_min, lhs_max), (rhs_min, rhs_max) = [
            _get_bounds(operand, index_type, is_signed) for operand in op.operands
        ]
        min_difference, max_difference = lhs_min - rhs_max, lhs_max - rhs_min
        differences = (
            (min_difference, max_difference, 0)
            if min_difference <= 0 <= max_difference
            else (min_difference, max_difference)
        )
        outcomes = {COMPARISON_OPERATORS[relation](difference, 0) for difference in differences}
        if len(outcomes) == 1:
            return outcomes.pop()
    return None


@register_fold(index_ops.CmpOp)
def _fold_comparison(op: index_ops.CmpOp) -> Attribute | None:
    if op.lhs is op.rhs:
        return IntegerAttr(COMPARISON_OPERATORS[op.predicate[-2:]](0, 0), i1)
    narrow_result, wide_result = [_decide_comparison(op, index_type) for index_type in _INDEX_TYPES]
    return IntegerAttr(wide_result, i1) if wide_result is not None and narrow_result == wide_result else None


@canonical(index_ops.CmpOp)
def compare_subtraction_operands(op: index_ops.CmpOp, rewriter: Rewriter) -> bool:
    """Rewrite `op` from `x - y < 0` to `x < y`, and likewise for each predicate that is not unsigned."""
    if op.predicate[0] == "u":
        return False
    if isinstance(sub_op := op.lhs.op, index_ops.SubOp) and _get_constant(op.rhs) == 0:
        rewriter.update(op, lhs=sub_op.lhs, rhs=sub_op.rhs)
    elif isinstance(sub_op := op.rhs.op, index_ops.SubOp) and _get_constant(op.lhs) == 0:
        rewriter.update(op, lhs=sub_op.rhs, rhs=sub_op.lhs)
    else:
        return False
    return True


@register_fold(index_ops.CastOp)
def _fold_cast(op: index_ops.CastOp) -> Attribute | None:
    if not isinstance(constant := op.operand.constant, IntegerAttr):
        return None
    source_types = _INDEX_TYPES if constant.type is index else (constant.type,)
    source_attrs = [IntegerAttr(constant.signed, source_type) for source_type in source_types]
    results = {
        IntegerAttr(source.signed if isinstance(op, index_ops.CastSOp) else source.unsigned, op.result.type)
        for source in source_attrs
    }
    return results.pop() if len(results) == 1 else None
