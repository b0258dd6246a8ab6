"""MLIR's string literals. Bytes that are not UTF-8 are kept as surrogate escapes."""

import re

_UNSAFE_BYTE = re.compile(rb"[^ !#-\[\]-~]")
_BARE_NAME = re.compile(r"[A-Za-z_][\w$.]*", re.ASCII)


def _escape_byte(match: re.Match[bytes]) -> bytes:
    return b"\\\\" if match[0] == b"\\" else b"\\%02X" % match[0][0]


def quote_string(text: str) -> str:
    return f'"{_UNSAFE_BYTE.sub(_escape_byte, text.encode("utf-8", "surrogateescape")).decode()}"'


def quote_unless_bare(name: str) -> str:
    """Return the dictionary key or symbol `name`, quoted unless it is a bare identifier."""
    return name if _BARE_NAME.fullmatch(name) else quote_string(name)


def _unescape_byte(match: re.Match[bytes]) -> bytes:
    escape_code = match[1]
    return (
        bytes.fromhex(escape_code.decode())
        if len(escape_code) == 2
        else {b"n": b"\n", b"t": b"\t"}.get(escape_code, escape_code)
    )


def unquote_string(literal: str) -> str:
    body = literal[1:-1]
    if "\\" not in body:
        return body
    raw_bytes = re.sub(rb"\\([0-9a-fA-F]{2}|.)", _unescape_byte, body.encode("utf-8", "surrogateescape"))
    return raw_bytes.decode("utf-8", "surrogateescape")
