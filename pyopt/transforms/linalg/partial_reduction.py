"""The partial results of a reassociated reduction: their initialization and their merge."""

from collections.abc import Collection, Sequence
from typing import Literal

from pyopt.analysis.reductions import find_combiners, has_ordered_effects
from pyopt.analysis.selections import match_selection
from pyopt.dialects import linalg, tensor
from pyopt.ir import (
    AffineExpr,
    AffineMap,
    IntOrValue,
    Op,
    TransformError,
    Value,
    get_element_type_or_self,
    get_shape,
    registry,
)
from pyopt.rewrite import Rewriter
from pyopt.transforms.linalg.tiling.selections import OrderIndependentSelection

MergeForm = Literal["reduce", "joint", "generic"]
"""A `linalg.reduce` for each result, one for all, or a `linalg.generic` for each."""


class PartialReduction:
    """Creates and merges the partial results of `op`. Raises `TransformError` if it cannot be
    reassociated.
    """

    def __init__(self, op: linalg.StructuredOp) -> None:
        if not op.reduction_loops:
            raise TransformError(f"this '{op.name}' has no reduction loop")
        if not op.has_tensor_semantics:
            raise TransformError(f"expected '{op.name}' to have tensor semantics, but it has memref operands")
        if has_ordered_effects(op):
            raise TransformError(
                f"regrouping the reduction of '{op.name}' would reorder the side effects of the body"
            )
        self.original_op = self.op = op
        selection = match_selection(op)
        self.selection = selection and OrderIndependentSelection(op, selection)
        # Each element of these results is written once, so they need no partial results.
        self.unreduced_results = [
            result_index for result_index, init_map in enumerate(op.init_maps) if init_map.is_permutation
        ]
        excluded_results = [*self.unreduced_results, *(selection.choices if selection else ())]
        combined_results = [
            result_index for result_index in range(len(op.inits)) if result_index not in excluded_results
        ]
        self.combiners = dict(zip(combined_results, find_combiners(op, excluded_results)))

    def prepare_op(self, rewriter: Rewriter) -> linalg.StructuredOp:
        """Return the op to tile. For a selection it is a new op, with extra results after the original
        ones.
        """
        if self.selection:
            self.op = self.selection.create_op(rewriter)
        return self.op

    def create_partial_init(
        self, rewriter: Rewriter, result_index: int, sizes: Sequence[IntOrValue], *, allocate: bool = False
    ) -> Op:
        """Create a `linalg.fill` of a new tensor of `sizes` with the neutral element of result
        `result_index`.
        """
        element_type = get_element_type_or_self(self.op.inits[result_index].type)
        storage_op: Op = tensor.EmptyOp.build(sizes, element_type)
        if allocate:
            alloc_op_class = registry.find_op("bufferization.alloc_tensor")
            assert alloc_op_class is not None
            empty_op, storage_op = (
                storage_op,
                alloc_op_class(storage_op.operands, result=storage_op.result_types[0]),
            )
            empty_op.erase()
        rewriter.insert(storage_op)
        identity = (
            self.selection.get_identity(result_index)
            if self.selection and result_index not in self.combiners
            else self.combiners[result_index].identity
        )
        return rewriter.insert(
            linalg.FillOp([rewriter.create_constant(identity, element_type)], storage_op.results)
        )

    def merge_and_replace(
        self,
        rewriter: Rewriter,
        partial_results: Sequence[Value],
        partial_dims: Sequence[Collection[int]],
        form: MergeForm,
    ) -> list[Op]:
        """Reduce the `partial_dims` of each of `partial_results` into its init, and replace the op.

        Return the merge op of each reduced result.
        """
        combined_results = list(self.combiners)
        # Dynamic sizes are known to be equal only if the same loop defines them.
        layouts = {
            (
                get_shape(partial_results[result_index].type),
                tuple(partial_dims[result_index]),
                _get_dynamic_dim_exprs(self.op, result_index),
            )
            for result_index in combined_results
        }
        result_groups = (
            [combined_results]
            if form == "joint" and len(layouts) == 1
            else [[result_index] for result_index in combined_results]
        )
        if self.selection:
            result_groups.append(self.selection.results)
        merge_ops = [
            self._create_merge_op(
                rewriter, result_group, partial_results, partial_dims[result_group[0]], form
            )
            for result_group in result_groups
        ]
        merged_values = {
            result_index: value
            for result_group, op in zip(result_groups, merge_ops)
            for result_index, value in zip(result_group, op.results)
        }
        values = [
            merged_values.get(result_index, partial_result)
            for result_index, partial_result in enumerate(partial_results)
        ]
        if self.selection:
            rewriter.erase(self.op)
            self.selection.replace_original(rewriter, values)
        else:
            rewriter.replace(self.op, values)
        return [
            op
            for result_index in sorted(merged_values)
            if result_index < len(self.original_op.results) and (op := merged_values[result_index].op)
        ]

    def _create_merge_op(
        self,
        rewriter: Rewriter,
        group: Sequence[int],
        partial_results: Sequence[Value],
        partial_dims: Collection[int],
        form: MergeForm,
    ) -> Op:
        inputs, inits = (
            [partial_results[result_index] for result_index in group],
            [self.op.inits[result_index] for result_index in group],
        )
        rank = len(get_shape(inputs[0].type))
        result_map = AffineMap.projection(rank, [dim for dim in range(rank) if dim not in partial_dims])
        indexing_maps = [AffineMap.identity(rank)] * len(group) + [result_map] * len(group)
        iterators = [linalg.REDUCTION if dim in partial_dims else linalg.PARALLEL for dim in range(rank)]

        def create_merge_body(body_rewriter: Rewriter, arguments: list[Value]) -> list[Value]:
            new_values, accumulators = arguments[: len(group)], arguments[-len(group) :]
            if self.selection and group[0] not in self.combiners:
                return self.selection.merge(body_rewriter, new_values, accumulators)
            return [
                self.combiners[result_index].create_merge(body_rewriter, *operand_pair)
                for result_index, operand_pair in zip(group, zip(new_values, accumulators))
            ]

        shapes = {_get_reduced_shape(partial_result, partial_dims) for partial_result in inputs} | {
            get_shape(init.type) for init in inits
        }
        if (
            form != "generic"
            and len(shapes) == 1
            and len({get_shape(partial_result.type) for partial_result in inputs}) == 1
        ):
            body = linalg.build_body([*inputs, *inits], create_merge_body)
            return rewriter.insert(linalg.ReduceOp(inputs, inits, dimensions=sorted(partial_dims), body=body))
        return rewriter.insert(
            linalg.GenericOp.build(inputs, inits, indexing_maps, iterators, create_merge_body)
        )


def _get_dynamic_dim_exprs(op: linalg.StructuredOp, result_index: int) -> tuple[AffineExpr, ...]:
    """Return the indexing expression of each dynamic dimension of init `result_index`."""
    dims = zip(op.init_maps[result_index].results, get_shape(op.inits[result_index].type))
    return tuple([expr for expr, size in dims if size is None])


def _get_reduced_shape(partial_result: Value, partial_dims: Collection[int]) -> tuple[int | None, ...]:
    return tuple([size for dim, size in enumerate(get_shape(partial_result.type)) if dim not in partial_dims])
