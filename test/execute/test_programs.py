"""Compares the results of complete programs with those of mlir-runner."""

import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from support.tools import run_mlir_opt, run_with_mlir_lowering
from support.values import run_text

import pyopt
from pyopt import execute
from pyopt.cli.run import main
from pyopt.execute.devices import run_on_devices
from pyopt.execute.machine import Settings
from pyopt.execute.programs import find_function
from pyopt.execute.values import make_index_array

PROGRAMS = sorted((Path(__file__).parent / "Inputs").glob("*.mlir"))
PREPARATIONS = {"vectors": ["--lower-vector-mask", "--lower-vector-multi-reduction"]}


def strip_addresses(text):
    return re.sub(r"0x[0-9a-f]+|\s", "", text)


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_printed_values_agree_with_mlir_runner(path, capsys):
    text = path.read_text()
    expected = run_with_mlir_lowering(text, before=PREPARATIONS.get(path.stem, ()))
    bufferized_text = run_mlir_opt(text, "--one-shot-bufferize=bufferize-function-boundaries")
    lowering_flags = ["--convert-linalg-to-loops", "--convert-vector-to-scf", "--convert-scf-to-cf"]
    lowering_flags.append("--mlir-print-op-generic")
    for module_text in (
        text,
        bufferized_text,
        run_mlir_opt(bufferized_text, *PREPARATIONS.get(path.stem, ()), *lowering_flags),
    ):
        execute.run(pyopt.parse(module_text))
        assert strip_addresses(capsys.readouterr().out) == strip_addresses(expected) != ""


def test_pack_and_unpack():
    text = """func.func @f(%a: tensor<3x2xi8>, %pad: i8) -> (tensor<2x2x2xi8>, tensor<3x2xi8>) {
      %e = tensor.empty() : tensor<2x2x2xi8>
      %p = linalg.pack %a padding_value(%pad : i8) outer_dims_perm = [1, 0] inner_dims_pos = [0]
          inner_tiles = [2] into %e : tensor<3x2xi8> -> tensor<2x2x2xi8>
      %u = linalg.unpack %p outer_dims_perm = [1, 0] inner_dims_pos = [0] inner_tiles = [2] into %a
          : tensor<2x2x2xi8> -> tensor<3x2xi8>
      return %p, %u : tensor<2x2x2xi8>, tensor<3x2xi8>
    }"""
    unpacked_matrix = [[1, 2], [3, 4], [5, 6]]
    assert run_text(text, unpacked_matrix, 9) == [[[[1, 3], [5, 9]], [[2, 4], [6, 9]]], unpacked_matrix]


def test_gather_and_scatter():
    text = """func.func @f(%a: tensor<3x2xi8>, %from: tensor<2x1xi32>, %to: tensor<2x1xi32>)
        -> tensor<3x2xi8> {
      %g = tensor.gather %a[%from] gather_dims([0]) : (tensor<3x2xi8>, tensor<2x1xi32>) -> tensor<2x1x2xi8>
      %s = tensor.scatter %g into %a[%to] scatter_dims([0]) unique
          : (tensor<2x1x2xi8>, tensor<3x2xi8>, tensor<2x1xi32>) -> tensor<3x2xi8>
      return %s : tensor<3x2xi8>
    }"""
    assert run_text(text, [[1, 2], [3, 4], [5, 6]], [[2], [0]], [[0], [1]]) == [[[5, 6], [1, 2], [5, 6]]]


