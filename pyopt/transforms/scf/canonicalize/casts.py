"""Folds `tensor.cast` ops on loop inits, so that the `iter_args` have the more static source types."""

from pyopt.dialects.loop_like import CountedLoop
from pyopt.dialects.scf import ForallOp, ForOp
from pyopt.ir import Type, Value, get_shape
from pyopt.rewrite import Rewriter, canonical, requires_producer
lazy from pyopt.analysis.destinations import preserves_iter_arg_shape
lazy from pyopt.dialects.slicing import OffsetSizeAndStrideOpInterface
lazy from pyopt.dialects.tensor import CastOp
lazy from pyopt.transforms.tensor.casts import get_foldable_cast_source


@canonical(ForOp, ForallOp)
@requires_producer("tensor.cast")
def fold_init_casts(op: ForOp | ForallOp, rewriter: Rewriter) -> bool:
    """Fold a cast of an init into `op`, unless an iteration may change the shape of that tensor."""
    for init_index, init in enumerate(op.inits):
        if (
            init.op is not None
            and init.op.name == "tensor.cast"
            and _fold_init_cast(op, init_index, rewriter)
        ):
            return True
    return False


def _fold_init_cast(op: CountedLoop, init_index: int, rewriter: Rewriter) -> bool:
    def set_type_and_cast_uses(value: Value, builder: Rewriter, new_type: Type) -> Value:
        """Set the type of `value` to `new_type`, and redirect its uses to a cast to the original type."""
        cast = CastOp(value, result=value.type)
        value.type = new_type
        builder.replace_uses(value, builder.value(cast), lambda user: user is not cast)
        return cast.result

    inits, argument = op.inits, op.iter_args[init_index]
    source = get_foldable_cast_source(inits[init_index])
    insert_ops = op.get_parallel_inserts(argument) if isinstance(op, ForallOp) else []
    if source.type is argument.type or not preserves_iter_arg_shape(op, init_index):
        return False
    shape = get_shape(source.type)
    if any(
        isinstance(insert_op, OffsetSizeAndStrideOpInterface)
        and insert_op.slice.find_out_of_bounds_dim(shape) is not None
        for insert_op in insert_ops
    ):
        return False
    inits[init_index] = source
    op.set_inits(inits)
    set_type_and_cast_uses(argument, rewriter.at_start(op.body), source.type)
    set_type_and_cast_uses(op.results[init_index], rewriter.after(op), source.type)
    for insert_op in insert_ops:
        rewriter.set_operand(insert_op, 1, argument)
    if isinstance(op, ForOp):
        terminator = op.body.terminator
        rewriter.set_operand(
            terminator,
            init_index,
            rewriter.before(terminator).value(CastOp(op.yielded[init_index], result=source.type)),
        )
    rewriter.notify_modified(op)
    return True
