"""`pyopt.fuse_consumer` preserves values, or fails and leaves the IR unchanged."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.values import assert_preserves_values

import pyopt
from pyopt.dialects import linalg

MATRIX = "tensor<5x4xi32>"
CONSUMERS = {
    "elementwise": (MATRIX, f"linalg.mul ins(%p, %p : {MATRIX}, {MATRIX}) outs(%e : {MATRIX}) -> {MATRIX}"),
    "in_place": (MATRIX, f"linalg.add ins(%p, %c : {MATRIX}, {MATRIX}) outs(%p : {MATRIX}) -> {MATRIX}"),
    "transpose": (
        "tensor<4x5xi32>",
        f"linalg.transpose ins(%p : {MATRIX}) outs(%e : tensor<4x5xi32>) permutation = [1, 0]",
    ),
    "row_sum": (
        "tensor<5xi32>",
        f"linalg.reduce {{arith.addi}} ins(%p : {MATRIX}) outs(%e : tensor<5xi32>) dimensions = [1]",
    ),
}


def build_program(consumer_name):
    result_type, consumer = CONSUMERS[consumer_name]
    return f"""
    func.func @main(%a: tensor<5x3xi32>, %b: tensor<3x4xi32>, %c: {MATRIX}, %x: i32)
        -> ({MATRIX}, {result_type}) {{
      %p = linalg.matmul ins(%a, %b : tensor<5x3xi32>, tensor<3x4xi32>) outs(%c : {MATRIX}) -> {MATRIX}
      %e = tensor.splat %x : {result_type}
      %r = {consumer}
      return %p, %r : {MATRIX}, {result_type}
    }}"""


def tile_producer(text, sizes, parallel):
    module = pyopt.parse(text)
    pyopt.tile(next(iter(module.find_ops(linalg.MatmulOp))), sizes, parallel=parallel)
    return pyopt.to_text(module)


def fuse_last_op(module):
    consumer = list(module.find_ops(linalg.StructuredOp))[-1]
    loop = consumer.operands[0].op
    assert loop.contains(pyopt.fuse_consumer(consumer, loop).op)


@given(st.sampled_from(list(CONSUMERS)), st.integers(1, 4), st.integers(0, 3), st.booleans())
def test_fusion_preserves_values(consumer_name, row_count, column_count, parallel):
    sizes = [row_count, 0 if consumer_name == "row_sum" else column_count]
    assert_preserves_values(tile_producer(build_program(consumer_name), sizes, parallel), fuse_last_op)


@pytest.mark.parametrize(("consumer_name", "sizes"), [("elementwise", [2, 0, 2]), ("row_sum", [2, 2])])
def test_partial_tiles_are_not_fused(consumer_name, sizes):
    text = tile_producer(build_program(consumer_name), sizes, parallel=False)
    assert assert_preserves_values(text, fuse_last_op, may_fail=True) is None
