"""Function attributes, linkage and the data layout's index width reach LLVM IR."""

import re

import pytest
from support.modules import transform_text
from support.tools import run_lowered, run_tool, run_with_pyopt_lowering

import pyopt
from pyopt.conversion.convert_to_llvm import convert_to_llvm
from pyopt.conversion.llvm_common.options import LLVMConversionOptions
from pyopt.rewrite import Rewriter

COMBINED_PIPELINE = "convert-scf-to-cf,convert-to-llvm"
PER_DIALECT_PIPELINE = (
    "convert-scf-to-cf,convert-func-to-llvm,convert-vector-to-llvm,finalize-memref-to-llvm,"
    "convert-arith-to-llvm,convert-cf-to-llvm,convert-ub-to-llvm,reconcile-unrealized-casts"
)


def lower_text(text, pipeline=COMBINED_PIPELINE, *, generic=False):
    module = transform_text(text, pipeline)
    return pyopt.to_text(module, generic=generic)


def wrap_with_index_width(text, width):
    return f"module attributes {{dlti.dl_spec = #dlti.dl_spec<index = {width} : i64>}} {{ {text} }}"


DECLARATIONS = """
memref.global "private" @hidden : memref<2xf32>
memref.global @imported : memref<2xf32>
func.func private @variadic(i32) attributes {func.varargs = true}
func.func private @only_variadic() attributes {func.varargs = true}
func.func private @fixed(i32) attributes {func.varargs = false}
func.func private @optional() attributes {llvm.linkage = #llvm.linkage<extern_weak>}
func.func private @by_value(!llvm.ptr {llvm.byval = index})
func.func private @pure() attributes {llvm.readnone}
func.func private @callback(memref<2xf32> {llvm.noalias}) attributes {llvm.emit_c_interface}
func.func private @bare(memref<2xi64> {llvm.noalias}, i64) -> memref<2xi64> attributes {llvm.bareptr}
func.func @ignore_rest(%a: i32) attributes {func.varargs = true} { return }
func.func private @cold() attributes {CConv = #llvm.cconv<coldcc>}
func.func @local(%a: i8) -> (i8 {llvm.signext}) attributes {llvm.linkage = #llvm.linkage<internal>} {
  return %a : i8
}
func.func @wrapped(%a: i8 {llvm.zeroext}) -> (i8 {llvm.zeroext}) attributes {llvm.emit_c_interface} {
  return %a : i8
}
func.func @pair(%a: i8 {llvm.signext}) -> (i8 {llvm.signext}, i8) attributes {llvm.emit_c_interface} {
  return %a, %a : i8, i8
}
func.func @fast(%a: i32, %b: i8, %f: (i8) -> i8)
    attributes {CConv = #llvm.cconv<fastcc>, llvm.linkage = #llvm.linkage<weak>} {
  call @variadic(%a) : (i32) -> ()
  call @fast(%a, %b, %f) : (i32, i8, (i8) -> i8) -> ()
  %r = call_indirect %f(%b) {arg_attrs = [{llvm.signext}], res_attrs = [{llvm.zeroext}]} : (i8) -> i8
  return
}"""
EXPECTED_LLVM_IR = """@hidden = private global [2 x float] undef
@imported = external global [2 x float]
declare void @variadic(i32, ...)
declare void @only_variadic(...)
declare void @fixed(i32)
declare extern_weak void @optional()
declare void @by_value(ptr byval(i64))
memory(none)
define private void @callback(ptr %0, ptr noalias %1,
declare void @_mlir_ciface_callback(ptr)
declare ptr @bare(ptr noalias, i64)
define void @ignore_rest(i32 %0, ...)
declare coldcc void @cold()
define internal signext i8 @local(i8 %0)
define zeroext i8 @wrapped(i8 zeroext %0)
define zeroext i8 @_mlir_ciface_wrapped(i8 zeroext %0)
define void @_mlir_ciface_pair(ptr %0, i8 signext %1)
define weak fastcc void @fast(i32 %0, i8 %1, ptr %2)
call void (i32, ...) @variadic(i32 %0)
call fastcc void @fast(
call zeroext i8 %2(i8 signext %1)"""


@pytest.mark.parametrize("generic", [False, True])
def test_attributes_reach_llvm_ir(generic):
    lowered_ir = lower_text(DECLARATIONS, generic=generic)
    assert pyopt.to_text(pyopt.parse(lowered_ir), generic=generic) == lowered_ir
    llvm_ir = run_tool("mlir-translate", lowered_ir, "--mlir-to-llvmir")
    assert [line for line in EXPECTED_LLVM_IR.splitlines() if line not in llvm_ir] == []


