"""The fields that declare an op's operands, results, properties, regions and successors.

    class SelectOp(Op, name="demo.select"):
        condition = Operand(i1)
        choices = Operands(like="result")
        result = Result()
        weight = Property(I64, default=1)

Reading a field of an op returns its `Value`, list of values, property value, `Region` or `Block`.
"""

from _thread import RLock
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pyopt.ir.constraints import ANY, Constraint, to_constraint
from pyopt.ir.interning import Type
from pyopt.ir.lazy_dict import LazyDict
from pyopt.ir.properties import STATIC_INDICES, UNIT, PropertyCodec
from pyopt.ir.types import index
lazy from pyopt.ir.blocks import Block, Region
lazy from pyopt.ir.core import Op
lazy from pyopt.ir.values import Value

EffectKind = Literal["read", "write", "allocate", "free"]
REQUIRED: Any = object()
interned_segment_sizes: LazyDict[tuple[int, ...], tuple[int, ...]] = LazyDict(lambda segments: segments)
_layout_lock = RLock()


@LazyDict
def _segment_slices(sizes: tuple[int, ...]) -> list[slice]:
    return [slice(end_index - size, end_index) for size, end_index in zip(sizes, accumulate(sizes))]


if TYPE_CHECKING:
    from typing import Protocol

    class _HasGetter[T](Protocol):
        def make_getter(self) -> Callable[[Op], T]: ...


class Field:
    """`OpDeclaration` replaces a field in its op class with a `property`, whose call Python inlines."""

    name = ""
    index = 0
    """The index among the op's fields of the same category (operands, results and so on)."""
    is_variadic: ClassVar[bool] = False
    is_optional: ClassVar[bool] = False

    def make_getter(self) -> Callable[[Op], Any]:
        """Return the function that reads this field of an op."""
        raise NotImplementedError

    def copy_with_name(self, name: str) -> Self:
        """Return the copy for one op class. Indices differ between the classes that inherit a field."""
        field = object.__new__(type(self))
        # Not through `__dict__`, which would make each later read of an attribute slower.
        for attribute_name, value in vars(self).items():
            setattr(field, attribute_name, value)
        field.name = name
        return field

    if TYPE_CHECKING:

        def __get__[T](self: _HasGetter[T], op: Op, owner: object = None) -> T: ...


class ValueField(Field):
    """An operand or result.

    `allowed` constrains its type. `like` names a field whose type it shares, after `via` if that is given.
    `access` lists the op's effects on the memory that the value refers to.
    """

    follows_variadic = False
    is_segmented = False
    span = slice(0)
    """Unless `is_segmented`, the field's slice of the values. Indices after a variadic field are negative."""

    def __init__(
        self,
        allowed: Constraint | Type = ANY,
        *,
        like: str = "",
        via: Callable[[Any], Type] | None = None,
        access: EffectKind | Sequence[EffectKind] = (),
    ) -> None:
        self.constraint = to_constraint(allowed)
        self.fixed_type = allowed if isinstance(allowed, Type) else None
        self.like = like
        self.via = via
        self.access: Sequence[Any] = (access,) if isinstance(access, str) else access

    def get_slice(self, op: Op, value_count: int) -> slice:
        """Return the slice of this field among the `value_count` operands or results of `op`."""
        if self.is_segmented:
            return _segment_slices[op.segments][self.index]
        return slice(*self.span.indices(value_count)[:2])

    def get_values(self, op: Op) -> list[Value]:
        raise NotImplementedError


class OperandField(ValueField):
    def get_values(self, op: Op) -> list[Value]:
        return op.operands[_segment_slices[op.segments][self.index] if self.is_segmented else self.span]

    def flatten(self, argument: Any, properties: dict[str, Any]) -> Sequence[Any]:
        """Return the operands in `argument`, a value for this field. Store static entries in `properties`."""
        return () if argument is None else (argument,)


