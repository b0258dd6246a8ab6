"""The conversions to the LLVM dialect that have options of their own, and the passes around them."""

from collections.abc import Mapping

from pyopt.ir import Op, PyoptError, TransformError, registry
from pyopt.ir.types import IntegerType, VectorType, bf16, get_element_type_or_self
from pyopt.passes.options import check_choice
from pyopt.passes.registry import register_pass
lazy from pyopt.conversion import convert_to_llvm as conversion
lazy from pyopt.conversion.llvm_common import calling_convention
lazy from pyopt.conversion.llvm_common.options import LLVMConversionOptions
lazy from pyopt.conversion.llvm_common.type_converter import parse_index_width
lazy from pyopt.conversion.reconcile_unrealized_casts import reconcile_casts
lazy from pyopt.passes.pipeline import parse_pipeline
lazy from pyopt.rewrite import Rewriter

_CONTRACTION_STRATEGIES = {name: name for name in ("dot", "outerproduct", "parallelarith")}
_TRANSPOSE_STRATEGIES = {"eltwise": "eltwise", "shuffle1d": "shuffle_1d", "shuffle16x16": "shuffle_16x16"}


def _get_strategy(option_name: str, value: str, strategies: Mapping[str, str]) -> str:
    return strategies[check_choice(option_name, value, strategies)]


def _reject_target_specific_ops(root: Op, dialects: list[str], has_bf16: bool, has_i8mm: bool) -> None:
    """Raise `TransformError` for an op under `root` that mlir-opt may convert to or from `dialects`."""
    has_arm = "arm_neon" in dialects or "arm_sve" in dialects
    for op in root.walk_materialized():
        if op.dialect in dialects:
            raise TransformError(f"the dialect '{op.dialect}' has no conversion", op.location)
        option = None
        if op.name == "vector.contract" and has_arm:
            is_integer = isinstance(get_element_type_or_self(op.results[0].type), IntegerType)
            if has_i8mm and is_integer:
                option = "enable-arm-i8mm"
            elif has_bf16 and get_element_type_or_self(op.operands[0].type) is bf16:
                option = "enable-arm-bf16"
        elif op.name == "vector.create_mask" and "arm_sve" in dialects:
            option = "enable-arm-sve" if op.results[0].type_as(VectorType).is_scalable else None
        if option:
            raise TransformError(
                f"'{option}' is not supported for '{op.name}', since pyopt creates no Arm ops", op.location
            )


@register_pass("convert-func-to-llvm", anchor="builtin.module")
def convert_func_to_llvm(
    op: Op, rewriter: Rewriter, *, index_bitwidth: int = 0, use_bare_ptr_memref_call_conv: bool = False
) -> None:
    """Convert the func dialect to the LLVM dialect."""
    options = LLVMConversionOptions(parse_index_width(index_bitwidth))
    if use_bare_ptr_memref_call_conv:
        calling_convention.request_bare_pointers(op, rewriter)
    conversion.convert_dialect(op, "func", rewriter, options)


@register_pass("convert-math-to-llvm", notifies_edits=True)
def convert_math_to_llvm(op: Op, rewriter: Rewriter, *, approximate_log1p: bool = True) -> None:
    """Convert the math dialect to the LLVM dialect."""
    conversion.convert_dialect(
        op, "math", rewriter, LLVMConversionOptions(approximate_log1p=approximate_log1p)
    )


@register_pass("finalize-memref-to-llvm", anchor="builtin.module")
def finalize_memref_to_llvm(
    op: Op,
    rewriter: Rewriter,
    *,
    index_bitwidth: int = 0,
    use_aligned_alloc: bool = False,
    use_generic_functions: bool = False,
) -> None:
    """Convert the memref dialect to the LLVM dialect."""
    options = LLVMConversionOptions(
        parse_index_width(index_bitwidth), use_aligned_alloc, use_generic_functions
    )
    conversion.convert_dialect(op, "memref", rewriter, options)


