"""Allocas keep their lifetime through lowering, inlining and unrolling, so the stack does not overflow."""

import pytest
from support.modules import apply_pipeline
from support.tools import run_lowered, run_with_mlir_lowering
from support.values import ANY, append_transform_sequence

LOWERING = "lower-affine,convert-scf-to-cf,convert-to-llvm"
CONSTANTS = """%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%n = arith.constant 2000 : index
%total = memref.get_global @total : memref<index>"""
ALLOCAS = {
    "static": ("memref.alloca()", "memref<2000xindex>"),
    "large": ("memref.alloca()", "memref<20000xindex>"),
    "dynamic": ("memref.alloca(%n)", "memref<?xindex>"),
}
LOOPS = {
    "for": "scf.for %i = %c0 to %n step %c1 { BODY }",
    "forall": "scf.forall (%i, %j) in (40, 50) { BODY }",
    "parallel": "scf.parallel (%i) = (%c0) to (%n) step (%c1) { BODY }",
    "affine": "affine.for %i = 0 to 2000 { BODY }",
    "scope": "scf.for %i = %c0 to %n step %c1 { memref.alloca_scope { BODY } }",
    "while": """%last = scf.while (%i = %c0) : (index) -> index {
      %more = arith.cmpi slt, %i, %n : index
      scf.condition(%more) %i : index
    } do { ^bb0(%i: index): BODY
      %next = arith.addi %i, %c1 : index
      scf.yield %next : index
    }""",
}


def build_increment(kind):
    """Return ops that add 1 to `@total` through the alloca `ALLOCAS[kind]`, which an inner loop carries."""
    alloca, memref_type = ALLOCAS[kind]
    return f"""%m = {alloca} : {memref_type}
    %alias = scf.for %k = %c0 to %c1 step %c1 iter_args(%a = %m) -> {memref_type} {{
      %old = memref.load %total[] : memref<index>
      %new = arith.addi %old, %c1 : index
      memref.store %new, %a[%k] : {memref_type}
      scf.yield %a : {memref_type}
    }}
    %x = memref.load %alias[%c0] : {memref_type}
    memref.store %x, %total[] : memref<index>
    """


def build_program(body, callee_body=None):
    callee = f"func.func private @step() {{ {CONSTANTS}\n{callee_body}\nreturn }}" if callee_body else ""
    return f"""memref.global "private" @total : memref<index> = dense<0>
    {callee}
    func.func @main() {{ {CONSTANTS}
      {body}
      %result = memref.load %total[] : memref<index>
      vector.print %result : index
      return
    }}"""


@pytest.mark.parametrize("kind", ALLOCAS)
@pytest.mark.parametrize("loop", LOOPS)
def test_lowered_loop_frees_allocas(loop, kind):
    text = build_program(LOOPS[loop].replace("BODY", build_increment(kind)))
    assert run_lowered(apply_pipeline(text, LOWERING)) == "2000\n"


def test_small_static_alloca_moves_to_entry_block():
    text = build_program(LOOPS["forall"].replace("BODY", build_increment("static")))
    lowered_ir = apply_pipeline(text, "convert-scf-to-cf")
    assert lowered_ir.index("memref.alloca") < lowered_ir.index("cf.br")
    assert "llvm." not in lowered_ir


def test_loop_carried_alloca_is_not_reused():
    text = build_program("""%last = scf.for %i = %c0 to %n step %c1 iter_args(%a = %total) -> memref<index> {
      %m = memref.alloca() : memref<index>
      memref.store %c0, %m[] : memref<index>
      %old = memref.load %a[] : memref<index>
      %new = arith.addi %old, %c1 : index
      memref.store %new, %m[] : memref<index>
      scf.yield %m : memref<index>
    }
    memref.copy %last, %total : memref<index> to memref<index>""")
    assert run_lowered(apply_pipeline(text, LOWERING)) == "2000\n"


CALL = "func.call @step() : () -> ()\n"
CALLERS = {
    "loop": LOOPS["for"].replace("BODY", CALL),
    "branches": f"""cf.br ^loop(%c1 : index)
    ^loop(%i: index): {CALL}
      %next = arith.addi %i, %c1 : index
      %more = arith.cmpi slt, %i, %n : index
      cf.cond_br %more, ^loop(%next : index), ^end
    ^end:""",
}


@pytest.mark.parametrize("kind", ["static", "dynamic"])
@pytest.mark.parametrize("caller", CALLERS)
def test_inlining_frees_allocas_of_repeated_calls(caller, kind):
    text = build_program(CALLERS[caller], build_increment(kind))
    assert run_with_mlir_lowering(apply_pipeline(text, "inline")) == "2000\n"


@pytest.mark.parametrize(
    "header",
    [
        "scf.for %j = %c0 to %c1 step %c1",
        "scf.forall (%j) in (1)",
        "scf.parallel (%j) = (%c0) to (%c1) step (%c1)",
    ],
)
def test_promoted_loop_frees_allocas_in_branch_cycle(header):
    text = build_program(CALLERS["branches"].replace(CALL, f"{header} {{ {build_increment('static')} }}"))
    assert run_lowered(apply_pipeline(text, f"canonicalize,{LOWERING}")) == "2000\n"


def test_inlining_bounds_frame_size():
    text = build_program(CALL * 10, build_increment("static"))
    inlined_ir = apply_pipeline(text, "inline{default-pipeline=}")
    assert inlined_ir.count("call @step") == 6
    assert run_with_mlir_lowering(inlined_ir) == "10\n"


@pytest.mark.parametrize("kind", ["large", "dynamic"])
def test_unrolled_copies_share_stack(kind):
    loop = f"scf.for %i = %c0 to %count step %c1 {{ {build_increment(kind)} }} {{outer}}"
    text = build_program(f"%count = arith.constant 100 : index\n{loop}").replace("2000 :", "20000 :")
    transform_ops = f"""%loop = transform.structured.match attributes {{outer}} in %root : ({ANY}) -> {ANY}
    transform.loop.unroll %loop {{factor = 100}} : {ANY}"""
    pipeline = f"transform-interpreter,test-transform-dialect-erase-schedule,{LOWERING}"
    assert run_lowered(apply_pipeline(append_transform_sequence(text, transform_ops), pipeline)) == "100\n"
