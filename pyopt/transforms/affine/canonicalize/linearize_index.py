"""Folds and canonicalization patterns of `affine.delinearize_index` and `affine.linearize_index`."""

import math
from collections.abc import Sequence

from pyopt.analysis.affine_simplify import ONE
from pyopt.dialects.affine import AffineDelinearizeIndexOp, AffineLinearizeIndexOp
from pyopt.dialects.affine.scopes import is_only_dim
from pyopt.ir import AffineSymbol, IntegerAttr, IntOrValue, Value, fold_to_int_or_value, index
from pyopt.rewrite import Rewriter
from pyopt.rewrite.patterns import FoldResult, canonical, register_fold
from pyopt.transforms.affine.builders import get_or_create_index_value, make_composed_affine_apply

PaddedBasis = Sequence[IntOrValue | None]
"""The size of each component of a multi-index. The outermost size may be `None`."""


def _get_explicit_sizes(basis: PaddedBasis) -> list[IntOrValue]:
    return [size for size in basis if size is not None]


def _create_delinearize(rewriter: Rewriter, linear_index: Value, basis: PaddedBasis) -> list[Value]:
    op = AffineDelinearizeIndexOp.build(
        linear_index, _get_explicit_sizes(basis), has_outer_bound=basis[0] is not None
    )
    return rewriter.insert(op).results


def _create_linearize(
    rewriter: Rewriter, multi_index: Sequence[Value], basis: PaddedBasis, disjoint: bool
) -> Value:
    if not multi_index:
        return get_or_create_index_value(rewriter, 0)
    return rewriter.value(AffineLinearizeIndexOp(multi_index, _get_explicit_sizes(basis), disjoint=disjoint))


def _get_constant_ints(values: Sequence[IntOrValue]) -> list[int] | None:
    constants = [constant for constant in map(fold_to_int_or_value, values) if isinstance(constant, int)]
    return constants if len(constants) == len(values) else None


@register_fold(AffineDelinearizeIndexOp, AffineLinearizeIndexOp)
def fold_constant_basis(op: AffineDelinearizeIndexOp | AffineLinearizeIndexOp) -> FoldResult:
    basis = [
        constant if isinstance(constant := fold_to_int_or_value(size), int) and constant > 0 else size
        for size in op.basis
    ]
    if basis == op.basis:
        return None
    op.set_fields(basis=basis)
    return True


@register_fold(AffineDelinearizeIndexOp)
def fold_delinearize(op: AffineDelinearizeIndexOp) -> FoldResult:
    if len(op.results) == 1:
        return op.linear_index
    quotient, sizes = fold_to_int_or_value(op.linear_index), _get_constant_ints(op.effective_basis)
    if not isinstance(quotient, int) or sizes is None or min(sizes) <= 0:
        return None
    multi_index = []
    for size in reversed(sizes):
        quotient, component = divmod(quotient, size)
        multi_index.append(component)
    return [IntegerAttr(component, index) for component in [quotient, *reversed(multi_index)]]


@register_fold(AffineLinearizeIndexOp)
def fold_linearize(op: AffineLinearizeIndexOp) -> FoldResult:
    if len(op.multi_index) == 1:
        return op.multi_index[0]
    multi_index, sizes = _get_constant_ints(op.multi_index), _get_constant_ints(op.effective_basis)
    if multi_index is None or sizes is None:
        return None
    linear_index = multi_index[0]
    for component, size in zip(multi_index[1:], sizes):
        linear_index = linear_index * size + component
    return IntegerAttr(linear_index, index)


def _get_disjoint_linearize(op: AffineDelinearizeIndexOp) -> AffineLinearizeIndexOp | None:
    producer = op.linear_index.op
    return producer if isinstance(producer, AffineLinearizeIndexOp) and producer.disjoint else None


