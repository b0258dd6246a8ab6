"""LLVM's instructions and intrinsics on numbers and vectors."""

from typing import ClassVar

from pyopt.ir import (
    Flag,
    IntegerAttr,
    IntegerType,
    Op,
    Operand,
    Operands,
    OptionalProperty,
    Property,
    Result,
    Type,
    VectorType,
    clone_with_element_type,
    get_element_type_or_self,
    i1,
)
from pyopt.ir.constraints import FLOAT, INTEGER, VECTOR, make_elementwise_constraint
from pyopt.ir.dialect import OpFamily
from pyopt.ir.properties import (
    ATTRIBUTE,
    BOOL,
    DENSE_I32_ARRAY,
    I32,
    STRING,
    make_bit_enum_codec,
    make_integer_enum_codec,
)
from pyopt.ir.traits import NO_EFFECT, PURE

_INTEGERS, _FLOATS = make_elementwise_constraint(INTEGER), make_elementwise_constraint(FLOAT)
_FASTMATH = make_bit_enum_codec(
    "#llvm.fastmath<", "nnan ninf nsz arcp contract afn reassoc", all_keyword="fast"
)
_OVERFLOW = make_bit_enum_codec("#llvm.overflow<", "nsw nuw")
_OVERFLOW.decode = lambda attribute: (
    None if (bits := I32.decode(attribute)) is None else _decode_overflow_flags(bits)
)
_OVERFLOW.encode = lambda flags: I32.encode(("nsw" in flags) + 2 * ("nuw" in flags))


def _decode_overflow_flags(bits: int) -> frozenset[str]:
    return frozenset([flag for bit, flag in ((1, "nsw"), (2, "nuw")) if bits & bit])


class ConstantOp(Op, name="llvm.mlir.constant"):
    """The constant `value`."""

    traits = PURE
    value = Property(ATTRIBUTE)
    result = Result()
    format = "`(` $value `)` attr-dict `:` type($result)"


class _Nullary(Op):
    traits = PURE
    result = Result()
    format = "attr-dict `:` type($result)"


class PoisonOp(_Nullary, name="llvm.mlir.poison"):
    """A poison value."""


class UndefOp(_Nullary, name="llvm.mlir.undef"):
    """An undefined value."""


class ZeroOp(_Nullary, name="llvm.mlir.zero"):
    """A zero-initialized value, such as a null pointer."""


class HasFastMath(Op):
    """The base class of ops with fast-math flags."""

    fastmath = Property(_FASTMATH, default=frozenset[str](), key="fastmathFlags")


class _IntegerBinary(Op):
    traits = NO_EFFECT
    lhs = Operand(like="result")
    rhs = Operand(like="result")
    result = Result(_INTEGERS)
    format = "$lhs `,` $rhs attr-dict `:` type($result)"


class _IntegerBinaryWithOverflow(_IntegerBinary):
    overflow = Property(_OVERFLOW, default=frozenset[str](), key="overflowFlags")
    format = "$lhs `,` $rhs (`overflow` `` $overflow^)? attr-dict `:` type($result)"


class _IntegerBinaryWithExact(_IntegerBinary):
    is_exact = Flag(key="isExact")
    format = "(`exact` $is_exact^)? $lhs `,` $rhs attr-dict `:` type($result)"


class _FloatBinary(_IntegerBinary, HasFastMath):
    result = Result(_FLOATS)


class AddOp(_IntegerBinaryWithOverflow, name="llvm.add"):
    """Integer addition."""


class SubOp(_IntegerBinaryWithOverflow, name="llvm.sub"):
    """Integer subtraction."""


class MulOp(_IntegerBinaryWithOverflow, name="llvm.mul"):
    """Integer multiplication."""


class ShlOp(_IntegerBinaryWithOverflow, name="llvm.shl"):
    """Left shift."""


class _Division(_IntegerBinaryWithExact):
    trapping_divisors: ClassVar[tuple[int, ...]] = (0,)

    def is_speculatable(self) -> bool:
        producer = self.rhs.op
        divisor = producer.value if isinstance(producer, ConstantOp) else self.rhs.constant
        # The attribute of `llvm.mlir.constant` may be wider than its result.
        if not isinstance(divisor, IntegerAttr) or not isinstance(self.rhs.type, IntegerType):
            return False
        return IntegerAttr(divisor.value, self.rhs.type).signed not in self.trapping_divisors


class SDivOp(_Division, name="llvm.sdiv"):
    """Signed integer division."""

    trapping_divisors = (0, -1)


