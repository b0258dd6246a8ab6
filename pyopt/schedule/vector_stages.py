"""The patterns of each stage of `iree_linalg_transform.lower_vectors`."""

from pyopt.dialects.iree_linalg_transform import LowerVectorsOp
from pyopt.ir import Diagnostic, PyoptError
from pyopt.ir.diagnostics import emit_diagnostic
from pyopt.rewrite import PatternSet
from pyopt.transforms.vector.contractions import get_contraction_lowering_patterns
from pyopt.transforms.vector.loads import get_transfer_lowering_patterns
from pyopt.transforms.vector.reductions import get_multi_reduction_lowering_patterns
from pyopt.transforms.vector.shape_lowering import LOWER_SHAPE_CASTS, get_transpose_lowering_patterns
from pyopt.transforms.vector.transfer_loops import get_transfer_to_scf_patterns
from pyopt.transforms.vector.transfer_maps import LOWER_PERMUTATION_MAPS
from pyopt.transforms.vector.transfer_splitting import get_transfer_splitting_patterns

_STRATEGIES: dict[str, dict[str, str | None]] = {
    "contraction_lowering": {"outerproduct": "outerproduct", "dot": "dot", "matrixintrinsics": None},
    "multireduction_lowering": {"innerparallel": "innerparallel", "innerreduction": "innerreduction"},
    "split_transfers": {"none": "none", "linalg-copy": "linalg-copy", "vector-transfers": "vector-transfer"},
    "transpose_lowering": {"eltwise": "eltwise", "shuffle": "shuffle_1d", "flat_transpose": None},
}
"""Maps each option value to a strategy, or to `None` if unsupported. The first value is the fallback."""


def _get_strategy(transform_op: LowerVectorsOp, option: str) -> str:
    strategies, option_value = _STRATEGIES[option], getattr(transform_op, option)
    if option_value not in strategies:
        unknown_value, option_value = option_value, next(iter(strategies))
        emit_diagnostic(
            Diagnostic(
                "warning",
                f"unknown value {unknown_value!r} for '{option}'; using {option_value!r}",
                transform_op.location,
            )
        )
    if (strategy := strategies[option_value]) is None:
        raise PyoptError(f"{option} = {option_value!r} is not supported")
    return strategy


def get_stage_patterns(transform_op: LowerVectorsOp) -> PatternSet:
    """Return the patterns of the stages that `transform_op` selects, with the canonicalization patterns."""
    if transform_op.transpose_avx2_lowering:
        raise PyoptError("expected 'transpose_avx2_lowering' to be false, since it is not supported")
    stages = [
        PatternSet(),
        get_contraction_lowering_patterns(_get_strategy(transform_op, "contraction_lowering"))
        + LOWER_PERMUTATION_MAPS,
        get_multi_reduction_lowering_patterns(_get_strategy(transform_op, "multireduction_lowering")),
        get_transfer_splitting_patterns(_get_strategy(transform_op, "split_transfers")),
        get_transfer_lowering_patterns(),
        get_transfer_to_scf_patterns(unroll=transform_op.unroll_vector_transfers),
        LOWER_SHAPE_CASTS,
        get_transpose_lowering_patterns(_get_strategy(transform_op, "transpose_lowering")),
    ]
    return sum([stages[stage] for stage in sorted(transform_op.stages)], PatternSet(with_canonical=True))
