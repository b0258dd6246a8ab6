"""Turns the memref results of functions into arguments that the caller allocates."""

from typing import NamedTuple

from pyopt.analysis.buffer_origins import BufferOrigins, is_heap_allocation
from pyopt.dialects import func, memref
from pyopt.dialects.indexing_utils import drop_indices
from pyopt.dialects.memref.layouts import has_identity_layout, try_get_strided_layout
from pyopt.ir import DictionaryAttr, FunctionType, MemRefType, Op, TransformError, UnitAttr, Value
from pyopt.ir.symbols import get_symbol_visibility
from pyopt.rewrite import Rewriter
from pyopt.transforms.bufferization.borrowed_results import find_uncopyable_results
from pyopt.transforms.utils.shapes import create_cast_if_needed
lazy from pyopt.transforms.func.signatures import find_function_users, select_results


class OutParamOptions(NamedTuple):
    """The options of `buffer-results-to-out-params`."""

    add_result_attribute: bool = False
    hoist_static_allocs: bool = False
    hoist_dynamic_allocs: bool = False
    modify_public_functions: bool = False


class _OutParam(NamedTuple):
    result_index: int
    buffer_type: MemRefType
    allocation: memref.AllocOp | None
    """The allocation in the callee that the new argument replaces."""
    size_arguments: list[int] | None
    """The indices of the arguments that are the dynamic sizes, or `None` if those are unknown."""
    freed_buffers: list[Value]
    """For each return op, the allocation that callers used to free. Empty if they do not free the result."""


def convert_results_to_out_params(module: Op, rewriter: Rewriter, options: OutParamOptions) -> None:
    """Replace the memref results of the functions defined in `module` by trailing arguments.

        func.func private @f() -> memref<4xf32> { ...; return %m }    %r = call @f()

    becomes

        func.func private @f(%out: memref<4xf32>) { ...; memref.copy %m, %out; return }
        %r = memref.alloc(); call @f(%r)

    A result that aliases an argument, a global or another result is kept if a caller may write either alias.
    """
    kept_results = find_uncopyable_results(module)
    users, origins = find_function_users(module), BufferOrigins(module)
    freed_origins = origins.collect_sources(
        [
            value
            for op in module.walk_materialized()
            for effect_kind, value in op.get_effects() or ()
            if effect_kind == "free" and value is not None
        ]
    )
    plans = {
        function: _plan_out_params(
            function, users.get(function, []), options, origins, freed_origins, kept_results
        )
        for function in module.get_materialized_ops()
        if isinstance(function, func.FuncOp)
        and not function.is_declaration
        and (options.modify_public_functions or get_symbol_visibility(function) != "public")
    }
    for function, out_params in plans.items():
        if not out_params:
            continue
        calls = users.get(function, [])
        _add_out_params(function, out_params, options, rewriter)
        for call in calls:
            _pass_out_params(call, out_params, rewriter.before(call))
        result_indices = range(len(function.function_type.results))
        dropped_indices = {out_param.result_index for out_param in out_params}
        select_results(function, calls, drop_indices(result_indices, dropped_indices), rewriter)


def _has_allocatable_layout(buffer_type: MemRefType) -> bool:
    layout = try_get_strided_layout(buffer_type)
    return has_identity_layout(buffer_type) or (
        layout is not None and all(layout_value is None for layout_value in (*layout.strides, layout.offset))
    )


def _find_hoistable_allocation(
    function: func.FuncOp, result_index: int, options: OutParamOptions
) -> memref.AllocOp | None:
    """Return the allocation that `function` always returns at `result_index`, if the caller can make it."""
    values = {return_op.operands[result_index] for return_op in function.returns}
    op = values.pop().op if len(values) == 1 else None
    entry_block = function.body.entry
    if not isinstance(op, memref.AllocOp) or op.symbol_operands:
        return None
    if op.block is not entry_block and op.block is not function.returns[0].block:
        return None
    if not op.dynamic_sizes:
        return op if options.hoist_static_allocs else None
    has_argument_sizes = all(size.op is None and size.block is entry_block for size in op.dynamic_sizes)
    return op if options.hoist_dynamic_allocs and has_argument_sizes else None


