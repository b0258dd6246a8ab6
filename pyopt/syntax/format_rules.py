"""Compiles an op's format to Lark rules whose value is the op's `Fields`.

The format is first converted to a nondeterministic automaton. Each alternative is one path between branches,
so no rule is empty, and optional parts never conflict with what follows them.
"""

from collections.abc import Callable
from typing import Any

from pyopt.ir import FunctionType, Op, ParseError
from pyopt.ir.fields import Flag, IndexList, OpDeclaration, PropertyField, RegionField, SuccessorField
from pyopt.ir.lazy_dict import LazyDict
from pyopt.syntax.formats import FormatElement, parse_op_format
from pyopt.syntax.lark_adapter import Callback
from pyopt.syntax.parsed_fields import Fields
from pyopt.syntax.tables import ParseTable

Action = Callable[[Fields, Any], None] | str | None
"""The action for a parsed value: a function to call, a key of `Fields` to store it under, or `None`."""
Transition = tuple[str, Action]
"""A grammar symbol and its action. An empty symbol consumes no input."""


class _Node:
    def __init__(self) -> None:
        self.transitions: list[tuple[Transition, _Node]] = []
        self.epsilon_targets: list[_Node] = []

    def add_transition(self, symbol: str, action: Action = None) -> _Node:
        next_node = _Node()
        self.transitions.append(((symbol, action), next_node))
        return next_node

    def add_optional_transition(self, symbol: str, action: Action) -> _Node:
        next_node = self.add_transition(symbol, action)
        self.epsilon_targets.append(next_node)
        return next_node

    def add_branch(self) -> _Node:
        self.epsilon_targets.append(_Node())
        return self.epsilon_targets[-1]

    def get_epsilon_closure(self) -> list[_Node]:
        """Return the nodes that are reachable without consuming input, including this one."""
        closure = [self]
        for node in closure:
            closure += [target for target in node.epsilon_targets if target not in closure]
        return closure


class _Compiler:
    def __init__(self, op_class: type[Op]) -> None:
        self.fields = op_class.declaration.fields
        self.rules: list[str] = []
        self.callbacks: dict[str, Callback] = {}
        start_node = _Node()
        self.end = self._compile_sequence(start_node, parse_op_format(op_class))
        self._names = {start_node: "start"}
        self._pending = [start_node]
        for node in self._pending:
            self._emit_rule(node, may_be_empty=node is start_node)

    def _compile_sequence(self, node: _Node, elements: list[FormatElement], in_group: bool = False) -> _Node:
        for index, element in enumerate(elements):
            may_be_empty = index > 0 and (not element.is_anchor or self._is_bracketed(elements, index))
            node = self._compile_element(node, element, in_group and not may_be_empty)
        return node

    def _is_bracketed(self, elements: list[FormatElement], index: int) -> bool:
        return self._is_list(elements[index].text) and elements[index - 1].text in ("(", "[")

    def _compile_element(self, node: _Node, element: FormatElement, required: bool) -> _Node:
        if element.kind == "literal":
            return node.add_transition(f'"{element.text}"') if element.text.strip() else node
        if element.kind == "attr-dict":
            next_node = (node.add_transition('"attributes"') if element.text else node).add_transition(
                "DICT", "attributes"
            )
            node.epsilon_targets.append(next_node)
            return next_node
        if element.kind == "functional-type":
            return node.add_transition("TYPE", self._make_function_type_action(element.children[0]))
        if element.kind == "custom":
            return node.add_transition(element.text, _make_custom_action(element))
        if element.kind == "group":
            end_nodes = [
                self._compile_sequence(node.add_branch(), branch, in_group=True)
                for branch in element.children
            ]
            next_node = _Node()
            for end_node in end_nodes:
                end_node.epsilon_targets.append(next_node)
            return next_node
        if element.kind == "oilist":
            loop_node = node.add_branch()
            for keyword, *clause_elements in element.children:
                keyword_node = loop_node.add_transition(
                    f'"{keyword.text}"', _make_unique_clause_action(keyword.text)
                )
                self._compile_sequence(keyword_node, clause_elements).epsilon_targets.append(loop_node)
            return loop_node.add_branch()
        return self._compile_field(node, element, required)

    def _is_list(self, name: str) -> bool:
        field = self.fields.get(name)
        return field is None or (field.is_variadic and not field.is_optional)

    def _compile_field(self, node: _Node, element: FormatElement, required: bool) -> _Node:
        field = self.fields.get(element.text)
        if isinstance(field, Flag):
            return node.add_transition("", lambda fields, _: fields.__setitem__(element.key, True))
        if isinstance(field, PropertyField):
            return self._compile_property(node, field, element.kind == "qualified", required)
        if element.kind == "type":
            symbols = "TYPE", "types"
        elif isinstance(field, IndexList):
            return node.add_transition("index_list", element.key)
        elif isinstance(field, RegionField):
            symbols = "REGION", "regions"
        else:
            symbols = ("LABEL", "labels") if isinstance(field, SuccessorField) else ("VALUE", "VALUES")
        may_be_absent = not required and (field is None or field.is_variadic)
        return (node.add_optional_transition if may_be_absent else node.add_transition)(
            symbols[self._is_list(element.text)], element.key
        )

    def _compile_property(self, node: _Node, field: PropertyField, qualified: bool, required: bool) -> _Node:
        codec = field.codec
        convert = codec.decode if qualified else codec.from_syntax

        def store_property(fields: Fields, parsed_value: Any) -> None:
            if (value := convert(parsed_value)) is None:
                raise ParseError(
                    f"expected '{field.key}' to be {codec.description}, but got {str(parsed_value)[:80]}"
                )
            fields[field.name] = value

        symbol = "ATTR" if qualified else codec.symbol
        if not symbol:
            symbol = f"case_{len(self.rules)}"
            keywords = " | ".join([f'"{keyword}"' for keyword in codec.keywords])
            self.rules.append(f"!?{symbol}: {keywords} | STRING")
        return (node.add_optional_transition if field.is_optional and not required else node.add_transition)(
            symbol, store_property
        )

    def _make_function_type_action(self, arguments: list[FormatElement]) -> Action:
        def store_types(fields: Fields, function_type: Any) -> None:
            if not isinstance(function_type, FunctionType):
                raise ParseError(f"expected a function type, but found {function_type}")
            fields[arguments[0].key], fields[arguments[1].key] = function_type.inputs, function_type.results

        return store_types

    def _emit_rule(self, node: _Node, may_be_empty: bool) -> None:
        paths: dict[str, Callback] = {}
        if may_be_empty and self.end in node.get_epsilon_closure():
            paths[""] = _make_path_callback([], False)
        for first_transition, next_node in [
            edge for source in node.get_epsilon_closure() for edge in source.transitions
        ]:
            transitions = [first_transition]
            while True:
                closure = next_node.get_epsilon_closure()
                edges = [edge for source in closure for edge in source.transitions]
                if len(edges) != 1 or self.end in closure:
                    break
                transition, next_node = edges[0]
                transitions.append(transition)
            symbols = " ".join([symbol for symbol, _ in transitions if symbol])
            if self.end in closure:
                paths.setdefault(symbols, _make_path_callback(transitions, False))
            if edges:
                if next_node not in self._names:
                    self._names[next_node] = f"rest_{len(self._names)}"
                    self._pending.append(next_node)
                paths.setdefault(
                    f"{symbols} {self._names[next_node]}", _make_path_callback(transitions, True)
                )
        alternatives = []
        for symbols, callback in paths.items():
            alias = f"way_{len(self.callbacks)}"
            self.callbacks[alias] = callback
            alternatives.append(f"{symbols} -> {alias}")
        self.rules.append(f"{self._names[node]}: " + "\n  | ".join(alternatives))


