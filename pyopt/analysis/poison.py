"""Shows that a scalar is not poison."""

from pyopt.dialects.function_like import FunctionLike
from pyopt.dialects.loop_like import CountedLoop
from pyopt.ir import Op, Value

MAX_POISON_STEPS = 64
"""Definitions looked at to show that a value is not poison. Past it, the value may be poison."""

_SIZE_OPS = {"tensor.dim", "tensor.rank", "memref.dim", "memref.rank", "gpu.thread_id", "gpu.block_id"}
_AFFINE_OPS = {"affine.apply", "affine.min", "affine.max"}
_PARTIAL_OPS = {
    *[f"arith.{name}" for name in ("shli", "shrsi", "shrui", "fptosi", "fptoui")],
    *[f"index.{name}" for name in ("shl", "shrs", "shru")],
}
"""The ops that yield poison for some operands even without a flag."""


def may_be_poison(value: Value) -> bool:
    """Return whether `value` may be poison or uninitialized, assuming that function arguments are not."""
    worklist = [value]
    for current_value in worklist:
        if (op := current_value.op) is None:
            if not _is_argument_or_induction_variable(current_value):
                return True
        elif op.name not in _SIZE_OPS:
            if _may_create_poison(op) or len(worklist) > MAX_POISON_STEPS:
                return True
            worklist += [operand for operand in dict.fromkeys(op.operands) if operand not in worklist]
    return False


def _is_argument_or_induction_variable(argument: Value) -> bool:
    owner = argument.block.parent
    if isinstance(owner, FunctionLike):
        return argument.block is owner.body.entry
    return isinstance(owner, CountedLoop) and argument in owner.induction_variables


def _may_create_poison(op: Op) -> bool:
    if op.dialect not in ("arith", "index"):
        return op.name not in _AFFINE_OPS
    properties = op.properties
    return bool(
        op.name in _PARTIAL_OPS
        or properties.get("overflow_flags")
        or properties.get("is_exact")
        or {"nnan", "ninf"} & set(properties.get("fastmath") or ())
    )
