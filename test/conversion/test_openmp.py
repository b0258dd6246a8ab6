"""Parallel loops compute the same values on OpenMP threads as sequentially."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.modules import transform_text
from support.tools import require_installed, run_lowered, run_with_pyopt_lowering

import pyopt


def build_program(combiner, upper_bound=5, step=1):
    """Return a `main` that prints the result of two nested reductions with `combiner`."""
    reduction = f"""{{ ^bb0(%lhs: i32, %rhs: i32):
      %merged = arith.{combiner} %lhs, %rhs : i32
      scf.reduce.return %merged : i32 }}"""
    return f"""func.func @main() {{
      %lower = arith.constant -2 : index
      %upper = arith.constant {upper_bound} : index
      %step = arith.constant {step} : index
      %init = arith.constant 7 : i32
      %total = scf.parallel (%i, %j) = (%lower, %lower) to (%upper, %upper) step (%step, %step)
          init (%init) -> i32 {{
        %scratch = memref.alloca() : memref<index>
        memref.store %i, %scratch[] : memref<index>
        scf.for %k = %lower to %j step %step {{ memref.store %k, %scratch[] : memref<index> }}
        %row = scf.parallel (%k) = (%lower) to (%i) step (%step) init (%init) -> i32 {{
          %stored = memref.load %scratch[] : memref<index>
          %sum = arith.addi %stored, %k : index
          %element = arith.index_cast %sum : index to i32
          scf.reduce(%element : i32) {reduction}
        }}
        scf.reduce(%row : i32) {reduction}
      }}
      vector.print %total : i32
      return
    }}"""


@pytest.mark.parametrize("conversion", ["", "convert-openmp-to-llvm,"])
@settings(max_examples=3)
@given(st.sampled_from(["addi", "maxsi", "minui", "xori", "andi"]), st.integers(-3, 9), st.integers(1, 3))
def test_threads_preserve_values(conversion, combiner, upper_bound, step):
    runtime_path = require_installed(next(Path("/usr/lib").glob("*/libomp.so.5"), None), "libomp5")
    text = build_program(combiner, upper_bound, step)
    module = transform_text(
        text,
        f"convert-scf-to-openmp{{num-threads=3}},convert-scf-to-cf,"
        f"{conversion}convert-to-llvm,reconcile-unrealized-casts",
    )
    assert run_lowered(str(module), f"--shared-libs={runtime_path}") == run_with_pyopt_lowering(text)


def test_reduction_without_neutral_element_is_rejected():
    module = pyopt.parse(build_program("divsi"))
    with pytest.raises(pyopt.PyoptError, match="neutral element"):
        pyopt.run_pipeline(module, "convert-scf-to-openmp")
    assert "omp." not in str(module)
