"""Passes of the `memref` dialect."""

from pyopt.ir import Op, TransformError
from pyopt.passes.registry import register_pass
lazy from pyopt.rewrite import Rewriter
lazy from pyopt.rewrite.greedy import apply_patterns
lazy from pyopt.transforms.mem2reg import promote_slots
lazy from pyopt.transforms.memref import expand_ops, flatten, fold_alias_ops, normalize, sroa
lazy from pyopt.transforms.memref import expand_strided_metadata as strided_metadata
lazy from pyopt.transforms.memref import reify_result_shapes as result_shapes
lazy from pyopt.transforms.tensor.dim_resolution import get_dim_resolution_patterns


@register_pass("expand-strided-metadata", notifies_edits=True)
def expand_strided_metadata(op: Op, rewriter: Rewriter) -> None:
    """Expand memref view ops into explicit offset, size and stride computations."""
    strided_metadata.expand_strided_metadata(op, rewriter)


@register_pass("resolve-shaped-type-result-dims", "resolve-ranked-shaped-type-result-dims")
def resolve_result_dims(op: Op, rewriter: Rewriter, *, error_on_pattern_iteration_limit: bool = True) -> None:
    """Rewrite dim ops of op results in terms of the operands of the defining op."""
    if not apply_patterns(op, get_dim_resolution_patterns(), rewriter) and error_on_pattern_iteration_limit:
        raise TransformError("resolving result dims did not converge", op.location)


@register_pass("fold-memref-alias-ops")
def fold_memref_alias_ops(op: Op, rewriter: Rewriter) -> None:
    """Fold subviews and reshapes into the memref and vector ops that access them."""
    # Top-down, each subview of a chain is composed once.
    apply_patterns(op, fold_alias_ops.FOLD_ALIAS_OPS, rewriter, top_down=True)


@register_pass("affine-fold-memref-alias-ops")
def fold_alias_ops_into_affine_accesses(op: Op, rewriter: Rewriter) -> None:
    """Fold subviews and reshapes into the affine loads and stores that access them."""
    apply_patterns(op, fold_alias_ops.FOLD_ALIAS_OPS_INTO_AFFINE_ACCESSES, rewriter)


@register_pass("memref-expand")
def expand_memref_ops(op: Op, rewriter: Rewriter) -> None:
    """Rewrite `memref.reshape` with a ranked result as `memref.reinterpret_cast`."""
    expand_ops.expand_reshapes(op, rewriter)


@register_pass("flatten-memref")
def flatten_memrefs(op: Op, rewriter: Rewriter) -> None:
    """Rewrite accesses and allocations of multi-dimensional memrefs in terms of 1-D memrefs."""
    apply_patterns(op, flatten.FLATTEN_MEMREFS, rewriter)


@register_pass("normalize-memrefs")
def normalize_memrefs(op: Op, rewriter: Rewriter) -> None:
    """Convert memrefs with a static layout map to the identity layout, also in function signatures."""
    normalize.normalize_memrefs(op, rewriter)


@register_pass("reify-result-shapes")
def reify_result_shapes(op: Op, rewriter: Rewriter) -> None:
    """Refine the result types of `tensor.pad` and `tensor.concat` with their static sizes."""
    result_shapes.reify_result_shapes(op, rewriter)


@register_pass("sroa")
def split_allocas(op: Op, rewriter: Rewriter) -> None:
    """Split a small `memref.alloca` that is accessed at constant indices into one for each element."""
    sroa.split_allocas(op, rewriter)


@register_pass("mem2reg")
def promote_stack_slots(op: Op, rewriter: Rewriter, *, region_simplify: bool = True) -> None:
    """Promote stack slots of one element to SSA values. As in mlir-opt, `region-simplify` has no effect."""
    promote_slots(op, rewriter)
