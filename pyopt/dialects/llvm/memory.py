"""LLVM's ops on memory and on aggregates."""

from collections.abc import Sequence

from pyopt.dialects.llvm.types import PointerType, get_member_type
from pyopt.ir import (
    Flag,
    IndexList,
    IntOrValue,
    Op,
    Operand,
    OptionalProperty,
    Property,
    Result,
    Type,
    Value,
    i8,
)
from pyopt.ir.constraints import ANY, INTEGER, VECTOR, make_class_constraint
from pyopt.ir.core import Effect
from pyopt.ir.properties import (
    BOOL,
    DENSE_I32_ARRAY,
    DENSE_I64_ARRAY,
    I32,
    I64,
    STRING,
    TYPE,
    PropertyCodec,
    make_integer_enum_codec,
)
from pyopt.ir.traits import PURE
from pyopt.syntax import Printer, builds, prints

POINTER = make_class_constraint("a pointer", PointerType)
_DYNAMIC_INDEX = -(2**31)
_GEP_INDICES: PropertyCodec[tuple[int | None, ...]] = PropertyCodec(
    DENSE_I32_ARRAY.description,
    lambda attribute: (
        (raw := DENSE_I32_ARRAY.decode(attribute))
        and tuple([None if value == _DYNAMIC_INDEX else value for value in raw])
    ),
    lambda indices: DENSE_I32_ARRAY.encode(
        tuple([_DYNAMIC_INDEX if value is None else value for value in indices])
    ),
)
_GEP_FLAGS = {"inbounds": 3, "nusw": 2, "nuw": 4}


@builds("llvm_gep_flags")
def _build_gep_flags(*keywords: str) -> int:
    return sum({bit for keyword in keywords for bit in (1, 2, 4) if _GEP_FLAGS.get(keyword, 0) & bit})


@prints("llvm_gep_flags")
def _print_gep_flags(printer: Printer, bits: int) -> str:
    keywords = [keyword for keyword, mask in _GEP_FLAGS.items() if bits & mask == mask]
    return "|".join([keyword for keyword in keywords if keyword != "nusw" or "inbounds" not in keywords])


class GEPOp(Op, name="llvm.getelementptr"):
    """Compute the address of the element at `indices` from `base`, which points to `elem_type`."""

    traits = PURE
    base = Operand(POINTER)
    indices = IndexList("static_indices", ANY)
    static_indices = Property(_GEP_INDICES, key="rawConstantIndices")
    elem_type = Property(TYPE)
    no_wrap = Property(I32, default=0, key="noWrapFlags")
    result = Result()
    format = (
        "(custom<llvm_gep_flags>($no_wrap)^)? $base `` $indices attr-dict"
        " `:` functional-type(operands, results) `,` $elem_type"
    )

    @classmethod
    def build(cls, base: Value, element_type: Type, *indices: IntOrValue, inbounds: bool = False) -> GEPOp:
        flags = _GEP_FLAGS["inbounds"] if inbounds else 0
        return cls(base, indices, elem_type=element_type, no_wrap=flags, result=base.type)


class AllocaOp(Op, name="llvm.alloca"):
    """Allocate `count` elements of `elem_type` on the stack."""

    count = Operand(INTEGER)
    elem_type = Property(TYPE)
    alignment = OptionalProperty(I64)
    result = Result(POINTER, access="allocate")
    inalloca = Flag()
    format = "(`inalloca` $inalloca^)? $count `x` $elem_type attr-dict `:` functional-type(operands, results)"


ORDERING = make_integer_enum_codec(
    {"not_atomic": 0, "unordered": 1, "monotonic": 2, "acquire": 4, "release": 5, "acq_rel": 6, "seq_cst": 7}
)
SYNCSCOPE_FORMAT = "(`syncscope` `(` $syncscope^ `)`)?"


class MemoryAccess(Op):
    """The base class of the instructions that access memory, possibly as volatile or atomic."""

    has_opaque_properties = True
    alignment = OptionalProperty(I64)
    is_volatile = Flag(key="volatile_")
    syncscope = OptionalProperty(STRING)

    def get_effects(self) -> Sequence[Effect] | None:
        # A volatile or atomic access is observable, and orders the accesses to other addresses.
        if self.is_volatile or "ordering" in self.properties:
            return [("read", None), ("write", None)]
        return super().get_effects()


class _LoadOrStore(MemoryAccess):
    nontemporal = Flag()
    ordering = Property(ORDERING, default="not_atomic")
    invariant_group = Flag(key="invariantGroup")

    def _check_ordering(self, *invalid_orderings: str) -> None:
        if self.ordering in invalid_orderings:
            raise self.error(f"cannot have the ordering '{self.ordering}'")
        if self.ordering != "not_atomic" and self.alignment is None:
            raise self.error(
                f"expected an 'alignment' for an atomic access with the ordering '{self.ordering}'"
            )


