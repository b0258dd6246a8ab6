"""`cpu-codegen-pipeline` preserves values, for the tile sizes of each instruction set."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.gpu import EXAMPLES_DIRECTORY
from support.modules import format_tensor_type
from support.structured import generic_ops, named_ops
from support.values import assert_preserves_values

import pyopt
from pyopt.backend.llvm_ir import translate_to_llvm_ir
from pyopt.backend.lowering import get_machine_model
from pyopt.backend.target import Target, emit_assembly

MACHINES = {
    "avx512": "vector-width=512 register-count=32",
    "avx2": "vector-width=256 register-count=16",
    "neon": "vector-width=128 register-count=32",
}
FEW = settings(max_examples=max(settings().max_examples // 3, 1))
SAMPLES = st.one_of(
    generic_ops(max_size=40),
    named_ops(names=("matmul", "batch_matmul", "matvec", "vecmat", "dot"), max_size=70),
    named_ops(max_size=3),
)


def compile_for_machine(text, options):
    module = pyopt.parse(text)
    signature = module.get_child_ops()[0].function_type
    pyopt.run_pipeline(module, f"cpu-codegen-pipeline{{{options}}}")
    return module, signature


def assert_native_values(text, options, inputs):
    module, signature = compile_for_machine(text, options)
    actual = pyopt.compile_function(module, "f", signature=signature)(*inputs)
    for actual_array, expected in zip(actual, pyopt.run(pyopt.parse(text), "f", *inputs), strict=True):
        np.testing.assert_allclose(actual_array, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("machine", MACHINES)
@FEW
@given(SAMPLES)
def test_random_ops_compile_to_the_executors_values(machine, sample):
    dtype = np.float32 if sample.element == "f32" else np.int32
    assert_native_values(sample.text, MACHINES[machine], [array.astype(dtype) for array in sample.inputs])


@FEW
@given(st.data(), st.sampled_from(sorted(MACHINES.values())), st.booleans())
def test_random_convolutions_compile_to_the_executors_values(data, options, is_channels_last):
    channel_count, filter_count, height, width = [
        data.draw(st.integers(1, bound)) for bound in (12, 40, 5, 40)
    ]
    window_size, stride = data.draw(st.integers(1, 3)), data.draw(st.sampled_from([1, 2, 5]))
    image_size = [(size - 1) * stride + window_size for size in (height, width)]
    name, shapes = (
        (
            "nhwc_hwcf",
            [
                (2, *image_size, channel_count),
                (window_size, window_size, channel_count, filter_count),
                (2, height, width, filter_count),
            ],
        )
        if is_channels_last
        else (
            "nchw_fchw",
            [
                (2, channel_count, *image_size),
                (filter_count, channel_count, window_size, window_size),
                (2, filter_count, height, width),
            ],
        )
    )
    image_type, weights_type, result = [f"tensor<{'x'.join(map(str, shape))}xf32>" for shape in shapes]
    text = f"""func.func @f(%a: {image_type}, %b: {weights_type}, %c: {result}) -> {result} {{
      %r = linalg.conv_2d_{name} {{strides = dense<{stride}> : tensor<2xi64>}}
        ins(%a, %b : {image_type}, {weights_type}) outs(%c : {result}) -> {result}
      %e = math.absf %r : {result}
      return %e : {result}
    }}"""
    generator = np.random.default_rng(0)
    assert_native_values(
        text, options, [generator.integers(-3, 4, shape).astype(np.float32) for shape in shapes]
    )


def format_generic(indexing_maps, iterators, inputs, init, body):
    """Return a `linalg.generic` whose `body` computes `%y` from `%x0`, `%x1` and so on."""
    names, input_types = zip(*inputs)
    map_texts = ", ".join(f"affine_map<(i, j) -> ({results})>" for results in indexing_maps)
    arguments = ", ".join(f"%x{index}: f32" for index in range(len(indexing_maps)))
    return f"""linalg.generic {{indexing_maps = [{map_texts}], iterator_types = ["parallel", "{iterators}"]}}
      ins({", ".join(names)} : {", ".join(input_types)}) outs({init[0]} : {init[1]}) {{
      ^bb0({arguments}):
        {body}
        linalg.yield %y : f32
      }} -> {init[1]}"""


@st.composite
def layer_chains(draw):
    """Use `draw` for matmuls, transposes, row reductions and elementwise ops on each other's results."""
    size = draw(st.sampled_from([3, 16, 24, 37, 66]))
    matrix, row_type = f"tensor<{size}x{size}xf32>", f"tensor<{size}xf32>"
    lines = [
        "%zero = arith.constant 0.0 : f32",
        f"%matrix = tensor.empty() : {matrix}",
        f"%row = tensor.empty() : {row_type}",
        f"%zeros = linalg.fill ins(%zero : f32) outs(%matrix : {matrix}) -> {matrix}",
        f"%zero_row = linalg.fill ins(%zero : f32) outs(%row : {row_type}) -> {row_type}",
    ]
    values, product_count = ["%a", "%b"], 0
    for index in range(draw(st.integers(2, 7))):
        lhs, rhs = [(name, matrix) for name in (values[-1], draw(st.sampled_from(values)))]
        layer_kind = draw(st.sampled_from(["matmul", "elementwise", "elementwise", "reduction"]))
        combiner = draw(st.sampled_from(["addf", "subf", "maximumf"]))
        body = f"%y = arith.{combiner} %x0, %x1 : f32"
        # Few products keep every value an exact integer.
        if layer_kind == "matmul" and (product_count := product_count + 1) <= 2:
            init = draw(st.sampled_from(["%zeros", *values]))
            text = f"linalg.matmul ins({lhs[0]}, %b : {matrix}, {matrix}) outs({init} : {matrix}) -> {matrix}"
        elif layer_kind == "reduction":
            reduction_text = format_generic(
                [draw(st.sampled_from(["i, j", "j, i"])), "i"],
                "reduction",
                [rhs],
                ("%zero_row", row_type),
                "%y = arith.maximumf %x0, %x1 : f32",
            )
            lines.append(f"%r{index} = {reduction_text}")
            inputs = [lhs, (f"%r{index}", row_type)]
            indexing_maps = ["i, j", draw(st.sampled_from(["i", "i", "j"])), "i, j"]
            text = format_generic(indexing_maps, "parallel", inputs, ("%matrix", matrix), body)
        else:
            indexing_maps = [draw(st.sampled_from(["i, j", "i, j", "j, i"])) for _ in range(3)]
            if draw(st.booleans()):
                body = """%j = linalg.index 1 : index
                  %integer = arith.index_cast %j : index to i32
                  %float = arith.sitofp %integer : i32 to f32
                  %sum = arith.addf %x0, %float : f32
                  %y = arith.subf %sum, %x1 : f32"""
            text = format_generic(indexing_maps, "parallel", [lhs, rhs], ("%matrix", matrix), body)
        values.append(f"%v{index}")
        lines.append(f"{values[-1]} = {text}")
    results = [values[-1], *draw(st.lists(st.sampled_from(values), max_size=1))]
    result_types = ", ".join([matrix] * len(results))
    lines.append(f"return {', '.join(results)} : {result_types}")
    return size, f"func.func @f(%a: {matrix}, %b: {matrix}) -> ({result_types}) {{\n{'\n'.join(lines)}\n}}"


