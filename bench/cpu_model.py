"""Times a model beside IREE, with random values in place of its splat constants.

python bench/cpu_model.py resnet-50.mlir predict
"""

import math
import sys
import time
from functools import partial

import numpy as np
from cpu_codegen import compile_with_iree, measure_best_seconds

import pyopt
from pyopt.backend.compiler import extract_program, find_entry_function
from pyopt.dialects import arith, linalg
from pyopt.ir import DenseElementsAttr, f32
from pyopt.rewrite import Rewriter


def randomize_constants(module, generator):
    """Initialize the weights of `module` with a variance keeping activations finite; perturb other splats."""
    for op in module.find_ops(arith.ConstantOp):
        if (
            isinstance(op.value, DenseElementsAttr)
            and op.value.type.element_type is f32
            and op.value.type.rank
        ):
            shape = op.value.type.shape
            values = generator.standard_normal(shape, np.float32)
            if any(
                isinstance(user, linalg.StructuredOp) and user.reduction_loops for user in op.result.users
            ):
                values /= math.sqrt(math.prod(shape[:-1]))
            else:
                values = op.value.get_scalar(0).value * (1 + values / 20)
            Rewriter().update(op, value=DenseElementsAttr(op.value.type, values.tobytes()))


def measure_compilation(compile_program):
    start_time = time.perf_counter()
    return compile_program(), time.perf_counter() - start_time


def main(path, entry):
    generator = np.random.default_rng(0)
    function = find_entry_function(pyopt.parse_file(path), entry)
    module = extract_program(function)
    randomize_constants(module, generator)
    inputs = [
        generator.standard_normal(input_type.shape, np.float32)
        for input_type in function.function_type.inputs
    ]
    compiled_function, seconds = measure_compilation(partial(pyopt.compile_function, module, entry))
    for actual, expected in zip(compiled_function(*inputs), pyopt.run(module, entry, *inputs)):
        assert np.isfinite(expected).all()
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-4 * np.abs(expected).max())
    rows = {"pyopt": (partial(compiled_function, *inputs), seconds)}
    # Version 4 has no native properties, whose layout differs between MLIR releases.
    bytecode = pyopt.to_bytecode(module, version=4)
    for name, flags in (("IREE", []), ("IREE, data tiling", ["--iree-opt-data-tiling"])):
        rows[name] = measure_compilation(partial(compile_with_iree, bytecode, inputs, *flags, entry=entry))
    call_seconds = measure_best_seconds([call for call, _ in rows.values()])
    for (name, (_, compile_seconds)), seconds in zip(rows.items(), call_seconds):
        print(f"{name}: compiled in {compile_seconds:.1f} s, runs in {1e3 * seconds:.1f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
