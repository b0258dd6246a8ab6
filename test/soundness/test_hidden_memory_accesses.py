"""Transforms respect accesses through memref inputs of linalg ops, pointers and overlapping views."""

import pytest
from support.modules import transform_text
from support.values import ANY, append_transform_sequence, assert_preserves_values, run_text

import pyopt

MATRIX, CUBE = "tensor<2x2xi32>", "tensor<2x2x2xi32>"
TRANSPOSE = "linalg.transpose ins(%m : {memref}) outs(%matrix : {matrix}) permutation = [1, 0]"
BROADCAST = "linalg.broadcast ins(%m : {memref}) outs(%matrix : {matrix}) dimensions = [0]"
TRANSPOSE_USER = f"linalg.transpose ins(%a : {MATRIX}) outs(%matrix : {MATRIX}) permutation = [1, 0]"
BROADCAST_USER = f"linalg.broadcast ins(%a : {MATRIX}) outs(%cube : {CUBE}) dimensions = [0]"


@pytest.mark.parametrize(
    ("producer", "memref_type", "consumer", "result_type", "expected"),
    [
        (TRANSPOSE, "memref<2x2xi32>", TRANSPOSE_USER, MATRIX, [[1, 2], [3, 4]]),
        (BROADCAST, "memref<2xi32>", TRANSPOSE_USER, MATRIX, [[1, 1], [2, 2]]),
        (BROADCAST, "memref<2xi32>", BROADCAST_USER, CUBE, [[[1, 2], [1, 2]]] * 2),
    ],
    ids=["transpose_of_transpose", "transpose_of_broadcast", "broadcast_of_broadcast"],
)
def test_canonicalize_keeps_memref_read_before_write(producer, memref_type, consumer, result_type, expected):
    text = f"""func.func @f(%m: {memref_type}) -> {result_type} {{
  %zero = arith.constant 0 : i32
  %matrix = tensor.empty() : {MATRIX}
  %cube = tensor.empty() : {CUBE}
  %a = {producer.format(memref=memref_type, matrix=MATRIX)}
  linalg.fill ins(%zero : i32) outs(%m : {memref_type})
  %r = {consumer}
  return %r : {result_type}
}}"""
    module = transform_text(text, "canonicalize")
    assert run_text(str(module), [[1, 2], [3, 4]] if producer is TRANSPOSE else [1, 2]) == [expected]


def test_reduction_of_empty_memref_folds_to_its_init():
    text = """func.func @f(%m: memref<0xi32>, %init: tensor<i32>) -> tensor<i32> {
  %r = linalg.reduce { arith.addi } ins(%m : memref<0xi32>) outs(%init : tensor<i32>) dimensions = [0]
  return %r : tensor<i32>
}"""
    assert "linalg" not in str(assert_preserves_values(text, "canonicalize"))


def test_tensor_and_memref_inits_are_rejected():
    text = """#identity = affine_map<(i) -> (i)>
func.func @f(%t: tensor<4xi32>, %m: memref<4xi32>) -> tensor<4xi32> {
  %r = linalg.generic {indexing_maps = [#identity, #identity], iterator_types = ["parallel"]}
      outs(%t, %m : tensor<4xi32>, memref<4xi32>) {
  ^bb0(%a: i32, %b: i32):
    linalg.yield %a, %a : i32, i32
  } -> tensor<4xi32>
  return %r : tensor<4xi32>
}"""
    with pytest.raises(pyopt.PyoptError, match="all tensors or all memrefs, but got 1 tensors among 2 inits"):
        pyopt.parse(text)


@pytest.mark.parametrize(
    ("statement", "expected_parent"),
    [
        ("", "func.func"),
        ("llvm.store %element, %pointer : i32, !llvm.ptr", "scf.for"),
        ('scf.if %is_checked { cf.assert %is_valid, "invalid offset" }', "scf.for"),
    ],
    ids=["no_effect", "pointer_write", "nested_assertion"],
)
def test_read_is_not_hoisted_past_effect(statement, expected_parent):
    payload = f"""func.func @f(%m: memref<2xi32>, %pointer: !llvm.ptr, %offset: index, %is_checked: i1,
    %is_valid: i1) -> vector<1xi32> {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0 : i32
  %init = arith.constant dense<0> : vector<1xi32>
  %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%sum = %init) -> vector<1xi32> {{
    %element = arith.index_cast %i : index to i32
    {statement}
    %x = vector.transfer_read %m[%offset], %zero {{in_bounds = [true]}} : memref<2xi32>, vector<1xi32>
    %next = arith.addi %sum, %x : vector<1xi32>
    scf.yield %next : vector<1xi32>
  }}
  return %r : vector<1xi32>
}}"""
    transform_ops = f"""%target = transform.structured.match ops{{["func.func"]}} in %root : ({ANY}) -> {ANY}
transform.structured.hoist_redundant_vector_transfers %target : ({ANY}) -> {ANY}"""
    module = transform_text(append_transform_sequence(payload, transform_ops), "transform-interpreter")
    assert [op.parent.name for op in module.walk() if op.name == "vector.transfer_read"] == [expected_parent]


def test_loops_over_cast_of_overlapping_view_are_not_fused():
    view_type = "memref<2xi32, strided<[?]>>"
    text = f"""func.func @f() -> (i32, i32) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %seven = arith.constant 7 : i32
  %m = memref.alloca() : memref<2xi32>
  %output = memref.alloca() : memref<2xi32>
  %repeated = memref.reinterpret_cast %m to offset: [0], sizes: [2], strides: [0]
    : memref<2xi32> to memref<2xi32, strided<[0]>>
  %view = memref.cast %repeated : memref<2xi32, strided<[0]>> to {view_type}
  memref.store %seven, %m[%c0] : memref<2xi32>
  scf.parallel (%i) = (%c0) to (%c2) step (%c1) {{
    %x = memref.load %view[%i] : {view_type}
    memref.store %x, %output[%i] : memref<2xi32>
  }}
  scf.parallel (%i) = (%c0) to (%c2) step (%c1) {{
    %is_first = arith.cmpi eq, %i, %c0 : index
    scf.if %is_first {{
      %zero = arith.constant 0 : i32
      memref.store %zero, %view[%i] : {view_type}
    }}
  }}
  %first = memref.load %output[%c0] : memref<2xi32>
  %second = memref.load %output[%c1] : memref<2xi32>
  return %first, %second : i32, i32
}}"""
    assert run_text(str(assert_preserves_values(text, "scf-parallel-loop-fusion"))) == [7, 7]


def test_read_is_not_hoisted_past_write_to_overlapping_row():
    view_type = "memref<2x4xi32, strided<[1, 1]>>"
    payload = f"""func.func @f(%m: memref<8xi32>) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0 : i32
  %view = memref.reinterpret_cast %m to offset: [0], sizes: [2, 4], strides: [1, 1]
    : memref<8xi32> to {view_type}
  scf.for %i = %c0 to %c3 step %c1 {{
    %row = vector.transfer_read %view[%c0, %c0], %zero {{in_bounds = [true]}} : {view_type}, vector<4xi32>
    vector.transfer_write %row, %view[%c1, %c0] {{in_bounds = [true]}} : vector<4xi32>, {view_type}
  }}
  return
}}"""
    transform_ops = f"""%target = transform.structured.match ops{{["func.func"]}} in %root : ({ANY}) -> {ANY}
transform.structured.hoist_redundant_vector_transfers %target : ({ANY}) -> {ANY}"""
    assert_preserves_values(append_transform_sequence(payload, transform_ops), "transform-interpreter")
