"""An op that may be speculated has no undefined behaviour in the executor, whatever its operands are."""

import importlib
import pkgutil
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.values import assert_preserves_values

import pyopt
from pyopt import dialects, execute
from pyopt.analysis.speculation import can_speculate
from pyopt.dialects.arith import ScalarOp
from pyopt.dialects.linalg import StructuredOp
from pyopt.interfaces.speculation import ConditionallySpeculatable
from pyopt.ir import Op, Operand, Result, get_element_type_or_self, get_shape, registry
from pyopt.ir.effects import is_memory_effect_free, is_speculatable
from pyopt.ir.traits import PURE, SPECULATABLE

# In a sample, `$name:TYPE;` is an argument, `@n` an index operand, and `#n` a size. A size or an index is
# `n` by default, which makes the sample safe; the test also draws other constants and run-time values.
T, M, V = "tensor<#4xf32>", "memref<#4xf32>", "vector<4xf32>"
A, B, BUFFER, X = "$a:tensor<#A4xf32>;", "$b:tensor<#B4xf32>;", "$m:memref<#A4xf32>;", "$x:f32;"
TA, TB, MA = "tensor<#A4xf32>", "tensor<#B4xf32>", "memref<#A4xf32>"
GRID, GRID_TYPE = "$g:tensor<#G2x#H2xf32>;", "tensor<#G2x#H2xf32>"
VEC, MATRIX, SQUARE = f"$v:{V};", "$w:vector<2x2xf32>;", "vector<2x2xf32>"
STRIDED = "strided<[?], offset: ?>"
SAMPLES = [
    "arith.constant 1 : i8",
    "ub.poison : i8",
    "func.constant @callee : () -> ()",
    "affine.apply affine_map<(i) -> (i floordiv 2 + i mod 3)>(@1)",
    "affine.min affine_map<(i) -> (i ceildiv 2, 4)>(@1)",
    "affine.max affine_map<(i) -> (i, 4)>(@1)",
    "affine.delinearize_index @1 into (@2) : index",
    "affine.linearize_index disjoint [@1, @1] by (@2, @2) : index",
    f"affine.if affine_set<(i) : (i mod 2 == 0)>(@1) -> f32 {{ affine.yield {X} : f32 }}"
    " else { affine.yield %x : f32 }",
    f"affine.for %i = 0 to 2 iter_args(%s = {X}) -> f32 {{ affine.yield %s : f32 }}",
    f"scf.for %i = @0 to @4 step @1 iter_args(%s = {X}) -> f32 {{"
    f" %e = tensor.extract {A}[%i] : {TA}  scf.yield %e : f32 }}",
    f"scf.if $p:i1; -> f32 {{ scf.yield {X} : f32 }}"
    f" else {{ %e = tensor.extract {A}[@1] : {TA}  scf.yield %e : f32 }}",
    f"arith.addf {A}, $b:{TA}; : {TA}",
    f"arith.select $p:tensor<#A4xi1>;, {A}, %a : tensor<#A4xi1>, {TA}",
    f"tensor.dim {A}, @0 : {TA}",
    f"tensor.rank {A} : {TA}",
    "tensor.empty(@2) : tensor<?xf32>",
    f"tensor.splat {X}[@2] : tensor<?xf32>",
    f"tensor.generate @2 {{ ^bb0(%i: index): tensor.yield {X} : f32 }} : tensor<?xf32>",
    f"tensor.from_elements {X} : tensor<1xf32>",
    f"tensor.extract {A}[@3] : {TA}",
    f"tensor.insert {X} into {A}[@3] : {TA}",
    f"tensor.extract_slice {A}[@1] [@2] [@2] : {TA} to tensor<?xf32>",
    f"tensor.insert_slice $s:tensor<#S2xf32>; into {A}[@1] [2] [@2] : tensor<#S2xf32> into {TA}",
    f"tensor.cast {A} : {TA} to {T}",
    f"tensor.bitcast {A} : {TA} to tensor<#4xi32>",
    f"tensor.collapse_shape {GRID} [[0, 1]] : {GRID_TYPE} into {T}",
    f"tensor.expand_shape {A} [[0, 1]] output_shape [2, 2] : {TA} into tensor<#2x2xf32>",
    f"tensor.concat dim(0) {GRID}, $h:tensor<2x#K2xf32>;"
    f" : ({GRID_TYPE}, tensor<2x#K2xf32>) -> tensor<#4x#2xf32>",
    f"tensor.pad {A} low[@1] high[@0] {{ ^bb0(%i: index): tensor.yield {X} : f32 }} : {TA} to tensor<#5xf32>",
    f"memref.dim {BUFFER}, @0 : {MA}",
    f"memref.rank {BUFFER} : {MA}",
    "memref.get_global @global : memref<4xf32>",
    f"memref.cast {BUFFER} : {MA} to {M}",
    f"memref.memory_space_cast {BUFFER} : {MA} to memref<#A4xf32, 1>",
    f"memref.subview {BUFFER}[@1] [@2] [@2] : {MA} to memref<?xf32, {STRIDED}>",
    f"memref.transpose {BUFFER} (i) -> (i) : {MA} to memref<#A4xf32, strided<[1]>>",
    f"memref.collapse_shape $m:memref<#G2x2xf32>; [[0, 1]] : memref<#G2x2xf32> into {M}",
    f"memref.expand_shape {BUFFER} [[0, 1]] output_shape [2, 2] : {MA} into memref<#2x2xf32>",
    f"memref.extract_strided_metadata {BUFFER} : {MA} -> memref<f32>, index, index, index",
    f"memref.extract_aligned_pointer_as_index {BUFFER} : {MA} -> index",
    f"linalg.add ins({A}, {B} : {TA}, {TB}) outs(%a : {TA}) -> {TA}",
    f"linalg.conv_1d ins({A}, $k:tensor<#K2xf32>; : {TA}, tensor<#K2xf32>)"
    " outs($o:tensor<#O3xf32>; : tensor<#O3xf32>) -> tensor<#O3xf32>",
    "linalg.generic {indexing_maps = [affine_map<(i, j) -> (i - j + 1)>, affine_map<(i, j) -> (i, j)>],"
    f' iterator_types = ["parallel", "parallel"]}} ins({A} : {TA}) outs({GRID} : {GRID_TYPE}) {{'
    f" ^bb0(%e: f32, %o: f32): %i = linalg.index 0 : index  linalg.yield %e : f32 }} -> {GRID_TYPE}",
    f"linalg.pack {A} inner_dims_pos = [0] inner_tiles = [2] into {GRID} : {TA} -> {GRID_TYPE}",
    f"linalg.unpack {GRID} inner_dims_pos = [0] inner_tiles = [2] into {A} : {GRID_TYPE} -> {TA}",
    f"vector.transfer_read {A}[@0], {X} {{in_bounds = [true]}} : {TA}, {V}",
    f"vector.transfer_read {GRID}[@1, @0], {X} : {GRID_TYPE}, {V}",
    f"vector.transfer_write {VEC}, {A}[@0] {{in_bounds = [true]}} : {V}, {TA}",
    f"vector.broadcast {X} : f32 to {V}",
    f"vector.shape_cast {VEC} : {V} to {SQUARE}",
    f"vector.bitcast {VEC} : {V} to vector<4xi32>",
    f"vector.transpose {MATRIX}, [1, 0] : {SQUARE} to {SQUARE}",
    f"vector.shuffle {VEC}, %v [0, 7] : {V}, {V}",
    f"vector.interleave {VEC}, %v : {V} -> vector<8xf32>",
    f"vector.deinterleave {VEC} : {V} -> vector<2xf32>",
    f"vector.extract {VEC}[@1] : f32 from {V}",
    f"vector.insert {X}, {VEC}[@1] : f32 into {V}",
    f"vector.extract_strided_slice {VEC} {{offsets = [1], sizes = [2], strides = [1]}}"
    f" : {V} to vector<2xf32>",
    f"vector.insert_strided_slice {VEC}, %v {{offsets = [0], strides = [1]}} : {V} into {V}",
    f"vector.from_elements {X} : vector<1xf32>",
    f"vector.to_elements {VEC} : {V}",
    "vector.step : vector<4xindex>",
    "vector.vscale",
    "vector.constant_mask [2] : vector<4xi1>",
    "vector.create_mask @2 : vector<4xi1>",
    f"vector.fma {VEC}, %v, %v : {V}",
    f"vector.reduction <mul>, {VEC} : {V} into f32",
    f"vector.multi_reduction <add>, {VEC}, {X} [0] : {V} to f32",
    f"vector.outerproduct {VEC}, %v : {V}, {V}",
    f"vector.scan <add>, {MATRIX}, $u:vector<2xf32>; {{inclusive = true, reduction_dim = 0 : i64}}"
    f" : {SQUARE}, vector<2xf32>",
    "vector.contract {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>,"
    f' affine_map<(i) -> ()>], iterator_types = ["reduction"]}} {VEC}, %v, {X} : {V}, {V} into f32',
]
COMPLEX = "complex<f32>"
COMPLEX_UNARY = "abs angle conj cos exp expm1 im log log1p neg re rsqrt sign sin sqrt tan tanh"
COMPLEX_BINARY = "add atan2 div eq mul neq pow sub"
INDEX_BINARY = "add and maxs maxu mins minu mul or shl shrs shru sub xor"
INDEX_DIVISIONS = "ceildivs ceildivu divs divu floordivs rems remu"
SAMPLES += [
    *[f"complex.{name} $a:{COMPLEX}; : {COMPLEX}" for name in COMPLEX_UNARY.split()],
    *[f"complex.{name} $a:{COMPLEX};, $b:{COMPLEX}; : {COMPLEX}" for name in COMPLEX_BINARY.split()],
    f"complex.powi $a:{COMPLEX};, $b:i32; : {COMPLEX}, i32",
    f"complex.bitcast $a:{COMPLEX}; : {COMPLEX} to i64",
    f"complex.create $a:f32;, $b:f32; : {COMPLEX}",
    f"complex.constant [1.0 : f32, 0.0 : f32] : {COMPLEX}",
    *[f"index.{name} $a:index;, $b:index;" for name in INDEX_BINARY.split()],
    *[f"index.{name} $a:index;, @2" for name in INDEX_DIVISIONS.split()],
    *[f"index.{name} $a:i64; : i64 to index" for name in ("casts", "castu")],
    "index.cmp ult($a:index;, $b:index;)",
    "index.constant 1",
    "index.bool.constant true",
    "index.sizeof",
    '"tosa.const"() {values = dense<1.0> : tensor<2xf32>} : () -> tensor<2xf32>',
    "tosa.const_shape {values = dense<[2, 3]> : tensor<2xindex>} : () -> !tosa.shape<2>",
]
# These ops have no operands and run only inside a launch, so the test draws the launch sizes.
GPU_DIMENSION_OPS = "block_dim block_id cluster_dim cluster_id global_id grid_dim thread_id"
GPU_SAMPLES = [
    *[f"gpu.{name} {axis}" for name in GPU_DIMENSION_OPS.split() for axis in "xyz"],
    *[f"gpu.{name} : index" for name in ("num_subgroups", "subgroup_id", "subgroup_size")],
    "gpu.lane_id",
]
# The executor does not run the llvm dialect, so the test runs the equivalent arith op.
LLVM_DIVISIONS = {"llvm.sdiv": "arith.divsi", "llvm.udiv": "arith.divui"}
SCALAR_FORMS = [
    *[f"$a:{value_type}; : {value_type}" for value_type in ("f32", "i8")],
    *[f"$a:{value_type};, $b:{value_type}; : {value_type}" for value_type in ("f32", "i8")],
    *[f"$a:{a}; : {a} to {b}" for a, b in [("i8", "i32"), ("i32", "i8"), ("f32", "f64"), ("f64", "f32")]],
    *[f"$a:{a}; : {a} to {b}" for a, b in [("i32", "f32"), ("f32", "i8"), ("i8", "index")]],
    "$a:f32;, $b:f32;, $c:f32; : f32",
    "$a:f32; to [$b:f32;, $c:f32;] : f32",
    "$a:f32;, $b:i8; : f32, i8",
    "$a:i8;, $b:i8; : i8, i1",
    "$a:f32;, $b:f32; : f32, f32 to f64",
    "$a:f32;, $b:f32; : f32, f32 to f16",
    "$p:i1;, $a:i8;, $b:i8; : i8",
    "slt, $a:i8;, $b:i8; : i8",
    "olt, $a:f32;, $b:f32; : f32",
]
DIVISION = re.compile(r"arith\.\w*(div|rem)[su]i")
DYNAMIC_INDEX_FORMS = [
    "{0}",
    "affine.max affine_map<(i) -> (i, 0)>({0})",
    "affine.apply affine_map<(i) -> (i mod 3)>({0})",
]
UNSAFE_SAMPLES = [
    "math.ipowi $a:i8;, $b:i8; : i8",
    *[f"index.{name} $a:index;, $b:index;" for name in INDEX_DIVISIONS.split()],
    *[f"{op_name} $a:i8;, $b:i8; : i8" for op_name in LLVM_DIVISIONS],
    "affine.apply affine_map<()[a, b] -> (a floordiv b)>()[@1, $n:index;]",
    "affine.min affine_map<()[a, b] -> (a mod b, 1)>()[@1, $n:index;]",
    "affine.if affine_set<()[a, b] : (a mod b == 0)>()[@1, $n:index;] {}",
    "affine.for %i = 0 to affine_map<()[a, b] -> (a ceildiv b)>()[@1, $n:index;] {}",
    "affine.delinearize_index @1 into (@2, $n:index;) : index, index",
    "tensor.empty($n:index;) : tensor<?xf32>",
    "tensor.cast $a:tensor<?xf32>; : tensor<?xf32> to tensor<4xf32>",
    "tensor.cast $a:tensor<*xf32>; : tensor<*xf32> to tensor<?xf32>",
    f"memref.cast $m:memref<4xf32, {STRIDED}>; : memref<4xf32, {STRIDED}> to memref<4xf32>",
    "arith.addf $a:tensor<?xf32>;, $b:tensor<?xf32>; : tensor<?xf32>",
    f"vector.transfer_read {A}[@1], {X} {{in_bounds = [true]}} : {TA}, {V}",
    f"memref.assume_alignment {BUFFER}, 64 : {MA}",
]


