"""The LLVM IR writer agrees with mlir-translate, after LLVM has parsed and printed both outputs."""

import re

import pytest
from support.tools import run_tool

import pyopt
from pyopt.backend.llvm_ir import translate_to_llvm_ir
from pyopt.dialects.llvm.keywords import CALLING_CONVENTION

CONSTANTS = """
llvm.mlir.global @unsigned(255 : ui8) : i32
llvm.mlir.global @boolean(true) : i32
llvm.mlir.global @extended(-1267650600228229401496703205376 : i128) : i256
llvm.mlir.global @truncated(300 : i64) : i8
llvm.mlir.global @zero(#llvm.zero) : !llvm.array<4 x i32>
llvm.mlir.global @external(7 : i32) {externally_initialized} : i32
llvm.mlir.global @cast() : i64 {
  %address = llvm.mlir.addressof @zero : !llvm.ptr
  %integer = llvm.ptrtoint %address : !llvm.ptr to i64
  llvm.return %integer : i64
}
!pair = !llvm.struct<(i32, i32)>
!nested = !llvm.struct<(i32, !pair, !pair)>
llvm.mlir.global @members() : !nested {
  %undefined = llvm.mlir.undef : !nested
  %zeros = llvm.mlir.zero : !pair
  %three = llvm.mlir.constant(3 : i32) : i32
  %four = llvm.mlir.constant(4 : i32) : i32
  %pair = llvm.insertvalue %three, %zeros[0] : !pair
  %0 = llvm.insertvalue %four, %undefined[1, 1] : !nested
  %1 = llvm.insertvalue %pair, %0[1] : !nested
  %2 = llvm.insertvalue %pair, %1[2] : !nested
  %3 = llvm.insertvalue %four, %2[2, 1] : !nested
  llvm.return %3 : !nested
}"""
ATTRIBUTES = """module attributes {llvm.module_asm = [".text", "nop"]} {
  llvm.func @narrow(!llvm.ptr {llvm.nest}, !llvm.ptr {other.noalias}) -> (i8 {llvm.signext})
  llvm.func @f(%p: !llvm.ptr) attributes {
    optimize_none, no_inline, alignment = 32, garbageCollector = "shadow-stack", section = ".hot",
    target_cpu = "znver3", target_features = #llvm.target_features<["+avx", "-sse4a"]>,
    passthrough = ["returns_twice", "custom", ["alignstack", "16"], ["key", "value"]]
  } {
    %0 = llvm.call %p(%p) {convergent, fastmathFlags = #llvm.fastmath<fast>}
      : !llvm.ptr, (!llvm.ptr {llvm.nest}) -> (i8 {llvm.zeroext})
    %1 = llvm.alloca inalloca %0 x i32 {alignment = 4} : (i8) -> !llvm.ptr
    llvm.return
  }
}"""
ARM_FLAGS = "in_za inout_za locally_streaming new_za out_za preserves_za streaming streaming_compatible"
MODES = "\n".join(
    f"llvm.func @f{index}() attributes {{{attribute}}} {{ llvm.return }}"
    for index, attribute in enumerate(
        [
            'denormal_fp_math = "preserve-sign", denormal_fp_math_f32 = "positive-zero"',
            'passthrough = [["alignstack", "\u0663"]]',
            *[f"arm_{flag}" for flag in ARM_FLAGS.split()],
        ]
    )
)
CONSTRUCTORS = """
llvm.func @f() { llvm.return }
llvm.mlir.global_ctors ctors = [@f], priorities = [1 : i32], data = [#llvm.zero]
llvm.mlir.global_ctors ctors = [@f], priorities = [2 : i32], data = [#llvm.zero]"""
CONVENTIONS = "\n".join(
    f"llvm.func {keyword} @{keyword}()"
    for keyword in CALLING_CONVENTION.keywords
    if keyword.startswith(("aarch64", "arm", "avr_builtin", "cc_", "m68k", "msp430", "spir_func", "wasm"))
)
EXCEPTIONS = """
llvm.mlir.global external constant @type_info() : !llvm.ptr
llvm.func @personality(...) -> i32
llvm.func @callee(i32) -> i32
llvm.func @caller(%x: i32) -> i32 attributes {personality = @personality} {
  %type = llvm.mlir.addressof @type_info : !llvm.ptr
  %undefined = llvm.mlir.undef : !llvm.array<1 x ptr>
  %types = llvm.insertvalue %type, %undefined[0] : !llvm.array<1 x ptr>
  %result = llvm.invoke @callee(%x) to ^exit(%x : i32) unwind ^handler : (i32) -> i32
^handler:
  %exception = llvm.landingpad cleanup (catch %type : !llvm.ptr) (filter %types : !llvm.array<1 x ptr>)
    : !llvm.struct<(ptr, i32)>
  llvm.resume %exception : !llvm.struct<(ptr, i32)>
^exit(%y: i32):
  %sum = llvm.add %result, %y : i32
  llvm.return %sum : i32
}"""


