"""The comparison finds differences that only particular inputs show, and reports none that are not there."""

from pathlib import Path

import numpy as np
import pytest

import pyopt
from pyopt import execute
from pyopt.ir import IntegerAttr
from pyopt.ir.diagnostics import handle_diagnostics
from pyopt.passes.registry import register_pass
from pyopt.passes.semantics import SemanticsCheck

PAIRS = Path(__file__).parent / "Inputs" / "pairs"
EXPECTED_REASONS = {
    "clamp_dropped": "instead of 10.0",
    "global_store_dropped": "@g is 0 instead of",
    "maximumf_or_maxnumf": "instead of nan",
    "overlapping_arguments": "when arguments overlap",
    "printed_string": "it prints 'no' instead of 'yes'",
    "result_dropped": "result #0 is missing",
    "scale_beside_bf16": "result #0 at [0]",
    "scale_beside_f8": "result #0 at [0]",
    "second_tile": "result #0 at [64]",
    "truncated_to_i8": "result #0 at",
}


@pytest.mark.parametrize("name", EXPECTED_REASONS)
@pytest.mark.parametrize("seed", range(3))
def test_known_pairs_differ(name, seed):
    original_module, transformed_module = [
        pyopt.parse_file(PAIRS / f"{name}.{suffix}.mlir") for suffix in ("before", "after")
    ]
    comparison = execute.compare(original_module, transformed_module, seed=seed)
    assert comparison.status == "different" and EXPECTED_REASONS[name] in comparison.reason
    assert execute.compare(transformed_module, original_module, seed=seed).status == "different"
    assert execute.compare(original_module, original_module.clone(), seed=seed).status == "same"


def get_status(template, old_text, new_text, seed=0):
    """The verdict on `template` with `old_text` for `HOLE`, against the same with `new_text`."""
    original_module, transformed_module = [
        pyopt.parse(template.replace("HOLE", replacement)) for replacement in (old_text, new_text)
    ]
    return execute.compare(original_module, transformed_module, "f", seed=seed).status


def make_loop(element_type, body):
    """A function that applies `body`, from `%x` to `%y`, to each element of a memref."""
    return f"""func.func @f(%m: memref<?xT>) {{
      %c0 = arith.constant 0 : index
      %n = memref.dim %m, %c0 : memref<?xT>
      affine.for %i = 0 to %n {{
        %x = affine.load %m[%i] : memref<?xT>
        {body}
        affine.store %y, %m[%i] : memref<?xT>
      }}
      return
    }}""".replace("T", element_type)


