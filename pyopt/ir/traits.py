"""Facts about a kind of op, as bits of `Op.traits`: test one with `op.traits & TERMINATOR`."""

NO_EFFECT = 1 << 0
"""Touches no memory."""
SPECULATABLE = 1 << 1
"""Terminates without undefined behaviour on all operand values, so it may run where it would not have.

An op that is safe only for some types, properties or constants overrides `Op.is_speculatable`.
"""
PURE = NO_EFFECT
"""Has no memory effects. It may still trap: add `SPECULATABLE` if it cannot."""
RECURSIVE_EFFECTS = 1 << 2
"""Has the effects of the ops in its regions."""
TERMINATOR = 1 << 3
COMMUTATIVE = 1 << 4
CONSTANT = 1 << 5
"""Its result is the constant in its property `value`."""
ELEMENTWISE = 1 << 6
"""A scalar op that also maps over tensors and vectors of one shape."""
ISOLATED = 1 << 7
"""Its regions use no value from outside."""
SYMBOL = 1 << 8
"""Has the properties `sym_name` and `sym_visibility`."""
SYMBOL_TABLE = 1 << 9
NO_TERMINATOR = 1 << 10
GRAPH_REGIONS = 1 << 11
"""Its regions are graph regions: a use may precede its definition."""
AFFINE_SCOPE = 1 << 12
ALLOCATION_SCOPE = 1 << 13
UNREGISTERED = 1 << 14
TEMPLATE_REGIONS = 1 << 15
"""The ops directly in its regions are templates to clone, so they are not dead when unused."""
CONCURRENT_REGIONS = 1 << 16
"""Several threads may run its regions at the same time."""
PARENT_DEPENDENT = 1 << 17
"""Its results depend on its parent op, so an equal op with another parent may have other results."""
