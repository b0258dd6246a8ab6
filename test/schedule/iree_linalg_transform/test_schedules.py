"""Transform sequences in the `iree_linalg_transform` dialect of iree-llvm-sandbox."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.modules import transform_text
from support.native import assert_native_matches_executor
from support.programs import tensor_programs
from support.structured import named_ops, tile_sizes
from support.values import assert_preserves_values, assert_same_values

import pyopt

RUN = "linalg-interp-transforms,linalg-drop-schedule"
LOWER = "vectorize\nbufferize\nlower_vectors {stages = [1, 2, 3, 4, 5, 6, 7]}\nlower_to_llvm"
MATMUL = """func.func @f(%a: tensor<6x?xf32>, %b: tensor<?x4xf32>, %c: tensor<6x4xf32>) -> tensor<6x4xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<6x?xf32>, tensor<?x4xf32>) outs(%c : tensor<6x4xf32>)
      -> tensor<6x4xf32>
  return %r : tensor<6x4xf32>
}"""


def build_sequence(transform_ops, name="linalg.matmul", constraint=""):
    """Return a sequence of `transform_ops`, in which `%op` holds the ops `name` that satisfy `constraint`."""
    return f"""
    pdl.pattern @p : benefit(1) {{
      %operands = operands
      %types = types
      %op = operation {f'"{name}"' * bool(name)}(%operands : !pdl.range<value>) -> (%types : !pdl.range<type>)
      {constraint}
      rewrite %op with "iree_linalg_transform.apply"
    }}
    iree_linalg_transform.sequence {{ %op = match @p\n{transform_ops}\n}}"""


def build_tile_and_peel_ops(*tilings):
    lines = []
    for level, sizes in enumerate(tilings):
        loop_count = sum(map(bool, sizes))
        loops = f", %loops{level}:{loop_count}" * bool(loop_count)
        lines += [f"%op{level} = match @p", f"%tile{level}{loops} = tile %op{level} {{sizes = {sizes}}}"]
        lines += [f"peel_loop %loops{level}#{loop}" for loop in range(loop_count)]
    return "\n".join(lines) + "\ndecompose\n"


def build_convolution(n, height, width, c, filter_count):
    shapes = [(n, height, width, c), (3, 3, c, filter_count), (n, height - 2, width - 2, filter_count)]
    a, b, out = [f"tensor<{'x'.join(map(str, shape))}xf32>" for shape in shapes]
    text = f"""func.func @f(%a: {a}, %b: {b}, %c: {out}) -> {out} {{
      %r = linalg.conv_2d_nhwc_hwcf ins(%a, %b : {a}, {b}) outs(%c : {out}) -> {out}
      return %r : {out}
    }}"""
    return text, shapes


def test_single_iteration_loops_keep_valid_handles():
    transform_ops = (
        build_tile_and_peel_ops([1, 32, 32, 32, 1, 3, 64], [1, 1, 8, 32, 1, 1, 8]) + "vectorize\nbufferize"
    )
    module = pyopt.parse(
        build_convolution(8, 18, 18, 32, 64)[0] + build_sequence(transform_ops, "linalg.conv_2d_nhwc_hwcf")
    )
    pyopt.run_pipeline(module, RUN)
    [contract_op] = [op for op in module.walk() if op.name == "vector.contract"]
    assert [op.name for op in contract_op.iter_ancestors()].count("scf.for") == 7
    assert contract_op.operands[2] in contract_op.block.arguments, "the accumulator stays in registers"
    assert "memref.alloc" not in str(module)


def test_convolution_with_partial_tiles_matches_executor():
    text, shapes = build_convolution(2, 5, 11, 5, 6)
    transform_ops = build_tile_and_peel_ops([1, 4, 8, 4, 1, 3, 8], [1, 1, 4, 4, 1, 1, 2]) + LOWER
    inputs = [np.random.default_rng(0).integers(-4, 5, shape) for shape in shapes]
    assert_native_matches_executor(
        text, inputs, RUN, build_sequence(transform_ops, "linalg.conv_2d_nhwc_hwcf")
    )


@settings(max_examples=settings().max_examples // 4)
@given(named_ops(max_size=5), st.data())
def test_tiled_ops_match_executor(sample, data):
    sizes = [size * (loop < 3) for loop, size in enumerate(data.draw(tile_sizes(sample)))]
    assert_native_matches_executor(
        sample.text, sample.inputs, RUN, build_sequence(build_tile_and_peel_ops(sizes) + LOWER, sample.name)
    )


@given(tensor_programs())
def test_copies_are_freed_after_their_last_use(text):
    caller = """func.func @sum(%a: tensor<6xi32>, %b: tensor<6xi32>, %p: i1, %i: index) -> (i32, i32) {
      %c6 = arith.constant 6 : index
      %at = arith.remui %i, %c6 : index
      %r:2 = call @main(%a, %b, %p) : (tensor<6xi32>, tensor<6xi32>, i1) -> (tensor<6xi32>, tensor<6xi32>)
      %x = tensor.extract %r#0[%at] : tensor<6xi32>
      %y = tensor.extract %r#1[%at] : tensor<6xi32>
      return %x, %y : i32, i32
    }"""
    original_module = transform_text(
        text.replace("func.func @main", "func.func private @main") + caller, "inline,symbol-dce"
    )
    transformed_module = pyopt.parse(
        str(original_module).rstrip().removesuffix("}") + build_sequence("bufferize") + "}"
    )
    try:
        pyopt.run_pipeline(transformed_module, RUN)
    except pyopt.PyoptError as error:
        assert "is not equivalent to its iter_arg" in str(error)
    else:
        assert_same_values(original_module, transformed_module)


@pytest.mark.parametrize(
    ("transform_ops", "name", "count"),
    [
        ("scalarize %op", "scf.for", 1),
        ("%g = generalize %op\ninterchange %g {iterator_interchange = [2, 0, 1]}", "linalg.generic", 1),
        ("fuse %op {tile_sizes = [4, 2], tile_interchange = [1, 0]}", "scf.for", 2),
        ("%t, %l = tile %op {sizes = [2]}\nunroll_loop %l {factor = 3}", "linalg.matmul", 3),
        ("%t, %l = tile %op {sizes = [0, 0, 4]}\npeel_loop %l", "linalg.matmul", 2),
        (
            '%t, %l = tile %op {sizes = [2]}\n%p = get_parent_loop %t\noutline_loop %p {func_name = "g"}',
            "func.call",
            1,
        ),
        ("%t, %l = tile %op {sizes = [0, 0, 4]}\npad %t {padding_dimensions = [2]}", "tensor.pad", 2),
        (
            "%t, %l = tile %op {sizes = [0, 0, 4]}\npad %t {padding_dimensions = [2]}\n"
            "vectorize {vectorize_padding = true}",
            "vector.contract",
            1,
        ),
    ],
)
def test_each_transform_op_preserves_values(transform_ops, name, count):
    module = assert_preserves_values(MATMUL + build_sequence(transform_ops), RUN, entry="f")
    assert [op.name for op in module.walk()].count(name) == count


@pytest.mark.parametrize(
    ("constraint", "subject", "attribute", "matches"),
    [
        ("nestedInFunc", "op", "@f", True),
        ("nestedInFunc", "op", "@g", False),
        ("isEquivalentToOp", "op", '"linalg.matmul"', True),
        ("isEquivalentToOp", "op", '"linalg.batch_matmul"', False),
        ("isEquivalentToOp", "op", '"linalg.add"', False),
        ("isDimStatic", "operands", "{operand_number = 0, dim = 0}", True),
        ("isDimStatic", "operands", "{operand_number = 0, dim = 1}", False),
        ("isDimDynamic", "operands", "{operand_number = 1, dim = 0}", True),
        ("isDimDynamic", "operands", "{operand_number = 7, dim = 0}", False),
        ("isDimMultipleOf", "operands", "{operand_number = 2, dim = 0, divisor = 3}", True),
        ("isDimMultipleOf", "operands", "{operand_number = 2, dim = 0, divisor = 4}", False),
        ("isDimMultipleOf", "operands", "{operand_number = 0, dim = 1, divisor = 0}", True),
    ],
)
def test_native_constraints_filter_matches(constraint, subject, attribute, matches):
    value_type = "!pdl.operation" if subject == "op" else "!pdl.range<value>"
    constraint_ops = f"""%a = attribute = {attribute}
      apply_native_constraint "{constraint}"(%{subject}, %a : {value_type}, !pdl.attribute)"""
    module = transform_text(
        MATMUL + build_sequence("tile %op {sizes = [2]}", "linalg.generic", constraint_ops),
        f"linalg-generalize-named-ops,{RUN}",
    )
    assert ("scf.for" in str(module)) == matches


def test_print_op_dumps_target(capsys):
    pyopt.run_pipeline(pyopt.parse(MATMUL + build_sequence('print %op {name = "here"}')), RUN)
    captured_output = capsys.readouterr()
    assert captured_output.out == "[[[ IR printer: here single op ]]]\n"
    assert "linalg.matmul" in captured_output.err and "func.func" not in captured_output.err