class Operand(OperandField):
    def make_getter(self) -> Callable[[Op], Value]:
        if self.is_segmented and self.follows_variadic:
            return lambda op: self.get_values(op)[0]
        operand_index = self.span.start
        return lambda op: op.operands[operand_index]


class OptionalOperand(OperandField):
    is_variadic = is_optional = True

    def make_getter(self) -> Callable[[Op], Value | None]:
        return lambda op: values[0] if (values := self.get_values(op)) else None


class Operands(OperandField):
    is_variadic = True

    def make_getter(self) -> Callable[[Op], list[Value]]:
        span, segment_index = self.span, self.index
        if self.is_segmented:
            return lambda op: op.operands[_segment_slices[op.segments][segment_index]]
        return lambda op: op.operands[span]

    def flatten(self, argument: Any, properties: dict[str, Any]) -> Sequence[Any]:
        return argument or ()


class IndexList(OperandField):
    """A list of integers and values, `[0, %i]`. The integers are kept in the property named `static`."""

    is_variadic = True

    def __init__(self, static: str, allowed: Constraint | Type = index, *, default: Any = REQUIRED) -> None:
        super().__init__(allowed)
        self.static = static
        self.default = default

    def make_getter(self) -> Callable[[Op], list[int | Value]]:
        def get_entries(op: Op) -> list[int | Value]:
            entries = op.properties.get(self.static, ())
            if None not in entries:
                return list(entries)
            dynamic_values = iter(self.get_values(op))
            return [next(dynamic_values) if entry is None else entry for entry in entries]

        return get_entries

    def flatten(self, argument: Any, properties: dict[str, Any]) -> Sequence[Any]:
        if argument or self.default is REQUIRED:
            properties[self.static] = tuple(
                [entry if type(entry) is int else None for entry in argument or ()]
            )
        return [entry for entry in argument or () if type(entry) is not int]


class ResultField(ValueField):
    source_operand_index: int | None = None
    """The index of an operand with the same type, if the op has a fixed number of operands."""

    def get_values(self, op: Op) -> list[Value]:
        return op.results[self.span]


class Result(ResultField):
    def make_getter(self) -> Callable[[Op], Value]:
        result_index = self.span.start
        return lambda op: op.results[result_index]


class OptionalResult(ResultField):
    is_variadic = is_optional = True

    def make_getter(self) -> Callable[[Op], Value | None]:
        return lambda op: values[0] if (values := self.get_values(op)) else None


class Results(ResultField):
    is_variadic = True

    def make_getter(self) -> Callable[[Op], list[Value]]:
        span = self.span
        return lambda op: op.results[span]


class PropertyField(Field):
    """An inherent attribute. `key` is its name in MLIR text, if that is not the field's name.

    A value equal to the default is not stored, so equal ops have equal `properties`.
    """

    def __init__(self, codec: PropertyCodec[Any], default: Any, key: str) -> None:
        self.codec = codec
        self.default = default
        self.key = key

    def make_getter(self) -> Callable[[Op], Any]:
        name, default = self.name, self.default
        return lambda op: op.properties.get(name, default)

    def copy_with_name(self, name: str) -> Self:
        field = super().copy_with_name(name)
        field.key = self.key or name
        return field

    def store_value(self, value: Any, properties: dict[str, Any]) -> None:
        if isinstance(value, list):
            value = tuple([tuple(entry) if isinstance(entry, list) else entry for entry in value])
        if value is None or value == self.default:
            properties.pop(self.name, None)
        else:
            properties[self.name] = value


class Property[T](PropertyField):
    def __init__(self, codec: PropertyCodec[T], *, default: T = REQUIRED, key: str = "") -> None:
        super().__init__(codec, default, key)

    def make_getter(self) -> Callable[[Op], T]:
        return super().make_getter()


class OptionalProperty[T](PropertyField):
    is_optional = True

    def __init__(self, codec: PropertyCodec[T], *, key: str = "") -> None:
        super().__init__(codec, None, key)

    def make_getter(self) -> Callable[[Op], T | None]:
        return super().make_getter()


