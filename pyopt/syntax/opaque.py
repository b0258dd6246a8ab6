"""Types and attributes of unregistered dialects, whose bodies are kept as text."""

import re
from collections.abc import Mapping

from pyopt.ir import Attribute, Location, ParseError, Source
from pyopt.limits import MAX_ALIAS_SIZE, MAX_ATTRIBUTE_DEPTH
from pyopt.syntax.definitions import NESTING_LIMIT_MESSAGE
from pyopt.syntax.patterns import STRING

_CLOSERS = {"<": ">", "[": "]", "(": ")", "{": "}"}


def find_body_end(source: Source, start: int) -> int:
    """Return the offset after the `>` that closes the `<` at offset `start` of `source`."""
    expected_closers: list[str] = []
    for match in re.compile(rf"->|[][<>(){{}}\0]|{STRING}").finditer(source.text, start):
        token = match[0]
        if token in _CLOSERS:
            expected_closers.append(_CLOSERS[token])
            if len(expected_closers) > 2 * MAX_ATTRIBUTE_DEPTH:
                raise ParseError(NESTING_LIMIT_MESSAGE, Location(source, match.start()))
        elif token == expected_closers[-1]:
            expected_closers.pop()
            if not expected_closers:
                return match.end()
        elif len(token) == 1 and not source.text.startswith(">=", match.start()):
            raise ParseError(
                f"expected '{expected_closers[-1]}', but found {token!r}", Location(source, match.start())
            )
    raise ParseError(
        "expected a '>' that matches this '<', but got the end of the input", Location(source, start)
    )


def normalize_opaque_text(name: str, body: str, aliases: Mapping[str, Attribute]) -> str:
    """Return the text of the symbol `name` with `body`, in the dotted form and with `aliases` expanded."""
    if "#" in body or "!" in body:
        expanded_size = 0

        def expand_alias(match: re.Match[str]) -> str:
            nonlocal expanded_size
            text = repr(aliases[match[0]]) if match[0] in aliases else match[0]
            if (expanded_size := expanded_size + len(text)) > MAX_ALIAS_SIZE:
                raise ParseError(f"the aliases in '{name}' are longer than the limit of {MAX_ALIAS_SIZE}")
            return text

        body = re.sub(rf"{STRING}|[#!][\w$.-]*[\w$]", expand_alias, body)
    if "." not in name and re.fullmatch(r"<[A-Za-z][\w.]*(?:<.*>)?>", body, re.ASCII | re.DOTALL):
        return f"{name}.{body[1:-1]}"
    return name + body
