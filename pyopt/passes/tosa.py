"""The passes of the tosa dialect, and its conversions."""

from pyopt.ir import Op
from pyopt.passes.registry import register_pass
lazy from pyopt.conversion.tosa_to_arith import convert_tosa_to_arith
lazy from pyopt.conversion.tosa_to_linalg import convert_tosa_to_linalg
lazy from pyopt.conversion.tosa_to_linalg_named import convert_tosa_to_named_ops
lazy from pyopt.conversion.tosa_to_mlprogram import convert_tosa_to_mlprogram
lazy from pyopt.conversion.tosa_to_scf import convert_tosa_to_scf
lazy from pyopt.conversion.tosa_to_tensor import convert_tosa_to_tensor
lazy from pyopt.passes.transforms import run_canonicalizer
lazy from pyopt.rewrite import Rewriter
lazy from pyopt.transforms.tosa.decomposition import decompose_ops
lazy from pyopt.transforms.tosa.shape_inference import infer_shapes


@register_pass("tosa-to-arith", notifies_edits=True)
def run_tosa_to_arith(
    op: Op, rewriter: Rewriter, *, include_apply_rescale: bool = False, use_32_bit: bool = False
) -> None:
    """Lower `tosa.const`, and optionally `tosa.apply_scale`, to arith."""
    convert_tosa_to_arith(op, rewriter, include_apply_scale=include_apply_rescale, use_32_bit=use_32_bit)


@register_pass("tosa-to-linalg", notifies_edits=True)
def run_tosa_to_linalg(
    op: Op,
    rewriter: Rewriter,
    *,
    disable_tosa_decompositions: bool = False,
    aggressive_reduce_constant: bool = False,
) -> None:
    """Lower tosa's elementwise ops, reductions, gathers and resizes to linalg on tensors.

    As in mlir-opt, the pass declares both options and reads neither.
    """
    convert_tosa_to_linalg(op, rewriter)


@register_pass("tosa-to-linalg-named", notifies_edits=True)
def run_tosa_to_linalg_named(
    op: Op, rewriter: Rewriter, *, prefer_conv2d_kernel_layout_hwcf: bool = False
) -> None:
    """Lower tosa's convolutions, poolings, `matmul` and `transpose` to named linalg ops."""
    convert_tosa_to_named_ops(op, rewriter, prefer_hwcf=prefer_conv2d_kernel_layout_hwcf)


@register_pass("tosa-to-mlprogram", anchor="builtin.module")
def run_tosa_to_mlprogram(op: Op, rewriter: Rewriter) -> None:
    """Lower tosa's variables to `ml_program.global`."""
    convert_tosa_to_mlprogram(op, rewriter)


@register_pass("tosa-to-scf")
def run_tosa_to_scf(op: Op, rewriter: Rewriter) -> None:
    """Lower tosa's `cond_if`, `while_loop` and `scatter` to scf."""
    convert_tosa_to_scf(op, rewriter)


@register_pass("tosa-to-tensor", notifies_edits=True)
def run_tosa_to_tensor(op: Op, rewriter: Rewriter) -> None:
    """Lower tosa's `reshape`, `slice`, `pad` and `concat` to tensor ops."""
    convert_tosa_to_tensor(op, rewriter)


@register_pass("tosa-infer-shapes")
def run_tosa_infer_shapes(op: Op, rewriter: Rewriter) -> None:
    """Propagate static sizes through tosa ops."""
    infer_shapes(op, rewriter)


@register_pass("tosa-optional-decompositions")
def run_tosa_optional_decompositions(op: Op, rewriter: Rewriter) -> None:
    """Decompose `tosa.transpose_conv2d` into `tosa.conv2d`."""
    decompose_ops(op, rewriter)


@register_pass("tosa-to-linalg-pipeline")
def run_tosa_to_linalg_pipeline(op: Op, rewriter: Rewriter) -> None:
    """Canonicalize, infer shapes, decompose, and run `tosa-to-linalg-named` and `tosa-to-linalg`."""
    run_canonicalizer(op, rewriter)
    infer_shapes(op, rewriter)
    decompose_ops(op, rewriter)
    convert_tosa_to_named_ops(op, rewriter)
    run_canonicalizer(op, rewriter)
    convert_tosa_to_linalg(op, rewriter)
