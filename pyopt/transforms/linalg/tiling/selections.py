"""Rewrites an argmax or a compare-and-select reduction so that its iterations can run in any order."""

from collections.abc import Sequence

from pyopt.analysis.reductions import create_comparison, get_neutral_element
from pyopt.analysis.selections import Selection, SelectionOrder
from pyopt.dialects import arith, linalg, scf, tensor
from pyopt.ir import AffineMap, IntOrValue, ScalarAttr, Value, get_scalar_attr, get_shape, i1, index, registry
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_value
from pyopt.transforms.linalg.tiling.indexing import get_loop_sizes
from pyopt.transforms.utils.shapes import get_mixed_sizes
lazy from pyopt.transforms.utils.conditions import create_disjunction


class OrderIndependentSelection:
    """Adds results to `op` that record the information implied by its iteration order.

    For each order whose ties matter, one result holds the index of the selected iteration, or -1 for the
    init. If NaNs make the body order-dependent, as `maximumf` together with `ogt` does, a last result records
    whether a NaN occurred. The original op then remains as the fallback for such input.
    """

    def __init__(self, op: linalg.StructuredOp, selection: Selection) -> None:
        self.op, self.selection, self.choices = op, selection, selection.choices
        tied_orders = dict.fromkeys(
            [choice.order for choice in self.choices.values() if choice.depends_on_ties]
        )
        self.iteration_results = {
            order: len(op.inits) + index_offset for index_offset, order in enumerate(tied_orders)
        }
        self.nan_flag_result = len(op.inits) + len(tied_orders) if selection.nan_keys else None
        self.added_results = [
            *self.iteration_results.values(),
            *([] if self.nan_flag_result is None else [self.nan_flag_result]),
        ]
        self.results = [*self.choices, *self.added_results]

    def get_identity(self, result_index: int) -> ScalarAttr:
        """Return the neutral element of result `result_index`."""
        if result_index not in self.choices:
            return (
                get_scalar_attr(0, i1) if result_index == self.nan_flag_result else get_scalar_attr(-1, index)
            )
        element_type, predicate = (
            self.choices[result_index].element.type,
            dict(self.choices[result_index].order.keys).get(result_index),
        )
        if predicate is None:
            return get_scalar_attr(0, element_type)
        combiner_kind = ("max" if predicate[1] == "g" else "min") + (
            "imumf" if predicate[0] == "o" else f"{predicate[0]}i"
        )
        return get_neutral_element(combiner_kind, element_type)

    def create_op(self, rewriter: Rewriter) -> linalg.GenericOp:
        """Insert and return the op with the added results. The original op is unchanged."""
        op, first_result = self.op, next(iter(self.choices))
        init_map = op.init_maps[first_result]
        loops = [loop for loop in range(op.loop_count) if loop not in init_map.dim_positions]
        iteration_domain = get_loop_sizes(op, rewriter) if self.iteration_results and len(loops) > 1 else []
        extents = [
            get_or_create_index_value(rewriter, iteration_domain[loop])
            for loop in loops[1:]
            if iteration_domain
        ]
        sizes = get_mixed_sizes(rewriter, op.inits[first_result]) if self.added_results else []
        added_inits = [
            _create_filled_tensor(rewriter, sizes, self.get_identity(result_index))
            for result_index in self.added_results
        ]

        def create_body(body_rewriter: Rewriter, arguments: list[Value]) -> list[Value]:
            mapping, selection_ops = dict(zip(op.body.entry.arguments, arguments)), set(self.selection.ops)
            for body_op in op.body.entry.body_ops:
                if body_op not in selection_ops:
                    body_rewriter.clone(body_op, mapping)
            new_values = {
                result_index: mapping.get(choice.element, choice.element)
                for result_index, choice in self.choices.items()
            }
            if self.iteration_results:
                new_values |= dict.fromkeys(
                    self.iteration_results.values(),
                    _create_linear_iteration_index(body_rewriter, loops, extents),
                )
            if self.nan_flag_result is not None:
                new_values[self.nan_flag_result] = _create_any_nan(
                    body_rewriter, [new_values[result_index] for result_index in self.selection.nan_keys]
                )
            accumulators = [arguments[len(op.inputs) + result_index] for result_index in self.results]
            merged_values = self.merge(
                body_rewriter, list(new_values.values()), accumulators, in_order=len(loops) == 1
            )
            yielded_values = {
                result_index: mapping.get(value, value)
                for result_index, value in enumerate(op.yielded_values)
            }
            return list((yielded_values | dict(zip(self.results, merged_values))).values())

        indexing_maps = [*op.indexing_maps, *[init_map] * len(added_inits)]
        inits = [*op.inits, *added_inits]
        return rewriter.insert(
            linalg.GenericOp.build(op.inputs, inits, indexing_maps, op.iterator_types, create_body)
        )

    def merge(
        self,
        rewriter: Rewriter,
        partial_values: Sequence[Value],
        accumulators: Sequence[Value],
        *,
        in_order: bool = False,
    ) -> list[Value]:
        """Combine `partial_values` with `accumulators`, one for each of `results`, and return the new values.

        With `in_order`, `partial_values` come from later iterations than `accumulators`.
        """
        new_values, old_values = (
            dict(zip(self.results, partial_values)),
            dict(zip(self.results, accumulators)),
        )
        orders = {
            result_index: choice.order for result_index, choice in self.choices.items() if not choice.extremum
        }
        orders |= {result_index: order for order, result_index in self.iteration_results.items()}
        take_new_conditions = {
            order: _create_lexicographic_compare(
                rewriter, self._get_comparisons(order, in_order), new_values, old_values
            )
            for order in dict.fromkeys(orders.values())
        }
        merged_values = []
        for result_index in self.results:
            if result_index in orders:
                merged_values.append(
                    rewriter.value(
                        arith.SelectOp(
                            take_new_conditions[orders[result_index]],
                            new_values[result_index],
                            old_values[result_index],
                        )
                    )
                )
            else:
                op_class = registry.find_op(
                    "arith.ori"
                    if result_index == self.nan_flag_result
                    else self.choices[result_index].extremum
                )
                assert op_class is not None
                merged_values.append(
                    rewriter.value(op_class(new_values[result_index], old_values[result_index]))
                )
        return merged_values

    def _get_comparisons(self, order: SelectionOrder, in_order: bool) -> list[tuple[int, str]]:
        if order in self.iteration_results and not in_order:
            return [*order.keys, (self.iteration_results[order], "sgt" if order.selects_on_tie else "slt")]
        *leading_keys, (result_index, predicate) = order.keys
        return [*leading_keys, (result_index, f"{predicate[:2]}e" if order.selects_on_tie else predicate)]

    def replace_original(self, rewriter: Rewriter, new_results: Sequence[Value]) -> None:
        """Replace the original op by `new_results`, with a fallback to the original op if a NaN occurred."""
        op, values = self.op, new_results[: len(self.op.results)]
        if self.nan_flag_result is not None:
            has_nan = self._create_nan_check(rewriter, new_results[self.nan_flag_result])
            if_op = rewriter.insert(scf.IfOp.build(has_nan, op.result_types))
            then_rewriter = rewriter.at_end(if_op.then_region.entry)
            then_rewriter.insert(scf.YieldOp(then_rewriter.clone(op).results))
            rewriter.at_end(if_op.else_region.entry).insert(scf.YieldOp(values))
            values = if_op.results
        rewriter.replace(op, values)

    def _create_nan_check(self, rewriter: Rewriter, flags: Value) -> Value:
        inputs = [flags, *[self.op.inits[result_index] for result_index in self.selection.nan_keys]]
        rank = len(get_shape(flags.type))
        indexing_maps = [*[AffineMap.identity(rank)] * len(inputs), AffineMap.projection(rank, [])]
        false_tensor = _create_filled_tensor(rewriter, [], get_scalar_attr(0, i1))

        def create_or_body(body_rewriter: Rewriter, arguments: list[Value]) -> list[Value]:
            is_nan = body_rewriter.value(
                arith.OrIOp(arguments[0], _create_any_nan(body_rewriter, arguments[1:-1]))
            )
            return [body_rewriter.value(arith.OrIOp(is_nan, arguments[-1]))]

        any_nan = rewriter.value(
            linalg.GenericOp.build(
                inputs, [false_tensor], indexing_maps, [linalg.REDUCTION] * rank, create_or_body
            )
        )
        return rewriter.value(tensor.ExtractOp(any_nan, []))


