"""Folds slices, reshapes and concatenations of `tensor.empty` into one `tensor.empty`.

extract_slice (tensor.empty() : tensor<8x8xf32>)[0, 0] [%n, 4]    ->    tensor.empty(%n) : tensor<?x4xf32>
"""

from pyopt.dialects import tensor
from pyopt.dialects.shaped import get_dynamic_sizes
from pyopt.ir import Op, get_shape
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.utils.shapes import reify_or_create_dim


def get_fold_tensor_empty_patterns(single_use_only: bool = False) -> PatternSet:
    """Return the patterns that fold `tensor.empty`. With `single_use_only`, it must have no other use."""

    @pattern(tensor.ExtractSliceOp, tensor.ExpandShapeOp, tensor.CollapseShapeOp, tensor.ConcatOp)
    def fold_empty_sources(op: Op, rewriter: Rewriter) -> bool:
        for source in op.operands if isinstance(op, tensor.ConcatOp) else op.operands[:1]:
            if not isinstance(source.op, tensor.EmptyOp) or (single_use_only and len(source.uses) > 1):
                return False
        (result,) = op.results
        dims = list(range(len(get_shape(result.type))))
        if isinstance(op, tensor.ConcatOp):
            # As in mlir-opt, the concatenated size is computed last.
            dims.append(dims.pop(op.dim))
        size_by_dim = {dim: reify_or_create_dim(rewriter, result, dim) for dim in dims}
        sizes = get_dynamic_sizes([size_by_dim[dim] for dim in sorted(dims)])
        rewriter.replace_with(op, tensor.EmptyOp(sizes, result=result.type))
        return True

    return PatternSet(fold_empty_sources)
