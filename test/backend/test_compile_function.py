"""Compiled functions agree with the executor, and their calls are safe."""

import os
import resource
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import ml_dtypes
import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from support.modules import transform_text
from support.tools import PYOPT_LOWERING, run_tool

import pyopt
from pyopt.backend.arrays import allocate_aligned
from pyopt.backend.compiler import extract_program
from pyopt.backend.llvm_ir import translate_to_llvm_ir
from pyopt.backend.runtime import get_runtime
from pyopt.backend.target import Target, emit_assembly, get_host_target, load_llvm
from pyopt.cli.run import main as run_command

MATRIX = "tensor<?x?xf32>"
MATMUL = f"""func.func @main(%a: {MATRIX}, %b: {MATRIX}, %c: {MATRIX}) -> ({MATRIX}, {MATRIX}) {{
  %r = linalg.matmul ins(%a, %b : {MATRIX}, {MATRIX}) outs(%c : {MATRIX}) -> {MATRIX}
  return %r, %a : {MATRIX}, {MATRIX}
}}"""
PARALLEL_SUM = """func.func @main(%lower: index, %m: index, %n: index, %step: index) -> index {
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %r = scf.parallel (%h, %i, %j) = (%c1, %lower, %c1) to (%c3, %m, %n) step (%c1, %step, %c3)
      init(%c3) -> index {
    %product = arith.muli %i, %j : index
    %term = arith.addi %product, %h : index
    scf.reduce(%term : index) {
    ^bb0(%x: index, %y: index):
      %sum = arith.addi %x, %y : index
      scf.reduce.return %sum : index
    }
  }
  return %r : index
}"""
CHECKED_DOUBLE = """func.func @main(%values: memref<?xi32>) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %count = memref.dim %values, %c0 : memref<?xi32>
  %copy = memref.alloc(%count) : memref<?xi32>
  memref.copy %values, %copy : memref<?xi32> to memref<?xi32>
  scf.forall (%i) in (%count) {
    %value = memref.load %copy[%i] : memref<?xi32>
    %is_valid = arith.cmpi sge, %value, %zero : i32
    cf.assert %is_valid, "negative value"
    %double = arith.addi %value, %value : i32
    memref.store %double, %values[%i] : memref<?xi32>
  }
  memref.dealloc %copy : memref<?xi32>
  return
}"""


@cache
def compile_text(text, thread_count=3):
    return pyopt.compile_function(pyopt.parse(text), thread_count=thread_count)


def make_unary(value_type, body, result_type=None):
    result_type = result_type or value_type
    return f"func.func @main(%a: {value_type}) -> {result_type} {{\n{body}\nreturn %r : {result_type}\n}}"


def assert_same_as_executor(function, text, *arguments):
    expected = pyopt.run(pyopt.parse(text), None, *arguments)
    for result, expected_result in zip(function(*arguments), expected, strict=True):
        np.testing.assert_array_equal(result, expected_result, strict=True)
        assert result.flags.owndata


@pytest.mark.parametrize("m, k, n", [(3, 4, 5), (0, 2, 3), (100, 2, 100)])
def test_tensor_inputs_are_unchanged(m, k, n):
    lhs, rhs, accumulator = np.ones((k, m), "f").T, np.arange(k * n).reshape(k, n), np.ones((m, n), "f")
    assert_same_as_executor(compile_text(MATMUL), MATMUL, lhs, rhs, accumulator)
    assert (accumulator == 1).all()


def test_large_result_outlives_its_function_and_can_be_resized():
    module, ones_matrix = pyopt.parse(MATMUL), np.ones((100, 100), "f")
    text = pyopt.to_text(module)
    result, _ = pyopt.compile_function(module)(ones_matrix, ones_matrix, ones_matrix)
    compile_text(MATMUL)(ones_matrix, ones_matrix, 2 * ones_matrix)
    result.resize((200, 100), refcheck=False)
    assert (result[:100] == 101).all() and pyopt.to_text(module) == text


