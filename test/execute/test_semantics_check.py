"""`--verify-semantics` names the pass or transform op that changes a value, and no other."""

import subprocess
import sys

import numpy as np
import pytest
from support.tools import TIMEOUT_SECONDS
from support.values import ANY, append_transform_sequence

import pyopt
from pyopt import execute
from pyopt.dialects import arith
from pyopt.execute import machine
from pyopt.execute.inputs import STYLES, generate_valid_runs
from pyopt.execute.machine import Symbols
from pyopt.execute.programs import Program, collect_functions
from pyopt.execute.semantics_checker import SemanticsError
from pyopt.ir.diagnostics import handle_diagnostics
from pyopt.passes.registry import register_pass
from pyopt.passes.semantics import SemanticsCheck
from pyopt.schedule import interpreter

SUM = """func.func @sum(%a: tensor<?xf32>, %init: tensor<f32>) -> tensor<f32> {
  %r = linalg.reduce { arith.addf } ins(%a : tensor<?xf32>) outs(%init : tensor<f32>) dimensions = [0]
  return %r : tensor<f32>
}"""


def subtract_instead(root, rewriter):
    for op in root.walk():
        if isinstance(op, arith.AddFOp):
            rewriter.replace(op, op.block.insert(arith.SubFOp(*op.operands), op).results)


@register_pass("test-wrong-sign")
def flip_sign(op, rewriter):
    """Replace additions in `op` with subtractions."""
    subtract_instead(op, rewriter)


def run_checked(text, pipeline):
    warnings = []
    with handle_diagnostics(warnings.append):
        pyopt.run_pipeline(pyopt.parse(text), pipeline, instruments=[SemanticsCheck()])
    return [warning.message for warning in warnings]


@pytest.mark.parametrize("pipeline", ["cse,test-wrong-sign,canonicalize", "func.func(cse,test-wrong-sign)"])
def test_a_wrong_pass_is_named(pipeline):
    with pytest.raises(
        SemanticsError, match="the pass 'test-wrong-sign' changes the semantics of @sum"
    ) as exception_info:
        run_checked(SUM, pipeline)
    assert "pyopt-run BEFORE.mlir --entry=sum --compare=AFTER.mlir" in str(exception_info.value)


@pytest.mark.parametrize("is_body_materialized", [False, True])
def test_a_named_op_whose_sizes_no_longer_fit_is_a_difference(is_body_materialized):
    value_type = "tensor<?x?xf32>"
    original_module = pyopt.parse(f"""func.func @f(%a: {value_type}, %b: {value_type}) -> {value_type} {{
      %r = linalg.matmul ins(%a, %a : {value_type}, {value_type}) outs(%a : {value_type}) -> {value_type}
      return %r : {value_type}
    }}""")
    transformed_module = original_module.clone()
    original_module.walk(implied=is_body_materialized)
    [matmul_op] = [op for op in transformed_module.walk() if op.name == "linalg.matmul"]
    matmul_op.set_operand(1, matmul_op.block.arguments[1])
    comparison = pyopt.compare(
        original_module, transformed_module, inputs=[np.ones((2, 2), "f"), np.ones((3, 3), "f")]
    )
    assert comparison.status == "different" and "its loop's size 2, but got 3" in comparison.reason


def test_a_wrong_step_is_named(monkeypatch):
    steps = f"""%tiled, %loop = transform.structured.tile_using_for %op tile_sizes [4]
    : ({ANY}) -> ({ANY}, {ANY})
transform.apply_cse to %loop : {ANY}
transform.apply_licm to %loop : {ANY}"""
    text = append_transform_sequence(SUM, steps)
    assert run_checked(text, "transform-interpreter") == []

    def apply_faulty_transform(step, state):
        subtract_instead(state.root, pyopt.rewrite.Rewriter())

    original_getter = interpreter.get_adapter
    monkeypatch.setattr(
        interpreter,
        "get_adapter",
        lambda op: apply_faulty_transform if "cse" in op.name else original_getter(op),
    )
    with pytest.raises(
        SemanticsError, match=r"the transform op 'transform\.apply_cse' changes"
    ) as exception_info:
        run_checked(text, "transform-interpreter")
    assert "apply_cse" in text.splitlines()[exception_info.value.diagnostic.location.line - 1]


def test_a_loop_that_cannot_end_within_the_limit_is_aborted_early():
    text = """func.func @f() -> index {
  %c1 = arith.constant 1 : index
  %same = arith.constant 1 : index
  %end = arith.constant 1000000000000 : index
  %r = scf.for %i = %c1 to %end step %same iter_args(%sum = %c1) -> index {
    %next = arith.addi %sum, %i : index
    scf.yield %next : index
  }
  return %r : index
}"""
    [warning] = run_checked(text, "cse")
    assert "would go past the limit of 1000000 steps" in warning
    assert run_checked(text.replace("1000000000000", "10000"), "cse") == []


