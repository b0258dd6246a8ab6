import pytest
from support.values import assert_preserves_values

UPDATE = """func.func @f(%t: tensor<4xi32>, %at: index, %count: index) -> tensor<4xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %count step %c1 iter_args(%whole = %t) -> tensor<4xi32> {
    %part = tensor.extract_slice %whole[OFFSET] [2] [1] : tensor<4xi32> to tensor<2xi32>
    %twice = arith.addi %part, %part : tensor<2xi32>
    %next = tensor.insert_slice %twice into %whole[OFFSET] [2] [1] : tensor<2xi32> into tensor<4xi32>
    scf.yield %next : tensor<4xi32>
  }
  return %r : tensor<4xi32>
}"""


@pytest.mark.parametrize(
    ("offset", "dynamic_offset", "trip_count"), [("%at", 9, 0), ("%at", 1, 3), ("1", 0, 0)]
)
def test_hoisted_slice_is_guarded_unless_in_bounds(offset, dynamic_offset, trip_count):
    text = UPDATE.replace("OFFSET", offset)
    module = assert_preserves_values(
        text, "loop-invariant-subset-hoisting", inputs=[[1, 2, 3, 4], dynamic_offset, trip_count]
    )
    [loop] = [op for op in module.walk() if op.name == "scf.for"]
    assert "slice" not in "".join(op.name for op in loop.walk())
    assert (loop.parent.name == "scf.if") == (offset == "%at")
