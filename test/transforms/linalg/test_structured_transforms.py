"""Each structured transform preserves the values of random ops, or fails and leaves them unchanged."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.structured import generic_ops, named_ops, structured_ops, tile_sizes
from support.values import ANY, assert_preserves_values, assert_sequence_preserves_values

ONE_RESULT_TYPE = f"({ANY}) -> {ANY}"
THREE_RESULT_TYPE = f"({ANY}) -> ({ANY}, {ANY}, {ANY})"


def format_handle_types(*names):
    return ", ".join(f'!transform.op<"{name}">' for name in names)


LOWER_PACKS = f"""
%packs = transform.structured.match ops{{["linalg.pack"]}} in %root : ({ANY})
  -> {format_handle_types("linalg.pack")}
transform.structured.lower_pack %packs
  : ({format_handle_types("linalg.pack")})
    -> ({format_handle_types("tensor.pad", "tensor.expand_shape", "linalg.transpose")})
%unpacks = transform.structured.match ops{{["linalg.unpack"]}} in %root : ({ANY})
  -> {format_handle_types("linalg.unpack")}
transform.structured.lower_unpack %unpacks : ({format_handle_types("linalg.unpack")})
  -> ({format_handle_types("tensor.empty", "linalg.transpose")},
      {format_handle_types("tensor.collapse_shape", "tensor.extract_slice")})
