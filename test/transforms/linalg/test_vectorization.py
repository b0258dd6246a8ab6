"""Vectorization and the lowering of its result preserve values."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.structured import generic_ops, named_ops
from support.values import (
    ANY,
    append_transform_sequence,
    assert_preserves_values,
    assert_sequence_preserves_values,
)

import pyopt
from pyopt.rewrite import Rewriter
from pyopt.rewrite.greedy import apply_patterns
from pyopt.transforms.vector.lower_to_1d import get_1d_lowering_patterns

MATCH_FUNCTION = f'%f = transform.structured.match ops{{["func.func"]}} in %root : ({ANY}) -> {ANY}\n'
CONTRACTIONS = ("dot", "matvec", "vecmat", "matmul", "batch_matmul", "batch_reduce_matmul")
CONVOLUTIONS = ("conv_1d", "conv_1d_nwc_wcf", "depthwise_conv_1d_nwc_wc", "pooling_nwc_sum")


def build_vectorize_op(sizes=None, options="", target="%op"):
    sizes_clause = f"vector_sizes {sizes}" if sizes else ""
    return f"transform.structured.vectorize {target} {sizes_clause} {options} : {ANY}"


def build_vectorize_children_op(options=""):
    transform_op = "transform.structured.vectorize_children_and_apply_patterns"
    return f"{MATCH_FUNCTION}%g = {transform_op} %f {{{options}}} : ({ANY}) -> {ANY}"


def prepend_match_op(name, transform_op):
    return f'%x = transform.structured.match ops{{["{name}"]}} in %root : ({ANY}) -> {ANY}\n{transform_op}'


def check_vectorization(text, transform_ops, op_prefix, **options):
    """Assert that `transform_ops`, canonicalization and lowering preserve the values of `text`.

    Ops whose name starts with `op_prefix` may remain only in the fallback branch.
    """
    module = assert_sequence_preserves_values(text, transform_ops, **options)
    for op in module.walk():
        if op.results and op.name.startswith(op_prefix):
            assert op.parent.name == "scf.if"
            assert op.block is op.parent.else_block
    assert_preserves_values(str(module), "canonicalize", **options)
    assert_preserves_values(
        str(module), lambda root: apply_patterns(root, get_1d_lowering_patterns(), Rewriter()), **options
    )


@given(st.data(), generic_ops(any_maps=False, max_size=4))
def test_masked_vectorization_preserves_values(data, sample):
    sizes = [size + data.draw(st.integers(0, 2)) for size in sample.sizes]
    check_vectorization(sample.text, build_vectorize_op(sizes), sample.name, inputs=sample.inputs)


@given(generic_ops(any_maps=False, dynamic=False, max_size=4))
def test_vectorize_children_preserves_values(sample):
    check_vectorization(sample.text, build_vectorize_children_op(), sample.name, inputs=sample.inputs)


@given(generic_ops(dynamic=False, max_size=4, combiners=("addi", "subi", "shli"), elements=("i32",)))
def test_general_maps_and_bodies_preserve_values_or_fail(sample):
    assert_sequence_preserves_values(
        sample.text,
        build_vectorize_op(),
        may_fail=True,
        inputs=[abs(input_array) for input_array in sample.inputs],
    )


@given(st.data(), named_ops(names=CONTRACTIONS, max_size=3))
def test_named_contractions_preserve_values(data, sample):
    sizes = [size + data.draw(st.integers(0, 1)) for size in sample.sizes]
    check_vectorization(
        sample.text,
        build_vectorize_op(sizes, "{create_named_contraction}"),
        sample.name,
        inputs=sample.inputs,
    )


@given(named_ops(names=CONVOLUTIONS, dynamic=False, max_size=3), st.booleans())
def test_convolutions_preserve_values(sample, flatten):
    check_vectorization(
        sample.text,
        build_vectorize_children_op("flatten_1d_depthwise_conv" * flatten),
        sample.name,
        inputs=sample.inputs,
    )


@pytest.mark.parametrize(
    ("op", "types"),
    [
        ("conv_1d_ncw_fcw", ("2x3x6xi8", "4x3x2xi8", "2x4x5xi32")),
        ("conv_1d_nwc_wcf", ("1x4x2xi8", "2x2x3xi16", "1x3x3xf32")),
        ("depthwise_conv_1d_ncw_cw", ("2x3x6xi8", "3x2xi8", "2x3x5xi32")),
        ("pooling_ncw_max", ("2x3x6xf32", "2xf32", "2x3x5xf32")),
        ("pooling_nwc_max_unsigned", ("2x6x3xi8", "2xi8", "2x5x3xi32")),
        ("matmul {cast = #linalg.type_fn<cast_unsigned>}", ("2x3xi8", "3x2xi8", "2x2xi32")),
    ],
)
def test_layouts_and_element_casts_preserve_values(op, types):
    a, b, c = [f"tensor<{value_type}>" for value_type in types]
    text = f"""func.func @f(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
      %r = linalg.{op} ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
      return %r : {c}
    }}"""
    check_vectorization(text, build_vectorize_op(options="{create_named_contraction}"), "linalg.")


def test_masked_lanes_do_not_divide_by_zero():
    text = """func.func @f(%a: tensor<3xi32>, %b: tensor<3xi32>) -> tensor<3xi32> {
      %r = linalg.div ins(%a, %b : tensor<3xi32>, tensor<3xi32>) outs(%a : tensor<3xi32>) -> tensor<3xi32>
      return %r : tensor<3xi32>
    }"""
    check_vectorization(text, build_vectorize_op([8]), "linalg.div", inputs=[[9, 8, -7], [2, 4, 3]])


@pytest.mark.parametrize(
    ("shape", "extra_lanes"), [((1, 3), 0), ((1, 3), 1), ((3, 1), 1), ((2, 3), 1), ((1, 1), 0)]
)
@pytest.mark.parametrize(
    "subscripts", ["%one, %next", "%next, %one", "%one, %one", "%i, %back", "%one, %sum"]
)
def test_tensor_extract_in_body_preserves_values(shape, subscripts, extra_lanes):
    value_type = f"tensor<{shape[0]}x{shape[1]}xi32>"
    text = f"""func.func @f(%t: tensor<5x6xi32>, %o: {value_type}) -> {value_type} {{
      %one = arith.constant 1 : index
      %r = linalg.generic {{indexing_maps = [affine_map<(i, j) -> (i, j)>],
                           iterator_types = ["parallel", "parallel"]}} outs(%o : {value_type}) {{
      ^bb0(%x: i32):
        %i = linalg.index 0 : index
        %j = linalg.index 1 : index
        %next = arith.addi %j, %one : index
        %sum = arith.addi %i, %next : index
        %back = affine.apply affine_map<(j) -> (4 - j)>(%j)
        %e = tensor.extract %t[{subscripts}] : tensor<5x6xi32>
        linalg.yield %e : i32
      }} -> {value_type}
      return %r : {value_type}
    }}"""
    sizes = [size + extra_lanes * (size > 1) for size in shape]
    check_vectorization(text, build_vectorize_op(sizes, "{vectorize_nd_extract}"), "linalg.generic")


@pytest.mark.parametrize("sizes", [None, [4, 3, 2, 3]])
def test_pack_and_unpack_preserve_values(sizes):
    layout = "outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [2, 3]"
    text = f"""func.func @f(%a: tensor<5x7xi32>, %p: tensor<4x2x2x3xi32>, %v: i32)
        -> (tensor<4x2x2x3xi32>, tensor<5x7xi32>) {{
      %0 = linalg.pack %a padding_value(%v : i32) {layout} into %p : tensor<5x7xi32> -> tensor<4x2x2x3xi32>
      %1 = linalg.unpack %p {layout} into %a : tensor<4x2x2x3xi32> -> tensor<5x7xi32>
      return %0, %1 : tensor<4x2x2x3xi32>, tensor<5x7xi32>
    }}"""
    check_vectorization(
        text,
        prepend_match_op('linalg.pack", "linalg.unpack', build_vectorize_op(sizes, target="%x")),
        "linalg.",
    )


@given(st.integers(0, 3), st.integers(1, 3), st.sampled_from([None, [1, 3], [2, 8]]), st.booleans())
def test_insert_slice_preserves_other_elements(offset, size, sizes, is_filled):
    text = f"""func.func @f(%a: tensor<1x?xi32>, %b: tensor<3x2x6xi32>, %v: i32) -> tensor<3x2x6xi32> {{
      %c1 = arith.constant 1 : index
      %n = tensor.dim %a, %c1 : tensor<1x?xi32>
      %filled = linalg.fill ins(%v : i32) outs(%b : tensor<3x2x6xi32>) -> tensor<3x2x6xi32>
      %r = tensor.insert_slice %a into {"%filled" if is_filled else "%b"}[1, 0, {offset}] [1, 1, %n] [1, 1, 1]
        : tensor<1x?xi32> into tensor<3x2x6xi32>
      return %r : tensor<3x2x6xi32>
    }}"""
    inputs = [[list(range(size))], [[[5] * 6] * 2] * 3, 9]
    transform_ops = prepend_match_op("tensor.insert_slice", build_vectorize_op(sizes, target="%x"))
    result = assert_sequence_preserves_values(text, transform_ops, may_fail=True, inputs=inputs)
    assert (result is None) == (sizes is None and not is_filled)


@pytest.mark.parametrize(
    "transform_ops",
    [
        build_vectorize_children_op("vectorize_padding"),
        prepend_match_op("tensor.pad", build_vectorize_op([4, 6], target="%x")),
    ],
)
@pytest.mark.parametrize("row", [0, 3])
def test_pad_preserves_values(transform_ops, row):
    text = f"""func.func @f(%a: tensor<2x3xi32>, %v: i32) -> (tensor<4x5xi32>, vector<4xi32>) {{
      %p = tensor.pad %a low[0, 0] high[2, 2] {{
      ^bb0(%i: index, %j: index):
        tensor.yield %v : i32
      }} : tensor<2x3xi32> to tensor<4x5xi32>
      %row = arith.constant {row} : index
      %c1 = arith.constant 1 : index
      %zero = arith.constant 0 : i32
      %r = vector.transfer_read %p[%row, %c1], %zero : tensor<4x5xi32>, vector<4xi32>
      return %p, %r : tensor<4x5xi32>, vector<4xi32>
    }}"""
    check_vectorization(text, transform_ops, "tensor.pad")


def test_size_below_extent_is_rejected():
    text = """func.func @f(%a: tensor<8xf32>) -> tensor<8xf32> {
      %r = linalg.exp ins(%a : tensor<8xf32>) outs(%a : tensor<8xf32>) -> tensor<8xf32>
      return %r : tensor<8xf32>
    }"""
    with pytest.raises(pyopt.PyoptError, match="expected a vector size of at least 8, but got 4"):
        pyopt.run_pipeline(
            pyopt.parse(append_transform_sequence(text, build_vectorize_op([4]))), "transform-interpreter"
        )