def build_sample(sample, choose_size=str, choose_index=lambda default: f"arith.constant {default} : index"):
    """Return the module, function and op for `sample`. The callbacks map a default size or index to text."""
    sizes, arguments, prologue = {}, {}, []

    def expand_size(match):
        key = match[1] or match.start()
        return sizes[key] if key in sizes else sizes.setdefault(key, choose_size(match[2]))

    def expand_index(match):
        name, definition = f"%index{match.start()}", choose_index(match[1])
        if "{0}" in definition:
            arguments[argument := f"%argument{match.start()}"] = "index"
            if definition == "{0}":
                return argument
            definition = definition.format(argument)
        prologue.append(f"{name} = {definition}")
        return name

    def expand_argument(match):
        arguments[f"%{match[1]}"] = match[2]
        return f"%{match[1]}"

    text = re.sub(r"@(\d)", expand_index, re.sub(r"#([A-Z]?)(\d)", expand_size, sample))
    text = re.sub(r"\$(\w+):(.*?);", expand_argument, text)
    signature = ", ".join(f"{name}: {argument_type}" for name, argument_type in arguments.items())
    module = pyopt.parse(f"""memref.global @global : memref<4xf32> = dense<0.0>
func.func private @callee()
func.func @main({signature}) {{
%two = arith.constant 2 : i8
{"\n".join(prologue)}
{text}
return
}}""")
    function = module.regions[0].entry.last
    return module, function, function.body.entry.last.previous