def normalize_llvm_ir(llvm_ir):
    """Return the lines of `llvm_ir` as LLVM prints it, without value names, dead code and metadata."""
    printed_ir = run_tool("opt", llvm_ir, "-S", "-passes=strip-nondebug,dce")
    return [line for line in printed_ir.splitlines() if line and not re.match(";|!|source_filename", line)]


@pytest.mark.parametrize(
    "text", [CONSTANTS, ATTRIBUTES, MODES, CONSTRUCTORS, CONVENTIONS, EXCEPTIONS], ids=range(6)
)
def test_output_matches_mlir_translate(text):
    expected = normalize_llvm_ir(run_tool("mlir-translate", text, "--mlir-to-llvmir"))
    assert normalize_llvm_ir(translate_to_llvm_ir(pyopt.parse(text))) == expected


@pytest.mark.parametrize(
    ("declaration", "expected"),
    [
        ("common @g() : i32", "common global i32 zeroinitializer"),
        ("@g([@g, #llvm.undef]) : !llvm.struct<(ptr, i8)>", "global {ptr, i8} {ptr @g, i8 undef}"),
    ],
)
def test_global_that_mlir_translate_cannot_write(declaration, expected):
    assert translate_to_llvm_ir(pyopt.parse(f"llvm.mlir.global {declaration}")) == f"@g = {expected}\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("llvm.mlir.global @g(dense<[1, 2]> : tensor<2xi8>) : !llvm.array<3 x i8>", "3 values .* got 2"),
        ("llvm.mlir.global @g([1 : i8, 2 : i8]) : !llvm.struct<(i8)>", "1 values .* got 2"),
        ("llvm.mlir.global @g(dense<1> : tensor<1xi8>) : !llvm.array<1 x struct<()>>", "an LLVM constant"),
        ("llvm.mlir.global_ctors ctors = [@f], priorities = [], data = []", "priority value"),
        (EXCEPTIONS.replace("(catch %type : !llvm.ptr)", "(catch %x : i32)"), "got a block argument"),
    ],
    ids=range(5),
)
def test_invalid_constant_is_rejected(text, message):
    with pytest.raises(pyopt.PyoptError, match=message):
        translate_to_llvm_ir(pyopt.parse(text))


def test_overwritten_insertions_are_not_translated():
    types, lines = ["i8"], ["%v0 = llvm.mlir.constant(1 : i8) : i8"]
    for level in range(1, 41):
        types.append(array_type := f"!llvm.array<1 x {types[-1]}>")
        lines += [
            f"%u{level} = llvm.mlir.undef : {array_type}",
            f"%w{level} = llvm.insertvalue %v{level - 1}, %u{level}[0] : {array_type}",
            f"%v{level} = llvm.insertvalue %v{level - 1}, %w{level}[0] : {array_type}",
        ]
    text = f"llvm.mlir.global @g() : {types[-1]} {{ {' '.join(lines)} llvm.return %v40 : {types[-1]} }}"
    assert translate_to_llvm_ir(pyopt.parse(text)).endswith(f"[i8 1{']' * 40}\n")
