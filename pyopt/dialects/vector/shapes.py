"""Ops that create vectors and rearrange their elements."""

import math
from collections.abc import Sequence

from pyopt.dialects.indexing_utils import is_permutation
from pyopt.dialects.shaped import check_same_element_type
from pyopt.dialects.vector.common import (
    ANY_MASK,
    FIXED_VECTOR,
    RANKED_VECTOR,
    get_vector_dims,
    get_vector_type,
    make_vector_or_scalar_type,
    make_vector_type,
)
from pyopt.ir import (
    IndexList,
    Op,
    Operand,
    Operands,
    Property,
    Result,
    Results,
    Type,
    Value,
    VectorType,
    get_bit_width,
    get_element_type_or_self,
    index,
)
from pyopt.ir.constraints import VECTOR, Constraint
from pyopt.ir.properties import DENSE_I64_ARRAY, I64_ARRAY
from pyopt.ir.traits import PURE, SPECULATABLE
from pyopt.limits import MAX_VECTOR_ELEMENTS
from pyopt.syntax import Fields

POISON_INDEX = -1


class _Conversion(Op):
    traits = PURE | SPECULATABLE
    source = Operand(VECTOR)
    result = Result(VECTOR)
    format = "$source attr-dict `:` type($source) `to` type($result)"


def can_broadcast(source: Type, result: Type) -> bool:
    source_dims, result_dims = get_vector_dims(source), get_vector_dims(result)
    dim_pairs = zip(reversed(source_dims), reversed(result_dims))
    return (
        get_element_type_or_self(source) is get_element_type_or_self(result)
        and len(source_dims) <= len(result_dims)
        and all(source_dim in (result_dim, (1, False)) for source_dim, result_dim in dim_pairs)
    )


class BroadcastOp(_Conversion, name="vector.broadcast"):
    """Broadcast the scalar or vector `source` to the result type."""

    source = Operand()

    def verify(self) -> None:
        source = self.source.type
        if not can_broadcast(source, self.result.type) or (
            get_element_type_or_self(source) is not source and not VECTOR.accepts(source)
        ):
            raise self.error(
                f"expected a source type that is broadcastable to {self.result.type}, but got {source}"
            )


class ShapeCastOp(_Conversion, name="vector.shape_cast"):
    """Reshape `source`, preserving the row-major order of its elements."""

    def verify(self) -> None:
        check_same_element_type(self, self.source.type, self.result.type)
        source_type, result_type = get_vector_type(self.source), get_vector_type(self.result)
        if (source_type.element_count, sum(source_type.scalable)) != (
            result_type.element_count,
            sum(result_type.scalable),
        ):
            raise self.error(
                "expected equal element counts and scalable dimension counts, "
                f"but got {source_type} and {result_type}"
            )


class BitCastOp(_Conversion, name="vector.bitcast"):
    """Reinterpret the bits of the innermost dimension of `source` as another element type."""

    def verify(self) -> None:
        source_type, result_type = get_vector_type(self.source), get_vector_type(self.result)
        row_bits = {
            math.prod(vector_type.shape[-1:]) * get_bit_width(vector_type)
            for vector_type in (source_type, result_type)
        }
        if (
            source_type.rank != result_type.rank
            or source_type.shape[:-1] != result_type.shape[:-1]
            or len(row_bits) > 1
        ):
            raise self.error(
                "expected equal outer dimensions and equal bit widths of the innermost dimension, "
                f"but got {source_type} and {result_type}"
            )


class TransposeOp(Op, name="vector.transpose"):
    """Permute the dimensions of `vector` by `permutation`."""

    traits = PURE | SPECULATABLE
    vector = Operand(VECTOR)
    permutation = Property(DENSE_I64_ARRAY)
    result = Result(VECTOR)
    format = "$vector `,` $permutation attr-dict `:` type($vector) `to` type($result)"

    def infer_result_types(self) -> Sequence[Type]:
        dims = get_vector_dims(self.vector.type)
        return [
            make_vector_type(
                [dims[dim] for dim in self.permutation], get_element_type_or_self(self.vector.type)
            )
        ]

    def verify(self) -> None:
        if not is_permutation(self.permutation, get_vector_type(self.vector).rank):
            raise self.error(
                f"expected a permutation of [0, {get_vector_type(self.vector).rank}), "
                f"but got {list(self.permutation)}"
            )
        self.expect_types(self.result_types, self.infer_result_types(), "result")


