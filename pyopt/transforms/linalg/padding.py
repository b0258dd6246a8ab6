"""Pads the operands of a structured op, so that its loop sizes are static or multiples of given factors."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Literal, NamedTuple

from pyopt.analysis.value_bounds import compute_constant_upper_bound, is_less_or_equal
from pyopt.dialects import arith, bufferization, cf, linalg, tensor
from pyopt.dialects.shaped import get_static_sizes
from pyopt.interfaces.shapes import ValueDim
from pyopt.ir import (
    AffineDim,
    Attribute,
    IntOrValue,
    Op,
    OpaqueAttr,
    ParseError,
    Source,
    StringAttr,
    TensorType,
    TransformError,
    Type,
    TypedAttr,
    Value,
)
from pyopt.rewrite import Rewriter
from pyopt.syntax.lexer import Lexer
from pyopt.syntax.tables import get_rule_table
from pyopt.transforms.affine.builders import (
    d0,
    d1,
    get_or_create_index_value,
    get_or_create_index_values,
    make_composed_affine_apply,
    make_composed_affine_max,
    s0,
)
from pyopt.transforms.linalg.generalization import generalize_op
from pyopt.transforms.linalg.padded_loops import (
    check_paddable,
    get_loops_to_mask,
    get_zero_attr,
    mask_iterations,
)
from pyopt.transforms.linalg.tiling.indexing import is_sliceable_expr
from pyopt.transforms.scf.tile_using_interface.loop_nests import get_per_loop_sizes
from pyopt.transforms.scf.tile_using_interface.tile import check_sizes_dominate
from pyopt.transforms.tensor.casts import recreate_op
from pyopt.transforms.utils.shapes import create_folded_dim, create_verifiable_slice, get_mixed_sizes

CopyBack = Literal["bufferization.materialize_in_destination", "linalg.copy", "none"]


class PaddingResult(NamedTuple):
    """The padded op, its pads, and the ops that copy its results back."""

    op: linalg.StructuredOp
    pads: list[tensor.PadOp]
    copies: list[Op]


class PadOptions(NamedTuple):
    """The options of `transform.structured.pad`."""

    multiples: Mapping[int, int]
    """The loops to pad, each with the number that its new size is a multiple of."""
    values: Sequence[Attribute] = ()
    """The padding of each operand; zero by default."""
    nofold: Collection[int] = ()
    """The operands that get a pad even if they need none."""
    copy_back: CopyBack = "none"
    allow_dynamic: bool = False
    """Whether a dynamic size is rounded up at run time, and so needs no bound."""


def parse_padding_values(op: linalg.StructuredOp, attributes: Sequence[Attribute]) -> list[Attribute]:
    """Return `attributes` as padding values for the leading operands. Strings are parsed as numbers."""
    values = []
    for attribute, operand in zip(attributes, op.operands):
        element_type = linalg.get_payload_type(operand.type)
        value = (
            _parse_number(attribute.value, element_type) if isinstance(attribute, StringAttr) else attribute
        )
        is_poison = isinstance(value, OpaqueAttr) and value.text == "#ub.poison"
        if value is None or not (is_poison or (isinstance(value, TypedAttr) and value.type is element_type)):
            raise TransformError(f"expected a padding value of type {element_type}, but got {attribute}")
        values.append(value)
    return values


def _parse_number(text: str, element_type: Type) -> Attribute | None:
    source = Source(text if ":" in text or text in ("true", "false") else f"{text} : {element_type}")
    try:
        value, end_offset = Lexer(source).parse(get_rule_table("ATTR"), 0)
    except ParseError:
        return None
    return None if source.text[end_offset:].strip() else value


def pad_operands(op: linalg.StructuredOp, options: PadOptions, rewriter: Rewriter) -> PaddingResult:
    """Pad the loops of `op` in `options.multiples` to static upper bounds, and return the new ops.

        %r = linalg.matmul ins(%a, %b : tensor<4x?xf32>, tensor<?x5xf32>) ...      // ? is at most 7

    becomes

        %p = tensor.pad %a ... to tensor<4x7xf32>
        %q = tensor.pad %b ... to tensor<7x5xf32>
        %s = linalg.matmul ins(%p, %q) ...
        %r = tensor.extract_slice %s ...

    If the padding would change a result, the op becomes a generic one that skips the added iterations.
    """
    check_paddable(op)
    bounds = _get_static_bounds(op, options.multiples, options.allow_dynamic)

    def create_padded_size(builder: Rewriter, loop: int) -> IntOrValue:
        if (bound := bounds[loop]) is not None:
            return bound
        loop_size = create_folded_dim(builder, *op.get_loop_size_sources()[loop])
        return _round_up_size(builder, loop_size, options.multiples[loop])

    return _pad_loops(op, bounds, create_padded_size, options, rewriter)


def _pad_loops(
    op: linalg.StructuredOp,
    bounds: Mapping[int, int | None],
    create_padded_size: Callable[[Rewriter, int], IntOrValue],
    options: PadOptions,
    rewriter: Rewriter,
) -> PaddingResult:
    """Pad each loop in `bounds`, which has the static ones of the sizes that `create_padded_size` returns."""
    values, nofold, copy_back = options.values, options.nofold, options.copy_back
    sizes = op.static_loop_sizes()
    padded_loops = [loop for loop, bound in bounds.items() if bound is None or bound != sizes[loop]]
    _check_maps(op, padded_loops)
    padding: list[Attribute | None] = []
    for operand_index, (operand, indexing_map) in enumerate(zip(op.operands, op.indexing_maps)):
        padding_value = values[operand_index] if operand_index < len(values) else None
        is_padded = isinstance(operand.type, TensorType) and (
            operand_index in nofold or indexing_map.get_used_dims() & {*bounds}
        )
        padding.append(
            (padding_value or get_zero_attr(linalg.get_payload_type(operand.type))) if is_padded else None
        )
    masked_loops = get_loops_to_mask(op, padded_loops, padding)

    builder = rewriter.before(op)
    size_sources = op.get_loop_size_sources()
    padded_loop_sizes = {loop: create_padded_size(builder, loop) for loop in bounds}
    operands = list(op.operands)
    for operand_index, value in enumerate(padding):
        if value is not None:
            padded_sizes = _create_padded_sizes(op, operand_index, padded_loop_sizes, padded_loops, builder)
            operands[operand_index] = _create_pad(
                builder, operands[operand_index], padded_sizes, value, operand_index in nofold
            )
    pad_ops = [
        padded_operand.op
        for padded_operand, original_operand in zip(operands, op.operands)
        if padded_operand is not original_operand and isinstance(padded_operand.op, tensor.PadOp)
    ]
    result_sizes = [get_mixed_sizes(builder, init) for init in op.inits]
    loop_bounds = {loop: create_folded_dim(builder, *size_sources[loop]) for loop in masked_loops}
    if masked_loops:
        op = generalize_op(op, builder)
        builder = rewriter.before(op)
        mask_iterations(op, loop_bounds, builder)
    new_op = builder.insert(recreate_op(op, [value.type for value in operands[len(op.inputs) :]], operands))
    assert isinstance(new_op, linalg.StructuredOp)
    results = [
        builder.value(
            tensor.ExtractSliceOp.build(
                value, *create_verifiable_slice(builder, value, [0] * len(shape), shape)
            )
        )
        for value, shape in zip(new_op.results, result_sizes)
    ]
    copy_ops = (
        []
        if copy_back == "none"
        else [
            _create_copy_back(builder, copy_back, *result_and_init)
            for result_and_init in zip(results, op.inits)
        ]
    )
    rewriter.replace(op, [copy_op.results[0] for copy_op in copy_ops] or results, replacement_op=new_op)
    return PaddingResult(new_op, pad_ops, copy_ops)


def _get_static_bounds(
    op: linalg.StructuredOp, multiples: Mapping[int, int], allow_dynamic: bool
) -> dict[int, int | None]:
    """Return the padded size of each loop in `multiples`, or `None` where it stays dynamic."""
    dimensions, sizes = linalg.get_loop_operand_dims(op.indexing_maps), op.static_loop_sizes()
    bounds: dict[int, int | None] = {}
    for loop, multiple in multiples.items():
        if not 0 <= loop < op.loop_count:
            raise TransformError(f"expected a padding dimension in [0, {op.loop_count}), but got {loop}")
        if multiple <= 0:
            raise TransformError(f"expected a positive 'pad_to_multiple_of', but got {multiple}")
        bound = sizes[loop]
        if bound is None and not allow_dynamic:
            upper_bounds = [
                compute_constant_upper_bound(ValueDim(op.operands[operand_index], dim))
                for operand_index, dim in dimensions[loop]
            ]
            bound = min([max(size, 0) for size in upper_bounds if size is not None], default=None)
            if bound is None:
                raise TransformError(f"no static bound is known for the size of loop {loop}")
        bounds[loop] = padded_size = None if bound is None else -(-bound // multiple) * multiple
        if padded_size is not None and padded_size >= 2**63:
            raise TransformError(f"expected a padded size below 2^63 for loop {loop}, but got {padded_size}")
    return bounds


def _check_maps(op: linalg.StructuredOp, padded_loops: Collection[int]) -> None:
    """Raise unless each index is non-decreasing in `padded_loops`, as high padding requires."""
    for indexing_map in op.indexing_maps:
        for expr in indexing_map.results:
            if not expr.get_used_dims().isdisjoint(padded_loops) and not is_sliceable_expr(expr):
                raise TransformError(
                    f"expected an index that is linear and non-decreasing in the padded loops, but got {expr}"
                )


def _round_up_size(rewriter: Rewriter, size: IntOrValue, multiple: int) -> IntOrValue:
    return get_or_create_index_value(
        rewriter, make_composed_affine_apply(rewriter, s0.ceildiv(multiple) * multiple, [size])
    )


def _create_padded_sizes(
    op: linalg.StructuredOp,
    operand_index: int,
    padded_loop_sizes: Mapping[int, IntOrValue],
    padded_loops: Collection[int],
    rewriter: Rewriter,
) -> list[IntOrValue | None]:
    """Return the padded size of each dimension of operand `operand_index`, or `None` if it is unchanged."""
    operand, indexing_map = op.operands[operand_index], op.indexing_maps[operand_index]
    padded_sizes: list[IntOrValue | None] = []
    for dim, (expr, loop) in enumerate(zip(indexing_map.results, indexing_map.dim_positions)):
        if loop is not None or expr.get_used_dims().isdisjoint(padded_loops):
            padded_sizes.append(None if loop is None else padded_loop_sizes.get(loop))
            continue
        sizes = [
            padded_loop_sizes[loop_index]
            if loop_index in padded_loop_sizes
            else create_folded_dim(rewriter, *source)
            if loop_index in expr.get_used_dims()
            else 1
            for loop_index, source in enumerate(op.get_loop_size_sources())
        ]
        accessed_size = expr.replace([AffineDim(loop_index) - 1 for loop_index in range(op.loop_count)]) + 1
        bound = compute_constant_upper_bound(ValueDim(operand, dim))
        current_size = create_folded_dim(rewriter, operand, dim) if bound is None else bound
        padded_sizes.append(
            make_composed_affine_max(
                rewriter, [accessed_size, AffineDim(op.loop_count)], [*sizes, current_size]
            )
        )
    return padded_sizes


def _create_pad(
    rewriter: Rewriter,
    source: Value,
    padded_sizes: Sequence[IntOrValue | None],
    value: Attribute,
    nofold: bool,
) -> Value:
    source_type = source.type_as(TensorType)
    if not nofold and all(
        size is None or size == source_size for size, source_size in zip(padded_sizes, source_type.shape)
    ):
        return source
    scalar = rewriter.create_constant(value, source_type.element_type)
    high_padding: list[IntOrValue] = []
    for dim, size in enumerate(padded_sizes):
        if size is None:
            high_padding.append(0)
        elif isinstance(size, int):
            high_padding.append(
                make_composed_affine_apply(rewriter, size - d0, [create_folded_dim(rewriter, source, dim)])
            )
        else:
            high_padding.append(
                get_or_create_index_value(
                    rewriter,
                    make_composed_affine_apply(
                        rewriter, d0 - d1, [size, create_folded_dim(rewriter, source, dim)]
                    ),
                )
            )
    shape = [
        source_size if size is None else get_static_sizes([size])[0]
        for size, source_size in zip(padded_sizes, source_type.shape)
    ]
    result = source_type.with_shape(shape)
    return rewriter.value(
        tensor.PadOp.build(source, [0] * source_type.rank, high_padding, scalar, nofold=nofold, result=result)
    )


def _create_copy_back(rewriter: Rewriter, kind: CopyBack, value: Value, destination: Value) -> Op:
    if kind == "linalg.copy":
        return rewriter.insert(linalg.CopyOp([value], [destination]))
    return rewriter.insert(bufferization.MaterializeInDestinationOp(value, destination))


def pad_iteration_domain(
    op: linalg.StructuredOp,
    sizes: Sequence[IntOrValue],
    values: Sequence[Attribute],
    rewriter: Rewriter,
    *,
    to_multiple: bool = False,
) -> PaddingResult:
    """Like `pad_operands`, but pad each loop to its entry in `sizes`, or with `to_multiple` to a multiple.

    A size of 0 leaves a loop unchanged. If a loop may be longer than its new size, a `cf.assert` checks it.
    """
    check_paddable(op)
    check_sizes_dominate(op, sizes)
    target_sizes = {
        loop: size
        for loop, size in enumerate(get_per_loop_sizes(sizes, op.loop_count, "padding size"))
        if size != 0
    }
    loop_sizes, bounds = op.static_loop_sizes(), dict[int, int | None]()
    unproven_loops = []
    for loop, target in target_sizes.items():
        loop_size = loop_sizes[loop]
        dims = [
            ValueDim(op.operands[index], dim)
            for index, dim in linalg.get_loop_operand_dims(op.indexing_maps)[loop]
        ]
        bounds[loop] = target if isinstance(target, int) else None
        if to_multiple:
            if isinstance(target, int) and loop_size is not None:
                bounds[loop] = -(-loop_size // target) * target
            elif all(compute_constant_upper_bound(dim) != target for dim in dims):
                bounds[loop] = None
        elif isinstance(target, int) and loop_size is not None and target < loop_size:
            raise TransformError(
                f"expected a padding size of at least {loop_size} for loop {loop}, but got {target}"
            )
        elif not any(is_less_or_equal(dim, target) for dim in dims):
            unproven_loops.append(loop)

    def create_padded_size(builder: Rewriter, loop: int) -> IntOrValue:
        if to_multiple and bounds[loop] is not None:
            return bounds[loop] or 0
        if to_multiple:
            loop_size = create_folded_dim(builder, *op.get_loop_size_sources()[loop])
            return get_or_create_index_value(
                builder,
                make_composed_affine_apply(builder, d0.ceildiv(s0) * s0, [loop_size, target_sizes[loop]]),
            )
        if loop in unproven_loops:
            loop_size = create_folded_dim(builder, *op.get_loop_size_sources()[loop])
            operands = get_or_create_index_values(builder, [loop_size, target_sizes[loop]])
            is_within_bound = builder.value(arith.CmpIOp(*operands, predicate="sle"))
            builder.insert(
                cf.AssertOp(is_within_bound, msg=f"the size of loop {loop} exceeds its padding size")
            )
        return target_sizes[loop]

    return _pad_loops(op, bounds, create_padded_size, PadOptions({}, values), rewriter)
