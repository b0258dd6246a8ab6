"""Compares the vectorized and the element-by-element execution of structured ops."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from support.structured import generic_ops, structured_ops
from support.values import run_text

import pyopt
from pyopt import execute
from pyopt.execute import structured


def run_by_elements(sample):
    with mock.patch.object(structured, "is_elementwise", lambda block: False):
        return run_text(sample.text, *sample.inputs)


@settings(max_examples=settings().max_examples * 4)
@given(structured_ops(elements=("i32", "f32", "i8", "i13", "i70", "f64")))
def test_vectorized_execution_agrees_with_the_element_loop(drawn):
    assert run_text(drawn.text, *drawn.inputs) == run_by_elements(drawn)


@given(structured_ops())
def test_large_reductions_are_split_into_chunks(drawn):
    with mock.patch.object(structured, "_MAX_VECTORIZED_POINTS", 4):
        assert run_text(drawn.text, *drawn.inputs) == run_by_elements(drawn)


@given(generic_ops(reductions=True, combiners=("subf", "addf"), elements=("f32", "bf16")))
def test_order_is_kept_where_it_matters(drawn):
    assert run_text(drawn.text, *drawn.inputs) == run_by_elements(drawn)


@given(structured_ops(dynamic=True))
def test_sizes_are_inferred_for_dynamic_operands(drawn):
    module = pyopt.parse(drawn.text)
    assert execute.compare(module, module).status == "same"


@pytest.mark.parametrize("element", ["f32", "i64"])
def test_matmul_agrees_with_numpy(element):
    lhs, rhs, accumulator = [
        np.arange(row_count * column_count).reshape(row_count, column_count) - 9
        for row_count, column_count in ((3, 5), (5, 4), (3, 4))
    ]
    value_type = f"tensor<?x?x{element}>"
    text = f"""func.func @f(%a: {value_type}, %b: {value_type}, %c: {value_type}) -> {value_type} {{
      %r = linalg.matmul ins(%a, %b : {value_type}, {value_type}) outs(%c : {value_type}) -> {value_type}
      return %r : {value_type}
    }}"""
    assert run_text(text, lhs, rhs, accumulator) == [(lhs @ rhs + accumulator).tolist()]


@pytest.mark.parametrize(("factor", "is_poison"), [(2.0, False), (float("nan"), True), (3e38, True)])
def test_sum_with_fastmath_flags_is_poison_only_if_not_finite(factor, is_poison):
    module = pyopt.parse("""func.func @f(%a: tensor<3xf32>, %init: tensor<f32>) -> tensor<f32> {
      %r = linalg.reduce ins(%a : tensor<3xf32>) outs(%init : tensor<f32>) dimensions = [0]
        (%x: f32, %sum: f32) {
          %next = arith.addf %x, %sum fastmath<fast> : f32
          linalg.yield %next : f32
        }
      return %r : tensor<f32>
    }""")
    if is_poison:
        with pytest.raises(pyopt.PyoptError, match="poison"):
            execute.run(module, "f", [factor] * 3, 1.0)
    else:
        assert execute.run(module, "f", [factor] * 3, 1.0) == [7.0]


def test_softmax_read_of_a_row_that_another_thread_writes_is_a_race():
    row = "memref<4xf32, strided<[1], offset: ?>>"

    def run_softmax(source_index):
        text = f"""func.func @f(%rows: memref<2x4xf32>) -> f32 {{
          %c0 = arith.constant 0 : index
          scf.forall (%i) in (2) {{
            %source = memref.subview %rows[{source_index}, 0] [1, 4] [1, 1] : memref<2x4xf32> to {row}
            %target = memref.subview %rows[%i, 0] [1, 4] [1, 1] : memref<2x4xf32> to {row}
            linalg.softmax dimension(0) ins(%source : {row}) outs(%target : {row})
          }}
          %r = memref.load %rows[%c0, %c0] : memref<2x4xf32>
          return %r : f32
        }}"""
        return run_text(text, np.ones((2, 4), np.float32))

    assert run_softmax("%i") == [0.25]
    with pytest.raises(pyopt.PyoptError, match=r"thread 1 of .* reads an element that thread 0 writes"):
        run_softmax("%c0")