@FEW
@given(layer_chains(), st.sampled_from(sorted(MACHINES.values())), st.sampled_from([1, 2, 3]))
def test_fused_chains_compile_to_the_executors_values(chain, options, thread_count):
    size, text = chain
    inputs = np.random.default_rng(size).integers(-1, 2, (2, size, size)).astype(np.float32)
    assert_native_values(text, f"{options} l1-size=512 l2-size=4096 thread-count={thread_count}", inputs)


@FEW
@given(generic_ops(max_size=12))
def test_stages_preserve_values_on_the_executor(sample):
    pipeline = (
        "cpu-fuse-kernels, cpu-distribute-kernels, cpu-form-kernels,"
        " one-shot-bufferize{bufferize-function-boundaries},"
        " lower-affine, cpu-vectorize-kernels{vector-width=128}"
    )
    assert_preserves_values(sample.text, pipeline, inputs=sample.inputs)


def build_sum(shape):
    source = f"tensor<{shape}xi32>"
    return f"""func.func @f(%a: {source}, %b: tensor<i32>) -> tensor<i32> {{
      %r = linalg.reduce {{ arith.addi }} ins(%a : {source}) outs(%b : tensor<i32>) dimensions = [0, 1]
      return %r : tensor<i32>
    }}"""


@pytest.mark.parametrize(
    ("type_shape", "shape"), [("515x515", (515, 515)), ("?x?", (3, 70)), ("?x?", (0, 5))]
)
def test_reduction_to_a_scalar_is_split_over_threads(type_shape, shape):
    text, source = build_sum(type_shape), np.random.default_rng(0).integers(-9, 9, shape, np.int32)
    assert "parallel_body" in str(compile_for_machine(text, "thread-count=3")[0])
    assert_native_values(text, "thread-count=3", [source, np.int32(7)])


