"""Passes that load, interpret and erase transform dialect schedules."""

import os
import re
from functools import cache
lazy from weakref import WeakKeyDictionary

from pyopt.ir import IntegerAttr, Op, PyoptError
from pyopt.passes.registry import register_pass
lazy from pyopt.dialects.iree_linalg_transform import SequenceOp
lazy from pyopt.dialects.transform.types import MappedValue, has_op_name
lazy from pyopt.passes.pipeline import PassInvocation, Pipeline
lazy from pyopt.reading import parse, read_source
lazy from pyopt.rewrite import Rewriter
lazy from pyopt.schedule import entry


@cache
def _get_libraries() -> WeakKeyDictionary[Op, dict[str, Op]]:
    return WeakKeyDictionary()


def _get_library(op: Op) -> dict[str, Op]:
    """Return the named sequences that are preloaded for the top-level module of `op`."""
    return _get_libraries().setdefault(op.get_root_op(), {})


def _parse_file(path: str) -> Op:
    return parse(read_source(path))


def _run_pass(name: str, options: str, op: Op, rewriter: Rewriter) -> None:
    Pipeline(op.name, [PassInvocation(name, options)]).run(op, rewriter, verify_each=True)


def _resolve_binding(root: Op, text: str) -> list[MappedValue]:
    """Return what `text` selects in `root`: ops (`name`), results (`^name`), integers (`#1;2`)."""
    if text.startswith("#"):
        integer_texts = text[1:].split(";")
        if not all(re.fullmatch(r"-?\d{1,18}", integer_text) for integer_text in integer_texts):
            raise PyoptError(f"expected a binding of integers separated by ';', but got {text!r}")
        return [IntegerAttr(int(integer_text)) for integer_text in integer_texts]
    ops = [op for op in root.walk_post_order() if has_op_name(op, text.removeprefix("^"))]
    return [value for op in ops for value in op.results] if text.startswith("^") else list(ops)


@register_pass("transform-interpreter")
def run_transform_interpreter(
    op: Op,
    rewriter: Rewriter,
    *,
    entry_point: str = "__transform_main",
    debug_payload_root_tag: str = "",
    debug_bind_trailing_args: tuple[str, ...] = (),
    disable_expensive_checks: bool = False,
) -> None:
    """Interpret the transform.named_sequence that `entry-point` names.

    Handles are always checked, since that is cheap: `disable-expensive-checks` has nothing to disable.
    """
    library = _get_library(op)
    schedule = entry.find_entry_point(op, entry_point, library)
    payload = entry.find_tagged_op(op, debug_payload_root_tag) if debug_payload_root_tag else op
    extra_arguments = [_resolve_binding(payload, text) for text in debug_bind_trailing_args]
    entry.apply_transform_sequence(
        schedule, payload, rewriter, extra_arguments=extra_arguments, library=library, run_pass=_run_pass
    )


@register_pass("test-transform-dialect-interpreter")
def run_top_level_sequences(
    op: Op,
    rewriter: Rewriter,
    *,
    transform_file_name: str = "",
    debug_payload_root_tag: str = "",
    debug_transform_root_tag: str = "",
    enable_expensive_checks: bool = False,
) -> None:
    """Interpret the top-level transform.sequence, as release 16 does."""
    schedule_root = _parse_file(transform_file_name) if transform_file_name else op
    if debug_transform_root_tag:
        schedules = [entry.find_tagged_op(schedule_root, debug_transform_root_tag)]
    else:
        schedules = entry.get_top_level_sequences(schedule_root)
    payload = entry.find_tagged_op(op, debug_payload_root_tag) if debug_payload_root_tag else op
    for schedule in schedules:
        entry.apply_transform_sequence(
            schedule, payload, rewriter, library=_get_library(op), run_pass=_run_pass
        )


@register_pass("test-transform-dialect-erase-schedule")
def erase_schedule(op: Op, rewriter: Rewriter) -> None:
    """Erase all transform ops."""
    entry.erase_transform_ops(op, rewriter)


@register_pass("transform-preload-library")
def preload_library(op: Op, rewriter: Rewriter, *, transform_library_paths: tuple[str, ...] = ()) -> None:
    """Load named sequences from files, or directories of .mlir files, for later interpreter passes."""
    for path in transform_library_paths:
        names = [name for name in os.listdir(path) if name.endswith(".mlir")] if os.path.isdir(path) else None
        for file_path in [path] if names is None else [os.path.join(path, name) for name in sorted(names)]:
            entry.add_to_library(_get_library(op), _parse_file(file_path))


@register_pass("linalg-interp-transforms", anchor="builtin.module")
def run_linalg_transform_sequences(
    op: Op, rewriter: Rewriter, *, linalg_transform_file_name: str = ""
) -> None:
    """Apply each iree_linalg_transform.sequence in the module, or in a file, to the module."""
    schedule_root = _parse_file(linalg_transform_file_name) if linalg_transform_file_name else op
    for schedule in entry.get_outermost_transform_ops(schedule_root):
        if isinstance(schedule, SequenceOp):
            entry.apply_transform_sequence(schedule, op, rewriter)


@register_pass("linalg-drop-schedule")
def erase_linalg_transform_sequences(op: Op, rewriter: Rewriter) -> None:
    """Erase each iree_linalg_transform.sequence and each pdl.pattern."""
    for nested_op in op.walk_post_order()[:-1]:
        if nested_op.name in ("iree_linalg_transform.sequence", "pdl.pattern"):
            rewriter.erase(nested_op)
