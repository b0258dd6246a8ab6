"""A cached verifier result applies only to ops with the same types and properties."""

import pytest

import pyopt

VIEW = """
func.func @f{index}(%m: memref<8xf32>) {{
  %v = memref.subview %m[0] [{size}] [1] : memref<8xf32> to memref<{result_size}xf32, strided<[1]>>
  return
}}
"""


@pytest.mark.parametrize(("size", "result_size"), [(4, 5), (5, 4)])
def test_invalid_op_after_similar_valid_op(size, result_size):
    text = VIEW.format(index=0, size=4, result_size=4)
    text += VIEW.format(index=1, size=size, result_size=result_size)
    for _ in range(2):
        with pytest.raises(pyopt.PyoptError, match="expected the slice type"):
            pyopt.parse(text)


@pytest.mark.parametrize(
    ("invalid_op", "message"),
    [
        ('"arith.addi"(%x, %x, %x) : (i32, i32, i32) -> ()', "expected 2 operands"),
        ('%1:2 = "arith.addi"(%x) : (i32) -> (i32, i32)', "expected 2 operands"),
        ('%1 = "arith.addi"(%x, %x) ({}) : (i32, i32) -> i32', "expected 0 regions"),
    ],
)
def test_invalid_counts_after_valid_op_with_the_same_types(invalid_op, message):
    with pytest.raises(pyopt.PyoptError, match=message):
        pyopt.parse(f"func.func @f(%x: i32) {{ %0 = arith.addi %x, %x : i32\n{invalid_op}\nreturn }}")
