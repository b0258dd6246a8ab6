"""Variables keep their values between the ops of a call, and in native code between calls."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.tools import run_mlir_opt
from support.values import assert_preserves_values, run_text

import pyopt

TEXT = Path(__file__).with_name("tosa-variables.mlir").read_text()


def test_read_returns_last_written_value():
    assert run_text(TEXT, np.array([10, 20])) == [[1, 2], [11, 22]]


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_lowering_preserves_values(seed):
    assert_preserves_values(TEXT, "tosa-to-mlprogram", seed=seed)


def test_compiled_function_keeps_state():
    accumulate = pyopt.compile_function(pyopt.parse(TEXT))
    results = [[result.tolist() for result in accumulate(np.array([10, 20]))] for _ in range(2)]
    assert results == [[[1, 2], [11, 22]], [[11, 22], [21, 42]]]


def test_mlir_opt_reads_same_ir():
    assert run_mlir_opt(pyopt.to_text(pyopt.parse(TEXT), generic=True)) == run_mlir_opt(TEXT)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("read @total : tensor<?", "read @other : tensor<?", "to name a 'tosa.variable'"),
        ("@previous : tensor<2xi32>", "@previous : tensor<3xi32>", "expected the variable's type"),
        ("@previous : tensor<2xi32>", "@previous : i32", "expected a ranked tensor type"),
    ],
)
def test_invalid_variable_is_rejected(old, new, message):
    with pytest.raises(pyopt.PyoptError, match=message):
        pyopt.parse(TEXT.replace(old, new))
