"""Finds the root of a chain of destination-style updates of a tensor, traversing each chain only once."""

from pyopt.analysis.destinations import get_iter_arg_owner, get_same_shape_source
from pyopt.dialects.loop_like import SequentialLoop
from pyopt.interfaces.destination_style import get_tied_init
from pyopt.ir import Op, Value
from pyopt.ir.dominance import is_defined_before
from pyopt.rewrite import Listener


def _get_updated_tensor(value: Value) -> Value | None:
    loop = get_iter_arg_owner(value) if value.op else None
    is_parallel = loop is not None and not isinstance(loop, SequentialLoop)
    return (get_same_shape_source if is_parallel else get_tied_init)(value)


def _dominates_user(value: Value, user: Op) -> bool:
    return (value.op is None or value.op.block is not None) and is_defined_before(value, user)


class DestinationRootCache(Listener):
    """A cached analysis. Rewrites preserve sizes, so a cached root is valid while it dominates the user."""

    def __init__(self) -> None:
        self._roots: dict[Value, Value] = {}

    def get_root(self, value: Value, user: Op) -> Value:
        """Return the first tensor in the chain of updates that defines `value`, an operand of `user`."""
        visited_values: dict[Value, None] = {}
        while value not in visited_values:
            cached_root = self._roots.get(value)
            predecessor = (
                cached_root
                if cached_root and _dominates_user(cached_root, user)
                else _get_updated_tensor(value)
            )
            if predecessor is None:
                break
            visited_values[value], value = None, predecessor
        self._roots.update(dict.fromkeys(visited_values, value))
        return value
