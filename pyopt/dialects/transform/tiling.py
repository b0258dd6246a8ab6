"""Transform ops that tile, fuse and split."""

from collections.abc import Sequence
from typing import ClassVar

from pyopt.dialects.scf.parallel import MAPPING
from pyopt.dialects.transform.base import (
    FUNCTIONAL_TYPE,
    Consumed,
    ConsumingOp,
    Handle,
    MixedList,
    Produced,
    ProducedList,
    TransformOp,
)
from pyopt.dialects.transform.types import OP_HANDLE, PARAMETER
from pyopt.ir import Flag, IntOrValue, OptionalOperand, OptionalProperty, ParseError, Property, Type, Value
from pyopt.ir.properties import (
    DENSE_BOOL_ARRAY,
    DENSE_I64_ARRAY,
    DYNAMIC_SENTINEL,
    I64,
    I64_ARRAY,
    STATIC_INDICES,
    format_integer_list,
)
from pyopt.syntax import Fields, Printer, builds, prints

SIZE_HANDLE = OP_HANDLE | PARAMETER
INTEGER_LIST = I64_ARRAY.with_syntax("integer_list", format_integer_list, tuple)
_REDUCTION_DIMS = "$target (`reduction_dims` `=` $reduction_dims^)? `by`"


def count_tiled_loops(sizes: Sequence[object]) -> int:
    """Return the number of entries in `sizes` that are not the constant 0."""
    return sum([size != 0 for size in sizes])


def _check_permutation(op: TransformOp, permutation: Sequence[IntOrValue]) -> None:
    static_indices = [dim for dim in permutation if isinstance(dim, int)]
    if len(set(static_indices)) != len(static_indices) or not set(static_indices) <= set(
        range(len(permutation))
    ):
        raise op.error(
            f"expected 'interchange' to be a permutation of [0, {len(permutation)}),"
            f" but got the constants {static_indices}"
        )


class TileUsingForOp(TransformOp, name="transform.structured.tile_using_for"):
    """Tile each target op with a nest of `scf.for` loops."""

    target = Consumed()
    sizes = MixedList("static_sizes")
    interchange = OptionalProperty(DENSE_I64_ARRAY)
    scalable_sizes = OptionalProperty(DENSE_BOOL_ARRAY)
    tiled_linalg_op = Produced()
    loops = ProducedList()
    format = (
        "$target `tile_sizes` custom<tiling_sizes>($sizes, $scalable_sizes)"
        f" (`interchange` `=` $interchange^)? {FUNCTIONAL_TYPE}"
    )

    def verify(self) -> None:
        self.expect_count(self.scalable_sizes or (), len(self.sizes), "scalable flag")
        self.expect_count(self.loops, count_tiled_loops(self.sizes), "loop result")


@builds("tiling_size")
def _build_fixed_size(size: int | str) -> tuple[int | str, bool]:
    return size, False


@builds("tiling_scalable_size")
def _build_scalable_size(size: int | str) -> tuple[int | str, bool]:
    return size, True


@builds("tiling_sizes")
def _build_sizes(*sizes: tuple[int | str, bool]) -> tuple[list[int | str], list[bool]]:
    return [size for size, _ in sizes], [is_scalable for _, is_scalable in sizes]


@prints("tiling_sizes")
def _print_sizes(printer: Printer, sizes: Sequence[IntOrValue], scalable_flags: Sequence[bool] | None) -> str:
    size_texts = [printer.format_indices([size]) for size in sizes]
    return format_integer_list(
        [f"[{text}]" if is_scalable else text for text, is_scalable in zip(size_texts, scalable_flags or ())]
    )


class TileUsingForallOp(TransformOp, name="transform.structured.tile_using_forall"):
    """Tile each target op with one `scf.forall`, by thread counts or by tile sizes."""

    target = Consumed()
    num_threads = MixedList("static_num_threads")
    tile_sizes = MixedList("static_tile_sizes")
    static_num_threads = static_tile_sizes = OptionalProperty(STATIC_INDICES)
    packed_num_threads = OptionalOperand(SIZE_HANDLE)
    packed_tile_sizes = OptionalOperand(SIZE_HANDLE)
    mapping = OptionalProperty(MAPPING)
    tiled_op = Produced()
    forall_op = Produced()
    format = (
        "$target oilist(`num_threads` custom<tiling_packed>($num_threads, $packed_num_threads)"
        " | `tile_sizes` custom<tiling_packed>($tile_sizes, $packed_tile_sizes))"
        f" (`(` `mapping` `=` $mapping^ `)`)? {FUNCTIONAL_TYPE}"
    )

    def verify(self) -> None:
        size_fields = (self.num_threads, self.tile_sizes, self.packed_num_threads, self.packed_tile_sizes)
        if sum(map(bool, size_fields)) != 1:
            raise self.error(
                "expected exactly one of 'num_threads' and 'tile_sizes',"
                f" but got {sum(map(bool, size_fields))}"
            )


