"""Runs a function on NumPy arrays, and collects its observable results and side effects."""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from pyopt.dialects.func import FuncOp
from pyopt.dialects.function_like import FunctionLike
from pyopt.dialects.global_like import GlobalLike
from pyopt.execute.layouts import DEFAULT_LAYOUT, Layout, is_memref, overlap_arguments
from pyopt.execute.machine import Machine, Settings, Symbols
from pyopt.execute.memref import copy_to_new_buffer, get_global_buffer
from pyopt.execute.numbers import Data, get_dtype, get_scalar_type, is_float, round_float, wrap_to_type
from pyopt.execute.shaped import expect_type
from pyopt.execute.values import Allocation, Array, Buffer, Datum, expect_shape, get_contents
from pyopt.ir import (
    ContainerType,
    IntegerType,
    Op,
    PyoptError,
    Type,
    VectorType,
    get_bit_width,
    get_element_type_or_self,
)
from pyopt.ir.diagnostics import format_count, format_suggestion

Runner = Callable[[Machine, list[Any]], Sequence[Datum]]
"""Replaces a direct call: it takes the arguments and returns the results."""


class Outcome(NamedTuple):
    results: list[Array]
    buffers: dict[int, Array]
    """What each memref argument holds at the end, by argument index."""
    globals: dict[str, Array]
    printed: list[Array]
    machine: Machine
    program: Program
    returned_arguments: list[list[int]]
    """For each result, the indices of the memref arguments whose allocation it is in."""
    writable_buffers: frozenset[int | str] = frozenset()
    """The keys of `buffers` and `globals` whose memory backs a writable tensor at the end."""

    @property
    def arrays(self) -> list[Array]:
        return [*self.results, *self.buffers.values(), *self.globals.values(), *self.printed]

    def get_global(self, name: str) -> Array | None:
        """Return the final contents of the global `name`, accessed or not; `None` if it has no definition."""
        if name in self.globals:
            return self.globals[name]
        global_op = self.program.symbols.find(self.program.function, name)
        if not isinstance(global_op, GlobalLike) or global_op.initial_value is None:
            return None
        return get_global_buffer(self.machine, global_op).contents


class Program(NamedTuple):
    """A function, and how to run it."""

    function: FunctionLike
    symbols: Symbols
    runner: Runner | None = None
    input_types: Sequence[Type] | None = None
    """What `runner` takes, if not the function's own arguments."""

    @property
    def types(self) -> Sequence[Type]:
        return self.function.function_type.inputs if self.input_types is None else self.input_types

    @np.errstate(all="ignore")
    def run(self, inputs: Sequence[Data], settings: Settings, layout: Layout = DEFAULT_LAYOUT) -> Outcome:
        machine, function = Machine(settings, self.symbols), self.function
        try:
            for _ in range(1 + layout.is_second_call):
                arguments = [
                    _make_argument(machine, element_index, argument_type, data, layout)
                    for element_index, (argument_type, data) in enumerate(zip(self.types, inputs))
                ]
                if layout.shifts:
                    overlap_arguments(arguments, layout.shifts)
                results = (
                    self.runner(machine, arguments) if self.runner else machine.call(function, arguments)
                )
            if settings.checks_leaks:
                _check_leaks(machine, arguments, results)
            buffers = {
                argument_index: datum for argument_index, datum in enumerate(arguments) if _is_live(datum)
            }
            global_buffers = {op.properties["sym_name"]: buffer for op, buffer in machine.globals.items()}
            return Outcome(
                list(map(get_contents, results)),
                {argument_index: buffer.contents for argument_index, buffer in buffers.items()},
                {name: buffer.contents for name, buffer in global_buffers.items()},
                machine.printed,
                machine,
                self,
                _find_returned_arguments(results, arguments),
                frozenset(
                    key
                    for key, buffer in (*buffers.items(), *global_buffers.items())
                    if buffer.allocation.backs_writable_tensor
                ),
            )
        except PyoptError as error:
            raise error.set_default_location(function.location) from None


def _check_leaks(machine: Machine, arguments: Sequence[Datum], results: Sequence[Datum]) -> None:
    """Raise if one of `arguments` is freed, or if a heap buffer is neither freed nor among `results`."""
    for argument_index, argument in enumerate(arguments):
        if isinstance(argument, Buffer) and argument.allocation.is_freed:
            raise PyoptError(f"argument #{argument_index} was freed, but the caller owns it")
    returned_allocations = {result.allocation for result in results if isinstance(result, Buffer)}
    if leaks := [
        op for allocation, op in machine.heap_allocations.items() if allocation not in returned_allocations
    ]:
        raise PyoptError(
            f"leaked {format_count(len(leaks), 'buffer')}:"
            f" the result of this '{leaks[0].name}' is neither freed nor returned",
            leaks[0].location,
        )


def _is_live(datum: Datum) -> bool:
    return isinstance(datum, Buffer) and not datum.allocation.is_freed


