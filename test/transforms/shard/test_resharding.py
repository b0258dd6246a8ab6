"""Resharding between any two shardings is correct and has minimal communication volume."""

import itertools
import math
import time
from fractions import Fraction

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
    run_per_device,
    shard_array,
)
from support.values import assert_preserves_values

from pyopt.dialects import shard
from pyopt.transforms.shard import planning
from pyopt.transforms.shard.planning import plan_resharding


def build_resharding(grid, tensor_type, source, target_shardings):
    """Return a function that reshards its argument from `source` to each of `target_shardings`."""
    lines = [
        f"%t{target_index} = mesh.shard %s to {target} annotate_for_users : {tensor_type}"
        for target_index, target in enumerate(target_shardings)
    ]
    names, result_types = (
        ", ".join(f"%t{target_index}" for target_index in range(len(lines))),
        ", ".join([tensor_type] * len(lines)),
    )
    body = "\n".join(
        [f"%s = mesh.shard %x to {source} : {tensor_type}", *lines, f"return {names} : {result_types}"]
    )
    return f"{format_mesh(grid)}func.func @f(%x: {tensor_type}) -> ({result_types}) {{\n{body}\n}}"


def compute_min_costs(splits, grid, size):
    """Return the minimal received element count per device between each pair of `splits`.

    Runs Floyd-Warshall over single-axis collectives.
    """
    split_index = {split_axes: split_number for split_number, split_axes in enumerate(splits)}
    distances = np.where(np.eye(len(splits)), 0, np.inf)
    for split_axes, dim in itertools.product(splits, range(len(splits[0]))):
        if split_axes[dim]:
            axis, local_size = (
                split_axes[dim][-1],
                size // math.prod(grid[axis] for axis in sum(split_axes, ())),
            )
            gathered_split = tuple(
                axes[:-1] if index == dim else axes for index, axes in enumerate(split_axes)
            )
            distances[split_index[split_axes], split_index[gathered_split]] = local_size * (grid[axis] - 1)
            distances[split_index[gathered_split], split_index[split_axes]] = 0
            for other_dim in set(range(len(split_axes))) - {dim}:
                moved_split = tuple(
                    (*axes, axis) if index == other_dim else axes for index, axes in enumerate(gathered_split)
                )
                distances[split_index[split_axes], split_index[moved_split]] = (
                    local_size - local_size // grid[axis]
                )
    for intermediate_index in range(len(splits)):
        distances = np.minimum(
            distances, distances[:, [intermediate_index]] + distances[[intermediate_index]]
        )
    return distances


def count_received_elements(value, grid):
    """Return the number of elements that each device receives in the collectives that produce `value`."""
    if (op := value.op) is None:
        return 0
    device_count = math.prod(grid[axis] for axis in op.grid_axes)
    cost_factors = {
        shard.AllSliceOp: 0,
        shard.AllGatherOp: device_count - 1,
        shard.AllToAllOp: Fraction(device_count - 1, device_count),
    }
    return op.input.type.element_count * cost_factors[type(op)] + count_received_elements(op.input, grid)


@pytest.mark.parametrize(
    ("grid", "shape", "pair_count"), [((2, 3, 2), (12, 12), 2401), ((2, 3), (6, 6, 6), 361)]
)
def test_all_sharding_pairs_are_correct_and_minimal(grid, shape, pair_count):
    splits, global_array = enumerate_splits(len(shape), len(grid)), np.arange(math.prod(shape)).reshape(shape)
    assert len(splits) ** 2 == pair_count
    expected = [shard_array(global_array, split_axes, grid) for split_axes in splits]
    for source, source_shards, bounds in zip(
        splits, expected, compute_min_costs(splits, grid, global_array.size)
    ):
        module = run_partitioning(
            build_resharding(
                grid, format_tensor_type(shape), format_sharding(source), map(format_sharding, splits)
            )
        )
        return_operands = module.body.entry.last.body.entry.terminator.operands
        results = run_per_device(module, source_shards)
        for target, result, expected_shards, value, bound in zip(
            splits, results, expected, return_operands, bounds, strict=True
        ):
            assert np.array_equal(result, expected_shards), (source, target)
            assert count_received_elements(value, grid) <= bound, (source, target)


