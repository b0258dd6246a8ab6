"""Edge cases of tiling: errors, unusual combiners, result handles, and limits of fusion."""

import math

import numpy as np
import pytest
from support.tools import run_mlir_opt
from support.values import (
    ANY,
    append_transform_sequence,
    assert_preserves_values,
    assert_sequence_preserves_values,
)

import pyopt
from pyopt.analysis.reductions import get_neutral_element
from pyopt.dialects import linalg
from pyopt.ir import FloatType, f32, i8
from pyopt.rewrite import Rewriter
from pyopt.transforms.linalg.padding import PadOptions, pad_operands
from pyopt.transforms.linalg.tile_reduction import ReductionTilingOptions, tile_reduction_using_forall


def build_reduction(body, element_type="i32", shape="4x6", init_map="(i)", init="4"):
    source, result = f"tensor<{shape}x{element_type}>", f"tensor<{init}x{element_type}>"
    return f"""func.func @f(%a: {source}, %b: {result}) -> {result} {{
  %r = linalg.generic {{indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> {init_map}>],
                       iterator_types = ["parallel", "reduction"]}} ins(%a : {source}) outs(%b : {result}) {{
  ^bb0(%x: {element_type}, %acc: {element_type}):
    {body.replace(": T", f": {element_type}")}
    linalg.yield %y : {element_type}
  }} -> {result}
  return %r : {result}
}}"""


def build_transform_op(text, count, target="%op", name="%t"):
    mnemonic, _, arguments = text.partition(" ")
    types = ", ".join([ANY] * count)
    return f"{name}:{count} = transform.structured.{mnemonic} {target} {arguments} : ({ANY}) -> ({types})\n"


SUM = "%y = arith.addi %x, %acc : T"
REDUCTION_TRANSFORMS = [
    build_transform_op("tile_reduction_using_for by tile_sizes = [3, 4]", 4),
    build_transform_op("tile_reduction_using_forall by num_threads = [0, 9]", 4),
    build_transform_op("tile_reduction_using_forall by num_threads = [3, 2] tile_sizes = [1, 2]", 4),
    build_transform_op("split_reduction {split_factor = 3}", 4),
]


@pytest.mark.parametrize("transform_ops", REDUCTION_TRANSFORMS)
@pytest.mark.parametrize(
    "payload",
    [
        build_reduction("%y = arith.subi %acc, %x : T"),
        build_reduction("%y = arith.subf %acc, %x : T", "f32"),
        build_reduction("%y = math.fma %x, %x, %acc : T", "f32"),
        build_reduction("%h = arith.addi %acc, %x : T %y = arith.subi %h, %x : T"),
        build_reduction("%c = arith.cmpi ule, %acc, %x : T %y = arith.select %c, %acc, %x : T"),
        build_reduction("%c = arith.cmpf ogt, %x, %acc : T %y = arith.select %c, %x, %acc : T", "f32"),
        build_reduction(SUM, init_map="(i, 0)", init="4x1"),
    ],
    ids=["subi", "subf", "fma", "chain", "select-min", "select-max", "kept-dimension"],
)
def test_reduction_tiling_supports_combiner(payload, transform_ops):
    assert_sequence_preserves_values(payload, transform_ops)


@pytest.mark.parametrize("transform_ops", REDUCTION_TRANSFORMS)
def test_reassociated_sum_drops_overflow_flags(transform_ops):
    payload = build_reduction("%y = arith.addi %x, %acc overflow<nsw> : T")
    inputs = [[[2**31 - 1, 1, 1, -2, 0, 0]] * 4, [-5] * 4]
    assert "overflow" not in str(assert_sequence_preserves_values(payload, transform_ops, inputs=inputs))


@pytest.mark.parametrize("transform_ops", REDUCTION_TRANSFORMS[:3])
def test_empty_reduction_returns_init(transform_ops):
    assert_sequence_preserves_values(build_reduction(SUM, shape="4x0"), transform_ops)


def test_neutral_elements_match_combiner():
    assert [
        get_neutral_element(combiner_name, i8).value for combiner_name in ("maxsi", "minsi", "minui", "maxui")
    ] == [
        -128,
        127,
        -1,
        0,
    ]
    assert math.isnan(get_neutral_element("maxnumf", f32).value)
    assert get_neutral_element("maxnumf", f32, frozenset({"nnan"})).value == -math.inf
    assert get_neutral_element("minimumf", f32, frozenset({"ninf"})).bits == 0x7F7FFFFF
    assert get_neutral_element("maximumf", FloatType("f8E4M3FN")).value == -448


