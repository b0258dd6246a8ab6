"""Loads and stores of vectors."""

from collections.abc import Sequence

from pyopt.dialects.shaped import (
    ALIGNMENT,
    check_index_count,
    check_same_element_type,
    constrain_static_shape,
)
from pyopt.dialects.vector.common import (
    MASK,
    RANKED_VECTOR,
    Maskable,
    get_vector_dims,
    get_vector_type,
)
from pyopt.ir import (
    MemRefType,
    Op,
    Operand,
    Operands,
    OptionalProperty,
    OptionalResult,
    Property,
    Result,
    TensorType,
    Type,
    Value,
    VectorType,
    get_element_type_or_self,
    get_shape,
    i1,
    index,
)
from pyopt.ir.constraints import INTEGER, RANKED_MEMREF, RANKED_TENSOR, VECTOR, to_constraint
from pyopt.ir.core import Effect
from pyopt.ir.properties import BOOL
from pyopt.ir.traits import PURE
lazy from pyopt.dialects.memref.layouts import try_get_strided_layout

_INDEX_VECTOR = RANKED_VECTOR.with_element_constraint(INTEGER | to_constraint(index))


class _AlignedAccessOp(Op):
    alignment = OptionalProperty(ALIGNMENT)


def _check_contiguous_access(op: LoadOp | StoreOp, vector: Value) -> None:
    base, vector_type = op.base.type_as(MemRefType), get_vector_type(vector)
    layout = try_get_strided_layout(base)
    is_one_element = vector_type.element_count == 1 and not vector_type.is_scalable
    if not is_one_element and (layout is None or layout.strides[-1:] not in ((), (1,))):
        raise op.error(f"expected 'base' to have an innermost stride of 1, but got {base}")
    if isinstance(base.element_type, VectorType):
        op.expect_types([vector_type], [base.element_type], "vector")
    elif base.element_type is not vector_type.element_type or base.rank < vector_type.rank:
        raise op.error(
            f"expected 'base' to have the element type and at least the rank of {vector_type}, but got {base}"
        )
    check_index_count(op, op.indices, op.base)


class LoadOp(_AlignedAccessOp, name="vector.load"):
    """Load a vector from the memref `base` at `indices`."""

    base = Operand(RANKED_MEMREF, access="read")
    indices = Operands(index)
    nontemporal = Property(BOOL, default=False)
    result = Result(VECTOR)
    format = "$base `[` $indices `]` attr-dict `:` type($base) `,` type($result)"

    def verify(self) -> None:
        _check_contiguous_access(self, self.result)


class StoreOp(_AlignedAccessOp, name="vector.store"):
    """Store `value_to_store` into the memref `base` at `indices`."""

    value_to_store = Operand(VECTOR)
    base = Operand(RANKED_MEMREF, access="write")
    indices = Operands(index)
    nontemporal = Property(BOOL, default=False)
    format = "$value_to_store `,` $base `[` $indices `]` attr-dict `:` type($base) `,` type($value_to_store)"

    def verify(self) -> None:
        _check_contiguous_access(self, self.value_to_store)


def _check_masked_access(
    op: Op, base: Value, indices: Sequence[Value], vector: Value, *same_shape: Value
) -> None:
    check_same_element_type(op, base.type, vector.type)
    check_index_count(op, indices, base)
    for other in same_shape:
        if get_vector_dims(other.type) != get_vector_dims(vector.type):
            raise op.error(f"expected an operand with the shape of {vector.type}, but got {other.type}")


class MaskedReadOp(_AlignedAccessOp):
    base = Operand(RANKED_MEMREF, access="read")
    indices = Operands(index)
    mask = Operand(MASK)
    pass_thru = Operand(like="result")
    result = Result(RANKED_VECTOR)
    format = (
        "$base `[` $indices `]` `,` $mask `,` $pass_thru attr-dict"
        " `:` type($base) `,` type($mask) `,` type($pass_thru) `into` type($result)"
    )

    def verify(self) -> None:
        _check_masked_access(self, self.base, self.indices, self.result, self.mask)


