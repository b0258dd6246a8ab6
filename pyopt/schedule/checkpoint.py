"""Undoes the edits of a failed region of `transform.alternatives`."""

from collections.abc import Sequence

from pyopt.ir import Op, PyoptError
from pyopt.ir.traits import SYMBOL
from pyopt.rewrite import Listener, Rewriter


class Checkpoint(Listener):
    """Clones the isolated ops `scopes` in the payload `root`, and tracks the edits outside of them."""

    def __init__(self, scopes: Sequence[Op], root: Op) -> None:
        self._top_level_op = root.get_root_op()
        scope_set = set(scopes)
        self._clones = {
            scope: scope.clone() for scope in scopes if scope_set.isdisjoint(scope.iter_ancestors())
        }
        self._new_symbols: set[Op] = set()
        """The symbols that were inserted outside the scopes. They stay, unused, as in mlir-opt."""
        self._error: PyoptError | None = None
        """Describes the first edit that cannot be undone."""

    def _is_restorable(self, op: Op) -> bool:
        enclosing_ops = [op, *op.iter_ancestors()]
        return enclosing_ops[-1] is not self._top_level_op or any(
            enclosing_op in self._clones or enclosing_op in self._new_symbols
            for enclosing_op in enclosing_ops
        )

    def _record_error(self, op: Op, description: str) -> None:
        if self._error is None:
            self._error = PyoptError(f"cannot undo a failed alternative that {description}")
            self._error.attach_note("the payload op", op.location)

    def notify_op_inserted(self, op: Op) -> None:
        if op.traits & SYMBOL:
            self._new_symbols.add(op)
        self.notify_op_modified(op)

    def notify_op_modified(self, op: Op) -> None:
        if not self._is_restorable(op):
            self._record_error(op, f"edited a '{op.name}' op outside its scope")

    notify_op_moved = notify_op_modified

    def notify_op_erased(self, op: Op) -> None:
        if op in self._clones:
            self._record_error(op, f"erased its scope '{op.name}'")
        self.notify_op_modified(op)

    def restore(self, rewriter: Rewriter) -> None:
        """Restore the scopes. Raise `PyoptError` if an edit erased one or changed an op outside them."""
        if self._error is not None:
            raise self._error
        for scope, clone in self._clones.items():
            for region, original_region in zip(scope.regions, clone.regions):
                for block in reversed(region.blocks):
                    rewriter.erase_block(block)
                rewriter.move_blocks(original_region, region)
            scope.properties, scope.attributes = clone.properties, clone.attributes
            rewriter.notify_modified(scope)
