"""Reads from a function which of its dynamic sizes must be equal, as a start for the search for inputs."""

from collections.abc import Hashable, Iterator

from pyopt.dialects.arith import ScalarOp
from pyopt.dialects.linalg import PackOp, SoftmaxOp, StructuredOp, UnPackOp
from pyopt.dialects.loop_like import CountedLoop
from pyopt.dialects.shaped import DimLike
from pyopt.dialects.slicing import OffsetSizeAndStrideOpInterface
from pyopt.ir import IntegerAttr, Op, ShapedType, Value, get_shape

_KEEPS_SHAPE = ("cast", "copy", "to_tensor", "to_buffer", "clone", "materialize_in_destination")


class SizeClasses:
    """Sets of equal sizes. A member is a number, an `index` value, or a `(value, dimension)` pair."""

    def __init__(self, function: Op) -> None:
        self._parents: dict[Hashable, Hashable] = {}
        windows: list[Hashable] = []
        for op in function.walk_materialized():
            for lhs_key, rhs_key in _find_equalities(op):
                self._join(lhs_key, rhs_key)
            if isinstance(op, StructuredOp):
                for value, indexing_map in zip(op.operands, op.indexing_maps):
                    windows += [
                        size
                        for size, loop_index in zip(_get_size_keys(value), indexing_map.dim_positions)
                        if loop_index is None
                    ]
        self.windows = {self.find(size) for size in windows}
        """The sizes that only need to be large enough, as that of a convolution's image does."""

    def find(self, member: Hashable) -> Hashable:
        """Return the representative of the set of `member`: its constant, if it has one."""
        parents = self._parents
        while member in parents:
            parents[member] = parents.get(parents[member], parents[member])
            member = parents[member]
        return member

    def _join(self, a: Hashable, b: Hashable) -> None:
        a, b = self.find(a), self.find(b)
        if isinstance(a, int):
            a, b = b, a
        if a != b and not isinstance(a, int):
            self._parents[a] = b


def _get_size_keys(value: Value) -> list[Hashable]:
    return [(value, dim) if size is None else size for dim, size in enumerate(get_shape(value.type))]


def _equate_shapes(*values: Value) -> Iterator[tuple[Hashable, Hashable]]:
    shaped_values = [value for value in values if isinstance(value.type, ShapedType)]
    for value in shaped_values[1:]:
        yield from zip(_get_size_keys(shaped_values[0]), _get_size_keys(value))


def _find_equalities(op: Op) -> Iterator[tuple[Hashable, Hashable]]:
    if isinstance(op, StructuredOp):
        for value, indexing_map in zip(op.operands, op.indexing_maps):
            yield from [
                (size, (op, loop_index))
                for size, loop_index in zip(_get_size_keys(value), indexing_map.dim_positions)
                if loop_index is not None
            ]
        for tied_values in zip(op.inits, op.results):
            yield from _equate_shapes(*tied_values)
    elif isinstance(op, PackOp | UnPackOp):
        unpacked_keys, packed_keys = map(
            _get_size_keys, (op.source, op.dest) if isinstance(op, PackOp) else (op.dest, op.source)
        )
        tile_sizes = dict(zip(op.inner_dims_pos, op.constant_tiles))
        yield from zip(packed_keys[len(unpacked_keys) :], op.inner_tiles)
        for dim, tile_count in zip(op.outer_order, packed_keys):
            if (tile := tile_sizes.get(dim, 1)) == 1:
                yield unpacked_keys[dim], tile_count
            elif tile and isinstance(tile_count, int):
                # One of the sizes that fit; with padding, the last tile is left one short.
                yield (
                    unpacked_keys[dim],
                    tile_count * tile - (op.padding_value is not None and tile_count > 0),
                )
        yield from _equate_shapes(op.dest, op.result)
    elif isinstance(op, CountedLoop):
        for group in zip(op.inits, op.iter_args, op.results):
            yield from _equate_shapes(*group)
    elif isinstance(op, ScalarOp | SoftmaxOp) or op.name.partition(".")[2] in _KEEPS_SHAPE:
        yield from _equate_shapes(*op.operands, *op.results)
    elif isinstance(op, DimLike) and op.dimension is not None:
        yield op.result, _get_size_keys(op.source)[op.dimension]
    elif isinstance(op, OffsetSizeAndStrideOpInterface) and op.name != "memref.reinterpret_cast":
        yield from zip(_get_size_keys(op.slice_value), op.reduced_sizes)
        if op.name == "tensor.insert_slice":
            yield from _equate_shapes(op.base, *op.results)
    elif op.name in ("tensor.empty", "memref.alloc", "memref.alloca"):
        yield from zip(
            [size for size in _get_size_keys(op.results[0]) if not isinstance(size, int)], op.operands
        )
    elif op.results and isinstance(constant := op.results[0].constant, IntegerAttr):
        yield op.results[0], constant.value
