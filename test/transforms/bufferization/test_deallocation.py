"""Deallocation keeps values, and leaves no leak, double free or use after free."""

import random

import pytest
from fuzz.aliasing import generate_program
from hypothesis import given, settings
from hypothesis import strategies as st
from support.modules import transform_text

import pyopt
from pyopt import execute

BUFFERIZE = "one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops}"
DEALLOCATE = "buffer-deallocation-pipeline"
PIPELINES = [
    f"{BUFFERIZE},{DEALLOCATE},convert-bufferization-to-memref",
    f"{BUFFERIZE},{DEALLOCATE}{{private-function-dynamic-ownership}}",
    f"{BUFFERIZE},ownership-based-buffer-deallocation",
    f"{BUFFERIZE},ownership-based-buffer-deallocation,bufferization-lower-deallocations",
    f"{BUFFERIZE},convert-scf-to-cf,ownership-based-buffer-deallocation,buffer-deallocation-simplification",
    f"eliminate-empty-tensors,{BUFFERIZE},{DEALLOCATE},func.func(optimize-allocation-liveness)",
    f"{BUFFERIZE},func.func(buffer-hoisting,buffer-loop-hoisting),{DEALLOCATE},func.func(buffer-loop-hoisting)",
    f"{BUFFERIZE},func.func(promote-buffers-to-stack),{DEALLOCATE}",
    f"{BUFFERIZE[:-1]} function-boundary-type-conversion=identity-layout-map}},"
    f"buffer-results-to-out-params{{hoist-static-allocs}},{DEALLOCATE}",
]


def run_checked(module, *arguments):
    """Return the results of `@main` in `module` as lists. A leak raises `PyoptError`."""
    return [result.tolist() for result in execute.run(module, "main", *arguments, check_leaks=True)]


def check_program(seed, pipeline):
    text = generate_program(random.Random(seed))
    original_module, module = pyopt.parse(text), transform_text(text, pipeline)
    for condition in (False, True):
        arguments = [[10, 20, 30, 40, 50, 60], [-1, -3, -7, -9, -11, -13], condition]
        assert run_checked(module, *arguments) == run_checked(original_module, *arguments)


@pytest.mark.parametrize("pipeline", PIPELINES)
@settings(max_examples=3)
@given(seed=st.integers(0, 1 << 32))
def test_random_programs_keep_values_and_free_buffers(pipeline, seed):
    check_program(seed, pipeline)


def test_executor_reports_leak():
    text = "func.func @main() {\n%m = memref.alloc() : memref<2xf32>\nreturn }"
    with pytest.raises(pyopt.PyoptError, match="leaked 1 buffer") as error:
        run_checked(pyopt.parse(text))
    assert error.value.diagnostic.location.line == 2


def test_executor_reports_freed_argument():
    text = "func.func @main(%m: memref<2xi32>) { memref.dealloc %m : memref<2xi32> return }"
    with pytest.raises(pyopt.PyoptError, match="argument #0 was freed"):
        run_checked(pyopt.parse(text), [1, 2])


def test_straight_line_code_needs_no_runtime_check():
    buffer_type, buffer_count = "memref<2xi32>", 100
    lines = [f"func.func private @id(%m: {buffer_type}) -> {buffer_type} {{ return %m : {buffer_type} }}"]
    lines.append(f"func.func @main(%r0: {buffer_type}) -> {buffer_type} {{")
    for i in range(buffer_count):
        lines.append(f"%m{i} = memref.alloc() : {buffer_type}")
        lines.append(f"memref.copy %r{i}, %m{i} : {buffer_type} to {buffer_type}")
        lines.append(f"%r{i + 1} = call @id(%m{i}) : ({buffer_type}) -> {buffer_type}")
    module = transform_text("\n".join([*lines, f"return %r{buffer_count} : {buffer_type} }}"]), DEALLOCATE)
    text = pyopt.to_text(module)
    assert text.count("memref.dealloc") == 2 * buffer_count - 1
    assert "scf.if" not in text
    assert run_checked(module, [3, 4]) == [[3, 4]]


