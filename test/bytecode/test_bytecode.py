"""Bytecode round trips, interchange with mlir-opt, and damaged files."""

import random
import re
import subprocess
import tracemalloc
from contextlib import suppress
from pathlib import Path

import pytest
from fuzz.mutants import mutate_bytes
from fuzz.mutations import find_failure
from support.tools import TIMEOUT_SECONDS, find_tool, run_tool

import pyopt
from pyopt.bytecode import dwarf_names
from pyopt.bytecode.affine_reader import read_affine_map, read_integer_set
from pyopt.bytecode.encoding import (
    HAS_REGIONS,
    BytecodeSource,
    Decoder,
    Section,
    encode_section_header,
    encode_varint,
    encode_varints,
    to_zigzag,
)
from pyopt.bytecode.tables import FileTables
from pyopt.bytecode.writer import BytecodeWriter
from pyopt.ir.elements import SparseElementsAttr

PORTABLE = """
func.func @main(%a: tensor<4x?xf32>, %m: memref<8xf32, strided<[2], offset: ?>, 1>, %c: i1) -> f32
    attributes {
      numbers = [true, -3 : i8, -1 : i16, -9223372036854775808, 7 : ui32, 3 : index, -2 : i130, 1.5 : bf16],
      arrays = [array<i1: true, false>, array<i16: -1>, array<f64: 0.5>, dense<true> : tensor<20xi1>,
                dense<[true, false, true]> : tensor<3xi1>, dense<(1.0, 2.0)> : tensor<2xcomplex<f32>>,
                dense<> : tensor<0xi8>, dense<["a", "b"]> : tensor<2x!x.s>,
                sparse<[[1]], [4]> : tensor<3xi32>],
      types = [vector<2x[4]xf16>, vector<3xi1>, tuple<none, si7>, memref<*xf64, 2>, tensor<*xf80>,
               memref<f32>, tensor<2xf8E5M2, "encoding">],
      others = {name = @a::@b, "odd key" = "\\00\\FF" : i32, flag, set = affine_set<(d0) : (d0 >= 0)>}
    } {
  %zero = arith.constant 0 : index loc(fused<"m">["a"("f.py":1:2), callsite("g" at "h.py":3:4)])
  %weights = arith.constant dense_resource<weights> : tensor<2xi32>
  %missing = arith.constant dense_resource<missing> : tensor<2xi32>
  %slice = tensor.extract_slice %a[0, %zero] [2, 2] [1, 1] : tensor<4x?xf32> to tensor<2x2xf32>
  %product = linalg.matmul ins(%slice, %slice : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%slice : tensor<2x2xf32>) -> tensor<2x2xf32>
  cf.br ^definition
^use(%argument: f32):
  %sum = arith.addf %argument, %loaded fastmath<nnan> : f32
  return %sum : f32
^definition:
  %loaded = memref.load %m[%zero] : memref<8xf32, strided<[2], offset: ?>, 1>
  "x.region"(%loaded) ({ "x.use"(%loaded, %c) : (f32, i1) -> () }, {}) {a = #x.y<1>} : (f32) -> ()
  cf.cond_br %c, ^use(%loaded : f32), ^definition
}
{-#
  dialect_resources: {builtin: {weights: "0x100000000100000002000000"}},
  external_resources: {tool: {blob: "0x0800000001", flag: true, text: "abc"}}
#-}
"""
LATEST = """
func.func @main(%a: i64, %i: index, %p: !llvm.ptr) attributes {a = distinct[0]<1>, b = distinct[0]<1>} {
  %sum = llvm.add %a, %a overflow<nsw> : i64 loc("f.py":1:2 to 3:4)
  %loaded = llvm.load %p : !llvm.ptr -> i64 loc("f.py":1:2 to :4)
  %linear = affine.linearize_index disjoint [%i, %i] by (2, 3) : index
  "x.op"() <{key = 1}> : () -> ()
  return
}
"""


def parse(data):
    return pyopt.parse(data, allow_unregistered=True)


