"""Loads and stores one vector of an access, with the cheapest ops that its stride allows."""

from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

from pyopt.codegen.kernels import Access
from pyopt.codegen.machine import CACHE_LINE_BYTES
from pyopt.dialects import arith, memref, vector
from pyopt.ir import IntOrValue, Value, VectorType, index
from pyopt.transforms.memref.views import compute_linear_offset
from pyopt.transforms.utils.kernel_builder import KernelBuilder

MAX_SHUFFLED_STRIDE = 4
"""Up to this stride, a vector is shuffled out of a longer contiguous one instead of gathered."""
_MAX_SLOW_MASK_BYTES = 32
"""Processors with vectors of up to this size have slow masked accesses, or none."""


class Lanes(NamedTuple):
    """`width` consecutive iterations of `loop`, of which the first `active_count` exist."""

    loop: int
    width: int
    active_count: IntOrValue

    def create_mask(self, builder: KernelBuilder) -> Value:
        return builder.create_mask(self.active_count, self.width)

    def get_unmasked_count(self, buffer: Value) -> int | None:
        """Return `active_count` if accessing that many elements of `buffer` is faster than a mask."""
        has_slow_mask = self.width * Access(buffer, 0, ()).element_size <= _MAX_SLOW_MASK_BYTES
        return self.active_count if isinstance(self.active_count, int) and has_slow_mask else None

    def select_active(self, builder: KernelBuilder, active: Value, inactive: Value) -> Value:
        """Return the vector with `active` in the lanes that exist and `inactive` in the others."""
        if self.active_count == self.width:
            return active
        active, inactive = [builder.broadcast(value, self.width) for value in (active, inactive)]
        return builder.create_value(arith.SelectOp, self.create_mask(builder), active, inactive)


class Point(NamedTuple):
    """The iteration `origin + offsets`, and with `lanes` those after it.

    If it belongs to a square tile, `square_loop` is the loop along which that tile has `lanes.width` rows.
    """

    origin: tuple[IntOrValue, ...]
    offsets: tuple[int, ...]
    lanes: Lanes | None = None
    square_loop: int | None = None


def compute_address(builder: KernelBuilder, access: Access, point: Point) -> IntOrValue:
    """Return the index into `access.buffer` of the first element that `point` accesses."""
    base_offset = builder.get_or_create(
        (access, point.origin),
        lambda: compute_linear_offset(builder, access.offset, point.origin, access.strides),
    )
    return builder.create_add(base_offset, compute_linear_offset(builder, 0, point.offsets, access.strides))


def create_lane_offsets(builder: KernelBuilder, stride: IntOrValue, width: int) -> Value:
    """Return the vector `[0, stride, 2 * stride, ...]` of `width` lanes."""
    lane_indices = builder.create_value(vector.StepOp, result=VectorType([width], index))
    if stride == 1:
        return lane_indices
    return builder.create_value(
        arith.MulIOp, lane_indices, builder.broadcast(builder.to_value(stride), width)
    )


def load_contiguous(builder: KernelBuilder, buffer: Value, address: IntOrValue, lanes: Lanes) -> Value:
    """Return the `lanes.active_count` elements of `buffer` from `address`."""
    result_type = VectorType([lanes.width], Access(buffer, 0, ()).element_type)
    indices = [builder.to_value(address)]
    if lanes.active_count == lanes.width:
        return builder.rewriter.value(vector.LoadOp(buffer, indices, result=result_type))
    if count := lanes.get_unmasked_count(buffer):
        prefix = builder.rewriter.value(
            vector.LoadOp(buffer, indices, result=result_type.with_shape([count]))
        )
        zeros = builder.create_constant(0, prefix.type)
        return builder.shuffle(prefix, zeros, [min(lane, count) for lane in range(lanes.width)])
    mask, zero_vector = lanes.create_mask(builder), builder.create_constant(0, result_type)
    return builder.rewriter.value(vector.MaskedLoadOp(buffer, indices, mask, zero_vector, result=result_type))


