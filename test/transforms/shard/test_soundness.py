"""Regression tests for the cases in Inputs/, which mlir-opt miscompiles, crashes on or rejects."""

from pathlib import Path

import numpy as np
import pytest
from support.sharding import run_partitioning, run_per_device, shard_array

import pyopt

ROWS, COLUMNS, REPLICATED = [[0]], [[], [0]], []
SQUARE = np.arange(16).reshape(4, 4)


def read_case(name):
    return (Path(__file__).parent / "Inputs" / f"{name}.mlir").read_text()


def run_case(name, grid, *arguments):
    """Partition case `name` and run it on `grid`. Each of `arguments` is a global array and its split."""
    return run_per_device(
        run_partitioning(read_case(name)),
        *[shard_array(global_array, split_axes, grid) for global_array, split_axes in arguments],
    )


@pytest.mark.parametrize(
    ("name", "row", "inits", "expected"),
    [
        ("spmd_andi", [7, 7, 3, 3], [-1], [3]),
        ("spmd_maxnumf", [1.0, 2.0, 3.0, 4.0], [0.0], [4.0]),
        ("spmd_maxnumf", [1.0, 2.0, np.nan, np.nan], [np.nan], [2.0]),
        ("spmd_maxui", [1, 2, 3, -1], [0], [-1]),
        ("spmd_select_max", [1, 2, 3, 4], [0], [4]),
        ("spmd_subf", [1.0, 2.0, 3.0, 4.0], [0.0], [-10.0]),
        ("spmd_subf", [1.0, 2.0, 3.0, 4.0], [100.0], [90.0]),
        ("spmd_two_results", [1, 2, 3, 4], [0, 0], [10, 4]),
    ],
)
def test_sharded_reductions_return_expected_values(name, row, inits, expected):
    results = run_case(name, (2,), ([row], COLUMNS), *[([init], REPLICATED) for init in inits])
    assert [result.tolist() for result in results] == [[[expected_value]] * 2 for expected_value in expected]


def test_linalg_index_includes_shard_offset():
    (result,) = run_case("spmd_index", (2,), ([0] * 4, ROWS), ([0] * 4, ROWS))
    assert result.tolist() == [[0, 1], [2, 3]]


def test_mismatched_operands_are_resharded():
    (result,) = run_case(
        "spmd_operand_mismatch", (2, 2), (SQUARE, ROWS), (SQUARE * 100, [[1]]), (SQUARE, ROWS)
    )
    assert np.array_equal(result, shard_array(SQUARE * 101, ROWS, (2, 2)))


def test_argument_without_annotation_is_replicated():
    (result,) = run_case("spmd_unused_argument", (2,), (SQUARE, ROWS), ([1, 2, 3, 4], REPLICATED))
    assert np.array_equal(result, shard_array(SQUARE, ROWS, (2,)))


def test_convolution_splits_along_its_batch():
    assert "all_" not in str(run_partitioning(read_case("spmd_window_batch")))
    rows, zero_matrix = np.arange(12).reshape(2, 6), np.zeros((2, 4), int)
    (result,) = run_case(
        "spmd_window_batch", (2,), (rows, ROWS), ([1, 10, 100], REPLICATED), (zero_matrix, ROWS)
    )
    assert result.tolist() == [[[210, 321, 432, 543]], [[876, 987, 1098, 1209]]]


def test_both_axes_are_gathered():
    global_array = np.arange(24).reshape(4, 6)
    (result,) = run_case("partition_gather_both", (2, 3), (global_array, [[0], [1]]))
    assert result.tolist() == [[global_array.tolist()] * 3] * 2


def test_swapped_axes_swap_blocks():
    blocks = shard_array(SQUARE, [[0], [1]], (2, 2))
    (result,) = run_per_device(run_partitioning(read_case("reshard_swap_axes")), blocks)
    assert np.array_equal(result, blocks.transpose(1, 0, 2, 3))


def test_partial_sum_to_partial_max_replicates_total():
    (result,) = run_per_device(
        run_partitioning(read_case("reshard_partial_sum_to_max")), [SQUARE, SQUARE * 10]
    )
    assert np.array_equal(result, [SQUARE * 11] * 2)


def test_replicated_to_partial_sum_zeroes_other_devices():
    (result,) = run_case("reshard_replicated_to_partial", (2,), (SQUARE, REPLICATED))
    assert np.array_equal(result, [SQUARE, SQUARE * 0])


@pytest.mark.parametrize(
    ("name", "pass_name"),
    [("spmd_uneven", "mesh-spmdization"), ("reshard_uneven", "test-mesh-resharding-spmdization")],
)
def test_uneven_shards_are_rejected_without_ir_change(name, pass_name):
    module = pyopt.parse(read_case(name))
    with pytest.raises(pyopt.PyoptError, match="2 does not divide 5"):
        pyopt.run_pipeline(module, pass_name)
    assert str(module) == str(pyopt.parse(read_case(name)))