def _plan_out_params(
    function: func.FuncOp,
    users: list[Op],
    options: OutParamOptions,
    origins: BufferOrigins,
    freed_origins: set[Value],
    kept_results: set[tuple[Op, int]],
) -> list[_OutParam]:
    """Return an entry for each memref result of `function`, or raise if one of `users` cannot be updated.

    If a call's result is in `freed_origins`, `function` must free the buffer that it no longer returns.
    The results in `kept_results` get no entry.
    """
    out_params = []
    for result_index, result_type in enumerate(function.function_type.results):
        if not isinstance(result_type, MemRefType) or (function, result_index) in kept_results:
            continue
        problem = f"cannot make result #{result_index} of @{function.sym_name} an argument"
        if not _has_allocatable_layout(result_type):
            message = f"{problem}: expected an identity or fully dynamic layout, but got {result_type}"
            raise TransformError(message, function.location)
        allocation = _find_hoistable_allocation(function, result_index, options)
        sizes: list[int] | None = [] if result_type.is_static else None
        if allocation is not None:
            sizes = [size.index for size in allocation.dynamic_sizes]
        for user in users:
            if not isinstance(user, func.CallOp):
                raise TransformError(
                    f"{problem}: expected only calls of it, but got '{user.name}'", user.location
                )
            if sizes is None:
                raise TransformError(
                    f"{problem}: expected a result shape that the caller can compute, but got {result_type}",
                    user.location,
                )
        freed_buffers = []
        if allocation is None and any(call.results[result_index] in freed_origins for call in users):
            freed_buffers = [origins.get_base(op.operands[result_index]) for op in function.returns]
            if not all(map(is_heap_allocation, freed_buffers)):
                message = (
                    f"{problem}: a caller frees it, so expected a new buffer. Deallocate after this pass"
                )
                raise TransformError(message, function.location)
        out_params.append(_OutParam(result_index, result_type, allocation, sizes, freed_buffers))
    return out_params


def _add_out_params(
    function: func.FuncOp, out_params: list[_OutParam], options: OutParamOptions, rewriter: Rewriter
) -> None:
    signature = function.function_type
    argument_attributes = list(function.arg_attrs or [DictionaryAttr({})] * len(signature.inputs))
    return_ops = function.returns
    for out_param in out_params:
        entries = function.res_attrs[out_param.result_index].entries if function.res_attrs else {}
        if options.add_result_attribute:
            entries["bufferize.result"] = UnitAttr()
        argument_attributes.append(DictionaryAttr(entries))
        argument = function.body.entry.add_argument(out_param.buffer_type, function.location)
        # An allocation that is returned twice is replaced by the first argument.
        if out_param.allocation is not None and out_param.allocation.block is not None:
            rewriter.replace(out_param.allocation, [argument])
            continue
        for return_op in return_ops:
            rewriter.before(return_op).insert(
                memref.CopyOp(return_op.operands[out_param.result_index], argument)
            )
    freed_buffer_lists = [out_param.freed_buffers for out_param in out_params if out_param.freed_buffers]
    for return_op, *buffers in zip(return_ops, *freed_buffer_lists):
        for buffer in dict.fromkeys(buffers):
            if buffer.uses:  # Else an argument has replaced it.
                rewriter.before(return_op).insert(memref.DeallocOp(buffer))
    rewriter.update(
        function,
        function_type=FunctionType(function.body.entry.argument_types, signature.results),
        arg_attrs=tuple(argument_attributes)
        if any(attr_dict.items for attr_dict in argument_attributes)
        else None,
    )


def _pass_out_params(call: Op, out_params: list[_OutParam], rewriter: Rewriter) -> None:
    assert isinstance(call, func.CallOp)
    buffers = []
    for out_param in out_params:
        sizes = [call.operands[argument_index] for argument_index in out_param.size_arguments or ()]
        allocation = memref.AllocOp(sizes, [], result=out_param.buffer_type.with_layout(None))
        buffers.append(create_cast_if_needed(rewriter, rewriter.value(allocation), out_param.buffer_type))
        rewriter.replace_uses(call.results[out_param.result_index], buffers[-1])
    rewriter.update(
        call,
        arguments=[*call.operands, *buffers],
        arg_attrs=call.arg_attrs and (*call.arg_attrs, *[DictionaryAttr({})] * len(buffers)),
    )