def _create_leading_results(
    rewriter: Rewriter,
    op: AffineDelinearizeIndexOp,
    producer: AffineLinearizeIndexOp,
    input_count: int,
    result_count: int,
) -> list[Value]:
    """Recompute all but the last `result_count` results of `op`, and return them.

    The omitted results correspond to the last `input_count` inputs of `producer`.
    """
    if result_count == len(op.results):
        return []
    linear_index = _create_linearize(
        rewriter, producer.multi_index[:-input_count], producer.padded_basis[:-input_count], True
    )
    return _create_delinearize(rewriter, linear_index, op.padded_basis[:-result_count])


@canonical(AffineDelinearizeIndexOp)
def cancel_delinearize_of_linearize_tail(op: AffineDelinearizeIndexOp, rewriter: Rewriter) -> bool:
    """Forward the trailing inputs of a `disjoint` linearization whose basis elements match those of `op`.

    `disjoint` guarantees that the outermost input is in bounds too.
    """
    if (producer := _get_disjoint_linearize(op)) is None:
        return False
    tail_length = 0
    for size, producer_size in zip(reversed(op.effective_basis), reversed(producer.basis)):
        if size != producer_size:
            break
        tail_length += 1
    if not tail_length:
        return False
    rewriter.replace(
        op,
        _create_leading_results(rewriter, op, producer, tail_length, tail_length)
        + producer.multi_index[-tail_length:],
    )
    return True


@canonical(AffineDelinearizeIndexOp)
def drop_unit_extent_basis(op: AffineDelinearizeIndexOp, rewriter: Rewriter) -> bool:
    basis = op.padded_basis
    if 1 not in basis:
        return False
    zero_constant, new_basis = get_or_create_index_value(rewriter, 0), [size for size in basis if size != 1]
    multi_index = iter(_create_delinearize(rewriter, op.linear_index, new_basis) if new_basis else ())
    rewriter.replace(op, [zero_constant if size == 1 else next(multi_index) for size in basis])
    return True


@canonical(AffineDelinearizeIndexOp)
def split_delinearize_of_last_input(op: AffineDelinearizeIndexOp, rewriter: Rewriter) -> bool:
    """Delinearize the last linearized input separately, if trailing sizes of `op` multiply to its size."""
    producer = _get_disjoint_linearize(op)
    if (
        producer is None
        or not producer.effective_basis
        or not isinstance(last_size := producer.basis[-1], int)
    ):
        return False
    product = 1
    for tail_length, size in enumerate(reversed(op.effective_basis), 1):
        if not isinstance(size, int):
            break
        product *= size
        if product == last_size and tail_length > 1:
            leading_results = _create_leading_results(rewriter, op, producer, 1, tail_length)
            rewriter.replace(
                op,
                leading_results
                + _create_delinearize(rewriter, producer.multi_index[-1], op.basis[-tail_length:]),
            )
            return True
    return False


def _count_matching_inputs(op: AffineLinearizeIndexOp, start: int, producer: AffineDelinearizeIndexOp) -> int:
    """Return how many inputs of `op` from `start` are consecutive results of `producer` with equal sizes."""
    result_index = op.multi_index[start].index
    basis, producer_basis = op.padded_basis[start:], producer.padded_basis[result_index:]
    is_bounded_by_disjoint = op.disjoint and producer_basis[0] is None
    if not (basis[0] == producer_basis[0] or start == result_index == 0 or is_bounded_by_disjoint):
        return 0
    component_pairs = zip(
        zip(op.multi_index[start + 1 :], basis[1:]),
        zip(producer.results[result_index + 1 :], producer_basis[1:]),
    )
    matches = [lhs == rhs for lhs, rhs in component_pairs]
    return 1 + [*matches, False].index(False)


def _is_affine_product(sizes: PaddedBasis) -> bool:
    """Return whether `sizes` has at most one factor that is a dimension, as an affine map requires."""
    return sum(isinstance(size, Value) and is_only_dim(size) for size in sizes) <= 1


