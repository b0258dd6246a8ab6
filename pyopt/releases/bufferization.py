"""Legacy ops of the bufferization dialect."""

from pyopt.dialects.bufferization import ToBufferOp, ToTensorOp, get_tensor_type
from pyopt.ir import Op, Operand, Result, registry
from pyopt.ir.constraints import MEMREF, TENSOR
from pyopt.releases.legacy_op import DowngradeError, LegacyOp, convert_op, register_first_release
from pyopt.rewrite import Rewriter

# `memref.tensor_store` is `materialize_in_destination` in MLIR 22.
registry.import_dialect_module("pyopt.releases.{}", "memref")

register_first_release(
    {
        17: "bufferization.dealloc",
        18: "bufferization.materialize_in_destination {bufferization.manual_deallocation}",
    }
)


class _TensorTypeImplied(LegacyOp):
    """A legacy op whose syntax has only the memref type."""

    @classmethod
    def downgrade(cls, op: Op, rewriter: Rewriter) -> Op:
        types = [*op.operand_types, *op.result_types]
        if not any(
            get_tensor_type(value_type) in types for value_type in types if MEMREF.accepts(value_type)
        ):
            raise DowngradeError(op, "its tensor can have no encoding")
        # These flags only permit optimizations, so dropping them preserves the semantics.
        return convert_op(
            op, cls, **dict.fromkeys(op.declaration.fields.keys() - cls.declaration.fields.keys())
        )


class ToMemref20(LegacyOp, ToBufferOp, name="bufferization.to_memref", until=20):
    since = 20


class ToMemref19(_TensorTypeImplied, ToBufferOp, name="bufferization.to_memref", until=19):
    since = 17
    tensor = Operand(TENSOR, like="result", via=get_tensor_type)
    format = "$tensor (`read_only` $read_only^)? attr-dict `:` type($result)"


class ToMemref16(_TensorTypeImplied, ToBufferOp, name="bufferization.to_memref", until=16):
    tensor = Operand(TENSOR, like="result", via=get_tensor_type)
    read_only = None  # type: ignore[assignment]
    format = "$tensor attr-dict `:` type($result)"


class ToTensor19(_TensorTypeImplied, ToTensorOp, name="bufferization.to_tensor", until=19):
    since = 17
    result = Result(TENSOR, like="buffer", via=get_tensor_type)
    format = "$buffer (`restrict` $restrict^)? (`writable` $writable^)? attr-dict `:` type($buffer)"


class ToTensor16(_TensorTypeImplied, ToTensorOp, name="bufferization.to_tensor", until=16):
    result = Result(TENSOR, like="buffer", via=get_tensor_type)
    restrict = writable = None  # type: ignore[assignment]
    format = "$buffer attr-dict `:` type($buffer)"
