"""Compares the vectorized and the iteration-by-iteration execution of loop nests."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyopt
from pyopt.execute import loop_nests
from pyopt.execute.machine import Settings, Symbols
from pyopt.execute.programs import Program, find_function

INDICES = ["%i", "%j", "%k", "%c0", "%c1", "%sum"]
BINARY_OPS = {
    "i32": ["addi", "muli", "subi", "xori", "maxui", "divsi"],
    "i5": ["addi", "muli", "minsi"],
    "f32": ["addf", "mulf", "subf", "maximumf"],
    "f16": ["addf", "mulf"],
}


def run_nest(text, inputs, min_points):
    """Return the final buffers or the error of `text`, and the steps that it took."""
    with mock.patch.object(loop_nests, "_MIN_POINTS", min_points):
        try:
            outcome = Program(find_function(pyopt.parse(text), None), Symbols()).run(inputs, Settings())
        except pyopt.PyoptError as error:
            return str(error), 0
    return [str(array.data.tolist()) for array in outcome.buffers.values()], outcome.machine.steps


@st.composite
def loop_nest_programs(draw):
    """Draw a nest of loads, updates and stores, most of which access an element that an earlier op has."""
    element = draw(st.sampled_from(list(BINARY_OPS)))
    buffer_type, dialect = f"memref<6x6x{element}>", draw(st.sampled_from(["memref", "affine"]))
    indices = st.sampled_from(INDICES)
    accesses = [
        f"%{name}[{draw(indices)}, {draw(indices)}]" for name in ("a", "b", draw(st.sampled_from("abc")))
    ]
    lines = [
        f"%v{number} = {dialect}.load {access} : {buffer_type}" for number, access in enumerate(accesses[:2])
    ]
    for number in range(2, draw(st.integers(3, 5))):
        operands = [f"%v{number - 1}", f"%v{draw(st.integers(0, number - 1))}"]
        name = draw(st.sampled_from(BINARY_OPS[element]))
        lines.append(f"%v{number} = arith.{name} {', '.join(draw(st.permutations(operands)))} : {element}")
    for access in draw(st.lists(st.sampled_from(accesses), min_size=1, max_size=2)):
        lines.append(f"{dialect}.store %v{number}, {access} : {buffer_type}")
    if draw(st.booleans()):
        lines.append(f"%late = {dialect}.load {accesses[2]} : {buffer_type}")
    sizes = [draw(st.integers(1, 4)) for _ in "ijk"]
    loops = "".join(f"affine.for %{name} = 0 to {size} {{\n" for name, size in zip("ijk", sizes))
    body = "\n".join(lines)
    text = f"""func.func @f(%a: {buffer_type}, %b: {buffer_type}, %c: {buffer_type}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      {loops} %sum = affine.apply affine_map<(i, k) -> (i + k)>(%i, %k)
      {body}
      }}}}}}
      return
    }}"""
    return text, pyopt.execute.make_inputs(pyopt.parse(text.replace(body, "")), seed=draw(st.integers(0, 9)))


@settings(max_examples=settings().max_examples * 2)
@given(loop_nest_programs())
def test_vectorized_nest_agrees_with_the_iterations(drawn):
    assert run_nest(*drawn, min_points=1)[0] == run_nest(*drawn, min_points=1000)[0]


@pytest.mark.parametrize(
    "update",
    [
        "%next = arith.addi %old, %product : i32",
        "%scaled = arith.muli %old, %product : i32\n %next = arith.addi %scaled, %one : i32",
    ],
)
def test_recurrence_with_an_inner_reduction_takes_few_steps(update):
    text = f"""func.func @f(%a: memref<20x20xi32>, %state: memref<i32>, %trace: memref<20x20xi32>) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c20 = arith.constant 20 : index
      %one = arith.constant 1 : i32
      scf.for %i = %c0 to %c20 step %c1 {{ scf.for %j = %c0 to %c20 step %c1 {{
        %old = memref.load %state[] : memref<i32>
        %product = scf.for %k = %c0 to %c20 step %c1 iter_args(%sum = %one) -> i32 {{
          %x = memref.load %a[%i, %k] : memref<20x20xi32>
          %y = memref.load %a[%k, %j] : memref<20x20xi32>
          %term = arith.muli %x, %y : i32
          %new_sum = arith.addi %sum, %term : i32
          scf.yield %new_sum : i32
        }}
        {update}
        memref.store %next, %state[] : memref<i32>
        memref.store %old, %trace[%j, %i] : memref<20x20xi32>
      }} }}
      return
    }}"""
    inputs = [
        np.arange(400, dtype=np.int32).reshape(20, 20),
        np.array(7, np.int32),
        np.zeros((20, 20), np.int32),
    ]
    (actual, step_count), (expected, _) = run_nest(text, inputs, 128), run_nest(text, inputs, 1000)
    assert actual == expected and 0 < step_count < 500