def test_missing_lanes_neither_divide_nor_load():
    text = """func.func @f(%a: tensor<?xi32>, %table: tensor<50xi32>) -> tensor<?xi32> {
      %r = linalg.map ins(%a : tensor<?xi32>) outs(%a : tensor<?xi32>) (%x: i32, %unused: i32) {
        %limit = arith.constant 49 : i32
        %quotient = arith.divsi %limit, %x : i32
        %i = arith.index_cast %quotient : i32 to index
        %y = tensor.extract %table[%i] : tensor<50xi32>
        linalg.yield %y : i32
      }
      return %r : tensor<?xi32>
    }"""
    assert "masked.gather" in str(compile_for_machine(text, "")[0])
    assert_native_values(text, "", [np.arange(1, 22, dtype=np.int32), np.arange(50, dtype=np.int32) ** 2])


@pytest.mark.parametrize("shape", ["5x37", "?x?"])
@pytest.mark.parametrize("element_type", ["f64", "f16", "bf16"])
def test_masks_and_other_float_types_are_vectorized(shape, element_type):
    matrix, mask = f"tensor<{shape}x{element_type}>", f"tensor<{shape}xi1>"
    row = f"tensor<{shape.partition('x')[0]}xi1>"
    text = f"""func.func @f(%a: {matrix}, %b: {matrix}, %m: {mask}, %r: {row}) -> ({matrix}, {mask}, {row}) {{
      %selected = arith.select %m, %a, %b : {mask}, {matrix}
      %less = arith.cmpf ole, %selected, %b : {matrix}
      %all = linalg.reduce {{ arith.andi }} ins(%less : {mask}) outs(%r : {row}) dimensions = [1]
      return %selected, %less, %all : {matrix}, {mask}, {row}
    }}"""
    lhs, rhs, mask_array = np.random.default_rng(0).integers(0, 2, (3, 5, 37))
    lhs[2] = 0
    assert_native_values(text, "vector-width=128", [lhs, rhs, mask_array.astype(bool), np.ones(5, bool)])


@pytest.mark.parametrize(
    ("subscripts", "shape"), [("i, j", (19, 37)), ("j, i", (37, 19)), ("i, 2 * j", (19, 73))]
)
def test_booleans_are_accessed_as_vectors_of_bytes(subscripts, shape):
    source, result = format_tensor_type(shape, "i1"), "tensor<19x37xi1>"
    indexing_maps = f"[affine_map<(i, j) -> ({subscripts})>, affine_map<(i, j) -> (i, j)>]"
    text = f"""func.func @f(%a: {source}, %b: {result}) -> {result} {{
      %r = linalg.generic {{indexing_maps = {indexing_maps}, iterator_types = ["parallel", "parallel"]}}
          ins(%a : {source}) outs(%b : {result}) {{
      ^bb0(%x: i1, %y: i1):
        %z = arith.xori %x, %y : i1
        linalg.yield %z : i1
      }} -> {result}
      return %r : {result}
    }}"""
    assert re.search(r"llvm.load .*-> vector<\d+xi8>", str(compile_for_machine(text, "vector-width=128")[0]))
    generator = np.random.default_rng(0)
    assert_native_values(
        text, "vector-width=128", [generator.random(size) < 0.5 for size in (shape, (19, 37))]
    )


