"""Selects the op class that matches the text of an op: the MLIR 22 class or a legacy one."""

from contextlib import suppress

from pyopt.ir import Location, Op, ParseError, registry
from pyopt.ir.diagnostics import format_suggestion
from pyopt.ir.dialect import Dialect
from pyopt.ir.generic import get_unregistered_op_class
from pyopt.ir.strings import unquote_string
from pyopt.syntax.format_rules import op_tables
from pyopt.syntax.lexer import Lexer
from pyopt.syntax.operation_state import OperationState
from pyopt.syntax.tables import get_rule_table


class OpVersionResolver:
    """The op classes that `op_name` may denote, where ops of `default_dialect` need no prefix."""

    def __init__(self, op_name: str, default_dialect: str, allow_unregistered: bool) -> None:
        self.is_generic = op_name[0] == '"'
        self.name = unquote_string(op_name) if self.is_generic else _qualify_op_name(op_name, default_dialect)
        self.current_class = registry.find_op(self.name)
        self.cache_miss_count = 0
        """The number of these ops that were parsed since the last hit in the `OpParseCache`."""
        self._allow_unregistered = allow_unregistered

    def get_legacy_classes(self, location: Location) -> list[type[Op]]:
        return registry.find_legacy_ops(self.name) or (
            [] if self.current_class else [self._resolve_unregistered(location)]
        )

    def parse(
        self, lexer: Lexer, offset: int, location: Location, result_count: int | None
    ) -> tuple[OperationState, int]:
        """Parse the op at `offset` with the current syntax, then the legacy ones; return its state and end.

        If none matches, raise the error with the largest offset.
        """
        errors: list[ParseError] = []
        if self.current_class:
            try:
                parse_result = self._parse_as(self.current_class, lexer, offset, location, result_count)
                if not _accepts_operands(parse_result[0]):
                    parse_result = self._prefer_operand_count(parse_result, lexer, offset, result_count)
                if self.is_generic:
                    return self._prefer_legacy(parse_result, lexer, offset)
                return (
                    parse_result
                    if lexer.is_at_op_end(parse_result[1])
                    else self._prefer_longer(parse_result, lexer, offset, result_count)
                )
            except ParseError as error:
                errors.append(error)
        for op_class in self.get_legacy_classes(location):
            try:
                return self._parse_as(op_class, lexer, offset, location, result_count)
            except ParseError as error:
                errors.append(error)
        raise max(errors, key=lambda error: error.diagnostic.location.offset)

    def _parse_as(
        self,
        op_class: type[Op],
        lexer: Lexer,
        offset: int,
        location: Location,
        result_count: int | None = None,
    ) -> tuple[OperationState, int]:
        try:
            if self.is_generic:
                fields, end_offset = lexer.parse(get_rule_table("generic_op"), offset)
            elif op_class.format is None:
                raise ParseError(f"'{op_class.name}' has no custom syntax here; write its generic form")
            else:
                fields, end_offset = lexer.parse(op_tables[op_class], offset)
                fields["result count"] = result_count
                op_class.normalize_parsed_fields(fields)
        except ParseError as error:
            raise error.set_default_location(location) from None
        has_dictionary = lexer.dictionary_start >= offset and not self.is_generic
        return OperationState(
            op_class, fields, location, lexer.dictionary_start if has_dictionary else None
        ), end_offset

    def _prefer_operand_count(
        self, parsed: tuple[OperationState, int], lexer: Lexer, offset: int, result_count: int | None
    ) -> tuple[OperationState, int]:
        """Return a legacy parse whose class has as many operands as the text, or else `parsed`."""
        for op_class in registry.find_legacy_ops(self.name):
            with suppress(ParseError):
                legacy_parsed = self._parse_as(op_class, lexer, offset, parsed[0].location, result_count)
                if _accepts_operands(legacy_parsed[0]):
                    return legacy_parsed
        return parsed

    def _prefer_longer(
        self, parsed: tuple[OperationState, int], lexer: Lexer, offset: int, result_count: int | None
    ) -> tuple[OperationState, int]:
        """Return a legacy parse that is longer than `parsed`, which may match only a prefix, or else
        `parsed`.
        """
        for op_class in registry.find_legacy_ops(self.name):
            with suppress(ParseError):
                legacy_parsed = self._parse_as(op_class, lexer, offset, parsed[0].location, result_count)
                if legacy_parsed[1] > parsed[1]:
                    return legacy_parsed
        return parsed

    def _prefer_legacy(
        self, parsed: tuple[OperationState, int], lexer: Lexer, offset: int
    ) -> tuple[OperationState, int]:
        """Return a legacy parse if the generic form's result count or missing `<{...}>` implies one, or else
        `parsed`.
        """
        state = parsed[0]
        result_count = len(state.fields["type(results)"])
        matches_current = accepts_result_count(state.op_class, result_count)
        if state.fields["properties"] is None or not matches_current:
            for op_class in registry.find_legacy_ops(self.name):
                if (op_class.preferred_for_generic_form or not matches_current) and accepts_result_count(
                    op_class, result_count
                ):
                    with suppress(ParseError):
                        return self._parse_as(op_class, lexer, offset, state.location)
        return parsed

    def _resolve_unregistered(self, location: Location) -> type[Op]:
        name = self.name
        dialect = name.partition(".")[0]
        is_registered = registry.is_known_dialect(dialect)
        # Upstream may have an op that pyopt lacks, except in the dialects that pyopt has in full.
        is_opaque = not is_registered or (self.is_generic and dialect not in ("builtin", "func"))
        if self._allow_unregistered and name and is_opaque:
            return get_unregistered_op_class(name)
        hint = format_suggestion(name, [op_class.name for op_class in registry.get_loaded_ops()])
        if dialect == "torch":
            hint = "; export the model with `output_type='linalg-on-tensors'` or `output_type='tosa'`"
        elif is_opaque and "." in name and not hint:
            hint = "; --allow-unregistered-dialect keeps ops of unknown dialects that are in generic form"
        raise ParseError(f"unknown op {name!r}{hint}", location)


def _qualify_op_name(op_name: str, default_dialect: str) -> str:
    prefixes = [default_dialect] if "." in op_name else [default_dialect, "builtin", "func"]
    dialect = Dialect.get(op_name.partition(".")[0])
    # For a built-in dialect, `load` would import a module that this op may not need.
    if "." not in op_name or not (dialect.load_ops() or dialect.load()):
        for name in [f"{prefix}.{op_name}" for prefix in prefixes if prefix]:
            if registry.find_op(name) or registry.find_legacy_ops(name):
                return name
    return op_name


def _accepts_operands(state: OperationState) -> bool:
    """Return whether the class of `state` admits the length of its flat `operands` list, if it has one."""
    operands = state.fields.get("operands")
    return operands is None or state.op_class.declaration.fixed_operand_count in (None, len(operands))


def accepts_result_count(op_class: type[Op], result_count: int) -> bool:
    result_fields = op_class.declaration.results
    return result_count == len(result_fields) or any(field.is_variadic for field in result_fields)
