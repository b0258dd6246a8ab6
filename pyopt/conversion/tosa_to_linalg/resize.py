"""The lowering of `tosa.resize`."""

from itertools import pairwise

from pyopt.conversion.tosa_common.builder import (
    Builder,
    get_signless_element_type,
    is_float,
    yield_input,
)
from pyopt.conversion.tosa_common.driver import expect_integers, make_lowering_error
from pyopt.dialects import tosa
from pyopt.ir import AffineMap, IntOrValue, Value, get_shape, i32
lazy from pyopt.dialects.reassociation import create_reassociation


def check_resize(op: tosa.ResizeOp) -> None:
    """Raise `TransformError` unless the image sizes of `op` are static and its element types match."""
    for value in (op.input1, op.output):
        if None in get_shape(value.type)[1:3]:
            raise make_lowering_error(op, f"expected a static height and width, but got {value.type}")
    if is_float(op.input1) != is_float(op.output):
        raise make_lowering_error(
            op, f"expected a result of the kind of {op.input1.type}, but got {op.output.type}"
        )


def _resize_pixel(builder: Builder, op: tosa.ResizeOp, source: Value) -> Value:
    """Resize the one-pixel image `source`, which only scales it by integer interpolation weights."""
    element_type = get_signless_element_type(op.output)
    factors = expect_integers(op, "scale")[::2] if op.mode == "BILINEAR" and not is_float(source) else []
    if tosa.get_element_type(source) is element_type and not factors:
        return source

    def scale_element(body: Builder, element: Value, _: Value) -> Value:
        element = body.convert_width(element, element_type, tosa.is_unsigned(op.input1))
        for factor in factors:
            element = body("muli", element, body.create_constant(factor, element_type))
        return element

    reassociation = [[0], [1, 2, 3]]
    pixels = builder.create_reshape(source, reassociation)
    sizes = [builder.create_size(source, 0), builder.create_size(source, 3)]
    (pixels,) = builder.create_generic([pixels], [builder.create_empty(sizes, element_type)], scale_element)
    return builder.create_reshape(pixels, reassociation, [sizes[0], 1, 1, sizes[1]])