class ShuffleOp(Op, name="vector.shuffle"):
    """Select entries of the concatenation of `v1` and `v2` along dimension 0 by `mask`."""

    traits = PURE | SPECULATABLE
    v1 = Operand(FIXED_VECTOR)
    v2 = Operand(FIXED_VECTOR)
    mask = Property(DENSE_I64_ARRAY)
    result = Result(RANKED_VECTOR)
    format = "operands $mask attr-dict `:` type(operands)"

    def infer_result_types(self) -> Sequence[Type] | None:
        if not self.operands or not self.mask or not VECTOR.accepts(vector_type := self.v1.type):
            return None
        return [
            make_vector_type(
                [(len(self.mask), False), *get_vector_dims(vector_type)[1:]],
                get_element_type_or_self(vector_type),
            )
        ]

    def verify(self) -> None:
        check_same_element_type(self, self.v1.type, self.v2.type)
        lhs_type, rhs_type = get_vector_type(self.v1), get_vector_type(self.v2)
        if lhs_type.rank != rhs_type.rank or lhs_type.shape[1:] != rhs_type.shape[1:]:
            raise self.error(
                f"expected 'v1' and 'v2' to differ only in dimension 0, but got {lhs_type} and {rhs_type}"
            )
        self.expect_types(self.result_types, self.infer_result_types() or (), "result")
        total_size = math.prod(lhs_type.shape[:1]) + math.prod(rhs_type.shape[:1])
        if not all(POISON_INDEX <= mask_index < total_size for mask_index in self.mask):
            raise self.error(
                f"expected 'mask' entries in the range [-1, {total_size}), but got {list(self.mask)}"
            )


def _scale_innermost_dim(vector_type: Type, factor: float) -> Type:
    *outer_dims, (size, is_scalable) = get_vector_dims(vector_type) or [(1, False)]
    return make_vector_type(
        [*outer_dims, (max(int(size * factor), 1), is_scalable)], get_element_type_or_self(vector_type)
    )


class InterleaveOp(Op, name="vector.interleave"):
    """Interleave the elements of two vectors along the innermost dimension."""

    traits = PURE | SPECULATABLE
    lhs = Operand(VECTOR)
    rhs = Operand(like="lhs")
    result = Result(like="lhs", via=lambda vector_type: _scale_innermost_dim(vector_type, 2))
    format = "$lhs `,` $rhs attr-dict `:` type($lhs) `->` type($result)"


class DeinterleaveOp(Op, name="vector.deinterleave"):
    """Split `source` into its even and odd elements along the innermost dimension."""

    traits = PURE | SPECULATABLE
    source = Operand(RANKED_VECTOR)
    res1 = Result(like="source", via=lambda vector_type: _scale_innermost_dim(vector_type, 0.5))
    res2 = Result(like="res1")
    format = "$source attr-dict `:` type($source) `->` type($res1)"

    def get_asm_result_names(self) -> Sequence[str]:
        return "res1", "res2"

    def verify(self) -> None:
        if get_vector_type(self.source).shape[-1] % 2:
            raise self.error(f"expected an even innermost dimension size, but got {self.source.type}")


def _infer_slice_type(op: ExtractOp | InsertOp, base: Value) -> Type:
    return make_vector_or_scalar_type(
        get_vector_dims(base.type)[len(op.position) :], get_element_type_or_self(base.type)
    )


def _check_position_and_type(op: ExtractOp | InsertOp, base: Value, slice_value: Value) -> None:
    shape = get_vector_type(base).shape
    if len(op.position) > len(shape):
        raise op.error(f"expected at most {len(shape)} indices in 'position', but got {len(op.position)}")
    for position, size in zip(op.position, shape):
        if isinstance(position, int) and not POISON_INDEX <= position < size:
            raise op.error(f"expected a 'position' index in the range [-1, {size}), but got {position}")
    expected_type = _infer_slice_type(op, base)
    is_single_element = isinstance(op, ExtractOp) and slice_value.type is VectorType(
        [1], get_element_type_or_self(expected_type)
    )
    if slice_value.type is not expected_type and not (
        is_single_element and not isinstance(expected_type, VectorType)
    ):
        raise op.error(
            f"expected the extracted or inserted value to have type {expected_type}, "
            f"but got {slice_value.type}"
        )


