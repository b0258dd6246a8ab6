"""Checks docs/release22.toml, from which docs/passes.md lists what is missing, against mlir-opt-22."""

import re
import runpy
import subprocess
from pathlib import Path

from support.tools import TIMEOUT_SECONDS, find_tool, run_mlir_opt

GENERATOR = Path(__file__).parents[2] / "docs" / "generate.py"


def read_upstream_names(section):
    return runpy.run_path(str(GENERATOR))["read_upstream_names"](section)


def test_pass_names_match_mlir_opt_help():
    name_groups = read_upstream_names("passes")
    listed_names = {name for names in name_groups.values() for name in names}
    upstream_names = set(re.findall(r"^ {6}--([\w-]+) ", run_mlir_opt("", "--help"), re.MULTILINE))
    assert listed_names - upstream_names == set()
    assert {name for name in upstream_names if name.partition("-")[0] in name_groups} - listed_names == set()


def test_transform_op_names_are_registered_in_mlir_opt():
    names = [name for names in read_upstream_names("transform_ops").values() for name in names]
    # An empty op is rarely valid, but only an unknown one is reported as unregistered.
    text = "\n// -----\n".join(f'"{name}"() <{{}}> : () -> ()' for name in [*names, "transform.nonexistent"])
    process = subprocess.run(
        [find_tool("mlir-opt"), "--split-input-file"],
        input=text,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )
    assert re.findall(r"unregistered operation '([\w.]+)'", process.stderr) == ["transform.nonexistent"]
