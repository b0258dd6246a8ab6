"""Legacy ops of the complex dialect."""

from pyopt.dialects import complex as complex_ops
from pyopt.dialects.arith import FASTMATH_CLAUSE
from pyopt.ir.dialect import Dialect
from pyopt.releases.legacy_op import define_legacy_op, register_first_release

register_first_release({17: "complex.bitcast", 22: "complex.powi"})

for _op_class in Dialect.get("complex").ops.values():
    if issubclass(_op_class, complex_ops.FastMathOp) and _op_class is not complex_ops.PowiOp:
        _format = (_op_class.format or "").replace(FASTMATH_CLAUSE, "")
        define_legacy_op(_op_class, 17, fastmath=None, format=_format)
