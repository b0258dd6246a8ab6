"""Ops that cast, reshape or concatenate tensors."""

from collections.abc import Sequence
from functools import reduce
from typing import Self

from pyopt.dialects.reassociation import CollapseLike, ExpandLike, infer_collapsed_shape
from pyopt.dialects.shaped import (
    CONVERSION_FORMAT,
    ReshapeLike,
    check_same_element_type,
    check_same_shape_and_elements,
    constrain_rank,
    get_static_sizes,
    join_shapes,
    may_have_same_shape,
)
from pyopt.ir import (
    IntOrValue,
    Op,
    Operand,
    Operands,
    Property,
    Result,
    TensorType,
    Type,
    Value,
    are_shapes_compatible,
    get_bit_width,
)
from pyopt.ir.constraints import FLOAT, INTEGER, INTEGER_OR_INDEX, RANKED_TENSOR, TENSOR
from pyopt.ir.properties import I64
from pyopt.ir.traits import PURE


class CastOp(Op, name="tensor.cast"):
    """Cast `source` to a compatible tensor type without changing its elements."""

    traits = PURE
    result_name = "cast"
    source = Operand(TENSOR)
    result = Result(TENSOR)
    format = CONVERSION_FORMAT

    def verify(self) -> None:
        check_same_shape_and_elements(self, self.source.type, self.result.type)


class BitcastOp(Op, name="tensor.bitcast"):
    """Reinterpret the elements of `source` as a type of equal bit width."""

    traits = PURE
    source = Operand(TENSOR.with_element_constraint(INTEGER | FLOAT))
    result = Result(TENSOR.with_element_constraint(INTEGER | FLOAT))
    format = CONVERSION_FORMAT

    def verify(self) -> None:
        source, result = self.source.type, self.result.type
        if get_bit_width(source) != get_bit_width(result) or not may_have_same_shape(source, result):
            raise self.error(
                f"expected compatible shapes and equal element bit widths, but got {source} and {result}"
            )


class ReshapeOp(ReshapeLike, name="tensor.reshape"):
    """Reshape `source` to the sizes in the tensor `shape`."""

    source = Operand(TENSOR)
    shape = Operand(constrain_rank(RANKED_TENSOR.with_element_constraint(INTEGER_OR_INDEX), 1))
    result = Result(TENSOR)

    def verify(self) -> None:
        super().verify()
        types = self.source.type, self.result.type
        static_types = [type_ for type_ in types if isinstance(type_, TensorType) and type_.is_static]
        if len({static_type.element_count for static_type in static_types}) > 1:
            raise self.error(
                "expected 'source' and the result to have the same element count, "
                f"but got {types[0]} and {types[1]}"
            )


class CollapseShapeOp(CollapseLike, name="tensor.collapse_shape"):
    """Collapse each `reassociation` group of dimensions of `src` into one dimension."""

    result_name = "collapsed"
    src = Operand(RANKED_TENSOR)
    result = Result(RANKED_TENSOR)

    @classmethod
    def build(cls, src: Value, groups: Sequence[Sequence[int]]) -> Self:
        source_type = src.type_as(TensorType)
        result = source_type.with_shape(infer_collapsed_shape(source_type.shape, groups))
        return cls(src, reassociation=tuple(map(tuple, groups)), result=result)


class ExpandShapeOp(ExpandLike, name="tensor.expand_shape"):
    """Expand each dimension of `src` into a `reassociation` group of dimensions."""

    result_name = "expanded"
    src = Operand(RANKED_TENSOR)
    result = Result(RANKED_TENSOR)

    @classmethod
    def build(cls, src: Value, groups: Sequence[Sequence[int]], sizes: Sequence[IntOrValue]) -> Self:
        """Build an expansion to `sizes`. A group has a dynamic size iff its dimension of `src` is dynamic."""
        result = src.type_as(TensorType).with_shape(get_static_sizes(sizes))
        return cls(src, sizes, reassociation=tuple(map(tuple, groups)), result=result)


class ConcatOp(Op, name="tensor.concat"):
    """Concatenate `inputs` along dimension `dim`. All other dimensions must be equal."""

    traits = PURE
    result_name = "concat"
    dim = Property(I64)
    inputs = Operands(RANKED_TENSOR)
    result = Result(RANKED_TENSOR)
    format = "`dim` `(` $dim `)` $inputs attr-dict `:` functional-type(operands, results)"

    @property
    def input_types(self) -> list[TensorType]:
        return [value.type_as(TensorType) for value in self.inputs]

    @property
    def inferred_result_type(self) -> TensorType:
        """The most static type that the result can have."""
        input_types, dim = self.input_types, self.dim
        shape = reduce(join_shapes, [input_type.shape for input_type in input_types])
        dim_sizes = [size for input_type in input_types if (size := input_type.shape[dim]) is not None]
        result_size = sum(dim_sizes) if len(dim_sizes) == len(input_types) else None
        return input_types[0].with_shape((*shape[:dim], result_size, *shape[dim + 1 :]))

    def infer_result_types(self) -> Sequence[Type]:
        return [self.inferred_result_type]

    def verify(self) -> None:
        input_types, result, dim = self.input_types, self.result.type_as(TensorType), self.dim
        if not input_types:
            raise self.error("expected at least one input, but got 0")
        for input_type in input_types:
            check_same_element_type(self, input_type, result)
            if input_type.rank != result.rank:
                raise self.error(
                    f"expected each input to have the result's rank {result.rank}, but got {input_type}"
                )
        if not 0 <= dim < result.rank:
            raise self.error(f"expected 'dim' in the range [0, {result.rank}), but got {dim}")
        for other_dim in range(result.rank):
            if (
                other_dim != dim
                and len({input_type.shape[other_dim] for input_type in input_types} - {None}) > 1
            ):
                raise self.error(
                    f"expected equal input sizes in dimension {other_dim}, "
                    f"but got {', '.join(map(str, input_types))}"
                )
        if not are_shapes_compatible((inferred_type := self.inferred_result_type).shape, result.shape):
            raise self.error(f"expected a result type compatible with {inferred_type}, but got {result}")