def find_speculatable_classes():
    """Return the op classes, by name, that have the speculatable trait or a speculation rule."""
    for module in pkgutil.walk_packages(dialects.__path__, "pyopt.dialects."):
        importlib.import_module(module.name)
    registry.load_all_ops()
    op_classes = [Op]
    for op_class in op_classes:
        op_classes += op_class.__subclasses__()
    return {
        op_class.name: op_class
        for op_class in op_classes
        if op_class.__module__.startswith("pyopt.dialects.")
        and vars(op_class).get("name")
        and (
            op_class.traits & SPECULATABLE
            or op_class.is_speculatable not in (Op.is_speculatable, ScalarOp.is_speculatable)
            or ConditionallySpeculatable._models[op_class]
        )
    }


def find_scalar_sample(op_name):
    if DIVISION.fullmatch(op_name):
        return f"{op_name} $a:i8;, %two : i8"
    for op_template in SCALAR_FORMS:
        try:
            build_sample(f"{op_name} {op_template}")
        except pyopt.PyoptError:
            continue
        return f"{op_name} {op_template}"
    raise AssertionError(f"expected one of SCALAR_FORMS to fit {op_name}")


def draw_argument(data, argument_type):
    shape = [data.draw(st.integers(0, 5)) if size is None else size for size in get_shape(argument_type)]
    element_type = str(get_element_type_or_self(argument_type))
    if element_type.startswith("f"):
        values, dtype = st.floats(width=32), f"float{element_type[1:]}"
    elif element_type == COMPLEX:
        values, dtype = st.builds(complex, st.floats(width=32), st.floats(width=32)), "complex64"
    elif element_type == "index":
        values, dtype = st.integers(-2, 6), "int64"
    elif element_type == "i1":
        values, dtype = st.booleans(), "bool"
    else:
        signed_limit = 1 << int(element_type[1:]) - 1
        values, dtype = (
            st.sampled_from([0, -1, -signed_limit]) | st.integers(-signed_limit, signed_limit - 1),
            f"int{element_type[1:]}",
        )
    return np.full(shape, data.draw(values), dtype)


