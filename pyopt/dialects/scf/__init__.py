"""The scf dialect: structured control flow."""

lazy from pyopt.dialects.scf.branches import ExecuteRegionOp, IfOp, IndexSwitchOp, YieldOp
lazy from pyopt.dialects.scf.parallel import ForallOp, InParallelOp, ParallelOp, ReduceOp, ReduceReturnOp
lazy from pyopt.dialects.scf.sequential import ConditionOp, ForOp, WhileOp

__all__ = [
    "ConditionOp",
    "ExecuteRegionOp",
    "ForOp",
    "ForallOp",
    "IfOp",
    "InParallelOp",
    "IndexSwitchOp",
    "ParallelOp",
    "ReduceOp",
    "ReduceReturnOp",
    "WhileOp",
    "YieldOp",
]
