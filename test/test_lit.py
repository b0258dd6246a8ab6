"""Runs the lit suites, so that `pytest` alone runs every test."""

import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
from support.tools import TIMEOUT_SECONDS

ROOT = Path(__file__).parent.parent
PATH = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])


def run_lit(*arguments):
    environment = dict(os.environ, PATH=PATH)
    return subprocess.run(
        ["lit", "-v", *map(str, arguments)],
        capture_output=True,
        text=True,
        env=environment,
        timeout=4 * TIMEOUT_SECONDS,
    )


@pytest.mark.parametrize(
    "arguments",
    [[ROOT / "test"], ["-Dprocesses=1", *sorted(ROOT.glob("examples/*.mlir"))]],
    ids=["tests", "examples as processes"],
)
def test_lit_suite_passes(arguments):
    process = run_lit(*arguments)
    assert process.returncode == 0, process.stdout + process.stderr


CASES = {
    "passes": ("pyopt %s | filecheck %s\n// CHECK: module", True),
    "mismatch": ("pyopt %s | filecheck %s\n// CHECK: func", False),
    "first_stage_fails": ("pyopt --no-such-flag %s | cat", False),
    "negated": ("not pyopt --no-such-flag %s 2>&1 | filecheck %s\n// CHECK: unknown", True),
    "files": ("rm -rf %t && mkdir %t && cd %t && pyopt < %s -o a && pyopt a > b && diff a b", True),
    "appends": (
        "pyopt %s > %t\n// RUN: pyopt %s >> %t\n// RUN: filecheck %s < %t\n// CHECK-COUNT-2: module",
        True,
    ),
    "from_a_process": ("cat %s | pyopt | grep module | filecheck %s\n// CHECK: module {", True),
    "error_within_a_pipeline": ("cat no-such-file-1 | pyopt --no-such-flag-2 | cat", False),
    "a_plug_in": (f"pyopt --load-pass-plugin={ROOT}/examples/plugin_pass.py --multiply-to-shift %s", True),
    "without_the_plug_in": ("pyopt --multiply-to-shift %s", False),
}


@pytest.mark.parametrize("test_format", ["pyopt.lit.InProcessTest", "lit.formats.ShTest"])
def test_in_process_results_match_subprocess_results(tmp_path, test_format):
    suite_directory = Path(shutil.copytree(ROOT / "examples/lit_suite", tmp_path / "suite"))
    config_text = (suite_directory / "lit.cfg.py").read_text()
    (suite_directory / "lit.cfg.py").write_text(
        f"import lit.formats\n{config_text}config.test_format = {test_format}()"
    )
    for name, (script, _) in CASES.items():
        (suite_directory / f"{name}.mlir").write_text(f"// RUN: {script}\n")
    output = run_lit("-j1", "--order=lexical", suite_directory).stdout
    for name, (_, should_pass) in {**CASES, "fold": ("", True)}.items():
        assert f"{'PASS' if should_pass else 'FAIL'}: my-tests :: {name}.mlir" in output, output
    assert re.search(r"# \|.*no-such-file-1", output) and re.search(r"# \|.*no-such-flag-2", output), output


def test_one_line_configuration_needs_no_activated_environment(tmp_path):
    (tmp_path / "lit.cfg.py").write_text("import pyopt.lit; pyopt.lit.configure_suite(config)")
    (tmp_path / "match.mlir").write_text("// RUN: pyopt %s | FileCheck %s\n// CHECK: module")
    (tmp_path / "mismatch.mlir").write_text("// RUN: pyopt %s | FileCheck %s\n// CHECK: func")
    command = [shutil.which("lit", path=PATH), "-j1", tmp_path]
    environment = dict(os.environ, PATH=str(tmp_path))
    process = subprocess.run(
        command, capture_output=True, text=True, env=environment, timeout=TIMEOUT_SECONDS
    )
    assert "PASS: pyopt :: match.mlir" in process.stdout and "FAIL: pyopt :: mismatch.mlir" in process.stdout


def test_workers_do_not_inherit_plugin_loaded_by_config(tmp_path):
    suite_directory = Path(shutil.copytree(ROOT / "examples/lit_suite", tmp_path / "suite"))
    with open(suite_directory / "lit.cfg.py", "a") as config_file:
        config_file.write(f"pyopt.load_plugin({str(ROOT / 'examples/plugin_pass.py')!r})\n")
    (suite_directory / "unknown.mlir").write_text("// RUN: not pyopt --multiply-to-shift %s\n")
    process = run_lit(suite_directory)
    assert process.returncode == 0, process.stdout + process.stderr


def test_subclass_modifies_a_copy_of_the_config_for_each_test(tmp_path):
    (tmp_path / "counting.py").write_text(
        "import pyopt.lit\n"
        "class CountingTest(pyopt.lit.InProcessTest):\n"
        "    def execute(self, test, lit_config):\n"
        "        test.config.substitutions.append(('%count', str(len(test.config.substitutions))))\n"
        "        assert len(test.config.substitutions) == 1\n"
        "        return super().execute(test, lit_config)\n"
    )
    (tmp_path / "lit.cfg.py").write_text(
        f"import sys; sys.path.append({str(tmp_path)!r}); import counting\n"
        "config.name, config.suffixes, config.test_format = 'counting', ['.mlir'], counting.CountingTest()\n"
    )
    for name in ("first", "second"):
        (tmp_path / f"{name}.mlir").write_text("// RUN: test %count = 0\n")
    process = run_lit("-j1", tmp_path)
    assert process.returncode == 0, process.stdout + process.stderr
