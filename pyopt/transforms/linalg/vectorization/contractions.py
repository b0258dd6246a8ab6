"""Matches and vectorizes structured ops whose body accumulates a product, or one cast input."""

from typing import NamedTuple

from pyopt.analysis.reductions import match_combiner
from pyopt.dialects import arith, linalg
from pyopt.dialects.indexing_utils import get_indexing_loops
from pyopt.ir import Op, TransformError, Value, clone_with_element_type, get_element_type_or_self, i1
from pyopt.ir.effects import is_memory_effect_free
from pyopt.transforms.linalg.vectorization.state import VectorizationState
from pyopt.transforms.linalg.vectorization.transfer_utils import create_full_read, create_full_write
from pyopt.transforms.vector.builder import VectorBuilder, get_combining_kind
from pyopt.transforms.vector.reduction_to_contract import build_contraction


class Accumulation(NamedTuple):
    """The body `kind(acc, cast(a) * cast(b))`, or `kind(acc, cast(a))`. Each input may lack its cast."""

    kind: str
    casts: list[Op | None]

    def apply_cast(self, builder: VectorBuilder, operand_index: int, value: Value) -> Value:
        """Apply the cast of input `operand_index`, if any, to `value` and return the result."""
        if (cast := self.casts[operand_index]) is None:
            return value
        result_type = clone_with_element_type(value.type, cast.results[0].type)
        return builder.value(cast.create([value], [result_type], cast.properties, {}))

    def create_contraction_operands(self, builder: VectorBuilder, lhs: Value, rhs: Value) -> list[Value]:
        """Return `lhs` and `rhs` with their casts applied, unless `vector.contract` implies those."""
        lhs_cast, rhs_cast = self.casts
        is_implied = isinstance(lhs_cast, arith.ExtFOp | arith.ExtSIOp) and type(lhs_cast) is type(rhs_cast)
        if is_implied and get_element_type_or_self(lhs.type) is get_element_type_or_self(rhs.type):
            return [lhs, rhs]
        return [self.apply_cast(builder, 0, lhs), self.apply_cast(builder, 1, rhs)]


def match_reduction(op: linalg.StructuredOp, operand_index: int) -> tuple[str, Value, tuple[Op, ...]]:
    """Return the combining kind of init `operand_index`, the combined element, and the combiner ops."""
    combiner = match_combiner(op, operand_index)
    if combiner is None or combiner.element is None or (combiner.predicate and combiner.kind.endswith("f")):
        raise TransformError(
            f"expected the body to update init #{operand_index} with a vector combining kind"
        )
    return get_combining_kind(combiner.kind), combiner.element, combiner.ops


def match_accumulation(op: linalg.StructuredOp) -> Accumulation:
    if len(op.inputs) == 2 and len(op.inits) == 1:
        combining_kind, element, _ = match_reduction(op, 0)
        producer = element.op
        is_product = isinstance(producer, arith.MulFOp | arith.MulIOp) or (
            isinstance(producer, arith.AndIOp) and element.type is i1
        )
        casts = {}
        for factor in producer.operands if producer and is_product else [element]:
            cast = factor.op if isinstance(factor.op, arith.CastOp) else None
            casts[cast.operand if cast else factor] = cast
        expected_arguments = op.input_arguments[: 1 + is_product]
        if set(casts) == set(expected_arguments) and all(map(is_memory_effect_free, op.body.entry.body_ops)):
            return Accumulation(combining_kind, [casts[argument] for argument in expected_arguments])
    raise TransformError(
        "expected a body that accumulates the product of two inputs, or the first input"
        f", but got a different body in '{op.name}' with {len(op.input_arguments)} inputs"
    )


def is_named_contraction(op: linalg.StructuredOp) -> bool:
    is_product = isinstance(op, linalg.NamedOp) and len(op.inputs) == 2 and bool(op.reduction_loops)
    return is_product and all(indexing_map.is_projected_permutation for indexing_map in op.indexing_maps)


def vectorize_contraction(state: VectorizationState) -> list[Value]:
    """Read each operand in its own shape, for one `vector.contract`.

    matmul ins(%a, %b) outs(%c)    ->    transfer_write (contract (read %a), (read %b), (read %c)), %c
    """
    op, builder = state.op, state.builder
    body, loops = match_accumulation(op), list(map(get_indexing_loops, op.indexing_maps))
    if any(sum([loop in operand_loops for operand_loops in loops]) < 2 for loop in state.loops):
        raise TransformError(
            "'vector.contract' cannot express the broadcast in the indexing maps"
            f": the operands use the loops {loops}"
        )
    state.create_loop_sizes()
    lhs, rhs, acc = [
        create_full_read(
            builder,
            value,
            state.get_loop_vector_dims(operand_loops),
            builder.create_constant(0, get_element_type_or_self(value.type)),
        )
        for value, operand_loops in zip(op.operands, loops)
    ]
    acc = acc if loops[2] else builder.extract(acc)
    new_op = build_contraction(
        [*body.create_contraction_operands(builder, lhs, rhs), acc], loops, len(state.loops), body.kind
    )
    (result,) = builder.insert_masked(state.get_or_create_mask(state.loops), new_op)
    return create_full_write(
        builder, builder.broadcast(result, state.get_loop_vector_dims(loops[2])), op.inits[0]
    )
