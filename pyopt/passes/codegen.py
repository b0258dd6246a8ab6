"""The CPU code generator and its stages. An option that is 0 takes the host's value."""

from collections.abc import Callable, Iterator

from pyopt.ir import Op, PyoptError
from pyopt.passes.options import check_minimum
from pyopt.passes.registry import register_pass, register_pipeline
from pyopt.rewrite import Rewriter
lazy from pyopt.codegen.bf16_vectors import emulate_bf16_vectors
lazy from pyopt.codegen.distribution import distribute_kernels
lazy from pyopt.codegen.fusion import form_kernels, fuse_kernels
lazy from pyopt.codegen.machine import MachineModel, get_host_model
lazy from pyopt.codegen.parallel_loops import outline_parallel_loops
lazy from pyopt.codegen.pipeline import iter_codegen_passes
lazy from pyopt.codegen.small_floats import emulate_small_floats
lazy from pyopt.codegen.vectorization import vectorize_kernels
lazy from pyopt.transforms.math.approximation import approximate_math_ops
lazy from pyopt.transforms.math.exponentials import approximate_exponentials

_VECTOR_WIDTHS = (64, 128, 256, 512, 1024, 2048)


def _add_machine_options[R](run: Callable[[Op, Rewriter, MachineModel], R]) -> Callable[..., R]:
    """Return `run` as a pass whose options are the fields of its `MachineModel`."""

    def run_with_options(
        op: Op,
        rewriter: Rewriter,
        *,
        vector_width: int = 0,
        register_count: int = 0,
        l1_size: int = 0,
        l2_size: int = 0,
        thread_count: int = 0,
    ) -> R:
        options = MachineModel(vector_width, register_count, l1_size, l2_size, thread_count)
        for name, value in options._asdict().items():
            check_minimum(name.replace("_", "-"), value, 0)
        if vector_width and vector_width not in _VECTOR_WIDTHS:
            raise PyoptError(f"expected 'vector-width' to be one of {_VECTOR_WIDTHS}, but got {vector_width}")
        return run(
            op,
            rewriter,
            MachineModel(*[value or host_value for value, host_value in zip(options, get_host_model())]),
        )

    run_with_options.__doc__ = run.__doc__
    return run_with_options


@register_pipeline("cpu-codegen-pipeline")
@_add_machine_options
def iter_cpu_codegen_passes(op: Op, rewriter: Rewriter, machine: MachineModel) -> Iterator[str]:
    """Lower linalg on tensors to fused, tiled, vectorized and multithreaded code in the LLVM dialect."""
    return iter_codegen_passes(op, machine)


@register_pass("cpu-fuse-kernels")
def run_kernel_fusion(op: Op, rewriter: Rewriter) -> None:
    """Generalize structured ops on tensors, and fuse elementwise producers that are not recomputed."""
    fuse_kernels(op, rewriter)


@register_pass("cpu-distribute-kernels")
@_add_machine_options
def run_kernel_distribution(op: Op, rewriter: Rewriter, machine: MachineModel) -> None:
    """Fuse row reductions with their users, and split reductions with small results, in an scf.forall."""
    distribute_kernels(op, rewriter, machine)


@register_pass("cpu-form-kernels")
def run_kernel_formation(op: Op, rewriter: Rewriter) -> None:
    """Place each reduction next to its initialization and epilogue, and mark ops for vectorization."""
    form_kernels(op, rewriter)


@register_pass("cpu-vectorize-kernels")
@_add_machine_options
def run_kernel_vectorization(op: Op, rewriter: Rewriter, machine: MachineModel) -> None:
    """Replace marked structured ops and copies on memrefs by packed, register-tiled vector loops."""
    vectorize_kernels(op, rewriter, machine)


@register_pass("math-approximate-vectors")
def run_math_approximation(op: Op, rewriter: Rewriter) -> None:
    """Expand exponentials, logarithms, powers, sin, cos and erf on float vectors into polynomials."""
    approximate_math_ops(op, rewriter)
    approximate_exponentials(op, rewriter)


@register_pass("outline-parallel-loops", anchor="builtin.module")
def run_parallel_loop_outlining(op: Op, rewriter: Rewriter) -> None:
    """Outline scf.forall and scf.parallel into functions that the native backend runs on threads."""
    outline_parallel_loops(op, rewriter)


@register_pass("emulate-small-floats", anchor="builtin.module")
def run_small_float_emulation(op: Op, rewriter: Rewriter) -> None:
    """Compute floats of at most 8 bits in f64, with table lookups as conversions."""
    emulate_small_floats(op, rewriter)


@register_pass("emulate-bf16-vectors")
def run_bf16_vector_emulation(op: Op, rewriter: Rewriter) -> None:
    """Move LLVM vectors of bf16 as i16, and compute them in f32, with arith ops as conversions."""
    emulate_bf16_vectors(op, rewriter)
