"""Translates a chain of ops to one constant expression, where LLVM IR allows no instruction."""

from collections.abc import Callable
from typing import Any

from pyopt.backend.llvm_ir.literals import (
    format_aggregate,
    format_constant,
    format_symbol,
    format_type,
    get_members,
)
from pyopt.dialects import llvm
from pyopt.ir import PyoptError, Type, Value
from pyopt.limits import MAX_CONSTANT_EXPR_DEPTH

CONSTANT_TRANSLATIONS: dict[str, Callable[[Any], str]] = {
    "llvm.mlir.constant": lambda op: format_constant(op.value, op.result.type),
    "llvm.mlir.poison": lambda op: "poison",
    "llvm.mlir.undef": lambda op: "undef",
    "llvm.mlir.zero": lambda op: "zeroinitializer",
    "llvm.mlir.addressof": lambda op: format_symbol(op.global_name),
}
"""The ops that are no instructions: their literal replaces each use."""
_CASTS = ("llvm.addrspacecast", "llvm.bitcast", "llvm.inttoptr", "llvm.ptrtoint", "llvm.trunc")

_Insertion = tuple[tuple[int, ...], Value]
"""A position in an aggregate, and the value to store there."""


def format_constant_expr(value: Value, depth: int = 0) -> str:
    """Return the constant expression for `value`, an operand `depth` levels deep, without its type."""

    def format_operand(operand: Value | int) -> str:
        if isinstance(operand, int):
            return f"i32 {operand}"
        return f"{format_type(operand.type)} {format_constant_expr(operand, depth + 1)}"

    if depth > MAX_CONSTANT_EXPR_DEPTH:
        raise PyoptError(
            f"the constant expression nests deeper than the limit of {MAX_CONSTANT_EXPR_DEPTH}",
            value.location,
        )
    op = value.op
    if op is None:
        raise PyoptError("expected a constant, but got a block argument", value.location)
    if isinstance(op, llvm.InsertValueOp):
        return _format_insertions(value.type, [((), value)], "undef", depth)
    if op.name in CONSTANT_TRANSLATIONS:
        return CONSTANT_TRANSLATIONS[op.name](op)
    if isinstance(op, llvm.GEPOp):
        operands = ", ".join(map(format_operand, (op.base, *op.indices)))
        return f"getelementptr ({format_type(op.elem_type)}, {operands})"
    if op.name in _CASTS:
        return (
            f"{op.name.removeprefix('llvm.')} ({format_operand(op.operands[0])} to {format_type(value.type)})"
        )
    raise PyoptError(f"cannot translate '{op.name}' in a constant expression", op.location)


def _format_insertions(value_type: Type, insertions: list[_Insertion], default: str, depth: int) -> str:
    """Return the `value_type` constant that is `default` with `insertions`, which are last to first."""
    by_index: dict[int, list[_Insertion]] = {}
    worklist = insertions[::-1]
    while worklist:
        position, value = worklist.pop()
        if position:
            by_index.setdefault(position[0], []).append((position[1:], value))
        # `value` replaces the whole constant, so the earlier insertions are dead.
        elif isinstance(op := value.op, llvm.InsertValueOp):
            worklist = [((), op.container), (op.position, op.value)]
        elif not by_index:
            return format_constant_expr(value, depth)
        elif isinstance(op, llvm.UndefOp | llvm.PoisonOp | llvm.ZeroOp):
            default, worklist = format_constant_expr(value), []
        else:
            raise PyoptError(
                "expected undef, poison or zero as the base of insertions in a constant expression",
                value.location,
            )
    if not by_index:
        return default
    members = get_members(value_type) or ()
    literals = [
        _format_insertions(member_type, by_index.get(index, []), default, depth + 1)
        for index, member_type in enumerate(members)
    ]
    return format_aggregate(value_type, members, literals)
