"""With native code, `--verify-semantics` names the wrong step at real sizes and in the LLVM dialect."""

import pytest

import pyopt
from pyopt import limits
from pyopt.backend import find_native_runner
from pyopt.backend.checking import ChildProcessRunner
from pyopt.backend.vector_loops import convert_large_vectors_to_loops
from pyopt.dialects import llvm
from pyopt.execute import loop_nests, native_fallback, structured
from pyopt.execute.semantics_checker import SemanticsError
from pyopt.ir import IntegerAttr, PyoptError
from pyopt.passes.registry import register_pass
from pyopt.passes.semantics import SemanticsCheck
from pyopt.rewrite import Rewriter

pytest.importorskip("llvmlite")

TO_LOOPS = (
    "one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map},"
    "convert-linalg-to-loops"
)
TO_LLVM = f"{TO_LOOPS},convert-scf-to-cf,convert-to-llvm"


def make_matvec(element_type="f32", rows=4, columns=7, attributes=""):
    matrix_type, vector, result = (
        f"tensor<{shape}x{element_type}>" for shape in (f"{rows}x{columns}", columns, rows)
    )
    return f"""func.func @f(%a: {matrix_type}, %x: {vector}) -> {result} {attributes} {{
      %zero = arith.constant 0.0 : {element_type}
      %empty = tensor.empty() : {result}
      %init = linalg.fill ins(%zero : {element_type}) outs(%empty : {result}) -> {result}
      %r = linalg.matvec ins(%a, %x : {matrix_type}, {vector}) outs(%init : {result}) -> {result}
      return %r : {result}
    }}"""


def run_checked(text, pipeline, has_runner=True):
    """Return the module `text` after `pipeline`, each step of which must be checked."""
    module, runner = pyopt.parse(text), find_native_runner() if has_runner else None
    pyopt.run_pipeline(module, pipeline, instruments=[SemanticsCheck(strict=True, native_runner=runner)])
    return module


@register_pass("test-replace-constant")
def replace_constant(op, rewriter, *, old: int = 0, new: int = 0):
    """Replace the integer constant `old` with `new`."""
    for constant in op.walk():
        value = constant.properties.get("value")
        if isinstance(value, IntegerAttr) and value.value == old:
            constant.set_fields(value=IntegerAttr(new, value.type))


@register_pass("test-erase-first-store")
def erase_first_store(op, rewriter):
    """Erase the first `llvm.store` in `op`."""
    rewriter.erase(op.find_ops(llvm.StoreOp)[0])


@register_pass("test-store-to-null")
def store_to_null(op, rewriter):
    """Make the last `llvm.store` in `op` crash."""
    store = op.find_ops(llvm.StoreOp)[-1]
    store.set_operand(1, rewriter.before(store).value(llvm.ZeroOp(result=llvm.pointer)))
    store.set_fields(is_volatile=True)


@pytest.mark.parametrize(
    ("wrong_pass", "reason"),
    [
        ("test-replace-constant{old=7 new=6}", "result #0"),
        ("test-erase-first-store", "is nan instead of"),
        ("test-store-to-null", "it crashed with signal"),
    ],
)
def test_wrong_pass_after_conversion_is_named(wrong_pass, reason):
    name = wrong_pass.partition("{")[0]
    with pytest.raises(SemanticsError, match=f"the pass '{name}.* changes the semantics of @f.*{reason}"):
        run_checked(make_matvec(), f"{TO_LLVM},{wrong_pass},cse")


def test_partly_converted_modules_and_c_interface_are_checked():
    conversion_passes = "convert-scf-to-cf,finalize-memref-to-llvm,convert-func-to-llvm,convert-arith-to-llvm"
    text = make_matvec(rows="?", columns="?").replace("%empty = tensor.empty()", DYNAMIC_EMPTY)
    text = text.replace("-> tensor<?xf32>  {", "-> tensor<?xf32> attributes {llvm.emit_c_interface} {")
    module = run_checked(
        text, f"{TO_LOOPS},{conversion_passes},convert-to-llvm,test-replace-constant,canonicalize"
    )
    assert "llvm.func @_mlir_ciface_f" in str(module)


DYNAMIC_EMPTY = """%c0 = arith.constant 0 : index
  %size = tensor.dim %a, %c0 : tensor<?x?xf32>
  %empty = tensor.empty(%size)"""


def test_wrong_c_interface_is_named():
    text = make_matvec(attributes="attributes {llvm.emit_c_interface}")
    with pytest.raises(
        SemanticsError, match=r"'test-store-to-null' changes the semantics of @_mlir_ciface_f"
    ):
        run_checked(text, f"{TO_LLVM},test-store-to-null")


@pytest.mark.parametrize(("element", "columns"), [("f32", 500_000), ("bf16", 400)])
def test_one_dropped_term_of_long_sum_is_detected(element, columns, monkeypatch):
    monkeypatch.setattr(loop_nests, "_MAX_ELEMENTS", 0)
    text = make_matvec(element, 50 if element == "bf16" else 2, columns)
    with pytest.raises(SemanticsError, match=r"the pass 'test-replace-constant.*in native code, result #0"):
        run_checked(text, f"{TO_LOOPS},test-replace-constant{{old={columns} new={columns - 1}}}")


def test_reference_of_a_caller_is_interpreted_with_its_original_callees(monkeypatch):
    monkeypatch.setattr(loop_nests, "_MAX_ELEMENTS", 0)
    monkeypatch.setattr(limits, "MAX_REFERENCE_SECONDS", 1e-6)
    text = """func.func private @scale(%m: memref<300000xf32>) {
      linalg.add ins(%m, %m : memref<300000xf32>, memref<300000xf32>) outs(%m : memref<300000xf32>)
      return
    }
    func.func @main(%m: memref<300000xf32>) {
      call @scale(%m) : (memref<300000xf32>) -> ()
      return
    }"""
    run_checked(text, "convert-linalg-to-loops,convert-scf-to-cf,convert-to-llvm")


