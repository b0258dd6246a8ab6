"""Folding of a single op."""

from collections.abc import Sequence

from pyopt.ir import Attribute, IntegerAttr, Op, Value
from pyopt.ir.types import has_signedness
from pyopt.rewrite.patterns import FoldFunction, PatternSet

_NO_PATTERNS = PatternSet()


def has_no_constant_op(result: Value | Attribute) -> bool:
    """Return whether `result` is a signed or unsigned integer scalar, which `arith.constant` rejects."""
    return isinstance(result, IntegerAttr) and has_signedness(result.type)


def fold_op(op: Op) -> Sequence[Value | Attribute] | None:
    """Fold `op`. Return a replacement for each result, `()` if it was updated in place, or else `None`."""
    folds, _ = _NO_PATTERNS.get_rules(op)
    return apply_folds(op, folds)


def apply_folds(op: Op, folds: Sequence[FoldFunction]) -> Sequence[Value | Attribute] | None:
    """Like `fold_op`, with the `folds` that `PatternSet.get_rules` has selected for `op`."""
    for fold_function in folds:
        fold_result = fold_function(op)
        if fold_result is None or fold_result is False:
            continue
        if fold_result is True:
            return ()
        results = [fold_result] if isinstance(fold_result, (Value, Attribute)) else fold_result
        # In a graph region an op can use its own result.
        if results != op.results and not any(map(has_no_constant_op, results)):
            return results
    return None