def run_mlir_opt(data, *flags, release=22):
    command = [find_tool("mlir-opt", release), "--allow-unregistered-dialect", *flags]
    process = subprocess.run(command, input=data, capture_output=True, timeout=TIMEOUT_SECONDS)
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.mark.parametrize(("text", "version"), [*[(PORTABLE, version) for version in range(7)], (LATEST, 6)])
def test_round_trip_keeps_ir_and_locations(text, version):
    module = parse(text)
    reparsed_module = parse(pyopt.to_bytecode(module, version=version))
    assert pyopt.to_text(reparsed_module, debuginfo=True) == pyopt.to_text(module, debuginfo=True)


@pytest.mark.parametrize(
    ("text", "release", "version"),
    [
        (PORTABLE, 16, 0),
        (PORTABLE, 19, 6),
        (PORTABLE, 22, 3),
        (PORTABLE, 22, 5),
        (PORTABLE, 22, 6),
        (LATEST, 22, 6),
    ],
)
def test_interchange_with_mlir_opt(text, release, version):
    module = parse(text)
    expected = run_mlir_opt(text.encode(), release=release)
    assert run_mlir_opt(pyopt.to_bytecode(module, release, version), release=release) == expected
    flags = [f"--emit-bytecode-version={version}"] if release > 16 else []
    reparsed_module = parse(run_mlir_opt(text.encode(), "--emit-bytecode", *flags, release=release))
    assert pyopt.to_text(reparsed_module, release) == pyopt.to_text(module, release)


def encode_debug_info():
    llvm_ir = Path(__file__).with_name("debug_info.ll").read_text()
    text = run_tool("mlir-translate", llvm_ir, "--import-llvm", "--mlir-print-debuginfo")
    return run_mlir_opt(text.encode(), "--emit-bytecode")


def test_binary_debug_info_is_decoded():
    data = encode_debug_info()
    text = pyopt.to_text(parse(data), debuginfo=True).encode()
    assert run_mlir_opt(text, "--mlir-print-debuginfo") == run_mlir_opt(data, "--mlir-print-debuginfo")


def test_mutated_debug_info_is_valid_or_a_located_error():
    data, generator = encode_debug_info(), random.Random(0)
    failures = {find_failure("cse", mutate_bytes(data, generator)) for _ in range(200)}
    assert failures == {None}


@pytest.mark.parametrize(
    ("template", "names"),
    [
        ("#llvm.di_derived_type<tag = {}>", dwarf_names.TAGS),
        ('#llvm.di_basic_type<name = "a", encoding = {}>', dwarf_names.ENCODINGS),
        ("#llvm.di_subroutine_type<callingConvention = {}>", dwarf_names.CALLING_CONVENTIONS),
        ("#llvm.di_expression<[{}]>", dwarf_names.OPERATIONS),
        (
            '#llvm.di_compile_unit<id = distinct[0]<>, sourceLanguage = {}, file = <"a" in "b">, '
            "isOptimized = true, emissionKind = Full>",
            dwarf_names.LANGUAGES,
        ),
    ],
    ids=["tags", "encodings", "conventions", "operations", "languages"],
)
def test_dwarf_names_match_mlir_opt(template, names):
    text = f'"x.y"() {{a = [{", ".join(map(template.format, names.values()))}]}} : () -> ()'
    decoded_text = str(parse(run_mlir_opt(text.encode(), "--emit-bytecode")))
    assert re.findall(r"DW_\w+", decoded_text) == list(names.values())


def test_invoke_interchange_with_mlir_opt():
    data = (Path(__file__).parents[1] / "dialects/llvm/exceptions.mlir").read_bytes()
    data = data.replace(b"(catch %pointer : !llvm.ptr) (filter %types : !llvm.array<1 x ptr>)", b"")
    module = parse(run_mlir_opt(data, "--emit-bytecode"))
    assert run_mlir_opt(pyopt.to_bytecode(module)) == run_mlir_opt(data)


def make_decoder(data):
    return Decoder(BytecodeSource(data), 0, len(data))


