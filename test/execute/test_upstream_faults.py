"""A comparison catches the cases that mlir-opt transforms into wrong programs."""

import re
from pathlib import Path

import pytest
from support.tools import run_mlir_opt

import pyopt
from pyopt import execute

MISCOMPILED = """fuse_fill_into_reduction fuse_strided_slice peel_empty_range reduction_for_index
reduction_overflow_flag tile_forall_reduction_race tile_mod tile_softmax_axis"""
CASES = [Path(__file__).parent.parent / "soundness/Inputs" / f"{name}.mlir" for name in MISCOMPILED.split()]


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_wrong_output_is_caught(path):
    text = path.read_text()
    flags = re.search(r"RUN: mlir-opt %s (.*)", text)[1].split()
    original_module, transformed_module = pyopt.parse(text), pyopt.parse(run_mlir_opt(text, *flags))
    assert execute.compare(original_module, original_module, "main").status == "same"
    assert execute.compare(original_module, transformed_module, "main").status == "different"