def _make_argument(
    machine: Machine, value_index: int, argument_type: Type, data: Data, layout: Layout
) -> Any:
    element_type, subject = get_element_type_or_self(argument_type), f"argument #{value_index}"
    element_shape = machine.get_shape(element_type) if is_memref(argument_type) else ()
    if isinstance(argument_type, VectorType) or not isinstance(argument_type, ContainerType):
        expect_shape(data.shape, machine.get_shape(argument_type), subject)
    else:
        outer_rank = max(data.ndim - len(element_shape), 0)
        expect_type(data.shape[:outer_rank], argument_type, subject)
        expect_shape(data.shape[outer_rank:], element_shape, f"an element of {subject}")
    dtype = machine.get_dtype(element_type)
    array = Array(round_float(data, dtype) if is_float(dtype) else data)
    if is_memref(argument_type):
        return copy_to_new_buffer(machine, argument_type, array, is_strided=layout.is_strided)
    machine.record_batch(data.shape)
    return array


def _find_returned_arguments(results: Sequence[Datum], arguments: Sequence[Datum]) -> list[list[int]]:
    positions: dict[Allocation, list[int]] = {}
    for value_index, argument in enumerate(arguments):
        if isinstance(argument, Buffer):
            positions.setdefault(argument.allocation, []).append(value_index)
    return [positions.get(result.allocation, []) if isinstance(result, Buffer) else [] for result in results]


def is_function(op: Op) -> TypeGuard[FunctionLike]:
    """Return whether `op` is a `func.func` or an `llvm.func`."""
    return isinstance(op, FuncOp) or op.name == "llvm.func"


def collect_functions(root: Op) -> dict[str, FunctionLike]:
    """Return the functions with bodies in `root`, by name; those of an inner module as `inner::name`."""
    if is_function(root):
        return {} if root.is_declaration else {root.sym_name: root}
    functions: dict[str, FunctionLike] = {}
    for op in root.get_materialized_ops():
        if op.regions and op.dialect not in ("transform", "pdl"):
            module_name = None if is_function(op) else op.properties.get("sym_name")
            for name, function in collect_functions(op).items():
                name = f"{module_name}::{name}" if module_name else name
                functions[f"{name} ({len(functions)})" if name in functions else name] = function
    return functions


def find_function(root: Op, name: str | None) -> FuncOp:
    """Return the function `name` under `root`; by default `@main`, or the only function."""
    functions = {key: op for key, op in collect_functions(root).items() if isinstance(op, FuncOp)}
    if name is None and len(functions) == 1:
        return next(iter(functions.values()))
    name = (name or "main").removeprefix("@")
    if name not in functions:
        known_names = f"; there are {', '.join(list(functions)[:8])}" if functions else ""
        hint = format_suggestion(name, list(functions)) or known_names
        raise PyoptError(f"there is no function @{name} with a body{hint}", root.location)
    return functions[name]


def check_argument_count(name: str, expected_count: int, count: int) -> None:
    """Raise an error if the function `name` gets `count` arguments instead of `expected_count`."""
    if count != expected_count:
        raise PyoptError(f"@{name} takes {format_count(expected_count, 'argument')}, but got {count}")


def convert_arguments(program: Program, arguments: Sequence[Any]) -> list[Data]:
    """Return `arguments` converted to the element types of the arguments of `program`. Floats are rounded."""
    try:
        check_argument_count(program.function.sym_name, len(program.types), len(arguments))
        return list(map(convert_argument, arguments, program.types, range(len(arguments))))
    except PyoptError as error:
        raise error.set_default_location(program.function.location) from None


@np.errstate(all="ignore")
def convert_argument(value: Any, argument_type: Type, value_index: int) -> Data:
    """Return `value`, argument number `value_index`, converted to the element type of `argument_type`."""
    try:
        data, element_type = np.asarray(value), get_scalar_type(argument_type)
    except ValueError as error:
        raise PyoptError(f"argument #{value_index} is not a rectangular array: {error}") from None
    for element in data.flat if data.dtype == object else ():
        if not isinstance(element, Real):
            raise PyoptError(f"expected numbers in argument #{value_index}, but got {type(element).__name__}")
    dtype = get_dtype(element_type)
    if data.dtype == np.dtype(f"V{dtype.itemsize}") and is_float(dtype):
        data = data.view(dtype)  # A .npy file does not say which narrow float it holds.
    if data.dtype != dtype and data.dtype.kind not in ("biufO" + dtype.kind if is_float(dtype) else "biuO"):
        raise PyoptError(
            f"argument #{value_index} holds {data.dtype}, which does not convert to {element_type}"
        )
    if is_float(dtype):
        return round_float(data if is_float(data.dtype) else data.astype(float), dtype)
    width = get_bit_width(element_type)
    signedness = element_type.signedness if isinstance(element_type, IntegerType) else ""
    lower_bound = 0 if signedness == "u" else -(1 << width >> 1)
    upper_bound = (1 << width - (signedness == "s")) - 1
    for number in map(int, (data.min(), data.max()) if data.size else ()):
        if not lower_bound <= number <= upper_bound:
            raise PyoptError(
                f"argument #{value_index} has a number that {element_type} cannot hold: "
                f"expected {lower_bound} to {upper_bound}, but got {number}"
            )
    return wrap_to_type(data, element_type)


def get_defined_results(program: Program, outcome: Outcome) -> list[Data]:
    for value_index, result in enumerate(outcome.results):
        if result.undefined is not None and result.undefined.any():
            index_text = f" at {np.argwhere(result.undefined)[0].tolist()}" if result.shape else ""
            error = outcome.machine.make_undefined_error(
                f"result #{value_index}{index_text}", result.undefined
            )
            raise error.set_default_location(program.function.body.blocks[-1].terminator.location)
    return [np.require(result.data, requirements=["C", "W"]) for result in outcome.results]
