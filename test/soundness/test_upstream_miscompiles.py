"""Regression tests for the cases in Inputs/, which mlir-opt miscompiles, crashes on or rejects.

Each file states its expected result. The sharding cases are in ../transforms/shard/Inputs.
"""

import ast
import re
from pathlib import Path

import pytest
from support.modules import apply_run_line
from support.values import ANY, assert_sequence_preserves_values, run_text

import pyopt

CASES = {path.stem: path.read_text() for path in sorted((Path(__file__).parent / "Inputs").glob("*.mlir"))}
EXPECTED_ERRORS = {
    "peel_divisible": "the step divides the range",
    "split_reduction_uneven": "3 does not divide 7",
    "split_reduction_window": r"d0 \+ d1",
    "tile_forall_reduction_race": "use tile_reduction_using_forall",
    "tile_negative_threads": "expected a non-negative thread count",
    "tile_softmax_axis": "normalises",
}
EXPECTED_OVERRIDES = {
    "tile_forall_empty": [[]],
    "peel_outer_then_inner": [[[*range(n, n + 5)] for n in (1, 6, 11)]],
}


@pytest.mark.parametrize("name", [name for name in CASES if name not in EXPECTED_ERRORS])
def test_main_returns_expected_values(name):
    expected_text = re.search(r"// Right: (.*)", CASES[name])[1]
    expected = [ast.literal_eval(literal) for literal in re.findall(r"\[[][\d., -]*\]", expected_text)]
    text = apply_run_line(CASES[name])
    assert run_text(text, entry="main") == EXPECTED_OVERRIDES.get(name, expected)
    assert "overflow<" not in text


@pytest.mark.parametrize("name", EXPECTED_ERRORS)
def test_error_message_states_cause(name):
    with pytest.raises(pyopt.PyoptError, match=EXPECTED_ERRORS[name]):
        apply_run_line(CASES[name])


@pytest.mark.parametrize("peel_front", ["false", "true"])
@pytest.mark.parametrize("value_type", ["index", "i8"])
@pytest.mark.parametrize("end", [-7, 1, 3, 5, 6])
def test_peeling_range_shorter_than_step_preserves_values(end, value_type, peel_front):
    payload = f"""func.func @f(%start: {value_type}) -> {value_type} {{
  %lb = arith.constant 5 : {value_type}
  %ub = arith.constant {end} : {value_type}
  %step = arith.constant 4 : {value_type}
  %r = scf.for %i = %lb to %ub step %step iter_args(%n = %start) -> ({value_type}) : {value_type} {{
    %next = arith.addi %n, %i : {value_type}
    scf.yield %next : {value_type}
  }}
  return %r : {value_type}
}}"""
    loop = '!transform.op<"scf.for">'
    transform_ops = f"""%loop = transform.structured.match ops{{["scf.for"]}} in %root : ({ANY}) -> {loop}
%p:2 = transform.loop.peel %loop {{peel_front = {peel_front}}} : ({loop}) -> ({ANY}, {ANY})"""
    assert str(assert_sequence_preserves_values(payload, transform_ops)).count("scf.for %") == 2
