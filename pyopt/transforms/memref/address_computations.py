"""Moves the index arithmetic of accesses into subviews, which other passes can hoist and share.

    %x = memref.load %m[%i, %j]

becomes

    %v = memref.subview %m[%i, %j] [1, 1] [1, 1]
    %x = memref.load %v[%c0, %c0]

The subview of a transfer extends to the end of the memref, and is empty if the transfer starts past it.
"""

from pyopt.analysis.value_bounds import is_less_or_equal
from pyopt.dialects import memref
from pyopt.dialects.memref.layouts import try_get_strided_layout
from pyopt.dialects.slicing import Slice
from pyopt.ir import IntOrValue, MemRefType, Op, fold_to_int_or_value
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.affine.builders import make_composed_affine_apply, make_composed_affine_max, s0, s1
from pyopt.transforms.memref.accesses import SCALAR_ACCESS_OPS, TRANSFER_OPS, get_access, get_access_rewriter
from pyopt.transforms.memref.builders import create_mixed_sizes
from pyopt.transforms.vector.transfer_utils import is_unmasked_in_bounds


@pattern(*SCALAR_ACCESS_OPS, *TRANSFER_OPS)
def _extract_address_computation(op: Op, rewriter: Rewriter) -> bool:
    if (access := get_access(op)) is None:
        return False
    offsets, base_type = list(map(fold_to_int_or_value, access.indices)), access.base.type_as(MemRefType)
    sizes: list[IntOrValue] = [1] * len(offsets)
    if (
        all(offset == 0 for offset in offsets)
        or any(isinstance(offset, int) and offset < 0 for offset in offsets)
        or try_get_strided_layout(base_type) is None
        or Slice.from_lists(offsets, sizes).find_out_of_bounds_dim(base_type.shape) is not None
    ):
        return False
    # Lanes that are masked off may precede the memref, but a subview may not.
    if isinstance(op, TRANSFER_OPS) and op.is_masked and not all(is_less_or_equal(0, i) for i in offsets):
        return False
    rewriter = get_access_rewriter(rewriter, op)
    if isinstance(op, TRANSFER_OPS):
        is_in_bounds = is_unmasked_in_bounds(op)
        sizes = [
            make_composed_affine_apply(rewriter, s0 - s1, [size, offset])
            if is_in_bounds or is_less_or_equal(offset, size)
            else make_composed_affine_max(rewriter, [s0 - s1, 0], [size, offset])
            for size, offset in zip(create_mixed_sizes(rewriter, access.base), offsets)
        ]
    view = rewriter.value(memref.SubViewOp.build(access.base, offsets, sizes))
    access.redirect(rewriter, view, [0] * len(offsets))
    return True


EXTRACT_ADDRESS_COMPUTATIONS = PatternSet(_extract_address_computation)