SELECT = "%c = arith.constant {} : T %p = arith.{} HOLE, %x, %c : T %s = arith.{} %x, %x : T "
SELECT += "%y = arith.select %p, %x, %s : T"
STRIDED = "memref<?x?xf32, strided<[?, ?], offset: ?>>"
METADATA = f"""func.func @f(%m: {STRIDED}) -> f32 {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %m
    : {STRIDED} -> memref<f32>, index, index, index, index, index
  %view = memref.reinterpret_cast %base to HOLE : memref<f32> to {STRIDED}
  %x = memref.load %view[%c1, %c1] : {STRIDED}
  return %x : f32
}}"""
VIEW = "offset: [{}], sizes: [%sizes#0, %sizes#1], strides: [%strides#0, {}]"
LAST_ITERATION = """func.func @f(%a: tensor<?x?xi32>) -> index {
  %c1 = arith.constant 1 : index
  %n = tensor.dim %a, %c1 : tensor<?x?xi32>
  %r = affine.for %i = 0 to %n step 128 iter_args(%sum = %c1) -> index {
    %size = affine.min affine_map<(i)[n] -> (HOLE)>(%i)[%n]
    %next = arith.addi %sum, %size : index
    affine.yield %next : index
  }
  return %r : index
}"""
CASES = {
    "integer-threshold": (make_loop("i32", SELECT.format(12345, "cmpi", "addi")), "sgt", "sge"),
    "float-threshold": (make_loop("f32", SELECT.format(777.5, "cmpf", "addf")), "ogt", "oge"),
    "nan-predicate": (
        make_loop("f32", SELECT.format(1.0, "cmpf", "mulf").replace("%x, %s", "%c, %s")),
        "ogt",
        "ugt",
    ),
    "zero": (
        make_loop(
            "i32", "%c = arith.constant 0 : T %p = arith.cmpi HOLE, %x, %c : T %y = arith.extui %p : i1 to T"
        ),
        "sgt",
        "sge",
    ),
    "i32-limit": (
        make_loop("i64", "HOLE"),
        "%y = arith.addi %x, %x : i64",
        "%t = arith.trunci %x : i64 to i32 %e = arith.extsi %t : i32 to i64 %y = arith.addi %e, %e : i64",
    ),
    "large-clamp": (
        make_loop("f32", "%c = arith.constant HOLE : T %y = arith.minnumf %x, %c : T"),
        "1.0e+20",
        "1.0e+21",
    ),
    "bf16-scale": (
        make_loop("bf16", "%c = arith.constant HOLE : T %y = arith.mulf %x, %c : T"),
        "2.0",
        "2.05",
    ),
    "inner-stride": (METADATA, VIEW.format("%offset", "%strides#1"), VIEW.format("%offset", "%c1")),
    "offset": (METADATA, VIEW.format("%offset", "%strides#1"), VIEW.format("%c0", "%strides#1")),
    "third-tile": (LAST_ITERATION, "128, n - i", "128, n - i, 256 - i"),
    "scalar-index": (
        """func.func @f(%a: index, %b: i32) -> i1 {
          %c = arith.constant 4000 : index
          %p = arith.cmpi HOLE, %a, %c : index
          return %p : i1
        }""",
        "sgt",
        "sge",
    ),
    "shifted-overlap": (
        """func.func @f(%a: memref<?xf32>, %b: memref<?xf32>) {
          affine.for %i = 0 to 2 {
            %x = affine.load %a[HOLE] : memref<?xf32>
            affine.store %x, %b[HOLE] : memref<?xf32>
          }
          return
        }""",
        "%i",
        "1 - %i",
    ),
    "rounding-of-sitofp": (
        "func.func @f(%a: i32) -> f32 { HOLE return %r : f32 }",
        "%r = arith.sitofp %a : i32 to f32",
        "%h = arith.sitofp %a : i32 to bf16 %r = arith.extf %h : bf16 to f32",
    ),
    "rounding-of-tosa-cast": (
        """func.func @f(%a: tensor<8xf32>) -> tensor<8xf32> {
          %h = tosa.cast %a : (tensor<8xf32>) -> tensor<8xHOLE>
          %r = tosa.cast %h : (tensor<8xHOLE>) -> tensor<8xf32>
          return %r : tensor<8xf32>
        }""",
        "f16",
        "f32",
    ),
    "second-call": (
        """memref.global "private" @counter : memref<i32> = dense<0>
        func.func @f() {
          %counter = memref.get_global @counter : memref<i32>
          %one = arith.constant 1 : i32
          %old = HOLE
          %new = arith.addi %old, %one : i32
          memref.store %new, %counter[] : memref<i32>
          return
        }""",
        "memref.load %counter[] : memref<i32>",
        "arith.constant 0 : i32",
    ),
    "error-over-f64-range": (
        "func.func @f() -> i2048 { %r = arith.constant HOLE : i2048 return %r : i2048 }",
        "0",
        str(10**400),
    ),
    "punctuation": ("func.func @f() { vector.print punctuation HOLE return }", "<comma>", "<newline>"),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("seed", range(2))
def test_boundary_inputs_are_generated(name, seed):
    template, old_text, new_text = CASES[name]
    assert get_status(template, old_text, new_text, seed) == "different"
    assert get_status(template, old_text, old_text, seed) == "same"


@pytest.mark.parametrize(
    ("arguments", "header"),
    [
        (
            ", ".join(f"%{name}{depth}: index" for depth in range(3) for name in "lus"),
            " ".join(f"scf.for %i{depth} = %l{depth} to %u{depth} step %s{depth} {{" for depth in range(3)),
        ),
        (
            "%a: i1, %b: i1, %c: i1, %d: i1",
            "scf.if %a { scf.if %b {} else { scf.if %c { scf.if %d {} else {",
        ),
    ],
    ids=["loops", "branches"],
)
def test_nested_blocks_are_reached(arguments, header):
    template = f"""func.func @f(%m: memref<i32>, %x: i32, {arguments}) {{
      {header}
        %old = memref.load %m[] : memref<i32>
        %new = arith.HOLE %old, %x : i32
        memref.store %new, %m[] : memref<i32>
      {"}" * header.count("scf.")}
      return
    }}"""
    assert {get_status(template, "addi", "subi", seed) for seed in range(6)} == {"different"}


@pytest.mark.parametrize(("factors", "status"), [("%b %c %a", "same"), ("%b %c %c", "different")])
def test_complex_sums_may_be_reassociated(factors, status):
    template = """func.func @f(%a: complex<f32>, %b: complex<f32>, %c: complex<f32>) -> complex<f32> {
      HOLE
      return %r : complex<f32>
    }"""
    body = "%t = complex.add {}, {} : complex<f32> %r = complex.add %t, {} : complex<f32>"
    assert get_status(template, body.format("%a", "%b", "%c"), body.format(*factors.split())) == status


@pytest.mark.parametrize(
    ("flags", "later_op", "status"),
    [
        ("restrict writable", "", "same"),
        ("restrict", "", "different"),
        ("restrict writable", "memref.store %y, %m[] : memref<f32>", "different"),
    ],
)
def test_memory_of_a_writable_tensor_may_be_overwritten(flags, later_op, status):
    template = "func.func @f(%m: memref<f32>, %x: f32, %y: f32) { HOLE return }"
    tensor_text = f"%t = bufferization.to_tensor %m {flags} : memref<f32> to tensor<f32> {later_op}"
    assert get_status(template, tensor_text, "memref.store %x, %m[] : memref<f32>") == status


def test_a_rounded_constant_loosens_only_what_depends_on_it():
    template = """func.func @f(%x: bf16, %y: f32) -> (bf16, f32) {
      %three = arith.constant 3.0 : bf16
      HOLE
      %b = arith.mulf %y, %scale : f32
      return %a, %b : bf16, f32
    }"""
    division_text = "%a = arith.divf %x, %three : bf16 %scale = arith.constant 2.0 : f32"
    product_text = (
        "%c = arith.constant 0.333984 : bf16 %a = arith.mulf %x, %c : bf16 %scale = arith.constant {} : f32"
    )
    assert get_status(template, division_text, product_text.format("2.0")) == "same"
    assert get_status(template, division_text, product_text.format("2.001")) == "different"


def test_noalias_arguments_do_not_overlap():
    original_module, transformed_module = [
        pyopt.parse(
            (PAIRS / f"overlapping_arguments.{side}.mlir")
            .read_text()
            .replace("%arg0: memref<4xi32>", "%arg0: memref<4xi32> {llvm.noalias}")
        )
        for side in ("before", "after")
    ]
    assert execute.compare(original_module, transformed_module).status == "same"


@pytest.mark.parametrize(("element", "value"), [("ui8", -1), ("ui64", -1), ("si8", 128), ("i8", 256)])
def test_an_input_outside_its_type_is_an_error(element, value):
    module = pyopt.parse(f"func.func @f(%a: tensor<2x{element}>) {{ return }}")
    with pytest.raises(pyopt.PyoptError, match=f"{element} cannot hold: expected .*, but got {value}"):
        execute.run(module, "f", np.array([0, value]))


def test_printing_matches_compiled_code(capsys):
    execute.run(pyopt.parse_file(PAIRS.parent / "prints.mlir"))
    assert capsys.readouterr().out.split() == ["18446744073709551615", "-nan", "16"]


@register_pass("test-change-constants")
def change_constants(root, rewriter):
    """Change the constant 7 to 8 in `root`."""
    for op in root.walk():
        if op.name == "arith.constant" and op.value.value == 7:
            rewriter.update(op, value=IntegerAttr(8, op.value.type))


@register_pass("test-erase-functions")
def erase_functions(root, rewriter):
    """Erase every function in `root`."""
    for op in root.walk():
        if op.name == "func.func":
            rewriter.erase(op)


def run_checked(text, pipeline):
    with handle_diagnostics(pytest.fail):
        pyopt.run_pipeline(pyopt.parse(text), pipeline, instruments=[SemanticsCheck(strict=True)])


@pytest.mark.parametrize("pipeline", ["test-change-constants", "func.func(test-change-constants)"])
def test_callers_of_a_changed_function_are_run(pipeline):
    text = """func.func @callee(%x: i32) -> i32 {
      %seven = arith.constant 7 : i32
      %square = arith.constant 15129 : i32
      %product = arith.muli %x, %x : i32
      %is_root = arith.cmpi eq, %product, %square : i32
      %r = arith.select %is_root, %seven, %x : i32
      return %r : i32
    }
    func.func @wrapper(%x: i32) -> i32 {
      %r = call @callee(%x) : (i32) -> i32
      return %r : i32
    }
    func.func @main() -> i32 {
      %x = arith.constant 123 : i32
      %r = call @wrapper(%x) : (i32) -> i32
      return %r : i32
    }"""
    with pytest.raises(pyopt.PyoptError, match=r"changes the semantics of @(main|wrapper)"):
        run_checked(text, pipeline)


@pytest.mark.parametrize(
    ("text", "pipeline", "message"),
    [
        ("%c = arith.constant 7 : i32", "test-change-constants", "the code outside functions is not checked"),
        ("func.func @f() { return }", "test-erase-functions", "@f is not checked .* has been removed"),
    ],
)
def test_no_change_is_skipped_silently(text, pipeline, message):
    with pytest.raises(pyopt.PyoptError, match=message):
        run_checked(text, pipeline)


def test_loop_that_is_endless_on_a_later_input_differs(monkeypatch):
    monkeypatch.setattr("pyopt.execute.comparison._MIN_VARIATION_STEPS", 1000)

    def parse_function(predicate):
        return pyopt.parse(f"""func.func @f(%x: i32) -> i32 {{
          %limit = arith.constant 1000 : i32
          %is_limit = arith.cmpi eq, %x, %limit : i32
          scf.while : () -> () {{
            %is_true = arith.cmpi {predicate}, %x, %x : i32
            %continues = arith.andi %is_limit, %is_true : i1
            scf.condition(%continues)
          }} do {{ scf.yield }}
          return %x : i32
        }}""")

    verdict = execute.compare(parse_function("ne"), parse_function("eq"))
    assert (verdict.status, verdict.inputs) == ("different", [1000])
    assert "does not finish within" in verdict.reason


@pytest.mark.parametrize(
    ("body", "expected_status"),
    [
        ("%r = tensor.cast %empty : tensor<?xi32> to tensor<?xi32>", "not checked"),
        ("%r = tensor.insert %x into %empty[%c0] : tensor<?xi32>", "same"),
        ("%r = tensor.empty(%size) : tensor<?xi32>\nmemref.store %x, %m[%c0] : memref<2xi32>", "same"),
        ("%r = tensor.empty(%size) : tensor<?xi32>\nvector.print %x : i32", "same"),
    ],
)
def test_entirely_undefined_results_are_not_checked(body, expected_status):
    arguments = "%x: i32, %size: index, %m: memref<2xi32>, %n: memref<2xi32>"
    module = pyopt.parse(f"""func.func @f({arguments}) -> tensor<?xi32> {{
      %c0 = arith.constant 0 : index
      %empty = tensor.empty(%size) : tensor<?xi32>
      {body}
      return %r : tensor<?xi32>
    }}""")
    assert execute.compare(module, module.clone()).status == expected_status


@pytest.mark.parametrize(
    ("body", "pipeline"),
    [
        ("scf.for unsigned %i = %a to %b step %c {}", "convert-scf-to-cf"),
        (
            "scf.parallel (%i, %j) = (%a, %a) to (%b, %c) step (%one, %one) { scf.reduce }",
            "convert-scf-to-cf",
        ),
        (
            "%m = memref.alloc(%a, %b) : memref<?x?xindex>\n"
            "linalg.fill ins(%c : index) outs(%m : memref<?x?xindex>)",
            "convert-linalg-to-loops",
        ),
    ],
)
def test_slow_lowering_is_no_endless_loop(body, pipeline, monkeypatch):
    monkeypatch.setattr("pyopt.execute.comparison._MIN_VARIATION_STEPS", 1000)
    original = pyopt.parse(
        f"func.func @f(%a: index, %b: index, %c: index) {{ %one = arith.constant 1 : index\n{body}\nreturn }}"
    )
    changed = original.clone()
    pyopt.run_pipeline(changed, pipeline)
    assert execute.compare(original, changed).status == "same"
