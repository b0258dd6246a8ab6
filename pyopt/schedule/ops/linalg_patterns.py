"""Adapters of the ops that select linalg decomposition and unit dimension patterns."""

from pyopt.dialects.transform import linalg_patterns as transform_ops
from pyopt.ir import Op
from pyopt.rewrite import PatternSet
from pyopt.schedule import gives_patterns
lazy from pyopt.transforms.linalg.init_forwarding import erase_unnecessary_inputs, fold_add_into_dest
lazy from pyopt.transforms.linalg.layout_propagation import LAYOUT_PROPAGATION_PATTERNS
lazy from pyopt.transforms.linalg.pack_decomposition import DECOMPOSE_PACK_UNPACK_PATTERNS
lazy from pyopt.transforms.linalg.pad_decomposition import decompose_pad
lazy from pyopt.transforms.linalg.relayout_folding import FOLD_INTO_RELAYOUTS, fold_relayout_of_empty
lazy from pyopt.transforms.linalg.unit_dims import get_unit_dim_patterns


@gives_patterns(transform_ops.ApplyDecomposePadPatternsOp)
def _get_decompose_pad_patterns(transform_op: Op) -> PatternSet:
    return PatternSet(decompose_pad)


@gives_patterns(transform_ops.ApplyFoldUnitExtentDimsViaReshapesPatternsOp)
def _get_unit_dim_reshape_patterns(transform_op: Op) -> PatternSet:
    return get_unit_dim_patterns(use_slices=False)


@gives_patterns(transform_ops.ApplyFoldUnitExtentDimsViaSlicesPatternsOp)
def _get_unit_dim_slice_patterns(transform_op: Op) -> PatternSet:
    return get_unit_dim_patterns(use_slices=True)


@gives_patterns(transform_ops.ApplyDecomposePackUnpackPatternsOp)
def _get_decompose_pack_unpack_patterns(transform_op: Op) -> PatternSet:
    return DECOMPOSE_PACK_UNPACK_PATTERNS


@gives_patterns(transform_ops.ApplyEraseUnnecessaryInputsPatternsOp)
def _get_erase_inputs_patterns(transform_op: Op) -> PatternSet:
    return PatternSet(erase_unnecessary_inputs)


@gives_patterns(transform_ops.ApplyFoldAddIntoDestPatternsOp)
def _get_fold_add_patterns(transform_op: Op) -> PatternSet:
    return PatternSet(fold_add_into_dest)


@gives_patterns(transform_ops.ApplyFoldIntoPackAndUnpackPatternsOp)
def _get_fold_into_relayout_patterns(transform_op: Op) -> PatternSet:
    return FOLD_INTO_RELAYOUTS


@gives_patterns(transform_ops.ApplyFoldPackUnpackIntoEmptyPatternsOp)
def _get_fold_empty_relayout_patterns(transform_op: Op) -> PatternSet:
    return PatternSet(fold_relayout_of_empty)


@gives_patterns(transform_ops.ApplyDataLayoutPropagationPatternsOp)
def _get_layout_propagation_patterns(transform_op: Op) -> PatternSet:
    return LAYOUT_PROPAGATION_PATTERNS
