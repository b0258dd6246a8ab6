"""Builders for the locations of `grammar/attributes.lark`."""

from pyopt.ir import Attribute, ParseError
from pyopt.ir.locations import CallSiteLoc, FileLoc, LocationAttr, NameLoc, UnknownLoc, fuse_locations
from pyopt.ir.strings import unquote_string
from pyopt.syntax.grammar import builds

builds("unknown_location")(UnknownLoc)
builds("name_location")(NameLoc)
builds("call_site_location")(CallSiteLoc)


@builds("file_location")
def _build_file_location(
    file: str, line: int, column: int | None, last_line: int | None, last_column: int | None
) -> LocationAttr:
    if not all(0 <= (coordinate or 0) < 2**32 for coordinate in (line, column, last_line, last_column)):
        raise ParseError("expected line and column numbers to be unsigned 32-bit integers")
    end_position = None if last_column is None else (line if last_line is None else last_line, last_column)
    return FileLoc(file, (line, column or 0), end_position)


@builds("PLAIN_LOCATION")
def _build_plain_location(text: str) -> LocationAttr:
    file, line, column = text[4:-1].rsplit(":", 2)
    return FileLoc(unquote_string(file), (int(line), int(column)))


@builds("fused_location")
def _build_fused_location(metadata: Attribute | None, *locations: LocationAttr) -> LocationAttr:
    return fuse_locations(locations, metadata)
