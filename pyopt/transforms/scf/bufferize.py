"""The `BufferizableOpInterface` models of the scf dialect."""

from collections.abc import Sequence

from pyopt.dialects import bufferization, scf, tensor
from pyopt.dialects.loop_like import CountedLoop
from pyopt.interfaces.bufferization import (
    BufferConverter,
    BufferizableOpInterface,
    LoopCarriedUse,
    OperandAccess,
    RegionExecution,
    get_init_access,
    is_tensor,
)
from pyopt.interfaces.destination_style import get_tied_init
from pyopt.ir import (
    MemRefType,
    Op,
    Type,
    Value,
)
from pyopt.transforms.bufferization.utils import (
    convert_trailing_operands,
    erase_static_layout,
    get_tensor_uses,
    get_yield_access,
    unify_terminator_types,
)


@BufferizableOpInterface.register(scf.YieldOp, scf.ConditionOp)
class TerminatorBufferizationModel(BufferizableOpInterface[scf.YieldOp | scf.ConditionOp]):
    def get_operand_access(self, operand_index: int) -> OperandAccess:
        parent = self.op.parent
        assert parent is not None
        if isinstance(parent, scf.ForOp | scf.WhileOp):
            return OperandAccess(reads=True, must_be_in_place=True)
        return get_yield_access(parent, operand_index, reads=True)

    def bufferize(self, converter: BufferConverter) -> None:
        """Replace the operands with `converter`'s buffers. The parent's model casts them to result types."""
        op = self.op
        assert op.parent is not None
        if BufferizableOpInterface.is_implemented_by(op.parent):
            converter.rewriter.set_operands(op, converter.get_buffers(op.operands))


def _is_new_allocation(value: Value) -> bool:
    """Return whether the tensor `value` is known to bufferize to an allocation with the identity layout."""
    while (
        source := value.op.source if isinstance(value.op, tensor.CastOp) else get_tied_init(value)
    ) is not None:
        if isinstance(value.op, CountedLoop):
            return False
        value = source
    model = BufferizableOpInterface.get(value.op)
    return model is not None and model.is_allocation


def _get_iter_arg_type(loop: Op, index: int, init: Value, yielded: Value, converter: BufferConverter) -> Type:
    """Return the buffer type of `init`, with a dynamic layout unless `yielded` is known to have that type."""
    if not is_tensor(init):
        return init.type
    init_type = converter.get_buffer(init).type
    is_contiguous = not isinstance(init_type, MemRefType) or init_type.layout is None
    if (loop, index) in converter.state.equivalent_iter_args:
        keeps_layout = is_contiguous or (loop, index) not in converter.state.layout_changing_iter_args
    else:
        keeps_layout = is_contiguous and _is_new_allocation(yielded)
    return init_type if keeps_layout else erase_static_layout(init_type)


def _convert_inits(loop: scf.ForOp | scf.WhileOp, yield_op: Op, converter: BufferConverter) -> list[Type]:
    """Replace the inits of `loop` with buffers, and return the types of the loop-carried values."""
    iter_types = [
        _get_iter_arg_type(loop, index, init, yield_op.operands[index], converter)
        for index, init in enumerate(loop.inits)
    ]
    convert_trailing_operands(loop, iter_types, converter)
    return iter_types


def _convert_yield(loop: Op, yield_op: Op, iter_types: Sequence[Type], converter: BufferConverter) -> None:
    is_equivalent = [
        (loop, index) in converter.state.equivalent_iter_args for index in range(len(iter_types))
    ]
    convert_trailing_operands(yield_op, iter_types, converter, is_equivalent)


def _get_loop_init_access(loop: Op, operand_index: int) -> OperandAccess:
    return get_init_access(loop, operand_index - len(loop.operands) + len(loop.results))


