"""Canonicalization patterns of vector reductions and contractions."""

from pyopt.dialects import arith, vector
from pyopt.dialects.vector.common import UNIT_DIM, get_vector_dims, get_vector_type
from pyopt.ir import Value, VectorType, get_element_type_or_self
from pyopt.ir.types import has_signedness
from pyopt.rewrite import Rewriter, canonical
from pyopt.transforms.vector.builder import VectorBuilder, get_region_mask
lazy from pyopt.transforms.vector.transfer_utils import clone_with_fields


def _replace_unit_reduction(op: vector.ReductionOp | vector.MultiDimReductionOp, rewriter: Rewriter) -> bool:
    element_type = get_element_type_or_self(op.result.type)
    # No arith op combines signed or unsigned integers.
    if op.acc is not None and has_signedness(element_type):
        return False
    builder, result_type = VectorBuilder.create_before(op, rewriter), op.result.type

    def drop_reduced_dims(value: Value) -> Value:
        if isinstance(result_type, VectorType):
            return builder.reshape(value, get_vector_dims(result_type))
        return builder.extract(value, *[0] * get_vector_type(value).rank)

    mask = (enclosing_mask := get_region_mask(op)) and drop_reduced_dims(enclosing_mask)
    if op.acc is None:
        return builder.replace(op, drop_reduced_dims(op.operands[0]))
    source = drop_reduced_dims(op.operands[0])
    if isinstance(op, vector.MultiDimReductionOp):
        combined_value = builder.combine(op.kind, op.acc, source)
    else:
        combined_value = builder.combine(op.kind, source, op.acc)
        if isinstance(combined_value.op, arith.FastMathOp):
            rewriter.update(combined_value.op, fastmath=op.fastmath)
    return builder.replace(op, builder.select(mask, combined_value, op.acc))


@canonical(vector.MultiDimReductionOp)
def elide_unit_dim_multi_reduction(op: vector.MultiDimReductionOp, rewriter: Rewriter) -> bool:
    dims = get_vector_dims(op.source.type)
    return all(dims[dim] == UNIT_DIM for dim in op.reduction_dims) and _replace_unit_reduction(op, rewriter)


@canonical(vector.ReductionOp)
def elide_single_element_reduction(op: vector.ReductionOp, rewriter: Rewriter) -> bool:
    has_single_element = all(dim == UNIT_DIM for dim in get_vector_dims(op.vector.type))
    return (
        has_single_element
        and (op.acc is not None or get_region_mask(op) is None)
        and _replace_unit_reduction(op, rewriter)
    )


@canonical(vector.ContractionOp)
def fold_addition_into_contraction(op: vector.ContractionOp, rewriter: Rewriter) -> bool:
    """Fold `contract(a, b, 0) + c` at `op` to `contract(a, b, c)`. Floats need `reassoc` for rounding."""
    acc_constant = arith.get_constant_scalar(op.acc)
    if op.kind != "add" or acc_constant is None or acc_constant.value != 0 or len(op.result.uses) != 1:
        return False
    ((user, operand_index),) = op.result.uses
    if not isinstance(user, arith.AddIOp) and not (
        isinstance(user, arith.AddFOp) and "reassoc" in user.fastmath
    ):
        return False
    rewriter.before(user).replace_with(user, clone_with_fields(op, acc=user.operands[1 - operand_index]))
    return True
