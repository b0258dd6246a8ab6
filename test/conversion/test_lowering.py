import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.modules import transform_text
from support.native import assert_native_matches_executor
from support.programs import T, tensor_programs
from support.structured import structured_ops
from support.tools import PYOPT_LOWERING, run_lowered
from support.values import ANY, append_transform_sequence, run_text

import pyopt

LOOPS = "convert-linalg-to-loops,lower-affine,convert-scf-to-cf"
PER_DIALECT_PIPELINE = (
    "convert-linalg-to-loops,expand-strided-metadata,lower-affine,convert-scf-to-cf,convert-vector-to-llvm,"
    "convert-math-to-llvm,finalize-memref-to-llvm,convert-func-to-llvm,convert-arith-to-llvm,"
    "convert-cf-to-llvm,convert-ub-to-llvm,reconcile-unrealized-casts"
)


def lower_and_run(text, pipeline, *, generic=False):
    module = transform_text(text, pipeline)
    output = run_lowered(pyopt.to_text(module, generic=generic))
    return [int(number_text) for number_text in re.findall(r"-?\d+", re.sub("Unranked.*", "", output))]


@pytest.mark.parametrize(
    ("pipeline", "generic"), [(f"{LOOPS},convert-to-llvm", True), (PER_DIALECT_PIPELINE, False)]
)
def test_program_with_every_dialect_prints_expected_values(pipeline, generic):
    text = Path(__file__).with_name("program.mlir").read_text()
    table = np.array([[1, -2, 3], [-40, 50, 60]])[:, ::-1]
    m = table // 7 * 7 + abs(-(-table // 7))
    expected_total = 7 + m.sum() * m[1, 2]
    assert lower_and_run(text, pipeline, generic=generic) == [m[1, 2], *m[:, 2], expected_total, 2, 1]


@settings(max_examples=settings().max_examples // 3)
@given(tensor_programs())
def test_random_programs_match_executor(text):
    first_input, second_input = [10, 20, 30, 40, 50, 60], [-1, -3, -7, -9, -11, -13]
    print_calls = "".join(
        f"%u{n} = tensor.cast %r#{n} : {T} to tensor<*xi32>\n"
        f"call @printMemrefI32(%u{n}) : (tensor<*xi32>) -> ()\n"
        for n in (0, 1)
    )
    driver = f"""func.func private @printMemrefI32(tensor<*xi32> {{bufferization.access = "read"}})
    func.func @main() {{
      %a = arith.constant dense<{first_input}> : {T}
      %b = arith.constant dense<{second_input}> : {T}
      %p = arith.constant true
      %r:2 = call @drawn(%a, %b, %p) : ({T}, {T}, i1) -> ({T}, {T})
      {print_calls} return
    }}"""
    bufferize_pass = "one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops}"
    actual = lower_and_run(
        text.replace("@main", "@drawn") + driver, f"{bufferize_pass},{PER_DIALECT_PIPELINE}"
    )
    assert actual == [
        element for result in run_text(text, first_input, second_input, True) for element in result
    ]


@settings(max_examples=settings().max_examples // 2)
@given(structured_ops(max_size=4), st.booleans())
def test_vectorized_ops_match_executor(sample, with_masks):
    """An op that cannot be vectorized is lowered to loops."""
    sizes = [size + 1 for size in sample.sizes]
    vectorize_op = f"transform.structured.vectorize %target{f' vector_sizes {sizes}' * with_masks} : {ANY}"
    transform_ops = (
        f"transform.sequence %op : {ANY} failures(suppress) {{ ^bb0(%target: {ANY}): {vectorize_op} }}"
    )
    pipeline = f"transform-interpreter,test-transform-dialect-erase-schedule,{PYOPT_LOWERING}"
    assert_native_matches_executor(
        sample.text, sample.inputs, pipeline, append_transform_sequence("", transform_ops)
    )
