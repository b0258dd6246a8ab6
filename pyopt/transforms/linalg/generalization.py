"""Turns named structured ops into `linalg.generic`."""

from pyopt.dialects import linalg
from pyopt.rewrite import Rewriter, pattern
from pyopt.transforms.linalg.body_utils import build_generic_with_body


def generalize_op(op: linalg.StructuredOp, rewriter: Rewriter) -> linalg.GenericOp:
    """Replace the named `op` with a `linalg.generic` with the same indexing maps and body, and return it."""
    if isinstance(op, linalg.GenericOp):
        return op
    generic_op = build_generic_with_body(op, op.operands, op.indexing_maps, op.iterator_types)
    return rewriter.before(op).replace_with(op, generic_op)


@pattern(linalg.StructuredOp)
def generalize_named_op(op: linalg.StructuredOp, rewriter: Rewriter) -> bool:
    return generalize_op(op, rewriter) is not op
