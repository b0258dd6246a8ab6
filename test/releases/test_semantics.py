"""Ops keep their semantics where a name, a number or a flag has other semantics in an older release."""

import re
import subprocess

import numpy as np
import pytest
from support.tools import TIMEOUT_SECONDS, find_tool, run_mlir_opt

import pyopt
from pyopt import execute

GENERIC_FORM = "--mlir-print-op-generic"
GENERALIZE = "--linalg-generalize-named-ops"
OP_OF_RELEASE = {
    16: "func.func @old(%x: f32) {\n%0 = arith.maxf %x, %x : f32\nreturn }",
    19: "func.func @old(%m: memref<f32>) {\n%0 = bufferization.to_tensor %m : memref<f32>\nreturn }",
}
ATOMIC_KINDS = ["addf", "addi", "andi", "assign", "maximumf", "maxs", "maxu", "minimumf", "mins", "minu"]
ATOMIC_KINDS += ["mulf", "muli", "ori"]


def create_atomic_function(kinds):
    lines = []
    for kind in kinds:
        scalar = "f32" if kind.endswith("f") else "i32"
        signature = f"({scalar}, memref<{scalar}>) -> {scalar}"
        lines.append(f"%{kind} = memref.atomic_rmw {kind} %{scalar}, %m{scalar}[] : {signature}\n")
    arguments = "%f32: f32, %i32: i32, %mf32: memref<f32>, %mi32: memref<i32>"
    return f"func.func @f({arguments}) {{\n{''.join(lines)}return }}"


def get_atomic_kinds(text):
    return re.findall(r"atomic_rmw (\w+)", text)


def get_legacy_kinds(release):
    return [kind.replace("imum", "") if release == 16 else kind for kind in ATOMIC_KINDS]


def convert_to_bytecode(text, release):
    command = [find_tool("mlir-opt", release), "--emit-bytecode"]
    return subprocess.run(
        command, input=text.encode(), capture_output=True, check=True, timeout=TIMEOUT_SECONDS
    ).stdout


@pytest.mark.parametrize("generic", [False, True])
@pytest.mark.parametrize("release", [16, 19])
def test_downgrade_keeps_atomic_kinds(release, generic):
    text = pyopt.to_text(pyopt.parse(create_atomic_function(ATOMIC_KINDS)), release=release, generic=generic)
    assert get_atomic_kinds(run_mlir_opt(text, release=release)) == get_legacy_kinds(release)


@pytest.mark.parametrize("form", ["custom", "generic", "bytecode"])
@pytest.mark.parametrize("release", [16, 19])
def test_upgrade_keeps_atomic_kinds(release, form):
    text = create_atomic_function(get_legacy_kinds(release))
    if form == "generic":
        text = run_mlir_opt(text, GENERIC_FORM, release=release)
    # Only another op tells the generic form of release 19 from that of release 22.
    source = convert_to_bytecode(text, release) if form == "bytecode" else text + OP_OF_RELEASE[19]
    assert get_atomic_kinds(pyopt.to_text(pyopt.parse(source), release=22)) == ATOMIC_KINDS


@pytest.mark.parametrize(("kind", "release"), [("maxnumf", 16), ("xori", 19)])
def test_missing_atomic_kind_is_error(kind, release):
    with pytest.raises(pyopt.PyoptError, match=f"no reduction '{kind}'"):
        pyopt.to_text(pyopt.parse(create_atomic_function([kind])), release=release)


GROUPED_CONVOLUTION = """!input = tensor<1x2x1x3x3xf32>
!filter = tensor<2x2x1x2x2xf32>
!output = tensor<1x2x2x2x2xf32>
func.func @f(%a: !input, %b: !filter, %c: !output) -> !output {
  %0 = linalg.conv_2d_ngchw_fgchw {strides = dense<1> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
    ins(%a, %b : !input, !filter) outs(%c : !output) -> !output
  return %0 : !output
}"""


@pytest.mark.parametrize("release", [16, 19])
def test_downgrade_keeps_filter_layout_of_grouped_convolution(release):
    module = pyopt.parse(GROUPED_CONVOLUTION)
    generalized_text = run_mlir_opt(pyopt.to_text(module, release=release), GENERALIZE, release=release)
    assert execute.compare(module, pyopt.parse(generalized_text), "f").status == "same"


@pytest.mark.parametrize("form", ["custom", "generic", "bytecode"])
@pytest.mark.parametrize("release", [16, 19])
def test_upgrade_keeps_filter_layout_of_grouped_convolution(release, form):
    source = GROUPED_CONVOLUTION + OP_OF_RELEASE[release]
    if form == "generic":
        source = run_mlir_opt(GROUPED_CONVOLUTION, GENERIC_FORM, release=release)
    elif form == "bytecode":
        source = convert_to_bytecode(GROUPED_CONVOLUTION, release)
    module = pyopt.parse(source)
    expected = pyopt.parse(run_mlir_opt(GROUPED_CONVOLUTION, GENERALIZE, release=release))
    assert execute.compare(expected, module, "f").status == "same"
    assert "conv_2d_ngchw_fgchw" in pyopt.to_text(module)
    assert "conv_2d_ngchw_fgchw" in run_mlir_opt(pyopt.to_text(module, release=release), release=release)


@pytest.mark.parametrize("generic", [False, True])
@pytest.mark.parametrize(
    "op",
    [
        "linalg.max ins(%a, %a : !t, !t)",
        "linalg.elementwise kind=#linalg.elementwise_kind<max_signed> ins(%a, %a : !t, !t)",
        "linalg.pooling_nwc_max {strides = dense<1> : tensor<1xi64>, dilations = dense<1> : tensor<1xi64>}"
        " ins(%a, %window : !t, tensor<1xf32>)",
    ],
)
def test_downgrade_includes_body_of_named_op(op, generic):
    module = pyopt.parse(f"""!t = tensor<1x4x1xf32>
    func.func @f(%a: !t, %window: tensor<1xf32>) -> !t {{
      %0 = {op} outs(%a : !t) -> !t
      return %0 : !t
    }}""")
    text = pyopt.to_text(module, release=16, generic=generic)
    assert "arith.maxf" in run_mlir_opt(text, GENERALIZE, release=16)


def test_dynamic_size_in_group_with_zero_needs_output_shape():
    module = pyopt.parse("""func.func @f(%a: tensor<?xf32>, %n: index) -> tensor<0x?xf32> {
      %0 = tensor.expand_shape %a [[0, 1]] output_shape [0, %n] : tensor<?xf32> into tensor<0x?xf32>
      return %0 : tensor<0x?xf32>
    }""")
    with pytest.raises(pyopt.PyoptError, match="needs an output_shape"):
        pyopt.to_text(module, release=16)


@pytest.mark.parametrize(("input_unsigned", "expected"), [("false", -1), ("true", 255)])
def test_upgrade_keeps_signedness_flag_of_rescale(input_unsigned, expected):
    module = pyopt.parse(f"""func.func @f(%a: tensor<1xi8>) -> tensor<1xi16> {{
      %0 = tosa.rescale %a {{input_zp = 0 : i32, output_zp = 0 : i32, multiplier = array<i32: {2**30}>,
        shift = array<i8: 30>, scale32 = true, double_round = false, per_channel = false,
        input_unsigned = {input_unsigned}}} : (tensor<1xi8>) -> tensor<1xi16>
      return %0 : tensor<1xi16>
    }}""")
    for candidate in (module, pyopt.parse(pyopt.to_text(module))):
        assert execute.run(candidate, "f", np.array([-1], np.int8))[0].tolist() == [expected]
