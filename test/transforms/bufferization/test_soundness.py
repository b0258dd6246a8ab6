"""Programs that in-place bufferization easily miscompiles. Each file in Inputs/ states its output."""

import re
from pathlib import Path

import pytest
from fuzz.aliasing import check_seed
from support.modules import apply_pipeline, apply_run_line
from support.values import run_text

CASES = {path.stem: path.read_text() for path in sorted((Path(__file__).parent / "Inputs").glob("*.mlir"))}
T = "tensor<4xi32>"
CONSTANTS = """%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%c2 = arith.constant 2 : index
%nine = arith.constant 9 : i32
%false = arith.constant false
"""


def bufferize_text(text, options="bufferize-function-boundaries"):
    return apply_pipeline(text, f"one-shot-bufferize{{{options}}}")


@pytest.mark.parametrize("name", [name for name, text in CASES.items() if "// Prints:" in text])
def test_main_prints_expected_output(name, capsys):
    run_text(apply_run_line(CASES[name]), entry="main")
    assert capsys.readouterr().out.split() == re.search(r"// Prints: (.*)", CASES[name])[1].split()


def test_to_tensor_follows_masked_write():
    text = apply_run_line(CASES["masked_write_to_tensor"])
    assert text.index("vector.mask") < text.index("bufferization.to_tensor")
    assert run_text(text, [1, 2, 3, 4], [21, 22, 23, 24], 2) == [[21, 22, 3, 4]]


@pytest.mark.parametrize("seed", range(40))
def test_random_programs_preserve_values(seed):
    check_seed(seed)


def test_callee_gets_two_buffers_for_one_argument_that_it_only_writes():
    text = f"""func.func private @subtract(%a: {T}, %b: {T}, %x: i32) -> i32 {{ {CONSTANTS}
      %u = linalg.fill ins(%nine : i32) outs(%a : {T}) -> {T}
      %v = linalg.fill ins(%x : i32) outs(%b : {T}) -> {T}
      %p = tensor.extract %u[%c0] : {T}
      %q = tensor.extract %v[%c0] : {T}
      %r = arith.subi %p, %q : i32
      return %r : i32
    }}
    func.func @main(%t: {T}, %x: i32) -> i32 {{
      %r = call @subtract(%t, %t, %x) : ({T}, {T}, i32) -> i32
      return %r : i32
    }}"""
    assert run_text(bufferize_text(text), [1, 2, 3, 4], 2, entry="main") == [7]


def test_result_is_defined_even_if_it_may_alias_undefined_argument():
    text = f"""func.func private @choose(%a: {T}, %p: i1, %x: i32) -> {T} {{
      %new = tensor.splat %x : {T}
      %r = arith.select %p, %a, %new : {T}
      return %r : {T}
    }}
    func.func @main(%x: i32) -> ({T}, {T}) {{ {CONSTANTS}
      %empty = tensor.empty() : {T}
      %t = call @choose(%empty, %false, %x) : ({T}, i1, i32) -> {T}
      %u = tensor.insert %nine into %t[%c0] : {T}
      return %t, %u : {T}, {T}
    }}"""
    assert run_text(bufferize_text(text), 2, entry="main") == [[2, 2, 2, 2], [9, 2, 2, 2]]


def test_buffer_of_empty_tensor_is_not_reused_while_it_is_live():
    text = f"""func.func @main(%x: i32) -> {T} {{ {CONSTANTS}
      %empty = tensor.empty() : {T}
      %m = bufferization.to_buffer %empty : {T} to memref<4xi32>
      %t = linalg.fill ins(%nine : i32) outs(%empty : {T}) -> {T}
      memref.store %x, %m[%c0] : memref<4xi32>
      return %t : {T}
    }}"""
    assert run_text(bufferize_text(text), 2) == [[9, 9, 9, 9]]


ROTATE = f"""func.func @main(%t: {T}) -> {T} {{
  %r = scf.forall (%i) in (4) shared_outs(%o = %t) -> {T} {{
    %j = affine.apply affine_map<(i) -> ((i + 1) mod 4)>(%i)
    %next = tensor.extract_slice %o[%j] [1] [1] : {T} to tensor<1xi32>
    scf.forall.in_parallel {{
      tensor.parallel_insert_slice %next into %o[%i] [1] [1] : tensor<1xi32> into {T}
    }}
  }}
  return %r : {T}
}}"""


def test_thread_reads_initial_values_of_another_threads_slice():
    assert run_text(bufferize_text(ROTATE), [1, 2, 3, 4]) == [[2, 3, 4, 1]]


def test_analysis_only_keeps_uses_of_shared_output():
    assert "extract_slice %arg2[" in bufferize_text(
        ROTATE, "bufferize-function-boundaries test-analysis-only"
    )


def test_thread_updates_its_slice_in_place_if_equal_ops_compute_offsets():
    text = ROTATE.replace("(i + 1) mod 4", "3 - i").replace("into %o[%i]", "into %o[%k]")
    text = text.replace("%next =", "%k = affine.apply affine_map<(i) -> (3 - i)>(%i)\n%next =")
    assert "memref.alloc" not in bufferize_text(text)


@pytest.mark.parametrize(
    "reshape",
    [
        f"tensor.collapse_shape %b [[0, 1]] : tensor<2x2xi32> into {T}",
        f"tensor.reshape %b(%shape) : (tensor<2x2xi32>, tensor<1xindex>) -> {T}",
    ],
)
def test_while_loop_carries_slice_that_reshape_copies(reshape):
    matrix_type = "tensor<2x2xi32>"
    layout = "bufferization.buffer_layout = affine_map<(i, j) -> (i, j)>"
    text = f"""func.func @main(%t: tensor<3x3xi32> {{{layout}}}) -> {matrix_type} {{ {CONSTANTS}
      %shape = arith.constant dense<4> : tensor<1xindex>
      %s = tensor.extract_slice %t[1, 1] [2, 2] [1, 1] : tensor<3x3xi32> to {matrix_type}
      %r:2 = scf.while (%a = %s, %i = %c0) : ({matrix_type}, index) -> ({matrix_type}, index) {{
        %repeats = arith.cmpi slt, %i, %c2 : index
        scf.condition(%repeats) %a, %i : {matrix_type}, index
      }} do {{
      ^bb0(%b: {matrix_type}, %j: index):
        %flat = {reshape}
        %u = tensor.insert %nine into %flat[%j] : {T}
        %next = tensor.expand_shape %u [[0, 1]] output_shape [2, 2] : {T} into {matrix_type}
        %k = arith.addi %j, %c1 : index
        scf.yield %next, %k : {matrix_type}, index
      }}
      return %r#0 : {matrix_type}
    }}"""
    assert run_text(bufferize_text(text), [[0, 1, 2], [3, 4, 5], [6, 7, 8]]) == [[[9, 9], [7, 8]]]
