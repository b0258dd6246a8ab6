"""Programs that violate an implicit precondition of elementwise fusion. Values must be preserved."""

import pytest
from support.values import assert_preserves_values

import pyopt

FUSE = "linalg-fuse-elementwise-ops"


def build_generic(loops, maps, source, source_type, init, init_type, rhs="%x"):
    """Return a parallel `linalg.generic` that multiplies its input `%x` by `rhs`. `%y` is its init."""
    indexing_maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({results})>" for results in maps)
    iterator_types = ", ".join(['"parallel"'] * len(loops))
    result_type = f"-> {init_type}" if init_type.startswith("tensor") else ""
    return f"""linalg.generic {{indexing_maps = [{indexing_maps}], iterator_types = [{iterator_types}]}}
      ins({source} : {source_type}) outs({init} : {init_type}) {{
  ^bb0(%x: i32, %y: i32):
    %product = arith.muli %x, {rhs} : i32
    linalg.yield %product : i32
  }} {result_type}"""


@pytest.mark.parametrize(
    ("loops", "producer_maps", "consumer_map", "shapes", "is_fused"),
    [
        ("ik", ["i + k", "i, k"], "i, 0", ["9", "4x3", "4"], False),
        ("ik", ["i + k", "i, k"], "i, 0", ["?", "4x3", "4"], False),
        ("ik", ["i + k", "i, k"], "i, 0", ["?", "?x?", "?"], False),
        ("ik", ["i + k", "i, k"], "i, 0", ["4", "4x1", "4"], True),
        ("ik", ["i + k", "i, k"], "i, 1", ["9", "4x3", "4"], True),
        ("ik", ["i * 2 - k + 3", "i, k"], "i, i", ["10", "4x4", "4"], True),
        ("i", ["8 - i", "i"], "8 - i", ["9", "9", "4"], True),
        ("i", ["i floordiv 2", "i"], "i * 2", ["9", "8", "4"], False),
        ("i", ["i floordiv 2", "i"], "i * 2", ["4", "8", "4"], True),
    ],
)
def test_composed_index_keeps_loop_size(loops, producer_maps, consumer_map, shapes, is_fused):
    source_type, temporary_type, result_type = [f"tensor<{shape}xi32>" for shape in shapes]
    payload = f"""
func.func @f(%a: {source_type}, %b: {temporary_type}, %c: {result_type}) -> {result_type} {{
  %p = {build_generic(loops, producer_maps, "%a", source_type, "%b", temporary_type)}
  %r = {build_generic("i", [consumer_map, "i"], "%p", temporary_type, "%c", result_type)}
  return %r : {result_type}
}}"""
    options = {"inputs": [list(range(9)), [[0] * 3] * 4, [0] * 4]} if "?" in shapes else {}
    module = assert_preserves_values(payload, FUSE, **options)
    assert str(module).count("linalg.generic") == (1 if is_fused else 2)


def test_read_init_becomes_input_of_consumer_with_memref_init():
    payload = f"""
func.func @f(%a: tensor<4xi32>, %b: tensor<4xi32>, %c: memref<4xi32>) {{
  %p = {build_generic("i", ["i", "i"], "%a", "tensor<4xi32>", "%b", "tensor<4xi32>", rhs="%y")}
  {build_generic("i", ["i", "i"], "%p", "tensor<4xi32>", "%c", "memref<4xi32>")}
  return
}}"""
    assert str(assert_preserves_values(payload, FUSE)).count("linalg.generic") == 1


def test_prefix_sum_is_not_fused():
    payload = f"""
#maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> ()>]
func.func @f(%a: tensor<4xi32>, %b: tensor<i32>) -> tensor<4xi32> {{
  %p:2 = linalg.generic {{indexing_maps = #maps, iterator_types = ["parallel"]}}
      ins(%a : tensor<4xi32>) outs(%a, %b : tensor<4xi32>, tensor<i32>) {{
  ^bb0(%x: i32, %unused: i32, %total: i32):
    %sum = arith.addi %x, %total : i32
    linalg.yield %sum, %sum : i32, i32
  }} -> (tensor<4xi32>, tensor<i32>)
  %r = {build_generic("i", ["i", "i"], "%p#0", "tensor<4xi32>", "%a", "tensor<4xi32>")}
  return %r : tensor<4xi32>
}}"""
    assert_preserves_values(payload, FUSE)


EXPANSION = "tensor.expand_shape %p [[0, 1]] output_shape [%n, 4] : tensor<?xf32> into tensor<?x4xf32>"


def build_negation(user_ops):
    return f"""
func.func @f(%a: tensor<?xf32>, %n: index, %is_divisible: i1, %b: tensor<?x4xf32>) -> tensor<?x4xf32> {{
  %p = linalg.negf ins(%a : tensor<?xf32>) outs(%a : tensor<?xf32>) -> tensor<?xf32>
  {user_ops}
  return %r : tensor<?x4xf32>
}}"""


def test_conditional_expansion_is_not_hoisted():
    payload = build_negation(f"""%r = scf.if %is_divisible -> tensor<?x4xf32> {{
    %expanded = {EXPANSION}
    scf.yield %expanded : tensor<?x4xf32>
  }} else {{
    scf.yield %b : tensor<?x4xf32>
  }}""")
    assert_preserves_values(payload, FUSE, inputs=[[1.0] * 5, 1, False, [[2.0] * 4]])


def test_expansion_stays_after_assertion():
    payload = build_negation(f'cf.assert %is_divisible, "indivisible"  %r = {EXPANSION}')
    text = str(assert_preserves_values(payload, FUSE, inputs=[[1.0] * 4, 1, True, [[2.0] * 4]]))
    assert text.index("cf.assert") < text.index("tensor.expand_shape") < text.index("linalg.generic")


@pytest.mark.parametrize(
    ("constant_type", "element_type", "shape"),
    [("tensor<2x2xui8>", "ui8", "2x2x"), ("vector<2xi32>", "vector<2xi32>", "")],
)
def test_constant_input_without_scalar_or_tensor_form_is_kept(constant_type, element_type, shape):
    maps, iterators = (["(i) -> (i, i)", "(i) -> (i, 0)"], '"parallel"') if shape else (["() -> ()"] * 2, "")
    result_type = f"tensor<{shape}{element_type}>"
    module = pyopt.parse(f"""
#maps = [affine_map<{maps[0]}>, affine_map<{maps[1]}>]
func.func @f(%a: {result_type}) -> {result_type} {{
  %c = arith.constant dense<3> : {constant_type}
  %r = linalg.generic {{indexing_maps = #maps, iterator_types = [{iterators}]}}
      ins(%c : {constant_type}) outs(%a : {result_type}) {{
  ^bb0(%x: {element_type}, %y: {element_type}):
    linalg.yield %x : {element_type}
  }} -> {result_type}
  return %r : {result_type}
}}""")
    pyopt.run_pipeline(module, FUSE)
    assert f"arith.constant dense<3> : {constant_type}" in str(module)
