"""What the pass manager does after each pass: it repairs affine symbols, and verifies what has changed."""

from collections.abc import Iterator
from contextlib import contextmanager

from pyopt.ir import Op, PyoptError, VerifyError, verify
from pyopt.ir.dialect import Dialect
from pyopt.ir.verifier import verify_edits
from pyopt.rewrite import Rewriter
from pyopt.rewrite.edit_tracker import EditTracker
lazy from pyopt.passes.pipeline import PassInvocation
lazy from pyopt.transforms.affine.symbol_operands import demote_invalid_symbols


@contextmanager
def verify_pass(rewriter: Rewriter, invocation: PassInvocation, op: Op) -> Iterator[None]:
    """Verify the part of `op` that the pass `invocation` may change through `rewriter`."""
    edits = EditTracker()
    # Not `add_listeners`, which would drop the analyses that the pass caches for the next function.
    if notifies_edits := invocation.pass_info.notifies_edits:
        rewriter.listeners.insert(0, edits)
    try:
        yield
    finally:
        if notifies_edits:
            rewriter.listeners.remove(edits)
    try:
        try:
            if not notifies_edits or edits.has_erased_symbol:
                verify(op)
            elif edits.edited_ops or edits.erased_from_blocks:
                verify_edits(op, edits.edited_ops, edits.erased_from_blocks)
        except VerifyError:
            # The verifier finds the invalid symbols, so a pass that leaves none costs no extra traversal.
            if not _repair_affine_symbols(op, rewriter):
                raise
            verify(op)
    except PyoptError as error:
        raise error.attach_note(
            f"the IR was valid before the pass '{invocation.pass_info.name}'", op.location
        ) from None


@contextmanager
def repair_after_pass(rewriter: Rewriter, invocation: PassInvocation, op: Op) -> Iterator[None]:
    """Like `verify_pass`, but only repair the affine symbols in `op`."""
    yield
    _repair_affine_symbols(op, rewriter)


def _repair_affine_symbols(root: Op, rewriter: Rewriter) -> bool:
    """Apply `demote_invalid_symbols` inside `root`, and return whether any op needed it."""
    return Dialect.get("affine").is_registered and demote_invalid_symbols(root.walk_materialized(), rewriter)