"""


@given(named_ops())
def test_generalize_preserves_values(sample):
    module = assert_preserves_values(sample.text, "linalg-generalize-named-ops", inputs=sample.inputs)
    assert sample.name not in str(module)


@given(structured_ops(), st.data())
def test_interchange_preserves_values(sample, data):
    permutation = data.draw(st.permutations(range(len(sample.sizes))))
    transform_ops = f"""%g = transform.structured.generalize %op : {ONE_RESULT_TYPE}
        transform.structured.interchange %g iterator_interchange = {permutation} : {ONE_RESULT_TYPE}"""
    assert_sequence_preserves_values(sample.text, transform_ops, inputs=sample.inputs)


@given(generic_ops(reductions=True, combiners=("subi",), elements=("i32",)), st.data())
def test_interchange_preserves_reduction_order_or_fails(sample, data):
    permutation = data.draw(st.permutations(range(len(sample.sizes))))
    transform_ops = (
        f"transform.structured.interchange %op iterator_interchange = {permutation} : {ONE_RESULT_TYPE}"
    )
    reduction_loops = [loop for loop in permutation if loop in sample.reduction_loops]
    may_fail = reduction_loops != sorted(reduction_loops)
    assert_sequence_preserves_values(sample.text, transform_ops, inputs=sample.inputs, may_fail=may_fail)


@given(structured_ops(), st.data())
def test_pad_preserves_values_for_any_padding_value(sample, data):
    loops = data.draw(st.lists(st.integers(0, len(sample.sizes) - 1), unique=True, min_size=1))
    multiples = [data.draw(st.integers(1, 4)) for _ in loops]
    fraction_suffix = ".0" if sample.element == "f32" else ""
    values = ", ".join(
        f'"{data.draw(st.sampled_from([0, 0, 1, -3]))}{fraction_suffix}"' for _ in sample.shapes
    )
    copy_op_name = data.draw(
        st.sampled_from(["none", "linalg.copy", "bufferization.materialize_in_destination"])
    )
    transform_ops = f"""transform.structured.pad %op pad_to_multiple_of {multiples}
      use_prescribed_tensor_shapes
        {{padding_dimensions = {loops}, padding_values = [{values}], copy_back_op = "{copy_op_name}"}}
          : {THREE_RESULT_TYPE}"""
    may_fail = any(operator_text in sample.text for operator_text in (" mod ", " floordiv ", " - d"))
    assert_sequence_preserves_values(sample.text, transform_ops, inputs=sample.inputs, may_fail=may_fail)


@given(named_ops(names=("matmul", "matvec", "add", "conv_1d")), st.data())
def test_tile_pad_and_hoist_preserve_values(sample, data):
    sizes = [data.draw(st.integers(1, 4)) for _ in sample.sizes]
    count = data.draw(st.integers(1, len(sizes)))
    transpose_clause = (
        ", transpose by [1, 0]" if len(sample.shapes[0]) == 2 and data.draw(st.booleans()) else ""
    )
    transform_ops = f"""
        %tiled, %loops:{len(sizes)} = transform.structured.tile_using_for %op tile_sizes {sizes}
          : ({ANY}) -> ({", ".join([ANY] * (len(sizes) + 1))})
        %padded:3 = transform.structured.pad %tiled
          {{padding_dimensions = {list(range(len(sizes)))}, nofold_flags = [1]}} : {THREE_RESULT_TYPE}
        %pad = transform.get_producer_of_operand %padded#0[0] : {ONE_RESULT_TYPE}
        transform.structured.hoist_pad %pad by {count} loops{transpose_clause} : {ONE_RESULT_TYPE}"""
    assert_sequence_preserves_values(sample.text, transform_ops, inputs=sample.inputs)


@given(st.one_of(generic_ops(any_maps=False), named_ops(names=("matmul", "add"))), st.booleans(), st.data())
def test_pack_and_lower_pack_preserve_values(sample, lowers, data):
    transform_ops = (
        f"transform.structured.pack %op packed_sizes = {data.draw(tile_sizes(sample))} : {ONE_RESULT_TYPE}"
    )
    module = assert_sequence_preserves_values(
        sample.text, transform_ops + LOWER_PACKS * lowers, inputs=sample.inputs
    )
    assert not (lowers and "= linalg.pack" in str(module))


@given(st.lists(st.integers(1, 5), min_size=1, max_size=3), st.data())
def test_pack_lowering_preserves_values_for_any_layout(shape, data):
    dims = range(len(shape))
    inner_dims_pos = data.draw(st.lists(st.sampled_from(dims), unique=True, min_size=1))
    inner_tiles = [data.draw(st.integers(1, 6)) for _ in inner_dims_pos]
    permutation = data.draw(st.permutations(dims))
    outer_sizes = [
        -(-shape[dim] // dict(zip(inner_dims_pos, inner_tiles)).get(dim, 1)) for dim in permutation
    ]
    unpacked_type, packed = [
        f"tensor<{'x'.join(map(str, sizes))}xi32>" for sizes in (shape, outer_sizes + inner_tiles)
    ]
    layout = f"outer_dims_perm = {permutation} inner_dims_pos = {inner_dims_pos} inner_tiles = {inner_tiles}"
    payload = f"""func.func @f(%a: {unpacked_type}, %b: {packed}, %v: i32) -> ({packed}, {unpacked_type}) {{
      %0 = linalg.pack %a padding_value(%v : i32) {layout} into %b : {unpacked_type} -> {packed}
      %1 = linalg.unpack %b {layout} into %a : {packed} -> {unpacked_type}
      return %0, %1 : {packed}, {unpacked_type}
    }}"""
    assert_sequence_preserves_values(payload, LOWER_PACKS)


@given(named_ops(names=("conv_2d", "conv_2d_nhwc_hwcf", "pooling_nhwc_max"), dynamic=False, max_size=2))
def test_decompose_preserves_values(sample):
    transform_ops = f"transform.structured.decompose %op : {ONE_RESULT_TYPE}"
    module = assert_sequence_preserves_values(sample.text, transform_ops, inputs=sample.inputs, may_fail=True)
    assert module is None or f"{sample.name} " not in str(module)


@pytest.mark.parametrize(
    "transform_op",
    [
        f"transform.structured.pack %op packed_sizes = [4] : {ONE_RESULT_TYPE}",
        (
            f"transform.structured.pad %op pad_to_multiple_of [4] {{padding_dimensions = [0]}}"
            f" : {THREE_RESULT_TYPE}"
        ),
    ],
)
def test_added_iterations_do_not_divide_by_zero(transform_op):
    payload = """func.func @f(%a: tensor<3xi32>, %b: tensor<3xi32>) -> tensor<3xi32> {
      %0 = linalg.div ins(%a, %b : tensor<3xi32>, tensor<3xi32>) outs(%a : tensor<3xi32>) -> tensor<3xi32>
      return %0 : tensor<3xi32>
    }"""
    assert "scf.if" in str(
        assert_sequence_preserves_values(payload, transform_op, inputs=[[8, 9, 10], [2, 3, 5]])
    )


def add_producer(sample, data):
    """Return the function of `sample` with an elementwise producer inserted on its first argument."""
    function_header, remainder = sample.text.split("\n", 1)
    value_type, shape = function_header.split("%a0: ")[1].split(">")[0] + ">", sample.shapes[0]
    permutation = data.draw(st.permutations([f"d{dim}" for dim in range(len(shape))]))
    indexing_map = f"affine_map<({', '.join(sorted(permutation))}) -> ({', '.join(permutation)})>"
    index_op = "linalg.index 0 : index" if shape else "arith.constant 3 : index"
    conversion_op = "arith.sitofp %n : i32 to f32" if sample.element == "f32" else "arith.muli %n, %n : i32"
    operand = data.draw(st.sampled_from(["%x", "%y"]))
    producer = f"""%p = linalg.generic {{indexing_maps = [{indexing_map}, {indexing_map}],
        iterator_types = [{", ".join(['"parallel"'] * len(shape))}]}} ins(%a0 : {value_type})
        outs(%a0 : {value_type}) {{
      ^bb0(%x: {sample.element}, %y: {sample.element}):
        %i = {index_op}
        %n = arith.index_cast %i : index to i32
        %m = {conversion_op}
        %s = arith.add{sample.element[0]} {operand}, %m : {sample.element}
        linalg.yield %s : {sample.element}
      }} -> {value_type}"""
    return "\n".join([function_header, producer, remainder.replace("%a0", "%p")])


@given(generic_ops(), st.data())
def test_elementwise_fusion_preserves_values(sample, data):
    assert_preserves_values(add_producer(sample, data), "linalg-fuse-elementwise-ops", inputs=sample.inputs)


@given(generic_ops(any_maps=False, dynamic=False, max_size=6), st.booleans())
def test_reshape_propagation_preserves_values(sample, at_input):
    shape = sample.shapes[0 if at_input else -1]
    if not shape:
        return
    factor = next(divisor for divisor in (3, 2, 1) if shape[0] % divisor == 0)
    sizes = [shape[0] // factor, factor, *shape[1:]]
    collapsed_type, expanded_type = [
        f"tensor<{'x'.join(map(str, dim_sizes))}x{sample.element}>" for dim_sizes in (shape, sizes)
    ]
    groups = [[0, 1], *[[dim] for dim in range(2, len(sizes))]]
    function_header, *body, terminator, _ = sample.text.strip().split("\n")
    if at_input:
        collapse_op = f"%c = tensor.collapse_shape %a0 {groups} : {expanded_type} into {collapsed_type}"
        lines = [
            function_header.replace(collapsed_type, expanded_type, 1),
            collapse_op,
            "\n".join(body).replace("%a0", "%c"),
            terminator,
        ]
    else:
        last = terminator.split(" : ")[0].split()[-1]
        expand_op = (
            f"%e = tensor.expand_shape {last} {groups} output_shape {sizes} : {collapsed_type}"
            f" into {expanded_type}"
        )
        lines = [
            f"{function_header.split(' -> ')[0]} -> {expanded_type} {{",
            *body,
            expand_op,
            f"return %e : {expanded_type}",
        ]
    assert_preserves_values("\n".join([*lines, "}"]), "linalg-fuse-elementwise-ops")
