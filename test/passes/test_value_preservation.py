"""Value tests of the passes that neither the random chains nor their dialect's Hypothesis tests run."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyopt
from pyopt import execute

ARRAY = "tensor<4xf32>"
TO_LOOPS = "one-shot-bufferize{bufferize-function-boundaries},convert-linalg-to-parallel-loops"


def format_elementwise(body):
    """Return a function whose element `%r` is computed by `body` from the elements `%x` and `%y`."""
    return f"""func.func @f(%a: {ARRAY}, %b: {ARRAY}) -> {ARRAY} {{
      %empty = tensor.empty() : {ARRAY}
      %result = linalg.map ins(%a, %b : {ARRAY}, {ARRAY}) outs(%empty : {ARRAY})
          (%x: f32, %y: f32, %out: f32) {{
        {body}
        linalg.yield %r : f32
      }}
      return %result : {ARRAY}
    }}
    func.func @other() {{ return }}"""


@st.composite
def float_programs(draw):
    op_name = draw(st.sampled_from(["addf", "subf", "mulf"]))
    return format_elementwise(
        f"%s = arith.negf %x : f32 %t = arith.negf %s : f32 %r = arith.{op_name} %t, %y : f32"
    )


@st.composite
def index_programs(draw):
    op_name = draw(st.sampled_from(["sub", "mul", "divs", "ceildivs", "floordivs", "rems", "maxs", "minu"]))
    return format_elementwise(f"""%i = arith.fptosi %x : f32 to i32  %j = arith.fptosi %y : f32 to i32
        %lhs = index.casts %i : i32 to index  %rhs = index.casts %j : i32 to index
        %value = index.{op_name} %lhs, %rhs
        %k = index.casts %value : index to i32  %r = arith.sitofp %k : i32 to f32""")


@st.composite
def complex_programs(draw):
    op_name, part = draw(st.sampled_from(["add", "sub", "mul", "div"])), draw(st.sampled_from(["re", "im"]))
    return format_elementwise(f"""%lhs = complex.create %x, %y : complex<f32>
        %rhs = complex.create %y, %y : complex<f32>
        %value = complex.{op_name} %lhs, %rhs : complex<f32>
        %r = complex.{part} %value : complex<f32>""")


@st.composite
def small_float_programs(draw):
    small, op_name = draw(st.sampled_from(["f8E5M2", "f8E4M3FN"])), draw(st.sampled_from(["addf", "mulf"]))
    return format_elementwise(f"""%lhs = arith.truncf %x : f32 to {small}
        %rhs = arith.truncf %y : f32 to {small}
        %value = arith.{op_name} %lhs, %rhs : {small}
        %r = arith.extf %value : {small} to f32""")


@st.composite
def vector_math_programs(draw):
    op_name = draw(st.sampled_from(["exp", "tanh", "erf"]))
    return format_elementwise(f"""%v = vector.from_elements %x, %y : vector<2xf32>
        %w = math.{op_name} %v : vector<2xf32>
        %r = vector.extract %w[{draw(st.integers(0, 1))}] : f32 from vector<2xf32>""")


@st.composite
def tosa_programs(draw):
    first_name, second_name = (draw(st.sampled_from(["add", "sub", "maximum"])) for _ in range(2))
    return f"""func.func @f(%a: {ARRAY}, %b: {ARRAY}) -> tensor<?xf32> {{
      %p = tosa.{first_name} %a, %b : ({ARRAY}, {ARRAY}) -> tensor<?xf32>
      %r = tosa.{second_name} %p, %a : (tensor<?xf32>, {ARRAY}) -> tensor<?xf32>
      return %r : tensor<?xf32>
    }}"""


def run_on_executor(module, inputs):
    return execute.run(module, "f", *inputs)


def run_natively(module, inputs):
    pytest.importorskip("llvmlite")
    return pyopt.compile_function(module, "f", thread_count=2)(*inputs)


CASES = [
    ("composite-fixed-point-pass{pipeline=canonicalize}", float_programs(), "", run_on_executor),
    ("convert-complex-to-llvm", complex_programs(), TO_LOOPS, run_natively),
    ("convert-index-to-llvm", index_programs(), TO_LOOPS, run_natively),
    ("emulate-small-floats", small_float_programs(), TO_LOOPS, run_on_executor),
    ("llvm-request-c-wrappers", float_programs(), TO_LOOPS, run_natively),
    ("math-approximate-vectors", vector_math_programs(), TO_LOOPS, run_on_executor),
    ("outline-parallel-loops", float_programs(), TO_LOOPS, run_natively),
    ("strip-debuginfo", float_programs(), "", run_on_executor),
    ("symbol-privatize{exclude=f}", float_programs(), "", run_on_executor),
    ("tosa-infer-shapes", tosa_programs(), "", run_on_executor),
]
ARRAYS = st.lists(st.sampled_from([-7.5, -3.25, -1.0, 1.125, 2.0, 5.75]), min_size=4, max_size=4)


@pytest.mark.parametrize(("pipeline", "programs", "lowering", "run"), CASES, ids=[case[0] for case in CASES])
@settings(max_examples=max(2, settings.default.max_examples // 5))
@given(data=st.data())
def test_pass_fires_and_preserves_values(pipeline, programs, lowering, run, data):
    module = pyopt.parse(data.draw(programs))
    inputs = [np.array(data.draw(ARRAYS), "float32") for _ in range(2)]
    expected = run_on_executor(module, inputs)
    if lowering:
        pyopt.run_pipeline(module, lowering)
    text_before = pyopt.to_text(module, debuginfo=True)
    pyopt.run_pipeline(module, pipeline)
    assert pyopt.to_text(module, debuginfo=True) != text_before
    np.testing.assert_allclose(run(module, inputs), expected, rtol=1e-6)
