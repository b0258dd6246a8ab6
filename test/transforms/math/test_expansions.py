"""The scalar expansions keep the executor's values, at zeros, infinities and NaN too."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyopt
from pyopt import execute

SPECIAL_FLOATS = [
    0.0,
    1e-20,
    0.25,
    0.49999997,
    0.5,
    0.75,
    1.0,
    1.5,
    2.0,
    2.5,
    3.0,
    5.0,
    89.0,
    8388609.0,
    1e30,
]
SPECIAL_FLOATS += [math.inf, math.nan]
SPECIAL_FLOATS += [-number for number in SPECIAL_FLOATS]
INTEGERS = [-128, -127, -7, -2, -1, 0, 1, 2, 3, 7, 16, 127]


def run_before_and_after(body, element_types, pipeline, rows, op_name):
    """Return the results of `body` on the argument `rows`, before and after `pipeline` removes `op_name`.

    In `body`, `{0}`, `{1}`, ... are vectors of `element_types`, the last of which is the result's.
    """
    types = [f"vector<{len(rows)}x{element_type}>" for element_type in element_types]
    parameters = ", ".join(f"%{name}: {vector_type}" for name, vector_type in zip("abc", types[:-1]))
    text = f"func.func @f({parameters}) -> {types[-1]} {{ {body.format(*types)}\nreturn %r : {types[-1]} }}"
    original_module, transformed_module = pyopt.parse(text), pyopt.parse(text)
    pyopt.run_pipeline(transformed_module, pipeline)
    assert f"{op_name} " not in str(transformed_module)
    columns = [list(column) for column in zip(*rows)]
    return [
        execute.run(module, "f", *columns)[0].astype(float)
        for module in (original_module, transformed_module)
    ]


def assert_same_floats(expected, actual, tolerance=0.0):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance and 1e-38)
    np.testing.assert_array_equal(
        *[np.signbit(float_array[~np.isnan(expected)]) for float_array in (actual, expected)]
    )


@pytest.mark.parametrize(
    "name",
    ["acosh", "asinh", "atanh", "ceil", "cosh", "exp2", "round", "roundeven", "rsqrt", "sinh", "tan", "tanh"],
)
@settings(max_examples=3)
@given(numbers=st.lists(st.floats(width=32, allow_subnormal=False), min_size=8, max_size=8))
def test_unary_math_expansion(name, numbers):
    operand_rows = [(number,) for number in SPECIAL_FLOATS + numbers]
    results = run_before_and_after(
        f"%r = math.{name} %a : {{0}}", ["f32"] * 2, "math-expand-ops", operand_rows, f"math.{name}"
    )
    assert_same_floats(*results, tolerance=0 if name in ("ceil", "round", "roundeven") else 1e-5)


@pytest.mark.parametrize(
    ("name", "pipeline", "tolerance"),
    [
        ("math.powf", "math-expand-ops", 1e-4),
        ("arith.maximumf", "arith-expand", 0),
        ("arith.minimumf", "arith-expand", 0),
    ],
)
def test_binary_float_expansion(name, pipeline, tolerance):
    operand_rows = list(itertools.product(SPECIAL_FLOATS, repeat=2))
    results = run_before_and_after(f"%r = {name} %a, %b : {{0}}", ["f32"] * 3, pipeline, operand_rows, name)
    assert_same_floats(*results, tolerance)


@pytest.mark.parametrize("exponent", [-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0, 3.0])
def test_constant_power(exponent):
    body = f"%n = arith.constant dense<{exponent}> : {{0}}\n%r = math.powf %a, %n : {{0}}"
    operand_rows = [(number,) for number in SPECIAL_FLOATS]
    assert_same_floats(
        *run_before_and_after(body, ["f64"] * 2, "math-expand-ops", operand_rows, "math.powf"), 1e-14
    )


@pytest.mark.parametrize("pipeline", ["math-expand-ops", "convert-math-to-funcs"])
def test_integer_power_of_float(pipeline):
    operand_rows = list(
        itertools.product([0.0, -0.0, -1.0, -1.5, 2.0, -math.inf, math.nan], [-128, -3, 0, 2, 7])
    )
    body = "%r = math.fpowi %a, %b : {0}, {1}"
    assert_same_floats(
        *run_before_and_after(body, ["f64", "i8", "f64"], pipeline, operand_rows, "math.fpowi"), 1e-12
    )


@pytest.mark.parametrize(
    "name",
    ["arith.ceildivsi", "arith.ceildivui", "arith.floordivsi", "arith.maxsi", "arith.minui", "math.ipowi"],
)
def test_binary_integer_expansion(name):
    operand_pairs = itertools.product(INTEGERS, repeat=2)
    operand_rows = [
        (lhs, rhs) for lhs, rhs in operand_pairs if rhs and (lhs, rhs) != (-128, -1) and (lhs or rhs > 0)
    ]
    pipeline = "arith-expand,convert-math-to-funcs"
    assert_same_floats(
        *run_before_and_after(f"%r = {name} %a, %b : {{0}}", ["i8"] * 3, pipeline, operand_rows, name)
    )


@pytest.mark.parametrize("pipeline", ["math-expand-ops", "convert-math-to-funcs{convert-ctlz}"])
@pytest.mark.parametrize("width", [3, 7, 8])
def test_leading_zero_count(pipeline, width):
    operand_rows = [(0,), (-1,), *[(1 << bit_index,) for bit_index in range(width - 1)]]
    element_types = [f"i{width}"] * 2
    assert_same_floats(
        *run_before_and_after("%r = math.ctlz %a : {0}", element_types, pipeline, operand_rows, "math.ctlz")
    )


@pytest.mark.parametrize(
    ("narrow_type", "numbers"),
    [
        ("bf16", [*SPECIAL_FLOATS, 1.00390625, 1.01171875, 3.4e38]),
        (
            "f8E8M0FNU",
            [0.0, 2.0**-127, 2.0**-126, 0.7, 0.75, 1.0, 1.4, 1.6, 3.0, 2.0**127, math.inf, math.nan],
        ),
        ("f4E2M1FN", [-0.0, *[numerator / 4 for numerator in range(-30, 30)]]),
    ],
)
def test_float_cast_expansion(narrow_type, numbers):
    narrow = f"vector<{len(numbers)}x{narrow_type}>"
    body = f"%n = arith.truncf %a : {{0}} to {narrow}\n%r = arith.extf %n : {narrow} to {{0}}"
    pipeline = "arith-expand{include-bf16 include-f8e8m0 include-f4e2m1}"
    assert_same_floats(
        *run_before_and_after(
            body, ["f32"] * 2, pipeline, [(input_value,) for input_value in numbers], "arith.extf"
        )
    )


@pytest.mark.parametrize(
    ("operation", "types"),
    [("arith.scaling_extf", ["f16", "f32", "f32"]), ("arith.scaling_truncf", ["f32", "f32", "f16"])],
)
def test_scaling_cast_expansion(operation, types):
    operand_rows = list(itertools.product([-0.0, 0.3, -5.0], [0.25, 1.0, 7.0]))
    body = f"%r = {operation} %a, %b : {{0}}, {{1}} to {{2}}"
    assert_same_floats(*run_before_and_after(body, types, "arith-expand", operand_rows, operation))


@pytest.mark.parametrize(
    ("pipeline", "removed", "tolerance"),
    [
        ("math-sincos-fusion", "math.sin", 0),
        ("math-uplift-to-fma", "arith.addf", 1e-2),
        ("math-extend-to-supported-types", "math.cos %arg0", 1e-3),
        ("arith-emulate-unsupported-floats{source-types=f16}", "arith.addf %arg0,", 0),
    ],
)
@settings(max_examples=5)
@given(numbers=st.lists(st.floats(0.5, 1.5, width=16), min_size=4, max_size=4))
def test_fusion_and_promotion(pipeline, removed, tolerance, numbers):
    body = """%c = math.cos %a : {0}
    %s = math.sin %a : {0}
    %p = arith.mulf %s, %c fastmath<contract> : {0}
    %r = arith.addf %a, %p fastmath<contract> : {0}"""
    assert_same_floats(
        *run_before_and_after(
            body, ["f16"] * 2, pipeline, [(input_value,) for input_value in numbers], removed
        ),
        tolerance,
    )


def test_library_function_name_is_taken():
    module = pyopt.parse("func.func @erf(%x: f64) -> f64 { %r = math.erf %x : f64\nreturn %r : f64 }")
    with pytest.raises(pyopt.PyoptError, match="expected the symbol 'erf' to be unused"):
        pyopt.run_pipeline(module, "convert-math-to-libm")
