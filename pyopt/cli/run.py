"""The `pyopt-run` command."""

import io
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from pyopt import api
from pyopt.cli.arguments import Command, add_option
from pyopt.dialects.func import FuncOp
from pyopt.dialects.function_like import FunctionLike
from pyopt.execute.comparison import Verdict, compare_programs
from pyopt.execute.inputs import find_valid_inputs
from pyopt.execute.layouts import is_memref
from pyopt.execute.machine import Settings, Symbols
from pyopt.execute.numbers import Data, is_float
from pyopt.execute.programs import (
    Program,
    check_argument_count,
    convert_argument,
    convert_arguments,
    find_function,
    get_defined_results,
)
from pyopt.files import write_output
from pyopt.ir import Diagnostic, FunctionType, Op, PyoptError
from pyopt.ir.diagnostics import emit_diagnostic, format_count
from pyopt.reading import read_source
lazy from pyopt.backend.child_process import run_in_child_process
lazy from pyopt.backend.compiler import (
    compile_function,
    find_entry_function,
    get_signature,
    resolve_thread_count,
)
lazy from pyopt.backend.per_device import NativeDeviceFunction
lazy from pyopt.cli import run_native
lazy from pyopt.execute.devices import run_on_devices
lazy from pyopt.execute.shard import mpi
lazy from pyopt.execute.shard.checking import pair_global_and_partitioned
lazy from pyopt.execute.shard.per_device import make_per_device_program

_BENCHMARK_SECONDS = 1.0
_MIN_BENCHMARK_CALLS = 5


class _RunCommand(Command):
    name = "pyopt-run"


@_RunCommand
@add_option(
    "--entry", "-e", metavar="NAME", help_text="The function to run; by default @main or the only one."
)
@add_option("--input", "inputs", multiple=True, metavar="X.npy", help_text="Once for each argument.")
@add_option("--output", "outputs", multiple=True, metavar="Y.npy", help_text="Once for each result.")
@add_option(
    "--seed",
    metavar="N",
    is_integer=True,
    default=0,
    help_text="The seed for generating inputs if none are given.",
)
@add_option(
    "--compare", metavar="OTHER.mlir", help_text="Run this file too, and exit with 1 if values differ."
)
@add_option(
    "--backend",
    choices=["numpy", "native"],
    default="numpy",
    help_text="Interpret on NumPy (default), or compile for this CPU.",
)
@add_option(
    "--threads",
    is_integer=True,
    metavar="N",
    help_text="For --backend=native; by default one for each core.",
)
@add_option("--benchmark", is_flag=True, help_text="Print the minimum and median time of a call.")
@add_option(
    "--per-device", is_flag=True, help_text="Run on a grid of devices; arrays have its axes in front."
)
@add_option(
    "--partition", is_flag=True, help_text="Partition an annotated function, and run it on whole arrays."
)
@add_option("--mpi", is_flag=True, help_text="Each rank of an mpiexec job is one device.")
@add_option("--allow-unregistered-dialect", is_flag=True, help_text="Keep generic ops of unknown dialects.")
def main(file: str, inputs: Sequence[str], outputs: Sequence[str], **flags: Any) -> int:
    """Run a function of FILE, and print or save its results."""
    if flags["per_device"] and flags["partition"]:
        raise PyoptError("expected either --per-device or --partition, but got both")
    grid_flag = "--per-device" if flags["per_device"] else "--partition" if flags["partition"] else None
    if flags["mpi"] and not grid_flag:
        raise PyoptError("--mpi requires --per-device or --partition")
    if flags["compare"] and outputs:
        raise PyoptError("expected either --compare or --output, but got both")
    if flags["benchmark"] and (flags["compare"] or grid_flag):
        raise PyoptError(f"--benchmark cannot be combined with --compare or {grid_flag or '--per-device'}")
    if flags["compare"] and grid_flag:
        raise PyoptError(
            f"expected either --compare, which infers the device grid, or {grid_flag}, but got both"
        )
    if flags["backend"] == "native" and not grid_flag:
        function = find_entry_function(_load_module(file, flags), flags["entry"])
        if flags["compare"]:
            _compare_natively(function, inputs, flags)
            return 0
        return run_in_child_process(
            lambda: _run_native(function, inputs, outputs, flags), f"@{function.sym_name}", function.location
        )
    if flags["threads"] is not None and flags["backend"] != "native":
        raise PyoptError("--threads requires --backend=native")
    program = _load_program(file, flags["entry"], flags)
    _check_outputs(program.function, program.function.function_type, outputs)
    if grid_flag:
        run_callback, function = partial(_run_on_grid, program, inputs, outputs, flags), program.function
        if flags["backend"] == "native":
            return run_in_child_process(
                run_callback, f"@{function.sym_name}", function.location, is_mpi_rank=flags["mpi"]
            )
        run_callback()
        return 0
    user_inputs = convert_arguments(program, [_load_array(path) for path in inputs]) if inputs else None
    if flags["compare"]:
        other_program = _load_program(flags["compare"], flags["entry"] or program.function.sym_name, flags)
        verdict = compare_programs(program, other_program, Settings(), user_inputs, flags["seed"])
        _report_verdict(verdict, program.function, other_program.function)
    else:
        _run_program(program, user_inputs, outputs, flags)
    return 0