@pytest.mark.parametrize(
    "value_type, value",
    [
        ("i4", -3),
        ("i128", -(2**100)),
        ("tensor<3xi1>", [True, False, True]),
        ("tensor<?xi20>", [-5, 2**18 + 1]),
        ("tensor<2xi100>", [-(2**90), 7]),
        ("vector<2x3xi5>", [[1, -2, 7], [-7, 5, 6]]),
        ("vector<3xi1>", [True, False, True]),
    ],
)
def test_integer_types(value_type, value):
    text = make_unary(value_type, f"%r = arith.muli %a, %a : {value_type}")
    assert_same_as_executor(compile_text(text), text, value)


@pytest.mark.parametrize(
    "source, result, shape",
    [
        ("memref<2x3xf32, strided<[1, 5], offset: 2>>", "memref<*xf32>", (2, 3)),
        ("memref<?xvector<3xf32>>", "memref<2xvector<3xf32>>", (2, 3)),
        ("memref<*xcomplex<f32>>", "memref<?xcomplex<f32>>", (6,)),
    ],
)
def test_memref_layouts(source, result, shape):
    text = make_unary(source, f"%r = memref.cast %a : {source} to {result}", result)
    dtype = "F" if "complex" in source else "f"
    assert_same_as_executor(compile_text(text), text, np.arange(6, dtype=dtype).reshape(shape))


@pytest.mark.parametrize("name, dtype", [("f16", np.float16), ("bf16", ml_dtypes.bfloat16)])
def test_truncation_rounds_once_and_keeps_subnormals(name, dtype):
    result_type = f"tensor<?x{name}>"
    text = make_unary("tensor<?xf64>", f"%r = arith.truncf %a : tensor<?xf64> to {result_type}", result_type)
    with np.errstate(all="ignore"):
        values = np.arange(1 << 16, dtype=np.uint16).view(dtype).astype(float)
        midpoints = (values[1:] + values[:-1]) / 2
        inputs = np.concatenate([values, midpoints, np.nextafter(midpoints, 0), [1e300, 1e-300]])
        [expected], [actual] = pyopt.run(pyopt.parse(text), None, inputs), compile_text(text)(inputs)
        np.testing.assert_array_equal(actual.astype(float), expected.astype(float))


def test_subnormal_small_floats_are_not_normal():
    function = compile_text("""func.func @main(%bits: i8) -> i1 {
      %small = arith.bitcast %bits : i8 to f8E5M2
      %is_normal = math.isnormal %small : f8E5M2
      return %is_normal : i1
    }""")
    normal_codes = [code for code in range(128) if function(code)[0]]
    assert normal_codes == list(range(0b00001_00, 0b11111_00))


def test_scalar_condition_selects_between_tensors_of_different_sizes():
    function = compile_text(f"""func.func @main(%c: i1, %a: {MATRIX}, %b: {MATRIX}) -> {MATRIX} {{
      %r = arith.select %c, %a, %b : {MATRIX}
      return %r : {MATRIX}
    }}""")
    assert function(False, np.zeros((2, 2), "f"), np.ones((1, 3), "f"))[0].tolist() == [[1, 1, 1]]


@pytest.mark.parametrize("name", ["f8E5M2", "f8E4M3FN", "f8E4M3FNUZ", "f4E2M1FN"])
def test_small_floats_round_like_executor(name):
    body = f"""%small = arith.truncf %a : tensor<?xf32> to tensor<?x{name}>
      %sum = arith.addf %small, %small : tensor<?x{name}>
      %r = arith.extf %sum : tensor<?x{name}> to tensor<?xf32>"""
    text, inputs = make_unary("tensor<?xf32>", body), np.arange(0, 1 << 32, 1 << 18, np.uint32).view("f")
    assert_same_as_executor(compile_text(text), text, inputs[~np.isnan(inputs)])


