"""Loop transforms preserve values, also for empty ranges and ranges that the step does not divide."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.values import (
    append_transform_sequence,
    assert_preserves_values,
    assert_sequence_preserves_values,
    run_text,
)

import pyopt
from pyopt.dialects.loop_like import SequentialLoop
from pyopt.ir import TransformError
from pyopt.limits import MAX_UNROLLED_OPS
from pyopt.rewrite import Rewriter
from pyopt.transforms.scf.outlining import outline_loop
from pyopt.transforms.scf.peeling import peel_first_iteration, peel_last_iteration
from pyopt.transforms.scf.unrolling import unroll_loop

ANY = "!transform.any_op"
FOR = '!transform.op<"scf.for">'


def build_counting_loop(bounds, is_dynamic, value_type="index", unsigned=False):
    """Return a function that hashes its iterations in order, and its inputs.

    Each of `bounds` is an argument if its entry in `is_dynamic` is true.
    """
    parameters = [f"%b{index}: {value_type}" for index in range(3) if is_dynamic[index]]
    constants = [
        f"%b{index} = arith.constant {bounds[index]} : {value_type}"
        for index in range(3)
        if not is_dynamic[index]
    ]
    if value_type == "index":
        tile = "affine.min affine_map<(i)[end, step] -> (step, end - i)>(%i)[%b1, %b2]"
    else:
        tile = f"arith.xori %i, %b1 : {value_type}"
    text = f"""
      func.func @f({", ".join(parameters)}) -> ({value_type}, {value_type}) {{
        {" ".join(constants)}
        %seven = arith.constant 7 : {value_type}
        %r:2 = scf.for {"unsigned" * unsigned} %i = %b0 to %b1 step %b2
            iter_args(%hash = %seven, %last = %seven) -> ({value_type}, {value_type}) : {value_type} {{
          %tile = {tile}
          %0 = arith.muli %hash, %seven : {value_type}
          %1 = arith.addi %0, %tile : {value_type}
          %2 = arith.xori %1, %last : {value_type}
          scf.yield %2, %i : {value_type}, {value_type}
        }}
        return %r#0, %r#1 : {value_type}, {value_type}
      }}"""
    return text, [bound_value for bound_value, is_input in zip(bounds, is_dynamic) if is_input]


@st.composite
def counting_loops(draw):
    value_type, is_unsigned = draw(
        st.sampled_from([("index", False)] * 3 + [("i32", False), ("i8", False), ("i8", True)])
    )
    bound_values = (
        st.sampled_from([-120, -100, -3, 0, 5, 100, 118]) if value_type == "i8" else st.integers(-9, 20)
    )
    if is_unsigned:
        bound_values = bound_values.filter(lambda end: end != -3)
    bounds = draw(bound_values), draw(bound_values), draw(st.integers(1, 7))
    return build_counting_loop(bounds, [draw(st.booleans()) for _ in range(3)], value_type, is_unsigned)


def make_loop_transform(transform, *options):
    def apply_transform(module):
        transform(next(op for op in module.walk() if isinstance(op, SequentialLoop)), Rewriter(), *options)

    return apply_transform


@pytest.mark.parametrize(
    "transform",
    [
        make_loop_transform(peel_last_iteration),
        make_loop_transform(peel_first_iteration),
        make_loop_transform(outline_loop, "part"),
    ],
)
@given(counting_loops())
def test_peeling_and_outlining_preserve_values(transform, sample):
    text, inputs = sample
    assert_preserves_values(text, transform, entry="f", inputs=inputs, may_fail=True)


@given(counting_loops(), st.integers(1, 5))
def test_unrolling_preserves_values(sample, factor):
    text, inputs = sample
    assert_preserves_values(text, make_loop_transform(unroll_loop, factor), inputs=inputs, may_fail=True)


@given(counting_loops(), st.sampled_from(["", "{peel-front=true}"]))
def test_loop_passes_preserve_values(sample, options):
    text, inputs = sample
    passes = (
        f"scf-for-loop-peeling{options},scf-for-loop-canonicalization,loop-invariant-code-motion,canonicalize"
    )
    assert_preserves_values(text, passes, inputs=inputs)


@given(st.integers(-4, 6), st.integers(-6, 19), st.integers(1, 3), st.integers(1, 4), st.booleans())
def test_affine_unrolling_preserves_values(start, end, step, factor, is_static):
    text = f"""
      func.func @f(%end: index) -> index {{
        %r = affine.for %i = {start} to {end if is_static else "%end"} step {step}
            iter_args(%hash = %end) -> index {{
          %0 = arith.addi %hash, %hash : index
          %1 = arith.addi %0, %i : index
          affine.yield %1 : index
        }}
        return %r : index
      }}"""
    is_below_factor = is_static and len(range(start, end, step)) < factor
    assert_preserves_values(
        text, make_loop_transform(unroll_loop, factor), inputs=[end], may_fail=is_below_factor
    )


@pytest.mark.parametrize("peel", [peel_last_iteration, peel_first_iteration])
@pytest.mark.parametrize("value_type", ["index", "i32"])
@pytest.mark.parametrize("bounds", [(5, 3, 4), (0, -1, 4), (2, 2, 3), (1, 3, 8), (0, 10, 4)])
def test_peeling_never_adds_iteration(peel, value_type, bounds):
    text, inputs = build_counting_loop(bounds, [True] * 3, value_type)
    peeled_module = assert_preserves_values(text, make_loop_transform(peel), inputs=inputs)
    assert run_text(str(peeled_module), *inputs)[1] == [7, *range(*bounds)][-1]


def test_transform_errors_state_cause():
    text, _ = build_counting_loop((0, 8, 4), [False] * 3)
    with pytest.raises(TransformError, match="the step divides the range"):
        make_loop_transform(peel_last_iteration)(pyopt.parse(text))
    text, _ = build_counting_loop((0, 8, 4), [True] * 3)
    with pytest.raises(TransformError, match=f"the limit of {MAX_UNROLLED_OPS}"):
        make_loop_transform(unroll_loop, 10**12)(pyopt.parse(text))


@st.composite
def slice_updates(draw):
    """Use `draw` for a loop that reads and writes small, possibly repeated slices of its `iter_args`."""
    lines, version = [], "%x"
    slice_strategy = st.sampled_from(
        ["[0] [2] [1]", "[0] [2] [1]", "[1] [2] [1]", "[2] [2] [1]", "[0] [2] [3]", "[%i] [2] [1]"]
    )
    for step in range(draw(st.integers(1, 3))):
        read_slice = draw(slice_strategy)
        write_slice = draw(st.just(read_slice) | st.just(read_slice) | slice_strategy)
        lines += [
            f"%e{step} = tensor.extract_slice {version}{read_slice} : tensor<8xi32> to tensor<2xi32>",
            f"%s{step} = arith.addi %e{step}, %e{draw(st.integers(0, step))} : tensor<2xi32>",
            f"%w{step} = tensor.insert_slice %s{step} into {version}{write_slice}",
            ": tensor<2xi32> into tensor<8xi32>",
        ]
        version = f"%w{step}"
    return f"""
      func.func @f(%t: tensor<8xi32>) -> tensor<8xi32> {{
        %start = arith.constant {draw(st.sampled_from([0, 2, 4, 6]))} : index
        %c1 = arith.constant 1 : index
        %c6 = arith.constant 6 : index
        %r = scf.for %k = %start to %c6 step %c1 iter_args(%y = %t) -> tensor<8xi32> {{
          %q = scf.for %i = %start to %c6 step %c1 iter_args(%x = %y) -> tensor<8xi32> {{
            {" ".join(lines)}
            scf.yield {version} : tensor<8xi32>
          }}
          scf.yield %q : tensor<8xi32>
        }}
        return %r : tensor<8xi32>
      }}"""


@given(slice_updates())
def test_subset_hoisting_preserves_values(text):
    assert_preserves_values(text, "loop-invariant-subset-hoisting")


NEST = """
  func.func @f(%t: tensor<3x5xi32>) -> tensor<3x5xi32> {
    %r = scf.forall (%i, %j) in (3, 5) shared_outs(%o = %t) -> tensor<3x5xi32> {
      %0 = tensor.extract_slice %o[%i, %j] [1, 1] [1, 1] : tensor<3x5xi32> to tensor<i32>
      %1 = arith.muli %0, %0 : tensor<i32>
      scf.forall.in_parallel {
        tensor.parallel_insert_slice %1 into %o[%i, %j] [1, 1] [1, 1] : tensor<i32> into tensor<3x5xi32>
      }
    }
    return %r : tensor<3x5xi32>
  }"""
TO_FOR = f"""
  %all = transform.structured.match ops{{["scf.forall"]}} in %root : ({ANY}) -> {ANY}
  %outer, %inner = transform.loop.forall_to_for %all : ({ANY}) -> ({FOR}, {FOR})
