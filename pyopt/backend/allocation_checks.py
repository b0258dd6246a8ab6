"""Asserts that the byte size of an allocation does not wrap around, which would yield too small a buffer.

    %m = memref.alloc(%n) : memref<?x8xf32>

gets, in front of it,

    %fits = arith.cmpf ule, uitofp(%n) * 32.0, 2^56
    cf.assert %fits, "out of memory: ..."
"""

import math
import operator
from functools import reduce

from pyopt.dialects import cf, memref
from pyopt.ir import IntOrValue, MemRefType, Op, f64, i64
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.memref.allocas import estimate_element_bytes
from pyopt.transforms.utils.expressions import Expr

ALLOCATION_MESSAGE_SUFFIX = ": expected an allocation of 0 to 2^56 bytes"
_MAX_BYTES = 1 << 56
"""More than any address space holds, with a margin below 2^63 for padding and alignment."""
_UNKNOWN_ELEMENT_BYTES = 256


def insert_allocation_checks(module: Op) -> None:
    """Insert an assertion before each allocation in `module` whose size is dynamic or too large."""
    rewriter = Rewriter()
    for op in module.walk_materialized():
        if isinstance(op, memref.AllocLike | memref.ReallocOp):
            _insert_check(op, rewriter.before(op))


def _insert_check(op: memref.AllocLike | memref.ReallocOp, rewriter: Rewriter) -> None:
    memref_type = op.result.type_as(MemRefType)
    dynamic_sizes = op.operands[1:] if isinstance(op, memref.ReallocOp) else op.dynamic_sizes
    element_bytes = estimate_element_bytes(memref_type.element_type) or _UNKNOWN_ELEMENT_BYTES
    static_bytes = math.prod([size for size in memref_type.shape if size is not None]) * element_bytes
    if not dynamic_sizes and static_bytes <= _MAX_BYTES:
        return
    # A product of floats does not wrap around. As an unsigned number, a negative size is too large.
    sizes: list[IntOrValue] = [min(static_bytes, 2 * _MAX_BYTES), *dynamic_sizes]
    factors = [
        Expr(get_or_create_index_value(rewriter, size), rewriter.value)
        .apply("arith.index_cast", result=i64)
        .apply("arith.uitofp", result=f64)
        for size in sizes
    ]
    fits = reduce(operator.mul, factors).compare("ule", float(_MAX_BYTES))
    failure = "stack overflow" if isinstance(op, memref.AllocaOp) else "out of memory"
    rewriter.insert(cf.AssertOp(fits.value, msg=failure + ALLOCATION_MESSAGE_SUFFIX))
