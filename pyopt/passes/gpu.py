"""Passes of the `gpu` dialect."""

from pyopt.ir import Op
from pyopt.passes.registry import register_pass
lazy from pyopt.rewrite import Rewriter
lazy from pyopt.transforms.gpu import outlining, sinking


@register_pass("gpu-kernel-outlining", anchor="builtin.module")
def outline_kernels(module: Op, rewriter: Rewriter, *, data_layout_str: str = "") -> None:
    """Move the body of each gpu.launch to a kernel in a gpu.module."""
    outlining.outline_kernels(module, rewriter, outlining.parse_data_layout(data_layout_str))


@register_pass("gpu-launch-sink-index-computations")
def sink_index_computations(root: Op, rewriter: Rewriter) -> None:
    """Copy constants and size computations into the gpu.launch ops that use them."""
    sinking.sink_index_computations(root, rewriter)
