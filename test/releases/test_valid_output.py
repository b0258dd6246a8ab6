"""Output is valid for the release that it is written for, or there is an error."""

import itertools
import subprocess

import pytest
from support.tools import TIMEOUT_SECONDS, find_tool, run_mlir_opt

import pyopt

PARALLEL = """func.func @f(%a: index) {
  "scf.parallel"(%a, %a, %a) ({
  ^bb0(%i: index):
    "TERMINATOR"() : () -> ()
  }) {operand_segment_sizes = array<i32: 1, 1, 1, 0>} : (index, index, index) -> ()
  return
}"""
SUBVIEW = """func.func @f(%m: memref<4x?xf32>) {
  %0 = "memref.subview"(%m) {operand_segment_sizes = array<i32: 1, 0, 0, 0>,
    static_offsets = array<i64: 0, 1>, static_sizes = array<i64: 1, 1>, static_strides = array<i64: 1, 1>}
    : (memref<4x?xf32>) -> memref<1x1xf32, strided<[?, 1], offset: OFFSET>>
  return
}"""

MAP = """func.func @f(%m: memref<4xf32>) {
  "linalg.map"(%m, %m) ({
  ^bb0(ARGUMENTS):
    "linalg.yield"(%x) : (f32) -> ()
  }) : (memref<4xf32>, memref<4xf32>) -> ()
  return
}"""


@pytest.mark.parametrize("generic", [False, True])
@pytest.mark.parametrize(
    ("text", "release"),
    [
        (PARALLEL.replace("TERMINATOR", "scf.reduce"), 22),
        (PARALLEL.replace("TERMINATOR", "scf.yield"), 16),
        (SUBVIEW.replace("OFFSET", "1"), 22),
        (SUBVIEW.replace("OFFSET", "?"), 16),
        (MAP.replace("ARGUMENTS", "%x: f32, %init: f32"), 22),
        (MAP.replace("ARGUMENTS", "%x: f32"), 19),
    ],
)
def test_generic_op_without_properties_keeps_its_release(text, release, generic):
    printed_text = pyopt.to_text(pyopt.parse(text), generic=generic)
    assert run_mlir_opt(printed_text, release=release) == run_mlir_opt(text, release=release)


def assert_rejections_match_mlir_opt(texts, release):
    """Assert that pyopt fails to print exactly those of `texts` that the mlir-opt of `release` rejects."""
    numbered_texts = [text.replace("@f", f"@case{index}_") for index, text in enumerate(texts)]
    accepted = subprocess.run(
        [find_tool("mlir-opt", release), "--split-input-file"],
        input="\n// -----\n".join(numbered_texts),
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    ).stdout
    assert 0 < accepted.count("@case") < len(texts)
    for index, text in enumerate(texts):
        module = pyopt.parse(text)
        if f"@case{index}_" in accepted:
            assert "@f" in pyopt.to_text(module, release=release)
        else:
            with pytest.raises(pyopt.PyoptError, match="cannot be written for the chosen release"):
                pyopt.to_text(module, release=release)


AFFINE_DEFINITIONS = [
    "%v = arith.constant 1 : index",
    "%v = arith.addi %n, %n : index",
    "%v = affine.apply affine_map<()[s0] -> (s0 + 1)>()[%n]",
    "%u = arith.muli %n, %n : index\n%v = affine.apply affine_map<()[s0] -> (s0 + 1)>()[%u]",
    "%v = affine.min affine_map<()[s0] -> (s0, 4)>()[%n]",
    "%v, %w = affine.delinearize_index %n into (%n, %n) : index, index",
    "%v = memref.dim %m, %c0 : memref<?xf32>",
    "%b = memref.alloc(%n) : memref<?xf32>\n%v = memref.dim %b, %c0 : memref<?xf32>",
    """%b = memref.alloc() : memref<4xf32>\n%c = memref.cast %b : memref<4xf32> to memref<?xf32>
    %v = memref.dim %c, %c0 : memref<?xf32>""",
    "%c = memref.cast %m : memref<?xf32> to memref<4xf32>\n%v = memref.dim %m, %c0 : memref<?xf32>",
]
AFFINE_USES = [
    "%x = affine.load %m[%v] : memref<?xf32>",
    "affine.store %f, %m[symbol(%v)] : memref<?xf32>",
    "affine.for %j = 0 to %v {}",
    "affine.if affine_set<(d0) : (d0 >= 0)>(%v) {}",
    "affine.parallel (%j) = (0) to (symbol(%v)) {}",
]


@pytest.mark.parametrize("release", [16, 19])
def test_affine_operand_checks_match_mlir_opt(release):
    module_texts = [
        f"""func.func @f(%m: memref<?xf32>, %n: index, %f: f32) {{
          %c0 = arith.constant 0 : index
          affine.for %i = 0 to 4 {{\n{definition}\n{use}\n}}
          return
        }}"""
        for definition, use in itertools.product(AFFINE_DEFINITIONS, AFFINE_USES)
    ]
    assert_rejections_match_mlir_opt(module_texts, release)


