"""The `Dialect` class: the op classes of one dialect, and the on-demand import of its modules."""

import sys
from _thread import RLock
from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from typing import Any, ClassVar

from pyopt.ir.diagnostics import PyoptError
lazy from pyopt.ir.core import Op
lazy from pyopt.ir.registry import list_submodules
lazy from pyopt.plugins import load_installed_plugins

_declaration_lock = RLock()


class Dialect:
    """A namespace of ops. `Dialect.get(name)` returns the only instance for `name`."""

    _instances: ClassVar[dict[str, Dialect]] = {}
    registered: ClassVar[list[Dialect]] = []
    """The dialects that have an op class, in registration order."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.ops: dict[str, type[Op]] = {}
        """The current op classes, by full op name."""
        self.legacy_ops: dict[str, list[type[Op]]] = {}
        """The op classes of older releases, by full op name."""
        self.deferred_ops: dict[str, Callable[[], object]] = {}
        """For each op that is not yet in `ops`, the function that declares its class. See `OpFamily`."""
        self._module_exists: dict[str, bool] = {}

    @classmethod
    def get(cls, name: str) -> Dialect:
        """Return the dialect `name`, whether or not it is registered. Import nothing."""
        return cls._instances.get(name) or cls._instances.setdefault(name, cls(name))

    @property
    def is_registered(self) -> bool:
        return bool(self.ops or self.legacy_ops)

    def add_op(self, op_class: type[Op]) -> None:
        """Register `op_class`. Raise `PyoptError` if it is a current op whose name is already registered."""
        name = op_class.name
        if not self.is_registered:
            self.registered.append(self)
        if op_class.until is not None:
            self.legacy_ops.setdefault(name, []).append(op_class)
            return
        self.declare_deferred_op(name)
        if self.ops.setdefault(name, op_class) is not op_class:
            raise PyoptError(f"the op '{name}' is declared twice, by {self.ops[name].__module__} too")

    def declare_deferred_op(self, name: str) -> None:
        """Declare the class of the op `name`, if it is in `deferred_ops`."""
        with _declaration_lock:
            if declare_class := self.deferred_ops.pop(name, None):
                declare_class()

    def declare_all_ops(self) -> None:
        """Declare the op classes that this loaded dialect has left for later."""
        self._import_submodules(is_done=lambda: False)
        for name in list(self.deferred_ops):
            self.declare_deferred_op(name)

    def _import_submodules(self, is_done: Callable[[], bool], op_name: str = "") -> None:
        """Import the modules in the dialect's package, if it is loaded, one at a time until `is_done()`.

        The first is that of an exported class named after `op_name`, such as `TransferReadOp` for
        `vector.transfer_read`. Those in the package's optional `SEARCH_ORDER` follow, and then all others.
        """
        package = sys.modules.get(f"pyopt.dialects.{self.name}")
        if package is None or not hasattr(package, "__path__") or is_done():
            return
        exports = getattr(package, "__all__", ())
        suffix = f"{op_name.rpartition('.')[2].replace('_', '')}op"
        if op_name and (class_names := [name for name in exports if name.lower().endswith(suffix)]):
            getattr(package, min(class_names, key=len))  # Resolves its `lazy` import.
            if is_done():
                return
        for module_name in (*getattr(package, "SEARCH_ORDER", ()), *list_submodules(package.__name__)):
            if is_done():
                return
            import_module(f"{package.__name__}.{module_name}")

    def import_module(self, module_pattern: str) -> bool:
        """Import the module `module_pattern.format(self.name)`, and return whether it exists."""
        if module_pattern not in self._module_exists:
            has_module = self.name.isidentifier() and _import_if_present(module_pattern.format(self.name))
            self._module_exists[module_pattern] = has_module
        return self._module_exists[module_pattern]

    def load_ops(self) -> bool:
        """Import pyopt's declarations of the current ops, and return whether there are any."""
        return self.import_module("pyopt.dialects.{}")

    def load_legacy_ops(self) -> bool:
        """Import pyopt's declarations for older releases, and return whether there are any."""
        return self.import_module("pyopt.releases.{}")

    def load(self, *, search_plugins: bool = False) -> bool:
        """Import the dialect, and return whether it is registered afterwards.

        `search_plugins` falls back to importing the installed plug-ins, which is slow.
        """
        # A plug-in or a legacy op can register a built-in dialect before its types are declared.
        is_built_in = self.load_ops()
        if not self.is_registered:
            if is_built_in:
                self._import_submodules(lambda: self.is_registered)
            else:
                self.load_legacy_ops()
        if search_plugins and not self.is_registered:
            load_installed_plugins()
        return self.is_registered

    def find_op(self, name: str) -> type[Op] | None:
        """Return the current class of the op with the full name `name`, or `None`."""
        if name not in self.ops and "." in name:
            if not self.load_ops():
                self.load(search_plugins=True)
            self._import_submodules(lambda: name in self.ops or name in self.deferred_ops, name)
            self.declare_deferred_op(name)
        return self.ops.get(name)

    def find_legacy_ops(self, name: str) -> list[type[Op]]:
        """Return the classes of the op `name` in older releases, newest first."""
        self.load_legacy_ops()
        return sorted(self.legacy_ops.get(name, ()), key=lambda op_class: -(op_class.until or 0))


class OpFamily[OpT: Op](Mapping[str, type[OpT]]):
    """Similar op classes, by their names without `prefix`.

    Creating a class is slow and a program uses few of a family, so each is created on its first lookup.
    """

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._dialect = Dialect.get(prefix.partition(".")[0])
        self._full_names: dict[str, str] = {}

    def add_op(self, name: str, class_name: str, base: type[OpT], **members: object) -> None:
        """Declare the op `name` as the subclass `class_name` of `base`, with the attributes `members`."""
        full_name = self._full_names[name] = self._prefix + name
        members["__module__"] = base.__module__
        self._dialect.deferred_ops[full_name] = lambda: type(class_name, (base,), members, name=full_name)

    def __getitem__(self, name: str) -> type[OpT]:
        op_class: Any = self._dialect.find_op(self._full_names[name])
        return op_class

    def __iter__(self) -> Iterator[str]:
        return iter(self._full_names)

    def __len__(self) -> int:
        return len(self._full_names)


def _import_if_present(module_name: str) -> bool:
    try:
        import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise
        return False
    return True
