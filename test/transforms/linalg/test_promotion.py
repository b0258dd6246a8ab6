"""Promotion of operands that overlap, and to workgroup memory."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.values import (
    ANY,
    append_transform_sequence,
    assert_same_values,
    assert_sequence_preserves_values,
)

import pyopt

VIEW = "memref<4xi32, strided<[1], offset: ?>>"
GET_TABLE = "memref.get_global @table : memref<12xi32>"
WORKGROUP = "mapping = [#gpu.memory_space<workgroup>]"


def format_update(definitions, source_base="%a"):
    """Return a function that adds the view of `source_base` at `%i` to the view of `%a` at `%j`."""
    return f"""memref.global "private" @table : memref<12xi32> = dense<3>
    func.func @f(%a: memref<12xi32>, %b: memref<12xi32>, %i: index, %j: index, %is_a: i1) {{
      {definitions}
      %source = memref.subview {source_base}[%i] [4] [1] : memref<12xi32> to {VIEW}
      %init = memref.subview %a[%j] [4] [1] : memref<12xi32> to {VIEW}
      linalg.add ins(%source, %init : {VIEW}, {VIEW}) outs(%init : {VIEW})
      return
    }}"""


def format_promotion(options=""):
    return f"transform.structured.promote %op {{{options}}} : ({ANY}) -> {ANY}"


def apply_sequence(text, transform_ops):
    module = pyopt.parse(append_transform_sequence(text, transform_ops))
    pyopt.run_pipeline(module, "transform-interpreter")
    return module


@given(
    st.sampled_from(["memref.cast %a : memref<12xi32> to", "arith.select %is_a, %a, %b :"]),
    st.integers(0, 8),
    st.integers(-1, 4),
    st.sampled_from([[0], [1, 2], [2], [0, 1, 2]]),
)
def test_overlapping_operands_keep_values(definition, offset, distance, indices):
    text = format_update(f"%alias = {definition} memref<12xi32>", "%alias")
    inputs = [[*range(1, 13)], [7] * 12, offset, min(max(offset + distance, 0), 8), True]
    module = assert_sequence_preserves_values(
        text, format_promotion(f"operands_to_promote = {indices}"), inputs=inputs
    )
    assert "memref.view" in str(module)


@pytest.mark.parametrize(
    ("text", "has_check"),
    [
        (format_update(""), True),
        (format_update("", "%b"), False),
        (format_update("").replace("[%j]", "[%i]"), False),
        (format_update("%k = affine.apply affine_map<(i) -> (i + 4)>(%i)").replace("[%j]", "[%k]"), False),
        (format_update("%k = affine.apply affine_map<(i) -> (i + 3)>(%i)").replace("[%j]", "[%k]"), True),
        (format_update(f"%g = {GET_TABLE}", "%g"), False),
        (
            format_update(
                f"%g = {GET_TABLE} %h = {GET_TABLE}",
                "%g",
            ).replace("%a[", "%h["),
            True,
        ),
    ],
)
def test_overlap_is_checked_only_if_possible(text, has_check):
    assert ("scf.if" in str(apply_sequence(text, format_promotion()))) == has_check


def test_overlap_without_address_range_is_rejected():
    with pytest.raises(pyopt.PyoptError, match="operands 0 and 2 may overlap"):
        apply_sequence(format_update("").replace("i32", "i4"), format_promotion())


MATMUL = """func.func @f(%a: memref<5x3xi32>, %b: memref<3x4xi32>, %c: memref<5x4xi32>) {
  linalg.matmul ins(%a, %b : memref<5x3xi32>, memref<3x4xi32>) outs(%c : memref<5x4xi32>)
  return
}"""


def format_distribution(result, target, sizes, level):
    return f"""{result}:2 = transform.structured.tile_using_forall {target} tile_sizes {sizes}
      (mapping = [#gpu.{level}<x>]) : ({ANY}) -> ({ANY}, {ANY})
    """


@pytest.mark.parametrize("indices", [[0], [0, 2]])
def test_workgroup_promotion_preserves_values(indices):
    transform_ops = f"""{format_distribution("%blocks", "%op", [2, 0], "block")}
      %promoted = transform.structured.promote %blocks#0 {{operands_to_promote = {indices}, {WORKGROUP}}}
        : ({ANY}) -> {ANY}
      {format_distribution("%threads", "%promoted", [0, 2], "thread")}
      %launch = transform.gpu.map_forall_to_blocks %blocks#1 generate_gpu_launch : ({ANY}) -> {ANY}
      transform.gpu.map_nested_forall_to_threads %launch block_dims = [2, 1, 1] : ({ANY}) -> {ANY}"""
    module = pyopt.parse(append_transform_sequence(MATMUL, transform_ops))
    pyopt.run_pipeline(module, "transform-interpreter")
    (launch_op,) = [op for op in module.walk() if op.name == "gpu.launch"]
    assert len(launch_op.workgroup_buffers) == len(indices)
    assert_same_values(MATMUL, module)


def test_workgroup_promotion_in_loop_over_threads_is_rejected():
    distribution = format_distribution("%threads", "%op", [2, 0], "thread")
    with pytest.raises(pyopt.PyoptError, match="would share workgroup memory"):
        apply_sequence(MATMUL, distribution + format_promotion(WORKGROUP).replace("%op", "%threads#0"))


def test_workgroup_promotion_of_thread_dependent_tile_is_rejected():
    text = format_update("%k = gpu.thread_id x", "%b").replace("[%i]", "[%k]")
    with pytest.raises(pyopt.PyoptError, match="uses a thread id"):
        apply_sequence(text, format_promotion(WORKGROUP))
