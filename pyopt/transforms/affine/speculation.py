"""The preconditions under which affine ops are speculatable."""

from pyopt.analysis.value_bounds import is_less_or_equal
from pyopt.dialects import affine
from pyopt.dialects.affine import AffineDelinearizeIndexOp, AffineLinearizeIndexOp
from pyopt.interfaces.speculation import ConditionallySpeculatable


@ConditionallySpeculatable.register(affine.AffineDelinearizeIndexOp, affine.AffineLinearizeIndexOp)
def has_positive_basis(op: AffineDelinearizeIndexOp | AffineLinearizeIndexOp) -> bool:
    return all(is_less_or_equal(1, size) for size in op.basis)
