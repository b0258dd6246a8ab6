"""Vector lowerings preserve values for unusual types and positions, or leave the op unchanged."""

import numpy as np
import pytest
from support.values import ANY, assert_preserves_values, assert_sequence_preserves_values

import pyopt
from pyopt.backend import find_native_runner
from pyopt.passes.semantics import SemanticsCheck
from pyopt.rewrite import Rewriter, apply_patterns
from pyopt.transforms.vector.lower_to_1d import get_1d_lowering_patterns

TO_LLVM = "lower-affine,convert-scf-to-cf,convert-vector-to-llvm,convert-to-llvm,reconcile-unrealized-casts"
MATMUL = ("m, n, k", "m, k", "k, n", "m, n")


def build_function(arguments, body, result_type):
    return f"""func.func @f({arguments}) -> {result_type} {{
      %c0 = arith.constant 0 : index
      {body}
      return %r : {result_type}
    }}"""


def build_contraction(maps, lhs, rhs, acc):
    """`maps` has the loops, of which `k` is the reduction, and then those of each operand."""
    loops, *operand_loops = maps
    indexing_maps = ", ".join(f"affine_map<({loops}) -> ({results})>" for results in operand_loops)
    iterators = ", ".join('"reduction"' if loop == "k" else '"parallel"' for loop in loops.split(", "))
    body = f"""%r = vector.contract {{indexing_maps = [{indexing_maps}], iterator_types = [{iterators}]}}
      %a, %b, %c : {lhs}, {rhs} into {acc}"""
    return build_function(f"%a: {lhs}, %b: {rhs}, %c: {acc}", body, acc)


def apply_pattern_set(text, name, **options):
    transform_ops = f"""%f = transform.structured.match ops{{["func.func"]}} in %root : ({ANY}) -> {ANY}
    transform.apply_patterns to %f {{ transform.apply_patterns.vector.{name} }} : {ANY}"""
    return assert_sequence_preserves_values(text, transform_ops, **options)


def lower_to_1d(module):
    apply_patterns(module, get_1d_lowering_patterns(), Rewriter())


@pytest.mark.parametrize("strategy", ["outerproduct", "dot", "parallelarith"])
@pytest.mark.parametrize(
    ("maps", "shapes"),
    [
        (MATMUL, ("[2]x2", "2x3", "[2]x3")),
        (("m, k", "k, m", "k", "m"), ("[2]x2", "[2]", "2")),
        (("m, n, k", "m, k", "n, k", "n, m"), ("2x2", "[2]x2", "[2]x2")),
    ],
)
def test_contraction_does_not_unroll_scalable_dims(strategy, maps, shapes):
    text = build_contraction(maps, *[f"vector<{shape}xi32>" for shape in shapes])
    apply_pattern_set(text, f'lower_contraction lowering_strategy = "{strategy}"')


@pytest.mark.parametrize(
    ("source", "target"),
    [("bf16", "f16"), ("f16", "bf16"), ("i32", "index"), ("index", "i64"), ("index", "f32")],
)
def test_contraction_converts_operands_to_accumulator_type(source, target):
    text = build_contraction(MATMUL, *[f"vector<2x2x{element}>" for element in (source, source, target)])
    inputs = [np.array([[1, -2], [3, 4]])] * 3
    assert "vector.contract" not in str(apply_pattern_set(text, "lower_contraction", inputs=inputs))


