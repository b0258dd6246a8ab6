"""The parser of pass options, such as `max-iterations=3 top-down`."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from pyopt.ir import PyoptError
from pyopt.ir.diagnostics import format_suggestion
from pyopt.passes.registry import Pass
lazy from pyopt.syntax.pass_options import split_list, split_options, unwrap_value

_BOOLEANS = {None: True, "": True, "true": True, "1": True, "false": False, "0": False}

_FIXED_OPTIONS = {
    "one-shot-bufferize": {
        "analysis-fuzzer-seed": "0",
        "dump-alias-sets": "false",
        "print-conflicts": "false",
    },
    "view-op-graph": {
        "print-control-flow-edges": "false",
        "print-data-flow-edges": "true",
    },
}
"""Options that pyopt accepts only with the default value, as `--dump-pass-pipeline` prints it."""


def parse_options(pass_info: Pass, text: str) -> dict[str, Any]:
    """Return the keyword arguments for `pass_info.function` that the options in `text` specify.

    A repeated list option accumulates its elements. Any other repeated option keeps its last value.
    """
    defaults = pass_info.defaults
    options: dict[str, Any] = {}
    for name, value in split_options(text) if text else ():
        if name not in defaults:
            if name in (fixed_values := _FIXED_OPTIONS.get(pass_info.name, {})):
                if unwrap_value(value or "") == fixed_values[name]:
                    continue
                raise PyoptError(
                    f"the pass '{pass_info.name}' supports only {name}={fixed_values[name]}, "
                    f"but got {'true' if value is None else value!r}"
                )
            hint = format_suggestion(name, list(defaults))
            if not hint and value is None and options:
                hint = "; enclose a value that contains spaces in braces or quotes"
            raise PyoptError(f"the pass '{pass_info.name}' has no option {name!r}{hint}")
        try:
            converted_value = _convert_value(value and unwrap_value(value), defaults[name])
        except KeyError, ValueError:
            expected = {bool: "true or false", int: "an integer"}.get(type(defaults[name]), "a value")
            actual = f", but got {value!r}" if value else ""
            raise PyoptError(
                f"the option '{name}' of '{pass_info.name}' requires {expected}{actual}"
            ) from None
        keyword = name.replace("-", "_")
        options[keyword] = (
            options.get(keyword, ()) + converted_value
            if isinstance(converted_value, tuple)
            else converted_value
        )
    return options


def _convert_value(value: str | None, default: Any) -> Any:
    if isinstance(default, bool):
        return _BOOLEANS[value and value.lower()]
    if value is None:
        raise ValueError
    if isinstance(default, tuple):
        return split_list(value)
    return _parse_integer(value) if isinstance(default, int) else value


def _parse_integer(text: str, limit: int = 2**64) -> int:
    """Return the integer `text`, below `limit`. As in LLVM, a prefix selects the base; 0 means octal."""
    if not re.fullmatch("-?[0-9a-zA-Z]+", text):
        raise ValueError
    integer_value = int(text, 8 if re.match("-?0[0-9]", text) else 0)
    if not -(2**63) <= integer_value < limit:
        raise ValueError
    return integer_value


def check_choice(option: str, value: str, choices: Collection[str]) -> str:
    """Return the `value` of the pass option `option`. Raise `PyoptError` unless it is one of `choices`."""
    if value not in choices:
        raise PyoptError(f"expected '{option}' to be one of {', '.join(choices)}, but got {value!r}")
    return value


def check_minimum(option: str, value: int, minimum: int) -> int:
    """Return the `value` of the pass option `option`. Raise `PyoptError` if it is below `minimum`."""
    if value < minimum:
        raise PyoptError(f"expected '{option}' to be at least {minimum}, but got {value}")
    return value


def parse_integer_list(option: str, elements: Sequence[str], minimum: int, bit_width: int = 64) -> list[int]:
    """Return the `elements` of the list option `option`: signed `bit_width`-bit integers from `minimum`."""
    integers = []
    for element in elements:
        try:
            integers.append(check_minimum(option, _parse_integer(element, 2 ** (bit_width - 1)), minimum))
        except ValueError:
            raise PyoptError(
                f"expected {bit_width}-bit integers in '{option}', but got {element!r}"
            ) from None
    return integers
