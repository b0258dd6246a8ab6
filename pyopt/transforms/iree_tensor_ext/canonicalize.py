"""Folds and canonicalization patterns of dispatch tensor loads and stores."""

from pyopt.dialects import tensor
from pyopt.dialects.iree_tensor_ext import LoadOp, StoreOp
from pyopt.ir import Value
from pyopt.rewrite import Rewriter, canonical, register_fold
from pyopt.transforms.tensor.canonicalize.slices import refine_slice_sizes
from pyopt.transforms.tensor.casts import get_foldable_cast_source, replace_op_with_result_type
from pyopt.transforms.utils.shaped_patterns import fold_constant_slice_arguments
from pyopt.transforms.utils.shapes import create_cast_if_needed


@register_fold(tensor.DimOp)
def fold_dim_of_load(op: tensor.DimOp) -> Value | bool:
    if not isinstance(load := op.source.op, LoadOp) or op.dimension is None:
        return False
    return isinstance(size := load.reduced_sizes[op.dimension], Value) and size


@canonical(LoadOp)
def fold_constant_load_arguments(op: LoadOp, rewriter: Rewriter) -> bool:
    if (new_slice := fold_constant_slice_arguments(op)) is None:
        return False
    result_type = tensor.infer_slice_result_type(op.result.type, new_slice.sizes, op.dropped_dims)
    return replace_op_with_result_type(rewriter, op, result_type, **new_slice._asdict())


@canonical(StoreOp)
def fold_constant_store_arguments(op: StoreOp, rewriter: Rewriter) -> bool:
    if (new_slice := fold_constant_slice_arguments(op)) is None:
        return False
    value = create_cast_if_needed(
        rewriter, op.value, tensor.infer_slice_result_type(op.value.type, new_slice.sizes, op.dropped_dims)
    )
    rewriter.update(op, value=value, **new_slice._asdict())
    return True


@canonical(StoreOp)
def fold_store_of_cast(op: StoreOp, rewriter: Rewriter) -> bool:
    if (value := get_foldable_cast_source(op.value)) is op.value:
        return False
    new_slice = refine_slice_sizes(op, value.type)
    if new_slice.find_out_of_bounds_dim(op.base_type.shape) is not None:
        return False
    rewriter.update(op, value=value, sizes=new_slice.sizes)
    return True
