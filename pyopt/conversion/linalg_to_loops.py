"""Lowers structured ops on memrefs to loops over their elements.

    linalg.fill ins(%x : f32) outs(%m : memref<4xf32>)

becomes

    scf.for %i = %c0 to %c4 step %c1 { memref.store %x, %m[%i] : memref<4xf32> }
"""

from collections.abc import Callable
from itertools import groupby
from operator import itemgetter

from pyopt.dialects import arith, linalg, memref, scf
from pyopt.ir import (
    AffineMap,
    Block,
    IntegerAttr,
    IntOrValue,
    Op,
    TransformError,
    Value,
    fold_to_int_or_value,
    index,
)
from pyopt.ir.blocks import drain_list
from pyopt.ir.effects import is_trivially_dead
from pyopt.ir.locations import strip_location
from pyopt.ir.traits import CONSTANT
from pyopt.rewrite import PatternSet, Rewriter
from pyopt.rewrite.greedy import apply_patterns
from pyopt.rewrite.patterns import get_canonicalization_patterns
from pyopt.transforms.affine.builders import get_or_create_index_value, s0
from pyopt.transforms.linalg.body_utils import emit_scalar_iteration
from pyopt.transforms.utils.shapes import create_folded_dim
lazy from pyopt.conversion.softmax_to_loops import can_lower_softmax, lower_softmax_to_loops
lazy from pyopt.dialects import affine
lazy from pyopt.dialects.affine.scopes import get_affine_scope, is_valid_dim, is_valid_symbol

IndexConstants = dict[tuple[Block | None, int], Value]
"""The index constants before the op that is being lowered, by block and value. Its loops reuse them."""


def _get_index_value(rewriter: Rewriter, int_or_value: IntOrValue, constants: IndexConstants | None) -> Value:
    if constants is None or isinstance(int_or_value, Value):
        return get_or_create_index_value(rewriter, int_or_value)
    key = (rewriter.block, int_or_value)
    if (constant := constants.get(key)) is None:
        constant = constants[key] = get_or_create_index_value(rewriter, int_or_value)
    elif constant.op is not None:
        constant.op.location = strip_location(constant.op.location)
    return constant


def _create_loop_sizes(
    op: linalg.StructuredOp, rewriter: Rewriter, constants: IndexConstants | None
) -> list[Value]:
    if not op.has_buffer_semantics:
        raise TransformError(f"cannot lower '{op.name}' on tensors to loops; bufferize it first", op.location)
    return [
        _get_index_value(rewriter, create_folded_dim(rewriter, value, dim), constants)
        for value, dim in op.get_loop_size_sources()
    ]


def lower_to_loops(
    op: linalg.StructuredOp,
    rewriter: Rewriter,
    constants: IndexConstants | None = None,
    *,
    parallel: bool = False,
) -> list[Op]:
    """Replace `op` with a loop nest and return the loops, outermost first. Reuse and extend `constants`.

    With `parallel`, consecutive parallel dimensions become one `scf.parallel`.
    """
    rewriter = rewriter.before(op)
    sizes = _create_loop_sizes(op, rewriter, constants)
    zero_index, one_index = _get_index_value(rewriter, 0, constants), _get_index_value(rewriter, 1, constants)
    loops: list[scf.ForOp | scf.ParallelOp] = []
    for iterator_type, loop_group in groupby(zip(op.iterator_types, sizes), key=itemgetter(0)):
        bounds = [size for _, size in loop_group]
        if parallel and iterator_type == linalg.PARALLEL:
            loops.append(scf.ParallelOp.build([zero_index] * len(bounds), bounds, [one_index] * len(bounds)))
        else:
            loops += [scf.ForOp.build(zero_index, size, one_index) for size in bounds]
    bodies = [loop.body for loop in loops]
    for body, inner_loop in zip(bodies, loops[1:]):
        body.insert(inner_loop, body.last)
    if loops:
        rewriter.insert(loops[0])
        rewriter = rewriter.before(bodies[-1].terminator)
    emit_scalar_iteration(op, [value for body in bodies for value in body.arguments], op.inits, rewriter)
    rewriter.erase(op)
    return list(loops)


def lower_to_affine_loops(
    op: linalg.StructuredOp, rewriter: Rewriter, constants: IndexConstants | None = None
) -> list[Op]:
    """Like `lower_to_loops` with `op` and `constants`, but create a nest of `affine.for`.

    If a loop size is not a valid affine dimension or symbol, the nest consists of `scf.for` instead.
    """
    rewriter, scope = rewriter.before(op), get_affine_scope(op)
    sizes = _create_loop_sizes(op, rewriter, constants)
    if not all(is_valid_dim(size, scope) for size in sizes):
        return lower_to_loops(op, rewriter, constants)
    loops: list[Op] = []
    induction_variables: list[Value] = []
    upper_bound: tuple[AffineMap, list[Value]]
    for size in map(fold_to_int_or_value, sizes):
        if isinstance(size, int):
            upper_bound = AffineMap(0, 0, [size]), []
        else:
            upper_map = AffineMap(0, 1, [s0]) if is_valid_symbol(size, scope) else AffineMap.identity(1)
            upper_bound = upper_map, [size]
        loop = rewriter.insert(affine.AffineForOp.build((AffineMap(0, 0, [0]), []), upper_bound))
        loops.append(loop)
        induction_variables += loop.body.arguments
        rewriter = rewriter.before(loop.body.terminator)
    emit_scalar_iteration(op, induction_variables, op.inits, rewriter, use_affine=True)
    rewriter.erase(op)
    return loops


def _erase_dead_buffers(memref_ops: list[Op], rewriter: Rewriter) -> None:
    """Erase the dead `memref_ops`, which would make the greedy driver visit all loops a second time.

    One that ends the leading constants of its block stays, since it decides the order of hoisted constants.
    """
    for op in reversed(memref_ops):
        if op.previous is not None and not op.previous.traits & CONSTANT and is_trivially_dead(op):
            rewriter.erase(op)


def lower_all_to_loops(
    root: Op,
    rewriter: Rewriter,
    lower_op: Callable[[linalg.StructuredOp, Rewriter, IndexConstants], object] = lower_to_loops,
) -> None:
    """Call `lower_op` on each structured op under `root` that has buffer semantics.

    A `linalg.softmax` on memrefs always becomes `scf.for` loops.
    """
    constants: IndexConstants = {}
    ops = root.walk_materialized_post_order()
    memref_ops = [op for op in ops[:-1] if op.dialect == "memref" and op.results and not op.regions]
    ops = [op for op in ops if isinstance(op, (linalg.StructuredOp, linalg.SoftmaxOp, arith.ConstantOp))]
    for op in drain_list(ops):
        if isinstance(op, arith.ConstantOp):
            if op.result.type is index and isinstance(op.value, IntegerAttr):
                constants.setdefault((op.block, op.value.value), op.result)
        elif isinstance(op, linalg.StructuredOp) and op.has_buffer_semantics:
            lower_op(op, rewriter, constants)
        elif isinstance(op, linalg.SoftmaxOp) and can_lower_softmax(op):
            lower_softmax_to_loops(op, rewriter)
    _erase_dead_buffers(memref_ops, rewriter)
    apply_patterns(root, PatternSet(*get_canonicalization_patterns(memref.DimOp)), rewriter)
