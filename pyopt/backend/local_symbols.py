"""Renames the functions and globals that a program defines, so that none has the name of a C symbol.

    func.func @sqrt    ->    func.func @sqrt.local

Otherwise, LLVM would fold a call of `@sqrt` as one of libm's function, and the calls that lowering creates,
such as those of `exp` or `free`, would resolve to the program's symbols.
"""

from typing import Any

from pyopt.dialects import llvm, memref
from pyopt.dialects.function_like import FunctionLike
from pyopt.dialects.global_like import GlobalLike
from pyopt.ir import ArrayAttr, DictionaryAttr, Op, SymbolRefAttr
from pyopt.ir.properties import SYMBOL_NAME, SYMBOL_REF
from pyopt.ir.symbols import get_symbols_by_name

LOCAL_SUFFIX = ".local"


def is_definition(op: Op) -> bool:
    """Return whether `op` is a function or a global that is not external."""
    match op:
        case FunctionLike():
            return not op.is_declaration
        case llvm.GlobalOp():
            return op.value is not None or bool(op.initializer.blocks) or op.linkage != "external"
        case memref.GlobalOp():
            return op.initial_value is not None
    return isinstance(op, GlobalLike)


def rename_definitions(module: Op) -> None:
    """Append `LOCAL_SUFFIX` to the name of each definition in `module`, and to each reference to it."""
    new_names = {
        name: name + LOCAL_SUFFIX for name, op in get_symbols_by_name(module).items() if is_definition(op)
    }

    def rename_references(value: Any) -> Any:
        match value:
            case SymbolRefAttr((name,)) if name in new_names:
                return SymbolRefAttr(new_names[name])
            case ArrayAttr(elements):
                return ArrayAttr(list(map(rename_references, elements)))
            case DictionaryAttr(items):
                return DictionaryAttr({key: rename_references(attribute) for key, attribute in items})
        return value

    for op in module.walk_materialized():
        for field in op.declaration.properties:
            value = op.properties.get(field.name)
            is_name = field.codec in (SYMBOL_NAME, SYMBOL_REF)
            new_value = new_names.get(value or "", value) if is_name else rename_references(value)
            if new_value is not value:
                op.set_fields(**{field.name: new_value})
        for key, attribute in op.attributes.items():
            op.attributes[key] = rename_references(attribute)
