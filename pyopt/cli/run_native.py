"""The parts of `pyopt-run` that are specific to `--backend=native`."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from pyopt import limits
from pyopt.backend.checking import ChildProcessRunner
from pyopt.dialects.func import FuncOp
from pyopt.dialects.function_like import FunctionLike
from pyopt.execute.comparison import Verdict
from pyopt.execute.errors import UnsupportedOpError
from pyopt.execute.inputs import find_valid_inputs
from pyopt.execute.machine import Settings, Symbols
from pyopt.execute.numbers import Data, get_dtype, get_scalar_type, is_float
from pyopt.execute.programs import Program, convert_argument
from pyopt.execute.reference import Reference
from pyopt.ir import ContainerType, Op, PyoptError, ShapedType, Type, get_shape

_MAX_SEARCHED_ELEMENTS = 1 << 14


def generate_inputs(function: Op, types: Sequence[Type], seed: int) -> list[Data]:
    """Return arguments of `types` for `function`, from `seed`.

    The executor searches for valid ones, except for large arrays of floats, where any values are valid.
    """
    element_types = [get_scalar_type(value_type) for value_type in types]
    is_static = all(
        value_type.is_static
        if isinstance(value_type, ShapedType)
        else not isinstance(value_type, ContainerType)
        for value_type in types
    )
    shapes = [[size or 0 for size in get_shape(value_type)] for value_type in types]
    needs_search = not is_static or not all(
        is_float(get_dtype(element_type)) for element_type in element_types
    )
    if types and isinstance(function, FuncOp):
        if needs_search or sum(map(math.prod, shapes)) <= _MAX_SEARCHED_ELEMENTS:
            with suppress(UnsupportedOpError):
                return find_valid_inputs(Program(function, Symbols()), seed)
    if not is_static:
        raise PyoptError(
            "cannot choose the dynamic sizes of the arguments: specify --input", function.location
        )
    generator, inputs = np.random.default_rng(abs(seed)), []
    for index, (value_type, element_type, shape) in enumerate(zip(types, element_types, shapes)):
        if isinstance(value_type, ContainerType):
            shape += [size or 0 for size in get_shape(value_type.element_type)]
        data = (
            generator.uniform(-1, 1, shape)
            if is_float(get_dtype(element_type))
            else generator.integers(0, 2, shape)
        )
        inputs.append(convert_argument(data, value_type, index))
    return inputs


def compare_functions(
    first: FunctionLike, second: FunctionLike, inputs: Sequence[Data] | None, seed: int, thread_count: int
) -> Verdict:
    """Compare `second`, as native code, with `first` on `inputs`, or on inputs generated from `seed`."""
    runner = ChildProcessRunner(thread_count=thread_count, is_restricted=False)
    original_program = Program(first, Symbols())
    reference = Reference(original_program, runner, Settings(max_steps=limits.MAX_CHECK_STEPS), seed, inputs)
    signature = reference.signature if second.dialect == "llvm" else second.function_type
    changed_program = Program(second, Symbols())
    return reference.compare_natively(changed_program, signature, changed_program)