@pytest.mark.parametrize(
    ("machine", "target", "instruction"),
    [
        ("avx512", Target("x86_64-linux-gnu", "skylake-avx512"), r"vfmadd\w+\s.*zmm"),
        ("avx2", Target("x86_64-linux-gnu", "haswell"), r"vfmadd\w+\s.*ymm"),
        ("neon", Target("aarch64-linux-gnu", "neoverse-n1"), r"fmla\s+v\d+\.4s"),
    ],
)
def test_matmul_compiles_to_vector_multiply_adds(machine, target, instruction):
    model = get_machine_model(target)
    assert MACHINES[machine] == f"vector-width={model.vector_width} register-count={model.register_count}"
    matrix = "tensor<96x192xf32>"
    text = f"""func.func @f(%a: tensor<96x64xf32>, %b: tensor<64x192xf32>, %c: {matrix}) -> {matrix} {{
      %r = linalg.matmul ins(%a, %b : tensor<96x64xf32>, tensor<64x192xf32>) outs(%c : {matrix}) -> {matrix}
      return %r : {matrix}
    }}"""
    assembly = emit_assembly(translate_to_llvm_ir(compile_for_machine(text, MACHINES[machine])[0]), target)
    assert len(re.findall(instruction, assembly)) >= 12


@pytest.mark.parametrize("machine", MACHINES)
def test_tile_whose_rows_are_adjacent_in_memory_is_transposed(machine):
    lhs, rhs, result = "tensor<31x400xf32>", "tensor<202x400xf32>", "tensor<31x202xf32>"
    text = f"""func.func @f(%a: {lhs}, %b: {rhs}, %c: {result}) -> {result} {{
      %r = linalg.contract indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (j, k)>,
          affine_map<(i, j, k) -> (i, j)>] ins(%a, %b : {lhs}, {rhs}) outs(%c : {result}) -> {result}
      return %r : {result}
    }}"""
    assert_native_values(text, MACHINES[machine], pyopt.execute.make_inputs(pyopt.parse(text)))
    assert "scatter" not in str(compile_for_machine(text, MACHINES[machine])[0])


def test_row_fusion_computes_a_producer_with_two_users_once():
    matrix = "tensor<64x1024xf32>"
    module = pyopt.parse(f"""func.func @f(%a: {matrix}) -> {matrix} {{
      %empty = tensor.empty() : {matrix}
      %r = linalg.softmax dimension(1) ins(%a : {matrix}) outs(%empty : {matrix}) -> {matrix}
      return %r : {matrix}
    }}""")
    pyopt.run_pipeline(module, "cpu-fuse-kernels,cpu-distribute-kernels{l1-size=32768 thread-count=2}")
    [exponential] = [op for op in module.walk() if op.name == "math.exp"]
    assert exponential.parent.parent.name == "scf.forall"


