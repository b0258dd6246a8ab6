"""Outlines a loop into a new function."""

from pyopt.dialects.func import CallOp, FuncOp, ReturnOp
from pyopt.dialects.loop_like import build_single_block_region
from pyopt.dialects.scf import ExecuteRegionOp, YieldOp
from pyopt.ir import FunctionType, Op, TransformError
from pyopt.ir.traits import CONSTANT, SYMBOL, SYMBOL_TABLE, TERMINATOR
from pyopt.rewrite import Rewriter
from pyopt.transforms.utils.symbols import generate_symbol_name
lazy from pyopt.transforms.utils.op_lists import remap_operands


def outline_loop(loop: Op, rewriter: Rewriter, name: str) -> tuple[FuncOp, CallOp]:
    """Move `loop` into a new function `name`, uniqued by a suffix. Return the function and its call.

        %r = scf.for ... { f(%x) }

    becomes

        func.func @name(%x, ...) { %r = scf.for ... { f(%x) }; return %r }
        %r = scf.execute_region { yield call @name(%x, ...) }
    """
    if len(loop.regions) != 1 or loop.traits & (TERMINATOR | SYMBOL):
        raise TransformError(
            f"expected a loop with one region to outline, but got '{loop.name}'", loop.location
        )
    parent_function = next(
        (op for op in loop.iter_ancestors() if op.parent and op.parent.traits & SYMBOL_TABLE), None
    )
    if parent_function is None or parent_function.parent is None:
        raise TransformError(f"expected '{loop.name}' to be nested in a function", loop.location)
    nested_ops = loop.walk_materialized_post_order()
    nested_op_set = set(nested_ops)
    captured_values = list(
        {value: None for op in nested_ops for value in op.operands if value.block.parent not in nested_op_set}
    )
    argument_types = [value.type for value in captured_values]
    function = FuncOp(
        sym_name=generate_symbol_name(name, parent_function.parent, rewriter),
        function_type=FunctionType(argument_types, loop.result_types),
        body=build_single_block_region(None, argument_types),
        location=loop.location,
    )
    body_builder = rewriter.at_end(rewriter.before(parent_function).insert(function).body.entry)
    wrapper_op = ExecuteRegionOp(outputs=loop.result_types, region=build_single_block_region(None))
    call_builder = rewriter.at_end(rewriter.before(loop).insert(wrapper_op).region.entry)
    call = call_builder.insert(CallOp(captured_values, callee=function.sym_name, outputs=loop.result_types))
    call_builder.insert(YieldOp(call.results))
    for old_result, new_result in zip(loop.results, wrapper_op.results):
        rewriter.replace_uses(old_result, new_result)
    # Constants are cloned, so that the loop's bounds and sizes stay static.
    value_mapping = {
        value: body_builder.clone(value.op).results[0]
        if value.op and value.op.traits & CONSTANT
        else argument
        for value, argument in zip(captured_values, function.body.entry.arguments)
    }
    remap_operands(nested_ops, value_mapping, rewriter)
    body_builder.move_to_insertion_point(loop)
    body_builder.insert(ReturnOp(loop.results))
    return function, call
