"""Builders for the `{-# ... #-}` section of a file."""

from typing import Any

from pyopt.ir import ParseError, registry
from pyopt.ir.strings import quote_string
from pyopt.syntax.definitions import ParseContext
from pyopt.syntax.grammar import builds
from pyopt.syntax.parsed_fields import Blob


@builds("metadata_section_name")
def _build_section_name(context: ParseContext, name: str) -> str:
    if name not in ("dialect_resources", "external_resources"):
        raise ParseError(
            f"expected 'dialect_resources' or 'external_resources', but got {name!r}", context.location
        )
    return name


@builds("metadata_section")
def _build_section(section: str, *resource_groups: list[Any]) -> None:
    for (context, owner), *entries in resource_groups:
        if section == "external_resources":
            resources = context.location.source.external_resources.setdefault(owner, {})
            resources |= {
                key: _format_external_resource(entry_context, value) for entry_context, key, value in entries
            }
        elif not registry.load_dialect(owner):
            raise ParseError(f"there are resources for the unknown dialect {owner!r}", context.location)
        else:
            for entry_context, key, value in entries:
                _define_resource(entry_context, owner, key, value)


def _format_external_resource(context: ParseContext, value: Blob | str | int) -> str:
    if type(value) is int:
        raise ParseError(
            "expected the resource value to be a string, true or false, but got an integer", context.location
        )
    return str(value).lower() if isinstance(value, bool) else quote_string(str(value))


def _define_resource(context: ParseContext, dialect: str, name: str, value: Blob | str | int) -> None:
    if dialect != "builtin":
        raise ParseError(f"the dialect {dialect!r} has no resources", context.location)
    if not isinstance(value, Blob):
        raise ParseError(
            f"expected a string of hexadecimal digits that starts with 0x for the resource {name!r}",
            context.location,
        )
    try:
        data = value.to_bytes()
    except ParseError as error:
        raise error.set_default_location(context.location) from None
    alignment = int.from_bytes(data[:4], "little")
    if len(data) < 4 or alignment.bit_count() > 1:
        raise ParseError(
            "expected the blob to start with a 4-byte alignment that is a power of 2"
            f", but got {alignment if len(data) >= 4 else 'fewer than 4 bytes'} for the resource {name!r}",
            context.location,
        )
    resource = context.definitions.resources[name]
    resource.alignment, resource.data = alignment, data[4:]
