"""Generates unique symbol names without scanning the symbol table for each name."""

from pyopt.ir import Op
from pyopt.ir.symbols import UniqueNameGenerator, get_symbol_name, get_symbols_by_name
from pyopt.rewrite import Listener, Rewriter


class _SymbolNameCache(Listener):
    """One name generator for each symbol table, which is updated as the IR changes."""

    def __init__(self) -> None:
        self.name_generators: dict[Op | None, UniqueNameGenerator] = {}

    def notify_op_inserted(self, op: Op) -> None:
        if op.parent in self.name_generators and (name := get_symbol_name(op)) is not None:
            self.name_generators[op.parent].reserve_name(name)

    notify_op_modified = notify_op_inserted

    def notify_op_erased(self, op: Op) -> None:
        self.name_generators.pop(op.parent, None)


def generate_symbol_name(base_name: str, symbol_table: Op, rewriter: Rewriter) -> str:
    """Reserve and return the first of `base_name`, `base_name_0`, ... that `symbol_table` does not define."""
    name_generators = rewriter.get_cached_analysis(_SymbolNameCache).name_generators
    if symbol_table not in name_generators:
        name_generators[symbol_table] = UniqueNameGenerator(get_symbols_by_name(symbol_table))
    return name_generators[symbol_table].generate_name(base_name)
