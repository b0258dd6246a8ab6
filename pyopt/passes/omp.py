"""The conversions to and from the OpenMP dialect."""

from pyopt.ir import Op, PyoptError
from pyopt.passes.registry import register_pass
lazy from pyopt.conversion import scf_to_openmp
lazy from pyopt.conversion.convert_to_llvm import convert_to_llvm
lazy from pyopt.rewrite import Rewriter


@register_pass("convert-scf-to-openmp", anchor="builtin.module")
def convert_scf_to_openmp(op: Op, rewriter: Rewriter, *, num_threads: int = 0) -> None:
    """Convert scf.parallel to OpenMP work-sharing loops."""
    if not 0 <= num_threads < 2**31:
        raise PyoptError(f"expected 'num-threads' to be a non-negative 32-bit integer, but got {num_threads}")
    scf_to_openmp.convert_scf_to_openmp(op, rewriter, num_threads)


@register_pass("convert-openmp-to-llvm", anchor="builtin.module")
def convert_openmp_to_llvm(op: Op, rewriter: Rewriter) -> None:
    """Convert the types of OpenMP ops, and arith, cf, func and memref to the LLVM dialect."""
    convert_to_llvm(op, rewriter, dialects=("omp", "arith", "cf", "func", "memref"))
