"""IREE's code generation attributes as of March 2022, which configure the tiling of a dispatch."""

from collections.abc import Iterable
from typing import Self

from pyopt.ir import Attribute, ParseError
from pyopt.ir.interning import AsmFormatter
from pyopt.ir.properties import format_integer_list
from pyopt.syntax import builds, register_dialect_syntax

_OPTIONAL_PARAMETERS = ("tile_interchange", "native_vector_size")


class LoweringConfigAttr(Attribute):
    """Tile sizes per tiling level and loop. Level 0 of `tile_sizes` is the workgroup level."""

    __match_args__ = ("tile_sizes", "others")
    alias_prefix = "config"
    tile_sizes: tuple[tuple[int, ...], ...]
    others: tuple[tuple[str, Attribute], ...]

    def __new__(cls, tile_sizes: Iterable[Iterable[int]], *others: tuple[str, Attribute]) -> Self:
        for name, _ in others:
            if name not in _OPTIONAL_PARAMETERS:
                raise ParseError(
                    f"expected the lowering_config parameter {' or '.join(_OPTIONAL_PARAMETERS)}, "
                    f"but got '{name}'"
                )
        return cls.intern(tuple(map(tuple, tile_sizes)), tuple(map(tuple, others)))

    def format_asm(self, nested: AsmFormatter) -> str:
        levels_text = format_integer_list(map(format_integer_list, self.tile_sizes))
        extra_text = "".join([f", {name} = {nested(values)}" for name, values in self.others])
        return f"#iree_codegen.lowering_config<tile_sizes = {levels_text}{extra_text}>"


class TranslationInfoAttr(Attribute):
    """The lowering `pipeline`, and in `workload_per_wg` the tile sizes along x, y and z."""

    __match_args__ = ("pipeline", "workload_per_wg")
    alias_prefix = "translation"
    pipeline: str
    workload_per_wg: tuple[int, ...]

    def __new__(cls, pipeline: str, workload_per_wg: Iterable[int] | None = None) -> Self:
        return cls.intern(pipeline, tuple(workload_per_wg or ()))

    def format_asm(self, nested: AsmFormatter) -> str:
        sizes = (
            f", workload_per_wg = {format_integer_list(self.workload_per_wg)}" if self.workload_per_wg else ""
        )
        return f"#iree_codegen.translation_info<{self.pipeline}{sizes}>"


builds("iree_lowering_config")(LoweringConfigAttr)
builds("iree_translation_info")(TranslationInfoAttr)
register_dialect_syntax("#iree_codegen.lowering_config", "iree_lowering_config")
register_dialect_syntax("#iree_codegen.translation_info", "iree_translation_info")
