"""Keeps the symbol operands of `affine.apply` ops valid from one transform op to the next."""

from pyopt.ir.dialect import Dialect
from pyopt.ir.verifier import get_affected_ops
from pyopt.rewrite import Rewriter
from pyopt.rewrite.edit_tracker import EditTracker
lazy from pyopt.transforms.affine.symbol_operands import demote_invalid_symbols


class AffineSymbolTracker(EditTracker):
    def repair_symbols(self, rewriter: Rewriter) -> None:
        """Apply `demote_invalid_symbols` to the ops that the edits since the last call can have affected."""
        edited_ops, self.edited_ops = self.edited_ops, {}
        self.erased_from_blocks.clear()
        if edited_ops and Dialect.get("affine").is_registered:
            demote_invalid_symbols(get_affected_ops(edited_ops), rewriter)