@builds("tiling_packed", "tiling_packed_16")
def _build_packed_sizes(sizes: list[int | str] | str) -> tuple[list[int | str], str | None]:
    return ([], sizes) if isinstance(sizes, str) else (sizes, None)


@prints("tiling_packed")
def _print_packed_sizes(printer: Printer, sizes: Sequence[IntOrValue], packed_handle: Value | None) -> str:
    return (
        f"*({printer.format_value(packed_handle)})" if packed_handle else f"[{printer.format_indices(sizes)}]"
    )


class TileReductionOp(TransformOp):
    """The base class of reduction tiling. The results are the fills, the tiled op, the merges and the loop.

    With exactly four results, the first holds all fills and the third all merges.
    """

    target = Consumed()
    reduction_dims = Property(INTEGER_LIST, default=())
    outputs = ProducedList()
    handle_names: ClassVar[str]

    def get_asm_result_names(self) -> Sequence[str | None]:
        first_name, *other_names = self.handle_names.split()
        return [first_name, *[None] * (len(self.results) - 4), *other_names] if len(self.results) >= 4 else ()

    def verify(self) -> None:
        if len(self.results) < 4:
            raise self.error(
                f"expected at least 4 results (fill, tiled op, merge and loop), but got {len(self.results)}"
            )


class TileReductionUsingForOp(TileReductionOp, name="transform.structured.tile_reduction_using_for"):
    """Tile a reduction into partial reductions in `scf.for` loops, followed by a merge."""

    handle_names = "fill_op split_op combining_op for_op"
    tile_sizes = Property(INTEGER_LIST, default=())
    format = f"{_REDUCTION_DIMS} `tile_sizes` `=` $tile_sizes {FUNCTIONAL_TYPE}"


class TileReductionUsingForallOp(TileReductionOp, name="transform.structured.tile_reduction_using_forall"):
    """Tile a reduction into partial reductions in an `scf.forall`, followed by a merge."""

    handle_names = "fill_op split_op combining_op forall_op"
    num_threads = Property(DENSE_I64_ARRAY, default=())
    tile_sizes = Property(DENSE_I64_ARRAY, default=())
    mapping = OptionalProperty(MAPPING)
    format = (
        f"{_REDUCTION_DIMS} (`num_threads` `=` $num_threads^)? (`tile_sizes` `=` $tile_sizes^)?"
        f" (`mapping` `=` $mapping^)? {FUNCTIONAL_TYPE}"
    )


class ScalarizeOp(ConsumingOp, name="transform.structured.scalarize"):
    """Tile the dynamic dimensions of each structured op by 1."""

    result = Produced()


class FuseOp(TransformOp, name="transform.structured.fuse"):
    """Tile each target op, and greedily fuse its producers into the loops."""

    target = Consumed()
    tile_sizes = MixedList("static_tile_sizes")
    tile_interchange = MixedList("static_tile_interchange")
    static_tile_sizes = static_tile_interchange = OptionalProperty(STATIC_INDICES)
    apply_cleanup = Flag()
    use_forall = Flag()
    transformed = Produced()
    loops = ProducedList()
    format = f"$target oilist(`tile_sizes` $tile_sizes | `interchange` $tile_interchange) {FUNCTIONAL_TYPE}"

    @classmethod
    def normalize_parsed_fields(cls, fields: Fields) -> None:
        for name in ("tile_sizes", "tile_interchange"):
            if name in fields.get("attributes", ()) and isinstance(cls.declaration.fields[name], MixedList):
                raise ParseError(f"expected '{name}' as a clause, but got it in the attribute dictionary")

    def verify(self) -> None:
        _check_permutation(self, self.tile_interchange)
        self.expect_count(
            self.loops, 1 if self.use_forall else count_tiled_loops(self.tile_sizes), "loop result"
        )


class FuseIntoContainingOp(TransformOp, name="transform.structured.fuse_into_containing_op"):
    """Fuse the producer ops into `containing_op` at their uses."""

    allows_duplicate_payload = True
    producer_op = Consumed()
    containing_op = Handle()
    fused_op = Produced()
    new_containing_op = Produced()
    format = f"$producer_op `into` $containing_op {FUNCTIONAL_TYPE}"


