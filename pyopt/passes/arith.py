"""Passes of the `arith` dialect."""

from pyopt.ir import Op
from pyopt.passes.registry import register_pass
lazy from pyopt.rewrite import Rewriter
lazy from pyopt.transforms.arith import float_promotion
lazy from pyopt.transforms.arith.expand_ops import expand_arith_ops


@register_pass("arith-expand")
def expand_ops(
    root: Op,
    rewriter: Rewriter,
    *,
    include_bf16: bool = False,
    include_f8e8m0: bool = False,
    include_f4e2m1: bool = False,
) -> None:
    """Expand rounded divisions, minima, maxima and the selected float casts into simpler arith ops."""
    cast_types = {"bf16": include_bf16, "f8E8M0FNU": include_f8e8m0, "f4E2M1FN": include_f4e2m1}
    expand_arith_ops(root, rewriter, [name for name, is_included in cast_types.items() if is_included])


@register_pass("arith-emulate-unsupported-floats")
def emulate_unsupported_floats(
    root: Op, rewriter: Rewriter, *, source_types: tuple[str, ...] = (), target_type: str = "f32"
) -> None:
    """Compute arithmetic on `source-types` in `target-type`, between extf and truncf."""
    float_types = [float_promotion.get_float_type(name, "source-types", root) for name in source_types]
    target = float_promotion.get_float_type(target_type, "target-type", root)
    float_promotion.emulate_unsupported_floats(root, float_types, target, rewriter)