class Flag(PropertyField):
    """A unit attribute, read as a `bool`."""

    is_optional = True

    def __init__(self, *, key: str = "") -> None:
        super().__init__(UNIT, False, key)

    def make_getter(self) -> Callable[[Op], bool]:
        name = self.name
        return lambda op: name in op.properties


class RegionField(Field):
    """`blocks` is "one", "optional" (none or one) or "any".

    `terminator` names the op that must end the block. It may be omitted from the custom form.
    """

    def __init__(self, blocks: Literal["one", "optional", "any"] = "one", *, terminator: str = "") -> None:
        self.blocks = blocks
        self.terminator = terminator


class Body(RegionField):
    def make_getter(self) -> Callable[[Op], Region]:
        region_index = self.index
        return lambda op: op.regions[region_index]


class Bodies(RegionField):
    is_variadic = True

    def make_getter(self) -> Callable[[Op], list[Region]]:
        return lambda op: list(op.regions[self.index :])


class SuccessorField(Field):
    pass


class Successor(SuccessorField):
    def make_getter(self) -> Callable[[Op], Block]:
        successor_index = self.index
        return lambda op: op.successors[successor_index]


class Successors(SuccessorField):
    is_variadic = True

    def make_getter(self) -> Callable[[Op], list[Block]]:
        return lambda op: list(op.successors[self.index :])


@LazyDict
def _initial_getters(name: str) -> property:
    """Return the getter of the field `name` for op classes whose `OpDeclaration` has no layout yet."""
    return property(lambda op: op.declaration.fields[name].make_getter()(op))


