"""The lowering of tosa's reductions and `argmax`."""

import math

from pyopt.conversion.tosa_common.builder import (
    Builder,
    adapt_body,
    get_signless_element_type,
    get_value_range,
    is_float,
)
from pyopt.conversion.tosa_to_linalg.scalars import get_scalar_op_name
from pyopt.dialects import linalg, tosa
from pyopt.ir import AffineMap, IntOrValue, Value, bf16, f32, get_shape, i1


def _create_kept_sizes(builder: Builder, op: tosa.AxisOp) -> list[IntOrValue]:
    return [
        builder.create_size(op.input1, dim) for dim in range(len(get_shape(op.input1.type))) if dim != op.axis
    ]


def lower_reduction(builder: Builder, op: tosa.ReduceOp) -> Value:
    source, element_type = builder.convert_signedness(op.input1), get_signless_element_type(op.output)
    # A sum in bf16 stops growing after a few hundred terms.
    accumulator_type = f32 if isinstance(op, tosa.ReduceSumOp) and element_type is bf16 else element_type
    min_value, max_value = get_value_range(element_type, tosa.is_unsigned(op.input1))
    identities = {"sum": 0, "product": 1, "all": -1, "any": 0, "max": min_value, "min": max_value}
    sizes, name = _create_kept_sizes(builder, op), get_scalar_op_name(op)
    inputs = [source]
    inits = [builder.create_filled(sizes, accumulator_type, identities[op.name.removeprefix("tosa.reduce_")])]
    if ignores_nan := is_float(source) and isinstance(op, tosa.NanModeOp) and op.nan_mode == "IGNORE":
        # The second result records whether all elements are NaN.
        true_constant = builder.create_constant(1, i1)
        inputs.append(source)
        inits.append(builder.create_fill(true_constant, builder.create_empty(sizes, i1)))

    def combine_elements(body: Builder, *arguments: Value) -> list[Value]:
        assert name is not None
        element, accumulator = body.convert_width(arguments[0], accumulator_type), arguments[len(inputs)]
        result = body(name, element, accumulator)
        if not ignores_nan:
            return [result]
        is_nan = body.create_cmp("uno", element, element)
        return [body("select", is_nan, accumulator, result), body("andi", arguments[-1], is_nan)]

    region = linalg.build_body([*inputs, *inits], adapt_body(combine_elements))
    result, *masks = builder.rewriter.insert(
        linalg.ReduceOp(inputs, inits, dimensions=(op.axis,), body=region)
    ).results
    if ignores_nan:
        nan_tensor = builder.create_fill(
            builder.create_constant(math.nan, element_type), builder.create_empty(sizes, element_type)
        )
        result = builder(
            "linalg.select", [masks[0], nan_tensor, result], [builder.create_empty(sizes, element_type)]
        )
    if accumulator_type is not element_type:
        (result,) = builder.create_generic(
            [result],
            [builder.create_empty(sizes, element_type)],
            lambda body, reduced_value, _: body.convert_width(reduced_value, element_type),
        )
    split_dim = min(op.axis, len(sizes) - 1)
    reassociation = [
        [dim, dim + 1] if dim == split_dim else [dim + (dim > split_dim)] for dim in range(len(sizes))
    ]
    sizes = builder.create_sizes(result)
    if not all(isinstance(size, int) for size in sizes):
        # mlir-opt also materializes the unit size, and FileCheck tests match it.
        builder.create_constant(1)
    return builder.create_reshape(result, reassociation, [*sizes[: op.axis], 1, *sizes[op.axis :]])


def lower_argmax(builder: Builder, op: tosa.ArgMaxOp) -> Value:
    source, sizes, is_unsigned = (
        builder.convert_signedness(op.input1),
        _create_kept_sizes(builder, op),
        tosa.is_unsigned(op.input1),
    )
    element_type, rank = tosa.get_element_type(source), len(sizes) + 1
    indices = builder.create_filled(sizes, get_signless_element_type(op.output), 0)
    maxima = builder.create_filled(sizes, element_type, get_value_range(element_type, is_unsigned)[0])

    def select_maximum(body: Builder, element: Value, best_index: Value, maximum: Value) -> list[Value]:
        current_index = body.create_index_cast(body("linalg.index", dim=op.axis), best_index.type)
        if is_float(element) and op.nan_mode == "PROPAGATE":
            is_greater = body(
                "andi", body.create_cmp("ugt", element, maximum), body.create_cmp("ord", maximum, maximum)
            )
        else:
            is_greater = body.create_cmp(
                "ogt" if is_float(element) else "ugt" if is_unsigned else "sgt", element, maximum
            )
        maximum = body("select", is_greater, element, maximum)
        return [body("select", is_greater, current_index, best_index), maximum]

    result_map = AffineMap.projection(rank, [dim for dim in range(rank) if dim != op.axis])
    return builder.create_generic(
        [source], [indices, maxima], select_maximum, [AffineMap.identity(rank), result_map, result_map]
    )[0]