def test_updates_in_place_preserve_older_tensors():
    text = """func.func @f(%t: tensor<3xindex>) -> (tensor<3xindex>, tensor<3xindex>, tensor<2xindex>) {
      %c0 = arith.constant 0 : index
      %c7 = arith.constant 7 : index
      %first = tensor.insert %c7 into %t[%c0] : tensor<3xindex>
      %head = tensor.extract_slice %first[0] [2] [1] : tensor<3xindex> to tensor<2xindex>
      %r:2 = affine.for %i = 0 to 3 iter_args(%now = %first, %old = %t)
          -> (tensor<3xindex>, tensor<3xindex>) {
        %next = tensor.insert %i into %now[%i] : tensor<3xindex>
        affine.yield %next, %now : tensor<3xindex>, tensor<3xindex>
      }
      return %r#0, %r#1, %head : tensor<3xindex>, tensor<3xindex>, tensor<2xindex>
    }"""
    assert run_text(text, [9, 9, 9]) == [[0, 1, 2], [0, 1, 9], [7, 9]]


def test_threads_write_disjoint_views_of_one_byte_buffer():
    text = """func.func @f(%x: i16) -> memref<4xi8> {
      %bytes = memref.alloc() : memref<4xi8>
      scf.forall (%i) in (2) {
        %shift = affine.apply affine_map<(i) -> (i * 2)>(%i)
        %view = memref.view %bytes[%shift][] : memref<4xi8> to memref<i16>
        memref.store %x, %view[] : memref<i16>
      }
      return %bytes : memref<4xi8>
    }"""
    assert run_text(text, 0x0102) == [[2, 1, 2, 1]]
    with pytest.raises(execute.UndefinedBehavior, match="write the same element"):
        run_text(text.replace("i * 2", "0"), 0x0102)


def test_degenerate_ops_run(capsys):
    text = """func.func @f(%a: i0) -> i0 {
      linalg.generic {indexing_maps = [], iterator_types = []} {
        vector.print str "once"
        linalg.yield
      }
      %r = arith.addi %a, %a overflow<nsw> : i0
      return %r : i0
    }"""
    assert run_text(text, 0) == [0]
    assert capsys.readouterr().out == "once"


@pytest.mark.parametrize(("name", "element_type"), [("index_cast", "index"), ("bitcast", "f32")])
def test_arith_cast_of_a_memref_is_unsupported(name, element_type):
    text = f"""func.func @f(%m: memref<1xi32>) {{
      %r = arith.{name} %m : memref<1xi32> to memref<1x{element_type}>
      return
    }}"""
    with pytest.raises(execute.UnsupportedOpError, match=f"cannot run 'arith.{name}' on a memref"):
        run_text(text, [1])


@pytest.mark.parametrize(
    ("op", "value", "message"),
    [
        ("truncf %x : f16", np.nan, "a NaN that the float type cannot hold"),
        ("scaling_truncf %x, %x fastmath<ninf> : f16, f16", 65504, "violates 'ninf'"),
    ],
)
def test_truncation_to_a_finite_float_type_may_be_poison(op, value, message):
    text = f"func.func @f(%x: f16) -> f4E2M1FN {{ %r = arith.{op} to f4E2M1FN return %r : f4E2M1FN }}"
    assert run_text(text, 1) == [1]
    with pytest.raises(execute.UndefinedBehavior, match=message):
        run_text(text, value)


def test_vector_load_needs_its_row_in_bounds():
    text = """func.func @f(%m: memref<2x2xi8>, %row: index, %column: index) {
      %v = vector.load %m[%row, %column] : memref<2x2xi8>, vector<2xi8>
      return
    }"""
    assert run_text(text, np.zeros((2, 2), int), 1, 2) == []
    with pytest.raises(execute.UndefinedBehavior, match="index -1 is out of bounds: dimension 0"):
        run_text(text, np.zeros((2, 2), int), -1, 2)


@execute.executes("test.sum_over_devices")
def _sum_over_devices(machine, op):
    messages = machine.device.exchange(op, range(3), [machine[op.operands[0]]] * 3)
    return make_index_array(sum(int(message.data) for message in messages))


