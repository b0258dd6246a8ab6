"""The dialect conversion driver, with its type converter and its conversion target.

The driver replaces one illegal op at a time. Where a converted value meets an op that is not converted yet,
a materialization (a cast op that the type converter chooses) keeps the IR valid. There is no rollback: a
pattern checks its preconditions before it edits the IR.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from pyopt.ir import Block, Op, Region, Type, Value
from pyopt.ir.blocks import drain_list
from pyopt.rewrite.rewriter import Rewriter

type ConversionResult = Value | Sequence[Value] | None
"""The converted results of an op, or `None` if the pattern kept the op or has converted it itself."""


def change_op_class(op: Op, op_class: type[Op], properties: Mapping[str, Any], rewriter: Rewriter) -> None:
    """Turn `op` into an `op_class` with `properties`, at a fraction of the cost of replacing it.

    It keeps its operands, results, successors and discardable attributes. The listeners of `rewriter` observe
    an erasure and an insertion.
    """
    for listener in rewriter.listeners:
        listener.notify_op_erased(op)
    op.properties = properties
    op.source_version_class = None
    op.__class__ = op_class
    for listener in rewriter.listeners:
        listener.notify_op_inserted(op)


class TypeConverter(ABC):
    """Maps source types to target types, and creates the materializations between their values."""

    @abstractmethod
    def convert_type(self, source_type: Type) -> Type:
        """Return the target type for `source_type`."""

    @abstractmethod
    def materialize_source(self, value: Value, source_type: Type, rewriter: Rewriter) -> Value:
        """Return the converted `value` as a value of `source_type`, inserting a cast with `rewriter`."""

    @abstractmethod
    def materialize_target(self, value: Value, rewriter: Rewriter) -> Value:
        """Return the converted form of `value`, inserting a cast with `rewriter` if there is none yet."""

    @abstractmethod
    def is_materialization(self, op: Op) -> bool:
        """Return whether `op` is a materialization that may be erased when it is unused."""

    def retype_value(self, value: Value, target_type: Type, rewriter: Rewriter) -> None:
        """Set the type of the block argument or op result `value` to `target_type`.

        The users of `value` get a materialization of its previous type.
        """
        if value.type is not target_type:
            self._retype_for_users(value, target_type, {user for user, _ in value.uses}, rewriter)

    def _retype_for_users(self, value: Value, target_type: Type, users: set[Op], rewriter: Rewriter) -> None:
        """Like `retype_value`, but only `users` get the materialization."""
        source_type, value.type = value.type, target_type
        cast = self.materialize_source(value, source_type, rewriter.after_value(value))
        rewriter.replace_uses(value, cast, users.__contains__)

    def convert_block_signature(self, block: Block, rewriter: Rewriter) -> None:
        """Convert each argument of `block` to its target type."""
        for argument in block.arguments:
            if (target_type := self.convert_type(argument.type)) is not argument.type:
                self.retype_value(argument, target_type, rewriter)

    def erase_unused_materializations(self, ops: Iterable[Op | None], rewriter: Rewriter) -> None:
        """Erase each of `ops` that is an unused materialization."""
        for op in ops:
            if op is not None and self.is_materialization(op) and op.is_unused:
                rewriter.erase(op)


class ConversionTarget(NamedTuple):
    """Selects the ops to convert: `is_illegal(op)` returns whether the driver applies a pattern to `op`."""

    is_illegal: Callable[[Op], bool]


class ConversionDriver(ABC):
    """Converts the ops that are illegal for `target`. A subclass supplies the patterns and type converter.

    There are two traversals. `convert_ops` takes a list that includes the nested ops, and moves the insertion
    point of `rewriter` to each. With `convert_recursively`, the pattern of an op with regions calls
    `convert_region` on them, so that it can derive its result types from the converted bodies.
    """

    def __init__(self, target: ConversionTarget, rewriter: Rewriter) -> None:
        self.target = target
        self.rewriter = rewriter
        """While a pattern runs, its insertion point is before the op that is being converted."""

    @abstractmethod
    def get_type_converter(self, op: Op) -> TypeConverter:
        """Return the type converter for the operands and results of `op`."""

    @abstractmethod
    def apply_pattern(self, op: Op) -> ConversionResult:
        """Apply the conversion pattern of the illegal `op`, and return the converted results."""

    def get_block_order(self, region: Region) -> Iterable[Block]:
        """Return the blocks of `region` in the order in which `convert_region` visits them."""
        return list(region.blocks)

    def replace_op(self, op: Op, values: Sequence[Value]) -> None:
        """Replace `op` with the converted `values`, materialized as its result types."""
        replacements = list(values)
        for result in op.results:
            if (value := values[result.index]).type is not result.type:
                type_converter = self.get_type_converter(op)
                replacements[result.index] = type_converter.materialize_source(
                    value, result.type, self.rewriter
                )
        self.rewriter.replace(op, replacements)

    def convert_op(self, op: Op) -> bool:
        """Apply the pattern of `op` if `op` is illegal, and return whether it is."""
        if not self.target.is_illegal(op):
            return False
        outer_rewriter, self.rewriter = self.rewriter, self.rewriter.before(op)
        try:
            results = self.apply_pattern(op)
            if results is not None and op.block is not None:
                self.replace_op(op, [results] if isinstance(results, Value) else results)
        finally:
            self.rewriter = outer_rewriter
        return True

    def convert_ops(self, illegal_ops: list[Op]) -> None:
        """Convert `illegal_ops` in order, and empty that list. Ops that patterns create are not visited."""
        rewriter = self.rewriter
        for op in drain_list(illegal_ops):
            if op.block is not None:
                rewriter.set_insertion_point(op)
                if (results := self.apply_pattern(op)) is not None and op.block is not None:
                    self.replace_op(op, [results] if isinstance(results, Value) else results)

    def convert_recursively(self, op: Op) -> None:
        """Convert `op` if it is illegal, and otherwise the ops in its regions."""
        if not self.convert_op(op):
            self.convert_regions(op)

    def convert_regions(self, op: Op) -> None:
        """Call `convert_region` on each materialized region of `op`."""
        for region in op.regions:
            if region.template_block is None:
                self.convert_region(region)

    def convert_region(self, region: Region) -> None:
        """Call `convert_recursively` on each op of `region`."""
        for block in self.get_block_order(region):
            for op in drain_list(block.ops):
                self.convert_recursively(op)
