"""A builder of the arith, tensor and linalg ops that tosa ops lower to."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from pyopt.dialects import arith, linalg, tensor, tosa
from pyopt.dialects.builtin import UnrealizedConversionCastOp
from pyopt.ir import (
    AffineMap,
    FloatType,
    IntegerType,
    IntOrValue,
    TensorType,
    Type,
    Value,
    clone_with_element_type,
    get_bit_width,
    get_element_type_or_self,
    get_shape,
    index,
    registry,
)
from pyopt.ir.elements import get_splat_attr
from pyopt.rewrite import Rewriter

type BodyBuilder = Callable[..., Value | Sequence[Value]]
"""A callback that takes a `Builder` and the block arguments of a linalg body, and returns what it yields."""


def is_float(value: Value) -> bool:
    return isinstance(tosa.get_element_type(value), FloatType)


def get_signless_type(value_type: Type) -> Type:
    element_type = get_element_type_or_self(value_type)
    if isinstance(element_type, IntegerType):
        return clone_with_element_type(value_type, IntegerType(element_type.width))
    return value_type


def get_signless_element_type(value: Value) -> Type:
    return get_signless_type(tosa.get_element_type(value))


def get_value_range(element_type: Type, unsigned: bool = False) -> tuple[float, float]:
    """Return the least and the greatest value of `element_type`. They are infinite if it has infinities."""
    if isinstance(element_type, FloatType):
        max_finite = element_type.format.get_largest_finite()
        infinity = element_type.format.decode(element_type.format.encode(float("inf")))
        return (-infinity, infinity) if infinity > max_finite else (-max_finite, max_finite)
    width = get_bit_width(element_type)
    return (0, 2**width - 1) if unsigned else (-(2 ** (width - 1)), 2 ** (width - 1) - 1)


class Builder:
    """Inserts ops with `rewriter`."""

    def __init__(self, rewriter: Rewriter) -> None:
        self.rewriter = rewriter

    def __call__(self, name: str, *operands: Any, **fields: Any) -> Value:
        """Insert the op `name`, of the arith dialect if it has no prefix, and return its result."""
        op_class = registry.find_op(name if "." in name else f"arith.{name}")
        assert op_class is not None, f"unknown op '{name}'"
        return self.rewriter.value(op_class(*operands, **fields))

    def create_constant(self, value: float, value_type: Type = index) -> Value:
        return self.rewriter.value(
            arith.ConstantOp(value=get_splat_attr(value, value_type), result=value_type)
        )

    def create_constants(self, values: Iterable[float], value_type: Type = index) -> list[Value]:
        return [self.create_constant(value, value_type) for value in values]

    def create_cmp(self, predicate: str, lhs: Value, rhs: Value) -> Value:
        return self("cmpf" if is_float(lhs) else "cmpi", lhs, rhs, predicate=predicate)

    def create_add(self, lhs: Value, rhs: Value) -> Value:
        return self("addf" if is_float(lhs) else "addi", lhs, rhs)

    def create_clamp(self, value: Value, lower: Value, upper: Value, unsigned: bool = False) -> Value:
        if is_float(value):
            return self("maximumf", self("minimumf", value, upper), lower)
        return self(
            "minui" if unsigned else "minsi", upper, self("maxui" if unsigned else "maxsi", lower, value)
        )

    def create_saturation(self, value: Value, target: Type, unsigned: bool = False) -> Value:
        """Return the signed integer `value` clamped to the range of `target`, and converted to it."""
        lower_bound, upper_bound = get_value_range(target, unsigned)
        own_lower, own_upper = get_value_range(value.type)
        bounds = self.create_constants((max(lower_bound, own_lower), min(upper_bound, own_upper)), value.type)
        return self.convert_width(self.create_clamp(value, bounds[0], bounds[1]), target)

    def convert_width(self, value: Value, element_type: Type, unsigned: bool = False) -> Value:
        """Return the integer or float `value`, extended or truncated to `element_type`."""
        source = tosa.get_element_type(value)
        if source is element_type:
            return value
        if get_bit_width(source) == get_bit_width(element_type):
            return self.convert_width(self.convert_width(value, FloatType("f32")), element_type)
        if get_bit_width(source) > get_bit_width(element_type):
            name = "truncf" if is_float(value) else "trunci"
        else:
            name = "extf" if is_float(value) else "extui" if unsigned else "extsi"
        return self(name, value, result=clone_with_element_type(value.type, element_type))

    def convert_signedness(self, value: Value, element_type: Type | None = None) -> Value:
        """Return the bits of `value` as elements of `element_type`, which defaults to the signless type."""
        target = clone_with_element_type(value.type, element_type or get_signless_element_type(value))
        return (
            value
            if target is value.type
            else self.rewriter.value(UnrealizedConversionCastOp.create([value], [target], {}, {}))
        )

    def create_index_cast(self, value: Value, target: Type = index) -> Value:
        name = "index_castui" if tosa.is_unsigned(value) else "index_cast"
        return self(name, self.convert_signedness(value), result=target)

    def create_loop_indices(self, dims: Iterable[int]) -> list[Value]:
        return [self("linalg.index", dim=dim) for dim in dims]

    def create_dim(self, value: Value, dim: int) -> Value:
        return self("tensor.dim", value, self.create_constant(dim))

    def create_size(self, value: Value, dim: int) -> IntOrValue:
        """Return the static size of dimension `dim` of `value`, or else a `tensor.dim`."""
        size = get_shape(value.type)[dim]
        return self.create_dim(value, dim) if size is None else size

    def create_sizes(self, value: Value) -> list[IntOrValue]:
        return [self.create_size(value, dim) for dim in range(len(get_shape(value.type)))]

    def create_result_sizes(self, result: Value, sources: Iterable[tuple[Value, int]]) -> list[IntOrValue]:
        """Return the sizes of `result`, reading dynamic ones from the value dimensions in `sources`."""
        return [
            self.create_dim(*source) if size is None else size
            for size, source in zip(get_shape(result.type), sources)
        ]

    def materialize_index(self, size: IntOrValue) -> Value:
        return self.create_constant(size) if isinstance(size, int) else size

    def create_empty(self, sizes: Sequence[IntOrValue], element_type: Type) -> Value:
        return self.rewriter.value(tensor.EmptyOp.build(sizes, element_type))

    def create_fill(self, value: Value, init: Value) -> Value:
        return self.rewriter.value(linalg.FillOp([value], [init]))

    def create_filled(self, sizes: Sequence[IntOrValue], element_type: Type, value: float) -> Value:
        init = self.create_empty(sizes, element_type)
        return self.create_fill(self.create_constant(value, element_type), init)

    def create_reshape(
        self, value: Value, groups: Sequence[Sequence[int]], sizes: Sequence[IntOrValue] | None = None
    ) -> Value:
        """Return `value` collapsed by `groups`, or expanded by them to `sizes` if that is given."""
        if sizes is None:
            return self.rewriter.value(tensor.CollapseShapeOp.build(value, groups))
        return self.rewriter.value(tensor.ExpandShapeOp.build(value, groups, sizes))

    def create_generic(
        self,
        inputs: Sequence[Value],
        inits: Sequence[Value],
        body: BodyBuilder,
        maps: Sequence[AffineMap] | None = None,
    ) -> list[Value]:
        """Return the results of a new `linalg.generic`. `maps` defaults to identity maps.

        The loops that the last map omits are reductions.
        """
        maps = maps or [AffineMap.identity(inits[0].type_as(TensorType).rank)] * (len(inputs) + len(inits))
        parallel_dims = maps[-1].get_used_dims()
        iterators = [
            linalg.PARALLEL if dim in parallel_dims else linalg.REDUCTION for dim in range(maps[-1].dim_count)
        ]
        return self.rewriter.insert(
            linalg.GenericOp.build(inputs, inits, maps, iterators, adapt_body(body))
        ).results


def adapt_body(body: BodyBuilder) -> linalg.BodyBuilder:
    """Return `body` as the callback that the linalg builders take."""

    def fill_body(rewriter: Rewriter, arguments: list[Value]) -> Sequence[Value]:
        values = body(Builder(rewriter), *arguments)
        return [values] if isinstance(values, Value) else values

    return fill_body


def yield_input(builder: Builder, element: Value, _: Value) -> Value:
    """Return `element`, as the body of a `linalg.generic` that copies its input."""
    return element
