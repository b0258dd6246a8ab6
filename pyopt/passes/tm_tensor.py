"""Passes of torch-mlir's `tm_tensor` dialect."""

from pyopt.ir import Op
from pyopt.passes.registry import register_pass
lazy from pyopt.conversion.tm_tensor_to_loops import lower_tm_tensor_ops
lazy from pyopt.rewrite import Rewriter


@register_pass("tm-tensor-to-loops")
def run_tm_tensor_to_loops(op: Op, rewriter: Rewriter) -> None:
    """Lower torch-mlir's scans, scatters and sorts to scf loops on tensors, and its attention to linalg."""
    lower_tm_tensor_ops(op, rewriter)
