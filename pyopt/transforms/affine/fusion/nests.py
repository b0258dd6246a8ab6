"""The summary of an `affine.for` nest that fusion works on."""

from collections.abc import Sequence
from functools import cached_property
from itertools import takewhile

from pyopt.analysis.affine_accesses import Access, collect_accesses
from pyopt.analysis.buffer_origins import get_view_source, is_buffer
from pyopt.dialects.affine import AffineForOp
from pyopt.ir import Op, Value

MAX_FUSED_ACCESSES = 64
"""Memory accesses in an affine loop nest that is fused. Past it, the nest stays as it is."""


class Nest:
    """The accesses of `op`, which is any op of the block that is being fused."""

    def __init__(self, op: Op) -> None:
        self.op = op
        self.accesses = collect_accesses(op)

    def get_accesses(self, memrefs: Sequence[Value | None], *, is_write: bool | None = None) -> list[Access]:
        """Return the accesses to `memrefs`: the writes or the reads, unless `is_write` is `None`."""
        return [
            access
            for access in self.accesses
            if access.memref in memrefs and is_write in (None, access.is_write)
        ]

    def get_memrefs(self, *, is_write: bool) -> list[Value]:
        """Return the memrefs that affine ops write if `is_write`, or else read."""
        memrefs = [
            access.memref for access in self.accesses if access.is_affine and access.is_write == is_write
        ]
        return [memref for memref in dict.fromkeys(memrefs) if memref]

    @cached_property
    def is_fusable(self) -> bool:
        """Whether `op` is a nest of only `affine.for` that has no results and defines only views."""
        return (
            isinstance(self.op, AffineForOp)
            and not self.op.results
            and len(self.accesses) <= MAX_FUSED_ACCESSES
            and all(
                (isinstance(op, AffineForOp) or not op.regions)
                # The alias analysis does not know the clones of other memrefs.
                and all(
                    get_view_source(result) or _is_private(result)
                    for result in op.results
                    if is_buffer(result)
                )
                for op in self.op.walk_materialized()
            )
        )


def _is_private(memref: Value) -> bool:
    return (
        memref.op is not None
        and memref.op.name in ("memref.alloc", "memref.alloca")
        and all(user.dialect == "affine" and user.name != "affine.yield" for user in memref.users)
    )


def get_enclosing_loops(op: Op, root: Op) -> list[AffineForOp]:
    """Return the `affine.for` ops around `op` from `root` inwards."""
    ancestors = takewhile(lambda ancestor: ancestor is not root.parent, op.iter_ancestors())
    return [ancestor for ancestor in ancestors if isinstance(ancestor, AffineForOp)][::-1]


def get_common_loops(ops: Sequence[Op], root: Op) -> list[AffineForOp]:
    """Return the `affine.for` ops around all of `ops` from `root` inwards."""
    columns = zip(*[get_enclosing_loops(op, root) for op in ops])
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]
