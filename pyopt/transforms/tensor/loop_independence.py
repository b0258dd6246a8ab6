"""Rewrites a `tensor.pad` or `tensor.empty` so that its size does not depend on enclosing loops."""

from pyopt.dialects import tensor
from pyopt.ir import (
    IntOrValue,
    Op,
    TensorType,
    TransformError,
)
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import d0, d1, d2, make_composed_affine_apply
from pyopt.transforms.scf.invariant_bounds import InvariantBound, get_enclosing_loops, may_vary
from pyopt.transforms.tensor.splats import materialize_padding_value
from pyopt.transforms.utils.shapes import create_cast_if_needed, create_folded_dim, create_verifiable_slice


def make_loop_independent(op: tensor.PadOp | tensor.EmptyOp, loop_count: int, rewriter: Rewriter) -> Op:
    """Replace `op` with a slice of an op that is large enough for all iterations of `loop_count` loops.

    scf.for %i = %lb to %ub { empty(%ub - %i) }    ->    scf.for %i ... { slice (empty(%ub - %lb))[%ub - %i] }

    Return the op that replaces `op`, or `op` if its sizes are independent already.
    """
    loops = get_enclosing_loops(op, loop_count)
    sizes = [*op.low, *op.high] if isinstance(op, tensor.PadOp) else list(op.sizes)
    if not loops or not any(may_vary(size, loops[-1]) for size in sizes):
        return op
    if isinstance(op, tensor.PadOp) and op.padding_value is None:
        raise TransformError("expected a padding value that does not depend on the indices")
    bounds = [InvariantBound(size, loops) for size in sizes]

    builder, result_type = rewriter.before(op), op.result.type_as(TensorType)
    new_sizes = [make_composed_affine_apply(builder, bound.expr, bound.symbols) for bound in bounds]
    offsets: list[IntOrValue] = [0] * result_type.rank
    if isinstance(op, tensor.PadOp):
        low_padding, high_padding = new_sizes[: result_type.rank], new_sizes[result_type.rank :]
        padding = materialize_padding_value(op, builder)
        enlarged_tensor = builder.value(
            tensor.PadOp.build(op.source, low_padding, high_padding, padding, nofold=op.nofold)
        )
        sizes = [
            make_composed_affine_apply(
                builder, d0 + d1 + d2, [op.low[dim], op.high[dim], create_folded_dim(builder, op.source, dim)]
            )
            if size is None
            else size
            for dim, size in enumerate(result_type.shape)
        ]
        offsets = [
            make_composed_affine_apply(builder, d0 - d1, low_paddings)
            for low_paddings in zip(low_padding, op.low)
        ]
    else:
        enlarged_tensor = builder.value(
            tensor.EmptyOp.build(new_sizes, result_type.element_type, result_type.encoding)
        )
    original_slice = create_verifiable_slice(builder, enlarged_tensor, offsets, sizes)
    slice_op = builder.insert(tensor.ExtractSliceOp.build(enlarged_tensor, *original_slice))
    rewriter.replace(op, [create_cast_if_needed(builder, slice_op.result, result_type)])
    return slice_op
