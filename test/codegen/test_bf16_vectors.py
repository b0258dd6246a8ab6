"""`emulate-bf16-vectors` keeps each value, for any bit pattern of the operands."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyopt

NARROW, WIDE = "tensor<1021xbf16>", "tensor<1021xf32>"
BODIES = [
    *[f"%r = arith.{name} %a, %b : {NARROW}" for name in ("addf", "subf", "mulf", "divf", "minimumf")],
    *[f"%r = math.{name} %a : {NARROW}" for name in ("sqrt", "floor")],
    f"%less = arith.cmpf olt, %a, %b : {NARROW}\n%r = arith.select %less, %a, %b : tensor<1021xi1>, {NARROW}",
    f"%r = arith.truncf %wide : {WIDE} to {NARROW}",
    f"""%double = arith.extf %a : {NARROW} to tensor<1021xf64>
      %r = arith.truncf %double : tensor<1021xf64> to {NARROW}""",
]


@pytest.mark.parametrize("body", BODIES)
@settings(max_examples=2)
@given(seed=st.integers(0, 1 << 32))
def test_native_values_equal_the_executors(body, seed):
    text = f"""func.func @f(%a: {NARROW}, %b: {NARROW}, %wide: {WIDE}) -> {NARROW} {{
      {body}
      return %r : {NARROW}
    }}"""
    generator = np.random.default_rng(seed)
    bits = generator.integers(0, 1 << 32, 1021, np.uint32)
    # Every other pair of operands has close exponents, and every other `f32` is a tie.
    bits[::2] = bits[::2] & 0xFFFF_0000 | 0x8000
    lhs, rhs = (bits >> 16).astype(np.uint16), bits.astype(np.uint16)
    rhs[::2] = lhs[::2] ^ generator.integers(0, 1 << 10, 511, np.uint16)
    inputs = [lhs.view(ml_dtypes.bfloat16), rhs.view(ml_dtypes.bfloat16), bits.view(np.float32)]
    [actual] = pyopt.compile_function(pyopt.parse(text), "f")(*inputs)
    [expected] = pyopt.run(pyopt.parse(text), "f", *inputs)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(actual.astype(np.float32), expected.astype(np.float32))
