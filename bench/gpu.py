"""Checks and times the GPU examples.

    python bench/gpu.py generate DIRECTORY    # writes the PTX files; needs pyopt
    python bench/gpu.py run DIRECTORY         # launches them; needs Python 3.10, PyTorch and an NVIDIA GPU

The two steps may run on different machines.
"""

import argparse
import ctypes
import importlib
import re
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

EXAMPLES_DIRECTORY = Path(__file__).resolve().parent.parent / "examples"
PASSES = ["--transform-interpreter", "--test-transform-dialect-erase-schedule", "--gpu-kernel-outlining"]
REFERENCES: dict[str, Callable[..., Any]] = {
    "row_sum": lambda matrix: matrix.sum(1),
    "column_sum": lambda matrix: matrix.sum(0),
    "matmul": lambda lhs, rhs: lhs @ rhs,
}
"""What each kernel adds to its last argument, as a function of its other arguments."""
SAMPLE_COUNT = 30
LAUNCHES_PER_SAMPLE = 20
MAX_RELATIVE_ERROR = 1e-5


def generate_ptx(directory: Path, chip: str) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for name in REFERENCES:
        source, output = EXAMPLES_DIRECTORY / f"gpu_{name}.mlir", directory / f"{name}.ptx"
        subprocess.run(["pyopt", source, *PASSES, f"--emit-ptx={chip}", "-o", output], check=True)


class Kernel:
    """The only kernel of the text `ptx`, loaded into the current CUDA context as its comment describes."""

    def __init__(self, ptx: str) -> None:
        self._driver = ctypes.CDLL("libcuda.so.1")
        [name] = re.findall(r"^// kernel (\w+)", ptx, re.MULTILINE)
        grid, block = re.findall(r"^//   (?:grid|block): (.*)", ptx, re.MULTILINE)
        self._sizes = [ctypes.c_uint(int(size)) for size in f"{grid}, {block}".split(",")]
        parameters = re.findall(
            r"^//   parameter \d+: ptr.*argument (\d+), memref<([\dx]+)xf32>", ptx, re.MULTILINE
        )
        if len(parameters) != ptx.count("//   parameter "):
            raise SystemExit(f"expected only static f32 memrefs as the parameters of {name}")
        self._argument_indices = [int(argument_index) for argument_index, _ in parameters]
        self.shapes = [[int(size) for size in shape.split("x")] for _, shape in sorted(parameters)]
        module, self._function = ctypes.c_void_p(), ctypes.c_void_p()
        self._call_driver("cuModuleLoadData", ctypes.byref(module), ptx.encode())
        self._call_driver("cuModuleGetFunction", ctypes.byref(self._function), module, name.encode())

    def _call_driver(self, name: str, *arguments: object) -> None:
        if status := getattr(self._driver, name)(*arguments):
            raise SystemExit(f"{name} failed with the CUDA error {status}")

    def launch(self, tensors: Sequence[Any], stream: int) -> None:
        """Launch the kernel on `stream`. `tensors` are the arguments of the host function."""
        pointers = [ctypes.c_void_p(tensors[index].data_ptr()) for index in self._argument_indices]
        parameters = (ctypes.c_void_p * len(pointers))(*map(ctypes.addressof, pointers))
        self._call_driver(
            "cuLaunchKernel",
            self._function,
            *self._sizes,
            ctypes.c_uint(0),
            ctypes.c_void_p(stream),
            parameters,
            None,
        )


def measure_seconds(torch: Any, functions: Sequence[Callable[[], object]]) -> list[list[float]]:
    """Return samples of the device time of one call, for each of `functions`. They take turns."""
    samples: list[list[float]] = [[] for _ in functions]
    for _ in range(SAMPLE_COUNT):
        for function, durations in zip(functions, samples):
            start_event, end_event = (
                torch.cuda.Event(enable_timing=True),
                torch.cuda.Event(enable_timing=True),
            )
            function()  # The device is then busy when `start` is recorded.
            start_event.record()
            for _ in range(LAUNCHES_PER_SAMPLE):
                function()
            end_event.record()
            end_event.synchronize()
            durations.append(start_event.elapsed_time(end_event) / 1e3 / LAUNCHES_PER_SAMPLE)
    return samples


def run_kernel(torch: Any, name: str, ptx: str) -> bool:
    """Print the error and the speed of the kernel `name` beside PyTorch's. Return whether it is correct."""
    kernel, reference_function = Kernel(ptx), REFERENCES[name]
    stream = torch.cuda.current_stream().cuda_stream
    tensors = [torch.randn(shape, device="cuda") for shape in kernel.shapes]
    *inputs, output = tensors
    expected = output.double() + reference_function(*[tensor.double() for tensor in inputs])
    kernel.launch(tensors, stream)
    error = float((output.double() - expected).abs().max() / expected.abs().max())
    is_correct = error <= MAX_RELATIVE_ERROR
    print(f"{name}: {'correct' if is_correct else 'WRONG'}, error {error:.1e} of the largest value")
    work_amount, unit = (
        (2 * output.numel() * inputs[0].shape[1], "GFLOP/s")
        if name == "matmul"
        else (4 * inputs[0].numel(), "GB/s")
    )
    samples = measure_seconds(
        torch, [lambda: kernel.launch(tensors, stream), lambda: reference_function(*inputs)]
    )
    for label, durations in zip(("pyopt", "torch"), samples):
        best_rate, median_rate = (
            work_amount / min(durations) / 1e9,
            work_amount / statistics.median(durations) / 1e9,
        )
        print(f"  {label}: best {best_rate:,.0f} {unit}, median {median_rate:,.0f} {unit}")
    return is_correct


def run_kernels(directory: Path) -> bool:
    torch = importlib.import_module("torch")
    torch.manual_seed(0)
    torch.zeros(1, device="cuda").item()  # This makes PyTorch's CUDA context current.
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    results = [run_kernel(torch, name, (directory / f"{name}.ptx").read_text()) for name in REFERENCES]
    return all(results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mode", choices=["generate", "run"])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--chip", default="sm_90")
    arguments = parser.parse_args()
    if arguments.mode == "generate":
        generate_ptx(arguments.directory, arguments.chip)
    else:
        sys.exit(0 if run_kernels(arguments.directory) else 1)


if __name__ == "__main__":
    main()