@pytest.mark.parametrize("pipeline", [COMBINED_PIPELINE, PER_DIALECT_PIPELINE])
def test_bare_pointers_keep_offset_strides_and_ownership(pipeline):
    text = """!view = memref<2xi64, strided<[2], offset: 1>>
    memref.global "private" @unused : memref<2xi64>
    func.func @create() -> memref<4xi64> attributes {llvm.bareptr} {
      %c0 = arith.constant 0 : index
      %values = arith.constant dense<[1, 2, 3, 4]> : vector<4xi64>
      %m = memref.alloc() {alignment = 4096} : memref<4xi64>
      vector.store %values, %m[%c0] : memref<4xi64>, vector<4xi64>
      return %m : memref<4xi64>
    }
    func.func @main() {
      %c0 = arith.constant 0 : index
      %m = call @create() : () -> memref<4xi64>
      %view = memref.subview %m[1] [2] [2] : memref<4xi64> to !view
      %same, %last = call @get_last(%view) : (!view) -> (!view, i64)
      %first = memref.load %same[%c0] : !view
      vector.print %first : i64
      vector.print %last : i64
      memref.dealloc %m : memref<4xi64>
      return
    }
    func.func @get_last(%m: !view) -> (!view, i64) attributes {llvm.bareptr} {
      %c1 = arith.constant 1 : index
      %x = memref.load %m[%c1] : !view
      return %m, %x : !view, i64
    }"""
    assert run_lowered(lower_text(text, pipeline)).split() == ["2", "4"]


@pytest.mark.parametrize("pipeline", [COMBINED_PIPELINE, PER_DIALECT_PIPELINE])
def test_narrow_index_preserves_values(pipeline):
    text = """memref.global "private" @g : memref<2x3xindex> = dense<[[1, 2, 3], [4, 5, 6]]>
    func.func @erase_rank(%m: memref<2x3xindex>) -> memref<*xindex> {
      %u = memref.cast %m : memref<2x3xindex> to memref<*xindex>
      return %u : memref<*xindex>
    }
    func.func @main() {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %g = memref.get_global @g : memref<2x3xindex>
      %m = memref.alloc() {alignment = 64} : memref<2x3xindex>
      memref.copy %g, %m : memref<2x3xindex> to memref<2x3xindex>
      %u = call @erase_rank(%m) : (memref<2x3xindex>) -> memref<*xindex>
      %size = memref.dim %u, %c1 : memref<*xindex>
      vector.print %size : index
      %ranked = memref.cast %u : memref<*xindex> to memref<?x?xindex>
      %row = vector.load %ranked[%c1, %c0] : memref<?x?xindex>, vector<3xindex>
      %steps = vector.step : vector<3xindex>
      %sum = arith.addi %row, %steps : vector<3xindex>
      %wide = arith.index_cast %sum : vector<3xindex> to vector<3xi64>
      vector.print %wide : vector<3xi64>
      return
    }"""
    lowered_ir = lower_text(wrap_with_index_width(text, 32), pipeline)
    assert "(ptr, ptr, i32, array<2 x i32>, array<2 x i32>)" in lowered_ir
    # mlir-runner does not register the dlti dialect.
    assert run_lowered(re.sub("attributes {dlti.*?}", "", lowered_ir)) == "3\n( 4, 6, 8 )\n"


def test_innermost_data_layout_determines_index_width():
    declaration = "func.func private @f(index)"
    layout = "#dlti.dl_spec<#dlti.dl_entry<index, 16 : i32>>"
    inner_modules = (
        f"module attributes {{dlti.dl_spec = {layout}}} {{ {declaration} }} module {{ {declaration} }}"
    )
    assert re.findall(r"@f\((\w+)\)", lower_text(wrap_with_index_width(inner_modules, 32))) == ["i16", "i32"]


@pytest.mark.parametrize(("options", "expected_type"), [("dynamic=true", "i32"), ("dynamic=false", "i64")])
def test_dynamic_option_selects_data_layout(options, expected_type):
    text = wrap_with_index_width("func.func private @f(index)", 32)
    assert f"@f({expected_type})" in lower_text(text, f"convert-to-llvm{{{options}}}")