@pytest.mark.parametrize(
    "value_type, operation", [("vector<2xf8E5M2>", "arith.mulf"), ("vector<2xi32>", "math.ipowi")]
)
def test_ops_without_llvm_instruction(value_type, operation):
    text = make_unary(value_type, f"%r = {operation} %a, %a : {value_type}")
    assert_same_as_executor(compile_text(text), text, [2, 3])


@pytest.mark.parametrize(
    "shapes, dtype, message",
    [
        ([(2, 2)], "f", "@main takes 3 arguments, but got 1"),
        ([(2, 2), (2,), (2, 2)], "f", "argument #1"),
        ([(2, 2)] * 3, "F", "argument #0 holds complex64"),
        ([(2, 2), (3, 2), (2, 2)], "f", "dimension 0 of argument #1 to equal dimension 1 of argument #0"),
    ],
)
def test_wrong_argument_is_named(shapes, dtype, message):
    with pytest.raises(pyopt.PyoptError, match=message):
        compile_text(MATMUL)(*[np.ones(shape, dtype) for shape in shapes])


@pytest.mark.parametrize("value", [None, [[1.0], [1.0, 2.0]], [[1.0, {}]]])
def test_argument_that_is_no_array_of_numbers_is_named(value):
    with pytest.raises(pyopt.PyoptError, match="argument #1"):
        compile_text(MATMUL)(np.ones((2, 2)), value, np.ones((2, 2)))


@given(st.integers(-5, 5), st.integers(-2, 40), st.integers(-2, 30), st.integers(1, 3))
def test_parallel_reduction_runs_each_iteration_once(lower, m, n, step):
    terms = [i * j + h for h in (1, 2) for i in range(lower, m, step) for j in range(1, n, 3)]
    assert compile_text(PARALLEL_SUM)(lower, m, n, step) == [3 + sum(terms)]


def test_failed_assertion_raises_and_frees_memory():
    function, values = compile_text(CHECKED_DOUBLE), np.ones(1 << 20, np.int32)
    for index in (0, 1 << 19, -1):
        values[:] = 1
        values[index] = -1
        with pytest.raises(pyopt.PyoptError, match=r":10:5: error: the assertion fails: negative value"):
            function(values)
    assert not any(state.allocations for state in get_runtime().idle_states)
    strided_array = np.ones(10, np.int32)
    function(strided_array[::2])
    assert strided_array.tolist() == [2, 1] * 5


def test_repeated_call_reuses_pages():
    function, values = compile_text(CHECKED_DOUBLE, 1), np.zeros(10 << 20, np.int32)
    function(values)
    fault_count = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    function(values)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - fault_count < 1000


def test_concurrent_calls():
    def double_repeatedly(start):
        values = np.full(5000, start, np.int32)
        for _ in range(20):
            function(values)
        return set(values.tolist())

    function = compile_text(CHECKED_DOUBLE)
    with ThreadPoolExecutor(4) as thread_pool:
        assert list(thread_pool.map(double_repeatedly, range(16))) == [{start << 20} for start in range(16)]


def test_call_after_fork():
    function = compile_text(PARALLEL_SUM)
    expected = function(0, 100, 100, 1)
    with warnings.catch_warnings(action="ignore"):
        pid = os.fork()
    if pid == 0:
        try:
            os._exit(function(0, 100, 100, 1) != expected)
        finally:
            os._exit(2)
    assert os.waitpid(pid, 0)[1] == 0


def test_large_alloca_does_not_overflow_stack():
    buffer_type = "memref<100000000xi8>"
    body = f"""%buffer = memref.alloca() : {buffer_type}
      %c0 = arith.constant 0 : index
      %seven = arith.constant 7 : i8
      memref.store %seven, %buffer[%c0] : {buffer_type}
      %r = memref.load %buffer[%a] : {buffer_type}
      vector.print %r : i8"""
    assert compile_text(make_unary("index", body, "i8"))(0) == [7]


