"""Variants of argmax and compare-and-select reductions keep exact values under every reassociation."""

import numpy as np
import pytest
from support.modules import transform_text
from support.values import ANY, append_transform_sequence

import pyopt
from pyopt import execute

SELECT_NEW_IF_TRUE = "%n = arith.select %c, %x, %m : T %q = arith.select %c, %w, %p : i32"
SELECT_OLD_IF_TRUE = "%n = arith.select %c, %m, %x : T %q = arith.select %c, %p, %w : i32"
SELECT_INDEX = "%q = arith.select %c, %w, %p : i32"
SUM_INDICES = "%q = arith.addi %p, %w : i32"
BODIES = {
    "first": ("i32", f"%c = arith.cmpi sgt, %x, %m : T {SELECT_NEW_IF_TRUE}"),
    "last": ("i32", f"%c = arith.cmpi uge, %x, %m : T {SELECT_NEW_IF_TRUE}"),
    "kept": ("i32", f"%c = arith.cmpi sle, %m, %x : T {SELECT_OLD_IF_TRUE}"),
    "changed": ("i32", f"%n = arith.minsi %m, %x : T %c = arith.cmpi ne, %n, %m : T {SELECT_INDEX}"),
    "smaller-index": (
        "i32",
        """%g = arith.cmpi sgt, %x, %m : T %e = arith.cmpi eq, %x, %m : T %l = arith.cmpi slt, %w, %p : i32
        %t = arith.andi %e, %l : i1 %c = arith.ori %g, %t : i1 """
        + SELECT_NEW_IF_TRUE,
    ),
    "float-last": ("f32", f"%c = arith.cmpf ole, %x, %m : T {SELECT_NEW_IF_TRUE}"),
    "nan-wins": ("f32", f"%c = arith.cmpf ugt, %x, %m : T {SELECT_NEW_IF_TRUE}"),
    "maximumf": ("f32", f"%n = arith.maximumf %x, %m : T %c = arith.cmpf ogt, %x, %m : T {SELECT_INDEX}"),
    "minnumf": ("f32", f"%n = arith.minnumf %x, %m : T %c = arith.cmpf olt, %x, %m : T {SELECT_INDEX}"),
    "least-index-of-equals": (
        "f32",
        """%c = arith.cmpf oge, %m, %x : T %n = arith.select %c, %m, %x : T %e = arith.cmpf oeq, %m, %x : T
        %l = arith.minsi %p, %w : i32 %o = arith.select %c, %p, %w : i32
        %q = arith.select %e, %l, %o : i32""",
    ),
    "zeros": ("f32", f"%c = arith.cmpf ogt, %x, %m : T %n = arith.select %c, %x, %m : T {SUM_INDICES}"),
    "lets-nan-in": ("f32", f"%c = arith.cmpf ogt, %m, %x : T %n = arith.select %c, %m, %x : T {SUM_INDICES}"),
}
UNSUPPORTED_BODIES = {
    "other-sign": f"%n = arith.maxui %x, %m : T %c = arith.cmpi sgt, %x, %m : T {SELECT_INDEX}",
    "opposite": f"%n = arith.minsi %x, %m : T %c = arith.cmpi sgt, %x, %m : T {SELECT_INDEX}",
    "previous": f"%n = arith.addi %x, %x : T %c = arith.cmpi sgt, %x, %m : T {SELECT_INDEX}",
    "running": "%n = arith.maxsi %x, %m : T %q = arith.addi %p, %n : i32",
    "crossed": f"%c = arith.cmpi sgt, %x, %p : T {SELECT_NEW_IF_TRUE}",
}
TRANSFORM_OPS = [
    "tile_reduction_using_for %op by tile_sizes = [2, 0, 4]",
    "tile_reduction_using_forall %op by num_threads = [0, 0, 9]",
    "tile_reduction_using_forall %op by num_threads = [2, 2, 2] tile_sizes = [0, 0, 1]",
    "split_reduction %op {split_factor = 2, inner_parallel}",
    "fuse %op tile_sizes [2, 3, 2]",
]