@pytest.mark.parametrize(
    ("is_announced", "named"),
    [(True, "transform op 'transform.apply_cse'"), (False, "pass 'transform-interpreter'")],
)
def test_miscompile_in_late_loop_iteration_is_detected(monkeypatch, is_announced, named):
    steps = f"""transform.foreach %op : {ANY} {{
^bb0(%one: {ANY}):
  transform.apply_cse to %one : {ANY}
}}"""
    text = append_transform_sequence(
        "\n".join(SUM.replace("@sum", f"@sum{function_index}") for function_index in range(3)), steps
    )

    def apply_faulty_transform(step, state):
        if (op := state.get_single_op(step.operands[0])).parent.sym_name == "sum2":
            subtract_instead(op, state.rewriter if is_announced else pyopt.rewrite.Rewriter())

    original_getter = interpreter.get_adapter
    monkeypatch.setattr(
        interpreter,
        "get_adapter",
        lambda op: apply_faulty_transform if "cse" in op.name else original_getter(op),
    )
    with pytest.raises(SemanticsError, match=f"the {named} changes the semantics of @sum2"):
        run_checked(text, "transform-interpreter")


@pytest.mark.parametrize(
    ("op", "reason"),
    [
        ("func.call @external() : () -> ()", "external function @external"),
        ("%m = memref.alloc() : memref<100000x100000xf32>", "at most 256 MiB"),
        ('%no = arith.constant false\n cf.assert %no, "never"', "no valid input was found"),
    ],
)
def test_what_cannot_run_is_reported(op, reason):
    text = f"""func.func private @external()
    func.func @f(%x: f32) -> f32 {{
      {op}
      %y = arith.addf %x, %x : f32
      return %y : f32
    }}"""
    (warning,) = run_checked(text, "test-wrong-sign")
    assert "@f is not checked" in warning and reason in warning


def format_summing_loop(element_type, lower_bound, upper, position="%i"):
    return pyopt.parse(f"""func.func @f(%a: tensor<600x{element_type}>) -> {element_type} {{
      %zero = arith.constant 0.0 : {element_type}
      %r = affine.for %i = {lower_bound} to {upper} iter_args(%sum = %zero) -> {element_type} {{
        %at = affine.apply affine_map<(i) -> ({position.replace("%", "")})>(%i)
        %x = tensor.extract %a[%at] : tensor<600x{element_type}>
        %next = arith.addf %sum, %x : {element_type}
        affine.yield %next : {element_type}
      }}
      return %r : {element_type}
    }}""")


@pytest.mark.parametrize("element", ["bf16", "f32", "f64"])
def test_reassociation_passes_but_a_dropped_or_duplicated_element_does_not(element):
    original_ir = format_summing_loop(element, 0, 600)
    assert execute.compare(original_ir, format_summing_loop(element, 0, 600, "599 - %i")).status == "same"
    assert execute.compare(original_ir, format_summing_loop(element, 1, 600)).status == "different"
    assert (
        execute.compare(original_ir, format_summing_loop(element, 0, 601, "%i mod 600")).status == "different"
    )


def test_undefined_values_may_become_anything_but_not_the_reverse():
    def build_function_returning(op):
        return pyopt.parse(
            f"func.func @f() -> tensor<2xi8> {{ %r = {op} : tensor<2xi8> return %r : tensor<2xi8> }}"
        )

    empty_function, zeros_function = (
        build_function_returning("tensor.empty()"),
        build_function_returning("arith.constant dense<0>"),
    )
    assert execute.compare(empty_function, zeros_function).status == "not checked"
    assert (
        "undefined (the contents of an empty tensor" in execute.compare(zeros_function, empty_function).reason
    )


@pytest.mark.parametrize(("value", "status"), [("%x", "same"), ("%one", "different")])
def test_a_result_may_become_the_buffer_of_an_argument(value, status):
    tensor_text = """func.func @f(%x: i32, %t: tensor<?xi32>) -> (tensor<?xi32>, i32) {
      %r = linalg.fill ins(%x : i32) outs(%t : tensor<?xi32>) -> tensor<?xi32>
      return %r, %x : tensor<?xi32>, i32
    }"""
    buffer_text = f"""func.func @f(%x: i32, %m: memref<?xi32, strided<[?], offset: ?>>) -> i32 {{
      %one = arith.constant 1 : i32
      linalg.fill ins({value} : i32) outs(%m : memref<?xi32, strided<[?], offset: ?>>)
      return %x : i32
    }}"""
    assert execute.compare(pyopt.parse(tensor_text), pyopt.parse(buffer_text)).status == status


