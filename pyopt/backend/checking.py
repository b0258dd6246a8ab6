"""Runs the functions that `--verify-semantics` and `--compare` check as native code, in a child process."""

import re
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager

from pyopt import limits
from pyopt.dialects.builtin import ModuleOp
from pyopt.dialects.function_like import C_INTERFACE_PREFIX, FunctionLike
from pyopt.dialects.loop_like import build_single_block_region
from pyopt.execute.errors import FailedAssertion, ResourceLimitError, UndefinedBehavior, UnsupportedOpError
from pyopt.execute.layouts import is_memref
from pyopt.execute.native_runs import NativeJob, NativeOutcome
from pyopt.execute.numbers import Data
from pyopt.execute.values import get_row_major_strides
from pyopt.ir import FunctionType, IntegerAttr, Op, PyoptError, UnitAttr, i8
from pyopt.ir.diagnostics import handle_diagnostics
from pyopt.ir.symbols import get_symbols_by_name
from pyopt.passes.pipeline import parse_pipeline
from pyopt.rewrite import Rewriter
lazy from pyopt.backend.arrays import ElementFormat
lazy from pyopt.backend.child_process import CrashError, iterate_in_child_process, limit_resources
lazy from pyopt.backend.compiler import extract_program
lazy from pyopt.backend.entry_point import to_buffer_type
lazy from pyopt.backend.function import CompiledFunction
lazy from pyopt.backend.jit import LoadedModule, load_module
lazy from pyopt.backend.local_symbols import rename_definitions
lazy from pyopt.backend.lowering import bufferize_module, lower_host_buffers
lazy from pyopt.backend.runner_functions import find_runner_function, record_output
lazy from pyopt.backend.runtime import get_runtime
lazy from pyopt.backend.signatures import infer_signature
lazy from pyopt.backend.target import get_host_target
lazy from pyopt.backend.vector_loops import convert_large_vectors_to_loops
lazy from pyopt.dialects import func, llvm

_OPTIMIZATION_LEVEL = 1
"""Level 0 compiles faster, but its loops lose more time than that saves."""
_ARGUMENT_ALIGNMENT = 4096
"""Enough for any access. In the LLVM dialect, it is unknown which accesses are to arguments."""
_MIN_CALLS = 2
_CALLS_SECONDS = 1.0
"""After `_MIN_CALLS`, no further call starts once the calls have taken this long."""
_ALLOCATORS = ("malloc", "aligned_alloc")
_PURE_FUNCTIONS = re.compile(
    r"malloc|aligned_alloc|free|abort|puts|printf|mem(cpy|move|set|refCopy)|llvm\..*"
    r"|c?(a?(sin|cos|tan)h?|atan2|erfc?|exp(2|m1)?|log(2|10|b|1p)?|pow|sqrt|cbrt|f?abs|arg|conj|ceil|floor"
    r"|round(even)?|trunc|fma|fmod|fmin|fmax|copysign|hypot)f?"
)
"""The external functions whose effects end with the child process."""

type _Message = NativeOutcome | tuple[bool, str] | None
"""From the child: `None` once it has compiled, then for each call an outcome, or whether an assertion
failed and the message.
"""


