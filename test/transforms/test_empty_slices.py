"""Tests that transforms create valid IR for an empty slice at or past the end of its base."""

import numpy as np
import pytest
from support.modules import transform_text
from support.values import ANY, append_transform_sequence, run_text

from pyopt.dialects.slicing import OffsetSizeAndStrideOpInterface

PAD = """tensor.pad %empty low[2] high[0] { ^bb0(%i: index): tensor.yield %one : i32 }
  : tensor<?xi32> to tensor<2xi32>"""
CONCAT = "tensor.concat dim(0) %pair, %empty : (tensor<2xi32>, tensor<?xi32>) -> tensor<2xi32>"
BUFFERIZE = "one-shot-bufferize{bufferize-function-boundaries}"
MATCH_PAD = f'%pad = transform.structured.match ops{{["tensor.pad"]}} in %root : ({ANY}) -> {ANY}\n'


def format_patterns(name):
    return f"""%f = transform.structured.match ops{{["func.func"]}} in %root : ({ANY}) -> {ANY}
      transform.apply_patterns to %f {{ transform.apply_patterns.{name} }} : {ANY}"""


@pytest.mark.parametrize(
    ("op_text", "step"),
    [
        (PAD, BUFFERIZE),
        (PAD, format_patterns("linalg.decompose_pad")),
        (PAD, f"{MATCH_PAD}%buffer, %new = transform.structured.bufferize_to_allocation %pad : {ANY}"),
        (
            PAD,
            f"{MATCH_PAD}transform.structured.rewrite_in_destination_passing_style %pad : ({ANY}) -> {ANY}",
        ),
        (CONCAT, BUFFERIZE),
        (CONCAT.replace("%empty", "%none").replace("?", "0"), BUFFERIZE),
        (CONCAT.replace("%empty", "%none").replace("?", "0"), format_patterns("tensor.decompose_concat")),
    ],
)
def test_empty_operand_at_end_of_result(op_text, step):
    text = f"""func.func @f(%pair: tensor<2xi32>, %empty: tensor<?xi32>, %none: tensor<0xi32>)
        -> tensor<2xi32> {{
      %one = arith.constant 1 : i32
      %r = {op_text}
      return %r : tensor<2xi32> }}"""
    module = transform_text(
        text if step == BUFFERIZE else append_transform_sequence(text, step),
        step if step == BUFFERIZE else "transform-interpreter",
    )
    assert not any(op.name in ("tensor.pad", "tensor.concat") for op in module.walk())
    # Unlike pyopt, mlir-opt also rejects a static offset at the end if the size is a static 0.
    assert not any(
        op.offsets[0] == 2 for op in module.walk() if isinstance(op, OffsetSizeAndStrideOpInterface)
    )
    empty = np.ones(0, "int32")
    assert run_text(str(module), np.ones(2, "int32"), empty, empty, entry="f") == [[1, 1]]


@pytest.mark.parametrize("lowering", ["", f"{BUFFERIZE},"])
def test_runtime_verification_accepts_threads_without_elements(lowering):
    text = """func.func @f(%a: tensor<2x?xi32>) -> tensor<2x?xi32> {
      %r = linalg.add ins(%a, %a : tensor<2x?xi32>, tensor<2x?xi32>)
        outs(%a : tensor<2x?xi32>) -> tensor<2x?xi32>
      return %r : tensor<2x?xi32> }"""
    tiling = f"transform.structured.tile_using_forall %op num_threads [4, 4] : ({ANY}) -> ({ANY}, {ANY})"
    module = transform_text(
        append_transform_sequence(text, tiling),
        f"transform-interpreter,{lowering}generate-runtime-verification",
    )
    assert run_text(str(module), np.array([[1], [2]], "int32"), entry="f") == [[[2], [4]]]