class _Sampler:
    """Builds the computation of one pixel of `op`. Dimensions 0 and 1 are the height and the width."""

    def __init__(self, builder: Builder, op: tosa.ResizeOp, source: Value) -> None:
        self.builder, self.op, self.source = builder, op, source
        self.sizes = [size or 0 for size in get_shape(source.type)[1:3]]
        self.element_type = get_signless_element_type(op.output)
        self.batch, row, column, self.channel = builder.create_loop_indices(range(4))
        self.zero = builder.create_constant(0, i32)
        self.last_indices = builder.create_constants([size - 1 for size in self.sizes], i32)
        coordinates = [builder.create_index_cast(value, i32) for value in (row, column)]
        self.scale, self.offset, _ = (
            builder.create_constants(expect_integers(op, name), i32) for name in ("scale", "offset", "border")
        )
        self.indices, self.fractions = zip(
            *[self._locate(dim, value) for dim, value in enumerate(coordinates)]
        )
        self.one = builder.create_constant(1, i32)

    def _locate(self, dim: int, coordinate: Value) -> tuple[Value, Value]:
        """Return the input index at or before the output `coordinate`, and the distance from it."""
        builder, numerator = self.builder, self.scale[2 * dim]
        if self.sizes[dim] == 1:
            return self.zero, self.zero
        scaled_coordinate = builder(
            "addi", builder("muli", coordinate, self.scale[2 * dim + 1]), self.offset[dim]
        )
        # Rounding toward zero selects the same nearest pixel, but would make an interpolation extrapolate.
        needs_floor = self.op.mode == "BILINEAR" and expect_integers(self.op, "offset")[dim] < 0
        quotient = builder(
            "floordivsi" if is_float(self.source) or needs_floor else "divsi", scaled_coordinate, numerator
        )
        if is_float(self.source) and not needs_floor:
            remainder = builder("remsi", scaled_coordinate, numerator)
        else:
            remainder = builder("subi", scaled_coordinate, builder("muli", quotient, numerator))
        if not is_float(self.source):
            return quotient, remainder
        remainder = builder("sitofp", remainder, result=self.element_type)
        return quotient, builder("divf", remainder, builder("uitofp", numerator, result=self.element_type))

    def _clamp(self, dim: int, value: Value) -> Value:
        return self.builder.create_clamp(value, self.zero, self.last_indices[dim])

    def _read(self, row: Value, column: Value) -> Value:
        return self.builder("tensor.extract", self.source, [self.batch, row, column, self.channel])

    def _extend(self, element: Value) -> Value:
        return self.builder.convert_width(element, self.element_type, tosa.is_unsigned(self.op.input1))

    def sample_nearest(self) -> Value:
        builder, indices = self.builder, []
        for dim, fraction in enumerate(self.fractions):
            if self.sizes[dim] == 1:
                indices.append(builder.create_constant(0))
                continue
            if is_float(fraction):
                rounds_up = builder.create_cmp("oge", fraction, builder.create_constant(0.5, fraction.type))
            else:
                rounds_up = builder.create_cmp(
                    "sge", builder("shli", fraction, self.one), self.scale[2 * dim]
                )
            nearest_index = builder(
                "addi", self.indices[dim], builder("select", rounds_up, self.one, self.zero)
            )
            indices.append(builder.create_index_cast(self._clamp(dim, nearest_index)))
        return self._extend(self._read(*indices))

    def sample_bilinear(self) -> Value:
        builder, neighbors = self.builder, []
        for dim, value in enumerate(self.indices):
            clamped_indices = [
                self._clamp(dim, neighbor) for neighbor in (value, builder("addi", value, self.one))
            ]
            neighbors.append([builder.create_index_cast(neighbor) for neighbor in clamped_indices])
        corners = [self._read(row, column) for row in neighbors[0] for column in neighbors[1]]
        corners = [self._extend(corner) for corner in corners]
        if is_float(self.source):
            fractions, total_weights, suffix = (
                list(self.fractions),
                [builder.create_constant(1, self.element_type)] * 2,
                "f",
            )
        else:
            fractions = [builder.convert_width(value, self.element_type) for value in self.fractions[::-1]][
                ::-1
            ]
            total_weights, suffix = (
                [builder.convert_width(value, self.element_type) for value in self.scale[::2]],
                "i",
            )

        def interpolate(dim: int, first_sample: Value, second_sample: Value) -> Value:
            if self.sizes[dim] == 1:
                return (
                    first_sample
                    if is_float(first_sample)
                    else builder("muli", first_sample, total_weights[dim])
                )
            first_sample = builder(
                f"mul{suffix}", first_sample, builder(f"sub{suffix}", total_weights[dim], fractions[dim])
            )
            return builder.create_add(first_sample, builder(f"mul{suffix}", second_sample, fractions[dim]))

        return interpolate(0, interpolate(1, *corners[:2]), interpolate(1, *corners[2:]))


def lower_resize(builder: Builder, op: tosa.ResizeOp) -> Value:
    """Resize the dimensions of `op` whose size is not 1, and broadcast the others."""
    source, element_type = builder.convert_signedness(op.input1), get_signless_element_type(op.output)
    kept_dims = [dim for dim, size in enumerate(get_shape(source.type)) if dim in (0, 3) or size != 1]
    sizes = builder.create_result_sizes(op.output, [(source, dim) for dim in range(4)])
    resized_sizes: list[IntOrValue] = [size if dim in kept_dims else 1 for dim, size in enumerate(sizes)]

    def sample_pixel(body: Builder, _: Value) -> Value:
        sampler = _Sampler(body, op, source)
        return sampler.sample_bilinear() if op.mode == "BILINEAR" else sampler.sample_nearest()

    if kept_dims == [0, 3]:
        result = _resize_pixel(builder, op, source)
    else:
        (result,) = builder.create_generic(
            [], [builder.create_empty(resized_sizes, element_type)], sample_pixel
        )
    if resized_sizes == sizes:
        return result
    result = builder.create_reshape(
        result,
        create_reassociation(
            kept_dim - previous_dim for previous_dim, kept_dim in pairwise([-1, *kept_dims])
        ),
    )
    indexing_maps = [AffineMap.projection(4, kept_dims), AffineMap.identity(4)]
    return builder.create_generic(
        [result], [builder.create_empty(sizes, element_type)], yield_input, indexing_maps
    )[0]
