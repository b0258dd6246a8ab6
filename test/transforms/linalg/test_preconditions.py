"""Programs that violate an implicit precondition of a structured transform. Values must be preserved."""

import numpy as np
import pytest
from support.values import (
    ANY,
    append_transform_sequence,
    assert_preserves_values,
    assert_sequence_preserves_values,
)

import pyopt


def build_generic(maps, iterators, input_types, init_type, body, extra_arguments=""):
    """Return a function of one `linalg.generic`, whose `body` computes `%y` from `%x0`, ... and `%acc`."""
    element_type = "f32" if "f32" in init_type else "i32"
    loops = ", ".join("ik"[: len(iterators)])
    inputs = [f"%in{index}" for index in range(len(input_types))]
    arguments = "".join(f"{name}: {input_type}, " for name, input_type in zip(inputs, input_types))
    elements = "".join(f"%x{index}: {element_type}, " for index in range(len(inputs)))
    indexing_maps = ", ".join(f"affine_map<({loops}) -> ({results})>" for results in maps)
    iterator_types = ", ".join('"parallel"' if letter == "p" else '"reduction"' for letter in iterators)
    return f"""func.func @f({arguments}%init: {init_type}{extra_arguments}) -> {init_type} {{
  %r = linalg.generic {{indexing_maps = [{indexing_maps}], iterator_types = [{iterator_types}]}}
      ins({", ".join(inputs)} : {", ".join(input_types)}) outs(%init : {init_type}) {{
  ^bb0({elements}%acc: {element_type}):
    {body}
    linalg.yield %y : {element_type}
  }} -> {init_type}
  return %r : {init_type}
}}"""


def build_transform_op(text, result_count, target="%op"):
    mnemonic, _, arguments = text.partition(" ")
    result_types = ", ".join([ANY] * result_count)
    return (
        f"%t:{result_count} = transform.structured.{mnemonic} {target} {arguments}"
        f" : ({ANY}) -> ({result_types})\n"
    )


def build_match(op_name):
    return f'%match = transform.structured.match ops{{["{op_name}"]}} in %root : ({ANY}) -> {ANY}\n'


def build_pattern_application(name):
    patterns = f"{{ transform.apply_patterns.{name} }}"
    return build_match("func.func") + f"transform.apply_patterns to %match {patterns} : {ANY}\n"


def assert_rejected(payload, transform_ops, message):
    module = pyopt.parse(append_transform_sequence(payload, transform_ops))
    original_text = str(module)
    with pytest.raises(pyopt.PyoptError, match=message):
        pyopt.run_pipeline(module, "transform-interpreter")
    assert str(module) == original_text


MULTIPLY_ADD = "%p = arith.muli %x0, %x1 : i32  %y = arith.addi %p, %acc : i32"


@pytest.mark.parametrize(("image_size", "is_folded"), [("3", True), ("4", False), ("?", False)])
def test_unit_loop_is_kept_if_operand_may_exceed_window(image_size, is_folded):
    input_types = [f"tensor<{image_size}xi32>", "tensor<3xi32>"]
    payload = build_generic(["i * 2 + k", "k", "i"], "pr", input_types, "tensor<1xi32>", MULTIPLY_ADD)
    module = assert_preserves_values(payload, "linalg-fold-unit-extent-dims")
    assert ('"parallel"' not in str(module)) == is_folded


def test_kept_unit_loop_keeps_other_loop_of_its_window():
    # Keeping `k` for the first input would leave `k` alone as the index of the second.
    payload = """
#maps = [affine_map<(i, j, k) -> (i + k)>, affine_map<(i, j, k) -> (j + k)>,
         affine_map<(i, j, k) -> (i, j, k)>]
func.func @f(%a: tensor<5xi32>, %b: tensor<2xi32>, %c: tensor<3x1x1xi32>) -> tensor<3x1x1xi32> {
  %r = linalg.generic {indexing_maps = #maps, iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%a, %b : tensor<5xi32>, tensor<2xi32>) outs(%c : tensor<3x1x1xi32>) {
  ^bb0(%x: i32, %y: i32, %z: i32):
    %s = arith.addi %x, %y : i32
    linalg.yield %s : i32
  } -> tensor<3x1x1xi32>
  return %r : tensor<3x1x1xi32>
}"""
    assert_preserves_values(payload, "linalg-fold-unit-extent-dims")


