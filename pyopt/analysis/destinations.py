"""Traces a tensor backward through casts, destination-style ops and loops that preserve its shape."""

from pyopt.interfaces.control_flow import LoopLikeOpInterface
from pyopt.interfaces.destination_style import get_tied_init
from pyopt.interfaces.shapes import ShapeCastOpInterface
from pyopt.ir import Op, Value

MAX_CARRIED_UPDATES = 256
"""Updates of a tensor in the body of a loop that are followed to show that the loop keeps its shape."""


def get_iter_arg_owner(value: Value) -> Op | None:
    """Return the loop of which `value` is an iter arg or the final value of one, or `None`."""
    loop = LoopLikeOpInterface.get(value.op or value.block.parent)
    return loop.op if loop and loop.get_iter_arg_index(value) is not None else None


def preserves_iter_arg_shape(loop: Op, iter_arg_index: int) -> bool:
    """Return whether every iteration of `loop` preserves the shape of iter arg `iter_arg_index`."""
    if (model := LoopLikeOpInterface.get(loop)) is None:
        return False
    if (yield_op := model.get_yield_op()) is None:
        return model.has_shared_outputs()
    value: Value | None = yield_op.operands[iter_arg_index]
    for _ in range(MAX_CARRIED_UPDATES):
        if value is None or value.op is None or value.op.block is not yield_op.block:
            break
        value = get_same_shape_source(value)
    return value is model.get_iter_args()[iter_arg_index]


def get_same_shape_source(value: Value) -> Value | None:
    """Return the cast source or init that has the same run-time shape as `value`, or `None`."""
    if cast := ShapeCastOpInterface.get(value.op):
        return cast.get_source()
    loop = LoopLikeOpInterface.get(value.op or value.block.parent)
    if loop and (iter_arg_index := loop.get_iter_arg_index(value)) is not None:
        return loop.get_inits()[iter_arg_index] if preserves_iter_arg_shape(loop.op, iter_arg_index) else None
    return get_tied_init(value)
