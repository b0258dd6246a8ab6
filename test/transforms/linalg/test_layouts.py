"""The layout transforms and the linalg and tensor pattern sets preserve values."""

import math
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.modules import format_tensor_type
from support.structured import generic_ops, named_ops
from support.tools import find_tool
from support.values import ANY, assert_preserves_values, assert_same_values, assert_sequence_preserves_values

import pyopt

EXAMPLES = Path(__file__).parents[3] / "examples"
MATMULS = named_ops(names=("matmul", "batch_matmul"), max_size=4)
SIZES = st.integers(1, 3)


def format_list(values):
    return ",".join(map(str, values))


def format_function(shapes, body, result_shape):
    """Return a function with the arguments `%a0`, `%a1`, ... of `shapes`, that returns `%r` of `body`."""
    arguments = ", ".join(f"%a{index}: {format_tensor_type(shape)}" for index, shape in enumerate(shapes))
    result = format_tensor_type(result_shape)
    return f"func.func @f({arguments}) -> {result} {{\n{body}\nreturn %r : {result}\n}}"


def apply_transform(text, op_name, transform_op, **options):
    """Apply `transform_op` to the handle `%target` of the ops `op_name`, and return the checked output."""
    match_op = f'%target = transform.structured.match ops{{["{op_name}"]}} in %root : ({ANY}) -> {ANY}\n'
    return str(assert_sequence_preserves_values(text, match_op + transform_op, **options)).partition(
        "transform.named"
    )[0]


def apply_pattern_set(text, name, **options):
    return apply_transform(
        text,
        "func.func",
        f"transform.apply_patterns to %target {{ transform.apply_patterns.{name} }} : {ANY}",
        **options,
    )


@given(MATMULS, st.tuples(SIZES, SIZES, SIZES), st.permutations(range(3)), st.data())
def test_block_pack_matmul_preserves_values(sample, factors, order, data):
    options = [f"block-factors={format_list(factors)}", f"mnk-order={format_list(order)}"]
    options.append(
        f"mnk-padded-multiples={format_list(data.draw(st.sampled_from([0, 0, 3])) for _ in 'mnk')}"
    )
    options += [
        f"{operand_name}-transpose-{level}-blocks={data.draw(st.integers(0, 1))}"
        for operand_name in ("lhs", "rhs")
        for level in ("outer", "inner")
    ]
    module = assert_preserves_values(
        sample.text, f"linalg-block-pack-matmul{{{' '.join(options)}}}", inputs=sample.inputs
    )
    assert "linalg.unpack" in str(module) or 0 in sample.sizes


@given(
    named_ops(names=("matmul", "batch_reduce_matmul", "conv_1d_nwc_wcf"), max_size=3),
    st.tuples(SIZES, SIZES, SIZES),
    st.permutations(range(3)),
    st.data(),
)
def test_pack_greedily_and_pack_transpose_preserve_values(sample, sizes, order, data):
    outer_permutation = data.draw(st.permutations(range(len(sample.shapes[-1]))))
    transform_ops = f"""%packed = transform.structured.pack_greedily %op matmul_packed_sizes = {list(sizes)}
          matmul_inner_dims_order = {order} : ({ANY}) -> {ANY}
        %pack = transform.get_producer_of_operand %packed[2] : ({ANY}) -> {ANY}
        transform.structured.pack_transpose %pack with_compute_op(%packed) outer_perm = {outer_permutation}
          inner_perm = [1, 0] : ({ANY}, {ANY}) -> ({ANY}, {ANY}, {ANY})"""
    assert_sequence_preserves_values(sample.text, transform_ops, inputs=sample.inputs)


@given(MATMULS, st.sampled_from(["", "<lhs>", "<rhs>"]))
def test_transpose_matmul_preserves_values(sample, side):
    transform_op = f"transform.structured.transpose_matmul %op {side} : ({ANY}) -> {ANY}"
    assert "linalg.transpose" in str(
        assert_sequence_preserves_values(sample.text, transform_op, inputs=sample.inputs)
    )


