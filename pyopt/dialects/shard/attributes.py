"""The type, attributes and property codecs of the shard dialect."""

from collections.abc import Iterable, Sequence
from typing import Self

from pyopt.ir import Attribute, OpaqueAttr, OpaqueType, ParseError, Shape
from pyopt.ir.interning import AsmFormatter
from pyopt.ir.properties import (
    DENSE_I16_ARRAY,
    STATIC_INDICES,
    PropertyCodec,
    format_integer_list,
    make_dialect_enum_codec,
)
from pyopt.syntax import Printer, builds, prints, register_dialect_syntax
from pyopt.syntax.core_rules import parse_integer, strip_trivia

Axes = tuple[int, ...]
"""Grid axes, from the slowest-varying to the fastest-varying."""
SplitAxes = tuple[Axes, ...]

sharding_type = OpaqueType("!shard.sharding")

REDUCTION_KINDS = "sum max min product average bitwise_and bitwise_or bitwise_xor generic"


def format_split_axes(split_axes: Iterable[Axes]) -> str:
    return format_integer_list(map(format_integer_list, split_axes))


class AxesArrayAttr(Attribute):
    """`#shard<axisarray[...]>`: the grid axes of each tensor dimension."""

    __match_args__ = ("axes",)
    axes: SplitAxes

    def __new__(cls, axes: SplitAxes) -> Self:
        return cls.intern(axes)

    def format_asm(self, nested: AsmFormatter) -> str:
        return f"#shard<axisarray{format_split_axes(self.axes or [()])}>"


def _check_axes(axes: Sequence[int]) -> Axes:
    if any(not -(2**15) <= axis < 2**15 for axis in axes):
        raise ParseError(f"expected grid axes that fit in 16 bits, but got {list(axes)}")
    return tuple(axes)


@builds("shard_axes")
def _build_split_axes(*axis_lists: Sequence[int]) -> SplitAxes:
    return tuple(map(_check_axes, axis_lists))


@builds("shard_partial")
def _build_partial(kind: str, axes: Sequence[int]) -> tuple[str, Axes]:
    if kind not in REDUCTION_KINDS.split():
        raise ParseError(
            f"expected the partial reduction kind to be {REDUCTION.description}, but got '{kind}'"
        )
    return kind, _check_axes(axes)


@prints("shard_partial")
def format_partial(printer: Printer | None, kind: str, axes: Axes) -> str:
    return kind + format_integer_list(axes)


@builds("shard_partial_attribute")
def _build_partial_attribute(kind: str) -> Attribute:
    return OpaqueAttr(f"#shard<partial {kind}>")


@builds("GRID_SIZES")
def _parse_grid_shape(text: str) -> Shape:
    sizes = tuple([None if "?" in size else parse_integer(size) for size in strip_trivia(text).split("x")])
    if any(size >> 63 for size in sizes if size):
        raise ParseError(f"expected grid axis sizes less than 2^63, but got {text}")
    return sizes


builds("shard_axes_attribute")(AxesArrayAttr)
register_dialect_syntax("#shard", "shard_attribute")

AXES = DENSE_I16_ARRAY.with_syntax("integer_list", format_integer_list, _check_axes)
SPLIT_AXES: PropertyCodec[SplitAxes] = PropertyCodec(
    "a #shard<axisarray[...]>",
    lambda attribute: attribute.axes if isinstance(attribute, AxesArrayAttr) else None,
    AxesArrayAttr,
)
SPLIT_AXES = SPLIT_AXES.with_syntax("shard_axes", lambda axes, _: format_split_axes(axes or [()]))
GRID_SHAPE = STATIC_INDICES.with_syntax(
    "grid_shape", lambda shape, _: "x".join(["?" if size is None else str(size) for size in shape]), tuple
)
REDUCTION = make_dialect_enum_codec("#shard<partial ", REDUCTION_KINDS)
REDUCTION.to_syntax = lambda kind, _: f" {kind}"  # mlir-opt prints two spaces before it.
