"""The scopes of SSA names and block labels during parsing."""

import re
from collections.abc import Iterable

from pyopt.ir import Block, Location, NoneType, ParseError, Source, Type, Value

_UNKNOWN_TYPE = NoneType()


def find_name_location(name: str, search_start: Location) -> Location:
    """Return the location of the first occurrence of `name` from `search_start` on. Used only for errors."""
    assert search_start.source is not None
    match = re.compile(re.escape(name) + r"(?![\w$.-])").search(search_start.source.text, search_start.offset)
    return Location(search_start.source, match.start()) if match else search_start


class ValueScope:
    """The SSA names in one op that is isolated from above. Forward references are allowed."""

    def __init__(self, source: Source, outer: ValueScope | None = None) -> None:
        self.source = source
        self.outer = outer
        self.values: dict[str, Value] = {}
        self._forward_references: dict[str, tuple[Value, Location]] = {}

    def lookup(self, name: str) -> Value | None:
        name = name.removesuffix("#0")
        scope: ValueScope | None = self
        while scope is not None and name not in scope.values:
            scope = scope.outer
        return scope.values[name] if scope else None

    def resolve_use(self, name: str, expected_type: Type | None, location: Location) -> Value:
        """Return the value `name`, or a placeholder if undefined. It must have `expected_type`, if set."""
        value = self.lookup(name)
        if value is None:
            value, _ = self._forward_references.setdefault(
                name.removesuffix("#0"), (Value(expected_type or _UNKNOWN_TYPE), location)
            )
            if value.type is _UNKNOWN_TYPE:
                value.type = expected_type or _UNKNOWN_TYPE
        if expected_type is not None and value.type is not expected_type:
            raise ParseError(
                f"'{name}' has type {value.type}, but is used as {expected_type}",
                find_name_location(name, location),
            )
        return value

    def define(self, name: str, value: Value, offset: int) -> None:
        if self.values.setdefault(name, value) is not value:
            error = ParseError(
                f"'{name}' is defined twice", find_name_location(name, Location(self.source, offset))
            )
            raise error.attach_note("it is first defined here", self.values[name].location)
        if name in self._forward_references:
            placeholder, use_location = self._forward_references.pop(name)
            if placeholder.type not in (value.type, _UNKNOWN_TYPE):
                error = ParseError(
                    f"'{name}' has type {value.type}, but was used as {placeholder.type}",
                    Location(self.source, offset),
                )
                raise error.attach_note("it is used here", find_name_location(name, use_location))
            placeholder.replace_uses(value)

    def check_no_forward_references(self, names: Iterable[str], search_start: Location) -> None:
        """Raise if one of the region arguments `names`, which an op declares, already has a use."""
        for name in names:
            if name in self._forward_references:
                error = ParseError(
                    f"'{name}' is declared here, but already in use", find_name_location(name, search_start)
                )
                raise error.attach_note(
                    "it is used here", find_name_location(name, self._forward_references[name][1])
                )

    def truncate(self, value_count: int) -> None:
        """Remove all names but the first `value_count` that were defined."""
        values = self.values
        while len(values) > value_count:
            values.popitem()

    def close(self) -> None:
        for name, (_, location) in self._forward_references.items():
            raise ParseError(f"'{name}' is not defined here", find_name_location(name, location))


class BlockScope:
    """The labels of one region."""

    def __init__(self) -> None:
        self._blocks: dict[str, tuple[Block, Location]] = {}

    def resolve_use(self, label: str, location: Location) -> Block:
        if label not in self._blocks:
            self._blocks[label] = Block(), location
        return self._blocks[label][0]

    def define(self, label: str, location: Location) -> Block:
        block = self.resolve_use(label, location)
        if block.region is not None:
            raise ParseError(f"the block '{label}' is defined twice", location)
        return block

    def close(self) -> None:
        for label, (block, location) in self._blocks.items():
            if block.region is None:
                raise ParseError(
                    f"the block '{label}' is not defined in this region", find_name_location(label, location)
                )
