"""IREE's hal dialect as of March 2022: executables whose functions access operands by binding number."""

from collections.abc import Sequence
from typing import Self

from pyopt.dialects.flow import AXES, GridQueryOp, check_count_region
from pyopt.dialects.iree_tensor_ext import DISPATCH_TENSOR, check_dims
from pyopt.ir import (
    ArrayAttr,
    Attribute,
    Body,
    DictionaryAttr,
    Op,
    Operands,
    OptionalOperand,
    OptionalProperty,
    ParseError,
    Property,
    Result,
    StringAttr,
    index,
)
from pyopt.ir.constraints import FLOAT, INTEGER_OR_INDEX
from pyopt.ir.interning import AsmFormatter
from pyopt.ir.properties import INDEX, STRING, SYMBOL_NAME, make_attribute_codec, make_integer_enum_codec
from pyopt.ir.traits import AFFINE_SCOPE, ISOLATED, NO_TERMINATOR, PURE, SYMBOL, SYMBOL_TABLE, TERMINATOR
from pyopt.ir.types import i32
from pyopt.syntax import Printer, builds, prints, register_dialect_syntax

_DESCRIPTORS = {
    "uniform_buffer": 6,
    "storage_buffer": 7,
    "uniform_buffer_dynamic": 8,
    "storage_buffer_dynamic": 9,
}
_NON_NEGATIVE_INDEX = INDEX.with_predicate("a non-negative index", lambda number: number >= 0)


class TargetAttr(Attribute):
    __match_args__ = ("backend", "format", "configuration")
    alias_prefix = "executable_target"
    backend: str
    format: str
    configuration: DictionaryAttr | None

    def __new__(
        cls, backend: str, format_name: str, configuration: dict[str, Attribute] | None = None
    ) -> Self:
        return cls.intern(backend, format_name, DictionaryAttr(configuration) if configuration else None)

    def format_asm(self, nested: AsmFormatter) -> str:
        parameters = [StringAttr(self.backend), StringAttr(self.format), self.configuration]
        return f"#hal.executable.target<{', '.join([nested(p) for p in parameters if p is not None])}>"


class BindingAttr(Attribute):
    __match_args__ = ("ordinal", "descriptor")
    ordinal: int
    descriptor: str

    def __new__(cls, ordinal: int, descriptor: str) -> Self:
        if descriptor not in _DESCRIPTORS:
            raise ParseError(f"expected a descriptor type in {list(_DESCRIPTORS)}, but got '{descriptor}'")
        return cls.intern(ordinal, descriptor)

    def format_asm(self, nested: AsmFormatter) -> str:
        return f"#hal.descriptor_set.binding<{self.ordinal}, {self.descriptor}>"


def _check_array_elements(array: Attribute, kind: type[Attribute], name: str) -> Attribute:
    if not isinstance(array, ArrayAttr) or not all(isinstance(element, kind) for element in array.elements):
        raise ParseError(f"expected an array of {name} attributes, but got {array}")
    return array


class SetLayoutAttr(Attribute):
    __match_args__ = ("ordinal", "bindings")
    ordinal: int
    bindings: ArrayAttr

    def __new__(cls, ordinal: int, bindings: Attribute) -> Self:
        return cls.intern(
            ordinal, _check_array_elements(bindings, BindingAttr, "#hal.descriptor_set.binding")
        )

    def format_asm(self, nested: AsmFormatter) -> str:
        return f"#hal.descriptor_set.layout<{self.ordinal}, bindings = {nested(self.bindings)}>"


class LayoutAttr(Attribute):
    __match_args__ = ("push_constants", "sets")
    alias_prefix = "executable_layout"
    push_constants: int
    sets: ArrayAttr

    def __new__(cls, push_constants: int, sets: Attribute) -> Self:
        return cls.intern(
            push_constants, _check_array_elements(sets, SetLayoutAttr, "#hal.descriptor_set.layout")
        )

    def format_asm(self, nested: AsmFormatter) -> str:
        return f"#hal.executable.layout<push_constants = {self.push_constants}, sets = {nested(self.sets)}>"


_HEAD = "custom<hal_visibility>($sym_visibility) $sym_name"


class _SymbolOp(Op):
    sym_name = Property(SYMBOL_NAME)
    sym_visibility = OptionalProperty(STRING)


