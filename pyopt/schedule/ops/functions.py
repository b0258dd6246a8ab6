"""Adapters of the transform ops on functions."""

from pyopt.dialects.func import CallOp, FuncOp
from pyopt.dialects.transform import functions as transform_ops
from pyopt.ir import Op, TransformError
from pyopt.ir.symbols import SymbolTableCollection
from pyopt.schedule import TransformResults, TransformState, applies
from pyopt.transforms.func.call_insertion import insert_call
from pyopt.transforms.func.signatures import deduplicate_arguments, find_function_users, permute_signature


def _lookup_function(scope: Op, name: str) -> FuncOp:
    if not isinstance(function := SymbolTableCollection().lookup(scope, name), FuncOp):
        raise TransformError(f"expected the symbol {name!r} to refer to a 'func.func'", scope.location)
    return function


def _collect_calls(function: FuncOp) -> list[Op]:
    """Return the calls of `function`. Raise `TransformError` if a `func.constant` references it."""
    assert function.parent is not None
    users = find_function_users(function.parent).get(function, [])
    for user in users:
        if not isinstance(user, CallOp):
            raise TransformError(f"expected only calls of the function, but got '{user.name}'", user.location)
    return users


@applies(transform_ops.ReplaceFuncSignatureOp)
def _apply_replace_signature(
    transform_op: transform_ops.ReplaceFuncSignatureOp, state: TransformState
) -> TransformResults:
    module = state.get_single_op(transform_op.module)
    function = _lookup_function(module, transform_op.function_name)
    call_ops = _collect_calls(function)
    permutations = (transform_op.args_interchange, transform_op.results_interchange)
    if (
        call_ops
        and not transform_op.adjust_func_calls
        and any(list(permutation) != sorted(permutation) for permutation in permutations)
    ):
        raise TransformError(
            f"expected 'adjust_func_calls', because the function has calls: {len(call_ops)} found",
            call_ops[0].location,
        )
    permute_signature(function, call_ops, *permutations, state.rewriter)
    return module, function


@applies(transform_ops.DeduplicateFuncArgsOp)
def _apply_deduplicate_arguments(
    transform_op: transform_ops.DeduplicateFuncArgsOp, state: TransformState
) -> TransformResults:
    module = state.get_single_op(transform_op.module)
    function = _lookup_function(module, transform_op.function_name)
    deduplicate_arguments(function, _collect_calls(function), state.rewriter)
    return module, function


@applies(transform_ops.CastAndCallOp)
def _apply_cast_and_call(
    transform_op: transform_ops.CastAndCallOp, state: TransformState
) -> TransformResults:
    anchor = state.get_single_op(transform_op.insertion_point, "the insertion point")
    if transform_op.function is None:
        function: Op = _lookup_function(anchor, transform_op.function_name or "")
    else:
        function = state.get_single_op(transform_op.function, "the function handle")
    if not isinstance(function, FuncOp):
        raise TransformError(
            f"expected the function to be 'func.func', but got '{function.name}'", function.location
        )
    inputs, outputs = [
        state.get_values(handle) if handle else [] for handle in (transform_op.inputs, transform_op.outputs)
    ]
    return insert_call(function, inputs, outputs, anchor, transform_op.insert_after, state.rewriter)
