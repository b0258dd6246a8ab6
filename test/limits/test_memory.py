"""Memory use: lazy regions stay unmaterialized, and dead objects are freed."""

import gc
import tracemalloc
import weakref

import numpy as np
import pytest
from support.modules import transform_text

import pyopt
from pyopt.cli.opt import main
from pyopt.dialects import arith, func
from pyopt.ir.symbols import SymbolTableCollection
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.rewrite.greedy import apply_patterns

T = "tensor<8x8xf32>"
MATMUL = f"""func.func @f(%a: {T}, %b: {T}) -> {T} {{
  %r = linalg.matmul ins(%a, %b : {T}, {T}) outs(%a : {T}) -> {T}
  return %r : {T}
}}"""


def find_ops(module, name):
    return [op for op in module.walk(implied=False) if op.name == name]


def test_erased_op_is_freed_without_gc():
    module = pyopt.parse(MATMUL)
    pyopt.tile(find_ops(module, "linalg.matmul")[0], [4, 4])
    ops = [weakref.ref(op) for op in module.walk()[1:]]
    gc.disable()
    try:
        Rewriter().erase(module.body.entry.first)
        assert [op() for op in ops] == [None] * len(ops)
    finally:
        gc.enable()


def test_use_of_erased_op_is_reported():
    module = pyopt.parse(MATMUL)
    find_ops(module, "linalg.matmul")[0].erase()
    with pytest.raises(pyopt.PyoptError, match=r"uses a result of an erased 'linalg\.matmul'"):
        pyopt.verify(module)


def test_shared_properties_are_copied_on_write():
    module = pyopt.parse("func.func @f(%a: i32) { %c = arith.cmpi slt, %a, %a : i32  return }")
    [original_op] = find_ops(module, "arith.cmpi")
    cloned_op = original_op.clone()
    Rewriter().update(cloned_op, predicate="eq")
    assert (original_op.predicate, cloned_op.predicate) == ("slt", "eq")


@pytest.mark.parametrize("pipeline", ["canonicalize,cse", "one-shot-bufferize", "inline,symbol-dce"])
def test_passes_do_not_materialize_lazy_regions(pipeline):
    module = transform_text(MATMUL, pipeline)
    assert find_ops(module, "arith.mulf") == []
    assert [op.name for op in module.walk()].count("arith.mulf") == 1


def test_scalar_pattern_matches_in_lazy_regions():
    matched_ops = []
    apply_patterns(
        pyopt.parse(MATMUL),
        PatternSet(pattern(arith.MulFOp)(lambda op, _: matched_ops.append(op))),
        Rewriter(),
    )
    assert len(matched_ops) == 1


def test_symbol_lookup_reflects_renames_and_erasure():
    module = pyopt.parse("func.func private @a()\nfunc.func private @b()")
    first_op, second_op = module.body.entry.ops
    assert SymbolTableCollection().lookup(module, "a") is first_op
    Rewriter().update(first_op, sym_name="c")
    Rewriter().update(second_op, sym_name="a")
    assert [SymbolTableCollection().lookup(module, name) for name in "abc"] == [second_op, None, first_op]
    Rewriter().erase(second_op)
    assert SymbolTableCollection().lookup(module, "a") is None


def build_constant_function(literal, tensor_type):
    return (
        f"func.func @f() -> {tensor_type} {{\n%c = arith.constant dense<{literal}>"
        f" : {tensor_type}\nreturn %c : {tensor_type}\n}}"
    )


@pytest.mark.parametrize("shape", [(10_000,), (5000, 2), (2, 5000), (2, 2500, 2)])
def test_long_lists_keep_their_order(shape):
    integers = (np.arange(10_000) - 100) ** 3
    floats = np.where(integers % 997 == 0, np.inf, integers / 8)
    for element_values, element_type in ((integers, "i64"), (floats, "f64")):
        literal = str(element_values.reshape(shape).tolist()).replace("inf", "0x7FF0000000000000")
        module = pyopt.parse(
            build_constant_function(literal, f"tensor<{'x'.join(map(str, shape))}x{element_type}>")
        )
        assert (pyopt.run(module)[0].ravel() == element_values).all()


