"""Assigns SSA names and block labels as mlir-opt does."""

import re
from collections.abc import Sequence
from functools import lru_cache
from sys import intern  # Each function has much the same names, so they share the strings.

from pyopt.ir import Block, Op, Region, Value
from pyopt.ir.lazy_dict import LazyDict


class NameCounters:
    def __init__(self, value: int = 0, argument: int = 0, conflict: int = 0) -> None:
        self.value = value
        self.argument = argument
        self.conflict = conflict


@LazyDict
def _has_custom_names(op_class: type[Op]) -> bool:
    return bool(op_class.result_name) or op_class.get_asm_result_names is not Op.get_asm_result_names


class SSANameState:
    """The printed names of values and blocks. Nested regions continue the numbering of their parent.

    With `unique`, as in the generic form, no number is used twice, and later regions come first.
    """

    _visits_each_op = False
    """Whether `_name_results` is called for every op, instead of the fast path."""

    def __init__(
        self, root: Op, *, custom_names: bool = True, unique: bool = False, skips_hidden: bool = False
    ) -> None:
        self.values: dict[Value, str] = {}
        self.labels: dict[Block, str] = {}
        self.result_groups: dict[Op, str] = {}
        """The text before `=`, for ops with several results."""
        self._custom_names = custom_names
        self._unique = unique
        self._skips_hidden = skips_hidden
        self._used_names: set[str] = set()
        counters = NameCounters()
        if root.results or (unique and self._visits_each_op):
            self._name_results(root, counters, [])
        for region in root.regions:
            self._name_region(root, region, counters)

    def _name_region(self, owner: Op, region: Region, outer_counters: NameCounters) -> None:
        counters = (
            outer_counters
            if self._unique
            else NameCounters(outer_counters.value, outer_counters.argument, outer_counters.conflict)
        )
        values, visits_each_op = self.values, self._visits_each_op
        scope_names: list[str] = []
        region_owners: list[Op] = []
        for index, block in enumerate(region.blocks):
            self.labels[block] = intern(f"^bb{index}") if index else "^bb0"
            if block.arguments:
                self._name_arguments(owner, region, block, counters, scope_names)
            op = block.first
            while op is not None:
                results = op.results
                if visits_each_op:
                    self._name_results(op, counters, scope_names)
                elif len(results) == 1 and not (self._custom_names and _has_custom_names[type(op)]):
                    values[results[0]] = intern(f"%{counters.value}")
                    counters.value += 1
                elif results:
                    self._name_results(op, counters, scope_names)
                if op.regions and not (op.hides_regions and self._skips_hidden):
                    region_owners.append(op)
                op = op.next
        while region_owners:
            op = region_owners.pop()
            for nested_region in op.regions[::-1]:
                self._name_region(op, nested_region, counters)
        self._used_names.difference_update(scope_names)

    def _name_arguments(
        self, owner: Op, region: Region, block: Block, counters: NameCounters, scope_names: list[str]
    ) -> None:
        is_entry = block is region.blocks[0]
        hints = owner.get_asm_argument_names(region) if is_entry and self._custom_names else ()
        for argument in block.arguments:
            if argument.index < len(hints):
                hint = hints[argument.index]
            elif is_entry:
                hint = f"arg{counters.argument}"
                counters.argument += 1
            else:
                hint = ""
            self.values[argument] = self._allocate_name(argument, hint, counters, scope_names)

    def _name_results(self, op: Op, counters: NameCounters, scope_names: list[str]) -> None:
        hints: Sequence[str | None] = (op.get_asm_result_names() if self._custom_names else ()) or ("",)
        results = op.results
        if len(results) == 1:
            self.values[results[0]] = self._allocate_name(results[0], hints[0] or "", counters, scope_names)
            return
        result_groups = []
        start_indices = [
            result_index for result_index, hint in enumerate(hints[: len(results)]) if hint is not None
        ]
        for start_index, end_index in zip(start_indices, [*start_indices[1:], len(results)]):
            name = self._allocate_name(results[start_index], hints[start_index] or "", counters, scope_names)
            group_results = results[start_index:end_index]
            for index, value in enumerate(group_results):
                self.values[value] = f"{name}#{index}" if len(group_results) > 1 else name
            result_groups.append(f"{name}:{len(group_results)}" if len(group_results) > 1 else name)
        self.result_groups[op] = ", ".join(result_groups)

    def _allocate_name(self, value: Value, hint: str, counters: NameCounters, scope_names: list[str]) -> str:
        """Return a new name from `hint`, or a number, for `value` or for the result group that it starts."""
        if not hint:
            counters.value += 1
            return f"%{counters.value - 1}"
        name = base_name = _format_hint(hint)
        while name in self._used_names:
            name = f"{base_name}_{counters.conflict}"
            counters.conflict += 1
        self._used_names.add(name := intern(name))
        scope_names.append(name)
        return name


@lru_cache(maxsize=1024)
def _format_hint(hint: str) -> str:
    """Return the SSA name for `hint`, with invalid characters replaced."""
    if hint.isidentifier() and hint.isascii():
        return f"%{hint}"
    sanitized_name = re.sub(
        r"[^\w$.-]", lambda match: match[0].encode().hex().upper(), hint.replace(" ", "_"), flags=re.A
    )
    return f"%_{sanitized_name}" if sanitized_name[0].isdigit() else f"%{sanitized_name}"