def test_llvm_dialect_has_inferred_signature():
    module = transform_text(MATMUL, PYOPT_LOWERING)
    function = pyopt.compile_function(module)
    assert str(function.signature.results[0]) == "memref<?x?xf32>"
    assert function(*np.ones((3, 2, 2), "f"))[0].tolist() == [[3, 3], [3, 3]]


def test_llvm_ir_compiles_for_other_targets():
    module = transform_text(MATMUL, PYOPT_LOWERING)
    llvm_ir = translate_to_llvm_ir(module)
    assert "fmul\ts" in emit_assembly(llvm_ir, Target("aarch64-linux-gnu", "neoverse-n1"))
    assert "main:" in run_tool("llc", llvm_ir)


def test_missing_symbol_is_an_error():
    text = "func.func private @absent_function(i8) -> i8\n"
    with pytest.raises(pyopt.PyoptError, match="no definition of the external symbol @absent_function"):
        compile_text(text + make_unary("i8", "%r = call @absent_function(%a) : (i8) -> i8"))


@pytest.fixture
def run_text(tmp_path):
    def run(text, *flags):
        (path := tmp_path / "input.mlir").write_text(text)
        return CliRunner().invoke(run_command, [str(path), *flags])

    return run


def test_command_prints_what_executor_prints(run_text):
    result = run_text(MATMUL, "--backend=native")
    assert result.exit_code == 0 and result.output == run_text(MATMUL).output


def test_command_reports_crash(run_text):
    text = 'llvm.func @main() {\n "llvm.intr.trap"() : () -> ()\n llvm.return\n}'
    result = run_text(text, "--backend=native")
    assert result.exit_code == 1 and "error: @main crashed with signal" in result.output


def test_command_compares_files(run_text, tmp_path):
    (path := tmp_path / "other.mlir").write_text(MATMUL.replace("return %r, %a", "return %c, %a"))
    result = run_text(MATMUL, "--backend=native", f"--compare={path}")
    assert result.exit_code == 1 and "in native code, result #0" in result.output


def test_command_prints_benchmark(run_text, monkeypatch):
    monkeypatch.setattr("pyopt.cli.run._BENCHMARK_SECONDS", 0)
    assert run_text(MATMUL, "--backend=native", "--benchmark").output.endswith(" ms, 5 calls\n")


def test_padded_op_may_have_argument_as_destination():
    module = pyopt.parse("""func.func @f(%a: tensor<2xi32>, %b: tensor<2xi32>) -> tensor<2xi32> {
      %sum = arith.addi %a, %b : tensor<2xi32>
      %r = bufferization.materialize_in_destination %sum in %b
        : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
      return %r : tensor<2xi32>
    }""")
    destination = np.array([3, 4], np.int32)
    assert pyopt.compile_function(module)([1, 2], destination)[0].tolist() == [4, 6]
    assert destination.tolist() == [3, 4]


def test_gpu_launch_is_rejected():
    module = pyopt.parse("""func.func @f(%n: index) {
      gpu.launch blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n)
                 threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n) { gpu.terminator }
      return
    }""")
    with pytest.raises(pyopt.PyoptError, match=r"cannot run 'gpu\.launch' in native code"):
        pyopt.compile_function(module)


@pytest.mark.parametrize("width", [8, 32, 64])
def test_float_power_takes_any_integer_exponent(width):
    power = pyopt.compile_function(
        pyopt.parse(f"""func.func @f(%x: tensor<4xf32>, %n: tensor<4xi{width}>) -> tensor<4xf32> {{
          %y = math.fpowi %x, %n : tensor<4xf32>, tensor<4xi{width}>
          return %y : tensor<4xf32>
        }}""")
    )
    [result] = power(np.array([2, -2, 4, 5], np.float32), np.array([3, 3, -1, 0], f"int{width}"))
    assert result.tolist() == [8, -8, 0.25, 1]


