"""Counts the machine instructions of a Python script with cachegrind. Unlike a time, a count is repeatable.

python bench/counts.py PATH_COUNT PATH... SCRIPT ARGUMENT...

This runs `SCRIPT ARGUMENT... PATH` on the first path, which loads the modules and parse tables, and then on
each path in a forked process. It prints the ID of each fork, which names the output file of cachegrind.
"""

import os
import runpy
import sys
from contextlib import redirect_stdout
lazy import shutil
lazy import subprocess
lazy from pathlib import Path

lazy from processes import ENVIRONMENT, SCRATCH_DIRECTORY

# With `rep movsb`, which glibc uses only for long copies, each byte would count as an instruction.
_COUNTING_ENVIRONMENT = {
    "PYTHONHASHSEED": "0",
    "GLIBC_TUNABLES": f"glibc.cpu.x86_rep_movsb_threshold={2**40}:glibc.cpu.x86_rep_stosb_threshold={2**40}",
}


def count_instructions(command, paths):
    """Return the instructions of `command` on each input in `paths`, plus a constant for the warm-up."""
    program, *arguments = command
    script = [] if program == sys.executable else [shutil.which(program)]
    prefix = f"{SCRATCH_DIRECTORY}/cachegrind."
    cachegrind = ["valgrind", "--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={prefix}%p"]
    process_ids = subprocess.run(
        [*cachegrind, sys.executable, __file__, str(len(paths)), *paths, *script, *arguments],
        env=ENVIRONMENT | _COUNTING_ENVIRONMENT,
        capture_output=True,
        text=True,
        check=True,
    ).stdout.split()
    return [int(Path(prefix + pid).read_text().rpartition("summary:")[2]) for pid in process_ids]


def _run_script(command, path):
    """Run the script and arguments `command` on `path` in this process. Raise `SystemExit` if it fails."""
    sys.argv = [*command, path]
    with open(os.devnull, "w") as null_file, redirect_stdout(null_file):
        try:
            runpy.run_path(command[0], run_name="__main__")
        except SystemExit as exit_request:
            if exit_request.code:
                raise


def main(path_count, *arguments):
    paths, command = arguments[: int(path_count)], arguments[int(path_count) :]
    exit_immediately, os._exit = os._exit, sys.exit  # The scripts end with `os._exit`.
    _run_script(command, paths[0])
    for path in paths:
        if not os.fork():
            _run_script(command, path)
            print(os.getpid(), flush=True)
            exit_immediately(0)
        if os.wait()[1]:
            exit_immediately(1)
    exit_immediately(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