BRANCH_CYCLE = """
func.func @main(%count: i32) -> memref<i32> {
  %one = arith.constant 1 : i32
  %first = memref.alloc() : memref<i32>
  memref.store %one, %first[] : memref<i32>
  cf.br ^head(%count, %first : i32, memref<i32>)
^head(%remaining: i32, %current: memref<i32>):
  %next = arith.subi %remaining, %one : i32
  cf.switch %remaining : i32, [
    default: ^double, 0: ^exit(%current : memref<i32>), 2: ^head(%next, %current : i32, memref<i32>),
    5: ^exit(%first : memref<i32>)]
^double:
  %old = memref.load %current[] : memref<i32>
  %sum = arith.addi %old, %old : i32
  %new = memref.alloc() : memref<i32>
  memref.store %sum, %new[] : memref<i32>
  cf.br ^head(%next, %new : i32, memref<i32>)
^exit(%result: memref<i32>):
  return %result : memref<i32>
}
"""


@pytest.mark.parametrize(("count", "expected"), [(0, 1), (1, 2), (4, 8), (7, 1)])
def test_cycle_of_blocks_with_switch(count, expected):
    assert run_checked(transform_text(BRANCH_CYCLE, DEALLOCATE), count) == [expected]


@pytest.mark.parametrize(
    "buffer_type",
    [
        "memref<2x?xi32, strided<[?, ?], offset: ?>>",
        "memref<2x2xi32, strided<[5, 2], offset: 3>>",
        "memref<?x?xi32, strided<[?, 3], offset: ?>>",
        "memref<*xi32>",
    ],
)
def test_returned_argument_is_cloned_with_its_layout(buffer_type):
    text = f"func.func @main(%m: {buffer_type}) -> {buffer_type} {{ return %m : {buffer_type} }}"
    module = transform_text(text, f"{DEALLOCATE},convert-bufferization-to-memref")
    assert "memref.copy" in pyopt.to_text(module)
    assert run_checked(module, [[1, 2], [3, 4]]) == [[[1, 2], [3, 4]]]


@pytest.mark.parametrize("size", [1, 2, 5])
@pytest.mark.parametrize("pipeline", ["expand-realloc", DEALLOCATE])
def test_realloc_keeps_contents(pipeline, size):
    text = """func.func @main(%size: index, %x: i32) -> memref<?xi32> {
      %c0 = arith.constant 0 : index
      %old = memref.alloc() : memref<2xi32>
      memref.store %x, %old[%c0] : memref<2xi32>
      %new = memref.realloc %old(%size) : memref<2xi32> to memref<?xi32>
      %first = memref.load %new[%c0] : memref<?xi32>
      linalg.fill ins(%first : i32) outs(%new : memref<?xi32>)
      return %new : memref<?xi32>
    }"""
    assert run_checked(transform_text(text, pipeline), size, 7) == [[7] * size]


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        ("memref.dealloc %m : memref<f32>", "it frees a memref"),
        ("memref.store %m, %slot[] : memref<memref<f32>>", "may outlive its block"),
    ],
)
def test_unknown_lifetime_is_rejected(operation, message):
    text = f"""func.func @main(%slot: memref<memref<f32>>) {{
      %m = memref.alloc() : memref<f32>
      {operation}
      return
    }}"""
    with pytest.raises(pyopt.PyoptError, match=message):
        transform_text(text, "ownership-based-buffer-deallocation")


@pytest.mark.parametrize("visibility", ["", "private"])
@pytest.mark.parametrize("callee", ["identity", "forward"])
@pytest.mark.parametrize(("written", "read"), [("%alias", "%buffer"), ("%buffer", "%alias")])
def test_result_keeps_aliasing_argument(visibility, callee, written, read):
    module = pyopt.parse(f"""func.func {visibility} @identity(%m: memref<i32>) -> memref<i32> {{
      return %m : memref<i32>
    }}
    func.func {visibility} @forward(%m: memref<i32>) -> memref<i32> {{
      %r = call @identity(%m) : (memref<i32>) -> memref<i32>
      return %r : memref<i32>
    }}
    func.func @f(%old: i32, %new: i32) -> i32 {{
      %buffer = memref.alloc() : memref<i32>
      memref.store %old, %buffer[] : memref<i32>
      %alias = call @{callee}(%buffer) : (memref<i32>) -> memref<i32>
      memref.store %new, {written}[] : memref<i32>
      %r = memref.load {read}[] : memref<i32>
      return %r : i32
    }}""")
    pyopt.run_pipeline(module, "buffer-deallocation-pipeline")
    assert execute.run(module, "f", 1, 2, check_leaks=True) == [2]