@given(
    st.sampled_from(
        ["conv_2d_nhwc_hwcf", "conv_2d_nhwc_fhwc", "conv_2d_nchw_fchw", "depthwise_conv_2d_nhwc_hwc"]
    ),
    st.tuples(*[SIZES] * 11),
    st.booleans(),
)
def test_img2col_preserves_values(name, numbers, transposes_filter):
    batch_size, channels, filter_count, *spatial_parameters = numbers
    outputs, window_sizes, strides, dilations = (
        spatial_parameters[start_index : start_index + 2] for start_index in range(0, 8, 2)
    )
    inputs = [
        (output_size - 1) * stride + (window_size - 1) * dilation + 1
        for output_size, window_size, stride, dilation in zip(outputs, window_sizes, strides, dilations)
    ]
    image_layout, filter_layout = name.split("_")[-2:]

    def get_shape(layout, spatial_sizes, channel_count):
        sizes = dict(zip("nfchw", [batch_size, filter_count, channel_count, *spatial_sizes]))
        return [sizes[dim_name] for dim_name in layout]

    shapes = [
        get_shape(image_layout, inputs, channels),
        get_shape(filter_layout, window_sizes, channels),
        get_shape(image_layout, outputs, filter_count if "f" in filter_layout else channels),
    ]
    image_type, weights_type, result = map(format_tensor_type, shapes)
    body = f"""%r = linalg.{name}
        {{strides = dense<{strides}> : tensor<2xi64>, dilations = dense<{dilations}> : tensor<2xi64>}}
        ins(%a0, %a1 : {image_type}, {weights_type}) outs(%a2 : {result}) -> {result}"""
    text = format_function(shapes, body, shapes[2])
    if transposes_filter and filter_layout == "fhwc":
        transform_op = f"transform.structured.transpose_conv2d %target : ({ANY}) -> {ANY}"
    else:
        transform_op = f"transform.structured.convert_conv2d_to_img2col %target : ({ANY}) -> ({ANY}, {ANY})"
    assert name not in apply_transform(text, f"linalg.{name}", transform_op)


@given(st.tuples(*[st.integers(0, 3)] * 3), st.permutations("ijk"), st.data())
def test_flatten_elementwise_preserves_indices(shape, loops, data):
    static_shape = [data.draw(st.sampled_from([size, "?"])) for size in shape]
    body = f"""%r = linalg.generic {{indexing_maps = [affine_map<(i, j, k) -> ({format_list(loops)})>],
        iterator_types = ["parallel", "parallel", "parallel"]}}
        outs(%a0 : {format_tensor_type(static_shape)}) {{
      ^bb0(%x: i32):
        %index = linalg.index {data.draw(st.integers(0, 2))} : index
        %cast = arith.index_cast %index : index to i32
        %sum = arith.addi %x, %cast : i32
        linalg.yield %sum : i32
      }} -> {format_tensor_type(static_shape)}"""
    output = apply_transform(
        format_function([static_shape], body, static_shape),
        "linalg.generic",
        f"transform.structured.flatten_elementwise %target : ({ANY}) -> {ANY}",
        inputs=[np.arange(math.prod(shape)).reshape(shape)],
    )
    assert 'iterator_types = ["parallel"]' in output


@given(generic_ops(max_size=3))
def test_flatten_elementwise_fails_or_preserves_values(sample):
    transform_op = f"transform.structured.flatten_elementwise %op : ({ANY}) -> {ANY}"
    assert_sequence_preserves_values(sample.text, transform_op, inputs=sample.inputs, may_fail=True)


