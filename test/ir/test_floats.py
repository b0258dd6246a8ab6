"""Floats round-trip bit-exactly, round according to IEEE 754, and print as in mlir-opt."""

import math
import random

import ml_dtypes
import numpy as np
import pytest
from support.tools import run_mlir_opt

from pyopt import api
from pyopt.ir import FloatAttr, FloatType
from pyopt.ir.floats import FLOAT_FORMATS

DTYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E3M4": ml_dtypes.float8_e3m4,
    "f4E2M1FN": ml_dtypes.float4_e2m1fn,
}


def sample_bit_patterns(name):
    width = FLOAT_FORMATS[name].width
    if width <= 8:
        return list(range(1 << width))
    rng = random.Random(width)
    candidates = [0, 1, 1 << width - 1, *[rng.getrandbits(width) for _ in range(60)]]
    candidates += [FLOAT_FORMATS[name].encode(value) for value in (0.1, 1.5, -1e-3, 12345.0, 1e30, math.inf)]
    # An f80 whose leading bit contradicts its exponent is an invalid encoding.
    return [
        bit_pattern
        for bit_pattern in candidates
        if name != "f80" or bit_pattern >> 63 & 1 == bool(bit_pattern >> 64 & 0x7FFF)
    ]


def build_float_module(name, bit_patterns):
    return (
        f"module attributes {{test.x ="
        f" [{', '.join(f'0x{bit_pattern:X} : {name}' for bit_pattern in bit_patterns)}]}} {{\n}}\n"
    )


@pytest.mark.parametrize("name", FLOAT_FORMATS)
def test_print_and_parse_is_bit_exact(name):
    bit_patterns = sample_bit_patterns(name)
    reparsed_module = api.parse(api.to_text(api.parse(build_float_module(name, bit_patterns))))
    assert [attribute.bits for attribute in reparsed_module.attributes["test.x"].elements] == bit_patterns


@pytest.mark.parametrize(
    "name", [name for name, float_format in FLOAT_FORMATS.items() if float_format.width <= 64]
)
def test_float_text_matches_mlir_opt(name):
    text = build_float_module(name, sample_bit_patterns(name))
    assert api.to_text(api.parse(text)).split(", ") == run_mlir_opt(text).removesuffix("\n").split(", ")


@pytest.mark.parametrize("name", DTYPES)
def test_rounding_agrees_with_numpy(name):
    rng, max_value = random.Random(0), float(ml_dtypes.finfo(DTYPES[name]).max)
    for _ in range(300):
        value = math.ldexp(rng.randint(-4096, 4096), rng.randint(-28, 2))
        if abs(value) <= max_value:
            assert FloatAttr(value, FloatType(name)).value == float(np.float32(value).astype(DTYPES[name]))


@pytest.mark.parametrize(
    ("value", "bits"), [(0.0, 0), (-0.0, 255), (1.0, 127), (-1.0, 255), (-math.inf, 255)]
)
def test_unsigned_format_encodes_negative_values_as_nan(value, bits):
    assert FLOAT_FORMATS["f8E8M0FNU"].encode(value) == bits