class UDivOp(_Division, name="llvm.udiv"):
    """Unsigned integer division."""


class SRemOp(_IntegerBinary, name="llvm.srem"):
    """Signed integer remainder."""


class URemOp(_IntegerBinary, name="llvm.urem"):
    """Unsigned integer remainder."""


class AndOp(_IntegerBinary, name="llvm.and"):
    """Bitwise and."""


class OrOp(_IntegerBinary, name="llvm.or"):
    """Bitwise or."""

    is_disjoint = Flag(key="isDisjoint")
    format = "(`disjoint` $is_disjoint^)? $lhs `,` $rhs attr-dict `:` type($result)"


class XOrOp(_IntegerBinary, name="llvm.xor"):
    """Bitwise exclusive or."""


class LShrOp(_IntegerBinaryWithExact, name="llvm.lshr"):
    """Logical right shift."""


class AShrOp(_IntegerBinaryWithExact, name="llvm.ashr"):
    """Arithmetic right shift."""


class FAddOp(_FloatBinary, name="llvm.fadd"):
    """Floating-point addition."""


class FSubOp(_FloatBinary, name="llvm.fsub"):
    """Floating-point subtraction."""


class FMulOp(_FloatBinary, name="llvm.fmul"):
    """Floating-point multiplication."""


class FDivOp(_FloatBinary, name="llvm.fdiv"):
    """Floating-point division."""


class FRemOp(_FloatBinary, name="llvm.frem"):
    """Floating-point remainder."""


class FNegOp(HasFastMath, name="llvm.fneg"):
    """Floating-point negation."""

    traits = PURE
    operand = Operand(like="result")
    result = Result(_FLOATS)
    format = "$operand attr-dict `:` type($result)"


class FreezeOp(Op, name="llvm.freeze"):
    """Return `operand`, or an arbitrary fixed value if it is poison or undefined."""

    traits = PURE
    operand = Operand(like="result")
    result = Result()
    format = "$operand attr-dict `:` type($result)"


def _declare_quoted_enum(cases: str) -> Property[str]:
    codec = make_integer_enum_codec(cases)
    return Property(codec.with_syntax("STRING", STRING.to_syntax, codec.from_syntax))


class _Compare(Op):
    traits = PURE
    lhs = Operand()
    rhs = Operand(like="lhs")
    result = Result(like="lhs", via=lambda operand_type: clone_with_element_type(operand_type, i1))
    format = "$predicate $lhs `,` $rhs attr-dict `:` type($lhs)"


class ICmpOp(_Compare, name="llvm.icmp"):
    """Compare integers or pointers with `predicate`."""

    predicate = _declare_quoted_enum("eq ne slt sle sgt sge ult ule ugt uge")


class FCmpOp(_Compare, HasFastMath, name="llvm.fcmp"):
    """Compare floats with `predicate`."""

    predicate = _declare_quoted_enum("_false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno _true")


class SelectOp(HasFastMath, name="llvm.select"):
    """Return `true_value` where `condition` is true, and `false_value` elsewhere."""

    traits = PURE
    condition = Operand(make_elementwise_constraint(i1))
    true_value = Operand(like="result")
    false_value = Operand(like="result")
    result = Result()
    format = "operands attr-dict `:` type($condition) `,` type($result)"


class _Cast(Op):
    traits = PURE
    operand = Operand()
    result = Result()
    format = "$operand attr-dict `:` type($operand) `to` type($result)"


class _UnsignedCast(_Cast):
    is_non_negative = Flag(key="nonNeg")
    format = "(`nneg` $is_non_negative^)? $operand attr-dict `:` type($operand) `to` type($result)"


class TruncOp(_Cast, name="llvm.trunc"):
    """Integer truncation."""

    overflow = Property(_OVERFLOW, default=frozenset[str](), key="overflowFlags")
    format = "$operand (`overflow` `` $overflow^)? attr-dict `:` type($operand) `to` type($result)"


class SExtOp(_Cast, name="llvm.sext"):
    """Sign extension."""


class ZExtOp(_UnsignedCast, name="llvm.zext"):
    """Zero extension."""


class FPExtOp(_Cast, name="llvm.fpext"):
    """Floating-point extension."""


class FPTruncOp(_Cast, name="llvm.fptrunc"):
    """Floating-point truncation."""


class SIToFPOp(_Cast, name="llvm.sitofp"):
    """Convert a signed integer to a float."""


class UIToFPOp(_UnsignedCast, name="llvm.uitofp"):
    """Convert an unsigned integer to a float."""


class FPToSIOp(_Cast, name="llvm.fptosi"):
    """Convert a float to a signed integer."""


