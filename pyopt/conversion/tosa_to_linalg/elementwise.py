"""The lowering of elementwise tosa ops, including the broadcast of dynamic sizes."""

from collections.abc import Sequence
from functools import cache, reduce

from pyopt.conversion.tosa_common.builder import Builder, get_signless_element_type, yield_input
from pyopt.conversion.tosa_common.driver import expect_integers
from pyopt.conversion.tosa_to_linalg.scalars import compute_element
from pyopt.dialects import scf, tosa
from pyopt.ir import (
    AffineMap,
    Block,
    IntegerType,
    IntOrValue,
    Region,
    TensorType,
    Value,
    get_bit_width,
    get_shape,
    i8,
    i32,
)
from pyopt.ir.affine import AffineDim
from pyopt.transforms.utils.shapes import create_cast_if_needed


class _SharedConstantBuilder(Builder):
    """A builder that creates each `index` constant of a `tensor.dim` once."""

    def __init__(self, parent: Builder) -> None:
        super().__init__(parent.rewriter)
        self.get_index = cache(parent.create_constant)

    def create_dim(self, value: Value, dim: int) -> Value:
        return self("tensor.dim", value, self.get_index(dim))


def _create_broadcast_size(
    builder: Builder, operands: Sequence[Value], dim: int
) -> tuple[IntOrValue, Value | None]:
    """Return the size of dimension `dim` after broadcasting, and an operand that is known to have it."""
    for value in operands:
        if (size := get_shape(value.type)[dim]) not in (None, 1):
            return size or 0, value
    dynamic_operands = [value for value in dict.fromkeys(operands) if get_shape(value.type)[dim] is None]
    if not dynamic_operands:
        return 1, None
    sizes = (builder.create_dim(value, dim) for value in dynamic_operands)
    source = dynamic_operands[0] if len(dynamic_operands) == 1 else None
    return reduce(lambda lhs, rhs: builder("maxui", lhs, rhs), sizes), source


def _broadcast_dynamic_dim(
    builder: _SharedConstantBuilder, value: Value, dim: int, size: IntOrValue
) -> Value:
    """Return `value`, repeated `size` times along `dim` if its size there is 1 at run time."""
    rank, one_index = len(get_shape(value.type)), builder.get_index(1)
    is_unit = builder.create_cmp("eq", builder.create_dim(value, dim), one_index)
    branch = builder.rewriter.insert(
        scf.IfOp(is_unit, then_region=Region(Block()), else_region=Region(Block()), outputs=[value.type])
    )
    body = _SharedConstantBuilder(Builder(builder.rewriter.at_end(branch.then_region.entry)))
    sizes = [size if other_dim == dim else body.create_size(value, other_dim) for other_dim in range(rank)]
    input_map = AffineMap(
        rank, 0, [0 if other_dim == dim else AffineDim(other_dim) for other_dim in range(rank)]
    )
    (result,) = body.create_generic(
        [value],
        [body.create_empty(sizes, tosa.get_element_type(value))],
        yield_input,
        [input_map, AffineMap.identity(rank)],
    )
    body.rewriter.insert(scf.YieldOp([create_cast_if_needed(body.rewriter, result, value.type)]))
    builder.rewriter.at_end(branch.else_region.entry).insert(scf.YieldOp([value]))
    return branch.results[0]


def lower_elementwise_op(parent: Builder, op: tosa.ElementwiseOp) -> Value:
    builder, operands = _SharedConstantBuilder(parent), op.broadcast_operands
    signless_values = {value: builder.convert_signedness(value) for value in dict.fromkeys(operands)}
    operands, rank = [signless_values[value] for value in operands], len(get_shape(op.output.type))
    target_sizes = [_create_broadcast_size(builder, operands, dim) for dim in range(rank)]
    inputs, indexing_maps = [], []
    for operand in operands:
        value, shape = operand, get_shape(operand.type)
        for dim, (size, source) in enumerate(target_sizes):
            if shape[dim] is None and source is not operand:
                value = _broadcast_dynamic_dim(builder, value, dim, size)
        inputs.append(value)
        indexing_maps.append(
            AffineMap(
                rank,
                0,
                [0 if shape[dim] == 1 != target_sizes[dim][0] else AffineDim(dim) for dim in range(rank)],
            )
        )
    parameters = op.operands[len(operands) :]
    if any(tosa.get_constant_splat(value) is None for value in parameters):
        inputs += map(builder.convert_signedness, parameters)
        indexing_maps += [AffineMap(rank, 0, [0])] * len(parameters)
    init = builder.create_empty([size for size, _ in target_sizes], get_signless_element_type(op.output))
    return builder.create_generic(
        inputs,
        [init],
        lambda body, *elements: compute_element(body, op, *elements[:-1]),
        [*indexing_maps, AffineMap.identity(rank)],
    )[0]


