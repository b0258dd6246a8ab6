"""LLVM's atomic read-modify-write instructions and fences."""

from pyopt.dialects.llvm.memory import ORDERING, POINTER, SYNCSCOPE_FORMAT, MemoryAccess
from pyopt.dialects.llvm.types import StructType
from pyopt.ir import Flag, Op, Operand, OptionalProperty, Property, Result, i1
from pyopt.ir.properties import STRING, make_integer_enum_codec


def _check_is_atomic(op: Op, *orderings: str) -> None:
    for ordering in orderings:
        if ordering in ("not_atomic", "unordered"):
            raise op.error(f"expected an ordering of at least 'monotonic', but got '{ordering}'")


class AtomicRMWOp(MemoryAccess, name="llvm.atomicrmw"):
    """Atomically combine the value at `address` with `value` by `bin_op`, and return the previous value."""

    bin_op = Property(
        make_integer_enum_codec(
            "xchg add sub _and nand _or _xor max min umax umin fadd fsub fmax fmin uinc_wrap udec_wrap"
            " usub_cond usub_sat fmaximum fminimum"
        )
    )
    address = Operand(POINTER)
    value = Operand()
    ordering = Property(ORDERING)
    result = Result(like="value")
    format = (
        f"(`volatile` $is_volatile^)? $bin_op $address `,` $value {SYNCSCOPE_FORMAT} $ordering attr-dict"
        " `:` type($address) `,` type($value)"
    )

    def verify(self) -> None:
        _check_is_atomic(self, self.ordering)


class AtomicCmpXchgOp(MemoryAccess, name="llvm.cmpxchg"):
    """Atomically store `value` if `address` holds `expected`; return the old value and a success flag."""

    address = Operand(POINTER)
    expected = Operand(like="value")
    value = Operand()
    ordering = Property(ORDERING, key="success_ordering")
    failure_ordering = Property(ORDERING)
    weak = Flag()
    result = Result(like="value", via=lambda value_type: StructType([value_type, i1]))
    format = (
        f"(`weak` $weak^)? (`volatile` $is_volatile^)? $address `,` $expected `,` $value {SYNCSCOPE_FORMAT}"
        " $ordering $failure_ordering attr-dict `:` type($address) `,` type($value)"
    )

    def verify(self) -> None:
        _check_is_atomic(self, self.ordering, self.failure_ordering)


class FenceOp(Op, name="llvm.fence"):
    """Order the memory accesses before and after it."""

    ordering = Property(ORDERING)
    syncscope = OptionalProperty(STRING)
    format = f"{SYNCSCOPE_FORMAT} $ordering attr-dict"

    def verify(self) -> None:
        _check_is_atomic(self, self.ordering)
