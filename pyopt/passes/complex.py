"""Conversions of the `complex` dialect."""

from pyopt.ir import Op
from pyopt.passes.options import check_choice
from pyopt.passes.registry import register_pass
lazy from pyopt.conversion import complex_to_libm, complex_to_standard
lazy from pyopt.conversion.convert_to_llvm import convert_dialect
lazy from pyopt.conversion.llvm_common.options import LLVMConversionOptions
lazy from pyopt.rewrite import Rewriter


def _is_improved_range(complex_range: str) -> bool:
    return check_choice("complex-range", complex_range, ("improved", "basic", "none")) == "improved"


@register_pass("convert-complex-to-standard")
def convert_complex_to_standard(root: Op, rewriter: Rewriter, *, complex_range: str = "improved") -> None:
    """Convert complex arithmetic to arith and math ops on the real and imaginary parts."""
    complex_to_standard.convert_complex_to_standard(
        root, rewriter, scales_division=_is_improved_range(complex_range)
    )


@register_pass("convert-complex-to-llvm", notifies_edits=True)
def convert_complex_to_llvm(root: Op, rewriter: Rewriter, *, complex_range: str = "basic") -> None:
    """Convert the complex dialect to the LLVM dialect."""
    options = LLVMConversionOptions(scales_complex_division=_is_improved_range(complex_range))
    convert_dialect(root, "complex", rewriter, options)


@register_pass("convert-complex-to-libm", anchor="builtin.module")
def convert_complex_to_libm(module: Op, rewriter: Rewriter) -> None:
    """Convert complex functions to calls of the C math library."""
    complex_to_libm.convert_complex_to_libm(module, rewriter)
