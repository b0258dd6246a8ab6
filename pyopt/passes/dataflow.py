"""Passes on the data-flow analyses: constants, liveness and integer ranges."""

from pyopt.ir import Op
from pyopt.passes.options import parse_integer_list
from pyopt.passes.registry import register_pass
lazy from pyopt.rewrite import Rewriter
lazy from pyopt.transforms.arith import int_range_optimizations
lazy from pyopt.transforms.remove_dead_values import remove_dead_values
lazy from pyopt.transforms.sccp import propagate_constants


@register_pass("sccp")
def run_sccp(op: Op, rewriter: Rewriter) -> None:
    """Propagate constants through branches, regions and calls."""
    propagate_constants(op, rewriter)


@register_pass("remove-dead-values")
def run_remove_dead_values(op: Op, rewriter: Rewriter, *, canonicalize: bool = True) -> None:
    """Remove dead ops, block arguments, loop-carried values, and private functions' arguments and results."""
    remove_dead_values(op, rewriter, canonicalize=canonicalize)


@register_pass("int-range-optimizations")
def run_int_range_optimizations(op: Op, rewriter: Rewriter) -> None:
    """Replace integers whose range is one constant, and remainders that equal their dividend."""
    int_range_optimizations.optimize_with_int_ranges(op, rewriter)


@register_pass("arith-unsigned-when-equivalent")
def run_unsigned_when_equivalent(op: Op, rewriter: Rewriter) -> None:
    """Replace signed ops on non-negative operands with unsigned ops."""
    int_range_optimizations.convert_to_unsigned_ops(op, rewriter)


@register_pass("arith-int-range-narrowing")
def run_int_range_narrowing(
    op: Op, rewriter: Rewriter, *, int_bitwidths_supported: tuple[str, ...] = ()
) -> None:
    """Compute integer ops in the first supported bit width that holds their operands and results."""
    widths = parse_integer_list("int-bitwidths-supported", int_bitwidths_supported, 1, bit_width=24)
    int_range_optimizations.narrow_int_ops(op, widths, rewriter)
