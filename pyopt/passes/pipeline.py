"""Pass pipelines: sequences of passes, nested under the names of their anchor ops."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial

from pyopt.ir import Op, PyoptError, registry
from pyopt.ir.diagnostics import format_suggestion
from pyopt.ir.traits import ISOLATED
from pyopt.limits import MAX_PIPELINE_DEPTH
from pyopt.passes.options import parse_options
from pyopt.passes.registry import find_pass, find_unknown_passes, raise_errors
from pyopt.passes.verification import repair_after_pass, verify_pass
from pyopt.rewrite import Rewriter

ANY_OP = "any"
_DUMP_HEADER = r"^\s*Pass Manager with \d+ passes:"
"""The first line of mlir-opt's `--dump-pass-pipeline`."""
_LEGACY_ANCHORS = {"builtin.func": "func.func", "func": "func.func", "module": "builtin.module"}


class PassInvocation:
    """A pass with its parsed options."""

    def __init__(self, name: str, options: str = "") -> None:
        self.pass_info = find_pass(name)
        self.options_text = options
        self.options = parse_options(self.pass_info, options)

    def __str__(self) -> str:
        return self.pass_info.name + (f"{{{self.options_text}}}" if self.options_text else "")


Instrument = Callable[[PassInvocation, Op], AbstractContextManager[object]]
"""A pass instrumentation: returns a context manager that is active while the pass runs on the op."""


class Pipeline:
    """A sequence of passes and nested pipelines that runs on ops named `anchor`."""

    def __init__(self, anchor: str, entries: Sequence[PassInvocation | Pipeline]) -> None:
        self.anchor = anchor
        self.entries = entries

    def __str__(self) -> str:
        return f"{self.anchor}({','.join(map(str, self.entries))})"

    def get_invocations(self) -> list[PassInvocation]:
        """Return the pass invocations of this pipeline and its nested pipelines, in order."""
        return [
            invocation
            for pipeline_entry in self.entries
            for invocation in (
                pipeline_entry.get_invocations() if isinstance(pipeline_entry, Pipeline) else [pipeline_entry]
            )
        ]

    def reanchor(self, anchor: str) -> Pipeline:
        """Return this pipeline for a top-level op named `anchor`, with that anchor's pipelines inlined."""
        entries: list[PassInvocation | Pipeline] = []
        for pipeline_entry in self.entries:
            entries += (
                pipeline_entry.entries
                if isinstance(pipeline_entry, Pipeline) and pipeline_entry.anchor == anchor
                else [pipeline_entry]
            )
        return Pipeline(anchor, entries)

    def can_run_on(self, op: Op) -> bool:
        """Return whether `op` matches the anchor; `any` matches each op that is isolated from above."""
        return op.name == self.anchor or (self.anchor == ANY_OP and bool(op.traits & ISOLATED))

    def run(
        self, op: Op, rewriter: Rewriter, instruments: Sequence[Instrument] = (), *, verify_each: bool = False
    ) -> None:
        """Run the passes on `op`, each inside `instruments`. With `verify_each`, verify after each."""
        finish_pass = partial(verify_pass if verify_each else repair_after_pass, rewriter)
        self._run_entries(op, rewriter, [*instruments, finish_pass])

    def _run_entries(self, op: Op, rewriter: Rewriter, instruments: Sequence[Instrument]) -> None:
        for pipeline_entry in self.entries:
            # Keep a pass's cached module analyses valid from one function to the next.
            with rewriter.add_listeners():
                _run_entry(pipeline_entry, op, rewriter, instruments)


def _run_entry(
    entry: PassInvocation | Pipeline, op: Op, rewriter: Rewriter, instruments: Sequence[Instrument]
) -> None:
    if isinstance(entry, Pipeline):
        for child_op in filter(entry.can_run_on, op.get_child_ops()):
            for nested in entry.entries:
                _run_entry(nested, child_op, rewriter, instruments)
        return
    anchor = entry.pass_info.anchor
    matches_anchor = anchor in (None, op.name)
    target_ops = (
        [op] if matches_anchor else [nested for nested in op.walk_materialized() if nested.name == anchor]
    )
    if anchor == "builtin.module" and not target_ops:
        raise PyoptError(
            f"the pass '{entry.pass_info.name}' runs on modules, not on '{op.name}'", op.location
        )
    for target in target_ops:
        _run_pass(entry, target, rewriter, instruments)


