"""Op interfaces with external models: how transforms and analyses query an op without naming its class."""

from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar, Self

from pyopt.ir import registry
from pyopt.ir.core import Op
from pyopt.ir.diagnostics import PyoptError


class OpTable[V](dict[type[Op], V | None]):
    """`table[op_class]` is the entry of `op_class` or of its nearest base class, or `None`.

    `module_pattern` names the module that registers the entries of one dialect, with `{}` for the dialect's
    name. That module is imported before an op class of the dialect is first looked up or registered.
    """

    def __init__(self, name: str, module_pattern: str) -> None:
        super().__init__()
        self.name = name
        self._module_pattern = module_pattern
        self._entries: dict[type[Op], V] = {}

    def _import_entries(self, op_class: type[Op]) -> None:
        registry.import_op_modules(self._module_pattern, op_class)

    def _find_entry(self, op_class: type[Op]) -> V | None:
        self._import_entries(op_class)
        entries = self._entries
        return next((entries[base_class] for base_class in op_class.__mro__ if base_class in entries), None)

    def __missing__(self, op_class: type[Op]) -> V | None:
        entry = self[op_class] = self._find_entry(op_class)
        return entry

    def add_entry(self, op_class: type[Op], entry: V) -> None:
        """Register `entry` for `op_class` and its subclasses. Raise `PyoptError` if it already has one."""
        self._import_entries(op_class)
        if op_class in self._entries:
            raise PyoptError(f"{self.name} is registered twice for '{op_class.name or op_class.__name__}'")
        self._entries[op_class] = entry
        self.clear()


class _ModelTable(OpTable[Any]):
    """The models of `interface`. A function becomes a class only when it is looked up, as that is slow."""

    def __init__(self, interface: type[Any], module_pattern: str, method: str) -> None:
        super().__init__(interface.__name__, module_pattern)
        self._interface: Any = interface
        self._method = method

    def __missing__(self, op_class: type[Op]) -> type[Any] | None:
        model = super().__missing__(op_class)
        if model is not None and not isinstance(model, type):
            model = self[op_class] = _wrap_function(self._interface, self._method, model)
        return model

    def find_function(self, op_class: type[Op]) -> Callable[..., Any] | None:
        model = self._find_entry(op_class)
        if isinstance(model, type):
            return lambda op, *arguments: getattr(model(op), self._method)(*arguments)
        return model

    def add_entry(self, op_class: type[Op], entry: Callable[..., Any]) -> None:
        if not self._method and not isinstance(entry, type):
            raise TypeError(f"expected a subclass of {self.name} as its model, but got {entry!r}")
        super().add_entry(op_class, entry)


@cache
def _wrap_function(interface: type[Any], method: str, function: Callable[..., Any]) -> type[Any]:
    """Return a subclass of `interface` whose `method` calls `function` with the op and the arguments."""

    def call_function(self: OpInterface[Any], *arguments: Any) -> Any:
        return function(self.op, *arguments)

    return type(f"{interface.__name__}Model", (interface,), {method: call_function, "__slots__": ()})


class OpInterface[OpT: Op = Op]:
    """The base class of op interfaces. An instance is a view of the op `self.op`.

    An interface is a subclass that passes `module`: the models of dialect `d` are then in
    `pyopt.transforms.d.<module>`. A model is a subclass of the interface:

        @TilingInterface.register(PadOp)
        class PadTilingModel(TilingInterface[PadOp]): ...

    An interface that names its only method as `method` also takes a function `(op, ...)` as a model.
    """

    __slots__ = ("op",)

    _models: ClassVar[_ModelTable]

    def __init_subclass__(cls, module: str = "", method: str = "") -> None:
        super().__init_subclass__()
        if module:
            module_pattern = module if "{}" in module else f"pyopt.transforms.{{}}.{module}"
            cls._models = _ModelTable(cls, module_pattern, method)

    def __init__(self, op: OpT) -> None:
        self.op = op

    @classmethod
    def register[M: Callable[..., Any]](cls, *op_classes: type[Op]) -> Callable[[M], M]:
        """Return a decorator that registers a model for `op_classes` and their subclasses."""

        def add_model(model: M) -> M:
            for op_class in op_classes:
                cls._models.add_entry(op_class, model)
            return model

        return add_model

    @classmethod
    def get(cls, op: Op | None) -> Self | None:
        """Return the model of `op`, or `None` if `op` is `None` or does not implement this interface."""
        model_class = None if op is None else cls._models[type(op)]
        return None if model_class is None else model_class(op)

    @classmethod
    def find_function(cls, op_class: type[Op]) -> Callable[..., Any] | None:
        """Return the `method` of the model of `op_class` as a function `(op, ...)`, or `None`."""
        return cls._models.find_function(op_class)

    @classmethod
    def is_implemented_by(cls, op: Op) -> bool:
        """Return whether `op` has a model of this interface."""
        return cls._models[type(op)] is not None
