"""Ops and patterns that are declared outside pyopt."""

import numpy as np
import pytest
from support.values import assert_preserves_values

import pyopt
from pyopt.execute import Array, executes
from pyopt.interfaces.shapes import ReifyShapeInterface, ShapeProduct
from pyopt.ir import Op, Operand, Operands, Result, i32, index
from pyopt.ir.constraints import RANKED_TENSOR
from pyopt.ir.traits import PURE
from pyopt.rewrite import canonical


class UpsampleOp(Op):
    """The result has twice as many elements as the value of the operand `dynamic_sizes`."""

    traits = PURE
    dynamic_sizes = Operands(index)
    result = Result(RANKED_TENSOR)
    format = "$dynamic_sizes attr-dict `:` type($result)"


class UnmodeledUpsampleOp(UpsampleOp, name="plugin_test.unmodeled_upsample"): ...


class ModeledUpsampleOp(UpsampleOp, name="plugin_test.modeled_upsample"): ...


class IdentityOp(Op, name="plugin_test.identity"):
    traits = PURE
    input = Operand(i32)
    result = Result(i32)
    format = "$input attr-dict"


@executes(UpsampleOp)
def execute_upsample(machine, op):
    return Array(np.zeros(2 * int(machine[op.operands[0]].data), np.float32))


@ReifyShapeInterface.register(ModeledUpsampleOp)
def get_upsampled_size(op, result_index, dim):
    return ShapeProduct(2, op.dynamic_sizes[dim])


MINIMUM_OF_SIZE = """func.func @main(%n: index) -> index {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = plugin_test.{} %n : tensor<?xf32>
  %d = tensor.dim %r, %c0 : tensor<?xf32>
  %s = scf.for %i = %c0 to %c1 step %c1 iter_args(%a = %c0) -> index {{
    %m = affine.min affine_map<(i)[d, n] -> (d + i, n + 1)>(%i)[%d, %n]
    scf.yield %m : index
  }}
  return %s : index
}}"""


@pytest.mark.parametrize("mnemonic", ["unmodeled_upsample", "modeled_upsample"])
def test_result_sizes_do_not_follow_from_field_names(mnemonic):
    module = assert_preserves_values(MINIMUM_OF_SIZE.format(mnemonic), "scf-for-loop-canonicalization")
    assert pyopt.run(module, "main", 5) == [6]


@pytest.mark.parametrize(
    ("mnemonic", "keeps_dim"), [("unmodeled_upsample", True), ("modeled_upsample", False)]
)
def test_only_shape_model_resolves_dim(mnemonic, keeps_dim):
    module = assert_preserves_values(MINIMUM_OF_SIZE.format(mnemonic), "resolve-shaped-type-result-dims")
    assert ("tensor.dim" in str(module)) == keeps_dim


def test_second_model_for_one_op_is_error():
    with pytest.raises(pyopt.PyoptError, match="ReifyShapeInterface is registered twice"):
        ReifyShapeInterface.register(ModeledUpsampleOp)(get_upsampled_size)


def test_canonical_pattern_applies_when_registered_after_canonicalize():
    module = pyopt.parse("func.func @f(%x: i32) -> i32 { %y = plugin_test.identity %x  return %y : i32 }")
    pyopt.run_pipeline(module, "canonicalize")
    assert "plugin_test.identity" in str(module)

    @canonical(IdentityOp)
    def fold_identity(op, rewriter):
        rewriter.replace(op, [op.input])
        return True

    pyopt.run_pipeline(module, "canonicalize")
    assert "plugin_test.identity" not in str(module)