@pytest.mark.parametrize("pipeline", [DEALLOCATE, "buffer-results-to-out-params"])
@pytest.mark.parametrize("callee", ["create_pair", "forward_pair"])
@pytest.mark.parametrize("second_result", ["%buffer", "%alias"])
def test_result_keeps_aliasing_another_result(pipeline, callee, second_result):
    pair = "memref<i32>, memref<i32>"
    text = f"""func.func private @identity(%m: memref<i32>) -> memref<i32> {{ return %m : memref<i32> }}
    func.func private @create_pair(%old: i32) -> ({pair}) {{
      %buffer = memref.alloc() : memref<i32>
      memref.store %old, %buffer[] : memref<i32>
      %alias = call @identity(%buffer) : (memref<i32>) -> memref<i32>
      return %buffer, {second_result} : {pair}
    }}
    func.func private @forward_pair(%old: i32) -> ({pair}) {{
      %first, %second = call @create_pair(%old) : (i32) -> ({pair})
      return %second, %first : {pair}
    }}
    func.func @f(%old: i32, %new: i32) -> i32 {{
      %first, %second = call @{callee}(%old) : (i32) -> ({pair})
      memref.store %new, %first[] : memref<i32>
      %r = memref.load %second[] : memref<i32>
      return %r : i32
    }}"""
    assert execute.run(transform_text(text, pipeline), "f", 1, 2, check_leaks=pipeline == DEALLOCATE) == [2]


@pytest.mark.parametrize("pipeline", [DEALLOCATE, "buffer-results-to-out-params"])
@pytest.mark.parametrize(
    ("call", "write"),
    [
        ("@get_global() : ()", "memref.store %new, %global[] : memref<i32>"),
        ("@get_global() : ()", "call @set_global(%new) : (i32) -> ()"),
        ("@identity(%a) : (memref<i32>)", "memref.store %new, %a[] : memref<i32>"),
        ("@identity(%a) : (memref<i32>)", "memref.store %new, %b[] : memref<i32>"),
        ("@identity(%a) : (memref<i32>)", "call @set_global(%new) : (i32) -> ()"),
    ],
)
def test_result_keeps_aliasing_external_memory(pipeline, call, write):
    text = f"""memref.global "private" @global : memref<i32> = dense<1>
    func.func private @identity(%m: memref<i32>) -> memref<i32> {{ return %m : memref<i32> }}
    func.func private @get_global() -> memref<i32> {{
      %global = memref.get_global @global : memref<i32>
      return %global : memref<i32>
    }}
    func.func private @set_global(%new: i32) {{
      %global = memref.get_global @global : memref<i32>
      memref.store %new, %global[] : memref<i32>
      return
    }}
    func.func private @update(%a: memref<i32>, %b: memref<i32>, %new: i32) -> i32 {{
      %global = memref.get_global @global : memref<i32>
      %alias = call {call} -> memref<i32>
      {write}
      %r = memref.load %alias[] : memref<i32>
      return %r : i32
    }}
    func.func @main(%new: i32) -> i32 {{
      %global = memref.get_global @global : memref<i32>
      %r = call @update(%global, %global, %new) : (memref<i32>, memref<i32>, i32) -> i32
      return %r : i32
    }}"""
    assert run_checked(transform_text(text, pipeline), 2) == [2]


OWNED_RESULT = """func.func private @f(%a: memref<4xi32>) -> memref<4xi32> {
  %copy = bufferization.clone %a : memref<4xi32> to memref<4xi32>
  return RESULT : memref<4xi32>
}
func.func @main(%a: memref<4xi32>, %i: index) -> i32 {
  %copy = call @f(%a) : (memref<4xi32>) -> memref<4xi32>
  %element = memref.load %copy[%i] : memref<4xi32>
  %view = memref.cast %copy : memref<4xi32> to memref<?xi32>
  memref.dealloc %view : memref<?xi32>
  return %element : i32
}"""


def test_out_params_free_the_result_that_callers_freed():
    module = transform_text(OWNED_RESULT.replace("RESULT", "%copy"), "buffer-results-to-out-params")
    assert run_checked(module, [1, 2, 3, 4], 2) == [3]
    with pytest.raises(pyopt.PyoptError, match="a caller frees it"):
        transform_text(OWNED_RESULT.replace("RESULT", "%a"), "buffer-results-to-out-params")


def test_device_memory_is_not_freed_by_host():
    module = pyopt.parse("func.func @f() { %m = gpu.alloc() : memref<4xf32> return }")
    with pytest.raises(pyopt.PyoptError, match="cannot free device memory"):
        pyopt.run_pipeline(module, "ownership-based-buffer-deallocation")
