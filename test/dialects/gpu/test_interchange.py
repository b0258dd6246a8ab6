"""Tests that mlir-opt and pyopt read each other's gpu ops."""

import subprocess
from pathlib import Path

from support.tools import find_tool, run_mlir_opt

import pyopt

TEXT = (Path(__file__).parent / "roundtrip.mlir").read_text()


def test_generic_form_and_bytecode_are_compatible():
    module, expected, tool_path = pyopt.parse(TEXT), run_mlir_opt(TEXT), find_tool("mlir-opt")
    assert run_mlir_opt(pyopt.to_text(module, generic=True)) == expected
    bytecode = subprocess.check_output([tool_path, "--emit-bytecode"], input=pyopt.to_bytecode(module))
    assert str(pyopt.parse(bytecode)).strip() == expected.strip()
