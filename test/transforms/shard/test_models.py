"""A perceptron and an attention block, with only arguments and results annotated, match NumPy per device."""

import os
import shutil
import subprocess
import sysconfig
from random import Random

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

import pyopt
from pyopt.execute.devices import COLLECTIVE_MISMATCH, MISSING_SENDER

PIPELINE = "builtin.module(func.func(sharding-propagation,mesh-spmdization))"


def build_matmul(name, op, a, b, shapes):
    left, right, result = [format_tensor_type(shape, "f32") for shape in shapes]
    return f"""%{name}_empty = tensor.empty() : {result}
      %{name}_zeros = linalg.fill ins(%zero : f32) outs(%{name}_empty : {result}) -> {result}
      %{name} = linalg.{op} ins(%{a}, %{b} : {left}, {right}) outs(%{name}_zeros : {result}) -> {result}"""


class Perceptron:
    shapes = ((6, 12), (12, 18), (18,), (18, 6))
    result = (6, 6)
    body = f"""{build_matmul("h", "matmul", "a0", "a1", [(6, 12), (12, 18), (6, 18)])}
      %bias = linalg.broadcast ins(%a2 : tensor<18xf32>) outs(%h_empty : tensor<6x18xf32>) dimensions = [0]
      %sum = arith.addf %h, %bias : tensor<6x18xf32>
      %floor = arith.constant dense<0.0> : tensor<6x18xf32>
      %relu = arith.maximumf %sum, %floor : tensor<6x18xf32>
      {build_matmul("out", "matmul", "relu", "a3", [(6, 18), (18, 6), (6, 6)])}"""

    @staticmethod
    def compute_reference(x, w1, bias, w2):
        return np.maximum(x @ w1 + bias, 0) @ w2


def build_head_projection(name, weights):
    """Return ops that project 6 tokens with `weights` to 2 heads of width 6."""
    return f"""{build_matmul(f"{name}_flat", "matmul", "a0", weights, [(6, 12), (12, 12), (6, 12)])}
      %{name}_split = tensor.expand_shape %{name}_flat [[0], [1, 2]] output_shape [6, 2, 6]
        : tensor<6x12xf32> into tensor<6x2x6xf32>
      %{name} = linalg.transpose ins(%{name}_split : tensor<6x2x6xf32>) outs(%room : tensor<2x6x6xf32>)
        permutation = {[1, 2, 0] if name == "k" else [1, 0, 2]}"""


class Attention:
    shapes = ((6, 12), *[(12, 12)] * 4)
    result = (6, 12)
    body = f"""%room = tensor.empty() : tensor<2x6x6xf32>
      {build_head_projection("q", "a1")} {build_head_projection("k", "a2")} {build_head_projection("v", "a3")}
      {build_matmul("scores", "batch_matmul", "q", "k", [(2, 6, 6)] * 3)}
      %scale = arith.constant dense<0.25> : tensor<2x6x6xf32>
      %scaled = arith.mulf %scores, %scale : tensor<2x6x6xf32>
      %weights = linalg.softmax dimension(2) ins(%scaled : tensor<2x6x6xf32>) outs(%room : tensor<2x6x6xf32>)
        -> tensor<2x6x6xf32>
      {build_matmul("mixed", "batch_matmul", "weights", "v", [(2, 6, 6)] * 3)}
      %tokens_room = tensor.empty() : tensor<6x2x6xf32>
      %tokens = linalg.transpose ins(%mixed : tensor<2x6x6xf32>) outs(%tokens_room : tensor<6x2x6xf32>)
        permutation = [1, 0, 2]
      %joined = tensor.collapse_shape %tokens [[0], [1, 2]] : tensor<6x2x6xf32> into tensor<6x12xf32>
      {build_matmul("out", "matmul", "joined", "a4", [(6, 12), (12, 12), (6, 12)])}"""

    @staticmethod
    def compute_reference(x, wq, wk, wv, wo):
        q, k, v = [(x @ w).reshape(6, 2, 6).transpose(1, 0, 2) for w in (wq, wk, wv)]
        weights = np.exp(q @ k.transpose(0, 2, 1) * 0.25)
        attention_output = weights / weights.sum(2, keepdims=True) @ v
        return attention_output.transpose(1, 0, 2).reshape(6, 12) @ wo


def build_partitioned_model(model, grid, seed):
    """Partition `model` with random shardings. Return the module, its inputs and the expected shards."""
    rng, generator = Random(seed), np.random.default_rng(seed)
    *splits, result_split = [
        rng.choice(enumerate_splits(len(shape), len(grid))) for shape in (*model.shapes, model.result)
    ]
    argument_types, result = (
        [format_tensor_type(shape, "f32") for shape in model.shapes],
        format_tensor_type(model.result, "f32"),
    )
    arguments = ", ".join(f"%x{n}: {value_type}" for n, value_type in enumerate(argument_types))
    annotations = [
        f"%a{n} = mesh.shard %x{n} to {format_sharding(splits[n])} : {value_type}"
        for n, value_type in enumerate(argument_types)
    ]
    text = f"""{format_mesh(grid)}func.func @f({arguments}) -> {result} {{
      {" ".join(annotations)}
      %zero = arith.constant 0.0 : f32
      {model.body}
      %r = mesh.shard %out to {format_sharding(result_split)} {rng.choice(["", "annotate_for_users"])}
        : {result}
      return %r : {result}
    }}"""
    inputs = [generator.uniform(-1, 1, shape).astype(np.float32) for shape in model.shapes]
    sharded_inputs = [
        shard_array(global_array, split_axes, grid) for global_array, split_axes in zip(inputs, splits)
    ]
    return (
        run_partitioning(text, PIPELINE),
        sharded_inputs,
        shard_array(model.compute_reference(*inputs), result_split, grid),
    )