@given(
    st.sampled_from(["pack", "unpack"]),
    st.booleans(),
    st.permutations(range(2)),
    st.permutations(range(2)),
    st.data(),
)
def test_transpose_folds_into_relayout(name, is_producer, outer_order, tiled_dims, data):
    inner_tiles = [dim + 2 for dim in tiled_dims]
    source, dest = [[8, 15], [*[dim + 4 for dim in outer_order], *inner_tiles]][
        :: 1 if name == "pack" else -1
    ]
    permutation = data.draw(st.permutations(range(len(source if is_producer else dest))))

    def format_relayout(result, operand, init):
        return f"""{result} = linalg.{name} {operand} outer_dims_perm = {outer_order}
          inner_dims_pos = {tiled_dims} inner_tiles = {inner_tiles} into {init}
          : {format_tensor_type(source)} -> {format_tensor_type(dest)}\n"""

    def format_transpose(result, operand, init, shapes):
        return f"""{result} = linalg.transpose ins({operand} : {format_tensor_type(shapes[0])})
          outs({init} : {format_tensor_type(shapes[1])}) permutation = {permutation}\n"""

    if is_producer:
        shapes = [[source[permutation.index(dim)] for dim in range(len(source))], source, dest]
        body = format_transpose("%t", "%a0", "%a1", shapes) + format_relayout("%r", "%t", "%a2")
    else:
        shapes = [source, dest, [dest[dim] for dim in permutation]]
        body = format_relayout("%t", "%a0", "%a1") + format_transpose("%r", "%t", "%a2", shapes[1:])
    output = apply_pattern_set(format_function(shapes, body, shapes[2]), "tensor.fold_into_pack_and_unpack")
    assert ("linalg.transpose" in output) == (max(permutation[:2]) > 1)


