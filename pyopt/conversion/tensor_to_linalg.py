"""Converts `tensor.pad` to `linalg.fill` and `tensor.insert_slice`."""

from pyopt.dialects import tensor
from pyopt.ir import Op
from pyopt.rewrite import Rewriter
lazy from pyopt.transforms.linalg.pad_decomposition import decompose_pad
lazy from pyopt.transforms.tensor.splats import check_padding


def convert_pads(root: Op, rewriter: Rewriter) -> None:
    """Decompose each `tensor.pad` under `root`, or raise `TransformError` and change nothing.

    A negative padding that passes `check_padding` is kept.
    """
    pad_ops = [op for op in root.walk_materialized_post_order() if isinstance(op, tensor.PadOp)]
    for pad in pad_ops:
        check_padding(pad, "convert")
    for pad in pad_ops:
        decompose_pad.apply(pad, rewriter.before(pad))