def test_img2col_slices_image_that_exceeds_windows():
    payload = """
!image = tensor<1x2x5x1xf32>
!filter = tensor<3x2x1x1xf32>
!output = tensor<1x3x4x1xf32>
func.func @f(%a: !image, %w: !filter, %o: !output) -> !output {
  %r = linalg.conv_2d_nchw_fchw ins(%a, %w : !image, !filter) outs(%o : !output) -> !output
  return %r : !output
}"""
    assert_sequence_preserves_values(payload, build_transform_op("convert_conv2d_to_img2col", 2))


def test_init_producer_stays_outside_if_partial_result_is_read():
    payload = """
func.func @f(%a: tensor<2x2xf32>, %x: f32) -> (tensor<2x2xf32>, f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %filled = linalg.fill ins(%x : f32) outs(%a : tensor<2x2xf32>) -> tensor<2x2xf32>
  %r:2 = scf.for %i = %c0 to %c2 step %c1 iter_args(%t = %filled, %sum = %x) -> (tensor<2x2xf32>, f32) {
    %partial = scf.for %j = %c0 to %c2 step %c1 iter_args(%u = %t) -> tensor<2x2xf32> {
      %tile = tensor.extract_slice %u[%i, %j] [1, 1] [1, 1] : tensor<2x2xf32> to tensor<1x1xf32>
      %negated = arith.negf %tile : tensor<1x1xf32>
      %v = tensor.insert_slice %negated into %u[%i, %j] [1, 1] [1, 1] : tensor<1x1xf32> into tensor<2x2xf32>
      scf.yield %v : tensor<2x2xf32>
    }
    %last = tensor.extract %partial[%c1, %c1] : tensor<2x2xf32>
    %next = arith.addf %sum, %last : f32
    scf.yield %partial, %next : tensor<2x2xf32>, f32
  } {outer}
  return %r#0, %r#1 : tensor<2x2xf32>, f32
}"""
    transform_ops = f"""
%loop = transform.structured.match attributes{{outer}} in %root : ({ANY}) -> {ANY}
%t:2 = transform.structured.fuse_into_containing_op %op into %loop : ({ANY}, {ANY}) -> ({ANY}, {ANY})"""
    assert_sequence_preserves_values(payload, transform_ops)


def test_fusion_follows_dependence_through_two_inits():
    payload = """
#maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>,
         affine_map<(i, k) -> (k)>]
!matrix = tensor<4x3xi32>
func.func @f(%a: !matrix, %b: tensor<4xi32>, %c: tensor<3xi32>) -> !matrix {
  %r:3 = linalg.generic {indexing_maps = #maps, iterator_types = ["reduction", "reduction"]}
      ins(%a : !matrix) outs(%a, %b, %c : !matrix, tensor<4xi32>, tensor<3xi32>) {
  ^bb0(%x: i32, %unused: i32, %row: i32, %column: i32):
    %sum = arith.addi %x, %column : i32
    linalg.yield %row, %column, %sum : i32, i32, i32
  } -> (!matrix, tensor<4xi32>, tensor<3xi32>)
  %copy = linalg.copy ins(%r#0 : !matrix) outs(%a : !matrix) -> !matrix
  return %copy : !matrix
}"""
    transform_ops = build_match("linalg.copy") + build_transform_op("fuse tile_sizes [2, 0]", 2, "%match")
    assert_sequence_preserves_values(payload, transform_ops)


