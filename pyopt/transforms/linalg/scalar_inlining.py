"""Moves the inputs of a `linalg.generic` that do not depend on its loops into its body."""

from pyopt.dialects import linalg
from pyopt.ir import AffineConstant
from pyopt.rewrite import Rewriter, pattern
from pyopt.transforms.linalg.body_utils import create_element_read
from pyopt.transforms.linalg.elementwise_fusion.operands import get_operand_entries, set_generic_operands


@pattern(linalg.GenericOp)
def inline_scalar_operands(op: linalg.GenericOp, rewriter: Rewriter) -> bool:
    """Remove each input whose indexing map is constant, and read its element in the body instead.

    generic ins(%t) { (i) -> (2) } { ^bb0(%x, ...): use %x }    ->    generic { use (tensor.extract %t[2]) }
    """
    if not op.has_tensor_semantics or not op.inits:
        return False
    inputs, _ = get_operand_entries(op)
    body_rewriter, kept_inputs = rewriter.at_start(op.body.entry), []
    for operand_entry in inputs:
        if all(isinstance(expr, AffineConstant) for expr in operand_entry.indexing_map.results):
            constant_map = operand_entry.indexing_map.replace((), (), 0, 0)
            element = create_element_read(body_rewriter, operand_entry.value, constant_map, ())
            rewriter.replace_uses(operand_entry.argument, element)
        else:
            kept_inputs.append(operand_entry)
    if len(kept_inputs) == len(inputs):
        return False
    set_generic_operands(op, kept_inputs, get_operand_entries(op)[1], rewriter)
    return True
