"""Atomic read-modify-write ops."""

from pyopt.dialects.atomic_kinds import REDUCTION_KIND, can_reduce
from pyopt.dialects.shaped import check_index_count
from pyopt.ir import Body, Op, Operand, Operands, Property, Result, get_element_type_or_self, index
from pyopt.ir.constraints import FLOAT, INTEGER, RANKED_MEMREF
from pyopt.ir.traits import PURE, TERMINATOR
lazy from pyopt.ir.effects import is_memory_effect_free

_SCALAR_MEMREF = RANKED_MEMREF.with_element_constraint(INTEGER | FLOAT)


class AtomicRMWOp(Op, name="memref.atomic_rmw"):
    """Atomically combine an element of `memref` with `value` by `kind`, and return the previous element."""

    kind = Property(REDUCTION_KIND)
    value = Operand(like="memref", via=get_element_type_or_self)
    memref = Operand(_SCALAR_MEMREF, access=("read", "write"))
    indices = Operands(index)
    result = Result(like="memref", via=get_element_type_or_self)
    format = (
        "$kind $value `,` $memref `[` $indices `]` attr-dict"
        " `:` `(` type($value) `,` type($memref) `)` `->` type($result)"
    )

    def finalize_parsed_op(self) -> None:
        # The custom form names its kind, so it must not be renumbered as that of an older release.
        self.source_version_class = None

    def verify(self) -> None:
        check_index_count(self, self.indices, self.memref)
        if not can_reduce(self.kind, self.value.type):
            raise self.error(
                f"expected a type of 'value' that the kind '{self.kind}' supports, but got {self.value.type}"
            )


class GenericAtomicRMWOp(Op, name="memref.generic_atomic_rmw"):
    """Atomically replace an element of `memref` by the value that `body` computes from it."""

    memref = Operand(_SCALAR_MEMREF, access=("read", "write"))
    indices = Operands(index)
    result = Result(like="memref", via=get_element_type_or_self)
    body = Body()
    format = "$memref `[` $indices `]` `:` type($memref) $body attr-dict"

    def verify_regions(self) -> None:
        block = self.body.entry
        check_index_count(self, self.indices, self.memref)
        self.expect_types([value.type for value in block.arguments], self.result_types, "block argument")
        self.expect_terminator(block, AtomicYieldOp)
        for op in block.ops:
            if not is_memory_effect_free(op):
                raise op.error(
                    "expected no side effects in the body of 'memref.generic_atomic_rmw'"
                    f", but got '{op.name}'"
                )


class AtomicYieldOp(Op, name="memref.atomic_yield"):
    """Yield the `value` that `memref.generic_atomic_rmw` stores."""

    traits = PURE | TERMINATOR
    allowed_parents = ("memref.generic_atomic_rmw",)
    value = Operand()
    format = "$value attr-dict `:` type($value)"

    def verify(self) -> None:
        assert self.parent is not None
        self.expect_types([self.value.type], self.parent.result_types, "yielded value")
