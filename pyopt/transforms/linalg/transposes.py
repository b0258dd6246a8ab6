"""Builds `linalg.transpose` ops with their destinations."""

from collections.abc import Sequence

from pyopt.dialects import linalg, tensor
from pyopt.ir import Value, get_element_type_or_self
from pyopt.rewrite import Rewriter
from pyopt.transforms.utils.shapes import get_mixed_sizes


def create_transpose(rewriter: Rewriter, source: Value, permutation: Sequence[int]) -> linalg.TransposeOp:
    """Create and return a transpose whose result dimension `k` is dimension `permutation[k]` of `source`."""
    sizes = get_mixed_sizes(rewriter, source)
    empty_op = tensor.EmptyOp.build(
        [sizes[dim] for dim in permutation], get_element_type_or_self(source.type)
    )
    return rewriter.insert(
        linalg.TransposeOp([source], [rewriter.value(empty_op)], permutation=tuple(permutation))
    )
