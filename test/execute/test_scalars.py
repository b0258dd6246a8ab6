"""Each scalar op against mlir-runner, and its folds against the executor, on edge values."""

import itertools
import math
import platform
from random import Random

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support.tools import run_with_mlir_lowering, run_with_pyopt_lowering
from support.values import run_text

import pyopt
from pyopt import execute
from pyopt.dialects.arith import FLOAT_PREDICATE, INTEGER_PREDICATE, ScalarOp
from pyopt.ir import FloatType, registry

INTEGER_BINARY = """addi subi muli divui divsi ceildivui ceildivsi floordivsi remui remsi andi ori xori
shli shrui shrsi maxsi maxui minsi minui"""
FLOAT_BINARY = "addf subf mulf divf remf maximumf minimumf maxnumf minnumf"
EXACT_UNARY = "absf ceil floor round roundeven trunc sqrt"
LIBRARY_UNARY = """acos acosh asin asinh atan atanh cbrt cos cosh erf erfc exp exp2 expm1 log log10
log1p log2 rsqrt sin sinh tan tanh"""
FROM_LIBRARY = {f"math.{name}" for name in [*LIBRARY_UNARY.split(), "atan2", "powf", "fpowi", "sincos"]}
TYPES = ["i1", "i8", "i13", "i32", "i64", "i100", "f16", "bf16", "f32", "f64"]
SCALING_CASTS = {"f16": ("scaling_extf", "f32"), "f32": ("scaling_truncf", "f16")}
FEW = settings(phases=[Phase.generate], max_examples=max(settings().max_examples // 12, 1))


def is_float(value_type):
    return value_type[0] != "i"


def get_width(value_type):
    return 64 if value_type == "index" else int(value_type.lstrip("bfi"))


def get_ops_for_type(value_type):
    """Return each op for `value_type` as its text with operands `%x0`..., operand types and result types."""

    def build_case(name, count, results=(value_type,), after=""):
        return (
            f"{name} {', '.join(f'%x{i}' for i in range(count))}{after} : {value_type}",
            [value_type] * count,
            results,
        )

    def cast(name, target, after=""):
        return f"arith.{name} %x0{after} : {value_type} to {target}", [value_type], [target]

    if is_float(value_type):
        ops = [build_case(f"arith.{name}", 2) for name in FLOAT_BINARY.split()] + [
            build_case("arith.negf", 1)
        ]
        ops += [build_case(f"arith.cmpf {predicate},", 2, ["i1"]) for predicate in FLOAT_PREDICATE.keywords]
        ops += [cast(name, target) for name in ("fptosi", "fptoui") for target in ("i8", "i64")]
        ops += [cast("bitcast", f"i{get_width(value_type)}")]
        ops += [cast("extf", "f64")] if value_type != "f64" else [cast("truncf", "f32")]
        ops += [cast("truncf", target) for target in ("f16", "bf16") if value_type == "f32"]
        if value_type in SCALING_CASTS:
            name, target = SCALING_CASTS[value_type]
            text = f"arith.{name} %x0, %x1 : {value_type}, f32 to {target}"
            ops += [(text, [value_type, "f32"], [target])]
        if get_width(value_type) >= 32:
            ops += [build_case(f"math.{name}", 1) for name in f"{EXACT_UNARY} {LIBRARY_UNARY}".split()]
            ops += [build_case(f"math.{name}", 2) for name in ("atan2", "copysign", "powf")]
            ops += [build_case(f"math.is{name}", 1, ["i1"]) for name in ("finite", "inf", "nan", "normal")]
            ops += [build_case("math.fma", 3), build_case("math.sincos", 1, [value_type, value_type])]
            ops += [(f"math.fpowi %x0, %x1 : {value_type}, i32", [value_type, "i32"], [value_type])]
            ops += [(f"math.clampf %x0 to [%x1, %x2] : {value_type}", [value_type] * 3, [value_type])]
        return ops
    ops = [build_case(f"arith.{name}", 2) for name in INTEGER_BINARY.split()]
    ops += [
        build_case(f"arith.{name}", 2, after=" overflow<nsw, nuw>")
        for name in ("addi", "subi", "muli", "shli")
    ]
    ops += [build_case(f"arith.cmpi {predicate},", 2, ["i1"]) for predicate in INTEGER_PREDICATE.keywords]
    ops += [
        build_case(f"arith.mul{signedness}_extended", 2, [value_type, value_type])
        for signedness in ("si", "ui")
    ]
    ops += [
        (f"arith.addui_extended %x0, %x1 : {value_type}, i1", [value_type, value_type], [value_type, "i1"])
    ]
    ops += [(f"arith.select %x0, %x1, %x2 : {value_type}", ["i1", value_type, value_type], [value_type])]
    ops += [build_case(f"math.{name}", 1) for name in ("absi", "ctlz", "cttz", "ctpop")]
    ops += [build_case("math.ipowi", 2)] if value_type == "i32" else []
    ops += [cast(name, target) for name in ("sitofp", "uitofp") for target in ("f32", "f64")]
    ops += [cast(name, "index") for name in ("index_cast", "index_castui")]
    ops += [cast(name, "i128") for name in ("extsi", "extui")]
    return ops + ([cast("trunci", "i5")] if get_width(value_type) > 5 else [])


def get_boundary_values(value_type):
    """Return the boundary values of `value_type` as bit patterns."""
    if not is_float(value_type):
        sign_bit = 1 << get_width(value_type) - 1
        return [
            integer % (2 * sign_bit)
            for integer in (0, 1, -1, 2, -7, get_width(value_type) - 1, sign_bit, sign_bit - 1)
        ]
    float_format = FloatType(value_type).format
    float_values = (
        0.0,
        -0.0,
        1.0,
        -1.0,
        0.5,
        -2.5,
        3.0,
        127.9,
        float_format.get_largest_finite(),
        math.inf,
        -math.inf,
        math.nan,
    )
    return [*map(float_format.encode, float_values), 1]


def generate_operand_rows(operand_types, random, count):
    """Return boundary values (a sample of combinations for several operands), then random bit patterns."""
    operand_rows = list(itertools.product(*map(get_boundary_values, operand_types)))
    random_rows = [
        tuple(random.getrandbits(get_width(value_type)) for value_type in operand_types) for _ in range(3)
    ]
    return random.sample(operand_rows, min(len(operand_rows), count)) + random_rows


def format_constant(bits, value_type):
    return f"arith.constant {bits:#x} : {value_type}" if value_type != "i1" else f"arith.constant {bits} : i1"


def format_function(name, op):
    text, operands, results = op
    arguments = ", ".join(f"%x{i}: {value_type}" for i, value_type in enumerate(operands))
    return_operands = ", ".join(f"%r#{i}" for i in range(len(results)))
    result_types = ", ".join(results)
    body = f"%r:{len(results)} = {text}\nreturn {return_operands} : {result_types}"
    return f"func.func @{name}({arguments}) -> ({result_types}) {{\n{body}\n}}\n"


def decode_bits(bits, value_type):
    return FloatType(value_type).format.decode(bits) if is_float(value_type) else bits


def execute_row(module, op, operand_row):
    """Return the results of `op` as numbers, or `None` where it is undefined."""
    try:
        results = execute.run(module, "f", *map(decode_bits, operand_row, op[1]))
    except execute.UndefinedBehavior:
        return None
    return [
        float(result_value) if is_float(result_type) else int(result_value) % (1 << get_width(result_type))
        for result_value, result_type in zip(results, op[2])
    ]


def format_printing_loop(op, rows):
    """Return a region that prints each result of `op` for each of `rows` as two 64-bit words."""
    text, operands, results = op
    lines = []
    for i, value_type in enumerate(operands):
        table_type = f"tensor<{len(rows)}xi128>"
        lines += [
            f"%t{i} = arith.constant dense<{[operand_row[i] for operand_row in rows]}> : {table_type}",
            f"%w{i} = tensor.extract %t{i}[%i] : {table_type}",
            f"%{'b' if is_float(value_type) else 'x'}{i} = arith.trunci %w{i} "
            f": i128 to i{get_width(value_type)}",
            f"%x{i} = arith.bitcast %b{i} : i{get_width(value_type)} to {value_type}"
            if is_float(value_type)
            else "",
        ]
    lines.append(f"%r:{len(results)} = {text}")
    for i, value_type in enumerate(results):
        bits = f"i{get_width(value_type)}"
        cast = "index_cast" if value_type == "index" else "bitcast"
        lines += [
            f"%n{i} = arith.{cast} %r#{i} : {value_type} to {bits}",
            f"%e{i} = arith.{'bitcast' if bits == 'i128' else 'extui'} %n{i} : {bits} to i128",
            f"func.call @show(%e{i}) : (i128) -> ()",
        ]
    body = "\n".join(lines)
    return f"affine.for %i = 0 to {len(rows)} {{\n{body}\n}}\n"


PRELUDE = """func.func private @printU64(i64)
func.func private @printNewline()
func.func @show(%x: i128) {
  %c64 = arith.constant 64 : i128
  %top = arith.shrui %x, %c64 : i128
  %high = arith.trunci %top : i128 to i64
  %low = arith.trunci %x : i128 to i64
  call @printU64(%high) : (i64) -> ()
  call @printNewline() : () -> ()
  call @printU64(%low) : (i64) -> ()
  call @printNewline() : () -> ()
  return
}
"""


def results_agree(op, operand_row, actual, expected, value_type):
    name = op[0].split()[0]
    if not is_float(value_type):
        # Passing a signalling NaN as a Python float makes it quiet.
        return actual == expected or (
            name == "arith.bitcast" and math.isnan(decode_bits(operand_row[0], op[1][0]))
        )
    if name in FROM_LIBRARY:
        # Upstream computes these two as `exp(x) - 1` and `log(1 + x)`.
        relative_tolerance, has_cancellation = (
            1e-5 if value_type == "f32" else 1e-13,
            name in ("math.expm1", "math.log1p"),
        )
        return np.isclose(
            actual,
            expected,
            relative_tolerance,
            relative_tolerance if has_cancellation else 1e-44,
            equal_nan=True,
        )
    has_open_sign = name in ("arith.maxnumf", "arith.minnumf", "math.clampf")
    return str(actual) == str(expected) or (has_open_sign and actual == expected)


def test_every_scalar_op_is_covered():
    declared_names = {
        op.name for op in registry.load_all_ops() if issubclass(op, ScalarOp) and op.until is None
    }
    covered_names = {op[0].split()[0] for value_type in TYPES for op in get_ops_for_type(value_type)}
    assert {name for name in declared_names if name.startswith(("arith.", "math."))} == covered_names


def is_unspecified(op, row):
    """Return whether `row` has a signalling NaN, which is target-specific, or an empty clamp range."""
    values = [decode_bits(*typed_bits) for typed_bits in zip(row, op[1])]
    if op[0].startswith("math.clampf") and not values[1] <= values[2]:
        return True
    return any(
        operand_value != operand_value and bits not in get_boundary_values(value_type)
        for operand_value, bits, value_type in zip(values, row, op[1])
    )


def compares_zeros(op, operand_row):
    """Return whether `op` orders two zeros, whose signs upstream's `--arith-expand` ignores."""
    is_min_max = op[0].startswith(("arith.minimumf", "arith.maximumf"))
    return is_min_max and all(decode_bits(*typed_bits) == 0 for typed_bits in zip(operand_row, op[1]))


def has_inexact_scale(op, operand_row):
    """Return whether `op` has a scale that is not a normal power of two, which upstream truncates."""
    if not op[0].startswith("arith.scaling_"):
        return False
    scale = decode_bits(operand_row[1], op[1][1])
    return scale < 2.0**-126 or (math.isfinite(scale) and math.frexp(scale)[0] != 0.5)


def upstream_can_run(op):
    """Return whether mlir-opt lowers `op`: it lacks two ops; `clampf` and wide `floordivsi` are wrong."""
    name = op[0].split()[0]
    return name not in ("math.isinf", "math.isnormal", "math.clampf") and (name, op[1][0]) != (
        "arith.floordivsi",
        "i100",
    )


def pyopt_can_run(op):
    return not op[0].startswith("math.ipowi")


def test_ops_that_upstream_cannot_run():
    float_values = [0.0, 1e-40, -1.5, -math.inf, math.nan]
    for name, expected in (("isinf", [0, 0, 0, 1, 0]), ("isnormal", [0, 0, 1, 0, 0])):
        op = f"math.{name} %x0 : tensor<5xf32>", ["tensor<5xf32>"], ["tensor<5xi1>"]
        assert run_text(format_function("f", op), float_values) == [expected]
    op = "math.clampf %x0 to [%x1, %x2] : tensor<3xf32>", ["tensor<3xf32>"] * 3, ["tensor<3xf32>"]
    assert run_text(format_function("f", op), [-5, 2, 5], [1] * 3, [3] * 3) == [[1, 2, 3]]
    op = "arith.floordivsi %x0, %x1 : i100", ["i100"] * 2, ["i100"]
    assert run_text(format_function("f", op), -(2**90), 7) == [-(2**90) // 7]


@pytest.mark.parametrize("lowered_by", ["mlir-opt", "pyopt"])
@pytest.mark.parametrize("value_type", TYPES)
@FEW
@given(seed=st.integers(0, 2**32))
def test_ops_agree_with_mlir_runner(value_type, lowered_by, seed):
    rng, loops, expected = Random(seed), [], []
    for op in filter(
        pyopt_can_run if lowered_by == "pyopt" else upstream_can_run, get_ops_for_type(value_type)
    ):
        module = pyopt.parse(format_function("f", op))
        operand_rows = [
            operand_row
            for operand_row in generate_operand_rows(op[1], rng, 20)
            if not is_unspecified(op, operand_row)
        ]
        if lowered_by == "mlir-opt":
            operand_rows = [
                operand_row
                for operand_row in operand_rows
                if not compares_zeros(op, operand_row) and not has_inexact_scale(op, operand_row)
            ]
        operand_rows = {
            operand_row: results
            for operand_row in operand_rows
            if (results := execute_row(module, op, operand_row))
        }
        assert operand_rows, f"{op[0]} is never defined"
        loops.append(format_printing_loop(op, list(operand_rows)))
        expected += [
            (op, operand_row, *typed_value)
            for operand_row, results in operand_rows.items()
            for typed_value in zip(results, op[2])
        ]
    text = f"{PRELUDE}func.func @main() {{\n{''.join(loops)}return\n}}"
    expansion_flags = ["--convert-math-to-funcs"] * (value_type == "i32")
    # LLVM has no f8E8M0FNU, the type to which the scaling casts round their scale.
    scaling_expansion = "arith-expand{include-f8e8m0}" * (value_type in SCALING_CASTS)
    expansion_flags += ["--arith-expand=include-f8e8m0"] * (value_type in SCALING_CASTS)
    # LLVM rounds to bf16 with an instruction that flushes subnormals, if the processor has one.
    flags = ["--mattr=-avx512bf16,-avxneconvert"] * (platform.machine() == "x86_64")
    output = (
        run_with_pyopt_lowering(text, *flags, before=scaling_expansion)
        if lowered_by == "pyopt"
        else run_with_mlir_lowering(text, *flags, before=expansion_flags)
    )
    words = [int(word) for word in output.split()]
    assert len(words) == 2 * len(expected)
    mismatches = [
        (
            op[0],
            [decode_bits(*typed_value) for typed_value in zip(operand_row, op[1])],
            actual,
            upstream_result,
        )
        for (op, operand_row, actual, result), high_word, low_word in zip(expected, words[::2], words[1::2])
        if not results_agree(
            op,
            operand_row,
            actual,
            upstream_result := decode_bits(high_word << 64 | low_word, result),
            result,
        )
    ]
    assert not mismatches


@pytest.mark.parametrize("value_type", TYPES)
@FEW
@given(seed=st.integers(0, 2**32))
def test_folds_agree_with_the_executor(value_type, seed):
    """All operands are constants, or all but one, which is then given the same value."""
    rng, mismatches = Random(seed), []
    for op in get_ops_for_type(value_type):
        original_module = pyopt.parse(format_function("f", op))
        for operand_row in generate_operand_rows(op[1], rng, 2):
            expected = execute_row(original_module, op, operand_row)
            nonconstant_index = rng.choice([None, *range(len(operand_row))])
            lines = [
                f"%k{i} = {format_constant(*typed_bits)}\n"
                for i, typed_bits in enumerate(zip(operand_row, op[1]))
            ]
            text = op[0].replace("%x", "%k").replace(f"%k{nonconstant_index}", f"%x{nonconstant_index}")
            folded_module = pyopt.parse(
                format_function("f", (text, *op[1:])).replace("%r:", f"{''.join(lines)}%r:")
            )
            pyopt.run_pipeline(folded_module, "canonicalize")
            if expected and not is_unspecified(op, operand_row):
                actual = execute_row(folded_module, op, operand_row)
                if not actual or not all(
                    results_agree(op, operand_row, *compared_result)
                    for compared_result in zip(actual, expected, op[2])
                ):
                    mismatches.append((op[0], operand_row, nonconstant_index, expected, actual))
    assert not mismatches


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("to_nearest_even", [2048, -2048, 2052, math.inf]),
        ("to_nearest_away", [2050, -2050, 2052, math.inf]),
        ("upward", [2050, -2048, 2052, math.inf]),
        ("downward", [2048, -2050, 2050, 65504]),
        ("toward_zero", [2048, -2048, 2050, 65504]),
    ],
)
def test_rounding_modes(mode, expected):
    op = f"arith.truncf %x0 {mode} : tensor<4xf32> to tensor<4xf16>", ["tensor<4xf32>"], ["tensor<4xf16>"]
    assert run_text(format_function("f", op), [2049, -2049, 2051, 1e6]) == [expected]


@pytest.mark.parametrize(
    "value_type", ["bf16", "f8E5M2", "f8E4M3FN", "f8E4M3FNUZ", "f8E4M3B11FNUZ", "f8E3M4"]
)
def test_narrow_floats_are_rounded_once(value_type):
    float_format = FloatType(value_type).format
    midpoint = 1 + 2.0**-float_format.precision
    float_values = [midpoint, midpoint + 2.0**-40, midpoint - 2.0**-40, -0.3]
    op = (
        f"arith.truncf %x0 : tensor<4xf64> to tensor<4x{value_type}>",
        ["tensor<4xf64>"],
        [f"tensor<4x{value_type}>"],
    )
    assert run_text(format_function("f", op), float_values) == [
        [float_format.decode(float_format.encode(float_value)) for float_value in float_values]
    ]


@pytest.mark.parametrize(
    ("source_type", "operand", "expected"),
    [
        ("i64", [2**60 + 2**36 + 1, -1], [2**60 + 2**37, -1]),
        ("i1", [True, False], [1, 0]),
    ],
)
def test_tosa_cast_rounds_an_integer_once(source_type, operand, expected):
    source, result = f"tensor<2x{source_type}>", "tensor<2xf32>"
    op = f"tosa.cast %x0 : ({source}) -> {result}", [source], [result]
    assert run_text(format_function("f", op), operand) == [expected]