@pytest.mark.parametrize("value", [0, 1, -1, 63, 64, -65, 2**55, 2**63 - 1, -(2**63)])
def test_signed_varint_round_trip(value):
    assert make_decoder(encode_varint(to_zigzag(value))).read_signed() == value


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ([8], "(d0, d1) -> (d0, d1)"),
        ([13, 2, 0, 1], "(d0, d1, d2) -> (d2, d0, d1)"),
        ([14, 2, 2, 0], "(d0, d1, d2) -> (d2, d0)"),
        ([11, 1, 2, 3, 0, 1, 1, 0, 6, 0, 0, 2, 14], "(d0, d1)[s0] -> (d1 + s0, d0 floordiv 7)"),
    ],
)
def test_binary_affine_map(fields, expected):
    assert str(read_affine_map(make_decoder(encode_varints(*fields)))) == f"affine_map<{expected}>"


def test_binary_integer_set():
    decoder = make_decoder(encode_varints(1, 1, 2, 0, 0, 1, 0) + b"\0\1")
    assert str(read_integer_set(decoder)) == "affine_set<(d0)[s0] : (d0 >= 0, s0 == 0)>"


def test_newer_release_with_rounding_mode_is_rejected():
    def write_as_release_24(attributes):
        text = f"func.func @f(%a: f32) {{ %b = arith.addf %a, %a {attributes} : f32 return }}"
        return b"".join(BytecodeWriter(release=24).encode_file(parse(text)))

    assert "arith.addf %arg0, %arg0 : f32" in pyopt.to_text(parse(write_as_release_24("")))
    with pytest.raises(pyopt.PyoptError, match="has no property 'roundingmode'"):
        parse(write_as_release_24("{roundingmode = 1 : i32}"))


def test_old_version_does_not_drop_native_properties():
    with pytest.raises(pyopt.PyoptError, match="requires bytecode version 5 or later for 'overflowFlags'"):
        pyopt.to_bytecode(parse(LATEST), version=4)


def test_resource_is_not_copied(tmp_path):
    size = 1 << 22
    module = parse(f"%w = arith.constant dense_resource<w> : tensor<{size}xi8>")
    module.body.entry.first.value.resource.data = bytes(size)
    data = pyopt.to_bytecode(module)
    parse(data)  # Imports must not be measured.
    tracemalloc.start()
    try:
        pyopt.write_bytecode(parse(data), tmp_path / "copy.mlirbc")
        peak_size = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_size < size / 4
    assert (tmp_path / "copy.mlirbc").read_bytes() == data


def test_every_truncation_is_an_error():
    data = pyopt.to_bytecode(parse(PORTABLE))
    for size in range(4, len(data)):
        with pytest.raises(pyopt.PyoptError, match="invalid bytecode"):
            parse(data[:size])


@pytest.mark.parametrize("text", [PORTABLE, LATEST], ids=["portable", "latest"])
def test_mutated_file_is_valid_or_a_located_error(text):
    data, generator = pyopt.to_bytecode(parse(text)), random.Random(0)
    error_count = 0
    for _ in range(300):
        try:
            module = parse(mutate_bytes(data, generator))
        except pyopt.PyoptError as error:
            assert str(error).startswith("<bytes>:0:0: error: ")
            error_count += 1
        else:
            assert "module" in pyopt.to_text(module, debuginfo=True)
            with suppress(pyopt.PyoptError):
                pyopt.to_bytecode(module)
    assert error_count > 100


NAMED_OPS = """
func.func @f(%x: f32, %a: tensor<2x2xf32>, %b: tensor<2x2xf16>) {
  %0 = linalg.fill ins(%x : f32) outs(%a : tensor<2x2xf32>) -> tensor<2x2xf32>
  %1 = linalg.add ins(%a, %a : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%a : tensor<2x2xf32>) -> tensor<2x2xf32>
  %2 = linalg.add ins(%1, %1 : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%a : tensor<2x2xf32>) -> tensor<2x2xf32>
  %3 = linalg.matmul ins(%b, %b : tensor<2x2xf16>, tensor<2x2xf16>)
      outs(%a : tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}
"""


def get_lazy_flags(module):
    ops = [op for op in module.walk_materialized() if op.dialect == "linalg" and op.regions]
    return [op.regions[0].template_block is not None for op in ops]


