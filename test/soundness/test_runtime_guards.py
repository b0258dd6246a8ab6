"""Transforms prove their preconditions, check them at run time, or leave the op unchanged."""

import numpy as np
import pytest
from support.values import ANY, assert_sequence_preserves_values


def build_match_op(name):
    return f'%target = transform.structured.match ops{{["{name}"]}} in %root : ({ANY}) -> {ANY}\n'


def find_ops(module, name):
    return [op for op in module.walk() if op.name == name]


T, M, PACKED = "tensor<?xf32>", "memref<?xf32>", "tensor<?x1xf32>"
DYNAMIC_OPS = {
    "linalg.add": (f"%r = linalg.add ins(%a, %a : {T}, {T}) outs(%a : {T}) -> {T}", "4"),
    "linalg.copy": (f"linalg.copy ins(%m : {M}) outs(%n : {M})\n%r = tensor.cast %a : {T} to {T}", "[2]"),
    "memref.copy": (f"memref.copy %m, %n : {M} to {M}\n%r = tensor.cast %a : {T} to {T}", "4"),
    "tensor.insert_slice": (
        f"%b = arith.negf %a : {T}\n%r = tensor.insert_slice %b into %a[0] [%size] [1] : {T} into {T}",
        "4",
    ),
    "tensor.pad": (
        f"%r = tensor.pad %a low[0] high[1] {{ ^bb0(%i: index): tensor.yield %one : f32 }} : {T} to {T}",
        "4",
    ),
    "linalg.pack": (
        f"%e = tensor.empty(%size) : {PACKED}\n"
        f"%p = linalg.pack %a inner_dims_pos = [0] inner_tiles = [1] into %e : {T} -> {PACKED}\n"
        f"%r = tensor.collapse_shape %p [[0, 1]] : {PACKED} into {T}",
        "4, 1",
    ),
    "linalg.unpack": (
        f"%p = tensor.expand_shape %a [[0, 1]] output_shape [%size, 1] : {T} into {PACKED}\n"
        f"%e = tensor.empty(%size) : {T}\n"
        f"%r = linalg.unpack %p inner_dims_pos = [0] inner_tiles = [1] into %e : {PACKED} -> {T}",
        "4, 1",
    ),
}


def build_dynamic_payload(op_name):
    return f"""func.func @f(%a: {T}, %m: {M}, %n: {M}) -> {T} {{
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  %size = tensor.dim %a, %c0 : {T}
  {DYNAMIC_OPS[op_name][0]}
  return %r : {T}
}}"""


@pytest.mark.parametrize("size", [3, 4, 5])
@pytest.mark.parametrize("op_name", DYNAMIC_OPS)
def test_dynamic_size_may_exceed_its_vector_size(op_name, size):
    vector_sizes = DYNAMIC_OPS[op_name][1]
    transform_ops = (
        f"{build_match_op(op_name)}transform.structured.vectorize %target vector_sizes"
        f" [{vector_sizes}] : {ANY}"
    )
    inputs = [np.arange(size, dtype=np.float32) + offset for offset in (1, 10, 20)]
    module = assert_sequence_preserves_values(build_dynamic_payload(op_name), transform_ops, inputs=inputs)
    assert find_ops(module, "vector.transfer_write")


@pytest.mark.parametrize(("tile_size", "guard_count"), [(4, 0), (5, 1)])
def test_tile_that_fits_its_vector_needs_no_guard(tile_size, guard_count):
    transform_ops = f"""%tile, %loop = transform.structured.tile_using_for %op tile_sizes [{tile_size}]
  : ({ANY}) -> ({ANY}, {ANY})
transform.structured.vectorize %tile vector_sizes [4] : {ANY}"""
    inputs = [np.arange(11, dtype=np.float32)] * 3
    module = assert_sequence_preserves_values(
        build_dynamic_payload("linalg.add"), transform_ops, inputs=inputs
    )
    assert len(find_ops(module, "scf.if")) == guard_count


HOIST_TRANSFERS = (
    build_match_op("func.func")
    + f"transform.structured.hoist_redundant_vector_transfers %target : ({ANY}) -> {ANY}"
)
BUFFER = "memref<2xi32>"