def _create_filled_tensor(rewriter: Rewriter, sizes: Sequence[IntOrValue], value: ScalarAttr) -> Value:
    empty_tensor = rewriter.value(tensor.EmptyOp.build(sizes, value.type))
    return rewriter.value(linalg.FillOp([rewriter.create_constant(value, value.type)], [empty_tensor]))


def _create_linear_iteration_index(
    rewriter: Rewriter, loops: Sequence[int], inner_extents: Sequence[Value]
) -> Value:
    """Return the row-major index of the current iteration of `loops`."""
    linear_index, *inner_indices = [rewriter.value(linalg.IndexOp(dim=loop)) for loop in loops]
    for loop_index, extent in zip(inner_indices, inner_extents):
        linear_index = rewriter.value(
            arith.AddIOp(rewriter.value(arith.MulIOp(linear_index, extent)), loop_index)
        )
    return linear_index


def _create_any_nan(rewriter: Rewriter, values: Sequence[Value]) -> Value:
    return create_disjunction(
        [create_comparison(rewriter, "uno", value, value) for value in values], rewriter
    )


def _create_lexicographic_compare(
    rewriter: Rewriter,
    comparisons: Sequence[tuple[int, str]],
    new_values: dict[int, Value],
    old_values: dict[int, Value],
) -> Value:
    """Return an `i1`: the first of `comparisons` in which `new_values` and `old_values` differ holds."""
    (result_index, predicate), *remaining_comparisons = comparisons
    is_better = create_comparison(rewriter, predicate, new_values[result_index], old_values[result_index])
    if not remaining_comparisons:
        return is_better
    is_tie = create_comparison(
        rewriter, "oeq" if predicate[0] == "o" else "eq", new_values[result_index], old_values[result_index]
    )
    is_tie = rewriter.value(
        arith.AndIOp(
            is_tie, _create_lexicographic_compare(rewriter, remaining_comparisons, new_values, old_values)
        )
    )
    return rewriter.value(arith.OrIOp(is_better, is_tie))
