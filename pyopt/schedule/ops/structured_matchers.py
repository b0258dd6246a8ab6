"""Adapters of `transform.match.structured` and its predicates."""

from collections.abc import Iterable, Sequence

from pyopt.analysis.structured_dims import infer_contraction_dims, infer_convolution_dims
from pyopt.dialects import linalg
from pyopt.dialects.transform import OP_HANDLE, VALUE_HANDLE
from pyopt.dialects.transform import structured_matchers as transform_ops
from pyopt.dialects.transform.types import MappedValue
from pyopt.ir import (
    FloatType,
    IntegerAttr,
    IntegerType,
    Op,
    PyoptError,
    TransformError,
    Value,
    get_bit_width,
    get_element_type_or_self,
    i64,
)
from pyopt.ir.constraints import FLOAT, INTEGER_OR_INDEX
from pyopt.ir.effects import is_memory_effect_free
from pyopt.ir.properties import DYNAMIC_SENTINEL
from pyopt.ir.traits import ELEMENTWISE
from pyopt.schedule import SilenceableFailure, TransformResults, TransformState, applies
from pyopt.schedule.ops.navigation import require_single_op, select_indices


def _make_parameters(integers: Iterable[int]) -> list[MappedValue]:
    return [IntegerAttr(integer, i64) for integer in integers]


def _get_structured_op(state: TransformState, handle: Value) -> linalg.StructuredOp:
    op = require_single_op(state, handle)
    if not isinstance(op, linalg.StructuredOp):
        raise TransformError(f"expected a structured op, but got '{op.name}'", op.location)
    return op


@applies(transform_ops.MatchStructuredOp)
def _match_structured(
    transform_op: transform_ops.MatchStructuredOp, state: TransformState
) -> TransformResults:
    block, partial_results = transform_op.body.entry, list[list[MappedValue]]()
    try:
        op = _get_structured_op(state, transform_op.current)
        return tuple(state.run_block(block, [[op]], partial_results=partial_results))
    except TransformError, SilenceableFailure:
        if transform_op.failure_propagation_mode != "suppress":
            raise
    return tuple(partial_results) or None


def _skip_unary_ops(value: Value) -> Value:
    """Return the source of the chain of effect-free unary ops, such as casts, that ends in `value`."""
    while value.op and len(value.op.operands) == 1 and is_memory_effect_free(value.op):
        value = value.op.operands[0]
    return value


def _is_contraction_body(op: linalg.StructuredOp, elementwise_name: str, combiner_name: str) -> bool:
    """Return whether `op` yields `combiner(elementwise(lhs, rhs), init)`, in any operand order."""
    block = op.read_only_body
    if len(block.arguments) != 3 or len(block.terminator.operands) != 1:
        return False

    def get_sources(value: Value, name: str) -> list[Value]:
        is_match = value.op is not None and value.op.name == name and len(value.op.operands) == 2
        return list(map(_skip_unary_ops, value.op.operands)) if value.op and is_match else []

    lhs, rhs, accumulator = block.arguments
    terms = get_sources(_skip_unary_ops(block.terminator.operands[0]), combiner_name)
    return accumulator in terms and any(
        {*get_sources(term, elementwise_name)} == {lhs, rhs} for term in terms
    )


def _is_single_op_reduction(op: linalg.StructuredOp, init_index: int) -> bool:
    """Return whether one op combines init `init_index` of `op` with a value that depends on no init."""
    block = op.read_only_body
    accumulators = block.arguments[len(op.inputs) :]
    if not 0 <= init_index < len(accumulators):
        return False
    accumulator, yielded_value = accumulators[init_index], block.terminator.operands[init_index]
    combiner = yielded_value.op
    if combiner is None or len(combiner.operands) != 2 or not is_memory_effect_free(combiner):
        return False
    dependent_values = {*accumulators}
    for body_op in block.body_ops:
        if any(not dependent_values.isdisjoint(nested_op.operands) for nested_op in body_op.walk()):
            dependent_values.update(body_op.results)
    return (
        list(accumulator.users) == [combiner]
        and list(yielded_value.users) == [block.terminator]
        and [value for value in combiner.operands if value in dependent_values] == [accumulator]
    )


def _is_scalar_elementwise(op: Op) -> bool:
    is_allowed = op.traits & ELEMENTWISE or op.name in (
        "arith.constant",
        "func.constant",
        "tensor.extract",
        "linalg.index",
        "affine.apply",
    )
    return bool(is_allowed) and all(map((FLOAT | INTEGER_OR_INDEX).accepts, op.result_types))


def _is_elementwise(op: linalg.StructuredOp) -> bool:
    return (
        not op.reduction_loops
        and all(indexing_map.is_projected_permutation for indexing_map in op.input_maps)
        and all(indexing_map.is_permutation for indexing_map in op.init_maps)
        and all(map(_is_scalar_elementwise, op.read_only_body.body_ops))
    )


@applies(transform_ops.MatchStructuredBodyOp)
def _match_body(transform_op: transform_ops.MatchStructuredBodyOp, state: TransformState) -> None:
    op = _get_structured_op(state, transform_op.operand_handle)
    if (init_index := transform_op.reduction_position) is not None:
        is_match, expected = (
            _is_single_op_reduction(op, init_index),
            f"reduce into init {init_index} with one op",
        )
    elif transform_op.passthrough:
        block = op.read_only_body
        is_match = list(block.terminator.operands) == list(block.arguments[: len(op.inputs)])
        expected = "yield its inputs"
    elif transform_op.elementwise:
        is_match, expected = _is_elementwise(op), "be elementwise"
    elif names := transform_op.contraction:
        is_match, expected = _is_contraction_body(op, *names), f"be a contraction of {list(names)}"
    else:
        raise PyoptError(f"expected one of {list(transform_op.exclusive_fields)}, but got none")
    if not is_match:
        raise TransformError(f"expected the body of '{op.name}' to {expected}", op.location)


