"""Offsets, sizes and strides, and the base classes of tensor slice and memref subview ops."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple, Self

from pyopt.dialects.indexing_utils import drop_indices
from pyopt.dialects.shaped import get_static_sizes
from pyopt.ir import IndexList, IntOrValue, Op, Shape, ShapedType, Type, Value, get_shape
from pyopt.ir.field_checks import cache_by_signature


class Slice(NamedTuple):
    offsets: Sequence[IntOrValue]
    sizes: Sequence[IntOrValue]
    strides: Sequence[IntOrValue]

    @classmethod
    def from_lists(
        cls,
        offsets: Iterable[IntOrValue],
        sizes: Iterable[IntOrValue],
        strides: Iterable[IntOrValue] | None = None,
    ) -> Slice:
        """Return a slice of `offsets`, `sizes` and `strides`. The strides default to 1."""
        start_offsets = list(offsets)
        return cls(start_offsets, list(sizes), [1] * len(start_offsets) if strides is None else list(strides))

    def find_out_of_bounds_dim(self, shape: Shape) -> int | None:
        """Return the first dimension in which the slice is statically out of bounds of `shape`, or `None`."""
        for dim, (extent, offset, size, stride) in enumerate(zip(shape, *self)):
            if extent is None or not isinstance(offset, int):
                continue
            if offset > extent or (offset == extent and size != 0):
                return dim
            if isinstance(size, int) and isinstance(stride, int) and size:
                if not 0 <= offset + (size - 1) * stride < extent:
                    return dim
        return None


def find_dropped_unit_dims(
    full: Shape, reduced: Shape, full_tags: Sequence[object] = (), reduced_tags: Sequence[object] = ()
) -> list[int] | None:
    """Return the unit dimensions whose removal turns `full` into `reduced`, or `None` if there is no such
    set.

    If the choice is ambiguous, drop the outermost. Retained dimensions must also have equal entries in
    `full_tags` and `reduced_tags`, if those are passed.
    """
    dropped_dims, remaining_count = [], len(reduced)
    for dim in reversed(range(len(full))):
        last_index = remaining_count - 1
        if (
            remaining_count
            and full[dim] == reduced[last_index]
            and (not full_tags or full_tags[dim] == reduced_tags[last_index])
        ):
            remaining_count = last_index
        elif full[dim] == 1:
            dropped_dims.append(dim)
        else:
            return None
    return None if remaining_count else dropped_dims[::-1]


class OffsetSizeAndStrideOpInterface(Op):
    """Base class of ops that access the slice `slice_value` of `base` by offsets, sizes and strides."""

    offsets = IndexList("static_offsets")
    sizes = IndexList("static_sizes")
    strides = IndexList("static_strides")

    @property
    def base(self) -> Value:
        return self.operands[0]

    @property
    def base_type(self) -> ShapedType:
        return self.base.type_as(ShapedType)

    @property
    def slice_value(self) -> Value:
        return self.results[0]

    @property
    def slice(self) -> Slice:
        return Slice(self.offsets, self.sizes, self.strides)

    @property
    def has_unit_strides(self) -> bool:
        return all(stride == 1 for stride in self.strides)

    @property
    def dropped_dims(self) -> list[int]:
        """The dimensions of `base` that the rank-reduced `slice_value` drops."""
        dropped = find_dropped_unit_dims(get_static_sizes(self.sizes), get_shape(self.slice_value.type))
        assert dropped is not None, "the op has not been verified"
        return dropped

    @property
    def kept_dims(self) -> list[int]:
        """For each dimension of `slice_value`, the corresponding dimension of `base`."""
        return drop_indices(range(len(self.sizes)), self.dropped_dims)

    @property
    def reduced_sizes(self) -> list[IntOrValue]:
        return drop_indices(self.sizes, self.dropped_dims)

    def _get_static_lists(self) -> tuple[Any, Any, Any]:
        """Return the offsets, sizes and strides with `None` for each value, which is faster than `slice`."""
        get_property = self.properties.get
        return (
            get_property("static_offsets", ()),
            get_property("static_sizes", ()),
            get_property("static_strides", ()),
        )

    def check_lists(self, offset_count: int, rank: int) -> None:
        offsets, sizes, strides = self._get_static_lists()
        if (len(offsets), len(sizes), len(strides)) != (offset_count, rank, rank):
            self.expect_count(offsets, offset_count, "offset")
            self.expect_count(sizes, rank, "size")
            self.expect_count(strides, rank, "stride")
        for list_name, entries in (("offset", offsets), ("size", sizes)):
            for entry in entries:
                if entry is not None and entry < 0:
                    raise self.error(f"expected a non-negative {list_name}, but got {entry}")

    @cache_by_signature
    def verify(self) -> None:
        base_type, slice_type = self.base_type, self.slice_value.type_as(ShapedType)
        rank = base_type.rank
        self.check_lists(rank, rank)
        static_sizes = self.properties.get("static_sizes", ())
        if (
            slice_type.element_type is not base_type.element_type
            or find_dropped_unit_dims(static_sizes, slice_type.shape) is None
        ):
            expected = slice_type.with_shape(static_sizes).with_element_type(base_type.element_type)
            raise self.error(
                f"expected the slice type {expected} or a rank-reduced version, but got {slice_type}"
            )
        if (dim := Slice(*self._get_static_lists()).find_out_of_bounds_dim(base_type.shape)) is not None:
            raise self.error(f"slice is out of bounds of {base_type} in dimension {dim}")


class ExtractLike(OffsetSizeAndStrideOpInterface):
    """Base class of ops that return a slice of `source`."""

    format = "$source `` $offsets $sizes $strides attr-dict `:` type($source) `to` type($result)"

    @classmethod
    def build(
        cls,
        source: Value,
        offsets: Iterable[IntOrValue],
        sizes: Iterable[IntOrValue],
        strides: Iterable[IntOrValue] | None = None,
        *,
        dropped: Collection[int] = (),
    ) -> Self:
        """Build a slice of `source` whose result type omits the unit dimensions `dropped`."""
        slice_parameters = Slice.from_lists(offsets, sizes, strides)
        return cls(source, *slice_parameters, result=cls.infer_slice_type(source, slice_parameters, dropped))

    @staticmethod
    def infer_slice_type(source: Value, slice_parameters: Slice, dropped: Collection[int]) -> Type:
        raise NotImplementedError
