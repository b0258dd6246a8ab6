"""The potential aliases, definitions and reads of tensors, independent of any in-place decision."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

from pyopt.dialects import func
from pyopt.interfaces.bufferization import READ_ACCESS, BufferizableOpInterface, OperandAccess
from pyopt.interfaces.bufferization_options import BufferizationOptions
from pyopt.ir import Op, Value
from pyopt.ir.values import Use
from pyopt.transforms.bufferization.function_state import FuncAnalysisState
from pyopt.transforms.bufferization.utils import get_tensor_uses, get_used_value

MAX_TENSOR_CHOICES = 16
"""Choices between tensors in a row that bufferization looks through. Past it, it may make a needless copy."""


class AliasGraph:
    """Links each tensor of `ops`, in post-order, to the operands that it may alias.

    `callee_states` is keyed by call op.
    """

    def __init__(
        self, ops: Iterable[Op], options: BufferizationOptions, callee_states: Mapping[Op, FuncAnalysisState]
    ) -> None:
        self.tensor_uses: dict[Op, list[Use]] = {}
        """The tensor operands of each op that has any."""
        self.accesses: dict[Use, OperandAccess] = {}
        self.aliasing_uses: dict[Value, list[Use]] = {}
        """For each value, the operands that it may alias."""
        self.unknown_ops: set[Op] = set()
        """The ops with tensor operands that are not bufferized."""
        self.search_cutoffs: set[Value] = set()
        """The values that end a search through a long chain of selections, whose reads protect the rest."""
        self._definitions: dict[Value, list[Value]] = {}
        self._read_views: set[Value] = set()
        for op in ops:
            if not (uses := get_tensor_uses(op)):
                continue
            self.tensor_uses[op] = uses
            if op in callee_states:
                get_access: Callable[[int], OperandAccess] = partial(callee_states[op].get_operand_access, op)
            else:
                get_access = self._get_model(op, options).get_operand_access
            for use in uses:
                self.accesses[use] = access = get_access(use[1])
                for alias in access.aliases:
                    self.aliasing_uses.setdefault(alias, []).append(use)
        self._find_search_cutoffs()
        views = [value for value in self.aliasing_uses if not self.is_update(value)]
        self._find_read_views(views)
        for value in views:
            self.find_definitions(value)  # Filling the cache in program order avoids recursion.

    def _get_model(self, op: Op, options: BufferizationOptions) -> BufferizableOpInterface:
        """Return the model of `op`. If there is none, record `op` as unknown and return the default model."""
        model = BufferizableOpInterface.get(op)
        if model is None or not options.is_op_allowed(op) or isinstance(op, func.CallOp):
            self.unknown_ops.add(op)
            return BufferizableOpInterface(op)
        return model

    def _find_read_views(self, views: list[Value]) -> None:
        worklist = list(filter(self.is_value_read, views))
        while worklist:
            if (view := worklist.pop()) not in self._read_views:
                self._read_views.add(view)
                uses = self.aliasing_uses.get(view, ())
                worklist += [get_used_value(use) for use in uses if not self.accesses[use].writes]

    def _find_search_cutoffs(self) -> None:
        selection_depths: dict[Value, int] = {}
        for value, uses in self.aliasing_uses.items():
            depth = max([selection_depths.get(get_used_value(use), 0) for use in uses]) + (len(uses) > 1)
            if depth > MAX_TENSOR_CHOICES:
                self.search_cutoffs.add(value)
            elif depth and not self.is_update(value):
                selection_depths[value] = depth

    def find_origins(
        self, value: Value, should_stop: Callable[[Value], bool], *, equivalent_only: bool = False
    ) -> list[Value]:
        """Follow the aliases of `value` backwards, and return the values at which the traversal ends.

        It ends where `should_stop` is true, where a value aliases no operand, and, with `equivalent_only`,
        where an alias is not equivalent.
        """
        origins, visited_values, worklist = [], {value}, [value]
        while worklist:
            current_value = worklist.pop()
            uses = [] if should_stop(current_value) else self.aliasing_uses.get(current_value, [])
            if not uses or (equivalent_only and not self._are_equivalent(uses)):
                origins.append(current_value)
                continue
            sources = [
                source for source in dict.fromkeys(map(get_used_value, uses)) if source not in visited_values
            ]
            visited_values.update(sources)
            worklist += sources
        return origins

    def _are_equivalent(self, uses: list[Use]) -> bool:
        return all(self.accesses[use].is_equivalent for use in uses)

    def is_update(self, value: Value) -> bool:
        """Return whether `value` aliases only operands that are written."""
        return all(self.accesses[use].writes for use in self.aliasing_uses.get(value, ()))

    def is_definition(self, value: Value) -> bool:
        """Return whether the op or block that defines `value` also writes its contents."""
        op, uses = value.op, self.aliasing_uses.get(value)
        if op is None:
            return True
        if not uses:
            model = BufferizableOpInterface.get(op)
            return model is None or not model.is_allocation or bool(get_tensor_uses(op))
        if value in self.search_cutoffs or any(self.accesses[use].writes for use in uses):
            return True
        if isinstance(op, func.CallOp) and not self._are_equivalent(uses):
            return True  # The callee may return a new tensor instead of the argument.
        yielded_values = [get_used_value(use) for use in uses if use[0] is not op]
        return any(
            op.contains(origin) for source in yielded_values for origin in self.find_definitions(source)
        )

    def find_definitions(self, value: Value) -> list[Value]:
        """Return the last writes of the contents of `value`. The list is empty if these are undefined."""
        if value not in self._definitions:
            definitions: list[Value] | None = None
            if self.is_definition(value):
                definitions = [value]
            elif len(uses := self.aliasing_uses.get(value, [])) == 1:
                definitions = self._definitions.get(get_used_value(uses[0]))
            if definitions is None:
                definitions = list(filter(self.is_definition, self.find_origins(value, self.is_definition)))
            self._definitions[value] = definitions
        return self._definitions[value]

    def is_value_read(self, value: Value) -> bool:
        """Return whether any use reads the contents of `value`."""
        return any(map(self.is_read, value.uses))

    def is_read(self, use: Use) -> bool:
        """Return whether `use` reads its operand, or creates a view that is read."""
        access = self.accesses.get(use, READ_ACCESS)
        return access.reads or (not access.writes and not self._read_views.isdisjoint(access.aliases))
