"""Patterns that let the init of a structured op supply a value that another operand or op supplied."""

from pyopt.analysis.reductions import drop_overflow_flags, match_combiner
from pyopt.dialects import linalg
from pyopt.ir import FloatAttr, IntegerAttr, TensorType, Value, get_element_type_or_self, i1
from pyopt.ir.dominance import properly_dominates
from pyopt.rewrite import Rewriter, pattern
from pyopt.transforms.linalg.elementwise_fusion.operands import get_operand_entries, set_generic_operands
from pyopt.transforms.tensor.splats import get_splat_value


@pattern(linalg.GenericOp)
def erase_unnecessary_inputs(op: linalg.GenericOp, rewriter: Rewriter) -> bool:
    """Remove each input that is also an unread init with the same indexing map, and read the init instead.

    generic ins(%t) outs(%t) { yield f(%in) }    ->    generic outs(%t) { yield f(%out) }
    """
    if op.reduction_loops:
        return False
    inputs, inits = get_operand_entries(op)
    # Under any other map, a later iteration would read an element that an earlier one has updated.
    init_arguments = {
        (operand_entry.value, operand_entry.indexing_map): operand_entry.argument
        for operand_entry in inits
        if operand_entry.indexing_map.is_permutation and not operand_entry.argument.uses
    }
    kept_inputs = []
    for operand_entry in inputs:
        if (init_argument := init_arguments.get((operand_entry.value, operand_entry.indexing_map))) is None:
            kept_inputs.append(operand_entry)
        else:
            rewriter.replace_uses(operand_entry.argument, init_argument)
    if len(kept_inputs) == len(inputs):
        return False
    set_generic_operands(op, kept_inputs, get_operand_entries(op)[1], rewriter)
    return True


def _is_zero_tensor(value: Value) -> bool:
    producer = value.op
    element = producer.inputs[0].constant if isinstance(producer, linalg.FillOp) else get_splat_value(value)
    return isinstance(element, IntegerAttr | FloatAttr) and element.value == 0


def _is_contraction_into_zero(op: linalg.StructuredOp) -> bool:
    if (
        len(op.inputs) != 2
        or len(op.inits) != 1
        or not op.reduction_loops
        or not _is_zero_tensor(op.inits[0])
    ):
        return False
    if list(op.init_maps[0].dim_positions) != op.parallel_loops:
        return False
    combiner = match_combiner(op, 0)
    return (
        combiner is not None
        and len(combiner.ops) == 1
        and combiner.ops[0].name in ("arith.addf", "arith.addi")
    )


@pattern(linalg.PointwiseOp)
def fold_add_into_dest(op: linalg.PointwiseOp, rewriter: Rewriter) -> bool:
    """Accumulate a contraction into the other operand of the `linalg.add` that is its only user.

    add (matmul ins(%a, %b) outs(%zeros)), %c    ->    matmul ins(%a, %b) outs(%c)
    """
    if op.name != "linalg.add" or not op.has_tensor_semantics:
        return False
    if get_element_type_or_self(op.init.type) is i1:
        return False  # The sum of `i1` values is their disjunction, but `arith.addi` is their exclusive or.
    for addend, product in (op.inputs, op.inputs[::-1]):
        contraction_op = product.op
        if (
            isinstance(contraction_op, linalg.StructuredOp)
            and len(product.uses) == 1
            and addend.type is product.type is op.results[0].type
            and properly_dominates(addend, contraction_op)
            # Dynamic sizes have to agree only where `op` runs.
            and (contraction_op.block is op.block or addend.type_as(TensorType).is_static)
            and _is_contraction_into_zero(contraction_op)
        ):
            drop_overflow_flags(contraction_op, rewriter)
            rewriter.set_operand(contraction_op, len(contraction_op.inputs), addend)
            rewriter.replace(op, [product])
            return True
    return False
