"""Folds of the `llvm` dialect."""

from pyopt.dialects import llvm
from pyopt.ir import Value
from pyopt.rewrite import register_fold

_MAX_SKIPPED_INSERTS = 64
"""The search budget of one fold, which keeps long chains of `llvm.insertvalue` from taking quadratic time."""


@register_fold(llvm.ExtractValueOp)
def _fold_extract_of_insert(op: llvm.ExtractValueOp) -> Value | None:
    """Fold `op`, `extractvalue (insertvalue %x, %s[1])[1]`, to `%x`, past insertions of other members."""
    producer = op.container.op
    for _ in range(_MAX_SKIPPED_INSERTS):
        if not isinstance(producer, llvm.InsertValueOp):
            break
        if producer.position == op.position:
            return producer.value
        if all(
            insert_index == extract_index
            for insert_index, extract_index in zip(producer.position, op.position)
        ):
            break
        producer = producer.container.op
    return None
