"""The lowering of tosa's elementwise ops, reductions and gathers to `linalg.generic` and `linalg.reduce`."""

from pyopt.conversion.tosa_common.driver import (
    LoweringTable,
    check_numeric_types,
    check_rounding_mode,
    expect_shape_operands,
    make_lowering_error,
)
from pyopt.conversion.tosa_to_linalg import elementwise, fourier, indexing, reductions, resize, scalars
from pyopt.dialects import tosa
from pyopt.ir import Op
from pyopt.rewrite import Rewriter


def _check_op(op: Op) -> None:
    if isinstance(op, tosa.IdentityOp):
        return
    check_numeric_types(op)
    scalars.check_element_types(op)
    multiples = expect_shape_operands(op).get("multiples", [])
    if min(multiples, default=0) < 0:
        raise make_lowering_error(op, f"expected known multiples, but got {multiples}")
    if isinstance(op, tosa.ResizeOp):
        resize.check_resize(op)
    if isinstance(op, tosa.RescaleOp):
        check_rounding_mode(op)


_table = LoweringTable(_check_op)
_table.lowerings = {
    tosa.IdentityOp: lambda builder, op: op.input1,
    tosa.ElementwiseOp: elementwise.lower_elementwise_op,
    tosa.RescaleOp: elementwise.lower_rescale,
    tosa.TableOp: indexing.lower_table,
    tosa.GatherOp: indexing.lower_gather,
    tosa.ReverseOp: indexing.lower_reverse,
    tosa.TileOp: indexing.lower_tile,
    tosa.ReduceOp: reductions.lower_reduction,
    tosa.ArgMaxOp: reductions.lower_argmax,
    tosa.ResizeOp: resize.lower_resize,
    tosa.FourierOp: fourier.lower_fourier_transform,
}


def convert_tosa_to_linalg(root: Op, rewriter: Rewriter) -> None:
    """Lower the tosa ops under `root` that no other `tosa-to-*` conversion handles.

        %r = tosa.add %a, %b : (tensor<1xf32>, tensor<4xf32>) -> tensor<4xf32>

    becomes a `linalg.generic` of `arith.addf` that indexes `%a` with `(d0) -> (0)`.
    """
    for op in root.walk_materialized():
        if isinstance(op, tosa.WindowOp | tosa.MatMulOp | tosa.TransposeOp):
            name = (
                "tosa-optional-decompositions"
                if isinstance(op, tosa.TransposeConv2DOp)
                else "tosa-to-linalg-named"
            )
            raise make_lowering_error(op, f"expected {name} to have lowered it")
    _table.convert_ops(root, rewriter)
