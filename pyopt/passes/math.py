"""Passes of the `math` dialect, and its conversions to function calls."""

from pyopt.ir import Op
from pyopt.passes.registry import register_pass
lazy from pyopt.conversion import math_to_funcs, math_to_libm
lazy from pyopt.rewrite import Rewriter
lazy from pyopt.transforms.arith import float_promotion
lazy from pyopt.transforms.math import fusion
lazy from pyopt.transforms.math.expand_ops import expand_math_ops


@register_pass("math-expand-ops")
def expand_ops(root: Op, rewriter: Rewriter, *, ops: tuple[str, ...] = ()) -> None:
    """Expand math ops, or those named in `ops`, into arith ops and more basic math ops."""
    expand_math_ops(root, rewriter, ops)


@register_pass("math-uplift-to-fma")
def uplift_to_fma(root: Op, rewriter: Rewriter) -> None:
    """Fuse arith.mulf and arith.addf with the `contract` flag into math.fma."""
    fusion.uplift_to_fma(root, rewriter)


@register_pass("math-sincos-fusion")
def fuse_sincos(root: Op, rewriter: Rewriter) -> None:
    """Fuse math.sin and math.cos of one operand into math.sincos."""
    fusion.fuse_sincos(root, rewriter)


@register_pass("math-extend-to-supported-types")
def extend_to_supported_types(
    root: Op, rewriter: Rewriter, *, extra_types: tuple[str, ...] = (), target_type: str = "f32"
) -> None:
    """Compute math ops on floats other than f32, f64 and `extra-types` in `target-type`."""
    supported_types = [float_promotion.get_float_type(name, "extra-types", root) for name in extra_types]
    target = float_promotion.get_float_type(target_type, "target-type", root)
    float_promotion.extend_to_supported_types(root, supported_types, target, rewriter)


@register_pass("convert-math-to-libm", anchor="builtin.module")
def convert_math_to_libm(module: Op, rewriter: Rewriter) -> None:
    """Convert math ops to calls of the C math library."""
    math_to_libm.convert_math_to_libm(module, rewriter)


@register_pass("convert-math-to-funcs", anchor="builtin.module")
def convert_math_to_funcs(
    module: Op, rewriter: Rewriter, *, min_width_of_fpowi_exponent: int = 1, convert_ctlz: bool = False
) -> None:
    """Convert math.ipowi, math.fpowi and optionally math.ctlz to calls of generated functions."""
    math_to_funcs.convert_math_to_funcs(
        module, rewriter, min_fpowi_width=min_width_of_fpowi_exponent, convert_ctlz=convert_ctlz
    )
