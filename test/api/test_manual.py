"""Runs the examples in the documentation, and checks its generated pages and link targets."""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from support.tools import TIMEOUT_SECONDS

from pyopt import limits

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ENVIRONMENT = dict(os.environ, PATH=os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]))


def find_code_blocks(page_path, language=r"\w*"):
    return re.findall(rf"^```{language}\n(.*?)^```", page_path.read_text(), re.M | re.S)


def run_command(command, **options):
    process = subprocess.run(
        command,
        capture_output=True,
        text=True,
        cwd=ROOT,
        env=ENVIRONMENT,
        timeout=TIMEOUT_SECONDS,
        **options,
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


def collect_shell_examples():
    for page_path in PAGES:
        for block in find_code_blocks(page_path):
            for command, expected_output in re.findall(
                r"^\$ (pyopt(?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.M
            ):
                yield pytest.param(command, expected_output, id=f"{page_path.name}: {command[:50]}")


@pytest.mark.parametrize(("command", "expected_output"), list(collect_shell_examples()))
def test_commands_print_documented_output(command, expected_output):
    """In `expected_output`, `...` is a wildcard for any text, including multiple lines."""
    output = run_command(["bash", "-o", "pipefail", "-c", command])
    patterns = [re.escape(fragment.strip()) for fragment in expected_output.split("...")]
    assert re.search(".*".join(patterns), output, re.S), output


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "import pyopt\n" in page.read_text()],
    ids=lambda page_path: page_path.name,
)
def test_python_examples_succeed(page):
    run_command([sys.executable, "-"], input="".join(find_code_blocks(page, "python")))


def test_search_example_prints_best_tile_sizes():
    *result_lines, summary_line = run_command([sys.executable, "examples/search_tile_sizes.py"]).splitlines()
    time_by_sizes = {
        sizes: float(time_text.split()[0]) for sizes, time_text in (line.split(": ") for line in result_lines)
    }
    fastest_sizes = summary_line.removeprefix("fastest: ").removesuffix("; values: same")
    assert len(time_by_sizes) == 4 and time_by_sizes[fastest_sizes] == min(time_by_sizes.values())


def test_every_limit_is_documented():
    page_text = (ROOT / "docs/limits.md").read_text()
    for name, value in vars(limits).items():
        assert not name.isupper() or f"| `{name}` | {value:,} |" in page_text


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    text_without_code = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    link_targets = re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", text_without_code)
    assert [target for target in link_targets if not (page.parent / target).exists()] == []
