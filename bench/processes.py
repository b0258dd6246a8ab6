"""Measures subprocesses. Runs are interleaved, so that machine load affects all commands equally."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

_TEMPORARY_DIRECTORY = tempfile.TemporaryDirectory(prefix="pyopt-bench-")
SCRATCH_DIRECTORY = _TEMPORARY_DIRECTORY.name
# Bytecode and parse tables are cached, as they are for an installed copy after its first run.
ENVIRONMENT = dict(
    os.environ,
    PYTHONPYCACHEPREFIX=f"{SCRATCH_DIRECTORY}/bytecode",
    PYOPT_CACHE_DIR=f"{SCRATCH_DIRECTORY}/tables",
)
ENVIRONMENT.pop("PYTHONDONTWRITEBYTECODE", None)


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int
    cpu_seconds: float


class Resources(NamedTuple):
    peak_bytes: int
    cpu_seconds: float


def write_file(name, content):
    """Write `content`, text or bytes, to the file `name` in the scratch directory, and return its path."""
    path = os.path.join(SCRATCH_DIRECTORY, name)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb" if isinstance(content, bytes) else "w") as file:
        file.write(content)
    return path


def run_once(command, **environment_overrides):
    """Run `command` and return its `Cost`, or None if it fails."""
    start_time = time.perf_counter()
    process = subprocess.Popen(
        command, env=ENVIRONMENT | environment_overrides, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, wait_status, resource_usage = os.wait4(process.pid, 0)
    cost = Cost(
        time.perf_counter() - start_time,
        resource_usage.ru_maxrss * 1024,
        resource_usage.ru_utime + resource_usage.ru_stime,
    )
    return None if wait_status else cost


_LAUNCHER = """import os, sys
to_null = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=to_null), 0)
print(status, usage.ru_maxrss * 1024, usage.ru_utime + usage.ru_stime)"""


def measure_resources(command):
    """Run `command` and return its `Resources`, or None if it fails.

    A process inherits the peak RSS of its parent, so a launcher that is smaller than any command starts it.
    """
    launcher = [sys.executable, "-I", "-S", "-c", _LAUNCHER]
    process = subprocess.run([*launcher, *command], env=ENVIRONMENT, capture_output=True, check=True)
    wait_status, peak_bytes, cpu_seconds = process.stdout.split()
    return None if int(wait_status) else Resources(int(peak_bytes), float(cpu_seconds))


def measure_seconds(commands, rounds):
    """Return each command's wall times in `rounds` runs after a warm-up, or None if it fails."""
    successful_commands = [command for command in commands if run_once(command)]
    round_durations = [[run_once(command).seconds for command in successful_commands] for _ in range(rounds)]
    durations = zip(*round_durations)
    return [next(durations) if command in successful_commands else None for command in commands]


def measure_median_seconds(commands, rounds):
    """Like `measure_seconds`, but return the median of each command's times."""
    return [durations and statistics.median(durations) for durations in measure_seconds(commands, rounds)]
