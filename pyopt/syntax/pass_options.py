"""Splits the text of pass options, `exclude={a,"b c"} top-down`, into names, values and list elements."""

from pyopt.ir import PyoptError

_CLOSERS = {"{": "}", "(": ")", "[": "]"}
_QUOTES = "\"'"


def _find_group_end(text: str, start: int) -> int | None:
    """Return the index after the quoted string or bracket group at `start`, or `None` if it is not closed."""
    open_delimiter = text[start]
    if open_delimiter in _QUOTES:
        return text.find(open_delimiter, start + 1) + 1 or None
    depth, index = 0, start
    while index < len(text):
        character = text[index]
        depth += (character == open_delimiter) - (character == _CLOSERS[open_delimiter])
        if not depth:
            return index + 1
        index = (character in _QUOTES and _find_group_end(text, index)) or index + 1
    return None


def _split_outside_groups(text: str, separators: str, openers: str) -> list[str]:
    """Return the non-empty parts of `text` between `separators`, skipping the groups that `openers` start."""
    parts, start_index, index = [], 0, 0
    while index < len(text):
        character = text[index]
        if character in separators:
            parts.append(text[start_index:index])
            start_index = index + 1
        group_end = _find_group_end(text, index) if character in openers else None
        if group_end is None and character == "{":
            raise PyoptError(f"expected '}}' at the end of the options {text!r}")
        index = group_end or index + 1
    return [stripped_part for part in [*parts, text[start_index:]] if (stripped_part := part.strip())]


def unwrap_value(text: str) -> str:
    """Return `text` without the one pair of quotes or braces that encloses all of it, if there is one."""
    is_wrapped = text.startswith(("{", *_QUOTES)) and _find_group_end(text, 0) == len(text)
    return text[1:-1].strip() if is_wrapped else text


def split_options(text: str) -> list[tuple[str, str | None]]:
    """Return each option of `text` as its name and its value as written. The value is `None` without `=`."""
    options = [
        option_text.partition("=") for option_text in _split_outside_groups(text, " \t\r\n", "{" + _QUOTES)
    ]
    return [(name, value if equals_sign else None) for name, equals_sign, value in options]


def split_list(text: str) -> tuple[str, ...]:
    """Return the unwrapped elements of the comma-separated list `text`."""
    return tuple(map(unwrap_value, _split_outside_groups(text, ",", "{([" + _QUOTES)))
