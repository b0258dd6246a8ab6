"""The calls of annotated functions: an index of the callees, and inlining for propagation."""

from pyopt.dialects import shard
from pyopt.dialects.func import CallOp, FuncOp, ReturnOp
from pyopt.dialects.shard.signatures import get_callee_name, get_callers_in_module
from pyopt.ir import Op, TensorType
from pyopt.ir.symbols import SymbolTableCollection, get_nearest_symbol_table
from pyopt.rewrite import Listener, Rewriter

MAX_INLINED_OPS = 50_000
"""The number of ops that propagation inlines into one function. Further calls remain."""


class CallIndex(Listener):
    """Caches one caller of each function, and tracks the calls that a rewriter inserts."""

    def __init__(self) -> None:
        self._callers: dict[Op | None, dict[str, Op]] = {}
        """For each symbol table, a caller of each function name."""

    def notify_op_inserted(self, op: Op) -> None:
        if (name := get_callee_name(op)) is not None:
            for symbol_table in op.iter_ancestors():
                if symbol_table in self._callers:
                    self._callers[symbol_table][name] = op

    notify_op_modified = notify_op_inserted

    def is_called(self, function: FuncOp) -> bool:
        """Return whether an op in the symbol table of `function` calls it."""
        symbol_table, name = get_nearest_symbol_table(function), function.sym_name
        if symbol_table in self._callers:
            caller = self._callers[symbol_table].get(name)
            if caller is None or (caller.block is not None and get_callee_name(caller) == name):
                return caller is not None
        self._callers[symbol_table] = get_callers_in_module(function)
        return name in self._callers[symbol_table]


def inline_tensor_calls(clone: FuncOp, function: FuncOp, symbols: SymbolTableCollection) -> list[FuncOp]:
    """Inline the non-recursive calls on tensors in `clone`, a clone of `function`. Return the callees."""
    pending_calls: list[tuple[CallOp, tuple[Op, ...]]] = [
        (call, (function,)) for call in clone.find_ops(CallOp)
    ]
    rewriter, remaining_op_count = Rewriter(), MAX_INLINED_OPS
    op_counts: dict[FuncOp, int | None] = {}
    callees: dict[FuncOp, None] = {}
    for call, callers in pending_calls:
        callee = symbols.lookup(function, call.callee)
        if not isinstance(callee, FuncOp) or callee in callers or call.properties.get("no_inline"):
            continue
        if callee not in op_counts:
            op_counts[callee] = _count_inlinable_ops(callee)
        if (op_count := op_counts[callee]) is None or op_count > remaining_op_count:
            continue
        remaining_op_count -= op_count
        callees[callee], body = None, callee.body.clone().entry
        pending_calls += [
            (nested_call, (*callers, callee)) for op in body.ops for nested_call in op.find_ops(CallOp)
        ]
        rewriter.replace(call, rewriter.before(call).inline_body(body, call.operands))
    return list(callees)


def _count_inlinable_ops(callee: FuncOp) -> int | None:
    """Return the number of ops in `callee`, or `None` if it has no tensors or must remain a function."""
    signature_types = callee.function_type.inputs + callee.function_type.results
    if not any(isinstance(value_type, TensorType) for value_type in signature_types):
        return None
    if len(callee.body.blocks) != 1 or not isinstance(callee.body.entry.terminator, ReturnOp):
        return None
    ops = callee.walk_materialized()
    # Affine symbols and stack allocations depend on the enclosing function.
    is_inlinable = not callee.properties.get("no_inline") and not any(
        op.dialect in ("affine", "memref", "llvm") or isinstance(op, shard.CollectiveOp | shard.UpdateHaloOp)
        for op in ops
    )
    return len(ops) if is_inlinable else None