def test_tiling_keeps_last_write_through_window():
    copy = "%y = arith.addi %x0, %x0 : i32"
    payload = build_generic(["i, k", "i + k"], "pr", ["tensor<4x3xi32>"], "tensor<6xi32>", copy)
    assert_rejected(payload, build_transform_op("tile_using_for tile_sizes [0, 1]", 2), "change the order")
    assert_sequence_preserves_values(payload, build_transform_op("tile_using_for tile_sizes [3, 0]", 2))


SUM = "%y = arith.addi %x0, %acc : i32"
PRINTING_SUM = build_generic(
    ["i, k", ""], "rr", ["tensor<4x3xi32>"], "tensor<i32>", f"vector.print %x0 : i32  {SUM}"
)


@pytest.mark.parametrize(
    ("transform_op", "result_count"),
    [
        ("tile_using_for tile_sizes [0, 1]", 2),
        ("tile_reduction_using_for by tile_sizes = [2, 0]", 4),
        ("tile_reduction_using_forall by num_threads = [2, 0]", 4),
        ("split_reduction {split_factor = 2}", 4),
    ],
)
def test_side_effects_of_reduction_are_not_reordered(transform_op, result_count):
    assert_rejected(PRINTING_SUM, build_transform_op(transform_op, result_count), "reorder the side effects")


def test_outer_reduction_loop_with_side_effects_is_tiled():
    assert_sequence_preserves_values(PRINTING_SUM, build_transform_op("tile_using_for tile_sizes [3, 0]", 2))


def test_assertion_does_not_prevent_reduction_tiling():
    body = f'%holds = arith.cmpi eq, %x0, %x0 : i32  cf.assert %holds, "unequal"  {SUM}'
    payload = build_generic(["i", ""], "r", ["tensor<4xi32>"], "tensor<i32>", body)
    assert_sequence_preserves_values(payload, build_transform_op("split_reduction {split_factor = 2}", 4))


def build_pad(values=""):
    attributes = f"{{padding_dimensions = [0], padding_values = [{values}]}}"
    return build_transform_op(f"pad pad_to_multiple_of [4] {attributes}", 3)


@pytest.mark.parametrize("index", ["i", "i + 1"])
def test_poison_padding_times_zero_is_masked(index):
    input_types = ["tensor<3xi32>" if index == "i" else "tensor<4xi32>", "tensor<3xi32>"]
    payload = build_generic([index, "i", ""], "r", input_types, "tensor<i32>", MULTIPLY_ADD)
    assert_sequence_preserves_values(payload, build_pad("#ub.poison, 0 : i32"))


def test_oversized_shift_times_zero_padding_is_masked():
    body = """%i = linalg.index 0 : index
    %offset = arith.index_cast %i : index to i32
    %c29 = arith.constant 29 : i32
    %amount = arith.addi %offset, %c29 : i32
    %x1 = arith.shrui %acc, %amount : i32
    """
    payload = build_generic(["i", ""], "r", ["tensor<3xi32>"], "tensor<i32>", body + MULTIPLY_ADD)
    assert_sequence_preserves_values(payload, build_pad())


def test_infinity_times_zero_padding_is_masked():
    body = "%p = arith.mulf %scale, %x0 fastmath<nnan, nsz> : f32  %y = arith.addf %p, %acc : f32"
    payload = build_generic(["i", ""], "r", ["tensor<3xf32>"], "tensor<f32>", body, ", %scale: f32")
    assert_sequence_preserves_values(payload, build_pad(), inputs=[[1.0, 2.0, 3.0], 0.0, float("inf")])


def test_empty_slice_moves_above_expansion():
    payload = """
func.func @f(%a: tensor<10xf32>, %o: tensor<5x2xf32>) -> tensor<5x2xf32> {
  %e = tensor.expand_shape %a [[0, 1]] output_shape [5, 2] : tensor<10xf32> into tensor<5x2xf32>
  %r = linalg.negf ins(%e : tensor<5x2xf32>) outs(%o : tensor<5x2xf32>) -> tensor<5x2xf32>
  return %r : tensor<5x2xf32>
}"""
    tiling = build_transform_op("tile_using_forall num_threads [4]", 2)
    module = assert_sequence_preserves_values(
        payload, tiling + build_pattern_application("tensor.bubble_up_extract_slice")
    )
    assert "tensor<10xf32> to tensor<?xf32>" in str(module)


