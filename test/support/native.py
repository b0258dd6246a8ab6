"""Comparison of the machine code that pyopt generates with the executor."""

import re

import numpy as np

import pyopt
from pyopt import execute
from pyopt.execute.programs import collect_functions
from support.modules import transform_text
from support.tools import run_lowered


def _build_driver(function, inputs):
    """Return a `@main` that calls `function` on constant tensors of `inputs` and prints the results."""
    signature, lines, element_types = function.function_type, [], set()
    for index, (tensor_type, array) in enumerate(zip(signature.inputs, inputs)):
        values = np.asarray(array, float if "f" in str(tensor_type.element_type) else int)
        static_type = tensor_type.with_shape(values.shape)
        lines += [f"%k{index} = arith.constant dense<{values.tolist()}> : {static_type}"]
        lines += [f"%x{index} = tensor.cast %k{index} : {static_type} to {tensor_type}"]
    arguments = ", ".join(f"%x{index}" for index in range(len(inputs)))
    lines.append(f"%r:{len(signature.results)} = call @{function.sym_name}({arguments}) : {signature}")
    for index, tensor_type in enumerate(signature.results):
        element_types.add(element_type := str(tensor_type.element_type))
        lines += [f"%u{index} = tensor.cast %r#{index} : {tensor_type} to tensor<*x{element_type}>"]
        lines += [f"call @printMemref{element_type.upper()}(%u{index}) : (tensor<*x{element_type}>) -> ()"]
    read_only_attribute = '{bufferization.access = "read"}'
    print_declarations = [
        f"func.func private @printMemref{element_type.upper()}(tensor<*x{element_type}>"
        f" {read_only_attribute})"
        for element_type in element_types
    ]
    return "\n".join(["", *print_declarations, "func.func @main() {", *lines, "return }"])


def assert_native_matches_executor(text, inputs, pipeline, schedule=""):
    """Lower `text` with `pipeline`, and assert that mlir-runner and the executor agree on `@f(inputs)`."""
    original_module = pyopt.parse(text)
    expected = np.concatenate([result.ravel() for result in execute.run(original_module, "f", *inputs)])
    module = transform_text(
        text + _build_driver(collect_functions(original_module)["f"], inputs) + schedule, pipeline
    )
    output = re.sub("Unranked.*", "", run_lowered(pyopt.to_text(module)))
    # The runner prints six digits of a float.
    tolerance = 1e-5 if expected.dtype.kind == "f" else 0
    np.testing.assert_allclose(
        list(map(float, re.findall(r"[^][,\s]+", output))), expected, tolerance, err_msg=text
    )