class LoadOp(_LoadOrStore, name="llvm.load"):
    """Load a value from `address`."""

    address = Operand(POINTER, access="read")
    invariant = Flag()
    result = Result()
    format = (
        f"(`volatile` $is_volatile^)? $address (`atomic` {SYNCSCOPE_FORMAT} $ordering^)?"
        " (`invariant` $invariant^)? (`invariant_group` $invariant_group^)? attr-dict"
        " `:` type($address) `->` type($result)"
    )

    def verify(self) -> None:
        self._check_ordering("release", "acq_rel")


class StoreOp(_LoadOrStore, name="llvm.store"):
    """Store `value` to `address`."""

    value = Operand()
    address = Operand(POINTER, access="write")
    format = (
        f"(`volatile` $is_volatile^)? $value `,` $address (`atomic` {SYNCSCOPE_FORMAT} $ordering^)?"
        " (`invariant_group` $invariant_group^)? attr-dict `:` type($value) `,` type($address)"
    )

    def verify(self) -> None:
        self._check_ordering("acquire", "acq_rel")


class _MemoryIntrinsic(Op):
    has_opaque_properties = True
    is_volatile = Property(BOOL, key="isVolatile")


class MemcpyOp(_MemoryIntrinsic, name="llvm.intr.memcpy"):
    """Copy `length` bytes from `source` to `target`."""

    target = Operand(POINTER, access="write")
    source = Operand(POINTER, access="read")
    length = Operand(INTEGER)


class MemmoveOp(_MemoryIntrinsic, name="llvm.intr.memmove"):
    """Copy `length` bytes from `source` to `target`, which may overlap."""

    target = Operand(POINTER, access="write")
    source = Operand(POINTER, access="read")
    length = Operand(INTEGER)


class MemsetOp(_MemoryIntrinsic, name="llvm.intr.memset"):
    """Set `length` bytes of `target` to `value`."""

    target = Operand(POINTER, access="write")
    value = Operand(i8)
    length = Operand(INTEGER)


class StackSaveOp(Op, name="llvm.intr.stacksave"):
    """Return the current stack pointer."""

    result = Result(POINTER)
    format = "attr-dict `:` type($result)"


class StackRestoreOp(Op, name="llvm.intr.stackrestore"):
    """Restore the stack pointer `saved`, which frees the allocas since it was saved."""

    saved = Operand(POINTER)
    format = "$saved attr-dict `:` type($saved)"


class _MaskedRead(Op):
    address = Operand(access="read")
    mask = Operand(VECTOR)
    pass_thru = Operand(like="result")
    result = Result(VECTOR)


class _MaskedWrite(Op):
    value = Operand(VECTOR)
    address = Operand(access="write")
    mask = Operand(VECTOR)


class MaskedLoadOp(_MaskedRead, name="llvm.intr.masked.load"):
    """Load the lanes that `mask` enables, and take the others from `pass_thru`."""

    alignment = Property(I32)
    format = "operands attr-dict `:` functional-type(operands, results)"


class MaskedStoreOp(_MaskedWrite, name="llvm.intr.masked.store"):
    """Store the lanes of `value` that `mask` enables."""

    alignment = Property(I32)
    format = "operands attr-dict `:` type($value) `,` type($mask) `into` type($address)"


class MaskedGatherOp(MaskedLoadOp, name="llvm.intr.masked.gather"):
    """Load the lanes that `mask` enables from a vector of pointers."""


class MaskedScatterOp(MaskedStoreOp, name="llvm.intr.masked.scatter"):
    """Store the lanes that `mask` enables to a vector of pointers."""


class ExpandLoadOp(_MaskedRead, name="llvm.intr.masked.expandload"):
    """Load consecutive elements into the lanes that `mask` enables."""


class CompressStoreOp(_MaskedWrite, name="llvm.intr.masked.compressstore"):
    """Store the lanes that `mask` enables to consecutive elements."""


class _AggregateAccess(Op):
    traits = PURE
    container = Operand()
    position = Property(DENSE_I64_ARRAY)

    def _check_member(self, value: Value) -> None:
        actual_type = get_member_type(self.container.type, self.position)
        if actual_type is not value.type:
            raise self.error(
                f"expected a member of type {value.type} at {list(self.position)} in {self.container.type},"
                f" but got {actual_type or 'none'}"
            )


class ExtractValueOp(_AggregateAccess, name="llvm.extractvalue"):
    """Return the member of the struct or array `container` at `position`."""

    result = Result()
    format = "$container `` $position attr-dict `:` type($container)"

    def infer_result_types(self) -> Sequence[Type] | None:
        result_type = get_member_type(self.container.type, self.position)
        return None if result_type is None else [result_type]

    def verify(self) -> None:
        self._check_member(self.result)


class InsertValueOp(_AggregateAccess, name="llvm.insertvalue"):
    """Return the struct or array `container` with `value` at `position`."""

    value = Operand()
    result = Result(like="container")
    format = "$value `,` $container `` $position attr-dict `:` type($container)"

    def verify(self) -> None:
        self._check_member(self.value)
