"""End-to-end tests of the installed `pyopt` command, run as a subprocess."""

import os
import signal
import subprocess
import sys
import sysconfig
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
from support.tools import TIMEOUT_SECONDS

PYOPT = Path(sysconfig.get_path("scripts"), "pyopt")
TEXT = """func.func @f(%a: i32) -> i32 attributes {note = "größe"} {
  %b = arith.addi %a, %a : i32
  return %b : i32
}
"""


def run_pyopt(*arguments, text=TEXT, **environment):
    data = text.encode() if isinstance(text, str) else text
    process = subprocess.run(
        [PYOPT, *arguments],
        input=data,
        capture_output=True,
        env=os.environ | environment,
        timeout=TIMEOUT_SECONDS,
    )
    return process.returncode, process.stdout.decode(), process.stderr.decode()


def test_bom_crlf_and_tabs_do_not_change_output():
    text_with_bom = "\ufeff// Größe ✓\n" + TEXT.replace("  ", "\t").rstrip()
    expected = run_pyopt()
    assert expected[0] == 0
    assert run_pyopt(text=text_with_bom.replace("\n", "\r\n"), LC_ALL="C") == expected


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\x7fELF\x02\x00", "binary file"),
        (TEXT.encode("utf-16"), "not UTF-8"),
    ],
)
def test_non_text_input_error_names_format(data, cause):
    exit_status, _, stderr = run_pyopt(text=data)
    assert exit_status == 1
    assert stderr.startswith("<stdin>:1:1: error:") and cause in stderr


def test_output_file_is_replaced_only_after_success(tmp_path):
    path = tmp_path / "both.mlir"
    path.write_text(invalid_text := TEXT.replace("addi", "addf"))
    exit_status, _, stderr = run_pyopt(path, "-o", path)
    assert (exit_status, path.read_text()) == (1, invalid_text)
    assert stderr.startswith(f"{path}:2:8: error:") and "arith.addf %a, %a" in stderr
    path.write_text(TEXT)
    assert run_pyopt(path, "-o", path) == (0, "", "")
    assert path.read_text().startswith("module {")
    assert os.listdir(tmp_path) == ["both.mlir"]


def test_broken_pipe_exits_without_message():
    read_end, write_end = os.pipe()
    os.close(read_end)
    with open(write_end, "wb") as pipe:
        process = subprocess.run(
            [PYOPT], input=TEXT.encode(), stdout=pipe, stderr=subprocess.PIPE, timeout=TIMEOUT_SECONDS
        )
    assert (process.returncode, process.stderr) == (1, b"")


def open_when_read(fifo_path):
    """Return the write end of `fifo_path` once a process reads it."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with suppress(OSError):
            return open(os.open(fifo_path, os.O_WRONLY | os.O_NONBLOCK), "wb")
        time.sleep(0.01)
    raise TimeoutError(f"no process opened {fifo_path}")


def test_sigint_exits_without_message_and_preserves_output(tmp_path):
    os.mkfifo(source := tmp_path / "pipe")
    (target := tmp_path / "out.mlir").write_text("kept")
    process = subprocess.Popen(
        [PYOPT, source, "-o", target],
        stderr=subprocess.PIPE,
        # A shell starts background jobs with SIGINT ignored, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        with open_when_read(source):
            process.send_signal(signal.SIGINT)
        _, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
    finally:
        process.kill()
    assert (process.returncode, stderr.strip(), target.read_text()) == (130, b"", "kept")


def test_installed_plugin_is_loaded_by_its_entry_point(tmp_path):
    (tmp_path / "demo-1.dist-info").mkdir()
    (tmp_path / "demo-1.dist-info/METADATA").write_text("Name: demo\nVersion: 1\n")
    (tmp_path / "demo-1.dist-info/entry_points.txt").write_text(
        "[pyopt.plugins]\na = plugin_pass\nb = plugin_dialect\n"
    )
    path = os.pathsep.join([str(tmp_path), str(Path(__file__).parents[2] / "examples")])
    assert run_pyopt("--multiply-to-shift", PYTHONPATH=path)[0] == 0
    assert (
        "demo.clip %arg0"
        in run_pyopt(
            text=TEXT.replace("arith.addi %a, %a : i32", "demo.clip %a from 0 to 1"), PYTHONPATH=path
        )[1]
    )


def test_plugin_in_zip_archive_is_loaded_by_its_entry_point(tmp_path):
    with zipfile.ZipFile(tmp_path / "demo.zip", "w") as archive:
        archive.writestr("demo-1.dist-info/METADATA", "Name: demo\nVersion: 1\n")
        archive.writestr("demo-1.dist-info/entry_points.txt", "[pyopt.plugins]\na = plugin_pass\n")
        archive.write(Path(__file__).parents[2] / "examples/plugin_pass.py", "plugin_pass.py")
    assert run_pyopt("--multiply-to-shift", PYTHONPATH=str(tmp_path / "demo.zip"))[0] == 0


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("-o", "expected a value after -o, but got none"),
        ("--emit-release=3", "invalid value for --emit-release: '3' is not one of '16', '19', '22'"),
        ("--emit-bytecode-version=x", "--emit-bytecode-version: expected an integer, but got 'x'"),
        ("--emit-bytecode-version=-2", "--emit-bytecode-version: expected at least 0, but got -2"),
    ],
)
def test_invalid_option_value_is_reported(argument, message):
    exit_code, stdout, stderr = run_pyopt(argument)
    assert (exit_code, stdout) == (1, "") and message in stderr


def test_plugin_import_failure_is_reported(tmp_path):
    (plugin := tmp_path / "broken.py").write_text("x = 1\ny = x / 0\n")
    assert run_pyopt(f"--load-pass-plugin={plugin}") == (
        1,
        "",
        f"error: cannot load the plug-in {str(plugin)!r} at line 2: ZeroDivisionError: division by zero\n",
    )


@pytest.mark.parametrize(
    ("environment", "is_coloured"), [({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False)]
)
def test_diffs_are_coloured_on_terminal(environment, is_coloured):
    master_fd, slave_fd = os.openpty()
    text = TEXT.replace("return %b", "return %a").encode()
    command = [PYOPT, "--cse", "--print-ir-diff"]
    subprocess.run(
        command,
        input=text,
        stdout=subprocess.DEVNULL,
        stderr=slave_fd,
        env=os.environ | environment,
        timeout=TIMEOUT_SECONDS,
    )
    os.close(slave_fd)
    output = os.read(master_fd, 10_000)
    os.close(master_fd)
    assert b"arith.addi" in output
    assert (b"\x1b[31m-" in output) == is_coloured


def test_package_runs_as_module():
    command = [sys.executable, "-m", "pyopt", "--cse"]
    process = subprocess.run(command, input=TEXT.encode(), capture_output=True, timeout=TIMEOUT_SECONDS)
    assert process.returncode == 0 and b"arith.addi %arg0, %arg0" in process.stdout
