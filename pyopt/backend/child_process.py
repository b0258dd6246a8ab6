"""Runs compiled code in a child process, so that a crash becomes an error."""

import codecs
import ctypes
import faulthandler
import io
import os
import pickle
import resource
import selectors
import signal
import sys
import traceback
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from typing import NoReturn, TextIO

from pyopt.ir import Location, PyoptError

_PR_SET_PDEATHSIG = 1
_UNBUFFERED = 2


class CrashError(Exception):
    """A child process has ended with `status`: an exit status, or a negated signal number."""

    def __init__(self, status: int) -> None:
        super().__init__(
            f"crashed with signal {-status} ({signal.strsignal(-status)})"
            if status < 0
            else f"exited with status {status}"
        )
        self.status, self.is_timeout = status, status == -signal.SIGPROF


def _fork() -> int:
    """Return the result of `os.fork`. The child is killed with its parent, and crashes silently."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        pid = os.fork()
    if pid == 0:
        faulthandler.disable()
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    return pid


def iterate_in_child_process[T](items: Iterator[T]) -> Generator[T]:
    """Yield copies of `items`, which a forked process computes. What it prints is dropped.

    Raise `CrashError` if it ends early, and `RuntimeError` if `items` raises an exception.
    """
    read_end, write_end = os.pipe()
    if (pid := _fork()) == 0:
        _send_items(items, write_end)
    try:
        os.close(write_end)
        with open(read_end, "rb") as pipe, suppress(EOFError, pickle.UnpicklingError):
            while True:
                item, traceback_text = pickle.load(pipe)
                if traceback_text:
                    raise RuntimeError(f"a child process failed:\n{traceback_text}")
                yield item
    except BaseException:
        os.kill(pid, signal.SIGKILL)
        raise
    finally:
        exit_code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    if exit_code:
        raise CrashError(exit_code)


def _send_items(items: Iterator[object], descriptor: int) -> NoReturn:
    exit_code = 1
    try:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        for target in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), target)
        with open(descriptor, "wb") as pipe:
            try:
                for item in items:
                    pickle.dump((item, None), pipe)
                    pipe.flush()
            except CrashError as error:
                # A nested child has crashed: end in the same way.
                if error.status < 0:
                    signal.raise_signal(-error.status)
                raise SystemExit from None
            except Exception:
                pickle.dump((None, traceback.format_exc()), pipe)
        exit_code = 0
    finally:
        os._exit(exit_code)


def limit_resources(cpu_seconds: float, added_bytes: int) -> None:
    """End this process after `cpu_seconds`. On Linux, let its address space grow by `added_bytes` only."""
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    if sys.platform == "linux" and resource.getrlimit(resource.RLIMIT_AS)[0] == resource.RLIM_INFINITY:
        with open("/proc/self/statm") as file:
            memory_limit = int(file.read().split()[0]) * resource.getpagesize() + added_bytes
        resource.setrlimit(resource.RLIMIT_AS, (memory_limit, memory_limit))


def run_in_child_process(
    action: Callable[[], None], subject: str, location: Location, *, is_mpi_rank: bool = False
) -> int:
    """Run `action` in a forked process that prints to this one's streams, and return its exit status.

    If a signal ends it, raise an error at `location` that says that `subject` crashed. With
    `is_mpi_rank`, it writes to the inherited file descriptors, so no output is lost on a kill, and it
    runs the C `atexit` handlers.
    """
    pipes = [] if is_mpi_rank else [os.pipe(), os.pipe()]
    if (pid := _fork()) == 0:
        _run_child(action, [write_end for _, write_end in pipes], is_mpi_rank)
    try:
        for _, write_end in pipes:
            os.close(write_end)
        _forward_output({pipe[0]: stream for pipe, stream in zip(pipes, (sys.stdout, sys.stderr))})
    except BaseException:
        os.kill(pid, signal.SIGKILL)
        raise
    finally:
        for read_end, _ in pipes:
            os.close(read_end)
        exit_code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    if exit_code < 0:
        raise PyoptError(f"{subject} {CrashError(exit_code)}", location)
    return exit_code


def _run_child(action: Callable[[], None], descriptors: list[int], is_mpi_rank: bool) -> NoReturn:
    exit_code, libc = 1, ctypes.CDLL(None)
    try:
        for target, descriptor in enumerate(descriptors, 1):
            os.dup2(descriptor, target)
        # Without buffers, the output of Python and of C stays in order and survives a crash.
        sys.stdout, sys.stderr = [
            io.TextIOWrapper(io.FileIO(target, "w", closefd=False), "utf-8", write_through=True)
            for target in (1, 2)
        ]
        if sys.platform == "linux":
            libc.setvbuf(ctypes.c_void_p.in_dll(libc, "stdout"), None, _UNBUFFERED, 0)
        action()
        exit_code = 0
    except PyoptError as error:
        print(error, file=sys.stderr)
    except MemoryError:
        print("error: out of memory", file=sys.stderr)
    except Exception:
        traceback.print_exc()
    finally:
        libc.fflush(None)
        if is_mpi_rank:
            # MPICH sends PMI `finalize` from a C `atexit` handler. Without it, mpiexec kills all ranks.
            libc.exit(exit_code)
        os._exit(exit_code)


def _forward_output(streams: dict[int, TextIO]) -> None:
    """Copy from each file descriptor in `streams` to its stream, until all are at their end."""
    with selectors.DefaultSelector() as selector:
        for descriptor in streams:
            selector.register(
                descriptor, selectors.EVENT_READ, codecs.getincrementaldecoder("utf-8")("replace")
            )
        while selector.get_map():
            for key, _ in selector.select():
                data = os.read(key.fd, 1 << 16)
                streams[key.fd].write(key.data.decode(data, final=not data))
                streams[key.fd].flush()
                if not data:
                    selector.unregister(key.fd)
