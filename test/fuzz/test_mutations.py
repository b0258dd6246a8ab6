from collections import Counter

from fuzz.mutations import find_failure, iter_failures

import pyopt


def test_mutants_produce_valid_output_or_located_error():
    counts = Counter()
    assert dict(iter_failures(900, counts=counts)) == {}
    assert counts["transformed"] > 120 and counts["bytecode"] > 120


def test_crash_is_reported_as_failure(monkeypatch):
    monkeypatch.setattr(pyopt, "to_text", lambda module, release: 1 / 0)
    assert find_failure("cse", "module {}").startswith("ZeroDivisionError")
