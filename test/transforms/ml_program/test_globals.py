"""The globals of ml_program keep their values between loads, and in native code between calls."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.tools import run_mlir_opt
from support.values import append_transform_sequence, assert_preserves_values, run_text

import pyopt

TEXT = Path(__file__).with_name("bufferize.mlir").read_text()


def test_load_returns_last_stored_value():
    assert run_text(TEXT, 10) == [[1, 2], [11, 4]]


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_bufferization_preserves_values(seed):
    assert_preserves_values(TEXT, "cse, one-shot-bufferize", seed=seed)


def test_compiled_function_keeps_state():
    advance = pyopt.compile_function(pyopt.parse(TEXT))
    results = [[result.tolist() for result in advance(10)] for _ in range(2)]
    assert results == [[[1, 2], [11, 4]], [[11, 4], [21, 4]]]


def test_text_is_that_of_mlir_opt():
    assert pyopt.to_text(pyopt.parse(TEXT)).strip() == run_mlir_opt(TEXT).strip()


def test_function_is_not_bufferized_without_its_globals():
    schedule = """
    %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %r = transform.bufferization.one_shot_bufferize %f : (!transform.any_op) -> !transform.any_op"""
    text = append_transform_sequence(TEXT, schedule)
    assert assert_preserves_values(text, "transform-interpreter", may_fail=True) is None


def test_dynamic_global_is_not_bufferized():
    with pytest.raises(pyopt.PyoptError, match="expected a static shape"):
        pyopt.run_pipeline(pyopt.parse(TEXT.replace("tensor<i64>", "tensor<?xi64>")), "one-shot-bufferize")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("global_load_const @table", "global_load_const @state", "to name an immutable global"),
        ("global_store @state", "global_store @table", "to name a mutable global"),
        ("global_store @state", "global_store @advance", "to name an 'ml_program.global'"),
        ("global_store @state", "global_store @unused", "accessed value"),
    ],
)
def test_invalid_access_is_error(old, new, message):
    with pytest.raises(pyopt.PyoptError, match=message):
        pyopt.parse(TEXT.replace(old, new))
