"""The memory accesses of loop nests, and which of them may touch the same allocation."""

from collections.abc import Iterable
from functools import cached_property
from itertools import starmap
from typing import Any, NamedTuple

from pyopt.analysis.affine_compose import AffineValueMap
from pyopt.analysis.buffer_origins import BufferOrigins, get_view_source
from pyopt.dialects.memref import AllocOp, DistinctObjectsOp
from pyopt.ir import Op, Value, VectorType
from pyopt.ir.traits import ISOLATED, RECURSIVE_EFFECTS
lazy from pyopt.analysis.memory_accesses import get_op_accesses
lazy from pyopt.dialects.gpu.types import is_workgroup_memref

MAX_MEMREFS = 128
"""Distinct memrefs in an affine loop nest that are checked for aliasing. Past it, they may all alias."""

_LOADS = ("affine.load", "affine.vector_load")
_STORES = ("affine.store", "affine.vector_store")


class Access(NamedTuple):
    """A read or write of `memref` by `op`. A `memref` of `None` stands for all externally visible memory."""

    op: Op
    memref: Value | None
    is_write: bool

    @property
    def is_affine(self) -> bool:
        return self.op.name in _LOADS or self.op.name in _STORES

    @property
    def subscripts(self) -> AffineValueMap:
        """The map and operands of an affine access."""
        op: Any = self.op
        return op.map, list(op.indices)

    @property
    def value(self) -> Value:
        """The value that an affine access loads or stores."""
        return self.op.operands[0] if self.is_write else self.op.results[0]

    @property
    def extents(self) -> list[int | None]:
        """The number of elements that an affine access covers in each dimension; `None` if scalable."""
        assert self.memref is not None
        rank, value_type = len(self.subscripts[0].results), self.value.type
        if not isinstance(value_type, VectorType) or self.op.name in (_LOADS[0], _STORES[0]):
            return [1] * rank
        if value_type.is_scalable or len(value_type.shape) > rank:
            return [None] * rank
        return [*[1] * (rank - len(value_type.shape)), *value_type.shape]


def get_affine_access(op: Op) -> Access | None:
    """Return the access of `op` if it is an affine load or store, else `None`."""
    if op.name in _LOADS:
        return Access(op, op.operands[0], False)
    return Access(op, op.operands[1], True) if op.name in _STORES else None


def collect_accesses(root: Op) -> list[Access]:
    """Return the accesses of `root` and its nested ops in program order. A deallocation is a write."""
    accesses = []
    for op in root.walk_materialized():
        if access := get_affine_access(op):
            accesses.append(access)
        else:
            accesses += starmap(Access, get_op_accesses(op))
    return accesses


def has_transparent_regions(op: Op) -> bool:
    """Return whether the effects of `op` are those of its nested ops, which may use outer values."""
    return bool(op.traits & RECURSIVE_EFFECTS) and not op.traits & ISOLATED


def _find_distinct_object(memref: Value | None) -> Value | None:
    while memref is not None and not isinstance(memref.op, DistinctObjectsOp):
        memref = get_view_source(memref)
    return memref


class AliasAnalysis:
    """Alias queries for the accesses under `root`. Function arguments and globals may all overlap."""

    def __init__(self, root: Op) -> None:
        self.root, self.origins = root, BufferOrigins(root)

    @cached_property
    def _has_barrier(self) -> bool:
        return any(op.name == "gpu.barrier" for op in self.root.walk_materialized())

    def _may_be_shared_by_threads(self, memref: Value) -> bool:
        """Return whether a barrier, here or in a callee, may expose other threads' accesses of `memref`."""
        has_memory_space = getattr(memref.type, "memory_space", None) is not None
        return (has_memory_space and is_workgroup_memref(memref.type)) or self._has_barrier

    def may_alias(self, lhs: Value | None, rhs: Value | None) -> bool:
        """Return whether the `Access.memref` values `lhs` and `rhs` may share an element."""
        if lhs is None or rhs is None:
            memref = lhs or rhs
            return (
                memref is None
                or self.origins.is_externally_visible(memref)
                or self._may_be_shared_by_threads(memref)
            )
        if isinstance(lhs.op, AllocOp) and isinstance(rhs.op, AllocOp):
            return lhs is rhs
        lhs_object, rhs_object = _find_distinct_object(lhs), _find_distinct_object(rhs)
        if lhs_object and rhs_object and lhs_object is not rhs_object and lhs_object.op is rhs_object.op:
            return False
        return self.origins.may_alias(lhs, rhs)

    def may_conflict(self, first: Iterable[Access], second: Iterable[Access]) -> bool:
        """Return whether one of `first` and `second` may write a memref that the other accesses."""
        lhs_writes, rhs_writes = summarize_writes(first), summarize_writes(second)
        return len(lhs_writes) * len(rhs_writes) > MAX_MEMREFS**2 or any(
            (is_lhs_written or is_rhs_written) and self.may_alias(lhs, rhs)
            for lhs, is_lhs_written in lhs_writes.items()
            for rhs, is_rhs_written in rhs_writes.items()
        )


def summarize_writes(accesses: Iterable[Access]) -> dict[Value | None, bool]:
    """Return each memref of `accesses`, and whether one of them writes it."""
    is_written: dict[Value | None, bool] = {}
    for access in accesses:
        is_written[access.memref] = access.is_write or is_written.get(access.memref, False)
    return is_written
