"""Finds the uses of a value that require a valid affine dimension or symbol.

Every `index` value at the top level of a function is a valid symbol, and so is each size of a shaped value
there. A transform that moves such a value into a region, or replaces it by one in a region, may break that.
"""

from collections.abc import Iterable

from pyopt.ir import index
from pyopt.ir.values import Use

MAX_FOLLOWED_INDEX_USES = 256
"""Uses followed to show that no affine op depends on an `index` value. Past it, the value stays in place."""

_UNCONSTRAINED_OPS = {
    f"affine.{name}" for name in ("apply", "min", "max", "delinearize_index", "linearize_index", "yield")
}


def may_reach_affine_operand(uses: Iterable[Use]) -> bool:
    """Return whether one of `uses`, or an `index` computed from it, may be a dimension or symbol operand."""
    worklist, visited_ops = list(uses), set()
    for user, operand_index in worklist:
        if user.operands[operand_index].type is not index and user.name not in ("tensor.dim", "memref.dim"):
            continue
        if user.dialect == "affine" and user.name not in _UNCONSTRAINED_OPS:
            return True
        if not user.regions and user not in visited_ops:
            visited_ops.add(user)
            worklist += [use for result in user.results if result.type is index for use in result.uses]
            if len(visited_ops) > MAX_FOLLOWED_INDEX_USES:
                return True
    return False
