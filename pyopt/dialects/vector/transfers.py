"""`vector.transfer_read` and `vector.transfer_write`."""

from collections.abc import Sequence
from typing import ClassVar, Self

from pyopt.dialects.arith import constant_int
from pyopt.dialects.shaped import check_index_count
from pyopt.dialects.vector.common import MASK, Maskable, get_vector_dims, get_vector_type, make_vector_type
from pyopt.ir import (
    AffineConstant,
    AffineMap,
    MemRefType,
    Operand,
    Operands,
    OptionalOperand,
    OptionalResult,
    ParseError,
    Property,
    Result,
    ShapedType,
    TensorType,
    Type,
    Value,
    VectorType,
    get_bit_width,
    get_element_type_or_self,
    get_shape,
    i1,
    index,
)
from pyopt.ir.constraints import RANKED_MEMREF, RANKED_TENSOR, VECTOR
from pyopt.ir.core import Effect
from pyopt.ir.fields import EffectKind
from pyopt.ir.properties import AFFINE_MAP, BOOL, make_array_codec
from pyopt.syntax import Fields, Printer, builds, prints

IN_BOUNDS = make_array_codec(BOOL)


def get_transfer_rank(base: Type, vector: Type) -> int:
    """Return the number of dimensions of `vector` that index `base`, whose elements may be vectors."""
    return len(get_shape(vector)) - len(get_shape(get_element_type_or_self(base)))


def get_minor_identity_map(base: Type, vector: Type) -> AffineMap:
    """Return the minor identity map from the innermost dimensions of `base` to `vector`."""
    rank, transfer_rank = len(get_shape(base)), get_transfer_rank(base, vector)
    if rank == 0 and get_shape(vector) == (1,) and transfer_rank:
        return AffineMap(0, 0, [0])
    return AffineMap.projection(rank, range(rank - transfer_rank, rank))


def infer_transfer_mask_type(vector: Type, permutation_map: AffineMap) -> VectorType:
    """Return the mask type: the non-broadcast dimensions of `vector`, in the order of the base."""
    transferred_dims = sorted(
        [
            (dim, size)
            for dim, size in zip(permutation_map.dim_positions, get_vector_dims(vector))
            if dim is not None
        ]
    )
    return make_vector_type([size for _, size in transferred_dims] or [(1, False)], i1)


class TransferOp(Maskable):
    base: Operand
    indices: Operands
    mask: OptionalOperand
    permutation_map = Property(AFFINE_MAP)
    in_bounds = Property(IN_BOUNDS)
    access: ClassVar[EffectKind]

    @property
    def vector(self) -> Value:
        raise NotImplementedError

    @property
    def vector_type(self) -> VectorType:
        return get_vector_type(self.vector)

    @property
    def is_on_tensor(self) -> bool:
        return isinstance(self.base.type, TensorType)

    @property
    def extents(self) -> list[int]:
        """The number of accessed elements in each dimension of `base`, with `vscale` counted as 1."""
        sizes = dict(zip(self.permutation_map.dim_positions, self.vector_type.static_shape))
        return [sizes.get(dim, 1) for dim in range(len(self.indices))]

    @property
    def is_minor_identity(self) -> bool:
        return self.permutation_map is get_minor_identity_map(self.base.type, self.vector.type)

    @property
    def has_out_of_bounds_dim(self) -> bool:
        return not all(
            is_in_bounds or dim is None
            for is_in_bounds, dim in zip(self.in_bounds, self.permutation_map.dim_positions)
        )

    @property
    def is_masked(self) -> bool:
        return self.mask is not None or self.masking_op is not None

    def get_expected_mask_type(self) -> VectorType:
        return infer_transfer_mask_type(self.vector.type, self.permutation_map)

    def get_effects(self) -> Sequence[Effect]:
        return () if self.is_on_tensor else [(self.access, self.base)]

    @classmethod
    def normalize_parsed_fields(cls, fields: Fields) -> None:
        base_type, vector = fields["type(base)"], fields.get("type(result)") or fields["type(value_to_store)"]
        if not isinstance(base_type, TensorType | MemRefType) or not isinstance(vector, VectorType):
            raise ParseError(
                f"expected a ranked tensor or memref type and a vector type, but got {base_type} and {vector}"
            )
        attributes = fields["attributes"] = fields["attributes"] or {}
        if "permutation_map" not in attributes:
            if not 0 <= get_transfer_rank(base_type, vector) <= base_type.rank and (
                base_type.rank or vector.shape != (1,)
            ):
                raise ParseError(
                    f"expected a 'permutation_map' for a transfer between {base_type} and {vector}"
                )
            attributes["permutation_map"] = get_minor_identity_map(base_type, vector)
        if isinstance(permutation_map := attributes["permutation_map"], AffineMap):
            attributes.setdefault("in_bounds", IN_BOUNDS.encode((False,) * len(permutation_map.results)))

    def verify(self) -> None:
        base_type, vector, permutation_map = (
            self.base.type_as(ShapedType),
            self.vector_type,
            self.permutation_map,
        )
        check_index_count(self, self.indices, self.base)
        if (permutation_map.dim_count, permutation_map.symbol_count, len(permutation_map.results)) != (
            base_type.rank,
            0,
            get_transfer_rank(base_type, vector),
        ):
            raise self.error(
                f"expected a 'permutation_map' from the dimensions of {base_type} to those of {vector}, "
                f"but got {permutation_map}"
            )
        dims = [dim for dim in permutation_map.dim_positions if dim is not None]
        zero_count = permutation_map.results.count(AffineConstant(0)) if self.access == "read" else 0
        if len(set(dims)) + zero_count != len(permutation_map.results):
            allowed_text = "distinct dimensions or 0" if self.access == "read" else "distinct dimensions"
            raise self.error(
                f"expected the results of 'permutation_map' to be {allowed_text}, but got {permutation_map}"
            )
        self.expect_count(self.in_bounds, len(permutation_map.results), "in_bounds flag")
        element_type = base_type.element_type
        if _get_innermost_bit_width(vector) % (_get_innermost_bit_width(element_type) or 1):
            raise self.error(
                "expected the bit width of the innermost dimension to be a multiple of that of "
                f"{element_type}, but got {vector}"
            )
        if self.mask is not None and (
            isinstance(element_type, VectorType) or self.mask.type is not self.get_expected_mask_type()
        ):
            raise self.error(
                f"expected a mask of type {self.get_expected_mask_type()} and a base with scalar elements, "
                f"but got {self.mask.type} and {base_type}"
            )


