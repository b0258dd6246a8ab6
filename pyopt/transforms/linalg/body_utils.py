"""Utilities that build, move or inline the body of a structured op."""

from collections.abc import Callable, Sequence

from pyopt.dialects import linalg
from pyopt.ir import AffineMap, IntOrValue, MemRefType, TensorType, Value, get_shape
from pyopt.rewrite import Rewriter
from pyopt.transforms.affine.builders import get_or_create_index_value, make_composed_affine_apply
from pyopt.transforms.utils.shapes import get_shaped_op_class
lazy from pyopt.dialects import affine


def build_generic_with_body(
    op: linalg.StructuredOp,
    operands: Sequence[Value],
    indexing_maps: Sequence[AffineMap],
    iterator_types: Sequence[str],
) -> linalg.GenericOp:
    """Return a detached `linalg.generic` that takes the body of `op`, and has as many inputs and inits."""
    input_count = len(op.inputs)
    return linalg.GenericOp.build(
        operands[:input_count], operands[input_count:], indexing_maps, iterator_types, op.body.take_body()
    )


def build_indexed_fill(
    dest: Value, create_element: Callable[[Rewriter, list[Value]], Value]
) -> linalg.GenericOp:
    """Return a detached op that sets each element of `dest` to `create_element(body_rewriter, indices)`."""
    rank = len(get_shape(dest.type))

    def build_body(body: Rewriter, arguments: list[Value]) -> list[Value]:
        return [create_element(body, [body.value(linalg.IndexOp(dim=dim)) for dim in range(rank)])]

    return linalg.GenericOp.build(
        [], [dest], [AffineMap.identity(rank)], [linalg.PARALLEL] * rank, build_body
    )


def substitute_indices(
    index_ops: Sequence[linalg.IndexOp],
    new_to_old_map: AffineMap,
    symbols: Sequence[IntOrValue],
    rewriter: Rewriter,
) -> None:
    """Rewrite `index_ops` to keep their values. `new_to_old_map` maps the new loops to the old ones."""
    if not index_ops or new_to_old_map.is_identity:
        return
    assert index_ops[0].block is not None
    entry_builder = rewriter.at_start(index_ops[0].block)
    used_loops = set().union(*[new_to_old_map.results[op.dim].get_used_dims() for op in index_ops])
    new_loops: list[IntOrValue] = [
        entry_builder.value(linalg.IndexOp(dim=loop)) if loop in used_loops else 0
        for loop in range(new_to_old_map.dim_count)
    ]
    for op in index_ops:
        builder = rewriter.before(op)
        old_index = make_composed_affine_apply(
            builder, new_to_old_map.with_results([new_to_old_map.results[op.dim]]), [*new_loops, *symbols]
        )
        builder.replace(op, [get_or_create_index_value(builder, old_index)])


def _create_indices(
    rewriter: Rewriter, indexing_map: AffineMap, loop_indices: Sequence[Value]
) -> list[Value]:
    indices = []
    for expr, loop in zip(indexing_map.results, indexing_map.dim_positions):
        if loop is not None and loop_indices[loop].op is None:
            indices.append(loop_indices[loop])  # An induction variable has no producer to compose with.
        else:
            index = make_composed_affine_apply(rewriter, indexing_map.with_results([expr]), loop_indices)
            indices.append(get_or_create_index_value(rewriter, index))
    return indices


def create_element_read(
    rewriter: Rewriter,
    operand: Value,
    indexing_map: AffineMap,
    loop_indices: Sequence[Value],
    *,
    use_affine: bool = False,
) -> Value:
    """Return the element of `operand` that the body receives in the iteration `loop_indices`."""
    if not isinstance(operand.type, (TensorType, MemRefType)):
        return operand
    indices = _create_indices(rewriter, indexing_map, loop_indices)
    if use_affine:
        return rewriter.value(affine.AffineLoadOp(operand, indices, map=AffineMap.identity(len(indices))))
    read_class = get_shaped_op_class(
        operand.type, "extract" if isinstance(operand.type, TensorType) else "load"
    )
    return rewriter.value(read_class.create([operand, *indices], (operand.type.element_type,), {}, {}))


def emit_scalar_iteration(
    op: linalg.StructuredOp,
    loop_indices: Sequence[Value],
    inits: Sequence[Value],
    rewriter: Rewriter,
    *,
    use_affine: bool = False,
) -> list[Value]:
    """Create the scalar ops of iteration `loop_indices` of `op`, and return the updated tensor `inits`.

    With `use_affine`, the operands are memrefs, and are accessed with `affine.load` and `affine.store`.
    """
    mapping = {}
    body = op.read_only_body
    for operand, indexing_map, argument in zip([*op.inputs, *inits], op.indexing_maps, body.arguments):
        if argument.uses:
            mapping[argument] = create_element_read(
                rewriter, operand, indexing_map, loop_indices, use_affine=use_affine
            )
    for body_op in body.body_ops:
        if isinstance(body_op, linalg.IndexOp):
            mapping[body_op.result] = loop_indices[body_op.dim]
        else:
            rewriter.clone(body_op, mapping)
    results: list[Value] = []
    for value, init, indexing_map in zip(body.terminator.operands, inits, op.init_maps):
        element, indices = mapping.get(value, value), _create_indices(rewriter, indexing_map, loop_indices)
        if use_affine:
            rewriter.insert(
                affine.AffineStoreOp(element, init, indices, map=AffineMap.identity(len(indices)))
            )
            continue
        result_types = [init.type] if isinstance(init.type, TensorType) else []
        write_class = get_shaped_op_class(init.type, "insert" if result_types else "store")
        results += rewriter.insert(
            write_class.create([element, init, *indices], result_types, {}, {})
        ).results
    return results
