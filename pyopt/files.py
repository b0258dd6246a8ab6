"""Atomic writing of output files."""

import errno
import os
import sys
from collections.abc import Buffer, Iterable, Iterator
from contextlib import suppress

from pyopt.ir import PyoptError

_CHUNK_SIZE = 1 << 16
_STANDARD_OUTPUT_PATHS = ("-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1")
_DESCRIPTOR_PATHS = ("/dev/stderr", "/dev/fd/", "/proc/self/fd/")


def encode_chunks(chunks: Iterable[str]) -> Iterator[bytes]:
    for chunk in chunks:
        for start_offset in range(0, len(chunk), _CHUNK_SIZE):
            yield chunk[start_offset : start_offset + _CHUNK_SIZE].encode("utf-8", "surrogateescape")


def write_output(path: str, data: Iterable[Buffer]) -> None:
    """Write `data` to `path`, or to standard output for `-`. A failure leaves a file unchanged."""
    if path in _STANDARD_OUTPUT_PATHS:
        sys.stdout.flush()
        sys.stdout.buffer.writelines(data)
        sys.stdout.buffer.flush()
        return
    try:
        if path.startswith(_DESCRIPTOR_PATHS):
            # Replacing the file behind a descriptor would disconnect it from the process that holds it.
            with open(path, "ab") as stream:
                stream.writelines(data)
        elif os.path.isfile(path):
            _update_file(os.path.realpath(path), data)
        elif os.path.exists(path) or path.endswith(os.sep):
            with open(path, "wb") as device:
                device.writelines(data)
        else:
            _replace_file(os.path.realpath(path), data)
    except OSError as error:
        raise PyoptError(f"cannot write {path!r}: {error.strerror}") from None


def _update_file(path: str, data: Iterable[Buffer]) -> None:
    """Write `data` to the existing file `path`, preserving its mode, owner and hard links."""
    # A rename ignores the permissions of the file that it replaces, so they are tested first.
    os.close(os.open(path, os.O_WRONLY))
    file_status = os.stat(path)
    if file_status.st_nlink == 1 and os.access(os.path.dirname(path), os.W_OK):
        _replace_file(path, data, file_status)
    else:
        _overwrite_file(path, b"".join(data))


def _replace_file(path: str, data: Iterable[Buffer], file_status: os.stat_result | None = None) -> None:
    """Write `data` to a temporary file and rename it to `path`. `file_status` describes the existing file."""
    temporary_path = os.path.join(os.path.dirname(path), f".pyopt-{os.urandom(6).hex()}.tmp")
    try:
        with open(temporary_path, "xb") as file:
            if file_status:
                os.chmod(temporary_path, file_status.st_mode)
            file.writelines(data)
        try:
            temporary_status = os.stat(temporary_path)
            if file_status and (temporary_status.st_uid, temporary_status.st_gid) != (
                file_status.st_uid,
                file_status.st_gid,
            ):
                os.chown(temporary_path, file_status.st_uid, file_status.st_gid)
            os.replace(temporary_path, path)
        except OSError:
            if file_status is None:
                raise
            # The file belongs to another user, or is a mount point.
            with open(temporary_path, "rb") as source:
                _overwrite_file(path, source.read())
    finally:
        with suppress(OSError):
            os.remove(temporary_path)


def _overwrite_file(path: str, contents: bytes) -> None:
    """Write `contents` into `path` in place. Space is reserved first, so a full disk leaves it unchanged."""
    with open(os.open(path, os.O_WRONLY), "wb") as file:
        old_size = os.fstat(file.fileno()).st_size
        if contents and hasattr(os, "posix_fallocate"):
            try:
                os.posix_fallocate(file.fileno(), 0, len(contents))
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                    file.truncate(old_size)
                    raise
        file.write(contents)
        file.truncate()
