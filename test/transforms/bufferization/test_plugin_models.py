"""Plug-in ops bufferize through the public interface."""

import pytest

import pyopt
from pyopt.interfaces.bufferization import (
    BufferizableOpInterface,
    DestinationStyleBufferizationModel,
    OperandAccess,
)
from pyopt.interfaces.destination_style import DestinationStyleOpInterface
from pyopt.ir import MemRefType, Op, Operand, Property, Result, Results
from pyopt.ir.properties import SYMBOL_NAME, TYPE
from pyopt.ir.traits import SYMBOL


class AccumulateOp(Op, name="buffer_test.accumulate"):
    dest = Operand()
    source = Operand()
    outputs = Results()
    format = "$dest `,` $source attr-dict `:` functional-type(operands, results)"


class IdentityOp(Op, name="buffer_test.identity"):
    source = Operand()
    result = Result(like="source")
    format = "$source attr-dict `:` type($source)"


DestinationStyleOpInterface.register(AccumulateOp)(lambda op: [op.dest])
BufferizableOpInterface.register(AccumulateOp)(DestinationStyleBufferizationModel)


@BufferizableOpInterface.register(IdentityOp)
class IdentityModel(BufferizableOpInterface[IdentityOp]):
    def get_operand_access(self, operand_index):
        return OperandAccess(aliases=self.op.results, is_equivalent=True)

    def bufferize(self, converter):
        return converter.get_buffer(self.op.source)


@pytest.mark.parametrize(
    ("source", "read_later", "is_in_place"), [("%b", "%b", True), ("%b", "%a", False), ("%view", "%a", False)]
)
def test_init_is_copied_only_on_a_conflict(source, read_later, is_in_place):
    module = pyopt.parse(f"""
        func.func @f(%a: tensor<4xf32>, %b: tensor<4xf32>, %i: index) -> (tensor<4xf32>, f32) {{
          %view = buffer_test.identity %a : tensor<4xf32>
          %r = buffer_test.accumulate %view, {source} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
          %x = tensor.extract {read_later}[%i] : tensor<4xf32>
          return %r, %x : tensor<4xf32>, f32
        }}""")
    pyopt.run_pipeline(module, "one-shot-bufferize{bufferize-function-boundaries}")
    text = pyopt.to_text(module)
    [op] = [op for op in module.walk() if isinstance(op, AccumulateOp)]
    assert "tensor" not in text
    assert (op.dest is op.block.arguments[0]) == is_in_place
    assert ("memref.copy" in text) != is_in_place
    assert op.block.terminator.operands[0] is op.dest


class TableOp(Op, name="buffer_test.table"):
    traits = SYMBOL
    sym_name = Property(SYMBOL_NAME)
    type = Property(TYPE)
    format = "$sym_name `:` $type attr-dict"


@BufferizableOpInterface.register(TableOp)
class TableModel(BufferizableOpInterface[TableOp]):
    def get_symbol_types(self):
        return [self.op.type]

    def bufferize(self, converter):
        converter.rewriter.update(self.op, type=MemRefType(self.op.type.shape, self.op.type.element_type))


def test_symbol_of_tensor_type_is_bufferized():
    module = pyopt.parse("buffer_test.table @t : tensor<4xf32>")
    pyopt.run_pipeline(module, "one-shot-bufferize")
    assert "@t : memref<4xf32>" in pyopt.to_text(module)
