"""Restores the rule that no symbol of an `affine.apply` is bound to a value that is only a valid dimension.

A value that is neither a valid dimension nor a valid symbol may be bound to a symbol. Any fold, substitution
or move can turn it into a valid dimension, so the pass manager and the transform interpreter restore the
rule after each pass and transform op, and the transforms themselves do not.
"""

from collections.abc import Iterable

from pyopt.dialects.affine import AffineApplyOp
from pyopt.ir import Op
from pyopt.rewrite import Rewriter
lazy from pyopt.analysis.affine_compose import canonicalize_map_and_operands
lazy from pyopt.transforms.affine.expand_exprs import expand_map_op


def demote_invalid_symbols(ops: Iterable[Op], rewriter: Rewriter) -> bool:
    """In each `affine.apply` of `ops`, rebind the symbols that are only valid as dimensions to dimensions.

    With the induction variable `%i`, `affine.apply (d0)[s0] -> (d0 + s0) (%x)[%i]` becomes
    `affine.apply (d0, d1) -> (d0 + d1) (%x, %i)`. If the map would multiply two dimensions or divide by one,
    the op is expanded to arith ops instead. Return whether any op changed.
    """
    invalid_ops = [op for op in ops if type(op) is AffineApplyOp and op.has_invalid_symbols]
    for op in invalid_ops:
        affine_map, operands = canonicalize_map_and_operands(op.map, op.operands)
        rewriter.update(op, map=affine_map, map_operands=operands)
        if op.has_invalid_symbols:
            expand_map_op(op, rewriter.before(op))
    return bool(invalid_ops)
