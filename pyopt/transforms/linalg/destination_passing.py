"""Rewrites the tensor ops that allocate their result as ops that write to a destination."""

from itertools import product

from pyopt.dialects import bufferization, linalg, tensor
from pyopt.dialects.shaped import get_dynamic_sizes
from pyopt.ir import Block, Op, TensorType, TransformError, Value, fold_to_int_or_value
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_values
from pyopt.transforms.tensor.pad_regions import guard_padding_region
from pyopt.transforms.tensor.splats import has_negative_padding, materialize_padding_value
from pyopt.transforms.utils.shapes import create_verifiable_slice, get_mixed_sizes, reify_result_shape
lazy from pyopt.transforms.linalg.body_utils import build_indexed_fill


def rewrite_in_destination_passing_style(
    op: tensor.FromElementsOp | tensor.GenerateOp | tensor.PadOp, rewriter: Rewriter
) -> Op:
    """Replace `op` with ops that write to a new tensor, and return the last of them.

    from_elements %a, %b       ->    insert %b into (insert %a into %empty[0])[1]
    generate { yield f(%i) }   ->    generic outs(%empty) { yield f(linalg.index 0) }
    pad %t low[1] { %x }       ->    insert_slice %t into (fill %x outs(%empty))[1]
    """
    if isinstance(op, tensor.PadOp):
        check_nonnegative_padding(op)
    builder, result_type = rewriter.before(op), op.result.type_as(TensorType)
    dynamic_sizes = get_dynamic_sizes(reify_result_shape(builder, op.result))
    if isinstance(op, tensor.PadOp) and op.nofold and not any(map(fold_to_int_or_value, [*op.low, *op.high])):
        # Unlike an insertion, this copy does not fold away.
        dest = builder.value(bufferization.AllocTensorOp(dynamic_sizes, None, None, result=result_type))
        return builder.replace_with(op, linalg.CopyOp([op.source], [dest]))
    result = builder.value(tensor.EmptyOp(dynamic_sizes, result=result_type))
    if isinstance(op, tensor.FromElementsOp):
        shape = result_type.static_shape
        constants = get_or_create_index_values(builder, range(max(shape, default=0) if op.elements else 0))
        for element, indices in zip(op.elements, product(*[constants[:size] for size in shape])):
            result = builder.value(tensor.InsertOp(element, result, indices))
    elif isinstance(op, tensor.GenerateOp):
        result = builder.value(_build_generator(op.body.entry, result))
    else:
        result = create_padding_fill(op, result, builder).results[0]
        interior = create_verifiable_slice(builder, result, op.low, get_mixed_sizes(builder, op.source))
        result = builder.value(tensor.InsertSliceOp.build(op.source, result, *interior))
    assert result.op is not None
    return builder.replace_with(op, result.op)


def check_nonnegative_padding(op: tensor.PadOp) -> None:
    if has_negative_padding(op):
        raise TransformError(
            f"expected non-negative padding, but got a negative amount for a source of type {op.source.type}",
            op.location,
        )


def create_padding_fill(op: tensor.PadOp, dest: Value, rewriter: Rewriter) -> Op:
    """Create and return an op that writes the padding of `op` to `dest`, a tensor or memref of its shape."""
    if op.padding_value is not None:
        return rewriter.insert(linalg.FillOp([materialize_padding_value(op, rewriter)], [dest]))
    guard_padding_region(op, op.source, rewriter)
    return rewriter.insert(_build_generator(op.region.entry, dest))


def _build_generator(block: Block, dest: Value) -> linalg.GenericOp:
    """Return a detached op that sets each element of `dest` to what `block` yields for its indices."""
    return build_indexed_fill(
        dest, lambda body, indices: body.clone_body(block, dict(zip(block.arguments, indices)))[0]
    )
