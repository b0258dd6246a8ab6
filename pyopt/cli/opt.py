"""The `pyopt` command."""

import gc
import sys
from collections.abc import Buffer, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from pyopt.cli.arguments import (
    Command,
    add_option,
)
from pyopt.cli.debugging import add_debugging_options
from pyopt.cli.job import Job
from pyopt.cli.printing import add_printing_options
from pyopt.cli.reporting import add_reporting_options, print_diagnostic
from pyopt.files import encode_chunks, write_output
from pyopt.ir import Diagnostic, PyoptError, Source, registry
from pyopt.ir.diagnostics import handle_diagnostics
from pyopt.reading import read_source
lazy from pyopt.cli.diagnostic_verifier import find_diagnostic_mismatches
lazy from pyopt.passes.pipeline import get_pass_names
lazy from pyopt.passes.registry import find_unknown_passes, get_registered_passes, raise_errors
lazy from pyopt.plugins import load_installed_plugins

SPLIT_MARKER = "// -----"


class _OptCommand(Command):
    name = "pyopt"

    def convert_unknown_flags(self, flags: list[tuple[str, str]], arguments: list[str]) -> dict[str, Any]:
        names = [argument.lstrip("-").partition("=")[0] for argument in arguments if argument.startswith("-")]
        if flags and {"pass-pipeline", "p"}.intersection(names[names.index(flags[0][0]) :]):
            raise PyoptError(
                "passes that are given as flags run after --pass-pipeline, so they must follow it"
            )
        return {"passes": [f"{name}={value}" for name, value in flags]}


def _check_pass_names(passes: Sequence[str], pipeline: str | None) -> None:
    """Raise an error that lists every unknown pass in the text `pipeline` and among the flags `passes`."""
    if passes or pipeline:
        names = [flag.partition("=")[0] for flag in passes]
        raise_errors(
            find_unknown_passes(get_pass_names(pipeline or ""))
            + find_unknown_passes(names, "pass or option", _OPTION_NAMES)
        )


@_OptCommand
@add_option("-o", "output", default="-", metavar="FILE", help_text="Write the result here.")
@add_option(
    "--pass-pipeline", "-p", metavar="TEXT", help_text="Passes, as in 'builtin.module(func.func(cse))'."
)
@add_option(
    "--linalg-transform-file-name", metavar="FILE", help_text="The schedule for --linalg-interp-transforms."
)
@add_option(
    "--emit-release",
    choices=["16", "19", "22"],
    help_text="Write for this mlir-opt.",
)
@add_option("--emit-llvm-ir", is_flag=True, help_text="Write a module in the LLVM dialect as LLVM IR.")
@add_option("--emit-ptx", metavar="CHIP", help_text="Write the GPU kernels as PTX for CHIP, such as sm_90.")
@add_option(
    "--split-input-file",
    implicit_value=SPLIT_MARKER,
    metavar="[=MARKER]",
    help_text=f"Treat the parts between '{SPLIT_MARKER}' lines as separate files.",
)
@add_option(
    "--output-split-marker",
    default=SPLIT_MARKER,
    metavar="MARKER",
    help_text="The line between the outputs of the parts.",
)
@add_option("--allow-unregistered-dialect", is_flag=True, help_text="Keep generic ops of unknown dialects.")
@add_option("--no-implicit-module", is_flag=True, help_text="Do not wrap the top-level op in a module.")
@add_printing_options
@add_reporting_options
@add_option("--mlir-print-debug-counter", is_flag=True, help_text="Print the empty report of debug counters.")
@add_option("--mlir-disable-threading", is_flag=True, help_text="No effect.")
@add_option("--verify-each", is_flag=True, default=True, help_text="Verify the IR after each pass (default).")
@add_debugging_options
@add_option("--list-passes", is_flag=True, help_text="List the passes with their options, and exit.")
@add_option("--show-dialects", is_flag=True, help_text="List the dialects, and exit.")
def main(file: str, output: str, **flags: Any) -> int:
    """Read MLIR from FILE or standard input, run passes on it, and print it.

    Specify passes as flags, in order (--cse --canonicalize=top-down=false), or with --pass-pipeline.
    """
    if flags["list_passes"] or flags["show_dialects"]:
        _print_registry(flags["list_passes"])
        return 0
    _check_pass_names(flags["passes"], flags["pass_pipeline"])
    job = Job(flags)
    run_job = (
        _run_and_report_errors
        if flags["verify_diagnostics"] in ("false", "0")
        else _run_and_verify_diagnostics
    )
    results = [
        run_job(job, input_chunk)
        for input_chunk in _split_source(read_source(file), flags["split_input_file"])
    ]
    has_succeeded = all(is_success for _, is_success in results)
    if has_succeeded or output == "-":
        split_marker = flags["output_split_marker"]
        separator = b"".join(encode_chunks([split_marker and f"{split_marker}\n"]))
        output_chunks = (
            chunk for printed_chunks, _ in results for chunk in chain([separator], printed_chunks)
        )
        write_output(output, islice(output_chunks, 1, None))
    if job.timing:
        job.timing.print_report()
    if flags["mlir_print_debug_counter"]:
        print("DebugCounter counters:", file=sys.stderr)
    return 0 if has_succeeded else 1


_OPTION_NAMES = [flag.lstrip("-") for flag in main.options_by_flag]


def _split_source(source: Source, marker: str | None) -> Iterator[Source]:
    """Yield the chunks of `source` between occurrences of `marker`, or `source` itself without a marker."""
    if not marker or source.is_bytecode:
        yield source
        return
    first_line = 1
    for text in source.text.split(marker):
        # Extra dashes after the marker belong to the marker.
        yield Source(text.lstrip("-") if first_line > 1 else text, source.name, first_line)
        first_line += text.count("\n")
        gc.collect(0)  # The module of the chunk has reference cycles, and would be held until exit.


def _run_and_report_errors(job: Job, source: Source) -> tuple[Iterable[Buffer], bool]:
    try:
        with handle_diagnostics(lambda diagnostic: print_diagnostic(diagnostic, job.flags)):
            return job.run(source), True
    except PyoptError as error:
        print_diagnostic(error.diagnostic, job.flags)
        return [], False


def _run_and_verify_diagnostics(job: Job, source: Source) -> tuple[Iterable[Buffer], bool]:
    diagnostics: list[Diagnostic] = []
    chunks: Iterable[Buffer] = []
    try:
        with handle_diagnostics(diagnostics.append):
            chunks = job.run(source)
    except PyoptError as error:
        diagnostics.append(error.diagnostic)
    errors = find_diagnostic_mismatches(
        source, diagnostics, job.flags["verify_diagnostics"] == "only-expected"
    )
    for mismatch in errors:
        print(mismatch, file=sys.stderr)
    return chunks, not errors


def _print_registry(list_passes: bool) -> None:
    load_installed_plugins()
    if not list_passes:
        print(f"Available Dialects: {','.join(sorted({op.dialect for op in registry.load_all_ops()}))}")
        return
    for name, pass_info in sorted(get_registered_passes().items()):
        print(f"--{name}\n    {pass_info.summary}")
        for option in pass_info.option_texts:
            print(f"      {option}")
