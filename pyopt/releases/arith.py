"""Legacy ops of the arith dialect."""

from pyopt.dialects import arith
from pyopt.releases.legacy_op import LegacyOp, define_legacy_op, register_first_release

register_first_release({18: "arith.maxnumf arith.minnumf", 21: "arith.scaling_extf arith.scaling_truncf"})


# fmt: off
class MaxF(LegacyOp, arith.MaximumFOp, name="arith.maxf", until=17): ...
class MinF(LegacyOp, arith.MinimumFOp, name="arith.minf", until=17): ...
# fmt: on


define_legacy_op(arith.AddIOp, 17, overflow_flags=None, format=arith.IntegerBinaryOp.format)
define_legacy_op(arith.SubIOp, 17, overflow_flags=None, format=arith.IntegerBinaryOp.format)
define_legacy_op(arith.MulIOp, 17, overflow_flags=None, format=arith.IntegerBinaryOp.format)
define_legacy_op(arith.ShLIOp, 18, overflow_flags=None, format=arith.IntegerBinaryOp.format)
define_legacy_op(arith.TruncIOp, 20, overflow_flags=None, format=arith.CastOp.format)
define_legacy_op(arith.CmpFOp, 17, fastmath=None, format=arith.CmpIOp.format)
register_first_release(
    {
        19: "arith.extf:fastmath arith.truncf:fastmath arith.truncf:roundingmode",
        22: "arith.divui:is_exact arith.divsi:is_exact arith.shrui:is_exact arith.shrsi:is_exact",
    }
)
