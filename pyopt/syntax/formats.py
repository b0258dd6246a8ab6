"""The parser of format strings, which declare an op's custom syntax for both parsing and printing.

The notation and the spacing rules are those of MLIR's `assemblyFormat`, over the op's Python field names:

    `word`  `->`                      a literal; ` ` adds a space, `` drops one, `\\n` breaks the line
    $field  type($field)              a field; the types of an operand or result field
    operands  type(operands)  type(results)
    functional-type($a, $b)           `(types of a) -> types of b`; also takes `operands` and `results`
    qualified($property)              the property as its whole attribute
    attr-dict  attr-dict-with-keyword
    (... $anchor^ ...)?               printed if the anchor is present; `(...) : (...)?` has an else part
    oilist(`a` $a | `b` $b)           optional clauses in any order
    custom<rule>($a, type($b), arguments($body))
                                      a rule of the grammar: its builder returns one item for each argument,
                                      and its printer gets them
    custom<rule>                      its builder returns `Fields`, and its printer gets the op

An `IndexList` field is written `[0, %i]`. A region's entry arguments are printed in its label unless the
format has `arguments($region)`.
"""

import re

from pyopt.ir import Op
from pyopt.ir.lazy_dict import LazyDict

_tokenize = re.compile(r"`[^`]*`|\$?[\w-]+|\S").findall


class FormatElement:
    """One element of a format.

    `kind` is "literal", "field", "type", "arguments", "qualified", "functional-type", "attr-dict", "custom",
    "group" or "oilist". `text` is the literal, field name, keyword or rule.
    """

    def __init__(self, kind: str, text: str = "", children: list[list[FormatElement]] | None = None) -> None:
        self.kind = kind
        self.text = text
        self.children = children or []
        """The arguments as one list, the branches of a group, or the clauses of an oilist."""
        self.is_anchor = False

    @property
    def key(self) -> str:
        """The key of this element in `Fields`."""
        return f"{self.kind}({self.text})" if self.kind in ("type", "arguments") else self.text

    def walk(self) -> list[FormatElement]:
        return [
            self,
            *[
                nested_element
                for sequence in self.children
                for element in sequence
                for nested_element in element.walk()
            ],
        ]


@LazyDict
def parse_op_format(op_class: type[Op]) -> list[FormatElement]:
    tokens = _tokenize(op_class.format or "")[::-1]
    elements = _parse_sequence(tokens)
    assert not tokens, f"the format of {op_class.name} has a stray '{tokens[-1]}'"
    names = {*op_class.declaration.fields, "operands", "results"}
    for element in [nested_element for outer_element in elements for nested_element in outer_element.walk()]:
        is_field = element.kind in ("field", "type", "arguments", "qualified")
        assert not is_field or element.text in names, f"{op_class.name} has no field '{element.text}'"
    return elements


def _consume_if(tokens: list[str], expected: str) -> bool:
    is_match = bool(tokens) and tokens[-1] == expected
    if is_match:
        tokens.pop()
    return is_match


def _parse_sequence(tokens: list[str]) -> list[FormatElement]:
    elements = []
    while tokens and tokens[-1] not in (")", "|"):
        elements.append(_parse_element(tokens))
        elements[-1].is_anchor = _consume_if(tokens, "^")
        _consume_if(tokens, ",")
    return elements


def _parse_parenthesized(tokens: list[str]) -> list[list[FormatElement]]:
    """Parse and return the `|`-separated sequences in `tokens` up to the closing parenthesis."""
    _consume_if(tokens, "(")
    children = [_parse_sequence(tokens)]
    while tokens.pop() == "|":
        children.append(_parse_sequence(tokens))
    return children


def _parse_element(tokens: list[str]) -> FormatElement:
    if tokens[-1] == "(":
        branches = _parse_parenthesized(tokens)
        branches += _parse_parenthesized(tokens) if _consume_if(tokens, ":") else [[]]
        is_closed = _consume_if(tokens, "?")
        assert is_closed, "a group ends with '?'"
        return FormatElement("group", children=branches)
    token = tokens.pop()
    if token.startswith("`"):
        return FormatElement("literal", token[1:-1].replace("\\n", "\n"))
    if token.startswith("$") or token in ("operands", "results"):
        return FormatElement("field", token.removeprefix("$"))
    if token.startswith("attr-dict"):
        return FormatElement("attr-dict", "attributes" if token.endswith("keyword") else "")
    if token == "custom":
        _, rule, _ = tokens.pop(), tokens.pop(), tokens.pop()
        has_arguments = (
            tokens[-1:] == ["("] and not tokens[-2].startswith("`") and not _starts_optional_group(tokens)
        )
        return FormatElement("custom", rule, _parse_parenthesized(tokens) if has_arguments else [])
    children = _parse_parenthesized(tokens)
    if token == "oilist":
        return FormatElement("oilist", children=children)
    if token == "functional-type":
        return FormatElement(
            token, children=[[FormatElement("type", argument.text) for argument in children[0]]]
        )
    assert token in ("type", "arguments", "qualified"), f"unknown directive '{token}'"
    nested_element = children[0][0]
    element = nested_element if nested_element.kind == "type" else FormatElement(token, nested_element.text)
    if nested_element.is_anchor:
        tokens.append("^")
    return element


def _starts_optional_group(tokens: list[str]) -> bool:
    """Return whether the next parenthesis in `tokens` starts an optional group, not an argument list."""
    depth = 0
    for index in range(len(tokens) - 1, 0, -1):
        depth += {"(": 1, ")": -1}.get(tokens[index], 0)
        if depth == 0:
            return tokens[index - 1] in ("?", ":")
    return False
