"""Ops from a plug-in are tiled, fused and sharded through `TilingInterface` and `ShardingInterface`."""

import pytest
from support.modules import transform_text
from support.sharding import format_mesh
from support.values import ANY, append_transform_sequence, assert_same_values

import pyopt
from pyopt.analysis.reductions import Combiner
from pyopt.interfaces.destination_style import DestinationStyleOpInterface
from pyopt.interfaces.sharding import ShardingInterface, ShardingRule
from pyopt.interfaces.tiling import TilingInterface
from pyopt.ir import Op, Operand, Operands, Result, get_element_type_or_self, get_scalar_attr
from pyopt.ir.constraints import RANKED_TENSOR
from pyopt.ir.traits import PURE
from pyopt.transforms.scf.tile_using_interface.utils import SameShapeTilingModel


class ModelledOp(Op):
    """An op with the syntax and the semantics of the linalg op of the same name."""

    traits = PURE
    inputs = Operands(RANKED_TENSOR)
    init = Operand(RANKED_TENSOR)
    result = Result(RANKED_TENSOR)
    format = (
        "`ins` `(` $inputs `:` type($inputs) `)` `outs` `(` $init `:` type($init) `)`"
        " attr-dict `->` type($result)"
    )


class AddOp(ModelledOp, name="modelled.add"):
    pass


class DotOp(ModelledOp, name="modelled.dot"):
    pass


DestinationStyleOpInterface.register(ModelledOp)(lambda op: [op.init])
TilingInterface.register(AddOp)(SameShapeTilingModel)


@ShardingInterface.register(AddOp)
def get_add_rule(op):
    return ShardingRule(operands=[(0,)] * 3, results=[(0,)])


@ShardingInterface.register(DotOp)
class DotShardingModel(ShardingInterface):
    def get_sharding_rule(self):
        return ShardingRule(operands=[(0,), (0,), ()], results=[()], reductions=frozenset({0}))

    def get_combiners(self):
        return [Combiner("addi", (), get_scalar_attr(0, get_element_type_or_self(self.op.result.type)))]


TENSOR = "tensor<12xi32>"
TWO_ADDS = f"""
func.func @f(%a: {TENSOR}, %b: {TENSOR}, %c: {TENSOR}) -> {TENSOR} {{
  %sum = modelled.add ins(%a, %b : {TENSOR}, {TENSOR}) outs(%c : {TENSOR}) -> {TENSOR}
  %result = modelled.add ins(%sum, %b : {TENSOR}, {TENSOR}) outs(%c : {TENSOR}) -> {TENSOR}
  return %result : {TENSOR}
}}
"""


def run_and_check_values(text, pipeline):
    """Run `pipeline` on `text`, compare the values as linalg ops, and return the plug-in ops."""
    module = transform_text(text, pipeline)
    assert_same_values(
        *[pyopt.parse(module_text.replace("modelled.", "linalg.")) for module_text in (text, str(module))]
    )
    return [op for op in module.walk() if isinstance(op, ModelledOp)]


@pytest.mark.parametrize(
    ("transform_op", "expected_parents"),
    [
        ("tile_using_for %consumer tile_sizes [5]", ["func.func", "scf.for"]),
        ("tile_using_forall %consumer num_threads [5]", ["func.func", "scf.forall"]),
        ("fuse %consumer tile_sizes [5]", ["scf.for", "scf.for"]),
    ],
)
def test_plugin_op_is_matched_tiled_and_fused(transform_op, expected_parents):
    sequence = f"""
    %ops = transform.structured.match interface{{TilingInterface}} in %root : ({ANY}) -> {ANY}
    %producer, %consumer = transform.split_handle %ops : ({ANY}) -> ({ANY}, {ANY})
    %tiled, %loop = transform.structured.{transform_op} : ({ANY}) -> ({ANY}, {ANY})
    """
    ops = run_and_check_values(append_transform_sequence(TWO_ADDS, sequence), "transform-interpreter")
    assert [op.parent.name for op in ops] == expected_parents


def test_plugin_op_and_its_reduction_are_partitioned():
    text = f"""{format_mesh((3,))}
    func.func @f(%a: {TENSOR}, %b: {TENSOR}, %c: tensor<i32>) -> tensor<i32> {{
      %sharded = mesh.shard %a to <@m, [[0]]> : {TENSOR}
      %sum = modelled.add ins(%sharded, %b : {TENSOR}, {TENSOR}) outs(%b : {TENSOR}) -> {TENSOR}
      %result = modelled.dot ins(%sum, %b : {TENSOR}, {TENSOR}) outs(%c : tensor<i32>) -> tensor<i32>
      return %result : tensor<i32>
    }}
    """
    ops = run_and_check_values(text, "shard-partition")
    assert [op.inputs[0].type.shape for op in ops] == [(4,), (4,)]
