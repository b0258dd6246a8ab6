"""The tosa ops that move elements: reshapes, slices, padding, gather and scatter."""

import math

from pyopt.dialects.indexing_utils import format_shape, is_permutation
from pyopt.dialects.tosa.base import (
    SCALAR_TENSOR,
    SHAPE,
    ShapeType,
    SingleResultOp,
    constrain_tensor_rank,
    get_constant_integers,
    get_ranked_shape,
    get_shape_of_rank,
)
from pyopt.dialects.tosa.reductions import AxisOp
from pyopt.ir import Operand, Operands, Property, Shape, Value
from pyopt.ir.constraints import INTEGER, TENSOR
from pyopt.ir.properties import DENSE_I32_ARRAY, I32

_INDICES = constrain_tensor_rank(2).with_element_constraint(INTEGER)


class LayoutOp(SingleResultOp):
    input1 = Operand(TENSOR)
    same_element_type = "input1 output"

    def get_entries(self, name: str, *, minimum: int = -1, per_dim: int = 1) -> list[int | None]:
        """Return the entries of the shape operand `name`, with `None` for unknown ones and for -1.

        Raise if one is less than `minimum`, or unless there are `per_dim` for each input dimension.
        """
        value: Value = getattr(self, name)
        entry_count, shape = value.type_as(ShapeType).rank, get_ranked_shape(self.input1)
        if per_dim and shape is not None and entry_count != per_dim * len(shape):
            raise self.error(f"expected {per_dim * len(shape)} entries in '{name}', but got {entry_count}")
        if (entries := get_constant_integers(value)) is None:
            return [None] * entry_count
        if min(entries[:entry_count], default=0) < minimum:
            raise self.error(f"expected entries of at least {minimum} in '{name}', but got {entries}")
        return [None if entry == -1 else entry for entry in entries[:entry_count]]


class ReverseOp(AxisOp, name="tosa.reverse"): ...


class ConcatOp(SingleResultOp, name="tosa.concat"):
    inputs = Operands(TENSOR)
    axis = Property(I32)
    same_element_type = "inputs output"

    def infer_shape(self) -> Shape | None:
        if not self.operands:
            raise self.error("expected at least 1 operand, but got 0")
        shapes = self.get_common_rank_shapes(self.operands)
        self.check_axis(self.axis, shapes[0] if shapes else None)
        shape = []
        for dim, sizes in enumerate(zip(*shapes)):
            if dim != self.axis:
                shape.append(self.join_sizes(f"sizes in dimension {dim}", sizes))
            else:
                shape.append(None if None in sizes or len(sizes) < len(self.operands) else sum(sizes))
        return tuple(shape) if shapes else None


class PadOp(LayoutOp, name="tosa.pad"):
    """Pad with `pad_const`. `padding` holds the low and the high amount of each dimension in turn."""

    padding = Operand(SHAPE)
    pad_const = Operand(SCALAR_TENSOR)
    same_element_type = "input1 pad_const output"

    def infer_shape(self) -> Shape:
        padding = self.get_entries("padding", per_dim=2)
        shape = get_shape_of_rank(self.input1, len(padding) // 2)
        return tuple(
            None
            if size is None or low_padding is None or high_padding is None
            else low_padding + size + high_padding
            for size, low_padding, high_padding in zip(shape, padding[::2], padding[1::2])
        )


class ReshapeOp(LayoutOp, name="tosa.reshape"):
    """Reshape to `shape`, in which one entry may be -1."""

    shape = Operand(SHAPE)

    def infer_shape(self) -> Shape:
        shape, source = self.get_entries("shape", per_dim=0), get_ranked_shape(self.input1)
        if self.shape.constant is None:
            return tuple(shape)
        if shape.count(None) > 1:
            raise self.error(f"expected at most one -1 in 'shape', but got {shape.count(None)}")
        if source is None:
            return tuple(shape)
        element_count, static_product = (
            math.prod(size for size in sizes if size is not None) for sizes in (source, shape)
        )
        if None in source:
            remainder = static_product % element_count if element_count else static_product
            if remainder and None not in shape:
                raise self.error(
                    f"expected a multiple of {element_count} elements, but got {format_shape(shape)}"
                )
            return tuple(shape)
        missing_size = element_count // static_product if static_product and None in shape else 0
        if element_count != (static_product * missing_size if None in shape else static_product):
            raise self.error(f"expected a shape of {element_count} elements, but got {format_shape(shape)}")
        return tuple(missing_size if size is None else size for size in shape)


class SliceOp(LayoutOp, name="tosa.slice"):
    """Extract `size` elements from `start` in each dimension. A size of -1 extends to the end."""

    start = Operand(SHAPE)
    size = Operand(SHAPE)

    def infer_shape(self) -> Shape:
        start_offsets, sizes = self.get_entries("start"), self.get_entries("size")
        shape: list[int | None] = []
        for start_offset, size, bound in zip(
            start_offsets, sizes, get_shape_of_rank(self.input1, len(sizes))
        ):
            if start_offset is not None and bound is not None and self.size.constant is not None:
                if (end_offset := start_offset + (size or 0)) > bound:
                    raise self.error(f"expected a slice that ends at {bound} at most, but got {end_offset}")
                shape.append(bound - start_offset if size is None else size)
            else:
                shape.append(size)
        return tuple(shape)


class TileOp(LayoutOp, name="tosa.tile"):
    multiples = Operand(SHAPE)

    def infer_shape(self) -> Shape:
        multiples = self.get_entries("multiples")
        return tuple(
            None if size is None or multiple is None else size * multiple
            for size, multiple in zip(get_shape_of_rank(self.input1, len(multiples)), multiples)
        )


class TransposeOp(LayoutOp, name="tosa.transpose"):
    perms = Property(DENSE_I32_ARRAY)

    def infer_shape(self) -> Shape:
        shape = get_shape_of_rank(self.input1, len(self.perms))
        if not is_permutation(self.perms, len(shape)):
            raise self.error(f"expected a permutation of {len(shape)} dimensions, but got {list(self.perms)}")
        return tuple(shape[dim] for dim in self.perms)


class GatherOp(SingleResultOp, name="tosa.gather"):
    """`output[n, w, c] = values[n, indices[n, w], c]`."""

    values = Operand(constrain_tensor_rank(3))
    indices = Operand(_INDICES)
    same_element_type = "values output"

    def infer_shape(self) -> Shape:
        values, indices = get_shape_of_rank(self.values, 3), get_shape_of_rank(self.indices, 2)
        return self.join_sizes("batch sizes", (values[0], indices[0])), indices[1], values[2]


class ScatterOp(SingleResultOp, name="tosa.scatter"):
    """A copy of `values`, with `output[n, indices[n, w], c] = updates[n, w, c]`."""

    values = Operand(constrain_tensor_rank(3))
    indices = Operand(_INDICES)
    updates = Operand(constrain_tensor_rank(3))
    same_element_type = "values updates output"

    def infer_shape(self) -> Shape:
        values, updates = get_shape_of_rank(self.values, 3), get_shape_of_rank(self.updates, 3)
        indices = get_shape_of_rank(self.indices, 2)
        self.join_sizes("counts of indices and updates", (indices[1], updates[1]))
        batch_size = self.join_sizes("batch sizes", (values[0], indices[0], updates[0]))
        return batch_size, values[1], self.join_sizes("channel counts", (values[2], updates[2]))