@pytest.mark.parametrize("producer", ["pyopt", "mlir-opt"])
def test_implied_bodies_stay_lazy(producer):
    data = NAMED_OPS.encode()
    data = pyopt.to_bytecode(parse(data)) if producer == "pyopt" else run_mlir_opt(data, "--emit-bytecode")
    module = parse(data)
    assert get_lazy_flags(module) == [True] * 4
    assert module.suggested_release is None
    generic_flag = "--mlir-print-op-generic"
    assert run_mlir_opt(pyopt.to_bytecode(module), generic_flag) == run_mlir_opt(
        NAMED_OPS.encode(), generic_flag
    )


@pytest.mark.parametrize(
    ("instruction", "is_lazy"),
    [
        ("arith.addf %p, %q : f32 loc(unknown)", True),
        ("arith.subf %p, %q : f32 loc(unknown)", False),
        ("arith.addf %p, %p : f32 loc(unknown)", False),
        ("arith.addf %p, %q fastmath<nnan> : f32 loc(unknown)", False),
        ("arith.addf %p, %q {tag} : f32 loc(unknown)", False),
        ('arith.addf %p, %q : f32 loc("name")', False),
    ],
)
def test_explicit_body_of_named_op_is_kept(instruction, is_lazy):
    def format_op(name):
        return f"""
        "linalg.{name}"(%a, %a, %a) <{{operandSegmentSizes = array<i32: 2, 1>}}> ({{
        ^entry(%p: f32 loc(unknown), %q: f32 loc(unknown), %r: f32 loc(unknown)):
          %sum = {instruction}
          linalg.yield %sum : f32 loc(unknown)
        }}) : (memref<2xf32>, memref<2xf32>, memref<2xf32>) -> ()"""

    ops = "".join(map(format_op, ["add", "add", "mul"]))
    text = f"func.func @f(%a: memref<2xf32>) {{ {ops} return }}".encode()
    module = parse(run_mlir_opt(text, "--emit-bytecode"))
    assert get_lazy_flags(module) == [is_lazy, is_lazy, False]
    assert pyopt.to_text(module, generic=True) == pyopt.to_text(parse(text), generic=True)


def test_diagnostic_truncates_exponential_location():
    aliases = "".join([f"#l{i + 1} = loc(callsite(#l{i} at #l{i}))\n" for i in range(100)])
    module = parse(f'#l0 = loc("f":1:1)\n{aliases}"x.y"() : () -> () loc(#l100)')
    with pytest.raises(pyopt.PyoptError, match=r"of the bytecode, loc\((callsite\(){21}callsit$"):
        pyopt.parse(pyopt.to_bytecode(module))


def replace_ir_section(data, contents):
    ir_section = FileTables(BytecodeSource(data)).ir
    start_offset = ir_section.offset - len(encode_section_header(Section.IR, ir_section.remaining_byte_count))
    header = encode_section_header(Section.IR, len(contents))
    return data[:start_offset] + header + contents + data[ir_section.end :]


@pytest.mark.parametrize(
    "counts", [(1, 5000, 0), (1, 1, 5000), (5000, 1, 0)], ids=["blocks", "values", "regions"]
)
def test_nested_counts_share_one_budget(counts):
    region_count, block_count, value_count = counts
    op_header = encode_varint(0) + bytes([HAS_REGIONS]) + encode_varint(0)
    level = encode_varint(1 << 1) + op_header + encode_varints(region_count << 1, block_count, value_count)
    data = replace_ir_section(pyopt.to_bytecode(parse("")), level * 100 + bytes(5000))
    with pytest.raises(pyopt.PyoptError, match="more regions, blocks and values"):
        parse(data)


def test_sparse_splat_with_huge_entry_count_is_rejected():
    count = 2**40
    module = parse(
        f"module attributes {{x.i = dense<0> : tensor<{count}x1xi64>,"
        f" x.v = dense<0> : tensor<{count}xi32>}} {{}}"
    )
    indices, values = module.attributes.values()
    module.attributes["x.a"] = SparseElementsAttr(values.type, indices, values)
    with pytest.raises(pyopt.PyoptError, match="expected fewer sparse indices"):
        parse(pyopt.to_bytecode(module))


def test_used_result_of_top_level_op_is_an_error():
    module = parse('%0 = "x.y"(%0) : (i1) -> i1')
    with pytest.raises(pyopt.PyoptError, match="whose results cannot be used"):
        BytecodeWriter().encode_file(module.body.entry.first)
