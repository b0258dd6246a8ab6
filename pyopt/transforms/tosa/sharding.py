"""The `ShardingInterface` models of the tosa dialect."""

from typing import NamedTuple

from pyopt.analysis.reductions import get_neutral_element
from pyopt.dialects import arith, tosa
from pyopt.interfaces.sharding import Factors, ShardingInterface, ShardingRule
from pyopt.ir import FloatType, ScalarAttr, Value, get_element_type_or_self, get_shape
from pyopt.rewrite import Rewriter


@ShardingInterface.register(tosa.ElementwiseOp)
class ElementwiseShardingModel(ShardingInterface[tosa.ElementwiseOp]):
    """Broadcast dimensions, zero points, shifts and tables are replicated."""

    def get_sharding_rule(self) -> ShardingRule | None:
        op, operands = self.op, self.op.broadcast_operands
        if any(tosa.get_ranked_shape(value) is None for value in (*op.operands, op.output)):
            return None
        shapes = [get_shape(value.type) for value in operands]
        # Beside another size, a dynamic one may be a broadcast 1.
        factors: list[int | None] = [
            None if None in sizes and len(set(operands)) > 1 else dim
            for dim, sizes in enumerate(zip(*shapes))
        ]
        if isinstance(op, tosa.RescaleOp) and op.per_channel:
            factors[-1] = None
        result_shape = op.infer_shape() or ()
        operand_factors: list[Factors] = [
            tuple(
                factor if size == result_size else None
                for factor, size, result_size in zip(factors, shape, result_shape)
            )
            for shape in shapes
        ]
        return ShardingRule(
            operand_factors + [(None,)] * (len(op.operands) - len(operands)), [tuple(factors)]
        )


class _SumCombiner(NamedTuple):
    kind: str
    identity: ScalarAttr

    def create_merge(self, rewriter: Rewriter, partial_value: Value, accumulator: Value, /) -> Value:
        op_class = arith.AddFOp if self.kind == "addf" else arith.AddIOp
        return rewriter.value(op_class(partial_value, accumulator))


@ShardingInterface.register(tosa.MatMulOp)
class MatMulShardingModel(ShardingInterface[tosa.MatMulOp]):
    has_inits = False

    def get_combiners(self) -> list[_SumCombiner]:
        element_type = get_element_type_or_self(self.op.output.type)
        combiner_name = "addf" if isinstance(element_type, FloatType) else "addi"
        return [_SumCombiner(combiner_name, get_neutral_element(combiner_name, element_type))]

    def get_sharding_rule(self) -> ShardingRule | None:
        if any(tosa.get_ranked_shape(value) is None for value in (*self.op.operands, self.op.output)):
            return None
        return ShardingRule([(0, 1, 3), (0, 3, 2), (None,), (None,)], [(0, 1, 2)], frozenset({3}))
