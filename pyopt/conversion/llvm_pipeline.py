"""The pipeline of conversions from structured ops on memrefs to the LLVM dialect."""

from collections.abc import Sequence

from pyopt.conversion.affine_to_standard import lower_affine
from pyopt.conversion.convert_to_llvm import convert_to_llvm
from pyopt.conversion.linalg_to_loops import lower_all_to_loops
from pyopt.conversion.scf_to_cf import lower_scf
from pyopt.ir import Op, TransformError
from pyopt.rewrite import Rewriter
from pyopt.transforms.bufferization.utils import has_tensor_semantics


def lower_to_llvm(module: Op, functions: Sequence[Op], rewriter: Rewriter) -> None:
    """Lower `functions` and convert `module`. Raise `TransformError` if an op has no conversion."""
    for op in [op for function in functions for op in function.walk()]:
        if has_tensor_semantics(op):
            raise TransformError(
                f"expected '{op.name}' on memrefs, but got tensors; bufferize first", op.location
            )
    for function in functions:
        lower_all_to_loops(function, rewriter)
        lower_affine(function, rewriter)
        lower_scf(function, rewriter)
    convert_to_llvm(module, rewriter)
    converted_functions = [op for op in module.walk() if op.dialect in ("func", "llvm") and op.regions]
    unconverted_ops = [
        op for function in converted_functions for op in function.walk() if op.dialect != "llvm"
    ]
    # A cast remains only next to an unconverted op, so report that op.
    if unconverted_op := min(unconverted_ops, key=lambda op: op.dialect == "builtin", default=None):
        raise TransformError(
            f"failed to legalize '{unconverted_op.name}': no conversion to LLVM applies",
            unconverted_op.location,
        )
