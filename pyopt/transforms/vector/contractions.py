"""Lowers `vector.contract` and `vector.outerproduct`."""

from collections.abc import Callable
from functools import cache

from pyopt.dialects import vector
from pyopt.dialects.indexing_utils import get_indexing_loops
from pyopt.dialects.vector.common import UNIT_DIM, get_vector_dims, get_vector_type, make_vector_type
from pyopt.ir import AffineMap, FloatType, TransformError, Value, VectorType, get_element_type_or_self
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.vector.builder import (
    Position,
    VectorBuilder,
    check_unrolling,
    get_region_mask,
    has_arith_element_type,
    iterate_positions,
)

Loops = list[int]


class _ContractionLowering:
    """The lowering strategies for `op`. `lhs`, `rhs` and `acc` list the loops that index each operand."""

    def __init__(self, op: vector.ContractionOp, rewriter: Rewriter) -> None:
        self.op = op
        self.builder = VectorBuilder.create_before(op, rewriter)
        self.mask = get_region_mask(op)
        self.lhs, self.rhs, self.acc = map(get_indexing_loops, op.indexing_maps)
        self.dims = op.get_loop_dims()
        self.reduction_loops = [loop for loop in range(len(self.dims)) if loop not in self.acc]

    def match_matmul_operands(self) -> list[tuple[Value, Loops]] | None:
        """Return the operands and their loops in result order, or `None` unless `op` is a matmul or
        matvec.
        """
        operand_loops = [(self.op.lhs, self.lhs), (self.op.rhs, self.rhs)]
        if len(self.reduction_loops) != 1 or len(self.acc) not in (1, 2):
            return None
        operand_loops = operand_loops if self.acc[0] in self.lhs else operand_loops[::-1]
        expected_loops = [{*self.acc[:1], *self.reduction_loops}, {*self.acc[1:], *self.reduction_loops}]
        return operand_loops if [set(loops) for _, loops in operand_loops] == expected_loops else None

    def transpose_operand(self, value: Value, loops: Loops, loop_order: Loops) -> Value:
        return self.builder.transpose(value, [loops.index(loop) for loop in loop_order if loop in loops])

    def lower_to_outer_products(self) -> Value | None:
        if (factors := self.match_matmul_operands()) is None or self.dims[self.reduction_loops[0]][1]:
            return None
        if get_vector_type(self.op.acc).scalable == (True, False):  # Not a valid outer product.
            return None
        builder, loop_order, result = self.builder, self.reduction_loops + self.acc, self.op.acc
        rows = [self.transpose_operand(value, loops, loop_order) for value, loops in factors]
        masks = self.mask and builder.transpose(self.mask, loop_order)
        for offset in range(self.dims[self.reduction_loops[0]][0]):
            lhs, rhs = [
                builder.promote(row, result.type)
                for row in [builder.extract(operand, offset) for operand in rows]
            ]
            mask = masks and builder.extract(masks, offset)
            (result,) = builder.insert_masked(
                mask, vector.OuterProductOp(lhs, rhs, result, kind=self.op.kind, result=result.type)
            )
        return result

    def lower_to_dot_products(self) -> Value | None:
        factors, op, builder = self.match_matmul_operands(), self.op, self.builder
        if factors is None or self.mask or get_vector_type(op.acc).is_scalable:
            return None
        check_unrolling(op, get_vector_type(op.acc).shape)
        loop_order = self.acc + self.reduction_loops
        lhs, rhs = [
            self.transpose_operand(builder.promote(operand, op.acc.type), loops, loop_order)
            for operand, loops in factors
        ]
        extract_row = cache(lambda source, *indices: builder.extract(source, *indices) if indices else source)

        def create_dot_product(position: Position) -> Value:
            return builder.reduce(
                op.kind,
                builder.combine("mul", extract_row(lhs, position[0]), extract_row(rhs, *position[1:])),
                None,
            )

        return builder.combine(
            op.kind,
            builder.insert_subvectors(
                builder.create_constant(0, op.acc.type), len(self.acc), create_dot_product
            ),
            op.acc,
        )

    def lower_to_elementwise_ops(self) -> Value | None:
        if self.mask or any(self.dims[loop] != UNIT_DIM for loop in self.reduction_loops):
            return None
        op, builder = self.op, self.builder
        aligned_operands = []
        for value, loops in ((op.lhs, self.lhs), (op.rhs, self.rhs)):
            loop_order = [loop for loop in loops if loop in self.reduction_loops] + self.acc
            aligned_operands.append(
                builder.align_dims(value, loops, loop_order, [self.dims[loop] for loop in loop_order])
            )
        lhs, rhs = [
            builder.extract(operand, *[0] * (get_vector_type(operand).rank - len(self.acc)))
            for operand in aligned_operands
        ]
        return builder.multiply_accumulate(
            op.kind, builder.promote(lhs, op.acc.type), builder.promote(rhs, op.acc.type), op.acc
        )

    def unroll_one_loop(self) -> Value | None:
        """Unroll one loop into lower-rank contractions: a batch loop, else a free loop, else a reduction."""
        op, builder = self.op, self.builder
        if len(self.dims) == 1:
            product = builder.combine(
                "mul", builder.promote(op.lhs, op.acc.type), builder.promote(op.rhs, op.acc.type)
            )
            return builder.reduce(op.kind, product, op.acc, self.mask)
        shared_loops = [loop for loop in self.lhs if loop in self.rhs]
        batch_loops = [loop for loop in shared_loops if loop in self.acc]
        loop = [
            *batch_loops,
            *[loop for loop in self.lhs + self.rhs if loop not in shared_loops],
            *shared_loops,
        ][0]
        if self.needs_scalable_unrolling(loop):
            return None
        result = builder.create_constant(0, op.acc.type) if loop in self.acc else op.acc
        for offset in range(self.dims[loop][0]):
            if loop in self.acc:
                subvector = self.create_sliced_contraction(
                    loop, offset, _extract_along_dim(builder, op.acc, self.acc.index(loop), offset)
                )
                result = _insert_along_dim(builder, subvector, result, self.acc.index(loop), offset)
            else:
                result = self.create_sliced_contraction(loop, offset, result)
        return result

    def needs_scalable_unrolling(self, loop: int) -> bool:
        """Return whether `loop`, or a dimension outside it in an operand or in the mask, is scalable."""
        mask_loops = list(range(len(self.dims))) if self.mask else []
        return any(
            self.dims[outer_loop][1]
            for loops in (self.lhs, self.rhs, self.acc, mask_loops)
            if loop in loops
            for outer_loop in loops[: loops.index(loop) + 1]
        )

    def create_sliced_contraction(self, loop: int, offset: int, acc: Value) -> Value:
        op, builder, loop_count = self.op, self.builder, len(self.dims) - 1
        operands = [
            _extract_along_dim(builder, value, loops.index(loop), offset) if loop in loops else value
            for value, loops in ((op.lhs, self.lhs), (op.rhs, self.rhs))
        ]
        indexing_maps = [
            AffineMap.projection(
                loop_count, [other_loop - (other_loop > loop) for other_loop in loops if other_loop != loop]
            )
            for loops in (self.lhs, self.rhs, self.acc)
        ]
        iterators = op.iterator_types[:loop] + op.iterator_types[loop + 1 :]
        new_op = vector.ContractionOp(
            *operands,
            acc,
            indexing_maps=indexing_maps,
            iterator_types=iterators,
            kind=op.kind,
            result=acc.type,
        )
        return builder.insert_masked(
            self.mask and _extract_along_dim(builder, self.mask, loop, offset), new_op
        )[0]