def _get_innermost_bit_width(value_type: Type) -> int:
    has_width = hasattr(get_element_type_or_self(value_type), "width")
    return ((get_shape(value_type)[-1:] or (1,))[0] or 1) * get_bit_width(value_type) if has_width else 0


class TransferReadOp(TransferOp, name="vector.transfer_read"):
    """Read a vector from `base` at `indices`, with `padding` for out-of-bounds elements."""

    access = "read"
    base = Operand(RANKED_TENSOR | RANKED_MEMREF)
    indices = Operands(index)
    padding = Operand(like="base", via=get_element_type_or_self)
    mask = OptionalOperand(MASK)
    result = Result(VECTOR)
    format = (
        "$base `[` $indices `]` `,` $padding (`,` $mask^)? `` custom<vector_transfer_attributes>"
        " `:` type($base) `,` type($result)"
    )

    @classmethod
    def build(
        cls,
        vector_type: VectorType,
        base: Value,
        indices: Sequence[Value],
        padding: Value,
        *,
        permutation_map: AffineMap | None = None,
        in_bounds: Sequence[bool] | None = None,
        mask: Value | None = None,
    ) -> Self:
        permutation_map = permutation_map or get_minor_identity_map(base.type, vector_type)
        in_bounds_flags = tuple(in_bounds or [False] * len(permutation_map.results))
        return cls(
            base,
            indices,
            padding,
            mask,
            permutation_map=permutation_map,
            in_bounds=in_bounds_flags,
            result=vector_type,
        )

    @property
    def vector(self) -> Value:
        return self.result


class TransferWriteOp(TransferOp, name="vector.transfer_write"):
    """Write `value_to_store` into `base` at `indices`, skipping out-of-bounds elements."""

    access = "write"
    value_to_store = Operand(VECTOR)
    base = Operand(RANKED_TENSOR | RANKED_MEMREF)
    indices = Operands(index)
    mask = OptionalOperand(MASK)
    result = OptionalResult(RANKED_TENSOR)
    format = (
        "$value_to_store `,` $base `[` $indices `]` (`,` $mask^)? `` custom<vector_transfer_attributes>"
        " `:` type($value_to_store) `,` type($base)"
    )

    @classmethod
    def build(
        cls,
        vector: Value,
        base: Value,
        indices: Sequence[Value],
        *,
        permutation_map: AffineMap | None = None,
        in_bounds: Sequence[bool] | None = None,
        mask: Value | None = None,
    ) -> Self:
        permutation_map = permutation_map or get_minor_identity_map(base.type, vector.type)
        in_bounds_flags = tuple(in_bounds or [False] * len(permutation_map.results))
        return cls(vector, base, indices, mask, permutation_map=permutation_map, in_bounds=in_bounds_flags)

    @property
    def vector(self) -> Value:
        return self.value_to_store

    @property
    def inits(self) -> list[Value]:
        return [self.base] * len(self.results)

    @property
    def overwrites_base(self) -> bool:
        """Whether the op writes every element of `base`. In-bounds indices are then necessarily 0."""
        sizes = dict(zip(self.permutation_map.dim_positions, self.vector_type.shape))
        is_covered = all(sizes.get(dim, 1) == size for dim, size in enumerate(get_shape(self.base.type)))
        at_start = not self.has_out_of_bounds_dim or all(constant_int(value) == 0 for value in self.indices)
        return is_covered and at_start and not self.is_masked and not self.vector_type.is_scalable

    def infer_result_types(self) -> Sequence[Type]:
        return [self.base.type] if self.is_on_tensor else []

    def verify(self) -> None:
        super().verify()
        self.expect_types(self.result_types, self.infer_result_types(), "result")


builds("vector_transfer_attributes")(lambda attributes: {"attributes": attributes})


@prints("vector_transfer_attributes")
def _print_attributes(printer: Printer, op: TransferOp) -> str:
    elided_attributes = ["permutation_map"] * (
        op.is_minor_identity and None not in op.permutation_map.dim_positions
    ) + ["in_bounds"] * (not any(op.in_bounds))
    return printer.format_attr_dict(op, elided_attributes)