@pytest.mark.parametrize(("use_32bit_indices", "lane_type"), [("true", "i32"), ("false", "i64")])
def test_mask_bound_is_not_truncated(use_32bit_indices, lane_type):
    calls = [
        f"%bound{number} = arith.constant {bound} : index call @print_mask(%bound{number}) : (index) -> ()"
        for number, bound in enumerate([2, 2**31, 2**32 + 1, 1 - 2**32])
    ]
    text = f"""func.func @print_mask(%bound: index) {{
      %mask = vector.create_mask %bound : vector<3xi1>
      %lanes = arith.extui %mask : vector<3xi1> to vector<3xi8>
      vector.print %lanes : vector<3xi8>
      return
    }}
    func.func @main() {{ {" ".join(calls)} return }}"""
    vector_pass = f"convert-vector-to-llvm{{force-32bit-vector-indices={use_32bit_indices}}}"
    lowered_ir = lower_text(text, f"convert-vector-to-scf,{vector_pass},{PER_DIALECT_PIPELINE}")
    assert re.findall(r"llvm.icmp .* : vector<3x(\w+)>", lowered_ir) == [lane_type]
    assert run_lowered(lowered_ir) == "( 1, 1, 0 )\n( 1, 1, 1 )\n( 1, 1, 1 )\n( 0, 0, 0 )\n"


def test_index_width_parameter_overrides_data_layout():
    module = pyopt.parse(wrap_with_index_width("func.func private @f(index)", 32))
    convert_to_llvm(module, Rewriter(), LLVMConversionOptions(index_width=16))
    assert "@f(i16)" in pyopt.to_text(module)


@pytest.mark.parametrize(
    "erase_rank",
    ["memref.cast %m : memref<2x2xf32> to", "func.call @erase_rank(%m) : (memref<2x2xf32>) ->"],
)
def test_unranked_descriptor_in_loop_does_not_grow_stack(erase_rank):
    text = """func.func @erase_rank(%m: memref<2x2xf32>) -> memref<*xf32> {
      %unranked = memref.cast %m : memref<2x2xf32> to memref<*xf32>
      return %unranked : memref<*xf32>
    }
    func.func @get_rank(%u: memref<*xf32>) -> index {
      %rank = memref.rank %u : memref<*xf32>
      return %rank : index
    }
    func.func @main() {
      %m = memref.alloca() : memref<2x2xf32>
      %zero = arith.constant 0 : index
      %total = affine.for %i = 0 to 500000 iter_args(%sum = %zero) -> index {
        %u = ERASE_RANK memref<*xf32>
        %rank = func.call @get_rank(%u) : (memref<*xf32>) -> index
        %next = arith.addi %sum, %rank : index
        affine.yield %next : index
      }
      vector.print %total : index
      return
    }"""
    assert run_with_pyopt_lowering(text.replace("ERASE_RANK", erase_rank)) == "1000000\n"


STRIDED = "memref<2xf32, strided<[2]>>"
INVALID_CASES = {
    "argument #0 .* static shape": "func.func private @f(memref<?xf32>) attributes {llvm.bareptr}",
    "result #0 .* static shape": "func.func private @f() -> memref<*xf32> attributes {llvm.bareptr}",
    "cannot take the address": """func.func @f(%m: memref<2xf32>) attributes {llvm.bareptr} {
      %f = constant @f : (memref<2xf32>) -> ()
      return
    }""",
    "cannot have a C interface": (
        "func.func private @f() attributes {func.varargs = true, llvm.emit_c_interface}"
    ),
    "but got internal": "func.func private @f() attributes {llvm.linkage = #llvm.linkage<internal>}",
    "expected 'llvm.linkage' to be one of": "func.func private @f() attributes {llvm.linkage = 1}",
    "8, 16, 32 or 64": wrap_with_index_width("func.func private @f(index)", 7),
    "index of 16 bits, but got 40000": wrap_with_index_width(
        "func.func @f() { %m = memref.alloc() : memref<40000xi8>\nreturn }", 16
    ),
    "memrefCopy": wrap_with_index_width(
        f"func.func @f(%m: {STRIDED}) {{ memref.copy %m, %m : {STRIDED} to {STRIDED}\nreturn }}", 32
    ),
}


@pytest.mark.parametrize("message", INVALID_CASES)
def test_unsupported_convention_is_error(message):
    with pytest.raises(pyopt.PyoptError, match=message):
        lower_text(INVALID_CASES[message])
