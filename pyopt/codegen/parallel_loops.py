"""Outlines parallel loops, so that the thread pool can run ranges of their iterations.

    scf.forall (%i, %j) in (%m, %n) { body(%x, %i, %j) }

becomes

    func.func private @parallel_body(%x, %begin, %end) attributes {pyopt.parallel_body} {
      // body, for the row-major iterations from %begin to %end
    }
    func.call @parallel_body(%x, %c0, %m_times_n)

That program is sequential. `dispatch_parallel_calls` later hands each such call to the pool.
"""

from collections.abc import Sequence

from pyopt.dialects import arith, func, llvm, memref, scf
from pyopt.dialects.loop_like import build_single_block_region
from pyopt.ir import (
    ComplexType,
    FloatType,
    FunctionType,
    IndexType,
    IntegerAttr,
    IntegerType,
    Op,
    Value,
    VectorType,
    i64,
    index,
    unit,
)
from pyopt.ir.symbols import get_nearest_symbol_table, get_symbols_by_name
from pyopt.ir.traits import CONSTANT
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.scf.forall import convert_forall_to_parallel
from pyopt.transforms.utils.symbols import generate_symbol_name

PARALLEL_BODY_ATTRIBUTE = "pyopt.parallel_body"
MAX_PARTIAL_RESULTS = 64
"""The number of parts of a reduction. It is independent of the thread count, and so is the result."""
_STORABLE_TYPES = IntegerType | IndexType | FloatType | ComplexType | VectorType


def outline_parallel_loops(module: Op, rewriter: Rewriter) -> None:
    """Outline each outermost `scf.forall` and `scf.parallel` on memrefs in `module`, unless it prints."""
    printing_ops = _find_printing_ops(module)
    worklist = module.get_materialized_ops()
    while worklist:
        op = worklist.pop()
        if op in printing_ops or not _is_outlinable(op):
            worklist += op.get_materialized_ops()
            continue
        loop = convert_forall_to_parallel(op, rewriter) if isinstance(op, scf.ForallOp) else op
        assert isinstance(loop, scf.ParallelOp)
        _outline_loop(loop, get_nearest_symbol_table(loop) or module, rewriter)


def _is_outlinable(op: Op) -> bool:
    if isinstance(op, scf.ForallOp):
        return not op.results and op.rank > 0
    return isinstance(op, scf.ParallelOp) and all(
        isinstance(result_type, _STORABLE_TYPES) for result_type in op.result_types
    )


def _find_printing_ops(module: Op) -> set[Op]:
    """Return the ops of `module` that print, directly, in a region or in a callee."""
    callers: dict[str | None, list[Op]] = {}
    worklist = []
    for op in module.walk_materialized():
        if isinstance(op, func.CallOp | llvm.CallOp):
            callers.setdefault(op.callee, []).append(op)
        is_declaration = isinstance(op, func.FuncOp | llvm.FuncOp) and op.is_declaration
        if op.name == "vector.print" or (is_declaration and "print" in op.properties["sym_name"]):
            worklist.append(op)
    printing_ops = set()
    while worklist:
        if (op := worklist.pop()) not in printing_ops and op.parent is not None:
            printing_ops.add(op)
            worklist += [op.parent, *callers.get(op.properties.get("sym_name", ""), ())]
    return printing_ops


def _create_binary(rewriter: Rewriter, op_class: type[Op], lhs: Value | int, rhs: Value | int) -> Value:
    operands = [get_or_create_index_value(rewriter, value) for value in (lhs, rhs)]
    return rewriter.create_or_fold(op_class(*operands))


def _create_loop(
    rewriter: Rewriter, begin: Value, end: Value, inits: Sequence[Value] = ()
) -> tuple[scf.ForOp, Rewriter]:
    """Return a new loop from `begin` to `end` of step 1, and a rewriter for its body."""
    loop = rewriter.insert(scf.ForOp.build(begin, end, get_or_create_index_value(rewriter, 1), inits))
    return loop, rewriter.before(loop.body.terminator)