def test_conditional_add_of_dynamic_size_is_not_folded():
    payload = """
!row = tensor<1x?xi32>
func.func @f(%a: tensor<1x1xi32>, %b: !row, %c: !row, %is_same_size: i1) -> !row {
  %zero = arith.constant 0 : i32
  %zeros = linalg.fill ins(%zero : i32) outs(%b : !row) -> !row
  %product = linalg.matmul ins(%a, %b : tensor<1x1xi32>, !row) outs(%zeros : !row) -> !row
  %r = scf.if %is_same_size -> !row {
    %sum = linalg.add ins(%product, %c : !row, !row) outs(%b : !row) -> !row
    scf.yield %sum : !row
  } else {
    scf.yield %c : !row
  }
  return %r : !row
}"""
    inputs = [[[2]], [[1, 2, 3]], [[4, 5]], False]
    assert_sequence_preserves_values(
        payload, build_pattern_application("linalg.fold_add_into_dest"), inputs=inputs
    )


@pytest.mark.parametrize("elements", [[], [3, 5]])
def test_vector_code_does_not_read_constant_index_of_empty_operand(elements):
    body = "%y = arith.subi %x0, %x1 : i32"
    payload = build_generic(["i", "0", "i"], "p", ["tensor<?xi32>"] * 2, "tensor<?xi32>", body)
    transform_ops = f"transform.structured.vectorize %op vector_sizes [8] : {ANY}"
    assert_sequence_preserves_values(payload, transform_ops, inputs=[np.array(elements, np.int32)] * 3)


@pytest.mark.parametrize(
    "region",
    [
        "%j = arith.subi %c2, %i : index  %x = tensor.extract %a[%j] : tensor<?xi32>  tensor.yield %x : i32",
        "vector.print %i : index  tensor.yield %value : i32",
    ],
    ids=["reflection", "side-effect"],
)
@pytest.mark.parametrize(
    "transform_ops",
    [
        build_pattern_application("linalg.decompose_pad"),
        build_match("tensor.pad") + build_transform_op("rewrite_in_destination_passing_style", 1, "%match"),
        build_match("tensor.pad") + f"%t:2 = transform.structured.bufferize_to_allocation %match : {ANY}",
        build_match("func.func")
        + f"%t = transform.bufferization.one_shot_bufferize %match : ({ANY}) -> {ANY}",
    ],
    ids=["decompose", "destination-passing", "allocation", "bufferize"],
)
def test_pad_region_runs_only_at_padding_indices(region, transform_ops):
    payload = f"""
func.func @f(%a: tensor<?xi32>, %value: i32) -> tensor<?xi32> {{
  %c2 = arith.constant 2 : index
  %r = tensor.pad %a low[2] high[0] {{
  ^bb0(%i: index):
    {region}
  }} : tensor<?xi32> to tensor<?xi32>
  return %r : tensor<?xi32>
}}"""
    module = assert_sequence_preserves_values(payload, transform_ops, inputs=[[1, 2, 3], 7])
    assert "tensor.pad %" not in str(module)


@pytest.mark.parametrize("dest", ["%b", "%sevens"])
def test_insertion_of_unsigned_elements_is_vectorized(dest):
    payload = f"""
func.func @f(%a: tensor<3xui8>, %b: tensor<8xui8>) -> tensor<8xui8> {{
  %sevens = arith.constant dense<7> : tensor<8xui8>
  %r = tensor.insert_slice %a into {dest}[2] [3] [1] : tensor<3xui8> into tensor<8xui8>
  return %r : tensor<8xui8>
}}"""
    transform_ops = build_match("tensor.insert_slice") + f"transform.structured.vectorize %match : {ANY}"
    assert "vector.transfer_write" in str(assert_sequence_preserves_values(payload, transform_ops))