def test_numpy_is_imported_only_for_the_check(tmp_path):
    steps = (
        f"%tiled, %loop = transform.structured.tile_using_for %op tile_sizes [4] : ({ANY}) -> ({ANY}, {ANY})"
    )
    (tmp_path / "in.mlir").write_text(append_transform_sequence(SUM, steps))

    def imports_numpy(*flags):
        script = "from pyopt.cli.opt import main; main()"
        command = [sys.executable, "-X", "importtime", "-c", script, tmp_path / "in.mlir", *flags]
        return (
            "numpy"
            in subprocess.run(
                command, capture_output=True, text=True, check=True, timeout=TIMEOUT_SECONDS
            ).stderr
        )

    assert not imports_numpy("--transform-interpreter", "--canonicalize")
    assert imports_numpy("--transform-interpreter", "--verify-semantics")


@pytest.mark.parametrize(("flags", "status"), [("", "different"), ("fastmath<contract>", "same")])
def test_a_rounding_may_go_only_if_flags_allow(flags, status):
    rounding_text = f"""func.func @f(%x: f32) -> f32 {{
      %short = arith.truncf %x {flags} : f32 to bf16
      %y = arith.extf %short {flags} : bf16 to f32
      return %y : f32
    }}"""
    identity_text = "func.func @f(%x: f32) -> f32 { return %x : f32 }"
    assert execute.compare(pyopt.parse(rounding_text), pyopt.parse(identity_text)).status == status


@pytest.mark.parametrize(("flags", "status"), [("", "different"), ("fastmath<nnan,ninf>", "same")])
def test_vector_reduction_is_poison_where_flags_are_violated(flags, status):
    text = "func.func @f(%v: vector<1xf32>, %x: f32) -> f32 {{ {} return %r : f32 }}"
    reduction = f"%r = vector.reduction <add>, %v, %x {flags} : vector<1xf32> into f32"
    addition = """%e = vector.extract %v[0] : f32 from vector<1xf32>
      %r = arith.addf %e, %x fastmath<nnan,ninf> : f32"""
    before, after = (pyopt.parse(text.format(body)) for body in (reduction, addition))
    assert execute.compare(before, after).status == status


@pytest.mark.parametrize("option", ["", "take_else_branch"])
def test_inputs_that_contradict_assumed_branch_are_dropped(option):
    text = """func.func @f(%x: i32, %y: i32) -> i32 {
      %is_less = arith.cmpi slt, %x, %y : i32
      %r = scf.if %is_less -> i32 { scf.yield %x : i32 } else { scf.yield %y : i32 }
      return %r : i32
    }"""
    transform_ops = f"""%if = transform.structured.match ops{{["scf.if"]}} in %root : ({ANY}) -> {ANY}
      transform.scf.take_assumed_branch %if {option} : ({ANY}) -> ()"""
    assert run_checked(append_transform_sequence(text, transform_ops), "transform-interpreter") == []


@pytest.mark.parametrize("name", ["maxnum", "minnum", "maximum", "minimum"])
def test_llvm_extremum_matches_arith(name):
    text = "func.func @f(%x: f32, %y: f32) -> f32 {{ %r = {} return %r : f32 }}"
    op_texts = f"llvm.intr.{name}(%x, %y) : (f32, f32) -> f32", f"arith.{name}f %x, %y : f32"
    assert execute.compare(*[pyopt.parse(text.format(op_text)) for op_text in op_texts]).status == "same"


def test_input_search_ends_after_long_failing_runs(monkeypatch):
    text = """func.func @f(%m: memref<300xf32>, %x: f32) {
      affine.for %i = 0 to 301 {
        vector.print %x : f32
        memref.store %x, %m[%i] : memref<300xf32>
      }
      return
    }"""
    monkeypatch.setattr(machine, "_STEPS_BETWEEN_REPORTS", 100)
    program, lines = Program(collect_functions(pyopt.parse(text))["f"], Symbols()), []
    with pytest.raises(pyopt.PyoptError, match="out of bounds"):
        next(generate_valid_runs(program, STYLES, 0, machine.Settings(max_steps=2000, write=lines.append)))
    assert 300 < "".join(lines).count("\n") < 5 * 301


def test_inputs_that_a_step_rules_out_are_no_difference():
    text = "func.func @f(%ok: i1) -> i1 {{ {} return %ok : i1 }}"
    unchecked_module, asserting_module = [
        pyopt.parse(text.format(op)) for op in ("", 'cf.assert %ok, "assumed"')
    ]
    assert execute.compare(unchecked_module, asserting_module, inputs=[False]).status == "not checked"
    assert execute.compare(unchecked_module, asserting_module, inputs=[True]).status == "same"


