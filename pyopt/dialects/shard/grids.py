"""Device grids, and the ops that query them."""

from collections.abc import Iterable, Sequence

from pyopt.dialects.indexing_utils import compute_static_product
from pyopt.dialects.shard.attributes import AXES, GRID_SHAPE, Axes
from pyopt.ir import Op, Operands, Property, Result, Results, Shape, index
from pyopt.ir.properties import SYMBOL_NAME, SYMBOL_REF
from pyopt.ir.symbols import SymbolTableCollection
from pyopt.ir.traits import PURE, SYMBOL


class GridOp(Op, name="shard.grid"):
    """Define a named grid of devices with the axis sizes `shape`."""

    traits = PURE | SYMBOL
    sym_name = Property(SYMBOL_NAME)
    shape = Property(GRID_SHAPE)
    format = "$sym_name `(` `shape` `=` $shape `)` attr-dict"

    def verify(self) -> None:
        if not self.shape:
            raise self.error(f"expected at least one axis in the grid {self.sym_name!r}")
        if any(size < 0 for size in self.shape if size):
            raise self.error(f"expected non-negative axis sizes, but got {min(filter(None, self.shape))}")


def get_group_size(grid_shape: Shape, axes: Iterable[int]) -> int | None:
    """Return the number of devices that differ only along `axes`, or `None` if it is dynamic."""
    return compute_static_product([grid_shape[axis] for axis in axes])


class GridUserOp(Op):
    """The base class of the ops that refer to a `shard.grid` by name."""

    grid = Property(SYMBOL_REF)

    def find_grid(self, symbols: SymbolTableCollection) -> GridOp:
        """Return the op in `symbols` that `grid` refers to, or raise `VerifyError`."""
        grid = symbols.lookup(self, self.grid)
        if not isinstance(grid, GridOp):
            raise self.error(f"expected {self.grid!r} to refer to a grid in this module")
        return grid

    def check_axes(self, axes: Axes, grid: GridOp) -> None:
        """Raise `VerifyError` unless `axes` are unique axes of `grid`."""
        if len(set(axes)) != len(axes):
            raise self.error(f"expected unique grid axes, but got {list(axes)}")
        for axis in axes:
            if not 0 <= axis < len(grid.shape):
                raise self.error(
                    f"expected axes in [0, {len(grid.shape)}) for the grid {self.grid!r}, but got {axis}"
                )

    def verify_symbol_uses(self, symbols: SymbolTableCollection) -> None:
        self.find_grid(symbols)


class AxisQueryOp(GridUserOp):
    """An op with one index result for each of `axes`, or for each grid axis if `axes` is empty."""

    traits = PURE
    axes = Property(AXES, default=())
    outputs = Results(index)

    @property
    def queried_axes(self) -> Axes:
        return self.axes or tuple(range(len(self.results)))

    def get_asm_result_names(self) -> Sequence[str | None]:
        return [self.result_name, *[None] * len(self.results)][: len(self.results)]

    def verify_symbol_uses(self, symbols: SymbolTableCollection) -> None:
        grid = self.find_grid(symbols)
        self.check_axes(self.axes, grid)
        self.expect_count(self.results, len(self.axes or grid.shape), "result")


class GridShapeOp(AxisQueryOp, name="shard.grid_shape"):
    """Return the sizes of the grid axes."""

    result_name = "grid_shape"
    format = "$grid (`axes` `=` $axes^)? attr-dict `:` type($outputs)"


class ProcessMultiIndexOp(AxisQueryOp, name="shard.process_multi_index"):
    """Return the coordinates of the current device."""

    result_name = "proc_linear_idx"
    format = "`on` $grid (`axes` `=` $axes^)? attr-dict `:` type($outputs)"


class ProcessLinearIndexOp(GridUserOp, name="shard.process_linear_index"):
    """Return the linear index of the current device."""

    traits = PURE
    result_name = "proc_linear_idx"
    result = Result(index)
    format = "`on` $grid attr-dict `:` type($result)"


class NeighborsLinearIndicesOp(GridUserOp, name="shard.neighbors_linear_indices"):
    """Return the linear indices of the neighbors of `device` along `split_axes`, or -1 at a boundary."""

    traits = PURE
    device = Operands(index)
    split_axes = Property(AXES)
    neighbor_down = Result(index)
    neighbor_up = Result(index)
    format = "`on` $grid `[` $device `]` `split_axes` `=` $split_axes attr-dict `:` type(results)"

    def get_asm_result_names(self) -> Sequence[str]:
        return ("down_linear_idx", "up_linear_idx")
