"""`TilingInterface`: the queries that tiling and fusion make of an op. The callers create the loops."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

from pyopt.interfaces.destination_style import DestinationStyleOpInterface
from pyopt.ir import IntOrValue, Op, TensorType, TransformError, Value, get_shape
from pyopt.ir.op_interface import OpInterface
from pyopt.rewrite import Rewriter

type TilePosition = tuple[Sequence[IntOrValue], Sequence[IntOrValue], Sequence[IntOrValue]]
"""The offsets, sizes and strides of a slice."""


class IterationTile(NamedTuple):
    """A tile of an op's iteration domain. Loops that are not in `tiled_dims` span their full range.

    If `may_be_empty`, a size can be zero, with an out-of-bounds offset. With `use_operand_sizes`, an operand
    dimension that no tiled loop indexes takes its size from the operand, and an input that has only such
    dimensions is not sliced.
    """

    offsets: Sequence[IntOrValue]
    sizes: Sequence[IntOrValue]
    tiled_dims: Collection[int]
    may_be_empty: bool = False
    use_operand_sizes: bool = False


class TilingResult(NamedTuple):
    """The `op` that computes one tile, the tile of each result in `values`, and the `slices` that it reads.

    Fusion continues with the producers of `slices`.
    """

    op: Op
    values: Sequence[Value]
    slices: Sequence[Op] = ()


class OrderIndependentRewrite(Protocol):
    """Replaces an op by an equivalent one whose iterations can run in any order."""

    def create_op(self, rewriter: Rewriter) -> Op:
        """Insert and return the order-independent op, which implements `TilingInterface`."""

    def replace_original(self, rewriter: Rewriter, new_results: Sequence[Value]) -> None:
        """Replace the original op, given `new_results`, the results of the order-independent op."""


class TilingInterface[OpT: Op = Op](OpInterface[OpT], module="tiling"):
    """An op that can be tiled and fused.

    A model defines `get_iteration_domain` and `get_tiled_implementation`, and `get_destinations` unless the
    op implements `DestinationStyleOpInterface`. The other defaults describe an op with one parallel loop for
    each result dimension.
    """

    @property
    def loop_count(self) -> int:
        """The rank of the iteration domain."""
        return len(get_shape(self.op.results[0].type))

    def get_iteration_domain(self, rewriter: Rewriter) -> list[IntOrValue]:
        """Return the size of each loop."""
        raise NotImplementedError

    def get_tiled_implementation(
        self, rewriter: Rewriter, tile: IterationTile, destinations: Sequence[Value]
    ) -> TilingResult:
        """Create the ops that compute `tile`, with slices of `destinations` in place of the inits.

        `destinations` is empty if the op has no results, or if it has no inits and is fused as a producer.
        """
        raise NotImplementedError

    def get_inits(self) -> Sequence[Value]:
        """Return the operands that the op updates, from its `DestinationStyleOpInterface` model."""
        model = DestinationStyleOpInterface.get(self.op)
        return model.get_inits() if model else ()

    def get_destinations(self, rewriter: Rewriter) -> list[Value]:
        """Return, for each result, the tensor that its tiles are inserted into."""
        destinations = [init for init in self.get_inits() if isinstance(init.type, TensorType)]
        if len(destinations) != len(self.op.results):
            raise TransformError(
                f"expected a tensor init for each of the {len(self.op.results)} results of '{self.op.name}',"
                f" but got {len(destinations)}"
            )
        return destinations

    def get_result_tile_position(
        self, rewriter: Rewriter, result_index: int, tile: IterationTile, destination: Value
    ) -> TilePosition:
        """Return the slice of `destination` that `tile` computes of result `result_index`."""
        return tile.offsets, tile.sizes, [1] * len(tile.sizes)

    def get_result_loops(self, result_index: int) -> Sequence[int | None] | None:
        """Return the loop that indexes each dimension of result `result_index`; `None` for an untiled one.

        Return `None` instead of a sequence if a slice of the result corresponds to no tile of the domain.
        """
        rank = len(get_shape(self.op.results[result_index].type))
        return range(rank) if rank == self.loop_count else None

    def get_operand_loops(self, operand_index: int) -> Sequence[int] | None:
        """Return the loop that indexes each dimension of operand `operand_index`, for consumer fusion.

        Return `None` if a slice of the operand corresponds to no tile of the domain. Otherwise, the tiled op
        must have that slice as its operand `operand_index`.
        """
        return None

    def check_tiling(self, tiled_dims: Sequence[int], *, in_parallel: bool) -> None:
        """Raise `TransformError` if tiling `tiled_dims`, outermost first, would change the op's results.

        With `in_parallel`, the tiles run concurrently.
        """

    def can_tile(self, tiled_dims: Sequence[int], *, in_parallel: bool) -> bool:
        """Return whether `check_tiling` succeeds for `tiled_dims` and `in_parallel`."""
        try:
            self.check_tiling(tiled_dims, in_parallel=in_parallel)
        except TransformError:
            return False
        return True

    def can_produce_tile(self, result_index: int, tiled_dims: Collection[int]) -> bool:
        """Return whether one tile along `tiled_dims` computes final values of result `result_index`."""
        return self.can_tile(sorted(tiled_dims), in_parallel=True)

    def get_single_tile_size(self, loop_index: int) -> int | None:
        """Return the static size of loop `loop_index`, if a single tile along it needs no `check_tiling`."""
        return None

    def covers_result(self, result_index: int) -> bool:
        """Return whether the tiles together write every element of result `result_index`."""
        return True

    def overwrites_init(self, result_index: int) -> bool:
        """Return whether the op writes each element of init `result_index` once, and reads none."""
        return False

    def get_order_independent_rewrite(
        self, tiled_dims: Sequence[int], multi_tile_dims: Sequence[int]
    ) -> OrderIndependentRewrite | None:
        """Return a rewrite that makes sequential tiling along `tiled_dims` legal, or `None` to tile the op.

        `multi_tile_dims` are those of `tiled_dims` that may have more than one tile.
        """
        return None
