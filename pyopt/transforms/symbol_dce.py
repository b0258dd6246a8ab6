"""Erases the symbols that no externally visible symbol references."""

from collections.abc import Iterator

from pyopt.ir import Op, SymbolRefAttr, TransformError
from pyopt.ir.symbols import (
    SymbolTableCollection,
    get_symbol_name,
    get_symbol_visibility,
    iter_symbol_references,
)
from pyopt.ir.traits import SYMBOL, SYMBOL_TABLE, UNREGISTERED
from pyopt.rewrite import Rewriter


def eliminate_dead_symbols(table: Op, rewriter: Rewriter) -> None:
    """Erase the symbols in `table` and its nested tables that no externally visible symbol references."""
    if not table.traits & SYMBOL_TABLE:
        raise TransformError(f"expected a symbol table, but got '{table.name}'", table.location)
    symbols = SymbolTableCollection()
    live_symbols: set[Op] = set()
    is_hidden_table = {table: table.parent is None or not _is_symbol(table) or _is_private(table)}
    worklist = list(_get_live_roots(table, is_hidden_table[table]))
    while worklist:
        op = worklist.pop()
        if op in live_symbols or op.parent is None:
            continue
        live_symbols.add(op)
        if op.traits & SYMBOL_TABLE:
            is_hidden_table[op] = (
                is_hidden_table.get(op.parent, False) or not _is_symbol(op) or _is_private(op)
            )
            worklist += _get_live_roots(op, is_hidden_table[op])
        elif op.traits & UNREGISTERED and len(op.regions) == 1:
            raise TransformError(
                f"cannot find dead symbols: the unregistered op '{op.name}' may be a symbol table",
                op.location,
            )
        else:
            worklist += op.get_materialized_ops()
        for reference in iter_symbol_references(op):
            for length in range(len(reference.path), 0, -1):
                if target := symbols.lookup(op.parent, SymbolRefAttr(*reference.path[:length])):
                    worklist += [target] if table.contains(target) else []
    for op in [
        op for nested_op in is_hidden_table for op in nested_op.regions[0].entry.ops if op not in live_symbols
    ]:
        rewriter.erase(op)


def _is_symbol(op: Op) -> bool:
    return bool(op.traits & SYMBOL) and get_symbol_name(op) is not None


def _is_private(op: Op) -> bool:
    return get_symbol_visibility(op) == "private"


def _get_live_roots(symbol_table: Op, is_hidden: bool) -> Iterator[Op]:
    """Yield the ops of `symbol_table` that are live even if nothing in `symbol_table` references them."""
    for op in symbol_table.regions[0].entry.ops:
        if not _is_symbol(op) or get_symbol_visibility(op) == "public" or not (is_hidden or _is_private(op)):
            yield op
