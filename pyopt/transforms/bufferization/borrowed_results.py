"""Finds the functions whose callers depend on a result that aliases an argument, a global or another result.

Deallocation and `buffer-results-to-out-params` normally return a copy of such a borrowed result, which would
hide later writes to either alias from the other.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from itertools import chain

from pyopt.analysis.buffer_origins import (
    EXTERNAL_KEY,
    BufferOrigins,
    is_allocation,
    is_buffer,
    is_function_argument,
)
from pyopt.dialects import func, memref
from pyopt.ir import Op, Value
from pyopt.ir.symbols import SymbolTableCollection, get_symbol_visibility
from pyopt.rewrite import Rewriter
lazy from pyopt.analysis.memory_accesses import get_op_accesses

type _LastWrites = dict[tuple[Op | None, Hashable], Op]


class BorrowedResults:
    """Queries on the memrefs that the functions under `root` return to the calls under it."""

    def __init__(self, root: Op) -> None:
        self.root, self.symbols = root, SymbolTableCollection()
        self.callees = {
            call: callee
            for call in root.find_ops(func.CallOp)
            if any(map(is_buffer, call.results))
            and isinstance(callee := self.symbols.lookup(call, call.callee), func.FuncOp)
            and not callee.is_declaration
            and callee is not root
            and root in callee.iter_ancestors()
        }

    @cached_property
    def _origins(self) -> BufferOrigins:
        return BufferOrigins(self.root, self.callees.__contains__)

    def is_mutable_global(self, origin: Value) -> bool:
        if not isinstance(op := origin.op, memref.GetGlobalOp):
            return False
        global_op = self.symbols.lookup(op, op.symbol)
        return not (isinstance(global_op, memref.GlobalOp) and global_op.constant)

    def find_results(self, is_match: Callable[[Value], bool]) -> set[tuple[Op, int]]:
        """Return each callee and result index that may be a view of an origin that satisfies `is_match`.

        An origin that is the result of a call matches if that result of its callee does.
        """
        worklist: list[tuple[Op, int]] = []
        forwarders: dict[tuple[Op, int], list[tuple[Op, int]]] = {}
        for function in dict.fromkeys(self.callees.values()):
            for index, value in [entry for op in function.returns for entry in enumerate(op.operands)]:
                if self._origins.has_untracked_origins(value):
                    worklist.append((function, index))
                for origin in self._origins.get_origins(value) if is_buffer(value) else ():
                    if not isinstance(origin.op, func.CallOp):
                        worklist += [(function, index)] if is_match(origin) else []
                    elif callee := self.callees.get(origin.op):
                        forwarders.setdefault((callee, origin.index), []).append((function, index))
        results = set()
        while worklist:
            results.add(result := worklist.pop())
            worklist += forwarders.pop(result, ())
        return results

    def find_shared_results(self, borrowed_results: set[tuple[Op, int]]) -> set[tuple[Op, int]]:
        """Return each callee and result index that may view the same allocation as another of its results.

        `borrowed_results` are those that may be views of the operands of their call.
        """
        callers: dict[Op, set[func.FuncOp]] = {}
        for call, callee in self.callees.items():
            callers.setdefault(callee, set()).update(
                [op for op in call.iter_ancestors() if isinstance(op, func.FuncOp)]
            )
        shared_results: set[tuple[Op, int]] = set()
        worklist = set(self.callees.values())
        while worklist:
            function, previous_count = worklist.pop(), len(shared_results)
            for operands in [op.operands for op in function.returns if sum(map(is_buffer, op.operands)) > 1]:
                first_indices: dict[Value | Op, int] = {}
                for index, value in [entry for entry in enumerate(operands) if is_buffer(entry[1])]:
                    for allocation in self._collect_allocations(value, borrowed_results, shared_results):
                        if (first_index := first_indices.setdefault(allocation, index)) != index:
                            shared_results |= {(function, first_index), (function, index)}
            if len(shared_results) > previous_count:
                worklist.update(callers.get(function, ()))
        return shared_results

    def _collect_allocations(
        self, value: Value, borrowed_results: set[tuple[Op, int]], shared_results: set[tuple[Op, int]]
    ) -> set[Value | Op]:
        """Return the allocations that `value` may view. A call represents those of its `shared_results`."""
        allocations: set[Value | Op] = set()
        worklist = [value]
        while worklist:
            for origin in self._origins.get_origins(worklist.pop()) - allocations:
                if isinstance(call := origin.op, func.CallOp) and call in self.callees:
                    result = self.callees[call], origin.index
                    allocations |= {origin, call} if result in shared_results else {origin}
                    worklist += filter(is_buffer, call.operands) if result in borrowed_results else ()
                elif is_allocation(origin) or isinstance(origin.op, func.CallOp):
                    allocations.add(origin)
        return allocations

    def has_observable_copy(self, results: set[tuple[Op, int]]) -> bool:
        """Return whether a call may be followed by a write to one of `results`, or to the memory it views."""
        if not results:
            return False
        global_results = self.find_results(self.is_mutable_global)
        written_buffers, last_writes = self._find_writes()
        for call, callee in self.callees.items():
            borrowed_values = [value for value in call.results if (callee, value.index) in results]
            if not borrowed_values:
                continue
            is_straight_line = isinstance(call.parent, func.FuncOp) and len(call.parent.body.blocks) == 1
            if not is_straight_line or not written_buffers.isdisjoint(borrowed_values):
                return True
            source_keys = self._get_alias_keys(call.operands)
            if any((callee, value.index) in global_results for value in borrowed_values):
                source_keys.add(EXTERNAL_KEY)
            if any(last_writes.get((call.parent, key), call) is not call for key in source_keys):
                return True
        return False

    def _get_alias_keys(self, values: Sequence[Value]) -> set[Hashable]:
        buffers = filter(is_buffer, values)
        return {key for buffer in buffers for key in self._origins.get_alias_keys(buffer, with_escapes=False)}

    def _find_writes(self) -> tuple[set[Value], _LastWrites]:
        """Return the memrefs that may be written, and each function's last write for each alias key.

        An op with unknown effects, such as a call, may write its operands and the globals.
        """
        written_buffers = [*self._origins.captured]
        last_writes: _LastWrites = {}
        for function in self.root.find_ops(func.FuncOp):
            for op, buffer, is_write in chain.from_iterable(
                map(get_op_accesses, function.body.walk_materialized())
            ):
                if is_write and not isinstance(op, memref.DeallocOp):
                    written_buffers += [buffer] if buffer else []
                    keys = self._get_alias_keys([buffer] if buffer else op.operands)
                    for key in keys if buffer else (*keys, EXTERNAL_KEY):
                        last_writes[function, key] = op
        return self._origins.collect_sources(written_buffers), last_writes


def find_uncopyable_results(root: Op) -> set[tuple[Op, int]]:
    """Return the functions under `root`, each with a result index, whose callers may depend on an alias."""
    borrowed = BorrowedResults(root)
    results = borrowed.find_results(
        lambda origin: is_function_argument(origin) or borrowed.is_mutable_global(origin)
    )
    results |= borrowed.find_shared_results(results)
    return results if borrowed.has_observable_copy(results) else set()


def isolate_aliasing_callees(root: Op, rewriter: Rewriter) -> set[Op]:
    """Return the private functions under `root` that must return their results without a clone.

    The calls of a public one, or of one whose address is taken, are redirected to a private copy.
    """
    borrowed = BorrowedResults(root)
    results = borrowed.find_results(lambda origin: not is_allocation(origin))
    symbols, aliasing_functions = borrowed.symbols, {function for function, _ in results}
    results |= {result for result in borrowed.find_shared_results(results) if result[0] in aliasing_functions}
    if not borrowed.has_observable_copy(results):
        return set()
    address_taken = {symbols.lookup(op, op.function) for op in root.find_ops(func.ConstantOp)}
    names = {op.sym_name for op in root.find_ops(func.FuncOp)}
    private_functions: dict[Op | None, func.FuncOp] = {}
    for callee in filter(aliasing_functions.__contains__, dict.fromkeys(borrowed.callees.values())):
        private_functions[callee] = callee
        if get_symbol_visibility(callee) != "private" or callee in address_taken:
            name = f"{callee.sym_name}_aliasing"
            while name in names or symbols.lookup(callee, name):
                name += "_"
            names.add(name)
            private_functions[callee] = rewriter.after(callee).clone(callee)
            rewriter.update(private_functions[callee], sym_name=name, sym_visibility="private")
    for call in root.find_ops(func.CallOp):
        if function := private_functions.get(symbols.lookup(call, call.callee)):
            rewriter.update(call, callee=function.sym_name)
    return set(private_functions.values())
