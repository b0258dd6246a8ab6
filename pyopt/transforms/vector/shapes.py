"""The init operands of the vector ops that update tensors."""

from pyopt.dialects import vector
from pyopt.interfaces.destination_style import DestinationStyleOpInterface
from pyopt.ir import Value


@DestinationStyleOpInterface.register(vector.TransferWriteOp, vector.ScatterOp)
def get_base(op: vector.TransferWriteOp | vector.ScatterOp) -> list[Value]:
    return [op.base]
