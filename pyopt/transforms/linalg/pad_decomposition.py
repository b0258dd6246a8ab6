"""Decomposes `tensor.pad` into a filled tensor and a `tensor.insert_slice`."""

from pyopt.dialects import arith, linalg, tensor
from pyopt.dialects.shaped import get_dynamic_sizes
from pyopt.ir import IntOrValue, TensorType, fold_to_int_or_value
from pyopt.rewrite import Rewriter, pattern
from pyopt.transforms.affine.builders import get_or_create_index_values
from pyopt.transforms.utils.shapes import create_folded_dim, create_verifiable_slice, get_mixed_sizes
lazy from pyopt.transforms.tensor.pad_regions import guard_padding_region
lazy from pyopt.transforms.tensor.splats import has_negative_padding, materialize_padding_value


@pattern(tensor.PadOp)
def decompose_pad(op: tensor.PadOp, rewriter: Rewriter) -> bool:
    """Insert the source into a tensor that is filled with the padding.

    pad %t low[1] high[2] { %x }    ->    insert_slice %t into (fill %x)[1]
    """
    if has_negative_padding(op):
        return False
    result_type = op.result.type_as(TensorType)

    def create_padded_size(dim: int) -> IntOrValue:
        size, low_padding, high_padding = get_or_create_index_values(
            rewriter, [create_folded_dim(rewriter, op.source, dim), op.low[dim], op.high[dim]]
        )
        return rewriter.create_or_fold(
            arith.AddIOp(rewriter.create_or_fold(arith.AddIOp(size, low_padding)), high_padding)
        )

    sizes = [create_padded_size(dim) if size is None else size for dim, size in enumerate(result_type.shape)]
    if op.padding_value is None:
        guard_padding_region(op, op.source, rewriter)
        filled_tensor = rewriter.value(
            tensor.GenerateOp(get_dynamic_sizes(sizes), body=op.region.clone(), result=result_type)
        )
    else:
        empty_tensor = rewriter.value(
            tensor.EmptyOp.build(sizes, result_type.element_type, result_type.encoding)
        )
        filled_tensor = rewriter.value(
            linalg.FillOp([materialize_padding_value(op, rewriter)], [empty_tensor])
        )
    offsets = map(fold_to_int_or_value, op.low)
    interior = create_verifiable_slice(rewriter, filled_tensor, offsets, get_mixed_sizes(rewriter, op.source))
    rewriter.replace_with(op, tensor.InsertSliceOp.build(op.source, filled_tensor, *interior))
    return True
