"""Transform ops on memref allocations, and ops that select memref patterns."""

from pyopt.dialects.transform.base import (
    FUNCTIONAL_TYPE,
    POSITIVE_I64,
    Consumed,
    Handle,
    PatternsOp,
    Produced,
    RewritingOp,
    TransformOp,
)
from pyopt.dialects.transform.types import make_op_handle_constraint
from pyopt.ir import Flag, OptionalProperty, Property
from pyopt.ir.properties import I64


class MultiBufferOp(TransformOp, name="transform.memref.multibuffer"):
    """Expand each allocation to `factor` buffers, which the iterations of a loop use in turn."""

    target = Consumed(make_op_handle_constraint("memref.alloc"))
    factor = Property(POSITIVE_I64)
    skip_analysis = Flag()
    transformed = Produced()
    format = f"$target {FUNCTIONAL_TYPE}"


class AllocaToGlobalOp(TransformOp, name="transform.memref.alloca_to_global"):
    """Replace each stack allocation by a new private global."""

    target = Consumed(make_op_handle_constraint("memref.alloca"))
    get_global = Produced()
    global_op = Produced()
    format = f"$target {FUNCTIONAL_TYPE}"


class EraseDeadAllocAndStoresOp(TransformOp, name="transform.memref.erase_dead_alloc_and_stores"):
    """Forward vector writes to reads, and erase the allocations that are never read, with their writes."""

    target = Handle()
    format = f"$target {FUNCTIONAL_TYPE}"


class MakeLoopIndependentOp(RewritingOp, name="transform.memref.make_loop_independent"):
    """Make the sizes of each stack allocation independent of `num_loops` enclosing loops."""

    num_loops = Property(POSITIVE_I64)


class ApplyAllocToAllocaPatternsOp(PatternsOp, name="transform.apply_patterns.memref.alloc_to_alloca"):
    """Select the pattern that moves heap allocations of fewer than `size_limit` bytes to the stack."""

    size_limit = OptionalProperty(I64)
    format = "(`size_limit` `(` $size_limit^ `)`)? attr-dict"


class ApplyExpandOpsPatternsOp(PatternsOp, name="transform.apply_patterns.memref.expand_ops"):
    """Select the pattern that rewrites `memref.reshape` as `memref.reinterpret_cast`."""


class ApplyExpandStridedMetadataPatternsOp(
    PatternsOp, name="transform.apply_patterns.memref.expand_strided_metadata"
):
    """Select the patterns that expand views into offset, size and stride computations."""


class ApplyExtractAddressComputationsPatternsOp(
    PatternsOp, name="transform.apply_patterns.memref.extract_address_computations"
):
    """Select the patterns that move the indices of accesses into subviews."""


class ApplyFoldMemRefAliasOpsPatternsOp(
    PatternsOp, name="transform.apply_patterns.memref.fold_memref_alias_ops"
):
    """Select the patterns that fold subviews and reshapes into accesses."""


class ApplyResolveResultDimsPatternsOp(
    PatternsOp, name="transform.apply_patterns.memref.resolve_ranked_shaped_type_result_dims"
):
    """Select the patterns that rewrite the sizes of op results in terms of the operands."""
