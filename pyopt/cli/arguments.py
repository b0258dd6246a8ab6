"""mlir-opt's command-line syntax: flags with one or two dashes, and passes as flags.

Click formats the help text. It is slow to load, so other runs do not import it.
"""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NoReturn
lazy import shlex

lazy import click

from pyopt.ir import PyoptError
from pyopt.ir.diagnostics import format_suggestion
from pyopt.version import __version__
lazy from pyopt.plugins import load_plugin

_BOOLEAN_VALUES = {"true": True, "1": True, "false": False, "0": False}


class Option:
    """A command-line option. Of `spellings`, those with dashes are its flags; another one is its `name`.

    A boolean option (`is_flag`) takes `=true` or `=false`. Any other takes a value after `=` or as the next
    argument, unless it has an `implicit_value`. With `multiple`, its value is a tuple of all that are given.
    A value must be one of `choices`, if there are any, or with `is_integer` an integer of at least `minimum`.
    """

    def __init__(
        self,
        *spellings: str,
        help_text: str,
        is_flag: bool = False,
        multiple: bool = False,
        default: object = None,
        implicit_value: str | None = None,
        metavar: str | None = None,
        choices: Sequence[str] = (),
        is_integer: bool = False,
        minimum: int | None = None,
    ) -> None:
        self.flags = [spelling for spelling in spellings if not spelling.isidentifier()]
        self.name = next(filter(str.isidentifier, spellings), self.flags[0].lstrip("-").replace("-", "_"))
        self.help_text = help_text
        self.is_flag = is_flag
        self.multiple = multiple
        self.default = () if multiple else bool(default) if is_flag else default
        self.implicit_value = implicit_value
        self.metavar = metavar or (f"[{'|'.join(choices)}]" if choices else None)
        self.choices = choices
        self.is_integer = is_integer
        self.minimum = minimum

    def create_click_option(self) -> click.Option:
        help_text = self.help_text if self.minimum is None else f"{self.help_text}  [x>={self.minimum}]"
        return click.Option(
            [*self.flags, self.name], is_flag=self.is_flag, metavar=self.metavar, help=help_text
        )

    def read_value(self, flag: str, text: str | None, arguments: Iterator[str]) -> str | bool:
        """Return the value of `flag` from `text`, which follows its `=`, or else from `arguments`."""
        if self.is_flag:
            if text is not None and text.lower() not in _BOOLEAN_VALUES:
                raise PyoptError(f"expected {flag} to be true or false, but got {text!r}")
            return text is None or _BOOLEAN_VALUES[text.lower()]
        if text is None and (text := self.implicit_value or next(arguments, None)) is None:
            raise PyoptError(f"expected a value after {flag}, but got none")
        return text

    def convert_value(self, value: Any) -> Any:
        """Return `value`, from `read_value`, as a choice or an integer if the option takes one."""
        prefix = f"invalid value for {self.flags[0]}"
        if self.choices:
            if value.lower() not in self.choices:
                raise PyoptError(f"{prefix}: {value!r} is not one of {', '.join(map(repr, self.choices))}")
            return value.lower()
        if not self.is_integer:
            return value
        try:
            number = int(value)
        except ValueError:
            raise PyoptError(f"{prefix}: expected an integer, but got {value!r}") from None
        if self.minimum is not None and number < self.minimum:
            raise PyoptError(f"{prefix}: expected at least {self.minimum}, but got {number}")
        return number


def add_option[F: Callable[..., Any]](*spellings: str, **settings: Any) -> Callable[[F], F]:
    """Return a decorator that adds `Option(*spellings, **settings)` to the function of a `Command`."""

    def add_to_function(function: F) -> F:
        vars(function).setdefault("options", []).insert(0, Option(*spellings, **settings))
        return function

    return add_to_function


_PLUGIN_OPTIONS = [
    Option(
        f"--load-{kind}-plugin",
        multiple=True,
        metavar="FILE.py",
        help_text=f"Import a Python file that adds a {kind}.",
    )
    for kind in ("dialect", "pass")
]
_VERSION_OPTION = Option("--version", is_flag=True, help_text="Show the version and exit.")
_HELP_OPTION = Option("--help", "-h", is_flag=True, help_text="Show this message and exit.")
_COMMON_OPTIONS = (*_PLUGIN_OPTIONS, _VERSION_OPTION, _HELP_OPTION)


