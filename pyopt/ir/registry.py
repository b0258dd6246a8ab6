"""Lookups by name across all dialects. A dialect is imported when it is first looked up."""

import os
from functools import cache
from importlib import import_module

from pyopt.ir.dialect import Dialect
lazy from pyopt.ir.core import Op

first_releases: dict[str, int] = {}
"""The first release that has an op, property, attribute or type. See `register_first_release`."""


def import_dialect_module(module_pattern: str, dialect: str) -> bool:
    """Import the module `module_pattern.format(dialect)`, and return whether it exists."""
    return Dialect.get(dialect).import_module(module_pattern)


def import_op_modules(module_pattern: str, op_class: type[Op]) -> None:
    """Import the module `module_pattern` of the dialect of `op_class` and of each of its base classes."""
    for base_class in op_class.__mro__:
        if dialect := vars(base_class).get("dialect"):
            import_dialect_module(module_pattern, dialect)


@cache
def list_submodules(package: str) -> tuple[str, ...]:
    """Return the names of the modules and packages directly in `package`, in alphabetical order."""
    # `pkgutil.iter_modules` would import `inspect`, which is slow to load.
    (directory,) = import_module(package).__path__
    names = []
    for file_name in sorted(os.listdir(directory)):
        name = file_name.removesuffix(".py")
        is_module = name != file_name or os.path.isfile(os.path.join(directory, name, "__init__.py"))
        if is_module and name.isidentifier() and name != "__init__":
            names.append(name)
    return tuple(names)


def import_submodules(package: str) -> None:
    """Import each module and package directly in `package`."""
    for name in list_submodules(package):
        import_module(f"{package}.{name}")


def load_dialect(dialect: str) -> bool:
    """Import `dialect` if it is built in, and return whether it is registered."""
    return Dialect.get(dialect).load()


def is_known_dialect(dialect: str) -> bool:
    """Return whether `dialect` is built in or declared by a plug-in. Searching the plug-ins is slow."""
    return Dialect.get(dialect).load(search_plugins=True)


def find_op(name: str) -> type[Op] | None:
    """Return the current class of the op `name`, or `None`."""
    return Dialect.get(name.partition(".")[0]).find_op(name)


def find_legacy_ops(name: str) -> list[type[Op]]:
    """Return the classes of the op `name` in older releases, newest first."""
    return Dialect.get(name.partition(".")[0]).find_legacy_ops(name)


def get_loaded_ops(dialect_name: str | None = None) -> list[type[Op]]:
    """Return the ops of `dialect_name` or of all loaded dialects: the current ones, then the legacy ones."""
    dialects = Dialect.registered if dialect_name is None else [Dialect.get(dialect_name)]
    for dialect in dialects:
        dialect.declare_all_ops()
    op_classes = [op_class for dialect in dialects for op_class in dialect.ops.values()]
    for dialect in dialects:
        for versions in dialect.legacy_ops.values():
            op_classes += versions
    return op_classes


def load_all_ops() -> list[type[Op]]:
    """Import all built-in dialects, and return every registered op class."""
    for name in list_submodules("pyopt.dialects"):
        load_dialect(name)  # Importing a package with `lazy` exports does not register its dialect.
    import_submodules("pyopt.releases")
    return get_loaded_ops()
