"""Printing and reparsing preserves the IR, in both the custom and the generic form."""

import gc
import math
import random
import weakref
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.programs import tensor_programs
from support.tools import run_mlir_opt

from pyopt import api, ir
from pyopt.ir import locations
from pyopt.ir.affine import get_binary_expr
from pyopt.ir.elements import get_element_byte_size
from pyopt.ir.floats import FLOAT_FORMATS


def short_lists(elements):
    return st.lists(elements, max_size=3)


def is_not_sum(expr):
    """Return whether `expr` is not a sum.

    As in mlir-opt, `a + (b + c)` prints without parentheses, so it reparses as a different tree.
    """
    return getattr(expr, "operator", "") != "+"


names = st.text(st.characters(exclude_categories=["Cs"]), min_size=1, max_size=4)
integers = st.builds(ir.IntegerType, st.sampled_from([1, 8, 16, 24, 64, 128])) | st.just(ir.index)
floats = st.sampled_from([ir.FloatType(name) for name in FLOAT_FORMATS if name != "f80"])
sizes = st.none() | st.integers(0, 99)
expressions = st.recursive(
    st.sampled_from([ir.AffineDim(0), ir.AffineDim(1), ir.AffineSymbol(0)]),
    lambda inner: (
        st.builds(get_binary_expr, st.just("+"), inner, inner.filter(is_not_sum))
        | st.builds(
            get_binary_expr,
            st.sampled_from(["+", "*", "mod", "floordiv", "ceildiv"]),
            inner,
            st.integers(1, 9).map(ir.AffineConstant),
        )
    ),
    max_leaves=4,
)
types = st.recursive(
    st.one_of(
        integers,
        floats,
        st.builds(ir.TensorType, short_lists(sizes), floats | st.builds(ir.ComplexType, floats)),
        st.builds(ir.VectorType, short_lists(st.integers(1, 9)), integers),
        st.builds(
            ir.MemRefType, st.tuples(sizes), floats, st.builds(ir.StridedLayout, st.tuples(sizes), sizes)
        ),
    ),
    lambda inner: (
        st.builds(ir.TupleType, short_lists(inner))
        | st.builds(ir.FunctionType, short_lists(inner), short_lists(inner))
    ),
    max_leaves=4,
)
location_attributes = st.recursive(
    st.builds(locations.FileLoc, names, st.tuples(st.integers(0, 9), st.integers(0, 9))),
    lambda inner: (
        st.builds(locations.NameLoc, names, inner)
        | st.builds(locations.CallSiteLoc, inner, inner)
        | st.builds(locations.fuse_locations, short_lists(inner))
    ),
    max_leaves=3,
)


@st.composite
def dense_attributes(draw):
    shape = draw(st.sampled_from([(), (0,), (3,), (2, 2), (101,)]))
    value_type = ir.TensorType(
        shape, draw(st.sampled_from([ir.i1, ir.i16, ir.f32, ir.bf16, ir.ComplexType(ir.f64)]))
    )
    data = draw(st.randoms(use_true_random=True)).randbytes(
        get_element_byte_size(value_type) * math.prod(shape)
    )
    return ir.DenseElementsAttr(
        value_type, bytes(byte & 1 for byte in data) if value_type.element_type is ir.i1 else data
    )


attributes = st.recursive(
    st.one_of(
        types,
        location_attributes,
        dense_attributes(),
        st.builds(ir.IntegerAttr, st.integers(), integers),
        floats.flatmap(
            lambda t: st.builds(ir.FloatAttr.from_bits, st.integers(0, 2**t.width - 1), st.just(t))
        ),
        st.builds(ir.StringAttr, names),
        st.builds(ir.SymbolRefAttr, names, names),
        st.builds(ir.DenseArrayAttr, short_lists(st.integers(-(2**63), 2**63 - 1))),
        st.builds(ir.AffineMap, st.just(2), st.just(1), short_lists(expressions)),
    ),
    lambda inner: (
        st.builds(ir.ArrayAttr, short_lists(inner))
        | st.builds(ir.DictionaryAttr, st.dictionaries(names, inner, max_size=3))
    ),
    max_leaves=5,
)


@settings(max_examples=settings().max_examples * 4)
@given(st.data(), st.booleans())
def test_attributes_round_trip(data, local_scope):
    attribute = data.draw(attributes)
    module = api.parse("module {}")
    module.attributes["test.x"] = attribute
    assert api.parse(api.to_text(module, local_scope=local_scope)).attributes["test.x"] is attribute


def assert_round_trip(text):
    module = api.parse(text, allow_unregistered=True)
    expected = api.to_text(module, generic=True)
    for is_generic in (False, True):
        reparsed_module = api.parse(api.to_text(module, generic=is_generic), allow_unregistered=True)
        assert api.to_text(reparsed_module, generic=True) == expected


@settings(max_examples=10)
@given(tensor_programs())
def test_programs_round_trip(text):
    assert_round_trip(text)


@pytest.mark.parametrize("name", ["attributes", "locations", "structure"])
@pytest.mark.parametrize("flags", ["", "--mlir-print-op-generic", "--mlir-print-debuginfo"])
def test_output_matches_mlir_opt(name, flags):
    text = Path(__file__).with_name(f"{name}.mlir").read_text()
    assert_round_trip(text)
    module = api.parse(ir.Source(text, "<stdin>"), allow_unregistered=True)
    printed_text = api.to_text(module, generic="generic" in flags, debuginfo="debuginfo" in flags)
    assert printed_text.strip() == run_mlir_opt(text, "--allow-unregistered-dialect", *flags.split()).strip()


def test_large_constant_round_trips_and_is_freed():
    hex_digits = random.Random(0).randbytes(1_500_000).hex().upper()
    module = api.parse(f'module attributes {{test.x = dense<"0x{hex_digits}"> : tensor<1500000xi8>}} {{}}')
    assert f'dense<"0x{hex_digits}"> : tensor' in api.to_text(module)
    constant = weakref.ref(module.attributes["test.x"])
    assert ir.DenseElementsAttr(constant().type, bytes.fromhex(hex_digits)) is constant()
    del module
    gc.collect()
    assert constant() is None


def test_sparse_and_resource_elements_convert_to_dense():
    module = api.parse(
        """module attributes {
          test.dense = dense<[[0, 7], [9, 0]]> : tensor<2x2xi8>,
          test.sparse = sparse<[[1, 0], [0, 1]], [9, 7]> : tensor<2x2xi8>,
          test.resource = dense_resource<blob> : tensor<2x2xi8>
        } {}
        {-# dialect_resources: {builtin: {blob: "0x0100000000070900"}} #-}"""
    )
    assert {attribute.to_dense() for attribute in module.attributes.values()} == {
        module.attributes["test.dense"]
    }


def test_long_nested_regions_print_in_order():
    lines = [f'"x.y"() {{n = {op_index} : i32}} : () -> ()' for op_index in range(1500)]
    text = "\n".join(["module {", *lines[:500], "module {", *lines[500:1000], "}", *lines[1000:], "}"])
    printed_text = api.to_text(api.parse(text, allow_unregistered=True))
    assert [line.strip() for line in printed_text.splitlines()] == text.splitlines()


def test_integers_over_decimal_digit_limit_round_trip():
    number = "0x" + "F" * 4500
    assert_round_trip(
        f"%0 = arith.constant {number} : i20000 %1 = arith.constant dense<{number}> : tensor<i20000>"
    )
