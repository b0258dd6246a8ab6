"""The top-level parser for ops, blocks and regions. Each op's syntax has its own parse table."""

import re
import sys
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from pyopt.ir import Block, Location, Op, ParseError, Region, Source, registry
from pyopt.ir.diagnostics import format_count
from pyopt.ir.lazy_dict import LazyDict
from pyopt.ir.locations import FileLoc
from pyopt.ir.traits import ISOLATED, NO_TERMINATOR, TERMINATOR
from pyopt.limits import MAX_REGION_DEPTH
from pyopt.syntax.bounded_cache import store_bounded
from pyopt.syntax.lexer import Lexer
from pyopt.syntax.op_versions import OpVersionResolver
from pyopt.syntax.operation_state import OperationState
from pyopt.syntax.parse_cache import MAX_CONSECUTIVE_MISSES, SAMPLING_PERIOD, OpParseCache
from pyopt.syntax.parsed_fields import Argument, RegionText
from pyopt.syntax.patterns import SPACE, STRING, compiled_patterns
from pyopt.syntax.scopes import BlockScope, ValueScope
from pyopt.syntax.source_lines import Line, LineReader
from pyopt.syntax.tables import get_rule_table

# Group 1 is one result as mlir-opt formats it. Other result lists match `_RESULT_GROUP` repeatedly.
_match_op_head: Callable[..., Any] = re.compile(
    rf"{SPACE}(?:(%[\w$.-]++) = (?=[A-Za-z_\"])|)([A-Za-z_][\w$.]*+|{STRING}|)", re.ASCII
).match
_RESULT_GROUP = rf"{SPACE}(%[\w$.-]++){SPACE}(?::{SPACE}(\d++){SPACE})?+([,=])"
_ALIAS_HEAD = rf"([#!][\w$-]+){SPACE}="
_FRAMES_PER_LEVEL = 20


