"""DMA transfers with affine indices. As in MLIR, their maps are attributes and not properties."""

from collections.abc import Sequence

from pyopt.dialects.affine.applied_maps import print_map_of_ssa_ids
from pyopt.dialects.affine.memory import check_subscripts
from pyopt.dialects.memref.transfers import DmaAccess, DmaStartLike, build_dma_fields, split_dma_access
from pyopt.ir import AffineMap, Op, Operands, Type, Value, index
from pyopt.ir.core import Effect
from pyopt.syntax import Fields, Printer, builds, prints

_ROLES = {"src_map": "source", "dst_map": "destination", "tag_map": "tag"}
_ParsedAccess = tuple[AffineMap, list[str]]


class AffineDmaOp(Op):
    """Base class of ops whose operands are a memref and map operands for each of `map_keys`, then sizes."""

    map_keys: Sequence[str] = ()

    @property
    def maps(self) -> list[AffineMap]:
        affine_maps = []
        for key in self.map_keys:
            if not isinstance(affine_map := self.attributes.get(key), AffineMap):
                raise self.error(f"expected '{key}' to be an affine map, but got {affine_map}")
            affine_maps.append(affine_map)
        return affine_maps

    def split_operands(self) -> tuple[list[DmaAccess], Sequence[Value]]:
        """Return the access for each map, and the remaining operands."""
        accesses, start_index = [], 0
        for key, affine_map in zip(self.map_keys, self.maps):
            operand_count = affine_map.dim_count + affine_map.symbol_count
            accesses.append(split_dma_access(self, start_index, _ROLES[key], operand_count))
            start_index += 1 + operand_count
        return accesses, self.operands[start_index:]

    def verify(self) -> None:
        for affine_map, access in zip(self.maps, self.split_operands()[0]):
            check_subscripts(self, affine_map, *access)


class AffineDmaStartOp(AffineDmaOp, DmaStartLike, name="affine.dma_start"):
    """Start copying consecutive or strided elements between two memrefs."""

    map_keys = tuple(_ROLES)
    format = "custom<affine_dma_start>"

    def verify(self) -> None:
        AffineDmaOp.verify(self)
        DmaStartLike.verify(self)


class AffineDmaWaitOp(AffineDmaOp, name="affine.dma_wait"):
    """Wait for the DMA transfer that is associated with an element of the tag."""

    map_keys = ("tag_map",)
    values = Operands()
    format = "custom<affine_dma_wait>"

    def get_effects(self) -> Sequence[Effect]:
        return [("read", self.operands[0]), ("write", self.operands[0])]

    def verify(self) -> None:
        super().verify()
        self.expect_types([value.type for value in self.split_operands()[1]], [index], "element count")


@builds("affine_dma_access")
def _parse_access(name: str, subscripts: _ParsedAccess) -> _ParsedAccess:
    return subscripts[0], [name, *subscripts[1]]


@builds("affine_dma_start")
def _parse_start(
    source: _ParsedAccess, target: _ParsedAccess, tag: _ParsedAccess, sizes: list[str], *types: Type
) -> Fields:
    accesses = source, target, tag
    operand_groups = [(memref_type, names) for memref_type, (_, names) in zip(types, accesses)]
    access_maps = {key: affine_map for key, (affine_map, _) in zip(_ROLES, accesses)}
    return build_dma_fields([*operand_groups, (index, sizes)], access_maps)


@builds("affine_dma_wait")
def _parse_wait(tag: _ParsedAccess, count: str, tag_type: Type) -> Fields:
    return build_dma_fields([(tag_type, [*tag[1], count])], {"tag_map": tag[0]})


@prints("affine_dma_start", "affine_dma_wait")
def _print_dma(printer: Printer, op: AffineDmaOp) -> str:
    accesses, sizes = op.split_operands()
    access_texts = [
        f"{printer.format_value(memref)}[{', '.join(print_map_of_ssa_ids(printer, affine_map, indices))}]"
        for affine_map, (memref, indices) in zip(op.maps, accesses)
    ]
    types_text = printer.format_value_types([access.memref for access in accesses])
    return f"{', '.join(access_texts)}, {printer.format_values(sizes)} : {types_text}"
