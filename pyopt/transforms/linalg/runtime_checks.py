"""The run-time checks of structured ops: the iteration domain must fit each operand."""

from pyopt.dialects import arith
from pyopt.dialects.index import CmpOp, MaxSOp, MinSOp
from pyopt.dialects.linalg import StructuredOp
from pyopt.interfaces.runtime_verification import RuntimeChecks, RuntimeVerifiableOpInterface
from pyopt.ir import AffineDim, IntOrValue, Value, i1
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_values, make_composed_affine_apply
from pyopt.transforms.utils.runtime_checks import create_comparison, create_disjunction
from pyopt.transforms.utils.shapes import create_folded_dim


@RuntimeVerifiableOpInterface.register(StructuredOp)
def _check_operand_shapes(op: StructuredOp, rewriter: Rewriter) -> RuntimeChecks:
    sizes = [create_folded_dim(rewriter, value, dim) for value, dim in op.get_loop_size_sources()]
    last_indices = [make_composed_affine_apply(rewriter, AffineDim(0) - 1, [size]) for size in sizes]

    empty_conditions = [create_comparison(rewriter, "eq", size, 0) for size in sizes]
    is_empty = create_disjunction(
        rewriter, empty_conditions or [rewriter.value(arith.ConstantOp.build(0, i1))]
    )

    def check_corners(predicate: str, corner_indices: list[IntOrValue], limit: IntOrValue) -> Value:
        first_index, last_index, bound = get_or_create_index_values(rewriter, (*corner_indices, limit))
        extremum = rewriter.create_or_fold(
            (MinSOp if predicate == "sge" else MaxSOp)(first_index, last_index)
        )
        return create_disjunction(
            rewriter, [rewriter.create_or_fold(CmpOp(extremum, bound, predicate=predicate)), is_empty]
        )

    for operand_index, (operand, indexing_map) in enumerate(zip(op.operands, op.indexing_maps)):
        for dim, expr in enumerate(indexing_map.results):
            dim_description = f"dimension #{dim} of input/output operand #{operand_index}"
            size = create_folded_dim(rewriter, operand, dim)
            corner_indices = [
                make_composed_affine_apply(rewriter, expr, point)
                for point in ([0] * len(sizes), last_indices)
            ]
            yield check_corners("sge", corner_indices, 0), f"unexpected negative result on {dim_description}"
            yield (
                create_comparison(rewriter, "eq", sizes[expr.position], size)
                if isinstance(expr, AffineDim)
                else check_corners("slt", corner_indices, size),
                f"{dim_description} is incompatible with inferred dimension size",
            )
