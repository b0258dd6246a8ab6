"""Semantics of tosa's variables, which are those of the globals of ml_program."""

from pyopt.dialects import tosa
from pyopt.execute.machine import executes
from pyopt.execute.ml_program import execute_global_load, execute_global_store

executes(tosa.VariableReadOp)(execute_global_load)
executes(tosa.VariableWriteOp)(execute_global_store)