@pytest.mark.parametrize(
    ("body", "transform_ops", "message"),
    [
        (
            SUM,
            build_transform_op("tile_using_forall num_threads [0, 2]", 2),
            "use tile_reduction_using_forall",
        ),
        (
            SUM,
            build_transform_op("tile_using_forall num_threads [-2]", 2),
            "expected a non-negative thread count, but got -2",
        ),
        (
            SUM,
            build_transform_op(
                "tile_using_forall num_threads [2] (mapping = [#gpu.thread<x>, #gpu.thread<y>])", 2
            ),
            "one for each tiled loop, but got 2",
        ),
        (SUM, build_transform_op("tile_using_for tile_sizes [1, 1, 1]", 4), "expected at most 2 tile sizes"),
        (
            SUM,
            build_transform_op("tile_using_for tile_sizes [1, 1] interchange = [1, 1]", 3),
            "to be a permutation",
        ),
        (
            SUM,
            build_transform_op("tile_reduction_using_for by tile_sizes = [2]", 4),
            "no reduction loop is tiled",
        ),
        (SUM, build_transform_op("split_reduction {split_factor = 4}", 4), "4 does not divide 6"),
        ("%y = arith.subi %x, %acc : T", REDUCTION_TRANSFORMS[0], "'arith.subi'"),
        ("%y = arith.addi %acc, %acc : T", REDUCTION_TRANSFORMS[1], "cannot be regrouped"),
    ],
)
def test_errors_state_cause_and_leave_ir_unchanged(body, transform_ops, message):
    module = pyopt.parse(append_transform_sequence(build_reduction(body), transform_ops))
    original_text = str(module)
    with pytest.raises(pyopt.PyoptError, match=message):
        pyopt.run_pipeline(module, "transform-interpreter")
    assert str(module) == original_text


def test_cyclic_tiling_sets_handles_and_mapping():
    transform_ops = build_transform_op(
        "tile_reduction_using_forall by num_threads = [0, 2] tile_sizes = [0, 2] mapping = [#gpu.thread<x>]",
        4,
    )
    transform_ops += "".join([f'transform.annotate %t#{index} "is{index}" : {ANY}\n' for index in range(4)])
    module = assert_sequence_preserves_values(build_reduction(SUM), transform_ops)
    annotated_ops = {key: op for op in module.walk() for key in op.attributes if key.startswith("is")}
    names = [annotated_ops[f"is{index}"].name for index in range(4)]
    assert names == ["linalg.fill", "linalg.generic", "linalg.reduce", "scf.forall"]
    assert annotated_ops["is1"].parent.name == "scf.for"
    assert str(annotated_ops["is3"].mapping) == "[#gpu.thread<x>]"


@pytest.mark.parametrize("release", [16, 19, 22])
def test_foreach_thread_syntax_is_emitted_for_each_release(release):
    module = pyopt.parse(f"""{build_reduction(SUM, shape="?x?", init="?")}
transform.sequence failures(propagate) {{
^bb0(%root: !pdl.operation):
  %op = transform.structured.match ops{{["linalg.generic"]}} in %root
  %t:3 = transform.structured.tile_reduction_using_foreach_thread %op
      {{num_threads = [0, 5], tile_sizes = [0, 3]}}
}}""")
    pyopt.run_pipeline(module, "test-transform-dialect-interpreter,canonicalize,cse")
    assert "step %c15" in run_mlir_opt(pyopt.to_text(module, release=release), release=release)


T = "tensor<8xi32>"
FUSE_INTO_LOOP = f"""
%p = transform.structured.match attributes {{producer}} in %root : ({ANY}) -> {ANY}
%l = transform.structured.match attributes {{loop}} in %root : ({ANY}) -> {ANY}
%f:2 = transform.structured.fuse_into_containing_op %p into %l : ({ANY}, {ANY}) -> ({ANY}, {ANY})
"""


def build_forall_consumer(source, init, thread_count, stride=1):
    """Return an `scf.forall` whose threads each double two elements of `source`.

    The producer also has a user after the loop.
    """
    return f"""func.func @f(%a: {T}, %b: {T}) -> ({T}, {T}) {{
  %p = linalg.generic {{producer, indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
                       iterator_types = ["parallel"]}} ins(%a : {T}) outs(%b : {T}) {{
  ^bb0(%x: i32, %y: i32):
    %z = arith.subi %x, %y : i32
    linalg.yield %z : i32
  }} -> {T}
  %r = scf.forall (%i) in ({thread_count}) shared_outs(%o = {init}) -> ({T}) {{
    %at = affine.apply affine_map<(i) -> (i * 2)>(%i)
    %s = tensor.extract_slice {source}[%at] [2] [{stride}] : {T} to tensor<2xi32>
    %d = arith.addi %s, %s : tensor<2xi32>
    scf.forall.in_parallel {{
      tensor.parallel_insert_slice %d into %o[%at] [2] [1] : tensor<2xi32> into {T}
    }}
  }} {{loop}}
  return %r, %p : {T}, {T}
}}"""


