"""Vectorizes a structured op whose indexing maps are projected permutations, one body op at a time.

    linalg.generic ins(%a : tensor<4x8xf32>) outs(%s : tensor<4xf32>) { yield exp(%x) + %sum }

becomes

    %x = transfer_read %a : vector<4x8xf32>;  %sum = transfer_read %s : vector<4xf32>
    transfer_write (multi_reduction <add>, exp(%x), %sum [1]), %s

A value of the body becomes a scalar, a vector along the last loop, or a vector along all loops.
"""

from pyopt.dialects import affine, linalg, tensor, vector
from pyopt.dialects.indexing_utils import get_indexing_loops
from pyopt.dialects.linalg.structured import get_payload_type
from pyopt.dialects.vector.common import Dim, get_vector_dims, make_vector_type
from pyopt.ir import (
    AffineConstant,
    AffineMap,
    Op,
    TransformError,
    Value,
    VectorType,
    get_element_type_or_self,
    index,
)
from pyopt.ir.traits import CONSTANT, ELEMENTWISE
from pyopt.transforms.affine.expand_exprs import expand_map_ops
from pyopt.transforms.linalg.vectorization.contractions import match_reduction
from pyopt.transforms.linalg.vectorization.elementwise import create_vector_op
from pyopt.transforms.linalg.vectorization.extracts import check_extract, vectorize_extract
from pyopt.transforms.linalg.vectorization.state import VectorizationState
from pyopt.transforms.linalg.vectorization.transfer_utils import (
    check_vector_element_type,
    create_zero_indices,
)
from pyopt.transforms.vector.contractions import Loops
from pyopt.transforms.vector.transfer_utils import get_permutation_map

_INDEX_OPS = (linalg.IndexOp, affine.AffineApplyOp, affine.AffineMinMaxOp)


def _check_map(indexing_map: AffineMap, operand_index: int) -> None:
    loops = get_indexing_loops(indexing_map)
    if len(set(loops)) + indexing_map.results.count(AffineConstant(0)) != len(indexing_map.results):
        raise TransformError(
            f"expected indexing map #{operand_index} to be a projected permutation, but got {indexing_map}"
        )


def _check_body(state: VectorizationState) -> None:
    for op in state.op.body.entry.body_ops:
        if isinstance(op, tensor.ExtractOp):
            check_extract(op, state)
        elif op.traits & (ELEMENTWISE | CONSTANT) or isinstance(op, _INDEX_OPS):
            for value_type in (*op.operand_types, *op.result_types):
                check_vector_element_type(value_type)
        else:
            raise TransformError(f"expected only elementwise ops in the body, but got '{op.name}'")


