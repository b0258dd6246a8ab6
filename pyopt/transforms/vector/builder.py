"""`VectorBuilder`, and indexing and masking utilities for vector rewrites."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Literal

from pyopt.dialects import arith, ub, vector
from pyopt.dialects.vector.common import (
    Dim,
    get_vector_dims,
    get_vector_type,
    make_vector_or_scalar_type,
    make_vector_type,
)
from pyopt.ir import (
    FloatType,
    IntOrValue,
    Op,
    ScalarAttr,
    TransformError,
    Type,
    Value,
    VectorType,
    clone_with_element_type,
    f32,
    get_bit_width,
    get_element_type_or_self,
    i1,
    i64,
    index,
    registry,
)
from pyopt.ir.traits import ELEMENTWISE
from pyopt.ir.types import has_signedness
from pyopt.limits import MAX_UNROLLED_PIECES
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_values
from pyopt.transforms.utils import control_flow

Position = tuple[int, ...]


def get_arith_mnemonic(kind: str, value_type: Type) -> str:
    """Return the arith mnemonic of the combining `kind` on `value_type`: "addf" for "add" on floats."""
    if kind in ("add", "mul", "and", "or", "xor"):
        return kind + ("f" if isinstance(get_element_type_or_self(value_type), FloatType) else "i")
    return kind


def get_combining_kind(mnemonic: str) -> str:
    """Return the combining kind of the arith op `mnemonic`: "add" for "addf"."""
    return mnemonic[:-1] if mnemonic[:-1] in ("add", "mul", "and", "or", "xor") else mnemonic


def has_arith_element_type(value: Value) -> bool:
    """Return whether arith ops accept the elements of `value`, which excludes types like `si8` and `ui8`."""
    return not has_signedness(get_element_type_or_self(value.type))


def check_unrolling(op: Op, shape: Sequence[int]) -> None:
    """Raise `TransformError` if unrolling `op` over `shape` exceeds `MAX_UNROLLED_PIECES`."""
    if (piece_count := math.prod(shape)) > MAX_UNROLLED_PIECES:
        raise TransformError(
            f"lowering this '{op.name}' would cut it into {piece_count} pieces, and the limit is"
            f" {MAX_UNROLLED_PIECES} (MAX_UNROLLED_PIECES): tile it first",
            op.location,
        )


def iterate_positions(shape: Sequence[int]) -> Iterator[Position]:
    """Iterate over the positions in `shape` in row-major order."""
    return itertools.product(*map(range, shape))


def delinearize(linear_index: int, shape: Sequence[int]) -> list[int]:
    coordinates = []
    for size in reversed(shape):
        linear_index, coordinate = divmod(linear_index, size)
        coordinates.append(coordinate)
    return coordinates[::-1]


def linearize(position: Sequence[int], shape: Sequence[int]) -> int:
    """Return the row-major index in `shape` of the first element at `position`, which may be partial."""
    linear_index = 0
    for coordinate, size in itertools.zip_longest(position, shape, fillvalue=0):
        linear_index = linear_index * size + coordinate
    return linear_index


def is_vector_elementwise(op: Op) -> bool:
    """Return whether `op` is an elementwise op whose only result is a vector."""
    return (
        bool(op.traits & ELEMENTWISE) and len(op.results) == 1 and isinstance(op.results[0].type, VectorType)
    )


def get_masking_op(op: Op) -> vector.MaskOp | None:
    parent = op.parent
    return parent if isinstance(parent, vector.MaskOp) else None


def get_region_mask(op: Op) -> Value | None:
    """Return the mask of the `vector.mask` around `op`, or `None`."""
    return mask_op.mask if (mask_op := get_masking_op(op)) else None


class VectorBuilder:
    """Creates vector ops with `rewriter`. Only `broadcast` and `transpose` omit a no-op."""

    def __init__(self, rewriter: Rewriter) -> None:
        self.rewriter = rewriter
        self.value = rewriter.value

    @classmethod
    def create_before(cls, op: Op, rewriter: Rewriter) -> VectorBuilder:
        """Return a builder that inserts before `op`, or before the `vector.mask` around it."""
        return cls(rewriter.before(get_masking_op(op) or op))

    def replace(self, op: Op, *values: Value) -> Literal[True]:
        """Replace the op, together with any `vector.mask` around it."""
        self.rewriter.replace(get_masking_op(op) or op, values)
        return True

    def create_constant(self, number: float | ScalarAttr, result_type: Type) -> Value:
        return self.value(arith.ConstantOp.build(number, result_type))

    def create_poison(self, result_type: Type) -> Value:
        return self.value(ub.PoisonOp(result=result_type))

    def extract(self, source: Value, *position: IntOrValue) -> Value:
        result_type = make_vector_or_scalar_type(
            get_vector_dims(source.type)[len(position) :], get_element_type_or_self(source.type)
        )
        return self.value(vector.ExtractOp(source, position, result=result_type))

    def insert(self, source: Value, dest: Value, *position: IntOrValue) -> Value:
        return self.value(vector.InsertOp(source, dest, position, result=dest.type))

    def insert_subvectors(
        self, dest: Value, depth: int, create_subvector: Callable[[Position], Value]
    ) -> Value:
        """Return `dest` with `create_subvector(position)` inserted at each position of its `depth` outer
        dims.
        """
        for position in iterate_positions(get_vector_type(dest).shape[:depth]):
            dest = self.insert(create_subvector(position), dest, *position)
        return dest

    def extract_slice(self, source: Value, offsets: Sequence[int], sizes: Sequence[int]) -> Value:
        return self.value(vector.ExtractStridedSliceOp.build(source, offsets, sizes))

    def insert_slice(self, source: Value, dest: Value, offsets: Sequence[int]) -> Value:
        return self.value(vector.InsertStridedSliceOp.build(source, dest, offsets))

    def shuffle(self, lhs: Value, rhs: Value, lanes: Sequence[int]) -> Value:
        result_type = VectorType(
            [len(lanes), *get_vector_type(lhs).shape[1:]], get_element_type_or_self(lhs.type)
        )
        return self.value(vector.ShuffleOp(lhs, rhs, mask=tuple(lanes), result=result_type))

    def broadcast(self, source: Value, dims: Sequence[Dim]) -> Value:
        result_type = make_vector_type(dims, get_element_type_or_self(source.type))
        return (
            source
            if source.type is result_type
            else self.value(vector.BroadcastOp(source, result=result_type))
        )

    def reshape(self, source: Value, dims: Sequence[Dim]) -> Value:
        return self.value(
            vector.ShapeCastOp(source, result=make_vector_type(dims, get_element_type_or_self(source.type)))
        )

    def transpose(self, source: Value, permutation: Sequence[int]) -> Value:
        if list(permutation) == sorted(permutation):
            return source
        dims = get_vector_dims(source.type)
        result_type = make_vector_type(
            [dims[dim] for dim in permutation], get_element_type_or_self(source.type)
        )
        return self.value(vector.TransposeOp(source, permutation=tuple(permutation), result=result_type))

    def align_dims(
        self,
        source: Value,
        labels: Sequence[Hashable],
        result_labels: Sequence[Hashable],
        dims: Sequence[Dim],
    ) -> Value:
        """Broadcast and transpose `source`, whose dimensions have `labels`, to `dims` with
        `result_labels`.
        """
        broadcast_dims = [(label, dim) for label, dim in zip(result_labels, dims) if label not in labels]
        if broadcast_dims:
            source = self.broadcast(source, [dim for _, dim in broadcast_dims] + get_vector_dims(source.type))
        source_labels = [label for label, _ in broadcast_dims] + list(labels)
        return self.transpose(source, [source_labels.index(label) for label in result_labels])

    def combine(self, kind: str, lhs: Value, rhs: Value) -> Value:
        op_class = registry.find_op(f"arith.{get_arith_mnemonic(kind, lhs.type)}")
        assert op_class is not None
        return self.value(op_class(lhs, rhs))

    def select(self, mask: Value | None, true_value: Value, false_value: Value) -> Value:
        return true_value if mask is None else self.value(arith.SelectOp(mask, true_value, false_value))

    def intersect_masks(self, lhs: Value | None, rhs: Value) -> Value:
        return rhs if lhs is None else self.value(arith.AndIOp(lhs, rhs))

    def compare(self, predicate: str, lhs: IntOrValue, rhs: IntOrValue) -> Value:
        return self.value(
            arith.CmpIOp(*get_or_create_index_values(self.rewriter, [lhs, rhs]), predicate=predicate)
        )

    def multiply_accumulate(self, kind: str, lhs: Value, rhs: Value, acc: Value | None) -> Value:
        """Return `kind(lhs * rhs, acc)`, as a `vector.fma` for a sum of float vectors."""
        if (
            acc is not None
            and isinstance(acc.type, VectorType)
            and get_arith_mnemonic(kind, acc.type) == "addf"
        ):
            return self.value(vector.FMAOp(lhs, rhs, acc))
        product = self.combine("mul", lhs, rhs)
        return product if acc is None else self.combine(kind, product, acc)

    def promote(self, source: Value, target_type: Type) -> Value:
        """Cast the elements of `source` to those of `target_type` like `vector.contract`: integers are
        signed.
        """
        source_element, target_element = (
            get_element_type_or_self(source.type),
            get_element_type_or_self(target_type),
        )
        if source_element is target_element:
            return source

        def create_cast(cast_class: type[Op], operand: Value, element_type: Type) -> Value:
            return self.value(cast_class(operand, result=clone_with_element_type(source.type, element_type)))

        source_width, target_width = get_bit_width(source_element), get_bit_width(target_element)
        if not isinstance(source_element, FloatType) and isinstance(target_element, FloatType):
            integer = create_cast(arith.IndexCastOp, source, i64) if source_element is index else source
            return create_cast(arith.SIToFPOp, integer, target_element)
        if index in (source_element, target_element):
            return create_cast(arith.IndexCastOp, source, target_element)
        if not isinstance(source_element, FloatType):
            cast_class = arith.TruncIOp if target_width < source_width else arith.ExtSIOp
            return create_cast(cast_class, source, target_element)
        if source_width < target_width:
            return create_cast(arith.ExtFOp, source, target_element)
        # No op converts between two formats of one width, and `f32` holds all of those.
        wider_value = create_cast(arith.ExtFOp, source, f32) if source_width == target_width else source
        return create_cast(arith.TruncFOp, wider_value, target_element)

    def create_mask(self, bounds: Sequence[IntOrValue], dims: Sequence[Dim]) -> Value:
        return self.value(
            vector.CreateMaskOp(
                get_or_create_index_values(self.rewriter, bounds), result=make_vector_type(dims, i1)
            )
        )

    def insert_masked(self, mask: Value | None, op: Op) -> list[Value]:
        """Insert `op`, inside a `vector.mask` unless `mask` is `None`, and return the results."""
        return self.rewriter.insert(op if mask is None else vector.MaskOp.build(mask, op)).results

    def reduce(self, kind: str, row: Value, acc: Value | None, mask: Value | None = None) -> Value:
        return self.insert_masked(
            mask, vector.ReductionOp(row, acc, kind=kind, result=get_element_type_or_self(row.type))
        )[0]

    def create_for(
        self,
        count: int,
        init_args: Sequence[Value],
        body: Callable[[VectorBuilder, Value, list[Value]], list[Value]],
    ) -> list[Value]:
        """Create an `scf.for` from 0 to `count` with `init_args`, and return its results."""
        bounds = get_or_create_index_values(self.rewriter, [0, count, 1])
        return control_flow.create_for(self.rewriter, bounds, init_args, body, VectorBuilder)

    def create_if(
        self,
        condition: Value,
        result_types: Sequence[Type],
        *region_builders: Callable[[VectorBuilder], Sequence[Value] | None],
    ) -> list[Value]:
        """Create an `scf.if` and return its results. Each of `region_builders` returns what it yields."""
        return control_flow.create_if(self.rewriter, condition, result_types, region_builders, VectorBuilder)