@pytest.mark.parametrize("release", [16, 19])
def test_collapse_shape_layout_checks_match_mlir_opt(release):
    layout_cases = [
        ("1x4", "4, 1", "4", "1"),
        ("1x4", "9, 1", "4", "1"),
        ("1x4", "?, 1", "4", "1"),
        ("4x1", "3, 1", "4", "3"),
        ("1x1", "5, 1", "1", "5"),
        ("2x1x4", "4, 4, 1", "8", "1"),
        ("2x1x4", "4, 7, 1", "8", "1"),
        ("1x2x1", "6, 3, 1", "2", "3"),
        ("1x2x1", "7, 3, 1", "2", "3"),
    ]
    module_texts = []
    for shape, strides, result_size, result_stride in layout_cases:
        source_type = f"memref<{shape}xf32, strided<[{strides}]>>"
        module_texts.append(f"""func.func @f(%m: {source_type}) {{
          %0 = memref.collapse_shape %m [{list(range(shape.count("x") + 1))}]
            : {source_type} into memref<{result_size}xf32, strided<[{result_stride}]>>
          return
        }}""")
    assert_rejections_match_mlir_opt(module_texts, release)


MESH_SHARD = """func.func @f(%a: tensor<4xf32>) -> tensor<4xf32> {
  %0 = mesh.shard %a to <@MESH, [[0]]> : tensor<4xf32>
  return %0 : tensor<4xf32>
}"""


@pytest.mark.parametrize("name", ["missing", "f"])
def test_undefined_mesh_is_rejected_for_release_22(name):
    text = MESH_SHARD.replace("MESH", name)
    run_mlir_opt(pyopt.to_text(pyopt.parse(text)), release=19)
    with pytest.raises(pyopt.PyoptError, match="its grid must exist"):
        pyopt.to_text(pyopt.parse(text), release=22)
    mixed_release_text = pyopt.to_text(pyopt.parse(f"{text}\nbuiltin.func private @older()"))
    assert pyopt.to_text(pyopt.parse(mixed_release_text)) == mixed_release_text


def test_padding_that_overflows_size_is_rejected():
    tensor = f"tensor<{2**63 - 1}xf32>"
    module = pyopt.parse(f"""module attributes {{transform.with_named_sequence}} {{
      func.func @f(%a: {tensor}, %b: {tensor}) -> {tensor} {{
        %0 = linalg.copy ins(%a : {tensor}) outs(%b : {tensor}) -> {tensor}
        return %0 : {tensor}
      }}
      transform.named_sequence @__transform_main(%root: !transform.any_op) {{
        %0 = transform.structured.match ops{{["linalg.copy"]}} in %root
          : (!transform.any_op) -> !transform.any_op
        %1:3 = transform.structured.pad %0 pad_to_multiple_of [4]
          {{padding_values = [0.0 : f32, 0.0 : f32], padding_dimensions = [0]}}
          : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
        transform.yield
      }}
    }}""")
    expected = str(module)
    with pytest.raises(pyopt.PyoptError, match=r"below 2\^63"):
        pyopt.run_pipeline(module, "transform-interpreter")
    assert str(module) == expected


def test_padded_size_that_overflows_stays_dynamic():
    module = pyopt.parse(f"""func.func @f(%a: tensor<4xf32>, %value: f32) -> tensor<?xf32> {{
      %high = arith.constant {2**63 - 1} : index
      %0 = tensor.pad %a low[0] high[%high] {{
      ^bb0(%i: index):
        tensor.yield %value : f32
      }} : tensor<4xf32> to tensor<?xf32>
      return %0 : tensor<?xf32>
    }}""")
    pyopt.run_pipeline(module, "canonicalize")
    assert "tensor<4xf32> to tensor<?xf32>" in pyopt.to_text(module)


def test_folded_size_that_overflows_is_error():
    module = pyopt.parse(f"""func.func @f(%a: tensor<{2**62}xf32>) -> tensor<?xf32> {{
      %0 = tensor.concat dim(0) %a, %a : (tensor<{2**62}xf32>, tensor<{2**62}xf32>) -> tensor<?xf32>
      return %0 : tensor<?xf32>
    }}""")
    with pytest.raises(pyopt.PyoptError, match=r"expected a size from 0 to 2\^63 - 1"):
        pyopt.run_pipeline(module, "canonicalize")


def test_shape_cast_rank_checks_match_mlir_opt_16():
    module_texts = [
        f"""func.func @f(%v: vector<{source}f32>) {{
          %0 = vector.shape_cast %v : vector<{source}f32> to vector<{result}f32>
          return
        }}"""
        for source, result in itertools.permutations(["", "1x", "1x1x"], 2)
    ]
    assert_rejections_match_mlir_opt(module_texts, 16)


def test_discardable_attribute_checks_match_mlir_opt_16():
    loop = "scf.for %i = %n to %n step %n {}"
    allocation = "%0 = memref.alloc() {KEY} : memref<4xf32>"
    bodies = [
        loop,
        loop + " {llvm.loop_annotation = #llvm.loop_annotation<mustProgress = true>}",
        allocation.replace("KEY", "user.manual_deallocation"),
        allocation.replace("KEY", "bufferization.manual_deallocation"),
    ]
    assert_rejections_match_mlir_opt(
        [f"func.func @f(%n: index) {{\n{body}\nreturn\n}}" for body in bodies], 16
    )


@pytest.mark.parametrize("release", [16, 19])
def test_buffer_layout_checks_match_mlir_opt(release):
    module_texts = [
        f"func.func @f(%t: tensor<4xf32> {{bufferization.buffer_layout = {layout}}}) {{ return }}"
        for layout in ("affine_map<(d0) -> (2 * d0)>", "strided<[2]>")
    ]
    assert_rejections_match_mlir_opt(module_texts, release)


def test_escape_attribute_checks_match_mlir_opt_19():
    module_texts = [
        f"func.func @f() {{\n%0 = bufferization.alloc_tensor() {attributes} : tensor<4xf32>\nreturn\n}}"
        for attributes in ("", "{bufferization.escape = [false]}")
    ]
    assert_rejections_match_mlir_opt(module_texts, 19)