def build_program(element_type, body, transform_op, *, is_flat=False):
    """Return a reduction over two loops, or one if `is_flat`.

    The index paired with each element is a permutation of its position.
    """
    source, extremum_type, index_type = "tensor<?x4x6xT>", "tensor<?xT>", "tensor<?xi32>"
    output_dims, middle_iterator = "(i)", "reduction"
    if is_flat:
        extremum_type, index_type, output_dims, middle_iterator = (
            "tensor<?x4xT>",
            "tensor<?x4xi32>",
            "(i, j)",
            "parallel",
        )
    indexing_maps = ", ".join(
        f"affine_map<(i, j, k) -> {results}>" for results in ("(i, j, k)", output_dims, output_dims)
    )
    payload = f"""func.func @f(%a: {source}, %b: {extremum_type}, %at: {index_type})
      -> ({extremum_type}, {index_type}) {{
  %r:2 = linalg.generic {{indexing_maps = [{indexing_maps}],
    iterator_types = ["parallel", "{middle_iterator}", "reduction"]}}
      ins(%a : {source}) outs(%b, %at : {extremum_type}, {index_type}) {{
  ^bb0(%x: T, %m: T, %p: i32):
    %j = linalg.index 1 : index
    %k = linalg.index 2 : index
    %mixed = affine.apply affine_map<(j, k) -> ((j * 6 + k) * 7 mod 24)>(%j, %k)
    %w = arith.index_cast %mixed : index to i32
    {body}
    linalg.yield %n, %q : T, i32
  }} -> ({extremum_type}, {index_type})
  return %r#0, %r#1 : {extremum_type}, {index_type}
}}"""
    transform_ops = f"%t:4 = transform.structured.{transform_op} : ({ANY}) -> ({ANY}, {ANY}, {ANY}, {ANY})"
    return append_transform_sequence(payload.replace("T", element_type), transform_ops)


@pytest.mark.parametrize("is_flat", [True, False])
@pytest.mark.parametrize("transform_op", TRANSFORM_OPS)
@pytest.mark.parametrize("name", BODIES)
def test_reassociation_preserves_exact_values(name, transform_op, is_flat):
    element_type, body = BODIES[name]
    text = build_program(element_type, body, transform_op, is_flat=is_flat)
    original_module, transformed_module = pyopt.parse(text), pyopt.parse(text)
    pyopt.run_pipeline(transformed_module, "transform-interpreter")
    rng, output_shape = np.random.default_rng(0), (5, 4) if is_flat else (5,)
    float_candidates = [-np.inf, -0.0, 0.0], [-0.0, 0.0, np.inf], [-1, 0, 1, 2, np.nan]
    for candidates in float_candidates if element_type == "f32" else ([-(2**31), 0, -1], [-1, 1, 2**31 - 1]):
        inputs = [
            rng.choice(candidates, shape).astype(f"{element_type[0]}4") for shape in ((5, 4, 6), output_shape)
        ]
        inputs.append(rng.integers(-3, 30, output_shape, "i4"))
        expected, actual = [
            execute.run(module, "f", *inputs) for module in (original_module, transformed_module)
        ]
        assert [str(result.tolist()) for result in actual] == [str(result.tolist()) for result in expected]


@pytest.mark.parametrize("name", UNSUPPORTED_BODIES)
def test_body_without_total_order_is_rejected(name):
    with pytest.raises(pyopt.PyoptError, match="cannot be regrouped"):
        pyopt.run_pipeline(
            pyopt.parse(build_program("i32", UNSUPPORTED_BODIES[name], TRANSFORM_OPS[0])),
            "transform-interpreter",
        )


@pytest.mark.parametrize(("flags", "is_kept"), [("", True), ("fastmath<nnan>", False)])
def test_fallback_is_emitted_only_without_nnan(flags, is_kept):
    body = f"%n = arith.maximumf %x, %m {flags} : T %c = arith.cmpf ogt, %x, %m : T {SELECT_INDEX}"
    module = transform_text(build_program("f32", body, TRANSFORM_OPS[0]), "transform-interpreter")
    assert ("scf.if" in str(module)) == is_kept
