"""Lowers the affine dialect to arith, scf and memref.

    %r = affine.apply affine_map<(d0) -> (d0 * 4 + 1)>(%i)

becomes

    %0 = arith.muli %i, %c4 overflow<nsw> : index
    %r = arith.addi %0, %c1 : index
"""

from collections.abc import Callable
from typing import Any

from pyopt.dialects import affine, arith, memref, scf
from pyopt.dialects.affine.dma import AffineDmaOp
from pyopt.dialects.atomic_kinds import get_combiner_mnemonic
from pyopt.ir import (
    Block,
    IntegerAttr,
    IntegerType,
    MemRefType,
    Op,
    Region,
    TransformError,
    VectorType,
    i1,
    index,
    registry,
)
from pyopt.ir.op_interface import OpTable
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.affine.expand_exprs import (
    AffineExprExpander,
    check_divisors,
    expand_affine_map,
    expand_and_reduce,
    expand_map_op,
)
lazy from pyopt.analysis.reductions import get_neutral_element
lazy from pyopt.dialects import vector
lazy from pyopt.dialects.affine.control import split_into_groups
lazy from pyopt.dialects.memref.layouts import try_get_strided_layout

_LOWERINGS: OpTable[Callable[[Any, Rewriter], None]] = OpTable(
    "lower-affine", "pyopt.conversion.{}_to_standard"
)


def lower_affine(root: Op, rewriter: Rewriter) -> None:
    """Lower the affine ops under `root`, or raise `TransformError` before any edit."""
    lowerings = [(op, lowering) for op in root.walk_materialized() if (lowering := _LOWERINGS[type(op)])]
    for op, _ in lowerings:
        _check_lowerable(op)
    for op, lowering in lowerings:
        if op.block is not None:
            lowering(op, rewriter.before(op))


def _check_lowerable(op: Op) -> None:
    check_divisors(op)
    if isinstance(op, (affine.AffineVectorLoadOp, affine.AffineVectorStoreOp)):
        _check_vector_access(op)
    if isinstance(op, affine.AffineParallelOp):
        _check_reductions(op)


def _check_reductions(op: affine.AffineParallelOp) -> None:
    if "assign" in op.reductions:
        raise TransformError("cannot lower the reduction 'assign', which has no neutral element", op.location)
    for result_type in op.result_types:
        if isinstance(result_type, IntegerType) and result_type is not IntegerType(result_type.width):
            raise TransformError(
                f"expected a reduction of signless integers or floats, but got {result_type}", op.location
            )


def _lower_load(op: affine.AffineLoadOp, rewriter: Rewriter) -> None:
    rewriter.replace_with(op, memref.LoadOp(op.memref, expand_affine_map(rewriter, op.map, op.indices)))


def _lower_store(op: affine.AffineStoreOp, rewriter: Rewriter) -> None:
    rewriter.replace_with(
        op, memref.StoreOp(op.value, op.memref, expand_affine_map(rewriter, op.map, op.indices))
    )


def _check_vector_access(op: affine.AffineVectorLoadOp | affine.AffineVectorStoreOp) -> None:
    """Raise `TransformError` unless `vector.load` and `vector.store` accept the types of `op`."""
    memref_type = op.memref.type_as(MemRefType)
    vector_type = (op.results or op.operands)[0].type_as(VectorType)
    layout = try_get_strided_layout(memref_type)
    is_contiguous = vector_type.element_count == 1 or (layout is not None and layout.strides[-1:] == (1,))
    if not is_contiguous or memref_type.rank < vector_type.rank:
        raise TransformError(
            f"expected 'memref' to have an innermost stride of 1 and at least the rank of {vector_type}, "
            f"but got {memref_type}",
            op.location,
        )


def _lower_vector_load(op: affine.AffineVectorLoadOp, rewriter: Rewriter) -> None:
    indices = expand_affine_map(rewriter, op.map, op.indices)
    rewriter.replace_with(op, vector.LoadOp(op.memref, indices, result=op.result.type))


def _lower_vector_store(op: affine.AffineVectorStoreOp, rewriter: Rewriter) -> None:
    indices = expand_affine_map(rewriter, op.map, op.indices)
    rewriter.replace_with(op, vector.StoreOp(op.value, op.memref, indices))


def _lower_prefetch(op: affine.AffinePrefetchOp, rewriter: Rewriter) -> None:
    prefetch_op = memref.PrefetchOp(
        op.memref,
        expand_affine_map(rewriter, op.map, op.indices),
        is_write=op.is_write,
        locality_hint=op.locality_hint,
        is_data_cache=op.is_data_cache,
    )
    rewriter.replace_with(op, prefetch_op)


def _lower_dma(op: AffineDmaOp, rewriter: Rewriter) -> None:
    accesses, (element_count, *strides) = op.split_operands()
    *endpoints, tag = (
        [access.memref, *expand_affine_map(rewriter, affine_map, access.indices)]
        for affine_map, access in zip(op.maps, accesses)
    )
    if endpoints:
        source, target = endpoints
        rewriter.replace_with(op, memref.DmaStartOp([*source, *target, element_count, *tag, *strides]))
    else:
        rewriter.replace_with(op, memref.DmaWaitOp(tag[0], tag[1:], element_count))


def _lower_yield(op: affine.AffineYieldOp, rewriter: Rewriter) -> None:
    rewriter.replace_with(op, scf.YieldOp(op.values))