def _create_product(rewriter: Rewriter, sizes: PaddedBasis) -> IntOrValue | None:
    if None in sizes:
        return None
    return make_composed_affine_apply(
        rewriter, math.prod(map(AffineSymbol, range(len(sizes))), start=ONE), _get_explicit_sizes(sizes)
    )


@canonical(AffineLinearizeIndexOp)
def cancel_linearize_of_delinearize_portion(op: AffineLinearizeIndexOp, rewriter: Rewriter) -> bool:
    """Replace consecutive inputs of `op` that one `delinearize_index` produces by a single input."""
    for start_index, component in enumerate(op.multi_index):
        producer = component.op
        if (
            not isinstance(producer, AffineDelinearizeIndexOp)
            or (run_length := _count_matching_inputs(op, start_index, producer)) < 2
        ):
            continue
        run = slice(start_index, start_index + run_length)
        if not _is_affine_product(op.padded_basis[run]):
            continue
        merged_index, size = producer.linear_index, None
        if run_length < len(producer.results):
            run_basis = op.padded_basis[run]
            has_same_size = run_basis[0] == producer.padded_basis[component.index]
            if not has_same_size and not _can_adopt_outer_bound(producer, op, run_basis[0]):
                run_basis[0] = None
            size, merged_index = _merge_delinearize_results(
                rewriter.before(producer), producer, component.index, run_basis
            )
        # Replacing `producer` may have changed the operands of `op`.
        multi_index, basis = op.multi_index, op.padded_basis
        multi_index[run], basis[run] = [merged_index], [size or _create_product(rewriter, basis[run])]
        rewriter.replace(op, [_create_linearize(rewriter, multi_index, basis, op.disjoint)])
        return True
    return False


def _can_adopt_outer_bound(
    op: AffineDelinearizeIndexOp, user: AffineLinearizeIndexOp, size: IntOrValue | None
) -> bool:
    """Return whether result 0 of `op` can be bounded by `size`, its size in `user`.

    An index outside that bound makes all results of `op` poison, so they must only reach a poison result.
    """
    is_only_user = all(other_user is user for result in op.results for other_user in result.users)
    return isinstance(size, int) and user.disjoint and is_only_user


def _merge_delinearize_results(
    rewriter: Rewriter, op: AffineDelinearizeIndexOp, start: int, run_basis: PaddedBasis
) -> tuple[IntOrValue | None, Value]:
    """Split `op` into two ops, the first of which merges the results from `start` with sizes `run_basis`.

    Return the size and the value of the merged result.
    """
    size, basis = _create_product(rewriter, run_basis), op.padded_basis
    basis[start : start + len(run_basis)] = [size]
    outer_results = _create_delinearize(rewriter, op.linear_index, basis)
    inner_results = _create_delinearize(rewriter, outer_results[start], run_basis)
    rewriter.replace(op, outer_results[:start] + inner_results + outer_results[start + 1 :])
    return size, outer_results[start]


@canonical(AffineLinearizeIndexOp)
def drop_leading_zero(op: AffineLinearizeIndexOp, rewriter: Rewriter) -> bool:
    if fold_to_int_or_value(op.multi_index[0]) != 0:
        return False
    rewriter.replace(op, [_create_linearize(rewriter, op.multi_index[1:], op.effective_basis, op.disjoint)])
    return True


@canonical(AffineLinearizeIndexOp)
def drop_unit_components(op: AffineLinearizeIndexOp, rewriter: Rewriter) -> bool:
    """Remove the inputs of `op` that have size 1 and are known to be 0."""
    component_sizes = zip(op.multi_index, op.padded_basis)
    remaining_pairs = [
        (component, size)
        for component, size in component_sizes
        if size != 1 or not (op.disjoint or fold_to_int_or_value(component) == 0)
    ]
    if len(remaining_pairs) == len(op.multi_index):
        return False
    multi_index, basis = (
        [component for component, _ in remaining_pairs],
        [size for _, size in remaining_pairs],
    )
    rewriter.replace(op, [_create_linearize(rewriter, multi_index, basis, op.disjoint)])
    return True
