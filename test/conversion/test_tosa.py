"""The executor's tosa semantics, against pyopt's lowering and against mlir-opt's under mlir-runner."""

import re

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support.modules import transform_text
from support.tools import run_lowered, run_mlir_opt
from support.values import assert_preserves_values, run_text

import pyopt
from pyopt import execute

LOWERING = "tosa-to-linalg-pipeline,tosa-to-tensor,tosa-to-scf,tosa-to-arith{include-apply-rescale}"
FLOAT_ZEROS, INTEGER_ZEROS = "0.0:1xf32 0.0:1xf32", "-3:1xi8 5:1xi8"
WINDOW = "pad = array<i64: 1, 0, 1, 1>, stride = array<i64: 2, 1>"
POOL, CONVOLUTION = f"{WINDOW}, kernel = array<i64: 3, 2>", f"{WINDOW}, dilation = array<i64: 2, 1>"
RESCALE = "scale32 = true, rounding_mode = DOUBLE_ROUND, input_unsigned = false, output_unsigned = false"

# An op, its operands (`TYPE` for an argument, `VALUES:TYPE` for a constant, `[...]` for a shape), its
# attributes and its result types.
SHARED_CASES = [
    *[(name, "2x3xf32", "", "2x3xf32") for name in ("abs", "ceil", "floor", "exp", "sigmoid", "reciprocal")],
    *[(name, "2x3xi32", "", "2x3xi32") for name in ("abs", "clz", "bitwise_not")],
    *[(name, "2x1xi32 1x3xi32", "", "2x3xi32") for name in ("add", "sub", "maximum", "bitwise_xor")],
    ("intdiv", "3xi32 [-7,2,3]:3xi32", "", "3xi32"),
    ("logical_right_shift", "3xi32 [0,2,31]:3xi32", "", "3xi32"),
    ("arithmetic_right_shift", "3xi32 [0,1,3]:3xi32", "round = true", "3xi32"),
    ("mul", "4xi32 4xi32 3:1xi8", "", "4xi32"),
    ("mul", "4xi8 4xi8 0:1xi8", "", "4xi32"),
    ("negate", f"6xi8 {INTEGER_ZEROS}", "", "6xi8"),
    ("cast", "6xf32", "", "6xi8"),
    ("cast", "6xf32", "", "6xi32"),
    ("clamp", "6xf32", "min_val = -9.0 : f32, max_val = 6.0 : f32", "6xf32"),
    ("table", "6xi8 256xi8", "", "6xi8"),
    ("table", "6xi16 513xi16", "", "6xi32"),
    (
        "rescale",
        f"3x2xi8 [1500000000,1100000000]:2xi32 [33,30]:2xi8 {INTEGER_ZEROS}",
        f"{RESCALE}, per_channel = true",
        "3x2xi8",
    ),
    ("reduce_sum", "2x3x2xf32", "axis = 1 : i32", "2x1x2xf32"),
    ("reduce_min", "2x3xi32", "axis = 0 : i32", "1x3xi32"),
    ("argmax", "2x5xf32", "axis = 1 : i32", "2xi32"),
    ("reverse", "2x3xf32", "axis = 1 : i32", "2x3xf32"),
    ("tile", "2x3xf32 [2,2]", "", "4x6xf32"),
    ("transpose", "2x3x4xf32", "perms = array<i32: 2, 0, 1>", "4x2x3xf32"),
    ("reshape", "2x1x6xf32 [1,2,3,-1]", "", "1x2x3x2xf32"),
    ("slice", "4x3xf32 [1,0] [2,2]", "", "2x2xf32"),
    ("pad", "2x2xf32 [1,0,0,2] 1xf32", "", "3x4xf32"),
    ("concat", "2x2xf32 2x3xf32", "axis = 1 : i32", "2x5xf32"),
    ("gather", "1x3x2xf32 [[2,0]]:1x2xi32", "", "1x2x2xf32"),
    ("scatter", "1x3x2xf32 [[2,0]]:1x2xi32 1x2x2xf32", "", "1x3x2xf32"),
    ("matmul", f"2x2x3xi8 2x3x2xi8 {INTEGER_ZEROS}", "", "2x2x2xi32"),
    ("max_pool2d", "1x4x3x2xf32", POOL, "1x2x4x2xf32"),
    ("avg_pool2d", f"1x4x3x2xf32 {FLOAT_ZEROS}", f"{POOL}, acc_type = f32", "1x2x4x2xf32"),
    ("avg_pool2d", f"1x4x3x2xi8 {INTEGER_ZEROS}", f"{POOL}, acc_type = i32", "1x2x4x2xi8"),
    (
        "conv2d",
        f"1x4x3x2xi8 3x2x2x2xi8 3xi32 {INTEGER_ZEROS}",
        f"{CONVOLUTION}, acc_type = i32",
        "1x2x4x3xi32",
    ),
    (
        "depthwise_conv2d",
        f"1x4x3x2xf32 2x2x2x2xf32 4xf32 {FLOAT_ZEROS}",
        f"{CONVOLUTION}, acc_type = f32",
        "1x2x4x4xf32",
    ),
    (
        "transpose_conv2d",
        f"1x2x2x2xf32 2x3x2x2xf32 2xf32 {FLOAT_ZEROS}",
        "out_pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 1>, acc_type = f32",
        "1x5x3x2xf32",
    ),
    ("resize", "1x2x3x1xf32 [4,2,4,2] [-1,-1] [1,1]", "mode = BILINEAR", "1x4x6x1xf32"),
    ("resize", "1x2x3x1xi8 [4,2,4,2] [-1,-1] [1,1]", "mode = NEAREST_NEIGHBOR", "1x4x6x1xi8"),
    ("resize", "1x1x3x1xi8 [2,1,2,1] [0,0] [1,0]", "mode = BILINEAR", "1x2x5x1xi32"),
]
CASES = [
    *SHARED_CASES,
    ("add", "?x3xf32 ?x1xf32", "", "?x3xf32"),
    ("select", "2x1xi1 2x?xf32 1x?xf32", "", "2x?xf32"),
    ("minimum", "6xf32 6xf32", "nan_mode = IGNORE", "6xf32"),
    ("greater", "6xui8 6xui8", "", "6xi1"),
    ("cast", "6xui8", "", "6xi32"),
    ("cast", "6xf16", "", "6xui16"),
    ("negate", "6xi8 1xi8 1xi8", "", "6xi8"),
    ("reduce_max", "?x3xf32", "axis = 1 : i32, nan_mode = IGNORE", "?x1xf32"),
    ("reduce_any", "2x3xi1", "axis = 1 : i32", "2x1xi1"),
    ("reshape", "?x3xf32 [3,-1]", "", "3x?xf32"),
    ("max_pool2d", "?x4x3x2xf32", f"{POOL}, nan_mode = IGNORE", "?x2x4x2xf32"),
    (
        "conv2d",
        f"1x4x?x2xf32 4x2x2x2xf32 ?xf32 {FLOAT_ZEROS}",
        f"{CONVOLUTION}, acc_type = f32",
        "1x2x?x4xf32",
    ),
    (
        "conv3d",
        f"1x2x3x2x2xi8 2x1x2x2x2xi8 1xi32 {INTEGER_ZEROS}",
        "pad = array<i64: 0, 0, 0, 0, 1, 0>, stride = array<i64: 1, 1, 1>, "
        "dilation = array<i64: 1, 1, 1>, acc_type = i32",
        "1x2x2x2x2xi32",
    ),
    (
        "transpose_conv2d",
        f"1x2x2x2xi8 2x3x2x2xi8 2xi32 {INTEGER_ZEROS}",
        "out_pad = array<i64: -1, 1, 0, 2>, stride = array<i64: 2, 3>, acc_type = i32",
        "1x5x7x2xi32",
    ),
    ("resize", "1x2x3x1xi8 [4,2,4,2] [-1,-1] [1,1]", "mode = BILINEAR", "1x4x6x1xi32"),
    ("fft2d", "1x2x4xf32 1x2x4xf32", "inverse = true", "1x2x4xf32 1x2x4xf32"),
    ("rfft2d", "1x2x4xf32", "", "1x2x3xf32 1x2x3xf32"),
]


