"""Common subexpression elimination."""

from collections.abc import Hashable, Mapping, Sequence

from pyopt.ir import Block, Op, Region, Value
from pyopt.ir.dominance import DominatorTree
from pyopt.ir.effects import (
    EffectCache,
    has_only_read_effects,
    is_memory_effect_free,
    is_trivially_dead,
    may_write,
)
from pyopt.ir.lazy_dict import LazyDict
from pyopt.ir.traits import (
    COMMUTATIVE,
    CONSTANT,
    ISOLATED,
    PARENT_DEPENDENT,
    SYMBOL,
    TERMINATOR,
    UNREGISTERED,
)
from pyopt.rewrite import Rewriter

_KnownOps = dict[Hashable, Op]


def eliminate_common_subexpressions(root: Op, rewriter: Rewriter) -> None:
    """Replace each op inside `root` by an equal one that dominates it, and erase unused ops.

        %a = arith.addi %x, %y          %a = arith.addi %x, %y
        %b = arith.addi %y, %x    ->    use(%a, %a)
        use(%a, %b)

    Ops that read memory are merged only within a block, if no write is between them. Handles are updated.
    """
    eliminator = _Eliminator(rewriter)
    for region in root.regions:
        eliminator.visit_region(region, {})
    for op in eliminator.dead_ops:
        if op.block is not None:
            rewriter.erase(op)


def get_op_signature(op: Op) -> Hashable:
    """Return a key for the name, properties, attributes and result types of `op`."""
    return (
        op.name,
        op.segments,
        frozenset(op.properties.items()) if op.properties else None,
        frozenset(op.attributes.items()) if op.attributes else None,
        *[value.type for value in op.results],
    )


def _get_operands_key(op: Op, value_numbers: Mapping[Value, Hashable]) -> Hashable:
    operands = [value_numbers.get(value, value) for value in op.operands] if value_numbers else op.operands
    return frozenset(operands) if len(operands) == 2 and op.traits & COMMUTATIVE else tuple(operands)


def get_regions_key(regions: Sequence[Region]) -> Hashable:
    """Return a key for `regions` that is equal for structurally equivalent regions."""
    value_numbers: dict[Value, Hashable] = {}
    return tuple([_get_region_key(region, value_numbers, 0) for region in regions])


def _get_region_key(region: Region, value_numbers: dict[Value, Hashable], depth: int) -> Hashable:
    block_numbers = {block: block_number for block_number, block in enumerate(region.read_only_blocks)}
    defined_values = [value for block in block_numbers for value in block.arguments]
    defined_values += [value for block in block_numbers for op in block.ops for value in op.results]
    value_numbers.update({value: (depth, block_number) for block_number, value in enumerate(defined_values)})

    def get_op_key(op: Op) -> Hashable:
        region_keys = [
            _get_region_key(nested_region, value_numbers, depth + 1) for nested_region in op.regions
        ]
        return (
            get_op_signature(op),
            _get_operands_key(op, value_numbers),
            tuple(map(block_numbers.get, op.successors)),
            *region_keys,
        )

    return tuple([(*block.argument_types, *map(get_op_key, block.ops)) for block in block_numbers])


def _get_full_key(op: Op) -> Hashable:
    return (
        get_op_signature(op),
        _get_operands_key(op, {}),
        get_regions_key(op.regions) if op.regions else None,
    )


def _has_constant(block: Block) -> bool:
    return any(op.traits & CONSTANT for op in block.ops)


def _truncate(known_ops: _KnownOps, size: int) -> None:
    while len(known_ops) > size:
        known_ops.popitem()


class _Eliminator:
    def __init__(self, rewriter: Rewriter) -> None:
        self.rewriter = rewriter
        self.dead_ops: list[Op] = []
        self._effect_cache: EffectCache = {}
        self._full_keys = LazyDict(_get_full_key)
        self._has_constant = LazyDict(_has_constant)

    def visit_region(self, region: Region, known_ops: _KnownOps) -> None:
        """Run CSE on `region`. `known_ops` holds the ops that dominate it, and is restored on return."""
        if len(region.blocks) == 1:
            outer_op_count = len(known_ops)
            self._visit_block(region.blocks[0], known_ops)
            _truncate(known_ops, outer_op_count)
        elif region.blocks:
            children = DominatorTree(region).children
            # An integer on the stack is the size to truncate `known_ops` to after a subtree is visited.
            worklist: list[Block | int] = [region.entry]
            while worklist:
                work_item = worklist.pop()
                if isinstance(work_item, int):
                    _truncate(known_ops, work_item)
                else:
                    worklist += [len(known_ops), *reversed(children[work_item])]
                    self._visit_block(work_item, known_ops)

    def _visit_block(self, block: Block, known_ops: _KnownOps) -> None:
        known_reads: _KnownOps = {}
        known_local_ops: _KnownOps = {}
        for op in block.ops:
            traits = op.traits
            for region in op.regions:
                if region.template_block is None or self._has_constant[region.template_block]:
                    self.visit_region(region, {} if traits & (ISOLATED | UNREGISTERED) else known_ops)
            if traits & (TERMINATOR | SYMBOL):
                continue
            if is_trivially_dead(op, self._effect_cache):
                self.dead_ops.append(op)
            elif op.results and is_memory_effect_free(op, self._effect_cache):
                self._replace_if_redundant(op, known_local_ops if traits & PARENT_DEPENDENT else known_ops)
            elif op.results and has_only_read_effects(op, self._effect_cache):
                self._replace_if_redundant(op, known_reads)
            elif known_reads and may_write(op, self._effect_cache):
                known_reads.clear()

    def _replace_if_redundant(self, op: Op, known_ops: _KnownOps) -> None:
        """Replace `op` by its equivalent in `known_ops`, or add it. Operands are compared first."""
        existing_op = known_ops.setdefault((op.name, _get_operands_key(op, {})), op)
        if existing_op is not op and (key := _get_full_key(op)) != self._full_keys[existing_op]:
            existing_op = known_ops.setdefault(key, op)
        if existing_op is not op:
            self.rewriter.replace_with(op, existing_op)
