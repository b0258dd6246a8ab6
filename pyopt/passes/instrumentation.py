"""Pass instrumentation: IR dumps, IR diffs and timing. By default, all write to standard error."""

import difflib
import os
import sys
import time
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
lazy from urllib.parse import quote
lazy from zlib import crc32

from pyopt.files import encode_chunks, write_output
from pyopt.ir import Op, PyoptError, SymbolRefAttr

OpFormatter = Callable[[Op], str]
_MAX_FILE_NAME_LENGTH = 200
_ANSI_COLORS = {"+": "32", "-": "31", "@": "36"}


class AllPassNames(Container[str]):
    """A container that contains every pass name."""

    def __contains__(self, name: object) -> bool:
        return True


def _format_dump(title: str, text: str) -> str:
    return f"// -----// {title} //----- //\n{text}\n"


def print_dump(title: str, text: str) -> None:
    sys.stderr.write(_format_dump(title, text))


class DumpFileTree:
    """Writes each dump to its own file, under `root_directory`, with one directory for each ancestor op."""

    def __init__(self, root_directory: str) -> None:
        self._root_directory = root_directory
        self._counters: dict[Op, int] = {}

    def write_dump(self, pass_name: str, op: Op, text: str) -> None:
        self._counters[op] = self._counters.get(op, -1) + 1
        ops = [op, *op.iter_ancestors()][::-1]
        names = [f"{op.name.replace('.', '_')}_{_get_symbol_name(op) or 'no-symbol-name'}" for op in ops]
        directory = os.path.join(self._root_directory, *map(_sanitize_file_name, names))
        prefix = "".join([f"{self._counters.setdefault(op, 0)}_" for op in ops])
        os.makedirs(directory, exist_ok=True)
        write_output(
            os.path.join(directory, _sanitize_file_name(f"{prefix}{pass_name}.mlir")), encode_chunks([text])
        )


def _sanitize_file_name(name: str) -> str:
    """Return `name` as one path component. Names that differ stay different, since `%` is escaped too."""
    escaped_name = quote(name, safe="$", errors="surrogateescape")
    if len(escaped_name) <= _MAX_FILE_NAME_LENGTH:
        return escaped_name
    return f"{escaped_name[:_MAX_FILE_NAME_LENGTH]}_{crc32(escaped_name.encode()):08x}"


def _get_symbol_name(op: Op) -> str | None:
    return op.properties.get("sym_name")


class IRPrinter:
    """Prints the IR before the passes named in `before` and after those named in `after`.

    `module_scope` prints the top-level op instead of the op of the pass. With `file_tree`, dumps go to files.
    """

    def __init__(
        self,
        format_op: OpFormatter,
        before: Container[str],
        after: Container[str],
        *,
        only_on_change: bool,
        only_on_failure: bool,
        module_scope: bool = False,
        file_tree: DumpFileTree | None = None,
    ) -> None:
        self.format_op = format_op
        self.before = before
        self.after = after
        self.only_on_change = only_on_change
        self.only_on_failure = only_on_failure
        self.module_scope = module_scope
        self.file_tree = file_tree

    def _write_dump(self, title: str, pass_name: str, op: Op, text: str) -> None:
        if self.module_scope:
            symbol_name = _get_symbol_name(op)
            title += f" ('{op.name}' operation{f': {SymbolRefAttr(symbol_name)}' if symbol_name else ''})"
            text = self.format_op(op.get_root_op()) if op.parent else text
        if self.file_tree:
            self.file_tree.write_dump(pass_name, op, _format_dump(title, text))
        else:
            print_dump(title, text)

    @contextmanager
    def instrument(self, name: str, op: Op) -> Iterator[None]:
        text_before = self.format_op(op) if name in self.before or self.only_on_change else None
        if name in self.before:
            self._write_dump(f"IR Dump Before {name}", name, op, text_before or "")
        try:
            yield
        except PyoptError:
            if self.only_on_failure or name in self.after:
                self._write_dump(f"IR Dump After {name} Failed", name, op, self.format_op(op))
            raise
        if name in self.after and not self.only_on_failure:
            text_after = self.format_op(op)
            if not self.only_on_change or text_after != text_before:
                self._write_dump(f"IR Dump After {name}", name, op, text_after)


class IRDiffPrinter:
    """Prints a unified diff after each pass or transform op, without changes that nested ones printed."""

    def __init__(self, format_op: OpFormatter) -> None:
        self.format_op = format_op
        self._last_text: dict[Op, str] = {}
        self._use_color = sys.stderr.isatty() and not os.environ.get("NO_COLOR")

    @contextmanager
    def instrument(self, title: str, op: Op) -> Iterator[None]:
        self._last_text[op] = self.format_op(op)
        yield
        text_before, self._last_text[op] = self._last_text[op], self.format_op(op)
        lines = list(
            difflib.unified_diff(text_before.splitlines(), self._last_text[op].splitlines(), lineterm="")
        )
        if lines:
            print_dump(f"IR Diff After {title}", "\n".join(map(self._colorize_line, lines[2:])))

    def _colorize_line(self, line: str) -> str:
        color = _ANSI_COLORS.get(line[0]) if self._use_color else None
        return f"\x1b[{color}m{line}\x1b[0m" if color else line


class PassTimer:
    """Accumulates wall time per pass or phase name."""

    def __init__(self) -> None:
        self._start_time = time.perf_counter()
        self._seconds: dict[str, float] = {}

    @contextmanager
    def instrument(self, name: str, op: Op | None = None) -> Iterator[None]:
        start_time = time.perf_counter()
        try:
            yield
        finally:
            self._seconds[name] = self._seconds.get(name, 0.0) + time.perf_counter() - start_time

    def print_report(self) -> None:
        total_seconds = time.perf_counter() - self._start_time
        rows = [
            *self._seconds.items(),
            ("Rest", total_seconds - sum(self._seconds.values())),
            ("Total", total_seconds),
        ]
        lines = [f"  {seconds:8.4f} ({seconds / total_seconds:6.1%})  {name}" for name, seconds in rows]
        print(
            "\n".join(["Execution time report", "  ----Wall Time----  ----Name----", *lines]), file=sys.stderr
        )