class MaskedWriteOp(_AlignedAccessOp):
    base = Operand(RANKED_MEMREF, access="write")
    indices = Operands(index)
    mask = Operand(MASK)
    value_to_store = Operand(RANKED_VECTOR)
    format = (
        "$base `[` $indices `]` `,` $mask `,` $value_to_store attr-dict"
        " `:` type($base) `,` type($mask) `,` type($value_to_store)"
    )

    def verify(self) -> None:
        _check_masked_access(self, self.base, self.indices, self.value_to_store, self.mask)


class MaskedLoadOp(MaskedReadOp, name="vector.maskedload"):
    """Load the lanes that `mask` enables, taking the other lanes from `pass_thru`."""


class ExpandLoadOp(MaskedReadOp, name="vector.expandload"):
    """Load consecutive elements into the lanes that `mask` enables; the others are `pass_thru`."""


class MaskedStoreOp(MaskedWriteOp, name="vector.maskedstore"):
    """Store the lanes that `mask` enables."""


class CompressStoreOp(MaskedWriteOp, name="vector.compressstore"):
    """Store the lanes that `mask` enables to consecutive elements."""


class _GatherScatterOp(_AlignedAccessOp):
    """Base class of ops that access `base` at the element offsets `indices`, relative to `offsets`."""

    base = Operand(RANKED_TENSOR | RANKED_MEMREF)
    offsets = Operands(index)
    indices = Operand(_INDEX_VECTOR)
    mask = Operand(MASK)


class GatherOp(Maskable, _GatherScatterOp, name="vector.gather"):
    """Load the elements of `base` at the index vector `indices`, under `mask`."""

    takes_passthru = True
    pass_thru = Operand(like="result")
    result = Result(RANKED_VECTOR)
    format = (
        "$base `[` $offsets `]` `[` $indices `]` `,` $mask `,` $pass_thru attr-dict"
        " `:` type($base) `,` type($indices) `,` type($mask) `,` type($pass_thru) `into` type($result)"
    )

    def get_expected_mask_type(self) -> VectorType:
        return get_vector_type(self.indices).with_element_type(i1)

    def get_effects(self) -> Sequence[Effect]:
        return () if isinstance(self.base.type, TensorType) else [("read", self.base)]

    def verify(self) -> None:
        _check_masked_access(self, self.base, self.offsets, self.result, self.indices, self.mask)


class ScatterOp(_GatherScatterOp, name="vector.scatter"):
    """Store `value_to_store` into `base` at the index vector `indices`, under `mask`."""

    value_to_store = Operand(RANKED_VECTOR)
    result = OptionalResult(RANKED_TENSOR, like="base")
    format = (
        "$base `[` $offsets `]` `[` $indices `]` `,` $mask `,` $value_to_store attr-dict"
        " `:` type($base) `,` type($indices) `,` type($mask) `,` type($value_to_store) (`->` type($result)^)?"
    )

    def get_effects(self) -> Sequence[Effect]:
        return () if isinstance(self.base.type, TensorType) else [("write", self.base)]

    def verify(self) -> None:
        _check_masked_access(self, self.base, self.offsets, self.value_to_store, self.indices, self.mask)


class TypeCastOp(Op, name="vector.type_cast"):
    """Cast the innermost dimensions of `memref` to a vector element type."""

    traits = PURE
    memref = Operand(constrain_static_shape(RANKED_MEMREF))
    result = Result(RANKED_MEMREF)
    format = "$memref attr-dict `:` type($memref) `to` type($result)"

    def verify(self) -> None:
        source_type, result_type = self.memref.type_as(MemRefType), self.result.type_as(MemRefType)
        if result_type.layout is not None or try_get_strided_layout(
            source_type
        ) is not try_get_strided_layout(source_type.with_layout(None)):
            raise self.error(
                f"expected memrefs with the identity layout, but got {source_type} and {result_type}"
            )
        if source_type.memory_space is not result_type.memory_space or _get_flattened_type(
            source_type
        ) != _get_flattened_type(result_type):
            raise self.error(
                "expected the same scalar type, flattened shape and memory space, "
                f"but got {source_type} and {result_type}"
            )


def _get_flattened_type(memref_type: MemRefType) -> tuple[object, Type]:
    return memref_type.shape + get_shape(memref_type.element_type), get_element_type_or_self(
        memref_type.element_type
    )
