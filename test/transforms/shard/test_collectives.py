"""The results of each collective on a 2x3 grid, and `pyopt-run --per-device`."""

import numpy as np
import pytest
from click.testing import CliRunner
from support.modules import format_tensor_type
from support.sharding import run_partitioning, run_per_device

from pyopt import execute
from pyopt.cli.run import main

X = np.arange(36).reshape(2, 3, 6)
BUFFERIZE = "one-shot-bufferize{bufferize-function-boundaries},buffer-deallocation-pipeline"


def build_collective_program(op, result):
    type_signature = f"{'(tensor<6xi32>)' if 'root' in op else 'tensor<6xi32>'} -> {result}"
    name, _, attributes = op.partition(" ")
    return f"""shard.grid @g(shape = 2x3)
    func.func @f(%x: tensor<6xi32>) -> {result} {{
      %r = shard.{name} %x on @g {attributes} : {type_signature}
      return %r : {result}
    }}"""


@pytest.mark.parametrize(
    ("op", "get_expected"),
    [
        ("all_gather grid_axes = [1, 0] gather_axis = 0", lambda i, j: X.transpose(1, 0, 2).ravel()),
        ("all_reduce grid_axes = [1]", lambda i, j: X[i].sum(0)),
        ("all_reduce grid_axes = [0] reduction = product", lambda i, j: X[0, j] * X[1, j]),
        ("all_reduce grid_axes = [0] reduction = bitwise_xor", lambda i, j: X[0, j] ^ X[1, j]),
        ("all_reduce grid_axes = [0, 1] reduction = min", lambda i, j: X[0, 0]),
        ("all_slice grid_axes = [1, 0] slice_axis = 0", lambda i, j: X[i, j, [2 * j + i]]),
        (
            "all_to_all grid_axes = [1] split_axis = 0 concat_axis = 0",
            lambda i, j: X[i, :, 2 * j : 2 * j + 2].ravel(),
        ),
        ("reduce_scatter grid_axes = [0] scatter_axis = 0", lambda i, j: X[:, j, 3 * i : 3 * i + 3].sum(0)),
        ("broadcast grid_axes = [1] root = [2]", lambda i, j: X[i, 2]),
        ("scatter grid_axes = [1] scatter_axis = 0 root = [1]", lambda i, j: X[i, 1, 2 * j : 2 * j + 2]),
        ("shift grid_axes = [1] shift_axis = 1 offset = 1 rotate", lambda i, j: X[i, j - 1]),
    ],
)
def test_collective_results_match_numpy(op, get_expected):
    expected = np.array([[get_expected(i, j) for j in range(3)] for i in range(2)])
    text = build_collective_program(op, format_tensor_type(expected.shape[2:]))
    assert np.array_equal(run_per_device(text, X)[0], expected)
    assert np.array_equal(run_per_device(run_partitioning(text, BUFFERIZE), X)[0], expected)
    assert np.array_equal(run_per_device(text, X, is_native=True)[0], expected)


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)
    np.save("one.npy", X[0, 0])

    def invoke_command(text, arguments):
        (tmp_path / "f.mlir").write_text(text)
        return CliRunner().invoke(main, ["f.mlir", *arguments.split()])

    return invoke_command


@pytest.mark.parametrize(
    ("op", "get_expected"),
    [
        ("gather grid_axes = [0] gather_axis = 0 root = [1]", lambda i, j: X[:, j].ravel() * i),
        ("reduce grid_axes = [1] reduction = max root = [0]", lambda i, j: X[i, 2] * (j == 0)),
        ("shift grid_axes = [1] shift_axis = 1 offset = -2", lambda i, j: X[i, 2] * (j == 0)),
    ],
)
def test_undefined_device_results_are_reported(op, get_expected, run_command):
    expected = np.array([[get_expected(i, j) for j in range(3)] for i in range(2)])
    result = run_command(
        build_collective_program(op, format_tensor_type(expected.shape[2:])),
        "--per-device --input x.npy --output y.npy",
    )
    assert "has undefined elements" in result.stderr
    assert np.array_equal(np.load("y.npy"), expected)


@pytest.mark.parametrize(
    ("grid", "arguments", "message"),
    [
        ("2x3", "--input one.npy", "use pyopt-run --per-device"),
        ("2x3", "--per-device --input one.npy", "to have rank 3, but got 1"),
        ("2x3", "--mpi", "--mpi requires --per-device"),
        ("64x64", "--per-device", "past the limit of 1024"),
    ],
)
def test_invalid_per_device_arguments_are_rejected(grid, arguments, message, run_command):
    result = run_command(
        build_collective_program("all_reduce grid_axes = [1]", "tensor<6xi32>").replace("2x3", grid),
        arguments,
    )
    assert result.exit_code == 1
    assert message in result.stderr


@pytest.mark.parametrize("is_native", [False, True])
def test_dynamic_grid_has_shape_of_inputs(is_native):
    text = build_collective_program("all_reduce grid_axes = [0]", "tensor<6xi32>").replace("2x3", "?")
    assert run_per_device(text, X[0], is_native=is_native)[0].tolist() == [X[0].sum(0).tolist()] * 3


@pytest.mark.parametrize("is_native", [False, True])
def test_update_halo_copies_from_neighbors(is_native):
    text = """shard.grid @g(shape = 3)
    func.func @f(%x: tensor<6xi32>) -> (tensor<6xi32>, index, index) {
      %r = shard.update_halo %x on @g split_axes = [[0]] halo_sizes = [1, 2] : tensor<6xi32>
      %me = shard.process_linear_index on @g : index
      %down, %up = shard.neighbors_linear_indices on @g[%me] split_axes = [0] : index, index
      return %r, %down, %up : tensor<6xi32>, index, index
    }"""
    rows = [[0, 1, 2, 3, 7, 8], [3, 7, 8, 9, 13, 14], [9, 13, 14, 15, 16, 17]]
    assert [result.tolist() for result in run_per_device(text, X[0], is_native=is_native)] == [
        rows,
        [-1, 0, 1],
        [1, 2, -1],
    ]


@pytest.mark.parametrize("is_native", [False, True])
def test_recv_without_send_is_undefined_behavior(is_native):
    text = """shard.grid @g(shape = 3)
    func.func @f(%x: tensor<6xi32>) -> tensor<6xi32> {
      %r = shard.recv %x on @g grid_axes = [0] source = [1] : (tensor<6xi32>) -> tensor<6xi32>
      return %r : tensor<6xi32>
    }"""
    with pytest.raises(execute.UndefinedBehavior, match="no device sends"):
        run_per_device(text, X[0], is_native=is_native)


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_partition_flag_takes_global_arrays_of_dynamic_shape(backend, run_command):
    text = """mesh.mesh @m(shape = 2x3)
    func.func @f(%x: tensor<?x?x?xi32>) -> tensor<?x?x?xi32> {
      %a = mesh.shard %x to <@m, [[0], [1]]> : tensor<?x?x?xi32>
      %square = arith.muli %a, %a : tensor<?x?x?xi32>
      %r = mesh.shard %square to <@m, [[], [], [1]]> : tensor<?x?x?xi32>
      return %r : tensor<?x?x?xi32>
    }"""
    result = run_command(text, f"--partition --backend={backend} --input x.npy --output y.npy")
    assert (result.exit_code, result.stderr) == (0, "")
    assert np.array_equal(np.load("y.npy"), X * X)
