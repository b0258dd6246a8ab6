"""Ops that select patterns which decompose linalg and tensor ops, or drop their unit dimensions."""

from pyopt.dialects.transform.base import PatternsOp


class ApplyDecomposePadPatternsOp(PatternsOp, name="transform.apply_patterns.linalg.decompose_pad"):
    """Select the pattern that rewrites `tensor.pad` as `linalg.fill` and `tensor.insert_slice`."""


class ApplyFoldUnitExtentDimsViaReshapesPatternsOp(
    PatternsOp, name="transform.apply_patterns.linalg.fold_unit_extent_dims_via_reshapes"
):
    """Select the patterns that drop unit dimensions with reassociative reshapes."""


class ApplyFoldUnitExtentDimsViaSlicesPatternsOp(
    PatternsOp, name="transform.apply_patterns.linalg.fold_unit_extent_dims_via_slices"
):
    """Select the patterns that drop unit dimensions with rank-reducing slices."""


class ApplyDecomposePackUnpackPatternsOp(
    PatternsOp, name="transform.apply_patterns.linalg.decompose_pack_unpack"
):
    """Select the patterns that rewrite a pack or unpack of one tile as a transpose and slices."""


class ApplyEraseUnnecessaryInputsPatternsOp(
    PatternsOp, name="transform.apply_patterns.linalg.erase_unnecessary_inputs"
):
    """Select the pattern that reads an init of `linalg.generic` instead of an identical input."""


class ApplyFoldAddIntoDestPatternsOp(PatternsOp, name="transform.apply_patterns.linalg.fold_add_into_dest"):
    """Select the pattern that folds `linalg.add` into the zero accumulator of a contraction."""


class ApplyFoldIntoPackAndUnpackPatternsOp(
    PatternsOp, name="transform.apply_patterns.tensor.fold_into_pack_and_unpack"
):
    """Select the patterns that fold pads, slices and transposes into `linalg.pack` and `linalg.unpack`."""


class ApplyFoldPackUnpackIntoEmptyPatternsOp(
    PatternsOp, name="transform.apply_patterns.linalg.fold_pack_unpack_into_empty"
):
    """Select the pattern that replaces a pack or unpack of `tensor.empty` with its destination."""


class ApplyDataLayoutPropagationPatternsOp(
    PatternsOp, name="transform.apply_patterns.linalg.data_layout_propagation"
):
    """Select the patterns that move packs up and unpacks down, through generics, pads and reshapes."""