@pytest.mark.parametrize(
    ("payload", "loop_results"),
    [
        (build_forall_consumer("%p", "%a", 4), 2),
        (build_forall_consumer("%p", "%a", 3), 1),
        (build_forall_consumer("%p", "%a", 2, stride=3), 1),
        (build_forall_consumer("%o", "%p", 4), 1),
        (build_forall_consumer("%o", "%p", 2), 1),
    ],
    ids=["covered", "partly-covered", "strided", "init", "init-partly-covered"],
)
def test_producer_is_fused_into_forall(payload, loop_results):
    module = assert_sequence_preserves_values(payload, FUSE_INTO_LOOP)
    (loop,) = [op for op in module.walk() if op.name == "scf.forall"]
    assert len(loop.results) == loop_results
    assert "linalg.generic" in [op.name for op in loop.walk()]


@pytest.mark.parametrize(("sizes", "is_fused"), [("[2, 0]", True), ("[2, 4]", False)])
def test_fill_stays_outside_reduction_loops(sizes, is_fused):
    fill = "%c = arith.constant 3 : i32\n"
    fill += "  %f = linalg.fill ins(%c : i32) outs(%b : tensor<4xi32>) -> tensor<4xi32>"
    payload = build_reduction(SUM).replace("outs(%b", "outs(%f").replace("  %r =", f"  {fill}\n  %r =")
    transform_ops = f'%g = transform.structured.match ops{{["linalg.generic"]}} in %root : ({ANY}) -> {ANY}\n'
    module = assert_sequence_preserves_values(
        payload, transform_ops + build_transform_op(f"fuse tile_sizes {sizes}", 3 - is_fused, "%g")
    )
    (fill,) = [op for op in module.walk() if op.name == "linalg.fill"]
    assert (fill.parent.name == "scf.for") == is_fused


@pytest.mark.parametrize("sizes", ["[1, 2]", "[2, 0]", "[2, 3]"])
def test_fusion_through_reshapes_requires_contiguous_tiles(sizes):
    payload = """func.func @f(%a: tensor<3x10xi32>, %b: tensor<4x6xi32>) -> tensor<4x6xi32> {
  %p = linalg.mul ins(%a, %a : tensor<3x10xi32>, tensor<3x10xi32>)
      outs(%a : tensor<3x10xi32>) -> tensor<3x10xi32>
  %s = tensor.extract_slice %p[1, 0] [1, 8] [1, 1] : tensor<3x10xi32> to tensor<8xi32>
  %c = tensor.concat dim(0) %s, %s, %s : (tensor<8xi32>, tensor<8xi32>, tensor<8xi32>) -> tensor<24xi32>
  %q = linalg.add ins(%c, %c : tensor<24xi32>, tensor<24xi32>) outs(%c : tensor<24xi32>) -> tensor<24xi32>
  %e = tensor.expand_shape %q [[0, 1]] output_shape [4, 6] : tensor<24xi32> into tensor<4x6xi32>
  %r = linalg.sub ins(%e, %b : tensor<4x6xi32>, tensor<4x6xi32>)
      outs(%b : tensor<4x6xi32>) -> tensor<4x6xi32>
  return %r : tensor<4x6xi32>
}"""
    transform_ops = f'%g = transform.structured.match ops{{["linalg.sub"]}} in %root : ({ANY}) -> {ANY}\n'
    transform_ops += build_transform_op(
        f"fuse tile_sizes {sizes} {{apply_cleanup}}", 3 - ("0" in sizes), "%g"
    )
    (add_op,) = [
        op
        for op in assert_sequence_preserves_values(payload, transform_ops).walk()
        if op.name == "linalg.add"
    ]
    assert (add_op.parent.name == "scf.for") == (sizes != "[2, 3]"), "only contiguous tiles pass the reshape"


