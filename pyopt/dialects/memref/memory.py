"""Ops that allocate, free, read and write memory."""

from collections.abc import Sequence
from typing import Self

from pyopt.dialects.shaped import (
    ALIGNMENT,
    DimLike,
    RankLike,
    check_dynamic_sizes,
    check_index_count,
    check_same_element_type,
    check_same_shape_and_elements,
    constrain_nonzero_rank,
    constrain_rank,
    get_dynamic_sizes,
    get_mixed_values,
    get_static_sizes,
)
from pyopt.ir import (
    AffineMap,
    Attribute,
    Body,
    IntOrValue,
    MemRefType,
    Op,
    Operand,
    Operands,
    OptionalOperand,
    OptionalProperty,
    Property,
    Result,
    Results,
    StridedLayout,
    Type,
    get_element_type_or_self,
    get_shape,
    index,
)
from pyopt.ir.constraints import MEMREF, RANKED_MEMREF
from pyopt.ir.field_checks import cache_by_signature
from pyopt.ir.properties import BOOL
from pyopt.ir.traits import ALLOCATION_SCOPE, PURE, RECURSIVE_EFFECTS, TERMINATOR
from pyopt.syntax import Printer, prints
lazy from pyopt.dialects.memref.views import check_identity_layouts, check_same_memory_space


def _get_symbol_count(layout: Attribute | None) -> int:
    if isinstance(layout, StridedLayout):
        return (*layout.strides, layout.offset).count(None)
    return layout.symbol_count if isinstance(layout, AffineMap) else 0


class AllocLike(Op):
    dynamic_sizes = Operands(index)
    symbol_operands = Operands(index)
    alignment = OptionalProperty(ALIGNMENT)
    result = Result(RANKED_MEMREF, access="allocate")
    format = "`(` $dynamic_sizes `)` (`` `[` $symbol_operands^ `]`)? attr-dict `:` type($result)"

    @classmethod
    def build(
        cls,
        sizes: Sequence[IntOrValue],
        element_type: Type,
        memory_space: Attribute | None = None,
        alignment: int | None = None,
    ) -> Self:
        result_type = MemRefType(get_static_sizes(sizes), element_type, None, memory_space)
        return cls(get_dynamic_sizes(sizes), result=result_type, alignment=alignment)

    @property
    def sizes(self) -> list[IntOrValue]:
        return get_mixed_values(get_shape(self.result.type), self.dynamic_sizes)

    @cache_by_signature
    def verify(self) -> None:
        result_type = self.result.type_as(MemRefType)
        check_dynamic_sizes(self, self.dynamic_sizes, result_type)
        self.expect_count(self.symbol_operands, _get_symbol_count(result_type.layout), "symbol operand")


class AllocOp(AllocLike, name="memref.alloc"):
    """Allocate a memref on the heap."""

    result_name = "alloc"


class AllocaOp(AllocLike, name="memref.alloca"):
    """Allocate a memref on the stack, until the end of the enclosing allocation scope."""

    result_name = "alloca"

    def verify(self) -> None:
        if not any(op.traits & ALLOCATION_SCOPE for op in self.iter_ancestors()):
            raise self.error(
                "expected an ancestor op that is an automatic allocation scope, such as a function"
            )
        super().verify()


class ReallocOp(Op, name="memref.realloc"):
    """Resize the 1-D memref `source`, preserving its contents."""

    source = Operand(constrain_rank(RANKED_MEMREF, 1), access="free")
    dynamic_result_size = OptionalOperand(index)
    alignment = OptionalProperty(ALIGNMENT)
    result = Result(constrain_rank(RANKED_MEMREF, 1), access="allocate")
    format = "$source (`(` $dynamic_result_size^ `)`)? attr-dict `:` type($source) `to` type($result)"

    def verify(self) -> None:
        check_identity_layouts(self, self.source, self.result)
        check_same_memory_space(self, self.source.type, self.result.type)
        check_same_element_type(self, self.source.type, self.result.type)
        check_dynamic_sizes(self, self.operands[1:], self.result.type)


class DeallocOp(Op, name="memref.dealloc"):
    """Free a memref that was allocated on the heap."""

    memref = Operand(MEMREF, access="free")
    format = "$memref attr-dict `:` type($memref)"


class AllocaScopeOp(Op, name="memref.alloca_scope"):
    """Run `body` and free its stack allocations on exit."""

    traits = ALLOCATION_SCOPE | RECURSIVE_EFFECTS
    outputs = Results()
    body = Body(terminator="memref.alloca_scope.return")
    format = "` ` (` ` `->` custom<memref_scope_results>(type($outputs))^)? $body attr-dict"

    def verify_regions(self) -> None:
        self.expect_count(self.body.entry.arguments, 0, "block argument")
        self.expect_types(self.body.entry.terminator.operand_types, self.result_types, "returned value")


@prints("memref_scope_results")
def _print_scope_results(printer: Printer, result_types: Sequence[Type]) -> str:
    return f"({printer.format_types(result_types)})"


class AllocaScopeReturnOp(Op, name="memref.alloca_scope.return"):
    """Yield `values` as the results of `memref.alloca_scope`."""

    traits = PURE | TERMINATOR
    allowed_parents = ("memref.alloca_scope",)
    values = Operands()
    format = "attr-dict ($values^ `:` type($values))?"


class LoadOp(Op, name="memref.load"):
    """Load the element of `memref` at `indices`."""

    memref = Operand(RANKED_MEMREF, access="read")
    indices = Operands(index)
    nontemporal = Property(BOOL, default=False)
    alignment = OptionalProperty(ALIGNMENT)
    result = Result(like="memref", via=get_element_type_or_self)
    format = "$memref `[` $indices `]` attr-dict `:` type($memref)"

    def verify(self) -> None:
        check_index_count(self, self.indices, self.memref)


class StoreOp(Op, name="memref.store"):
    """Store a value into `memref` at `indices`."""

    value = Operand(like="memref", via=get_element_type_or_self)
    memref = Operand(RANKED_MEMREF, access="write")
    indices = Operands(index)
    nontemporal = Property(BOOL, default=False)
    alignment = OptionalProperty(ALIGNMENT)
    format = "$value `,` $memref `[` $indices `]` attr-dict `:` type($memref)"

    def verify(self) -> None:
        check_index_count(self, self.indices, self.memref)


class CopyOp(Op, name="memref.copy"):
    """Copy the elements of `source` to `target`."""

    source = Operand(MEMREF, access="read")
    target = Operand(MEMREF, access="write")
    format = "$source `,` $target attr-dict `:` type($source) `to` type($target)"

    @cache_by_signature
    def verify(self) -> None:
        check_same_shape_and_elements(self, self.source.type, self.target.type)


class DimOp(DimLike, name="memref.dim"):
    """Return the size of dimension `index` of `source`."""

    source = Operand(constrain_nonzero_rank(MEMREF))


class RankOp(RankLike, name="memref.rank"):
    """Return the rank of a memref."""

    source = Operand(MEMREF)