class ChildProcessRunner:
    """The checker's `NativeRunner`. It uses the plain lowering, so that no optimization is trusted.

    With `is_restricted`, it limits time and memory, and rejects external functions that have side effects.
    """

    def __init__(self, *, thread_count: int = 1, is_restricted: bool = True) -> None:
        self._thread_count, self._is_restricted = thread_count, is_restricted

    def infer_signature(self, function: FunctionLike) -> FunctionType:
        assert isinstance(function, llvm.FuncOp)
        with _convert_errors():
            return infer_signature(function)

    def run_job(self, job: NativeJob) -> Generator[NativeOutcome | PyoptError]:
        # What this process imports and loads, each child inherits.
        with _convert_errors(), handle_diagnostics(lambda diagnostic: None):
            get_runtime()
            module = self._lower_program(job)
        is_compiled = False
        try:
            with closing(iterate_in_child_process(self._generate_messages(module, job))) as messages:
                for message in messages:
                    if message is None:
                        is_compiled = True
                    elif isinstance(message, NativeOutcome):
                        yield message
                    elif message[0]:
                        yield FailedAssertion(message[1]).set_default_location(job.function.location)
                    else:
                        raise UnsupportedOpError(message[1])
        except CrashError as error:
            if error.is_timeout:
                message_text = f"native code is past the limit of {job.max_seconds} s"
                raise ResourceLimitError(message_text) from None
            if not is_compiled:
                raise UnsupportedOpError(f"LLVM {error}") from None
            yield UndefinedBehavior(f"it {error}", job.function.location)

    def _lower_program(self, job: NativeJob) -> Op:
        module = extract_program(job.function)
        if self._is_restricted:
            _reject_side_effects(module)
        if _is_c_interface(job.function):
            _wrap_c_interface(module, job)
        rename_definitions(module)
        bufferize_module(module)
        convert_large_vectors_to_loops(module, Rewriter())
        lower_host_buffers(module)
        _fill_allocations(module, job.fill_byte)
        return module

    def _generate_messages(self, module: Op, job: NativeJob) -> Iterator[_Message]:
        """Compile `module` and make the calls of `job`. This runs in the child process."""
        name, location = job.function.sym_name, job.function.location
        if self._is_restricted:
            limit_resources(job.max_seconds, limits.MAX_CHECK_NATIVE_BYTES)
        try:
            has_state = any(not op.constant for op in module.find_ops(llvm.GlobalOp))
            loaded_module = load_module(
                module, name, job.signature, get_host_target(), _OPTIMIZATION_LEVEL, job.global_types
            )
            function = CompiledFunction(
                loaded_module, name, job.signature, location, self._thread_count, _ARGUMENT_ALIGNMENT
            )
        except PyoptError as error:
            yield False, error.diagnostic.message
            return
        yield None
        deadline = time.monotonic() + _CALLS_SECONDS
        for call_count, inputs in enumerate(job.input_sets, 1):
            call = self._generate_outcome(function, loaded_module, job, inputs, is_forked=has_state)
            # In a process of its own, a call leaves the globals as they are.
            yield from iterate_in_child_process(call) if has_state else call
            if call_count >= _MIN_CALLS and time.monotonic() > deadline:
                return

    def _generate_outcome(
        self,
        function: CompiledFunction,
        loaded: LoadedModule,
        job: NativeJob,
        inputs: Sequence[Data],
        *,
        is_forked: bool,
    ) -> Iterator[_Message]:
        if is_forked and self._is_restricted:
            limit_resources(job.max_seconds, limits.MAX_CHECK_NATIVE_BYTES)
        arguments = [data.copy() for data in inputs]
        try:
            with record_output() as output:
                results = function(*arguments)
            globals_ = {}
            for name, address in loaded.global_addresses.items():
                memref_type = job.global_types[name]
                element_format, shape = ElementFormat(memref_type.element_type), memref_type.static_shape
                globals_[name] = element_format.decode(
                    element_format.view_elements(address, shape, get_row_major_strides(shape))
                )
        except FailedAssertion as error:
            yield True, error.text
        except PyoptError as error:
            yield False, error.diagnostic.message
        else:
            buffers = {i: data for i, data in enumerate(arguments) if is_memref(job.signature.inputs[i])}
            yield NativeOutcome(results, buffers, globals_, output.values, "".join(output.text))


@contextmanager
def _convert_errors() -> Iterator[None]:
    """Turn each `PyoptError` into an `UnsupportedOpError`."""
    try:
        yield
    except PyoptError as error:
        raise UnsupportedOpError(error.diagnostic.message) from None


def _reject_side_effects(module: Op) -> None:
    """Raise an error if `module` has inline assembly, or declares a function that may have side effects."""
    for op in module.walk_materialized():
        if isinstance(op, llvm.InlineAsmOp):
            raise PyoptError(f"cannot run '{op.name}'")
        if isinstance(op, FunctionLike) and op.is_declaration:
            if not (_PURE_FUNCTIONS.fullmatch(op.sym_name) or find_runner_function(op.sym_name)):
                raise PyoptError(f"cannot call the external function @{op.sym_name}")


def _is_c_interface(function: FunctionLike) -> bool:
    return isinstance(function, llvm.FuncOp) and function.sym_name.startswith(C_INTERFACE_PREFIX)


def _wrap_c_interface(module: Op, job: NativeJob) -> None:
    """Rename the C interface `job.function` in `module`, and add a function of its name that calls it."""
    name, signature = job.function.sym_name, job.signature
    inputs, results = [list(map(to_buffer_type, types)) for types in (signature.inputs, signature.results)]
    # The conversion of this declaration calls the C interface of its name.
    declaration = func.FuncOp(
        sym_name=name,
        function_type=FunctionType(inputs, results),
        sym_visibility="private",
        attributes={"llvm.emit_c_interface": UnitAttr()},
    )
    scratch_module = ModuleOp(body=build_single_block_region(None))
    Rewriter().at_end(scratch_module.regions[0].entry).insert(declaration)
    parse_pipeline("convert-func-to-llvm").run(scratch_module, Rewriter())
    converted_symbols, wrapper = get_symbols_by_name(scratch_module), get_symbols_by_name(module)[name]
    callee = converted_symbols[C_INTERFACE_PREFIX + name]
    if callee.properties["function_type"] is not job.function.function_type:
        raise PyoptError(
            f"@{name} is not the C interface of a function of type {signature}:"
            f" its type is {callee.properties['function_type']}"
        )
    wrapper.set_fields(sym_name=C_INTERFACE_PREFIX + name)
    Rewriter().at_end(module.regions[0].entry).clone(converted_symbols[name])


def _fill_allocations(module: Op, fill_byte: int) -> None:
    """Set each new heap allocation to `fill_byte`: fresh memory is zero, which hides a dropped fill."""
    rewriter = Rewriter()
    for call in module.find_ops(llvm.CallOp):
        if call.callee in _ALLOCATORS and call.operands and list(call.result_types) == [llvm.pointer]:
            builder = rewriter.after(call)
            fill_value = builder.value(llvm.ConstantOp(value=IntegerAttr(fill_byte, i8), result=i8))
            builder.insert(llvm.MemsetOp(call.results[0], fill_value, call.operands[-1], is_volatile=False))