@pytest.mark.parametrize("handle", [ANY, "!transform.param<i64>"])
def test_multitile_sizes_leave_no_partial_tile(handle):
    transform_ops = f"""
%s:3 = transform.structured.multitile_sizes %op {{dimension = 1, target_size = 4}} : ({ANY}) -> {handle}
%parts = transform.structured.split %op after %s#2 {{dimension = 1}} : {ANY}, {handle}
%h:2 = transform.split_handle %parts : ({ANY}) -> ({ANY}, {ANY})
%l:2 = transform.structured.tile_using_for %h#0 tile_sizes [0, %s#0] : ({ANY}, {handle}) -> ({ANY}, {ANY})
%u:2 = transform.structured.tile_using_for %h#1 tile_sizes [0, %s#1] : ({ANY}, {handle}) -> ({ANY}, {ANY})
"""
    module = assert_sequence_preserves_values(build_reduction(SUM, shape="4x13"), transform_ops)
    pyopt.run_pipeline(module, "canonicalize")
    assert [op.step.constant.value for op in module.walk() if op.name == "scf.for"] == [3]
    assert "tensor<4x4xi32>" in str(module), "the high part is one whole tile"


@pytest.mark.parametrize("sizes", ["[0, 0, 0, 1]", "[0, 0, 1]"])
def test_windows_stay_in_bounds_when_output_is_empty(sizes):
    rows_type, window_type = "tensor<1x?x2xi32>", "tensor<3x2xi32>"
    payload = f"""func.func @f(%a: {rows_type}, %w: {window_type}, %b: {rows_type}) -> {rows_type} {{
  %r = linalg.depthwise_conv_1d_nwc_wc {{strides = dense<2> : tensor<1xi64>,
      dilations = dense<3> : tensor<1xi64>}}
      ins(%a, %w : {rows_type}, {window_type}) outs(%b : {rows_type}) -> {rows_type}
  return %r : {rows_type}
}}"""
    inputs = [np.ones(shape, int) for shape in ((1, 1, 2), (3, 2), (1, 0, 2))]
    assert_sequence_preserves_values(
        payload, build_transform_op(f"tile_using_for tile_sizes {sizes}", 2), inputs=inputs
    )


@pytest.mark.parametrize(
    "transform_ops",
    [
        build_transform_op("tile_using_for tile_sizes [3, 4]", 3),
        build_transform_op("fuse tile_sizes [3]", 2),
        build_transform_op("tile_using_forall num_threads [7]", 2),
        f"%t = transform.structured.split %op after 3 {{dimension = 0}} : {ANY}",
    ],
)
@pytest.mark.parametrize(
    ("init_map", "init"),
    [("(3 - i)", "4"), ("(i * 2 + 1)", "9"), ("(i floordiv 2, i mod 2)", "2x2"), ("(i mod 3)", "3")],
)
def test_tiling_supports_non_permutation_init_maps(init_map, init, transform_ops):
    body = "%i = linalg.index 0 : index %w = arith.index_cast %i : index to i32 %p = arith.muli %x, %w : T "
    payload = build_reduction(body + "%y = arith.addi %p, %acc : T", init_map=init_map, init=init)
    is_racy = "forall" in transform_ops and "mod" in init_map
    assert (assert_sequence_preserves_values(payload, transform_ops, may_fail=is_racy) is None) == is_racy


@pytest.mark.parametrize("transform_ops", REDUCTION_TRANSFORMS)
def test_conditional_sum_is_tiled(transform_ops):
    condition = "%z = arith.constant 0 : T %c = arith.cmpi sgt, %x, %z : T"
    body = f"{condition} %s = arith.addi %x, %acc overflow<nsw> : T %y = arith.select %c, %s, %acc : T"
    assert "overflow" not in str(assert_sequence_preserves_values(build_reduction(body), transform_ops))


@pytest.mark.parametrize("sizes", ["num_threads [2, 1]", "tile_sizes [3, 6]"])
def test_forall_accepts_single_thread_reduction(sizes):
    assert_sequence_preserves_values(
        build_reduction(SUM), build_transform_op(f"tile_using_forall {sizes}", 2)
    )


def test_fill_that_is_fused_into_reduction_loop_stays_before_it(capsys):
    fill = (
        "%v = arith.constant 3 : i32 %f = linalg.fill ins(%v : i32) outs(%b : tensor<4xi32>) -> tensor<4xi32>"
    )
    payload = build_reduction(SUM).replace("outs(%b", "outs(%f").replace("%r =", f"{fill} %r =")
    transform_ops = f"""%h:2 = transform.split_handle %op : ({ANY}) -> ({ANY}, {ANY})
{build_transform_op("tile_using_for tile_sizes [0, 4]", 2, "%h#1")}
%u:2 = transform.structured.fuse_into_containing_op %h#0 into %t#1 : ({ANY}, {ANY}) -> ({ANY}, {ANY})
{build_transform_op("generalize ", 1, "%u#0", "%g")}"""
    assert "linalg.fill" not in str(assert_sequence_preserves_values(payload, transform_ops))
    assert "warning: 'linalg.fill' stays before the loop" in capsys.readouterr().err