class OpDeclaration:
    """The fields of one op class, by category. Inherited fields come first; `field = None` removes one.

    A program uses few of the op classes that it imports, so the attributes are computed on first access.
    """

    fields: dict[str, Field]
    operands: list[OperandField]
    results: list[ResultField]
    properties: list[PropertyField]
    regions: list[RegionField]
    successors: list[SuccessorField]

    def __init__(self, owner: type, inherited: Sequence[OpDeclaration]) -> None:
        self._owner = owner
        self._has_layout = False
        members: dict[str, Any] = {}
        for declaration in reversed(inherited):
            members |= declaration._declared_fields
        for name, member in vars(owner).items():
            if name in members or isinstance(member, Field):
                members[name] = member
        for field in list(members.values()):
            if isinstance(field, IndexList) and field.static not in members:
                members[field.static] = Property(STATIC_INDICES, default=field.default)
        self._declared_fields: dict[str, Field] = {}
        for name, member in members.items():
            if isinstance(member, Field):
                self._declared_fields[name] = member
                setattr(owner, name, _initial_getters[name])

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            with _layout_lock:
                if not self._has_layout:
                    self._compute_layout()
                    self._has_layout = True
            return object.__getattribute__(self, name)

    def _compute_layout(self) -> None:
        """Set the public attributes, and replace the initial getters of the op class."""
        fields = {name: field.copy_with_name(name) for name, field in self._declared_fields.items()}
        operands, results = _select_fields(fields, OperandField), _select_fields(fields, ResultField)
        properties = _select_fields(fields, PropertyField)
        regions, successors = _select_fields(fields, RegionField), _select_fields(fields, SuccessorField)
        variadic_count = sum([field.is_variadic for field in operands])
        _assign_layout(operands, variadic_count > 1)
        _assign_layout(results, False)
        for result in results:
            result.source_operand_index = None if variadic_count else _find_type_source(result, operands)
        # Another thread may read an attribute as soon as it is set, so the fields are complete by now.
        self.fields, self.operands, self.results = fields, operands, results
        self.properties, self.regions, self.successors = properties, regions, successors
        self.has_segments = variadic_count > 1
        self.fixed_operand_count = None if variadic_count else len(operands)
        self.accessed_fields = [field for field in (*operands, *results) if field.access]
        self.property_by_name = {field.name: field for field in properties}
        self.property_by_key = {field.key: field for field in properties}
        self.required = [field for field in properties if field.default is REQUIRED]
        for name, field in fields.items():
            setattr(self._owner, name, property(field.make_getter()))

    def is_unchanged_by(self, subclass: type) -> bool:
        """Return whether `subclass` adds, replaces and removes no field, so it can share this declaration."""
        for name, member in vars(subclass).items():
            if name in self._declared_fields or isinstance(member, Field):
                return False
        return True

    def flatten_operands(
        self, positional: Sequence[Any], keywords: dict[str, Any], properties: dict[str, Any]
    ) -> tuple[list[Value], tuple[int, ...]]:
        """Return the operands and segment sizes of a new op. Store static entries in `properties`."""
        assert len(positional) <= len(self.operands), f"too many operands: {positional}"
        operands: list[Value] = []
        segments = []
        for field in self.operands:
            argument = positional[field.index] if field.index < len(positional) else keywords.get(field.name)
            values = field.flatten(argument, properties)
            operands += values
            segments.append(len(values))
        return operands, interned_segment_sizes[tuple(segments)] if self.has_segments else ()

    def flatten_regions(self, keywords: dict[str, Any]) -> list[Region]:
        """Return the regions of a new op. An omitted region is empty."""
        regions: list[Region] = []
        for field in self.regions:
            argument = keywords.get(field.name)
            regions += (argument or ()) if field.is_variadic else [argument or Region()]
        return regions

    def flatten_successors(self, keywords: dict[str, Any]) -> list[Block]:
        successors: list[Block] = []
        for field in self.successors:
            successors += keywords[field.name] if field.is_variadic else [keywords[field.name]]
        return successors

    def infer_field_type(
        self, field: ValueField, get_field_type: Callable[[str], Type | None]
    ) -> Type | None:
        """Return the type that `field` must have, or `None`. `get_field_type` looks up the other fields."""
        if field.fixed_type is not None:
            return field.fixed_type
        if field.like and (field_type := get_field_type(field.like)) is not None:
            like_field = self.fields[field.like]
            assert isinstance(like_field, ValueField)
            if field.via is None:
                return field_type
            return field.via(field_type) if like_field.constraint.accepts(field_type) else None
        for other_field in (*self.operands, *self.results):
            has_same_type = (
                other_field.like
                and other_field.like in (field.name, field.like)
                and not (other_field.via or field.via)
            )
            if has_same_type and (field_type := get_field_type(other_field.name)) is not None:
                return field_type
        return None


def _select_fields[F: Field](fields: dict[str, Field], category: type[F]) -> list[F]:
    """Return the `fields` of the class `category`, after setting their `index`."""
    selected_fields = [field for field in fields.values() if isinstance(field, category)]
    for field_index, field in enumerate(selected_fields):
        field.index = field_index
    return selected_fields


def _find_type_source(result: ResultField, operands: list[OperandField]) -> int | None:
    """Return the index of the first of `operands` that is declared to have the type of `result`, if any."""
    for operand in operands if result.via is None and result.fixed_type is None else ():
        if operand.name == result.like or (
            not result.like and (operand.like, operand.via) == (result.name, None)
        ):
            return operand.index
    return None


def _assign_layout(fields: Sequence[ValueField], is_segmented: bool) -> None:
    follows_variadic = False
    for field in fields:
        offset_from_end = field.index - len(fields)
        start_index = offset_from_end if follows_variadic and not field.is_variadic else field.index
        end_index = (
            (offset_from_end + 1 or None) if follows_variadic or field.is_variadic else field.index + 1
        )
        field.span = slice(start_index, end_index)
        field.follows_variadic = follows_variadic
        field.is_segmented = is_segmented
        follows_variadic |= field.is_variadic
