"""Partitioning preserves the values of structured ops, tensor ops and control flow, under any shardings."""

import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.modules import format_tensor_type
from support.sharding import (
    enumerate_splits,
    format_mesh,
    format_sharding,
    run_partitioning,
)
from support.structured import structured_ops
from support.tools import run_mlir_opt
from support.values import assert_preserves_values

import pyopt
from pyopt import execute


def assert_partition_preserves_values(text, run_propagation, **options):
    """Check each pass on `text` separately, because propagation may annotate arguments and results."""
    if run_propagation:
        text = str(assert_preserves_values(text, "sharding-propagation", **options))
    return assert_preserves_values(text, "mesh-spmdization", **options)


def draw_sharding(data, shape, grid):
    def is_divisible(split_axes):
        return all(
            size % math.prod(grid[axis] for axis in axes) == 0 for size, axes in zip(shape, split_axes)
        )

    split_axes = data.draw(
        st.sampled_from(list(filter(is_divisible, enumerate_splits(len(shape), len(grid))))[::-1])
    )
    partial_axes = [
        axis
        for axis in range(len(grid))
        if axis not in sum(split_axes, ()) and not data.draw(st.integers(0, 4))
    ]
    return format_sharding(
        split_axes, f"{data.draw(st.sampled_from(['sum', 'max']))}{partial_axes}" if partial_axes else ""
    )


@given(structured_ops(max_size=6), st.data(), st.booleans(), st.booleans())
def test_partitioning_preserves_structured_op_values(sample, data, run_propagation, is_grid_dynamic):
    grid, (function_header, body) = (2, 3), sample.text.split("\n", 1)
    argument_types = re.findall(r"%a\d+: (tensor<\w*[\w?]*>)", function_header)
    lines = [
        f"%a{n} = mesh.shard %in{n} to {draw_sharding(data, shape, grid)} : {value_type}"
        for n, (value_type, shape) in enumerate(zip(argument_types, sample.shapes, strict=True))
    ]
    first_init_index = len(argument_types) - body.count("%r#")
    result_sharding = draw_sharding(
        data, sample.shapes[first_init_index], grid
    ) + " annotate_for_users" * data.draw(st.booleans())
    body = body.replace(
        "return %r#0",
        f"%out = mesh.shard %r#0 to {result_sharding} : {argument_types[first_init_index]}\nreturn %out",
    )
    text = "\n".join(
        [
            format_mesh(("?", 3) if is_grid_dynamic else grid),
            function_header.replace("%a", "%in"),
            *lines,
            body,
        ]
    )
    assert_partition_preserves_values(text, run_propagation, inputs=sample.inputs)


SOURCE = "tensor<6x12xi32>"
TENSOR_OPS = {
    "tensor.expand_shape %a [[0], [1, 2, 3]] output_shape [6, 1, 2, 6] : SOURCE into RESULT": (6, 1, 2, 6),
    "tensor.collapse_shape %a [[0, 1]] : SOURCE into RESULT": (72,),
    "tensor.extract_slice %a[0, 3] [6, 6] [1, 1] : SOURCE to RESULT": (6, 6),
    "tensor.extract_slice %a[2, 0] [1, 12] [1, 1] : SOURCE to RESULT": (12,),
    "tensor.insert_slice %part into %a[0, 1] [6, 6] [1, 2] : tensor<6x6xi32> into RESULT": (6, 12),
    "tensor.concat dim(0) %a, %a : (SOURCE, SOURCE) -> RESULT": (12, 12),
    """tensor.pad %a low[0, 2] high[0, 4] {
    ^bb0(%i: index, %j: index):
      tensor.yield %one : i32
    } : SOURCE to RESULT""": (6, 18),
    "tensor.splat %one : RESULT": (6, 6),
    "tensor.insert %one into %a[%c1, %c1] : RESULT": (6, 12),
    """tensor.generate {
    ^bb0(%i: index, %j: index):
      %e = tensor.extract %a[%j, %i] : SOURCE
      tensor.yield %e : i32
    } : RESULT""": (12, 6),
    "func.call @double(%a) : (SOURCE) -> RESULT": (6, 12),
    """scf.for %i = %c0 to %c3 step %c1 iter_args(%sum = %a) -> RESULT {
      %rows = mesh.shard %sum to <@m, [[1]]> : RESULT
      %next = arith.addi %rows, %a : RESULT
      scf.yield %next : RESULT
    }""": (6, 12),
}


@given(st.sampled_from(list(TENSOR_OPS)), st.data(), st.booleans(), st.sampled_from([(2, 3), (2, "?")]))
def test_partitioning_preserves_tensor_op_call_and_loop_values(op, data, run_propagation, grid):
    shape = TENSOR_OPS[op]
    text = f"""{format_mesh(grid)}
    func.func @f(%x: SOURCE, %part: tensor<6x6xi32>, %one: i32) -> RESULT {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %a = mesh.shard %x to {draw_sharding(data, (6, 12), (2, 3))} : SOURCE
      %b = {op}
      %r = mesh.shard %b to {draw_sharding(data, shape, (2, 3))} : RESULT
      return %r : RESULT
    }}
    func.func private @double(%x: SOURCE) -> SOURCE {{
      %a = mesh.shard %x to <@m, [[1], [0]]> : SOURCE
      %r = arith.addi %a, %a : SOURCE
      return %r : SOURCE
    }}"""
    assert_partition_preserves_values(
        text.replace("SOURCE", SOURCE).replace("RESULT", format_tensor_type(shape)), run_propagation
    )


