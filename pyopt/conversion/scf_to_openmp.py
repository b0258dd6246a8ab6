"""Converts `scf.parallel` to OpenMP's work-sharing loops."""

from pyopt.analysis.reductions import Combiner, match_accumulation
from pyopt.dialects import llvm, omp, scf
from pyopt.ir import (
    Block,
    FloatType,
    IntegerAttr,
    IntegerType,
    Op,
    Region,
    TransformError,
    Type,
    Value,
    i32,
    i64,
)
from pyopt.ir.effects import has_only_read_effects
from pyopt.ir.symbols import get_nearest_symbol_table
from pyopt.rewrite import Rewriter
from pyopt.transforms.memref.allocas import scope_allocas
from pyopt.transforms.utils.symbols import generate_symbol_name

_SAME_THREAD_PARENTS = (
    "scf.for",
    "scf.while",
    "scf.if",
    "scf.index_switch",
    "scf.execute_region",
    "affine.for",
    "affine.if",
    "memref.alloca_scope",
    "omp.loop_nest",
    "omp.wsloop",
)
"""The ops whose regions a thread runs sequentially, so that their iterations can share a stack slot."""


def convert_scf_to_openmp(root: Op, rewriter: Rewriter, thread_count: int = 0) -> None:
    """Convert each `scf.parallel` under `root`, or raise `TransformError` before any edit.

        scf.parallel (%i) = (%a) to (%b) step (%s) { body }
            ->    omp.parallel { omp.wsloop { omp.loop_nest (%i) : index = (%a) to (%b) step (%s) { body } } }

    A reduction accumulates in a stack slot. A `thread_count` of 0 lets the OpenMP runtime choose.
    """
    loops = [op for op in root.walk_materialized() if isinstance(op, scf.ParallelOp)]
    combiners = [[_match_reduction(region) for region in loop.body.terminator.regions] for loop in loops]
    for loop, loop_combiners in zip(loops, combiners):
        _convert_loop(loop, loop_combiners, thread_count, rewriter.before(loop))


def _match_reduction(region: Region) -> Combiner:
    accumulator, element = region.entry.arguments
    terminator = region.entry.terminator
    if not isinstance(accumulator.type, IntegerType | FloatType):
        raise TransformError(
            f"expected a reduction of integers or floats, but got {accumulator.type}", terminator.location
        )
    for op in region.entry.ops:
        if op is not terminator and not has_only_read_effects(op):
            raise TransformError(
                f"expected a reduction without side effects, but got '{op.name}'", op.location
            )
    combiner = match_accumulation(accumulator, terminator.operands[0])
    if combiner is None or combiner.element is not element:
        raise TransformError(
            "expected a reduction with a neutral element, such as a sum, a product or a maximum",
            terminator.location,
        )
    return combiner


def _convert_loop(
    loop: scf.ParallelOp, combiners: list[Combiner], thread_count: int, rewriter: Rewriter
) -> None:
    stack_slots = [_create_slot(loop, init, rewriter) for init in loop.init_vals]
    names = [
        _declare_reduction(loop, combiner, result.type, rewriter)
        for combiner, result in zip(combiners, loop.results)
    ]
    num_threads = _create_integer(thread_count, i32, rewriter) if thread_count else None
    parallel_op = rewriter.insert(omp.ParallelOp(num_threads=num_threads, region=Region(Block())))
    team_rewriter = rewriter.at_end(parallel_op.region.entry)
    wsloop = team_rewriter.insert(
        omp.WsloopOp(
            reduction_vars=stack_slots,
            reduction_syms=names or None,
            reduction_byref=[False] * len(stack_slots) or None,
            region=Region(Block([llvm.pointer] * len(stack_slots))),
        )
    )
    team_rewriter.insert(omp.TerminatorOp())
    reduce_op = loop.body.terminator
    body_rewriter = rewriter.before(reduce_op)
    for combiner, element, private_slot in zip(combiners, reduce_op.operands, wsloop.region.entry.arguments):
        accumulator = body_rewriter.value(llvm.LoadOp(private_slot, result=element.type))
        body_rewriter.insert(
            llvm.StoreOp(combiner.create_merge(body_rewriter, element, accumulator), private_slot)
        )
    body_rewriter.insert(omp.YieldOp([]))
    rewriter.erase(reduce_op)
    bounds = [*loop.lower_bounds, *loop.upper_bounds, *loop.steps]
    loop_nest = rewriter.at_end(wsloop.region.entry).insert(
        omp.LoopNestOp(bounds, collapse_num_loops=loop.rank)
    )
    rewriter.move_blocks(loop.region, loop_nest.region)
    scope_allocas(loop_nest.region, rewriter)
    rewriter.replace(
        loop,
        [
            rewriter.value(llvm.LoadOp(stack_slot, result=result.type))
            for stack_slot, result in zip(stack_slots, loop.results)
        ],
    )


def _create_integer(value: int, integer_type: Type, rewriter: Rewriter) -> Value:
    return rewriter.value(llvm.ConstantOp(value=IntegerAttr(value, integer_type), result=integer_type))


def _create_slot(loop: Op, init: Value, rewriter: Rewriter) -> Value:
    """Return a stack slot that holds `init`. It is allocated outside the sequential loops around `loop`."""
    outermost_loop = loop
    while outermost_loop.parent is not None and outermost_loop.parent.name in _SAME_THREAD_PARENTS:
        outermost_loop = outermost_loop.parent
    assert outermost_loop.block is not None and outermost_loop.block.region is not None
    entry_rewriter = rewriter.at_start(outermost_loop.block.region.entry)
    array_size = _create_integer(1, i64, entry_rewriter)
    stack_slot = entry_rewriter.value(llvm.AllocaOp(array_size, elem_type=init.type, result=llvm.pointer))
    rewriter.insert(llvm.StoreOp(init, stack_slot))
    return stack_slot


def _declare_reduction(loop: Op, combiner: Combiner, value_type: Type, rewriter: Rewriter) -> str:
    """Declare `combiner` on `value_type` in the symbol table around `loop`, and return its name."""
    module = get_nearest_symbol_table(loop)
    assert module is not None
    declaration = omp.DeclareReductionOp(
        sym_name=generate_symbol_name("__scf_reduction", module, rewriter),
        reduction_type=value_type,
        initializer=Region(Block([value_type])),
        combiner=Region(Block([value_type] * 2)),
    )
    rewriter.at_start(module.regions[0].entry).insert(declaration)
    init_rewriter = rewriter.at_end(declaration.initializer.entry)
    identity = init_rewriter.value(llvm.ConstantOp(value=combiner.identity, result=value_type))
    init_rewriter.insert(omp.YieldOp([identity]))
    combiner_rewriter = rewriter.at_end(declaration.combiner.entry)
    merged_value = combiner.create_merge(combiner_rewriter, *declaration.combiner.entry.arguments)
    combiner_rewriter.insert(omp.YieldOp([merged_value]))
    return declaration.sym_name
