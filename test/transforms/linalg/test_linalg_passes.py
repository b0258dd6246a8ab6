"""The linalg passes, and the transform ops that share their code, preserve the values of random ops."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.modules import format_shaped_type
from support.structured import generic_ops, named_ops, structured_ops
from support.values import ANY, assert_preserves_values, assert_sequence_preserves_values

BUFFERIZE = "one-shot-bufferize{bufferize-function-boundaries}"
BUFFERIZE_CONTIGUOUS = BUFFERIZE.replace("}", " function-boundary-type-conversion=identity-layout-map}")
SPECIALIZED_NAMES = (
    "copy",
    "matmul",
    "batch_matmul",
    "conv_1d",
    "conv_2d",
    "conv_1d_nwc_wcf",
    "conv_2d_nhwc_hwcf",
    "depthwise_conv_1d_nwc_wc",
    "pooling_nwc_sum",
    "pooling_nhwc_max",
)


def format_apply_patterns(name):
    return f"""%function = transform.structured.match ops{{["func.func"]}} in %root : ({ANY}) -> {ANY}
        transform.apply_patterns to %function {{ transform.apply_patterns.linalg.{name} }} : {ANY}"""


def format_tensor_type(shape, element_type="f32"):
    return format_shaped_type("tensor", shape, element_type)


def draw_dynamic_shape(draw, shape):
    return [draw(st.sampled_from([size, "?"])) for size in shape]


def create_inputs(*shapes):
    generator = np.random.default_rng(0)
    return [generator.permutation(math.prod(shape)).reshape(shape) / 4 for shape in shapes]


@pytest.mark.parametrize(
    "pipeline",
    [
        "linalg-fold-unit-extent-dims",
        "linalg-fold-unit-extent-dims{use-rank-reducing-slices}",
        f"{BUFFERIZE_CONTIGUOUS},linalg-fold-unit-extent-dims",
        "linalg-inline-scalar-operands",
        "linalg-specialize-generic-ops",
    ],
)
@given(generic_ops(max_size=2))
def test_generic_op_pass_preserves_values(pipeline, sample):
    assert_preserves_values(sample.text, pipeline, inputs=sample.inputs)


@given(structured_ops(max_size=3))
def test_affine_lowering_preserves_values(sample):
    pipeline = f"{BUFFERIZE},convert-linalg-to-affine-loops"
    text = str(assert_preserves_values(sample.text, pipeline, inputs=sample.inputs))
    assert "affine.store" in text
    assert "linalg." not in text


@given(named_ops(names=SPECIALIZED_NAMES, max_size=3), st.data())
def test_specialize_recovers_named_op_after_interchange(sample, data):
    permutation = data.draw(st.permutations(range(len(sample.sizes))))
    transform_ops = f"""%generic = transform.structured.generalize %op : ({ANY}) -> {ANY}
        %permuted = transform.structured.interchange %generic iterator_interchange = {permutation}
          : ({ANY}) -> {ANY}
        transform.structured.specialize %permuted : ({ANY}) -> {ANY}"""
    module = assert_sequence_preserves_values(sample.text, transform_ops, inputs=sample.inputs)
    assert f"{sample.name} " in str(module)


@given(st.permutations(range(3)), st.sampled_from(["add", "sub", "div"]))
def test_transpose_folds_into_elementwise(permutation, name):
    shapes = [[2, 3, 4], [dim + 2 for dim in permutation]]
    source, result = map(format_tensor_type, shapes)
    text = f"""func.func @f(%a: {source}, %b: {result}) -> {result} {{
      %t = linalg.transpose ins(%a : {source}) outs(%b : {result}) permutation = {permutation}
      %r = linalg.{name} ins(%b, %t : {result}, {result}) outs(%b : {result}) -> {result}
      return %r : {result}
    }}"""
    pipeline = "linalg-morph-ops{named-to-category},linalg-fold-into-elementwise"
    assert "linalg.transpose" not in str(assert_preserves_values(text, pipeline))


@given(st.lists(st.integers(1, 2), min_size=4, max_size=4), st.data())
def test_depthwise_simplification_preserves_values(sizes, data):
    height, width, window_size, channel_count = sizes
    shapes = [
        [1, height + window_size - 1, width + window_size - 1, channel_count],
        [window_size, window_size, channel_count, 1],
        [1, height, width, channel_count, 1],
    ]
    image_type, kernel, init = [
        format_tensor_type([*draw_dynamic_shape(data.draw, shape[:-1]), shape[-1]]) for shape in shapes
    ]
    text = f"""func.func @f(%a: {image_type}, %b: {kernel}, %c: {init}) -> {init} {{
      %r = linalg.depthwise_conv_2d_nhwc_hwcm ins(%a, %b : {image_type}, {kernel}) outs(%c : {init}) -> {init}
      return %r : {init}
    }}"""
    module = assert_preserves_values(text, "simplify-depthwise-conv", inputs=create_inputs(*shapes))
    assert "hwcm" not in str(module)


@pytest.mark.parametrize(
    "pipeline",
    [
        f"convert-elementwise-to-linalg,convert-tensor-to-linalg,{BUFFERIZE}",
        "linalg-fold-unit-extent-dims",
        "linalg-fold-unit-extent-dims{use-rank-reducing-slices}",
    ],
)
@given(
    st.lists(st.tuples(st.integers(1, 2), st.integers(0, 1), st.integers(0, 1)), min_size=1, max_size=3),
    st.data(),
)
def test_pad_and_elementwise_passes_preserve_values(pipeline, dims, data):
    shape, low_padding, high_padding = map(list, zip(*dims))
    source_shape = draw_dynamic_shape(data.draw, shape)
    padded_shape = ["?" if size == "?" else sum(terms) for size, terms in zip(source_shape, dims)]
    source, padded_type = format_tensor_type(source_shape), format_tensor_type(padded_shape)
    text = f"""func.func @f(%a: {source}) -> {padded_type} {{
      %p = tensor.pad %a low{low_padding} high{high_padding} {{
      ^bb0({", ".join(f"%i{dim}: index" for dim in range(len(dims)))}):
        %value = arith.constant -3.0 : f32
        tensor.yield %value : f32
      }} : {source} to {padded_type}
      %negated = arith.negf %p : {padded_type}
      %mask = arith.cmpf olt, %p, %negated : {padded_type}
      %r = arith.select %mask, %negated, %p : {format_tensor_type(padded_shape, "i1")}, {padded_type}
      return %r : {padded_type}
    }}"""
    assert_preserves_values(text, pipeline, inputs=create_inputs(shape))


@given(st.lists(st.integers(0, 3), min_size=1, max_size=3), st.data())
def test_softmax_lowerings_preserve_values(shape, data):
    source, dest = [format_tensor_type(draw_dynamic_shape(data.draw, shape)) for _ in range(2)]
    dimension = data.draw(st.integers(0, len(shape) - 1))
    text = f"""func.func @f(%a: {source}, %b: {dest}) -> {dest} {{
      %r = linalg.softmax dimension({dimension}) ins(%a : {source}) outs(%b : {dest}) -> {dest}
      return %r : {dest}
    }}"""
    transform_ops = f"""%softmax = transform.structured.match ops{{["linalg.softmax"]}} in %root
          : ({ANY}) -> {ANY}
        transform.structured.decompose_interface %softmax : ({ANY}) -> {ANY}"""
    inputs = create_inputs(shape, shape)
    for module in (
        assert_sequence_preserves_values(text, transform_ops, inputs=inputs),
        assert_preserves_values(text, f"{BUFFERIZE},convert-linalg-to-loops", inputs=inputs),
    ):
        assert "linalg.softmax dimension" not in str(module)


@st.composite
def relayout_ops(draw, *, single_tile):
    """Use `draw` to generate the text of a function around a pack or an unpack, and its inputs."""
    shape = draw(st.lists(st.integers(1, 4), min_size=1, max_size=3))
    dims = range(len(shape))
    tiled_dims = draw(st.lists(st.sampled_from(dims), min_size=1, unique=True))
    tile_size_by_dim = {dim: draw(st.integers(shape[dim] if single_tile else 1, 4)) for dim in tiled_dims}
    outer_order = draw(st.permutations(dims))
    packed_shape = [
        *[-(-shape[dim] // tile_size_by_dim.get(dim, 1)) for dim in outer_order],
        *tile_size_by_dim.values(),
    ]
    packed_sizes = draw_dynamic_shape(draw, packed_shape)
    for outer_dim, dim in enumerate(outer_order):
        if single_tile and dim in tile_size_by_dim:
            packed_sizes[outer_dim] = 1
    mixed_tiles = [
        f"%c{tile}" if size == "?" else str(tile)
        for tile, size in zip(tile_size_by_dim.values(), packed_sizes[len(shape) :])
    ]
    source, dest = format_tensor_type(draw_dynamic_shape(draw, shape)), format_tensor_type(packed_sizes)
    inputs, op_text = create_inputs(shape, packed_shape), "linalg.pack %a"
    if draw(st.booleans()):
        source, dest, inputs, op_text = dest, source, inputs[::-1], "linalg.unpack %a"
    elif any(shape[dim] % tile for dim, tile in tile_size_by_dim.items()) or draw(st.booleans()):
        op_text += " padding_value(%padding : f32)"
    text = f"""func.func @f(%a: {source}, %b: {dest},
        %c1: index, %c2: index, %c3: index, %c4: index) -> {dest} {{
      %padding = arith.constant -1.0 : f32
      %r = {op_text} outer_dims_perm = {outer_order} inner_dims_pos = {tiled_dims}
        inner_tiles = [{", ".join(mixed_tiles)}] into %b : {source} -> {dest}
      return %r : {dest}
    }}"""
    return text, [*inputs, 1, 2, 3, 4]


@given(relayout_ops(single_tile=False))
def test_relayout_bufferization_preserves_values(sample):
    text, inputs = sample
    assert "pack" not in str(assert_preserves_values(text, BUFFERIZE, inputs=inputs))


@given(relayout_ops(single_tile=True))
def test_relayout_decomposition_preserves_values(sample):
    text, inputs = sample
    module = assert_sequence_preserves_values(
        text, format_apply_patterns("decompose_pack_unpack"), inputs=inputs
    )
    assert "inner_tiles" not in str(module)
