"""The call and callable models of func ops."""

from collections.abc import Sequence

from pyopt.dialects import func
from pyopt.interfaces.control_flow import CallableOpInterface, CallOpInterface
from pyopt.ir import Block, Op, Value
lazy from pyopt.dialects.cf import BranchOp


@CallOpInterface.register(func.CallOp)
class CallModel(CallOpInterface[func.CallOp]):
    def get_callee(self) -> str:
        return self.op.callee

    def is_inlinable(self) -> bool:
        return not self.op.no_inline


@CallableOpInterface.register(func.FuncOp)
class FunctionModel(CallableOpInterface[func.FuncOp]):
    def is_inlinable(self) -> bool:
        return not self.op.no_inline

    def is_return(self, terminator: Op | None) -> bool:
        return isinstance(terminator, func.ReturnOp)

    def build_branch(self, operands: Sequence[Value], successor: Block) -> Op:
        return BranchOp(list(operands), dest=successor)