def _lower_for(op: affine.AffineForOp, rewriter: Rewriter) -> None:
    lower_bound, upper_bound = (
        expand_and_reduce(rewriter, arith.MaxSIOp, *op.lower),
        expand_and_reduce(rewriter, arith.MinSIOp, *op.upper),
    )
    step = get_or_create_index_value(rewriter, op.step)
    rewriter.replace_with(
        op,
        scf.ForOp(
            lower_bound, upper_bound, step, op.inits, outputs=op.result_types, region=op.region.take_body()
        ),
    )


def _lower_if(op: affine.AffineIfOp, rewriter: Rewriter) -> None:
    expander = AffineExprExpander(rewriter, op.condition.dim_count, op.operands)
    zero_index = get_or_create_index_value(rewriter, 0)
    condition = None
    for expr, is_equality in op.condition.constraints:
        is_satisfied = rewriter.value(
            arith.CmpIOp(expander.expand(expr), zero_index, predicate="eq" if is_equality else "sge")
        )
        condition = (
            is_satisfied if condition is None else rewriter.value(arith.AndIOp(condition, is_satisfied))
        )
    then_region, else_region = map(Region.take_body, op.regions)
    condition = condition or rewriter.create_constant(IntegerAttr(1, i1), i1)
    rewriter.replace_with(
        op, scf.IfOp(condition, outputs=op.result_types, then_region=then_region, else_region=else_region)
    )


def _lower_parallel(op: affine.AffineParallelOp, rewriter: Rewriter) -> None:
    lower_bounds, upper_bounds = [], []
    (lower_map, lower_operands), (upper_map, upper_operands) = op.lower, op.upper
    lower_groups = split_into_groups(lower_map.results, op.lower_bounds_groups)
    for lower_exprs, upper_exprs in zip(
        lower_groups, split_into_groups(upper_map.results, op.upper_bounds_groups)
    ):
        lower_bounds.append(
            expand_and_reduce(rewriter, arith.MaxSIOp, lower_map.with_results(lower_exprs), lower_operands)
        )
        upper_bounds.append(
            expand_and_reduce(rewriter, arith.MinSIOp, upper_map.with_results(upper_exprs), upper_operands)
        )
    steps = [get_or_create_index_value(rewriter, step) for step in op.steps]
    if not steps:
        # An `scf.parallel` needs an induction variable, so add one with a single value.
        lower_bounds, upper_bounds, steps = (
            [get_or_create_index_value(rewriter, value)] for value in (0, 1, 1)
        )
        op.body.add_argument(index, op.location)
    inits, reductions = [], []
    for reduction_kind, result_type in zip(op.reductions, op.result_types):
        mnemonic = get_combiner_mnemonic(reduction_kind)
        combiner = registry.find_op(f"arith.{mnemonic}")
        assert combiner is not None, mnemonic
        inits.append(rewriter.create_constant(get_neutral_element(mnemonic, result_type), result_type))
        block = Block([result_type, result_type], op.location)
        block.insert(scf.ReduceReturnOp(block.insert(combiner(*block.arguments)).results[0]))
        reductions.append(Region(block))
    terminator = op.body.terminator
    rewriter.before(terminator).replace_with(
        terminator, scf.ReduceOp(terminator.operands, reductions=reductions)
    )
    loop = scf.ParallelOp(
        lower_bounds, upper_bounds, steps, inits, outputs=op.result_types, region=op.region.take_body()
    )
    rewriter.replace_with(op, loop)


def _lower_delinearize(op: affine.AffineDelinearizeIndexOp, rewriter: Rewriter) -> None:
    expander = AffineExprExpander(rewriter, 0, ())
    quotient, indices = op.linear_index, []
    for size in reversed(op.effective_basis):
        size_value = get_or_create_index_value(rewriter, size)
        indices.append(expander.create_mod(quotient, size_value))
        quotient = expander.create_floordiv(quotient, size_value)
    rewriter.replace(op, [quotient, *reversed(indices)])


def _lower_linearize(op: affine.AffineLinearizeIndexOp, rewriter: Rewriter) -> None:
    linear_index, *indices = op.multi_index or [get_or_create_index_value(rewriter, 0)]
    for offset, size in zip(indices, op.effective_basis):
        linear_index = rewriter.value(
            arith.AddIOp(
                rewriter.value(arith.MulIOp(linear_index, get_or_create_index_value(rewriter, size))), offset
            )
        )
    rewriter.replace(op, [linear_index])


_LOWERINGS.add_entry(affine.AffineApplyOp, expand_map_op)
_LOWERINGS.add_entry(affine.AffineMinOp, expand_map_op)
_LOWERINGS.add_entry(affine.AffineMaxOp, expand_map_op)
_LOWERINGS.add_entry(affine.AffineLoadOp, _lower_load)
_LOWERINGS.add_entry(affine.AffineStoreOp, _lower_store)
_LOWERINGS.add_entry(affine.AffineForOp, _lower_for)
_LOWERINGS.add_entry(affine.AffineIfOp, _lower_if)
_LOWERINGS.add_entry(affine.AffineParallelOp, _lower_parallel)
_LOWERINGS.add_entry(affine.AffineYieldOp, _lower_yield)
_LOWERINGS.add_entry(affine.AffineDelinearizeIndexOp, _lower_delinearize)
_LOWERINGS.add_entry(affine.AffineLinearizeIndexOp, _lower_linearize)
_LOWERINGS.add_entry(affine.AffineVectorLoadOp, _lower_vector_load)
_LOWERINGS.add_entry(affine.AffineVectorStoreOp, _lower_vector_store)
_LOWERINGS.add_entry(affine.AffinePrefetchOp, _lower_prefetch)
_LOWERINGS.add_entry(AffineDmaOp, _lower_dma)
