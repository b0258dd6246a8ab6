"""The base class of all ops.

The methods here edit the IR without notifying listeners. Transforms use `pyopt.rewrite.Rewriter`, so that
listeners and transform handles observe each change.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import Any, ClassVar, Self

from pyopt.ir.blocks import (
    Block,
    LazyRegion,
    LazyRegionFilter,
    Region,
    find_instances,
    walk_blocks,
    walk_blocks_post_order,
)
from pyopt.ir.diagnostics import UNKNOWN_LOCATION, Location, VerifyError, format_count
from pyopt.ir.dialect import Dialect
from pyopt.ir.fields import (
    EffectKind,
    OpDeclaration,
    OperandField,
    PropertyField,
    ResultField,
    ValueField,
)
from pyopt.ir.interning import Attribute, Type
from pyopt.ir.lazy_dict import LazyDict
from pyopt.ir.traits import CONSTANT, NO_EFFECT, RECURSIVE_EFFECTS, SPECULATABLE, SYMBOL
from pyopt.ir.values import Value, add_uses, remove_uses

Effect = tuple[EffectKind, "Value | None"]
_NO_PROPERTIES: Mapping[str, Any] = {}
_NO_SEGMENTS: tuple[int, ...] = ()
_MAX_CACHED_PROPERTIES = 1024
_properties_cache: dict[tuple[object, ...], Mapping[str, Any]] = {}
_placeholder_ops: LazyDict[type[Op], Op] = LazyDict(lambda op_class: op_class.create([], (), {}, {}))
"""For each class, the latest placeholder of `Op.erase`. Erased ops with its properties share it."""


class Op:
    """An operation. Declare an op class by subclassing, with the fields of `pyopt.ir.fields`.

    `AddIOp(a, b)` creates a detached op. Positional arguments are the operand fields in
    order. Keywords set any field; a result field takes a type, and is inferred when omitted.
    """

    __slots__ = (
        "attributes",
        "block",
        "location",
        "next",
        "operands",
        "order",
        "previous",
        "properties",
        "regions",
        "results",
        "segments",
        "source_version_class",
        "successors",
    )

    name: ClassVar[str] = ""
    dialect: ClassVar[str] = ""
    declaration: ClassVar[OpDeclaration]
    traits: ClassVar[int] = 0
    format: ClassVar[str | None] = None
    """The custom syntax: see `pyopt.syntax.formats`. Without one the op has only the generic form."""
    allowed_parents: ClassVar[tuple[str, ...]] = ()
    """The names of the allowed parent ops. If empty, any parent is allowed."""
    default_dialect: ClassVar[str] = ""
    """Ops of this dialect drop their prefix directly inside this op."""
    result_name: ClassVar[str] = ""
    """The SSA name that the printer uses for the first result instead of a number."""
    hides_regions: ClassVar[bool] = False
    """Whether the custom form never shows the regions, whose values then need no names."""
    until: ClassVar[int | None] = None
    """For a legacy op class, the last release that has it. See `pyopt.releases`."""
    has_opaque_properties: ClassVar[bool] = False
    """Whether the generic form may have undeclared properties, which are kept among the `attributes`."""
    prints_segment_sizes: ClassVar[bool] = True
    """Whether the generic form prints `operandSegmentSizes`; if not, `infer_segments` computes them."""
    prints_properties: ClassVar[bool] = True
    """If false, the generic form prints inherent attributes in the attribute dictionary, not `<{...}>`."""
    preferred_for_generic_form: ClassVar[bool] = False
    """Whether this legacy class takes precedence over the current one for a generic op without `<{...}>`."""

    operands: list[Value]
    results: list[Value]
    properties: Mapping[str, Any]
    """Shared between ops, so it is replaced and never mutated."""
    attributes: dict[str, Attribute]
    regions: Sequence[Region]
    successors: Sequence[Block]
    segments: tuple[int, ...]
    location: Location
    source_version_class: type[Op] | None
    block: Block | None
    previous: Op | None
    next: Op | None
    order: int

    def __init_subclass__(cls, name: str = "", until: int | None = None) -> None:
        inherited = [base.declaration for base in cls.__bases__ if hasattr(base, "declaration")]
        if inherited and len(cls.__bases__) == 1 and inherited[0].is_unchanged_by(cls):
            cls.declaration = inherited[0]
        else:
            cls.declaration = OpDeclaration(cls, inherited)
        if name:
            cls.name, cls.dialect, cls.until = name, name.partition(".")[0], until
            Dialect.get(cls.dialect).add_op(cls)

    def __init__(
        self,
        *operands: Any,
        location: Location = UNKNOWN_LOCATION,
        attributes: Mapping[str, Attribute] | None = None,
        **fields: Any,
    ) -> None:
        declaration = self.declaration
        properties: dict[str, Any] = {}
        if len(operands) == declaration.fixed_operand_count and None not in operands:
            flat_operands, segments = list(operands), _NO_SEGMENTS
        else:
            flat_operands, segments = declaration.flatten_operands(operands, fields, properties)
        for name in fields:
            assert name in declaration.fields, f"{self.name} has no field '{name}'"
            if name in declaration.property_by_name:
                declaration.property_by_name[name].store_value(fields[name], properties)
        self._initialize(
            flat_operands,
            properties and self._intern_properties(properties),
            dict(attributes) if attributes else {},
            declaration.flatten_regions(fields) if declaration.regions else (),
            declaration.flatten_successors(fields) if declaration.successors else (),
            segments,
            location,
        )
        self.set_result_types(self.resolve_result_types(fields) if declaration.results else ())

    def _intern_properties(self, properties: dict[str, Any]) -> Mapping[str, Any]:
        """Return a shared mapping equal to `properties`, except for constants and symbols (may be large)."""
        if not properties or self.traits & (CONSTANT | SYMBOL):
            return properties
        if len(_properties_cache) > _MAX_CACHED_PROPERTIES:
            _properties_cache.clear()
        return _properties_cache.setdefault((type(self), *properties.items()), properties)

    def _initialize(
        self,
        operands: list[Value],
        properties: Mapping[str, Any],
        attributes: dict[str, Attribute],
        regions: Sequence[Region],
        successors: Sequence[Block],
        segments: tuple[int, ...],
        location: Location,
    ) -> None:
        self.operands = operands
        self.properties = properties or _NO_PROPERTIES
        self.attributes = attributes
        self.regions = tuple(regions) if regions else ()
        self.successors = successors
        self.segments = segments
        self.location = location
        self.source_version_class = self.block = self.previous = self.next = None
        if operands:
            add_uses(self, operands)
        for region in regions:
            region.op = self

    @classmethod
    def create(
        cls,
        operands: list[Value],
        result_types: Iterable[Type],
        properties: Mapping[str, Any],
        attributes: dict[str, Attribute],
        regions: Sequence[Region] = (),
        successors: Sequence[Block] = (),
        segments: tuple[int, ...] = (),
        location: Location = UNKNOWN_LOCATION,
    ) -> Self:
        """Return a detached op that takes ownership of the flat `operands` list and of `attributes`."""
        op = object.__new__(cls)
        op._initialize(operands, properties, attributes, regions, successors, segments, location)
        op.set_result_types(result_types)
        return op

    # Hooks that an op class may override.

    def verify(self) -> None:
        """Raise `self.error(...)` if the op is invalid. Its fields are already verified, its regions not."""

    def verify_regions(self) -> None:
        """Like `verify`, but called after the nested ops have been verified."""

    def get_template_block(self) -> Block | None:
        """Return the `LazyRegion` template block that is known to be valid for this op, or `None`."""
        return None

    def verify_symbol_uses(self, symbols: Any) -> None:
        """Verify the op's symbol references against `symbols`, a `SymbolTableCollection`."""

    def infer_result_types(self) -> Sequence[Type] | None:
        """Return the result types if `like` and fixed types do not determine them. Runs before `verify`."""
        return None

    @classmethod
    def infer_segments(cls, operand_count: int) -> tuple[int, ...]:
        """Return segment sizes that divide `operand_count` operands evenly among the variadic fields."""
        fields = cls.declaration.operands
        variadic_count = sum([field.is_variadic for field in fields])
        variadic_size = max(operand_count - len(fields) + variadic_count, 0) // variadic_count
        return tuple([variadic_size if field.is_variadic else 1 for field in fields])

    @classmethod
    def normalize_parsed_fields(cls, fields: dict[str, Any]) -> None:
        """Adjust the `fields` parsed from the custom form, before the op is created from them."""

    def finalize_parsed_op(self) -> None:
        """Add what the custom form leaves implicit, after the op and its regions are parsed."""

    def get_asm_result_names(self) -> Sequence[str | None]:
        """Return SSA names for the leading results. `""` selects a number; `None` extends the last group."""
        return (self.result_name,) if self.result_name else ()

    def get_asm_argument_names(self, region: Region) -> Sequence[str]:
        """Return SSA names for the leading arguments of the entry block of `region`."""
        return ()

    def get_effects(self) -> Sequence[Effect] | None:
        """Return the memory effects of the op, excluding nested ops, or `None` if they are unknown."""
        if fields := self.declaration.accessed_fields:
            return [
                (access, value)
                for field in fields
                for value in field.get_values(self)
                for access in field.access
            ]
        return () if self.traits & (NO_EFFECT | RECURSIVE_EFFECTS) else None

    def is_speculatable(self) -> bool:
        """Return whether the op, excluding nested ops, is safe to execute speculatively."""
        return bool(self.traits & SPECULATABLE)

    def get_successor_operand_indices(self, successor_index: int) -> range:
        """Return the indices of the operands that are forwarded to successor `successor_index`."""
        return range(0)

    def error(self, message: str) -> VerifyError:
        error = VerifyError(f"'{(self.source_version_class or self).name}' op {message}", self.location)
        error.op = self
        return error

    # Fields.

    def resolve_result_types(self, explicit_types: Mapping[str, Any]) -> Sequence[Type]:
        """Return the result types: `explicit_types` by field name, and inferred types for the others."""
        declaration = self.declaration
        types: list[Type] = []
        for field in declaration.results:
            result_type = explicit_types.get(field.name)
            if result_type is None and not field.is_variadic:
                if field.source_operand_index is not None and self.operands:
                    result_type = self.operands[field.source_operand_index].type
                else:
                    result_type = field.fixed_type or declaration.infer_field_type(
                        field, partial(self._get_field_type, explicit_types)
                    )
            if result_type is not None:
                types += [result_type] if isinstance(result_type, Type) else result_type
            elif (inferred_types := self.infer_result_types()) is not None:
                return inferred_types
            elif not field.is_variadic:
                raise self.error(f"cannot infer the type of '{field.name}' from its operands")
        return types

    def _get_field_type(self, explicit_types: Mapping[str, Any], name: str) -> Type | None:
        field = self.declaration.fields[name]
        if isinstance(field, OperandField):
            values = field.get_values(self)
            return values[0].type if values else None
        if isinstance(field, PropertyField):
            return getattr(self.properties.get(name), "type", None)
        return None if field.is_variadic else explicit_types.get(name)

    def set_result_types(self, types: Iterable[Type]) -> None:
        """Create the results of a new op, one for each of `types`."""
        results: list[Value] = []
        self.results = results
        for result_type in types:
            results.append(Value(result_type, self, len(results)))

    def get_field_values(self) -> dict[str, Any]:
        """Return the constructor keywords that recreate this op, excluding its regions."""
        fields: dict[str, Any] = dict(self.properties)
        for name, field in self.declaration.fields.items():
            if isinstance(field, ResultField):
                types = [value.type for value in field.get_values(self)]
                fields[name] = types if field.is_variadic else types[0]
            elif isinstance(field, ValueField):
                fields[name] = getattr(self, name)
                fields.pop(getattr(field, "static", ""), None)
        return fields | {field.name: getattr(self, field.name) for field in self.declaration.successors}

    def set_fields(self, **changes: Any) -> None:
        """Change operand and property fields in place."""
        self.properties = properties = dict(self.properties)
        for name, new_value in changes.items():
            field = self.declaration.fields[name]
            if isinstance(field, PropertyField):
                field.store_value(new_value, properties)
                continue
            assert isinstance(field, OperandField), f"'{name}' cannot be changed in place"
            operands = list(self.operands)
            span = field.get_slice(self, len(operands))
            properties.pop(getattr(field, "static", ""), None)
            operands[span] = values = field.flatten(new_value, properties)
            if field.is_segmented:
                segment_index = field.index
                self.segments = (
                    *self.segments[:segment_index],
                    len(values),
                    *self.segments[segment_index + 1 :],
                )
            self.set_operands(operands)
        self.properties = self._intern_properties(properties) or _NO_PROPERTIES

    def set_operand(self, operand_index: int, value: Value) -> None:
        self.operands[operand_index].remove_use((self, operand_index))
        self.operands[operand_index] = value
        value.add_use((self, operand_index))

    def set_operands(self, values: Iterable[Value]) -> None:
        operands = list(values)
        self.drop_operands()
        self.operands = operands
        add_uses(self, operands)

    def append_operands(self, values: Sequence[Value]) -> None:
        """Add `values` to the last operand field, in time independent of the existing operands."""
        if self.segments:
            self.segments = (*self.segments[:-1], self.segments[-1] + len(values))
        for value in tuple(values):
            value.add_use((self, len(self.operands)))
            self.operands.append(value)

    def drop_operands(self) -> None:
        if operands := self.operands:
            remove_uses(self, operands)
            self.operands = []

    @property
    def operand_types(self) -> list[Type]:
        return [value.type for value in self.operands]

    @property
    def result_types(self) -> list[Type]:
        return [value.type for value in self.results]

    @property
    def is_unused(self) -> bool:
        for value in self.results:  # noqa: SIM110 (a loop is faster here)
            if value.uses:
                return False
        return True

    @property
    def has_constant_operand(self) -> bool:
        for value in self.operands:  # noqa: SIM110 (a loop is faster here)
            if value.op is not None and value.op.traits & CONSTANT:
                return True
        return False

    def get_used_values(self) -> list[Value]:
        """Return the operands, followed by the values defined above that the regions use."""
        captures = [value for region in self.regions for value in region.get_used_values_defined_above()]
        return [*self.operands, *captures]

    def expect_count(self, values: Sequence[object], count: int, noun: str) -> None:
        """Raise `VerifyError` unless `values` has `count` elements. `noun` names one in the message."""
        if len(values) != count:
            raise self.error(f"needs {format_count(count, noun)}, but has {len(values)}")

    def expect_types(self, types: Sequence[Type], expected: Sequence[Type], noun: str) -> None:
        """Raise `VerifyError` unless `types` equals `expected`. `noun` names one value in the message."""
        if types == expected or tuple(types) == tuple(expected):
            return
        self.expect_count(types, len(expected), noun)
        for index, (actual_type, expected_type) in enumerate(zip(types, expected)):
            if actual_type is not expected_type:
                raise self.error(
                    f"expected {noun} #{index} to have type {expected_type}, but got {actual_type}"
                )

    def expect_terminator(self, block: Block, op_class: type[Op], description: str = "the body") -> None:
        """Raise `VerifyError` unless `block`, which `description` names, ends with an `op_class` op."""
        if not isinstance(block.last, op_class):
            actual = "an empty block" if block.last is None else f"'{block.last.name}'"
            raise self.error(f"expected {description} to end with '{op_class.name}', but got {actual}")

    def expect_nested_ops(self, ops: Iterable[Op], op_class: type[Op], description: str) -> None:
        """Raise `VerifyError` unless each of the nested `ops` is an `op_class`, which `description` names."""
        for op in ops:
            if not isinstance(op, op_class):
                error = self.error(f"expected only {description} in its body, but got '{op.name}'")
                raise error.attach_note("the invalid op", op.location)

    # Navigation and mutation.

    @property
    def parent(self) -> Op | None:
        block = self.block
        return block.region.op if block is not None and block.region is not None else None

    def iter_ancestors(self) -> Iterator[Op]:
        """Yield the enclosing ops, innermost first."""
        op = self.parent
        while op is not None:
            yield op
            op = op.parent

    def get_root_op(self) -> Op:
        """Return the outermost ancestor, or this op if it has no parent."""
        return [self, *self.iter_ancestors()][-1]

    def get_parent_of_type[OpT: Op](self, cls: type[OpT]) -> OpT | None:
        return next((op for op in self.iter_ancestors() if isinstance(op, cls)), None)

    def contains(self, other: Op | Value) -> bool:
        """Return whether `other` is this op or is nested in it. The op's own results are not nested."""
        if other is self:
            return True
        block = other.block
        while block is not None and block.region is not None and (parent := block.region.op) is not None:
            if parent is self:
                return True
            block = parent.block
        return False

    def is_before_in_block(self, other: Op) -> bool:
        """Return whether this op precedes `other`, which must be in the same block."""
        assert self.block is not None and self.block is other.block
        if not self.block.is_ordered:
            self.block.recompute_op_order()
        return self.order < other.order

    def get_child_blocks(self, implied: LazyRegionFilter = True) -> list[Block]:
        """Return the blocks of the op's regions. See `walk` for `implied`."""
        blocks: list[Block] = []
        for region in self.regions:
            if region.template_block is None or (
                implied is not False and (implied is True or any(map(implied, region.template_block.ops)))
            ):
                blocks += region.blocks
        return blocks

    def get_child_ops(self, implied: LazyRegionFilter = True) -> list[Op]:
        """Return the ops that are directly nested in this op."""
        return [op for block in self.get_child_blocks(implied) for op in block.ops]

    def walk(self, implied: LazyRegionFilter = True) -> list[Op]:
        """Return this op and all nested ops in pre-order, as a list that is safe to iterate while editing.

        The body of a named linalg op is a `LazyRegion`, materialized on first access. `implied=False` skips
        unmaterialized bodies; a predicate skips those in which no op satisfies it.
        """
        return [self, *walk_blocks(self.get_child_blocks(implied), implied)] if self.regions else [self]

    def walk_post_order(self, implied: LazyRegionFilter = True) -> list[Op]:
        """Like `walk` with the same `implied`, but return the ops in post-order."""
        return (
            [*walk_blocks_post_order(self.get_child_blocks(implied), implied), self]
            if self.regions
            else [self]
        )

    def find_ops[OpT: Op](self, op_class: type[OpT]) -> list[OpT]:
        """Return the ops of `walk` that are instances of `op_class`. Skip the lazy bodies that hold none."""
        return find_instances(self.walk, op_class)

    # These four skip every lazy body. It holds only scalar ops on its own arguments and on constants.

    def get_materialized_blocks(self) -> list[Block]:
        return self.get_child_blocks(False)

    def get_materialized_ops(self) -> list[Op]:
        return self.get_child_ops(False)

    def walk_materialized(self) -> list[Op]:
        return self.walk(False)

    def walk_materialized_post_order(self) -> list[Op]:
        return self.walk_post_order(False)

    def detach(self) -> None:
        block = self.block
        if block is None:
            return
        previous_op, next_op = self.previous, self.next
        if previous_op is None:
            block.first = next_op
        else:
            previous_op.next = next_op
        if next_op is None:
            block.last = previous_op
        else:
            next_op.previous = previous_op
        self.block = self.previous = self.next = None

    def erase(self) -> None:
        """Remove the op from the IR permanently. It and all nested ops then have no `block`.

        The `op` of each result becomes a placeholder that has only the same class and properties.
        """
        ops = [self]
        for op in ops:
            op.drop_operands()
            op.detach()
            # Break the reference cycles, so that the op is freed without the garbage collector.
            if results := op.results:
                placeholder_op = _placeholder_ops[type(op)]
                if placeholder_op.properties is not op.properties:
                    placeholder_op = _placeholder_ops[type(op)] = op.create([], (), op.properties, {})
                for value in results:
                    value.op = placeholder_op
            if op.regions:
                for block in op.get_materialized_blocks():
                    ops += block.ops
                    block.drop_back_references()
                for region in op.regions:
                    region.op = None

    def clone(self, mapping: dict[Value, Value] | None = None) -> Self:
        """Return a detached deep copy. `mapping` remaps operands, and is extended with the cloned values."""
        mapping = {} if mapping is None else mapping
        new_op = self.clone_without_regions(mapping)
        for region, target in zip(self.regions, new_op.regions):
            if target.template_block is None:
                region.clone_into(target, mapping)
        return new_op

    def clone_without_regions(self, mapping: dict[Value, Value]) -> Self:
        """Return a detached copy via `mapping`; regions are empty, except unmaterialized `LazyRegion`s."""
        new_op = self.create(
            [mapping.get(value, value) for value in self.operands],
            self.result_types,
            self.properties,
            dict(self.attributes),
            self.regions
            and [
                LazyRegion(region.template_block) if region.template_block else Region()
                for region in self.regions
            ],
            self.successors,
            self.segments,
            self.location,
        )
        new_op.source_version_class = self.source_version_class
        mapping.update(zip(self.results, new_op.results))
        return new_op

    def __repr__(self) -> str:
        return f"<{self.name} at {self.location}>"

    def __str__(self) -> str:
        # The printer is in a higher layer, so it cannot be imported statically.
        printer = import_module("pyopt.syntax.printer")
        return printer.Printer(local_scope=True).format_nested_op(self)