@given(st.integers(1, 5), st.integers(0, 1), st.integers(0, 4), SIZES, st.data())
def test_pad_rewrites_preserve_values(size, low, high, tile_size, data):
    padded_size = low + size + high
    source, padded_shape, packed_shape = [size], [padded_size], [-(-padded_size // tile_size), tile_size]
    body = f"""%c7 = arith.constant 7 : i32
      %c8 = arith.constant 8 : i32
      %constant = arith.constant dense<{list(range(size))}> : {format_tensor_type(source)}
      %t = tensor.pad {data.draw(st.sampled_from(["%a0", "%constant"]))} low[{low}] high[{high}] {{
      ^bb0(%i: index):
        %cast = arith.index_cast %i : index to i32
        tensor.yield {data.draw(st.sampled_from(["%c7", "%c8", "%cast"]))} : i32
      }} : {format_tensor_type(source)} to {format_tensor_type(padded_shape)}
      %r = linalg.pack %t padding_value(%c7 : i32) inner_dims_pos = [0] inner_tiles = [{tile_size}] into %a1
        : {format_tensor_type(padded_shape)} -> {format_tensor_type(packed_shape)}"""
    text = format_function([source, packed_shape], body, packed_shape)
    apply_pattern_set(
        text, data.draw(st.sampled_from(["tensor.fold_into_pack_and_unpack", "tensor.rewrite_as_constant"]))
    )
    transform_op = f"transform.structured.rewrite_in_destination_passing_style %target : ({ANY}) -> {ANY}"
    assert "tensor.pad" not in apply_transform(text, "tensor.pad", transform_op)


@given(
    st.sampled_from(
        [
            "reassociative_reshape_folding",
            "drop_redundant_insert_slice_rank_expansion",
            "bubble_up_extract_slice",
            "decompose_concat",
        ]
    ),
    SIZES,
    st.integers(0, 1),
    st.integers(1, 2),
)
def test_slice_patterns_preserve_values(name, size, offset, stride):
    row_type, matrix_type = format_tensor_type([size]), format_tensor_type([1, size])
    body = f"""
      %row = tensor.extract_slice %a0[1, {offset}] [1, {size}] [1, {stride}] : tensor<2x6xi32> to {row_type}
      %matrix = tensor.insert_slice %row into %a1[0, 0] [1, {size}] [1, 1] : {row_type} into {matrix_type}
      %slice = tensor.extract_slice %matrix[0, 0] [1, {size}] [1, 1] : {matrix_type} to {row_type}
      %expanded = tensor.expand_shape %slice [[0, 1]] output_shape [1, {size}] : {row_type} into {matrix_type}
      %last = tensor.extract_slice %expanded[0, {size - 1}] [1, 1] [1, 1] : {matrix_type} to tensor<1x1xi32>
      %concat = tensor.concat dim(1) %last, %expanded
        : (tensor<1x1xi32>, {matrix_type}) -> {format_tensor_type([1, size + 1])}
      %flat = tensor.collapse_shape %concat [[0, 1]]
        : {format_tensor_type([1, size + 1])} into {format_tensor_type([size + 1])}
      %r = tensor.insert_slice %flat into %a0[0, {offset}] [1, {size + 1}] [1, 1]
        : {format_tensor_type([size + 1])} into tensor<2x6xi32>"""
    apply_pattern_set(format_function([[2, 6], [1, size]], body, [2, 6]), f"tensor.{name}")


@given(st.integers(0, 1), st.sampled_from(["%p, %a1", "%a1, %p", "%p, %p"]))
def test_add_folds_only_into_zero_accumulator(initial_value, operands):
    matrix = format_tensor_type([2, 2])
    body = f"""%init = arith.constant dense<{initial_value}> : {matrix}
      %p = linalg.matmul ins(%a0, %a1 : {matrix}, {matrix}) outs(%init : {matrix}) -> {matrix}
      %r = linalg.add ins({operands} : {matrix}, {matrix}) outs(%a0 : {matrix}) -> {matrix}"""
    output = apply_pattern_set(format_function([[2, 2]] * 2, body, [2, 2]), "linalg.fold_add_into_dest")
    assert ("linalg.add" in output) == (initial_value != 0 or "%a1" not in operands)


def test_boolean_add_does_not_fold_into_exclusive_or():
    text = """func.func @f(%a: tensor<1xi1>, %addend: tensor<i1>) -> tensor<i1> {
      %zero = arith.constant dense<false> : tensor<i1>
      %p = linalg.generic {
        indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> ()>],
        iterator_types = ["reduction"]
      } ins(%a, %a : tensor<1xi1>, tensor<1xi1>) outs(%zero : tensor<i1>) {
      ^bb0(%x: i1, %y: i1, %sum: i1):
        %product = arith.muli %x, %y : i1
        %next = arith.addi %sum, %product : i1
        linalg.yield %next : i1
      } -> tensor<i1>
      %r = linalg.add ins(%p, %addend : tensor<i1>, tensor<i1>) outs(%zero : tensor<i1>) -> tensor<i1>
      return %r : tensor<i1>
    }"""
    apply_pattern_set(text, "linalg.fold_add_into_dest", inputs=[np.array([True]), np.array(True)])


@pytest.mark.parametrize("trip_count", [0, 1, 3])
def test_hoisted_broadcast_preserves_values(trip_count):
    text = f"""func.func @f(%init: vector<2x4xi32>) -> vector<2x4xi32> {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %count = arith.constant {trip_count} : index
      %r = scf.for %i = %c0 to %count step %c1 iter_args(%v = %init) -> vector<2x4xi32> {{
        %row = vector.extract %v[1] : vector<4xi32> from vector<2x4xi32>
        %sum = arith.addi %row, %row : vector<4xi32>
        %next = vector.broadcast %sum : vector<4xi32> to vector<2x4xi32>
        scf.yield %next : vector<2x4xi32>
      }}
      return %r : vector<2x4xi32>
    }}"""
    transform_op = f"transform.structured.hoist_redundant_vector_broadcasts %target : ({ANY}) -> {ANY}"
    assert ("arith.select" in apply_transform(text, "func.func", transform_op)) == (trip_count == 0)


@pytest.mark.parametrize("name", ["packed_matmul", "img2col_convolution"])
def test_example_runs_with_mlir_opt(name):
    path = EXAMPLES / f"{name}.mlir"
    command = [find_tool("mlir-opt"), path, "--transform-interpreter", "--canonicalize", "--cse"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    subprocess.run([find_tool("FileCheck"), path], input=output, text=True, check=True)
    assert_same_values(pyopt.parse(path.read_text()), pyopt.parse(output))


@given(st.data())
def test_layout_propagation_preserves_values(data):
    """Put random ops between an unpack and a pack, of which either may be missing."""
    shape, value, lines = [4, 6], "%a0", []

    def draw_layout():
        dim_order = data.draw(st.permutations(range(len(shape))))
        dims = data.draw(st.lists(st.sampled_from(dim_order), min_size=1, max_size=2, unique=True))
        packed_shape = [-(-shape[dim] // 2) if dim in dims else shape[dim] for dim in dim_order] + [2] * len(
            dims
        )
        return (
            f"outer_dims_perm = {dim_order} inner_dims_pos = {dims} inner_tiles = {[2] * len(dims)}",
            packed_shape,
        )

    def append_op(text, result_shape):
        nonlocal shape, value
        value, shape = f"%v{len(lines)}", result_shape
        lines.append(
            f"%init{len(lines)} = arith.constant dense<3> : {format_tensor_type(shape)}\n{value} = {text}"
        )

    layout, argument_shape = draw_layout()
    append_op(
        f"linalg.unpack %a0 {layout} into %init0"
        f" : {format_tensor_type(argument_shape)} -> {format_tensor_type(shape)}",
        shape,
    )
    if data.draw(st.booleans()):
        value = "%a1"
    for op_kind in data.draw(
        st.lists(st.sampled_from(["generic", "pad", "reshape"]), min_size=1, max_size=3)
    ):
        source, rank = format_tensor_type(shape), len(shape)
        if op_kind == "generic":
            loops = "ijk"[:rank]
            dim_order = data.draw(st.permutations(range(rank)))[: data.draw(st.sampled_from([rank, rank, 2]))]
            result_shape = [shape[dim] for dim in dim_order]
            indexing_maps = [
                f"affine_map<({format_list(loops)}) -> ({format_list(results)})>"
                for results in (loops, [loops[dim] for dim in dim_order])
            ]
            iterators = ['"parallel"' if dim in dim_order else '"reduction"' for dim in range(rank)]
            text = f"""linalg.generic {{indexing_maps = [{format_list(indexing_maps)}],
              iterator_types = [{format_list(iterators)}]}}
              ins({value} : {source}) outs(%init{len(lines)} : {format_tensor_type(result_shape)}) {{
              ^bb0(%x: i32, %y: i32):
                %difference = arith.subi %x, %y : i32
                linalg.yield %difference : i32
              }} -> {format_tensor_type(result_shape)}"""
        elif op_kind == "pad":
            low_padding = [data.draw(st.sampled_from([0, 0, 2])) for _ in shape]
            result_shape = [size + pad_size for size, pad_size in zip(shape, low_padding)]
            text = f"""tensor.pad {value} low{low_padding} high{[0] * rank} {{
              ^bb0({format_list(f"%i{dim}: index" for dim in range(rank))}):
                tensor.yield %c7 : i32
              }} : {source} to {format_tensor_type(result_shape)}"""
        elif rank == 2 and shape[0] % 2 == 0:
            result_shape = [shape[0] // 2, 2, shape[1]]
            text = f"""tensor.expand_shape {value} [[0, 1], [2]] output_shape {result_shape}
              : {source} into {format_tensor_type(result_shape)}"""
        elif rank == 3:
            result_shape = [shape[0], shape[1] * shape[2]]
            collapsed_type = format_tensor_type(result_shape)
            text = f"tensor.collapse_shape {value} [[0], [1, 2]] : {source} into {collapsed_type}"
        else:
            continue
        append_op(text, result_shape)
    layout, packed_shape = draw_layout()
    body = f"""%c7 = arith.constant 7 : i32
      {"\n".join(lines)}
      %r = linalg.pack {value} padding_value(%c7 : i32) {layout} into %a2
        : {format_tensor_type(shape)} -> {format_tensor_type(packed_shape)}"""
    apply_pattern_set(
        format_function([argument_shape, [4, 6], packed_shape], body, packed_shape),
        "linalg.data_layout_propagation",
    )
