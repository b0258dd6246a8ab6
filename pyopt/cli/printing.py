"""The flags of `pyopt` that control how the IR is written."""

from collections.abc import Callable
from typing import Any

from pyopt.cli.arguments import add_option
lazy from pyopt.syntax.debug_printer import DebugOptions

_BOOLEAN_FLAGS = {
    "--emit-bytecode": "Write bytecode instead of text.",
    "--elide-resource-data-from-bytecode": "Omit the data of resources from bytecode.",
    "--mlir-print-op-generic": "Print every op in the generic form.",
    "--mlir-print-local-scope": "Print attributes in place, without aliases.",
    "--mlir-print-debuginfo": "Print locations.",
    "--mlir-pretty-debuginfo": "Print locations in a short form that cannot be parsed.",
    "--mlir-print-skip-regions": "Print '{...}' for each region.",
    "--mlir-print-unique-ssa-ids": "Use each SSA number only once.",
    "--mlir-print-value-users": "List the users of each value in a comment.",
    "--mlir-use-nameloc-as-prefix": "Name values after the names in their locations.",
}
_INTEGER_FLAGS = {
    "--emit-bytecode-version": (0, "Write this version of the bytecode format."),
    "--mlir-elide-elementsattrs-if-larger": (0, "Leave out larger constants."),
    "--mlir-elide-resource-strings-if-larger": (0, "Leave out resources with more characters."),
    "--mlir-print-elementsattrs-with-hex-if-larger": (
        -1,
        "Print larger constants in hexadecimal; -1 is never.",
    ),
}
_DEBUG_OPTION_FLAGS = {
    "skip_regions": "mlir_print_skip_regions",
    "value_users": "mlir_print_value_users",
    "unique_ids": "mlir_print_unique_ssa_ids",
    "name_locations": "mlir_use_nameloc_as_prefix",
    "pretty_locations": "mlir_pretty_debuginfo",
    "hex_larger_than": "mlir_print_elementsattrs_with_hex_if_larger",
    "max_resource_length": "mlir_elide_resource_strings_if_larger",
}


def add_printing_options[F: Callable[..., Any]](command: F) -> F:
    """Add the options for the output format to the function of a `Command`."""
    for flag, (minimum, help_text) in reversed(_INTEGER_FLAGS.items()):
        command = add_option(flag, is_integer=True, minimum=minimum, metavar="N", help_text=help_text)(
            command
        )
    for flag, help_text in reversed(_BOOLEAN_FLAGS.items()):
        command = add_option(flag, is_flag=True, help_text=help_text)(command)
    return command


def get_printer_options(flags: dict[str, Any]) -> dict[str, Any]:
    """Return the keywords of `create_printer` that `flags` select, except `local_scope`."""
    options = {
        "generic": flags["mlir_print_op_generic"],
        "debuginfo": flags["mlir_print_debuginfo"],
        "elide_larger_than": flags["mlir_elide_elementsattrs_if_larger"],
    }
    debug_options = {name: flags[flag] for name, flag in _DEBUG_OPTION_FLAGS.items()}
    if any(value is not None and value is not False for value in debug_options.values()):
        options["debug_options"] = DebugOptions(**debug_options)
    return options
