"""Sparse conditional constant propagation."""

from pyopt.analysis.dataflow.constants import ConstantPropagation
from pyopt.ir import Attribute, Block, Op, Type, Value
from pyopt.ir.effects import EffectCache, would_be_trivially_dead
from pyopt.ir.traits import ISOLATED, TEMPLATE_REGIONS, UNREGISTERED
from pyopt.rewrite import Rewriter


def propagate_constants(root: Op, rewriter: Rewriter) -> None:
    """Replace each value in `root` that is the same constant on all executable paths.

    %r = scf.if %true -> i32 { scf.yield %c1 } else { scf.yield %x }    ->    %r = arith.constant 1
    """
    analysis = ConstantPropagation(root)
    constants: dict[tuple[Block, Attribute, Type], Value] = {}
    effects: EffectCache = {}

    def replace_by_constant(value: Value, insertion_block: Block) -> bool:
        if (attribute := analysis.states.get(value)) is None:
            return False
        if (key := (insertion_block, attribute, value.type)) not in constants:
            constant_op = analysis.build_constant(attribute, value.type)
            constants[key] = rewriter.at_start(insertion_block).value(constant_op)
        rewriter.replace_uses(value, constants[key])
        return True

    # Each block is paired with the entry block of its isolated region, which receives the constants.
    worklist = [(block, region.entry) for region in root.regions for block in reversed(region.blocks)]
    while worklist:
        block, insertion_block = worklist.pop()
        for op in block.ops:
            if op.traits & TEMPLATE_REGIONS:
                continue
            replaced_flags = [replace_by_constant(result, insertion_block) for result in op.results]
            if replaced_flags and all(replaced_flags) and would_be_trivially_dead(op, effects):
                rewriter.erase(op)
                continue
            for nested_block in reversed(op.get_materialized_blocks()):
                assert nested_block.region is not None
                is_isolated = op.traits & (ISOLATED | UNREGISTERED)
                worklist.append((nested_block, nested_block.region.entry if is_isolated else insertion_block))
        for argument in block.arguments:
            replace_by_constant(argument, insertion_block)
