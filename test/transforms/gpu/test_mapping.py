"""Tests that mapping to blocks and threads, sinking and outlining keep values."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.gpu import EXAMPLES_DIRECTORY, OUTLINE
from support.values import ANY, append_transform_sequence, assert_preserves_values

import pyopt
from pyopt.passes.semantics import SemanticsCheck

BUFFER = "memref<2x3x3xi32>"
SHARED = "memref<3x3xi32>"
PIPELINE = "transform-interpreter,gpu-launch-sink-index-computations,gpu-kernel-outlining"
MAPPINGS = [
    "#gpu.thread<x>, #gpu.thread<y>",
    "#gpu.thread<y>, #gpu.thread<x>",
    "#gpu.thread<linear_dim_1>, #gpu.thread<linear_dim_0>",
    "#gpu.thread<linear_dim_0>, #gpu.thread<linear_dim_1>, #gpu.mask<0xF5F6>",
    "#gpu.warp<x>, #gpu.warp<y>",
    "#gpu.warp<linear_dim_0>, #gpu.warp<linear_dim_1>",
    "#gpu.lane<linear_dim_0>, #gpu.lane<linear_dim_1>",
]


def build_program(block_body, block_dims, block_mapping="x"):
    payload = f"""func.func @f(%out: {BUFFER}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      scf.forall (%block) in (2) {{ {block_body} }} {{mapping = [#gpu.block<{block_mapping}>]}}
      return
    }}"""
    return append_transform_sequence(
        payload,
        f"""%function = transform.structured.match ops{{["func.func"]}} in %root : ({ANY}) -> {ANY}
        %launch = transform.gpu.map_forall_to_blocks %function generate_gpu_launch : ({ANY}) -> {ANY}
        transform.gpu.map_nested_forall_to_threads %launch block_dims = {block_dims} warp_size = 2
          : ({ANY}) -> {ANY}""",
    )


@settings(max_examples=12)
@given(
    st.sampled_from(MAPPINGS),
    st.sampled_from(MAPPINGS),
    st.sampled_from([[4, 4, 1], [5, 2, 2], [4, 3, 1]]),
    st.sampled_from(["x", "z", "linear_dim_0"]),
)
def test_mapping_preserves_values(first_mapping, second_mapping, block_dims, block_mapping):
    """The block reads and writes between its loops, which exchange values through a temporary buffer."""
    body = f"""%shared = memref.alloc() : {SHARED}
    scf.for %step = %c0 to %c2 step %c1 {{
      %corner = memref.load %out[%block, %c0, %c0] : {BUFFER}
      linalg.fill ins(%corner : i32) outs(%shared : {SHARED})
      scf.forall (%i, %j) in (2, 1) {{
        %x = memref.load %out[%block, %i, %j] : {BUFFER}
        %y = memref.load %shared[%i, %j] : {SHARED}
        %sum = arith.addi %x, %y : i32
        memref.store %sum, %shared[%i, %j] : {SHARED}
      }} {{mapping = [{first_mapping}]}}
      %other = memref.load %out[%block, %c0, %c1] : {BUFFER}
      scf.forall (%i, %j) in (1, 2) {{
        %x = memref.load %shared[%j, %i] : {SHARED}
        %y = memref.load %out[%block, %i, %j] : {BUFFER}
        %sum = arith.addi %x, %y : i32
        %total = arith.addi %sum, %other : i32
        memref.store %total, %out[%block, %i, %j] : {BUFFER}
      }} {{mapping = [{second_mapping}]}}
    }}
    memref.dealloc %shared : {SHARED}"""
    inputs = [np.arange(1, 19, dtype=np.int32).reshape(2, 3, 3)]
    assert_preserves_values(build_program(body, block_dims, block_mapping), PIPELINE, inputs=inputs)


@pytest.mark.parametrize(
    ("name", "small_sizes"),
    [
        ("row_sum", {"4096": "2", "16384": "19", "256": "4"}),
        (
            "column_sum",
            {"4099": "7", "3001": "5", "32,": "4,", "32]": "4]", "[8": "[2", " 8,": " 2,", " 8]": " 2]"},
        ),
        (
            "matmul",
            {"1024": "8", "[64, 64]": "[8, 8]", "[0, 0, 16]": "[0, 0, 4]", "[16, 16, 1]": "[4, 2, 1]"},
        ),
    ],
)
def test_each_step_of_example_is_checked_at_small_sizes(name, small_sizes):
    text = (EXAMPLES_DIRECTORY / f"gpu_{name}.mlir").read_text()
    for size, small_size in small_sizes.items():
        text = text.replace(size, small_size)
    module = pyopt.parse(text)
    pyopt.run_pipeline(module, OUTLINE, instruments=[SemanticsCheck(strict=True)])
    assert "gpu.launch_func" in str(module)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            f"""%x = memref.load %out[%block, %c0, %c0] : {BUFFER}
            %old = memref.atomic_rmw addi %x, %out[%block, %c0, %c1] : (i32, {BUFFER}) -> i32
            memref.store %old, %out[%block, %c0, %c2] : {BUFFER}""",
            "cannot run 'memref.atomic_rmw' once a block",
        ),
        (
            f"""%x = memref.load %out[%block, %c0, %c0] : {BUFFER}
            %size = arith.index_cast %x : i32 to index
            %buffer = memref.alloc(%size) : memref<?xi32>""",
            "expected a constant upper bound",
        ),
        (
            "scf.forall (%i) in (2) { scf.forall (%j) in (2) {} {mapping = [#gpu.thread<x>]} }"
            " {mapping = [#gpu.warp<x>]}",
            "cannot map a loop over threads inside a loop over warps",
        ),
        (
            "scf.forall (%i) in (2) { gpu.barrier } {mapping = [#gpu.thread<x>]}",
            "an iteration for each thread",
        ),
        (
            "scf.forall (%i) in (3) {} {mapping = [#gpu.thread<linear_dim_0>, #gpu.mask<0x35>]}",
            "provide only",
        ),
        ("%id = gpu.thread_id x", "depends on the thread"),
    ],
)
def test_unsound_mapping_fails(body, message):
    with pytest.raises(pyopt.PyoptError, match=message):
        pyopt.run_pipeline(pyopt.parse(build_program(body, [4, 1, 1])), "transform-interpreter")
