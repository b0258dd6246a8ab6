"""The options of the conversions to the LLVM dialect."""

from typing import NamedTuple


class LLVMConversionOptions(NamedTuple):
    """The options of all `*-to-llvm` passes. Each conversion pattern reads those that concern it."""

    index_width: int | None = None
    """The width of `index` in bits, or `None` for that of the data layout."""
    use_aligned_alloc: bool = False
    """Allocate with `aligned_alloc` instead of `malloc`."""
    use_generic_functions: bool = False
    """Call `_mlir_memref_to_llvm_alloc` and its siblings instead of the C library's allocator."""
    approximate_log1p: bool = True
    """Convert `math.log1p`, for which LLVM has no intrinsic."""
    reassociate_fp_reductions: bool = False
    """Allow LLVM to reorder the additions and multiplications of a `vector.reduction`."""
    use_vector_alignment: bool = False
    """Assume that a vector access has the alignment of its vector type, not of its element type."""
    use_32bit_mask_indices: bool = False
    """Compare the lane indices of a mask as `i32` instead of `index`."""
    contraction_strategy: str = "outerproduct"
    transpose_strategy: str = "eltwise"
    scales_complex_division: bool = True
    """Avoid early overflow in `complex.div`, and handle infinities."""


DEFAULT_OPTIONS = LLVMConversionOptions()
