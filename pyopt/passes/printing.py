"""Passes that write the IR, or statistics of it, to standard error."""

import sys
from collections import Counter
lazy from json import dumps

from pyopt.ir import Op
from pyopt.passes.registry import register_pass
lazy from pyopt.debugging import format_op
lazy from pyopt.passes.instrumentation import print_dump
lazy from pyopt.rewrite import Rewriter


@register_pass("print-ir", notifies_edits=True)
def print_ir(op: Op, rewriter: Rewriter, *, label: str = "") -> None:
    """Write the IR to standard error."""
    print_dump(f"IR Dump {label}".rstrip(), format_op(op))


@register_pass("print-op-stats", notifies_edits=True)
def print_op_stats(op: Op, rewriter: Rewriter, *, json: bool = False) -> None:
    """Write the number of ops of each name to standard error."""
    op_counts = dict(sorted(Counter([nested_op.name for nested_op in op.walk()]).items()))
    text = dumps(op_counts, indent=2, separators=(",", " : ")) if json else _format_count_table(op_counts)
    print(text, file=sys.stderr)


def _format_count_table(op_counts: dict[str, int]) -> str:
    """Return `op_counts` as a table whose names are aligned at the dot after the dialect."""
    mnemonics = [name.partition(".")[2] or name for name in op_counts]
    prefixes = list(map(str.removesuffix, op_counts, mnemonics))
    prefix_width, mnemonic_width = max(map(len, prefixes)), max(map(len, mnemonics))
    rows = [
        f"  {prefix:>{prefix_width}}{mnemonic:<{mnemonic_width}} , {count}"
        for prefix, mnemonic, count in zip(prefixes, mnemonics, op_counts.values())
    ]
    return "\n".join(["Operations encountered:", "-----------------------", *rows])
