"""The debugging and verification flags of `pyopt`, and the instruments that they enable."""

from collections.abc import Callable, Container
from typing import Any

from pyopt.cli.arguments import add_option
lazy from pyopt.backend import find_native_runner
lazy from pyopt.debugging import enable_debug_dumps
lazy from pyopt.ir import Op
lazy from pyopt.passes.instrumentation import AllPassNames, DumpFileTree, IRDiffPrinter, IRPrinter
lazy from pyopt.passes.pipeline import Instrument
lazy from pyopt.passes.registry import find_pass
lazy from pyopt.passes.semantics import SemanticsCheck
lazy from pyopt.schedule.instruments import instrument_transforms

_BOOLEAN_FLAGS = {
    "--mlir-print-ir-before-all": "Print the IR before each pass.",
    "--mlir-print-ir-after-all": "Print the IR after each pass.",
    "--mlir-print-ir-after-change": "Print the IR after a pass only if it changed.",
    "--mlir-print-ir-after-failure": "Print the IR after a pass that fails.",
    "--mlir-print-ir-module-scope": "Dump the top-level op instead of the op that the pass runs on.",
    "--run-reproducer": "Run the pipeline that a reproducer stores.",
    "--print-ir-diff": "Print a diff after each pass and each transform op.",
    "--mlir-timing": "Report the time of each pass.",
    "--dump-pass-pipeline": "Print the pipeline before running it.",
    "--verify-roundtrip": "Check that printing the input and reading it again changes nothing.",
}
_PATH_FLAGS = {
    "--mlir-print-ir-tree-dir": ("DIRECTORY", "Write the dumps of the IR to files under this directory."),
    "--mlir-generate-reproducer": ("FILE", "Write the input with its pipeline here."),
    "--mlir-pass-pipeline-crash-reproducer": (
        "FILE",
        "Write the input with its pipeline here if a pass fails.",
    ),
}


def add_debugging_options[F: Callable[..., Any]](command: F) -> F:
    """Add the debugging and verification options to the function of a `Command`."""
    command = add_option(
        "--verify-semantics",
        choices=["true", "1", "best-effort", "false", "0"],
        implicit_value="true",
        default="false",
        metavar="[=best-effort]",
        help_text="Run changed functions before and after each pass or transform op, and fail if a value "
        "changes or a function cannot be checked. With best-effort, the latter is a warning.",
    )(command)
    for flag, help_text in reversed(_BOOLEAN_FLAGS.items()):
        command = add_option(flag, is_flag=True, help_text=help_text)(command)
    for flag, (metavar, help_text) in reversed(_PATH_FLAGS.items()):
        command = add_option(flag, metavar=metavar, help_text=help_text)(command)
    help_text = "Print the IR after each stage of these passes."
    command = add_option("--debug-only", default="", metavar="NAME,...", help_text=help_text)(command)
    for phase in ("after", "before"):
        help_text = f"Print the IR {phase} these passes."
        command = add_option(
            f"--mlir-print-ir-{phase}", multiple=True, metavar="PASS,...", help_text=help_text
        )(command)
    return command


def _get_selected_passes(flags: dict[str, Any], phase: str) -> Container[str]:
    """Return the names of the passes to dump the IR for in `phase`, "before" or "after"."""
    names = [
        find_pass(name).name for name_list in flags[f"mlir_print_ir_{phase}"] for name in name_list.split(",")
    ]
    is_implied = phase == "after" and flags["mlir_print_ir_after_change"] and not names
    return AllPassNames() if flags[f"mlir_print_ir_{phase}_all"] or is_implied else names


def create_instruments(flags: dict[str, Any], format_op: Callable[[Op], str]) -> list[Instrument]:
    """Return the instruments that `flags` enable. They print IR with `format_op`."""
    instruments: list[Instrument] = []
    if any(value for flag, value in flags.items() if flag.startswith("mlir_print_ir_")):
        tree_directory = flags["mlir_print_ir_tree_dir"]
        ir_printer = IRPrinter(
            format_op,
            _get_selected_passes(flags, "before"),
            _get_selected_passes(flags, "after"),
            only_on_change=flags["mlir_print_ir_after_change"],
            only_on_failure=flags["mlir_print_ir_after_failure"],
            module_scope=flags["mlir_print_ir_module_scope"],
            file_tree=DumpFileTree(tree_directory) if tree_directory else None,
        )
        instruments.append(lambda invocation, op: ir_printer.instrument(invocation.pass_info.name, op))
    if flags["print_ir_diff"]:
        diff_printer = IRDiffPrinter(format_op)
        instruments.append(lambda invocation, op: diff_printer.instrument(invocation.pass_info.name, op))
        instruments.append(
            lambda invocation, op: instrument_transforms(
                lambda transform_op, root: diff_printer.instrument(
                    f"{transform_op.name} at {transform_op.location}", root
                )
            )
        )
    if flags["debug_only"]:
        instruments.append(lambda invocation, op: enable_debug_dumps(flags["debug_only"].split(",")))
    if (mode := flags["verify_semantics"]) not in ("false", "0"):
        instruments.append(SemanticsCheck(strict=mode != "best-effort", native_runner=find_native_runner()))
    return instruments