def _extract_along_dim(builder: VectorBuilder, source: Value, dim: int, offset: int) -> Value:
    """Return the slice of `source` at index `offset` of dimension `dim`."""
    if not dim:
        return builder.extract(source, offset)
    dims = get_vector_dims(source.type)
    zero_vector = builder.create_constant(
        0, make_vector_type(dims[:dim] + dims[dim + 1 :], get_element_type_or_self(source.type))
    )
    return builder.insert_subvectors(
        zero_vector, dim, lambda position: builder.extract(source, *position, offset)
    )


def _insert_along_dim(builder: VectorBuilder, subvector: Value, dest: Value, dim: int, offset: int) -> Value:
    for position in iterate_positions(get_vector_type(dest).shape[:dim]):
        dest = builder.insert(
            builder.extract(subvector, *position) if dim else subvector, dest, *position, offset
        )
    return dest


_STRATEGIES: dict[str, Callable[[_ContractionLowering], Value | None]] = {
    "outerproduct": _ContractionLowering.lower_to_outer_products,
    "dot": _ContractionLowering.lower_to_dot_products,
    "parallelarith": _ContractionLowering.lower_to_elementwise_ops,
}


def get_contraction_lowering_patterns(strategy: str = "outerproduct") -> PatternSet:
    """Return patterns that unroll contractions until `strategy` applies, and then lower them.

    contract %a, %b, %c : 4x2, 2x8 into 4x8
        ->    outerproduct %a[:, 1], %b[1], (outerproduct %a[:, 0], %b[0], %c)

    "outerproduct" makes a chain of `vector.outerproduct`, "dot" a `vector.reduction` for each element, and
    "parallelarith" elementwise ops where each reduction has size 1.
    """
    if strategy not in _STRATEGIES:
        raise TransformError(
            f"expected a contraction lowering strategy among {', '.join(_STRATEGIES)}, but got '{strategy}'"
        )

    @pattern(vector.ContractionOp)
    def lower_contraction(op: vector.ContractionOp, rewriter: Rewriter) -> bool:
        has_float_lhs, has_float_acc = [
            isinstance(get_element_type_or_self(value.type), FloatType) for value in (op.lhs, op.acc)
        ]
        if not has_arith_element_type(op.acc) or (has_float_lhs and not has_float_acc):
            return False
        lowering = _ContractionLowering(op, rewriter)
        inner_loop = (lowering.acc or lowering.reduction_loops)[-1]
        check_unrolling(op, [size for loop, (size, _) in enumerate(lowering.dims) if loop != inner_loop])
        result = _STRATEGIES[strategy](lowering) or lowering.unroll_one_loop()
        return result is not None and lowering.builder.replace(op, result)

    return PatternSet(lower_contraction)


