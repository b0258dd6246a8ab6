"""Transposes one operand of a structured op, and adapts the op to the new layout."""

from collections.abc import Sequence

from pyopt.dialects import linalg, memref, tensor
from pyopt.ir import AffineMap, Op, TensorType, TransformError, Value, get_element_type_or_self, registry
from pyopt.rewrite import Rewriter
from pyopt.transforms.linalg.body_utils import build_generic_with_body
from pyopt.transforms.linalg.relayout_folding import build_with_permuted_packed_dims
from pyopt.transforms.linalg.transposes import create_transpose
from pyopt.transforms.utils.shapes import get_mixed_sizes, reify_result_shape

_FHWC_TO_HWCF = (1, 2, 3, 0)


def _permute_operand_map(
    op: linalg.StructuredOp, operand_index: int, permutation: Sequence[int]
) -> tuple[AffineMap, ...]:
    """Return the indexing maps of `op`, with the results of map `operand_index` permuted."""
    indexing_maps = list(op.indexing_maps)
    results = indexing_maps[operand_index].results
    indexing_maps[operand_index] = indexing_maps[operand_index].with_results(
        [results[dim] for dim in permutation]
    )
    return tuple(indexing_maps)


def _find_pack(op: linalg.StructuredOp, relayout: linalg.RelayoutOp) -> linalg.PackOp:
    """Return `relayout` if it packs an operand of `op`, or the pack of the init whose result it unpacks."""
    pack: Op | None = relayout
    if isinstance(relayout, linalg.UnPackOp):
        if relayout.source.op is not op:
            raise TransformError(f"expected the source of 'linalg.unpack' to be a result of '{op.name}'")
        pack = op.inits[relayout.source.index].op
    if not isinstance(pack, linalg.PackOp):
        raise TransformError(
            "expected the init of the unpacked result to be a 'linalg.pack'"
            f", but got {repr(pack.name) if pack else 'a block argument'}"
        )
    if len(pack.result.uses) != 1 or pack.result.users[0] is not op:
        raise TransformError(
            f"expected the only use of 'linalg.pack' to be an operand of '{op.name}'"
            f", but got the users {[user.name for user in pack.result.users]}"
        )
    return pack


def transpose_packed_operand(
    op: linalg.StructuredOp,
    relayout_op: linalg.RelayoutOp,
    outer_permutation: Sequence[int],
    inner_permutation: Sequence[int],
    rewriter: Rewriter,
) -> tuple[linalg.GenericOp, linalg.PackOp, list[linalg.UnPackOp]]:
    """Permute the layout of the operand of `op` that `relayout_op` packs or unpacks, and return the new ops.

        generic ins(pack %a inner_dims_pos = [0, 1] : 4x2x8x16)          // inner_permutation = [1, 0]
            ->    generic ins(pack %a inner_dims_pos = [1, 0] : 4x2x16x8)

    An empty permutation is the identity. The result of a permuted init must be used only by unpacks.
    """
    pack = _find_pack(op, relayout_op)
    rank, tile_count = pack.unpacked_type.rank, len(pack.inner_dims_pos)
    for name, order, count in (("outer", outer_permutation, rank), ("inner", inner_permutation, tile_count)):
        if order and sorted(order) != list(range(count)):
            raise TransformError(
                f"expected '{name}_perm' to be a permutation of {count} dimensions, but got {list(order)}"
            )
    permutation = [
        *(outer_permutation or range(rank)),
        *[rank + dim for dim in inner_permutation or range(tile_count)],
    ]
    operand_index = op.operands.index(pack.result)
    result_index = operand_index - len(op.inputs)
    unpack_ops = []
    for user in op.results[result_index].users if result_index >= 0 else ():
        if not isinstance(user, linalg.UnPackOp) or user.unpacked_type.rank != rank or user.dest.op is op:
            raise TransformError(
                f"expected only unpacks to rank {rank} to use result #{result_index}, but got '{user.name}'"
            )
        unpack_ops.append(user)

    builder = rewriter.before(pack)
    sizes = (reify_result_shape if pack.dest.op else get_mixed_sizes)(builder, pack.dest)
    packed_type = pack.packed_type
    dest = tensor.EmptyOp.build(
        [sizes[dim] for dim in permutation], packed_type.element_type, packed_type.encoding
    )
    new_pack = builder.insert(
        build_with_permuted_packed_dims(pack, permutation, pack.source, builder.value(dest))
    )
    operands = [new_pack.result if operand is pack.result else operand for operand in op.operands]
    indexing_maps = _permute_operand_map(op, operand_index, permutation)
    generic_op = rewriter.before(op).insert(
        build_generic_with_body(op, operands, indexing_maps, op.iterator_types)
    )
    new_unpacks = [
        rewriter.before(unpack).replace_with(
            unpack,
            build_with_permuted_packed_dims(
                unpack, permutation, generic_op.results[result_index], unpack.dest
            ),
        )
        for unpack in unpack_ops
    ]
    rewriter.replace_with(op, generic_op)
    rewriter.replace_with(pack, new_pack)
    return generic_op, new_pack, new_unpacks


