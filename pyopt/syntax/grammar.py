"""The registry of grammar definitions, and of their builder and printer functions."""

import os
import re
from collections.abc import Callable
from functools import cache
from typing import Any

from pyopt.ir import PyoptError

builders: dict[str, Callable[..., Any]] = {}
printers: dict[str, Callable[..., str]] = {}
dialect_rules: dict[str, str] = {}
_added_texts: list[str] = []


def _make_decorator[F: Callable[..., Any]](
    registry: dict[str, Any], names: tuple[str, ...]
) -> Callable[[F], F]:
    def register(function: F) -> F:
        for name in names:
            if registry.setdefault(name, function) is not function:
                raise PyoptError(f"the grammar rule '{name}' already has a function")
        return function

    return register


def builds[F: Callable[..., Any]](*names: str) -> Callable[[F], F]:
    """Return a decorator that registers a builder for the rules, aliases or terminals `names`.

    A builder takes the values of the children: quoted tokens are dropped unless the rule starts
    with `!`, and `[x]` is `None` when absent. A rule without a builder yields the list of its children.
    Raise `ParseError` to reject the text. Parses are cached, so a builder must not branch on the spelling
    of an SSA name.
    """
    return _make_decorator(builders, names)


def prints[F: Callable[..., Any]](*names: str) -> Callable[[F], F]:
    """Return a decorator that registers the printer of `custom<name>(...)` for each of `names`.

    The function takes the `Printer` and the directive's arguments, or the op if there are none.
    """
    return _make_decorator(printers, names)


def register_dialect_syntax(name: str, rule: str) -> None:
    """Register `rule` to parse the body of the dialect type or attribute `name`, such as `!dialect.type`."""
    dialect_rules[name] = rule


def add_grammar(text: str) -> None:
    """Add the rules and terminals in `text`, in Lark's notation, to those of the grammar directory."""
    _added_texts.append(text)
    _load_definitions.cache_clear()
    compute_fingerprint.cache_clear()


@cache
def _list_grammar_files() -> list[os.DirEntry[str]]:
    package_directory = os.path.dirname(os.path.dirname(__file__))
    # The directory is inside the package in a wheel, and next to it in a checkout.
    directory = os.path.join(package_directory, "grammar")
    if not os.path.isdir(directory):
        directory = os.path.join(os.path.dirname(package_directory), "grammar")
    return sorted(
        [entry for entry in os.scandir(directory) if entry.name.endswith(".lark")],
        key=lambda entry: entry.name,
    )


@cache
def compute_fingerprint() -> str:
    """Return a string that changes whenever a definition may have changed."""
    file_stamps = [
        (directory_entry.name, directory_entry.stat().st_size, directory_entry.stat().st_mtime_ns)
        for directory_entry in _list_grammar_files()
    ]
    return repr((file_stamps, _added_texts))


@cache
def _load_definitions() -> dict[str, str]:
    grammar_texts = list(_added_texts)
    for directory_entry in _list_grammar_files():
        with open(directory_entry.path, encoding="utf-8") as file:
            grammar_texts.append(file.read())
    definitions: dict[str, str] = {}
    for match in re.finditer(
        r"^[ \t]*([!?]*(\w+)(?:\.-?\d+)?:.*(?:\n\s*\|.*)*)", "\n".join(grammar_texts), re.M
    ):
        if definitions.setdefault(match[2], match[1]) is not match[1] and definitions[match[2]] != match[1]:
            raise PyoptError(f"the grammar defines '{match[2]}' twice")
    return definitions


def _find_referenced_names(text: str) -> list[str]:
    return re.findall(r"\w+", re.sub(r'"(?:\\.|[^"])*"|//.*|/(?:\\.|[^/\n])+/|->\s*\w+', " ", text))


def append_definitions(text: str) -> str:
    """Return `text`, followed by every definition that it references transitively."""
    definitions = _load_definitions()
    fragments, visited_names = [text], set()
    for fragment in fragments:
        for name in _find_referenced_names(fragment):
            if name in definitions and name not in visited_names:
                visited_names.add(name)
                fragments.append(definitions[name])
    return "\n".join(fragments) + "\n"
