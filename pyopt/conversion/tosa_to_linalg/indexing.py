"""The lowering of `tosa.table`, `tosa.gather`, `tosa.reverse` and `tosa.tile`."""

from pyopt.conversion.tosa_common.builder import Builder, yield_input
from pyopt.conversion.tosa_common.driver import expect_integers
from pyopt.dialects import tosa
from pyopt.ir import AffineMap, Value, get_shape, i8, i32
lazy from pyopt.dialects.reassociation import create_reassociation


def lower_table(builder: Builder, op: tosa.TableOp) -> Value:
    def look_up_element(body: Builder, element: Value, _: Value) -> Value:
        if element.type is i8:
            return body(
                "tensor.extract",
                op.table,
                [body("addi", body.create_index_cast(element), body.create_constant(128))],
            )
        element = body.convert_width(element, i32)
        offset, fraction_bits, one_constant, mask = body.create_constants((32768, 7, 1, 127), i32)
        element = body("addi", element, offset)
        entry_index, fraction = body("shrui", element, fraction_bits), body("andi", element, mask)
        indices = [
            body.create_index_cast(value) for value in (entry_index, body("addi", entry_index, one_constant))
        ]
        entries = [body("tensor.extract", op.table, [value]) for value in indices]
        base_entry, next_entry = (body.convert_width(value, i32) for value in entries)
        return body(
            "addi",
            body("shli", base_entry, fraction_bits),
            body("muli", body("subi", next_entry, base_entry), fraction),
        )

    init = builder.create_empty(builder.create_sizes(op.input1), tosa.get_element_type(op.output))
    return builder.create_generic([op.input1], [init], look_up_element)[0]


def lower_gather(builder: Builder, op: tosa.GatherOp) -> Value:
    def read_element(body: Builder, row_index: Value, _: Value) -> Value:
        indices = [
            body("linalg.index", dim=0),
            body.create_index_cast(row_index),
            body("linalg.index", dim=2),
        ]
        return body("tensor.extract", op.values, indices)

    sizes = builder.create_result_sizes(op.output, [(op.values, 0), (op.indices, 1), (op.values, 2)])
    init = builder.create_empty(sizes, tosa.get_element_type(op.output))
    return builder.create_generic(
        [op.indices], [init], read_element, [AffineMap.projection(3, (0, 1)), AffineMap.identity(3)]
    )[0]


def lower_reverse(builder: Builder, op: tosa.ReverseOp) -> Value:
    sizes, axis_size = builder.create_sizes(op.input1), builder.create_dim(op.input1, op.axis)

    def read_element(body: Builder, _: Value) -> Value:
        indices = body.create_loop_indices(range(len(sizes)))
        indices[op.axis] = body("subi", body("subi", axis_size, body.create_constant(1)), indices[op.axis])
        return body("tensor.extract", op.input1, indices)

    return builder.create_generic(
        [], [builder.create_empty(sizes, tosa.get_element_type(op.output))], read_element
    )[0]


def lower_tile(builder: Builder, op: tosa.TileOp) -> Value:
    """Broadcast the input of `op` along a new dimension before each dimension, and merge the pairs."""
    size_pairs = zip(expect_integers(op, "multiples"), builder.create_sizes(op.input1))
    sizes = [size for size_pair in size_pairs for size in size_pair]
    indexing_maps = [
        AffineMap.projection(len(sizes), range(1, len(sizes), 2)),
        AffineMap.identity(len(sizes)),
    ]
    (result,) = builder.create_generic(
        [op.input1],
        [builder.create_empty(sizes, tosa.get_element_type(op.output))],
        yield_input,
        indexing_maps,
    )
    shape = get_shape(op.output.type)
    if shape.count(None) > 1:
        return builder.create_reshape(result, create_reassociation([2] * len(shape)))
    target = builder.rewriter.value(tosa.ConstShapeOp.build([-1 if size is None else size for size in shape]))
    return builder("tosa.reshape", result, target, output=op.output.type)
