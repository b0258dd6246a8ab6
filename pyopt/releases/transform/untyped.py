"""The base class of the MLIR 16 transform ops without types, whose handles are all `!pdl.operation`."""

from typing import Any

from pyopt.dialects.transform.handles import CastOp
from pyopt.dialects.transform.types import OP_HANDLE, pdl_operation
from pyopt.ir import Op, Value
from pyopt.releases import DowngradeError, LegacyOp
from pyopt.releases.legacy_op import convert_op
from pyopt.rewrite import Rewriter
from pyopt.syntax import Fields


class UntypedLegacyOp(LegacyOp):
    """A legacy op without types. The default `format` is the current one up to its last colon:

    class Generalize16(UntypedLegacyOp, GeneralizeOp, name="transform.structured.generalize", until=16): ...
    """

    def __init_subclass__(cls, name: str = "", until: int | None = None) -> None:
        super().__init_subclass__(name, until)
        if cls.format and "`:`" in cls.format and "format" not in vars(cls):
            cls.format = cls.format.rpartition("`:`")[0]

    @classmethod
    def get_variadic_result_count(cls, fields: Fields) -> int:
        """Return the size of the variadic result, from the parsed `fields`."""
        return 0

    @classmethod
    def normalize_parsed_fields(cls, fields: Fields) -> None:
        super().normalize_parsed_fields(fields)
        result_count = sum(
            [
                cls.get_variadic_result_count(fields) if field.is_variadic else 1
                for field in cls.declaration.results
            ]
        )
        fields["type(results)"] = [pdl_operation] * result_count

    @classmethod
    def create_legacy_op(cls, op: Any) -> Op:
        """Return the legacy op for the current `op`, with the same types.

        Override this instead of `downgrade`.
        """
        return convert_op(op, cls)

    @classmethod
    def downgrade(cls, op: Any, rewriter: Rewriter) -> Op:
        if not all(map(OP_HANDLE.accepts, (*op.operand_types, *op.result_types))):
            raise DowngradeError(
                op,
                "that release supports only op handles as operands and results"
                f", but got {', '.join(map(str, (*op.operand_types, *op.result_types)))}",
            )
        legacy_op = cls.create_legacy_op(op)
        legacy_op.set_operands([_cast_to_pdl_operation(value, rewriter) for value in legacy_op.operands])
        rewriter.insert(legacy_op)
        for typed_result, untyped_result in zip(op.results, legacy_op.results):
            untyped_result.type = pdl_operation
            if typed_result.uses and typed_result.type is not pdl_operation:
                rewriter.replace_uses(
                    typed_result, rewriter.value(CastOp(untyped_result, output=typed_result.type))
                )
        return legacy_op


def _cast_to_pdl_operation(handle: Value, rewriter: Rewriter) -> Value:
    return handle if handle.type is pdl_operation else rewriter.value(CastOp(handle, output=pdl_operation))
