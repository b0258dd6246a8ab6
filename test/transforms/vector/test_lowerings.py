"""The folds and lowerings of vector ops preserve values."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.modules import format_shaped_type
from support.values import assert_preserves_values, assert_sequence_preserves_values

import pyopt
from pyopt.rewrite import Rewriter
from pyopt.rewrite.greedy import apply_patterns
from pyopt.transforms.vector.contractions import LOWER_OUTER_PRODUCTS, get_contraction_lowering_patterns
from pyopt.transforms.vector.hoisting import hoist_transfers
from pyopt.transforms.vector.lower_to_1d import get_1d_lowering_patterns
from pyopt.transforms.vector.reduction_to_contract import REDUCTION_TO_CONTRACT
from pyopt.transforms.vector.reductions import get_multi_reduction_lowering_patterns
from pyopt.transforms.vector.shape_lowering import get_transpose_lowering_patterns
from pyopt.transforms.vector.transfer_maps import LOWER_PERMUTATION_MAPS
from pyopt.transforms.vector.transfer_splitting import get_transfer_splitting_patterns

SHAPES = st.lists(st.integers(1, 3), min_size=1, max_size=3)
SHAPE_OP_KINDS = ["transpose", "reshape", "broadcast", "extract", "slice", "insert", "patch", "square"]
KINDS = st.sampled_from(["add", "mul", "minsi", "maxui", "xor"])


def format_vector_type(shape, element_type="i32"):
    return format_shaped_type("vector", shape, element_type) if shape else element_type


def build_function(arguments, body, result):
    signature = ", ".join(f"%{name}: {value_type}" for name, value_type in arguments.items())
    return (
        f"func.func @f({signature}) -> ({result}) {{\n{body}\nreturn {f'%r : {result}' if result else ''}\n}}"
    )


def check_lowering(text, patterns, eliminated_ops=(), **options):
    module = assert_preserves_values(text, lambda root: apply_patterns(root, patterns, Rewriter()), **options)
    assert not {f"vector.{name}" for name in eliminated_ops} & {op.name for op in module.walk()}


def build_masked_op(op, shape, result, is_masked):
    return (
        f"%r = vector.mask %m {{ {op} }} : {format_vector_type(shape, 'i1')} -> {result}"
        if is_masked
        else f"%r = {op}"
    )


def format_affine_map(rank, axes):
    results = ", ".join("0" if axis is None else f"d{axis}" for axis in axes)
    return f"affine_map<({', '.join(f'd{dim}' for dim in range(rank))}) -> ({results})>"


def _draw_shape_op(draw, x, shape):
    """Return the text of a random op on the vector `x`, and its result shape. `%b` is a vector to insert."""
    value_type, rank = format_vector_type(shape), len(shape)
    op_kind = draw(st.sampled_from(SHAPE_OP_KINDS))
    if op_kind == "transpose":
        permutation = draw(st.permutations(range(rank)))
        result_shape = [shape[dim] for dim in permutation]
        return (
            f"vector.transpose {x}, {permutation} : {value_type} to {format_vector_type(result_shape)}",
            result_shape,
        )
    if op_kind == "reshape":
        element_count = math.prod(shape)
        leading_size = draw(
            st.sampled_from([size for size in range(1, element_count + 1) if element_count % size == 0])
        )
        result_shape = draw(
            st.sampled_from(
                [
                    [element_count],
                    [leading_size, element_count // leading_size],
                    [leading_size, 1, element_count // leading_size],
                ]
            )
        )
        return f"vector.shape_cast {x} : {value_type} to {format_vector_type(result_shape)}", result_shape
    if op_kind == "broadcast":
        result_shape = [2] * (rank < 3) + [draw(st.integers(1, 2)) if size == 1 else size for size in shape]
        return f"vector.broadcast {x} : {value_type} to {format_vector_type(result_shape)}", result_shape
    sizes = [draw(st.integers(1, size)) for size in shape]
    offsets = [draw(st.integers(0, size - slice_size)) for size, slice_size in zip(shape, sizes)]
    depth = draw(st.integers(0, rank - 1))
    if op_kind == "extract" and depth:
        return (
            f"vector.extract {x}{offsets[:depth]} : {format_vector_type(shape[depth:])} from {value_type}",
            shape[depth:],
        )
    if op_kind == "slice":
        attributes = (
            f"offsets = {offsets[: depth + 1]}, sizes = {sizes[: depth + 1]}, strides = {[1] * (depth + 1)}"
        )
        result_shape = sizes[: depth + 1] + shape[depth + 1 :]
        return (
            (
                f"vector.extract_strided_slice {x} {{{attributes}}} : {value_type}"
                f" to {format_vector_type(result_shape)}"
            ),
            result_shape,
        )
    if op_kind == "insert":
        return f"vector.insert %s, {x}{offsets} : i32 into {value_type}", shape
    if op_kind == "patch" and shape[-1] > 1:
        attributes = f"offsets = {[*offsets[:-1], min(offsets[-1], shape[-1] - 2)]}, strides = [1]"
        return (
            f"vector.insert_strided_slice %b, {x} {{{attributes}}} : vector<2xi32> into {value_type}",
            shape,
        )
    return f"arith.muli {x}, {x} : {value_type}", shape


@settings(max_examples=settings().max_examples * 3)
@given(st.data(), SHAPES)
def test_shape_op_chains_preserve_values(data, start):
    lines, value, shape = [], "%a", start
    for op_index in range(data.draw(st.integers(1, 5))):
        op, shape = _draw_shape_op(data.draw, value, shape)
        lines.append(f"{(value := f'%v{op_index}')} = {op}")
    position = [
        data.draw(st.integers(0, size - 1)) for size in shape[: data.draw(st.integers(0, len(shape)))]
    ]
    result = format_vector_type(shape[len(position) :])
    lines.append(f"%r = vector.extract {value}{position} : {result} from {format_vector_type(shape)}")
    text = build_function(
        {"a": format_vector_type(start), "b": format_vector_type([2]), "s": "i32"}, "\n".join(lines), result
    )
    assert_preserves_values(text, "canonicalize")
    check_lowering(text, REDUCTION_TO_CONTRACT)
    check_lowering(text, get_transpose_lowering_patterns("shuffle_1d"), ["transpose"])
    check_lowering(
        text,
        get_1d_lowering_patterns(),
        ["transpose", "shape_cast", "extract_strided_slice", "insert_strided_slice"],
    )


@given(st.data(), KINDS, st.sampled_from(["outerproduct", "dot", "parallelarith"]), st.booleans())
@settings(max_examples=settings().max_examples * 2)
def test_contraction_lowering_preserves_values(data, kind, strategy, is_masked):
    loop_roles = ["ab", *data.draw(st.lists(st.sampled_from(["ab", "abc", "ac", "bc"]), max_size=3))]
    loop_roles = data.draw(st.permutations(loop_roles))
    sizes = [data.draw(st.integers(1, 3)) for _ in loop_roles]
    loops = {
        operand_name: data.draw(
            st.permutations(
                [index for index, loop_role in enumerate(loop_roles) if operand_name in loop_role]
            )
        )
        for operand_name in "abc"
    }
    operand_types = {
        operand_name: format_vector_type(
            [sizes[loop] for loop in loops[operand_name]], "i32" if operand_name == "c" else "i8"
        )
        for operand_name in "abc"
    }
    iterators = ", ".join('"parallel"' if "c" in loop_role else '"reduction"' for loop_role in loop_roles)
    op = f"""vector.contract {{indexing_maps =
      [{", ".join(format_affine_map(len(loop_roles), loops[operand_name]) for operand_name in "abc")}],
        iterator_types = [{iterators}], kind = #vector.kind<{kind}>}}
        %a, %b, %c : {operand_types["a"]}, {operand_types["b"]} into {operand_types["c"]}"""
    text = build_function(
        operand_types | {"m": format_vector_type(sizes, "i1")},
        build_masked_op(op, sizes, operand_types["c"], is_masked),
        operand_types["c"],
    )
    check_lowering(
        text, get_contraction_lowering_patterns(strategy) + LOWER_OUTER_PRODUCTS, ["contract", "outerproduct"]
    )


@given(st.data(), SHAPES, KINDS, st.sampled_from(["innerparallel", "innerreduction"]), st.booleans())
def test_multi_reduction_lowering_preserves_values(data, shape, kind, strategy, is_masked):
    dims = sorted(data.draw(st.sets(st.integers(0, len(shape) - 1), min_size=1)))
    result = format_vector_type([size for dim, size in enumerate(shape) if dim not in dims])
    op = f"vector.multi_reduction <{kind}>, %a, %c {dims} : {format_vector_type(shape)} to {result}"
    text = build_function(
        {"a": format_vector_type(shape), "c": result, "m": format_vector_type(shape, "i1")},
        build_masked_op(op, shape, result, is_masked),
        result,
    )
    assert_preserves_values(text, "canonicalize")
    check_lowering(text, get_multi_reduction_lowering_patterns(strategy), ["multi_reduction"])
    check_lowering(text, get_1d_lowering_patterns(), ["multi_reduction", "mask"])


@given(st.data(), SHAPES, KINDS, st.sampled_from(["true", "false"]))
def test_scan_lowering_preserves_values(data, shape, kind, inclusive):
    dim = data.draw(st.integers(0, len(shape) - 1))
    accumulator_type = format_shaped_type("vector", shape[:dim] + shape[dim + 1 :])
    options = f"inclusive = {inclusive}, reduction_dim = {dim}"
    body = (
        f"%r, %last = vector.scan <{kind}>, %a, %c {{{options}}}"
        f" : {format_vector_type(shape)}, {accumulator_type}"
    )
    check_lowering(
        build_function(
            {"a": format_vector_type(shape), "c": accumulator_type}, body, format_vector_type(shape)
        ),
        get_1d_lowering_patterns(),
        ["scan"],
    )


@st.composite
def transfers(draw, *, is_minor=False):
    """Use `draw` for a function with one transfer op, which may be permuted, masked and out of bounds."""
    base_shape, is_read = draw(SHAPES), draw(st.booleans())
    axes = list(range(len(base_shape)))
    if not is_minor:
        axes = draw(st.lists(st.sampled_from(axes), unique=True, min_size=1))
        axes = draw(st.permutations(axes + [None] * (is_read and draw(st.booleans()))))
    shape = [draw(st.integers(1, 3)) for _ in axes]
    start_indices = [draw(st.integers(0, size - (dim not in axes))) for dim, size in enumerate(base_shape)]
    is_in_bounds = [
        axis is None or start_indices[axis] + size <= base_shape[axis] for axis, size in zip(axes, shape)
    ]
    in_bounds_flags = ", ".join(
        str(is_dim_in_bounds and draw(st.booleans())).lower() for is_dim_in_bounds in is_in_bounds
    )
    lines = [
        f"%i{dim} = arith.constant {start_index} : index" for dim, start_index in enumerate(start_indices)
    ]
    access = f"%base[{', '.join(f'%i{dim}' for dim in range(len(base_shape)))}]"
    mask = ", %m" * (not is_minor and draw(st.booleans()))
    options = (
        f"{{in_bounds = [{in_bounds_flags}], permutation_map = {format_affine_map(len(base_shape), axes)}}}"
    )
    mask_type = format_vector_type(
        [shape[axes.index(dim)] for dim in range(len(base_shape)) if dim in axes], "i1"
    )
    arguments = {
        "base": format_shaped_type("memref", base_shape),
        "v": format_vector_type(shape),
        "pad": "i32",
        "m": mask_type,
    }
    if is_read:
        lines.append(
            f"%r = vector.transfer_read {access}, %pad{mask} {options}"
            f" : {arguments['base']}, {format_vector_type(shape)}"
        )
    else:
        lines.append(
            f"vector.transfer_write %v, {access}{mask} {options}"
            f" : {format_vector_type(shape)}, {arguments['base']}"
        )
    return build_function(arguments, "\n".join(lines), format_vector_type(shape) * is_read)


@settings(max_examples=settings().max_examples * 2)
@given(transfers())
def test_transfer_lowering_preserves_values(text):
    assert_preserves_values(text, "convert-vector-to-scf")
    assert_preserves_values(text, "convert-vector-to-scf{full-unroll=true}")
    check_lowering(text, LOWER_PERMUTATION_MAPS)
    check_lowering(text, get_1d_lowering_patterns(), ["transfer_read", "transfer_write"])


@given(transfers(is_minor=True), st.sampled_from(["linalg-copy", "vector-transfer"]))
def test_transfer_splitting_preserves_values(text, strategy):
    check_lowering(text, get_transfer_splitting_patterns(strategy))


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 3), st.integers(1, 2)), min_size=2, max_size=5))
def test_transfer_forwarding_preserves_values(accesses):
    value_type = "tensor<4xi32>"
    lines = [f"%c{constant_value} = arith.constant {constant_value} : index" for constant_value in range(4)]
    values, tensor = {1: "%one", 2: "%two"}, "%t"
    for access_index, (is_read, start_index, size) in enumerate([*accesses, (False, 0, 1)]):
        if is_read:
            values[size] = name = f"%v{access_index}"
            lines.append(
                f"{name} = vector.transfer_read {tensor}[%c{start_index}], %pad"
                f" : {value_type}, {format_vector_type([size])}"
            )
        else:
            name = "%r" if access_index == len(accesses) else f"%t{access_index}"
            write_text = f"vector.transfer_write {values[size]}, {tensor}[%c{start_index}]"
            lines.append(f"{name} = {write_text} : {format_vector_type([size])}, {value_type}")
            tensor = name
    arguments = {
        "t": value_type,
        "one": format_vector_type([1]),
        "two": format_vector_type([2]),
        "pad": "i32",
    }
    assert_preserves_values(build_function(arguments, "\n".join(lines), value_type), "canonicalize")


@pytest.mark.parametrize(
    ("start", "update", "extra", "is_hoisted"),
    [
        (0, "arith.addi %x, %x : vector<2xi32>", "", True),
        (3, "arith.addi %x, %x : vector<2xi32>", "", True),
        (3, "vector.shuffle %x, %x [1, 0] : vector<2xi32>, vector<2xi32>", "", False),
        (0, "arith.addi %x, %x : vector<2xi32>", "memref.store %pad, %view[%c0] : memref<?xi32>", False),
    ],
)
def test_transfers_are_hoisted_only_if_safe(start, update, extra, is_hoisted):
    body = f"""%c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %at = arith.constant {start} : index
      %view = memref.cast %m : memref<4xi32> to memref<?xi32>
      scf.for %i = %c0 to %c3 step %c1 {{
        %x = vector.transfer_read %m[%at], %pad : memref<4xi32>, vector<2xi32>
        %y = {update}
        vector.transfer_write %y, %m[%at] : vector<2xi32>, memref<4xi32>
        {extra}
      }}"""
    text = build_function({"m": "memref<4xi32>", "pad": "i32"}, body, "")
    module = assert_preserves_values(text, lambda root: hoist_transfers(root, Rewriter()))
    assert ("iter_args" in str(module)) == is_hoisted


@pytest.mark.parametrize(
    ("body", "result"),
    [
        ("%r = vector.create_mask %i, %j : vector<3x4xi1>", "vector<3x4xi1>"),
        ("%r = vector.constant_mask [2, 1] : vector<3x4xi1>", "vector<3x4xi1>"),
        ("%r = vector.extract %a[%i] : vector<2xi32> from vector<3x2xi32>", "vector<2xi32>"),
        ("%r = vector.interleave %a, %a : vector<3x2xi32> -> vector<3x4xi32>", "vector<3x4xi32>"),
        ("%l, %r = vector.deinterleave %a : vector<3x2xi32> -> vector<3x1xi32>", "vector<3x1xi32>"),
        ("%r = vector.load %m[%i, %j] : memref<4x4xi32>, vector<2x2xi32>", "vector<2x2xi32>"),
        (
            """%v = memref.subview %m[0, 0] [3, 3] [1, 1]
              : memref<4x4xi32> to memref<3x3xi32, strided<[4, 1]>>
            %k = arith.constant dense<[[0, 1], [2, 3], [-1, -4]]> : vector<3x2xindex>
            %on = vector.constant_mask [3, 2] : vector<3x2xi1>
            %r = vector.gather %v[%i, %j] [%k], %on, %a : memref<3x3xi32, strided<[4, 1]>>,
              vector<3x2xindex>, vector<3x2xi1>, vector<3x2xi32> into vector<3x2xi32>""",
            "vector<3x2xi32>",
        ),
    ],
)
def test_mask_interleave_and_gather_lowerings_preserve_values(body, result):
    arguments = {"a": "vector<3x2xi32>", "m": "memref<4x4xi32>", "i": "index", "j": "index"}
    inputs = [
        [[1, 2], [3, 4], [5, 6]],
        [list(range(row_start, row_start + 4)) for row_start in (0, 4, 8, 12)],
        1,
        2,
    ]
    eliminated_ops = ["create_mask", "constant_mask", "interleave", "deinterleave", "gather"]
    check_lowering(
        build_function(arguments, body, result), get_1d_lowering_patterns(), eliminated_ops, inputs=inputs
    )


def test_unrolling_over_limit_is_rejected():
    value_type = "vector<1000x1000xf32>"
    module = pyopt.parse(
        build_function(
            {"a": value_type}, f"%r = vector.transpose %a, [1, 0] : {value_type} to {value_type}", value_type
        )
    )
    with pytest.raises(pyopt.PyoptError, match="MAX_UNROLLED_PIECES"):
        apply_patterns(module, get_1d_lowering_patterns(), Rewriter())


def test_shape_cast_lowering_converges_with_canonicalization():
    text = """func.func @f(%v: vector<2x3xi32>) -> vector<3x2xi32> {
      %r = vector.shape_cast %v : vector<2x3xi32> to vector<3x2xi32>
      return %r : vector<3x2xi32>
    }"""
    module = assert_sequence_preserves_values(
        text,
        """%f = transform.structured.match ops{["func.func"]} in %root
          : (!transform.any_op) -> !transform.any_op
        transform.apply_patterns to %f {
          transform.apply_patterns.vector.lower_shape_cast
          transform.apply_patterns.canonicalization
        } : !transform.any_op""",
    )
    assert "vector.shape_cast" not in {op.name for op in module.walk()}
