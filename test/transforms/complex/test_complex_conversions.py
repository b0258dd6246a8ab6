"""The conversions of the complex dialect agree with the executor."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.native import assert_native_matches_executor

import pyopt
from pyopt import execute

UNARY_NAMES = [
    "abs",
    "angle",
    "conj",
    "cos",
    "exp",
    "expm1",
    "log",
    "log1p",
    "neg",
    "rsqrt",
    "sign",
    "sin",
    "sqrt",
    "tan",
    "tanh",
]
BINARY_NAMES = ["add", "atan2", "div", "eq", "mul", "neq", "pow", "sub"]
RESULT_TYPES = {"abs": "f32", "angle": "f32", "eq": "i1", "neq": "i1"}
MODERATE_NUMBERS = st.complex_numbers(min_magnitude=0.125, max_magnitude=4, width=64, allow_subnormal=False)


def run_before_and_after(name, *columns):
    """Return `complex.<name>` of `columns`, computed in a linalg body before and after its expansion."""
    element_type, operands = RESULT_TYPES.get(name, "complex<f32>"), "xy"[: len(columns)]
    source, result = [
        f"tensor<{len(columns[0])}x{scalar_type}>" for scalar_type in ("complex<f32>", element_type)
    ]
    text = f"""func.func @f({", ".join(f"%{x}s: {source}" for x in operands)}) -> {result} {{
      %init = tensor.empty() : {result}
      %r = linalg.map ins({", ".join(f"%{x}s" for x in operands)} : {", ".join([source] * len(columns))})
          outs(%init : {result}) ({"".join(f"%{x}: complex<f32>, " for x in operands)}%out: {element_type}) {{
        %z = complex.{name} {", ".join(f"%{x}" for x in operands)} : complex<f32>
        linalg.yield %z : {element_type}
      }}
      return %r : {result}
    }}"""
    original_module, transformed_module = pyopt.parse(text), pyopt.parse(text)
    pyopt.run_pipeline(transformed_module, "convert-complex-to-standard")
    assert f"complex.{name} " not in str(transformed_module)
    arguments = [np.array(column, np.complex64) for column in columns]
    return [
        execute.run(module, "f", *arguments)[0].astype(complex)
        for module in (original_module, transformed_module)
    ]


@pytest.mark.parametrize("name", UNARY_NAMES + BINARY_NAMES)
@settings(max_examples=2)
@given(numbers=st.lists(MODERATE_NUMBERS, min_size=3, max_size=3))
def test_moderate_values(name, numbers):
    columns = [[*numbers, 0.5 - 2j, -3 + 0.25j], [1.5 + 0.5j, -2 + 1j, 0.5j, 0.5 - 2j, 3]]
    expected, actual = run_before_and_after(name, *columns[: 1 + (name in BINARY_NAMES)])
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", ["abs", "angle", "conj", "log", "log1p", "neg", "sign", "sqrt", "tanh"])
def test_extreme_values(name):
    component_values = [0.0, -0.0, 1e-30, -4.0, 2e38, -2e38] + [math.inf, -math.inf] * (
        name not in ("sign", "tanh")
    )
    expected, actual = run_before_and_after(
        name, [complex(*components) for components in itertools.product(component_values, repeat=2)]
    )
    for get_part in (np.real, np.imag):
        np.testing.assert_allclose(get_part(actual), get_part(expected), rtol=1e-5, atol=1e-37)
    np.testing.assert_array_equal(np.signbit(actual.imag), np.signbit(expected.imag))


def test_division_does_not_overflow():
    numerators, divisors = (
        [3e38 + 3e38j, 1e-30j, 1 + 1j, 1],
        [3e38 + 3e38j, 1e-30, 0, complex(math.inf, math.inf)],
    )
    _, actual = run_before_and_after("div", numerators, divisors)
    assert actual.tolist() == [1, 1j, complex(math.inf, math.inf), 0]


def test_exponential_does_not_overflow():
    expected, actual = run_before_and_after("exp", [88.9 + 0.8j, 500])
    np.testing.assert_allclose(actual, expected, rtol=1e-5)


@pytest.mark.parametrize("conversion", ["cse", "convert-complex-to-standard", "convert-complex-to-libm"])
def test_machine_code(conversion):
    text = """func.func @f(%x: tensor<3xf32>) -> tensor<3xf32> {
      %init = tensor.empty() : tensor<3xf32>
      %r = linalg.map ins(%x : tensor<3xf32>) outs(%init : tensor<3xf32>) (%a: f32, %out: f32) {
        %position = linalg.index 0 : index
        %two = index.constant 2
        %half = index.ceildivs %position, %two
        %integer = index.casts %half : index to i32
        %b = arith.sitofp %integer : i32 to f32
        %z = complex.create %a, %b : complex<f32>
        %w = complex.constant [0.5 : f32, -2.0 : f32] : complex<f32>
        %quotient = complex.div %z, %w : complex<f32>
        %root = complex.sqrt %quotient : complex<f32>
        %power = complex.pow %root, %w : complex<f32>
        %bits = complex.bitcast %power : complex<f32> to f64
        %restored = complex.bitcast %bits : f64 to complex<f32>
        %angle = complex.angle %restored : complex<f32>
        %result = math.erf %angle : f32
        linalg.yield %result : f32
      }
      return %r : tensor<3xf32>
    }"""
    pipeline = (
        f"one-shot-bufferize{{bufferize-function-boundaries}},convert-linalg-to-loops,{conversion},"
        "convert-math-to-libm,convert-scf-to-cf,convert-to-llvm"
    )
    assert_native_matches_executor(text, [np.array([1.5, -3.0, 0.25], np.float32)], pipeline)


@pytest.mark.parametrize("name", ["mul", "div"])
def test_only_a_factor_of_one_leaves_a_non_finite_result_unspecified(name):
    def parse_function(factor, result):
        return pyopt.parse(f"""func.func @f(%a: f32, %b: f32) -> complex<f32> {{
          %z = complex.create %a, %b : complex<f32>
          %w = complex.constant [{factor} : f32, 0.0 : f32] : complex<f32>
          %negated = complex.neg %z : complex<f32>
          %r = complex.{name} %z, %w : complex<f32>
          return {result} : complex<f32>
        }}""")

    original = parse_function(1.0, "%r")
    for pipeline in ("canonicalize", "convert-complex-to-standard"):
        changed = original.clone()
        pyopt.run_pipeline(changed, pipeline)
        assert f"complex.{name}" not in pyopt.to_text(changed)
        assert pyopt.compare(original, changed).status == "same"
    assert pyopt.compare(parse_function(-1.0, "%r"), parse_function(-1.0, "%negated")).status == "different"
