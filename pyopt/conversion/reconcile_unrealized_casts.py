"""Removes the `unrealized_conversion_cast` ops that partial conversions leave."""

from collections.abc import Sequence

from pyopt.dialects.builtin import UnrealizedConversionCastOp
from pyopt.ir import Op
from pyopt.rewrite import Rewriter


def erase_unused_casts(casts: Sequence[Op], rewriter: Rewriter) -> None:
    """Erase each chain of `casts` whose results are unused."""
    for op in reversed(casts):
        if op.block is not None and op.is_unused:
            rewriter.erase(op)


def reconcile_casts(root: Op, rewriter: Rewriter) -> None:
    """Remove each chain of unrealized casts under `root` whose result types equal its input types."""
    cast_ops = root.find_ops(UnrealizedConversionCastOp)
    erase_unused_casts(cast_ops, rewriter)
    cast_ops = [op for op in cast_ops if op.block is not None]
    for op in cast_ops:
        cast: Op | None = op
        visited = set()
        while isinstance(cast, UnrealizedConversionCastOp) and cast.operands and cast not in visited:
            if cast.operand_types == op.result_types and cast.operands != op.results:
                rewriter.replace(op, list(cast.operands))
                break
            visited.add(cast)
            producer: Op | None = cast.operands[0].op
            cast = producer if producer is not None and producer.results == cast.operands else None
    erase_unused_casts(cast_ops, rewriter)