SIZES = """mesh.mesh @m(shape = 2x3)
func.func @f(%x: tensor<?x?xf32>, %value: f32) -> (tensor<?x?xf32>, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %a = mesh.shard %x to <@m, [[1, 0]]> : tensor<?x?xf32>
  %rows = tensor.dim %a, %c0 : tensor<?x?xf32>
  %columns = tensor.dim %a, %c1 : tensor<?x?xf32>
  %empty = tensor.empty(%rows, %columns) : tensor<?x?xf32>
  %filled = linalg.fill ins(%value : f32) outs(%empty : tensor<?x?xf32>) -> tensor<?x?xf32>
  %r = arith.mulf %a, %filled : tensor<?x?xf32>
  return %r, %rows : tensor<?x?xf32>, index
}"""


def test_dim_returns_global_size():
    module = assert_partition_preserves_values(SIZES, run_propagation=True)
    assert "all_" not in str(module)


REDUCTION = """mesh.mesh @m(shape = 2x2)
func.func @f(%x: tensor<4x8xi32>, %init: tensor<4xi32>) -> tensor<4xi32> {
  %a = mesh.shard %x to <@m, [[], [0, 1]]> : tensor<4x8xi32>
  %b = linalg.reduce { arith.KIND } ins(%a : tensor<4x8xi32>) outs(%init : tensor<4xi32>) dimensions = [1]
  %r = mesh.shard %b to LAYOUT : tensor<4xi32>
  return %r : tensor<4xi32>
}"""


def build_reduction(kind, result="<@m, [[]]>"):
    return REDUCTION.replace("KIND", kind).replace("LAYOUT", result)


@pytest.mark.parametrize(
    ("kind", "result", "collectives"),
    [
        ("addi", "<@m, [[]]>", [("all_reduce", "0, 1")]),
        ("addi", "<@m, [[]], partial = sum[1]>", [("all_reduce", "0")]),
        ("maxsi", "<@m, [[]], partial = sum[1]>", [("all_reduce", "0, 1")]),
        ("addi", "<@m, [[1, 0]]>", [("reduce_scatter", "1, 0")]),
        ("minui", "<@m, [[]]>", [("all_gather", "0, 1")]),
        ("shli", "<@m, [[]]>", [("all_gather", "0, 1")]),
    ],
)
def test_sharded_reduction_inserts_expected_collectives(kind, result, collectives):
    module = assert_preserves_values(build_reduction(kind, result), "mesh-spmdization")
    assert re.findall(r"shard\.(all_\w+|reduce_scatter) .* grid_axes = \[(.*?)\]", str(module)) == collectives


@pytest.mark.parametrize("release", [19, 22])
def test_mlir_opt_parses_partitioned_module(release):
    for text in (SIZES, build_reduction("addi"), build_reduction("minui")):
        printed_text = pyopt.to_text(
            run_partitioning(text, "sharding-propagation,mesh-spmdization"), release=release
        )
        assert ("mesh.mesh" if release == 19 else "shard.grid") in run_mlir_opt(printed_text, release=release)


@pytest.mark.parametrize(
    ("original", "replacement", "reason"),
    [
        ("reduction = <bitwise_and>", "", "result #0"),
        ("mesh_axes = [0, 1]", "mesh_axes = [0]", "disagrees with another"),
    ],
)
def test_compare_detects_incorrect_partition(original, replacement, reason):
    text = pyopt.to_text(run_partitioning(build_reduction("andi")))
    assert original in text
    comparison = execute.compare(
        pyopt.parse(build_reduction("andi")), pyopt.parse(text.replace(original, replacement))
    )
    assert comparison.status == "different"
    assert reason in comparison.reason


def test_compare_checks_partitioned_functions_per_device():
    text = pyopt.to_text(run_partitioning(build_reduction("addi")))
    assert_preserves_values(
        text, "test-mesh-process-multi-index-op-lowering,test-mesh-simplifications,canonicalize"
    )
    assert (
        execute.compare(pyopt.parse(text), pyopt.parse(text.replace("cmpi eq", "cmpi ne"))).status
        == "different"
    )


def test_lowered_all_slice_preserves_values():
    text = """shard.grid @g(shape = 2x?x2)
    func.func @f(%x: tensor<?x?xi8>) -> tensor<?x?xi8> {
      %r = shard.all_slice %x on @g grid_axes = [2, 1] slice_axis = 1 : tensor<?x?xi8> -> tensor<?x?xi8>
      return %r : tensor<?x?xi8>
    }"""
    module = assert_preserves_values(
        text, "test-grid-all-slice-op-lowering", inputs=[np.arange(24).reshape(2, 12)]
    )
    assert "all_slice" not in str(module)


def test_dynamic_grid_does_not_split_inside_collapsed_dimension():
    """Three devices divide the 12 elements, but not the 4 rows."""
    text = """mesh.mesh @m(shape = 2x?)
    func.func @f(%x: tensor<4x3xi32>) -> tensor<12xi32> {
      %a = tensor.collapse_shape %x [[0, 1]] : tensor<4x3xi32> into tensor<12xi32>
      %r = mesh.shard %a to <@m, [[1]]> : tensor<12xi32>
      return %r : tensor<12xi32>
    }"""
    assert_partition_preserves_values(text, run_propagation=True)


@pytest.mark.parametrize("size", ["5", "?"])
def test_uneven_shards_preserve_values(size):
    text = """shard.grid @g(shape = 2)
    func.func @f(%x: TYPE) -> TYPE {
      %s = shard.sharding @g split_axes = [[0]] sharded_dims_offsets = [0, 3, 5] : !shard.sharding
      %a = shard.shard %x to %s : TYPE
      %b = arith.muli %a, %a : TYPE
      %r = shard.shard %b to %s : TYPE
      return %r : TYPE
    }"""
    assert_preserves_values(
        text.replace("TYPE", format_tensor_type([size])), "shard-partition", inputs=[[1, 2, 3, 4, 5]]
    )
