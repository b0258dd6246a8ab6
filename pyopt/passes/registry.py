"""The pass registry."""

from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from typing import Any

from pyopt.ir import PyoptError
from pyopt.ir.diagnostics import format_suggestion
from pyopt.ir.registry import list_submodules
lazy from pyopt.plugins import load_installed_plugins

# These modules register no passes, so a lookup does not import them.
_PASS_MANAGER_MODULES = {"instrumentation", "options", "pipeline", "registry", "semantics", "verification"}
_COMMON_PASS_MODULES = ("transforms", "conversion", "bufferization", "memref", "llvm")


class Pass:
    """A registered pass: its name, its function, and the name of the op that it is anchored on, if any."""

    def __init__(
        self, name: str, function: Callable[..., Any], anchor: str | None, notifies_edits: bool
    ) -> None:
        self.name = name
        self.function = function
        self.anchor = anchor
        self.notifies_edits = notifies_edits
        self.is_pipeline = False

    @property
    def summary(self) -> str:
        return (self.function.__doc__ or "").strip().partition("\n")[0]

    @property
    def defaults(self) -> dict[str, Any]:
        """The default value of each option, by its command-line name."""
        return {name.replace("_", "-"): value for name, value in (self.function.__kwdefaults__ or {}).items()}

    @property
    def option_texts(self) -> list[str]:
        """Each option as `name=default`, in command-line syntax."""
        return [f"{name}={_format_option_value(value)}" for name, value in self.defaults.items()]


def _format_option_value(value: object) -> str:
    return (
        ",".join(value)
        if isinstance(value, tuple)
        else str(value).lower()
        if isinstance(value, bool)
        else str(value)
    )


_passes: dict[str, Pass] = {}


def register_pass[F: Callable[..., Any]](
    name: str, *aliases: str, anchor: str | None = None, notifies_edits: bool = False
) -> Callable[[F], F]:
    """Return a decorator that registers a function `(op, rewriter, *, option=default)` as the pass `name`.

    Its keyword parameters are the pass's options. Each is a `bool`, `int`, `str` or tuple of strings, as its
    default is; `max_size` is written `max-size`. The docstring's first line is the summary. With `anchor`,
    the pass runs on each op of that name. It fails by raising a `PyoptError`. With `notifies_edits`, the
    pass must edit only through `rewriter`, so only the ops that its edits affect are verified again.
    """

    def register_function(function: F) -> F:
        for pass_name in (name, *aliases):
            if pass_name in _passes:
                raise PyoptError(f"the pass '{pass_name}' is registered twice")
            _passes[pass_name] = Pass(pass_name, function, anchor, notifies_edits)
        return function

    return register_function


def register_pipeline[F: Callable[..., Iterable[str]]](name: str) -> Callable[[F], F]:
    """Like `register_pass`, for a function that yields pipelines to run on a module, one after the other.

    Instrumentations see each of their passes.
    """

    def register_function(function: F) -> F:
        register_pass(name, anchor="builtin.module")(function)
        _passes[name].is_pipeline = True
        return function

    return register_function


def _list_pass_modules() -> list[str]:
    return [name for name in list_submodules("pyopt.passes") if name not in _PASS_MANAGER_MODULES]


def _import_until_registered(pass_name: str) -> None:
    """Import the modules that register passes, the likeliest first, until `pass_name` is a built-in pass."""
    module_names = _list_pass_modules()
    words = ["conversion" if word in ("convert", "lower") else word for word in pass_name.split("-")]
    for module_name in (*filter(module_names.__contains__, words), *_COMMON_PASS_MODULES, *module_names):
        import_module(f"pyopt.passes.{module_name}")
        if _is_built_in(pass_name):
            return


def _is_built_in(pass_name: str) -> bool:
    return pass_name in _passes and _passes[pass_name].function.__module__.startswith("pyopt.passes.")


def get_registered_passes() -> dict[str, Pass]:
    """Return the registered passes by name, after importing the built-in ones."""
    for module_name in _list_pass_modules():
        import_module(f"pyopt.passes.{module_name}")
    return _passes


def find_pass(name: str, description: str = "pass", extra_suggestions: Sequence[str] = ()) -> Pass:
    """Return the pass `name`, loading the installed plug-ins if it is not registered yet.

    Otherwise raise "unknown `description`", suggesting a similar pass name or one of `extra_suggestions`.
    """
    # If a plug-in has the name, importing the other modules reports a conflict with a built-in pass.
    if not _is_built_in(name):
        _import_until_registered(name)
    if name not in _passes:
        load_installed_plugins()
    if name not in _passes:
        raise PyoptError(
            f"unknown {description} {name!r}{format_suggestion(name, [*_passes, *extra_suggestions])}"
        )
    return _passes[name]


def find_unknown_passes(
    names: Iterable[str], description: str = "pass", extra_suggestions: Sequence[str] = ()
) -> list[PyoptError]:
    """Return the error of `find_pass` for each distinct unknown name in `names`."""
    errors = []
    for name in dict.fromkeys(names):
        try:
            find_pass(name, description, extra_suggestions)
        except PyoptError as error:
            errors.append(error)
    return errors


def raise_errors(errors: Sequence[PyoptError]) -> None:
    """Raise the first of `errors`, if there is one, with the diagnostics of the others attached."""
    if errors:
        errors[0].diagnostic.notes += [error.diagnostic for error in errors[1:]]
        raise errors[0]
