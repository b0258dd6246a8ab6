"""Registers the shard ops that communicate between devices."""

from pyopt.dialects.shard.annotations import UpdateHaloOp
from pyopt.dialects.shard.collectives import CollectiveOp
from pyopt.interfaces.speculation import ConvergentOpInterface

ConvergentOpInterface.register(CollectiveOp, UpdateHaloOp)(ConvergentOpInterface)
