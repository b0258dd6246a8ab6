"""Converts `affine.for` loops without loop-carried dependences to `affine.parallel`."""

from pyopt.analysis.affine_accesses import AliasAnalysis, collect_accesses
from pyopt.analysis.affine_dependences import is_parallel
from pyopt.analysis.reductions import match_accumulation
from pyopt.dialects.affine import AffineForOp, AffineParallelOp
from pyopt.dialects.atomic_kinds import REDUCTION_KIND
from pyopt.ir import FloatType, IntegerType, Op
from pyopt.rewrite import Rewriter


def _get_reduction_kind(combiner: Op) -> str:
    name = combiner.name.removeprefix("arith.")
    return name.removesuffix("i") if name.startswith(("min", "max")) else name


def find_reduction_ops(loop: AffineForOp) -> list[Op] | None:
    """Return the associative op that updates each iter arg of `loop`, or `None` if one has none."""
    ops = []
    for iter_arg, yielded_value in zip(loop.iter_args, loop.yielded):
        op = yielded_value.op
        if (
            not isinstance(iter_arg.type, FloatType | IntegerType)
            or op is None
            or op.block is not loop.body
            or iter_arg.users != [op]
            or len(yielded_value.uses) != 1
            or _get_reduction_kind(op) not in REDUCTION_KIND.keywords
            or match_accumulation(iter_arg, yielded_value) is None
        ):
            return None
        ops.append(op)
    return ops


def parallelize_loop(
    loop: AffineForOp, rewriter: Rewriter, aliases: AliasAnalysis, *, with_reductions: bool = False
) -> bool:
    """Replace `loop` by an `affine.parallel` if its iterations are independent. Return whether it did.

        affine.for %i = 0 to 8 { A[%i] = 0 }    ->    affine.parallel (%i) = (0) to (8) { A[%i] = 0 }

    `with_reductions` allows iter args that are reductions, which reassociates floating-point operations.
    """
    combiners = find_reduction_ops(loop) if with_reductions or not loop.results else None
    is_affine = all(
        access.is_affine or access.op.name == "memref.dealloc" for access in collect_accesses(loop)
    )
    if combiners is None or not is_affine or not is_parallel(loop, aliases):
        return False
    builder, inits = rewriter.before(loop), loop.inits
    elements = [op.operands[op.operands[0] is iter_arg] for op, iter_arg in zip(combiners, loop.iter_args)]
    body = loop.body
    rewriter.set_operands(body.terminator, elements)
    (lower_map, lower_operands), (upper_map, upper_operands) = loop.lower, loop.upper
    parallel_op = builder.insert(
        AffineParallelOp(
            [*lower_operands, *upper_operands],
            reductions=[_get_reduction_kind(op) for op in combiners],
            lower_bounds_map=lower_map,
            lower_bounds_groups=(len(lower_map.results),),
            upper_bounds_map=upper_map,
            upper_bounds_groups=(len(upper_map.results),),
            steps=(loop.step,),
            outputs=loop.result_types,
            region=loop.region.take_body(),
        )
    )
    results = [
        builder.value(type(op)(init, result))
        for op, init, result in zip(combiners, inits, parallel_op.results)
    ]
    for op in combiners:
        rewriter.erase(op)
    body.erase_arguments(range(1, len(body.arguments)))
    builder.replace(loop, results, replacement_op=parallel_op)
    return True


def parallelize_loops(root: Op, rewriter: Rewriter, *, max_nested: int, with_reductions: bool) -> None:
    """Parallelize the loops under `root`, outermost first, with at most `max_nested` in one nest."""
    aliases = AliasAnalysis(root)
    for loop in root.find_ops(AffineForOp):
        if sum(isinstance(op, AffineParallelOp) for op in loop.iter_ancestors()) < max_nested:
            parallelize_loop(loop, rewriter, aliases, with_reductions=with_reductions)
