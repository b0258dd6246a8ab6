"""Sinks ops into the conditionally executed regions that hold all of their uses."""

from collections import Counter

from pyopt.interfaces.control_flow import is_conditional
from pyopt.ir import Op, Region
from pyopt.ir.effects import EffectCache, is_memory_effect_free
from pyopt.rewrite import Rewriter
lazy from pyopt.transforms.affine.operand_uses import may_reach_affine_operand


def sink_into_branches(root: Op, rewriter: Rewriter) -> None:
    """Move each op without memory effects into the region that uses it, if that runs at most once.

    %x = arith.muli %a, %b                  scf.if %c {
    scf.if %c { "use"(%x) }         ->        %x = arith.muli %a, %b
                                              "use"(%x) }
    """
    effects: EffectCache = {}
    for op in root.walk_materialized()[1:]:
        if is_conditional(op):
            for region in op.regions:
                _sink_into_region(region, effects, rewriter)


def _sink_into_region(region: Region, effects: EffectCache, rewriter: Rewriter) -> None:
    worklist = region.walk_materialized()
    nested_ops = set(worklist)
    has_affine_ops = any(op.dialect == "affine" for op in worklist)
    use_counts: Counter[Op] = Counter()
    while worklist:
        for operand in worklist.pop().operands:
            if (producer := operand.op) is None or producer in nested_ops:
                continue
            use_counts[producer] += 1
            if use_counts[producer] < sum(len(result.uses) for result in producer.results):
                continue
            # `linalg.index` must be directly in the body of its structured op.
            if producer.name == "linalg.index" or (
                has_affine_ops
                and may_reach_affine_operand(use for result in producer.results for use in result.uses)
            ):
                continue
            moved_ops = producer.walk_materialized()
            if is_memory_effect_free(producer, effects) and region.op not in moved_ops:
                rewriter.at_start(region.entry).move_to_insertion_point(producer)
                has_affine_ops |= any(op.dialect == "affine" for op in moved_ops)
                nested_ops.update(moved_ops)
                worklist += moved_ops
