"""The state of vectorization: the vector sizes and masks for the loops of a structured op."""

from collections.abc import Sequence

from pyopt.dialects import linalg
from pyopt.dialects.linalg.structured import REDUCTION, get_loop_operand_dims
from pyopt.dialects.vector.common import Dim
from pyopt.interfaces.vectorization import VectorizeOptions
from pyopt.ir import TransformError, Value
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.linalg.vectorization.transfer_utils import resolve_vector_dims
from pyopt.transforms.utils.shapes import get_shaped_op_class
from pyopt.transforms.vector.builder import VectorBuilder


class VectorizationState:
    """The validated vector sizes of `op`. Call `create_loop_sizes` before `get_or_create_mask`."""

    def __init__(self, op: linalg.StructuredOp, builder: VectorBuilder, options: VectorizeOptions) -> None:
        self.op = op
        self.builder = builder
        self.options = options
        self.shape = tuple(op.static_loop_sizes())
        self.dims = resolve_vector_dims(self.shape, options.dims)
        self.loops = list(range(len(self.dims)))
        self._sizes: list[Value] = []
        self._masks: dict[tuple[int, ...], Value] = {}
        _check_scalable(op, self.dims)

    def create_loop_sizes(self) -> None:
        op, rewriter = self.op, self.builder.rewriter
        for size, size_sources in zip(self.shape, get_loop_operand_dims(op.indexing_maps)):
            if size is None:
                operand_index, dim = min(
                    size_sources, key=lambda source: not op.indexing_maps[source[0]].is_projected_permutation
                )
                dim_op = get_shaped_op_class(op.operands[operand_index].type, "dim")
                self._sizes.append(
                    rewriter.value(
                        dim_op(op.operands[operand_index], get_or_create_index_value(rewriter, dim))
                    )
                )
            else:
                self._sizes.append(get_or_create_index_value(rewriter, size))

    def get_loop_vector_dims(self, loops: Sequence[int]) -> list[Dim]:
        return [self.dims[loop] for loop in loops]

    def is_unmasked(self, loop: int) -> bool:
        """Return whether every lane along `loop` corresponds to an iteration."""
        size = self.shape[loop]
        return self.options.assume_full_vectors if size is None else (size, False) == self.dims[loop]

    def get_or_create_mask(self, loops: Sequence[int]) -> Value | None:
        """Return the mask for a vector along `loops`, or `None` if all its lanes are active."""
        key = tuple(loops)
        if key not in self._masks and not all(map(self.is_unmasked, loops)):
            self._masks[key] = self.builder.create_mask(
                [self._sizes[loop] for loop in loops], self.get_loop_vector_dims(loops)
            )
        return self._masks.get(key)


def _check_scalable(op: linalg.StructuredOp, dims: Sequence[Dim]) -> None:
    """Raise `TransformError` if the scalable sizes in `dims` have no lowering."""
    scalable_loops = [loop for loop, (_, is_scalable) in enumerate(dims) if is_scalable]
    if not scalable_loops:
        return
    last_scalable, reduction_loops = scalable_loops[-1], op.reduction_loops
    if len(scalable_loops) > 1 and (
        scalable_loops != [last_scalable - 1, last_scalable] or set(scalable_loops) & set(reduction_loops)
    ):
        raise TransformError(
            f"expected one scalable loop or two adjacent parallel ones, but got the loops {scalable_loops}"
        )
    if op.iterator_types[last_scalable] == REDUCTION:
        if last_scalable != len(dims) - 1 or isinstance(op, linalg.MatmulOp):
            raise TransformError(
                f"expected a scalable reduction to be the last loop of an op other than a matmul,"
                f" but got loop {last_scalable} of '{op.name}'"
            )
    elif any(loop > last_scalable and dims[loop][0] != 1 for loop in op.parallel_loops):
        raise TransformError(
            f"expected vector size 1 for the parallel loops after scalable loop {last_scalable}"
            f", but got the vector sizes {[dim[0] for dim in dims]}"
        )