class ExtractOp(Op, name="vector.extract"):
    """Extract the element or subvector of `source` at `position`."""

    traits = PURE | SPECULATABLE
    source = Operand(VECTOR)
    position = IndexList("static_position")
    result = Result()
    format = "$source `` $position attr-dict `:` type($result) `from` type($source)"

    def infer_result_types(self) -> Sequence[Type]:
        return [_infer_slice_type(self, self.source)]

    def verify(self) -> None:
        _check_position_and_type(self, self.source, self.result)


class InsertOp(Op, name="vector.insert"):
    """Insert `value_to_store` into `dest` at `position`."""

    traits = PURE | SPECULATABLE
    value_to_store = Operand()
    dest = Operand(VECTOR)
    position = IndexList("static_position")
    result = Result(like="dest")
    format = "$value_to_store `,` $dest $position attr-dict `:` type($value_to_store) `into` type($dest)"

    def verify(self) -> None:
        _check_position_and_type(self, self.dest, self.value_to_store)


def _check_strided_slice(
    op: Op, base: Value, offsets: Sequence[int], window: Sequence[tuple[int, bool]], strides: Sequence[int]
) -> None:
    if set(strides) - {1}:
        raise op.error(f"expected all 'strides' to be 1, but got {list(strides)}")
    for dim, (offset, (size, is_scalable), base_dim) in enumerate(
        zip(offsets, window, get_vector_dims(base.type))
    ):
        if offset < 0 or size < 1 or offset + size > base_dim[0]:
            raise op.error(
                f"expected a slice within {base.type} in dimension {dim}, "
                f"but got offset {offset} and size {size}"
            )
        if is_scalable and (size, is_scalable) != base_dim:
            raise op.error(
                f"expected the full size {base_dim[0]} of scalable dimension {dim}, but got {size}"
            )


class ExtractStridedSliceOp(Op, name="vector.extract_strided_slice"):
    """Extract the slice of `source` at `offsets` and `sizes`."""

    traits = PURE | SPECULATABLE
    source = Operand(RANKED_VECTOR)
    offsets = Property(I64_ARRAY)
    sizes = Property(I64_ARRAY)
    strides = Property(I64_ARRAY)
    result = Result(RANKED_VECTOR)
    format = "$source attr-dict `:` type($source) `to` type($result)"

    @classmethod
    def build(cls, source: Value, offsets: Sequence[int], sizes: Sequence[int]) -> ExtractStridedSliceOp:
        return cls(source, offsets=tuple(offsets), sizes=tuple(sizes), strides=(1,) * len(sizes))

    def infer_result_types(self) -> Sequence[Type]:
        vector_type = get_vector_type(self.source)
        return [
            VectorType(
                [*self.sizes, *vector_type.shape[len(self.sizes) :]],
                vector_type.element_type,
                vector_type.scalable,
            )
        ]

    def verify(self) -> None:
        if not len(self.offsets) == len(self.sizes) == len(self.strides) <= get_vector_type(self.source).rank:
            raise self.error(
                "expected 'offsets', 'sizes' and 'strides' of equal length, at most "
                f"{get_vector_type(self.source).rank}, but got {len(self.offsets)}, {len(self.sizes)} and "
                f"{len(self.strides)}"
            )
        _check_strided_slice(
            self,
            self.source,
            self.offsets,
            list(zip(self.sizes, get_vector_type(self.source).scalable)),
            self.strides,
        )
        self.expect_types(self.result_types, self.infer_result_types(), "result")


class InsertStridedSliceOp(Op, name="vector.insert_strided_slice"):
    """Insert `value_to_store` into `dest` at `offsets`."""

    traits = PURE | SPECULATABLE
    value_to_store = Operand(RANKED_VECTOR)
    dest = Operand(RANKED_VECTOR)
    offsets = Property(I64_ARRAY)
    strides = Property(I64_ARRAY)
    result = Result(like="dest")
    format = "$value_to_store `,` $dest attr-dict `:` type($value_to_store) `into` type($dest)"

    @classmethod
    def build(cls, value_to_store: Value, dest: Value, offsets: Sequence[int]) -> InsertStridedSliceOp:
        return cls(
            value_to_store, dest, offsets=tuple(offsets), strides=(1,) * get_vector_type(value_to_store).rank
        )

    def verify(self) -> None:
        check_same_element_type(self, self.value_to_store.type, self.dest.type)
        source_dims, dest_dims = get_vector_dims(self.value_to_store.type), get_vector_dims(self.dest.type)
        self.expect_count(self.offsets, len(dest_dims), "offset")
        self.expect_count(self.strides, len(source_dims), "stride")
        if len(source_dims) > len(dest_dims) or any(
            source_dim[1] != dest_dim[1] for source_dim, dest_dim in zip(source_dims[::-1], dest_dims[::-1])
        ):
            raise self.error(
                "expected a value whose rank and scalable dimensions are compatible with "
                f"{self.dest.type}, but got {self.value_to_store.type}"
            )
        _check_strided_slice(
            self,
            self.dest,
            self.offsets,
            [(1, False)] * (len(dest_dims) - len(source_dims)) + source_dims,
            self.strides,
        )


