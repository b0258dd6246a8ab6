"""A lit test format that runs `pyopt` and `filecheck` inside lit's workers. In `lit.cfg.py`:

    import pyopt.lit; pyopt.lit.configure_suite(config)

lit's own shell still reads each RUN line and does its pipes, redirections, `not`, `env` and `cd`. Only the
start of these two programs is replaced by a call, so every other command runs as usual.
"""

import contextlib
import functools
import gc
import io
import multiprocessing.pool
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from multiprocessing.reduction import ForkingPickler
from types import ModuleType
from typing import IO, Any

import lit.formats
import lit.run
import lit.TestRunner
lazy from filecheck.main import main as filecheck_main

from pyopt.cli.process import LIBRARY_MODULES, import_with_lazy_dependencies
lazy from pyopt.cli.opt import main as pyopt_main

EntryPoint = Callable[[list[str]], object]
_SCRIPTS_DIRECTORY = sysconfig.get_path("scripts")
_VARIABLES_READ_AT_START = ("PYTHON", "PYOPT", "FILECHECK", "LC_")
# A plug-in would stay loaded in the worker, and the paths would name the streams of the worker.
_ARGUMENTS_NEEDING_A_PROCESS = ("-plugin", "/dev/std", "/dev/fd/", "/proc/self/")
_GC_THRESHOLD = 300_000


@functools.cache
def _initialize_worker() -> None:
    """Apply the start-up optimizations of the `pyopt` script to this process."""
    # Each run leaves its IR as garbage, so the worker collects, but less often than by default.
    gc.freeze()
    gc.set_threshold(_GC_THRESHOLD)
    import_with_lazy_dependencies(*LIBRARY_MODULES)


def _run_pyopt(arguments: list[str]) -> object:
    return pyopt_main(arguments[1:], prog_name="pyopt")


def _run_filecheck(arguments: list[str]) -> object:
    import_with_lazy_dependencies("filecheck.main")  # It needs `importlib.metadata` only for `--version`.
    return filecheck_main(arguments)  # type: ignore[no-untyped-call, unused-ignore]


_PROGRAMS: dict[str, EntryPoint] = {"pyopt": _run_pyopt, "filecheck": _run_filecheck}


def _find_entry_point(
    executable: str, arguments: list[str], environment: Mapping[str, str]
) -> EntryPoint | None:
    """Return the entry point of `executable`, or `None` if this command needs a separate process."""
    directory, name = os.path.split(executable)
    if name not in _PROGRAMS or not (
        directory == _SCRIPTS_DIRECTORY or os.path.samefile(directory, _SCRIPTS_DIRECTORY)
    ):
        return None
    if any(marker in argument for argument in arguments for marker in _ARGUMENTS_NEEDING_A_PROCESS):
        return None
    variables = _select_startup_variables(tuple(environment))
    return _PROGRAMS[name] if all(os.environ.get(key) == environment[key] for key in variables) else None


@functools.cache
def _select_startup_variables(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if name.startswith(_VARIABLES_READ_AT_START)]


class _Pipe(io.TextIOWrapper):
    """An unbounded replacement for a pipe. It stays in memory until a reader needs its file descriptor."""

    def __init__(self) -> None:
        super().__init__(tempfile.SpooledTemporaryFile(), "utf-8", "backslashreplace", write_through=True)  # noqa: SIM115

    def rewind(self) -> None:
        """Switch from writing to reading."""
        self.reconfigure(errors="replace")
        self.seek(0)


@contextlib.contextmanager
def _redirect_process_state(directory: str, *files: IO[Any]) -> Iterator[None]:
    """Change to `directory`, and redirect standard input, output and error to `files`."""
    saved_streams = sys.stdin, sys.stdout, sys.stderr
    with contextlib.chdir(directory), contextlib.ExitStack() as exit_stack:
        sys.stdin, sys.stdout, sys.stderr = [
            file
            if isinstance(file, _Pipe)
            else exit_stack.enter_context(
                open(file.fileno(), mode, 1, encoding="utf-8", errors="backslashreplace", closefd=False)
            )
            for file, mode in zip(files, "rww")
        ]
        try:
            yield
        finally:
            sys.stdin, sys.stdout, sys.stderr = saved_streams


class _FinishedProcess:
    """The subset of `subprocess.Popen` that lit uses, for an in-process call that has returned."""

    def __init__(
        self, main: EntryPoint, arguments: list[str], cwd: str, stdin: Any, stdout: Any, stderr: Any
    ) -> None:
        self.stdin, self.stdout, self.stderr = [
            _Pipe() if stream == subprocess.PIPE else None for stream in (stdin, stdout, stderr)
        ]
        output = self.stdout or stdout
        error_output = output if stderr == subprocess.STDOUT else self.stderr or stderr
        with _redirect_process_state(cwd, self.stdin or stdin, output, error_output):
            self.returncode = _run_entry_point(main, arguments)
        for pipe in filter(None, (self.stdout, self.stderr)):
            pipe.rewind()

    def communicate(self) -> tuple[str | None, str | None]:
        return self.stdout.read() if self.stdout else None, self.stderr.read() if self.stderr else None

    def wait(self) -> int:
        return self.returncode


