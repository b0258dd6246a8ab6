"""Replaces elementwise ops with calls to scalar functions of the enclosing module."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import NamedTuple

from pyopt.dialects import func
from pyopt.ir import (
    ContainerType,
    FunctionType,
    Op,
    Region,
    TransformError,
    Type,
    UnitAttr,
    Value,
    VectorType,
)
from pyopt.ir.lazy_dict import LazyDict
from pyopt.ir.symbols import get_nearest_symbol_table, get_symbols_by_name
from pyopt.rewrite import Rewriter
lazy from pyopt.dialects import vector


class LibraryFunction(NamedTuple):
    """A function of the C math library."""

    name: str
    function_type: FunctionType


def can_unroll(op: Op) -> bool:
    """Return whether the result of `op` is a scalar or a vector of fixed size."""
    result_type = op.results[0].type
    if isinstance(result_type, VectorType):
        return not result_type.is_scalable
    return not isinstance(result_type, ContainerType)


def replace_elementwise(
    op: Op, compute: Callable[[list[Value], Rewriter], Value], rewriter: Rewriter
) -> None:
    """Replace `op` with `compute(scalar_operands, builder)`, applied to each element if it has vectors."""
    builder, result_type = rewriter.before(op), op.results[0].type
    if not isinstance(result_type, VectorType):
        rewriter.replace(op, [compute(list(op.operands), builder)])
        return
    elements = [
        compute(
            [builder.value(vector.ExtractOp(source=operand, position=position)) for operand in op.operands],
            builder,
        )
        for position in product(*map(range, result_type.static_shape))
    ]
    builder.replace_with(op, vector.FromElementsOp(elements=elements, result=result_type))


def create_call(name: str, arguments: Sequence[Value], result_type: Type, builder: Rewriter) -> Value:
    return builder.value(func.CallOp(callee=name, arguments=arguments, outputs=[result_type]))


def declare_library_functions(callers: Iterable[tuple[Op, LibraryFunction]], rewriter: Rewriter) -> None:
    """Declare the function of each of `callers` in its module, unless it is declared already.

    Raise `TransformError`, before any edit, if a function's name belongs to another symbol.
    """
    symbols: LazyDict[Op, dict[str, Op]] = LazyDict(get_symbols_by_name)
    missing_functions: dict[tuple[Op, str], FunctionType] = {}
    for op, (name, function_type) in callers:
        module = get_nearest_symbol_table(op)
        assert module is not None
        existing_symbol = symbols[module].get(name)
        if existing_symbol is None:
            missing_functions[module, name] = function_type
        elif not (
            isinstance(existing_symbol, func.FuncOp)
            and existing_symbol.is_declaration
            and existing_symbol.function_type is function_type
        ):
            raise TransformError(
                f"cannot convert '{op.name}' to a library call: expected the symbol '{name}' to be unused or "
                f"to declare a 'func.func' of type {function_type}; rename that symbol",
                op.location,
            )
    for (module, name), function_type in missing_functions.items():
        declaration = func.FuncOp(
            sym_name=name, function_type=function_type, sym_visibility="private", body=Region()
        )
        declaration.attributes["llvm.readnone"] = UnitAttr()
        rewriter.at_start(module.regions[0].blocks[0]).insert(declaration)
