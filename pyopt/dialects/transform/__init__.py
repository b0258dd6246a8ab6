"""The transform dialect. Each submodule declares the ops of one topic."""

from pyopt.dialects.transform.base import (
    FUNCTIONAL_TYPE,
    Consumed,
    Handle,
    MixedList,
    PatternsOp,
    Produced,
    ProducedList,
    QueryOp,
    TransformOp,
)
from pyopt.dialects.transform.types import (
    ANY_HANDLE,
    OP_HANDLE,
    PARAMETER,
    VALUE_HANDLE,
    OperationType,
    ParamType,
    any_op,
    make_op_handle_constraint,
)

__all__ = [
    "ANY_HANDLE",
    "FUNCTIONAL_TYPE",
    "OP_HANDLE",
    "PARAMETER",
    "VALUE_HANDLE",
    "Consumed",
    "Handle",
    "MixedList",
    "OperationType",
    "ParamType",
    "PatternsOp",
    "Produced",
    "ProducedList",
    "QueryOp",
    "TransformOp",
    "any_op",
    "make_op_handle_constraint",
]

SEARCH_ORDER = ("control", "navigation", "tiling", "cleanup", "structured", "loops", "vectors", "handles")
"""The modules of the ops that schedules use most. Looking up an op imports them in this order."""
