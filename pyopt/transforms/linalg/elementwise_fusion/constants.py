"""Constant folding of structured ops that only permute the elements of their input."""

from pyopt.dialects import linalg
from pyopt.ir import DenseElementsAttr, TensorType
from pyopt.ir.elements import get_element_byte_size
from pyopt.rewrite import Rewriter, pattern, requires_constant_operand


@pattern(linalg.StructuredOp)
@requires_constant_operand
def fold_constant_transpose(op: linalg.StructuredOp, rewriter: Rewriter) -> bool:
    """Fold `op`, a transpose of a constant. The constant must have one use, so the module does not grow."""
    if len(op.operands) != 2 or len(op.results) != 1 or len(op.operands[0].uses) != 1:
        return False
    constant, result_type = op.operands[0].constant, op.results[0].type_as(TensorType)
    if not isinstance(constant, DenseElementsAttr) or not result_type.is_static:
        return False
    if constant.type.element_type is not result_type.element_type:
        return False
    if op.body.entry.body_ops or op.yielded_values != op.input_arguments:
        return False
    if not all(indexing_map.is_permutation for indexing_map in op.indexing_maps):
        return False
    source_loops, result_loops = [indexing_map.dim_positions for indexing_map in op.indexing_maps]
    data = constant.data
    if not constant.is_splat and data:
        element_size = stride = get_element_byte_size(result_type)
        strides = {}
        for loop, extent in reversed(list(zip(source_loops, constant.type.static_shape))):
            strides[loop] = stride
            stride *= extent
        offsets = [0]
        for loop, extent in zip(result_loops, result_type.static_shape):
            steps = range(0, extent * strides[loop], strides[loop])
            offsets = [offset + step for offset in offsets for step in steps]
        data = b"".join([data[offset : offset + element_size] for offset in offsets])
    rewriter.replace(op, [rewriter.create_constant(DenseElementsAttr(result_type, data), result_type)])
    return True
