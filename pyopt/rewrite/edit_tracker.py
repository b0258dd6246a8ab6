"""A listener that records edits, so that later checks take time in proportion to them, not to the IR."""

from pyopt.ir import Block, Op
from pyopt.ir.traits import SYMBOL
from pyopt.rewrite.rewriter import Listener


class EditTracker(Listener):
    def __init__(self) -> None:
        self.edited_ops: dict[Op, bool] = {}
        """Maps each inserted, moved or modified op to whether the edit can affect its nested ops."""
        self.erased_from_blocks: set[Block | None] = set()
        self.has_erased_symbol = False

    def notify_op_modified(self, op: Op) -> None:
        self.edited_ops[op] = True

    notify_op_inserted = notify_op_moved = notify_op_modified

    def notify_operand_replaced(self, op: Op) -> None:
        self.edited_ops.setdefault(op, False)

    def notify_op_erased(self, op: Op) -> None:
        self.edited_ops.pop(op, None)
        self.erased_from_blocks.add(op.block)
        if op.traits & SYMBOL:
            self.has_erased_symbol = True
