"""Control-flow transform ops: sequences, includes, loops, matchers and alternatives."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from pyopt.dialects.function_like import FunctionLike
from pyopt.dialects.transform.base import (
    FUNCTIONAL_TYPE,
    Consumed,
    Handle,
    Produced,
    ProducedList,
    QueryOp,
    TransformOp,
)
from pyopt.dialects.transform.types import ANY_HANDLE, OP_HANDLE, get_entity_class
from pyopt.ir import (
    Attribute,
    Block,
    Bodies,
    Body,
    Flag,
    Op,
    Operands,
    OptionalOperand,
    OptionalProperty,
    Property,
    SymbolRefAttr,
    Type,
    Value,
    VerifyError,
    i32,
)
from pyopt.ir.properties import DICTIONARY, SYMBOL_PATH, make_array_codec, make_integer_enum_codec
from pyopt.ir.symbols import SymbolTableCollection, get_nearest_symbol_table
from pyopt.ir.traits import ISOLATED, SYMBOL, SYMBOL_TABLE, TERMINATOR, UNREGISTERED
from pyopt.ir.verifier import AttributeTarget, attribute_verifiers
from pyopt.syntax import Printer, builds, prints

FAILURE_MODE = make_integer_enum_codec({"propagate": 1, "suppress": 2}, i32)
WITH_NAMED_SEQUENCE = "transform.with_named_sequence"
CONSUMED, READONLY = "transform.consumed", "transform.readonly"


def _check_attribute(op: Op, key: str, value: Attribute, target: AttributeTarget) -> None:
    if key == WITH_NAMED_SEQUENCE and not (target == "op" and op.traits & (SYMBOL_TABLE | UNREGISTERED)):
        raise op.error(f"expected the attribute '{key}' on a symbol table, such as a module")


attribute_verifiers["transform"] = _check_attribute


def get_consumers(handle: Value) -> list[TransformOp]:
    """Return the transform ops that consume `handle`."""
    # Dominance has not been verified yet. Only users nested in the handle's block are queried,
    # so that the recursion terminates.
    users = [user for user in handle.users if handle.block.find_ancestor_op(user)]
    return [user for user in users if isinstance(user, TransformOp) and handle in user.get_consumed_handles()]


def _check_consumed_once(block: Block) -> None:
    for handle in [*block.arguments, *[result for op in block.ops for result in op.results]]:
        transform_ops = get_consumers(handle)
        if sum([transform_op.get_consumed_handles().count(handle) for transform_op in transform_ops]) > 1:
            owner = handle.op or block.parent
            assert owner is not None
            error = owner.error(f"expected handle #{handle.index} to be consumed at most once")
            for transform_op in transform_ops:
                error.attach_note("consumed here", transform_op.location)
            raise error


def check_yield(owner: Op, block: Block, types: Sequence[Type]) -> None:
    owner.expect_terminator(block, YieldOp)
    owner.expect_types(block.terminator.operand_types, types, "yielded handle")


def _check_entity_classes(
    op: Op, types: Sequence[Type], expected_types: Sequence[Type], description: str
) -> None:
    """Raise `VerifyError` unless `types` and `expected_types` hold the same entity classes, pairwise."""
    op.expect_count(types, len(expected_types), description)
    for index, (actual_type, expected_type) in enumerate(zip(types, expected_types)):
        if get_entity_class(actual_type) is not get_entity_class(expected_type):
            raise op.error(
                f"expected {description} #{index} to be the same kind of handle as {expected_type},"
                f" but got {actual_type}"
            )


class YieldOp(Op, name="transform.yield"):
    """Return handles from the region of a transform op."""

    traits = TERMINATOR
    values = Operands(ANY_HANDLE)
    format = "$values attr-dict (`:` type($values)^)?"


class TopLevelOp(QueryOp):
    """A transform op that may be top-level. It then has no operands and receives the payload root."""

    def verify(self) -> None:
        if not self.regions:
            raise self.error("expected at least one region")
        for region in self.regions:
            argument_types = region.entry.argument_types if region.blocks else []
            if not argument_types or not OP_HANDLE.accepts(argument_types[0]):
                raise self.error(
                    "expected block argument #0 to be an op handle"
                    f", but got {argument_types[0] if argument_types else 'no arguments'}"
                )
            if not all(map(ANY_HANDLE.accepts, argument_types)):
                raise self.error(
                    "expected each block argument to be a handle or a parameter,"
                    f" but got {', '.join(map(str, argument_types))}"
                )
            if self.operands or self.get_parent_of_type(TopLevelOp):
                if not self.operands:
                    raise self.error("expected operands, since it is nested in another sequence")
                self.expect_types(self.operand_types, argument_types, "operand")

    def get_consumed_handles(self) -> list[Value]:
        arguments = [value for region in self.regions for block in region.blocks for value in block.arguments]
        consumed_indices = {value.index for value in arguments if get_consumers(value)}
        return [value for index, value in enumerate(self.operands) if index in consumed_indices]


class SequenceOp(TopLevelOp, name="transform.sequence"):
    """Apply the transform ops of the body in order."""

    default_dialect = "transform"
    failure_propagation_mode = Property(FAILURE_MODE)
    root = OptionalOperand(OP_HANDLE)
    extra_bindings = Operands(ANY_HANDLE)
    outputs = ProducedList()
    body = Body(terminator="transform.yield")
    format = (
        "custom<transform_roots>($root, type($root), $extra_bindings, type($extra_bindings))"
        " (`->` type($outputs)^)? `failures` `(` $failure_propagation_mode `)` attr-dict-with-keyword $body"
    )

    def verify(self) -> None:
        if self.extra_bindings and self.root is None:
            raise self.error("expected a 'root' operand before 'extra_bindings'")
        super().verify()

    def verify_regions(self) -> None:
        self.expect_nested_ops(self.body.entry.body_ops, TransformOp, "transform ops")
        _check_consumed_once(self.body.entry)
        check_yield(self, self.body.entry, self.result_types)


@builds("transform_roots")
def _build_roots(names: list[str] | None, types: list[Type] | None) -> list[object]:
    names, types = names or [], types or []
    return [names[:1], types[:1], names[1:], types[1:]]


@prints("transform_roots")
def _print_roots(
    printer: Printer, root: Value | None, _: Type, extra_bindings: list[Value], __: list[Type]
) -> str:
    if root is None:
        return ""
    types = printer.format_value_types([root, *extra_bindings])
    return f"{printer.format_values([root, *extra_bindings])} : {f'({types})' if extra_bindings else types}"


class AlternativesOp(TopLevelOp, name="transform.alternatives"):
    """Apply the first region that succeeds, and undo the changes of those that fail."""

    traits = ISOLATED
    scope = OptionalOperand(OP_HANDLE)
    outputs = ProducedList()
    alternatives = Bodies(terminator="transform.yield")
    format = "($scope^ `:` type($scope))? (`->` type($outputs)^)? attr-dict-with-keyword $alternatives"

    def get_consumed_handles(self) -> list[Value]:
        return list(self.operands)

    def verify_regions(self) -> None:
        for region in self.regions:
            check_yield(self, region.entry, self.result_types)


class ForeachOp(QueryOp, name="transform.foreach"):
    """Apply the body to each payload entity of the target handles, and concatenate the results."""

    targets = Operands(ANY_HANDLE)
    with_zip_shortest = Flag()
    outputs = ProducedList(ANY_HANDLE)
    body = Body(terminator="transform.yield")
    format = (
        "$targets (`with_zip_shortest` $with_zip_shortest^)? `:` type($targets) (`->` type($outputs)^)?"
        " $body attr-dict"
    )

    def get_consumed_handles(self) -> list[Value]:
        return [
            target for target, value in zip(self.targets, self.body.entry.arguments) if get_consumers(value)
        ]

    def verify(self) -> None:
        if not self.targets:
            raise self.error("expected at least one target handle")
        self.expect_types(self.body.entry.argument_types, self.operand_types, "block argument")

    def verify_regions(self) -> None:
        check_yield(self, self.body.entry, self.result_types)


class NamedSequenceOp(FunctionLike, QueryOp, name="transform.named_sequence"):
    """Define or declare a transform sequence that other transform ops call by name."""

    traits = ISOLATED | SYMBOL
    body = Body("optional")

    def verify(self) -> None:
        super().verify()
        symbol_table = get_nearest_symbol_table(self)
        if symbol_table is not None and WITH_NAMED_SEQUENCE not in symbol_table.attributes:
            raise self.error(f"expected the parent module to have the attribute '{WITH_NAMED_SEQUENCE}'")
        if self.get_parent_of_type(TransformOp):
            raise self.error("cannot be defined inside another transform op")
        self.check_argument_effects(self if self.is_declaration else None)
        if not self.is_declaration:
            self.expect_terminator(self.body.entry, YieldOp)

    def verify_symbol_uses(self, symbols: SymbolTableCollection) -> None:
        """Raise `VerifyError` on recursion. Sequences verified with the same `symbols` are searched once."""
        acyclic_sequences = _get_acyclic_sequences(symbols)
        path: dict[NamedSequenceOp, Iterator[NamedSequenceOp]] = {self: iter(self.get_callees())}
        while path:
            sequence = next(reversed(path))
            callee = next(path[sequence], None)
            if callee is None:
                acyclic_sequences.add(path.popitem()[0])
            elif callee in path:
                raise sequence.error(f"includes itself recursively through @{callee.sym_name}")
            elif callee not in acyclic_sequences:
                path[callee] = iter(callee.get_callees())

    def get_callees(self) -> list[NamedSequenceOp]:
        """Return the named sequences that the body includes directly."""
        callees = [op.callee for op in self.body.walk() if isinstance(op, IncludeOp)]
        return [callee for callee in callees if isinstance(callee, NamedSequenceOp)]

    def check_argument_effects(self, caller: Op | None) -> None:
        """Verify that no argument is both consumed and read-only.

        If `caller` is not `None`, an argument with neither attribute is an error at `caller`.
        """
        for index in range(len(self.function_type.inputs)):
            effect_attributes = self.get_argument_attributes(index).keys() & {CONSUMED, READONLY}
            error_op = self if len(effect_attributes) > 1 else None if effect_attributes else caller
            if error_op is not None:
                argument = f"argument #{index} of @{self.sym_name}"
                raise error_op.error(
                    f"expected {argument} to have exactly one of '{CONSUMED}' and '{READONLY}'"
                )

    def verify_regions(self) -> None:
        if self.is_declaration:
            return
        block = self.body.entry
        block.terminator.expect_types(
            block.terminator.operand_types, self.function_type.results, "yielded handle"
        )
        self.expect_nested_ops(block.body_ops, TransformOp, "transform ops")
        for argument in block.arguments:
            if not ANY_HANDLE.accepts(argument.type):
                raise VerifyError(
                    f"expected a handle or parameter type, but got {argument.type}", argument.location
                )
            if READONLY in self.get_argument_attributes(argument.index) and (
                transform_ops := get_consumers(argument)
            ):
                error = self.error(f"consumes argument #{argument.index}, which is marked '{READONLY}'")
                raise error.attach_note("consumed here", transform_ops[0].location)


@lru_cache(maxsize=1)
def _get_acyclic_sequences(symbols: SymbolTableCollection) -> set[NamedSequenceOp]:
    return set()


def lookup_named_sequence(user: Op, name: SymbolRefAttr, symbols: SymbolTableCollection) -> NamedSequenceOp:
    """Return the named sequence that `name` refers to, or raise `VerifyError` at `user`."""
    sequence = symbols.lookup(user, name)
    if not isinstance(sequence, NamedSequenceOp):
        raise user.error(f"expected {name} to refer to a named sequence in this module")
    return sequence


@lru_cache(maxsize=4)
def _get_cached_symbols(symbol_table: Op | None) -> SymbolTableCollection:
    """Return a cache for `symbol_table`, which avoids one scan of the module for each `transform.include`."""
    return SymbolTableCollection()


class IncludeOp(QueryOp, name="transform.include"):
    """Apply the named sequence `target` to the operands."""

    target = Property(SYMBOL_PATH)
    failure_propagation_mode = Property(FAILURE_MODE)
    arguments = Operands(ANY_HANDLE)
    arg_attrs = OptionalProperty(make_array_codec(DICTIONARY))
    res_attrs = OptionalProperty(make_array_codec(DICTIONARY))
    outputs = ProducedList(ANY_HANDLE)
    format = f"$target `failures` `(` $failure_propagation_mode `)` `(` $arguments `)` {FUNCTIONAL_TYPE}"

    @property
    def callee(self) -> Op | None:
        symbol_table = get_nearest_symbol_table(self)
        callee = _get_cached_symbols(symbol_table).lookup(self, self.target)
        if callee is None or callee.block is None:
            _get_cached_symbols.cache_clear()
            callee = _get_cached_symbols(symbol_table).lookup(self, self.target)
        return callee

    def get_consumed_handles(self) -> list[Value]:
        callee = self.callee
        if not isinstance(callee, NamedSequenceOp):
            return []
        effect_attributes = [attributes.entries for attributes in callee.arg_attrs or ()]
        return [value for value, entries in zip(self.arguments, effect_attributes) if CONSUMED in entries]

    def verify_symbol_uses(self, symbols: SymbolTableCollection) -> None:
        callee = lookup_named_sequence(self, self.target, symbols)
        self.expect_types(self.operand_types, callee.function_type.inputs, "operand")
        _check_entity_classes(self, self.result_types, callee.function_type.results, "result")
        callee.check_argument_effects(self)


def _check_matcher(user: Op, matcher: NamedSequenceOp, argument_types: Sequence[Type]) -> None:
    _check_entity_classes(user, matcher.function_type.inputs, argument_types, "matcher argument")
    for index in range(len(argument_types)):
        if READONLY not in matcher.get_argument_attributes(index):
            error = user.error(f"expected matcher argument #{index} to be marked '{READONLY}'")
            raise error.attach_note("the matcher", matcher.location)


class CollectMatchingOp(QueryOp, name="transform.collect_matching"):
    """Apply `matcher` to each op in `root`, and concatenate the handles that it yields."""

    root = Handle()
    matcher = Property(SYMBOL_PATH)
    outputs = ProducedList(ANY_HANDLE)
    format = f"$matcher `in` $root {FUNCTIONAL_TYPE}"

    def verify_symbol_uses(self, symbols: SymbolTableCollection) -> None:
        matcher = lookup_named_sequence(self, self.matcher, symbols)
        _check_matcher(self, matcher, self.operand_types)
        _check_entity_classes(self, self.result_types, matcher.function_type.results, "result")


class ForeachMatchOp(QueryOp, name="transform.foreach_match"):
    """For each op nested in `root`, apply the action of the first matcher that succeeds."""

    allows_duplicate_payload = True
    result_name = "updated_root"
    root = Consumed()
    forwarded_inputs = Operands(ANY_HANDLE)
    restrict_root = Flag()
    flatten_results = Flag()
    matchers = Property(make_array_codec(SYMBOL_PATH))
    actions = Property(make_array_codec(SYMBOL_PATH))
    updated = Produced()
    forwarded_outputs = ProducedList(ANY_HANDLE)
    format = (
        "oilist(`restrict_root` $restrict_root | `flatten_results` $flatten_results) `in` $root"
        f" (`,` $forwarded_inputs^)? custom<transform_matchers>($matchers, $actions) {FUNCTIONAL_TYPE}"
    )

    def get_asm_result_names(self) -> Sequence[str]:
        return ["updated_root", *["yielded"] * len(self.forwarded_outputs)]

    def verify(self) -> None:
        self.expect_count(self.actions, len(self.matchers), "action")
        if not self.matchers:
            raise self.error("expected at least one matcher and action pair")

    def verify_symbol_uses(self, symbols: SymbolTableCollection) -> None:
        for names in zip(self.matchers, self.actions):
            matcher, action = [lookup_named_sequence(self, name, symbols) for name in names]
            matcher.check_argument_effects(matcher)
            action.check_argument_effects(action)
            _check_matcher(self, matcher, self.operand_types)
            _check_entity_classes(
                self, action.function_type.inputs, matcher.function_type.results, "action argument"
            )
            _check_entity_classes(self, action.function_type.results, self.result_types[1:], "action result")


@builds("transform_matchers")
def _build_matchers(*matcher_actions: list[str]) -> list[tuple[SymbolRefAttr, ...]]:
    return [tuple(map(SymbolRefAttr, names)) for names in zip(*matcher_actions)]


@prints("transform_matchers")
def _print_matchers(
    printer: Printer, matchers: Sequence[SymbolRefAttr], actions: Sequence[SymbolRefAttr]
) -> str:
    return ", ".join(
        [f"{printer.newline}    {matcher} -> {action}" for matcher, action in zip(matchers, actions)]
    )