@applies(transform_ops.ClassifyContractionDimsOp)
def _classify_contraction_dims(transform_op: Op, state: TransformState) -> TransformResults:
    op = _get_structured_op(state, transform_op.operands[0])
    return tuple(map(_make_parameters, infer_contraction_dims(op)))


@applies(transform_ops.ClassifyConvolutionDimsOp)
def _classify_convolution_dims(transform_op: Op, state: TransformState) -> TransformResults:
    op = _get_structured_op(state, transform_op.operands[0])
    return tuple(map(_make_parameters, infer_convolution_dims(op)))


@applies(transform_ops.MatchStructuredDimOp)
def _match_dims(transform_op: transform_ops.MatchStructuredDimOp, state: TransformState) -> TransformResults:
    op = _get_structured_op(state, transform_op.operand_handle)
    loops = select_indices(transform_op, op, op.loop_count, "loop")
    expected = "parallel" if transform_op.parallel else "reduction" if transform_op.reduction else None
    for loop in loops:
        if expected not in (None, actual := op.iterator_types[loop]):
            raise TransformError(f"expected loop {loop} to be '{expected}', but got '{actual}'", op.location)
    if not transform_op.results:
        return None
    sizes = op.static_loop_sizes()
    return _make_parameters(DYNAMIC_SENTINEL if (size := sizes[loop]) is None else size for loop in loops)


@applies(transform_ops.MatchStructuredInputOp, transform_ops.MatchStructuredInitOp)
def _match_operands(
    transform_op: transform_ops.MatchStructuredOperandOp, state: TransformState
) -> TransformResults:
    op = _get_structured_op(state, transform_op.operand_handle)
    operand_kind, operands, indexing_maps = (
        ("input", op.inputs, op.input_maps)
        if isinstance(transform_op, transform_ops.MatchStructuredInputOp)
        else ("init", op.inits, op.init_maps)
    )
    indices = select_indices(transform_op, op, len(operands), operand_kind)
    for index in indices:
        indexing_map = indexing_maps[index]
        if (transform_op.permutation and not indexing_map.is_permutation) or (
            transform_op.projected_permutation and not indexing_map.is_projected_permutation
        ):
            expected = "permutation" if transform_op.permutation else "projected permutation"
            raise TransformError(
                f"expected the map of {operand_kind} {index} to be a {expected}, but got {indexing_map}",
                op.location,
            )
    if transform_op.result is None:
        return None
    entities: Sequence[MappedValue] = indexing_maps
    if VALUE_HANDLE.accepts(transform_op.result.type):
        entities = operands
    elif OP_HANDLE.accepts(transform_op.result.type):
        entities = [value.op or value for value in operands]
        for index in indices:
            if operands[index].op is None:
                raise TransformError(
                    f"expected {operand_kind} {index} to be an op result, but got a block argument",
                    op.location,
                )
    return [entities[index] for index in indices]


@applies(transform_ops.MatchStructuredNumInputsOp)
def _count_inputs(transform_op: Op, state: TransformState) -> TransformResults:
    return _make_parameters([len(_get_structured_op(state, transform_op.operands[0]).inputs)])


@applies(transform_ops.MatchStructuredNumInitsOp)
def _count_inits(transform_op: Op, state: TransformState) -> TransformResults:
    return _make_parameters([len(_get_structured_op(state, transform_op.operands[0]).inits)])


@applies(transform_ops.MatchStructuredRankOp)
def _count_loops(transform_op: Op, state: TransformState) -> TransformResults:
    return _make_parameters([_get_structured_op(state, transform_op.operands[0]).loop_count])


@applies(transform_ops.MatchStructuredResultOp)
def _match_result(
    transform_op: transform_ops.MatchStructuredResultOp, state: TransformState
) -> TransformResults:
    op, index = _get_structured_op(state, transform_op.operand_handle), transform_op.position
    if not -(result_count := len(op.results)) <= index < result_count:
        raise TransformError(
            f"expected a result index in [{-result_count}, {result_count}), but got {index}", op.location
        )
    if not (transform_op.any or transform_op.single):
        return op.results[index]
    users = [user for user, _ in op.results[index].uses]
    if not users or (transform_op.single and len(users) > 1):
        expected = "one use" if transform_op.single else "a use"
        raise TransformError(f"expected result {index} to have {expected}, but got {len(users)}", op.location)
    return users[-1]


@applies(transform_ops.MatchElementalBitwidthOp)
def _get_elemental_bit_width(transform_op: Op, state: TransformState) -> TransformResults:
    values = state.get_values(transform_op.operands[0])
    if len(values) != 1:
        raise PyoptError(f"expected the handle to hold exactly one value, but got {len(values)}")
    element_type = get_element_type_or_self(values[0].type)
    if not isinstance(element_type, IntegerType | FloatType):
        raise TransformError(f"expected an integer or float element type, but got {element_type}")
    return _make_parameters([get_bit_width(element_type)])
