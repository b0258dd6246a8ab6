"""Bufferizes a module whose functions write their results to their arguments."""

from pyopt.dialects import bufferization, func, memref
from pyopt.interfaces.bufferization_options import BufferizationOptions
from pyopt.ir import Op
from pyopt.rewrite import Rewriter
from pyopt.transforms.bufferization.deallocation import free_local_buffers
from pyopt.transforms.bufferization.driver import run_one_shot_bufferize
from pyopt.transforms.bufferization.equivalent_results import drop_equivalent_results
from pyopt.transforms.canonicalize import canonicalize


def bufferize_into_arguments(module: Op, rewriter: Rewriter, options: BufferizationOptions) -> None:
    """Bufferize `module` across calls, drop the results that are arguments, and free the allocations.

        func.func @f(%t: tensor<4xf32>) -> tensor<4xf32> { return (linalg.fill 0 into %t) }

    becomes

        func.func @f(%m: memref<4xf32>) { linalg.fill 0 into %m; return }
    """
    original_ops = set(module.walk_materialized())
    # A program that accesses a tensor's buffer directly may retain or free it.
    exposes_buffers = any(
        isinstance(op, bufferization.ToBufferOp | bufferization.DeallocTensorOp) for op in original_ops
    )
    run_one_shot_bufferize(
        module, rewriter, options._replace(function_boundaries=True, allow_new_results=False)
    )
    functions = module.find_ops(func.FuncOp)
    allocations = [op for op in module.find_ops(memref.AllocOp) if op not in original_ops]
    if not exposes_buffers:
        free_local_buffers(allocations, rewriter)
    # An iter_arg folds to a function argument only after the calls in the loop have lost their results.
    has_changed = True
    while has_changed:
        for function in functions:
            canonicalize(function, rewriter)
        has_changed = drop_equivalent_results(module, rewriter, include_public=True)
