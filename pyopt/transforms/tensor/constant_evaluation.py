"""Rewrites `tensor.generate` and `tensor.pad` of constants as constants."""

import math

lazy import numpy as np

from pyopt.dialects import tensor
from pyopt.dialects.indexing_utils import get_static_indices
from pyopt.ir import DenseElementsAttr, FloatAttr, IntegerAttr, TensorType, fold_to_int_or_value
from pyopt.ir.effects import would_be_trivially_dead
from pyopt.ir.elements import get_element_byte_size, pack_scalars
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.utils.shapes import create_cast_if_needed

_MAX_PADDED_BYTES = 1 << 28
"""A larger `tensor.pad` is not evaluated, since a few bytes of input could exhaust memory."""


@pattern(tensor.GenerateOp)
def _evaluate_generate(op: tensor.GenerateOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `generate { yield %c1 } : tensor<4xi32>`, as `constant dense<1> : tensor<4xi32>`."""
    result_type, yielded_constant = (
        op.result.type_as(TensorType),
        op.body.entry.terminator.operands[0].constant,
    )
    if not result_type.is_static or not isinstance(yielded_constant, IntegerAttr | FloatAttr):
        return False
    if not all(map(would_be_trivially_dead, op.body.entry.body_ops)):
        return False
    splat_attr = DenseElementsAttr.from_scalars(result_type, [yielded_constant])
    rewriter.replace(op, [rewriter.create_constant(splat_attr, result_type)])
    return True


def get_rewrite_as_constant_patterns(*, aggressive: bool = False) -> PatternSet:
    """Return the patterns that evaluate tensor ops. Unless `aggressive`, a padded constant needs one use."""

    @pattern(tensor.PadOp)
    def evaluate_pad(op: tensor.PadOp, rewriter: Rewriter) -> bool:
        source, padding = op.source.constant, op.padding_value and op.padding_value.constant
        if not isinstance(source, DenseElementsAttr) or not isinstance(padding, IntegerAttr | FloatAttr):
            return False
        low_padding = get_static_indices(list(map(fold_to_int_or_value, op.low)))
        high_padding = get_static_indices(list(map(fold_to_int_or_value, op.high)))
        if (
            op.nofold
            or low_padding is None
            or high_padding is None
            or not (aggressive or len(op.source.uses) == 1)
        ):
            return False
        source_shape = source.type.static_shape
        shape = list(map(sum, zip(low_padding, source_shape, high_padding)))
        element_size = get_element_byte_size(source.type)
        if math.prod(shape) * element_size > _MAX_PADDED_BYTES:
            return False
        if any(
            size not in (None, actual) for size, actual in zip(op.result.type_as(TensorType).shape, shape)
        ):
            return False
        padded_array = np.empty([*shape, element_size], np.uint8)
        padded_array[...] = np.frombuffer(pack_scalars(source.type, [padding]), np.uint8)
        if source.data:
            elements = np.frombuffer(source.data, np.uint8)
            padded_array[
                tuple(slice(offset, offset + size) for offset, size in zip(low_padding, source_shape))
            ] = elements if source.is_splat else elements.reshape([*source_shape, element_size])
        padded_type = op.result.type_as(TensorType).with_shape(shape)
        constant = rewriter.create_constant(
            DenseElementsAttr(padded_type, padded_array.tobytes()), padded_type
        )
        rewriter.replace(op, [create_cast_if_needed(rewriter, constant, op.result.type)])
        return True

    return PatternSet(_evaluate_generate, evaluate_pad)
