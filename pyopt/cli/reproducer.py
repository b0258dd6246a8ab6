"""Reproducers: an input together with its pipeline, which is stored as an external resource."""

from collections.abc import Iterator
from contextlib import contextmanager

from pyopt.ir import Location, PyoptError, Source
from pyopt.ir.strings import quote_string, unquote_string
from pyopt.passes.pipeline import Pipeline, parse_pipeline

_OWNER = "mlir_reproducer"


@contextmanager
def attach_reproducer(source: Source, pipeline: Pipeline | None, verify_each: bool) -> Iterator[None]:
    """Add `pipeline` and `verify_each` to the resources that are printed with the module of `source`."""
    resources = source.external_resources
    entries = {
        "pipeline": quote_string(str(pipeline or "builtin.module()")),
        "disable_threading": "true",
        "verify_each": str(verify_each).lower(),
    }
    source.external_resources = resources | {_OWNER: entries}
    try:
        yield
    finally:
        source.external_resources = resources


def take_reproducer(source: Source, verify_each: bool) -> tuple[Pipeline, bool]:
    """Remove the reproducer from the parsed `source`. Return its pipeline and the new `verify_each`."""
    entries = source.external_resources.pop(_OWNER, {})
    for key, text in entries.items():
        if key not in ("pipeline", "disable_threading", "verify_each"):
            raise PyoptError(f"unknown key {key!r} in '{_OWNER}'", Location(source))
        if text.startswith('"') != (key == "pipeline"):
            expected = "a string" if key == "pipeline" else "true or false"
            raise PyoptError(
                f"expected {key!r} in '{_OWNER}' to be {expected}, but got {text}", Location(source)
            )
    pipeline = parse_pipeline(unquote_string(entries.get("pipeline", '""')))
    return pipeline, entries["verify_each"] == "true" if "verify_each" in entries else verify_each
