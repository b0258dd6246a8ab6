"""LALR parse tables, one per start rule, bound to the Python builders.

One table for all ops would take many seconds to build; one for each op takes milliseconds.
"""

import re
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from operator import itemgetter
from typing import Any

from pyopt.ir.lazy_dict import LazyDict
from pyopt.syntax import grammar
from pyopt.syntax.lark_adapter import (
    END,
    LARK_VERSION,
    ActionTable,
    Callback,
    Token,
    analyze_grammar,
)
from pyopt.syntax.patterns import compiled_patterns
from pyopt.syntax.table_cache import load_or_compute
from pyopt.version import __version__

NESTED_TERMINALS = {
    "BLOB": (1, '"'),
    "DIALECT_TYPE": (0, "!"),
    "DIALECT_ATTR": (0, "#"),
    "LOCATION": (0, "loc"),
    "INNER_LOCATION": (0, ""),
    "LOCATION_ALIAS": (0, "#"),
    "KEYWORD_ATTR": (0, ""),
    "DICT": (0, "{"),
    "REGION": (0, "{"),
    "TYPE": (0, ""),
    "ATTR": (0, ""),
    "HERE": (-9, ""),
}
"""Terminals that the lexer matches in code, each with its priority and its first token, if that is fixed."""
_BUILDER_MODULES = {
    "affine_atom": "affine_rules",
    "affine_variables": "affine_rules",
    "NUMBERS": "element_rules",
    "element_part": "element_rules",
    "resource": "element_rules",
    "opaque_attribute": "element_rules",
    "inner_location": "location_rules",
    "PLAIN_LOCATION": "location_rules",
    "file_metadata": "metadata_rules",
}
"""Modules of builders that few inputs need, by the rules and terminals that make a table import them."""
_VERSION = f"{__version__} {LARK_VERSION} {NESTED_TERMINALS} "


class Terminal(Token):
    """A terminal of the grammar. The same object is fed to the parser as the token for every match."""

    __slots__ = ("convert", "first_token", "match", "pattern")

    def __init__(self, name: str, pattern: str | None = None) -> None:
        self.type = name
        self.pattern = pattern or ""
        self.match = self._compile_and_match if pattern else None
        self.first_token = NESTED_TERMINALS[name][1] if name in NESTED_TERMINALS else ""
        self.convert: Callable[[str], Any] = grammar.builders.get(name, str)

    def _compile_and_match(self, text: str, offset: int, /) -> re.Match[str] | None:
        self.match = compiled_patterns[self.pattern].match
        return self.match(text, offset)


class ExpectedTerminals:
    """The terminals that one parser state accepts: `phrases`, `literals`, then `terminals` by priority."""

    __slots__ = (
        "accepts_type",
        "by_first_token",
        "can_end",
        "fallback_terminals",
        "literals",
        "phrases",
        "terminals",
    )

    def __init__(self, literals: dict[str, Terminal], terminals: list[Terminal], can_end: bool) -> None:
        self.literals = literals
        self.phrases: dict[str, tuple[Terminal, str]] = {}
        """By literal, the terminal that continues with `(`, `<` or a space, and the rest of its pattern."""
        other_terminals = []
        for terminal in terminals:
            prefix = terminal.pattern.partition(r"\(")[0].partition("<")[0].partition(r"\ ")[0]
            if (keyword := prefix.replace(r"\-", "-")) in literals:
                self.phrases[keyword] = terminal, terminal.pattern.removeprefix(prefix)
            else:
                other_terminals.append(terminal)
        terminals = other_terminals
        self.terminals = terminals
        self.can_end = can_end
        self.fallback_terminals = [terminal for terminal in terminals if not terminal.first_token]
        self.by_first_token = {
            token: [terminal for terminal in terminals if terminal.first_token in ("", token)]
            for token in {terminal.first_token for terminal in terminals}
        }
        """The terminals to try, by first token. For any other token, try `fallback_terminals`."""
        self.accepts_type = any(terminal.type == "TYPE" for terminal in terminals)


class _ExpectedTerminalsByState(dict[int, ExpectedTerminals]):
    def __init__(
        self, states: Mapping[int, Mapping[str, Any]], literals: Mapping[str, str], patterns: Any
    ) -> None:
        self.states, self.literals, self.patterns = states, literals, patterns

    def __missing__(self, state: int) -> ExpectedTerminals:
        actions = self.states[state]
        literals = {
            token: get_terminal(name, None) for name, token in self.literals.items() if name in actions
        }
        terminals = [get_terminal(name, pattern) for name, pattern in self.patterns if name in actions]
        expected = self[state] = ExpectedTerminals(literals, terminals, END in actions)
        return expected


get_terminal = cache(Terminal)


class _LoadedGrammar:
    """The tables in `data`, a result of `build_table_data`. Raise if `data` has another structure."""

    def __init__(self, data: Any) -> None:
        states, self.start_state, end_state, self.rule_rows, literals, patterns = data
        if not states[self.start_state] or end_state not in states or not isinstance(literals, dict):
            raise ValueError("expected a start state with actions, an end state and a dictionary of words")
        self.actions = ActionTable(states, self.start_state, end_state, map(itemgetter(0, 1), self.rule_rows))
        self.aliases = set(map(itemgetter(2), self.rule_rows)) - {""}
        for symbol in _BUILDER_MODULES.keys() & map(itemgetter(0), [*self.rule_rows, *patterns]):
            import_module(f"pyopt.syntax.{_BUILDER_MODULES[symbol]}")
        self.expected_by_state = _ExpectedTerminalsByState(states, literals, dict(patterns).items())


