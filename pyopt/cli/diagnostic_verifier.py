"""`--verify-diagnostics`: checks diagnostics against `// expected-error {{...}}` comments."""

import re
from collections.abc import Iterator, Sequence

from pyopt.ir import Diagnostic, Location, Source

_EXPECTATION_PATTERN = re.compile(
    r"expected-(error|warning|remark|note)(-re)? *(?:@ *([+-]\d+|above|below|unknown))? *\{\{(.*)\}\}\s*$"
)


class _Expectation:
    def __init__(self, match: re.Match[str], line: int | None, location: Location) -> None:
        self.severity, self.text = match[1], match[4]
        self.line = line
        self.location = location
        segments = re.split(r"\{\{(.*?)\}\}", self.text) if match[2] else [self.text]
        self.pattern = "".join(
            [f"(?:{segment})" if index % 2 else re.escape(segment) for index, segment in enumerate(segments)]
        )

    def matches_diagnostic(self, diagnostic: Diagnostic) -> bool:
        if (self.severity, self.line) != (diagnostic.severity, diagnostic.location.line):
            return False
        try:
            return re.search(self.pattern, diagnostic.message) is not None
        except re.error:
            return False


def _parse_expectations(source: Source) -> Iterator[_Expectation]:
    lines = source.text.split("\n")
    matches = [_EXPECTATION_PATTERN.search(line) for line in lines]
    offset = 0
    for line_index, match in enumerate(matches):
        if match:
            target_index, designator = line_index, match[3] or "+0"
            if designator in ("above", "below"):
                while 0 <= target_index < len(lines) and matches[target_index]:
                    target_index += 1 if designator == "below" else -1
            elif designator != "unknown":
                target_index += int(designator)
            line = None if designator == "unknown" else target_index + source.first_line
            yield _Expectation(match, line, Location(source, offset + match.start()))
        offset += len(lines[line_index]) + 1


def _assign_expectation(
    index: int,
    candidates: list[list[_Expectation]],
    assignment: dict[_Expectation, int],
    visited: set[_Expectation],
) -> bool:
    """Match the diagnostic `index` with one of its `candidates` in `assignment`; return True on success.

    This is the augmenting path search of bipartite matching: earlier diagnostics may be reassigned to
    expectations that are not in `visited`.
    """
    for expectation in sorted(candidates[index], key=assignment.__contains__):
        if expectation not in visited:
            visited.add(expectation)
            if expectation not in assignment or _assign_expectation(
                assignment[expectation], candidates, assignment, visited
            ):
                assignment[expectation] = index
                return True
    return False


def find_diagnostic_mismatches(
    source: Source, diagnostics: Sequence[Diagnostic], only_expected: bool = False
) -> list[Diagnostic]:
    """Return an error for each unexpected entry of `diagnostics` and each unmatched expectation in `source`.

    A diagnostic matches at most one expectation. Unexpected notes are allowed, because pyopt emits more
    notes than mlir-opt. With `only_expected`, all unexpected diagnostics are allowed.
    """
    expectations = list(_parse_expectations(source))
    errors = []
    candidates: list[list[_Expectation]] = []
    assignment: dict[_Expectation, int] = {}
    for diagnostic in [
        diagnostic_or_note for parent in diagnostics for diagnostic_or_note in (parent, *parent.notes)
    ]:
        matched_expectations = [
            expectation for expectation in expectations if expectation.matches_diagnostic(diagnostic)
        ]
        candidates.append(matched_expectations)
        _assign_expectation(len(candidates) - 1, candidates, assignment, set())
        if not matched_expectations and diagnostic.severity != "note" and not only_expected:
            message = f"unexpected {diagnostic.severity}: {diagnostic.message}"
            errors.append(Diagnostic("error", message, diagnostic.location))
    return errors + [
        Diagnostic(
            "error",
            f'the expected {expectation.severity} "{expectation.text}" was not produced',
            expectation.location,
        )
        for expectation in expectations
        if expectation not in assignment
    ]
