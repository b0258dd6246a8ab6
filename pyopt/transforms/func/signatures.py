"""Permutes, drops and merges the arguments and results of a function, together with its calls."""

from collections.abc import Sequence

from pyopt.dialects.func import FuncOp
from pyopt.dialects.indexing_utils import is_permutation
from pyopt.ir import FunctionType, Op, TransformError, Value
from pyopt.ir.diagnostics import format_count
from pyopt.ir.symbols import SymbolTableCollection, iter_symbol_references
from pyopt.rewrite import Rewriter


def find_function_users(module: Op) -> dict[Op | None, list[Op]]:
    """Return the calls and other func ops in `module` that reference each function."""
    symbols = SymbolTableCollection()
    users: dict[Op | None, list[Op]] = {}
    for op in module.walk_materialized():
        for reference in iter_symbol_references(op) if op.dialect == "func" else ():
            users.setdefault(symbols.lookup(op, reference), []).append(op)
    return users


def _select_values[ValueT: Value](values: list[ValueT], indices: Sequence[int]) -> None:
    values[:] = [values[i] for i in indices]
    for new_index, value in enumerate(values):
        value.index = new_index


def _select_attributes(ops: Sequence[Op], field: str, indices: Sequence[int], rewriter: Rewriter) -> None:
    for op in ops:
        if dictionary_attrs := op.properties.get(field):
            selected_attrs = tuple(dictionary_attrs[i] for i in indices if i < len(dictionary_attrs))
            rewriter.update(
                op,
                **{
                    field: selected_attrs
                    if any(dictionary_attr.entries for dictionary_attr in selected_attrs)
                    else None
                },
            )


def select_arguments(
    function: FuncOp, calls: Sequence[Op], indices: Sequence[int], rewriter: Rewriter
) -> None:
    """Keep the arguments at `indices`, in that order, in `function` and `calls`. The others must be dead."""
    inputs, results = function.function_type.inputs, function.function_type.results
    if not function.is_declaration:
        _select_values(function.body.entry.arguments, indices)
    for call in calls:
        rewriter.set_operands(call, [call.operands[i] for i in indices])
    _select_attributes([function, *calls], "arg_attrs", indices, rewriter)
    rewriter.update(function, function_type=FunctionType([inputs[i] for i in indices], results))


def select_results(
    function: FuncOp, call_ops: Sequence[Op], indices: Sequence[int], rewriter: Rewriter
) -> None:
    """Keep the results at `indices`, in that order, in `function` and `call_ops`. The others must be dead."""
    inputs, results = function.function_type.inputs, function.function_type.results
    for return_op in function.returns:
        rewriter.set_operands(return_op, [return_op.operands[i] for i in indices])
    for call in call_ops:
        _select_values(call.results, indices)
        rewriter.notify_modified(call)
    _select_attributes([function, *call_ops], "res_attrs", indices, rewriter)
    rewriter.update(function, function_type=FunctionType(inputs, [results[i] for i in indices]))


def permute_signature(
    function: FuncOp,
    call_ops: Sequence[Op],
    argument_order: Sequence[int],
    result_order: Sequence[int],
    rewriter: Rewriter,
) -> None:
    """Move argument `argument_order[i]` and result `result_order[i]` to index `i`, also in `call_ops`.

    func.func @f(%a: i32, %b: f32)    ->    func.func @f(%b: f32, %a: i32)
    """
    signature = function.function_type
    for order, types, noun in (
        (argument_order, signature.inputs, "argument"),
        (result_order, signature.results, "result"),
    ):
        if len(order) != len(types) or not is_permutation(order):
            raise TransformError(
                f"expected a permutation of {format_count(len(types), noun)}, but got {list(order)}",
                function.location,
            )
    select_arguments(function, call_ops, argument_order, rewriter)
    select_results(function, call_ops, result_order, rewriter)


def deduplicate_arguments(function: FuncOp, call_ops: Sequence[Op], rewriter: Rewriter) -> None:
    """Merge the arguments of `function` to which its only call passes the same value.

    call @f(%a, %b, %a)    ->    call @f(%a, %b)
    """
    if function.is_declaration:
        raise TransformError(
            f"expected a function definition, but got a declaration: @{function.sym_name}", function.location
        )
    if len(call_ops) != 1:
        raise TransformError(f"expected 1 call of the function, but got {len(call_ops)}", function.location)
    operands, arguments = list(call_ops[0].operands), function.body.entry.arguments
    if len(set(operands)) == len(operands):
        raise TransformError(
            f"expected a call with a duplicate operand, but got {len(operands)} distinct operands",
            call_ops[0].location,
        )
    first_indices: dict[Value, int] = {}
    for argument, operand in zip(arguments, operands):
        if (first_index := first_indices.setdefault(operand, argument.index)) != argument.index:
            rewriter.replace_uses(argument, arguments[first_index])
    select_arguments(function, call_ops, list(first_indices.values()), rewriter)
