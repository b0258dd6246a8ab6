"""Blocks and regions. Like those of `Op`, their methods edit the IR without notifying listeners."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from pyopt.ir.diagnostics import UNKNOWN_LOCATION, Location
from pyopt.ir.interning import Type
from pyopt.ir.traits import TERMINATOR
from pyopt.ir.values import BlockArgument, Value
lazy from pyopt.ir.core import Op

LazyRegionFilter = bool | Callable[["Op"], object]
"""Selects the `LazyRegion`s that a walk materializes. See `Op.walk`."""

_ORDER_GAP = 1 << 44
_ORDER_STEP = 1 << 22
_SEARCH_RADIUS = 8


def drain_list(ops: list[Op]) -> Iterator[Op]:
    """Yield and remove each element of `ops`, so that the list does not keep erased ops alive."""
    ops.reverse()
    while ops:
        yield ops.pop()


def walk_blocks(blocks: Sequence[Block], implied: LazyRegionFilter) -> list[Op]:
    """Return all ops in `blocks`, at any depth, in pre-order. `implied` is as in `Op.walk`."""
    ops: list[Op] = []
    worklist = [block.first for block in reversed(blocks)]
    while worklist:
        op = worklist.pop()
        while op is not None:
            ops.append(op)
            if op.regions:
                worklist.append(op.next)
                for block in reversed(op.get_child_blocks(implied)):
                    worklist.append(block.first)
                break
            op = op.next
    return ops


def walk_blocks_post_order(blocks: Sequence[Block], implied: LazyRegionFilter) -> list[Op]:
    """Like `walk_blocks` on `blocks` with `implied`, but in post-order."""
    ops: list[Op] = []
    worklist = [block.last for block in blocks]
    while worklist:
        op = worklist.pop()
        while op is not None:
            ops.append(op)
            if op.regions:
                worklist.append(op.previous)
                for block in op.get_child_blocks(implied):
                    worklist.append(block.last)
                break
            op = op.previous
    ops.reverse()
    return ops


def select_ops(ops: Sequence[Op], is_selected_class: Callable[[type[Op]], object]) -> list[Op]:
    """Return the `ops` whose class satisfies `is_selected_class`, which is called once for each class."""
    selected_classes = set(filter(is_selected_class, dict.fromkeys(map(type, ops))))
    return [op for op in ops if type(op) in selected_classes] if selected_classes else []


def find_instances[OpT: Op](walk: Callable[[LazyRegionFilter], list[Op]], op_class: type[OpT]) -> list[OpT]:
    """Return the instances of `op_class` that `walk` finds. Skip the lazy bodies that hold none."""
    ops = walk(lambda op: isinstance(op, op_class))
    return select_ops(ops, lambda cls: issubclass(cls, op_class))  # type: ignore[return-value]


class Block:
    """A list of ops with arguments."""

    __slots__ = ("arguments", "first", "is_ordered", "last", "region")

    def __init__(self, argument_types: Iterable[Type] = (), location: Location = UNKNOWN_LOCATION) -> None:
        self.region: Region | None = None
        self.first: Op | None = None
        self.last: Op | None = None
        self.is_ordered = False
        self.arguments: list[Value] = []
        for argument_type in argument_types:
            self.arguments.append(BlockArgument(argument_type, self, len(self.arguments), location))

    @property
    def ops(self) -> list[Op]:
        """A snapshot of the ops."""
        ops, op = [], self.first
        while op is not None:
            ops.append(op)
            op = op.next
        return ops

    @property
    def parent(self) -> Op | None:
        return self.region.op if self.region is not None else None

    @property
    def terminator(self) -> Op:
        assert self.last is not None, "the block is empty"
        return self.last

    @property
    def body_ops(self) -> list[Op]:
        """The ops without the terminator."""
        ops = self.ops
        return ops[:-1] if ops and ops[-1].traits & TERMINATOR else ops

    @property
    def argument_types(self) -> list[Type]:
        return [value.type for value in self.arguments]

    @property
    def successors(self) -> Sequence[Block]:
        return self.last.successors if self.last is not None else ()

    def add_argument(
        self, argument_type: Type, location: Location = UNKNOWN_LOCATION, index: int | None = None
    ) -> Value:
        argument_index = len(self.arguments) if index is None else index
        argument = BlockArgument(argument_type, self, argument_index, location)
        self.arguments.insert(argument_index, argument)
        if index is not None:
            for shifted_argument in self.arguments[argument_index + 1 :]:
                shifted_argument.index += 1
        return argument

    def erase_arguments(self, indices: Iterable[int]) -> None:
        erased_indices = set(indices)
        assert not any(self.arguments[index].uses for index in erased_indices), "an argument is still used"
        self.arguments = [value for value in self.arguments if value.index not in erased_indices]
        for index, value in enumerate(self.arguments):
            value.index = index

    def insert[OpT: Op](self, op: OpT, before: Op | None = None) -> OpT:
        """Insert the detached `op` before `before`, or at the end if that is `None`, and return `op`."""
        assert op.block is None, "the op is already in a block"
        if before is None:
            previous_op, self.last = self.last, op
        else:
            assert before.block is self, "the insertion point is in another block"
            previous_op, before.previous = before.previous, op
        op.block, op.previous, op.next = self, previous_op, before
        if previous_op is None:
            self.first = op
        else:
            previous_op.next = op
        if self.is_ordered:
            self._assign_order(op, previous_op, before)
        return op

    def _assign_order(self, op: Op, previous: Op | None, next_op: Op | None) -> None:
        if previous is None:
            op.order = next_op.order - _ORDER_GAP if next_op else 0
        elif next_op is None:
            op.order = previous.order + _ORDER_GAP
        else:
            op.order = previous.order + min((next_op.order - previous.order) // 2, _ORDER_STEP)
            self.is_ordered = op.order != previous.order

    def recompute_op_order(self) -> None:
        for index, op in enumerate(self.ops):
            op.order = index * _ORDER_GAP
        self.is_ordered = True

    def drop_back_references(self) -> None:
        """Clear the back references from an erased block to its region, and from its arguments to it."""
        self.region = None
        for argument in self.arguments:
            assert isinstance(argument, BlockArgument)
            argument.block = _ERASED_BLOCK

    def find_ancestor_op(self, op: Op) -> Op | None:
        """Return the op in this block that is `op` or an ancestor of it, or `None`."""
        current_op: Op | None = op
        while current_op is not None and current_op.block is not self:
            current_op = current_op.parent
        return current_op


_ERASED_BLOCK = Block()


class Region:
    """A list of blocks."""

    __slots__ = ("_last_index", "blocks", "op", "template_block")

    def __init__(self, *blocks: Block) -> None:
        self.op: Op | None = None
        self.template_block: Block | None = None
        """The block to clone, while the region is an unmaterialized `LazyRegion`."""
        self.blocks = list(blocks)
        for block in blocks:
            block.region = self

    @property
    def entry(self) -> Block:
        return self.blocks[0]

    @property
    def read_only_blocks(self) -> Sequence[Block]:
        """The blocks, or the template block of a `LazyRegion`, whose ops have no parent and no location."""
        return self.blocks if self.template_block is None else (self.template_block,)

    def get_block_index(self, block: Block) -> int:
        """Return the index of `block`. The search starts at the previous result, since edits are local."""
        if len(self.blocks) <= _SEARCH_RADIUS:
            return self.blocks.index(block)
        start_index, radius = getattr(self, "_last_index", 0), _SEARCH_RADIUS
        while (
            radius < len(self.blocks)
            and block not in self.blocks[max(start_index - radius, 0) : start_index + radius]
        ):
            radius *= 4
        self._last_index: int = self.blocks.index(
            block, max(start_index - radius, 0) if radius < len(self.blocks) else 0
        )
        return self._last_index

    def insert(self, block: Block, index: int | None = None) -> Block:
        self.blocks.insert(len(self.blocks) if index is None else index, block)
        block.region = self
        return block

    def take_blocks(self, source: Region, index: int | None = None) -> None:
        """Move all blocks of `source` into this region at `index`, or to its end."""
        start_index = len(self.blocks) if index is None else index
        self.blocks[start_index:start_index] = source.blocks
        for block in source.blocks:
            block.region = self
        source.blocks = []

    def take_body(self) -> Region:
        """Move all blocks to a new region, and return that region."""
        region = Region()
        region.take_blocks(self)
        return region

    def walk(self, implied: LazyRegionFilter = True) -> list[Op]:
        """Return every op in the region, in pre-order. `implied` is as in `Op.walk`."""
        return walk_blocks(self.blocks, implied)

    def walk_post_order(self, implied: LazyRegionFilter = True) -> list[Op]:
        """Like `walk` with the same `implied`, but return the ops in post-order."""
        return walk_blocks_post_order(self.blocks, implied)

    def find_ops[OpT: Op](self, op_class: type[OpT]) -> list[OpT]:
        """Return the nested ops that are instances of `op_class`, in pre-order."""
        return find_instances(self.walk, op_class)

    def walk_materialized(self) -> list[Op]:
        """Like `walk`, but skip the lazy bodies of named linalg ops."""
        return self.walk(False)

    def get_predecessors(self) -> dict[Block, list[Block]]:
        """Return the predecessors of each block, with one entry for each edge."""
        predecessors: dict[Block, list[Block]] = {block: [] for block in self.blocks}
        for block in self.blocks:
            for successor in block.successors:
                predecessors.setdefault(successor, []).append(block)
        return predecessors

    def get_used_values_defined_above(self) -> list[Value]:
        """Return the values that are used in the region but defined outside it, in order of first use."""
        ops = self.walk_materialized() if self.template_block is None else []
        blocks = {op.block for op in ops}
        return list({value: None for op in ops for value in op.operands if value.block not in blocks})

    def clone(self, mapping: dict[Value, Value] | None = None) -> Region:
        new_region = Region()
        self.clone_into(new_region, {} if mapping is None else mapping)
        return new_region

    def clone_into(self, target: Region, mapping: dict[Value, Value]) -> None:
        """Append clones of the blocks to `target`. `mapping` is used and extended as by `Op.clone`."""
        block_mapping: dict[Block, Block] = {}
        cloned_ops: list[tuple[Op, Op]] = []
        worklist = [(self, target)]
        while worklist:
            source, destination = worklist.pop()
            for block in source.blocks:
                block_mapping[block] = new_block = destination.insert(Block())
                for argument in block.arguments:
                    mapping[argument] = new_block.add_argument(argument.type, argument.location)
                for op in block.ops:
                    new_op = new_block.insert(op.clone_without_regions(mapping))
                    cloned_ops.append((op, new_op))
                    worklist += [
                        region_pair
                        for region_pair in zip(op.regions, new_op.regions)
                        if region_pair[1].template_block is None
                    ]
        # Remap in a second pass: a use may precede its definition, and a branch its target.
        for op, new_op in cloned_ops:
            for operand_index, value in enumerate(op.operands):
                if (mapped_value := mapping.get(value, value)) is not new_op.operands[operand_index]:
                    new_op.set_operand(operand_index, mapped_value)
            if op.successors:
                new_op.successors = [block_mapping.get(block, block) for block in op.successors]


class LazyRegion(Region):
    """A region that clones `template_block` when `blocks` is first read, which most passes never do.

    The template block uses no outer values and has no nested regions.
    """

    __slots__ = ()

    def __init__(self, template_block: Block, op: Op | None = None) -> None:
        self.op, self.template_block = op, template_block

    def __getattr__(self, name: str) -> list[Block]:
        """Materialize `blocks` if `name` is that slot. Python calls this only while it is unset."""
        if name != "blocks" or self.template_block is None:
            raise AttributeError(name)
        template_block, location = self.template_block, self.op.location if self.op else UNKNOWN_LOCATION
        self.template_block, self.blocks = None, []
        block = self.insert(Block(template_block.argument_types, location))
        mapping = dict(zip(template_block.arguments, block.arguments))
        for op in template_block.ops:
            block.insert(op.clone_without_regions(mapping)).location = location
        return self.blocks
