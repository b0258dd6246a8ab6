"""Reading, parsing and verifying a module: the input, or a library that a pass loads."""

import sys

from pyopt.dialects.builtin import ModuleOp
from pyopt.ir import Location, ParseError, PyoptError, Source, verify
from pyopt.ir.gc_utils import disable_gc
from pyopt.syntax.parser import Parser
lazy from pyopt.bytecode.encoding import BytecodeSource
lazy from pyopt.bytecode.reader import BytecodeReader
lazy from pyopt.releases.conversion import upgrade_ops

_BYTECODE_MAGIC = b"ML\xefR"


def _is_binary(prefix: str) -> bool:
    """Return whether `prefix` looks binary. A few NULs are not enough: MLIR treats them as white space."""
    nul_count = prefix.count("\0")
    return nul_count > 0 and (
        3 * nul_count > len(prefix)
        or any("\x01" <= char <= "\x08" or "\udc80" <= char <= "\udcff" for char in prefix)
    )


def read_source(path: str) -> Source:
    """Return the contents of the file `path`, or of standard input for `-`."""
    is_stdin = path == "-"
    try:
        with open(sys.stdin.fileno() if is_stdin else path, "rb", closefd=not is_stdin) as file:
            data = file.read()
    except OSError as error:
        raise PyoptError(f"cannot read {path!r}: {error.strerror}") from None
    return decode_source(data, "<stdin>" if is_stdin else path)


def decode_source(data: bytes, name: str = "<bytes>") -> Source:
    """Return the source `name` for `data`, which is bytecode or UTF-8 text."""
    if data.startswith(_BYTECODE_MAGIC):
        return BytecodeSource(data, name)
    text = data.decode("utf-8-sig", "surrogateescape")
    source = Source(text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text, name)
    if _is_binary(source.text[:4096]):
        raise ParseError(
            "expected MLIR text, but got a binary file or text that is not UTF-8", Location(source)
        )
    return source


def parse(text: str | bytes | Source, allow_unregistered: bool = False) -> ModuleOp:
    """Parse and verify `text`, assembly or bytecode of any supported release, and return its module."""
    with disable_gc():
        source = (
            Source(text)
            if isinstance(text, str)
            else decode_source(text)
            if isinstance(text, bytes)
            else text
        )
        reader = (
            BytecodeReader(source, allow_unregistered=allow_unregistered)
            if source.is_bytecode and isinstance(source, BytecodeSource)
            else Parser(source, allow_unregistered=allow_unregistered)
        )
        module = reader.parse_file()
        assert isinstance(module, ModuleOp)
        module.is_implicit = reader.top_block.region is not None
        if reader.legacy_ops:
            module.suggested_release = upgrade_ops(reader.legacy_ops)
        verify(module)
        return module