"""


def test_inner_handles_remain_valid_after_peeling():
    transform_ops = f"""{TO_FOR}
      %rest, %first = transform.loop.peel %outer {{peel_front = true}} : ({FOR}) -> ({FOR}, {FOR})
      transform.loop.promote_if_one_iteration %first : {FOR}
      transform.apply_licm to %inner : {FOR}
      transform.loop.hoist_loop_invariant_subsets %inner : {FOR}
      transform.loop.unroll %inner {{factor = 5}} : {FOR}
    """
    function = assert_sequence_preserves_values(NEST, transform_ops).regions[0].entry.first
    peeled_loop, main_loop = [op for op in function.walk() if op.name == "scf.for"]
    assert [sum(op.name == "arith.muli" for op in loop.walk()) for loop in (peeled_loop, main_loop)] == [1, 5]


def test_release_16_transform_ops_are_upgraded():
    transform_ops = f"""
      %loop = transform.loop.get_parent_for %op {{num_loops = 2}} : ({ANY}) -> {FOR}
      %tail = transform.loop.peel %loop : ({FOR}) -> {ANY}
      %function = transform.loop.outline %tail {{func_name = "tail"}} : ({ANY}) -> {ANY}
    """
    module = pyopt.parse(append_transform_sequence("", transform_ops))
    latest_text = pyopt.to_text(module, release=22)
    assert 'deduplicate, nth_parent = 2 : i64, op_name = "scf.for"' in latest_text
    assert latest_text.count(f"-> ({ANY}, {ANY})") == 2
    assert f"transform.loop.peel %1 : ({FOR}) -> {ANY}" in pyopt.to_text(module)
