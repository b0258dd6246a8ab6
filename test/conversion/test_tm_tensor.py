"""The tm_tensor ops compute what NumPy does, in the executor, as loops and as native code."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import pyopt
from pyopt import execute

TEXT = Path(__file__).with_name("tm-tensor-to-loops.mlir").read_text()
SHAPES = array_shapes(min_dims=1, max_dims=3, min_side=0, max_side=6)
ELEMENTS = st.integers(-3, 3)
SUBTRACTION = "%r = arith.subi %a0, %a1 : i32\ntm_tensor.yield %r : i32"
NESTED_SUBTRACTION = """%r = scf.execute_region -> i32 { %d = arith.subi %a0, %a1 : i32 scf.yield %d : i32 }
tm_tensor.yield %r : i32"""


def format_comparison(predicate):
    return f"%r = arith.cmpi {predicate}, %a0, %a1 : i32\ntm_tensor.yield %r : i1"


def format_function(header, inputs, inits, body, is_dynamic, body_argument_count=2):
    """Return a function that applies the op `header` to arguments of the types of `inputs` and `inits`."""
    types = [
        f"tensor<{''.join(f'{"?" if is_dynamic else size}x' for size in array.shape)}i32>"
        for array in (*inputs, *inits)
    ]
    names, count = [f"%x{index}" for index in range(len(types))], len(inputs)
    ins = f"ins({', '.join(names[:count])} : {', '.join(types[:count])})" if inputs else ""
    result_types = ", ".join(types[count:])
    return f"""func.func @f({", ".join(map(": ".join, zip(names, types)))}) -> ({result_types}) {{
      %y:{len(inits)} = {header} {ins} outs({", ".join(names[count:])} : {result_types}) {{
      ^bb0({", ".join(f"%a{index}: i32" for index in range(body_argument_count))}):
        {body}
      }} -> {result_types}
      return {", ".join(f"%y#{index}" for index in range(len(inits)))} : {result_types}
    }}"""


def assert_results(text, arguments, expected_results):
    """Assert that `text` returns `expected_results` for `arguments`, before and after the lowering."""
    module = pyopt.parse(text)
    for _ in range(2):
        for result, expected in zip(execute.run(module, "f", *arguments), expected_results, strict=True):
            np.testing.assert_array_equal(result, expected)
        pyopt.run_pipeline(module, "tm-tensor-to-loops")
    assert "tm_tensor" not in str(module)


@st.composite
def draw_rows(draw):
    source = draw(arrays(np.int32, SHAPES, elements=ELEMENTS))
    return source, draw(st.integers(0, source.ndim - 1))


@given(draw_rows(), st.booleans(), st.booleans(), st.sampled_from([SUBTRACTION, NESTED_SUBTRACTION]))
def test_scan_matches_accumulate(rows, is_inclusive, is_dynamic, body):
    source, dim = rows
    initial = np.full(source.shape[:dim] + source.shape[dim + 1 :], 7, np.int32)
    terms = source if is_inclusive else np.concatenate([np.expand_dims(initial, dim), source], dim)
    prefixes = np.subtract.accumulate(terms, dim).take(np.arange(source.shape[dim]), dim)
    header = f"tm_tensor.scan dimension({dim}) inclusive({str(is_inclusive).lower()})"
    assert_results(
        format_function(header, [source], [source, initial], body, is_dynamic),
        [source, np.zeros_like(source), initial],
        [prefixes, prefixes.take(-1, dim) if source.shape[dim] else initial],
    )


@given(draw_rows(), st.booleans())
def test_sort_is_stable(rows, is_dynamic):
    keys, dim = rows
    indices = np.indices(keys.shape, np.int32)[dim]
    header = f"tm_tensor.sort dimension({dim})"
    assert_results(
        format_function(header, [], [keys, indices], format_comparison("sle"), is_dynamic, 4),
        [keys, indices],
        [np.sort(keys, dim), np.argsort(keys, dim, stable=True)],
    )


@given(draw_rows(), st.integers(0, 3), st.booleans(), st.booleans())
def test_topk_keeps_least_elements(rows, kept_count, has_indices, is_dynamic):
    source, dim = rows
    kept_columns = np.arange(min(kept_count, source.shape[dim]))
    inputs = [source, np.indices(source.shape, np.int32)[dim] + 10] if has_indices else [source]
    inits = [np.full_like(source.take(kept_columns, dim), 99)] * 2
    order = np.argsort(source, dim, stable=True).take(kept_columns, dim)
    header = f"tm_tensor.topk dimension({dim})"
    assert_results(
        format_function(header, inputs, inits, format_comparison("slt"), is_dynamic),
        [*inputs, *inits],
        [np.take_along_axis(source, order, dim), order + 10 * has_indices],
    )


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2)), max_size=5), st.booleans())
def test_scatter_applies_overlapping_updates_in_order(offsets, is_dynamic):
    indices = np.array(offsets, np.int32).reshape(-1, 2)
    updates = np.arange(2 * len(offsets), dtype=np.int32).reshape(-1, 2)
    init = np.arange(15, dtype=np.int32).reshape(3, 5)
    expected = init.copy()
    for update, (column, row) in zip(updates, offsets):
        expected[row, column : column + 2] = update - expected[row, column : column + 2]
    header = "tm_tensor.scatter {dimension_map = array<i64: 1, 0>} unique_indices(false)"
    text = format_function(header, [updates, indices], [init], SUBTRACTION, is_dynamic)
    assert_results(text, [updates, indices, init], [expected])


@pytest.mark.parametrize("row", [-1, 6])
def test_scatter_out_of_bounds_is_undefined(row):
    module = pyopt.parse(TEXT.replace("[[5], [0]", f"[[{row}], [0]"))
    with pytest.raises(pyopt.PyoptError, match="out of bounds"):
        execute.run(module, "scatter", np.zeros((3, 4), np.float32), np.zeros((6, 4), np.float32))


@pytest.mark.parametrize("size", [0, 1, 2, 5, 100_000])
def test_native_sort_leaves_argument_unchanged(size):
    values = np.random.default_rng(size).standard_normal(size, np.float32)
    argument = values.copy()
    [result] = pyopt.compile_function(pyopt.parse(TEXT), "sort")(argument)
    np.testing.assert_array_equal(result, np.sort(values))
    np.testing.assert_array_equal(argument, values)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("scan dimension(1)", "scan dimension(2)", r"'dimension' in the range \[0, 2\), but got 2"),
        (
            "scan dimension(1)",
            "scan dimension(0)",
            "compatible shapes, but got tensor<5xi32> and tensor<3xi32>",
        ),
        ("yield %is_ordered : i1", "yield %left : f32", "yielded value"),
        ("%prefix: i32,", "%extra: i32, %prefix: i32,", "block argument"),
        ("tensor<2xi32>", "tensor<2xi64>", "same element type"),
        (
            "array<i64: 0>} unique_indices(false)\n",
            "array<i64: 1>} unique_indices(false)\n",
            "including the first 1",
        ),
        (
            "array<i64: 0>} unique_indices(false)\n",
            "array<i64: 0, 1>} unique_indices(false)\n",
            "compatible shapes",
        ),
        ("tensor<?xf32>", "memref<?xf32>", "a ranked tensor"),
    ],
)
def test_invalid_op_is_error(old, new, message):
    with pytest.raises(pyopt.PyoptError, match=message):
        pyopt.parse(TEXT.replace(old, new))


def format_attention(arguments, attributes="", is_dynamic=False):
    """Return a function that applies `tm_tensor.attention` to `arguments`, of which the last is the init."""
    element_types = {"bool": "i1", "float16": "f16", "float32": "f32", "int32": "i32"}
    shapes = ["x".join("?" if is_dynamic else str(size) for size in array.shape) for array in arguments]
    *types, result_type = [
        f"tensor<{shape}x{element_types[array.dtype.name]}>" for shape, array in zip(shapes, arguments)
    ]
    names = [f"%x{index}" for index in range(len(types))]
    return f"""func.func @f({", ".join(map(": ".join, zip(names, types)))}, %init: {result_type})
        -> {result_type} {{
      %y = tm_tensor.attention {attributes} ins({", ".join(names)} : {", ".join(types)})
        outs(%init : {result_type}) -> {result_type}
      return %y : {result_type}
    }}"""


IS_CAUSAL = np.broadcast_to(np.tri(3, 5, -1, bool), (2, 3, 5))
"""The first query attends to no key."""


@pytest.mark.parametrize(
    ("dtype", "mask", "scale", "is_dynamic"),
    [
        (np.float32, None, None, True),
        (np.float32, IS_CAUSAL, 0.75, False),
        (np.float16, np.where(IS_CAUSAL, np.arange(5), -np.inf).astype(np.float32), None, False),
    ],
)
def test_attention_matches_weighted_average(dtype, mask, scale, is_dynamic):
    generator = np.random.default_rng(0)
    query, key, value, init = [
        generator.standard_normal(shape).astype(dtype)
        for shape in [(2, 3, 4), (2, 5, 4), (2, 5, 6), (2, 3, 6)]
    ]
    weights = np.exp(np.einsum("bmk,bnk->bmn", query, key, dtype=np.float64) * (scale or 0.5))
    if mask is not None:
        weights *= mask if mask.dtype == bool else np.exp(mask)
    expected = weights @ value / np.maximum(weights.sum(2, keepdims=True), 1e-300)
    arguments = [query, key, value, *([] if mask is None else [mask]), init]
    module = pyopt.parse(
        format_attention(arguments, f"{{scale = {scale} : f64}}" if scale else "", is_dynamic)
    )
    for _ in range(2):
        [result] = execute.run(module, "f", *arguments)
        np.testing.assert_allclose(result, expected, atol=8 * np.finfo(dtype).eps)
        pyopt.run_pipeline(module, "tm-tensor-to-loops")
    assert "tm_tensor" not in str(module)


@pytest.mark.parametrize(
    ("shapes", "dtype", "message"),
    [
        ([(1, 2, 3), (1, 4, 3), (1, 2, 5)], np.float32, "needs 3 inputs"),
        ([(2, 3), (4, 3), (4, 5), (2, 5)], np.float32, "operands of rank 3"),
        ([(1, 2, 3), (1, 4, 3), (1, 4, 5), (1, 2, 5)], np.int32, "a query of floats"),
        ([(1, 2, 3), (1, 4, 3), (1, 4, 5), (1, 2, 1), (1, 2, 5)], np.float32, "dimension 2 .* size 4"),
    ],
)
def test_invalid_attention_is_error(shapes, dtype, message):
    with pytest.raises(pyopt.PyoptError, match=message):
        pyopt.parse(format_attention([np.zeros(shape, dtype) for shape in shapes]))
