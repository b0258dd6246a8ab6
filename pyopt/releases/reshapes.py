"""`expand_shape` before release 19, which had no `output_shape`."""

import math
from typing import Any

from pyopt.dialects import arith
from pyopt.dialects.reassociation import CollapseLike, ReassociativeReshapeOp
from pyopt.ir import IntegerAttr, IntOrValue, Op, ShapedType, Value, get_shape, index, registry
from pyopt.ir.effects import is_trivially_dead
from pyopt.releases.legacy_op import DowngradeError, LegacyOp, convert_op
from pyopt.rewrite import Rewriter

_AMBIGUOUS = "a dynamic size in a group with another dynamic size or a zero needs an output_shape"


def _is_ambiguous(op: ReassociativeReshapeOp) -> bool:
    shape = get_shape(op.result.type)
    group_shapes = [[shape[dim] for dim in dim_group] for dim_group in op.reassociation]
    return any(None in sizes and sizes.count(None) + sizes.count(0) > 1 for sizes in group_shapes)


def _erase_synthesized_ops(rewriter: Rewriter, values: list[Value]) -> None:
    """Erase the dead ops that define `values`, transitively, unless they came from the source text."""
    while values:
        op = values.pop().op
        if (
            op is not None
            and op.block is not None
            and op.source_version_class is None
            and is_trivially_dead(op)
        ):
            values += op.operands
            rewriter.erase(op)


class ExpandWithoutShape(LegacyOp, ReassociativeReshapeOp):
    """The base class of the legacy `expand_shape` ops. A subclass sets `current` to the MLIR 22 op."""

    format = CollapseLike.format

    def upgrade(self, rewriter: Rewriter) -> Op:
        source, result = self.src.type, self.result.type
        if not isinstance(source, ShapedType) or not isinstance(result, ShapedType):
            raise self.error(f"expected a ranked source and result, but got {source} and {result}")
        self.check_groups(source, result)
        if _is_ambiguous(self):
            raise self.error(f"has sizes that do not follow from its source: {_AMBIGUOUS}")
        sizes: list[IntOrValue] = [1 if size is None else size for size in result.shape]
        for source_dim, dim_group in enumerate(self.reassociation):
            shape = [result.shape[dim] for dim in dim_group]
            if None in shape:
                sizes[dim_group[shape.index(None)]] = self._create_dynamic_size(
                    rewriter, source_dim, math.prod(filter(None, shape))
                )
        return convert_op(self, self.current, output_shape=sizes)

    def _create_dynamic_size(self, rewriter: Rewriter, dim: int, divisor: int) -> Value:
        def create_constant(number: int) -> Value:
            return rewriter.value(arith.ConstantOp(value=IntegerAttr(number, index)))

        dim_op = registry.find_op(f"{self.dialect}.dim")
        assert dim_op is not None
        size = rewriter.value(dim_op(self.src, create_constant(dim)))
        return size if divisor == 1 else rewriter.value(arith.DivUIOp(size, create_constant(divisor)))

    @classmethod
    def downgrade(cls, op: Any, rewriter: Rewriter) -> Op:
        if _is_ambiguous(op):
            raise DowngradeError(op, _AMBIGUOUS)
        sizes = op.operands[1:]
        rewriter.update(op, output_shape=[])
        _erase_synthesized_ops(rewriter, sizes)
        return convert_op(op, cls, output_shape=None, static_output_shape=None)
