"""Loads plug-ins: Python modules that declare ops, patterns or passes when they are imported."""

import os
import sys
from contextlib import suppress
from functools import cache
lazy from importlib.machinery import PathFinder, SourceFileLoader
lazy from importlib.metadata import entry_points
lazy from importlib.util import module_from_spec, spec_from_loader
lazy from traceback import extract_tb

from pyopt.ir.diagnostics import PyoptError

ENTRY_POINT_GROUP = "pyopt.plugins"


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Import the Python file at `path`, unless it is already loaded."""
    name = f"pyopt-plugin:{os.path.realpath(path)}"
    if name in sys.modules:
        return
    loader = SourceFileLoader(name, os.fspath(path))
    spec = spec_from_loader(name, loader)  # type: ignore[arg-type]  # The stub still requires `load_module`.
    assert spec is not None
    sys.modules[name] = module = module_from_spec(spec)
    try:
        loader.exec_module(module)
    except Exception as error:
        del sys.modules[name]
        raise _make_load_error(os.fspath(path), error) from error


@cache
def load_installed_plugins() -> None:
    """Import the plug-ins of installed packages. This is slow, so callers defer it until a lookup fails."""
    for entry_point in entry_points(group=ENTRY_POINT_GROUP) if _may_have_entry_points() else ():
        try:
            entry_point.load()
        except Exception as error:
            raise _make_load_error(entry_point.value, error) from error


def _may_have_entry_points() -> bool:
    """Return `False` if no installed package has a plug-in. `importlib.metadata` is slow to import."""
    if any(finder is not PathFinder and hasattr(finder, "find_distributions") for finder in sys.meta_path):
        return True
    for directory in sys.path:
        try:
            file_names = os.listdir(directory or ".")
        except NotADirectoryError:  # A zip archive.
            return True
        except OSError:
            continue
        for name in file_names:
            if name.lower().endswith(("dist-info", "egg-info")):
                with suppress(OSError), open(os.path.join(directory, name, "entry_points.txt"), "rb") as file:
                    if ENTRY_POINT_GROUP.encode() in file.read():
                        return True
    return False


def _make_load_error(plugin: str, error: Exception) -> PyoptError:
    line_numbers = [frame.lineno for frame in extract_tb(error.__traceback__) if frame.filename == plugin]
    line_suffix = f" at line {line_numbers[-1]}" if line_numbers else ""
    cause = error.diagnostic.message if isinstance(error, PyoptError) else f"{type(error).__name__}: {error}"
    return PyoptError(f"cannot load the plug-in {plugin!r}{line_suffix}: {cause}")
