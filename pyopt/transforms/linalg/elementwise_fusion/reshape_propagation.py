"""Propagates `expand_shape` up and `collapse_shape` down through pads and other reshapes."""

from pyopt.dialects import tensor
from pyopt.dialects.reassociation import Reassociation, create_reassociation
from pyopt.dialects.shaped import get_static_sizes
from pyopt.ir import IntOrValue, Value, fold_to_int_or_value, get_shape
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.transforms.linalg.elementwise_fusion.fusion import ControlFusionFn
from pyopt.transforms.linalg.elementwise_fusion.reshapes import create_expand_shape
from pyopt.transforms.tensor.casts import replace_op_and_cast_results, replace_op_with_cast
from pyopt.transforms.utils.reassociation_patterns import is_determined_by_element_count
lazy from pyopt.transforms.tensor.splats import materialize_padding_value


def _get_expanded_padding(pad: tensor.PadOp, reassociation: Reassociation) -> list[list[IntOrValue]] | None:
    """Return the low and high padding of `pad` for the shape that is expanded by `reassociation`.

    Return `None` unless the padding value is uniform and no padded dimension is split.
    """
    low_and_high = [list(zip(pad_sizes, reassociation)) for pad_sizes in (pad.low, pad.high)]
    if pad.padding_value is None or not reassociation:
        return None
    if any(
        len(dim_group) > 1 and fold_to_int_or_value(pad_size) != 0
        for amount_group_pairs in low_and_high
        for pad_size, dim_group in amount_group_pairs
    ):
        return None
    return [
        [
            pad_size if len(dim_group) == 1 else 0
            for pad_size, dim_group in amount_group_pairs
            for _ in dim_group
        ]
        for amount_group_pairs in low_and_high
    ]


def _create_pad(
    rewriter: Rewriter, pad: tensor.PadOp, source: Value, pad_sizes: list[list[IntOrValue]]
) -> Value:
    padding_value, (low_padding, high_padding) = materialize_padding_value(pad, rewriter), pad_sizes
    return rewriter.value(
        tensor.PadOp.build(source, low_padding, high_padding, padding_value, nofold=pad.nofold)
    )


def _get_split_sizes(op: tensor.ExpandShapeOp) -> list[list[IntOrValue] | None]:
    """Return the sizes into which `op` splits each source dimension, or `None` for an unsplit one."""
    size_pairs = zip(op.output_shape, get_shape(op.result.type))
    sizes = [output_size if static_size is None else static_size for output_size, static_size in size_pairs]
    return [
        [sizes[dim] for dim in dim_group] if len(dim_group) > 1 else None for dim_group in op.reassociation
    ]


@pattern(tensor.ExpandShapeOp)
def bubble_up_expand_through_collapse(op: tensor.ExpandShapeOp, rewriter: Rewriter) -> bool:
    """Rewrite `op`, `expand(collapse(x))`, to `collapse(expand(x))`, unless a group is split differently."""
    collapse_op = op.src.op
    if not isinstance(collapse_op, tensor.CollapseShapeOp):
        return False
    split_sizes: list[list[IntOrValue] | None] = []
    group_lengths: list[int] = []
    for collapsed_group, sizes in zip(collapse_op.reassociation, _get_split_sizes(op)):
        if len(collapsed_group) == 1 or sizes is None:
            split_sizes += [sizes] * len(collapsed_group)
            group_lengths += [len(collapsed_group)] * len(sizes or [0])
            continue
        shape = tuple([get_shape(collapse_op.src.type)[dim] for dim in collapsed_group])
        if shape != get_static_sizes(sizes) or not is_determined_by_element_count(shape):
            return False
        split_sizes += [None] * len(collapsed_group)
        group_lengths += [1] * len(collapsed_group)
    if not any(split_sizes) or max(group_lengths) == 1:
        return False
    source = create_expand_shape(rewriter, collapse_op.src, split_sizes)
    return replace_op_and_cast_results(
        rewriter, op, tensor.CollapseShapeOp.build(source, create_reassociation(group_lengths))
    )


def get_reshape_propagation_patterns(control: ControlFusionFn) -> PatternSet:
    """Return the patterns that swap reshapes with pads, where `control` allows, and with other reshapes."""

    @pattern(tensor.PadOp)
    def sink_collapse_through_pad(op: tensor.PadOp, rewriter: Rewriter) -> bool:
        """Rewrite `pad(collapse(x))` to `collapse(pad(x))`."""
        collapse_op = op.source.op
        if not isinstance(collapse_op, tensor.CollapseShapeOp) or not control(op, 0):
            return False
        if (pad_sizes := _get_expanded_padding(op, collapse_op.reassociation)) is None:
            return False
        padded_tensor = _create_pad(rewriter, op, collapse_op.src, pad_sizes)
        return replace_op_and_cast_results(
            rewriter, op, tensor.CollapseShapeOp.build(padded_tensor, collapse_op.reassociation)
        )

    @pattern(tensor.ExpandShapeOp)
    def bubble_up_expand_through_pad(op: tensor.ExpandShapeOp, rewriter: Rewriter) -> bool:
        """Rewrite `expand(pad(x))` to `pad(expand(x))`."""
        pad = op.src.op
        if not isinstance(pad, tensor.PadOp) or not control(op, 0):
            return False
        if (pad_sizes := _get_expanded_padding(pad, op.reassociation)) is None:
            return False
        source = create_expand_shape(rewriter, pad.source, _get_split_sizes(op))
        return replace_op_with_cast(rewriter, op, _create_pad(rewriter, pad, source, pad_sizes))

    return PatternSet(
        sink_collapse_through_pad, bubble_up_expand_through_pad, bubble_up_expand_through_collapse
    )
