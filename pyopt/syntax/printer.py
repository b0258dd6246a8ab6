"""The MLIR printer. Custom printers compose their output from its `format_*` methods."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any

from pyopt.ir import (
    Attribute,
    Block,
    DenseArrayAttr,
    DictionaryAttr,
    IntOrValue,
    Op,
    Region,
    Type,
    Value,
    i32,
)
from pyopt.ir.attributes import format_dictionary
from pyopt.ir.generic import FIRST_RELEASE_WITH_PROPERTIES, UnregisteredOp, get_inherent_attributes
from pyopt.ir.lazy_dict import LazyDict
from pyopt.ir.properties import PropertyCodec
from pyopt.ir.strings import quote_string
from pyopt.ir.traits import ISOLATED
from pyopt.ir.types import format_function_type, format_result_types
from pyopt.syntax.aliases import AliasState
from pyopt.syntax.format_printer import OpFormatter, op_formatters
from pyopt.syntax.naming import SSANameState
from pyopt.syntax.op_text_cache import OpTemplates, cache_op_text
from pyopt.syntax.placeholders import INDENTATION_PLACEHOLDER, LONG_INDENTATION, MIN_PLACEHOLDER_LENGTH
lazy from pyopt.ir.locations import get_location_attr

_FIRST_RELEASE_WITH_UNIQUE_NUMBERS = 19


@LazyDict
def _op_syntaxes(default_dialect: str | None) -> Mapping[type[Op], tuple[str, OpFormatter]]:
    """Map an op class to its printed name and the formatter of the text after that name.

    Ops of `default_dialect` drop their prefix. If it is `None`, all ops have the generic form.
    """

    def get_syntax(op_class: type[Op]) -> tuple[str, OpFormatter]:
        if default_dialect is None or op_class.format is None:
            return "", cache_op_text(Printer._format_generic_op)
        is_short = op_class.dialect == default_dialect and op_class.name.count(".") == 1
        name, format_op = (
            op_class.name.partition(".")[2] if is_short else op_class.name,
            op_formatters[op_class],
        )
        # The printer of a custom directive may inspect other ops.
        is_cacheable = not op_class.declaration.regions and "custom<" not in op_class.format
        return name, cache_op_text(format_op) if is_cacheable else format_op

    return LazyDict(get_syntax)


class Printer:
    """Prints one op, which must already be downgraded to `release`.

    `debuginfo` adds locations. The data of constants with more than `elide_larger_than` elements is elided.
    """

    def __init__(
        self,
        *,
        generic: bool = False,
        local_scope: bool = False,
        release: int = 22,
        debuginfo: bool = False,
        elide_larger_than: int | None = None,
    ) -> None:
        self.generic = generic
        self.release = release
        self.debuginfo = debuginfo
        self._aliases = AliasState(not local_scope, elide_larger_than, release)
        self.format_attribute = self._aliases.format_attribute
        """Returns the text of a type or attribute."""
        self.newline = "\n"
        """A line break and the current op's indentation."""
        self._syntaxes = _op_syntaxes[None if generic else "builtin"]
        self.property_texts: LazyDict[tuple[PropertyCodec[Any], Any], str] = LazyDict(
            lambda key: key[0].to_syntax(key[1], self.format_attribute)
        )
        """Maps a codec and a property value to the text of that value."""
        self.op_templates: OpTemplates = {}

    def format_file(self, root: Op) -> Iterator[str]:
        self._assign_names(root, skips_hidden=not self.generic)
        body = self._format_op(root)
        if not self._aliases.finalize_aliases():
            self.property_texts.clear()
            self.op_templates.clear()
            body = self._format_op(root)
        source = root.location.source
        return self._aliases.format_file(body, source.external_resources if source else {})

    def format_nested_op(self, op: Op) -> str:
        """Return the text of `op`, with the SSA names that its values have in the enclosing function."""
        return next(self.format_nested_ops([op]))

    def format_nested_ops(self, ops: Sequence[Op]) -> Iterator[str]:
        """Yield `format_nested_op` of each of `ops`. Consecutive ops of one function share its naming."""
        named_scope = None
        for op in ops:
            scope = op.parent if op.operands and op.parent else op
            while not scope.traits & ISOLATED and scope.parent is not None:
                scope = scope.parent
            if scope is not named_scope:
                self._assign_names(named_scope := scope)
            for nested_op in op.walk():
                for value in nested_op.operands:
                    self._names.values.setdefault(value, "<<UNKNOWN SSA VALUE>>")
            yield "".join(self._aliases.placeholders.expand(self._format_op(op)))

    def _assign_names(self, root: Op, skips_hidden: bool = False) -> None:
        self._names = self._create_names(
            root,
            custom_names=not self.generic,
            skips_hidden=skips_hidden,
            unique=self.generic and self.release >= _FIRST_RELEASE_WITH_UNIQUE_NUMBERS,
        )
        self.format_value = self._names.values.__getitem__
        self.format_label = self._names.labels.__getitem__

    def _create_names(self, root: Op, **settings: bool) -> SSANameState:
        return SSANameState(root, **settings)

    def format_values(self, values: Iterable[Value]) -> str:
        return ", ".join(map(self.format_value, values))

    def format_indices(self, indices: Iterable[IntOrValue]) -> str:
        return ", ".join(
            [str(index) if isinstance(index, int) else self.format_value(index) for index in indices]
        )

    def format_types(self, types: Iterable[Type]) -> str:
        return ", ".join(map(self.format_attribute, types))

    def format_value_types(self, values: Iterable[Value]) -> str:
        return ", ".join([self.format_attribute(value.type) for value in values])

    def format_typed_values(self, values: Sequence[Value]) -> str:
        """Return `values` and their types, as in `%a, %b : f32, i1`."""
        if len(values) == 1:
            return f"{self.format_value(values[0])} : {self.format_attribute(values[0].type)}"
        return f"{self.format_values(values)} : {self.format_value_types(values)}"

    def format_assignments(self, arguments: Iterable[Value], values: Iterable[Value]) -> str:
        """Return `arguments` paired with `values`, as in `%a = %x, %b = %y`."""
        return ", ".join(
            [
                f"{self.format_value(argument)} = {self.format_value(value)}"
                for argument, value in zip(arguments, values)
            ]
        )

    def format_arrow_types(self, types: Sequence[Type]) -> str:
        """Return ` -> f32` or ` -> (f32, i1)`, or an empty string if `types` is empty."""
        return f" -> {format_result_types(types, self.format_attribute)}" if types else ""

    def format_argument(self, value: Value, attributes: Mapping[str, Attribute] | None = None) -> str:
        """Return the block argument `value`, as in `%a: f32 {attributes}`."""
        text = f"{self.format_value(value)}: {self.format_attribute(value.type)}"
        if attributes:
            text += (
                f" {format_dictionary(sorted(attributes.items()), self._aliases.format_without_new_aliases)}"
            )
        return text + self.format_argument_location(value) if self.debuginfo else text

    def format_argument_location(self, value: Value) -> str:
        """Return ` loc(...)` for `value`, or an empty string without `debuginfo`."""
        if not self.debuginfo:
            return ""
        location = get_location_attr(value.location)
        self.format_attribute(location)  # mlir-opt defines an alias for it, and then does not use it.
        return f" {self._aliases.format_unaliased(location, self.format_attribute)}"

    def format_dictionary(self, entries: Mapping[str, Attribute] | None) -> str:
        """Return ` {a = 1}`, or an empty string if `entries` is empty."""
        return f" {format_dictionary(sorted(entries.items()), self.format_attribute)}" if entries else ""

    def format_attr_dict(self, op: Op, elided_fields: Container[str] = (), *, keyword: bool = False) -> str:
        """Return the dictionary of the attributes of `op` and of its properties that are not in
        `elided_fields`.
        """
        entries = op.attributes
        for name, value in op.properties.items():
            if name not in elided_fields:
                field = op.declaration.fields[name]
                entries = {**entries, field.key: field.codec.encode(value)}  # type: ignore[attr-defined]
        if not entries:
            return ""
        return f"{' attributes' if keyword else ''}{self.format_dictionary(entries)}"

    def format_region(self, region: Region, *, arguments: bool = True, terminator: bool | None = None) -> str:
        """Return `region` as `{ ... }`. If `arguments` is false, omit the label of the entry block.

        By default, an implicit terminator without operands and attributes is omitted.
        """
        owner = region.op
        assert owner is not None
        if terminator is None:
            terminator = not _has_implicit_terminator(owner, region)
        outer_newline, outer_syntaxes = self.newline, self._syntaxes
        self.newline = inner_newline = f"{outer_newline}  ".replace(LONG_INDENTATION, INDENTATION_PLACEHOLDER)
        self._syntaxes = _op_syntaxes[None if self.generic else owner.default_dialect]
        predecessors = region.get_predecessors() if len(region.blocks) > 1 else {}
        lines: list[str] = []
        for block in region.blocks:
            if block is not region.blocks[0]:
                comment = self._format_predecessors(predecessors[block])
                lines.append(f"{outer_newline}{self._format_block_header(block)}  // {comment}")
            elif (arguments and block.arguments) or (
                block.first is None and (self.generic or owner.format is None)
            ):
                lines.append(outer_newline + self._format_block_header(block))
            lines.append(self._format_block_comments(block))
            for op in block.ops if terminator else block.body_ops:
                lines += inner_newline, self._format_op(op)
        self.newline, self._syntaxes = outer_newline, outer_syntaxes
        text = "".join(lines)
        body = (
            text
            if len(text) < MIN_PLACEHOLDER_LENGTH
            else self._aliases.placeholders.add_placeholder(lambda: [text])
        )
        return f"{{{body}{outer_newline}}}"

    def _format_block_header(self, block: Block) -> str:
        arguments = ", ".join([self.format_argument(argument) for argument in block.arguments])
        return f"{self.format_label(block)}({arguments}):" if arguments else f"{self.format_label(block)}:"

    def _format_block_comments(self, block: Block) -> str:
        """Return the lines that precede the ops of `block`. Only `DebugPrinter` has any."""
        return ""

    def _format_predecessors(self, predecessors: list[Block]) -> str:
        labels = ", ".join(map(self.format_label, predecessors))
        if len(predecessors) > 1:
            return f"{len(predecessors)} preds: {labels}"
        return f"pred: {labels}" if labels else "no predecessors"

    def _format_op(self, op: Op) -> str:
        location = self._format_trailing_location(op) if self.debuginfo else ""
        name, format_op = self._syntaxes[type(op)]
        results = op.results
        if len(results) == 1:
            return f"{self.format_value(results[0])} = {name}{format_op(self, op)}{location}"
        prefix = f"{self._names.result_groups[op]} = " if results else ""
        return f"{prefix}{name}{format_op(self, op)}{location}"

    def _format_trailing_location(self, op: Op) -> str:
        text = self._aliases.format_deferred(get_location_attr(op.location))
        return f" loc({text})" if text.startswith("#") else f" {text}"

    def _format_generic_op(self, op: Op) -> str:
        # Aliases are numbered in this order: regions, types, attributes.
        regions = ", ".join([self.format_region(region, terminator=True) for region in op.regions])
        function_type = format_function_type(op.operand_types, op.result_types, self.format_attribute)
        attributes = op.attributes
        if isinstance(op, UnregisteredOp):
            properties = op.opaque_properties
        else:
            inherent_attributes = get_inherent_attributes(op, self.release)
            has_properties = op.prints_properties and self.release >= FIRST_RELEASE_WITH_PROPERTIES
            if op.segments and op.prints_segment_sizes:
                key = (
                    "operandSegmentSizes"
                    if self.release >= FIRST_RELEASE_WITH_PROPERTIES
                    else "operand_segment_sizes"
                )
                inherent_attributes[key] = DenseArrayAttr(op.segments, i32)
            self.format_dictionary(inherent_attributes | attributes)
            properties = (
                DictionaryAttr(inherent_attributes) if inherent_attributes and has_properties else None
            )
            attributes = attributes if has_properties else inherent_attributes | attributes
        text = f"{quote_string(op.name)}({self.format_values(op.operands)})"
        if op.successors:
            text += f"[{', '.join(map(self.format_label, op.successors))}]"
        if properties is not None:
            text += f" <{self._aliases.format_without_new_aliases(properties)}>"
        return f"{text}{regions and f' ({regions})'}{self.format_dictionary(attributes)} : {function_type}"


def _has_implicit_terminator(owner: Op, region: Region) -> bool:
    last_op = region.blocks[0].last if region.blocks else None
    if last_op is None or last_op.operands or last_op.attributes:
        return False
    fields = owner.declaration.regions
    return last_op.name == fields[min(owner.regions.index(region), len(fields) - 1)].terminator