def lower_rescale(builder: Builder, op: tosa.RescaleOp) -> Value:
    rank = len(get_shape(op.input1.type))
    sizes = builder.create_result_sizes(op.output, [(op.input1, dim) for dim in range(rank)])
    multipliers, shifts = map(tosa.get_constant_integers, (op.multiplier, op.shift))
    if multipliers and shifts:
        # A shift by more than 63 bits leaves nothing of the product.
        multipliers = [0 if shift > 63 else multiplier for multiplier, shift in zip(multipliers, shifts)]
        shifts = [0 if shift > 63 else shift for shift in shifts]
    rounding_mode = "SINGLE_ROUND" if shifts and max(shifts) <= 31 else op.rounding_mode
    inputs, indexing_maps = [op.input1], [AffineMap.identity(rank)]
    scalars: dict[str, Value] = {}
    input_names = []

    def add_input(name: str, value: Value, is_per_channel: bool) -> None:
        if not is_per_channel:
            value = create_cast_if_needed(
                builder.rewriter, value, TensorType([1], tosa.get_element_type(value))
            )
        inputs.append(value if is_per_channel else builder.create_reshape(value, []))
        indexing_maps.append(AffineMap.projection(rank, [rank - 1] if is_per_channel else []))
        input_names.append(name)

    for name, integers, element_type in (("multiplier", multipliers, i32), ("shift", shifts, i8)):
        if integers is None:
            add_input(name, getattr(op, name), op.per_channel)
        elif len(integers) == 1:
            scalars[name] = builder.create_constant(integers[0], element_type)
        else:
            elements = tosa.create_integer_elements(integers, element_type)
            add_input(name, builder("constant", value=elements, result=elements.type), True)
    for name in ("input_zp", "output_zp"):
        if getattr(op, name).constant is None:
            add_input(name, getattr(op, name), False)
    input_unsigned = op.input_unsigned or tosa.is_unsigned(op.input1)
    output_unsigned = op.output_unsigned or tosa.is_unsigned(op.output)

    def rescale_element(body: Builder, element: Value, *arguments: Value) -> Value:
        values, wide_type = (
            scalars | dict(zip(input_names, arguments)),
            IntegerType(max(32, get_bit_width(element.type))),
        )

        def extend_zero_point(name: str, target: IntegerType, unsigned: bool) -> Value:
            if name in values:
                return body.convert_width(body.convert_signedness(values[name]), target, unsigned)
            zero_point = getattr(op, name)
            integer = expect_integers(op, name)[0]
            return body.create_constant(
                integer % 2 ** get_bit_width(tosa.get_element_type(zero_point)) if unsigned else integer,
                target,
            )

        input_zp = extend_zero_point("input_zp", wide_type, input_unsigned)
        output_zp = extend_zero_point("output_zp", i32, output_unsigned)
        value = body(
            "subi", body.convert_width(body.convert_signedness(element), wide_type, input_unsigned), input_zp
        )
        value = body(
            "tosa.apply_scale",
            value,
            values["multiplier"],
            values["shift"],
            rounding_mode=rounding_mode,
            output=i32,
        )
        value = body.create_saturation(
            body("addi", value, output_zp), get_signless_element_type(op.output), output_unsigned
        )
        return body.convert_signedness(value, arguments[-1].type)

    return builder.create_generic(
        inputs,
        [builder.create_empty(sizes, tosa.get_element_type(op.output))],
        rescale_element,
        [*indexing_maps, AffineMap.identity(rank)],
    )[0]
