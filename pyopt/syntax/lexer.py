"""The contextual lexer: it feeds Lark's parsers, and the parser state selects which terminals to match."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

from pyopt.ir import (
    Attribute,
    Location,
    NoneType,
    OpaqueAttr,
    OpaqueType,
    ParseError,
    PyoptError,
    Source,
    registry,
)
from pyopt.limits import MAX_ATTRIBUTE_DEPTH
from pyopt.syntax import attribute_rules, core_rules, type_rules  # noqa: F401 (their builders)
from pyopt.syntax.definitions import NESTING_LIMIT_MESSAGE, Definitions, ParseContext
from pyopt.syntax.grammar import dialect_rules
from pyopt.syntax.lark_adapter import END, UnexpectedToken, start_parser
from pyopt.syntax.parsed_fields import Blob, RegionText
from pyopt.syntax.patterns import SPACE, STRING, compiled_patterns
from pyopt.syntax.tables import ExpectedTerminals, ParseTable, get_rule_table, get_rule_terminal, get_terminal
lazy from pyopt.syntax.expectations import describe_expected, should_report_at_next_token
lazy from pyopt.syntax.opaque import find_body_end, normalize_opaque_text

ParseResult = tuple[Any, int] | None
"""A parsed value and its end offset, or `None` if the text does not match."""

# Group 2 is an identifier or punctuation. Group 1 adds the `<...>` of a simple type, for a cache lookup.
_match_next_token: Callable[..., Any] = re.compile(
    SPACE + r"(([A-Za-z_][\w$.]*+|->|\{-#|::|\.\.\.|.|)(?:<[\w?]{0,99}+>|))", re.ASCII
).match
_ANGLE_BRACKETS = r"<(?:[^<>-]++|->?|{})*+>"
_SELF_DELIMITED = (
    r"[!#]?[\w.]++(?:"
    + _ANGLE_BRACKETS.format(_ANGLE_BRACKETS.format(_ANGLE_BRACKETS.format("(?!)")))
    + r"|(?!\s*<))"
    + r"|\(.{0,400}+$"  # A function type mostly ends its line.
)
_DICTIONARY_START = rf"\{{{SPACE}(?:\}}|(?:[\w$.]++|{STRING}){SPACE}([=,}}]))"
_PREFIXED_NAME = r"[!#](?:[\w$.]|-(?!>))+"
ATTRIBUTE_KEYWORDS = {
    word: f"{word}_attribute"
    for word in (
        "affine_map",
        "affine_set",
        "array",
        "dense",
        "dense_resource",
        "distinct",
        "opaque",
        "sparse",
        "strided",
    )
}
_END, _TYPE, _DICT, _REGION = [get_terminal(name, None) for name in (END, "TYPE", "DICT", "REGION")]
_NO_TERMINALS = ExpectedTerminals({}, [], False)
_MAX_CACHED_LENGTH = 4000


class Lexer:
    """Tokenizes one source and drives the parsers. Caches types, attributes and dictionaries by text."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.text = source.text
        self.definitions = Definitions()
        self._alias_values: dict[int, tuple[Attribute, int]] = {}
        self.dictionary_start = 0
        """The offset of the most recent op attribute dictionary."""
        self.seen_regions: list[RegionText] = []
        self._depth = 0
        self._type_cache: dict[str, Any] = {}
        self._attribute_cache: dict[str, Any] = {}
        self._dictionary_cache: dict[str, Any] = {}

    def get_location(self, offset: int) -> Location:
        return Location(self.source, offset)

    def peek_token(self, offset: int) -> tuple[str, int]:
        """Return the next token at or after `offset`, and its start offset."""
        match = _match_next_token(self.text, offset)
        return match[2], match.start(2)

    def is_at_op_end(self, offset: int) -> bool:
        """Return whether the rest of the line after `offset` has no token that could belong to the op."""
        if self.text.startswith("\n", offset):
            return True
        token, start_offset = self.peek_token(offset)
        return token in ("", "}", "loc") or self.text.find("\n", offset, start_offset) >= 0

    def make_expected_error(self, description: str, offset: int, is_missing: bool = True) -> ParseError:
        """Return the error "expected `description`" for the token after `offset`.

        With `is_missing`, an error at the end of a line is reported there instead of at the next token.
        """
        token, start_offset = self.peek_token(offset)
        is_missing &= self.text[offset - 1 : offset] != ","
        error_offset = (
            offset if is_missing and self.text.find("\n", offset, start_offset) >= 0 else start_offset
        )
        if not token:
            error_offset = min(offset, len(self.text.rstrip()))
        actual = repr(token[:40]) if token else "the end of the file"
        return ParseError(f"expected {description}, but found {actual}", self.get_location(error_offset))

    def parse(self, table: ParseTable, offset: int) -> tuple[Any, int]:
        """Parse the longest match of `table` at `offset`, and return its value and end offset."""
        result = self.try_parse(table, offset)
        if result is None:
            raise self.make_expected_error(
                describe_expected(table.expected_by_state[table.start_state]), offset
            )
        return result

    def try_parse(self, table: ParseTable, start: int) -> ParseResult:
        """Like `parse`, but return `None` if the first token at `start` does not match.

        This loop dominates parse time, so it makes as few calls as possible.
        """
        text, expected_by_state, type_cache, offset = (
            self.text,
            table.expected_by_state,
            self._type_cache,
            start,
        )
        feed_token, states, values = start_parser(table.configuration)
        while True:
            match = _match_next_token(text, offset)
            type_text, token = match.groups()
            expected = expected_by_state[states[-1]]
            try:
                if token in expected.literals and (token != "{" or not self._is_dictionary(match, expected)):
                    terminal, value, end_offset = expected.literals[token], token, match.end(2)
                    if token in expected.phrases:
                        phrase_terminal, pattern = expected.phrases[token]
                        if phrase := compiled_patterns[pattern].match(text, end_offset):
                            terminal, end_offset = phrase_terminal, phrase.end()
                            value = terminal.convert(token + phrase[0])
                elif type_text in type_cache and expected.accepts_type:
                    terminal, value, end_offset = _TYPE, type_cache[type_text], match.end()
                else:
                    token_start = match.start(2)
                    for terminal in expected.by_first_token.get(token, expected.fallback_terminals):
                        if terminal.match is None:
                            if result := _NESTED_PARSERS[terminal.type](self, token_start, token, expected):
                                value, end_offset = result
                                break
                        elif match := terminal.match(text, token_start):
                            value, end_offset = terminal.convert(match[0]), match.end()
                            break
                    else:
                        if expected.can_end:
                            return feed_token(_END, True), offset
                        if offset == start:
                            return None
                        raise self.make_expected_error(
                            describe_expected(expected), offset, not should_report_at_next_token(expected)
                        )
                feed_token(terminal)
            except UnexpectedToken:
                # LALR lookaheads are approximate: choose again in the state that the reductions led to.
                continue
            except PyoptError as error:
                raise error.set_default_location(self.get_location(self.peek_token(start)[1])) from None
            values[-1] = value
            offset = end_offset

    def _parse_nested(self, rule: str, start: int) -> ParseResult:
        if self._depth >= 2 * MAX_ATTRIBUTE_DEPTH:
            raise ParseError(NESTING_LIMIT_MESSAGE, self.get_location(start))
        self._depth += 1
        try:
            return self.try_parse(get_rule_table(rule), start)
        finally:
            self._depth -= 1

    def _parse_cached(self, rule: str, cache: dict[str, Any], start: int) -> ParseResult:
        extent = compiled_patterns[_SELF_DELIMITED].match(self.text, start)
        if extent is None:
            return self._parse_nested(rule, start)
        if (value := cache.get(extent[0])) is not None:
            return value, extent.end()
        result = self._parse_nested(rule, start)
        if result is not None and result[1] == extent.end():
            cache[extent[0]] = result[0]
        return result

    def _parse_type(self, start: int, token: str, expected: ExpectedTerminals) -> ParseResult:
        # Fast path: these tokens often follow where a type is optional, and cannot start one.
        if token in "%)]>,{}":
            return None
        plain_terminal = get_rule_terminal["PLAIN_FUNCTION_TYPE" if token == "(" else "PLAIN_TYPE"]
        if plain_terminal.match and (match := plain_terminal.match(self.text, start)):
            parsed_type = self._type_cache[match[0]] = plain_terminal.convert(match[0])
            return parsed_type, match.end()
        return self._parse_cached("type", self._type_cache, start)

    def parse_location(self, start: int) -> tuple[Attribute, int]:
        """Parse `loc(...)` at `start`, and return the location and its end offset."""
        plain_terminal = get_rule_terminal["PLAIN_LOCATION"]
        if plain_terminal.match and (match := plain_terminal.match(self.text, start)):
            if match[0][4] == "#":
                return self._resolve_location_alias(match[0][4:-1], start + 4), match.end()
            return plain_terminal.convert(match[0]), match.end()
        result = self._parse_nested("location", start)
        assert result is not None, "the text starts with `loc`"
        return result

    def _parse_attribute(self, start: int, token: str, expected: ExpectedTerminals) -> ParseResult:
        if token == "loc":
            return self.parse_location(start)
        return self._parse_keyword_attribute(start, token, expected) or self._parse_nested("attribute", start)

    def _parse_keyword_attribute(self, start: int, token: str, expected: ExpectedTerminals) -> ParseResult:
        if token in ("affine_map", "strided", "array"):
            return self._parse_cached(ATTRIBUTE_KEYWORDS[token], self._attribute_cache, start)
        return self._parse_nested(ATTRIBUTE_KEYWORDS[token], start) if token in ATTRIBUTE_KEYWORDS else None

    @cached_property
    def _brace_ends(self) -> dict[int, int]:
        end_offsets, open_offsets = {}, []
        # A positive character set, and `"0x...` for constant data, are faster than the general alternatives.
        skip_pattern = rf'[\0-!#-.0-z]++|"0x[^"]*+(?<!\\)"|{STRING}|//.*+|[^{{}}]'
        for match in re.finditer(rf"(?:{skip_pattern})*+(.?)", self.text):
            if match[1] == "{":
                open_offsets.append(match.start(1))
            elif match[1] and open_offsets:
                end_offsets[open_offsets.pop()] = match.end()
        return end_offsets

    def find_region_end(self, start: int) -> int | None:
        """Return the offset after the braces that open at `start`, unless they may hold a dictionary."""
        is_dictionary = compiled_patterns[_DICTIONARY_START].match(self.text, start)
        return None if is_dictionary else self._brace_ends.get(start)

    def _is_dictionary(self, brace: re.Match[str], expected: ExpectedTerminals) -> bool:
        """Return whether `brace` opens an attribute dictionary rather than a literal of the format."""
        match = compiled_patterns[_DICTIONARY_START].match(self.text, brace.start(2))
        return match is not None and match[1] == "=" and _DICT in expected.terminals

    def _parse_dictionary(self, start: int, token: str, expected: ExpectedTerminals) -> ParseResult:
        end_offset = self._brace_ends.get(start, start)
        if _REGION in expected.terminals:
            match = compiled_patterns[_DICTIONARY_START].match(self.text, start)
            # `{}` and `{word}` can be either; they are a dictionary if a region follows.
            if match is None or (match.end() == end_offset and self.peek_token(end_offset)[0] != "{"):
                return None
        if not self._depth:
            self.dictionary_start = start
        if end_offset - start > _MAX_CACHED_LENGTH:
            return self._parse_nested("dictionary", start)
        key = self.text[start:end_offset]
        if key not in self._dictionary_cache:
            result = self._parse_nested("dictionary", start)
            if result is None or result[1] != end_offset:
                return result
            self._dictionary_cache[key] = result[0]
        return dict(self._dictionary_cache[key]), end_offset

    def _skip_region(self, start: int, token: str, expected: ExpectedTerminals) -> ParseResult:
        self.seen_regions.append(region := RegionText(self.text, start))
        return region, self._brace_ends.get(start, len(self.text))

    def _parse_blob(self, start: int, token: str, expected: ExpectedTerminals) -> ParseResult:
        if not self.text.startswith('"0x', start):
            return None
        end_offset = self.text.find('"', start + 1)
        if (
            end_offset < 0
            or self.text.find("\\", start, end_offset) >= 0
            or self.text.find("\n", start, end_offset) >= 0
        ):
            return None
        return Blob(self.text, start + 1, end_offset), end_offset + 1

    def _parse_prefixed_name(self, start: int) -> tuple[str, int]:
        match = compiled_patterns[_PREFIXED_NAME].match(self.text, start)
        if match is None:
            raise self.make_expected_error("a name", start + 1)
        return match[0], match.end()

    def _parse_dialect_symbol(self, start: int, token: str, expected: ExpectedTerminals) -> ParseResult:
        name, name_end = self._parse_prefixed_name(start)
        has_body = self.text.startswith("<", name_end)
        if "." not in name and not has_body:
            if name not in self.definitions.aliases:
                raise ParseError(f"the alias '{name}' is not defined", self.get_location(start))
            return self.definitions.aliases[name], name_end
        is_registered = registry.load_dialect(name[1:].partition(".")[0])
        if name in dialect_rules:
            value, end_offset = self.parse(get_rule_table(dialect_rules[name]), name_end)
            if has_body and self.text.count("<", name_end, end_offset) > MAX_ATTRIBUTE_DEPTH:
                find_body_end(self.source, name_end)  # A rule that refers to itself can nest past the limit.
            return value, end_offset
        body_end = find_body_end(self.source, name_end) if has_body else name_end
        text = normalize_opaque_text(name, self.text[name_end:body_end], self.definitions.aliases)
        if name[0] == "!":
            return OpaqueType(text), body_end
        token, colon_offset = self.peek_token(body_end)
        parsed_type, name_end = (
            (None, body_end)
            if is_registered or token != ":"
            else self.parse(get_rule_table("TYPE"), colon_offset + 1)
        )
        return OpaqueAttr(text, None if isinstance(parsed_type, NoneType) else parsed_type), name_end

    @cached_property
    def _alias_starts(self) -> dict[str, int]:
        return {match[1]: match.end() for match in re.finditer(r"(#[\w$-]+)\s*=", self.text)}

    def parse_alias_value(self, name: str, offset: int) -> tuple[Attribute, int]:
        """Parse the value of the alias `name` at `offset`, and return it and its end offset.

        The result is cached, because a location alias may be used before its definition.
        """
        if offset not in self._alias_values:
            token, start_offset = self.peek_token(offset)
            result = (self._parse_attribute if name[0] == "#" else self._parse_type)(
                start_offset, token, _NO_TERMINALS
            )
            if result is None:
                raise self.make_expected_error("an attribute" if name[0] == "#" else "a type", offset)
            self._alias_values[offset] = result
        return self._alias_values[offset]

    def _get_context(self, start: int, token: str, expected: ExpectedTerminals) -> ParseResult:
        return ParseContext(self.definitions, self.get_location(start)), start

    def _match_location(self, start: int, token: str, expected: ExpectedTerminals) -> ParseResult:
        return self.parse_location(start)

    def _parse_inner_location(self, start: int, token: str, expected: ExpectedTerminals) -> ParseResult:
        return self._parse_nested("inner_location", start)

    def _parse_location_alias(self, start: int, token: str, expected: ExpectedTerminals) -> ParseResult:
        name, end_offset = self._parse_prefixed_name(start)
        return self._resolve_location_alias(name, start), end_offset

    def _resolve_location_alias(self, name: str, start: int) -> Attribute:
        value = self.definitions.aliases.get(name)
        if value is None and name in self._alias_starts:
            value = self.parse_alias_value(name, self._alias_starts[name])[0]
        if value is None or value.alias_prefix != "loc":
            raise ParseError(
                f"'{name}' is {'not a location' if value else 'not defined'}", self.get_location(start)
            )
        return value


_NESTED_PARSERS: dict[str, Callable[[Lexer, int, str, ExpectedTerminals], ParseResult]] = {
    "TYPE": Lexer._parse_type,
    "ATTR": Lexer._parse_attribute,
    "DICT": Lexer._parse_dictionary,
    "REGION": Lexer._skip_region,
    "LOCATION": Lexer._match_location,
    "INNER_LOCATION": Lexer._parse_inner_location,
    "LOCATION_ALIAS": Lexer._parse_location_alias,
    "KEYWORD_ATTR": Lexer._parse_keyword_attribute,
    "BLOB": Lexer._parse_blob,
    "HERE": Lexer._get_context,
    "DIALECT_TYPE": Lexer._parse_dialect_symbol,
    "DIALECT_ATTR": Lexer._parse_dialect_symbol,
}
"""The function that matches each of the `NESTED_TERMINALS`."""
