"""Keeps a hoisted allocation from failing on a path that used to skip it."""

import math
from collections.abc import Sequence

from pyopt.analysis.speculation import has_sizes
from pyopt.analysis.value_bounds import compute_constant_bounds
from pyopt.dialects import arith, memref, scf
from pyopt.interfaces.shapes import ShapedDimOpInterface
from pyopt.ir import ShapedType, index
from pyopt.rewrite import Rewriter
from pyopt.transforms.memref.allocas import estimate_element_bytes
from pyopt.transforms.scf.guards import create_entry_condition

MAX_SPECULATED_HEAP_BYTES = 256 << 20
MAX_SPECULATED_STACK_BYTES = 1 << 20


def can_speculate_allocation(op: memref.AllocLike) -> bool:
    """Return whether the size of `op` is provably non-negative and small, or that of an existing value."""
    return not op.symbol_operands and (_has_small_size(op) or _has_shape_of_existing_value(op))


def _has_small_size(op: memref.AllocLike) -> bool:
    upper_bounds = []
    for lower_bound, upper_bound in map(compute_constant_bounds, op.sizes):
        if lower_bound is None or lower_bound < 0 or upper_bound is None:
            return False
        upper_bounds.append(upper_bound)
    max_bytes = MAX_SPECULATED_STACK_BYTES if isinstance(op, memref.AllocaOp) else MAX_SPECULATED_HEAP_BYTES
    element_bytes = estimate_element_bytes(op.result.type_as(ShapedType).element_type)
    # An element of unknown size, such as a memref descriptor, counts as one byte.
    return math.prod(upper_bounds) * (element_bytes or 1) <= max_bytes


def _has_shape_of_existing_value(op: memref.AllocLike) -> bool:
    # What fits the heap may overflow the stack.
    if isinstance(op, memref.AllocaOp) or not op.dynamic_sizes:
        return False
    dim_op = op.dynamic_sizes[0].op
    if dim_op is None or not ShapedDimOpInterface.is_implemented_by(dim_op):
        return False
    source, sizes = dim_op.operands[0], op.sizes
    return isinstance(source.type, ShapedType) and source.type.rank == len(sizes) and has_sizes(source, sizes)


def can_mask_sizes(op: memref.AllocLike) -> bool:
    """Return whether `op` allocates nothing if its dynamic sizes are 0."""
    return bool(op.dynamic_sizes) and not op.symbol_operands


def mask_sizes(op: memref.AllocLike, loops: Sequence[scf.ForOp], rewriter: Rewriter) -> None:
    """Make the dynamic sizes of `op` 0 unless each of `loops` has an iteration.

    memref.alloc(%n)    ->    memref.alloc(arith.select (%lb < %ub), %n, 0)
    """
    builder = rewriter.before(op)
    is_entered, zero = create_entry_condition(loops, builder), builder.value(arith.ConstantOp.build(0, index))
    sizes = [builder.value(arith.SelectOp(is_entered, size, zero)) for size in op.dynamic_sizes]
    rewriter.set_operands(op, sizes)
