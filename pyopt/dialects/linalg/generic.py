"""`linalg.generic`: the structured op with explicit indexing maps, iterator types and body."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Self

from pyopt.dialects.indexing_utils import make_iterator_types_codec
from pyopt.dialects.linalg.structured import (
    MAPS,
    Maps,
    StructuredOp,
    YieldOp,
    get_payload_type,
)
from pyopt.dialects.linalg.syntax import Attributes, TypedNames, build_operand_fields, print_operands
from pyopt.ir import (
    AffineMap,
    ArrayAttr,
    Attribute,
    Block,
    DictionaryAttr,
    OptionalProperty,
    ParseError,
    Property,
    Region,
    StringAttr,
    Type,
    Value,
)
from pyopt.ir.fields import interned_segment_sizes
from pyopt.ir.properties import STRING
from pyopt.rewrite import Rewriter
from pyopt.syntax import Fields, Printer, RegionText, builds, prints

BodyBuilder = Callable[[Rewriter, list[Value]], Sequence[Value]]
"""A callback that takes a rewriter and the block arguments of a new body, and returns the values to yield."""


def build_body(operands: Sequence[Value], fill: BodyBuilder) -> Region:
    """Return a body region for `operands` that yields the values that the callback `fill` returns."""
    block = Block([get_payload_type(value.type) for value in operands])
    region = Region(block)
    body_rewriter = Rewriter().at_end(block)
    body_rewriter.insert(YieldOp(list(fill(body_rewriter, block.arguments))))
    return region


class GenericOp(StructuredOp, name="linalg.generic"):
    """A structured op that is defined by `indexing_maps`, `iterator_types` and `body`."""

    indexing_maps = Property(MAPS)
    iterator_types = Property(make_iterator_types_codec("#linalg.iterator_type<"))
    doc = OptionalProperty(STRING)
    library_call = OptionalProperty(STRING)
    format = "custom<linalg_generic>"

    @classmethod
    def build(
        cls,
        inputs: Sequence[Value],
        inits: Sequence[Value],
        maps: Sequence[AffineMap],
        iterators: Sequence[str],
        body: Region | BodyBuilder,
    ) -> Self:
        region = body if isinstance(body, Region) else build_body([*inputs, *inits], body)
        return cls(inputs, inits, indexing_maps=tuple(maps), iterator_types=tuple(iterators), body=region)

    def set_indexed_operands(self, operands: Sequence[Value], input_count: int, maps: Maps) -> None:
        """Set all `operands`, of which the first `input_count` are inputs, and their indexing `maps`.

        This drops `doc` and `library_call`, which describe the previous operands.
        """
        self.set_operands(operands)
        self.segments = interned_segment_sizes[input_count, len(operands) - input_count]
        self.properties = _get_properties(maps, self.iterator_types)

    def get_asm_argument_names(self, region: Region) -> Sequence[str]:
        return ["in"] * self.segments[0] + ["out"] * self.segments[1]


@lru_cache(maxsize=1024)
def _get_properties(indexing_maps: Maps, iterator_types: tuple[str, ...]) -> Mapping[str, object]:
    return {"indexing_maps": indexing_maps, "iterator_types": iterator_types}


@builds("linalg_generic")
def _build_generic(
    trait: Attributes | Attribute,
    inputs: TypedNames | None,
    inits: TypedNames | None,
    attributes: Attributes | None,
    body: RegionText,
    results: list[Type] | None,
) -> Fields:
    if isinstance(trait, DictionaryAttr):
        trait = trait.entries
    if not isinstance(trait, dict):
        raise ParseError(f"expected a dictionary with 'indexing_maps' and 'iterator_types', but got {trait}")
    fields = build_operand_fields(inputs, inits, results, trait, attributes)
    fields["body"] = body
    return fields


@lru_cache(maxsize=256)
def _create_trait_attr(
    indexing_maps: Maps, iterators: tuple[str, ...], doc: str | None, library_call: str | None
) -> Attribute:
    texts = {"doc": doc, "library_call": library_call}
    trait: Attributes = {key: StringAttr(text) for key, text in texts.items() if text is not None}
    trait["indexing_maps"] = ArrayAttr(indexing_maps)
    trait["iterator_types"] = ArrayAttr(map(StringAttr, iterators))
    return DictionaryAttr(trait)


@prints("linalg_generic")
def _print_generic(printer: Printer, op: GenericOp) -> str:
    trait = _create_trait_attr(op.indexing_maps, op.iterator_types, op.doc, op.library_call)
    text = f"{printer.format_attribute(trait)} {print_operands(printer, op)}".rstrip()
    if op.attributes:
        text += f" attrs = {printer.format_dictionary(op.attributes)}"
    return f"{text} {printer.format_region(op.body)}{printer.format_arrow_types(op.result_types)}"