def test_invalid_optimizer_output_is_discarded(monkeypatch):
    module_class, verified_modules = load_llvm().ModuleRef, []

    def reject_second_verification(module):
        if any(module is verified_module for verified_module in verified_modules):
            raise RuntimeError("Instruction does not dominate all uses!")
        verified_modules.append(module)

    llvm_ir = """define i32 @f(i32 %x) {
      %slot = alloca i32
      store i32 %x, ptr %slot
      %y = load i32, ptr %slot
      ret i32 %y
    }"""
    optimized_assembly = emit_assembly(llvm_ir, get_host_target())
    monkeypatch.setattr(module_class, "verify", reject_second_verification)
    assert emit_assembly(llvm_ir, get_host_target()) != optimized_assembly
    assert len(verified_modules) == 2


def test_symbols_with_names_of_c_functions_keep_their_meaning():
    text = """memref.global "private" constant @exp : memref<f64> = dense<2.0>
    func.func private @sqrt(%a: f64) -> f64 {
      %r = arith.addf %a, %a : f64
      return %r : f64
    }
    func.func @erf(%a: f64) -> (f64, f64, f64, f64) {
      %nine = arith.constant 9.0 : f64
      %double = call @sqrt(%nine) : (f64) -> f64
      %global = memref.get_global @exp : memref<f64>
      %two = memref.load %global[] : memref<f64>
      %exp = math.exp %a : f64
      %erf = math.erf %a : f64
      return %double, %two, %exp, %erf : f64, f64, f64, f64
    }"""
    assert pyopt.compile_function(pyopt.parse(text), "erf")(0.0) == [18, 2, 1, 0]


def test_function_may_deallocate_its_argument():
    body = "%r = memref.load %a[] : memref<f32>\nmemref.dealloc %a : memref<f32>"
    assert compile_text(make_unary("memref<f32>", body, "f32"))(np.array(3, np.float32)) == [3]


def test_argument_has_the_alignment_of_its_accesses():
    body = """%c0 = arith.constant 0 : index
      %x = vector.load %a[%c0] {alignment = 64} : memref<16xi32>, vector<16xi32>
      %y = arith.addi %x, %x : vector<16xi32>
      vector.store %y, %a[%c0] : memref<16xi32>, vector<16xi32>
      %r = memref.extract_aligned_pointer_as_index %a : memref<16xi32> -> index"""
    array = allocate_aligned(68).view(np.int32)[1:]
    array[:] = 3
    [address] = compile_text(make_unary("memref<16xi32>", body, "index"))(array)
    assert (address % 64, array.tolist()) == (0, [6] * 16)


def test_store_to_a_memref_does_not_change_a_tensor_argument():
    text = """func.func @main(%a: tensor<i32>, %m: memref<i32>) -> i32 {
      %nine = arith.constant 9 : i32
      memref.store %nine, %m[] : memref<i32>
      %r = tensor.extract %a[] : tensor<i32>
      return %r : i32
    }"""
    array = np.array(1, np.int32)
    assert (compile_text(text)(array, array), array) == ([1], 9)


def test_stack_overflow_is_an_error():
    function = compile_text("""func.func @main(%size: index, %out: memref<64xindex>) {
      scf.forall (%i) in (64) {
        %buffer = memref.alloca(%size) : memref<?xindex>
        memref.store %i, %buffer[%i] : memref<?xindex>
        %value = memref.load %buffer[%i] : memref<?xindex>
        memref.store %value, %out[%i] : memref<64xindex>
      }
      return
    }""")
    output = np.zeros(64, np.int64)
    with pytest.raises(pyopt.PyoptError, match="stack overflow"):
        function(1 << 27, output)
    function(1 << 20, output)
    assert output.tolist() == list(range(64))


def test_parallel_loop_may_span_more_than_the_signed_range():
    function, bound, step = compile_text(PARALLEL_SUM), (1 << 62) + 5, 1 << 61
    assert function(-bound, bound, 2, step) == [3 + 2 * sum(range(-bound, bound, step)) + 3 * 5]
    assert function(bound, -bound, 2, step) == [3]