def run_on_arbitrary_operands(data, module, function):
    execute.run(
        module,
        "main",
        *[draw_argument(data, argument_type) for argument_type in function.function_type.inputs],
    )


CLASSES = find_speculatable_classes()
SCALAR_NAMES = sorted(
    name
    for name, op_class in CLASSES.items()
    if op_class.dialect in ("arith", "math") and issubclass(op_class, ScalarOp)
)


def test_each_speculatable_op_has_safe_sample():
    llvm_samples = [f"{op_name} $a:i8;, %two : i8" for op_name in LLVM_DIVISIONS]
    ops = [build_sample(sample)[2] for sample in SAMPLES + GPU_SAMPLES + llvm_samples]
    assert [op.name for op in ops if not can_speculate(op)] == []
    # All structured ops share one rule, which depends only on their indexing maps.
    expected = {name for name, op_class in CLASSES.items() if not issubclass(op_class, StructuredOp)}
    assert expected - {nested_op.name for op in ops for nested_op in op.walk()} - set(SCALAR_NAMES) == set()


@pytest.mark.parametrize("op_name", SCALAR_NAMES)
def test_speculatable_scalar_op_does_not_trap(op_name):
    module, function, op = build_sample(find_scalar_sample(op_name))
    assert can_speculate(op)

    @settings(max_examples=max(settings().max_examples // 3, 1))
    @given(st.data())
    def run_sample(data):
        run_on_arbitrary_operands(data, module, function)

    run_sample()


@pytest.mark.parametrize("op_name", list(filter(DIVISION.fullmatch, SCALAR_NAMES)))
@pytest.mark.parametrize("divisor", [0, -1, 1])
def test_division_is_speculatable_only_by_safe_constant(op_name, divisor):
    module, _, op = build_sample(f"%d = arith.constant {divisor} : i8\n{op_name} $a:i8;, %d : i8")
    assert can_speculate(op) == (divisor == 1 or (divisor == -1 and op_name.endswith("ui")))
    if can_speculate(op):
        execute.run(module, "main", np.int8(-128))


@pytest.mark.parametrize("op_name", LLVM_DIVISIONS)
@pytest.mark.parametrize("divisor", [0, -1, 1, 2, -128])
def test_llvm_division_is_speculatable_only_by_safe_constant(op_name, divisor):
    operands = "$a:i8;, %d : i8"
    op = build_sample(f"%d = llvm.mlir.constant({divisor} : i8) : i8\n{op_name} {operands}")[2]
    assert can_speculate(op) == (divisor != 0 and (op_name, divisor) != ("llvm.sdiv", -1))
    if can_speculate(op):
        module = build_sample(f"%d = arith.constant {divisor} : i8\n{LLVM_DIVISIONS[op_name]} {operands}")[0]
        for dividend in (-128, -1, 0, 127):
            execute.run(module, "main", np.int8(dividend))


@settings(max_examples=max(settings().max_examples // 3, 1))
@given(sizes=st.lists(st.integers(1, 2), min_size=6, max_size=6))
def test_gpu_index_ops_do_not_trap_in_launch(sizes):
    module, _, _ = build_sample(f"""gpu.launch
blocks(%bx, %by, %bz) in (%gx = $a:index;, %gy = $b:index;, %gz = $c:index;)
threads(%tx, %ty, %tz) in (%sx = $d:index;, %sy = $e:index;, %sz = $f:index;) {{
{"\n".join(GPU_SAMPLES)}
gpu.terminator
}}""")
    execute.run(module, "main", *sizes)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.split()[0])
@given(data=st.data())
def test_op_that_is_proven_safe_does_not_trap(sample, data):
    def choose_size(default):
        return data.draw(st.sampled_from([default, default, "?", "?", "1", "5"]))

    def choose_index(default):
        constants = [f"arith.constant {value} : index" for value in (default, default, default, -1, 0, 4)]
        return data.draw(st.sampled_from(constants + DYNAMIC_INDEX_FORMS))

    try:
        module, function, _ = build_sample(sample, choose_size, choose_index)
    except pyopt.PyoptError:
        module, function, _ = build_sample(sample)
    if all(map(can_speculate, function.body.entry.body_ops)):
        run_on_arbitrary_operands(data, module, function)


@pytest.mark.parametrize("sample", UNSAFE_SAMPLES, ids=lambda sample: sample.split()[0])
def test_op_that_may_trap_is_not_speculated(sample):
    assert not can_speculate(build_sample(sample)[2])


def test_pure_alone_does_not_permit_speculation():
    class LookupOp(Op, name="speculation_test.lookup"):
        traits = PURE
        key = Operand()
        result = Result(like="key")
        format = "$key attr-dict `:` type($key)"

    op = build_sample("speculation_test.lookup $a:i8; : i8")[2]
    assert is_memory_effect_free(op)
    assert not is_speculatable(op)


@pytest.mark.parametrize(
    ("upper_bound", "first_op", "is_hoisted"),
    [("%n", "", False), ("%c1", "", True), ("%positive", "", True), ("%c1", 'cf.assert %ok, "empty"', False)],
)
def test_unsafe_op_is_hoisted_only_if_loop_reaches_it(upper_bound, first_op, is_hoisted):
    text = f"""func.func @f(%t: tensor<?xi32>, %x: i32, %n: index, %ok: i1) -> i32 {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %positive = arith.maxsi %n, %c1 : index
  %r = scf.for %i = %c0 to {upper_bound} step %c1 iter_args(%sum = %x) -> i32 {{
    {first_op}
    %u = tensor.insert %x into %t[%c0] : tensor<?xi32>
    %y = tensor.extract %u[%i] : tensor<?xi32>
    %next = arith.addi %sum, %y : i32
    scf.yield %next : i32
  }}
  return %r : i32
}}"""
    tensor = np.zeros(0 if upper_bound == "%n" else 1, np.int32)
    module = assert_preserves_values(text, "loop-invariant-code-motion", inputs=[tensor, 9, 0, True])
    [insert_op] = [op for op in module.walk() if op.name == "tensor.insert"]
    assert (insert_op.parent.name == "func.func") == is_hoisted
