"""Legacy ops of the builtin dialect, which contained the function op until spring 2022."""

from pyopt.dialects.func import FuncOp
from pyopt.ir import Property
from pyopt.ir.properties import FUNCTION_TYPE
from pyopt.releases.legacy_op import LegacyOp, register_first_release

register_first_release(
    {
        17: "tf32 f8E5M2FNUZ f8E4M3FNUZ f8E4M3B11FNUZ distinct",
        19: "f8E4M3",
        20: "f8E3M4 f8E8M0FNU f6E2M3FN f6E3M2FN f4E2M1FN",
    }
)


class BuiltinFunc(LegacyOp, FuncOp, name="builtin.func", until=15):
    is_default = False
    function_type = Property(FUNCTION_TYPE, key="type")
