"""The `Rewriter`, through which transforms build and edit IR, and its `Listener`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from pyopt.ir import Attribute, Block, Location, Op, Region, Type, Value
from pyopt.ir.blocks import walk_blocks
from pyopt.ir.diagnostics import UNKNOWN_LOCATION
lazy from pyopt.rewrite.folding import fold_op
lazy from pyopt.rewrite.patterns import materialize_constant


class Listener:
    """Receives a notification for each edit. Subclasses override the callbacks that they need."""

    def notify_op_inserted(self, op: Op) -> None:
        """Called after `op` is inserted or moved."""

    def notify_op_moved(self, op: Op) -> None:
        self.notify_op_inserted(op)

    def notify_op_modified(self, op: Op) -> None:
        """Called after the operands, properties, types or regions of `op` have changed."""

    def notify_operand_replaced(self, op: Op) -> None:
        """Called instead of `notify_op_modified` if `op` has regions and an operand keeps its type."""
        self.notify_op_modified(op)

    def notify_op_replaced(self, op: Op, values: Sequence[Value], replacement_op: Op | None) -> None:
        """Called before `values` replace the results of `op`. `replacement_op` inherits its handles."""

    def notify_op_erased(self, op: Op) -> None:
        """Called before `op` is erased, and after the calls for its nested ops."""


class Rewriter:
    """Inserts ops at an insertion point and edits the IR, notifying its listeners.

    `before`, `after`, `at_start` and `at_end` return a new rewriter with the same listeners, and leave this
    one's insertion point unchanged. New ops without a location get the rewriter's location.
    """

    __slots__ = ("block", "insertion_point", "listeners", "location")

    def __init__(self, listeners: Iterable[Listener] = ()) -> None:
        self.listeners = list(listeners)
        self.block: Block | None = None
        self.insertion_point: Op | None = None
        """New ops are inserted before this op, or at the end of `block` if it is `None`."""
        self.location = UNKNOWN_LOCATION

    def _with_insertion_point(
        self, block: Block | None, insertion_point: Op | None, location: Location
    ) -> Self:
        rewriter = object.__new__(type(self))
        rewriter.listeners = self.listeners
        rewriter.block = block
        rewriter.insertion_point = insertion_point
        rewriter.location = location
        return rewriter

    def copy(self) -> Self:
        """Return a rewriter with the same listeners and its own insertion point."""
        return self._with_insertion_point(self.block, self.insertion_point, self.location)

    def before(self, op: Op) -> Self:
        return self._with_insertion_point(op.block, op, op.location)

    def set_insertion_point(self, op: Op) -> None:
        """Like `before` on `op`, but change this rewriter."""
        self.block, self.insertion_point, self.location = op.block, op, op.location

    def after(self, op: Op) -> Self:
        return self._with_insertion_point(op.block, op.next, op.location)

    def after_value(self, value: Value) -> Self:
        return self.after(value.op) if value.op else self.at_start(value.block)

    def at_start(self, block: Block) -> Self:
        return self._with_insertion_point(block, block.first, self._get_default_location(block))

    def at_end(self, block: Block) -> Self:
        return self._with_insertion_point(block, None, self._get_default_location(block))

    def _get_default_location(self, block: Block) -> Location:
        return block.parent.location if self.location.source is None and block.parent else self.location

    @contextmanager
    def add_listeners(self, *listeners: Listener) -> Iterator[None]:
        listener_count = len(self.listeners)
        self.listeners += listeners
        try:
            yield
        finally:
            del self.listeners[listener_count:]

    def get_cached_analysis[L: Listener](self, analysis_class: type[L]) -> L:
        """Return the listener of class `analysis_class`, creating it on first use.

        It is cached until the innermost `add_listeners` context exits, or else for the rewriter's lifetime.
        """
        for listener in self.listeners:
            if isinstance(listener, analysis_class):
                return listener
        self.listeners.append(analysis := analysis_class())
        return analysis

    # Building.

    def insert[OpT: Op](self, op: OpT) -> OpT:
        """Insert the new `op`, including its regions, at the insertion point, and return it."""
        assert self.block is not None, "the rewriter has no insertion point"
        self.block.insert(op, self.insertion_point)
        for nested_op in op.walk(False) if op.regions else (op,):
            if nested_op.location is UNKNOWN_LOCATION:
                nested_op.location = self.location
            for listener in self.listeners:
                listener.notify_op_inserted(nested_op)
        return op

    def value(self, op: Op) -> Value:
        """Insert the new `op`, and return its only result."""
        return self.insert(op).results[0]

    def create_or_fold(self, op: Op) -> Value:
        """Like `value`, but if `op` folds, discard it and return the folded value."""
        result = self.fold_or_insert(op)
        if isinstance(result, Value):
            return result
        return self.create_constant(result, op.results[0].type, op.dialect)

    def fold_or_insert(self, op: Op) -> Value | Attribute:
        """Like `create_or_fold` on `op`, but return a constant as its attribute without materializing it."""
        assert self.block is not None, "the rewriter has no insertion point"
        # Folds may inspect the enclosing IR, so insert the op, but notify listeners only if it is kept.
        self.block.insert(op, self.insertion_point)
        while (results := fold_op(op)) == ():
            pass
        if results:
            op.erase()
            return results[0]
        op.detach()
        return self.value(op)

    def create_constant(self, attribute: Attribute, result_type: Type, dialect: str | None = None) -> Value:
        return self.value(materialize_constant(attribute, result_type, dialect))

    def clone[OpT: Op](self, op: OpT, mapping: dict[Value, Value] | None = None) -> OpT:
        return self.insert(op.clone(mapping))

    def clone_body(self, block: Block, mapping: dict[Value, Value]) -> list[Value]:
        """Clone the ops of `block` except its terminator, and return the terminator's remapped operands."""
        for op in block.body_ops:
            self.clone(op, mapping)
        return [mapping.get(value, value) for value in block.terminator.operands]

    # Changing.

    def notify_modified(self, op: Op) -> None:
        """Notify the listeners of a direct change to `op`, such as to a type or to block arguments."""
        for listener in self.listeners:
            listener.notify_op_modified(op)

    def update(self, op: Op, **fields: Any) -> None:
        """Set the operand and property `fields` of `op` in place."""
        op.set_fields(**fields)
        self.notify_modified(op)

    def set_operand(self, op: Op, operand_index: int, value: Value) -> None:
        op.set_operand(operand_index, value)
        self.notify_modified(op)

    def set_operands(self, op: Op, values: Iterable[Value]) -> None:
        op.set_operands(values)
        self.notify_modified(op)

    def set_attribute(self, op: Op, key: str, attribute: Attribute | None) -> None:
        """Set the discardable attribute `key` of `op`, or remove it if `attribute` is `None`."""
        if attribute is None:
            op.attributes.pop(key, None)
        else:
            op.attributes[key] = attribute
        self.notify_modified(op)

    def replace_uses(self, old: Value, new: Value, where: Callable[[Op], bool] | None = None) -> None:
        """Replace the uses of `old` with `new`: all of them, or those whose user satisfies `where`."""
        if where is None:
            for user, _ in old.replace_uses(new, newest_first=True):
                for listener in self.listeners:
                    if user.regions and old.type is new.type:
                        listener.notify_operand_replaced(user)
                    else:
                        listener.notify_op_modified(user)
            return
        for user, operand_index in reversed(list(old.uses)):
            if where(user):
                self.set_operand(user, operand_index, new)

    def replace(self, op: Op, values: Sequence[Value], *, replacement_op: Op | None = None) -> None:
        """Replace the results of `op` with `values`, and erase it. Its handles move to `replacement_op`."""
        assert len(values) == len(op.results), (
            f"expected {len(op.results)} replacement values, but got {len(values)}"
        )
        for listener in self.listeners:
            listener.notify_op_replaced(op, values, replacement_op)
        for old_value, new_value in zip(op.results, values):
            self.replace_uses(old_value, new_value)
        self.erase(op)

    def replace_with[OpT: Op](self, op: Op, new: OpT) -> OpT:
        """Replace `op` with `new`, which is inserted first if it is detached, and return `new`."""
        if new.block is None:
            self.insert(new)
        self.replace(op, new.results, replacement_op=new)
        return new

    def erase(self, op: Op) -> None:
        for value in op.results:
            assert not value.uses or all(op.contains(user) for user, _ in value.uses), f"{op.name} is used"
        self._erase_unchecked(op)

    def _erase_unchecked(self, op: Op) -> None:
        if self.insertion_point is op:
            self.insertion_point = op.next
        for nested_op in reversed(walk_blocks(op.get_child_blocks(False), False)) if op.regions else ():
            for listener in self.listeners:
                listener.notify_op_erased(nested_op)
            nested_op.drop_operands()
        for listener in self.listeners:
            listener.notify_op_erased(op)
        op.erase()

    def move_to_insertion_point(self, op: Op) -> None:
        """Move the existing `op` to the insertion point."""
        assert self.block is not None, "the rewriter has no insertion point"
        if op is self.insertion_point:
            self.insertion_point = op.next
            return
        op.detach()
        self.block.insert(op, self.insertion_point)
        for listener in self.listeners:
            listener.notify_op_moved(op)

    # Blocks and regions.

    def inline_block(self, block: Block, arguments: Sequence[Value] = ()) -> None:
        """Move the ops of `block` to the insertion point, substituting `arguments`, and erase `block`."""
        self._inline_ops(block, block.ops, arguments)
        self.erase_block(block)

    def inline_body(self, block: Block, arguments: Sequence[Value] = ()) -> list[Value]:
        """Like `inline_block` on `block`, but erase the terminator and return its operands."""
        self._inline_ops(block, block.ops[:-1], arguments)
        yielded_values = list(block.terminator.operands)
        self.erase_block(block)
        return yielded_values

    def _inline_ops(self, block: Block, ops: list[Op], arguments: Sequence[Value]) -> None:
        for old_value, new_value in zip(block.arguments, arguments, strict=True):
            self.replace_uses(old_value, new_value)
        for op in ops:
            self.move_to_insertion_point(op)

    def move_blocks(self, source: Region, target: Region, index: int | None = None) -> None:
        moved_ops = [op for block in source.blocks for op in block.ops] if self.listeners else ()
        target.take_blocks(source, index)
        for op in moved_ops:
            self.notify_modified(op)

    def split_block(self, before: Op) -> Block:
        """Move `before` and the ops after it to a new block after `before.block`, and return that block."""
        block = before.block
        assert block is not None and block.region is not None
        tail_rewriter = self.at_end(block.region.insert(Block(), block.region.get_block_index(block) + 1))
        op: Op | None = before
        while op is not None:
            moved_op: Op = op
            op = moved_op.next
            tail_rewriter.move_to_insertion_point(moved_op)
        assert tail_rewriter.block is not None
        return tail_rewriter.block

    def erase_block(self, block: Block) -> None:
        """Erase `block` and its ops. The caller must also erase all remaining users of their values."""
        while block.last is not None:
            self._erase_unchecked(block.last)
        if block.region is not None:
            del block.region.blocks[block.region.get_block_index(block)]
            block.drop_back_references()
