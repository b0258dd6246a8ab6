"""A plug-in op joins `convert-to-llvm` through public names only."""

import pytest

import pyopt
from pyopt.conversion.llvm_common import LLVMBuilder
from pyopt.dialects import llvm
from pyopt.interfaces.llvm_conversion import ConvertToLLVMPatternInterface
from pyopt.ir import Op, Operand, Result, i64
from pyopt.ir.traits import PURE


class SquareOp(Op, name="llvm_plugin.square"):
    traits = PURE
    input = Operand()
    result = Result(like="input")
    format = "$input attr-dict `:` type($input)"


@ConvertToLLVMPatternInterface.register(SquareOp)
def convert_square(op: SquareOp, builder: LLVMBuilder):
    if builder.convert_type(op.input.type) is not i64:
        return None
    return builder.create_value(llvm.MulOp, op.input, op.input)


def run_conversion(value_type, pass_name):
    module = pyopt.parse(f"""
        func.func @f(%x: {value_type}) -> {value_type} {{
          %y = llvm_plugin.square %x : {value_type}
          return %y : {value_type}
        }}""")
    pyopt.run_pipeline(module, pass_name)
    return [op.name for op in module.walk()[1:]]


def test_plugin_op_is_converted_without_remaining_casts():
    assert run_conversion("index", "convert-to-llvm") == ["llvm.func", "llvm.mul", "llvm.return"]


@pytest.mark.parametrize(
    ("value_type", "pass_name"),
    [("f32", "convert-to-llvm"), ("tensor<4xi64>", "convert-to-llvm"), ("index", "convert-arith-to-llvm")],
    ids=["match_failure", "unconvertible_type", "other_dialect"],
)
def test_plugin_op_stays_unconverted(value_type, pass_name):
    assert "llvm_plugin.square" in run_conversion(value_type, pass_name)
