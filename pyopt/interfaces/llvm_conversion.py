"""The interface of ops that `convert-to-llvm` converts."""

from typing import Any

from pyopt.ir import Op
from pyopt.ir.op_interface import OpInterface
from pyopt.rewrite.conversion import ConversionResult


class ConvertToLLVMPatternInterface[OpT: Op = Op](
    OpInterface[OpT], module="pyopt.conversion.{}_to_llvm", method="convert_to_llvm"
):
    """The conversion pattern of an op to the LLVM dialect. A model may be a function `(op, builder)`."""

    def convert_to_llvm(self, builder: Any) -> ConversionResult:
        """Create LLVM ops with `builder`, an `LLVMBuilder`, and return one value for each result of the op.

        Return `None` after `builder.convert_in_place`, or, without creating any op, to leave the op
        unconverted. The driver calls this method only if all operand and result types have an LLVM type.
        """
        raise NotImplementedError


ACCEPTS_CONVERTED_INDICES: set[type[Op]] = set()
"""The op classes whose model never declines an op with `index` operands, and works if those are converted.

The driver creates no cast back to `index` for such an op.
"""
