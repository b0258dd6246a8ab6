"""Base classes of named structured ops, whose body is implied by the op name."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any, ClassVar

from pyopt.dialects.linalg import scalars
from pyopt.dialects.linalg.structured import (
    MAPS,
    Maps,
    StructuredOp,
    YieldOp,
    get_operand_shape,
    get_payload_type,
    payload_types,
)
from pyopt.dialects.linalg.syntax import Attributes, TypedNames, build_operand_fields, print_operands
from pyopt.ir import (
    AffineDim,
    AffineExpr,
    AffineMap,
    Attribute,
    Block,
    DenseElementsAttr,
    IntegerAttr,
    OptionalProperty,
    ParseError,
    Property,
    ShapedType,
    Type,
    Value,
    VerifyError,
    i64,
    verify,
)
from pyopt.ir.blocks import LazyRegion
from pyopt.ir.diagnostics import format_count
from pyopt.ir.fields import PropertyField
from pyopt.ir.properties import PropertyCodec, make_attribute_codec, make_dialect_enum_codec
from pyopt.syntax import Fields, Printer, builds, prints

CAST = make_dialect_enum_codec("#linalg.type_fn<", "cast_signed cast_unsigned")
_STEPS = make_attribute_codec("a dense array", DenseElementsAttr).with_predicate(
    "a dense array of i64", lambda steps: steps.type.element_type is i64
)
_valid_bodies: dict[tuple[object, ...], Block] = {}


class _IgnoredProperty(PropertyField):
    """An attribute that is parsed and then discarded."""

    is_optional = True

    def __init__(self, key: str) -> None:
        super().__init__(PropertyCodec("anything", lambda _: False, lambda a: a), False, key)


class NamedOp(StructuredOp):
    """A structured op with one init, whose body is built from `formula` at construction."""

    memoized_maps = _IgnoredProperty("linalg.memoized_indexing_maps")
    format = "custom<linalg_named>"
    hides_regions = True
    formula: ClassVar[scalars.Formula]
    input_count: ClassVar[int] = 1

    def __init__(self, *operands: Any, **fields: Any) -> None:
        super().__init__(*operands, **fields)
        if not self.body.blocks:
            self.finalize_parsed_op()

    @property
    def init(self) -> Value:
        return self.operands[-1]

    @property
    def casts_unsigned(self) -> bool:
        return self.properties.get("cast") == "cast_unsigned"

    def get_expected_input_count(self) -> int:
        return self.input_count

    def compute(self, body: scalars.ScalarBuilder, *arguments: Value) -> Value:
        return type(self).formula(body, *arguments)

    def _get_body_cache_key(self) -> tuple[object, ...]:
        types = [payload_types[value.type] for value in self.operands]
        return type(self), *types, *self.properties.items()

    def get_template_block(self) -> Block | None:
        return _valid_bodies.get(self._get_body_cache_key())

    def finalize_parsed_op(self) -> None:
        self._check_counts()
        template_block = self.get_template_block() or self._build_body()
        self.regions = (LazyRegion(template_block, self),)

    def _build_body(self) -> Block:
        block = Block([get_payload_type(value.type) for value in self.operands])
        try:
            value = self.compute(scalars.ScalarBuilder(block, self.casts_unsigned), *block.arguments)
        except VerifyError as error:
            raise self.error(error.diagnostic.message) from None
        # An invalid body is not cached; the verifier reports it at the op's location.
        with suppress(VerifyError):
            for op in block.ops:
                verify(op)
            if value.type is block.arguments[-1].type:
                _valid_bodies[self._get_body_cache_key()] = block
        block.insert(YieldOp([value]))
        return block

    def _check_counts(self) -> None:
        if self.segments != (input_count := self.get_expected_input_count(), 1):
            actual_counts = " and ".join(map(str, self.segments))
            raise self.error(
                f"expected {format_count(input_count, 'input')} and 1 init, but got {actual_counts}"
            )

    def verify_operands(self) -> None:
        self._check_counts()
        # The generic form has an explicit body, but the custom form must be able to build one.
        if isinstance(payload_types[self.init.type], ShapedType) and not self.get_template_block():
            self._build_body()


@builds("linalg_named")
def _build_named(
    kind: Attribute | None,
    indexing_maps: Attribute | None,
    leading_attrs: Attributes | None,
    inputs: TypedNames | None,
    inits: TypedNames,
    trailing_attrs: Attributes | None,
    results: list[Type] | None,
) -> Fields:
    keyword_attributes = {} if kind is None else {"kind": kind}
    if indexing_maps is not None:
        keyword_attributes["indexing_maps"] = indexing_maps
    return build_operand_fields(inputs, inits, results, leading_attrs, trailing_attrs, keyword_attributes)


@prints("linalg_named")
def _print_named(printer: Printer, op: NamedOp) -> str:
    kind_text = (
        f" kind={printer.format_attribute(_KIND.encode(op.kind))}" if isinstance(op, ElementwiseOp) else ""
    )
    if "indexing_maps" in op.properties and not (isinstance(op, ElementwiseOp) and op.has_default_maps):
        kind_text += f" indexing_maps = {printer.format_attribute(MAPS.encode(op.indexing_maps))}"
    kind_text += printer.format_attr_dict(op, ("kind", "indexing_maps"))
    return f"{kind_text} {print_operands(printer, op)}{printer.format_arrow_types(op.result_types)}"[1:]


class PointwiseOp(NamedOp):
    """Apply the scalar `function` elementwise. Inputs of rank 0 are broadcast."""

    function: ClassVar[str] = ""

    def compute(self, body: scalars.ScalarBuilder, *arguments: Value) -> Value:
        return body.apply(self.function, *arguments[:-1]) if self.function else body.cast(arguments[0])

    def derive_maps(self) -> Maps:
        return _get_pointwise_maps(*[len(get_operand_shape(value.type)) for value in self.operands])

    def derive_iterators(self) -> tuple[str, ...]:
        return ("parallel",) * len(get_operand_shape(self.init.type))


@lru_cache(maxsize=256)
def _get_pointwise_maps(*ranks: int) -> Maps:
    return tuple([AffineMap.projection(ranks[-1], range(ranks[-1] if rank else 0)) for rank in ranks])


class CopyOp(PointwiseOp, name="linalg.copy"):
    """Copy the input into the init, casting the elements."""

    cast = OptionalProperty(CAST)


class FillOp(PointwiseOp, name="linalg.fill"):
    """Fill the init with a scalar: `FillOp([value], [init])`."""

    @property
    def value(self) -> Value:
        return self.operands[0]

    @classmethod
    def normalize_parsed_fields(cls, fields: Fields) -> None:
        operand_types = (*fields["type(inputs)"], *fields["type(inits)"]) if cls is FillOp else ()
        if len({payload_types[operand_type] for operand_type in operand_types}) > 1:
            raise ParseError(
                "expected the value of 'linalg.fill' to have the element type of the init"
                f", but got {', '.join(map(str, operand_types))}"
            )

    def verify_operands(self) -> None:
        super().verify_operands()
        if payload_types[self.value.type] is not self.value.type:
            raise self.error(f"expected a scalar fill value, but got {self.value.type}")


_KIND = make_dialect_enum_codec("#linalg.elementwise_kind<", " ".join(scalars.ARITIES))


class ElementwiseOp(NamedOp, name="linalg.elementwise"):
    """Apply the scalar function `kind` elementwise, with optional `indexing_maps`."""

    kind = Property(_KIND)
    indexing_maps = Property(MAPS)

    @classmethod
    def normalize_parsed_fields(cls, fields: Fields) -> None:
        identity_map = AffineMap.identity(len(get_operand_shape(fields["type(inits)"][0])))
        indexing_maps = (identity_map,) * (len(fields["inputs"]) + 1)
        fields.setdefault("attributes", {}).setdefault("indexing_maps", MAPS.encode(indexing_maps))

    @property
    def has_default_maps(self) -> bool:
        return all(indexing_map.is_identity for indexing_map in self.indexing_maps)

    def get_expected_input_count(self) -> int:
        # The body is built before the verifier has checked the attributes.
        if "kind" not in self.properties:
            raise self.error("requires attribute 'kind'")
        return scalars.ARITIES[self.kind]

    def compute(self, body: scalars.ScalarBuilder, *arguments: Value) -> Value:
        return body.apply(self.kind, *arguments[:-1])

    def derive_iterators(self) -> tuple[str, ...]:
        return ("parallel",) * len(get_operand_shape(self.init.type))


@lru_cache(maxsize=1024)
def parse_indexing_maps(indices: str, strides: tuple[int, ...] = (), dilations: tuple[int, ...] = ()) -> Maps:
    """Return the indexing maps for `indices`, written `loops: operand, operand -> init` with one letter per
    loop.

    `(wW)` is the sliding window `w * stride + W * dilation`, with factors from `strides` and `dilations`.
    """
    loops, *operands = re.split(r":|,|->", indices.replace(" ", ""))
    indexing_maps = []
    for operand in operands:
        steps = zip(strides, dilations)
        results: list[AffineExpr] = []
        for term in re.findall(r"\(\w\w\)|\w", operand):
            dims = [AffineDim(loops.index(letter)) for letter in term.strip("()")]
            stride, dilation = next(steps, (1, 1)) if len(dims) == 2 else (1, 0)
            results.append(dims[0] * stride + dims[-1] * dilation)
        indexing_maps.append(AffineMap(len(loops), 0, results))
    return tuple(indexing_maps)


class IndexedOp(NamedOp):
    """A named op of fixed rank. `indices` is in the notation of `parse_indexing_maps`."""

    indices: ClassVar[str]

    def derive_maps(self) -> Maps:
        return parse_indexing_maps(self.indices)


def _decode_steps(steps: DenseElementsAttr | None, window_rank: int) -> tuple[int, ...]:
    """Return the `window_rank` strides or dilations in `steps`. They default to 1."""
    scalars = [steps.get_scalar(window_dim) if steps else IntegerAttr(1) for window_dim in range(window_rank)]
    return tuple([int(scalar.value) for scalar in scalars])


@lru_cache(maxsize=1024)
def _get_window_maps(
    indices: str, strides: DenseElementsAttr | None, dilations: DenseElementsAttr | None
) -> Maps:
    window_rank = indices.count("(")
    return parse_indexing_maps(
        indices, _decode_steps(strides, window_rank), _decode_steps(dilations, window_rank)
    )


class WindowOp(IndexedOp):
    """A convolution or pooling op with strides and dilations."""

    strides = OptionalProperty(_STEPS)
    dilations = OptionalProperty(_STEPS)

    def get_window_attribute(self, name: str) -> tuple[int, ...]:
        """Return the values of the attribute `name`, "strides" or "dilations". They default to 1."""
        return _decode_steps(self.properties.get(name), self.indices.count("("))

    def derive_maps(self) -> Maps:
        return _get_window_maps(
            self.indices, self.properties.get("strides"), self.properties.get("dilations")
        )

    def verify_operands(self) -> None:
        super().verify_operands()
        window_rank = self.indices.count("(")
        for name, attribute in self.properties.items():
            if isinstance(attribute.type, ShapedType) and attribute.type.shape != (window_rank,):
                raise self.error(
                    f"expected '{name}' to have the shape [{window_rank}], but got {attribute.type}"
                )