def _load_module(path: str, flags: dict[str, Any]) -> Op:
    return api.parse(read_source(path), allow_unregistered=flags["allow_unregistered_dialect"])


def _load_program(path: str, entry: str | None, flags: dict[str, Any]) -> Program:
    return Program(find_function(_load_module(path, flags), entry), Symbols())


def _load_array(path: str) -> Data:
    try:
        with open(path, "rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except OSError as error:
        raise PyoptError(f"cannot read {path!r}: {error.strerror or error}") from None
    except Exception as error:  # NumPy reports a damaged header in many ways.
        raise PyoptError(f"{path!r} is not a .npy file of numbers: {error}") from None


def _generate_inputs(program: Program, seed: int) -> list[Data]:
    return find_valid_inputs(program, seed) if program.types else []


def _check_outputs(function: FunctionLike, signature: FunctionType, outputs: Sequence[str]) -> None:
    if outputs and len(outputs) != (count := len(signature.results)):
        message = f"@{function.sym_name} has {format_count(count, 'result')}, but got {len(outputs)} --output"
        raise PyoptError(message, function.location)


def _write_results(signature: FunctionType, results: Sequence[Data], outputs: Sequence[str]) -> None:
    file_contents = [_serialize_npy(result) for _, result in zip(outputs, results)]
    for path, data in zip(outputs, file_contents):
        write_output(path, [data])
    if not outputs:
        for value_index, (result_type, result) in enumerate(zip(signature.results, results)):
            print(f"result #{value_index}: {result_type}\n{_format_array(result)}")


def _print_changed_arguments(
    signature: FunctionType, inputs: Sequence[Data], buffers: dict[int, Data]
) -> None:
    for value_index, data in buffers.items():
        if not np.array_equal(data, inputs[value_index], equal_nan=is_float(data.dtype)):
            print(f"argument #{value_index}: {signature.inputs[value_index]}\n{_format_array(data)}")


def _run_program(
    program: Program, user_inputs: list[Data] | None, outputs: Sequence[str], flags: dict[str, Any]
) -> None:
    inputs = _generate_inputs(program, flags["seed"]) if user_inputs is None else user_inputs
    outcome, signature = program.run(inputs, Settings(write=sys.stdout.write)), program.function.function_type
    results = get_defined_results(program, outcome)
    if outputs or not flags["benchmark"]:
        _write_results(signature, results, outputs)
    if flags["benchmark"]:
        _print_benchmark(lambda: program.run(inputs, Settings(write=sys.stdout.write)))
    elif not outputs:
        _print_changed_arguments(signature, inputs, {i: array.data for i, array in outcome.buffers.items()})


def _load_inputs(function: FunctionLike, signature: FunctionType, paths: Sequence[str]) -> list[Data]:
    check_argument_count(function.sym_name, len(signature.inputs), len(paths))
    return list(map(convert_argument, map(_load_array, paths), signature.inputs, range(len(paths))))


def _compare_natively(function: FunctionLike, paths: Sequence[str], flags: dict[str, Any]) -> None:
    other_function = find_entry_function(
        _load_module(flags["compare"], flags), flags["entry"] or function.sym_name
    )
    inputs = _load_inputs(function, get_signature(function), paths) if paths else None
    thread_count = resolve_thread_count(flags["threads"])
    verdict = run_native.compare_functions(function, other_function, inputs, flags["seed"], thread_count)
    _report_verdict(verdict, function, other_function)


def _run_native(
    function: FunctionLike, paths: Sequence[str], outputs: Sequence[str], flags: dict[str, Any]
) -> None:
    compiled_function = compile_function(
        function.parent or function, function.sym_name, thread_count=flags["threads"]
    )
    signature = compiled_function.signature
    _check_outputs(function, signature, outputs)
    if paths:
        inputs = _load_inputs(function, signature, paths)
    else:
        inputs = run_native.generate_inputs(function, signature.inputs, flags["seed"])
    buffers = {i: data.copy() for i, data in enumerate(inputs) if is_memref(signature.inputs[i])}
    arguments = [buffers.get(i, data) for i, data in enumerate(inputs)]
    results = compiled_function(*arguments)
    if outputs or not flags["benchmark"]:
        _write_results(signature, results, outputs)

    def restore_buffers() -> None:
        for value_index, buffer in buffers.items():
            buffer[...] = inputs[value_index]

    if flags["benchmark"]:
        _print_benchmark(lambda: compiled_function(*arguments), restore_buffers)
    elif not outputs:
        _print_changed_arguments(signature, inputs, buffers)


def _print_benchmark(call: Callable[[], object], prepare: Callable[[], None] = lambda: None) -> None:
    """Time `call` repeatedly, each time after `prepare`. What it prints is dropped."""
    times: list[float] = []
    deadline = time.perf_counter() + _BENCHMARK_SECONDS
    while len(times) < _MIN_BENCHMARK_CALLS or time.perf_counter() < deadline:
        prepare()
        with redirect_stdout(io.StringIO()):
            start_time = time.perf_counter()
            call()
            times.append(time.perf_counter() - start_time)
    print(f"minimum {min(times) * 1e3:.4f} ms, median {median(times) * 1e3:.4f} ms, {len(times)} calls")


def _partition_program(program: Program) -> tuple[Program, Program]:
    """Return the function of `program` after sharding propagation, and after partitioning."""
    module = program.function.get_root_op()
    api.run_pipeline(module, "sharding-propagation")
    assert isinstance(program.function, FuncOp)
    function_index = module.find_ops(FuncOp).index(program.function)
    annotated_program = Program(module.clone().find_ops(FuncOp)[function_index], Symbols())
    api.run_pipeline(module, "shard-partition")
    return annotated_program, program


def _run_on_grid(
    program: Program, paths: Sequence[str], outputs: Sequence[str], flags: dict[str, Any]
) -> None:
    launcher = mpi.run_on_ranks if flags["mpi"] else run_on_devices
    if flags["backend"] == "native":
        thread_count = 1 if flags["mpi"] and flags["threads"] is None else flags["threads"]
        launcher = partial(launcher, call=NativeDeviceFunction(thread_count))
    signature = program.function.function_type
    if flags["partition"]:
        reference, program = pair_global_and_partitioned(*_partition_program(program), launcher)
    else:
        reference, program = make_per_device_program(program), make_per_device_program(program, launcher)
    if paths:
        inputs = convert_arguments(reference, list(map(_load_array, paths)))
    elif flags["backend"] == "native" and flags["partition"]:
        inputs = run_native.generate_inputs(reference.function, reference.types, flags["seed"])
    else:
        inputs = _generate_inputs(reference, flags["seed"])
    outcome = program.run(inputs, Settings(write=sys.stdout.write))
    if flags["mpi"]:
        rank = mpi.get_world_communicator().rank
        mpi.finalize_mpi()
        if rank:
            return
    results = []
    for value_index, result in enumerate(outcome.results):
        # Several collectives define their result on some devices only.
        if (is_undefined := result.causes != 0).any():
            first = np.argwhere(is_undefined)[0].tolist()
            message = (
                f"result #{value_index} has undefined elements, the first at {first}; they are set to zero"
            )
            emit_diagnostic(Diagnostic("warning", message, program.function.location))
        results.append(np.where(is_undefined, np.zeros((), result.data.dtype), result.data))
    _write_results(signature, results, outputs)


def _to_portable_dtype(data: Data) -> Data:
    """Return `data`, with float types that NumPy lacks converted exactly to `float32`."""
    return (
        data.astype(np.float32)
        if is_float(data.dtype) and not issubclass(data.dtype.type, np.number)
        else data
    )


def _serialize_npy(data: Data) -> bytes:
    if data.dtype == object:
        raise PyoptError("a .npy file cannot hold integers of more than 64 bits")
    file = io.BytesIO()
    np.save(file, _to_portable_dtype(data))
    return file.getvalue()


def _format_array(data: Data) -> str:
    return np.array2string(
        _to_portable_dtype(data), 110, separator=", ", threshold=10_000, formatter={"all": str}
    )


def _report_verdict(verdict: Verdict, original: FunctionLike, function: FunctionLike) -> None:
    if verdict.status == "not checked":
        raise PyoptError(f"@{function.sym_name} is not checked: {verdict.reason}", original.location)
    if verdict.status == "different":
        raise PyoptError(f"@{function.sym_name} differs{verdict.details}", function.location)
    print(f"@{function.sym_name} gives the same values in both files")
