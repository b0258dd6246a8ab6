"""Read-only paths, full disks and closed streams cause an error and preserve the existing output."""

import errno
import os
import subprocess
import sysconfig
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.tools import TIMEOUT_SECONDS

from pyopt import PyoptError
from pyopt.files import write_output

TEXT = "func.func @main(%a: i32) -> i32 { return %a : i32 }"
NOBODY = 65534


@pytest.fixture
def output_path():
    """Yield an existing file whose directory, unlike `tmp_path`, is accessible to an unprivileged user."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        (path := Path(directory, "out.mlir")).write_text("old contents")
        path.chmod(0o666)
        yield path


@contextmanager
def drop_privileges():
    """Switch to an unprivileged user if running as root, which bypasses file permissions."""
    if os.geteuid():
        yield
        return
    os.setresuid(NOBODY, NOBODY, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)


def run_shell(command, directory=None):
    search_path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    return subprocess.run(
        command,
        shell=True,
        input=TEXT,
        capture_output=True,
        text=True,
        cwd=directory,
        env=os.environ | {"PATH": search_path},
        timeout=TIMEOUT_SECONDS,
    )


def test_read_only_file_is_rejected(output_path):
    output_path.chmod(0o444)
    with drop_privileges(), pytest.raises(PyoptError, match="Permission denied"):
        write_output(str(output_path), [b"new"])
    assert output_path.read_text() == "old contents"


@pytest.mark.parametrize("directory_mode", [0o555, 0o777, 0o1777])
def test_writable_file_is_written_and_keeps_its_owner_and_mode(output_path, directory_mode):
    output_path.parent.chmod(directory_mode)
    with drop_privileges():
        write_output(str(output_path), [b"n", b"ew"])
    assert [path.read_text() for path in output_path.parent.iterdir()] == ["new"]
    assert (output_path.stat().st_uid, output_path.stat().st_mode & 0o777) == (os.getuid(), 0o666)


def test_new_file_in_read_only_directory_is_rejected(output_path):
    output_path.parent.chmod(0o555)
    with drop_privileges(), pytest.raises(PyoptError, match="Permission denied"):
        write_output(str(output_path.with_name("new.mlir")), [b"new"])


def test_hard_links_are_preserved(output_path):
    (link_path := output_path.with_name("link")).hardlink_to(output_path)
    write_output(str(output_path), [b"new"])
    assert link_path.read_text() == "new"


def test_full_disk_preserves_file_written_in_place(output_path, monkeypatch):
    def fail_to_allocate(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "posix_fallocate", fail_to_allocate, raising=False)
    output_path.parent.chmod(0o555)
    with drop_privileges(), pytest.raises(PyoptError, match="No space left"):
        write_output(str(output_path), [b"longer new contents"])
    assert output_path.read_text() == "old contents"


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("pyopt >/dev/full", "cannot write to standard output: No space left on device"),
        ("pyopt --show-dialects >/dev/full", "cannot write to standard output: No space left on device"),
        ("pyopt-run >/dev/full", "cannot write to standard output: No space left on device"),
        ("pyopt -o /dev/full", "cannot write '/dev/full': No space left on device"),
        ("pyopt >&-", "cannot write to standard output: Bad file descriptor"),
        ("pyopt --version >&-", "cannot write to standard output: Bad file descriptor"),
        ("pyopt-run >&-", "cannot write to standard output: Bad file descriptor"),
        ("pyopt <&-", "cannot read '-': Bad file descriptor"),
    ],
)
def test_failing_stream_is_error(command, expected):
    process = run_shell(command)
    assert (process.returncode, process.stderr) == (1, f"error: {expected}\n")


def test_unused_closed_stream_is_ignored(tmp_path):
    assert run_shell("pyopt -o out.mlir >&- 2>&-", tmp_path).returncode == 0
    assert "@main" in (tmp_path / "out.mlir").read_text()


def test_dev_stdout_appends_to_redirected_file(tmp_path):
    run_shell("(echo first; pyopt -o /dev/stdout; echo last) > log", tmp_path)
    log_tokens = (tmp_path / "log").read_text().split()
    assert (log_tokens[:2], log_tokens[-1]) == (["first", "module"], "last")
