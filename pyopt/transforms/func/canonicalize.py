"""Canonicalization patterns of the func dialect."""

from pyopt.dialects import func
from pyopt.rewrite import Rewriter, canonical


@canonical(func.CallIndirectOp)
def convert_indirect_to_direct_call(op: func.CallIndirectOp, rewriter: Rewriter) -> bool:
    if not isinstance(constant := op.callee.op, func.ConstantOp):
        return False
    call = func.CallOp(
        op.arguments,
        callee=constant.function,
        outputs=op.result_types,
        arg_attrs=op.arg_attrs,
        res_attrs=op.res_attrs,
    )
    rewriter.replace_with(op, call)
    return True