@pytest.mark.parametrize("handle_count", [4, 6])
@pytest.mark.parametrize("strategy", ["for by tile_sizes = [3, 4]", "forall by num_threads = [2, 4]"])
def test_tiling_supports_mixed_parallel_and_reduction_results(strategy, handle_count):
    payload = """!in = tensor<4x6xi32>
!out = tensor<6x4xi32>
func.func @f(%a: !in, %b: !out, %c: tensor<4xi32>) -> (!out, tensor<4xi32>) {
  %r:2 = linalg.generic {iterator_types = ["parallel", "reduction"],
      indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (k, i)>, affine_map<(i, k) -> (i)>]}
      ins(%a : !in) outs(%b, %c : !out, tensor<4xi32>) {
  ^bb0(%x: i32, %old: i32, %acc: i32):
    %p = arith.muli %x, %old : i32
    %s = arith.addi %p, %acc : i32
    linalg.yield %p, %s : i32, i32
  } -> (!out, tensor<4xi32>)
  return %r#0, %r#1 : !out, tensor<4xi32>
}"""
    assert_sequence_preserves_values(
        payload, build_transform_op(f"tile_reduction_using_{strategy}", handle_count)
    )
    prefix_sum_payload = payload.replace("yield %p, %s", "yield %s, %s")
    transform_ops = build_transform_op(f"tile_reduction_using_{strategy}", handle_count)
    assert assert_sequence_preserves_values(prefix_sum_payload, transform_ops, may_fail=True) is None


def test_results_with_different_dynamic_shapes_are_merged_separately():
    payload = """func.func @f(%a: tensor<?xi32>, %b: tensor<?x?xi32>, %c: tensor<?x?xi32>)
    -> (tensor<?x?xi32>, tensor<?x?xi32>) {
  %r:2 = linalg.generic {
      indexing_maps = [affine_map<(k, i, j) -> (k)>, affine_map<(k, i, j) -> (i, j)>,
                       affine_map<(k, i, j) -> (j, i)>],
      iterator_types = ["reduction", "parallel", "parallel"]}
      ins(%a : tensor<?xi32>) outs(%b, %c : tensor<?x?xi32>, tensor<?x?xi32>) {
  ^bb0(%x: i32, %y: i32, %z: i32):
    %first = arith.addi %y, %x : i32
    %second = arith.addi %z, %x : i32
    linalg.yield %first, %second : i32, i32
  } -> (tensor<?x?xi32>, tensor<?x?xi32>)
  return %r#0, %r#1 : tensor<?x?xi32>, tensor<?x?xi32>
}"""
    module = pyopt.parse(payload)
    [op] = module.find_ops(linalg.GenericOp)
    options = ReductionTilingOptions(False, "joint")
    tile_reduction_using_forall(op, Rewriter(), num_threads=[2, 0, 0], options=options)
    results = pyopt.run(module, "f", [1, 2, 3], [[10, 20]], [[30], [40]])
    assert [result.tolist() for result in results] == [[[16, 26]], [[36], [46]]]


def test_affine_loops_bind_induction_variables_to_dimensions():
    text = """func.func @f(%m: memref<4xindex>, %n: index) {
      linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
          outs(%m : memref<4xindex>) {
      ^bb0(%old: index):
        %i = linalg.index 0 : index
        %shifted = affine.apply affine_map<(d0)[s0] -> (d0 + s0)>(%n)[%i]
        %wrapped = affine.apply affine_map<()[s0] -> (s0 mod 3)>()[%shifted]
        %square = affine.apply affine_map<()[s0, s1] -> (s0 * s1)>()[%i, %wrapped]
        linalg.yield %square : index
      }
      return
    }"""
    assert_preserves_values(text, "convert-linalg-to-affine-loops")


def test_pad_supports_zero_trip_loop():
    text = """func.func @f(%t: tensor<4xi32>) -> tensor<?xi32> {
      %c0 = arith.constant 0 : index
      %none = tensor.extract_slice %t[0] [%c0] [1] : tensor<4xi32> to tensor<?xi32>
      %r = linalg.add ins(%none, %none : tensor<?xi32>, tensor<?xi32>)
                      outs(%none : tensor<?xi32>) -> tensor<?xi32>
      return %r : tensor<?xi32>
    }"""
    module = pyopt.parse(text)
    pad_operands(next(op for op in module.walk() if op.name == "linalg.add"), PadOptions({0: 2}), Rewriter())
    pyopt.verify(module)
    assert pyopt.run(module, "f", [1, 2, 3, 4])[0].tolist() == []
