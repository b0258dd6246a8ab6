"""IREE itself compiles and runs the dispatches that pyopt forms."""

import shutil
import subprocess

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from support.dispatches import CLEANUP, FORM_DISPATCHES, build_fusable_program, format_distribution_pass
from support.modules import transform_text
from support.tools import TIMEOUT_SECONDS, require_installed

import pyopt

TARGET = "--iree-hal-target-device=local --iree-hal-local-target-device-backends=llvm-cpu"


def run_iree_tool(tool_name, *arguments):
    require_installed(shutil.which(tool_name), tool_name)
    process = subprocess.run(
        [tool_name, *map(str, arguments)], capture_output=True, text=True, timeout=TIMEOUT_SECONDS
    )
    assert process.returncode == 0, process.stderr


def compute_convolution(image, kernel):
    return np.einsum("nhwcij,ijcf->nhwf", sliding_window_view(image, (3, 3), (1, 2)), kernel)


@pytest.mark.parametrize("tiles", [[], [2, 2, 3, 2]], ids=["formed", "distributed"])
@pytest.mark.parametrize(
    ("text", "shapes", "reference"),
    [
        (
            build_fusable_program("convolution"),
            [(3, 7, 6, 2), (3, 3, 2, 3), (3, 5, 4, 3)],
            compute_convolution,
        ),
        (build_fusable_program("reduction", dynamic=True), [(7, 3), (3, 5), (7, 5)], np.matmul),
        (build_fusable_program("reduction", output="%d"), [(3, 3), (3, 5), (3, 5)], np.matmul),
    ],
    ids=["convolution", "dynamic", "tied"],
)
def test_iree_results_match_numpy(text, shapes, reference, tiles, tmp_path):
    module = transform_text(text, f"{FORM_DISPATCHES},{CLEANUP},{format_distribution_pass(tiles)},{CLEANUP}")
    source, compiled_path, output = [tmp_path / name for name in ("f.mlir", "f.vmfb", "out.npy")]
    source.write_text(dispatch_text := pyopt.to_text(module, release=22))
    assert "flow.dispatch.workgroups" in dispatch_text and ("workgroup.id" in dispatch_text) == bool(tiles)
    # IREE would otherwise distribute each tile once more.
    flags = ["--iree-llvmcpu-target-cpu=generic", f"--iree-llvmcpu-disable-distribution={int(bool(tiles))}"]
    run_iree_tool("iree-compile", source, *TARGET.split(), *flags, "-o", compiled_path)

    generator = np.random.default_rng(0)
    first_input, second_input, third_input, _ = arrays = [
        generator.integers(-4, 5, shape).astype(np.float32) for shape in [*shapes, shapes[-1]]
    ]
    for index, array in enumerate(arrays):
        np.save(tmp_path / f"{index}.npy", array)
    inputs = [f"--input=@{tmp_path}/{index}.npy" for index in range(len(arrays))]
    run_iree_tool(
        "iree-run-module",
        f"--module={compiled_path}",
        "--device=local-sync",
        "--function=f",
        *inputs,
        f"--output=@{output}",
    )
    np.testing.assert_array_equal(np.load(output), (reference(first_input, second_input) + third_input) ** 2)
