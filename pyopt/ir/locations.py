"""Location attributes: the contents of `loc(...)`."""

from collections.abc import Iterable
from typing import Self

from pyopt.ir.diagnostics import Location
from pyopt.ir.interning import AsmFormatter, Attribute
from pyopt.ir.strings import quote_string

FIRST_RELEASE_WITH_RANGES = 20


class LocationAttr(Attribute):
    alias_prefix = "loc"

    def format_asm(self, nested: AsmFormatter) -> str:
        return f"loc({self.format_body(nested)})"

    def format_body(self, nested: AsmFormatter) -> str:
        raise NotImplementedError


def _format_child(location: LocationAttr, format_nested: AsmFormatter) -> str:
    """Return the text of `location` without its `loc(...)` wrapper."""
    text = format_nested(location)
    return text if text.startswith("#") else text[4:-1]


class UnknownLoc(LocationAttr):
    def __new__(cls) -> Self:
        return cls.intern()

    def format_body(self, nested: AsmFormatter) -> str:
        return "unknown"


class FileLoc(LocationAttr):
    """`start` and `end` are each a line and a column."""

    __match_args__ = ("file", "start", "end")
    file: str
    start: tuple[int, int]
    end: tuple[int, int]

    def __new__(cls, file: str, start: tuple[int, int], end: tuple[int, int] | None = None) -> Self:
        return cls.intern(file, start, end or start)

    def get_sub_elements(self) -> list[Attribute]:
        return []

    def format_asm_for_release(self, release: int, nested: AsmFormatter) -> str:
        return (self if release >= FIRST_RELEASE_WITH_RANGES else FileLoc(self.file, self.start)).format_asm(
            nested
        )

    def format_body(self, nested: AsmFormatter) -> str:
        (line, column), (last_line, last_column) = self.start, self.end
        text = f"{quote_string(self.file)}:{line}:{column}"
        if self.end == self.start:
            return text
        return f"{text} to {'' if last_line == line else last_line}:{last_column}"


class NameLoc(LocationAttr):
    __match_args__ = ("name", "child")
    name: str
    child: LocationAttr | None

    def __new__(cls, name: str, child: LocationAttr | None = None) -> Self:
        return cls.intern(name, None if child is UnknownLoc() else child)

    def format_body(self, nested: AsmFormatter) -> str:
        return quote_string(self.name) + (f"({_format_child(self.child, nested)})" if self.child else "")


class CallSiteLoc(LocationAttr):
    __match_args__ = ("callee", "caller")
    callee: LocationAttr
    caller: LocationAttr

    def __new__(cls, callee: LocationAttr, caller: LocationAttr) -> Self:
        return cls.intern(callee, caller)

    def format_body(self, nested: AsmFormatter) -> str:
        return f"callsite({_format_child(self.callee, nested)} at {_format_child(self.caller, nested)})"


class FusedLoc(LocationAttr):
    """A combination of locations. Create one with `fuse_locations`."""

    __match_args__ = ("parts", "metadata")
    parts: tuple[LocationAttr, ...]
    metadata: Attribute | None

    def format_body(self, nested: AsmFormatter) -> str:
        metadata = f"<{nested(self.metadata)}>" if self.metadata else ""
        children = ", ".join([_format_child(location, nested) for location in self.parts])
        return f"fused{metadata}[{children}]"


def fuse_locations(locations: Iterable[LocationAttr], metadata: Attribute | None = None) -> LocationAttr:
    """Return the fusion of `locations`, flattened and without duplicate or unknown locations."""
    flat_locations: dict[LocationAttr, None] = {}
    for location in locations:
        if isinstance(location, FusedLoc) and location.metadata is metadata:
            flat_locations |= dict.fromkeys(location.parts)
        elif location is not UnknownLoc():
            flat_locations[location] = None
    unique_locations = tuple(flat_locations) or (UnknownLoc(),)
    return (
        unique_locations[0]
        if len(unique_locations) == 1 and metadata is None
        else FusedLoc.intern(unique_locations, metadata)
    )


def get_location_attr(location: Location) -> Attribute:
    """Return the explicit `loc(...)` attribute of `location`, or else its file, line and column."""
    if location.attribute is not None:
        return location.attribute
    source = location.source
    return FileLoc(source.name, source.get_line_and_column(location.offset)) if source else UnknownLoc()


def strip_location(location: Location) -> Location:
    """Return a location that prints as `loc(unknown)`. Diagnostics still show the source of `location`."""
    return Location(location.source, location.offset, UnknownLoc())
