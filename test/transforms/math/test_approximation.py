"""The polynomials of `math-approximate-vectors` are accurate to a few ulp, and keep the special values."""

import math

import numpy as np
import pytest

import pyopt

NAMES = ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "sinh", "cosh", "tanh")
REFERENCES = {name: getattr(np, name) for name in NAMES}
REFERENCES["erf"] = np.vectorize(math.erf)
SPECIAL_VALUES = [0.0, -0.0, 1.0, -1.0, math.inf, -math.inf, math.nan, 1e-45, 88.72, 88.73, -103.9, 3e38]
EVERY_MAGNITUDE = np.arange(0, 1 << 32, 40_009).astype(np.uint32).view(np.float32)


def assert_within_three_ulp(actual, expected):
    is_nan = np.isnan(expected)
    assert np.array_equal(np.isnan(actual), is_nan)
    assert np.array_equal(np.signbit(actual[~is_nan]), np.signbit(expected[~is_nan]))
    assert np.array_equal(np.isinf(actual), np.isinf(expected))
    assert np.abs(actual.view(np.int32) - expected.view(np.int32))[~is_nan].max() <= 3


@pytest.mark.parametrize("name", REFERENCES)
def test_approximation_is_within_three_ulp(name):
    text = f"""func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {{
      %y = math.{name} %x : tensor<?xf32>
      return %y : tensor<?xf32>
    }}"""
    zeros_of_sin_and_cos = np.float32(np.arange(200_000) * np.pi / 2)
    source = np.concatenate(
        [
            np.float32(SPECIAL_VALUES),
            EVERY_MAGNITUDE,
            np.linspace(-5, 5, 100_001, dtype="f4"),
            zeros_of_sin_and_cos,
        ]
    )
    [actual] = pyopt.compile_function(pyopt.parse(text))(source)
    with np.errstate(all="ignore"):
        expected = REFERENCES[name](source.astype(np.float64)).astype(np.float32)
    assert_within_three_ulp(actual, expected)


@pytest.mark.parametrize("constant", [None, -2.0, -0.5, 0.0, 0.5, 3.0, 0.75, 5.0])
def test_power_is_within_three_ulp(constant):
    exponent_op = "arith.mulf %y, %one" if constant is None else f"arith.constant {constant}"
    text = f"""func.func @main(%xs: tensor<?xf32>, %ys: tensor<?xf32>) -> tensor<?xf32> {{
      %r = linalg.map ins(%xs, %ys : tensor<?xf32>, tensor<?xf32>) outs(%xs : tensor<?xf32>)
          (%x: f32, %y: f32, %unused: f32) {{
        %one = arith.constant 1.0 : f32
        %exponent = {exponent_op} : f32
        %z = math.powf %x, %exponent : f32
        linalg.yield %z : f32
      }}
      return %r : tensor<?xf32>
    }}"""
    special_bases, special_exponents = np.meshgrid(*[[*SPECIAL_VALUES, -3, -2, -0.5, 0.5, 2, 3]] * 2)
    bases = np.concatenate([EVERY_MAGNITUDE[~np.isnan(EVERY_MAGNITUDE)], np.linspace(0.999, 1.001, 9999)])
    with np.errstate(all="ignore"):
        # The powers span the range of `f32`.
        exponents = np.random.default_rng(0).uniform(-110, 95, bases.size) / np.log(np.abs(bases))
        exponents = np.append(np.where(bases < 0, exponents.round(), exponents), special_exponents).astype(
            "f"
        )
        bases = np.append(bases, special_bases).astype("f")
        expected = np.power(
            bases, exponents if constant is None else np.full_like(bases, constant), dtype="d"
        )
        expected = expected.astype("f")
    assert_within_three_ulp(pyopt.compile_function(pyopt.parse(text))(bases, exponents)[0], expected)


@pytest.mark.parametrize(("name", "base"), [("log2", 2.0), ("log10", 10.0)])
def test_logarithm_of_a_power_of_its_base_is_exact(name, base):
    text = f"""func.func @main(%x: tensor<11xf32>) -> tensor<11xf32> {{
      %y = math.{name} %x : tensor<11xf32>
      return %y : tensor<11xf32>
    }}"""
    [actual] = pyopt.compile_function(pyopt.parse(text))(np.float32(base ** np.arange(11)))
    assert actual.tolist() == list(range(11))