@pytest.mark.parametrize(
    "text",
    [
        build_contraction(MATMUL, "vector<2x2xf32>", "vector<2x2xf32>", "vector<2x2xi32>"),
        build_contraction(MATMUL, "vector<2x2xi8>", "vector<2x2xi8>", "vector<2x2xsi32>"),
        *[
            build_function("%a: vector<2xui8>, %b: ui8, %initial: vector<ui8>, %m: vector<2xi1>", *case)
            for case in [
                ("%r = vector.multi_reduction <add>, %a, %b [0] : vector<2xui8> to ui8", "ui8"),
                ("%r = vector.outerproduct %a, %b : vector<2xui8>, ui8", "vector<2xui8>"),
                (
                    "%r, %last = vector.scan <add>, %a, %initial {inclusive = true, reduction_dim = 0}"
                    " : vector<2xui8>, vector<ui8>",
                    "vector<2xui8>",
                ),
                (
                    "%r = vector.mask %m { vector.reduction <add>, %a : vector<2xui8> into ui8 }"
                    " : vector<2xi1> -> ui8",
                    "ui8",
                ),
            ]
        ],
        build_function(
            "%a: memref<4xvector<2xi32>>, %m: vector<2xi1>, %padding: vector<2xi32>",
            """%r = vector.mask %m {
              vector.transfer_read %a[%c0], %padding : memref<4xvector<2xi32>>, vector<2x2xi32>
            } : vector<2xi1> -> vector<2x2xi32>""",
            "vector<2x2xi32>",
        ),
        build_function(
            "%a: memref<16xi32>, %m: vector<2x4xi1>, %v: vector<2x4xi32>",
            """%r = vector.maskedload %a[%c0], %m, %v
              : memref<16xi32>, vector<2x4xi1>, vector<2x4xi32> into vector<2x4xi32>""",
            "vector<2x4xi32>",
        ),
    ],
)
def test_op_without_valid_lowering_is_unchanged(text):
    module, expected = pyopt.parse(text), pyopt.parse(text)
    lower_to_1d(module)
    assert [op.name for op in module.walk() if op.dialect == "vector"] == [
        op.name for op in expected.walk() if op.dialect == "vector"
    ]
    pyopt.ir.verify(module)


def test_unrolled_load_keeps_scalable_rows():
    body = "%r = vector.load %a[%c0, %c0] : memref<2x16xi32>, vector<2x[4]xi32>"
    module = assert_preserves_values(
        build_function("%a: memref<2x16xi32>", body, "vector<2x[4]xi32>"), lower_to_1d
    )
    assert str(module).count("vector.load") == 2


@pytest.mark.parametrize("options", ["", "full-unroll"])
@pytest.mark.parametrize("shape", ["8xi1", "4xi24", "2x3xi32"])
def test_transfers_lowered_to_rank_0_are_correct_in_native_code(shape, options):
    indices = ", ".join(["%c0"] * shape.count("x"))
    element_type = shape.rpartition("x")[2]
    module = pyopt.parse(f"""func.func @f(%a: memref<{shape}>, %b: memref<{shape}>, %x: {element_type}) {{
      %c0 = arith.constant 0 : index
      %v = vector.transfer_read %a[{indices}], %x : memref<{shape}>, vector<{shape}>
      %splat = vector.broadcast %x : {element_type} to vector<{shape}>
      %sum = arith.addi %v, %splat : vector<{shape}>
      vector.transfer_write %sum, %b[{indices}] : vector<{shape}>, memref<{shape}>
      return
    }}""")
    check = SemanticsCheck(strict=True, native_runner=find_native_runner())
    pyopt.run_pipeline(
        module, f"convert-vector-to-scf{{target-rank=0 {options}}},{TO_LLVM}", instruments=[check]
    )
    assert "vector." not in str(module)


@pytest.mark.parametrize(("element_type", "is_converted"), [("i8", True), ("i1", False), ("i24", False)])
def test_type_cast_is_converted_only_if_layouts_match(element_type, is_converted):
    source_type, result_type = f"memref<8x{element_type}>", f"memref<vector<8x{element_type}>>"
    body = f"%r = vector.type_cast %a : {source_type} to {result_type}"
    module = pyopt.parse(build_function(f"%a: {source_type}", body, result_type))
    pyopt.run_pipeline(module, "convert-vector-to-llvm")
    assert ("vector.type_cast" not in str(module)) == is_converted


@pytest.mark.parametrize(("position", "is_narrowed"), [("%i", False), ("%clamped", True)])
def test_load_is_narrowed_only_to_position_in_bounds(position, is_narrowed):
    body = f"""%c3 = arith.constant 3 : index
      %nonnegative = arith.maxsi %i, %c0 : index
      %clamped = arith.minsi %nonnegative, %c3 : index
      %v = vector.load %a[%c0] : memref<4xi32>, vector<4xi32>
      %element = vector.extract %v[{position}] : i32 from vector<4xi32>
      %is_in_bounds = arith.cmpi ule, %i, %c3 : index
      %r = arith.select %is_in_bounds, %element, %default : i32"""
    text = build_function("%a: memref<4xi32>, %i: index, %default: i32", body, "i32")
    assert ("memref.load" in str(apply_pattern_set(text, "sink_mem_ops"))) == is_narrowed