def transpose_matmul_input(
    op: linalg.MatmulOp | linalg.BatchMatmulOp, input_index: int, rewriter: Rewriter
) -> Op:
    """Swap the last two dimensions of input `input_index` of `op` in place, and return `op`.

    matmul ins(%a, %b)    ->    matmul indexing_maps = [(k, m), (k, n), (m, n)] ins(transpose %a, %b)
    """
    if not op.has_tensor_semantics:
        raise TransformError(f"expected '{op.name}' to have tensor operands, but got memrefs")
    rank, actual_rank = op.batch_count + 2, len(op.indexing_maps[input_index].results)
    if actual_rank != rank:
        raise TransformError(f"expected input #{input_index} to have rank {rank}, but got {actual_rank}")
    permutation = [*range(rank - 2), rank - 1, rank - 2]
    transpose_op = create_transpose(rewriter.before(op), op.inputs[input_index], permutation)
    rewriter.set_operand(op, input_index, transpose_op.results[0])
    rewriter.update(op, indexing_maps=_permute_operand_map(op, input_index, permutation))
    return op


def transpose_filter(op: linalg.StructuredOp, rewriter: Rewriter) -> Op:
    """Replace the convolution `op` with one whose filter has the output channels last, and return that.

    conv_2d_nhwc_fhwc ins(%image, %filter)    ->    conv_2d_nhwc_hwcf ins(%image, transpose %filter)
    """
    if op.name not in ("linalg.conv_2d_nhwc_fhwc", "linalg.conv_2d_nhwc_fhwc_q"):
        raise TransformError(f"expected 'linalg.conv_2d_nhwc_fhwc' or its '_q' variant, but got '{op.name}'")
    builder, weights = rewriter.before(op), op.inputs[1]
    transposed_filter: Value
    if isinstance(weights.type, TensorType):
        transposed_filter = create_transpose(builder, weights, _FHWC_TO_HWCF).results[0]
    else:
        sizes = get_mixed_sizes(builder, weights)
        transposed_filter = builder.value(
            memref.AllocOp.build(
                [sizes[dim] for dim in _FHWC_TO_HWCF], get_element_type_or_self(weights.type)
            )
        )
        builder.insert(linalg.TransposeOp([weights], [transposed_filter], permutation=_FHWC_TO_HWCF))
        rewriter.after(op).insert(memref.DeallocOp(transposed_filter))
    op_class = registry.find_op(op.name.replace("fhwc", "hwcf"))
    assert op_class is not None and isinstance(op, linalg.WindowOp)
    inputs = [op.inputs[0], transposed_filter, *op.inputs[2:]]
    return builder.replace_with(op, op_class(inputs, op.inits, strides=op.strides, dilations=op.dilations))