def _outline_loop(loop: scf.ParallelOp, module: Op, rewriter: Rewriter) -> None:
    caller = rewriter.before(loop)
    trip_counts, iteration_count = [], get_or_create_index_value(caller, 1)
    for lower_bound, upper_bound, step in zip(loop.lower_bounds, loop.upper_bounds, loop.steps):
        # The span is unsigned: it may exceed the largest signed index.
        end = _create_binary(caller, arith.MaxSIOp, upper_bound, lower_bound)
        span = _create_binary(caller, arith.SubIOp, end, lower_bound)
        trip_counts.append(_create_binary(caller, arith.CeilDivUIOp, span, step))
        iteration_count = _create_binary(caller, arith.MulIOp, iteration_count, trip_counts[-1])

    function = func.FuncOp(
        sym_name=generate_symbol_name("parallel_body", module, rewriter),
        function_type=FunctionType([], []),
        sym_visibility="private",
        body=build_single_block_region(func.ReturnOp(), [index, index]),
        attributes={PARALLEL_BODY_ATTRIBUTE: unit},
        no_inline=True,
        location=loop.location,
    )
    rewriter.at_end(module.regions[0].entry).insert(function)
    body, (begin_index, end_index) = (
        rewriter.before(function.body.entry.terminator),
        function.body.entry.arguments,
    )
    buffers = [
        caller.value(memref.AllocOp.build([MAX_PARTIAL_RESULTS], result_type))
        for result_type in loop.result_types
    ]
    task_count = (
        _create_binary(caller, arith.MinSIOp, iteration_count, MAX_PARTIAL_RESULTS)
        if buffers
        else iteration_count
    )
    zero_index = get_or_create_index_value(caller, 0)
    if buffers:
        task_loop, body = _create_loop(body, begin_index, end_index)
        task_index = task_loop.induction_variable
        begin_index, end_index = [
            _create_binary(
                body,
                arith.DivUIOp,
                _create_binary(body, arith.MulIOp, boundary_index, iteration_count),
                task_count,
            )
            for boundary_index in (task_index, _create_binary(body, arith.AddIOp, task_index, 1))
        ]
    partial_results = _clone_iterations(loop, trip_counts, begin_index, end_index, body)
    for partial_result, buffer in zip(partial_results, buffers):
        body.insert(memref.StoreOp(partial_result, buffer, [task_index]))
    caller.insert(
        func.CallOp(
            [zero_index, task_count, *_capture_values(function, rewriter)],
            callee=function.sym_name,
            outputs=(),
        )
    )
    results: Sequence[Value] = ()
    if buffers:
        merge_loop, merge_rewriter = _create_loop(caller, zero_index, task_count, loop.inits)
        values = [
            merge_rewriter.value(memref.LoadOp(buffer, [merge_loop.induction_variable])) for buffer in buffers
        ]
        rewriter.set_operands(
            merge_loop.body.terminator, _combine(loop, merge_loop.iter_args, values, merge_rewriter)
        )
        results = merge_loop.results
        for buffer in buffers:
            caller.insert(memref.DeallocOp(buffer))
    rewriter.replace(loop, results)


def _combine(
    loop: scf.ParallelOp, accumulators: Sequence[Value], values: Sequence[Value], rewriter: Rewriter
) -> list[Value]:
    return [
        rewriter.clone_body(region.entry, dict(zip(region.entry.arguments, operands)))[0]
        for region, *operands in zip(loop.body.terminator.regions, accumulators, values)
    ]


def _clone_iterations(
    loop: scf.ParallelOp, trip_counts: Sequence[Value], begin: Value, end: Value, rewriter: Rewriter
) -> Sequence[Value]:
    """Run the row-major iterations `begin` to `end` of `loop`, and return their reduction without the inits.

    The last dimension gets a loop of its own, which has no division and can be vectorized.
    """
    positions, row_loop, start_index = [], None, begin
    if loop.rank > 1:
        row_length = _create_binary(rewriter, arith.MaxSIOp, trip_counts[-1], 1)
        padded_end = _create_binary(
            rewriter, arith.AddIOp, end, _create_binary(rewriter, arith.SubIOp, row_length, 1)
        )
        first_row, end_row = [
            _create_binary(rewriter, arith.DivUIOp, i, row_length) for i in (begin, padded_end)
        ]
        row_loop, rewriter = _create_loop(rewriter, first_row, end_row, loop.inits)
        row_index = row_loop.induction_variable
        row_start = _create_binary(rewriter, arith.MulIOp, row_index, row_length)
        start_index, end = [_create_binary(rewriter, arith.SubIOp, i, row_start) for i in (begin, end)]
        begin = _create_binary(rewriter, arith.MaxSIOp, start_index, 0)
        end = _create_binary(rewriter, arith.MinSIOp, end, row_length)
        for trip_count in reversed(trip_counts[1:-1]):
            positions.append(_create_binary(rewriter, arith.RemUIOp, row_index, trip_count))
            row_index = _create_binary(rewriter, arith.DivUIOp, row_index, trip_count)
        positions.append(row_index)
    inner_loop, rewriter = _create_loop(rewriter, begin, end, row_loop.iter_args if row_loop else loop.inits)
    positions = [*reversed(positions), inner_loop.induction_variable]
    indices = [
        _create_binary(
            rewriter, arith.AddIOp, _create_binary(rewriter, arith.MulIOp, position, step), lower_bound
        )
        for position, step, lower_bound in zip(positions, loop.steps, loop.lower_bounds)
    ]
    values = rewriter.clone_body(loop.body, dict(zip(loop.induction_variables, indices)))
    if values:
        # A reduction has no known neutral element, so its first value replaces the accumulator.
        is_first = rewriter.value(arith.CmpIOp(inner_loop.induction_variable, start_index, predicate="eq"))
        if_op = rewriter.insert(scf.IfOp.build(is_first, loop.result_types))
        on_first, on_later = [rewriter.at_end(region.entry) for region in if_op.regions]
        on_first.insert(scf.YieldOp(values))
        on_later.insert(scf.YieldOp(_combine(loop, inner_loop.iter_args, values, on_later)))
        rewriter.set_operands(inner_loop.body.terminator, if_op.results)
    if row_loop:
        rewriter.set_operands(row_loop.body.terminator, inner_loop.results)
    return (row_loop or inner_loop).results


