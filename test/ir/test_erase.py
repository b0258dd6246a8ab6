"""The results of an erased op still give its class and properties."""

from pyopt.dialects import arith
from pyopt.ir import IntegerAttr, i32


def test_results_of_erased_constants_keep_their_values():
    attributes = [IntegerAttr(number, i32) for number in (1, 2, 1)]
    ops = [arith.ConstantOp(value=attribute) for attribute in attributes]
    for op in ops:
        op.erase()
    assert [op.result.constant for op in ops] == attributes