def test_invalid_element_at_end_of_long_list_is_reported():
    with pytest.raises(pyopt.PyoptError, match="does not fit in i8"):
        pyopt.parse(build_constant_function([1] * 9000 + [256], "tensor<9001xi8>"))
    with pytest.raises(pyopt.PyoptError, match="differ in length or depth"):
        pyopt.parse(build_constant_function([[1, 2]] * 9000 + [[1]], "tensor<9001x2xi8>"))


def test_large_i1_constant_is_bit_packed():
    booleans = np.random.default_rng(0).random(300_003) < 0.5
    literal = f'"0x{np.packbits(booleans, bitorder="little").tobytes().hex().upper()}"'
    module = pyopt.parse(build_constant_function(literal, f"tensor<{booleans.size}xi1>"))
    assert (pyopt.run(module)[0] == booleans).all()
    assert literal in pyopt.to_text(module)


@pytest.mark.parametrize("digits", ["A5" * 1000 + "01", "A5" * 1000 + "F1", "00" * 1000 + "01", "FF" * 1001])
def test_packed_and_listed_i1_constants_are_identical(digits):
    booleans = np.unpackbits(np.frombuffer(bytes.fromhex(digits), np.uint8), count=8003, bitorder="little")
    [packed_op], [unpacked_op] = [
        find_ops(pyopt.parse(build_constant_function(literal, "tensor<8003xi1>")), "arith.constant")
        for literal in (f'"0x{digits}"', booleans.tolist())
    ]
    assert packed_op.value is unpacked_op.value
    assert packed_op.value.data == (b"\1" if booleans.all() else booleans.tobytes())


def measure_peak_memory(callback):
    tracemalloc.start()
    try:
        callback()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_decimal_parsing_memory_is_below_three_times_text_size():
    pyopt.parse(build_constant_function([0.5, 1.5], "tensor<2xf32>"))
    text = build_constant_function(
        np.random.default_rng(0).random(100_000).round(8).tolist(), "tensor<100000xf32>"
    )
    assert measure_peak_memory(lambda: pyopt.parse(text)) < 3 * len(text)


def test_i1_parsing_memory_is_below_twice_text_size():
    pyopt.parse(build_constant_function([0, 1], "tensor<2xi1>"))
    text = build_constant_function(f'"0x{"A5" * 2_000_000}"', "tensor<16000000xi1>")
    assert measure_peak_memory(lambda: pyopt.parse(text)) < 2 * len(text)


def test_executor_frees_dead_arrays():
    tensor_type = "tensor<100000xf32>"
    body = "".join(
        f"%v{n + 1} = linalg.map {{ arith.negf }} ins(%v{n} : {tensor_type}) outs(%v{n} : {tensor_type})\n"
        for n in range(50)
    )
    module = pyopt.parse(
        f"func.func @f(%v0: {tensor_type}) -> {tensor_type} {{\n{body}return %v50 : {tensor_type}\n}}"
    )
    data = np.ones(100_000, np.float32)
    pyopt.run(module, "f", data)
    assert measure_peak_memory(lambda: pyopt.run(module, "f", data)) < 10 * data.nbytes


def test_split_input_file_frees_each_chunk(tmp_path):
    def count_functions():
        return sum(type(item) is func.FuncOp for item in gc.get_objects())

    input_path = tmp_path / "chunks.mlir"
    input_path.write_text("\n// -----\n".join([MATMUL] * 20))
    gc.collect()
    gc.disable()
    try:
        initial_count = count_functions()
        with pytest.raises(SystemExit, match="0"):
            main([str(input_path), "--split-input-file", "-o", str(tmp_path / "output.mlir")])
        assert count_functions() - initial_count <= 2
    finally:
        gc.enable()
