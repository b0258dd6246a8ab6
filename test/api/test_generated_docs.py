"""The generated documentation matches the op declarations."""

import runpy
from pathlib import Path


def test_generated_pages_match_declarations():
    generator = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "generate.py"))
    pages = generator["generate_pages"]()
    outdated_pages = [path.name for path, text in pages.items() if path.read_text() != text]
    assert not outdated_pages, "run `python docs/generate.py`"
