"""Rewrites a loop nest that destructively updates a tensor into one that stores each tile.

%t = load %in                                 scf.for %i {
%r = scf.for %i iter_args(%a = %t) {            %s = load %in[%i][4]
  %s = extract_slice %a[%i][4]          ->      store f(%s), %out[%i][4]
  scf.yield insert_slice f(%s) into %a[%i][4] }
}
store %r, %out
"""

from collections.abc import Sequence

from pyopt.analysis.dispatch_memory import group_accesses_by_storage, is_same_slice
from pyopt.dialects import scf, tensor
from pyopt.dialects.iree_tensor_ext import LoadOp, StoreOp
from pyopt.ir import Op, TransformError, Value
from pyopt.rewrite import PatternSet, Rewriter, pattern
from pyopt.rewrite.greedy import apply_patterns
from pyopt.transforms.tensor.empty_folding import get_fold_tensor_empty_patterns
from pyopt.transforms.tensor.slices import compose_slices


@pattern(tensor.ExtractSliceOp)
def fold_slice_of_load(op: tensor.ExtractSliceOp, rewriter: Rewriter) -> bool:
    """Replace a slice of a load by a load at `op`. `check_independent` fails if that crosses a store."""
    if not isinstance(load := op.source.op, LoadOp):
        return False
    slice_parameters = compose_slices(rewriter, load, op.slice)
    rewriter.replace_with(op, LoadOp(load.memory, load.dims, *slice_parameters, result=op.result.type))
    return True


def store_tiles(
    kernel: Op, loops: Sequence[scf.ForOp], is_result_covered: Sequence[bool], rewriter: Rewriter
) -> None:
    """Replace the stores of the results of `loops`, whose tiles are disjoint, by a store of each tile.

    `is_result_covered` tells for each result whether the tiles write all its elements.
    """
    outermost_loop, innermost_loop = loops[0], loops[-1]
    # The offsets of a store may be computed after the loop nest.
    rewriter.before(kernel.regions[0].entry.terminator).move_to_insertion_point(outermost_loop)
    body_rewriter = rewriter.before(innermost_loop.body.terminator)
    for result, init, yielded_value, is_covered in zip(
        outermost_loop.results, outermost_loop.inits, innermost_loop.yielded, is_result_covered
    ):
        rewriter.replace_uses(result, init, lambda user: isinstance(user, tensor.DimOp))
        for store in result.users:
            if not isinstance(store, StoreOp) or store.block is not outermost_loop.block:
                raise TransformError(f"expected only stores to use a result, but got '{store.name}'")
            if not is_covered and not (isinstance(init.op, LoadOp) and is_same_slice(init.op, store)):
                raise TransformError(
                    f"the tiles do not cover a result that is not updated in place: {result.type}"
                )
            _store_tile(yielded_value, store, body_rewriter)
            rewriter.erase(store)
    _erase_iter_args(loops, rewriter)
    apply_patterns(kernel, PatternSet(fold_slice_of_load) + get_fold_tensor_empty_patterns(), rewriter)


def _store_tile(updated_tensor: Value, store: StoreOp, rewriter: Rewriter) -> None:
    # The insertion of an empty tile has been folded away.
    if not isinstance(insert_op := updated_tensor.op, tensor.InsertSliceOp):
        raise TransformError(
            "expected non-empty tiles, but got an empty tile of a stored result"
            f" of type {updated_tensor.type}"
        )
    slice_parameters = compose_slices(rewriter, store, insert_op.slice)
    rewriter.insert(StoreOp(insert_op.source, store.memory, store.dims, *slice_parameters))


def _erase_iter_args(loops: Sequence[scf.ForOp], rewriter: Rewriter) -> None:
    """Replace the iter args of `loops` by their inits: each tile reads only elements that no other writes."""
    inits = loops[0].inits
    for loop in reversed(loops):
        before_loop = rewriter.before(loop)
        new_loop = before_loop.insert(scf.ForOp.build(loop.lower_bound, loop.upper_bound, loop.step))
        before_loop.before(new_loop.body.terminator).inline_body(
            loop.body, [new_loop.induction_variable, *inits]
        )
        before_loop.replace(loop, inits, replacement_op=new_loop)


def check_independent(kernel: Op) -> None:
    """Raise `TransformError` if a workgroup of `kernel` may access elements that another one writes."""
    for *earlier_accesses, last_access in group_accesses_by_storage(kernel).values():
        if not any(isinstance(op, StoreOp) for op in (*earlier_accesses, last_access)):
            continue
        if not isinstance(last_access, StoreOp) or any(isinstance(op, StoreOp) for op in earlier_accesses):
            raise TransformError("a tensor is used again after it has been stored to")
        if not all(is_same_slice(load, last_access) for load in earlier_accesses):
            raise TransformError("a tile reads elements that another workgroup may overwrite")
