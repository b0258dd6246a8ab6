"""Drops function results that are equivalent to arguments."""

from pyopt.dialects import func, memref
from pyopt.dialects.indexing_utils import drop_indices
from pyopt.ir import MemRefType, Op, UnrankedMemRefType, Value
from pyopt.ir.symbols import get_symbol_visibility
from pyopt.rewrite import Rewriter
from pyopt.transforms.utils.shapes import create_cast_if_needed
lazy from pyopt.transforms.func.signatures import find_function_users, select_results


def drop_equivalent_results(module: Op, rewriter: Rewriter, *, include_public: bool = False) -> bool:
    """Drop the function results in `module` that are arguments, and return whether there were any.

    Public functions are changed only with `include_public`.

        func.func private @f(%m: memref<4xf32>) -> memref<4xf32> { return %m : memref<4xf32> }

    becomes

        func.func private @f(%m: memref<4xf32>) { return }
    """
    users = find_function_users(module)
    worklist = [
        op for op in module.find_ops(func.FuncOp) if (include_public or get_symbol_visibility(op) != "public")
    ]
    candidates, has_dropped = set(worklist), False
    while worklist:
        function = worklist.pop()
        calls = users.get(function, [])
        if all(isinstance(call, func.CallOp) for call in calls) and _drop_function_results(
            function, calls, rewriter
        ):
            has_dropped = True
            callers = [call.get_parent_of_type(func.FuncOp) for call in calls]
            worklist += [caller for caller in callers if caller is not None and caller in candidates]
    return has_dropped


def _find_returned_argument(function: func.FuncOp, values: tuple[Value, ...]) -> Value | None:
    sources = set()
    for value in values:
        while isinstance(value.op, memref.CastOp):
            value = value.op.source
        sources.add(value)
    source = sources.pop()
    is_argument = source.op is None and source.block is function.body.entry
    return (
        source
        if is_argument and not sources and isinstance(source.type, MemRefType | UnrankedMemRefType)
        else None
    )


def _drop_function_results(function: func.FuncOp, calls: list[Op], rewriter: Rewriter) -> bool:
    return_ops = function.returns
    arguments = [
        _find_returned_argument(function, values)
        for values in zip(*[return_op.operands for return_op in return_ops])
    ]
    dropped_results = {
        result_index: argument.index
        for result_index, argument in enumerate(arguments)
        if argument is not None
    }
    if not dropped_results:
        return False
    for call in calls:
        for result_index, argument_index in dropped_results.items():
            result = call.results[result_index]
            rewriter.replace_uses(
                result,
                create_cast_if_needed(rewriter.before(call), call.operands[argument_index], result.type),
            )

    select_results(function, calls, drop_indices(range(len(arguments)), dropped_results), rewriter)
    return True
