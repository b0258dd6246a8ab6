"""Merges functions that differ only in their names."""

from collections.abc import Hashable

from pyopt.dialects import func
from pyopt.ir import Op
from pyopt.ir.generic import get_all_attributes
from pyopt.ir.symbols import SymbolTableCollection, iter_symbol_references
from pyopt.rewrite import Rewriter
from pyopt.transforms.cse import get_regions_key


def eliminate_duplicate_functions(root: Op, rewriter: Rewriter) -> None:
    """Replace each function definition in `root` by the first equivalent one of its symbol table.

    func.func @a() {...}  func.func @b() {...}  call @b()    ->    func.func @a() {...}  call @a()

    A duplicate is kept if an op other than `func.call` and `func.constant` references it.
    """
    representatives: dict[Hashable, func.FuncOp] = {}
    replacements: dict[Op | None, func.FuncOp] = {}
    for function in root.find_ops(func.FuncOp):
        if function.is_declaration:
            continue
        attributes = frozenset(
            named_attribute
            for named_attribute in get_all_attributes(function).items()
            if named_attribute[0] != "sym_name"
        )
        key = (function.parent, attributes, get_regions_key(function.regions))
        if (representative := representatives.setdefault(key, function)) is not function:
            replacements[function] = representative
    symbols = SymbolTableCollection()
    referenced_ops: set[Op | None] = set()
    for op in root.walk_materialized() if replacements else ():
        if isinstance(op, func.CallOp | func.ConstantOp):
            field = "callee" if isinstance(op, func.CallOp) else "function"
            if replacement := replacements.get(symbols.lookup(op, getattr(op, field))):
                rewriter.update(op, **{field: replacement.sym_name})
        referenced_ops.update(symbols.lookup(op, reference) for reference in iter_symbol_references(op))
    for duplicate in replacements:
        if duplicate is not None and duplicate not in referenced_ops:
            rewriter.erase(duplicate)