class FromElementsOp(Op, name="vector.from_elements"):
    """Create a vector from `elements`, in row-major order."""

    traits = PURE | SPECULATABLE
    elements = Operands()
    result = Result(FIXED_VECTOR)
    format = "$elements attr-dict `:` type($result)"

    @classmethod
    def normalize_parsed_fields(cls, fields: Fields) -> None:
        fields["type(elements)"] = [get_element_type_or_self(fields["type(result)"])] * len(
            fields.get("elements", ())
        )

    def verify(self) -> None:
        vector_type = get_vector_type(self.result)
        self.expect_count(self.elements, vector_type.element_count, "element")
        self.expect_types(
            self.operand_types, [vector_type.element_type] * vector_type.element_count, "element"
        )


class ToElementsOp(Op, name="vector.to_elements"):
    """Return the elements of `source` as scalars, in row-major order."""

    traits = PURE | SPECULATABLE
    source = Operand(VECTOR)
    elements = Results()
    format = "$source attr-dict `:` type($source)"

    def infer_result_types(self) -> Sequence[Type] | None:
        vector_type = self.source.type
        if not isinstance(vector_type, VectorType):
            return None
        if vector_type.element_count > MAX_VECTOR_ELEMENTS:
            raise self.error(
                f"expected a result count within the limit of {MAX_VECTOR_ELEMENTS}, "
                f"but got {vector_type.element_count}"
            )
        return [vector_type.element_type] * vector_type.element_count

    def verify(self) -> None:
        self.expect_types(self.result_types, self.infer_result_types() or (), "result")


class VScaleOp(Op, name="vector.vscale"):
    """Return the run-time multiplier of scalable vector sizes."""

    traits = PURE | SPECULATABLE
    result_name = "vscale"
    result = Result(index)
    format = "attr-dict"


class StepOp(Op, name="vector.step"):
    """Create the index vector `[0, 1, ..., n - 1]`."""

    traits = PURE | SPECULATABLE
    result = Result(
        Constraint(
            "a vector of rank 1", lambda t: isinstance(t, VectorType) and t.rank == 1
        ).with_element_constraint(index)
    )
    format = "attr-dict `:` type($result)"


class ConstantMaskOp(Op, name="vector.constant_mask"):
    """Create a mask that is true at the indices below `mask_dim_sizes`."""

    traits = PURE | SPECULATABLE
    mask_dim_sizes = Property(DENSE_I64_ARRAY)
    result = Result(ANY_MASK)
    format = "$mask_dim_sizes attr-dict `:` type($result)"

    def verify(self) -> None:
        sizes, dims = self.mask_dim_sizes, get_vector_dims(self.result.type) or [(1, False)]
        self.expect_count(sizes, len(dims), "size")
        for size, (dim_size, is_scalable) in zip(sizes, dims):
            if not 0 <= size <= dim_size or (is_scalable and size not in (0, dim_size)):
                raise self.error(
                    f"expected a mask size in the range [0, {dim_size}] (an endpoint if scalable), "
                    f"but got {size}"
                )
        if 0 in sizes and any(sizes):
            raise self.error(f"expected all 'mask_dim_sizes' to be 0 if one is 0, but got {list(sizes)}")


class CreateMaskOp(Op, name="vector.create_mask"):
    """Create a mask that is true at the indices below the run-time values `bounds`."""

    traits = PURE | SPECULATABLE
    bounds = Operands(index)
    result = Result(ANY_MASK)
    format = "$bounds attr-dict `:` type($result)"

    def verify(self) -> None:
        self.expect_count(self.bounds, get_vector_type(self.result).rank or 1, "operand")
