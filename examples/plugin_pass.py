"""A pass plug-in.

pyopt --load-pass-plugin=examples/plugin_pass.py --multiply-to-shift examples/plugin_pass.mlir
"""

from pyopt import register_pass
from pyopt.dialects import arith


@register_pass("multiply-to-shift")
def multiply_to_shift(root, rewriter, *, largest=1024):
    """Turn each multiplication by a power of two into a shift."""
    for op in root.walk():
        factor = arith.constant_int(op.rhs) if isinstance(op, arith.MulIOp) else None
        if factor and 0 < factor <= largest and factor.bit_count() == 1:
            here = rewriter.before(op)
            distance = here.value(arith.ConstantOp.build(factor.bit_length() - 1, op.result.type))
            here.replace_with(op, arith.ShLIOp(op.lhs, distance))
