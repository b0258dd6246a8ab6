"""Under `--verify-diagnostics`, each diagnostic matches at most one `expected-*` comment."""

import pytest

from pyopt.cli.diagnostic_verifier import find_diagnostic_mismatches
from pyopt.ir import Diagnostic, Location, Source


@pytest.mark.parametrize(
    ("comments", "messages", "unmatched_count"),
    [
        (["", ""], ["a"], 1),
        (["a", "b"], ["a b"], 1),
        (["a", "a"], ["a", "a"], 0),
        (["a", "a b"], ["a b", "a"], 0),
        (["a"], ["a", "a"], 0),
    ],
)
def test_comments_are_matched_one_to_one(comments, messages, unmatched_count):
    source = Source("op\n" + "".join(f"// expected-error @above {{{{{text}}}}}\n" for text in comments))
    diagnostics = [Diagnostic("error", message, Location(source, 0)) for message in messages]
    errors = find_diagnostic_mismatches(source, diagnostics)
    assert ["was not produced" in error.message for error in errors] == [True] * unmatched_count
