"""Turns `linalg.generic` into the named op with the same indexing maps and body.

    linalg.generic ins(%a, %b) outs(%c) { ^bb0(%x, %y, %out): yield (arith.subf %y, %x) }

becomes

    linalg.sub ins(%b, %a) outs(%c)

The indexing maps suggest candidates. Each one's own body is then compared with the body of the generic op.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from pyopt.dialects import linalg, tensor
from pyopt.dialects.indexing_utils import get_indexing_loops, invert_permutation, match_window_expr
from pyopt.dialects.linalg.named import parse_indexing_maps
from pyopt.ir import (
    AffineDim,
    AffineMap,
    Block,
    DenseElementsAttr,
    FloatType,
    IntegerAttr,
    Op,
    TensorType,
    TransformError,
    Value,
    VerifyError,
    i64,
)
from pyopt.ir.traits import COMMUTATIVE
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.linalg.transposes import create_transpose
from pyopt.transforms.tensor.casts import is_valid_op

_POINTWISE_NAMES = ("exp", "add", "sub", "mul", "div")
_OPTIONAL_FLAGS = ("fastmath", "overflow_flags")
"""Properties that only permit more results, so that an op without them refines an op with them."""


class _Candidate(NamedTuple):
    """A named op that has the indexing maps of a generic op, up to the order of the loops."""

    op_class: type[linalg.NamedOp]
    properties: Mapping[str, Any] = {}


def _get_required_properties(op: Op) -> dict[str, Any]:
    return {name: value for name, value in op.properties.items() if name not in _OPTIONAL_FLAGS}


def _is_same_expression(expected: Value, actual: Value, argument_mapping: Mapping[Value, Value]) -> bool:
    """Return whether `actual` computes `expected`, whose block arguments map to `argument_mapping`."""
    expected_op, actual_op = expected.op, actual.op
    if expected_op is None or actual_op is None:
        return argument_mapping.get(expected) is actual
    if expected_op.name != actual_op.name or expected.type is not actual.type:
        return False
    if _get_required_properties(expected_op) != _get_required_properties(actual_op):
        return False
    return any(
        all(
            _is_same_expression(*operand_pair, argument_mapping)
            for operand_pair in zip(expected_op.operands, operands)
        )
        for operands in (actual_op.operands, actual_op.operands[::-1])[
            : 2 if actual_op.traits & COMMUTATIVE else 1
        ]
    )


def _create_if_equivalent(
    op: linalg.GenericOp, candidate: _Candidate, operand_order: Sequence[int]
) -> linalg.NamedOp | None:
    """Return a detached `candidate` on the operands of `op` in `operand_order`, if their bodies match."""
    operands = [op.operands[operand_index] for operand_index in operand_order]
    # Placeholders keep a rejected candidate out of the use lists of `operands`.
    *inputs, init = Block([value.type for value in operands]).arguments
    with suppress(VerifyError):
        named_op = candidate.op_class(inputs, [init], **candidate.properties)
        expected_body, body = named_op.read_only_body, op.body.entry
        arguments = [body.arguments[operand_index] for operand_index in operand_order]
        argument_mapping = dict(zip(expected_body.arguments, arguments))
        if (
            len(body.ops) == len(expected_body.ops)
            and _is_same_expression(
                expected_body.terminator.operands[0], op.yielded_values[0], argument_mapping
            )
            and is_valid_op(named_op)
        ):
            named_op.set_operands(operands)
            return named_op
    return None


def _renumber_loops(indexing_maps: Sequence[AffineMap], loop_order: Sequence[int]) -> list[AffineMap]:
    """Return `indexing_maps` for the loop nest whose loop `k` is loop `loop_order[k]` of the original one."""
    new_to_old_map = AffineMap.projection(len(loop_order), invert_permutation(loop_order))
    return [indexing_map.compose(new_to_old_map) for indexing_map in indexing_maps]


def _find_parallel_candidates(
    op: linalg.GenericOp, indexing_maps: Sequence[AffineMap]
) -> Iterator[_Candidate]:
    if op.reduction_loops or not indexing_maps[-1].is_permutation:
        return
    *input_maps, _ = _renumber_loops(indexing_maps, get_indexing_loops(indexing_maps[-1]))
    are_identities = all(indexing_map.is_identity for indexing_map in input_maps)
    if len(op.body.entry.ops) > 1:
        if are_identities and isinstance(op.yielded_values[0].type, FloatType):
            yield from (_Candidate(linalg.NAMED_OPS[name]) for name in _POINTWISE_NAMES)
    elif len(input_maps) == 1 and input_maps[0].is_projected_permutation:
        dims = get_indexing_loops(input_maps[0])
        if linalg.get_payload_type(op.inputs[0].type) is op.inputs[0].type:
            yield _Candidate(linalg.FillOp)
        elif are_identities:
            yield _Candidate(linalg.CopyOp)
        elif input_maps[0].is_permutation:
            yield _Candidate(linalg.TransposeOp, {"permutation": tuple(invert_permutation(dims))})
        elif dims == sorted(dims):
            added_dims = tuple([dim for dim in range(op.loop_count) if dim not in dims])
            yield _Candidate(linalg.BroadcastOp, {"dimensions": added_dims})


def _find_matmul_candidates(op: linalg.GenericOp, indexing_maps: Sequence[AffineMap]) -> Iterator[_Candidate]:
    loop_order = [*get_indexing_loops(indexing_maps[-1]), *op.reduction_loops]
    if (
        len(indexing_maps) != 3
        or len(op.reduction_loops) != 1
        or sorted(loop_order) != list(range(op.loop_count))
    ):
        return
    indexing_maps = tuple(_renumber_loops(indexing_maps, loop_order))
    for op_class in (linalg.MatmulOp, linalg.BatchMatmulOp):
        if indexing_maps[-1] is op_class.default_maps[-1] and all(
            indexing_map.get_used_dims() == default_map.get_used_dims()
            for indexing_map, default_map in zip(indexing_maps, op_class.default_maps)
        ):
            yield _Candidate(op_class, {"indexing_maps": indexing_maps})
            yield _Candidate(op_class, {"indexing_maps": indexing_maps, "cast": "cast_unsigned"})


def _match_convolution(
    op: linalg.GenericOp, maps: Sequence[AffineMap], op_class: type[linalg.IndexedOp]
) -> _Candidate | None:
    """Return `op_class` with its strides and dilations if it has the indexing `maps`, else `None`."""
    expected_maps = parse_indexing_maps(op_class.indices)
    shapes = [
        [(affine_map.dim_count, len(affine_map.results)) for affine_map in map_list]
        for map_list in (expected_maps, maps)
    ]
    if shapes[0] != shapes[1]:
        return None
    loop_mapping: dict[int, int] = {}
    windows = []
    for expected_map, indexing_map in zip(expected_maps, maps):
        for expected_expr, expr in zip(expected_map.results, indexing_map.results):
            if not isinstance(expected_expr, AffineDim):
                # The output loop precedes the window loop in each named op.
                windows.append((expr, sorted(expected_expr.get_used_dims())))
            elif (
                not isinstance(expr, AffineDim)
                or loop_mapping.setdefault(expected_expr.position, expr.position) != expr.position
            ):
                return None
    if len(set(loop_mapping.values())) != op.loop_count or op.parallel_loops != sorted(
        get_indexing_loops(maps[-1])
    ):
        return None
    matches = [
        match_window_expr(expr, [loop_mapping[loop] for loop in loops], op.loop_count)
        for expr, loops in windows
    ]
    steps = [match for match in matches if match is not None]
    if len(steps) != len(windows):
        return None
    if not issubclass(op_class, linalg.WindowOp):
        return _Candidate(op_class) if set(steps) == {(1, 1)} else None
    strides, dilations = [
        DenseElementsAttr.from_scalars(TensorType([len(steps)], i64), list(map(IntegerAttr, values)))
        for values in zip(*steps)
    ]
    return _Candidate(op_class, {"strides": strides, "dilations": dilations})


def _find_convolution_candidates(
    op: linalg.GenericOp, indexing_maps: Sequence[AffineMap]
) -> Iterator[_Candidate]:
    for op_class in (
        linalg.NAMED_OPS.values() if op.reduction_loops and None in indexing_maps[0].dim_positions else ()
    ):
        if issubclass(op_class, linalg.IndexedOp) and "(" in op_class.indices:
            if candidate := _match_convolution(op, indexing_maps, op_class):
                yield candidate


def _create_named_op(op: linalg.GenericOp) -> linalg.NamedOp | None:
    """Return a detached named op that is equivalent to `op`, or `None` if there is none."""
    if len(op.inits) != 1:
        return None
    if not op.inputs:
        body, value = op.body.entry, op.yielded_values[0]
        is_fill = body.first is body.last and value.block is not body and op.init_maps[0].is_permutation
        is_scalar = linalg.get_payload_type(value.type) is value.type
        return linalg.FillOp([value], op.inits) if is_fill and is_scalar else None
    operand_orders: list[Sequence[int]] = [range(len(op.operands))]
    if len(op.inputs) == 2:
        operand_orders.append((1, 0, 2))
    for operand_order in operand_orders:
        indexing_maps = [op.indexing_maps[operand_index] for operand_index in operand_order]
        for find_candidates in (
            _find_parallel_candidates,
            _find_matmul_candidates,
            _find_convolution_candidates,
        ):
            for candidate in find_candidates(op, indexing_maps):
                if named_op := _create_if_equivalent(op, candidate, operand_order):
                    return named_op
    return None


def specialize_op(op: linalg.StructuredOp, rewriter: Rewriter) -> linalg.StructuredOp:
    """Replace the generic `op` with an equivalent named op and return that. A named `op` is unchanged."""
    if not isinstance(op, linalg.GenericOp):
        return op
    if (named_op := _create_named_op(op)) is None:
        raise TransformError(
            "expected the indexing maps and the body of a copy, fill, broadcast, transpose, matmul,"
            " convolution, pooling or floating-point exp, add, sub, mul or div"
        )
    return rewriter.before(op).replace_with(op, named_op)


@pattern(linalg.GenericOp)
def specialize_generic_op(op: linalg.GenericOp, rewriter: Rewriter) -> bool:
    if (named_op := _create_named_op(op)) is None:
        return False
    rewriter.replace_with(op, named_op)
    return True


@pattern(linalg.GenericOp)
def unfold_projected_permutations(op: linalg.GenericOp, rewriter: Rewriter) -> bool:
    """Rewrite each input of the parallel, statically shaped `op` to use the identity indexing map.

    generic ins(%x) { (i, j, k) -> (k, i) }    ->    generic ins(broadcast (transpose %x)) { identity }
    """
    if op.reduction_loops or len(op.body.entry.ops) == 1 or len(op.inputs) == len(op.inits) == 1:
        return False
    if not all(isinstance(value.type, TensorType) and value.type.is_static for value in op.operands):
        return False
    if not all(indexing_map.is_projected_permutation for indexing_map in op.indexing_maps) or all(
        indexing_map.is_identity for indexing_map in op.input_maps
    ):
        return False
    inputs = []
    for value, indexing_map in zip(op.inputs, op.input_maps):
        dims = get_indexing_loops(indexing_map)
        if dims != sorted(dims):
            value = create_transpose(rewriter, value, [dims.index(dim) for dim in sorted(dims)]).results[0]
        if added_dims := [dim for dim in range(op.loop_count) if dim not in dims]:
            init_type = TensorType(op.static_loop_sizes(), linalg.get_payload_type(value.type))
            init = rewriter.value(tensor.EmptyOp([], result=init_type))
            value = rewriter.value(linalg.BroadcastOp([value], [init], dimensions=tuple(added_dims)))
        inputs.append(value)
    indexing_maps = (AffineMap.identity(op.loop_count),) * len(inputs) + op.init_maps
    rewriter.update(op, inputs=inputs, indexing_maps=indexing_maps)
    return True


SPECIALIZATION_PATTERNS = PatternSet(specialize_generic_op, unfold_projected_permutations)