class SplitOp(TransformOp, name="transform.structured.split"):
    """Split each structured op in two along `dimension`.

    A single result holds the lower ops followed by the upper ops. Two results hold one group each.
    """

    target = Consumed()
    dynamic_chunk_sizes = OptionalOperand(SIZE_HANDLE)
    dimension = Property(I64)
    static_chunk_sizes = Property(I64)
    multiway = Flag()
    parts = ProducedList()
    format = "custom<tiling_split>"

    @property
    def split_point(self) -> IntOrValue:
        return self.dynamic_chunk_sizes or self.static_chunk_sizes

    @classmethod
    def normalize_parsed_fields(cls, fields: Fields) -> None:
        if fields.get("result count") == 2:
            raise ParseError("expected 'transform.structured.split' to have one result, but got 2")

    def verify(self) -> None:
        if bool(self.dynamic_chunk_sizes) != (self.static_chunk_sizes == DYNAMIC_SENTINEL):
            raise self.error(
                "expected exactly one of a static and a dynamic split point"
                f", but got {'both' if self.dynamic_chunk_sizes else 'neither'}"
            )
        if len(self.results) not in (1, 2):
            raise self.error(f"expected one result, but got {len(self.results)}")


@builds("tiling_split")
def _build_split(
    target: str, split_point: int | str, attributes: object, target_type: Type, split_point_type: Type | None
) -> Fields:
    is_dynamic = isinstance(split_point, str)
    if is_dynamic != (split_point_type is not None):
        raise ParseError(
            "expected a type for the split point if and only if it is a handle"
            f", but got {split_point} with {split_point_type or 'no type'}"
        )
    return {
        "target": target,
        "type(target)": target_type,
        "dynamic_chunk_sizes": split_point if is_dynamic else None,
        "type(dynamic_chunk_sizes)": split_point_type,
        "static_chunk_sizes": DYNAMIC_SENTINEL if is_dynamic else split_point,
        "attributes": attributes,
        "type(results)": [target_type],
    }


@prints("tiling_split")
def _print_split(printer: Printer, op: SplitOp) -> str:
    prefix = f"{printer.format_value(op.target)} after {printer.format_indices([op.split_point])}"
    attr_dict = printer.format_attr_dict(op, ("static_chunk_sizes",))
    return f"{prefix} {attr_dict} : {printer.format_value_types(op.operands)}"


class MultiTileSizesOp(TransformOp, name="transform.structured.multitile_sizes"):
    """Compute two tile sizes and a split point that together cover `dimension` exactly."""

    target = Handle()
    dimension = Property(I64)
    target_size = Property(I64)
    divisor = Property(I64, default=1)
    low_size = Produced(SIZE_HANDLE)
    high_size = Produced(SIZE_HANDLE)
    split_point = Produced(SIZE_HANDLE)
    format = "$target attr-dict `:` functional-type($target, $low_size)"

    @classmethod
    def normalize_parsed_fields(cls, fields: Fields) -> None:
        fields["type(results)"] = list(fields["type(low_size)"]) * 3

    def verify(self) -> None:
        self.expect_types(self.result_types, [self.low_size.type] * 3, "result")


class ContinuousTileSizesOp(TransformOp, name="transform.structured.continuous_tile_sizes"):
    """Compute decreasing tile sizes from `target_size`, and the chunk of `dimension` that each covers."""

    target = Handle()
    dimension = Property(I64)
    target_size = Property(I64)
    tile_sizes = Produced(SIZE_HANDLE)
    chunk_sizes = Produced(SIZE_HANDLE)
    format = "$target attr-dict `:` functional-type($target, $tile_sizes)"

    @classmethod
    def normalize_parsed_fields(cls, fields: Fields) -> None:
        fields["type(results)"] = list(fields["type(tile_sizes)"]) * 2

    def verify(self) -> None:
        self.expect_types(self.result_types, [self.tile_sizes.type] * 2, "result")


class SplitReductionOp(ConsumingOp, name="transform.structured.split_reduction"):
    """Split a reduction dimension by `split_factor` into a partial reduction and a merge."""

    split_factor = Property(I64, default=0)
    insert_split_dimension = Property(I64, default=0)
    inner_parallel = Flag()
    use_scaling_algorithm = Flag()
    use_alloc = Flag()
    init_or_alloc_op = Produced()
    fill_op = Produced()
    split_linalg_op = Produced()
    combining_linalg_op = Produced()