class ExecutableOp(_SymbolOp, name="hal.executable"):
    """A container of the target-specific variants of a dispatch."""

    traits = ISOLATED | SYMBOL | SYMBOL_TABLE | NO_TERMINATOR
    body = Body()
    format = f"{_HEAD} attr-dict-with-keyword $body"


class VariantOp(_SymbolOp, name="hal.executable.variant"):
    """The code and the entry points of an executable for one target."""

    traits = ExecutableOp.traits
    allowed_parents = ("hal.executable",)
    target = Property(make_attribute_codec("a #hal.executable.target", TargetAttr))
    body = Body()
    format = f"{_HEAD} `,` `target` `=` $target attr-dict-with-keyword $body"


class EntryPointOp(_SymbolOp, name="hal.executable.entry_point"):
    """Export a function of the variant's module. `count` computes the grid size from the workload."""

    traits = ISOLATED | SYMBOL | AFFINE_SCOPE
    allowed_parents = ("hal.executable.variant",)
    ordinal = OptionalProperty(_NON_NEGATIVE_INDEX)
    layout = Property(make_attribute_codec("a #hal.executable.layout", LayoutAttr))
    count = Body("optional", terminator="hal.return")
    format = f"{_HEAD} (`ordinal` `(` $ordinal^ `)`)? `layout` `(` $layout `)` attr-dict ($count^)?"

    def verify_regions(self) -> None:
        check_count_region(self, self.count, [index] * len(AXES))


class ReturnOp(Op, name="hal.return"):
    """Return the workgroup counts from the `count` region of an entry point."""

    traits = PURE | TERMINATOR
    allowed_parents = ("hal.executable.entry_point",)
    values = Operands()
    format = "($values^ `:` type($values))? attr-dict"


class ConstantLoadOp(Op, name="hal.interface.constant.load"):
    """Load a push constant."""

    traits = PURE
    position = Property(_NON_NEGATIVE_INDEX, key="index")
    result = Result(INTEGER_OR_INDEX | FLOAT)
    format = "`[` $position `]` attr-dict `:` type($result)"


class SubspanOp(Op, name="hal.interface.binding.subspan"):
    """Access the buffer of a descriptor set binding, starting at `byte_offset`."""

    traits = PURE
    byte_offset = OptionalOperand(index)
    dims = Operands(index)
    set_number = Property(_NON_NEGATIVE_INDEX, key="set")
    binding = Property(_NON_NEGATIVE_INDEX)
    descriptor = Property(make_integer_enum_codec(_DESCRIPTORS, i32), key="type")
    alignment = OptionalProperty(_NON_NEGATIVE_INDEX)
    result = Result(DISPATCH_TENSOR)
    format = (
        "`set` `(` $set_number `)` `binding` `(` $binding `)` `type` `(` $descriptor `)`"
        " (`offset` `(` $byte_offset^ `)`)? (`alignment` `(` $alignment^ `)`)?"
        " attr-dict `:` type($result) `` custom<iree_dims>($dims)"
    )

    def verify(self) -> None:
        check_dims(self, self.dims, self.result_types)


class WorkgroupIdOp(GridQueryOp, name="hal.interface.workgroup.id"):
    """Return the index of the current workgroup along one axis."""


class WorkgroupCountOp(GridQueryOp, name="hal.interface.workgroup.count"):
    """Return the number of workgroups along one axis."""


class WorkgroupSizeOp(GridQueryOp, name="hal.interface.workgroup.size"):
    """Return the workgroup size along one axis."""


@builds("hal_visibility")
def _parse_visibility(keywords: Sequence[str] | None) -> str | None:
    return keywords[0] if keywords and keywords[0] != "public" else None


@prints("hal_visibility")
def _print_visibility(printer: Printer, visibility: str | None) -> str:
    return visibility or "public"


for _name, _rule, _kind in (
    ("executable.target", "hal_target", TargetAttr),
    ("executable.layout", "hal_layout", LayoutAttr),
    ("descriptor_set.layout", "hal_set_layout", SetLayoutAttr),
    ("descriptor_set.binding", "hal_binding", BindingAttr),
):
    builds(_rule)(_kind)
    register_dialect_syntax(f"#hal.{_name}", _rule)
