"""IR rewriting: the rewriter and its listeners, patterns, folds and the greedy driver."""

from pyopt.rewrite.rewriter import Listener, Rewriter
lazy from pyopt.rewrite.greedy import apply_patterns
lazy from pyopt.rewrite.patterns import (
    Pattern,
    PatternSet,
    canonical,
    pattern,
    register_constant_materializer,
    register_fold,
    requires_constant_operand,
    requires_producer,
)

__all__ = [
    "Listener",
    "Pattern",
    "PatternSet",
    "Rewriter",
    "apply_patterns",
    "canonical",
    "pattern",
    "register_constant_materializer",
    "register_fold",
    "requires_constant_operand",
    "requires_producer",
]