@pytest.mark.parametrize(
    "header", ["scf.parallel (%i) = (%c0) to (%c4) step (%c1)", "affine.parallel (%i) = (0) to (4)"]
)
def test_race_in_parallel_loop_is_reported(header):
    module = pyopt.parse(f"""func.func @f(%buffer: memref<4xindex>, %divisor: index) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c4 = arith.constant 4 : index
      {header} {{
        %position = arith.divui %i, %divisor : index
        memref.store %i, %buffer[%position] : memref<4xindex>
      }}
      return
    }}""")
    execute.run(module, "f", buffer := np.zeros(4, int), 1)
    assert buffer.tolist() == [0, 1, 2, 3]
    with pytest.raises(execute.UndefinedBehavior, match=f"threads 0 and 1 of the '{header.split()[0]}'"):
        execute.run(module, "f", buffer, 2)


SPECIALIZED_CALLEE = """func.func private @external()
func.func private @callee(%x: i32) -> i32 {
  %c = arith.constant 50 : i32
  %r = arith.divsi %x, %c : i32
  return %r : i32
}
func.func private @wrapper(%x: i32) -> i32 {
  %r = call @callee(%x) : (i32) -> i32
  return %r : i32
}
func.func @main(%a: i8) -> i32 {
  %x = arith.extui %a : i8 to i32
  %r = call @wrapper(%x) : (i32) -> i32
  return %r : i32
}"""


@pytest.mark.parametrize(
    "pipeline",
    [
        "builtin.module(builtin.module(arith-unsigned-when-equivalent))",
        "builtin.module(builtin.module(arith-int-range-narrowing{int-bitwidths-supported=16}))",
        "transform-interpreter",
    ],
)
def test_specialized_function_is_checked_through_its_public_callers(pipeline):
    transform_ops = f"""%inner = transform.structured.match attributes {{sym_name = "inner"}} in %root
        : ({ANY}) -> {ANY}
      transform.apply_registered_pass "arith-unsigned-when-equivalent" to %inner : ({ANY}) -> {ANY}"""
    text = append_transform_sequence(f"module @inner {{ {SPECIALIZED_CALLEE} }}", transform_ops)
    module = pyopt.parse(text)
    pyopt.run_pipeline(module, pipeline, instruments=[SemanticsCheck(strict=True)])
    assert "arith.divsi %arg0, %c50_i32 : i32" in str(pyopt.parse(text))
    assert "arith.divsi %arg0, %c50_i32 : i32" not in str(module)


def test_specialized_function_whose_caller_cannot_run_is_reported():
    text = SPECIALIZED_CALLEE.replace("%x = arith.extui", "call @external() : () -> () %x = arith.extui")
    [warning] = run_checked(text, "arith-unsigned-when-equivalent")
    assert "@main is not checked" in warning and "external function @external" in warning


def test_sums_through_a_byte_view_may_be_reassociated():
    text = """func.func @f(%a: memref<4x300xf32>, %b: memref<300x4xf32>, %c: memref<4x4xf32>) {
      %c8 = arith.constant 8 : index
      %bytes = memref.alloca() : memref<4808xi8>
      %view = memref.view %bytes[%c8][] : memref<4808xi8> to memref<4x300xf32>
      memref.copy %a, %view : memref<4x300xf32> to memref<4x300xf32>
      linalg.matmul ins(%view, %b : memref<4x300xf32>, memref<300x4xf32>) outs(%c : memref<4x4xf32>)
      return
    }"""
    assert run_checked(text, "convert-linalg-to-loops") == []
    with pytest.raises(SemanticsError, match="changes the semantics of @f"):
        run_checked(text, "convert-linalg-to-loops,test-wrong-sign")


@pytest.mark.parametrize(
    ("visibility", "first_result", "status"),
    [("private", "%x", "same"), ("private", "%y", "different"), ("", "%x", "different")],
)
def test_only_a_private_function_may_gain_results(visibility, first_result, status):
    header = f"func.func {visibility} @f(%x: i8, %y: i8)"
    before = pyopt.parse(f"{header} -> i8 {{ return %x : i8 }}")
    after = pyopt.parse(f"{header} -> (i8, i8) {{ return {first_result}, %x : i8, i8 }}")
    assert execute.compare(before, after).status == status


def test_normalized_result_is_not_checked():
    text = """#tiled = affine_map<(i) -> (i floordiv 4, i mod 4)>
    func.func @f() -> memref<8xf32, #tiled> {
      %m = memref.alloc() : memref<8xf32, #tiled>
      return %m : memref<8xf32, #tiled>
    }"""
    [warning] = run_checked(text, "normalize-memrefs")
    assert "@f is not checked" in warning and "has become memref<2x4xf32>" in warning