@register_pass("convert-vector-to-llvm")
def convert_vector_to_llvm(
    op: Op,
    rewriter: Rewriter,
    *,
    enable_amx: bool = False,
    enable_arm_bf16: bool = False,
    enable_arm_i8mm: bool = False,
    enable_arm_neon: bool = False,
    enable_arm_sve: bool = False,
    enable_x86vector: bool = False,
    force_32bit_vector_indices: bool = True,
    reassociate_fp_reductions: bool = False,
    use_vector_alignment: bool = False,
    vector_contract_lowering: str = "dot",
    vector_transpose_lowering: str = "eltwise",
) -> None:
    """Convert the vector dialect to the LLVM dialect.

    An op that an `enable_*` option would convert to or from a target dialect is an error.
    """
    target_flags = {
        "amx": enable_amx,
        "arm_neon": enable_arm_neon,
        "arm_sve": enable_arm_sve,
        "x86vector": enable_x86vector,
    }
    if target_dialects := [dialect for dialect, is_enabled in target_flags.items() if is_enabled]:
        _reject_target_specific_ops(op, target_dialects, enable_arm_bf16, enable_arm_i8mm)
    options = LLVMConversionOptions(
        reassociate_fp_reductions=reassociate_fp_reductions,
        use_vector_alignment=use_vector_alignment,
        use_32bit_mask_indices=force_32bit_vector_indices,
        contraction_strategy=_get_strategy(
            "vector-contract-lowering", vector_contract_lowering, _CONTRACTION_STRATEGIES
        ),
        transpose_strategy=_get_strategy(
            "vector-transpose-lowering", vector_transpose_lowering, _TRANSPOSE_STRATEGIES
        ),
    )
    conversion.convert_dialect(op, "vector", rewriter, options)


@register_pass("convert-to-llvm", anchor="builtin.module")
def convert_to_llvm(
    op: Op,
    rewriter: Rewriter,
    *,
    allow_pattern_rollback: bool = True,
    dynamic: bool = True,
    filter_dialects: tuple[str, ...] = (),
) -> None:
    """Convert each dialect that has a conversion, or only `filter-dialects`, to the LLVM dialect.

    With `dynamic`, the data layout gives the width of `index`; without it, the width is 64. No pattern needs
    a rollback.
    """
    for dialect in filter_dialects:
        if not registry.is_known_dialect(dialect):
            raise PyoptError(f"expected known dialects in 'filter-dialects', but got {dialect!r}")
    options = LLVMConversionOptions(index_width=None if dynamic else 64)
    conversion.convert_to_llvm(op, rewriter, options, dialects=filter_dialects)


@register_pass("llvm-request-c-wrappers", anchor="func.func")
def request_c_wrappers(op: Op, rewriter: Rewriter) -> None:
    """Mark each function with `llvm.emit_c_interface`, so that its conversion adds a C wrapper."""
    calling_convention.request_c_wrapper(op, rewriter)


@register_pass("test-lower-to-llvm", anchor="builtin.module")
def lower_to_llvm(op: Op, rewriter: Rewriter, *, reassociate_fp_reductions: bool = False) -> None:
    """Lower linalg on memrefs, vector, affine, scf and the dialects below them to the LLVM dialect."""
    parse_pipeline(
        "convert-vector-to-scf, convert-linalg-to-loops, lower-affine, convert-scf-to-cf, canonicalize, cse,"
        f" convert-vector-to-llvm{{reassociate-fp-reductions={reassociate_fp_reductions}}},"
        " convert-math-to-llvm, expand-strided-metadata, lower-affine"
    ).run(op, rewriter)
    for dialect in ("memref", "func", "arith", "cf", "index", "ub"):
        conversion.convert_dialect(op, dialect, rewriter)
    reconcile_casts(op, rewriter)
    parse_pipeline("cse").run(op, rewriter)
