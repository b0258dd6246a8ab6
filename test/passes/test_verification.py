"""Verification after each pass, which skips only the ops that its edits cannot affect."""

import pytest

import pyopt
from pyopt.dialects.arith import ExtFOp
from pyopt.ir import verifier
from pyopt.passes import registry

TEXT = """func.func @f(%a: i32) -> i32 {
  %unused = arith.addi %a, %a : i32
  return %a : i32
}"""


LOOP = """func.func @f(%m: memref<8xf32>, %n: index, %x: f32) -> f32 {
  scf.for %i = %n to %n step %n {
    %a = arith.addi %n, %n : index
    %b = arith.muli %a, %n : index
    affine.store %x, %m[symbol(%b)] : memref<8xf32>
  }
  %y = arith.negf %x : f32
  %z = func.call @g(%y) : (f32) -> f32
  return %z : f32
}
func.func private @g(f32) -> f32"""


def find_op(module, name):
    return [op for op in module.walk() if op.name == name][-1]


def record_verified_ops(monkeypatch):
    verified_ops, check_fields = [], verifier.check_fields
    monkeypatch.setattr(verifier, "check_fields", lambda op: verified_ops.append(op) or check_fields(op))
    return verified_ops


def test_unchanged_ops_are_not_verified_again(monkeypatch):
    module = pyopt.parse(TEXT)
    verified_ops = record_verified_ops(monkeypatch)
    pyopt.run_pipeline(module, "cse,cse,canonicalize")
    assert [op.name for op in verified_ops] == ["builtin.module", "func.func"]


def change_result_type(module, rewriter):
    op = find_op(module, "arith.negf")
    op.results[0].type = pyopt.ir.f64
    rewriter.set_operand(op, 0, rewriter.before(op).value(ExtFOp(op.operands[0], result=pyopt.ir.f64)))


def invalidate_affine_symbol(module, rewriter):
    rewriter.set_operand(find_op(module, "arith.addi"), 0, find_op(module, "scf.for").body.arguments[0])


def erase_callee(module, rewriter):
    rewriter.erase(find_op(module, "func.func"))


def rename_callee(module, rewriter):
    rewriter.update(find_op(module, "func.func"), sym_name="h")


def move_below_user(module, rewriter):
    rewriter.after(find_op(module, "func.call")).move_to_insertion_point(find_op(module, "arith.negf"))


@pytest.mark.parametrize(
    ("edit", "op_name"),
    [
        (change_result_type, "func.call"),
        (invalidate_affine_symbol, "affine.store"),
        (erase_callee, "func.call"),
        (rename_callee, "func.call"),
        (move_below_user, "func.call"),
    ],
)
def test_edit_that_invalidates_another_op_is_reported(monkeypatch, edit, op_name):
    monkeypatch.setattr(registry, "_passes", dict(registry.get_registered_passes()))
    pyopt.register_pass("edit", notifies_edits=True)(edit)
    with pytest.raises(pyopt.PyoptError, match=f"'{op_name}' op"):
        pyopt.run_pipeline(pyopt.parse(LOOP), "edit")


def test_loop_with_replaced_bound_is_verified_without_its_body(monkeypatch):
    module = pyopt.parse("""func.func @f(%m: memref<index>, %n: index) {
      scf.for %i = %n to %n step %n {
        %loaded = memref.load %m[] : memref<index>
        %symbol = arith.constant 4 : index
        %other_symbol = arith.addi %n, %n : index
        affine.for %j = 0 to %symbol { memref.store %j, %m[] : memref<index> }
      }
      return
    }""")
    monkeypatch.setattr(registry, "_passes", dict(registry.get_registered_passes()))
    new_bounds = [find_op(module, name).results[0] for name in ("memref.load", "arith.addi")]

    @pyopt.register_pass("replace-bound", notifies_edits=True)
    def replace_bound(module, rewriter):
        old_bound = find_op(module, "affine.for").operands[0]
        rewriter.replace_uses(old_bound, new_bounds.pop())

    verified_ops = record_verified_ops(monkeypatch)
    pyopt.run_pipeline(module, "replace-bound")
    assert [op.name for op in verified_ops] == ["builtin.module", "func.func", "scf.for", "affine.for"]
    with pytest.raises(pyopt.PyoptError, match="valid affine symbol"):
        pyopt.run_pipeline(module, "replace-bound")


@pytest.mark.parametrize("notifies_edits", [False, True])
def test_invalid_result_is_reported(monkeypatch, notifies_edits):
    monkeypatch.setattr(registry, "_passes", dict(registry.get_registered_passes()))

    @pyopt.register_pass("drop-return", anchor="func.func", notifies_edits=notifies_edits)
    def drop_return(function, rewriter):
        terminator = function.body.entry.terminator
        if notifies_edits:
            rewriter.erase(terminator)
        else:
            terminator.erase()

    with pytest.raises(pyopt.PyoptError, match="is not a terminator"):
        pyopt.run_pipeline(pyopt.parse(TEXT), "drop-return")


def test_use_in_an_unedited_loop_must_be_dominated(monkeypatch):
    monkeypatch.setattr(registry, "_passes", dict(registry.get_registered_passes()))
    module = pyopt.parse("""func.func @f(%m: memref<f32>, %n: index, %x: f32) {
      %y = arith.negf %x : f32
      scf.for %i = %n to %n step %n {
        scf.for %j = %n to %n step %n { memref.store %y, %m[] : memref<f32> }
      }
      return
    }""")

    @pyopt.register_pass("sink", notifies_edits=True)
    def sink_definition(module, rewriter):
        rewriter.before(find_op(module, "func.return")).move_to_insertion_point(find_op(module, "arith.negf"))

    with pytest.raises(pyopt.PyoptError, match=r"'memref\.store' op .* does not dominate"):
        pyopt.run_pipeline(module, "sink")


def test_signature_of_a_valid_op_does_not_hide_a_missing_property():
    module = pyopt.parse("""func.func @f(%a: i32) {
      %0 = arith.cmpi eq, %a, %a : i32
      %1 = arith.cmpi eq, %a, %a : i32
      return
    }""")
    find_op(module, "arith.cmpi").properties = {}
    with pytest.raises(pyopt.PyoptError, match="requires attribute 'predicate'"):
        pyopt.verify(module)
