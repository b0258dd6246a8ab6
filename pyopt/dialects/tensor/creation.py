"""Ops that create tensors."""

from collections.abc import Sequence
from typing import Self

from pyopt.dialects.shaped import (
    check_dynamic_sizes,
    constrain_static_shape,
    get_dynamic_sizes,
    get_mixed_values,
    get_static_sizes,
    preserves_static_information,
)
from pyopt.ir import (
    Attribute,
    Block,
    Body,
    Flag,
    IndexList,
    IntOrValue,
    Op,
    Operand,
    Operands,
    Region,
    Result,
    Shape,
    TensorType,
    Type,
    Value,
    get_element_type_or_self,
    get_shape,
    index,
)
from pyopt.ir.constraints import RANKED_TENSOR
from pyopt.ir.effects import is_memory_effect_free
from pyopt.ir.field_checks import cache_by_signature
from pyopt.ir.traits import PURE, RECURSIVE_EFFECTS, SPECULATABLE, TERMINATOR


class DynamicallySizedOp(Op):
    """An op with an operand for each dynamic dimension of its result."""

    dynamic_sizes = Operands(index)
    result = Result(RANKED_TENSOR)

    @property
    def sizes(self) -> list[IntOrValue]:
        return get_mixed_values(get_shape(self.result.type), self.dynamic_sizes)

    def verify(self) -> None:
        check_dynamic_sizes(self, self.dynamic_sizes, self.result.type)


class EmptyOp(DynamicallySizedOp, name="tensor.empty"):
    """Create a tensor with unspecified contents."""

    traits = PURE
    format = "`(` $dynamic_sizes `)` attr-dict `:` type($result)"

    @classmethod
    def build(
        cls, sizes: Sequence[IntOrValue], element_type: Type, encoding: Attribute | None = None
    ) -> Self:
        return cls(
            get_dynamic_sizes(sizes), result=TensorType(get_static_sizes(sizes), element_type, encoding)
        )


class _InputOperand(Op):
    input = Operand(like="result", via=get_element_type_or_self)


class SplatOp(DynamicallySizedOp, _InputOperand, name="tensor.splat"):
    """Create a tensor whose elements all equal `input`."""

    traits = PURE
    result_name = "splat"
    format = "$input (`[` $dynamic_sizes^ `]`)? attr-dict `:` type($result)"

    @classmethod
    def build(cls, scalar: Value, sizes: Sequence[IntOrValue]) -> Self:
        return cls(scalar, get_dynamic_sizes(sizes), result=TensorType(get_static_sizes(sizes), scalar.type))


class FromElementsOp(Op, name="tensor.from_elements"):
    """Create a tensor from `elements`, in row-major order."""

    traits = PURE | SPECULATABLE
    result_name = "from_elements"
    elements = Operands(like="result", via=get_element_type_or_self)
    result = Result(constrain_static_shape(RANKED_TENSOR))
    format = "$elements attr-dict `:` type($result)"

    def verify(self) -> None:
        self.expect_count(self.elements, self.result.type_as(TensorType).element_count, "element")


class YieldOp(Op, name="tensor.yield"):
    """Yield one element from the region of `tensor.generate` or `tensor.pad`."""

    traits = PURE | TERMINATOR
    allowed_parents = ("tensor.generate", "tensor.pad")
    value = Operand()
    format = "$value attr-dict `:` type($value)"


def _check_element_region(op: Op, body: Region) -> None:
    result_type = op.results[0].type_as(TensorType)
    op.expect_types(body.entry.argument_types, [index] * result_type.rank, "block argument")
    op.expect_types(body.entry.terminator.operand_types, [result_type.element_type], "yielded value")


def _create_element_region(rank: int, value: Value | None) -> Region:
    block = Block([index] * rank)
    if value is not None:
        block.insert(YieldOp(value))
    return Region(block)


class GenerateOp(DynamicallySizedOp, name="tensor.generate"):
    """Create a tensor by evaluating `body` at each index."""

    traits = RECURSIVE_EFFECTS
    result_name = "generated"
    body = Body(terminator="tensor.yield")
    format = "$dynamic_sizes $body attr-dict `:` type($result)"

    @classmethod
    def build(cls, sizes: Sequence[IntOrValue], element_type: Type, value: Value | None = None) -> Self:
        """Build a tensor of `sizes` whose body yields `value`. If it is `None`, the block is left empty."""
        result_type = TensorType(get_static_sizes(sizes), element_type)
        return cls(
            get_dynamic_sizes(sizes), result=result_type, body=_create_element_region(len(sizes), value)
        )

    def verify_regions(self) -> None:
        _check_element_region(self, self.body)


def infer_padded_shape(shape: Shape, low: Sequence[IntOrValue], high: Sequence[IntOrValue]) -> Shape:
    """Return `shape` padded by `low` and `high`. A size that a type cannot hold is dynamic."""
    return tuple(
        [
            padded_size
            if size is not None
            and isinstance(low_padding, int)
            and isinstance(high_padding, int)
            and (padded_size := size + low_padding + high_padding) < 2**63
            else None
            for size, low_padding, high_padding in zip(shape, low, high)
        ]
    )


class PadOp(Op, name="tensor.pad"):
    """Pad `source` by `low` and `high` with the values that `region` yields."""

    traits = RECURSIVE_EFFECTS
    result_name = "padded"
    source = Operand(RANKED_TENSOR)
    low = IndexList("static_low")
    high = IndexList("static_high")
    nofold = Flag()
    region = Body(terminator="tensor.yield")
    result = Result(RANKED_TENSOR)
    format = (
        "$source (`nofold` $nofold^)? `low` `` $low `high` `` $high $region attr-dict"
        " `:` type($source) `to` type($result)"
    )

    @classmethod
    def build(
        cls,
        source: Value,
        low: Sequence[IntOrValue],
        high: Sequence[IntOrValue],
        value: Value | None,
        *,
        nofold: bool = False,
        result: Type | None = None,
    ) -> Self:
        """Build a pad of `source` whose region yields `value`. If it is `None`, the block is left empty."""
        return cls(
            source, low, high, nofold=nofold, result=result, region=_create_element_region(len(low), value)
        )

    @property
    def padding_value(self) -> Value | None:
        """The yielded value if it is a constant or is defined outside the op, else `None`.

        It is also `None` if the region has side effects, because the value does not replace those.
        """
        block = self.region.entry
        value = block.terminator.operands[0]
        is_uniform = value.constant is not None or value.block is not block
        return value if is_uniform and all(map(is_memory_effect_free, block.body_ops)) else None

    def infer_result_types(self) -> Sequence[Type]:
        source = self.source.type_as(TensorType)
        return [TensorType(infer_padded_shape(source.shape, self.low, self.high), source.element_type)]

    @cache_by_signature
    def verify(self) -> None:
        source, result = self.source.type_as(TensorType), self.result.type_as(TensorType)
        self.expect_count(self.low, source.rank, "low amount")
        self.expect_count(self.high, source.rank, "high amount")
        self.expect_types([result.element_type], [source.element_type], "result element")
        if not preserves_static_information(
            result.shape, shape := infer_padded_shape(source.shape, self.low, self.high)
        ):
            raise self.error(f"expected the result type {source.with_shape(shape)}, but got {result}")

    def verify_regions(self) -> None:
        _check_element_region(self, self.region)
