"""The vector pattern sets and canonicalizations rewrite their ops and preserve values."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.modules import format_shaped_type
from support.values import assert_preserves_values

from pyopt.rewrite import Rewriter
from pyopt.rewrite.greedy import apply_patterns
from pyopt.transforms.vector.shape_lowering import get_transpose_lowering_patterns

SCHEDULE = """
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %f { transform.apply_patterns.vector.NAME } : !transform.any_op
    transform.yield
  }
}"""
SHAPES = st.lists(st.integers(1, 3), min_size=2, max_size=3)


def format_type(shape, element_type="i32", kind="vector"):
    return format_shaped_type(kind, shape, element_type)


def build_function(arguments, body, result):
    constants = "\n".join(
        f"%c{constant_value} = arith.constant {constant_value} : index" for constant_value in range(4)
    )
    return f"func.func @f({arguments}) -> {result} {{\n{constants}\n{body}\nreturn %r : {result}\n}}"


def apply_pattern_set(name, text):
    return assert_preserves_values(text + SCHEDULE.replace("NAME", name), "transform-interpreter")


def get_result_ranks(module, op_name):
    return {len(result.type.shape) for op in module.walk() if op.name == op_name for result in op.results}


@settings(max_examples=3)
@given(shape=SHAPES)
@pytest.mark.parametrize(
    ("name", "op_name", "body"),
    [
        (
            "lower_bitcast",
            "bitcast",
            "%x = vector.bitcast %a : V to FLOAT\n%r = arith.bitcast %x : FLOAT to V",
        ),
        (
            "lower_interleave",
            "interleave",
            "%x = vector.interleave %a, %b : V -> WIDE\n%l, %r = vector.deinterleave %x : WIDE -> V",
        ),
        (
            "lower_masks",
            "create_mask",
            "%k = arith.andi %i, %c3 : index\n%m = vector.create_mask BOUNDS : MASK\n"
            "%r = arith.select %m, %a, %b : MASK, V",
        ),
        (
            "lower_gather",
            "gather",
            "%three = arith.constant dense<3> : V\n%k = arith.andi %a, %three : V\n"
            "%m = arith.cmpi slt, %a, %b : V\n"
            "%r = vector.gather %base[%c0][%k], %m, %b : memref<4xi32>, V, MASK, V into V",
        ),
    ],
)
def test_unrolling_preserves_values(name, op_name, body, shape):
    replacements = {
        "V": format_type(shape),
        "FLOAT": format_type(shape, "f32"),
        "WIDE": format_type([*shape[:-1], 2 * shape[-1]]),
        "MASK": format_type(shape, "i1"),
        "BOUNDS": ", ".join(["%k"] * len(shape)),
    }
    text = build_function("%a: V, %b: V, %i: index, %base: memref<4xi32>", body, "V")
    for placeholder, replacement in replacements.items():
        text = text.replace(placeholder, replacement)
    assert get_result_ranks(apply_pattern_set(name, text), f"vector.{op_name}") == {1}


@settings(max_examples=8)
@given(st.data(), st.lists(st.integers(1, 2), min_size=2, max_size=4))
@pytest.mark.parametrize(
    "name",
    [
        "cast_away_vector_leading_one_dim",
        "rank_reducing_subview_patterns",
        "drop_inner_most_unit_dims_from_xfer_ops",
        "drop_unit_dims_with_shape_cast",
    ],
)
def test_dropping_unit_dims_preserves_values(name, data, shape):
    base_shape = [data.draw(st.integers(size, 2)) for size in shape]
    start_indices = [data.draw(st.integers(0, 1)) for _ in shape]
    in_bounds_flags = [
        str(start_index + size <= base_size).lower()
        for start_index, size, base_size in zip(start_indices, shape, base_shape)
    ]
    vector, base_type = format_type(shape), format_type(base_shape, kind="memref")
    access = f"%base[{', '.join(f'%c{start_index}' for start_index in start_indices)}]"
    options = f"{data.draw(st.sampled_from(['', ', %m']))} {{in_bounds = [{', '.join(in_bounds_flags)}]}}"
    body = f"""%x = vector.transfer_read {access}, %padding{options} : {base_type}, {vector}
      %y = scf.for %i = %c0 to %c2 step %c1 iter_args(%sum = %x) -> {vector} {{
        %next = arith.addi %sum, %a : {vector}
        scf.yield %next : {vector}
      }}
      %z = vector.insert %padding, %y{[size - 1 for size in shape]} : i32 into {vector}
      vector.transfer_write %z, {access}{options} : {vector}, {base_type}
      %r = vector.transpose %y, {list(range(len(shape)))[::-1]} : {vector} to {format_type(shape[::-1])}"""
    arguments = f"%base: {base_type}, %a: {vector}, %m: {format_type(shape, 'i1')}, %padding: i32"
    apply_pattern_set(name, build_function(arguments, body, format_type(shape[::-1])))


@settings(max_examples=8)
@given(st.data(), st.lists(st.integers(2, 4), min_size=1, max_size=5))
def test_shuffle_tree_preserves_values(data, sizes):
    lanes = [f"%e{source}#{lane}" for source, size in enumerate(sizes) for lane in range(size)]
    elements = data.draw(st.lists(st.sampled_from(lanes), min_size=1, max_size=9))
    result = format_type([len(elements)])
    lines = [
        f"%e{source}:{size} = vector.to_elements %a{source} : {format_type([size])}"
        for source, size in enumerate(sizes)
    ]
    lines.append(f"%r = vector.from_elements {', '.join(elements)} : {result}")
    arguments = ", ".join(f"%a{source}: {format_type([size])}" for source, size in enumerate(sizes))
    text = build_function(arguments, "\n".join(lines), result)
    assert "from_elements" not in str(
        assert_preserves_values(text, "lower-vector-to-from-elements-to-shuffle-tree")
    )
    assert_preserves_values(text, "canonicalize")


def test_16x16_transpose_shuffles_rows():
    matrix_type = format_type([16, 1, 16])
    text = build_function(
        f"%a: {matrix_type}",
        f"%r = vector.transpose %a, [2, 1, 0] : {matrix_type} to {matrix_type}",
        matrix_type,
    )
    patterns = get_transpose_lowering_patterns("shuffle_16x16")
    module = assert_preserves_values(text, lambda root: apply_patterns(root, patterns, Rewriter()))
    assert str(module).count("vector.shuffle") == 64


@given(st.data(), SHAPES)
def test_folds_of_slices_preserve_values(data, shape):
    """Slice, transpose and extract from masks, constants and element lists."""
    vector = format_type(shape, "i1")

    def draw_slice():
        sizes = [data.draw(st.integers(1, size)) for size in shape]
        return [data.draw(st.integers(0, dim_size - size)) for dim_size, size in zip(shape, sizes)], sizes

    def draw_literal(sizes, leaves, separators="[]"):
        if not sizes:
            return data.draw(st.sampled_from(leaves))
        return ", ".join(draw_literal(sizes[1:], leaves, separators) for _ in range(sizes[0])).join(
            separators
        )

    def draw_source(sizes):
        value_type, bounds = format_type(sizes, "i1"), ["%k", "%c1", "%c2"]
        mask_sizes = [data.draw(st.integers(1, size)) for size in sizes]
        return data.draw(
            st.sampled_from(
                [
                    f"arith.constant dense<{draw_literal(sizes, ['true', 'false'])}> : {value_type}",
                    f"vector.from_elements {draw_literal(sizes, ['%p', '%q'], ('', ''))} : {value_type}",
                    f"vector.constant_mask {mask_sizes} : {value_type}",
                    f"vector.create_mask {draw_literal([len(sizes)], bounds, ('', ''))} : {value_type}",
                ]
            )
        )

    (insert_offsets, insert_sizes), (offsets, sizes), strides = draw_slice(), draw_slice(), [1] * len(shape)
    permutation = data.draw(st.permutations(range(len(shape))))
    transposed = [sizes[dim] for dim in permutation]
    result = format_type(transposed[1:], "i1")
    body = f"""%k = arith.andi %i, %c3 : index
      %a = {draw_source(shape)}
      %b = {draw_source(insert_sizes)}
      %c = vector.insert_strided_slice %b, %a {{offsets = {insert_offsets}, strides = {strides}}}
        : {format_type(insert_sizes, "i1")} into {vector}
      %d = vector.extract_strided_slice {data.draw(st.sampled_from(["%a", "%c"]))}
        {{offsets = {offsets}, sizes = {sizes}, strides = {strides}}} : {vector} to {format_type(sizes, "i1")}
      %e = vector.transpose %d, {permutation} : {format_type(sizes, "i1")} to {format_type(transposed, "i1")}
      %r = vector.extract %e[{transposed[0] - 1}] : {result} from {format_type(transposed, "i1")}"""
    assert_preserves_values(build_function("%i: index, %p: i1, %q: i1", body, result), "canonicalize")