@BufferizableOpInterface.register(scf.ForOp)
class ForBufferizationModel(BufferizableOpInterface[scf.ForOp]):
    region_execution = RegionExecution.SEQUENTIAL_LOOP

    def get_operand_access(self, operand_index: int) -> OperandAccess:
        return _get_loop_init_access(self.op, operand_index)

    def get_loop_carried_uses(self) -> Sequence[LoopCarriedUse]:
        iter_args = self.op.iter_args
        return [
            LoopCarriedUse(use, use[1], iter_args[use[1]], may_alias_argument=True)
            for use in get_tensor_uses(self.op.body.terminator)
        ]

    def bufferize(self, converter: BufferConverter) -> None:
        op = self.op
        iter_types = _convert_inits(op, op.body.terminator, converter)
        converter.set_buffer_types([*op.iter_args, *op.results], iter_types * 2)
        converter.convert_regions(op)
        _convert_yield(op, op.body.terminator, iter_types, converter)


@BufferizableOpInterface.register(scf.WhileOp)
class WhileBufferizationModel(BufferizableOpInterface[scf.WhileOp]):
    region_execution = RegionExecution.SEQUENTIAL_LOOP

    def get_operand_access(self, operand_index: int) -> OperandAccess:
        op = self.op
        is_tied = op.result_types[operand_index : operand_index + 1] == [op.operands[operand_index].type]
        return get_init_access(op, operand_index) if is_tied else OperandAccess(reads=True, writes=True)

    def get_loop_carried_uses(self) -> Sequence[LoopCarriedUse]:
        carried_uses = []
        # The first operand of `scf.condition` is the condition.
        for block, first_operand_index in ((self.op.before_block, 1), (self.op.after_block, 0)):
            for use in get_tensor_uses(block.terminator):
                index = use[1] - first_operand_index
                argument = block.arguments[index] if index < len(block.arguments) else None
                carried_uses.append(LoopCarriedUse(use, index, argument))
        return carried_uses

    def bufferize(self, converter: BufferConverter) -> None:
        op = self.op
        iter_types = _convert_inits(op, op.yield_op, converter)
        converter.set_buffer_types(op.before_block.arguments, iter_types)
        converter.convert_region(op.before)
        result_types = op.condition_op.operand_types[1:]
        converter.set_buffer_types([*op.after_block.arguments, *op.results], result_types * 2)
        converter.convert_region(op.after)
        _convert_yield(op, op.yield_op, iter_types, converter)


@BufferizableOpInterface.register(scf.ForallOp)
class ForallBufferizationModel(BufferizableOpInterface[scf.ForallOp]):
    region_execution = RegionExecution.PARALLEL_LOOP

    def get_operand_access(self, operand_index: int) -> OperandAccess:
        return _get_loop_init_access(self.op, operand_index)

    def has_conflicting_views(self, argument: Value) -> bool:
        # One parallel insertion may overwrite the source of another.
        return len(self.op.in_parallel.region.entry.ops) > 1

    def bufferize(self, converter: BufferConverter) -> None:
        op, rewriter, buffers = self.op, converter.rewriter, converter.get_buffers(self.op.inits)
        for argument, result, buffer in zip(op.iter_args, op.results, buffers):
            for value, builder in ((argument, rewriter.at_start(op.body)), (result, rewriter.after(op))):
                rewriter.replace_uses(
                    value, builder.value(bufferization.ToTensorOp(buffer, result=value.type))
                )
        op.erase_iter_args(rewriter, range(len(buffers)))
        converter.convert_regions(op)


@BufferizableOpInterface.register(scf.ExecuteRegionOp)
class RegionBufferizationModel(BufferizableOpInterface):
    """The model of an op whose results are the operands of the `scf.yield` that is executed."""

    def bufferize(self, converter: BufferConverter) -> None:
        op = self.op
        converter.convert_regions(op)
        yield_ops = [
            block.terminator for block in op.get_child_blocks() if isinstance(block.terminator, scf.YieldOp)
        ]
        converter.set_buffer_types(op.results, unify_terminator_types(yield_ops, op, converter))


@BufferizableOpInterface.register(scf.IfOp, scf.IndexSwitchOp)
class ConditionalBufferizationModel(RegionBufferizationModel):
    region_execution = RegionExecution.MUTUALLY_EXCLUSIVE
