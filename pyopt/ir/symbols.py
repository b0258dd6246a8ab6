"""Symbols, symbol tables and symbol references."""

from collections.abc import Iterable, Iterator

from pyopt.ir.attributes import ArrayAttr, DictionaryAttr, StringAttr, SymbolRefAttr
from pyopt.ir.core import Op
from pyopt.ir.generic import get_all_attributes
from pyopt.ir.interning import Attribute
from pyopt.ir.properties import SYMBOL_NAME
from pyopt.ir.traits import SYMBOL_TABLE


def _get_string_attr(op: Op, key: str) -> str | None:
    attribute = op.attributes.get(key)
    return op.properties.get(key, attribute.value if isinstance(attribute, StringAttr) else None)


def get_symbol_name(op: Op) -> str | None:
    return _get_string_attr(op, "sym_name")


def get_symbol_visibility(op: Op) -> str:
    return _get_string_attr(op, "sym_visibility") or "public"


def get_nearest_symbol_table(op: Op) -> Op | None:
    """Return the innermost symbol table that is `op` or an ancestor of it, or `None`."""
    symbol_table: Op | None = op
    while symbol_table is not None and not symbol_table.traits & SYMBOL_TABLE:
        symbol_table = symbol_table.parent
    return symbol_table


def get_symbols_by_name(symbol_table: Op) -> dict[str, Op]:
    ops = [op for block in symbol_table.regions[0].blocks for op in block.ops]
    return {name: op for op in ops if (name := get_symbol_name(op)) is not None}


class SymbolTableCollection:
    """Cached symbol lookup. Create a new instance after adding a symbol, since misses are cached.

    Each table op keeps its name-to-symbol map between instances, and a hit is revalidated on use. A pass that
    runs on each of many functions therefore does not rescan their module each time.
    """

    def __init__(self) -> None:
        self._scanned_tables: set[Op] = set()

    def lookup(self, user: Op, reference: str | SymbolRefAttr) -> Op | None:
        """Return the op that `reference` resolves to from the symbol table nearest to `user`, or `None`."""
        symbol = get_nearest_symbol_table(user)
        for name in (reference,) if isinstance(reference, str) else reference.path:
            if symbol is None or not symbol.traits & SYMBOL_TABLE:
                return None
            symbol = self._lookup_in_table(symbol, name)
        return symbol

    def _lookup_in_table(self, table: Op, name: str) -> Op | None:
        cached_symbols: dict[str, Op] = vars(table).setdefault("_cached_symbols", {})
        symbol = cached_symbols.get(name)
        if symbol and symbol.parent is table and get_symbol_name(symbol) == name:
            return symbol
        if symbol is None and table in self._scanned_tables:
            return None
        self._scanned_tables.add(table)
        cached_symbols.clear()
        cached_symbols.update(get_symbols_by_name(table))
        return cached_symbols.get(name)


class UniqueNameGenerator:
    """Generates names that are neither in `used_names` nor generated before."""

    def __init__(self, used_names: Iterable[str]) -> None:
        self._used_names = set(used_names)
        self._next_suffixes: dict[str, int] = {}

    def generate_name(self, base: str) -> str:
        """Reserve and return the first unused name among `base`, `base_0`, `base_1` and so on."""
        name, suffix_number = base, self._next_suffixes.get(base, 0)
        while name in self._used_names:
            name, suffix_number = f"{base}_{suffix_number}", suffix_number + 1
        self._next_suffixes[base] = suffix_number
        self._used_names.add(name)
        return name

    def reserve_name(self, name: str) -> None:
        self._used_names.add(name)


def iter_symbol_references(op: Op) -> Iterator[SymbolRefAttr]:
    """Yield the symbol references in the attributes of `op`, excluding nested ops."""
    for field in op.declaration.properties:
        # Such a field is a string in the generic form, but it refers to a symbol.
        if field.codec is SYMBOL_NAME and field.key != "sym_name":
            yield SymbolRefAttr(op.properties[field.name])
    worklist: list[Attribute] = list(get_all_attributes(op).values())
    for attribute in worklist:
        if isinstance(attribute, SymbolRefAttr):
            yield attribute
        elif isinstance(attribute, ArrayAttr):
            worklist += attribute.elements
        elif isinstance(attribute, DictionaryAttr):
            worklist += attribute.entries.values()
