"""Arrays that share memory alias as memref arguments, in the executor and in native code."""

from functools import cache, partial

import numpy as np
import pytest

import pyopt

ROW, MATRIX = "memref<2xi32>", "memref<2x2xi32>"
STORE_AND_LOAD = f"""func.func @main(%a: {ROW}, %b: {ROW}) -> i32 {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %nine = arith.constant 9 : i32
  %view = memref.cast %a : {ROW} to memref<?xi32>
  memref.store %nine, %view[%c1] : memref<?xi32>
  %x = memref.load %b[%c0] : {ROW}
  %y = memref.load %b[%c1] : {ROW}
  %r = arith.addi %x, %y : i32
  return %r : i32
}}"""
ADD = f"""func.func @main(%a: {MATRIX}, %b: {MATRIX}, %c: {MATRIX}) {{
  linalg.add ins(%a, %b : {MATRIX}, {MATRIX}) outs(%c : {MATRIX})
  return
}}"""
RETURN_TENSOR = """func.func @main(%a: tensor<i32>, %m: memref<i32>) -> tensor<i32> {
  %nine = arith.constant 9 : i32
  memref.store %nine, %m[] : memref<i32>
  return %a : tensor<i32>
}"""


@cache
def load_function(text, backend):
    module = pyopt.parse(text)
    return pyopt.compile_function(module) if backend == "native" else partial(pyopt.run, module, None)


pytestmark = pytest.mark.parametrize("backend", ["executor", "native"])


@pytest.mark.parametrize(
    ("dtype", "first", "second", "expected_sum", "expected_array"),
    [
        (np.int32, np.s_[:2], np.s_[:2], 9, [0, 9, 2, 3]),
        (np.int64, np.s_[:2], np.s_[:2], 9, [0, 9, 2, 3]),
        (np.int32, np.s_[::2], np.s_[::2], 9, [0, 1, 9, 3]),
        (np.int32, np.s_[:2], np.s_[1:3], 11, [0, 9, 2, 3]),
        (np.int32, np.s_[1:3], np.s_[:2], 1, [0, 1, 9, 3]),
        (np.int32, np.s_[::2], np.s_[1::2], 4, [0, 1, 9, 3]),
    ],
)
def test_store_is_visible_through_the_other_view(backend, dtype, first, second, expected_sum, expected_array):
    array = np.arange(4, dtype=dtype)
    assert load_function(STORE_AND_LOAD, backend)(array[first], array[second]) == [expected_sum]
    assert array.tolist() == expected_array


def test_overlap_that_a_copy_would_remove_is_an_error(backend):
    array = np.arange(4, dtype=np.int32)
    with pytest.raises(pyopt.PyoptError, match="arguments #0 and #1 share memory"):
        load_function(STORE_AND_LOAD, backend)(array[::2], array[2:])
    assert array.tolist() == [0, 1, 2, 3]


def test_read_only_arguments_may_overlap_in_any_layout(backend):
    matrix, output = np.arange(4, dtype=np.int32).reshape(2, 2), np.zeros((2, 2), np.int32)
    load_function(ADD, backend)(matrix, matrix.T, output)
    assert output.tolist() == [[0, 3], [3, 6]]
    with pytest.raises(pyopt.PyoptError, match="arguments #1 and #2 share memory"):
        load_function(ADD, backend)(output, matrix.T, matrix)


def test_tensor_result_keeps_the_value_before_a_store(backend):
    array = np.array(1, np.int32)
    assert (load_function(RETURN_TENSOR, backend)(array, array), array) == ([1], 9)
