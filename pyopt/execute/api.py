"""The executor's entry points. Without an `entry`, the function is `@main` or the module's only one."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyopt.execute.comparison import Verdict, compare_programs
from pyopt.execute.inputs import find_valid_inputs
from pyopt.execute.machine import Machine, Settings, Symbols
from pyopt.execute.numbers import Data
from pyopt.execute.programs import Program, convert_arguments, find_function, get_defined_results
from pyopt.execute.shared_arrays import alias_buffers
from pyopt.execute.values import Datum
from pyopt.ir import Op


def run(module: Op, entry: str | None = None, *arguments: Any, check_leaks: bool = False) -> list[Data]:
    """Run the function `entry` and return its results. A NumPy array passed for a memref is updated in
    place. With `check_leaks`, a heap buffer that is neither freed nor returned is an error.
    """
    function = find_function(module, entry)

    def call_with_aliasing(machine: Machine, values: list[Any]) -> Sequence[Datum]:
        alias_buffers(function, values, arguments)
        return machine.call(function, values)

    program = Program(function, Symbols(), call_with_aliasing)
    outcome = program.run(
        convert_arguments(program, arguments), Settings(write=sys.stdout.write, checks_leaks=check_leaks)
    )
    for result in outcome.results:
        # A tensor result may be a view of an argument, which the write-back would change.
        if any(np.may_share_memory(result.data, arguments[index]) for index in outcome.buffers):
            result.data = result.data.copy()
    for value_index, contents in outcome.buffers.items():
        if isinstance(argument := arguments[value_index], np.ndarray) and argument.flags.writeable:
            argument[...] = contents.data
    return get_defined_results(program, outcome)


def make_inputs(module: Op, entry: str | None = None, *, seed: int = 0) -> list[Data]:
    """Return arguments, generated from `seed`, on which the function `entry` is defined."""
    return find_valid_inputs(Program(find_function(module, entry), Symbols()), seed)


def compare(
    before: Op, after: Op, entry: str | None = None, *, inputs: Sequence[Any] | None = None, seed: int = 0
) -> Verdict:
    """Compare the function `entry` of `before` and `after` on `inputs`, or on inputs generated from
    `seed`.
    """
    original_program = Program(find_function(before, entry), Symbols())
    changed_program = Program(find_function(after, entry or original_program.function.sym_name), Symbols())
    converted_inputs = None if inputs is None else convert_arguments(original_program, inputs)
    return compare_programs(original_program, changed_program, Settings(), converted_inputs, seed)
