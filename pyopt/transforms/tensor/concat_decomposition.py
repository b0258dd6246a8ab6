"""Decomposes `tensor.concat` into slice insertions."""

from itertools import accumulate

from pyopt.dialects import tensor
from pyopt.ir import IntOrValue, get_element_type_or_self
from pyopt.rewrite import Rewriter, pattern
from pyopt.transforms.affine.builders import d0, d1, make_composed_affine_apply
from pyopt.transforms.utils.shapes import create_cast_if_needed, create_verifiable_slice, get_mixed_sizes


@pattern(tensor.ConcatOp)
def decompose_concat(op: tensor.ConcatOp, rewriter: Rewriter) -> bool:
    """Insert each input of `op` into a `tensor.empty`.

    concat dim(0) %a, %b : 2 and 3    ->    insert_slice %b into (insert_slice %a into %empty[0] [2])[2] [3]
    """
    if any(input_type.encoding is not None for input_type in op.input_types):
        return False
    input_sizes = [get_mixed_sizes(rewriter, value) for value in op.inputs]
    end_offsets = list(
        accumulate(
            (sizes[op.dim] for sizes in input_sizes),
            lambda offset, size: make_composed_affine_apply(rewriter, d0 + d1, [offset, size]),
        )
    )
    result_sizes = [end_offsets[-1] if dim == op.dim else size for dim, size in enumerate(input_sizes[0])]
    result = rewriter.value(tensor.EmptyOp.build(result_sizes, get_element_type_or_self(op.result.type)))
    start_offsets: list[IntOrValue] = [0, *end_offsets]
    for value, sizes, start_offset in zip(op.inputs, input_sizes, start_offsets):
        offsets = [start_offset if dim == op.dim else 0 for dim in range(len(sizes))]
        target_slice = create_verifiable_slice(rewriter, result, offsets, sizes)
        result = rewriter.value(tensor.InsertSliceOp.build(value, result, *target_slice))
    rewriter.replace(op, [create_cast_if_needed(rewriter, result, op.result.type)], replacement_op=result.op)
    return True
