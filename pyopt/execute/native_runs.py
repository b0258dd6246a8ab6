"""What the checker needs from a native backend, which a higher layer supplies."""

from collections.abc import Generator, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from pyopt.dialects.builtin import ModuleOp
from pyopt.dialects.function_like import FunctionLike
from pyopt.dialects.loop_like import build_single_block_region
from pyopt.execute.comparison import find_reachable_symbols
from pyopt.execute.machine import Machine, Settings, Symbols
from pyopt.execute.numbers import Data
from pyopt.execute.programs import Outcome, Program
from pyopt.execute.values import Array
from pyopt.ir import FunctionType, MemRefType, PyoptError


class NativeOutcome(NamedTuple):
    """The observable effects of one call. The fields are those of `Outcome` and `Machine`."""

    results: list[Data]
    buffers: dict[int, Data]
    globals: dict[str, Data]
    printed: list[Data]
    printed_text: str

    def to_outcome(self, program: Program) -> Outcome:
        """Return this as an outcome of `program` in which all elements are defined."""
        machine = Machine(Settings(), program.symbols)
        machine.printed += map(Array, self.printed)
        machine.printed_text.append(self.printed_text)
        return Outcome(
            list(map(Array, self.results)),
            {argument_index: Array(data) for argument_index, data in self.buffers.items()},
            {name: Array(data) for name, data in self.globals.items()},
            machine.printed,
            machine,
            program,
            [
                [index for index, data in self.buffers.items() if _are_equal(data, result)]
                for result in self.results
            ],
        )


def _are_equal(lhs: Data, rhs: Data) -> bool:
    return lhs.dtype == rhs.dtype and np.array_equal(lhs, rhs, equal_nan=lhs.dtype.kind in "fc")


class NativeJob(NamedTuple):
    """Calls of `function`, one for each of `input_sets`. Each starts with the initial globals."""

    function: FunctionLike
    """A function in a module of its own: see `isolate_program`."""
    signature: FunctionType
    """The type of `function`, before its conversion if it is an `llvm.func`."""
    input_sets: Sequence[Sequence[Data]]
    global_types: Mapping[str, MemRefType]
    """The globals whose final contents are returned, if `function` uses them."""
    max_seconds: float
    """The CPU time after which the job is aborted."""
    fill_byte: int = 0xFF
    """The initial contents of heap allocations. The default makes each float a NaN."""


class NativeRunner(Protocol):
    """Compiles and runs functions. Its methods raise `UnsupportedOpError` if they cannot."""

    def infer_signature(self, function: FunctionLike) -> FunctionType:
        """Return the type that the `llvm.func` `function` had before conversion."""

    def run_job(self, job: NativeJob) -> Generator[NativeOutcome | PyoptError]:
        """Yield each outcome of `job`, or the `UndefinedBehavior` that ended the call. A crash is last."""


def isolate_program(program: Program) -> Program:
    """Return `program` with copies of its function and of the symbols that it uses, in a new module."""
    module = ModuleOp(body=build_single_block_region(None), location=program.function.location)
    function = program.function.clone()
    for op in (function, *[symbol.clone() for symbol in find_reachable_symbols(program)[1:]]):
        module.regions[0].entry.insert(op, None)
    return program._replace(function=function, symbols=Symbols())
