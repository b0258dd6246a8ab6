"""The lowering of `tosa.fft2d` and `tosa.rfft2d` to a direct sum over all input elements."""

import math

from pyopt.conversion.tosa_common.builder import Builder
from pyopt.dialects import tosa
from pyopt.ir import AffineMap, Type, Value, get_bit_width, i32, i64


def _convert_index(builder: Builder, value: Value, float_type: Type) -> Value:
    integer = builder("index_castui", value, result=i64 if get_bit_width(float_type) > 32 else i32)
    return builder("uitofp", integer, result=float_type)


def lower_fourier_transform(builder: Builder, op: tosa.FourierOp) -> list[Value]:
    element_type, sizes = tosa.get_element_type(op.input_real), builder.create_sizes(op.input_real)
    if isinstance(op, tosa.RFFT2dOp):
        if isinstance(width := sizes[2], int):
            sizes[2] = width // 2 + 1
        else:
            one_index, two_index = builder.create_constants((1, 2))
            sizes[2] = builder("addi", builder("divui", width, two_index), one_index)
    inits = [builder.create_filled(sizes, element_type, 0) for _ in op.results]
    periods = [builder.materialize_index(builder.create_size(op.input_real, dim)) for dim in (1, 2)]
    tau = builder.create_constant(math.tau, element_type)
    float_periods = [_convert_index(builder, period, element_type) for period in periods]

    def accumulate_term(body: Builder, real_part: Value, *arguments: Value) -> list[Value]:
        indices = body.create_loop_indices(range(1, 5))
        products = [body("index.mul", indices[dim + 2], indices[dim]) for dim in (0, 1)]
        phases = [body("index.remu", product, period) for product, period in zip(products, periods)]
        phases = [_convert_index(body, phase, element_type) for phase in phases]
        turns = [body("divf", phase, period) for phase, period in zip(phases, float_periods)]
        angle = body("mulf", tau, body("addf", *turns))
        if isinstance(op, tosa.FFT2dOp) and op.inverse:
            angle = body("mulf", angle, body.create_constant(-1, element_type))
        cosine, sine = body("math.cos", angle), body("math.sin", angle)
        if isinstance(op, tosa.RFFT2dOp):
            real_term, imaginary_term = body("mulf", real_part, cosine), body("mulf", real_part, sine)
            return [body("addf", arguments[0], real_term), body("subf", arguments[1], imaginary_term)]
        real_term = body("addf", body("mulf", real_part, cosine), body("mulf", arguments[0], sine))
        imaginary_term = body("subf", body("mulf", arguments[0], cosine), body("mulf", real_part, sine))
        return [body("addf", arguments[1], real_term), body("addf", arguments[2], imaginary_term)]

    indexing_maps = [AffineMap.projection(5, (0, 3, 4))] * len(op.operands) + [
        AffineMap.projection(5, range(3))
    ] * 2
    return builder.create_generic(op.operands, inits, accumulate_term, indexing_maps)