@cache
def _load_grammar(text: str, fingerprint: str) -> _LoadedGrammar:
    """Return the tables of the rules `text`, which all ops with the same syntax share."""
    return load_or_compute(
        text,
        _VERSION + fingerprint,
        lambda: _VERSION + grammar.append_definitions(text),
        lambda: build_table_data(text),
        _LoadedGrammar,
    )


class ParseTable:
    """The parser for the rule `start` of `text`. `callbacks` get the unfiltered children of their aliases."""

    def __init__(self, text: str, callbacks: Mapping[str, Callback] | None = None) -> None:
        loaded_grammar, own_callbacks = _load_grammar(text, grammar.compute_fingerprint()), callbacks or {}
        for alias in loaded_grammar.aliases:
            assert alias in own_callbacks or alias in grammar.builders, f"the alias '{alias}' has no builder"

        def create_callback(rule_index: int) -> Callback:
            rule_row = loaded_grammar.rule_rows[rule_index]
            return own_callbacks.get(rule_row[2]) or _make_callback(*rule_row)

        self.text = text
        self.start_state: int = loaded_grammar.start_state
        self.expected_by_state = loaded_grammar.expected_by_state
        self.configuration = loaded_grammar.actions.create_configuration(create_callback)


@cache
def get_rule_table(rule: str) -> ParseTable:
    return ParseTable(f"?start: {rule}")


@LazyDict
def get_rule_terminal(rule: str) -> Terminal:
    """Return the terminal that `rule` consists of. Such a rule needs no parser."""
    table = get_rule_table(rule)
    return table.expected_by_state[table.start_state].terminals[0]


def build_table_data(text: str, *, strict: bool = False) -> tuple[Any, ...]:
    """Return the LALR table of `text` as plain data. With `strict`, a shift/reduce conflict is an error."""
    source = f"{grammar.append_definitions(text)}%declare {' '.join(NESTED_TERMINALS)}\n"
    states, start_state, end_state, rules, literals, ranked_patterns = analyze_grammar(source, strict=strict)
    _bypass_unit_rules(states, rules)
    nested_terminals = [(-priority, name, None) for name, (priority, _) in NESTED_TERMINALS.items()]
    patterns = [row[1:] for row in sorted([*sorted(ranked_patterns), *nested_terminals], key=itemgetter(0))]
    return states, start_state, end_state, rules, literals, patterns


def _bypass_unit_rules(states: Mapping[int, dict[str, int]], rules: list[Any]) -> None:
    """Redirect each shift in `states` past the unit reductions, as by `?a: b`, that always follow it."""
    unit_rules = {
        ~index: name
        for index, (name, length, alias, child_indices, inlines_single_child) in enumerate(rules)
        if inlines_single_child and not alias and (length, child_indices) == (1, [0]) and name != "start"
    }
    for row in states.values():
        for symbol, target in row.items():
            while target >= 0 and len(actions := set(states[target].values())) == 1:
                if (action := actions.pop()) not in unit_rules:
                    break
                target = row[symbol] = row[unit_rules[action]]


def _make_callback(
    name: str, length: int, alias: str, child_indices: list[Any], inlines_single_child: bool
) -> Callback:
    builder = grammar.builders.get(alias or name)
    inlines_single_child = inlines_single_child and not alias
    if any(child_index is not None and child_index < 0 for child_index in child_indices):
        select_children = _make_splicing_callback(child_indices)
    elif inlines_single_child and len(child_indices) == 1 and child_indices[0] is not None:
        return itemgetter(child_indices[0])
    elif builder is not None and not inlines_single_child:
        return _make_builder_callback(builder, child_indices)
    else:
        select_children = list if child_indices == list(range(length)) else _make_list_callback(child_indices)
    if inlines_single_child:
        return lambda children: _inline_single_child(select_children(children), builder)
    return select_children if builder is None else lambda children: builder(*select_children(children))


def _make_builder_callback(builder: Callable[..., Any], child_indices: list[int | None]) -> Callback:
    """Return a callback that calls `builder` on the children at `child_indices`. This is a hot path."""
    if not child_indices:
        return lambda children: builder()
    selector = itemgetter(*[-1 if selector is None else selector for selector in child_indices])
    if len(child_indices) == 1:
        return (
            (lambda children: builder(None))
            if None in child_indices
            else lambda children: builder(selector(children))
        )
    if None in child_indices:
        return lambda children: builder(*selector([*children, None]))
    return lambda children: builder(*selector(children))


def _make_list_callback(child_indices: list[int | None]) -> Callback:
    if len(child_indices) < 2 or None in child_indices:
        return _make_builder_callback(lambda *selected_children: [*selected_children], child_indices)
    select_children = itemgetter(*child_indices)
    return lambda children: [*select_children(children)]


def _inline_single_child(selected_children: list[Any], builder: Callable[..., Any] | None) -> Any:
    return (
        selected_children[0]
        if len(selected_children) == 1
        else builder(*selected_children)
        if builder
        else selected_children
    )


def _make_splicing_callback(child_indices: list[Any]) -> Callback:
    def select_children(children: list[Any]) -> list[Any]:
        selected_children: list[Any] = []
        for child_index in child_indices:
            if child_index is None or child_index >= 0:
                selected_children.append(None if child_index is None else children[child_index])
            elif selected_children:
                selected_children += children[~child_index]
            else:
                selected_children = children[
                    ~child_index
                ]  # Extended in place, so that a long list takes linear time.
        return selected_children

    return select_children