def _run_pass(
    invocation: PassInvocation,
    op: Op,
    rewriter: Rewriter,
    instruments: Sequence[Instrument],
    active_count: int = 0,
) -> None:
    """Run the pass `invocation` on `op` inside `instruments`, the first `active_count` of them entered."""
    pass_info = invocation.pass_info
    # Recursion instead of `ExitStack`, which imports `inspect` and so slows start-up.
    if active_count < len(instruments) and not pass_info.is_pipeline:
        with instruments[active_count](invocation, op):
            _run_pass(invocation, op, rewriter, instruments, active_count + 1)
        return
    try:
        pipelines = pass_info.function(op, rewriter, **invocation.options)
        for text in pipelines if pass_info.is_pipeline else ():
            parse_pipeline(text)._run_entries(op, rewriter, instruments)
    except PyoptError as error:
        raise error.set_default_location(op.location) from None


def parse_pipeline(text: str) -> Pipeline:
    """Parse `text`, such as `builtin.module(func.func(cse), inline)`. The outer module is optional."""
    raise_errors(find_unknown_passes(get_pass_names(text)))
    entries = _parse_entries(text)
    if (
        len(entries) == 1
        and isinstance(entries[0], Pipeline)
        and entries[0].anchor in ("builtin.module", ANY_OP)
    ):
        return entries[0]
    return Pipeline("builtin.module", entries)


def get_pass_names(text: str) -> Iterator[str]:
    """Yield the names of the passes in the pipeline `text`, whether or not they are registered."""
    for name, is_nested, contents in _split_entries(text):
        yield from get_pass_names(contents) if is_nested else [name]


def _parse_entries(text: str) -> list[PassInvocation | Pipeline]:
    return [
        Pipeline(_resolve_anchor(name), _parse_entries(contents))
        if is_nested
        else PassInvocation(name, contents)
        for name, is_nested, contents in _split_entries(text)
    ]


def _split_entries(text: str) -> Iterator[tuple[str, bool, str]]:
    """Yield each entry of `text`: its name, whether it is a nested pipeline, and the text in its brackets."""
    for entry_text in filter(None, _split_at_commas(re.sub(_DUMP_HEADER, "", text))):
        bracket_index = min(
            [index for bracket in "({" if (index := entry_text.find(bracket)) >= 0], default=len(entry_text)
        )
        name, bracket_contents = entry_text[:bracket_index].strip(), entry_text[bracket_index + 1 : -1]
        yield name, entry_text.startswith("(", bracket_index), bracket_contents.strip()


def _resolve_anchor(name: str) -> str:
    name = _LEGACY_ANCHORS.get(name, name)
    if name != ANY_OP and registry.find_op(name) is None:
        anchor_names = [op_class.name for op_class in registry.get_loaded_ops() if op_class.traits & ISOLATED]
        raise PyoptError(
            f"the pipeline is nested under the unknown op {name!r}{format_suggestion(name, anchor_names)}"
        )
    return name


def _split_at_commas(text: str) -> list[str]:
    """Return the top-level entries of the pipeline `text`. Each ends with its only bracket group, if any."""
    entry_texts, start_index, is_entry_complete = [], 0, False
    closing_brackets: list[str] = []
    for index, character in enumerate(text):
        if character == "," and not closing_brackets:
            entry_texts.append(text[start_index:index].strip())
            start_index, is_entry_complete = index + 1, False
        elif is_entry_complete and not character.isspace() and character not in ")}":
            raise PyoptError(
                f"expected ',' after the brackets in the pipeline {text[start_index:].strip()!r}"
            )
        elif character in "()" and closing_brackets[-1:] == ["}"]:
            continue  # Inside options, parentheses are ordinary characters.
        elif character in "({":
            closing_brackets.append(")" if character == "(" else "}")
            if len(closing_brackets) > MAX_PIPELINE_DEPTH:
                raise PyoptError(f"the pipeline nests deeper than the limit of {MAX_PIPELINE_DEPTH}")
        elif character in ")}":
            if not closing_brackets or closing_brackets.pop() != character:
                raise PyoptError(f"unbalanced {character!r} in the pipeline {text!r}")
            is_entry_complete = not closing_brackets
    if closing_brackets:
        raise PyoptError(f"expected {closing_brackets[-1]!r} at the end of the pipeline {text!r}")
    return [*entry_texts, text[start_index:].strip()]
