"""Builders for `grammar/core.lark`."""

import re
from typing import Any

from pyopt.ir import Attribute, FunctionType, ParseError, Type
from pyopt.ir.strings import unquote_string
from pyopt.syntax.grammar import builds
from pyopt.syntax.parsed_fields import Argument, Fields, RegionText

builds("STRING")(unquote_string)
builds("argument")(Argument)


@builds("VALUE", "VECTOR_PRINTED")
def strip_trivia(text: str) -> str:
    """Return the terminal `text` without white space and comments."""
    if " " not in text and text.isprintable():
        return text
    return "".join((re.sub("//.*", "", text) if "/" in text else text).split())


@builds("VALUES")
def _parse_values(text: str) -> list[str]:
    return strip_trivia(text).split(",")


@builds("FLOAT")
def _parse_float(text: str) -> float:
    return float(strip_trivia(text))


@builds("SYMBOL")
def _parse_symbol(text: str) -> str:
    return unquote_string(text[1:]) if text[1] == '"' else text[1:]


@builds("INT")
def parse_integer(text: str) -> int:
    if text[0] == "-":
        text = strip_trivia(text)
    try:
        return int(text, 16 if "x" in text else 10)
    except ValueError:
        raise ParseError(
            f"expected an integer within the digit limit, but got {len(text)} characters"
        ) from None


@builds("plain_indices")
def _parse_plain_indices(text: str) -> list[str | int]:
    return [element if element[0] == "%" else int(element) for element in text.split(", ")]


@builds("boolean")
def _parse_boolean(keyword: str) -> bool:
    return keyword == "true"


@builds("list_of")
def _build_list(*elements: Any) -> list[Any]:
    return list(elements)


@builds("next_item")
def _append_element(elements: list[Any], element: Any) -> list[Any]:
    elements.append(element)
    return elements


@builds("list_or_empty")
def _build_list_or_empty(elements: list[Any] | None) -> list[Any]:
    return elements or []


@builds("pair")
def _build_pair(first_element: Any, second_element: Any) -> tuple[Any, Any]:
    return first_element, second_element


@builds("nothing")
def _build_none() -> None:
    return None


@builds("generic_op")
def _build_generic_op(
    operands: list[str] | None,
    successors: list[str] | None,
    properties: Attribute | None,
    regions: list[RegionText] | None,
    attributes: dict[str, Attribute] | None,
    function_type: Type,
) -> Fields:
    if not isinstance(function_type, FunctionType):
        raise ParseError(f"expected a function type at the end of the generic form, but got {function_type}")
    return {
        "operands": operands or [],
        "type(operands)": function_type.inputs,
        "type(results)": function_type.results,
        "successors": successors or [],
        "regions": regions or [],
        "properties": properties,
        "attributes": attributes,
    }
