"""Prefetches and DMA transfers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pyopt.dialects.shaped import check_index_count
from pyopt.ir import MemRefType, Op, Operand, Operands, ParseError, Property, Type, Value, index
from pyopt.ir.constraints import RANKED_MEMREF
from pyopt.ir.core import Effect
from pyopt.ir.properties import BOOL, I32
from pyopt.syntax import Fields, Printer, builds, prints

PREFETCH_FORMAT = (
    "`,` custom<memref_prefetch_hints>($is_write, $locality_hint, $is_data_cache) attr-dict `:` type($memref)"
)


class PrefetchLike(Op):
    """Base class of prefetches. They declare a write so that they are not erased as dead."""

    memref = Operand(RANKED_MEMREF, access=("read", "write"))
    indices = Operands(index)
    is_write = Property(BOOL, key="isWrite")
    locality_hint = Property(I32.with_predicate("from 0 to 3", range(4).__contains__), key="localityHint")
    is_data_cache = Property(BOOL, key="isDataCache")


@builds("memref_prefetch_hints")
def _parse_prefetch_hints(access: str, locality: int, cache: str) -> tuple[bool, int, bool]:
    if access not in ("read", "write"):
        raise ParseError(f"expected the access to be 'read' or 'write', but got '{access}'")
    if cache not in ("data", "instr"):
        raise ParseError(f"expected the cache to be 'data' or 'instr', but got '{cache}'")
    return access == "write", locality, cache == "data"


@prints("memref_prefetch_hints")
def _print_prefetch_hints(printer: Printer, is_write: bool, locality: int, is_data_cache: bool) -> str:
    return f"{'write' if is_write else 'read'}, locality<{locality}>, {'data' if is_data_cache else 'instr'}"


class PrefetchOp(PrefetchLike, name="memref.prefetch"):
    """Hint that the element of `memref` at `indices` will be accessed."""

    format = f"$memref `[` $indices `]` {PREFETCH_FORMAT}"

    def verify(self) -> None:
        check_index_count(self, self.indices, self.memref)


class DmaAccess(NamedTuple):
    """A memref operand of a DMA op and the index operands that follow it."""

    memref: Value
    indices: Sequence[Value]


def split_dma_access(op: Op, start: int, role: str, index_count: int | None = None) -> DmaAccess:
    """Return the memref at operand `start` of `op` with its `index_count` indices, by default its rank."""
    memref_type = op.operands[start].type if start < len(op.operands) else None
    if not isinstance(memref_type, MemRefType):
        raise op.error(f"expected the {role} to be a ranked memref, but got {memref_type or 'no operand'}")
    index_count = memref_type.rank if index_count is None else index_count
    indices = op.operands[start + 1 : start + 1 + index_count]
    op.expect_types([value.type for value in indices], [index] * index_count, f"{role} subscript")
    return DmaAccess(op.operands[start], indices)


class DmaStartLike(Op):
    """Base class of ops that start a DMA transfer."""

    values = Operands()

    def split_operands(self) -> tuple[list[DmaAccess], Sequence[Value]]:
        """Return the source, destination and tag, and the element count with the two optional strides."""
        raise NotImplementedError

    def get_effects(self) -> Sequence[Effect]:
        source, target, tag = (access.memref for access in self.split_operands()[0])
        return [("read", source), ("write", target), ("read", tag), ("write", tag)]

    def verify(self) -> None:
        sizes = self.split_operands()[1]
        if len(sizes) not in (1, 3):
            raise self.error(f"expected an element count and 0 or 2 strides, but got {len(sizes)} operands")
        self.expect_types([value.type for value in sizes], [index] * len(sizes), "size")


class DmaStartOp(DmaStartLike, name="memref.dma_start"):
    """Start copying consecutive or strided elements between two memrefs."""

    format = "custom<memref_dma_start>"

    def split_operands(self) -> tuple[list[DmaAccess], Sequence[Value]]:
        source = split_dma_access(self, 0, "source")
        target = split_dma_access(self, 1 + len(source.indices), "destination")
        count_index = 2 + len(source.indices) + len(target.indices)
        tag = split_dma_access(self, count_index + 1, "tag")
        strides = self.operands[count_index + 2 + len(tag.indices) :]
        return [source, target, tag], [self.operands[count_index], *strides]


def build_dma_fields(groups: Sequence[tuple[Type, Sequence[str]]], attributes: Any) -> Fields:
    """Return the fields for `groups`: each has the type of its first operand, and the operand names."""
    return {
        "operands": [name for _, names in groups for name in names],
        "type(operands)": [
            operand_type
            for first_type, names in groups
            for operand_type in (first_type, *[index] * (len(names) - 1))
        ],
        "attributes": attributes,
    }


@builds("memref_dma_access")
def _parse_dma_access(name: str, indices: list[str] | None) -> list[str]:
    return [name, *(indices or ())]


@builds("memref_dma_start")
def _parse_dma_start(
    source: list[str],
    target: list[str],
    count: str,
    tag: list[str],
    strides: list[str] | None,
    attributes: Any,
    *types: Type,
) -> Fields:
    return build_dma_fields(
        list(zip(types, [source, [*target, count], [*tag, *(strides or ())]])), attributes
    )


@prints("memref_dma_start")
def _print_dma_start(printer: Printer, op: DmaStartOp) -> str:
    accesses, sizes = op.split_operands()
    source, target, tag = (
        f"{printer.format_value(memref)}[{printer.format_values(indices)}]" for memref, indices in accesses
    )
    count, *strides = map(printer.format_value, sizes)
    types = printer.format_value_types([access.memref for access in accesses])
    return f"{', '.join([source, target, count, tag, *strides])}{printer.format_attr_dict(op, ())} : {types}"


class DmaWaitOp(Op, name="memref.dma_wait"):
    """Wait for the DMA transfer that is associated with an element of `tag`."""

    tag = Operand(RANKED_MEMREF, access=("read", "write"))
    indices = Operands(index)
    element_count = Operand(index)
    format = "$tag `[` $indices `]` `,` $element_count attr-dict `:` type($tag)"

    def verify(self) -> None:
        check_index_count(self, self.indices, self.tag)