def _make_path_callback(transitions: list[Transition], has_tail: bool) -> Callback:
    key_actions: list[tuple[int, str]] = []
    function_actions: list[tuple[int, Callable[[Fields, Any], None]]] = []
    index = -1
    for symbol, action in transitions:
        index += bool(symbol)
        if isinstance(action, str):
            key_actions.append((index, action))
        elif action is not None:
            function_actions.append((index, action))

    def collect_fields(children: list[Any]) -> Fields:
        fields = children[-1] if has_tail else {}
        for child_index, key in key_actions:
            fields[key] = children[child_index]
        for child_index, function in function_actions:
            function(fields, children[child_index])
        return fields

    return collect_fields


def _make_custom_action(element: FormatElement) -> Action:
    if not element.children:
        return dict.update
    keys = [argument.key for argument in element.children[0]]
    return keys[0] if len(keys) == 1 else lambda fields, values: fields.update(zip(keys, values, strict=True))


def _make_unique_clause_action(keyword: str) -> Action:
    def mark_clause(fields: Fields, _: Any) -> None:
        if f"clause({keyword})" in fields:
            raise ParseError(f"expected at most one '{keyword}' clause")
        fields[f"clause({keyword})"] = True

    return mark_clause


def compile_op_grammar(op_class: type[Op]) -> tuple[str, dict[str, Callback]]:
    """Return the grammar of `op_class` in Lark's notation, and the callbacks for its aliases."""
    compiler = _Compiler(op_class)
    return "\n".join(compiler.rules), compiler.callbacks


_tables_by_syntax: dict[tuple[OpDeclaration, str | None], ParseTable] = {}


@LazyDict
def op_tables(op_class: type[Op]) -> ParseTable:
    """Return the parser of the custom form of `op_class`. Ops with the same fields and format share one."""
    key = op_class.declaration, op_class.format
    if key not in _tables_by_syntax:
        _tables_by_syntax[key] = ParseTable(*compile_op_grammar(op_class))
    return _tables_by_syntax[key]
