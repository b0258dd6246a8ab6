"""Loads and stores with affine indices."""

from collections.abc import Sequence
from operator import attrgetter

from pyopt.dialects.affine import applied_maps  # noqa: F401 (the rules that the formats use)
from pyopt.dialects.memref.transfers import PREFETCH_FORMAT, PrefetchLike
from pyopt.dialects.shaped import check_same_element_type
from pyopt.ir import AffineMap, MemRefType, Op, Operand, Operands, Property, Result, Value, index
from pyopt.ir.constraints import RANKED_MEMREF, VECTOR
from pyopt.ir.properties import AFFINE_MAP
lazy from pyopt.dialects.affine.scopes import check_operand_count, get_affine_scope, is_valid_dim

_ACCESS = "$memref `` custom<affine_subscripts>($map, $indices) attr-dict `:` type($memref)"


class AffineLoadOp(Op, name="affine.load"):
    """Load the element of `memref` at the results of `map` applied to `indices`."""

    memref = Operand(RANKED_MEMREF, access="read")
    indices = Operands(index)
    map = Property(AFFINE_MAP)
    result = Result(like="memref", via=attrgetter("element_type"))
    format = _ACCESS

    def verify(self) -> None:
        check_subscripts(self, self.map, self.memref, self.indices)


class AffineStoreOp(Op, name="affine.store"):
    """Store a value into `memref` at the results of `map` applied to `indices`."""

    value = Operand(like="memref", via=attrgetter("element_type"))
    memref = Operand(RANKED_MEMREF, access="write")
    indices = Operands(index)
    map = Property(AFFINE_MAP)
    format = f"$value `,` {_ACCESS}"

    def verify(self) -> None:
        check_subscripts(self, self.map, self.memref, self.indices)


class AffineVectorLoadOp(Op, name="affine.vector_load"):
    """Load a vector from `memref`, starting at the results of `map` applied to `indices`."""

    memref = Operand(RANKED_MEMREF, access="read")
    indices = Operands(index)
    map = Property(AFFINE_MAP)
    result = Result(VECTOR)
    format = f"{_ACCESS} `,` type($result)"

    def verify(self) -> None:
        check_subscripts(self, self.map, self.memref, self.indices)
        check_same_element_type(self, self.memref.type, self.result.type)


class AffineVectorStoreOp(Op, name="affine.vector_store"):
    """Store a vector into `memref`, starting at the results of `map` applied to `indices`."""

    value = Operand(VECTOR)
    memref = Operand(RANKED_MEMREF, access="write")
    indices = Operands(index)
    map = Property(AFFINE_MAP)
    format = f"$value `,` {_ACCESS} `,` type($value)"

    def verify(self) -> None:
        check_subscripts(self, self.map, self.memref, self.indices)
        check_same_element_type(self, self.memref.type, self.value.type)


class AffinePrefetchOp(PrefetchLike, name="affine.prefetch"):
    """Hint that the element of `memref` at the results of `map` applied to `indices` will be accessed."""

    map = Property(AFFINE_MAP)
    format = f"$memref `` custom<affine_subscripts>($map, $indices) {PREFETCH_FORMAT}"

    def verify(self) -> None:
        check_subscripts(self, self.map, self.memref, self.indices)


AffineAccessOp = AffineLoadOp | AffineStoreOp | AffineVectorLoadOp | AffineVectorStoreOp | AffinePrefetchOp
"""The ops with the fields `memref`, `map` and `indices`."""


def check_subscripts(op: Op, affine_map: AffineMap, memref: Value, indices: Sequence[Value]) -> None:
    """Verify that `affine_map` applied to `indices` is an affine subscript of `memref` in `op`."""
    op.expect_count(affine_map.results, len(memref.type_as(MemRefType).shape), "subscript")
    check_operand_count(op, affine_map, indices)
    scope = get_affine_scope(op)
    if not all(is_valid_dim(value, scope) for value in indices):
        raise op.error("expected each index to be a valid affine dimension or symbol")
