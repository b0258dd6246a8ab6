"""pyopt reads and prints what `mlir-translate --import-llvm` writes, and rejects invalid LLVM ops."""

from pathlib import Path

import pytest
from support.tools import run_mlir_opt, run_tool

import pyopt
from pyopt.backend.llvm_ir import translate_to_llvm_ir

C_PROGRAM = Path(__file__).with_name("c_program.ll")


@pytest.mark.parametrize("flags", [(), ("--mlir-print-op-generic",)])
def test_imported_module_round_trips(flags):
    imported_text = run_tool("mlir-translate", C_PROGRAM.read_text(), "--import-llvm")
    printed_text = str(pyopt.parse(run_mlir_opt(imported_text, *flags)))
    assert run_mlir_opt(printed_text) == run_mlir_opt(imported_text)


def test_exported_module_keeps_instructions():
    source = C_PROGRAM.read_text()
    exported_ir = translate_to_llvm_ir(pyopt.parse(run_tool("mlir-translate", source, "--import-llvm")))
    run_tool("mlir-translate", exported_ir, "--import-llvm")
    for expected in (
        'internal thread_local global i32 0, section ".x"',
        "global <{i8, i32}>",
        "linkonce_odr hidden void @lo",
        "load volatile i32",
        'syncscope("agent") acquire, align 4',
        "store atomic volatile i32",
        "zext nneg",
        "or disjoint",
        "sdiv exact",
        "atomicrmw volatile add",
        "acq_rel monotonic",
        'asm sideeffect inteldialect "bswap $0"',
        "tail call i32 (ptr, ...) @printf(ptr noundef",
        "i32 -5, label",
    ):
        assert expected in exported_ir


def test_struct_name_may_contain_brackets():
    struct_type = '!llvm.struct<"std::less<int>::operator>", packed (i8, struct<"inner", opaque>)>'
    assert struct_type in str(pyopt.parse(f"func.func private @f({struct_type})"))


def test_volatile_and_atomic_loads_are_not_erased():
    module = pyopt.parse("""llvm.func @f(%p: !llvm.ptr) {
      %0 = llvm.load volatile %p : !llvm.ptr -> i32
      %1 = llvm.load %p atomic acquire {alignment = 4} : !llvm.ptr -> i32
      %2 = llvm.load %p : !llvm.ptr -> i32
      llvm.return
    }""")
    pyopt.run_pipeline(module, "cse,canonicalize")
    assert str(module).count("llvm.load") == 2


def test_unknown_op_of_known_dialect_needs_flag():
    text = '"llvm.intr.ubsantrap"() <{failureKind = 1 : i8}> : () -> ()'
    assert text in str(pyopt.parse(text, allow_unregistered=True))
    with pytest.raises(pyopt.PyoptError, match="unknown op"):
        pyopt.parse(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("llvm.mlir.global @g(1 : i32)", "only a string global"),
        ('llvm.mlir.global @g("ab") : !llvm.array<3 x i8>', "for the string"),
        ("llvm.func weak internal @f()", "only one of"),
        ("llvm.func strong @f()", "but got 'strong'"),
        ("llvm.invoke tail @f() to ^a unwind ^b : () -> ()", "expected no tail call kind"),
        ("%0 = llvm.landingpad : i32", "expected 'cleanup' or at least one clause"),
        ("llvm.fence unordered", "at least 'monotonic'"),
        ("func.func private @f(!llvm.struct<opaque>)", "expected a name"),
    ],
)
def test_invalid_op_is_rejected(text, message):
    with pytest.raises(pyopt.PyoptError, match=message):
        pyopt.parse(text)
