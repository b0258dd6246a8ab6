"""Compiles a partitioned function. Each shard op becomes a call into the process that runs the device."""

import ctypes
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from pyopt.backend.collectives import run_collective, run_query
from pyopt.backend.compiler import compile_function
from pyopt.backend.entry_point import count_words
from pyopt.backend.function import CompiledFunction
from pyopt.backend.lowering import LoweringOptions, lower_host_buffers, optimize_module
from pyopt.codegen.vectorization import is_in_parallel_loop
from pyopt.dialects import arith, cf, func, memref, shard
from pyopt.dialects.global_like import GlobalLike
from pyopt.execute.devices import Sizes
from pyopt.execute.errors import UnsupportedOpError
from pyopt.execute.machine import Machine
from pyopt.execute.values import Array, Datum, get_contents
from pyopt.ir import FunctionType, IntegerAttr, MemRefType, Op, PyoptError, Region, Value, get_shape, index
from pyopt.ir.symbols import SymbolTableCollection
from pyopt.passes.pipeline import parse_pipeline
from pyopt.rewrite import PatternSet, Rewriter
from pyopt.rewrite.greedy import apply_patterns
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.shard.patterns import get_simplification_patterns, lower_all_slice
from pyopt.transforms.utils.shapes import get_mixed_sizes

_FAILURE = -2
"""What a callback returns after an exception. No query has this result."""


class _ThreadState(threading.local):
    machine: Machine
    failure: BaseException | None = None


