"""The printer for the rarely used `--mlir-print-*` flags, kept apart so that `Printer` stays fast."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pyopt.ir import Attribute, Block, DenseElementsAttr, ElementsAttr, Op, Region, Value
from pyopt.ir.interning import AsmFormatter
from pyopt.ir.locations import CallSiteLoc, FileLoc, FusedLoc, NameLoc, get_location_attr
from pyopt.ir.strings import quote_string
from pyopt.syntax.aliases import AliasState
from pyopt.syntax.naming import NameCounters, SSANameState
from pyopt.syntax.printer import Printer


class DebugOptions(NamedTuple):
    skip_regions: bool = False
    value_users: bool = False
    """Whether comments list the users of each value."""
    unique_ids: bool = False
    name_locations: bool = False
    """Whether a value is named after the name in its location."""
    pretty_locations: bool = False
    hex_larger_than: int | None = None
    """The element count above which constants are hexadecimal strings, or -1 for never."""
    max_resource_length: int | None = None
    """The length of the text of a resource above which it is omitted."""


class _DebugAliasState(AliasState):
    def __init__(self, options: DebugOptions, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._options = options

    def _format_elements(self, elements: ElementsAttr, format_nested: AsmFormatter) -> str:
        threshold = self._options.hex_larger_than
        if threshold is None or not isinstance(elements, DenseElementsAttr) or self._is_elided(elements):
            return super()._format_elements(elements, format_nested)
        is_hex = not elements.is_splat and 0 <= threshold < elements.type.element_count
        text = "".join(elements.iter_hex_literal()) if is_hex else elements.format_scalars()
        return f"dense<{text}> : {format_nested(elements.type)}"

    def _format_metadata(self, external_resources: Mapping[str, Mapping[str, str]]) -> list[str]:
        max_length = self._options.max_resource_length
        if max_length is None:
            return super()._format_metadata(external_resources)
        # A blob has two quotes, `0x`, and two digits for each byte of its alignment and data.
        self.resources = {
            name: resource
            for name, resource in self.resources.items()
            if 4 + 2 * (4 + len(resource.data or b"")) <= max_length
        }
        resource_groups = {
            owner: {key: text for key, text in entries.items() if len(text) <= max_length}
            for owner, entries in external_resources.items()
        }
        return super()._format_metadata(
            {owner: entries for owner, entries in resource_groups.items() if entries}
        )


class _DebugNameState(SSANameState):
    _visits_each_op = True

    def __init__(self, root: Op, options: DebugOptions, **settings: bool) -> None:
        self.op_ids: dict[Op, str] = {}
        """With `value_users`, the number of each op without results."""
        self._options = options
        super().__init__(root, **settings)

    def _name_results(self, op: Op, counters: NameCounters, scope_names: list[str]) -> None:
        if op.results:
            super()._name_results(op, counters, scope_names)
        elif self._options.value_users:
            self.op_ids[op] = f"%{counters.value}"
            counters.value += 1

    def _allocate_name(self, value: Value, hint: str, counters: NameCounters, scope_names: list[str]) -> str:
        if self._options.name_locations:
            hint = _find_location_name(value.location.attribute) or hint
        return super()._allocate_name(value, hint, counters, scope_names)


def _find_location_name(location: Attribute | None) -> str | None:
    """Return the name of the first name location in `location`, in pre-order."""
    worklist, visited_locations = [location], set()
    while worklist:
        if (current_location := worklist.pop()) in visited_locations:
            continue
        visited_locations.add(current_location)
        match current_location:
            case NameLoc(name, _):
                return name
            case CallSiteLoc(callee, caller):
                worklist += caller, callee
            case FusedLoc(parts, _):
                worklist += reversed(parts)
    return None


class DebugPrinter(Printer):
    """A `Printer` that also applies `debug_options`."""

    _names: _DebugNameState

    def __init__(self, debug_options: DebugOptions, **options: Any) -> None:
        super().__init__(**options)
        self._options = debug_options
        self._aliases = _DebugAliasState(
            debug_options, not options.get("local_scope"), options.get("elide_larger_than"), self.release
        )
        self.format_attribute = self._aliases.format_attribute

    def _create_names(self, root: Op, **settings: bool) -> SSANameState:
        settings["unique"] |= self._options.unique_ids
        return _DebugNameState(root, self._options, **settings)

    def format_region(self, region: Region, *, arguments: bool = True, terminator: bool | None = None) -> str:
        if self._options.skip_regions:
            return "{...}"
        return super().format_region(region, arguments=arguments, terminator=terminator)

    def _format_block_comments(self, block: Block) -> str:
        comments = [
            f"{self.newline}// {self.format_value(argument)} is "
            f"{'used by ' if argument.uses else ''}{self._format_users(argument)}"
            for argument in (block.arguments if self._options.value_users else ())
        ]
        return "".join(comments)

    def _format_op(self, op: Op) -> str:
        text = super()._format_op(op)
        if not self._options.value_users or not (op.results or op.operands):
            return text
        if not op.results:
            return f"{text} // id: {self._names.op_ids[op]}"
        if op.is_unused:
            return f"{text} // unused"
        if len(op.results) > 1:
            return f"{text} // users: {', '.join([f'({self._format_users(value)})' for value in op.results])}"
        users = op.results[0].users
        noun = "user" if len(users) == 1 and len(users[0].results) <= 1 else "users"
        return f"{text} // {noun}: {self._format_users(op.results[0])}"

    def _format_users(self, value: Value) -> str:
        users = dict.fromkeys([user for user, _ in reversed(value.uses)])
        return (
            ", ".join([self.format_values(user.results) or self._names.op_ids[user] for user in users])
            or "unused"
        )

    def format_argument_location(self, value: Value) -> str:
        if self.debuginfo and self._options.pretty_locations:
            return f" {self._format_pretty_location(get_location_attr(value.location))}"
        return super().format_argument_location(value)

    def _format_trailing_location(self, op: Op) -> str:
        if self._options.pretty_locations:
            return f" {self._format_pretty_location(get_location_attr(op.location))}"
        return super()._format_trailing_location(op)

    def _format_pretty_location(self, location: Attribute) -> str:
        format_nested = self._format_pretty_location
        match location:
            case FileLoc(file, _, _):
                quoted_file = quote_string(file)
                return quoted_file[1:-1] + location.format_body(repr).removeprefix(quoted_file)
            case NameLoc(name, child):
                return quote_string(name) + (f"({format_nested(child)})" if child else "")
            case CallSiteLoc(callee, caller):
                separator = "" if isinstance(callee, NameLoc) and isinstance(caller, FileLoc) else "\n"
                return f"{format_nested(callee)}{separator} at {format_nested(caller)}"
            case FusedLoc(parts, metadata):
                prefix = f"<{self.format_attribute(metadata)}>" if metadata else ""
                return f"{prefix}[{', '.join(map(format_nested, parts))}]"
        return "[unknown]"