class Parser:
    """Parses one source. The result is neither upgraded nor verified."""

    def __init__(self, source: Source, *, allow_unregistered: bool = False) -> None:
        self.lexer = Lexer(source)
        self.top_block = Block()
        self.legacy_ops: list[Op] = []
        """The ops that were parsed as legacy ops, in post-order."""
        self._values = ValueScope(source)
        self._blocks = BlockScope()
        self._default_dialect = "builtin"
        self._depth = 0
        self._resolvers: LazyDict[tuple[str, str], OpVersionResolver] = LazyDict(
            lambda key: OpVersionResolver(*key, allow_unregistered)
        )
        self._lines = LineReader(source.text, self.lexer.find_region_end)
        self._op_cache = OpParseCache()
        self._header_cache: dict[Hashable, list[Argument]] = {}
        raise_recursion_limit()

    def parse_file(self) -> Op:
        """Parse the file and return its module. Other top-level ops are wrapped in a new module."""
        offset = 0
        while True:
            offset = self._parse_ops(self.top_block, offset)
            token, start_offset = self.lexer.peek_token(offset)
            if not token:
                break
            if token == "{-#":
                offset = self.lexer.parse(get_rule_table("file_metadata"), start_offset)[1]
            else:
                offset = self._parse_alias(start_offset)
        self._blocks.close()
        self._values.close()
        return get_or_create_module(self.top_block, self.lexer.source)

    def _parse_alias(self, start: int) -> int:
        lexer = self.lexer
        match = compiled_patterns[_ALIAS_HEAD].match(lexer.text, start)
        if match is None:
            raise lexer.make_expected_error("an op or an alias definition", start)
        value, end_offset = lexer.parse_alias_value(match[1], match.end())
        lexer.definitions.define_alias(match[1], value, lexer.get_location(start))
        return end_offset

    def _parse_ops(self, block: Block, offset: int) -> int:
        """Parse consecutive ops at `offset` into `block`, and return the offset of the next token."""
        text, source = self.lexer.text, self.lexer.source
        location = None
        while True:
            head_match = _match_op_head(text, offset)
            result_name, op_name = head_match.groups()
            if not op_name:
                offset = head_match.end()
                if result_name:
                    raise self.lexer.make_expected_error("an op name", offset)
                if not text.startswith("%", offset):
                    return offset
                op, location, offset = self._parse_op_with_result_groups(offset)
            elif op_name == "loc" and location and not result_name:  # The location of the previous op.
                location.attribute, offset = self.lexer.parse_location(head_match.start(2))
                location = None
                continue
            else:
                location = Location(source, head_match.start(2))
                op, offset = self._parse_op(op_name, head_match.end(), location, result_name and 1)
                if result_name:
                    if len(results := op.results) != 1:
                        raise self._make_result_count_error(op, 1, head_match.start(1))
                    self._values.define(result_name, results[0], head_match.start(1))
            block.insert(op)

    def _parse_op_with_result_groups(self, start: int) -> tuple[Op, Location, int]:
        lexer, offset, separator, result_groups = self.lexer, start, ",", []
        while separator == ",":
            match = compiled_patterns[_RESULT_GROUP].match(lexer.text, offset)
            if match is None:
                raise lexer.make_expected_error("results, '=' and an op", start)
            result_groups.append((match[1], int((match[2] or "1")[:18])))
            offset, separator = match.end(), match[3]
        head_match = _match_op_head(lexer.text, offset)
        if head_match[1] or not head_match[2]:
            raise lexer.make_expected_error("an op name", lexer.peek_token(offset)[1])
        if not all(size for _, size in result_groups):
            raise ParseError(
                "expected at least one result in a result group, but got 0", lexer.get_location(start)
            )
        result_count = sum([size for _, size in result_groups])
        location = lexer.get_location(head_match.start(2))
        op, end_offset = self._parse_op(head_match[2], head_match.end(), location, result_count)
        if len(op.results) != result_count:
            raise self._make_result_count_error(op, result_count, start)
        names = [
            f"{name}#{result_index}" if result_index else name
            for name, size in result_groups
            for result_index in range(size)
        ]
        for name, value in zip(names, op.results):
            self._values.define(name, value, start)
        return op, location, end_offset

    def _make_result_count_error(self, op: Op, result_count: int, offset: int) -> ParseError:
        message = f"'{op.name}' has {format_count(len(op.results), 'result')}, not {result_count}"
        return ParseError(message, self.lexer.get_location(offset))

    def _parse_op(
        self, op_name: str, offset: int, location: Location, result_count: int | None
    ) -> tuple[Op, int]:
        """Parse the op named `op_name`, and return it and its end offset.

        `result_count` is the number of results before the `=`, or `None` if there is no `=`.
        """
        resolver = self._resolvers[op_name, self._default_dialect]
        miss_count, line = resolver.cache_miss_count, None
        if miss_count < MAX_CONSECUTIVE_MISSES or miss_count % SAMPLING_PERIOD == 0:
            line = self._lines.read_line(offset, (resolver, result_count))
        if line and (state := self._op_cache.lookup(line)):
            resolver.cache_miss_count, end_offset = 0, line.end
        else:
            resolver.cache_miss_count = miss_count + 1
            state, end_offset = self._parse_op_state(resolver, offset, location, result_count)
            if line:
                self._op_cache.store(line, state, end_offset)
            line = None
        op = state.create_op(self._values, self._blocks, location, line)
        if state.regions and any(state.regions):
            self._parse_regions(op, state, resolver.is_generic, line)
        if not resolver.is_generic:
            op.finalize_parsed_op()
        if op.until is not None:
            self.legacy_ops.append(op)
        return op, end_offset

    def _parse_op_state(
        self, resolver: OpVersionResolver, offset: int, location: Location, result_count: int | None
    ) -> tuple[OperationState, int]:
        seen_regions = self.lexer.seen_regions
        seen_regions.clear()
        try:
            return resolver.parse(self.lexer, offset, location, result_count)
        except ParseError:
            # Unbalanced braces in a region make its op fail to parse; report the error in the region.
            for region_start in dict.fromkeys([region.start for region in seen_regions]):
                self._default_dialect = (
                    resolver.current_class or resolver.get_legacy_classes(location)[0]
                ).default_dialect
                self._parse_blocks(Region(), region_start, location)
            raise

    def _parse_regions(self, op: Op, state: OperationState, is_generic: bool, line: Line | None) -> None:
        """Parse the regions of `op`. If `state` is from the cache, `line` has the names and offsets."""
        region_fields = op.declaration.regions
        outer_scope = self._values, self._default_dialect
        if is_isolated := op.traits & ISOLATED:
            self._values = ValueScope(self.lexer.source, self._values)
        if not is_generic:
            self._default_dialect = op.default_dialect
        for region_index, text in enumerate(state.regions):
            if not isinstance(text, RegionText):
                continue
            region, start = op.regions[region_index], state.get_region_start(text, line)
            if is_generic:
                self._parse_blocks(region, start, op.location)
                continue
            field = region_fields[region_index if region_index < len(region_fields) else -1]
            arguments = state.get_arguments(field)
            names = [state.get_name(argument.name, line) for argument in arguments]
            self._parse_blocks(region, start, op.location, arguments, names)
            if not region.blocks and (
                field.terminator or (op.traits & NO_TERMINATOR and field.blocks != "any")
            ):
                region.insert(Block())
            if field.terminator:
                _ensure_terminator(region.blocks[-1], field.terminator, op.location)
        if is_isolated:
            self._values.close()
        self._values, self._default_dialect = outer_scope

    def _parse_blocks(
        self,
        region: Region,
        start: int,
        owner_location: Location,
        arguments: Sequence[Argument] = (),
        names: Sequence[str] = (),
    ) -> None:
        """Parse the blocks at `start` into `region`. Its op declares entry `arguments` with `names`."""
        lexer, text = self.lexer, self.lexer.text
        if self._depth > MAX_REGION_DEPTH:
            raise ParseError(
                f"regions nest deeper than the limit of {MAX_REGION_DEPTH}", lexer.get_location(start)
            )
        outer_blocks, self._blocks = self._blocks, BlockScope()
        self._depth += 1
        outer_value_count = len(self._values.values)
        token, offset = lexer.peek_token(start + 1)
        if arguments and token == "^":
            raise ParseError(
                "expected no block label, because the op declares the entry block's arguments",
                lexer.get_location(offset),
            )
        if arguments or token not in ("^", "}"):
            entry_block = region.insert(Block())
            if arguments:
                self._values.check_no_forward_references(names, owner_location)
                self._add_arguments(entry_block, arguments, names, owner_location.offset, start)
            offset = self._parse_ops(entry_block, offset)
        while text.startswith("^", offset):
            block_arguments, (label, *names), end_offset = self._parse_block_header(offset)
            block = region.insert(self._blocks.define(label, lexer.get_location(offset)))
            self._add_arguments(block, block_arguments, names, offset, end_offset)
            offset = self._parse_ops(block, end_offset)
        if not text.startswith("}", offset):
            raise lexer.make_expected_error("an op, a block label or '}'", offset)
        self._blocks.close()
        self._blocks = outer_blocks
        self._depth -= 1
        self._values.truncate(outer_value_count)

    def _parse_block_header(self, offset: int) -> tuple[list[Argument], Sequence[str], int]:
        """Return the arguments of the block at `offset`, its label and argument names, and the end offset."""
        line = self._lines.read_line(offset, None)
        if line and (arguments := self._header_cache.get(line.key)) is not None:
            return arguments, line.names, line.end
        (label, arguments), end_offset = self.lexer.parse(get_rule_table("block_header"), offset)
        arguments = arguments or []
        names = [label, *[argument.name for argument in arguments]]
        if line and line.matches_parse(end_offset, names, []):
            store_bounded(self._header_cache, line.key, arguments)
        return arguments, names, end_offset

    def _add_arguments(
        self, block: Block, arguments: Sequence[Argument], names: Sequence[str], offset: int, end: int
    ) -> None:
        """Add `arguments` to `block` as `names`. Their locations are searched between `offset` and `end`."""
        source = self.lexer.source
        for argument, name in zip(arguments, names):
            if (name_offset := source.text.find(name, offset, end)) >= 0:
                offset = name_offset
            location = Location(source, offset, argument.location)
            if "#" in name:
                raise ParseError(
                    f"expected a block argument without a result number, but got '{name}'", location
                )
            self._values.define(name, block.add_argument(argument.type, location), offset)


def raise_recursion_limit() -> None:
    """Allow enough Python frames to process regions that nest up to `MAX_REGION_DEPTH`."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _FRAMES_PER_LEVEL * MAX_REGION_DEPTH))


def get_or_create_module(top_block: Block, source: Source) -> Op:
    """Return the only op of `top_block` if it is a module, or else a new module around `top_block`."""
    module_class = registry.find_op("builtin.module")
    assert module_class is not None
    if isinstance(module := top_block.first, module_class) and module is top_block.last:
        module.detach()
        return module
    return module_class(body=Region(top_block), location=Location(source, 0, FileLoc(source.name, (0, 0))))


def _ensure_terminator(block: Block, name: str, location: Location) -> None:
    if block.last is None or not block.last.traits & TERMINATOR:
        op_class = registry.find_op(name) or registry.find_legacy_ops(name)[0]
        block.insert(op_class(location=location)).finalize_parsed_op()
