"""Bounds the stack usage of loops: once they are branches, an alloca lives until the function returns."""

from pyopt.dialects import func, scf
from pyopt.dialects.function_like import FunctionLike
from pyopt.ir import Op
from pyopt.ir.symbols import SymbolTableCollection
from pyopt.rewrite import Rewriter
from pyopt.transforms.memref.allocas import (
    MAX_MERGED_STACK_BYTES,
    allocates_on_stack,
    can_escape,
    estimate_bytes,
    find_allocas,
    scope_allocas,
)
lazy from pyopt.dialects import llvm


def bound_stack_usage(root: Op, rewriter: Rewriter) -> None:
    """Make the stack usage of each `scf.for` and `scf.while` under `root` independent of its trip count.

    A small static alloca moves to the function's entry block, where LLVM can promote it to registers. Any
    other is freed at the end of each iteration.
    """
    symbols = SymbolTableCollection()
    remaining_bytes: dict[Op, float] = {}
    for loop in _find_loops_with_allocas(root):
        for region in loop.regions:
            for alloca in find_allocas(region):
                function = next(ancestor for ancestor in alloca.iter_ancestors() if ancestor.dialect != "scf")
                if not isinstance(function, FunctionLike):
                    continue
                if function not in remaining_bytes:
                    remaining_bytes[function] = (
                        0 if _may_recurse(function, symbols) else MAX_MERGED_STACK_BYTES
                    )
                size = estimate_bytes(alloca)
                if size <= remaining_bytes[function] and not can_escape(alloca, region):
                    remaining_bytes[function] -= size
                    rewriter.at_start(function.body.entry).move_to_insertion_point(alloca)
            scope_allocas(region, rewriter)


def _find_loops_with_allocas(root: Op) -> list[Op]:
    """Return the `scf.for` and `scf.while` ops under `root` that contain an alloca, innermost first."""
    ops = root.walk_materialized_post_order()
    ancestors: set[Op | None] = set()
    for op in ops:
        if op in ancestors or allocates_on_stack(op):
            ancestors.add(op.parent)
    return [op for op in ops if op in ancestors and isinstance(op, scf.ForOp | scf.WhileOp)]


def _may_recurse(function: FunctionLike, symbols: SymbolTableCollection) -> bool:
    """Return whether `function` calls more than declarations. Recursion would multiply a larger frame."""
    for op in function.walk_materialized():
        if isinstance(op, func.CallOp):
            callee = symbols.lookup(op, op.callee)
            if not (isinstance(callee, FunctionLike) and callee.is_declaration):
                return True
        elif op.name in ("func.call_indirect", "llvm.call"):
            return True
    return False


def lower_alloca_scope(op: Op, rewriter: Rewriter) -> None:
    """Replace the `memref.alloca_scope` `op` by its body, between a stack save and a stack restore."""
    op_rewriter = rewriter.before(op)
    stack_pointer = op_rewriter.value(llvm.StackSaveOp(result=llvm.pointer))
    results = op_rewriter.inline_body(op.regions[0].entry)
    op_rewriter.insert(llvm.StackRestoreOp(stack_pointer))
    op_rewriter.replace(op, results)