@pytest.mark.parametrize("model", [Perceptron, Attention])
@given(seed=st.integers(0, 2**32))
def test_simulated_devices_match_numpy(model, seed):
    module, inputs, expected = build_partitioned_model(model, (2, 3), seed)
    np.testing.assert_allclose(run_per_device(module, *inputs)[0], expected, atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_native_devices_match_numpy(seed):
    module, inputs, expected = build_partitioned_model(Perceptron, (2, 3), seed)
    np.testing.assert_allclose(run_per_device(module, *inputs, is_native=True)[0], expected, atol=1e-4)


@pytest.fixture
def mpiexec(tmp_path):
    search_path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    launcher_path, command = [shutil.which(name, path=search_path) for name in ("mpiexec", "pyopt-run")]
    if launcher_path is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("mpiexec is not installed")

    def run_mpi_job(rank_count, text, inputs, *flags):
        (tmp_path / "f.mlir").write_text(text)
        for index, array in enumerate(inputs):
            np.save(tmp_path / f"{index}.npy", array)
        command_line = [
            launcher_path,
            "-n",
            str(rank_count),
            command,
            "f.mlir",
            "--per-device",
            "--mpi",
            *flags,
        ]
        command_line += [f"--input={index}.npy" for index in range(len(inputs))]
        return subprocess.run(command_line, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    return run_mpi_job


@pytest.mark.parametrize(("model", "backend"), [(Perceptron, "numpy"), (Attention, "native")])
def test_mpi_results_match_numpy(model, backend, mpiexec, tmp_path):
    module, inputs, expected = build_partitioned_model(model, (2, 2) if model is Attention else (3,), seed=3)
    process = mpiexec(
        np.prod(expected.shape[:-2]),
        pyopt.to_text(module),
        inputs,
        "--output=result.npy",
        f"--backend={backend}",
    )
    assert (process.returncode, process.stderr) == (0, "")
    np.testing.assert_allclose(np.load(tmp_path / "result.npy"), expected, atol=1e-4)


MESSAGES = """shard.grid @g(shape = 2)
func.func @f(%x: tensor<1xi32>, %root: index) -> tensor<1xi32> {
  %me = shard.process_linear_index on @g : index
  %c1 = arith.constant 1 : index
  %other = arith.subi %c1, %me : index
  %0 = shard.send %x on @g grid_axes = [0] destination = [%other] : (tensor<1xi32>, index) -> tensor<1xi32>
  %1 = shard.recv %x on @g grid_axes = [0] : (tensor<1xi32>) -> tensor<1xi32>
  %2 = shard.broadcast %1 on @g grid_axes = [0] root = [%root] : (tensor<1xi32>, index) -> tensor<1xi32>
  return %2 : tensor<1xi32>
}"""


def test_send_and_recv_under_mpi(mpiexec):
    process = mpiexec(2, MESSAGES, [[[5], [7]], [0, 0]])
    assert process.stdout.split() == ["result", "#0:", "tensor<1xi32>", "[[7],", "[7]]"]


def test_failing_rank_aborts_job(mpiexec):
    process = mpiexec(2, MESSAGES, [[[5], [7]], [0, 9]])
    assert process.returncode != 0
    assert "f.mlir:8:8: error: expected an index in" in process.stderr and "but got 9" in process.stderr


MISMATCHED_COLLECTIVES = """shard.grid @g(shape = 2)
func.func @main() -> tensor<1xf32> {
  %me = shard.process_linear_index on @g : index
  %c0 = arith.constant 0 : index
  %first = arith.cmpi eq, %me, %c0 : index
  %t = arith.constant dense<3.0> : tensor<1xf32>
  %r = scf.if %first -> tensor<1xf32> {
    %a = shard.all_reduce %t on @g grid_axes = [0] : tensor<1xf32> -> tensor<1xf32>
    scf.yield %a : tensor<1xf32>
  } else {
    %a = shard.all_reduce %t on @g grid_axes = [0] reduction = max : tensor<1xf32> -> tensor<1xf32>
    scf.yield %a : tensor<1xf32>
  }
  return %r : tensor<1xf32>
}"""


SECOND_COLLECTIVE = (
    "shard.all_reduce %t on @g grid_axes = [0] reduction = max : tensor<1xf32> -> tensor<1xf32>"
)


@pytest.mark.parametrize(
    ("replacement", "backend"),
    [
        (SECOND_COLLECTIVE, "numpy"),
        ("math.exp %t : tensor<1xf32>", "native"),
        ("shard.recv %t on @g grid_axes = [0] : (tensor<1xf32>) -> tensor<1xf32>", "numpy"),
    ],
    ids=["other kind", "no collective", "cyclic wait"],
)
def test_mismatched_collectives_are_error_under_mpi(replacement, backend, mpiexec):
    text = MISMATCHED_COLLECTIVES.replace(SECOND_COLLECTIVE, replacement)
    process = mpiexec(2, text, [], f"--backend={backend}")
    assert process.returncode != 0
    assert COLLECTIVE_MISMATCH in process.stderr or MISSING_SENDER in process.stderr