def _capture_values(function: func.FuncOp, rewriter: Rewriter) -> list[Value]:
    """Add an argument to `function` for each outside value that it uses, and return those values.

    Constants are cloned instead, so that they stay constant.
    """
    entry_block, captures, mapping = function.body.entry, [], {}
    for value in function.body.get_used_values_defined_above():
        if value.op and value.op.traits & CONSTANT:
            mapping[value] = rewriter.at_start(entry_block).clone(value.op).results[0]
        else:
            captures.append(value)
            mapping[value] = entry_block.add_argument(value.type, function.location)
    for op in function.body.walk_materialized():
        if any(value in mapping for value in op.operands):
            rewriter.set_operands(op, [mapping.get(value, value) for value in op.operands])
    rewriter.update(function, function_type=FunctionType(entry_block.argument_types, []))
    return captures


def dispatch_parallel_calls(module: Op, rewriter: Rewriter) -> bool:
    """In the LLVM dialect, replace each call of an outlined body with one of `pyopt_parallel_for`.

    The captured values are passed in a struct on the stack. Return whether there was such a call.
    """
    body_names = {
        name for name, op in get_symbols_by_name(module).items() if PARALLEL_BODY_ATTRIBUTE in op.attributes
    }
    call_ops = [op for op in module.find_ops(llvm.CallOp) if op.callee in body_names] if body_names else []
    module_end, pointer = rewriter.at_end(module.regions[0].entry), llvm.pointer
    for call in call_ops:
        _, task_count, *captures = call.operands
        struct_type = llvm.StructType([value.type for value in captures])
        trampoline = llvm.FuncOp(
            sym_name=generate_symbol_name(f"{call.callee}_range", module, rewriter),
            function_type=FunctionType([pointer, i64, i64], []),
            body=build_single_block_region(llvm.ReturnOp(), [pointer, i64, i64]),
        )
        body = rewriter.at_start(module_end.insert(trampoline).body.entry)
        address, *arguments = trampoline.body.entry.arguments
        caller, function = rewriter.before(call), call.parent
        assert isinstance(function, llvm.FuncOp)
        prologue = rewriter.at_start(function.body.entry)
        one_constant = prologue.value(llvm.ConstantOp(value=IntegerAttr(1), result=i64))
        stack_slot = prologue.value(llvm.AllocaOp(one_constant, elem_type=struct_type, result=pointer))
        for position, value in enumerate(captures):
            caller.insert(
                llvm.StoreOp(value, caller.value(llvm.GEPOp.build(stack_slot, struct_type, 0, position)))
            )
            member_address = body.value(llvm.GEPOp.build(address, struct_type, 0, position))
            arguments.append(body.value(llvm.LoadOp(member_address, result=value.type)))
        body.insert(llvm.CallOp(arguments, callee=call.callee, outputs=()))
        callee = caller.value(llvm.AddressOfOp(global_name=trampoline.sym_name, result=pointer))
        rewriter.before(call).replace_with(
            call, llvm.CallOp([callee, stack_slot, task_count], callee="pyopt_parallel_for", outputs=())
        )
    if call_ops:
        signature = FunctionType([pointer, pointer, i64], [])
        module_end.insert(llvm.FuncOp(sym_name="pyopt_parallel_for", function_type=signature))
    return bool(call_ops)