def _run_entry_point(entry_point: EntryPoint, arguments: list[str]) -> int:
    try:
        entry_point(arguments)
    except SystemExit as stop:
        if isinstance(stop.code, str):
            print(stop.code, file=sys.stderr)
            return 1
        return stop.code or 0
    except Exception:
        traceback.print_exc()
        return 1
    return 0


def _start_command(arguments: list[str], **options: Any) -> Any:
    """Like `subprocess.Popen`, but call the entry point of a program that can run in this process."""
    entry_point = _find_entry_point(options["executable"], arguments, options["env"])
    if entry_point is None:
        return subprocess.Popen(arguments, **options)
    return _FinishedProcess(
        entry_point, arguments, *[options[key] for key in ("cwd", "stdin", "stdout", "stderr")]
    )


_inherited_objects: dict[int, object] = {}
"""The suites and configurations that workers inherit by `fork`, by their `id` in lit's main process."""


def _get_inherited_object(object_id: int) -> object:
    return _inherited_objects[object_id]


def _reduce_inherited_object(value: object) -> Any:
    """Pickle `value` as a reference if it is in `_inherited_objects`, and otherwise as a copy."""
    return (
        (_get_inherited_object, (id(value),)) if id(value) in _inherited_objects else value.__reduce_ex__(2)
    )


class _WorkerPool(multiprocessing.pool.Pool):
    """A `multiprocessing.Pool` with less overhead, which matters for tests that take milliseconds."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        # A forked worker need not import lit again. It must inherit no plug-in and no lock of another thread.
        if sys.platform == "linux" and threading.active_count() == 1 and "pyopt.ir" not in sys.modules:
            settings["context"] = multiprocessing.get_context("fork")
            # lit pickles each test twice with its suite, which holds the last duration of every test.
            for value in _inherited_objects.values():
                ForkingPickler.register(type(value), _reduce_inherited_object)
            gc.freeze()
        else:
            _inherited_objects.clear()
        super().__init__(*arguments, **settings)

    def _get_sentinels(self) -> list[Any]:
        # The base class adds the result queue, so its supervisor thread spins while a result is unread.
        return [self._change_notifier._reader]  # type: ignore[attr-defined]


class _ModuleProxy:
    """A replacement for `module` in lit's code, with `overrides` for some of its attributes."""

    def __init__(self, module: ModuleType, **overrides: Any) -> None:
        self._module = module
        vars(self).update(overrides)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)


class InProcessTest(lit.formats.ShTest):  # type: ignore[misc]
    """`ShTest`, without the cost of starting Python twice for each RUN line."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        lit.run.multiprocessing = _ModuleProxy(multiprocessing, Pool=_WorkerPool)

    def getTestsForPath(self, suite: Any, path: Any, lit_config: Any, config: Any) -> Any:
        # A subclass may modify the configuration of a test, so its tests get copies.
        if type(self) is InProcessTest:
            _inherited_objects.update({id(suite): suite, id(config): config})
        return super().getTestsForPath(suite, path, lit_config, config)

    def execute(self, test: Any, lit_config: Any) -> Any:
        # A call cannot be killed, so timeouts need real processes.
        if any(getattr(config, "maxIndividualTestTime", 0) for config in (test.config, lit_config)):
            return super().execute(test, lit_config)
        _initialize_worker()
        lit.TestRunner.subprocess = _ModuleProxy(subprocess, Popen=_start_command)
        # lit's shell collects the standard error of a command within a pipeline in a temporary file.
        lit.TestRunner.tempfile = _ModuleProxy(tempfile, TemporaryFile=lambda mode: _Pipe())
        try:
            return super().execute(test, lit_config)
        finally:
            lit.TestRunner.subprocess, lit.TestRunner.tempfile = subprocess, tempfile


def configure_suite(config: Any) -> None:
    """Set up lit's `config` to run the `.mlir` files of its directory with `InProcessTest`.

    The commands of this Python environment come first on the `PATH`, even if it is not activated.
    `FileCheck` stands for `filecheck` unless LLVM's tool is installed.
    """
    search_path = os.pathsep.join([_SCRIPTS_DIRECTORY, os.environ.get("PATH", os.defpath)])
    config.environment["PATH"] = search_path
    config.suffixes = [".mlir"]
    config.excludes = ["Inputs"]
    config.test_format = InProcessTest()
    if config.name == "<unnamed>":
        config.name = "pyopt"
    if not shutil.which("FileCheck", path=search_path):
        config.substitutions.append((r"(?<![\w/.%-])FileCheck(?![\w/.-])", "filecheck"))
