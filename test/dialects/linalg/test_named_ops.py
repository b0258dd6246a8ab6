"""The indexing maps, iterator types and bodies of named ops match mlir-opt."""

import pytest
from support.modules import transform_text
from support.tools import run_mlir_opt

import pyopt
from pyopt.dialects import linalg
from pyopt.dialects.linalg.named import parse_indexing_maps


def build_named_op_function(name, op_class):
    element_type = "i32" if "unsigned" in name or "quantized" in name or name.endswith("_q") else "f32"
    if issubclass(op_class, linalg.IndexedOp):
        ranks = [len(indexing_map.results) for indexing_map in parse_indexing_maps(op_class.indices)]
    else:
        ranks = [2] * (op_class.input_count + 1)
    types = [f"tensor<{'?x' * rank}{element_type}>" if rank else element_type for rank in ranks[:-1]]
    result = f"tensor<{'?x' * ranks[-1]}{element_type}>"
    attributes = ""
    if issubclass(op_class, linalg.WindowOp):
        count = op_class.indices.count("(")
        dense_attributes = [
            f"dense<{attribute_values[:count]}> : tensor<{count}xi64>"
            for attribute_values in ([2, 3, 4], [5, 6, 7])
        ]
        attributes = f"{{strides = {dense_attributes[0]}, dilations = {dense_attributes[1]}}}"
    types = {
        "linalg.fill_rng_2d": ["f64", "f64", "i32"],
        "linalg.select": ["tensor<?x?xi1>", *types[1:]],
    }.get(name, types)
    names = [f"%a{index}" for index in range(len(types))]
    return f"""func.func @{name}({", ".join(map(": ".join, zip(names, types)))}, %o: {result}) -> {result} {{
  %r = {name} {attributes} ins({", ".join(names)} : {", ".join(types)}) outs(%o : {result}) -> {result}
  return %r : {result}
}}
"""


def test_maps_iterators_and_bodies_match_upstream():
    text = "".join(
        [build_named_op_function(op_class.name, op_class) for op_class in linalg.NAMED_OPS.values()]
    )
    module = transform_text(text, "linalg-generalize-named-ops,canonicalize")
    flags = "--linalg-generalize-named-ops", "--canonicalize"
    assert run_mlir_opt(str(module), *flags) == run_mlir_opt(text, *flags)


@pytest.mark.parametrize(
    ("element_type", "multiply", "add"),
    [("f32", "mulf", "addf"), ("i8", "muli", "addi"), ("i1", "andi", "ori")],
)
def test_named_op_gets_body_for_its_element_type(element_type, multiply, add):
    tensor_type = f"tensor<2x2x{element_type}>"
    function = pyopt.parse(f"func.func @f(%a: {tensor_type}) {{ return }}").regions[0].entry.first
    (value,) = function.body.entry.arguments
    op = linalg.MatmulOp([value, value], [value])
    assert [body_op.name for body_op in op.body.entry.ops] == [
        f"arith.{multiply}",
        f"arith.{add}",
        "linalg.yield",
    ]
    assert op.iterator_types == ("parallel", "parallel", "reduction")
    assert op.static_loop_sizes() == [2, 2, 2]