def test_cyclic_reduction_accumulates_in_private_memory():
    text = (EXAMPLES_DIRECTORY / "tile_reduction.mlir").read_text()
    module = assert_preserves_values(text, "transform-interpreter,cpu-distribute-kernels{thread-count=2}")
    [loop] = [op for op in module.walk() if op.name == "scf.for"]
    assert loop.inits[0].op.name == "bufferization.alloc_tensor"


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("combiner", ["maximumf", "minimumf"])
def test_extremum_keeps_nans_infinities_and_signed_zeros(combiner, machine):
    special_bits = [0, 1, 0x3F800000, 0x7F7FFFFF, 0x7F800000, 0x7F800001, 0x7FC00000, 0x7FFFFFFF]
    values = np.uint32([bits | sign for bits in special_bits for sign in (0, 1 << 31)]).view(np.float32)
    source = np.repeat(values, len(values))[:, None].repeat(77, axis=1)
    row_indices = np.arange(len(source))
    source[row_indices, row_indices % 77] = np.tile(values, len(values))
    text = f"""func.func @f(%a: tensor<256x77xf32>, %b: tensor<256xf32>) -> tensor<256xf32> {{
      %r = linalg.reduce {{ arith.{combiner} }} ins(%a : tensor<256x77xf32>) outs(%b : tensor<256xf32>)
        dimensions = [1]
      return %r : tensor<256xf32>
    }}"""
    inputs = [source, np.full(256, -np.inf if combiner == "maximumf" else np.inf, np.float32)]
    module, signature = compile_for_machine(text, MACHINES[machine])
    assert "llvm.ashr" in str(module)
    [actual] = pyopt.compile_function(module, "f", signature=signature)(*inputs)
    [expected] = pyopt.run(pyopt.parse(text), "f", *inputs)
    np.testing.assert_array_equal(actual, expected)
    assert np.array_equal(np.signbit(actual[expected == 0]), np.signbit(expected[expected == 0]))


@pytest.mark.parametrize("size", [1 << 16, 70_001])
@pytest.mark.parametrize("machine", MACHINES)
def test_long_reduction_reads_each_element_once(machine, size):
    source, scalar = f"tensor<{size}xi32>", "tensor<i32>"
    text = f"""func.func @f(%a: {source}, %b: {source}) -> {scalar} {{
      %seven = arith.constant 7 : i32
      %empty = tensor.empty() : {scalar}
      %init = linalg.fill ins(%seven : i32) outs(%empty : {scalar}) -> {scalar}
      %dot = linalg.dot ins(%a, %b : {source}, {source}) outs(%init : {scalar}) -> {scalar}
      %r = math.absi %dot : {scalar}
      return %r : {scalar}
    }}"""
    inputs = np.random.default_rng(0).integers(1, 4, (2, size), np.int32)
    assert_native_values(text, f"{MACHINES[machine]} thread-count=1", [inputs[0], -inputs[1]])


@pytest.mark.parametrize(("column_count", "is_nontemporal"), [(256, True), (48, True), (251, False)])
@pytest.mark.parametrize("machine", MACHINES)
def test_fused_rows_prefetch_and_bypass_the_cache_if_aligned(machine, column_count, is_nontemporal):
    matrix = f"tensor<62x{column_count}xf32>"
    text = f"""func.func @f(%a: {matrix}) -> {matrix} {{
      %empty = tensor.empty() : {matrix}
      %r = linalg.softmax dimension(1) ins(%a : {matrix}) outs(%empty : {matrix}) -> {matrix}
      return %r : {matrix}
    }}"""
    options = f"{MACHINES[machine]} l1-size=512 l2-size=1024 thread-count=2"
    output = str(compile_for_machine(text, options)[0])
    assert "prefetch" in output
    assert ("nontemporal" in output) == is_nontemporal
    assert_native_values(text, options, [np.random.default_rng(0).random((62, column_count), np.float32)])


