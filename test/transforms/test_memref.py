"""The memref passes and transform ops preserve values, and atomics and DMA compute the expected ones."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.values import assert_preserves_values, run_text

TEST_DIRECTORY = Path(__file__).parent.parent
LIT_PIPELINES = {
    "transforms/memref/fold-alias-ops": "fold-memref-alias-ops,affine-fold-memref-alias-ops",
    "transforms/memref/flatten-and-expand": "memref-expand,flatten-memref",
    "transforms/memref/normalize-memrefs": "normalize-memrefs",
    "transforms/memref/sroa-mem2reg": "sroa,mem2reg",
    "transforms/memref/reify-result-shapes": "reify-result-shapes",
    "transforms/memref/loop-buffers": "transform-interpreter",
    "transforms/memref/allocations": "transform-interpreter",
    "conversion/affine-memory-ops": "lower-affine",
}


@pytest.mark.parametrize("name", LIT_PIPELINES)
@settings(max_examples=3)
@given(seed=st.integers(0, 1000))
def test_lit_programs_preserve_values(name, seed):
    assert_preserves_values((TEST_DIRECTORY / f"{name}.mlir").read_text(), LIT_PIPELINES[name], seed=seed)


@st.composite
def draw_subview_access(draw):
    """Use `draw` for a function that reads a scalar or a vector from a random subview of an 8x12 memref."""
    row, column, row_step, column_step = (
        draw(st.integers(*bounds)) for bounds in [(0, 2), (0, 3), (1, 2), (1, 2)]
    )
    view_type = f"memref<3x4xi32, strided<[{12 * row_step}, {column_step}], offset: {12 * row + column}>>"
    access, result_type = draw(
        st.sampled_from(
            [
                (f"memref.load %view[%i, %j] : {view_type}", "i32"),
                (f"affine.load %view[%i, %j] : {view_type}", "i32"),
                *[
                    (
                        f"vector.transfer_read %view[%i, %j], %padding {{{options}}}"
                        f" : {view_type}, vector<{size}xi32>",
                        f"vector<{size}xi32>",
                    )
                    for options, size in [
                        ("in_bounds = [true]", 2),
                        ("in_bounds = [false]", 4),
                        ("in_bounds = [true], permutation_map = affine_map<(i, j) -> (i)>", 2),
                    ]
                ],
            ]
        )
    )
    return f"""func.func @f(%buffer: memref<8x12xi32>, %padding: i32) -> {result_type} {{
      %i = arith.constant {draw(st.integers(0, 1))} : index
      %j = arith.constant {draw(st.integers(0, 2))} : index
      %view = memref.subview %buffer[{row}, {column}] [3, 4] [{row_step}, {column_step}]
        : memref<8x12xi32> to {view_type}
      %x = {access}
      return %x : {result_type}
    }}"""


@pytest.mark.parametrize("pipeline", ["fold-memref-alias-ops,affine-fold-memref-alias-ops", "flatten-memref"])
@given(text=draw_subview_access())
def test_rewritten_accesses_preserve_values(pipeline, text):
    assert_preserves_values(text, pipeline)


@st.composite
def draw_control_flow_graph(draw):
    """Use `draw` for a function whose blocks update two stack slots, and loop until a counter is 6."""
    block_count, blocks = draw(st.integers(1, 5)), []
    for i in range(block_count):
        source, target = (draw(st.sampled_from(["%c0", "%c1"])) for _ in range(2))
        store = f"memref.store %sum{i}, %pair[{target}] : memref<2xi32>" * draw(st.booleans())
        blocks.append(f"""^bb{i}:
          %x{i} = memref.load %pair[{source}] : memref<2xi32>
          %count{i} = memref.load %counter[] : memref<i32>
          %sum{i} = arith.addi %x{i}, %count{i} : i32
          {store}
          %next{i} = arith.addi %count{i}, %one : i32
          memref.store %next{i}, %counter[] : memref<i32>
          %is_low{i} = arith.cmpi slt, %next{i}, %limit : i32
          cf.cond_br %is_low{i}, ^bb{draw(st.integers(0, block_count))},
            ^bb{draw(st.integers(i + 1, block_count))}""")
    return f"""func.func @f(%a: i32, %b: i32) -> (i32, i32) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %one = arith.constant 1 : i32
      %limit = arith.constant 6 : i32
      %pair = memref.alloca() : memref<2xi32>
      %counter = memref.alloca() : memref<i32>
      memref.store %a, %pair[%c0] : memref<2xi32>
      memref.store %b, %pair[%c1] : memref<2xi32>
      memref.store %one, %counter[] : memref<i32>
      cf.br ^bb0
    {"\n".join(blocks)}
    ^bb{block_count}:
      %first = memref.load %pair[%c0] : memref<2xi32>
      %second = memref.load %pair[%c1] : memref<2xi32>
      return %first, %second : i32, i32
    }}"""


@given(text=draw_control_flow_graph())
def test_mem2reg_preserves_values(text):
    assert "memref" not in str(assert_preserves_values(text, "sroa,mem2reg"))


def test_atomics_accumulate_in_parallel_loop():
    text = """func.func @f(%cell: memref<i32>) -> i32 {
      %three = arith.constant 3 : i32
      scf.forall (%i) in (4) {
        %old = memref.atomic_rmw addi %three, %cell[] : (i32, memref<i32>) -> i32
      }
      %sum = memref.generic_atomic_rmw %cell[] : memref<i32> {
      ^bb0(%current: i32):
        %product = arith.muli %current, %three : i32
        memref.atomic_yield %product : i32
      }
      %tripled = memref.load %cell[] : memref<i32>
      %result = arith.addi %sum, %tripled : i32
      return %result : i32
    }"""
    assert run_text(text, np.array(1, np.int32)) == [13 + 39]


def test_strided_dma_gathers_from_lower_memory_space():
    text = (TEST_DIRECTORY / "conversion/affine-memory-ops.mlir").read_text()
    text = text[text.index("func.func @dma") :].replace("1>) {", "1>) -> memref<8xf32, 1> {")
    text = text.replace("return", "return %target : memref<8xf32, 1>")
    source = np.arange(32, dtype=np.float32).reshape(4, 8)
    assert run_text(text, source, np.zeros(8, np.float32)) == [[3, 4, 11, 12, 19, 20, 27, 28]]
