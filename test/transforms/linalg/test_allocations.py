"""Promotion, padding to given sizes, computed tile sizes and single-op bufferization preserve values."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.structured import generic_ops, named_ops, structured_ops, tile_sizes
from support.values import ANY, assert_same_values, assert_sequence_preserves_values

import pyopt
from pyopt.dialects import linalg

VALUE, PARAMETER = "!transform.any_value", "!transform.param<i64>"


@given(generic_ops(any_maps=False) | named_ops(), st.data(), st.booleans())
def test_pad_tiling_interface_preserves_values(sample, data, to_multiple):
    extra_sizes = data.draw(tile_sizes(sample))
    sizes = [
        extra_size if to_multiple or not extra_size else size + extra_size
        for size, extra_size in zip(sample.sizes, extra_sizes)
    ]
    transform = f"""%padded, %pads = transform.structured.pad_tiling_interface %op to padding_sizes {sizes}
        {"pad_to_multiple_of" * to_multiple} : ({ANY}) -> ({ANY}, {ANY})"""
    assert_sequence_preserves_values(sample.text, transform, inputs=sample.inputs)


@given(structured_ops(), st.integers(1, 9), st.sampled_from([ANY, PARAMETER]))
def test_continuous_tiling_preserves_values(sample, target_size, handle_type):
    if handle_type == PARAMETER and "?" in sample.text:
        handle_type = ANY
    transform_ops = f"""
        %sizes, %chunks = transform.structured.continuous_tile_sizes %op
            {{dimension = 0, target_size = {target_size}}} : ({ANY}) -> {handle_type}
        transform.sequence %root : {ANY} failures(suppress) {{
        ^bb0(%scope: {ANY}):
          %target = transform.structured.match interface{{LinalgOp}} in %scope : ({ANY}) -> {ANY}
          %parts = transform.structured.split %target after %chunks {{dimension = 0, multiway}}
              : {ANY}, {handle_type}
        }}"""
    assert_sequence_preserves_values(sample.text, transform_ops, inputs=sample.inputs)


@pytest.mark.parametrize(
    "transform",
    [
        f"%buffer, %new = transform.structured.bufferize_to_allocation %op : {ANY}",
        f"""%buffer, %new = transform.structured.bufferize_to_allocation %op
            {{bufferize_destination_only}} : {ANY}""",
        f"""%value = transform.get_operand %op[-1] : ({ANY}) -> {VALUE}
            %copy = transform.structured.promote_tensor %value : {VALUE}""",
        f"""%tiled, %loop = transform.structured.tile_using_for %op tile_sizes [[2]]
            : ({ANY}) -> ({ANY}, {ANY})""",
    ],
    ids=["allocation", "destination", "promote_tensor", "scalable"],
)
@given(sample=structured_ops())
def test_transform_preserves_values(transform, sample):
    # Tiling fails on some reductions, and an allocation holds one result.
    may_fail = (
        "tile_using_for" in transform
        or len(next(iter(pyopt.parse(sample.text).find_ops(linalg.StructuredOp))).results) > 1
    )
    module = assert_sequence_preserves_values(sample.text, transform, inputs=sample.inputs, may_fail=may_fail)
    if module is not None:
        pyopt.run_pipeline(module, "one-shot-bufferize")
        assert_same_values(sample.text, module, inputs=sample.inputs)


@given(
    st.lists(st.integers(1, 4), min_size=3, max_size=3),
    st.sampled_from(["", "use_alloca", "use_full_tiles_by_default", "use_original_subview_size"]),
)
def test_promotion_preserves_values(sizes, option):
    payload = """
    func.func @matmul(%a: tensor<5x3xi32>, %b: tensor<3x4xi32>, %c: tensor<5x4xi32>) -> tensor<5x4xi32> {
      %r = linalg.matmul ins(%a, %b : tensor<5x3xi32>, tensor<3x4xi32>)
          outs(%c : tensor<5x4xi32>) -> tensor<5x4xi32>
      return %r : tensor<5x4xi32>
    }"""
    transform_ops = f"""
        %function = transform.get_parent_op %op : ({ANY}) -> {ANY}
        %bufferized = transform.bufferization.one_shot_bufferize %function : ({ANY}) -> {ANY}
        %matmul = transform.structured.match ops{{["linalg.matmul"]}} in %bufferized : ({ANY}) -> {ANY}
        %tiled, %loops:3 = transform.structured.tile_using_for %matmul tile_sizes {sizes}
            : ({ANY}) -> ({ANY}, {ANY}, {ANY}, {ANY})
        %promoted = transform.structured.promote %tiled {{{option}}} : ({ANY}) -> {ANY}"""
    assert "memref.view" in str(assert_sequence_preserves_values(payload, transform_ops))


@given(
    st.sampled_from(["d0", "7 - d0", "d0 floordiv 2", "d0 mod 3", "(7 - d0) ceildiv 2 + d0"]),
    st.sampled_from(["%scalar", "%index"]),
    st.sampled_from(
        [
            f"%slice = transform.tensor.make_loop_independent %pad {{num_loops = 1}} : ({ANY}) -> {ANY}",
            f"%buffer, %new = transform.structured.bufferize_to_allocation %pad {{emit_dealloc}} : {ANY}",
        ]
    ),
)
def test_rewritten_pad_preserves_values(low, padding, transform):
    payload = f"""
    func.func @pads(%source: tensor<3xindex>, %scalar: index, %init: tensor<5x16xindex>)
        -> tensor<5x16xindex> {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c5 = arith.constant 5 : index
      %r = scf.for %i = %c1 to %c5 step %c1 iter_args(%rows = %init) -> tensor<5x16xindex> {{
        %low = affine.apply affine_map<(d0) -> ({low})>(%i)
        %padded = tensor.pad %source low[%low] high[%i] {{
        ^bb0(%index: index):
          tensor.yield {padding} : index
        }} : tensor<3xindex> to tensor<?xindex>
        %size = tensor.dim %padded, %c0 : tensor<?xindex>
        %updated = tensor.insert_slice %padded into %rows[%i, 0] [1, %size] [1, 1]
            : tensor<?xindex> into tensor<5x16xindex>
        scf.yield %updated : tensor<5x16xindex>
      }}
      return %r : tensor<5x16xindex>
    }}"""
    match_op = f'%pad = transform.structured.match ops{{["tensor.pad"]}} in %root : ({ANY}) -> {ANY}\n'
    may_fail = padding == "%index" and "make_loop_independent" in transform
    assert_sequence_preserves_values(payload, match_op + transform, may_fail=may_fail)


@pytest.mark.parametrize("option", ["emit_dealloc", 'alloc_op = "memref.alloca"'])
@pytest.mark.parametrize(
    "body",
    [
        "%r = tensor.insert %x into %t[%c0] : tensor<4xi32>",
        """%updated = tensor.insert %x into %t[%c0] : tensor<4xi32>
        %r = arith.select %condition, %updated, %t : tensor<4xi32>""",
        """%r = scf.if %condition -> tensor<4xi32> {
          %updated = tensor.insert %x into %t[%c0] : tensor<4xi32>
          scf.yield %updated : tensor<4xi32>
        } else {
          scf.yield %t : tensor<4xi32>
        }""",
        """%r = scf.forall (%i) in (4) shared_outs(%out = %t) -> tensor<4xi32> {
          %tile = tensor.extract_slice %out[%i] [1] [1] : tensor<4xi32> to tensor<1xi32>
          %updated = tensor.insert %x into %tile[%c0] : tensor<1xi32>
          scf.forall.in_parallel {
            tensor.parallel_insert_slice %updated into %out[%i] [1] [1] : tensor<1xi32> into tensor<4xi32>
          }
        }""",
    ],
    ids=["return", "select", "yield", "forall"],
)
def test_tensor_may_outlive_its_allocation(option, body):
    payload = f"""
    func.func @update(%t: tensor<4xi32>, %x: i32, %condition: i1) -> tensor<4xi32> {{
      %c0 = arith.constant 0 : index
      {body}
      return %r : tensor<4xi32>
    }}"""
    transform_ops = f"""
        %insert = transform.structured.match ops{{["tensor.insert"]}} in %root : ({ANY}) -> {ANY}
        %buffer, %new = transform.structured.bufferize_to_allocation %insert {{{option}}} : {ANY}"""
    module = assert_sequence_preserves_values(payload, transform_ops)
    pyopt.run_pipeline(module, "one-shot-bufferize{bufferize-function-boundaries}")
    assert_same_values(payload, module)
    assert ("memref.copy %alloca" in str(module)) == ("alloca" in option)


@pytest.mark.parametrize("flag", ["", "use_full_tiles_by_default"])
def test_promote_keeps_static_sizes_of_transpose(flag):
    text = """func.func @f(%a: memref<4x3xi32>, %b: memref<3x2xi32>) {
      %rows = memref.subview %a[0, 0] [2, 3] [1, 1] : memref<4x3xi32> to memref<2x3xi32, strided<[3, 1]>>
      linalg.transpose ins(%rows : memref<2x3xi32, strided<[3, 1]>>) outs(%b : memref<3x2xi32>)
        permutation = [1, 0]
      return
    }"""
    assert_sequence_preserves_values(text, f"transform.structured.promote %op {{{flag}}} : ({ANY}) -> {ANY}")
