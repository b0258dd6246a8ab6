"""`hoist_pad` of the init that a reduction loop carries."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.values import ANY, assert_sequence_preserves_values

import pyopt


@given(
    st.sampled_from([0, 2, 3]),
    st.sampled_from([0, 1, 5]),
    st.booleans(),
    st.sampled_from(["none", "linalg.copy", "bufferization.materialize_in_destination"]),
)
def test_hoisted_init_padding_preserves_values(row_tile_size, depth, is_dynamic, copy_op_name):
    size = "?" if is_dynamic or not depth else depth + 2
    text = f"""func.func @f(%a: tensor<5x{size}xi32>, %b: tensor<{size}x3xi32>, %c: tensor<5x3xi32>)
        -> tensor<5x3xi32> {{
      %r = linalg.matmul ins(%a, %b : tensor<5x{size}xi32>, tensor<{size}x3xi32>)
          outs(%c : tensor<5x3xi32>) -> tensor<5x3xi32>
      return %r : tensor<5x3xi32>
    }}"""
    handle_types = ", ".join([ANY] * (3 if row_tile_size else 2))
    transform_ops = f"""
      %tiled:{3 if row_tile_size else 2} = transform.structured.tile_using_for %op
        tile_sizes [{row_tile_size}, 0, 2] : ({ANY}) -> ({handle_types})
      %padded:3 = transform.structured.pad %tiled#0 pad_to_multiple_of [4, 4, 2]
        {{padding_dimensions = [0, 1, 2], copy_back_op = "{copy_op_name}"}} : ({ANY}) -> ({ANY}, {ANY}, {ANY})
      %pad = transform.get_producer_of_operand %padded#0[2] : ({ANY}) -> {ANY}
      transform.structured.hoist_pad %pad by 1 loops : ({ANY}) -> {ANY}"""
    depth = depth if size == "?" else size
    inputs = [
        np.arange(1, 1 + rows * columns).reshape(rows, columns)
        for rows, columns in [(5, depth), (depth, 3), (5, 3)]
    ]
    module = assert_sequence_preserves_values(text, transform_ops, inputs=inputs)
    (matmul,) = [op for op in module.walk() if op.name == "linalg.matmul"]
    assert matmul.parent.iter_args == list(matmul.inits)


LOOP = """func.func @f(%x: tensor<4xi32>, %init: tensor<6xi32>, %n: index) -> tensor<6xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i32
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%all = %init) -> tensor<6xi32> {
    %slice = tensor.extract_slice %all[%c1] [3] [1] : tensor<6xi32> to tensor<3xi32>
    %padded = tensor.pad %slice low[1] high[0] {
    ^bb0(%j: index): tensor.yield %one : i32 } : tensor<3xi32> to tensor<4xi32>
    %sum = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
        iterator_types = ["parallel"]} ins(%x : tensor<4xi32>) outs(%padded : tensor<4xi32>) {
    ^bb0(%in: i32, %out: i32):
      %value = arith.addi %in, %out : i32
      linalg.yield %value : i32 } -> tensor<4xi32>
    %unpadded = tensor.extract_slice %sum[1] [3] [1] : tensor<4xi32> to tensor<3xi32>
    %next = tensor.insert_slice %unpadded into %all[%c1] [3] [1] : tensor<3xi32> into tensor<6xi32>
    scf.yield %next : tensor<6xi32>
  }
  return %r : tensor<6xi32>
}"""
HOIST = f"""%pad = transform.get_producer_of_operand %op[1] : ({ANY}) -> {ANY}
  transform.structured.hoist_pad %pad by 1 loops : ({ANY}) -> {ANY}"""


def test_low_padding_is_hoisted():
    module = assert_sequence_preserves_values(LOOP, HOIST)
    assert [op.parent.name for op in module.walk() if op.name == "tensor.pad"] == ["scf.if"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("%sum[1]", "%sum[0]", "a slice without the padding"),
        ("into %all[%c1]", "into %all[%c0]", "inserted where it was extracted"),
        ("%all[%c1]", "%all[%i]", "the same in each iteration"),
        ("arith.addi", "arith.divsi", "could trap"),
        ("ins(%x", "ins(%padded", "only as the init"),
        ("scf.yield %next", "scf.yield %init", "next value of its iter_arg"),
        ("scf.yield %next", "%y = tensor.extract %all[%c1] : tensor<6xi32> scf.yield %next", "no other user"),
    ],
)
def test_unsafe_hoisting_is_rejected(old, new, message):
    text = LOOP.replace(old, new)
    with pytest.raises(pyopt.PyoptError, match=message):
        assert_sequence_preserves_values(text, HOIST)
    assert assert_sequence_preserves_values(text, HOIST, may_fail=True) is None
