"""A plug-in op that folds, reifies its shape, tiles, shards, bufferizes and lowers to LLVM.

The RUN lines of plugin_interfaces.mlir exercise each of these.
"""

import numpy as np

from pyopt.dialects import linalg, tensor
from pyopt.execute import Array, executes
from pyopt.interfaces.bufferization import READ_ACCESS, BufferizableOpInterface
from pyopt.interfaces.llvm_conversion import ConvertToLLVMPatternInterface
from pyopt.interfaces.shapes import ReifyShapeInterface, ValueDim
from pyopt.interfaces.sharding import ShardingInterface, ShardingRule
from pyopt.interfaces.tiling import TilingInterface, TilingResult
from pyopt.ir import AffineMap, Op, Operand, Result, get_shape
from pyopt.ir.traits import PURE, SPECULATABLE
from pyopt.rewrite import register_fold
from pyopt.transforms.utils.shapes import create_empty_like, get_mixed_sizes


class ReluOp(Op, name="nn.relu"):
    """Return `max(input, 0)` of a signed integer, or of each element of a tensor of them."""

    traits = PURE | SPECULATABLE
    input = Operand()
    result = Result(like="input")
    format = "$input attr-dict `:` type($input)"


@executes(ReluOp, elementwise=True)
def execute_relu(machine, op):
    value = machine[op.input]
    return Array(np.maximum(value.data, 0), value.undefined)


@register_fold(ReluOp)
def fold_repeated_relu(op):
    return op.input if isinstance(op.input.op, ReluOp) else None


@ReifyShapeInterface.register(ReluOp)
def get_result_dim(op, result_index, dim):
    return ValueDim(op.input, dim)


@TilingInterface.register(ReluOp)
class ReluTilingModel(TilingInterface):
    def get_iteration_domain(self, rewriter):
        return get_mixed_sizes(rewriter, self.op.input)

    def get_destinations(self, rewriter):
        return [create_empty_like(rewriter, self.op.input)]

    def get_tiled_implementation(self, rewriter, tile, destinations):
        slice_op = rewriter.insert(tensor.ExtractSliceOp.build(self.op.input, tile.offsets, tile.sizes))
        tiled_op = rewriter.insert(ReluOp(slice_op.result))
        return TilingResult(tiled_op, tiled_op.results, [slice_op])


@ShardingInterface.register(ReluOp)
def get_sharding_rule(op):
    factors = tuple(range(len(get_shape(op.input.type))))
    return ShardingRule(operands=[factors], results=[factors])


@BufferizableOpInterface.register(ReluOp)
class ReluBufferizationModel(BufferizableOpInterface):
    """Allocates the result, and fills it with a `linalg.generic` of the scalar op."""

    def get_operand_access(self, operand_index):
        return READ_ACCESS

    def bufferize(self, converter):
        source = converter.get_buffer(self.op.input)
        sizes = get_mixed_sizes(converter.rewriter, source)
        result = converter.create_alloc(source.type, sizes, source.type.memory_space)
        converter.rewriter.insert(
            linalg.GenericOp.build(
                [source],
                [result],
                [AffineMap.identity(len(sizes))] * 2,
                [linalg.PARALLEL] * len(sizes),
                lambda rewriter, arguments: [rewriter.value(ReluOp(arguments[0]))],
            )
        )
        return result


@ConvertToLLVMPatternInterface.register(ReluOp)
def convert_relu(op, builder):
    return builder.create_intrinsic("smax", op.input, builder.create_constant(0, op.input.type))
