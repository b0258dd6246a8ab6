"""Writing a module as the text or the bytecode of a release."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pyopt.dialects.builtin import ModuleOp
from pyopt.ir import Op, PyoptError
from pyopt.ir.gc_utils import disable_gc
from pyopt.syntax.printer import Printer
lazy from pyopt.bytecode.encoding import Chunk
lazy from pyopt.bytecode.writer import BytecodeWriter
lazy from pyopt.releases import DowngradeError
lazy from pyopt.releases.conversion import downgrade_module
lazy from pyopt.syntax.debug_printer import DebugOptions, DebugPrinter

_FIRST_BYTECODE_RELEASE = 16


def create_printer(debug_options: DebugOptions | None = None, **options: Any) -> Printer:
    """Return a `Printer` with `options`, or a `DebugPrinter` if there are `debug_options`."""
    return Printer(**options) if debug_options is None else DebugPrinter(debug_options, **options)


def get_top_level_op(module: Op) -> Op:
    """Return the only op in the implicit `module`, or raise `PyoptError`."""
    ops = module.get_child_ops()
    if len(ops) != 1:
        location = ops[1].location if ops else module.location
        raise PyoptError(
            f"expected one top-level op without an implicit module, but got {len(ops)}", location
        )
    return ops[0]


def iter_text_chunks(
    module: ModuleOp,
    release: int | None = None,
    *,
    in_place: bool = False,
    unwrap: bool = False,
    **options: Any,
) -> Iterator[str]:
    """Return the text of `module` in chunks. Iteration cannot fail. `options` are for `create_printer`.

    `in_place` avoids the copy that downgrading to `release` needs, and leaves `module` unusable. `unwrap`
    writes the only op in `module` instead of `module`.
    """
    with disable_gc():
        root = _prepare_root(module, release, in_place, unwrap)
        return create_printer(release=release or module.suggested_release or 22, **options).format_file(root)


def encode_bytecode(
    module: ModuleOp,
    release: int | None = None,
    *,
    in_place: bool = False,
    unwrap: bool = False,
    **options: Any,
) -> list[Chunk]:
    """Like `iter_text_chunks`, but return bytecode chunks of `module`. `options` go to `BytecodeWriter`."""
    with disable_gc():
        if module.suggested_release and not release:
            # Bytecode cannot mix releases: use that of the source if it has all the ops, or else 22.
            with suppress(DowngradeError):
                source_release = max(module.suggested_release, _FIRST_BYTECODE_RELEASE)
                return encode_bytecode(module, source_release, unwrap=unwrap, **options)
            release = 22
        writer = BytecodeWriter(release=release or 22, **options)
        return writer.encode_file(_prepare_root(module, release, in_place, unwrap))


def _prepare_root(module: ModuleOp, release: int | None, in_place: bool, unwrap: bool) -> Op:
    root: Op = module
    if release or module.suggested_release:
        root = downgrade_module(module, release, module.suggested_release, in_place=in_place)
    return get_top_level_op(root) if unwrap else root