def build_accumulation(prologue, call_arguments):
    """Return a program whose loop adds `%input` to `%output[%offset]`. `prologue` defines both buffers."""
    return f"""memref.global "private" @global : {BUFFER} = dense<[3, 4]>
func.func private @accumulate(%a: {BUFFER}, %b: {BUFFER}, %offset: index, %count: index) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  {prologue}
  scf.for %i = %c0 to %count step %c1 {{
    %view = memref.subview %output[%offset] [2] [1] : {BUFFER} to memref<2xi32, strided<[1], offset: ?>>
    %x = vector.transfer_read %view[%c0], %zero {{in_bounds = [true]}}
      : memref<2xi32, strided<[1], offset: ?>>, vector<2xi32>
    %y = vector.transfer_read %input[%c0], %zero {{in_bounds = [true]}} : {BUFFER}, vector<2xi32>
    %sum = arith.addi %x, %y : vector<2xi32>
    vector.transfer_write %sum, %view[%c0] {{in_bounds = [true]}}
      : vector<2xi32>, memref<2xi32, strided<[1], offset: ?>>
  }}
  return
}}
func.func @main(%a: {BUFFER}, %b: {BUFFER}, %offset: index, %count: index) -> i32 {{
  %c0 = arith.constant 0 : index
  %global = memref.get_global @global : {BUFFER}
  call @accumulate({call_arguments}, %offset, %count) : ({BUFFER}, {BUFFER}, index, index) -> ()
  %r = memref.load %global[%c0] : {BUFFER}
  return %r : i32
}}"""


OUTPUT = f"%output = memref.cast %a : {BUFFER} to {BUFFER}\n"


@pytest.mark.parametrize(("offset", "count"), [(0, 3), (9, 0)])
@pytest.mark.parametrize(
    ("prologue", "call_arguments", "is_hoisted"),
    [
        (f"{OUTPUT}%input = memref.cast %b : {BUFFER} to {BUFFER}", "%a, %a", False),
        (f"{OUTPUT}%input = memref.get_global @global : {BUFFER}", "%global, %b", False),
        (f"%output, %input = memref.distinct_objects %a, %b : {BUFFER}, {BUFFER}", "%a, %b", True),
        (
            f"{OUTPUT}%input = memref.alloca() : {BUFFER}\nmemref.copy %b, %input : {BUFFER} to {BUFFER}",
            "%a, %a",
            True,
        ),
    ],
    ids=["arguments", "global", "distinct_objects", "allocation"],
)
def test_transfers_are_hoisted_only_without_aliasing(prologue, call_arguments, is_hoisted, offset, count):
    inputs = [np.array([1, 2], np.int32), np.array([5, 7], np.int32), offset, count]
    payload = build_accumulation(prologue, call_arguments)
    module = assert_sequence_preserves_values(payload, HOIST_TRANSFERS, inputs=inputs)
    parent_names = {op.parent.name for op in module.walk() if op.name.startswith("vector.transfer")}
    assert parent_names == {"scf.if" if is_hoisted else "scf.for"}


@pytest.mark.parametrize(("offset", "count"), [(1, 2), (9, 0)])
@pytest.mark.parametrize("loop_count", [1, 2])
def test_hoisted_pad_is_skipped_if_its_loop_is_empty(loop_count, offset, count):
    payload = """func.func @f(%t: tensor<8xf32>, %init: tensor<4xf32>, %offset: index, %count: index)
    -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  %r = scf.for %i = %c0 to %offset step %c1 iter_args(%outer = %init) -> tensor<4xf32> {
    %s = scf.for %j = %c0 to %count step %c1 iter_args(%sum = %outer) -> tensor<4xf32> {
      %part = tensor.extract_slice %t[%i] [3] [1] : tensor<8xf32> to tensor<3xf32>
      %padded = tensor.pad %part low[0] high[1] { ^bb0(%k: index): tensor.yield %one : f32 }
        : tensor<3xf32> to tensor<4xf32>
      %next = arith.addf %sum, %padded : tensor<4xf32>
      scf.yield %next : tensor<4xf32>
    }
    scf.yield %s : tensor<4xf32>
  }
  return %r : tensor<4xf32>
}"""
    transform_ops = build_match_op("tensor.pad")
    transform_ops += f"transform.structured.hoist_pad %target by {loop_count} loops : ({ANY}) -> {ANY}"
    inputs = [np.arange(8, dtype=np.float32), np.zeros(4, np.float32), offset, count]
    module = assert_sequence_preserves_values(payload, transform_ops, inputs=inputs)
    [guard_op] = find_ops(module, "scf.if")
    assert find_ops(guard_op, "tensor.pad")
