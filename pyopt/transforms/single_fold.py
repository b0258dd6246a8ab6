"""Folding without patterns, and without erasing anything but constants.

arith.addi %c1, %c2    ->    arith.constant 3
"""

from pyopt.ir import Op, Value
from pyopt.ir.traits import CONSTANT
from pyopt.rewrite import Rewriter
from pyopt.rewrite.folding import fold_op
from pyopt.rewrite.greedy import ConstantPool


def fold_each_op(root: Op, rewriter: Rewriter, max_iterations: int = 1) -> None:
    """Fold each op, up to `max_iterations` times if it changes in place. Then merge and hoist constants."""
    for op in root.walk_post_order()[:-1]:
        for _ in range(max_iterations):
            results = None if op.block is None else fold_op(op)
            if results is None:
                break
            builder = rewriter.before(op)
            if not results:
                builder.notify_modified(op)
                continue
            result_type_pairs = zip(results, op.result_types)
            builder.replace(
                op,
                [
                    fold_result
                    if isinstance(fold_result, Value)
                    else builder.create_constant(fold_result, result_type, op.dialect)
                    for fold_result, result_type in result_type_pairs
                ],
            )
    constant_pool = ConstantPool(rewriter)
    for op in root.walk()[1:]:
        if op.traits & CONSTANT:
            if op.is_unused:
                rewriter.erase(op)
            else:
                constant_pool.insert_known_constant(op)
