"""Replaces values by the results of a new call."""

from collections.abc import Sequence

from pyopt.dialects.func import CallOp, FuncOp
from pyopt.ir import Op, TransformError, Value
from pyopt.ir.dominance import properly_dominates
from pyopt.ir.symbols import get_nearest_symbol_table
from pyopt.ir.traits import TERMINATOR
from pyopt.rewrite import Rewriter


def insert_call(
    function: FuncOp,
    inputs: Sequence[Value],
    outputs: Sequence[Value],
    anchor: Op,
    after: bool,
    rewriter: Rewriter,
) -> CallOp:
    """Return a new call of `function` on `inputs`, before or `after` `anchor`, that replaces `outputs`.

    %y = math.absf %x  "use"(%y)    ->    %y = math.absf %x  %z = call @f(%x)  "use"(%z)
    """
    signature = function.function_type
    for values, expected_types, value_label in (
        (inputs, signature.inputs, "inputs"),
        (outputs, signature.results, "outputs"),
    ):
        if (actual_types := [value.type for value in values]) != list(expected_types):
            expected, actual = [
                ", ".join(map(str, type_list)) for type_list in (expected_types, actual_types)
            ]
            raise TransformError(
                f"expected {value_label} of types ({expected}), but got ({actual})", function.location
            )
    if len(set(outputs)) != len(outputs):
        raise TransformError(
            f"expected {len(outputs)} distinct outputs, but got {len(set(outputs))}", function.location
        )
    if anchor.parent is None or get_nearest_symbol_table(anchor.parent) is not function.parent:
        raise TransformError(
            "expected the insertion point to be in the function's module"
            f", but got '{anchor.name}' outside the module of @{function.sym_name}",
            anchor.location,
        )
    if after and anchor.traits & TERMINATOR:
        raise TransformError(
            f"expected a non-terminator op to insert the call after, but got '{anchor.name}'", anchor.location
        )
    builder = rewriter.after(anchor) if after else rewriter.before(anchor)
    call = builder.insert(CallOp(inputs, callee=function.sym_name, outputs=signature.results))
    if not all(properly_dominates(value, call) for value in inputs) or not all(
        user is call or properly_dominates(result, user)
        for output, result in zip(outputs, call.results)
        for user in output.users
    ):
        rewriter.erase(call)
        message = "expected the insertion point to follow all inputs and to dominate all users of the outputs"
        raise TransformError(message, anchor.location)
    for output, result in zip(outputs, call.results):
        rewriter.replace_uses(output, result, lambda user: user is not call)
    return call