def test_devices_synchronize_at_collectives():
    text = """func.func @f(%x: index) -> index {
      %c0 = arith.constant 0 : index
      %takes_part = arith.cmpi ne, %x, %c0 : index
      %r = scf.if %takes_part -> index {
        %sum = "test.sum_over_devices"(%x) : (index) -> index
        scf.yield %sum : index
      } else {
        scf.yield %x : index
      }
      return %r : index
    }"""
    function = find_function(pyopt.parse(text, allow_unregistered=True), "f")

    def on_devices(*numbers):
        arguments = [[make_index_array(input_value)] for input_value in numbers]
        results = run_on_devices(execute.Machine(Settings()), function, (3,), arguments)
        return [int(result.data) for (result,) in results]

    assert on_devices(1, 2, 4) == [7, 7, 7]
    with pytest.raises(execute.UndefinedBehavior, match="not all devices reach"):
        on_devices(1, 0, 4)


DOUBLE = """func.func @double(%a: tensor<?xi16>) -> tensor<?xi16> {
  %r = arith.addi %a, %a : tensor<?xi16>
  return %r : tensor<?xi16>
}"""


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.mlir").write_text(DOUBLE)
    Path("b.mlir").write_text(DOUBLE.replace("addi", "muli"))
    np.save("x.npy", [2, 20000, 5])
    np.save("float.npy", [0.5])
    np.save("matrix.npy", [[1]])
    return lambda line: CliRunner().invoke(main, line.split())


def test_files_in_and_out(command):
    assert command("a.mlir --entry=double --input=x.npy --output=y.npy").exit_code == 0
    assert np.load("y.npy").tolist() == [4, -25536, 10]
    assert command("a.mlir --input=x.npy").output == "result #0: tensor<?xi16>\n[4, -25536, 10]\n"


def test_generated_inputs_follow_the_seed(command):
    assert command("a.mlir --seed=1").output == command("a.mlir --seed=1").output != command("a.mlir").output


def test_compare_shows_where_and_by_how_much(command):
    assert command("a.mlir --compare=a.mlir").exit_code == 0
    run_result = command("a.mlir --compare=b.mlir --input=x.npy")
    assert run_result.exit_code == 1
    assert (
        "result #0 at [1] is -31744 instead of -25536; 2 of 3 elements differ, by up to 6208"
        in run_result.output
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--input=none.npy", "cannot read 'none.npy'"),
        ("--input=a.mlir", "is not a .npy file"),
        ("--input=float.npy", "holds float64, which does not convert to i16"),
        ("--input=matrix.npy", "expected argument #0 to have rank 1, but got 2"),
        ("--input=x.npy --input=x.npy", "takes 1 argument, but got 2"),
        ("--output=y.npy --output=z.npy", "has 1 result, but got 2"),
    ],
)
def test_bad_inputs_are_errors(command, flags, message):
    run_result = command(f"a.mlir {flags}")
    assert run_result.exit_code == 1 and message in run_result.output


@pytest.mark.parametrize(("inclusive", "expected"), [("true", [1, 3, 6]), ("false", [10, 11, 13])])
def test_scan(inclusive, expected):
    text = f"""func.func @f(%v: vector<3xi8>, %start: vector<i8>) -> vector<3xi8> {{
      %r:2 = vector.scan <add>, %v, %start {{inclusive = {inclusive}, reduction_dim = 0}}
          : vector<3xi8>, vector<i8>
      return %r#0 : vector<3xi8>
    }}"""
    assert run_text(text, [1, 2, 3], 10) == [expected]


def test_sizes_are_inferred_for_a_pack():
    text = """func.func @f(%a: tensor<?x?xi8>, %into: tensor<5x?x8xi8>) -> tensor<5x?x8xi8> {
      %p = linalg.pack %a inner_dims_pos = [0] inner_tiles = [8] into %into
          : tensor<?x?xi8> -> tensor<5x?x8xi8>
      return %p : tensor<5x?x8xi8>
    }"""
    unpacked_input, packed_input = execute.make_inputs(pyopt.parse(text))
    assert unpacked_input.shape == (40, packed_input.shape[1])
