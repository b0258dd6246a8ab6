"""LLVM's intrinsics with a syntax of their own: variadic arguments, hints, debug records and matrices."""

from pyopt.dialects.llvm.functions import NO_BUNDLES
from pyopt.dialects.llvm.memory import POINTER
from pyopt.ir import Op, Operand, OptionalProperty, Property, Result, i1
from pyopt.ir.constraints import INTEGER, VECTOR
from pyopt.ir.properties import ATTRIBUTE, I32
from pyopt.ir.traits import PURE


class _PointerIntrinsic(Op):
    address = Operand(POINTER)
    format = "$address attr-dict `:` type($address)"


class VaStartOp(_PointerIntrinsic, name="llvm.intr.vastart"):
    """Initialize the variadic argument list at `address`."""


class VaEndOp(_PointerIntrinsic, name="llvm.intr.vaend"):
    """Destroy the variadic argument list at `address`."""


class VaCopyOp(Op, name="llvm.intr.vacopy"):
    """Copy the variadic argument list `source` to `target`."""

    target = Operand(POINTER)
    source = Operand(POINTER)
    format = "$source `to` $target attr-dict `:` type($target) `,` type($source)"


class VaArgOp(Op, name="llvm.va_arg"):
    """Return the next argument of the variadic argument list at `address`."""

    address = Operand(POINTER)
    result = Result()
    format = "$address attr-dict `:` functional-type(operands, results)"


class LifetimeStartOp(_PointerIntrinsic, name="llvm.intr.lifetime.start"):
    """Start the lifetime of the stack slot at `address`."""


class LifetimeEndOp(_PointerIntrinsic, name="llvm.intr.lifetime.end"):
    """End the lifetime of the stack slot at `address`."""


class PrefetchOp(Op, name="llvm.intr.prefetch"):
    """Hint that `address` will be accessed."""

    address = Operand(POINTER)
    rw = Property(I32)
    hint = Property(I32)
    cache = Property(I32)


class TrapOp(Op, name="llvm.intr.trap"):
    """Abort the program."""

    format = "attr-dict"


class DebugTrapOp(Op, name="llvm.intr.debugtrap"):
    """Stop in the debugger."""

    format = "attr-dict"


class AssumeOp(Op, name="llvm.intr.assume"):
    """Let the optimizer assume that `condition` is true."""

    condition = Operand(i1)
    op_bundle_sizes = Property(NO_BUNDLES, default=())
    format = "$condition `:` type($condition) attr-dict"


class ExpectOp(Op, name="llvm.intr.expect"):
    """Return `value`, with the hint that it probably equals `expected`."""

    traits = PURE
    value = Operand(like="result")
    expected = Operand(like="result")
    result = Result(INTEGER)
    format = "$value `,` $expected attr-dict `:` type($result)"


class NoAliasScopeDeclOp(Op, name="llvm.intr.experimental.noalias.scope.decl"):
    """Declare the start of the alias scope `scope`."""

    scope = Property(ATTRIBUTE)
    format = "$scope attr-dict"


class _DebugRecord(Op):
    value = Operand()
    variable = Property(ATTRIBUTE, key="varInfo")
    expression = OptionalProperty(ATTRIBUTE, key="locationExpr")
    format = "$variable ($expression^)? `=` $value `:` type($value) attr-dict"


class DbgValueOp(_DebugRecord, name="llvm.intr.dbg.value"):
    """Record that the source `variable` has `value`."""


class DbgDeclareOp(_DebugRecord, name="llvm.intr.dbg.declare"):
    """Record that the source `variable` is stored at the address `value`."""


class DbgLabelOp(Op, name="llvm.intr.dbg.label"):
    """Record the position of the source `label`."""

    label = Property(ATTRIBUTE)
    format = "$label attr-dict"


class MatrixMultiplyOp(Op, name="llvm.intr.matrix.multiply"):
    """Multiply the flattened matrices `lhs` and `rhs`."""

    traits = PURE
    lhs = Operand(VECTOR)
    rhs = Operand(VECTOR)
    lhs_rows = Property(I32)
    lhs_columns = Property(I32)
    rhs_columns = Property(I32)
    result = Result(VECTOR)
    format = "$lhs `,` $rhs attr-dict `:` functional-type(operands, results)"


class MatrixTransposeOp(Op, name="llvm.intr.matrix.transpose"):
    """Transpose the flattened `matrix`."""

    traits = PURE
    matrix = Operand(VECTOR)
    rows = Property(I32)
    columns = Property(I32)
    result = Result(VECTOR)
    format = "$matrix attr-dict `:` type($matrix) `into` type($result)"