class FPToUIOp(_Cast, name="llvm.fptoui"):
    """Convert a float to an unsigned integer."""


class BitcastOp(_Cast, name="llvm.bitcast"):
    """Reinterpret the bits of `operand` as the result type."""


class PtrToIntOp(_Cast, name="llvm.ptrtoint"):
    """Convert a pointer to an integer."""


class IntToPtrOp(_Cast, name="llvm.inttoptr"):
    """Convert an integer to a pointer."""


class AddrSpaceCastOp(_Cast, name="llvm.addrspacecast"):
    """Convert a pointer to another address space."""


class ExtractElementOp(Op, name="llvm.extractelement"):
    """Return the element of `vector` at `position`."""

    traits = PURE
    vector = Operand(VECTOR)
    position = Operand(INTEGER)
    result = Result(like="vector", via=get_element_type_or_self)
    format = "$vector `[` $position `:` type($position) `]` attr-dict `:` type($vector)"


class InsertElementOp(Op, name="llvm.insertelement"):
    """Return `vector` with `value` at `position`."""

    traits = PURE
    vector = Operand(VECTOR)
    value = Operand(like="vector", via=get_element_type_or_self)
    position = Operand(INTEGER)
    result = Result(like="vector")
    format = "$value `,` $vector `[` $position `:` type($position) `]` attr-dict `:` type($vector)"


class ShuffleVectorOp(Op, name="llvm.shufflevector"):
    """Return the elements that `mask` selects from the concatenation of `v1` and `v2`."""

    traits = PURE
    v1 = Operand(VECTOR)
    v2 = Operand(like="v1")
    mask = Property(DENSE_I32_ARRAY)
    result = Result(VECTOR)
    format = "$v1 `,` $v2 $mask attr-dict `:` type($v1)"

    def infer_result_types(self) -> list[Type] | None:
        is_scalable = isinstance(self.v1.type, VectorType) and self.v1.type.is_scalable
        element_type = get_element_type_or_self(self.v1.type)
        return [VectorType([len(self.mask)], element_type, [is_scalable])] if self.mask else None


class Intrinsic(Op):
    """A call of `llvm.intr.NAME` that has no memory effects."""

    traits = PURE
    arguments = Operands()
    result = Result()


class _CallLike(Intrinsic):
    format = "`(` $arguments `)` attr-dict `:` functional-type($arguments, results)"


class _FloatCallLike(_CallLike, HasFastMath): ...


class _FloatReduction(Intrinsic, HasFastMath): ...


class _BitCount(Intrinsic):
    is_zero_poison = Property(BOOL)


class _Absolute(Intrinsic):
    is_int_min_poison = OptionalProperty(BOOL)


class _NullaryIntrinsic(Intrinsic):
    format = "attr-dict `:` type($result)"


class _FloatClassTest(Intrinsic):
    bit = Property(I32)


_INTRINSIC_FAMILIES: dict[type[Intrinsic], str] = {
    _CallLike: (
        "smax smin umax umin ctpop bswap bitreverse fshl fshr sadd.sat uadd.sat ssub.sat usub.sat sshl.sat"
        " ushl.sat scmp ucmp lround llround lrint llrint"
    ),
    _NullaryIntrinsic: "stepvector",
    _FloatClassTest: "is.fpclass",
    _FloatCallLike: (
        "fabs ceil floor round roundeven trunc sqrt exp exp2 log log2 log10 sin cos tan asin acos atan atan2"
        " sinh cosh tanh pow powi fma fmuladd copysign maximum minimum maxnum minnum"
        " rint nearbyint exp10 ldexp frexp sincos"
        " vector.reduce.fmax vector.reduce.fmin vector.reduce.fmaximum vector.reduce.fminimum"
    ),
    _FloatReduction: "vector.reduce.fadd vector.reduce.fmul",
    _BitCount: "ctlz cttz",
    _Absolute: "abs",
    Intrinsic: " ".join(
        [
            f"vector.reduce.{kind}"
            for kind in ["add", "mul", "and", "or", "xor", "smax", "smin", "umax", "umin"]
        ]
        + [f"{sign}{kind}.with.overflow" for sign in "su" for kind in ("add", "sub", "mul")]
        + ["is.constant", "threadlocal.address", "vscale"]
    ),
}
INTRINSICS: OpFamily[Intrinsic] = OpFamily("llvm.intr.")
for _base, _names in _INTRINSIC_FAMILIES.items():
    for _name in _names.split():
        INTRINSICS.add_op(_name, "Intrinsic", _base)
