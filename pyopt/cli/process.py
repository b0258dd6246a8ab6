"""The entry point of the installed `pyopt` script: process-wide setup and fast exit."""

import atexit
import gc
import os
import sys
from importlib import import_module
lazy from contextlib import suppress
lazy from typing import NoReturn

lazy from pyopt.cli.opt import main

LIBRARY_MODULES = ("lark.parsers.lalr_parser_state", "lark.exceptions")
"""Every run needs these, but few of the modules that they import, such as Lark's grammar compiler."""


def import_with_lazy_dependencies(*module_names: str) -> None:
    """Import the modules `module_names`, treating each import statement in them as `lazy`."""
    lazy_import_mode = sys.get_lazy_imports()
    sys.set_lazy_imports("all")
    try:
        for module_name in module_names:
            import_module(module_name)
    finally:
        sys.set_lazy_imports(lazy_import_mode)


def pyopt() -> NoReturn:
    """Run the `pyopt` command, then exit the process without interpreter finalization."""
    # Erased ops are freed by reference counting, and the remaining IR lives until exit, so frequent
    # garbage collection and finalization would only cost time.
    gc.freeze()
    gc.set_threshold(1_000_000, 10, 100)
    import_with_lazy_dependencies(*LIBRARY_MODULES)

    exit_code: object = 0
    try:
        main()
    except SystemExit as exit_request:
        exit_code = exit_request.code
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    os._exit(exit_code if isinstance(exit_code, int) else 1)
