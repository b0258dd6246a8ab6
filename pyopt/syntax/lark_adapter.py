"""The only module that imports Lark, and so the only one that depends on Lark's private API.

Lark's public API can neither restore a parser from plain data nor let the parser state drive the lexer. The
version range in `pyproject.toml` covers the releases whose internals match this module.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import lark
from lark.exceptions import UnexpectedToken
from lark.parsers.lalr_analysis import IntParseTable, Reduce, Shift
from lark.parsers.lalr_parser_state import ParseConf, ParserState
lazy from lark.lexer import Lexer

__all__ = [
    "END",
    "LARK_VERSION",
    "ActionTable",
    "Callback",
    "ParserConfiguration",
    "Token",
    "UnexpectedToken",
    "analyze_grammar",
    "start_parser",
]

LARK_VERSION = lark.__version__
END = "$END"
"""The name of the end-of-input terminal."""
Callback = Callable[[list[Any]], Any]
ParserConfiguration = ParseConf[int]


class Token:
    """The attributes that Lark's parser expects of a token. Only `type` needs a value."""

    __slots__ = ("column", "line", "start_pos", "type")
    type: str


class _Rule:
    """A replacement for `lark.Rule`, of which the parser needs only the length and the name."""

    __slots__ = ("expansion", "name", "origin")

    def __init__(self, name: str, length: int) -> None:
        self.name = name
        self.origin = self
        self.expansion = (None,) * length


def analyze_grammar(source: str, *, strict: bool) -> tuple[Any, ...]:
    """Build the LALR table of the grammar `source`. With `strict`, a shift/reduce conflict is an error.

    Return plain data: `(states, start_state, end_state, rules, literals, patterns)`.

    - `states` maps a state and a symbol to the state to shift to, or to `~index` of the rule to reduce by.
    - `rules` lists `(name, length, alias, child_indices, inlines_single_child)`.
    - `literals` maps the name of each string terminal to its text.
    - `patterns` lists the other terminals as `(-priority, name, regex)`.
    """

    # Declared here, so that a run with cached tables does not import Lark's lexer.
    class NullLexer(Lexer):
        def __init__(self, configuration: object) -> None: ...
        def lex(self, *state: Any) -> Any: ...

    parser = lark.Lark(source, parser="lalr", lexer=NullLexer, strict=strict)
    table = parser.parser.parser._parse_table
    rule_indices = {rule: index for index, rule in enumerate(parser.rules)}
    states = {
        state: {
            str(name): target if action is Shift else ~rule_indices[target]
            for name, (action, target) in row.items()
        }
        for state, row in table.states.items()
    }
    rules = [
        (
            str(rule.origin.name),
            len(rule.expansion),
            str(rule.alias or ""),
            _get_child_indices(rule),
            rule.options.expand1,
        )
        for rule in parser.rules
    ]
    literals = {
        str(terminal.name): terminal.pattern.value
        for terminal in parser.terminals
        if terminal.pattern.type == "str"
    }
    patterns = [
        (-terminal.priority, str(terminal.name), terminal.pattern.to_regexp())
        for terminal in parser.terminals
        if terminal.name not in literals
    ]
    return states, table.start_states["start"], table.end_states["start"], rules, literals, patterns


def _get_child_indices(rule: Any) -> list[int | None]:
    """Return for each builder argument of `rule` a child index, `~index` to splice a list, or `None`."""
    child_indices: list[int | None] = []
    symbol_indices = iter(range(len(rule.expansion)))
    for is_placeholder in rule.options.empty_indices or [False] * len(rule.expansion):
        if is_placeholder:
            child_indices.append(None)
            continue
        index = next(symbol_indices)
        symbol = rule.expansion[index]
        if not symbol.is_term:
            child_indices.append(~index if symbol.name.startswith("_") else index)
        elif rule.options.keep_all_tokens or not symbol.filter_out:
            child_indices.append(index)
    return child_indices


class ActionTable:
    """Lark's form of a table from `analyze_grammar`. `rules` has the name and length of each rule."""

    def __init__(
        self,
        states: Mapping[int, Mapping[str, int]],
        start_state: int,
        end_state: int,
        rules: Iterable[tuple[str, int]],
    ) -> None:
        self._rules = [_Rule(name, length) for name, length in rules]
        actions: dict[int, tuple[object, object]] = {state: (Shift, state) for state in states}
        actions |= {~index: (Reduce, rule) for index, rule in enumerate(self._rules)}
        rows = {
            state: {name: actions[target] for name, target in row.items()} for state, row in states.items()
        }
        self._table = IntParseTable(rows, {"start": start_state}, {"start": end_state})  # type: ignore[no-untyped-call]

    def create_configuration(self, create_callback: Callable[[int], Callback]) -> ParserConfiguration:
        """Return a parser that reduces the rule at each index with `create_callback(index)`.

        An input uses few of the rules, so each callback is created on its first call.
        """

        def bind_and_call(index: int, children: list[Any]) -> Any:
            callback = callbacks[self._rules[index]] = create_callback(index)
            return callback(children)

        callbacks: dict[Any, Callback] = {
            rule: partial(bind_and_call, index) for index, rule in enumerate(self._rules)
        }
        return ParseConf(self._table, callbacks, "start")


def start_parser(configuration: ParserConfiguration) -> tuple[Callable[..., Any], list[int], list[Any]]:
    """Return `(feed_token, state_stack, value_stack)` of a new parser.

    `feed_token(token)` reduces and then shifts `token`, or raises `UnexpectedToken`. For the `END` token,
    `feed_token(token, True)` returns the value of the start rule.
    """
    parser = ParserState(configuration, None)  # type: ignore[arg-type]
    return parser.feed_token, parser.state_stack, parser.value_stack