def build_function(name, operands, attributes, results, symbol="f"):
    """Return the text of a function that applies the op `name` to `operands`, and its argument types."""
    lines, types, arguments = [], [], {}
    for index, operand in enumerate(operands.split()):
        values, _, shape = operand.rpartition(":")
        if shape.startswith("["):
            rank = shape.count(",") + 1
            types.append(f"!tosa.shape<{rank}>")
            lines.append(
                f"%v{index} = tosa.const_shape {{values = dense<{shape}> : tensor<{rank}xindex>}}"
                f" : () -> {types[-1]}"
            )
            continue
        types.append(f"tensor<{shape}>")
        if values:
            lines.append(
                f'%v{index} = "tosa.const"() {{values = dense<{values}> : {types[-1]}}} : () -> {types[-1]}'
            )
        else:
            arguments[f"%v{index}: {types[-1]}"] = shape
    result_types = ", ".join(f"tensor<{shape}>" for shape in results.split())
    result_names = ", ".join(f"%r{index}" for index in range(len(results.split())))
    operand_names = ", ".join(f"%v{index}" for index in range(len(types)))
    lines += [
        f"{result_names} = tosa.{name} {operand_names} {{{attributes}}}"
        f" : ({', '.join(types)}) -> ({result_types})",
        f"return {result_names} : {result_types}",
    ]
    function_header = f"func.func @{symbol}({', '.join(arguments)}) -> ({result_types}) {{"
    return "\n".join([function_header, *lines, "}"]), list(arguments.values())


