"""Analyses use the interface models of plug-in ops, and are conservative for ops without a model."""

import pytest

import pyopt
from pyopt.analysis.speculation import can_speculate
from pyopt.analysis.trip_counts import has_positive_trip_count
from pyopt.analysis.value_bounds import compute_constant_bounds
from pyopt.interfaces.control_flow import LoopLikeOpInterface, RegionBranchOpInterface
from pyopt.interfaces.speculation import ConditionallySpeculatable
from pyopt.interfaces.value_bounds import RangeExpr, ValueBoundsOpInterface
from pyopt.ir import Body, Op, Operand, Result, index
from pyopt.ir.traits import NO_EFFECT, RECURSIVE_EFFECTS, TERMINATOR


class OpaqueOp(Op, name="models_test.opaque"):
    traits = NO_EFFECT
    limit = Operand(index)
    result = Result(index)


class BelowOp(OpaqueOp, name="models_test.below"): ...


class RegionOp(Op, name="models_test.region"):
    traits = RECURSIVE_EFFECTS
    limit = Operand(index)
    region = Body()


class RepeatOp(RegionOp, name="models_test.repeat"): ...


class EndOp(Op, name="models_test.end"):
    traits = NO_EFFECT | TERMINATOR


@ValueBoundsOpInterface.register(BelowOp)
def get_result_range(op, result_index):
    return RangeExpr(0, op.limit)


@ConditionallySpeculatable.register(BelowOp)
def has_constant_limit(op):
    return op.limit.constant is not None


@LoopLikeOpInterface.register(RepeatOp)
class RepeatModel(LoopLikeOpInterface):
    def get_ranges(self):
        return [RangeExpr(0, self.op.limit)]


def parse_loop(loop_name, op_name):
    module = pyopt.parse(f"""
      func.func @f() {{
        %c8 = arith.constant 8 : index
        "models_test.{loop_name}"(%c8) ({{
        ^body(%i: index):
          %r = "models_test.{op_name}"(%c8) : (index) -> index
          "models_test.end"() : () -> ()
        }}) : (index) -> ()
        return
      }}""")
    loop = next(op for op in module.walk() if isinstance(op, RegionOp))
    return module, loop, loop.region.entry.first


@pytest.mark.parametrize(("op_name", "expected_bounds"), [("below", (0, 7)), ("opaque", (None, None))])
def test_result_bounds_and_speculation(op_name, expected_bounds):
    _, _, op = parse_loop("region", op_name)
    assert compute_constant_bounds(op.result) == expected_bounds
    assert can_speculate(op) == (op_name == "below")


@pytest.mark.parametrize(("loop_name", "expected_bounds"), [("repeat", (0, 7)), ("region", (None, None))])
def test_induction_variable_bounds_and_hoisting(loop_name, expected_bounds):
    module, loop, op = parse_loop(loop_name, "opaque")
    assert compute_constant_bounds(loop.region.entry.arguments[0]) == expected_bounds
    assert has_positive_trip_count(loop) == (loop_name == "repeat")
    pyopt.run_pipeline(module, "loop-invariant-code-motion")
    assert (op.parent is not loop) == (loop_name == "repeat")


def test_affine_for_forwards_inits_and_yielded_values():
    module = pyopt.parse("""
      func.func @f(%n: index, %x: f32, %y: f32) {
        %r = affine.for %i = 0 to %n iter_args(%a = %x) -> f32 { affine.yield %y : f32 }
        return
      }""")
    loop = next(op for op in module.walk() if op.name == "affine.for")
    (edge_group,) = RegionBranchOpInterface.get(loop).get_edge_groups()
    _, init, yielded_value = loop.block.arguments
    assert edge_group.tied_values == [((init, yielded_value), (loop.iter_args[0], loop.results[0]))]
