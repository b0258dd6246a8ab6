"""Semantics of the LLVM intrinsics that payloads use in structured ops. Other LLVM ops need native code."""

import pyopt.execute.arith  # noqa: F401
from pyopt.execute.scalars import formulas, register_scalar_op

for _name in ("maxnum", "minnum", "maximum", "minimum"):
    register_scalar_op(f"llvm.intr.{_name}")(formulas[f"arith.{_name}f"])
