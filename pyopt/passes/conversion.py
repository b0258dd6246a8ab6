"""Conversion passes between dialects."""

from pyopt.ir import Op, TransformError
from pyopt.ir.dialect import Dialect
from pyopt.passes.options import check_minimum
from pyopt.passes.registry import register_pass
lazy from pyopt.conversion import affine_to_standard, vector_to_scf
lazy from pyopt.conversion import convert_to_llvm as conversion
lazy from pyopt.conversion.llvm_common.options import LLVMConversionOptions
lazy from pyopt.conversion.llvm_common.type_converter import parse_index_width
lazy from pyopt.conversion.reconcile_unrealized_casts import reconcile_casts
lazy from pyopt.conversion.scf_to_cf import lower_scf
lazy from pyopt.rewrite import Rewriter


@register_pass("lower-affine", notifies_edits=True)
def lower_affine(op: Op, rewriter: Rewriter) -> None:
    """Lower the affine dialect to arith, scf and memref."""
    # Many pipelines have this pass for inputs without affine ops, which then need not import it.
    if Dialect.get("affine").is_registered:
        affine_to_standard.lower_affine(op, rewriter)


@register_pass("convert-scf-to-cf")
def convert_scf_to_cf(op: Op, rewriter: Rewriter, *, allow_pattern_rollback: bool = True) -> None:
    """Lower structured control flow to cf branches.

    `allow_pattern_rollback` has no effect: preconditions are checked before any rewrite.
    """
    lower_scf(op, rewriter)


def _register_llvm_conversion(name: str, dialect: str) -> None:
    def convert_dialect_to_llvm(op: Op, rewriter: Rewriter, *, index_bitwidth: int = 0) -> None:
        options = LLVMConversionOptions(parse_index_width(index_bitwidth))
        conversion.convert_dialect(op, dialect, rewriter, options)

    convert_dialect_to_llvm.__doc__ = f"Convert the {dialect} dialect to the LLVM dialect."
    # Most ops of a lowered program are arith or cf ops, so tracking their edits costs more than it saves.
    register_pass(name, notifies_edits=dialect not in ("arith", "cf"))(convert_dialect_to_llvm)


for _dialect in ("arith", "cf", "index", "ub"):
    _register_llvm_conversion(f"convert-{_dialect}-to-llvm", _dialect)


@register_pass("reconcile-unrealized-casts", notifies_edits=True)
def reconcile_unrealized_casts(op: Op, rewriter: Rewriter) -> None:
    """Remove chains of builtin.unrealized_conversion_cast that cancel out."""
    reconcile_casts(op, rewriter)


@register_pass("convert-vector-to-scf")
def convert_vector_to_scf(
    op: Op,
    rewriter: Rewriter,
    *,
    full_unroll: bool = False,
    target_rank: int = 1,
    lower_tensors: bool = False,
    lower_scalable: bool = False,
) -> None:
    """Lower vector transfers to transfers of rank `target-rank`, and vector.print to loops."""
    check_minimum("target-rank", target_rank, 0)
    for nested_op in op.walk() if lower_scalable else ():
        if any(
            getattr(value_type, "is_scalable", False)
            for value_type in nested_op.operand_types + nested_op.result_types
        ):
            raise TransformError(
                f"'lower-scalable' is not supported for scalable vectors, which '{nested_op.name}' uses",
                nested_op.location,
            )
    vector_to_scf.convert_vector_to_scf(
        op, rewriter, rank=target_rank, unroll=full_unroll, tensors=lower_tensors
    )
