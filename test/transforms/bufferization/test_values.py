from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.modules import transform_text
from support.programs import tensor_programs
from support.structured import structured_ops
from support.values import assert_preserves_values, run_text

import pyopt
from pyopt.transforms.bufferization import alias_graph

BUFFERIZE = "one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops %s}"
OPTIONS = [
    "",
    "analysis-heuristic=top-down",
    "function-boundary-type-conversion=identity-layout-map",
    "copy-before-write",
]


@given(
    tensor_programs(),
    st.sampled_from(OPTIONS),
    st.sampled_from(["", ",canonicalize,drop-equivalent-buffer-results"]),
    st.sampled_from([alias_graph.MAX_TENSOR_CHOICES, 0]),
)
def test_programs_preserve_values(text, option, cleanup, max_choices):
    module = pyopt.parse(text)
    with patch.object(alias_graph, "MAX_TENSOR_CHOICES", max_choices):
        pyopt.run_pipeline(module, BUFFERIZE % option + cleanup)
    bufferized_text = pyopt.to_text(module)
    assert "tensor." not in bufferized_text
    for condition in (False, True):
        arguments = [[10, 20, 30, 40, 50, 60], [-1, -3, -7, -9, -11, -13], condition]
        assert run_text(bufferized_text, *arguments) == run_text(text, *arguments), bufferized_text


@given(structured_ops())
def test_structured_ops_lowered_to_loops_preserve_values(sample):
    module = assert_preserves_values(
        sample.text, BUFFERIZE % "" + ",convert-linalg-to-loops", inputs=sample.inputs
    )
    assert "linalg." not in str(module)


def test_failed_bufferization_leaves_ir_unchanged():
    text = """func.func @f(%c: i1) -> tensor<2xf32> {
      %a = bufferization.alloc_tensor() {memory_space = 1} : tensor<2xf32>
      %b = bufferization.alloc_tensor() {memory_space = 2} : tensor<2xf32>
      %r = arith.select %c, %a, %b : tensor<2xf32>
      return %r : tensor<2xf32>
    }"""
    module = pyopt.parse(text)
    with pytest.raises(pyopt.PyoptError, match="different memory spaces"):
        pyopt.run_pipeline(module, BUFFERIZE % "")
    assert str(module) == str(pyopt.parse(text))


def test_long_call_chain_is_bufferized():
    tensor_type = "tensor<2xi32>"
    function_template = (
        "func.func @f{0}(%t: {2}) -> {2} {{ %r = call @f{1}(%t) : ({2}) -> {2} return %r : {2} }}\n"
    )
    text = "".join(function_template.format(index, index + 1, tensor_type) for index in range(1500))
    module = transform_text(f"{text}func.func private @f1500({tensor_type}) -> {tensor_type}", BUFFERIZE % "")
    assert "tensor" not in str(module)


def test_empty_tensor_of_masked_write_is_eliminated():
    text = """func.func @f(%v: vector<4xi32>, %t: tensor<6xi32>) -> tensor<6xi32> {
      %c0 = arith.constant 0 : index
      %mask = vector.constant_mask [3] : vector<4xi1>
      %empty = tensor.empty() : tensor<3xi32>
      %written = vector.mask %mask {
        vector.transfer_write %v, %empty[%c0] : vector<4xi32>, tensor<3xi32>
      } : vector<4xi1> -> tensor<3xi32>
      %r = tensor.insert_slice %written into %t[1] [3] [1] : tensor<3xi32> into tensor<6xi32>
      return %r : tensor<6xi32>
    }"""
    assert "tensor.extract_slice" in str(assert_preserves_values(text, "eliminate-empty-tensors"))
