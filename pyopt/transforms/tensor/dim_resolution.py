"""Resolves `dim` ops in terms of the operands of the op that defines their source.

%p = tensor.pad %t low[1] high[%h]          %d = tensor.dim %t, %c0
%n = tensor.dim %p, %c0               =>    %n = affine.apply (s0 + s1 + 1)[%d, %h]
"""

from collections import Counter

from pyopt.dialects import scf, tensor
from pyopt.dialects.shaped import DimLike
from pyopt.ir import IntOrValue, Value
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.utils.shapes import create_folded_dim, reify_result_dim

_ValueDim = tuple[Value, int]
_MAX_UNSHARED_QUERIES = 8
"""After this many queries of one size, later ones share a result, inserted after the defining op."""


@pattern(tensor.DimOp)
def fold_dim_of_shared_output(op: tensor.DimOp, rewriter: Rewriter) -> bool:
    """Rewrite `dim` of a shared output to `dim` of its init.

    Only `scf.forall` always preserves that shape.
    """
    loop = op.source.block.parent if op.source.op is None else None
    if not isinstance(loop, scf.ForallOp):
        return False
    rewriter.update(op, source=loop.get_tied_init(op.source))
    return True


def get_dim_resolution_patterns() -> PatternSet:
    """Return the patterns that resolve `dim` ops, for one run of the rewrite driver.

    They cache which sizes are equal, so that each chain of ops is traversed only once.
    """
    equivalent_dims: dict[_ValueDim, _ValueDim] = {}
    query_counts: Counter[_ValueDim] = Counter()
    shared_sizes: dict[_ValueDim, IntOrValue | None] = {}

    def reify_size(rewriter: Rewriter, value_dim: _ValueDim) -> IntOrValue | None:
        """Return the size of `value_dim`, or `None`.

        Frequent queries share one result, because the op count would otherwise double at each diamond in the
        use-def graph.
        """
        query_counts[value_dim] += 1
        if query_counts[value_dim] <= _MAX_UNSHARED_QUERIES or value_dim[0].op is None:
            return reify_result_dim(rewriter, *value_dim)
        cached_size = shared_sizes.get(value_dim)
        if cached_size is None or (isinstance(cached_size, Value) and _is_erased(cached_size)):
            cached_size = shared_sizes[value_dim] = reify_result_dim(
                rewriter.after(value_dim[0].op), *value_dim
            )
        return cached_size

    @pattern(DimLike)
    def resolve_dim_of_result(op: DimLike, rewriter: Rewriter) -> bool:
        if op.dimension is None:
            return False
        queried_dim = op.source, op.dimension
        root_dim = _find_root_dim(equivalent_dims, queried_dim)
        size = (
            reify_size(rewriter, queried_dim)
            if root_dim == queried_dim
            else create_folded_dim(rewriter, *root_dim)
        )
        if size is None:
            return False
        if (
            isinstance(size, Value)
            and isinstance(dim_op := size.op, DimLike)
            and dim_op.dimension is not None
        ):
            equivalent_dims[queried_dim] = dim_op.source, dim_op.dimension
        rewriter.replace(op, [get_or_create_index_value(rewriter, size)])
        return True

    return PatternSet(resolve_dim_of_result, fold_dim_of_shared_output)


def _is_erased(value: Value) -> bool:
    return value.op is not None and value.op.block is None


def _find_root_dim(equivalent_dims: dict[_ValueDim, _ValueDim], value_dim: _ValueDim) -> _ValueDim:
    """Follow `equivalent_dims` from `value_dim`, and return the last entry whose value is not erased."""
    path = []
    while value_dim in equivalent_dims and not _is_erased(equivalent_dims[value_dim][0]):
        path.append(value_dim)
        value_dim = equivalent_dims[value_dim]
    equivalent_dims.update(dict.fromkeys(path, value_dim))
    return value_dim
