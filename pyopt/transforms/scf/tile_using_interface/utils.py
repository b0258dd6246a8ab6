"""Utilities for the models and the callers of `TilingInterface`."""

from collections.abc import Collection, Sequence
from typing import Any

from pyopt.dialects.slicing import Slice
from pyopt.interfaces.shapes import ValueDim
from pyopt.interfaces.tiling import (
    IterationTile,
    TilingInterface,
    TilingResult,
)
from pyopt.ir import (
    IntOrValue,
    MemRefType,
    Op,
    TensorType,
    TransformError,
    Value,
    fold_to_int_or_value,
    get_shape,
)
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import (
    d0,
    d1,
    d2,
    make_composed_affine_max,
    make_composed_affine_min,
)
from pyopt.transforms.utils.shapes import (
    create_folded_dim,
    create_verifiable_slice,
    get_mixed_sizes,
    get_shaped_op_class,
)
lazy from pyopt.analysis.value_bounds import are_equal, compute_constant_bounds


def get_tiling_model(op: Op) -> TilingInterface[Any]:
    """Return the `TilingInterface` model of `op`. Raise `TransformError` if it has none."""
    if (model := TilingInterface.get(op)) is None:
        raise TransformError(f"'{op.name}' does not implement TilingInterface")
    return model


def create_slice(
    rewriter: Rewriter, source: Value, slice_parameters: Slice, dropped: Collection[int] = ()
) -> Op:
    """Create a `tensor.extract_slice` or `memref.subview` of `source`, without the `dropped` dimensions."""
    op_class: Any = get_shaped_op_class(
        source.type, "extract_slice" if isinstance(source.type, TensorType) else "subview"
    )
    return rewriter.insert(
        op_class.build(source, *create_verifiable_slice(rewriter, source, *slice_parameters), dropped=dropped)
    )


def create_clamped_size(
    rewriter: Rewriter, source: Value, dim: int, offset: IntOrValue, size: IntOrValue
) -> IntOrValue:
    """Return `size`, clamped so that the range at `offset` is within dimension `dim` of `source`."""
    in_bounds_size = make_composed_affine_min(
        rewriter, [d0, d1 - d2], [size, create_folded_dim(rewriter, source, dim), offset]
    )
    return make_composed_affine_max(rewriter, [0, d0], [in_bounds_size])


def may_be_zero(size: IntOrValue) -> bool:
    """Return whether `size` is dynamic and not provably positive."""
    return isinstance(size, Value) and (compute_constant_bounds(size)[0] or 0) < 1


def is_full_range(source: Value, dim: int, offset: IntOrValue, size: IntOrValue) -> bool:
    """Return whether `offset` and `size` span all of dimension `dim` of `source`."""
    return fold_to_int_or_value(offset) == 0 and are_equal(size, ValueDim(source, dim))


def clone_with_operands[OpT: Op](
    rewriter: Rewriter, op: OpT, operands: Sequence[Value], destinations: Sequence[Value]
) -> OpT:
    """Insert and return a clone of `op` on `operands`, with a result for each tensor in `destinations`."""
    cloned_op = op.clone()
    cloned_op.set_operands(operands)
    cloned_op.set_result_types([value.type for value in destinations if isinstance(value.type, TensorType)])
    return rewriter.insert(cloned_op)


class SameShapeTilingModel[OpT: Op](TilingInterface[OpT]):
    """The model of an op whose shaped operands all have the shape of its iteration domain.

    The inits are the last operands. A tile is a clone of the op on the same slice of each shaped operand.
    """

    @property
    def loop_count(self) -> int:
        return len(get_shape(self._get_first_shaped_operand().type))

    def _get_first_shaped_operand(self) -> Value:
        return next(value for value in self.op.operands if isinstance(value.type, TensorType | MemRefType))

    def get_operand_loops(self, operand_index: int) -> Sequence[int] | None:
        return range(self.loop_count)

    def get_iteration_domain(self, rewriter: Rewriter) -> list[IntOrValue]:
        return get_mixed_sizes(rewriter, self._get_first_shaped_operand())

    def get_tiled_implementation(
        self, rewriter: Rewriter, tile: IterationTile, destinations: Sequence[Value]
    ) -> TilingResult:
        input_count = len(self.op.operands) - len(destinations)
        operands, slices = [*self.op.operands[:input_count], *destinations], []
        for operand_index, operand in enumerate(operands):
            if isinstance(operand.type, TensorType | MemRefType):
                slices.append(create_slice(rewriter, operand, Slice.from_lists(tile.offsets, tile.sizes)))
                operands[operand_index] = slices[-1].results[0]
        tiled_op = clone_with_operands(rewriter, self.op, operands, operands[input_count:])
        return TilingResult(tiled_op, tiled_op.results, slices)
