"""Promotes stack slots of one element to SSA values, with block arguments where definitions merge.

    %slot = memref.alloca() : memref<f32>
    memref.store %x, %slot[]
    %y = memref.load %slot[]

becomes a use of `%x` for each use of `%y`. A slot is a `memref.alloca` or an `llvm.alloca` whose users are
all loads and stores in its own region. Workgroup memory is not promoted, because other threads access it.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from pyopt.dialects import cf, memref
from pyopt.ir import Block, MemRefType, Op, Region, Type, Value, get_element_type_or_self, get_scalar_attr
from pyopt.ir.constraints import FLOAT, INTEGER_OR_INDEX
from pyopt.ir.dominance import DominatorTree, is_graph_region
from pyopt.rewrite import Rewriter
lazy from pyopt.dialects import llvm, ub
lazy from pyopt.dialects.gpu.types import is_workgroup_memref
lazy from pyopt.transforms.utils.op_lists import sort_in_block_order


def promote_slots(root: Op, rewriter: Rewriter) -> None:
    """Promote the slots under `root`, including those whose address is only stored in promoted slots."""
    graphs: dict[Region, _ControlFlowGraph] = {}
    worklist = [op for op in root.walk_materialized() if op.name in ("memref.alloca", "llvm.alloca")]
    for alloca in worklist:
        if alloca.block is None or (region := alloca.block.region) is None or is_graph_region(region):
            continue
        if (value_type := _get_promoted_type(alloca, region)) is None:
            continue
        if region not in graphs:
            graphs[region] = _ControlFlowGraph(region)
        stored_ops = [user.operands[0].op for user in alloca.results[0].users if not user.results]
        if _SlotPromoter(alloca, value_type, graphs[region], rewriter).promote():
            worklist += [op for op in stored_ops if op and op.name in ("memref.alloca", "llvm.alloca")]


def _get_promoted_type(alloca: Op, region: Region) -> Type | None:
    """Return the type of the value that replaces `alloca`, or `None` if it is not a promotable slot."""
    address = alloca.results[0]
    if isinstance(alloca, memref.AllocaOp):
        memref_type = address.type_as(MemRefType)
        if memref_type.memory_space is not None and is_workgroup_memref(memref_type):
            return None
        if any(size != 1 for size in memref_type.shape):
            return None
        value_type = get_element_type_or_self(address.type)
    else:
        value_type = alloca.properties["elem_type"]
    for user, operand_index in address.uses:
        is_load = user.name == f"{alloca.dialect}.load"
        if not is_load and (user.name != f"{alloca.dialect}.store" or operand_index != 1):
            return None
        if user.block is None or user.block.region is not region or user.properties.get("is_volatile"):
            return None
        if (user.results or user.operands)[0].type is not value_type:
            return None
    return value_type


class _ControlFlowGraph:
    """The dominator tree, predecessors and dominance frontiers of `region`."""

    def __init__(self, region: Region) -> None:
        self.tree = DominatorTree(region)
        self.predecessors = {
            block: list(dict.fromkeys(source_blocks))
            for block, source_blocks in region.get_predecessors().items()
        }

    @cached_property
    def frontiers(self) -> dict[Block, set[Block]]:
        frontiers: dict[Block, set[Block]] = defaultdict(set)
        for block in self.tree.children:
            dominator = self.tree.get_immediate_dominator(block)
            for source in self.predecessors.get(block, ()):
                current_block = source if source in self.tree.children else None
                while (
                    current_block is not None
                    and current_block is not dominator
                    and block not in frontiers[current_block]
                ):
                    frontiers[current_block].add(block)
                    current_block = self.tree.get_immediate_dominator(current_block)
        return frontiers

    def get_iterated_frontier(self, definitions: Iterable[Block], live_blocks: set[Block]) -> list[Block]:
        """Return the blocks among `live_blocks` where values from the blocks `definitions` merge."""
        worklist, merge_blocks = list(definitions), set[Block]()
        for block in worklist:
            new_blocks = self.frontiers[block] & live_blocks - merge_blocks
            merge_blocks |= new_blocks
            worklist += new_blocks
        return list(merge_blocks)


class _SlotPromoter:
    """Replaces the loads of the slot `alloca` by the values of type `value_type` that reach them."""

    def __init__(self, alloca: Op, value_type: Type, graph: _ControlFlowGraph, rewriter: Rewriter) -> None:
        assert alloca.block is not None
        self.alloca, self.home, self.value_type = alloca, alloca.block, value_type
        self.graph, self.rewriter = graph, rewriter
        self.accesses: dict[Block, list[Op]] = defaultdict(list)
        for user in alloca.results[0].users:
            assert user.block is not None
            self.accesses[user.block].append(user)
        self.last_stores: dict[Block, Op] = {}
        for block, ops in self.accesses.items():
            ops[:] = sort_in_block_order(ops)
            if store_ops := [op for op in ops if not op.results]:
                self.last_stores[block] = store_ops[-1]
        self.definitions: dict[Block, Op | Value | None] = {self.home: None}
        """The store or block argument that reaches the start of a block, or `None` if there is none."""

    def promote(self) -> bool:
        """Promote the slot, or return `False` without an edit if a branch cannot take another operand."""
        merge_blocks = self.graph.get_iterated_frontier(
            [self.home, *self.last_stores], self._find_live_blocks()
        )
        branches = [
            (source.terminator, block) for block in merge_blocks for source in self.graph.predecessors[block]
        ]
        if not all(isinstance(branch, cf.BranchOpInterface) for branch, _ in branches):
            return False
        for block in merge_blocks:
            self.definitions[block] = block.add_argument(self.value_type, self.alloca.location)
        for branch, block in branches:
            assert isinstance(branch, cf.BranchOpInterface) and branch.block is not None
            value = self._get_value(self.last_stores.get(branch.block) or self._find_definition(branch.block))
            branch.set_edges(
                [(target, [*values, value] if target is block else values) for target, values in branch.edges]
            )
            self.rewriter.notify_modified(branch)
        for block, ops in self.accesses.items():
            store = None
            for op in ops:
                if op.results:
                    self.rewriter.replace(op, [self._get_value(store or self._find_definition(block))])
                else:
                    store = op
        for op in [*self.alloca.results[0].users, self.alloca]:
            self.rewriter.erase(op)
        return True

    def _find_live_blocks(self) -> set[Block]:
        """Return the blocks from whose start a load can be reached without a store or the allocation."""
        worklist = [
            block for block, ops in self.accesses.items() if ops[0].results and block is not self.home
        ]
        live_blocks = set(worklist)
        for block in worklist:
            for source in self.graph.predecessors.get(block, ()):
                if source not in live_blocks and source not in self.last_stores and source is not self.home:
                    live_blocks.add(source)
                    worklist.append(source)
        return live_blocks

    def _find_definition(self, block: Block) -> Op | Value | None:
        """Return the store or block argument that reaches the start of `block`, or `None`."""
        path = []
        while block not in self.definitions:
            dominator = self.graph.tree.get_immediate_dominator(block)
            if dominator is None or dominator in self.last_stores:
                self.definitions[block] = None if dominator is None else self.last_stores[dominator]
            else:
                path.append(block)
                block = dominator
        self.definitions |= dict.fromkeys(path, self.definitions[block])
        return self.definitions[block]

    def _get_value(self, definition: Op | Value | None) -> Value:
        if definition is None:
            return self._default_value
        return definition.operands[0] if isinstance(definition, Op) else definition

    @cached_property
    def _default_value(self) -> Value:
        """The value of the slot before its first store."""
        rewriter, value_type = self.rewriter.at_start(self.home), self.value_type
        if self.alloca.dialect == "llvm":
            return rewriter.value(llvm.UndefOp(result=value_type))
        if (FLOAT | INTEGER_OR_INDEX).accepts(value_type):
            return rewriter.create_constant(get_scalar_attr(0, value_type), value_type)
        return rewriter.value(ub.PoisonOp(result=value_type))