def generate_input(generator, shape):
    *sizes, element_type = shape.replace("?", str(generator.choice([1, 4]))).split("x")
    integers = generator.integers(-128, 128, list(map(int, sizes)))
    if element_type[0] == "f":
        return ((integers + 0.5) * 1.5).astype(f"float{element_type[1:]}")
    if element_type == "i1":
        return integers > 0
    return (integers * (255 if element_type == "i16" else 1)).astype(element_type.replace("i", "int"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
@settings(max_examples=2, phases=[Phase.generate])
@given(seed=st.integers(0, 2**16))
def test_lowering_preserves_values(case, seed):
    text, shapes = build_function(*case)
    generator = np.random.default_rng(seed)
    inputs = [generate_input(generator, shape) for shape in shapes]
    module = transform_text(text, LOWERING)
    assert "tosa." not in str(module)
    for actual, expected in zip(execute.run(module, "f", *inputs), run_text(text, *inputs), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-3 if actual.dtype.kind == "f" else 0)


@pytest.mark.parametrize(
    "case",
    [case for case in CASES if case[0] in ("rescale", "scatter") or "xui" in case[1] + case[3]],
    ids=lambda case: case[0],
)
def test_native_code_matches_executor(case):
    text, shapes = build_function(*case)
    inputs = [generate_input(np.random.default_rng(0), shape) for shape in shapes]
    results = pyopt.compile_function(pyopt.parse(text))(*inputs)
    for actual, expected in zip(results, run_text(text, *inputs), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-3 if actual.dtype.kind == "f" else 0)


def test_executor_matches_mlir_lowering():
    generator, functions, calls, expected_results = np.random.default_rng(0), [], [], []
    for index, test_case in enumerate(SHARED_CASES):
        text, shapes = build_function(*test_case, symbol=f"f{index}")
        inputs = [generate_input(generator, shape) for shape in shapes]
        expected_results += run_text(text, *inputs)
        functions.append(text)
        names = [f"%a{index}_{operand_index}" for operand_index in range(len(inputs))]
        calls += [
            f"{name} = arith.constant dense<{array.tolist()}> : tensor<{shape}>"
            for name, array, shape in zip(names, inputs, shapes)
        ]
        result_type, element_type = f"tensor<{test_case[3]}>", test_case[3].rpartition("x")[2]
        calls += [
            f"%r{index} = call @f{index}({', '.join(names)})"
            f" : ({', '.join(f'tensor<{shape}>' for shape in shapes)}) -> {result_type}",
            f"%u{index} = tensor.cast %r{index} : {result_type} to tensor<*x{element_type}>",
            f"call @printMemref{element_type.upper()}(%u{index}) : (tensor<*x{element_type}>) -> ()",
        ]
        if element_type == "i8":
            wide_type = result_type.replace("i8", "i32")
            calls[-2:] = [
                f"%w{index} = tosa.cast %r{index} : ({result_type}) -> {wide_type}",
                f"%u{index} = tensor.cast %w{index} : {wide_type} to tensor<*xi32>",
                f"call @printMemrefI32(%u{index}) : (tensor<*xi32>) -> ()",
            ]
    functions += [
        f"func.func private @printMemref{element_type.upper()}(tensor<*x{element_type}>)"
        for element_type in ("i32", "f32")
    ]
    pipeline = (
        "func.func(tosa-to-scf,tosa-optional-decompositions,canonicalize,"
        "tosa-to-linalg-named,tosa-to-linalg),"
        "tosa-to-tensor,"
        "tosa-to-arith{include-apply-rescale},canonicalize,one-shot-bufferize{bufferize-function-boundaries},"
        "convert-linalg-to-loops,arith-expand,test-lower-to-llvm"
    )
    text = "\n".join([*functions, "func.func @main() {", *calls, "return }"])
    output = run_lowered(run_mlir_opt(text, f"--pass-pipeline=builtin.module({pipeline})"))
    printed_results = [
        memref_text.partition("data =")[2] for memref_text in output.split("Unranked Memref")[1:]
    ]
    for test_case, result_text, expected in zip(SHARED_CASES, printed_results, expected_results, strict=True):
        actual = list(map(float, re.findall(r"[-+.\w]+", result_text)))
        tolerance = 1e-4 if test_case[3].endswith("f32") else 0
        np.testing.assert_allclose(
            actual, np.ravel(expected), rtol=tolerance, atol=tolerance, err_msg=test_case[0]
        )


@pytest.mark.parametrize("mode", ["SINGLE_ROUND", "DOUBLE_ROUND"])
@pytest.mark.parametrize("options", ["", "use-32-bit"])
def test_apply_scale_preserves_values(mode, options):
    operand_types = "tensor<244xi32>, tensor<244xi32>, tensor<244xi8>"
    text = f"""func.func @f(%a: tensor<244xi32>, %b: tensor<244xi32>, %c: tensor<244xi8>)
        -> tensor<244xi32> {{
      %r = tosa.apply_scale %a, %b, %c {{rounding_mode = {mode}}} : ({operand_types}) -> tensor<244xi32>
      return %r : tensor<244xi32> }}"""
    values, multipliers = np.random.default_rng(0).integers(-(2**31), 2**31, (2, 244), np.int32)
    inputs = [values, multipliers & 0x7FFFFFFF, np.tile(np.arange(2, 63, dtype=np.int8), 4)]
    module = transform_text(text, f"tosa-to-arith{{include-apply-rescale {options}}}")
    assert run_text(str(module), *inputs) == run_text(text, *inputs)


@pytest.mark.parametrize(("mode", "expected"), [("PROPAGATE", np.nan), ("IGNORE", 1.0)])
def test_maximum_of_infinities_and_nans(mode, expected):
    text, _ = build_function("reduce_max", "3x2xf32", f"axis = 1 : i32, nan_mode = {mode}", "3x1xf32")
    data = np.array([[-np.inf, -np.inf], [np.nan, 1], [np.nan, np.nan]], np.float32)
    module = transform_text(text, LOWERING)
    for version in (text, str(module)):
        np.testing.assert_equal(run_text(version, data), [[[-np.inf], [expected], [np.nan]]])


def test_loop_lowering_preserves_values():
    text = """func.func @f(%a: tensor<i32>) -> tensor<i32> {
      %limit = "tosa.const"() {values = dense<20> : tensor<i32>} : () -> tensor<i32>
      %r = tosa.while_loop (%i = %a) : (tensor<i32>) -> tensor<i32> {
        %c = tosa.greater %limit, %i : (tensor<i32>, tensor<i32>) -> tensor<i1>
        tosa.yield %c : tensor<i1>
      } do {
      ^bb0(%i: tensor<i32>):
        %n = tosa.add %i, %i : (tensor<i32>, tensor<i32>) -> tensor<i32>
        tosa.yield %n : tensor<i32>
      }
      return %r : tensor<i32> }"""
    module = transform_text(text, LOWERING)
    assert run_text(text, np.int32(3)) == run_text(str(module), np.int32(3)) == [24]


@pytest.mark.parametrize(
    ("case", "is_folded"),
    [
        (("add", "2xi32 0:1xi32", "", "2xi32"), True),
        (("add", "1xi32 0:2xi32", "", "2xi32"), False),
        (("add", "2xf32 0.0:2xf32", "", "2xf32"), False),
        (("sub", "2xf32 0.0:2xf32", "", "2xf32"), True),
        (("mul", "2xi32 1:2xi32 1:1xi8", "", "2xi32"), False),
        (("select", "true:1xi1 2xf32 2xf32", "", "2xf32"), True),
        (("reduce_sum", "2x1xf32", "axis = 1 : i32", "2x1xf32"), True),
        (("reshape", "[1,2]:2xi32 [2,1]", "", "2x1xi32"), True),
    ],
)
def test_fold_preserves_values(case, is_folded):
    module = assert_preserves_values(build_function(*case)[0], "canonicalize")
    assert (f"tosa.{case[0]}" not in str(module)) == is_folded


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (("add", "2xf32 3xf32", "", "3xf32"), "expected equal sizes or 1 in dimension 0, but got 2 and 3"),
        (("reshape", "6xf32 [4,-1]", "", "4x?xf32"), "expected a shape of 6 elements"),
        (("reverse", "6xf32", "axis = 1 : i32", "6xf32"), "expected an axis from 0 to less than 1"),
        (("max_pool2d", "1x5x3x2xf32", POOL, "1x2x4x2xf32"), "multiple of the stride 2, but got 3"),
    ],
)
def test_invalid_op_is_rejected(case, message):
    with pytest.raises(pyopt.PyoptError, match=message):
        pyopt.parse(build_function(*case)[0])