@FEW
@given(st.data(), st.sampled_from(sorted(MACHINES.values())), st.booleans(), st.booleans())
def test_padded_windows_compile_to_the_executors_values(data, options, is_pooling, has_epilogue):
    batch_size, channel_count = data.draw(st.integers(1, 3)), data.draw(st.sampled_from([4, 9, 12]))
    height, width = data.draw(st.integers(6, 9)), data.draw(st.integers(6, 37))
    window_size, stride = data.draw(st.integers(2, 5)), data.draw(st.integers(1, 2))
    low, high = [[0, 0, data.draw(st.integers(0, 2)), data.draw(st.integers(1, 2))] for _ in range(2)]
    image_shape = [batch_size, channel_count, height, width]
    padded_shape = [sum(terms) for terms in zip(image_shape, low, high)]
    result_shape = [*image_shape[:2], *[(size - window_size) // stride + 1 for size in padded_shape[2:]]]
    window_shape = [*[channel_count] * (not is_pooling), window_size, window_size]
    image, padded, window, result = [
        f"tensor<{'x'.join(map(str, shape))}xf32>"
        for shape in (image_shape, padded_shape, window_shape, result_shape)
    ]
    name = "pooling_nchw_max" if is_pooling else "depthwise_conv_2d_nchw_chw"
    text = f"""func.func @f(%a: {image}, %w: {window}, %c: {result}) -> {result} {{
      %one = arith.constant 1.0 : f32
      %p = tensor.pad %a low{low} high{high} {{
      ^bb0(%i: index, %j: index, %k: index, %l: index):
        tensor.yield %one : f32
      }} : {image} to {padded}
      %r = linalg.{name} {{strides = dense<{stride}> : tensor<2xi64>}}
        ins(%p, %w : {padded}, {window}) outs(%c : {result}) -> {result}
      %e = arith.subf %r, %c : {result}
      return {"%e" if has_epilogue else "%r"} : {result}
    }}"""
    generator = np.random.default_rng(0)
    inputs = [
        generator.integers(-9, 4, shape).astype(np.float32)
        for shape in (image_shape, window_shape, result_shape)
    ]
    assert_native_values(text, f"{options} l1-size=512 thread-count=2", inputs)


def test_epilogue_reads_the_reduction_as_input_and_init():
    text = """#id = affine_map<(i) -> (i)>
    func.func @f(%a: tensor<5x16xi32>, %init: tensor<16xi32>) -> tensor<16xi32> {
      %sum = linalg.reduce {arith.addi} ins(%a : tensor<5x16xi32>) outs(%init : tensor<16xi32>)
        dimensions = [0]
      %r = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel"]}
          ins(%sum : tensor<16xi32>) outs(%sum : tensor<16xi32>) {
      ^bb0(%x: i32, %y: i32):
        %square = arith.muli %x, %y : i32
        linalg.yield %square : i32
      } -> tensor<16xi32>
      return %r : tensor<16xi32>
    }"""
    assert_native_values(text, "", [np.arange(80, dtype=np.int32).reshape(5, 16), np.ones(16, np.int32)])


@pytest.mark.parametrize(("length", "shape"), [(5, (8,)), (65_543, ())])
def test_output_is_reloaded_after_a_store(length, shape):
    """A long epilogue, or the remainder of a long reduction, is a second kernel in the same block."""
    suffix = "".join([f"{size}x" for size in shape]) + "i32>"
    first, second, output = f"tensor<4x{suffix}", f"tensor<{length}x{suffix}", f"tensor<{suffix}"
    text = f"""func.func @f(%a: {first}, %b: {second}, %init: {output}) -> {output} {{
      %0 = linalg.reduce {{arith.addi}} ins(%a : {first}) outs(%init : {output}) dimensions = [0]
      %1 = linalg.reduce {{arith.addi}} ins(%b : {second}) outs(%0 : {output}) dimensions = [0]
      %2 = math.absi %1 : {output}
      %3 = math.ctlz %2 : {output}
      %4 = math.ctpop %3 : {output}
      %5 = math.cttz %4 : {output}
      %6 = arith.addi %5, %1 : {output}
      return %6 : {output}
    }}"""
    inputs = [np.ones(input_shape, np.int32) for input_shape in ((4, *shape), (length, *shape), shape)]
    assert_native_values(text, f"{MACHINES['avx2']} thread-count=1", inputs)


def test_body_extracts_from_a_captured_vector():
    text = """func.func @f(%a: tensor<16xf32>, %b: tensor<4xf32>) -> tensor<16xf32> {
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0.0 : f32
      %v = vector.transfer_read %b[%c0], %zero : tensor<4xf32>, vector<4xf32>
      %r = linalg.map ins(%a : tensor<16xf32>) outs(%a : tensor<16xf32>) (%x: f32, %unused: f32) {
        %y = vector.extract %v[1] : f32 from vector<4xf32>
        %sum = arith.addf %x, %y : f32
        linalg.yield %sum : f32
      }
      return %r : tensor<16xf32>
    }"""
    assert_native_values(text, "", [np.arange(size, dtype=np.float32) for size in (16, 4)])


@pytest.mark.parametrize("stride", [2, 3, 4])
@pytest.mark.parametrize("length", [3, 21])
def test_static_sizes_avoid_masks_with_avx2(stride, length):
    source_type, result_type = f"tensor<{stride * (length - 1) + 1}xf32>", f"tensor<{length}xf32>"
    text = f"""func.func @f(%x: {source_type}) -> {result_type} {{
      %slice = tensor.extract_slice %x[0] [{length}] [{stride}] : {source_type} to {result_type}
      %y = arith.negf %slice : {result_type}
      return %y : {result_type}
    }}"""
    lowered_text = str(compile_for_machine(text, MACHINES["avx2"])[0])
    assert "masked.store" not in lowered_text
    assert lowered_text.count("masked.load") <= 1  # The remainder may span several registers.
    assert_native_values(text, MACHINES["avx2"], [np.arange(stride * (length - 1) + 1, dtype=np.float32)])


def test_body_loads_from_a_view_that_it_creates():
    text = """func.func @f(%a: tensor<21xindex>, %table: tensor<5x6xindex>) -> tensor<21xindex> {
      %r = linalg.map ins(%a : tensor<21xindex>) outs(%a : tensor<21xindex>) (%x: index, %unused: index) {
        %flat = tensor.collapse_shape %table [[0, 1]] : tensor<5x6xindex> into tensor<30xindex>
        %y = tensor.extract %flat[%x] : tensor<30xindex>
        linalg.yield %y : index
      }
      return %r : tensor<21xindex>
    }"""
    assert_native_values(text, "", [np.arange(21), -np.arange(30).reshape(5, 6)])


def reduce_natively(body, source, init):
    """Return the result of a reduction of the `f32` vector `source` whose `body` computes `%y`."""
    source_type = f"tensor<{len(source)}xf32>"
    text = f"""func.func @f(%a: {source_type}, %b: tensor<f32>) -> tensor<f32> {{
      %r = linalg.reduce ins(%a : {source_type}) outs(%b : tensor<f32>) dimensions = [0] (%x: f32, %s: f32) {{
        {body}
        linalg.yield %y : f32
      }}
      return %r : tensor<f32>
    }}"""
    return pyopt.compile_function(pyopt.parse(text), thread_count=2)(source, init)[0]


@pytest.mark.parametrize(("flags", "largest"), [("", -0.0), ("fastmath<nsz>", 7.0)])
def test_compare_and_select_finds_the_first_maximum(flags, largest):
    body = f"%c = arith.cmpf ogt, %x, %s {flags} : f32\n%y = arith.select %c, %x, %s : f32"
    result = reduce_natively(body, [-1, np.nan, -1, largest, *[0.0] * 96], -3)
    assert result.tobytes() == np.float32(largest).tobytes()


@pytest.mark.parametrize("size", [100, 1 << 17])
def test_sum_of_negative_zeros_is_negative(size):
    assert np.signbit(reduce_natively("%y = arith.addf %x, %s : f32", -np.zeros(size), -0.0))


def test_reduction_loop_that_indexes_the_output_is_not_split():
    text = """func.func @f(%a: tensor<?x?xi32>, %b: tensor<?xi32>) -> tensor<?xi32> {
      %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>],
          iterator_types = ["reduction", "reduction"]} ins(%a : tensor<?x?xi32>) outs(%b : tensor<?xi32>) {
      ^bb0(%x: i32, %sum: i32):
        %y = arith.addi %x, %sum : i32
        linalg.yield %y : i32
      } -> tensor<?xi32>
      return %r : tensor<?xi32>
    }"""
    assert_native_values(text, "thread-count=2", [np.arange(6).reshape(2, 3), np.arange(2)])


def test_small_floats_are_reduced_in_order():
    source, scalar = "tensor<64xf8E4M3FN>", "tensor<f8E4M3FN>"
    text = f"""func.func @f(%a: {source}, %b: {scalar}) -> {scalar} {{
      %r = linalg.reduce {{ arith.addf }} ins(%a : {source}) outs(%b : {scalar}) dimensions = [0]
      return %r : {scalar}
    }}"""
    assert pyopt.compile_function(pyopt.parse(text))(np.ones(64), 0) == [16]


def test_generated_functions_are_in_the_module_of_their_caller():
    module = pyopt.parse("""module { module {
      func.func @f(%buffer: memref<4xf8E5M2>, %x: f8E5M2) {
        scf.forall (%i) in (4) {
          %y = arith.addf %x, %x : f8E5M2
          memref.store %y, %buffer[%i] : memref<4xf8E5M2>
        }
        return
      }
    } }""")
    pyopt.run_pipeline(module, "outline-parallel-loops,emulate-small-floats")
    [inner_module] = module.get_child_ops()
    assert "func.func private @parallel_body" in str(inner_module)
    assert "func.func private @pyopt_extend_f8E5M2" in str(inner_module)


@pytest.mark.parametrize(("row_count", "length"), [(2, "37"), (3, "37"), (4, "37"), (3, "?")])
def test_few_rows_are_interleaved_into_one_store(row_count, length):
    source, result = f"tensor<{row_count}x{length}xf32>", f"tensor<{length}x{row_count}xf32>"
    text = f"""func.func @f(%a: {source}, %b: {result}) -> {result} {{
      %r = linalg.transpose ins(%a : {source}) outs(%b : {result}) permutation = [1, 0]
      return %r : {result}
    }}"""
    lowered_text = str(compile_for_machine(text, MACHINES["avx2"])[0])
    assert re.search(rf"llvm.store .* : vector<{8 * row_count}xf32>", lowered_text)
    matrix = np.arange(row_count * 37, dtype="f").reshape(row_count, 37)
    assert_native_values(text, MACHINES["avx2"], [matrix, np.zeros((37, row_count), "f")])


def test_elementwise_op_without_transpose_stores_one_row_at_a_time():
    matrix = "tensor<64x1024xf32>"
    text = f"""func.func @f(%a: tensor<1024xf32>, %b: {matrix}) -> {matrix} {{
      %r = linalg.broadcast ins(%a : tensor<1024xf32>) outs(%b : {matrix}) dimensions = [0]
      return %r : {matrix}
    }}"""
    lowered_text = str(compile_for_machine(text, MACHINES["avx512"])[0])
    assert len(re.findall(r"llvm.store .* : vector<16xf32>", lowered_text)) == 1


@pytest.mark.parametrize(
    "arithmetic",
    [
        "%j = arith.addi %shift, %i : index",
        "%j = arith.subi %last, %i : index",
        "%k = arith.subi %last, %i : index\n%j = arith.subi %k, %shift : index",
        "%k = arith.subi %shift, %i : index\n%j = arith.subi %last, %k : index",
    ],
)
@pytest.mark.parametrize("length", [32, 37])
def test_shifted_and_reversed_extractions_load_whole_vectors(arithmetic, length):
    result = f"tensor<{length}xi32>"
    text = f"""func.func @f(%a: tensor<99xi32>, %b: {result}, %shift: index) -> {result} {{
      %last = arith.constant 50 : index
      %r = linalg.map outs(%b : {result}) (%unused: i32) {{
        %i = linalg.index 0 : index
        {arithmetic}
        %x = tensor.extract %a[%j] : tensor<99xi32>
        linalg.yield %x : i32
      }}
      return %r : {result}
    }}"""
    assert re.search(r"llvm.load .*-> vector<8xi32>", str(compile_for_machine(text, MACHINES["avx2"])[0]))
    assert_native_values(text, MACHINES["avx2"], [np.arange(99, dtype="i"), np.zeros(length, "i"), 3])