@pattern(vector.OuterProductOp)
def lower_outer_product(op: vector.OuterProductOp, rewriter: Rewriter) -> bool:
    """Lower `op` to `fma(broadcast(lhs[i]), rhs, acc[i])` for each row `i`."""
    if not has_arith_element_type(op.result):
        return False
    builder, mask, vector_type = (
        VectorBuilder.create_before(op, rewriter),
        get_region_mask(op),
        get_vector_type(op.result),
    )

    def create_row(lhs: Value, rhs: Value, acc: Value | None, mask: Value | None) -> Value:
        product = builder.multiply_accumulate(op.kind, lhs, rhs, acc)
        return product if acc is None else builder.select(mask, product, acc)

    def create_row_at(position: Position) -> Value:
        lhs = builder.broadcast(builder.extract(op.lhs, *position), get_vector_dims(op.rhs.type))
        return create_row(
            lhs,
            op.rhs,
            op.acc and builder.extract(op.acc, *position),
            mask and builder.extract(mask, *position),
        )

    if not isinstance(op.rhs.type, VectorType):
        return builder.replace(
            op, create_row(op.lhs, builder.broadcast(op.rhs, get_vector_dims(vector_type)), op.acc, mask)
        )
    if vector_type.scalable[0]:
        return False
    check_unrolling(op, vector_type.shape[:1])
    return builder.replace(
        op, builder.insert_subvectors(builder.create_constant(0, vector_type), 1, create_row_at)
    )


LOWER_OUTER_PRODUCTS = PatternSet(lower_outer_product)
