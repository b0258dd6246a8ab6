"""Turns ops on large vectors into scalar loops over buffers. Unrolled, they take seconds to compile."""

from collections.abc import Callable, Sequence

from pyopt.dialects import arith, memref, scf, ub, vector
from pyopt.ir import (
    AffineDim,
    MemRefType,
    Op,
    Value,
    VectorType,
    get_bit_width,
    get_element_type_or_self,
    get_shape,
)
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.vector.builder import VectorBuilder, get_masking_op, is_vector_elementwise

_MIN_ELEMENTS = 1024


def convert_large_vectors_to_loops(module: Op, rewriter: Rewriter) -> None:
    """Rewrite the unmasked, in-bounds transfers, elementwise ops and reductions on large vectors in `module`.

        %v = arith.mulf %a, %b : vector<64x64xf32>

    becomes loops that store each product in a buffer. A user that is not rewritten reads `%v` from there.
    """
    converter = _Converter(rewriter)
    for op in module.walk_materialized():
        if _is_convertible(op):
            converter.convert(op)
    for value in converter.buffers:
        if value.op and not value.uses:
            rewriter.erase(value.op)


def _is_convertible(op: Op) -> bool:
    if isinstance(op, vector.TransferReadOp | vector.TransferWriteOp):
        base_type = op.base.type
        if op.mask or not all(op.in_bounds) or not isinstance(base_type, MemRefType):
            return False
        if isinstance(base_type.element_type, VectorType):
            return False
    elif not isinstance(op, vector.MultiDimReductionOp) and not (
        op.dialect in ("arith", "math") and is_vector_elementwise(op)
    ):
        return False
    vector_types = [value.type for value in (*op.operands, *op.results) if isinstance(value.type, VectorType)]
    return (
        any(vector_type.element_count >= _MIN_ELEMENTS for vector_type in vector_types)
        # A vector of other widths is packed in memory, unlike the elements of a memref.
        and all(
            not any(t.scalable) and get_bit_width(t.element_type) in (8, 16, 32, 64) for t in vector_types
        )
        and get_masking_op(op) is None
        and op.parent is not None
        and all(len(region.blocks) <= 1 for region in op.parent.regions)
    )


def _create_loops(
    rewriter: Rewriter, shape: Sequence[int], build_body: Callable[[Rewriter, list[Value]], object]
) -> None:
    """Create a loop for each size of `shape`, and call `build_body` with their induction variables."""
    indices = []
    for size in shape:
        lower_bound, upper_bound, step = [
            get_or_create_index_value(rewriter, bound) for bound in (0, size, 1)
        ]
        loop = rewriter.insert(scf.ForOp.build(lower_bound, upper_bound, step, ()))
        indices.append(loop.body.arguments[0])
        rewriter = rewriter.before(loop.body.terminator)
    build_body(rewriter, indices)


def _get_base_indices(
    op: vector.TransferReadOp | vector.TransferWriteOp, rewriter: Rewriter, indices: Sequence[Value]
) -> list[Value]:
    """Return the indices in the base of `op` of the vector element at `indices`."""
    base_indices = list(op.indices)
    for expr, offset in zip(op.permutation_map.results, indices):
        if isinstance(expr, AffineDim):
            base_indices[expr.position] = rewriter.value(arith.AddIOp(base_indices[expr.position], offset))
    return base_indices


class _Converter:
    def __init__(self, rewriter: Rewriter) -> None:
        self._rewriter = rewriter
        self.buffers: dict[Value, Value] = {}
        """The buffer that holds each replacement of a result."""

    def convert(self, op: Op) -> None:
        rewriter = self._rewriter.before(op)
        sources = {
            value: self.buffers.get(value) or self._spill(value, op)
            for value in op.operands
            if isinstance(value.type, VectorType)
        }
        if isinstance(op, vector.TransferWriteOp):

            def write_element(body: Rewriter, indices: list[Value]) -> None:
                element = body.value(memref.LoadOp(sources[op.vector], indices))
                body.insert(memref.StoreOp(element, op.base, _get_base_indices(op, body, indices)))

            _create_loops(rewriter, op.vector_type.static_shape, write_element)
            return rewriter.erase(op)
        result, target = op.results[0], self._allocate(op.results[0], op)

        def compute_element(body: Rewriter, indices: list[Value]) -> None:
            def load(value: Value) -> Value:
                return body.value(memref.LoadOp(sources[value], indices)) if value in sources else value

            if isinstance(op, vector.TransferReadOp):
                element = body.value(memref.LoadOp(op.base, _get_base_indices(op, body, indices)))
            elif isinstance(op, vector.MultiDimReductionOp):
                element = load(op.acc)
            else:
                scalar_op = op.clone_without_regions({value: load(value) for value in sources})
                scalar_op.set_result_types([get_element_type_or_self(result.type)])
                element = body.value(scalar_op)
            body.insert(memref.StoreOp(element, target, indices))

        _create_loops(rewriter, _get_sizes(result), compute_element)
        if isinstance(op, vector.MultiDimReductionOp):
            _create_reduction_loops(op, rewriter, sources[op.source], target)
        if not isinstance(result.type, VectorType):
            return rewriter.replace(op, [rewriter.value(memref.LoadOp(target, []))])
        rank, padding = result.type.rank, rewriter.value(ub.PoisonOp(result=result.type.element_type))
        zero_indices = [get_or_create_index_value(rewriter, 0)] * rank
        read_op = vector.TransferReadOp.build(
            result.type, target, zero_indices, padding, in_bounds=[True] * rank
        )
        self.buffers[rewriter.value(read_op)] = target
        rewriter.replace(op, read_op.results)

    def _allocate(self, value: Value, user: Op) -> Value:
        """Return a buffer for `value` that lives from `user` to the end of its block."""
        assert user.block is not None
        allocation = memref.AllocOp.build(_get_sizes(value), get_element_type_or_self(value.type))
        buffer = self._rewriter.before(user).value(allocation)
        self._rewriter.before(user.block.terminator).insert(memref.DeallocOp(buffer))
        return buffer

    def _spill(self, value: Value, user: Op) -> Value:
        """Return a buffer to which `value` is written before `user`."""
        buffer, rank = self._allocate(value, user), len(get_shape(value.type))
        rewriter = self._rewriter.before(user)
        zero_indices = [get_or_create_index_value(rewriter, 0)] * rank
        rewriter.insert(vector.TransferWriteOp.build(value, buffer, zero_indices, in_bounds=[True] * rank))
        return buffer


def _get_sizes(value: Value) -> Sequence[int]:
    return value.type.static_shape if isinstance(value.type, VectorType) else ()


def _create_reduction_loops(
    op: vector.MultiDimReductionOp, rewriter: Rewriter, source: Value, target: Value
) -> None:
    """Combine each element of the buffer `source` into the buffer `target`, as `op` does."""

    def combine_element(body: Rewriter, indices: list[Value]) -> None:
        kept_indices = [value for dim, value in enumerate(indices) if dim not in op.reduction_dims]
        element, accumulator = (
            body.value(memref.LoadOp(source, indices)),
            body.value(memref.LoadOp(target, kept_indices)),
        )
        body.insert(
            memref.StoreOp(VectorBuilder(body).combine(op.kind, element, accumulator), target, kept_indices)
        )

    _create_loops(rewriter, _get_sizes(op.source), combine_element)