class _BodyVectorizer:
    """Maps the scalar values in the body of a structured op to vector values."""

    def __init__(self, state: VectorizationState) -> None:
        self.state, self.builder, self.op = state, state.builder, state.op
        self.values: dict[Value, Value] = {}
        for operand_index, indexing_map in enumerate(self.op.indexing_maps):
            _check_map(indexing_map, operand_index)
        _check_body(state)
        self.reductions = [
            init_index
            for init_index, indexing_map in enumerate(self.op.init_maps)
            if len(get_indexing_loops(indexing_map)) < len(state.loops)
        ]
        for operand_index in self.reductions:
            match_reduction(self.op, operand_index)

    def vectorize(self) -> list[Value]:
        op = self.op
        expand_map_ops(op, self.builder.rewriter)
        self.state.create_loop_sizes()
        zero_index = self.builder.create_constant(0, index)
        for operand_index, (operand, argument) in enumerate(zip(op.operands, op.body.entry.arguments)):
            is_scalar = get_payload_type(operand.type) is operand.type
            self.values[argument] = operand if is_scalar else self._read_operand(operand_index, zero_index)
        combiners = {operand_index: match_reduction(op, operand_index) for operand_index in self.reductions}
        final_combiner_ops = {
            combiner_ops[-1]: operand_index for operand_index, (_, _, combiner_ops) in combiners.items()
        }
        skipped_ops = {
            combiner_op for _, _, combiner_ops in combiners.values() for combiner_op in combiner_ops
        }
        for body_op in op.body.entry.body_ops:
            if body_op in final_combiner_ops:
                combining_kind, element, _ = combiners[final_combiner_ops[body_op]]
                self.values[body_op.results[0]] = self._create_reduction(
                    final_combiner_ops[body_op], combining_kind, element
                )
            elif body_op not in skipped_ops:
                self.values.update(zip(body_op.results, self._vectorize_op(body_op)))
        return [
            result for operand_index in range(len(op.inits)) for result in self._write_init(operand_index)
        ]

    def get_vector_value(self, value: Value, dims: list[Dim] | None = None) -> Value:
        """Return the vectorized form of the body value `value`, broadcast to `dims` if they are given."""
        value = self.values.get(value, value)
        if dims is None or value.type is (
            vector_type := make_vector_type(dims, get_element_type_or_self(value.type))
        ):
            return value
        return self.builder.rewriter.create_or_fold(vector.BroadcastOp(value, result=vector_type))

    def _get_transfer_layout(
        self, operand_index: int, vector_loops: Loops
    ) -> tuple[AffineMap, list[bool], Value | None]:
        """Return the permutation map, `in_bounds` and mask for a transfer of an operand along
        `vector_loops`.
        """
        state, operand_loops = self.state, self.op.indexing_maps[operand_index].dim_positions
        mask = state.get_or_create_mask(get_indexing_loops(self.op.indexing_maps[operand_index]))
        permutation_map = get_permutation_map(
            len(operand_loops),
            [operand_loops.index(loop) if loop in operand_loops else None for loop in vector_loops],
        )
        return (
            permutation_map,
            [
                mask is not None or (loop in operand_loops and state.shape[loop] is None)
                for loop in vector_loops
            ],
            mask,
        )

    def _get_indexing_loops(self, operand_index: int) -> Loops:
        return sorted(get_indexing_loops(self.op.indexing_maps[operand_index]))

    def _read_operand(self, operand_index: int, zero: Value) -> Value:
        base, builder = self.op.operands[operand_index], self.builder
        vector_loops = (
            self.state.loops
            if operand_index < len(self.op.inputs)
            else self._get_indexing_loops(operand_index)
        )
        vector_type = make_vector_type(
            self.state.get_loop_vector_dims(vector_loops), get_element_type_or_self(base.type)
        )
        padding = builder.create_poison(vector_type.element_type)
        permutation_map, in_bounds, mask = self._get_transfer_layout(operand_index, vector_loops)
        read_op = vector.TransferReadOp.build(
            vector_type,
            base,
            [zero] * permutation_map.dim_count,
            padding,
            permutation_map=permutation_map,
            in_bounds=in_bounds,
        )
        (value,) = builder.insert_masked(mask, read_op)
        return value if vector_loops else builder.extract(value)

    def _write_init(self, init_index: int) -> list[Value]:
        operand_index, base = len(self.op.inputs) + init_index, self.op.inits[init_index]
        vector_loops, indices = (
            self._get_indexing_loops(operand_index),
            create_zero_indices(self.builder, base),
        )
        value = self.get_vector_value(
            self.op.yielded_values[init_index], self.state.get_loop_vector_dims(vector_loops)
        )
        permutation_map, in_bounds, mask = self._get_transfer_layout(operand_index, vector_loops)
        return self.builder.insert_masked(
            mask,
            vector.TransferWriteOp.build(
                value, base, indices, permutation_map=permutation_map, in_bounds=in_bounds
            ),
        )

    def _create_reduction(self, init_index: int, kind: str, element: Value) -> Value:
        state, acc = self.state, self.values[self.op.init_arguments[init_index]]
        reduction_dims = [
            loop for loop in state.loops if loop not in get_indexing_loops(self.op.init_maps[init_index])
        ]
        source = self.get_vector_value(element, state.dims)
        new_op = vector.MultiDimReductionOp(
            source, acc, kind=kind, reduction_dims=reduction_dims, result=acc.type
        )
        return self.builder.insert_masked(state.get_or_create_mask(state.loops), new_op)[0]

    def _vectorize_op(self, op: Op) -> list[Value]:
        if isinstance(op, linalg.IndexOp):
            return [self._vectorize_index(op.dim)]
        if isinstance(op, tensor.ExtractOp):
            return [vectorize_extract(op, self.state, self.get_vector_value)]
        operand_types = [self.get_vector_value(value).type for value in op.operands]
        dims = max(
            [
                get_vector_dims(value_type)
                for value_type in operand_types
                if isinstance(value_type, VectorType)
            ],
            key=len,
            default=None,
        )
        mask = self.state.get_or_create_mask(self.state.loops) if not op.is_speculatable() else None
        dims = self.state.dims if mask else dims
        operands = [self.get_vector_value(value, dims) for value in op.operands]

        def set_inactive_to_one(value: Value) -> Value:
            one = mask and self.builder.create_constant(1, value.type)
            return self.builder.select(mask, value, one) if one else value

        return self.builder.rewriter.insert(create_vector_op(op, operands, set_inactive_to_one)).results

    def _vectorize_index(self, loop: int) -> Value:
        builder, dims, permutation = self.builder, self.state.dims, list(self.state.loops)
        step_vector = builder.value(vector.StepOp(result=make_vector_type([dims[loop]], index)))
        if loop == permutation[-1]:
            return step_vector
        permutation[loop], permutation[-1] = permutation[-1], permutation[loop]
        return builder.transpose(
            builder.broadcast(step_vector, self.state.get_loop_vector_dims(permutation)), permutation
        )


def vectorize_body(state: VectorizationState) -> list[Value]:
    """Create the vector code for `state.op`, and return the replacements of its results."""
    return _BodyVectorizer(state).vectorize()
