"""Lowers `linalg.softmax` on memrefs to `scf.for`.

The maximum and the sum of a row are loop-carried values. A temporary buffer for them would need a
deallocation, which depends on whether the lowering runs before or after buffer deallocation.
"""

from pyopt.analysis.reductions import get_neutral_element
from pyopt.dialects import arith, linalg, math, memref, scf
from pyopt.dialects.indexing_utils import drop_indices
from pyopt.ir import FloatType, MemRefType, Value, get_element_type_or_self
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_values
from pyopt.transforms.utils.shapes import get_mixed_sizes


def can_lower_softmax(op: linalg.SoftmaxOp) -> bool:
    """Return whether both operands of `op` are memrefs of floats."""
    return all(
        isinstance(operand_type, MemRefType) and isinstance(operand_type.element_type, FloatType)
        for operand_type in op.operand_types
    )


def lower_softmax_to_loops(op: linalg.SoftmaxOp, rewriter: Rewriter) -> None:
    """Replace `op`, which `can_lower_softmax` accepts, with a loop nest that runs three loops for each row.

    for j: maximum = maxnumf(input[j], maximum)
    for j: output[j] = exp(input[j] - maximum); sum += output[j]
    for j: output[j] /= sum
    """
    builder, element_type = rewriter.before(op), get_element_type_or_self(op.input.type)
    zero_index, one_index, *sizes = get_or_create_index_values(
        builder, [0, 1, *get_mixed_sizes(builder, op.input)]
    )
    initial_maximum, initial_sum = [
        builder.create_constant(get_neutral_element(combiner_kind, element_type), element_type)
        for combiner_kind in ("maxnumf", "addf")
    ]
    row_indices: list[Value] = []
    for size in drop_indices(sizes, [op.dimension]):
        loop = builder.insert(scf.ForOp.build(zero_index, size, one_index))
        row_indices += loop.induction_variables
        builder = builder.before(loop.body.terminator)

    def create_row_loop(*inits: Value) -> tuple[scf.ForOp, Rewriter, list[Value]]:
        """Return a new loop over one row, a rewriter for its body, and the indices of the current element."""
        loop = builder.insert(scf.ForOp.build(zero_index, sizes[op.dimension], one_index, inits))
        indices = [*row_indices[: op.dimension], *loop.induction_variables, *row_indices[op.dimension :]]
        return loop, builder.before(loop.body.terminator), indices

    maximum_loop, body, indices = create_row_loop(initial_maximum)
    element = body.value(memref.LoadOp(op.input, indices))
    maximum = body.value(arith.MaxNumFOp(element, maximum_loop.body.arguments[1]))
    body.set_operands(maximum_loop.body.terminator, [maximum])

    sum_loop, body, indices = create_row_loop(initial_sum)
    element = body.value(memref.LoadOp(op.input, indices))
    exponential = body.value(math.ExpOp(body.value(arith.SubFOp(element, maximum_loop.results[0]))))
    body.insert(memref.StoreOp(exponential, op.output, indices))
    body.set_operands(
        sum_loop.body.terminator, [body.value(arith.AddFOp(exponential, sum_loop.body.arguments[1]))]
    )

    _, body, indices = create_row_loop()
    exponential = body.value(memref.LoadOp(op.output, indices))
    body.insert(
        memref.StoreOp(body.value(arith.DivFOp(exponential, sum_loop.results[0])), op.output, indices)
    )
    rewriter.erase(op)
