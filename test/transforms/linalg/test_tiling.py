"""Tiling, reduction tiling, fusion and splitting preserve the values of random ops."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.structured import generic_ops, named_ops, structured_ops, tile_sizes
from support.values import assert_preserves_values

from pyopt.dialects import linalg
from pyopt.rewrite import Rewriter
from pyopt.transforms.canonicalize import canonicalize
from pyopt.transforms.linalg.split import split_op
from pyopt.transforms.linalg.split_reduction import split_reduction
from pyopt.transforms.linalg.tile_reduction import (
    ReductionTilingOptions,
    tile_reduction_using_for,
    tile_reduction_using_forall,
)
from pyopt.transforms.scf.tile_using_interface.fuse_into_containing_op import fuse_into_containing_op
from pyopt.transforms.scf.tile_using_interface.fusion import tile_and_fuse
from pyopt.transforms.scf.tile_using_interface.tile import tile_using_for, tile_using_forall

REDUCTION_OP_NAMES = (
    "dot",
    "matvec",
    "matmul",
    "batch_reduce_matmul",
    "conv_1d",
    "conv_1d_nwc_wcf",
    "pooling_nhwc_max",
)
REDUCTION_OPTIONS = st.builds(
    ReductionTilingOptions, st.booleans(), st.sampled_from(["reduce", "joint", "generic"])
)


def reducing_ops(**options):
    return st.one_of(generic_ops(reductions=True, **options), named_ops(names=REDUCTION_OP_NAMES, **options))


def check_transform(text, edit, inputs=None, **options):
    """Call `edit(op, rewriter)` on the op before the terminator; check values with and without cleanup."""

    def apply_transform(module):
        edit(module.regions[0].entry.first.body.entry.terminator.previous, Rewriter())

    def apply_with_cleanup(module):
        apply_transform(module)
        canonicalize(module, Rewriter())

    assert_preserves_values(text, apply_with_cleanup, inputs=inputs, **options)
    return assert_preserves_values(text, apply_transform, inputs=inputs, **options)


def draw_reduction_tile_sizes(data, sample):
    sizes = data.draw(tile_sizes(sample))
    loop = data.draw(st.sampled_from(sample.reduction_loops))
    sizes[loop] = sizes[loop] or 2
    return sizes


def draw_parallel_tile_sizes(data, sample):
    loops = [loop for loop, iterator_type in enumerate(sample.iterators) if iterator_type == "parallel"]
    return data.draw(tile_sizes(sample, loops))


@given(structured_ops(), st.data())
def test_tile_using_for_preserves_values(sample, data):
    sizes, permutation = data.draw(tile_sizes(sample)), data.draw(st.permutations(range(len(sample.sizes))))
    check_transform(
        sample.text,
        lambda op, rewriter: tile_using_for(op, sizes, rewriter, interchange=permutation),
        sample.inputs,
    )


@given(structured_ops(), st.sampled_from(["num_threads", "sizes"]), st.data())
def test_tile_using_forall_preserves_values(sample, key, data):
    sizes = draw_parallel_tile_sizes(data, sample)
    apply_tiling = lambda op, rewriter: tile_using_forall(op, rewriter, **{key: sizes})  # noqa: E731
    check_transform(sample.text, apply_tiling, sample.inputs, may_fail=not any(sizes))


@given(reducing_ops(), REDUCTION_OPTIONS, st.data())
def test_tile_reduction_using_for_preserves_values(sample, tiling_options, data):
    sizes = draw_reduction_tile_sizes(data, sample)
    check_transform(
        sample.text,
        lambda op, rewriter: tile_reduction_using_for(op, sizes, rewriter, options=tiling_options),
        sample.inputs,
    )


@pytest.mark.parametrize("distribution", ["blocks", "cyclic", "tiles"])
@given(reducing_ops(), REDUCTION_OPTIONS, st.data())
def test_tile_reduction_using_forall_preserves_values(distribution, sample, tiling_options, data):
    options = {"sizes" if distribution == "tiles" else "num_threads": draw_reduction_tile_sizes(data, sample)}
    if distribution == "cyclic":
        options["sizes"] = data.draw(tile_sizes(sample))
    check_transform(
        sample.text,
        lambda op, rewriter: tile_reduction_using_forall(op, rewriter, options=tiling_options, **options),
        sample.inputs,
    )


@given(structured_ops(), st.data())
def test_split_preserves_values(sample, data):
    loop = data.draw(st.integers(0, len(sample.sizes) - 1))
    split_point = data.draw(st.integers(1, sample.sizes[loop] + 1))
    check_transform(
        sample.text, lambda op, rewriter: split_op(op, loop, split_point, rewriter), sample.inputs
    )


@given(reducing_ops(dynamic=False), st.sampled_from(["", "inner_parallel", "scaling"]), st.data())
def test_split_reduction_preserves_values(sample, variant, data):
    reduction_size = sample.sizes[sample.reduction_loops[0]]
    factor = data.draw(
        st.sampled_from(
            [divisor for divisor in range(2, reduction_size + 1) if reduction_size % divisor == 0] or [2]
        )
    )
    insert_dim = data.draw(st.integers(0, len(sample.shapes[-1])))
    options = {variant: True} if variant else {}
    may_fail = reduction_size == 1 or variant != "scaling"
    check_transform(
        sample.text,
        lambda op, rewriter: split_reduction(op, factor, rewriter, insert_dim=insert_dim, **options),
        sample.inputs,
        may_fail=may_fail,
    )


def add_consumer(sample, as_init):
    """Return the function of `sample` with a consumer of its first result, as init if `as_init`."""
    function_prefix, _, return_text = sample.text.rpartition("  return ")
    value_type, rank = return_text.partition(" : ")[2].split("\n")[0].split(", ")[0], len(sample.shapes[-1])
    dims = ", ".join(f"d{dim}" for dim in range(rank))
    identity_map = f"affine_map<({dims}) -> ({dims})>"
    other_operand = f"%a{len(sample.shapes) - return_text.count('%')}"
    source, init = (other_operand, "%r#0") if as_init else ("%r#0", other_operand)
    iterators = ", ".join(['"parallel"'] * rank)
    return f"""{function_prefix}  %c = linalg.generic {{
      indexing_maps = [{identity_map}, {identity_map}], iterator_types = [{iterators}]}}
      ins({source} : {value_type}) outs({init} : {value_type}) {{
  ^bb0(%x: {sample.element}, %y: {sample.element}):
    %z = arith.sub{sample.element[0]} %x, %y : {sample.element}
    linalg.yield %z : {sample.element}
  }} -> {value_type}
  return {return_text.replace("%r#0", "%c")}"""


@given(structured_ops(), st.booleans(), st.sampled_from(["fuse", "for", "forall"]), st.data())
def test_fusion_preserves_values(sample, as_init, strategy, data):
    rank = len(sample.shapes[-1])
    sizes = data.draw(st.lists(st.integers(1, 4), min_size=rank, max_size=rank))

    def apply_edit(op, rewriter):
        producer = op.previous
        if strategy == "fuse" or not rank:
            tile_and_fuse(op, sizes, rewriter)
            return
        if strategy == "for":
            tiling_result = tile_using_for(op, sizes, rewriter)
        else:
            tiling_result = tile_using_forall(op, rewriter, num_threads=sizes)
        (fused_op, *_) = fuse_into_containing_op([producer], tiling_result.loops[0], rewriter)
        assert isinstance(fused_op, linalg.StructuredOp) and tiling_result.loops[0].contains(fused_op)

    text = add_consumer(sample, as_init)
    check_transform(text, apply_edit, sample.inputs)


ARGMAX = """
func.func @f(%a: tensor<3x11xT>, %best: tensor<3xT>, %at: tensor<3xi32>) -> (tensor<3xT>, tensor<3xi32>) {
  %r:2 = linalg.generic {
      indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>, affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%a : tensor<3x11xT>) outs(%best, %at : tensor<3xT>, tensor<3xi32>) {
  ^bb0(%x: T, %m: T, %p: i32):
    %k = linalg.index 1 : index
    %w = arith.index_cast %k : index to i32
    %c = COMPARE, %x, %m : T
    %n = arith.select %c, %x, %m : T
    %q = arith.select %c, %w, %p : i32
    linalg.yield %n, %q : T, i32
  } -> (tensor<3xT>, tensor<3xi32>)
  return %r#0, %r#1 : tensor<3xT>, tensor<3xi32>
}"""
SMALL_INTEGERS = st.integers(-2, 2)


@given(
    st.sampled_from(["cmpi sgt", "cmpi ult", "cmpf ogt", "cmpf olt"]),
    st.lists(st.lists(SMALL_INTEGERS, min_size=11, max_size=11), min_size=3, max_size=3),
    st.lists(SMALL_INTEGERS, min_size=3, max_size=3),
    st.integers(0, 4),
    st.integers(1, 4),
)
def test_argmax_keeps_first_of_equal_values(compare, rows, initial, threads, size):
    text = ARGMAX.replace("COMPARE", f"arith.{compare}").replace("T", f"{compare[3]}32")

    def apply_edit(op, rewriter):
        if threads:
            tile_reduction_using_forall(op, rewriter, num_threads=[0, threads], sizes=[0, size - 1])
        else:
            tile_reduction_using_for(op, [0, size], rewriter)

    check_transform(text, apply_edit, [rows, initial, [50, -7, 3]])


LAYOUT_OPS = {
    "pad": (
        "%a: tensor<5x4xf32>, %v: f32",
        "tensor.pad %a low[3, 0] high[4, 2] { ^bb0(%i: index, %j: index): tensor.yield %v : f32 }"
        " : tensor<5x4xf32> to tensor<12x6xf32>",
    ),
    "pack": (
        "%a: tensor<7x10xf32>, %b: tensor<4x4x3x2xf32>, %v: f32",
        "linalg.pack %a padding_value(%v : f32) outer_dims_perm = [1, 0] inner_dims_pos = [1, 0]"
        " inner_tiles = [3, 2] into %b : tensor<7x10xf32> -> tensor<4x4x3x2xf32>",
    ),
    "unpack": (
        "%a: tensor<4x4x3x2xf32>, %b: tensor<7x10xf32>",
        "linalg.unpack %a outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [3, 2]"
        " into %b : tensor<4x4x3x2xf32> -> tensor<7x10xf32>",
    ),
    "softmax": (
        "%a: tensor<5x4x3xf32>, %b: tensor<5x4x3xf32>",
        "linalg.softmax dimension(2) ins(%a : tensor<5x4x3xf32>) outs(%b : tensor<5x4x3xf32>)"
        " -> tensor<5x4x3xf32>",
    ),
}


@given(st.sampled_from(list(LAYOUT_OPS)), st.integers(1, 7), st.integers(0, 7), st.booleans())
def test_tiling_pad_pack_and_softmax_preserves_values(name, rows, columns, use_forall):
    arguments, op = LAYOUT_OPS[name]
    value_type = op.rpartition(" ")[2]
    text = f"func.func @f({arguments}) -> {value_type} {{\n  %r = {op}\n  return %r : {value_type}\n}}"
    if use_forall:
        check_transform(
            text, lambda op, rewriter: tile_using_forall(op, rewriter, num_threads=[rows, columns])
        )
    else:
        check_transform(text, lambda op, rewriter: tile_using_for(op, [rows, columns], rewriter))
