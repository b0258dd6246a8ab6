"""The greedy driver tries a pattern only on ops that have the producer that the pattern requires."""

import pytest

import pyopt
from pyopt.dialects import arith
from pyopt.ir import trie_cache
from pyopt.rewrite import (
    PatternSet,
    Rewriter,
    apply_patterns,
    pattern,
    requires_constant_operand,
    requires_producer,
)

TEXT = """func.func @f(%x: f32) -> f32 {
  %two = arith.constant 2.0 : f32
  %negated = arith.negf %x : f32
  %0 = arith.addf %x, %x : f32
  %1 = arith.subf %0, %negated : f32
  %2 = arith.divf %two, %1 : f32
  return %2 : f32
}"""


@pytest.mark.parametrize("max_node_count", [1, 1000])
@pytest.mark.parametrize(
    ("decorator", "expected_names"),
    [
        (lambda function: function, ["arith.addf", "arith.subf", "arith.divf"]),
        (requires_producer("arith.negf"), ["arith.subf"]),
        (requires_producer("arith.negf", "arith.subf"), ["arith.subf", "arith.divf"]),
        (requires_constant_operand, ["arith.divf"]),
    ],
)
def test_pattern_is_tried_on_ops_with_its_producer(monkeypatch, max_node_count, decorator, expected_names):
    monkeypatch.setattr(trie_cache, "_MAX_NODE_COUNT", max_node_count)
    names = []
    record_name = pattern(arith.FloatBinaryOp)(decorator(lambda op, rewriter: names.append(op.name)))
    apply_patterns(pyopt.parse(TEXT), PatternSet(record_name), Rewriter(), top_down=True)
    assert names == expected_names


def test_patterns_are_selected_again_after_a_fold_replaces_an_operand():
    module = pyopt.parse("""func.func @f() -> f32 {
      %buffer = memref.alloc() : memref<f32>
      %cast = memref.cast %buffer : memref<f32> to memref<f32, strided<[], offset: ?>>
      %x = memref.load %cast[] : memref<f32, strided<[], offset: ?>>
      return %x : f32
    }""")
    names = []

    @pattern(pyopt.ir.Op)
    @requires_producer("memref.alloc")
    def record_name(op, rewriter):
        names.append(op.name)

    @pattern(pyopt.ir.Op)
    @requires_producer("memref.cast")
    def reject_op(op, rewriter):
        pytest.fail(f"the operand of {op.name} is no longer a cast")

    apply_patterns(module, PatternSet(record_name, reject_op), Rewriter())
    assert names[0] == "memref.load"
