"""Does what `pyopt -o OUTPUT FLAGS INPUT` or `pyopt-run INPUT` does, through the Python API."""

import os
import sys
from pathlib import Path

import pyopt

NON_PASS_FLAGS = ("split-input-file", "verify-semantics", "emit-release", "emit-bytecode", "emit-llvm-ir")


def apply_passes(module, options):
    instruments = []
    passes = [f"{name}{{{value}}}" for name, value in options.items() if name not in NON_PASS_FLAGS]
    if "verify-semantics" in options:
        from pyopt.passes.semantics import SemanticsCheck

        instruments.append(SemanticsCheck())
    if pipeline := options.get("pass-pipeline") or ",".join(passes):
        pyopt.run_pipeline(module, pipeline, instruments=instruments)
    return module


def main(command, *flags, path):
    options = dict(flag.removeprefix("--").partition("=")[::2] for flag in flags[2:])
    if command == "pyopt-run":
        from pyopt.execute import make_inputs

        module = pyopt.parse_file(path)
        pyopt.run(module, None, *make_inputs(module))
    elif "split-input-file" in options:
        chunks = Path(path).read_text().split("// -----")
        texts = [pyopt.to_text(apply_passes(pyopt.parse(input_chunk), options)) for input_chunk in chunks]
        Path(flags[1]).write_text("// -----\n".join(texts))
    elif "emit-bytecode" in options:
        pyopt.write_bytecode(pyopt.parse_file(path), flags[1])
    elif "emit-llvm-ir" in options:
        from pyopt.backend.llvm_ir import translate_to_llvm_ir

        Path(flags[1]).write_text(translate_to_llvm_ir(pyopt.parse_file(path)))
    else:
        release = int(options.get("emit-release", 0)) or None
        pyopt.write_file(apply_passes(pyopt.parse_file(path), options), flags[1], release=release)


if __name__ == "__main__":
    main(*sys.argv[1:-1], path=sys.argv[-1])
    os._exit(0)  # Exclude interpreter finalization from the measurement.
