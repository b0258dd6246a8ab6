"""Moves casts to the default memory space below the ops that use them."""

from pyopt.dialects import memref
from pyopt.dialects.memref.layouts import get_memory_space
from pyopt.ir import MemRefType, Op, UnrankedMemRefType
from pyopt.ir.constraints import MEMREF
from pyopt.rewrite import PatternSet, Rewriter, apply_patterns, pattern

_VIEW_OPS = (
    memref.AssumeAlignmentOp,
    memref.CastOp,
    memref.CollapseShapeOp,
    memref.ExpandShapeOp,
    memref.ReinterpretCastOp,
    memref.ReshapeOp,
    memref.SubViewOp,
    memref.TransposeOp,
    memref.ViewOp,
)
_ACCESS_OP_NAMES = {
    *("memref.load", "memref.store", "memref.atomic_rmw"),
    *("vector.load", "vector.store", "vector.maskedload", "vector.maskedstore", "vector.gather"),
    *("vector.scatter", "vector.expandload", "vector.compressstore"),
    *("vector.transfer_read", "vector.transfer_write"),
}


def bubble_down_memory_space_casts(root: Op, rewriter: Rewriter) -> None:
    """Make the accesses and views in `root` use the source of a cast to the default memory space.

    memref.load (memref.memory_space_cast %m)       ->    memref.load %m
    memref.subview (memref.memory_space_cast %m)    ->    memref.memory_space_cast (memref.subview %m)
    """
    apply_patterns(root, PatternSet(_bubble_down_cast), rewriter, top_down=True)


@pattern(Op)
def _bubble_down_cast(op: Op, rewriter: Rewriter) -> bool:
    if op.name not in _ACCESS_OP_NAMES and not isinstance(op, _VIEW_OPS):
        return False
    # The value that `memref.store` stores may itself be a memref.
    operands = op.operands[isinstance(op, memref.StoreOp) :]
    operand = next((value for value in operands if MEMREF.accepts(value.type)), None)
    if (
        not operand
        or not isinstance(cast := operand.op, memref.MemorySpaceCastOp)
        or get_memory_space(operand.type)
    ):
        return False
    operand_index = len(op.operands) - len(operands) + operands.index(operand)
    rewriter.set_operand(op, operand_index, cast.source)
    if isinstance(op, _VIEW_OPS):
        view, memory_space = op.results[0], get_memory_space(cast.source.type)
        view_type = view.type
        assert isinstance(view_type, MemRefType | UnrankedMemRefType)
        view.type = (
            MemRefType(view_type.shape, view_type.element_type, view_type.layout, memory_space)
            if isinstance(view_type, MemRefType)
            else UnrankedMemRefType(view_type.element_type, memory_space)
        )
        new_cast = rewriter.after(op).insert(memref.MemorySpaceCastOp(view, result=view_type))
        rewriter.replace_uses(view, new_cast.result, lambda user: user is not new_cast)
    return True


_bubble_down_cast.applies_to_scalars = False
