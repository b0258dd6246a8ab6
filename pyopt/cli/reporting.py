"""The flags of `pyopt` that control how diagnostics are reported."""

import sys
from collections.abc import Callable
from typing import Any
lazy from traceback import format_tb

from pyopt.cli.arguments import add_option
from pyopt.ir import Diagnostic, Op, PyoptError, VerifyError
from pyopt.syntax.printer import Printer

_HIDDEN_SEVERITIES = {"errors": ("warning", "remark"), "warnings": ("remark",), "remarks": ()}
_BOOLEAN_FLAGS = {
    "--mlir-disable-diagnostic-notes": "Omit the notes of diagnostics.",
    "--mlir-print-op-on-diagnostic": "Attach the op to an error, in the generic form.",
    "--mlir-print-stacktrace-on-diagnostic": "Attach the Python stack to an error.",
}


def add_reporting_options[F: Callable[..., Any]](command: F) -> F:
    """Add the options for diagnostics to the function of a `Command`."""
    for flag, help_text in reversed(_BOOLEAN_FLAGS.items()):
        command = add_option(flag, is_flag=True, help_text=help_text)(command)
    command = add_option(
        "--mlir-diagnostic-verbosity-level",
        choices=list(_HIDDEN_SEVERITIES),
        default="remarks",
        help_text="The lowest severity to print.",
    )(command)
    return add_option(
        "--verify-diagnostics",
        choices=["all", "only-expected", "", "true", "1", "false", "0"],
        implicit_value="all",
        default="false",
        metavar="[=all|only-expected]",
        help_text="Check diagnostics against expected-* comments. With only-expected, others are allowed.",
    )(command)


def print_diagnostic(diagnostic: Diagnostic, flags: dict[str, Any]) -> None:
    """Print `diagnostic` to standard error, unless `flags` hide its severity."""
    if diagnostic.severity not in _HIDDEN_SEVERITIES[flags["mlir_diagnostic_verbosity_level"]]:
        if flags["mlir_disable_diagnostic_notes"]:
            diagnostic.notes = [note for note in diagnostic.notes if note.severity != "note"]
        print(diagnostic, file=sys.stderr)


def attach_debug_notes(error: PyoptError, module: Op | None, flags: dict[str, Any]) -> None:
    """Attach the notes that `flags` request to `error`. Its op is searched in `module` by location."""
    location = error.diagnostic.location
    if flags["mlir_print_op_on_diagnostic"]:
        op = error.op if isinstance(error, VerifyError) else None
        op = op or next((op for op in (module.walk() if module else ()) if op.location is location), None)
        if op is not None:
            text = Printer(generic=True, local_scope=True, elide_larger_than=16).format_nested_op(op)
            error.attach_note(f"see current operation: {text}", location)
    if flags["mlir_print_stacktrace_on_diagnostic"]:
        error.attach_note(
            f"diagnostic emitted with trace:\n{''.join(format_tb(error.__traceback__))}", location
        )
