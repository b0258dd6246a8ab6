"""Passes of the `linalg` dialect."""

from functools import partial

from pyopt.ir import Op, PyoptError
from pyopt.passes.options import parse_integer_list
from pyopt.passes.registry import register_pass
lazy from pyopt.conversion.elementwise_to_linalg import convert_elementwise_ops
lazy from pyopt.conversion.linalg_to_loops import lower_all_to_loops, lower_to_affine_loops, lower_to_loops
lazy from pyopt.conversion.tensor_to_linalg import convert_pads
lazy from pyopt.rewrite import PatternSet, Rewriter
lazy from pyopt.rewrite.greedy import apply_patterns
lazy from pyopt.transforms.linalg import matmul_packing, named_ops, specialization, unit_dims
lazy from pyopt.transforms.linalg.elementwise_fusion.driver import fuse_elementwise_ops
lazy from pyopt.transforms.linalg.generalization import generalize_named_op
lazy from pyopt.transforms.linalg.scalar_inlining import inline_scalar_operands


@register_pass("convert-linalg-to-loops")
def convert_linalg_to_loops(op: Op, rewriter: Rewriter) -> None:
    """Lower structured ops on memrefs to scf.for."""
    lower_all_to_loops(op, rewriter)


@register_pass("convert-linalg-to-parallel-loops")
def convert_linalg_to_parallel_loops(op: Op, rewriter: Rewriter) -> None:
    """Lower structured ops on memrefs to scf.parallel, and their reductions to scf.for."""
    lower_all_to_loops(op, rewriter, partial(lower_to_loops, parallel=True))


@register_pass("convert-linalg-to-affine-loops")
def convert_linalg_to_affine_loops(op: Op, rewriter: Rewriter) -> None:
    """Lower structured ops on memrefs to affine.for."""
    lower_all_to_loops(op, rewriter, lower_to_affine_loops)


@register_pass("convert-elementwise-to-linalg", notifies_edits=True)
def convert_elementwise_to_linalg(op: Op, rewriter: Rewriter) -> None:
    """Convert elementwise ops on ranked tensors to linalg.generic."""
    convert_elementwise_ops(op, rewriter)


@register_pass("convert-tensor-to-linalg")
def convert_tensor_to_linalg(op: Op, rewriter: Rewriter) -> None:
    """Convert tensor.pad to linalg.fill and tensor.insert_slice."""
    convert_pads(op, rewriter)


@register_pass("linalg-fold-unit-extent-dims", notifies_edits=True)
def fold_unit_extent_dims(op: Op, rewriter: Rewriter, *, use_rank_reducing_slices: bool = False) -> None:
    """Drop the loops and dimensions of size 1 from linalg.generic and tensor.pad."""
    unit_dims.fold_unit_extent_dims(op, rewriter, use_slices=use_rank_reducing_slices)


@register_pass("linalg-generalize-named-ops")
def generalize_named_ops(op: Op, rewriter: Rewriter) -> None:
    """Convert named structured ops to linalg.generic."""
    apply_patterns(op, PatternSet(generalize_named_op), rewriter)


@register_pass("linalg-fuse-elementwise-ops", notifies_edits=True)
def fuse_elementwise(op: Op, rewriter: Rewriter) -> None:
    """Fuse single-use elementwise linalg.generic producers into their consumers."""
    fuse_elementwise_ops(op, rewriter)


@register_pass("linalg-specialize-generic-ops")
def specialize_generic_ops(op: Op, rewriter: Rewriter) -> None:
    """Convert linalg.generic to named structured ops."""
    apply_patterns(op, specialization.SPECIALIZATION_PATTERNS, rewriter)


@register_pass("linalg-morph-ops")
def morph_ops(
    op: Op,
    rewriter: Rewriter,
    *,
    named_to_category: bool = False,
    category_to_generic: bool = False,
    named_to_generic: bool = False,
    generic_to_named: bool = False,
) -> None:
    """Convert structured ops between their named, linalg.elementwise and linalg.generic forms.

    The selected conversions run in the order of the parameters, so opposite ones terminate.
    """
    for is_selected, conversion in (
        (named_to_category, named_ops.convert_named_to_elementwise),
        (category_to_generic or named_to_generic, generalize_named_op),
        (generic_to_named, specialization.specialize_generic_op),
    ):
        if is_selected:
            apply_patterns(op, PatternSet(conversion), rewriter)


@register_pass("linalg-fold-into-elementwise")
def fold_into_elementwise(op: Op, rewriter: Rewriter) -> None:
    """Fold linalg.transpose into the indexing maps of linalg.elementwise."""
    apply_patterns(op, PatternSet(named_ops.fold_transposes_into_elementwise), rewriter)


@register_pass("linalg-inline-scalar-operands")
def inline_scalars(op: Op, rewriter: Rewriter) -> None:
    """Move the inputs of linalg.generic that have a constant indexing map into its body."""
    apply_patterns(op, PatternSet(inline_scalar_operands), rewriter)


@register_pass("simplify-depthwise-conv")
def simplify_depthwise_conv(op: Op, rewriter: Rewriter) -> None:
    """Drop the channel multiplier of depthwise convolutions where it is 1."""
    apply_patterns(op, PatternSet(named_ops.drop_unit_channel_multiplier), rewriter)


def _parse_mnk_option(option_name: str, values: tuple[str, ...]) -> list[int]:
    """Return the `values` of `option_name` as integers: none, or one for each of M, N and K."""
    if len(values) not in (0, 3):
        raise PyoptError(f"expected '{option_name}' to be 3 integers, but got {','.join(values)!r}")
    return parse_integer_list(option_name, values, 0)


@register_pass("linalg-block-pack-matmul")
def block_pack_matmul(
    op: Op,
    rewriter: Rewriter,
    *,
    block_factors: tuple[str, ...] = (),
    allow_padding: bool = True,
    mnk_padded_multiples: tuple[str, ...] = (),
    mnk_order: tuple[str, ...] = (),
    lhs_transpose_outer_blocks: bool = False,
    lhs_transpose_inner_blocks: bool = False,
    rhs_transpose_outer_blocks: bool = True,
    rhs_transpose_inner_blocks: bool = True,
) -> None:
    """Pack the operands of matrix multiplications on tensors into blocks."""
    options = matmul_packing.BlockPackOptions(
        _parse_mnk_option("block-factors", block_factors),
        _parse_mnk_option("mnk-padded-multiples", mnk_padded_multiples) or (0, 0, 0),
        _parse_mnk_option("mnk-order", mnk_order) or (0, 1, 2),
        allow_padding,
        (lhs_transpose_outer_blocks, lhs_transpose_inner_blocks),
        (rhs_transpose_outer_blocks, rhs_transpose_inner_blocks),
    )
    matmul_packing.block_pack_matmuls(op, options, rewriter)
