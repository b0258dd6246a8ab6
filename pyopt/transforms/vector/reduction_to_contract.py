"""Rewrites multiply-reduce sequences as `vector.contract`, and folds broadcasts and transposes into it."""

from collections.abc import Sequence

from pyopt.dialects import arith, vector
from pyopt.dialects.indexing_utils import get_indexing_loops, invert_permutation
from pyopt.dialects.vector.common import UNIT_DIM, get_vector_dims
from pyopt.ir import AffineMap, Value, get_element_type_or_self
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.vector.builder import VectorBuilder, get_region_mask
from pyopt.transforms.vector.contractions import Loops
from pyopt.transforms.vector.sinking import SINK_VECTOR_OPS


def build_contraction(
    operands: Sequence[Value], loops: Sequence[Loops], loop_count: int, kind: str = "add"
) -> vector.ContractionOp:
    """Return a detached `vector.contract` of `operands` (lhs, rhs, acc), each indexed by its entry of
    `loops`.
    """
    return vector.ContractionOp(
        *operands,
        indexing_maps=[AffineMap.projection(loop_count, operand_loops) for operand_loops in loops],
        iterator_types=["parallel" if loop in loops[2] else "reduction" for loop in range(loop_count)],
        kind=kind,
        result=operands[2].type,
    )


