"""Legacy versions of the transform ops that tile, fuse and split.

The reduction tiling ops select the IR that their release generates through `follows_init` and `merge_form`.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

from pyopt.dialects.transform.base import FUNCTIONAL_TYPE
from pyopt.dialects.transform.control import ForeachOp, YieldOp
from pyopt.dialects.transform.handles import MergeHandlesOp, SplitHandleOp
from pyopt.dialects.transform.tiling import (
    INTEGER_LIST,
    FuseIntoContainingOp,
    FuseOp,
    ScalarizeOp,
    SplitOp,
    SplitReductionOp,
    TileReductionUsingForallOp,
    TileReductionUsingForOp,
    TileUsingForallOp,
    TileUsingForOp,
    count_tiled_loops,
)
from pyopt.dialects.transform.types import pdl_operation
from pyopt.ir import Block, IntOrValue, Op, Property, Region, Value
from pyopt.ir.generic import LATEST_RELEASE
from pyopt.ir.properties import DENSE_I64_ARRAY, I64, I64_ARRAY
from pyopt.releases import DowngradeError, LegacyOp
from pyopt.releases.legacy_op import convert_op
from pyopt.releases.transform.untyped import UntypedLegacyOp
from pyopt.rewrite import Rewriter
from pyopt.syntax import Fields, Printer, prints

_PREFIX = "transform.structured."
_SIZES_FORMAT = "$target `` $sizes (` ` `{` `interchange` `=` $interchange^ `}`)?"


def _reorder_results(op: Op, result_indices: Sequence[int]) -> None:
    """Keep only the results of `op` at `result_indices`, in that order, in place."""
    if any(value.uses for value in op.results if value.index not in result_indices):
        raise DowngradeError(op, "a result that does not exist in that release is used")
    op.results = [op.results[result_index] for result_index in result_indices]
    for result_index, value in enumerate(op.results):
        value.index = result_index


class _LegacyTileOp(LegacyOp, TileUsingForOp):
    scalable_sizes = None

    def upgrade(self, rewriter: Rewriter) -> Op:
        return convert_op(self, TileUsingForOp, scalable_sizes=[False] * len(self.sizes))

    @classmethod
    def create_legacy_op(cls, op: Any) -> Op:
        if any(op.scalable_sizes or ()):
            raise DowngradeError(
                op, f"that release does not support scalable tile sizes, but got {sum(op.scalable_sizes)}"
            )
        return convert_op(op, cls, scalable_sizes=None)


class Tile16(_LegacyTileOp, name=f"{_PREFIX}tile", until=17):
    """The typed predecessor of `tile_using_for`, without scalable sizes."""

    format = f"{_SIZES_FORMAT} `:` functional-type(operands, results)"

    @classmethod
    def downgrade(cls, op: Any, rewriter: Rewriter) -> Op:
        return cls.create_legacy_op(op)


class TileToScfFor16(_LegacyTileOp, UntypedLegacyOp, name=f"{_PREFIX}tile_to_scf_for", until=16):
    """The untyped predecessor of `tile_using_for`, without scalable sizes."""

    is_default = False
    format = _SIZES_FORMAT

    @classmethod
    def get_variadic_result_count(cls, fields: Fields) -> int:
        return count_tiled_loops(fields["sizes"])


class TileToForeachThread16(
    UntypedLegacyOp, TileUsingForallOp, name=f"{_PREFIX}tile_to_foreach_thread_op", until=16
):
    """The predecessor of `tile_using_forall`, whose first result is the loop."""

    format = (
        "$target ` ` ` ` ` ` oilist(`num_threads` custom<tiling_packed_16>($num_threads, $packed_num_threads)"
        " | `tile_sizes` custom<tiling_packed_16>($tile_sizes, $packed_tile_sizes))"
        " (`(` `mapping` `=` $mapping^ `)`)? attr-dict"
    )

    def get_asm_result_names(self) -> Sequence[str]:
        return "foreach_thread_op", "tiled_op"

    def upgrade(self, rewriter: Rewriter) -> Op:
        self.expect_count(self.results, 2, "result")
        _reorder_results(self, (1, 0))
        return convert_op(self, TileUsingForallOp)

    @classmethod
    def downgrade(cls, op: Any, rewriter: Rewriter) -> Op:
        _reorder_results(op, (1, 0))
        return super().downgrade(op, rewriter)


@prints("tiling_packed_16")
def _print_packed_sizes(printer: Printer, sizes: Sequence[IntOrValue], packed_handle: Value | None) -> str:
    return printer.format_value(packed_handle) if packed_handle else f"[{printer.format_indices(sizes)}]"


class _Reduction16(UntypedLegacyOp):
    """A reduction tiling op of MLIR 16, whose first result is the loop."""

    follows_init: ClassVar[bool] = True
    merge_form: ClassVar[str] = "generic"

    @classmethod
    def get_variadic_result_count(cls, fields: Fields) -> int:
        return 4

    def upgrade(self, rewriter: Rewriter) -> Op:
        self.expect_count(self.results, 4, "result")
        _reorder_results(self, (1, 2, 3, 0))
        return convert_op(self, self.current)

    @classmethod
    def downgrade(cls, op: Any, rewriter: Rewriter) -> Op:
        if len(op.results) != 4 or op.reduction_dims:
            raise DowngradeError(
                op,
                "that release requires exactly four results and no 'reduction_dims'"
                f", but got {len(op.results)} results and reduction_dims={list(op.reduction_dims or ())}",
            )
        _reorder_results(op, (3, 0, 1, 2))
        return super().downgrade(op, rewriter)


class TileReductionUsingScf16(
    _Reduction16, TileReductionUsingForOp, name=f"{_PREFIX}tile_reduction_using_scf", until=16
):
    """The predecessor of `tile_reduction_using_for`, without `reduction_dims`."""

    handle_names = "for_op fill_op split_linalg_op combining_linalg_op"
    reduction_dims = None  # type: ignore[assignment]
    tile_sizes = Property(DENSE_I64_ARRAY, default=())
    format = "$target `by` `tile_sizes` `=` $tile_sizes attr-dict"


class TileReductionUsingFor19(
    LegacyOp, TileReductionUsingForOp, name=f"{_PREFIX}tile_reduction_using_for", until=20
):
    """The version without `reduction_dims`."""

    handle_names = "fill_op split_linalg_op combining_linalg_op for_op"
    reduction_dims = None  # type: ignore[assignment]
    tile_sizes = Property(DENSE_I64_ARRAY, default=())
    format = f"$target `by` `tile_sizes` `=` $tile_sizes {FUNCTIONAL_TYPE}"


_THREADS_FORMAT = (
    "$target `by` `num_threads` `=` $num_threads (`,` `tile_sizes` `=` $tile_sizes^)?"
    " (`,` `mapping` `=` $mapping^)?"
)
_FOREACH_THREAD = f"{_PREFIX}tile_reduction_using_foreach_thread"


class TileReductionUsingForall19(
    LegacyOp, TileReductionUsingForallOp, name=f"{_PREFIX}tile_reduction_using_forall", until=20
):
    """The version without `reduction_dims`, with comma-separated clauses."""

    handle_names = "fill_op split_linalg_op combining_linalg_op forall_op"
    follows_init: ClassVar[bool] = True
    reduction_dims = None  # type: ignore[assignment]
    format = f"{_THREADS_FORMAT} {FUNCTIONAL_TYPE}"


class TileReductionUsingForeachThread16(
    _Reduction16, TileReductionUsingForallOp, name=_FOREACH_THREAD, until=16
):
    """The predecessor of `tile_reduction_using_forall`, without `reduction_dims`."""

    handle_names = "foreach_thread_op fill_op split_linalg_op combining_linalg_op"
    reduction_dims = None  # type: ignore[assignment]
    format = f"{_THREADS_FORMAT} attr-dict"


class TileReductionUsingForeachThread15(
    UntypedLegacyOp, TileReductionUsingForallOp, name=_FOREACH_THREAD, until=16
):
    """The first version, with attributes instead of clauses and without a loop result."""

    since = 17  # It existed only between MLIR 15 and 16, so it is parsed but never printed.

    follows_init: ClassVar[bool] = True
    merge_form: ClassVar[str] = "generic"
    reduction_dims = None  # type: ignore[assignment]
    num_threads = Property(INTEGER_LIST, default=())
    tile_sizes = Property(INTEGER_LIST, default=())
    format = "$target attr-dict"

    @classmethod
    def get_variadic_result_count(cls, fields: Fields) -> int:
        return 3

    def upgrade(self, rewriter: Rewriter) -> Op:
        self.results.append(Value(pdl_operation, self, len(self.results)))
        return convert_op(self, TileReductionUsingForallOp)

    @classmethod
    def downgrade(cls, op: Any, rewriter: Rewriter) -> Op:
        _reorder_results(op, range(3))
        return super().downgrade(op, rewriter)


class Scalarize16(UntypedLegacyOp, ScalarizeOp, name=f"{_PREFIX}scalarize", until=16): ...


class SplitReduction16(UntypedLegacyOp, SplitReductionOp, name=f"{_PREFIX}split_reduction", until=16): ...


class _LegacyFuseOp(LegacyOp, FuseOp):
    tile_sizes = Property(INTEGER_LIST, default=())  # type: ignore[assignment]
    tile_interchange = Property(INTEGER_LIST, default=())  # type: ignore[assignment]
    static_tile_sizes = static_tile_interchange = None

    @classmethod
    def create_legacy_op(cls, op: Any) -> Op:
        if len(op.operands) > 1 or op.apply_cleanup or op.use_forall:
            raise DowngradeError(
                op, "that release supports only constant sizes, without 'apply_cleanup' or 'use_forall'"
            )
        return convert_op(op, cls)


class Fuse19(_LegacyFuseOp, name=f"{_PREFIX}fuse", until=21):
    """The version with constant sizes and no `tile_sizes` keyword."""

    format = f"$target ($tile_sizes^)? (`interchange` $tile_interchange^)? {FUNCTIONAL_TYPE}"

    @classmethod
    def downgrade(cls, op: Any, rewriter: Rewriter) -> Op:
        return cls.create_legacy_op(op)


class Fuse16(_LegacyFuseOp, UntypedLegacyOp, name=f"{_PREFIX}fuse", until=16):
    """The untyped version, with the sizes in the attribute dictionary."""

    format = "$target attr-dict"

    @classmethod
    def get_variadic_result_count(cls, fields: Fields) -> int:
        return count_tiled_loops(I64_ARRAY.decode(fields.get("attributes", {}).get("tile_sizes")) or ())


class FuseIntoContaining16(
    UntypedLegacyOp, FuseIntoContainingOp, name=f"{_PREFIX}fuse_into_containing_op", until=16
):
    """The untyped version, without the `new_containing_op` result."""

    new_containing_op = None  # type: ignore[assignment]

    def upgrade(self, rewriter: Rewriter) -> Op:
        new_op = convert_op(self, FuseIntoContainingOp, new_containing_op=pdl_operation)
        self.results.append(Value(pdl_operation, self, 1))
        return new_op

    @classmethod
    def create_legacy_op(cls, op: Any) -> Op:
        return cls(*op.operands, fused_op=op.fused_op.type, attributes=op.attributes, location=op.location)

    @classmethod
    def downgrade(cls, op: Any, rewriter: Rewriter) -> Op:
        # The loop is modified in place, so the operand handle stays valid.
        rewriter.replace_uses(op.new_containing_op, op.containing_op)
        _reorder_results(op, (0,))
        return super().downgrade(op, rewriter)


class Split19(LegacyOp, SplitOp, name=f"{_PREFIX}split", until=19):
    """The version with two results: the lower ops and the upper ops."""

    since = 17

    @classmethod
    def normalize_parsed_fields(cls, fields: Fields) -> None:
        fields["type(results)"] *= 2

    def get_asm_result_names(self) -> Sequence[str]:
        return "first", "second"

    @classmethod
    def downgrade(cls, op: Any, rewriter: Rewriter) -> Op:
        if op.is_unused:
            op.set_result_types(op.operand_types[:1] * 2)
        if len(op.results) == 2:
            return convert_op(op, cls)
        legacy_op = rewriter.insert(convert_op(op, cls, parts=op.result_types * 2))
        return MergeHandlesOp.create(list(legacy_op.results), op.result_types, {}, {})


class Split16(Split19, name=f"{_PREFIX}split", until=16):
    """The version that names the static size `static_split_point`."""

    since = 0
    static_chunk_sizes = Property(I64, key="static_split_point")


class SplitInTwo(LegacyOp, SplitOp, name=f"{_PREFIX}split", until=LATEST_RELEASE):
    """Prints a split with two results for MLIR 22, which has one result, as a `transform.foreach`."""

    since = LATEST_RELEASE

    @classmethod
    def can_represent(cls, op: Any) -> bool:
        return len(op.results) == 2

    @classmethod
    def downgrade(cls, op: Any, rewriter: Rewriter) -> Op:
        body = Block(op.operand_types)
        body_rewriter = rewriter.at_end(body)
        split_op = body_rewriter.insert(op.clone(dict(zip(op.operands, body.arguments))))
        _reorder_results(split_op, (0,))
        split_handle_op = body_rewriter.insert(
            SplitHandleOp(split_op.results[0], outputs=op.result_types, fail_on_payload_too_small=False)
        )
        body_rewriter.insert(YieldOp(split_handle_op.results))
        return ForeachOp.create(list(op.operands), op.result_types, {}, {}, [Region(body)])