@st.composite
def shardings(draw):
    split_axes = draw(st.sampled_from(enumerate_splits(2, 3)))
    partial_axes = [axis for axis in range(3) if axis not in sum(split_axes, ()) and draw(st.booleans())]
    reduction_kind = draw(st.sampled_from(["sum", "sum", "max", "product", "bitwise_xor"]))
    return format_sharding(split_axes, f"{reduction_kind}{partial_axes}" if partial_axes else "")


@given(
    shardings(),
    shardings(),
    st.sampled_from([(2, 3, 2), (2, "?", 2)]),
    st.sampled_from([(12, 12), ("?", 12)]),
    st.sampled_from(["mesh-spmdization", "test-mesh-resharding-spmdization"]),
)
def test_partial_and_dynamic_resharding_preserves_values(source, target, grid, shape, name):
    assert_preserves_values(build_resharding(grid, format_tensor_type(shape), source, [target]), name)


def test_intermediate_shardings_divide_shape():
    """Only the first dimension can take the axis of size 3."""
    grid, global_array = (2, 3), np.arange(24).reshape(6, 4)
    module = run_partitioning(
        build_resharding(
            grid,
            format_tensor_type(global_array.shape),
            format_sharding([[0, 1]]),
            [format_sharding([[1, 0]])],
        )
    )
    (result,) = run_per_device(module, shard_array(global_array, [[0, 1]], grid))
    assert np.array_equal(result, shard_array(global_array, [[1, 0]], grid))


def test_planning_is_quick_for_rank_5_on_four_axes():
    splits, start_time = enumerate_splits(5, 4), time.process_time()
    for source, target in zip(splits[::389], splits[::-397]):
        plan_resharding(
            (2, 3, 2, 4),
            (48,) * 5,
            shard.Sharding.from_axes("m", source),
            shard.Sharding.from_axes("m", target),
        )
    assert time.process_time() - start_time < 3


def test_plan_falls_back_to_gather_and_slice_over_limit(monkeypatch):
    monkeypatch.setattr(planning, "MAX_RESHARDING_STATES", 1)
    text = build_resharding(
        (2, 2, 2),
        format_tensor_type((8, 16)),
        format_sharding([[0], [1]], "sum[2]"),
        [format_sharding([[1], [0]])],
    )
    names = [op.name for op in assert_preserves_values(text, "mesh-spmdization").walk()[3:-1]]
    assert names == ["shard.all_reduce", *["shard.all_gather"] * 2, *["shard.all_slice"] * 2]


IRREGULAR = [
    "[[]]",
    "[[1], [0]]",
    "[[0], [1]] halo_sizes = [1, 2, 2, 0]",
    "[[], [1, 0]] halo_sizes = [1, 1]",
    "[[1]] partial = sum[0] sharded_dims_offsets = [0, 1, 1, 6]",
    "[[0], [1]] sharded_dims_offsets = [0, 4, 6, 0, 5, 9, 12]",
]


@pytest.mark.parametrize("source", IRREGULAR)
def test_halos_and_uneven_shards_preserve_values(source):
    tensor_type = format_tensor_type((6, 12))
    functions = [
        f"""func.func @f{target_index}(%x: {tensor_type}) -> {tensor_type} {{
          %s = shard.sharding @m split_axes = {source} : !shard.sharding
          %t = shard.sharding @m split_axes = {target} : !shard.sharding
          %a = shard.shard %x to %s : {tensor_type}
          %b = shard.shard %a to %t annotate_for_users : {tensor_type}
          return %b : {tensor_type}
        }}"""
        for target_index, target in enumerate(IRREGULAR)
    ]
    assert_preserves_values(
        "\n".join([format_mesh((2, 3)), *functions]), "shard-partition", inputs=[np.arange(72).reshape(6, 12)]
    )
