"""IREE's dispatch tensor type with its load and store ops. In 2022 these were part of `flow`."""

from collections.abc import Sequence
from typing import Self

from pyopt.dialects.shaped import check_dynamic_sizes, get_mixed_values
from pyopt.dialects.slicing import OffsetSizeAndStrideOpInterface, Slice
from pyopt.ir import (
    ContainerType,
    IntOrValue,
    Op,
    Operand,
    Operands,
    ParseError,
    Result,
    Shape,
    TensorType,
    Type,
    Value,
    index,
)
from pyopt.ir.constraints import RANKED_TENSOR, make_class_constraint
from pyopt.ir.core import Effect
from pyopt.ir.interning import AsmFormatter
from pyopt.syntax import Printer, builds, prints, register_dialect_syntax

READ_ONLY, WRITE_ONLY, READ_WRITE = ACCESSES = "readonly", "writeonly", "readwrite"
LAST_RELEASE_WITH_FLOW_TENSOR = 15


class DispatchTensorType(Type):
    """A reference to tensor storage that all workgroups of a dispatch share."""

    __match_args__ = ("access", "tensor")
    access: str
    tensor: TensorType

    def __new__(cls, access: str, tensor: TensorType) -> Self:
        return cls.intern(access, tensor)

    def format_asm(self, nested: AsmFormatter) -> str:
        return f"!iree_tensor_ext.dispatch.tensor<{self.access}:{nested(self.tensor)}>"

    def format_asm_for_release(self, release: int, nested: AsmFormatter) -> str:
        if release > LAST_RELEASE_WITH_FLOW_TENSOR:
            return self.format_asm(nested)
        text = nested(self.tensor)
        shape_text = text if self.tensor.encoding else text.removeprefix("tensor<")[:-1]
        return f"!flow.dispatch.tensor<{self.access}:{shape_text}>"


DISPATCH_TENSOR = make_class_constraint("a dispatch tensor", DispatchTensorType)


def check_dims(op: Op, dims: Sequence[Value], types: Sequence[Type]) -> None:
    """Verify that `dims` has one value for each dynamic dimension of `types`."""
    op.expect_count(dims, sum(map(get_dynamic_dim_count, types)), "dynamic size")


def get_dynamic_dim_count(value_type: Type) -> int:
    tensor = value_type.tensor if isinstance(value_type, DispatchTensorType) else value_type
    return tensor.shape.count(None) if isinstance(tensor, TensorType) else 0


class TensorAccess(OffsetSizeAndStrideOpInterface):
    """Base class of loads and stores of a slice of `memory`, whose dynamic sizes are `dims`."""

    memory: Operand
    dims: Operands

    @property
    def base(self) -> Value:
        return self.memory

    @property
    def memory_type(self) -> DispatchTensorType:
        return self.memory.type_as(DispatchTensorType)

    @property
    def base_type(self) -> TensorType:
        return self.memory_type.tensor

    @property
    def base_sizes(self) -> list[IntOrValue]:
        return get_mixed_values(self.base_type.shape, self.dims)

    def verify(self) -> None:
        check_dynamic_sizes(self, self.dims, self.base_type)
        super().verify()


class _MemoryOperands(Op):
    memory = Operand(DISPATCH_TENSOR)
    dims = Operands(index)


class _ValueOperand(Op):
    value = Operand(RANKED_TENSOR)


def _get_full_slice(memory: Value, dims: Sequence[Value]) -> Slice:
    shape = memory.type_as(DispatchTensorType).tensor.shape
    return Slice.from_lists([0] * len(shape), get_mixed_values(shape, dims))


_SLICE = "`,` `offsets` `=` $offsets `,` `sizes` `=` $sizes `,` `strides` `=` $strides attr-dict `:`"
_MEMORY_TYPE = "type($memory) `` custom<iree_dims>($dims)"


class LoadOp(TensorAccess, _MemoryOperands, name="iree_tensor_ext.dispatch.tensor.load"):
    """Load a slice of the dispatch tensor `memory`."""

    result = Result(RANKED_TENSOR)
    format = f"$memory {_SLICE} {_MEMORY_TYPE} `->` type($result)"

    @classmethod
    def build_full_slice(cls, memory: Value, dims: Sequence[Value]) -> Self:
        value_type = memory.type_as(DispatchTensorType).tensor
        return cls(memory, dims, *_get_full_slice(memory, dims), result=value_type)

    @property
    def writable(self) -> bool:
        return self.memory_type.access != READ_ONLY

    def get_effects(self) -> Sequence[Effect]:
        return [("read", self.memory)] if self.writable else ()


class StoreOp(TensorAccess, _MemoryOperands, _ValueOperand, name="iree_tensor_ext.dispatch.tensor.store"):
    """Store `value` into a slice of the dispatch tensor `memory`."""

    format = f"$value `,` $memory {_SLICE} type($value) `->` {_MEMORY_TYPE}"

    @classmethod
    def build_full_slice(cls, value: Value, memory: Value, dims: Sequence[Value]) -> Self:
        return cls(value, memory, dims, *_get_full_slice(memory, dims))

    @property
    def slice_value(self) -> Value:
        return self.value

    def get_effects(self) -> Sequence[Effect]:
        return [("write", self.memory)]

    def verify(self) -> None:
        super().verify()
        if self.memory_type.access == READ_ONLY:
            raise self.error("expected a writable dispatch tensor, but got 'readonly' access")


@builds("iree_dispatch_tensor")
def _parse_dispatch_tensor_type(access: str, shape: Shape | None, inner_type: Type) -> Type:
    if access not in ACCESSES:
        raise ParseError(f"expected a dispatch tensor access in {list(ACCESSES)}, but got '{access}'")
    if shape is None and isinstance(inner_type, TensorType):
        return DispatchTensorType(access, inner_type)
    if isinstance(inner_type, ContainerType | DispatchTensorType):
        raise ParseError(f"expected a scalar element type for a dispatch tensor, but got {inner_type}")
    return DispatchTensorType(access, TensorType(shape or (), inner_type))


@builds("iree_dims")
def _parse_dims(names: list[str] | None) -> list[str]:
    return names or []


@prints("iree_dims")
def print_dims(printer: Printer, dims: Sequence[Value]) -> str:
    return f"{{{printer.format_values(dims)}}}" if dims else ""


register_dialect_syntax("!iree_tensor_ext.dispatch.tensor", "iree_dispatch_tensor")
register_dialect_syntax("!flow.dispatch.tensor", "iree_dispatch_tensor")
