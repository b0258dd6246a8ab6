"""Loop-invariant subset hoisting for the iter args of sequential loops."""

from pyopt.analysis.subsets import SubsetAccess, get_subset_access
from pyopt.analysis.trip_counts import has_positive_trip_count
from pyopt.interfaces.control_flow import LoopLikeOpInterface
from pyopt.interfaces.shapes import ShapedDimOpInterface
from pyopt.ir import Block, Op, Value
from pyopt.ir.effects import find_first_aborting_op
from pyopt.ir.lazy_dict import LazyDict
from pyopt.rewrite import Rewriter

MAX_HOISTED_ACCESSES = 256
"""Accesses to one tensor, or writes to one memref, in a loop that any are hoisted from. Past it, all stay."""


def hoist_subsets(loop: Op, rewriter: Rewriter) -> None:
    """Hoist the matching reads and writes of invariant subsets out of `loop`, as new iter args.

        %r = scf.for ... iter_args(%t = %x) {
          %a = extract_slice %t[%k]
          yield insert_slice f(%a) into %t[%k]
        }

    becomes

        %s = extract_slice %x[%k]
        %u, %v = scf.for ... iter_args(%t = %x, %a = %s) { yield %t, f(%a) }
        %r = insert_slice %v into %u[%k]

    The subset may be out of bounds if `loop` has no iterations. Unless one of the two is disproved, the
    loop and the hoisted ops are placed in a zero-trip guard. Such a subset stays in `loop` if an op that may
    abort precedes its read.
    """
    model = LoopLikeOpInterface.get(loop)
    if model is None or (yield_op := model.get_yield_op()) is None:
        return
    iter_arg_index, is_guarded = 0, False
    first_aborting_ops: LazyDict[Block, Op | None] = LazyDict(find_first_aborting_op)
    while iter_arg_index < len(loop.results):
        accesses = _collect_accesses(model, iter_arg_index) or []
        write_accesses = [access for access in accesses if access.is_write]
        for write_access in write_accesses if len(accesses) <= MAX_HOISTED_ACCESSES else ():
            if read_accesses := _find_matching_reads(loop, write_access, accesses):
                read_op, body = read_accesses[0].op, loop.regions[0].entry
                aborting_op = first_aborting_ops[body]
                is_reached = read_op.block is body and (
                    not aborting_op or read_op.is_before_in_block(aborting_op)
                )
                if not (
                    (is_reached and (is_guarded or has_positive_trip_count(loop)))
                    or write_access.is_in_bounds(_get_init(loop, iter_arg_index))
                ):
                    if (
                        not is_reached
                        or model.get_trip_count() == 0
                        or not model.create_zero_trip_guard(rewriter)
                    ):
                        continue
                    is_guarded = True
                _hoist_accesses(model, yield_op, iter_arg_index, read_accesses, write_access, rewriter)
                break
        else:
            iter_arg_index += 1


def hoist_all_subsets(root: Op, rewriter: Rewriter) -> None:
    """Hoist the invariant subset ops of each loop in `root`, inner loops first."""
    for op in root.walk_materialized_post_order():
        if op.regions:
            hoist_subsets(op, rewriter)


def _get_init(loop: Op, iter_arg_index: int) -> Value:
    return loop.operands[iter_arg_index - len(loop.results)]


def _collect_accesses(loop: LoopLikeOpInterface, iter_arg_index: int) -> list[SubsetAccess] | None:
    """Return the accesses to iter arg `iter_arg_index` in def-use order, reads before writes.

    Return `None` unless they form a single chain from the iter arg to the yield, with no other uses.
    """
    accesses: list[SubsetAccess] = []
    tensor: Value | None = loop.get_iter_arg(iter_arg_index)
    while tensor is not None:
        updates: list[tuple[list[SubsetAccess], Value | None]] = []
        for user, operand_index in tensor.uses:
            access = get_subset_access(user)
            if access is not None and access.container is tensor and access.value is not tensor:
                if access.is_write:
                    updates.append(([access], user.results[0]))
                else:
                    accesses.append(access)
            elif user is loop.get_yield_op() and operand_index == iter_arg_index:
                updates.append(([], None))
            elif (inner_loop := LoopLikeOpInterface.get(user)) and inner_loop.get_yield_op():
                inner_index = operand_index - len(user.operands) + len(user.results)
                if inner_index < 0 or (inner_accesses := _collect_accesses(inner_loop, inner_index)) is None:
                    return None
                updates.append((inner_accesses, user.results[inner_index]))
            elif not ShapedDimOpInterface.is_implemented_by(user):
                return None
        if len(updates) != 1:
            return None
        accesses += updates[0][0]
        tensor = updates[0][1]
    return accesses


def _is_invariant(loop: Op, access: SubsetAccess) -> bool:
    other_operands = [value for value in access.op.operands if value not in (access.container, access.value)]
    return access.op.parent is loop and not any(map(loop.contains, other_operands))


def _find_matching_reads(loop: Op, write: SubsetAccess, accesses: list[SubsetAccess]) -> list[SubsetAccess]:
    """Return the reads of the subset of `write` that precede it, if all other `accesses` are disjoint."""
    if not _is_invariant(loop, write):
        return []
    preceding_accesses = accesses[: accesses.index(write)]
    read_accesses = [
        access for access in preceding_accesses if not access.is_write and access.is_equivalent(write)
    ]
    if not read_accesses or not _is_invariant(loop, read_accesses[0]):
        return []
    other_accesses = [access for access in accesses if access is not write and access not in read_accesses]
    return read_accesses if all(write.is_disjoint(access) for access in other_accesses) else []


def _hoist_accesses(
    model: LoopLikeOpInterface,
    yield_op: Op,
    iter_arg_index: int,
    reads: list[SubsetAccess],
    write: SubsetAccess,
    rewriter: Rewriter,
) -> None:
    loop = model.op
    new_read = rewriter.before(loop).clone(reads[0].op, {reads[0].container: _get_init(loop, iter_arg_index)})
    (iter_arg,) = model.add_iter_args(new_read.results, rewriter)
    rewriter.set_operand(yield_op, len(loop.results) - 1, write.value)
    result = loop.results[iter_arg_index]
    new_write = rewriter.after(loop).clone(write.op, {write.container: result, write.value: loop.results[-1]})
    rewriter.replace_uses(result, new_write.results[0], lambda user: user is not new_write)
    rewriter.replace(write.op, [write.container], replacement_op=new_write)
    for read_access in reads:
        rewriter.replace(read_access.op, [iter_arg], replacement_op=new_read)