def test_too_small_convolution_input_is_an_error():
    vector = "tensor<?xf32>"
    function = compile_text(f"""func.func @main(%a: {vector}, %b: {vector}, %c: {vector}) -> {vector} {{
      %r = linalg.conv_1d ins(%a, %b : {vector}, {vector}) outs(%c : {vector}) -> {vector}
      return %r : {vector}
    }}""")
    assert function(np.ones(4), np.ones(3), np.ones(2))[0].tolist() == [4, 4]
    assert function(np.ones(0), np.ones(3), np.ones(0))[0].tolist() == []
    with pytest.raises(pyopt.PyoptError, match=r"0 of argument #0 to exceed the subscript d0 \+ d1"):
        function(np.ones(3), np.ones(3), np.ones(2))


def test_softmax_checks_its_shapes():
    text = f"""func.func @main(%a: {MATRIX}, %b: {MATRIX}) -> {MATRIX} {{
      %r = linalg.softmax dimension(1) ins(%a : {MATRIX}) outs(%b : {MATRIX}) -> {MATRIX}
      return %r : {MATRIX}
    }}"""
    assert str(extract_program(pyopt.parse(text).get_child_ops()[0])).count("cf.assert") == 2


def test_memref_of_bit_packed_floats_is_an_error():
    buffer_type = "memref<vector<4xf4E2M1FN>>"
    function = compile_text(f"func.func @main(%a: {buffer_type}) {{ return }}")
    with pytest.raises(pyopt.PyoptError, match="cannot exchange a memref of vectors of f4E2M1FN"):
        function(np.ones(4))


def test_truncation_to_a_small_float_takes_the_default_rounding_mode():
    text = make_unary("f32", "%r = arith.truncf %a to_nearest_even : f32 to f8E5M2", "f8E5M2")
    assert compile_text(text)(2.25) == [2]


def test_scaling_casts_and_scale_arithmetic():
    text = """func.func @main(%a: f4E2M1FN, %scale: f8E8M0FNU) -> (f32, f4E2M1FN) {
      %square = arith.mulf %scale, %scale : f8E8M0FNU
      %wide = arith.scaling_extf %a, %square : f4E2M1FN, f8E8M0FNU to f32
      %narrow = arith.scaling_truncf %wide, %scale : f32, f8E8M0FNU to f4E2M1FN
      return %wide, %narrow : f32, f4E2M1FN
    }"""
    assert compile_text(text)(-1.5, 4.0) == [-24, -6]


@pytest.mark.parametrize(
    ("allocation", "memref_type", "message"),
    [
        ("memref.alloc(%a, %a) {alignment = 64} : ", "memref<?x?xi32>", "out of memory"),
        ("memref.alloca(%a, %a) : ", "memref<?x?xi32>", "stack overflow"),
        ("memref.realloc %small(%a) : memref<1xi32> to ", "memref<?xi32>", "out of memory"),
    ],
)
def test_overflowing_allocation_size_is_an_error(allocation, memref_type, message):
    indices = ", ".join(["%last"] * memref_type.count("?"))
    body = f"""%c1 = arith.constant 1 : index
      %seven = arith.constant 7 : i32
      %last = arith.subi %a, %c1 : index
      %small = memref.alloc() : memref<1xi32>
      %m = {allocation}{memref_type}
      memref.store %seven, %m[{indices}] : {memref_type}
      %r = memref.load %m[{indices}] : {memref_type}"""
    function = compile_text(make_unary("index", body, "i32"))
    for size in (1 << 62, (1 << 62) + 1, -1):
        with pytest.raises(pyopt.PyoptError, match=f"@main failed: {message}"):
            function(size)
    assert function(3) == [7]


def test_overflowing_static_allocation_size_is_an_error():
    memref_type = f"memref<{1 << 31}x{1 << 31}xi32>"
    function = compile_text(make_unary("i32", f"%r = memref.alloc() : {memref_type}", memref_type))
    with pytest.raises(pyopt.PyoptError, match="@main failed: out of memory"):
        function(0)
