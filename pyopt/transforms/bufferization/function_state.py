"""The analysis results of a function that its callers use."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from pyopt.dialects import func
from pyopt.interfaces.bufferization import OperandAccess
from pyopt.ir import Op
from pyopt.ir.constraints import TENSOR


class FuncAnalysisState(NamedTuple):
    """How a function accesses its arguments' buffers. The first four fields have one entry per argument."""

    reads: Sequence[bool]
    writes: Sequence[bool]
    aliases: Sequence[Sequence[int]]
    """The indices of the results that may alias the argument."""
    is_equivalent: Sequence[bool]
    aliasing_result_pairs: Sequence[tuple[int, int]] = ()
    read_only_results: Sequence[int] = ()

    def get_operand_access(self, call: Op, operand_index: int) -> OperandAccess:
        """Return how `call`, a call to this function, accesses operand `operand_index`."""
        return OperandAccess(
            self.reads[operand_index],
            self.writes[operand_index],
            [call.results[index] for index in self.aliases[operand_index]],
            self.is_equivalent[operand_index],
            may_change_layout=True,
        )


def get_conservative_state(function: func.FuncOp) -> FuncAnalysisState:
    """Return the state to assume for a declaration, or for a recursive `function` that is being analyzed."""
    input_count = len(function.function_type.inputs)
    access_modes = [
        getattr(function.get_argument_attributes(index).get("bufferization.access"), "value", "read-write")
        if function.is_declaration
        else "read-write"
        for index in range(input_count)
    ]
    result_types = function.function_type.results
    tensor_indices = [index for index, result_type in enumerate(result_types) if TENSOR.accepts(result_type)]
    return FuncAnalysisState(
        reads=["read" in access_mode for access_mode in access_modes],
        writes=["write" in access_mode for access_mode in access_modes],
        aliases=[tensor_indices] * input_count,
        is_equivalent=[False] * input_count,
        aliasing_result_pairs=list(pairwise(tensor_indices)),
    )