def _load_shuffled(
    builder: KernelBuilder, buffer: Value, address: IntOrValue, stride: int, lanes: Lanes
) -> Value:
    """Return every `stride`-th element of `buffer` from `address`, without reading past the last one."""
    span = compute_linear_offset(builder, 1 - stride, [lanes.active_count], [stride])
    offsets = range(0, stride * lanes.width, stride)
    if lanes.active_count != lanes.width:
        wide_vector = load_contiguous(builder, buffer, address, Lanes(lanes.loop, offsets.stop, span))
        return builder.shuffle(wide_vector, wide_vector, offsets)
    # Two overlapping loads need no mask, which is slow with AVX2.
    length = (stride + 1) // 2 * lanes.width
    tail_start = offsets[-1] + 1 - length
    head, tail = [
        load_contiguous(
            builder, buffer, builder.create_add(address, start), Lanes(lanes.loop, length, length)
        )
        for start in (0, tail_start)
    ]
    return builder.shuffle(
        head, tail, [offset if offset < length else offset - tail_start + length for offset in offsets]
    )


def gather(builder: KernelBuilder, buffer: Value, address: IntOrValue, offsets: Value, lanes: Lanes) -> Value:
    """Return the elements of `buffer` at `address` plus each active lane of `offsets`."""
    zero_vector = builder.create_constant(0, VectorType([lanes.width], Access(buffer, 0, ()).element_type))
    base_offset, mask = builder.to_value(address), lanes.create_mask(builder)
    return builder.rewriter.value(
        vector.GatherOp(buffer, [base_offset], offsets, mask, zero_vector, result=zero_vector.type)
    )


