"""Legacy ops of the math dialect."""

from pyopt.dialects.math import AbsFOp
from pyopt.releases.legacy_op import LegacyOp, register_first_release

register_first_release(
    {
        18: "math.acos math.acosh math.asin math.asinh math.atanh math.cosh math.sinh",
        21: "math.erfc math.isfinite math.isinf math.isnan math.isnormal",
        22: "math.clampf math.sincos",
    }
)


class Abs(LegacyOp, AbsFOp, name="math.abs", until=15): ...
