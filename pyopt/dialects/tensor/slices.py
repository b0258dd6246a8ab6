"""Ops that extract and insert tensor slices."""

from collections.abc import Collection, Iterable, Sequence
from typing import Self

from pyopt.dialects.indexing_utils import drop_indices
from pyopt.dialects.shaped import get_static_sizes
from pyopt.dialects.slicing import ExtractLike, OffsetSizeAndStrideOpInterface, Slice
from pyopt.ir import IntOrValue, Op, Operand, Result, TensorType, Type, Value
from pyopt.ir.constraints import RANKED_TENSOR
from pyopt.ir.traits import PURE


def infer_slice_result_type(
    source: Type, sizes: Iterable[IntOrValue], dropped: Collection[int] = ()
) -> TensorType:
    assert isinstance(source, TensorType)
    shape = get_static_sizes(sizes)
    return TensorType(
        drop_indices(shape, dropped) if dropped else shape, source.element_type, source.encoding
    )


class _Source(Op):
    source = Operand(RANKED_TENSOR)


class _SourceAndDest(_Source):
    dest = Operand(RANKED_TENSOR)


class ExtractSliceOp(ExtractLike, _Source, name="tensor.extract_slice"):
    """Extract the slice of `source` at `offsets`, `sizes` and `strides`."""

    traits = PURE
    result_name = "extracted_slice"
    result = Result(RANKED_TENSOR)

    @staticmethod
    def infer_slice_type(source: Value, slice_parameters: Slice, dropped: Collection[int]) -> Type:
        return infer_slice_result_type(source.type, slice_parameters.sizes, dropped)

    def infer_result_types(self) -> Sequence[Type]:
        return [infer_slice_result_type(self.source.type, self.sizes)]


class InsertSliceLike(OffsetSizeAndStrideOpInterface, _SourceAndDest):
    format = "$source `into` $dest `` $offsets $sizes $strides attr-dict `:` type($source) `into` type($dest)"

    @classmethod
    def build(
        cls,
        source: Value,
        dest: Value,
        offsets: Iterable[IntOrValue],
        sizes: Iterable[IntOrValue],
        strides: Iterable[IntOrValue] | None = None,
    ) -> Self:
        return cls(source, dest, *Slice.from_lists(offsets, sizes, strides))

    @property
    def base(self) -> Value:
        return self.dest

    @property
    def slice_value(self) -> Value:
        return self.source


class InsertSliceOp(InsertSliceLike, name="tensor.insert_slice"):
    """Return `dest` with the slice at `offsets`, `sizes` and `strides` replaced by `source`."""

    traits = PURE
    result_name = "inserted_slice"
    result = Result(RANKED_TENSOR, like="dest")


class ParallelInsertSliceOp(InsertSliceLike, name="tensor.parallel_insert_slice"):
    """Insert `source` into a slice of a shared output of `scf.forall`."""

    allowed_parents = ("scf.forall.in_parallel",)