def _transpose_square(builder: KernelBuilder, rows: Sequence[Value]) -> Sequence[Value]:
    """Return the columns of the square matrix `rows`, whose size is a power of two."""
    width, half_width = len(rows), len(rows) // 2
    masks = [
        [lane // 2 + start_lane + lane % 2 * width for lane in range(width)] for start_lane in (0, half_width)
    ]
    for _ in range(width.bit_length() - 1):
        rows = [
            builder.shuffle(rows[row_index], rows[row_index + half_width], mask)
            for row_index in range(half_width)
            for mask in masks
        ]
    return rows


def _interleave(builder: KernelBuilder, rows: Sequence[Value]) -> Value:
    """Return the first lanes of the two to four vectors `rows`, then their second lanes, and so on."""
    width = rows[0].type_as(VectorType).shape[0]
    lhs, rhs = rows[0], rows[-1]
    if len(rows) > 2:
        lhs, rhs = [builder.shuffle(*pair, range(2 * width)) for pair in ((lhs, rows[1]), (rows[2], rhs))]
    mask = [row_index * width + lane for lane in range(width) for row_index in range(len(rows))]
    return builder.shuffle(lhs, rhs, mask)


def load(builder: KernelBuilder, access: Access, point: Point) -> Value:
    """Return what `point` reads of `access`: a scalar if all lanes read the same element."""
    lanes, buffer = point.lanes, access.buffer
    stride = access.strides[lanes.loop] if lanes else 0
    is_shuffled = stride in range(MAX_SHUFFLED_STRIDE + 1)
    square_loop = point.square_loop if stride != 0 else None
    if lanes and not is_shuffled and square_loop is not None and access.strides[square_loop] == 1:
        base_address = compute_address(builder, access, point._replace(offsets=(0,) * len(point.offsets)))

        def load_square() -> Sequence[Value]:
            addresses = [
                compute_linear_offset(builder, base_address, [row_index], [stride])
                for row_index in range(lanes.width)
            ]
            rows = [load_contiguous(builder, buffer, address, lanes) for address in addresses]
            return _transpose_square(builder, rows)

        return builder.get_or_load(buffer, (base_address, stride), load_square)[point.offsets[square_loop]]
    address = compute_address(builder, access, point)

    def load_vector() -> Value:
        if lanes is None or stride == 0:
            return builder.rewriter.value(memref.LoadOp(buffer, [builder.to_value(address)]))
        if stride == 1:
            return load_contiguous(builder, buffer, address, lanes)
        if not (isinstance(stride, int) and is_shuffled):
            return gather(builder, buffer, address, create_lane_offsets(builder, stride, lanes.width), lanes)
        return _load_shuffled(builder, buffer, address, stride, lanes)

    return builder.get_or_load(buffer, (address, stride, lanes if stride else None), load_vector)


def prefetch(builder: KernelBuilder, access: Access, point: Point) -> None:
    """Prefetch the vector of `access` at `point` if it is contiguous. Its address may be out of bounds."""
    if point.lanes is None or access.strides[point.lanes.loop] != 1:
        return
    address = compute_address(builder, access, point)
    line_length = CACHE_LINE_BYTES // access.element_size
    for lane in range(0, point.lanes.width, line_length):
        indices = [builder.to_value(builder.create_add(address, lane))]
        builder.rewriter.insert(
            memref.PrefetchOp(access.buffer, indices, is_write=False, locality_hint=3, is_data_cache=True)
        )


def store_nontemporal(builder: KernelBuilder, value: Value, access: Access, point: Point) -> None:
    """Write `value` to `access` at `point` without caching it. The vector must be whole and aligned.

    No fence follows: the atomic update with which a thread leaves a parallel loop orders these stores.
    """
    assert point.lanes is not None
    width, indices = point.lanes.width, [builder.to_value(compute_address(builder, access, point))]
    alignment = min(width * access.element_size, CACHE_LINE_BYTES)
    builder.rewriter.insert(
        vector.StoreOp(
            builder.broadcast(value, width), access.buffer, indices, nontemporal=True, alignment=alignment
        )
    )


def store_tile(
    builder: KernelBuilder,
    values: Sequence[Value],
    access: Access,
    points: Sequence[Point],
    row_loop: int | None,
) -> None:
    """Write `values` to `access` at `points`, which are a tile with rows along `row_loop`, row by row.

    If the rows are adjacent in memory, a transpose replaces the scatters, which are several times slower.
    """
    lanes, items = points[0].lanes, list(zip(values, points))
    if not (lanes and row_loop is not None and access.strides[row_loop] == 1):
        for value, point in items:
            _store(builder, value, access, point)
        return
    row_length = sum([not point.offsets[row_loop] for point in points])
    for vector_index in range(row_length):
        for rows in batched(items[vector_index::row_length], lanes.width, strict=False):
            _store_adjacent_rows(builder, rows, access)


def _store_adjacent_rows(builder: KernelBuilder, rows: Sequence[tuple[Value, Point]], access: Access) -> None:
    first_point = rows[0][1]
    lanes = first_point.lanes
    assert lanes is not None
    if 1 < len(rows) <= MAX_SHUFFLED_STRIDE and access.strides[lanes.loop] == len(rows):
        vectors = [builder.broadcast(value, lanes.width) for value, _ in rows]
        active_count = builder.create_mul(lanes.active_count, len(rows))
        _store_contiguous(
            builder,
            _interleave(builder, vectors),
            access.buffer,
            compute_address(builder, access, first_point),
            Lanes(lanes.loop, lanes.width * len(rows), active_count),
        )
        return
    if not isinstance(lanes.active_count, int) or len(rows) == 1:
        for value, point in rows:
            _store(builder, value, access, point)
        return
    vectors = [builder.broadcast(value, lanes.width) for value, _ in rows]
    columns = _transpose_square(builder, vectors + vectors[-1:] * (lanes.width - len(rows)))
    first_address, stride = compute_address(builder, access, first_point), access.strides[lanes.loop]
    for lane, column in enumerate(columns[: lanes.active_count]):
        address = builder.to_value(compute_linear_offset(builder, first_address, [lane], [stride]))
        column = builder.shuffle(column, column, range(len(rows)))
        builder.rewriter.insert(vector.StoreOp(column, access.buffer, [address]))


def _store(builder: KernelBuilder, value: Value, access: Access, point: Point) -> None:
    """Write `value`, which may be a scalar for all lanes, to the elements of `access` at `point`."""
    lanes, buffer = point.lanes, access.buffer
    address = builder.to_value(compute_address(builder, access, point))
    if lanes is None:
        builder.rewriter.insert(memref.StoreOp(value, buffer, [address]))
        return
    value, stride = builder.broadcast(value, lanes.width), access.strides[lanes.loop]
    if stride == 1:
        _store_contiguous(builder, value, buffer, address, lanes)
        return
    offsets = create_lane_offsets(builder, stride, lanes.width)
    builder.rewriter.insert(vector.ScatterOp(buffer, [address], offsets, lanes.create_mask(builder), value))


def _store_contiguous(
    builder: KernelBuilder, value: Value, buffer: Value, address: IntOrValue, lanes: Lanes
) -> None:
    """Write the first `lanes.active_count` lanes of `value` to `buffer` from `address`."""
    indices = [builder.to_value(address)]
    if lanes.active_count == lanes.width:
        builder.rewriter.insert(vector.StoreOp(value, buffer, indices))
    elif count := lanes.get_unmasked_count(buffer):
        builder.rewriter.insert(vector.StoreOp(builder.shuffle(value, value, range(count)), buffer, indices))
    else:
        builder.rewriter.insert(vector.MaskedStoreOp(buffer, indices, lanes.create_mask(builder), value))