class NativeDeviceFunction:
    """A `DeviceCall` that runs compiled code. It compiles on first use, when the grid's shape is known."""

    def __init__(self, thread_count: int | None = None) -> None:
        self._thread_count = thread_count
        self._compiled: dict[int, CompiledFunction] = {}
        self._has_mutable_globals = self._calls_back_in_parallel_loop = False
        self._state = _ThreadState()
        self._symbols: dict[str, int] = {}
        self._resources: list[object] = []

    def __call__(self, machine: Machine, function: Op, arguments: Sequence[Datum]) -> list[Any]:
        assert machine.device is not None and function.parent is not None
        # Each device has its own globals, which are part of the compiled code.
        key = machine.device.index if self._has_mutable_globals else 0
        if key not in self._compiled:
            self._compiled[key] = compile_function(
                function.parent,
                function.properties["sym_name"],
                thread_count=self._thread_count,
                lowering=partial(self._lower_module, machine.device.grid_shape),
                symbols=self._symbols,
            )
            if self._calls_back_in_parallel_loop:  # Only the calling thread knows its device.
                self._compiled[key].thread_count = 1
        self._state.machine, self._state.failure = machine, None
        try:
            results = self._compiled[key](*[get_contents(datum).data for datum in arguments])
        except PyoptError as error:
            raise self._state.failure or error from None
        return list(map(Array, results))

    def _lower_module(self, grid_shape: Sizes, module: Op, options: LoweringOptions) -> None:
        rewriter = Rewriter()
        self._has_mutable_globals = any(
            isinstance(op, GlobalLike) and not op.constant for op in module.walk_materialized()
        )
        for grid in module.find_ops(shard.GridOp):
            if len(grid.shape) == len(grid_shape):
                sizes = [
                    runtime_size if size is None else size
                    for size, runtime_size in zip(grid.shape, grid_shape)
                ]
                rewriter.update(grid, shape=tuple(sizes))
        # As a `tensor.extract_slice`, an `all_slice` bufferizes to a view.
        for patterns in (PatternSet(lower_all_slice), get_simplification_patterns()):
            apply_patterns(module, patterns, rewriter)
        parse_pipeline("canonicalize").run(module, rewriter)
        optimize_module(module, options)
        self._calls_back_in_parallel_loop = any(map(is_in_parallel_loop, _get_shard_ops(module)))
        # The callbacks run the ops of a clone, because the calls replace the originals.
        self._resources.append(cloned_module := module.clone())
        symbols = SymbolTableCollection()
        for op, cloned_op in zip(_get_shard_ops(module), _get_shard_ops(cloned_module)):
            if isinstance(op, shard.CollectiveOp | shard.UpdateHaloOp):
                self._lower_collective(module, op, cloned_op, rewriter.before(op), symbols)
            elif not isinstance(op, shard.GridOp | shard.ShardingOp):
                self._lower_query(module, op, cloned_op, rewriter.before(op))
        for op in _get_shard_ops(module):
            if op.is_unused:
                rewriter.erase(op)
        lower_host_buffers(module)

    def _lower_query(self, module: Op, op: Op, cloned_op: Op, rewriter: Rewriter) -> None:
        shardings = [
            shard.get_static_sharding(operand)
            for operand in op.operands
            if operand.type is shard.sharding_type
        ]
        if any(result.type is not index for result in op.results) or not all(shardings):
            raise UnsupportedOpError(f"cannot compile '{op.name}': partition the function first", op.location)
        operands = [value for value in op.operands if value.type is not shard.sharding_type]
        results = [
            self._create_callback(
                module, op, operands, partial(run_query, op=cloned_op, result_index=result_index), rewriter
            )
            for result_index in range(len(op.results))
        ]
        rewriter.replace(op, results)

    def _lower_collective(
        self, module: Op, op: Op, cloned_op: Op, rewriter: Rewriter, symbols: SymbolTableCollection
    ) -> None:
        source, *integer_operands = op.operands
        target = _allocate_result(op, rewriter, symbols) if isinstance(op, shard.CollectiveOp) else source
        operands = [source, target, *integer_operands]
        self._create_callback(module, op, operands, partial(run_collective, op=cloned_op), rewriter)
        rewriter.replace(op, [target])

    def _create_callback(
        self,
        module: Op,
        op: Op,
        operands: Sequence[Value],
        run: Callable[..., int | None],
        rewriter: Rewriter,
    ) -> Value:
        """Create a call to `run(machine, words=...)` with the words of `operands`, and return its result."""
        state, location = self._state, op.location

        def run_guarded(*words: int) -> int:
            try:
                with np.errstate(all="ignore"):
                    return run(state.machine, words=words) or 0
            except BaseException as error:  # An exception cannot unwind through compiled code.
                state.failure = (
                    error.set_default_location(location) if isinstance(error, PyoptError) else error
                )
                return _FAILURE

        operand_types = [value.type for value in operands]
        word_count = sum(map(count_words, operand_types))
        self._resources.append(
            callback := ctypes.CFUNCTYPE(*[ctypes.c_int64] * (1 + word_count))(run_guarded)
        )
        name = f"pyopt_shard_op_{len(self._symbols)}"
        self._symbols[name] = ctypes.cast(callback, ctypes.c_void_p).value or 0
        declaration = func.FuncOp(
            sym_name=name,
            function_type=FunctionType(operand_types, [index]),
            sym_visibility="private",
            body=Region(),
        )
        rewriter.at_end(module.regions[0].entry).insert(declaration)
        result = rewriter.value(func.CallOp(operands, callee=name, outputs=[index]))
        failure_code = rewriter.create_constant(IntegerAttr(_FAILURE, index), index)
        has_succeeded = rewriter.value(arith.CmpIOp(result, failure_code, predicate="ne"))
        rewriter.insert(cf.AssertOp(has_succeeded, msg=f"'{op.name}' failed"))
        return result


def _get_shard_ops(module: Op) -> list[Op]:
    return [op for op in module.walk_materialized() if op.dialect == "shard"]


def _allocate_result(op: shard.CollectiveOp, rewriter: Rewriter, symbols: SymbolTableCollection) -> Value:
    """Create the allocation of the result of `op`."""
    result_type = op.result.type_as(MemRefType)
    group_size = shard.get_group_size(op.find_grid(symbols).shape, op.grid_axes)
    if group_size is None or result_type.layout is not None:
        raise UnsupportedOpError(
            f"expected a grid of known shape and a result of identity layout, but got {result_type}",
            op.location,
        )
    dynamic_sizes = []
    for dim, size in enumerate(get_mixed_sizes(rewriter, op.input)):
        if get_shape(result_type)[dim] is None:
            value = get_or_create_index_value(rewriter, size)
            for scaled_dim, op_class in ((op.concat_dim, arith.MulIOp), (op.split_dim, arith.DivUIOp)):
                if dim == scaled_dim:
                    value = rewriter.value(op_class(value, get_or_create_index_value(rewriter, group_size)))
            dynamic_sizes.append(value)
    return rewriter.value(memref.AllocOp(dynamic_sizes, result=result_type))
