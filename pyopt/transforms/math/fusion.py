"""Fuses pairs of ops into `math.fma` and `math.sincos`."""

from pyopt.dialects import arith, math
from pyopt.ir import Block, Op, Value
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.rewrite.greedy import apply_patterns


@pattern(arith.AddFOp)
def _fuse_multiply_add(op: arith.AddFOp, rewriter: Rewriter) -> bool:
    for product_op, addend in ((op.lhs.op, op.rhs), (op.rhs.op, op.lhs)):
        if isinstance(product_op, arith.MulFOp) and "contract" in (
            fastmath_flags := op.fastmath & product_op.fastmath
        ):
            rewriter.replace_with(
                op, math.FmaOp(a=product_op.lhs, b=product_op.rhs, c=addend, fastmath=fastmath_flags)
            )
            return True
    return False


def uplift_to_fma(root: Op, rewriter: Rewriter) -> None:
    """Rewrite `addf(mulf(a, b), c)` under `root` to `fma(a, b, c)`, if both ops have the `contract` flag."""
    apply_patterns(root, PatternSet(_fuse_multiply_add), rewriter)


def fuse_sincos(root: Op, rewriter: Rewriter) -> None:
    """Fuse `sin(x)` and `cos(x)` with equal flags in a block of `root` to `sincos(x)` at the earlier op."""
    unpaired_ops: dict[tuple[Block | None, Value, frozenset[str], bool], Op] = {}
    for op in root.walk():
        if not isinstance(op, math.SinOp | math.CosOp):
            continue
        is_sine, key = isinstance(op, math.SinOp), (op.block, op.operand, op.fastmath)
        if (earlier_op := unpaired_ops.pop((*key, not is_sine), None)) is None:
            unpaired_ops.setdefault((*key, is_sine), op)
            continue
        sincos_op = rewriter.before(earlier_op).insert(
            math.SincosOp(operand=op.operand, fastmath=op.fastmath)
        )
        rewriter.replace(earlier_op, [sincos_op.cos if is_sine else sincos_op.sin])
        rewriter.replace(op, [sincos_op.sin if is_sine else sincos_op.cos])