class Command:
    """A decorator that makes the program `name` of a function, which gets the input `file` and each option.

    Every command also has `--help`, `--version` and the options that load plug-ins. A failure prints a
    diagnostic and exits 1.
    """

    name = ""

    def __init__(self, function: Callable[..., int]) -> None:
        self._function = function
        self._options: list[Option] = vars(function)["options"]
        self._defaults = {option.name: option.default for option in self._options}
        self.options_by_flag = {
            flag: option for option in (*self._options, *_COMMON_OPTIONS) for flag in option.flags
        }

    def main(self, args: Sequence[str] | None = None, prog_name: str | None = None) -> NoReturn:
        """Run the command on `args`, by default `sys.argv[1:]`, and exit. The help shows `prog_name`."""
        _replace_closed_streams()
        exit_code = 1
        try:
            arguments = list(expand_response_files(sys.argv[1:] if args is None else args))
            exit_code = self._run(arguments, prog_name or self.name)
        except PyoptError as error:
            _print_error(str(error))
        except KeyboardInterrupt:
            _print_error("")
            exit_code = 130
        except MemoryError:
            _print_error("error: out of memory")
        except OSError as error:
            _report_os_error(error)
        try:
            if not sys.stdout.closed:
                sys.stdout.flush()
        except OSError as error:
            _report_os_error(error)
            exit_code = 1
        sys.exit(exit_code)

    __call__ = main

    def _run(self, arguments: list[str], program_name: str) -> int:
        values, paths, unknown_flags = self._split_arguments(iter(arguments))
        keywords = self.convert_unknown_flags(unknown_flags, arguments)
        if values.get(_HELP_OPTION) or values.get(_VERSION_OPTION):
            version_text = f"{self.name}, version {__version__}"
            print(self._format_help(program_name) if values.get(_HELP_OPTION) else version_text)
            return 0
        for option in filter(_PLUGIN_OPTIONS.__contains__, values):
            for path in values[option]:
                load_plugin(path)
        keywords |= self._defaults
        for option in filter(values.__contains__, self._options):
            keywords[option.name] = option.convert_value(values[option])
        if len(paths) > 1:
            raise PyoptError(f"expected one input file, but got {len(paths)}: {', '.join(map(repr, paths))}")
        return self._function(file=paths[0] if paths else "-", **keywords)

    def _split_arguments(
        self, arguments: Iterator[str]
    ) -> tuple[dict[Option, Any], list[str], list[tuple[str, str]]]:
        """Return the option values, the paths, and the name and value of each other flag in `arguments`."""
        values: dict[Option, Any] = {}
        paths: list[str] = []
        unknown_flags = []
        for argument in arguments:
            name, has_value, text = argument.lstrip("-").partition("=")
            flag = f"--{name}" if len(name) > 1 else f"-{name}"
            if argument == "--":
                paths += arguments
            elif argument == "-" or not argument.startswith("-"):
                paths.append(argument)
            elif option := self.options_by_flag.get(flag):
                value = option.read_value(flag, text if has_value else None, arguments)
                values[option] = (*values.get(option, ()), value) if option.multiple else value
            else:
                unknown_flags.append((name, text))
        return values, paths, unknown_flags

    def convert_unknown_flags(self, flags: list[tuple[str, str]], arguments: list[str]) -> dict[str, Any]:
        """Return the function's keywords for `flags`, the names and values in `arguments` of no option.

        By default, any such flag is an error.
        """
        if flags:
            flag = f"--{flags[0][0]}"
            raise PyoptError(f"unknown option '{flag}'{format_suggestion(flag, list(self.options_by_flag))}")
        return {}

    def _format_help(self, program_name: str) -> str:
        command = click.Command(
            self.name,
            params=[option.create_click_option() for option in (*self._options, *_COMMON_OPTIONS)],
            help=self._function.__doc__,
            options_metavar="[OPTIONS] [FILE]",
            add_help_option=False,
        )
        return click.Context(command, info_name=program_name).get_help()


def expand_response_files(arguments: Iterable[str], open_paths: tuple[str, ...] = ()) -> Iterator[str]:
    """Yield `arguments`, with each `@file` replaced by its contents. `open_paths` are being expanded."""
    for argument in arguments:
        # As in LLVM, an argument that names no file stays, since it may be a symbol name.
        if not argument.startswith("@") or not os.path.exists(path := argument[1:]):
            yield argument
            continue
        if (real_path := os.path.realpath(path)) in open_paths:
            raise PyoptError(f"the response file {path!r} includes itself")
        try:
            with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
                file_arguments = shlex.split(file.read())
        except ValueError as error:
            raise PyoptError(f"cannot split the response file {path!r}: {str(error).lower()}") from None
        yield from expand_response_files(file_arguments, (*open_paths, real_path))


def _replace_closed_streams() -> None:
    """Python sets a closed standard stream to `None`. Make input and output fail with EBADF when used."""
    for name, flags, mode in (
        ("stdin", os.O_WRONLY, "r"),
        ("stdout", os.O_RDONLY, "w"),
        ("stderr", os.O_WRONLY, "w"),
    ):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.open(os.devnull, flags), mode, encoding="utf-8"))  # noqa: SIM115


def _print_error(message: str) -> None:
    try:
        print(message, file=sys.stderr, flush=True)
    except OSError:
        with suppress(OSError):
            sys.stderr.close()


def _report_os_error(error: OSError) -> None:
    """Print `error`. Files are reported where they are opened, so one without a path is from a stream."""
    if error.filename is not None:
        _print_error(f"error: cannot access {error.filename!r}: {error.strerror}")
        return
    if not isinstance(error, BrokenPipeError):
        _print_error(f"error: cannot write to standard output: {error.strerror or error}")
    # Closing discards the buffer, which Python would otherwise try to flush again at exit.
    with suppress(OSError):
        sys.stdout.close()