@pattern(vector.MultiDimReductionOp)
def convert_multi_reduction_to_contract(op: vector.MultiDimReductionOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `multi_reduction <add> (a * b), acc`, as `contract a, b, acc`."""
    if op.kind != "add" or not op.reduction_dims or not isinstance(op.source.op, arith.MulFOp | arith.MulIOp):
        return False
    builder, all_loops = (
        VectorBuilder.create_before(op, rewriter),
        list(range(len(get_vector_dims(op.source.type)))),
    )
    kept_loops = [loop for loop in all_loops if loop not in op.reduction_dims]
    new_op = build_contraction(
        [*op.source.op.operands, op.acc], [all_loops, all_loops, kept_loops], len(all_loops)
    )
    return builder.replace(op, *builder.insert_masked(get_region_mask(op), new_op))


def _strip_transpose(value: Value, loops: Loops) -> tuple[Value, Loops]:
    if not isinstance(producer := value.op, vector.TransposeOp):
        return value, loops
    return producer.vector, [loops[dim] for dim in invert_permutation(producer.permutation)]


def _strip_broadcast(value: Value, loops: Loops) -> tuple[Value, Loops]:
    if isinstance(producer := value.op, vector.BroadcastOp) and (
        dims := get_vector_dims(producer.source.type)
    ):
        if dims == get_vector_dims(value.type)[-len(dims) :]:
            return producer.source, loops[-len(dims) :]
    return value, loops


@pattern(vector.ContractionOp)
def fold_transpose_into_contract(op: vector.ContractionOp, rewriter: Rewriter) -> bool:
    """Fold a `vector.transpose` of the lhs or rhs of `op` into its indexing maps."""
    lhs, rhs, acc = map(get_indexing_loops, op.indexing_maps)
    (new_lhs, lhs), (new_rhs, rhs) = _strip_transpose(op.lhs, lhs), _strip_transpose(op.rhs, rhs)
    if (new_lhs, new_rhs) == (op.lhs, op.rhs):
        return False
    indexing_maps = [AffineMap.projection(len(op.iterator_types), loops) for loops in (lhs, rhs, acc)]
    rewriter.update(op, lhs=new_lhs, rhs=new_rhs, indexing_maps=indexing_maps)
    return True


@pattern(vector.ContractionOp)
def fold_broadcast_into_contract(op: vector.ContractionOp, rewriter: Rewriter) -> bool:
    """Fold a broadcast of the lhs or rhs into `op`, if another operand still determines each loop size."""
    lhs, rhs, acc = map(get_indexing_loops, op.indexing_maps)
    (new_lhs, lhs), (new_rhs, rhs), dims = (
        _strip_broadcast(op.lhs, lhs),
        _strip_broadcast(op.rhs, rhs),
        op.get_loop_dims(),
    )
    kept_loops, shared_loops = sorted({*lhs, *rhs}), {*lhs} & {*rhs}
    has_all_loop_sizes = all(
        loop in kept_loops if loop in acc else loop in shared_loops or dim == UNIT_DIM
        for loop, dim in enumerate(dims)
    )
    if (new_lhs, new_rhs) == (op.lhs, op.rhs) or not has_all_loop_sizes or not shared_loops - {*acc}:
        return False
    builder, mask = VectorBuilder.create_before(op, rewriter), get_region_mask(op)
    if mask is not None and len(kept_loops) != len(dims):
        mask = builder.reshape(mask, [dims[loop] for loop in kept_loops])
    loops = [list(map(kept_loops.index, operand_loops)) for operand_loops in (lhs, rhs, acc)]
    return builder.replace(
        op,
        *builder.insert_masked(
            mask, build_contraction([new_lhs, new_rhs, op.acc], loops, len(kept_loops), op.kind)
        ),
    )


@pattern(vector.TransposeOp)
def fold_result_transpose_into_contract(op: vector.TransposeOp, rewriter: Rewriter) -> bool:
    """Fold `op`, `transpose(contract(a, b, transpose(acc)))`, to use `acc` if the transposes cancel."""
    producer = op.vector.op
    if not isinstance(producer, vector.ContractionOp) or len(op.vector.uses) != 1:
        return False
    lhs, rhs, acc = map(get_indexing_loops, producer.indexing_maps)
    new_acc, loops = _strip_transpose(producer.acc, acc)
    if new_acc is producer.acc or loops != [acc[dim] for dim in op.permutation]:
        return False
    loop_count = len(producer.iterator_types)
    rewriter.replace_with(
        op,
        build_contraction(
            [producer.lhs, producer.rhs, new_acc], [lhs, rhs, loops], loop_count, producer.kind
        ),
    )
    return True


@pattern(vector.ContractionOp)
def fold_extension_into_contract(op: vector.ContractionOp, rewriter: Rewriter) -> bool:
    """Fold `arith.extf` or `arith.extsi` of the lhs and rhs into `op`, which extends them implicitly."""
    new_lhs, new_rhs = op.lhs.op, op.rhs.op
    if not isinstance(new_lhs, arith.ExtFOp | arith.ExtSIOp) or not isinstance(new_rhs, type(new_lhs)):
        return False
    if get_element_type_or_self(new_lhs.operand.type) is not get_element_type_or_self(
        new_rhs.operands[0].type
    ):
        return False
    rewriter.update(op, lhs=new_lhs.operand, rhs=new_rhs.operands[0])
    return True


def _get_broadcast_row(value: Value) -> Value | None:
    """Return the 1-D vector that the matrix `value` repeats in each row, or `None`."""
    producer = value.op
    is_row = (
        isinstance(producer, vector.BroadcastOp)
        and get_vector_dims(producer.source.type) == get_vector_dims(value.type)[1:]
    )
    return producer.operands[0] if producer is not None and is_row else None


@pattern(arith.MulFOp, arith.MulIOp)
def convert_product_to_outer_product(op: arith.MulFOp | arith.MulIOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `transpose(broadcast(a)) * broadcast(b)` on matrices, as `outerproduct a, b`."""
    dims = get_vector_dims(op.result.type)
    if len(dims) != 2 or (dims[0][1] and not dims[1][1]):
        return False
    for transposed_operand, other_operand in (op.operands, op.operands[::-1]):
        if isinstance(
            transpose_op := transposed_operand.op, vector.TransposeOp
        ) and transpose_op.permutation == (1, 0):
            lhs, rhs = _get_broadcast_row(transpose_op.vector), _get_broadcast_row(other_operand)
            if lhs is not None and rhs is not None:
                rewriter.replace_with(op, vector.OuterProductOp(lhs, rhs, None))
                return True
    return False


convert_product_to_outer_product.applies_to_scalars = False

REDUCTION_TO_CONTRACT = (
    PatternSet(
        convert_multi_reduction_to_contract,
        fold_broadcast_into_contract,
        fold_transpose_into_contract,
        fold_result_transpose_into_contract,
    )
    + SINK_VECTOR_OPS
)
FOLD_EXTENSIONS = PatternSet(fold_extension_into_contract)
