"""Checks that each built-in pass and each runnable transform op has a lit test of its output.

The names come from docs/passes.md, which another test compares with the registries.
"""

import re
from pathlib import Path

TEST_DIRECTORY = Path(__file__).parent
PASS_REFERENCE = TEST_DIRECTORY.parent / "docs" / "passes.md"
INTERPRETER_PASSES = {
    "transform-interpreter",
    "test-transform-dialect-interpreter",
    "linalg-interp-transforms",
}


def read_documented_names(heading):
    """Return the names in the first column of the table under `heading` in docs/passes.md."""
    section = PASS_REFERENCE.read_text().partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    names = set(re.findall(r"^\| `([\w.-]+)` \|", section, re.MULTILINE))
    assert names, f"expected a table under '## {heading}' in {PASS_REFERENCE}, but found none"
    return names


def read_lit_files():
    """Return the text of each .mlir file that lit runs, that is, each one outside `Inputs` directories."""
    paths = TEST_DIRECTORY.rglob("*.mlir")
    return [path.read_text() for path in paths if "Inputs" not in path.relative_to(TEST_DIRECTORY).parts]


def find_checked_passes(text):
    """Return the flag and pass names in those RUN commands of `text` that pipe into FileCheck."""
    script = "\n".join(re.findall(r"^// RUN:(.*)", text, re.MULTILINE)).replace("\\\n", " ")
    pipeline_matches = [re.match(r"(.*)\|\s*filecheck\b", command) for command in script.splitlines()]
    return {name for match in pipeline_matches if match for name in re.findall(r"\w[\w-]*", match[1])}


def find_checked_ops(text):
    """Return the qualified op names outside comments in `text`, if it checks an interpreter's output."""
    if INTERPRETER_PASSES.isdisjoint(find_checked_passes(text)):
        return set()
    return set(re.findall(r"\w+(?:\.\w+)+", re.sub(r"//.*", "", text)))


def test_each_pass_has_lit_test():
    checked_passes = set().union(*map(find_checked_passes, read_lit_files()))
    missing_passes = sorted(read_documented_names("Passes") - checked_passes)
    assert not missing_passes, f"no RUN line pipes these passes into filecheck: {missing_passes}"


def test_each_transform_op_has_lit_test():
    checked_ops = set().union(*map(find_checked_ops, read_lit_files()))
    missing_ops = sorted(read_documented_names("Transform ops") - checked_ops)
    assert not missing_ops, f"no lit file runs an interpreter and filecheck on these ops: {missing_ops}"


def test_only_run_commands_with_filecheck_cover_pass():
    text = "// RUN: pyopt %s --inline\n// RUN: pyopt %s --cse \\\n// RUN: | filecheck %s\n// --symbol-dce\n"
    assert find_checked_passes(text) & {"inline", "cse", "symbol-dce"} == {"cse"}


def test_only_interpreted_ops_are_covered():
    body = "// CHECK: transform.print\ntransform.loop.peel %loop\n"
    assert find_checked_ops(f"// RUN: pyopt %s | filecheck %s\n{body}") == set()
    interpreted_test = f"// RUN: pyopt %s --transform-interpreter | filecheck %s\n{body}"
    assert find_checked_ops(interpreted_test) == {"transform.loop.peel"}