def test_rounding_of_long_sum_is_no_difference(monkeypatch):
    monkeypatch.setattr(loop_nests, "_MAX_ELEMENTS", 0)
    run_checked(
        """func.func @f(%a: tensor<400000xf32>, %init: tensor<f32>) -> tensor<f32> {
          %e = math.exp %a : tensor<400000xf32>
          %r = linalg.reduce { arith.addf } ins(%e : tensor<400000xf32>)
            outs(%init : tensor<f32>) dimensions = [0]
          return %r : tensor<f32>
        }""",
        f"convert-elementwise-to-linalg,{TO_LOOPS}",
    )


EFFECTS = """memref.global @total : memref<i32> = dense<5>
func.func private @rtclock() -> f64
func.func @f(%x: i32, %v: vector<2xf16>) {
  %scale = arith.constant 3 : i32
  %offset = arith.constant 11 : i32
  %total = memref.get_global @total : memref<i32>
  %old = memref.load %total[] : memref<i32>
  %new = arith.muli %old, %scale : i32
  memref.store %new, %total[] : memref<i32>
  %sum = arith.addi %x, %offset : i32
  %now = call @rtclock() : () -> f64
  vector.print %now : f64
  vector.print %v : vector<2xf16>
  vector.print %sum : i32
  return
}"""


@pytest.mark.parametrize(("old", "subject"), [(3, "@total"), (11, r"printed value #\d")])
def test_globals_and_printed_values_are_compared(old, subject):
    with pytest.raises(SemanticsError, match=f"the pass 'test-replace-constant.*{subject} is"):
        run_checked(
            EFFECTS,
            "convert-vector-to-scf,convert-scf-to-cf,convert-to-llvm,"
            f"test-replace-constant{{old={old} new=4}}",
        )


def test_endless_loop_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "MAX_REFERENCE_SECONDS", 0.3)
    monkeypatch.setattr(limits, "MAX_CHECK_STEPS", 1000)
    text = "func.func @f() {\n cf.br ^loop\n^loop:\n cf.br ^loop\n}"
    with pytest.raises(PyoptError, match=r"@f is not checked.*past the limit of 0.3 s"):
        run_checked(text, "convert-to-llvm")


def test_external_function_is_not_called():
    text = """func.func private @getpid() -> i32
    func.func @f() -> i32 {
      %r = call @getpid() : () -> i32
      return %r : i32
    }"""
    with pytest.raises(PyoptError, match=r"@f is not checked.*cannot call the external function @getpid"):
        run_checked(text, "convert-to-llvm")


def test_without_runner_conversion_is_reported_as_unchecked():
    with pytest.raises(
        PyoptError, match=r"not checked after the pass 'convert-to-llvm.*pip install llvmlite"
    ):
        run_checked(make_matvec(), TO_LLVM, has_runner=False)


@pytest.mark.parametrize(("dims", "result"), [("2", "vector<4x8xf32>"), ("0, 1, 2", "f32")])
def test_large_vectors_become_equivalent_loops(dims, result):
    text = f"""func.func @f(%a: memref<40x9xf32>, %v: vector<4x8x32xf32>, %out: memref<5x8x32xf32>,
        %acc: {result}) -> ({result}, vector<32xf32>) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %pad = arith.constant 0.0 : f32
      %read = vector.transfer_read %a[%c1, %c1], %pad {{in_bounds = [true, true, true],
        permutation_map = affine_map<(i, j) -> (0, j, i)>}} : memref<40x9xf32>, vector<4x8x32xf32>
      %difference = arith.subf %read, %v : vector<4x8x32xf32>
      vector.transfer_write %difference, %out[%c1, %c0, %c0] {{in_bounds = [true, true, true]}}
        : vector<4x8x32xf32>, memref<5x8x32xf32>
      %sum = vector.multi_reduction <add>, %difference, %acc [{dims}] : vector<4x8x32xf32> to {result}
      %row = vector.extract %difference[1, 2] : vector<32xf32> from vector<4x8x32xf32>
      return %sum, %row : {result}, vector<32xf32>
    }}"""
    original_module, transformed_module = pyopt.parse(text), pyopt.parse(text)
    convert_large_vectors_to_loops(transformed_module, Rewriter())
    assert "multi_reduction" not in str(transformed_module) and "subf %" in str(transformed_module)
    inputs = pyopt.execute.make_inputs(original_module)
    assert pyopt.compare(original_module, transformed_module, inputs=inputs).status == "same"


def test_large_structured_op_is_checked_without_native_code(monkeypatch):
    monkeypatch.setattr(native_fallback, "_MAX_INTERPRETED_STEPS", 100)
    monkeypatch.setattr(structured, "_POINTS_PER_STEP", 1)
    monkeypatch.setattr(ChildProcessRunner, "run_job", lambda *_: pytest.fail("expected no native run"))
    run_checked(make_matvec(rows=40, columns=70), "linalg-generalize-named-ops")


def test_long_function_without_loops_is_not_compiled(monkeypatch):
    monkeypatch.setattr(native_fallback, "_MAX_INTERPRETED_STEPS", 10)
    monkeypatch.delattr(ChildProcessRunner, "run_job")
    additions = "\n".join(f"%{index + 1} = arith.addi %{index}, %one : i32" for index in range(50))
    text = f"""func.func @f(%0: i32) -> i32 {{
      %one = arith.constant 1 : i32
      {additions}
      return %50 : i32
    }}"""
    with pytest.raises(SemanticsError, match="test-replace-constant"):
        run_checked(text, "test-replace-constant{old=1 new=2}")
