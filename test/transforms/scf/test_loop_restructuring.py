"""Fusion, coalescing, jamming, pipelining and the scf passes preserve values, or leave the IR unchanged."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.values import ANY, append_transform_sequence, assert_preserves_values

import pyopt
from pyopt.dialects import scf

FOR = '!transform.op<"scf.for">'
CONSTANTS = "\n".join(f"%c{number} = arith.constant {number} : index" for number in range(9))
BUFFER = "memref<32xindex>"
SUBSCRIPTS = ["i", "i + 1", "i + 2", "i * 2", "i * 2 + 1", "8 - i", "i floordiv 2", "3"]


def apply_to_loop(payload, transform_op, **options):
    """Apply `transform_op` to `%loop`, the op of `payload` with the attribute `target`. Compare values."""
    match_op = f"%loop = transform.structured.match attributes {{target}} in %root : ({ANY}) -> {FOR}\n"
    text = append_transform_sequence(payload, match_op + transform_op)
    return assert_preserves_values(text, "transform-interpreter", **options)


def build_buffer_function(loops):
    """Return a function that runs `loops` on the buffers `%a` and `%b`, and returns both."""
    return f"""func.func @f() -> ({BUFFER}, {BUFFER}) {{
      {CONSTANTS}
      %a = memref.alloc() : {BUFFER}
      %b = memref.alloc() : {BUFFER}
      affine.for %i = 0 to 32 {{
        affine.store %i, %a[%i] : {BUFFER}
        affine.store %i, %b[31 - %i] : {BUFFER}
      }}
      {loops}
      return %a, %b : {BUFFER}, {BUFFER}
    }}"""


def build_update(source, read_subscript, destination, write_subscript):
    return f"""
      %read_index = affine.apply affine_map<(i) -> ({read_subscript})>(%i)
      %write_index = affine.apply affine_map<(i) -> ({write_subscript})>(%i)
      %element = memref.load %{source}[%read_index] : {BUFFER}
      %scaled = arith.muli %element, %c3 : index
      %sum = arith.addi %scaled, %i : index
      memref.store %sum, %{destination}[%write_index] : {BUFFER}"""


buffer_names, subscripts = st.sampled_from("ab"), st.sampled_from(SUBSCRIPTS)
updates = st.builds(build_update, buffer_names, subscripts, buffer_names, subscripts)
injective_subscripts = st.sampled_from(SUBSCRIPTS[:6])


def fuse_siblings(loops, order="%first into %second", **options):
    transform_ops = f"""
      %loops = transform.structured.match ops{{["scf.for", "scf.forall"]}} in %root : ({ANY}) -> {ANY}
      %first, %second = transform.split_handle %loops : ({ANY}) -> ({ANY}, {ANY})
      transform.loop.fuse_sibling {order} : ({ANY}, {ANY}) -> {ANY}"""
    text = append_transform_sequence(build_buffer_function(loops), transform_ops)
    return assert_preserves_values(text, "transform-interpreter", **options)


def build_for_loops(*loop_bodies, separator="\n"):
    return separator.join(f"scf.for %i = %c0 to %c8 step %c1 {{ {body} }}" for body in loop_bodies)


@given(updates, updates, st.sampled_from(["%first into %second", "%second into %first"]), st.booleans())
def test_sibling_fusion_preserves_values(first, second, order, has_store_between):
    separator = f"\nmemref.store %c7, %a[%c2] : {BUFFER}\n" if has_store_between else "\n"
    fuse_siblings(build_for_loops(first, second, separator=separator), order, may_fail=True)


def test_sibling_fusion_depends_on_dependence_direction():
    producer = build_update("a", "i", "b", "i + 1")
    fuse_siblings(build_for_loops(producer, build_update("b", "i", "a", "i")), "%second into %first")
    with pytest.raises(pyopt.PyoptError, match="may reverse a memory dependence"):
        fuse_siblings(build_for_loops(producer, build_update("b", "i + 2", "a", "i")))


@pytest.mark.parametrize(("size", "is_legal"), [(4, True), (5, False)])
def test_sibling_fusion_compares_subviews_and_vectors(size, is_legal):
    tile_type = "memref<4xindex, strided<[1], offset: ?>>"
    loops = f"""
      scf.for %i = %c0 to %c8 step %c4 {{
        %tile = memref.subview %a[%i] [4] [1] : {BUFFER} to {tile_type}
        linalg.fill ins(%i : index) outs(%tile : {tile_type})
      }}
      scf.for %i = %c0 to %c8 step %c4 {{
        %vector = vector.load %a[%i] : {BUFFER}, vector<{size}xindex>
        vector.store %vector, %b[%i] : {BUFFER}, vector<{size}xindex>
      }}"""
    assert (fuse_siblings(loops, may_fail=True) is not None) == is_legal


@given(subscripts, injective_subscripts, subscripts, injective_subscripts)
def test_parallel_fusion_preserves_values(first_read, first_write, second_read, second_write):
    loop_bodies = (
        build_update("a", first_read, "b", first_write),
        build_update("b", second_read, "a", second_write),
    )
    loops = "\n".join(f"scf.parallel (%i) = (%c0) to (%c8) step (%c1) {{ {body} }}" for body in loop_bodies)
    assert_preserves_values(build_buffer_function(loops), "scf-parallel-loop-fusion")


@given(updates, st.integers(1, 4), st.sampled_from([2, 4, 9]))
def test_unroll_and_jam_preserves_values(body, step, factor):
    loop = f"""scf.for %i = %c0 to %c8 step %c{step} {{
      %last:2 = scf.for %j = %c0 to %c2 step %c1 iter_args(%x = %i, %y = %c0) -> (index, index) {{
        {body}
        %next = arith.addi %x, %sum : index
        scf.yield %next, %i : index, index
      }}
      %total = arith.addi %last#0, %last#1 : index
      %result_index = affine.apply affine_map<(i) -> (i + 20)>(%i)
      memref.store %total, %b[%result_index] : {BUFFER}
    }} {{target}}"""
    transform_op = f"transform.loop.unroll_and_jam %loop {{factor = {factor}}} : {FOR}"
    apply_to_loop(build_buffer_function(loop), transform_op, may_fail=True)


@given(updates, st.integers(0, 8), st.integers(1, 2), st.integers(1, 3))
def test_pipelining_preserves_values(body, upper, step, interval):
    loop = f"""%r:2 = scf.for %i = %c0 to %c{upper} step %c{step}
        iter_args(%x = %c1, %y = %c2) -> (index, index) {{
      %early = arith.addi %y, %i : index
      {body}
      %late = arith.xori %x, %scaled : index
      scf.yield %late, %early : index, index
    }} {{target}}
    memref.store %r#0, %a[%c0] : {BUFFER}
    memref.store %r#1, %b[%c0] : {BUFFER}"""
    transform_op = f"transform.loop.pipeline %loop {{iteration_interval = {interval}}} : ({FOR}) -> {ANY}"
    apply_to_loop(build_buffer_function(loop), transform_op, may_fail=True)


@pytest.mark.parametrize("offset", [0, 1, 7, 8])
@pytest.mark.parametrize(
    "transform_op",
    [
        f"transform.loop.pipeline %loop : ({FOR}) -> {ANY}",
        f"transform.loop.unroll_and_jam %loop {{factor = 2}} : {FOR}",
    ],
)
def test_overlapping_arguments_select_original_loop(transform_op, offset):
    view_type = "memref<8xi32, strided<[1], offset: ?>>"
    payload = f"""
      func.func private @double(%source: {view_type}, %destination: {view_type}) {{
        {CONSTANTS}
        scf.for %i = %c0 to %c8 step %c1 {{
          %element = memref.load %source[%i] : {view_type}
          %sum = scf.for %j = %c0 to %c2 step %c1 iter_args(%x = %element) -> i32 {{
            %next = arith.addi %x, %x : i32
            scf.yield %next : i32
          }}
          memref.store %sum, %destination[%i] : {view_type}
        }} {{target}}
        return
      }}
      func.func @f(%buffer: memref<16xi32>, %zero: index, %offset: index) {{
        %source = memref.subview %buffer[%zero] [8] [1] : memref<16xi32> to {view_type}
        %destination = memref.subview %buffer[%offset] [8] [1] : memref<16xi32> to {view_type}
        call @double(%source, %destination) : ({view_type}, {view_type}) -> ()
        return
      }}"""
    module = apply_to_loop(payload, transform_op, inputs=[np.arange(1, 17, dtype=np.int32), 0, offset])
    assert len(module.find_ops(scf.IfOp)) == 1


ranges = st.tuples(st.integers(-3, 3), st.integers(-3, 6), st.integers(1, 3))


def define_bounds(all_ranges, is_dynamic, bound_types):
    """Return the parameters, the constants and the inputs that define `%b0`, `%b1`, ... as `all_ranges`."""
    bounds = [
        (number, value_type)
        for bound_values, value_type in zip(all_ranges, bound_types)
        for number in bound_values
    ]
    parameters, constants, inputs = [], [], []
    for bound_index, (number, value_type) in enumerate(bounds):
        if is_dynamic >> bound_index & 1:
            parameters.append(f"%b{bound_index}: {value_type}")
            inputs.append(number)
        else:
            constants.append(f"%b{bound_index} = arith.constant {number} : {value_type}")
    return ", ".join(parameters), "\n".join(constants), inputs


@given(
    st.tuples(ranges, ranges, ranges),
    st.just(0) | st.integers(0, 511),
    st.sampled_from([["index"] * 3, ["i8"] * 3, ["i32", "index", "i8"]]),
)
def test_coalescing_preserves_values(all_ranges, is_dynamic, types):
    parameters, constants, inputs = define_bounds(all_ranges, is_dynamic, types)
    body = "%hash0 = arith.addi %x0, %x1 : i64\n%hash1 = arith.xori %hash0, %x2 : i64\n"
    for depth, value_type in enumerate(types):
        cast_name = "index_cast" if value_type == "index" else "extsi"
        body += f"""%wide{depth} = arith.{cast_name} %i{depth} : {value_type} to i64
          %scaled{depth} = arith.muli %hash{depth + 1}, %seven : i64
          %hash{depth + 2} = arith.addi %scaled{depth}, %wide{depth} : i64\n"""
    result = "%hash4"
    for depth in (2, 1, 0):
        init = f"%x{depth - 1}" if depth else "%seven"
        body = f"""%r{depth} = scf.for %i{depth} = %b{3 * depth} to %b{3 * depth + 1} step %b{3 * depth + 2}
            iter_args(%x{depth} = {init}) -> (i64) : {types[depth]} {{ {body} scf.yield {result} : i64 }}\n"""
        result = f"%r{depth}"
    payload = f"""func.func @f({parameters}) -> i64 {{
      {constants}
      %seven = arith.constant 7 : i64
      {body} {{target}}
      return %r0 : i64
    }}"""
    module = apply_to_loop(payload, f"transform.loop.coalesce %loop : ({FOR}) -> {ANY}", inputs=inputs)
    assert len(module.find_ops(scf.ForOp)) == 1


@pytest.mark.parametrize(
    "pipeline",
    [
        "scf-for-to-while",
        "scf-for-loop-range-folding",
        "scf-for-loop-specialization,scf-parallel-loop-specialization",
        "scf-parallel-for-to-nested-fors",
        "scf-parallel-loop-tiling{parallel-loop-tile-sizes=2}",
        "scf-parallel-loop-tiling{parallel-loop-tile-sizes=3 no-min-max-bounds}",
    ],
)
@given(ranges, st.integers(0, 7), st.integers(-2, 3))
def test_loop_pass_preserves_values(pipeline, bounds, is_dynamic, factor):
    parameters, constants, inputs = define_bounds([bounds], is_dynamic, ["index"])
    payload = f"""func.func @f({parameters}) -> (index, index, memref<9xindex>) {{
      {constants}
      %three = arith.constant 3 : index
      %factor = arith.constant {factor} : index
      %end = affine.min affine_map<(n) -> (4, n)>(%b1)
      %hash = scf.for %i = %b0 to %end step %b2 iter_args(%x = %three) -> index {{
        %shifted = arith.addi %three, %i : index
        %scaled = arith.muli %shifted, %factor : index
        %product = arith.muli %x, %three : index
        %next = arith.addi %product, %scaled : index
        scf.yield %next : index
      }}
      %sum = scf.parallel (%i) = (%b0) to (%end) step (%b2) init (%three) -> index {{
        scf.reduce(%i : index) {{
        ^bb0(%lhs: index, %rhs: index):
          %total = arith.addi %lhs, %rhs : index
          scf.reduce.return %total : index
        }}
      }}
      %buffer = memref.alloc() : memref<9xindex>
      linalg.fill ins(%three : index) outs(%buffer : memref<9xindex>)
      scf.parallel (%i) = (%b0) to (%b1) step (%b2) {{
        %index = arith.addi %i, %three : index
        memref.store %i, %buffer[%index] : memref<9xindex>
      }}
      return %hash, %sum, %buffer : index, index, memref<9xindex>
    }}"""
    assert_preserves_values(payload, pipeline, inputs=inputs)


@pytest.mark.parametrize("sizes", ["0", "2,-1", "x"])
def test_invalid_tile_size_is_error(sizes):
    with pytest.raises(pyopt.PyoptError, match=r"expected .*'parallel-loop-tile-sizes'"):
        pyopt.run_pipeline(pyopt.parse(""), f"scf-parallel-loop-tiling{{parallel-loop-tile-sizes={sizes}}}")


@given(st.booleans(), st.booleans())
def test_assumed_branch_must_agree_with_constant_condition(condition, take_else_branch):
    payload = f"""func.func @f(%x: i32, %y: i32) -> i32 {{
      %condition = arith.constant {str(condition).lower()}
      %r = scf.if %condition -> i32 {{ scf.yield %x : i32 }} else {{ scf.yield %y : i32 }}
      return %r : i32
    }}"""
    transform_ops = f"""%if = transform.structured.match ops{{["scf.if"]}} in %root : ({ANY}) -> {ANY}
      transform.scf.take_assumed_branch %if {"take_else_branch" * take_else_branch} : ({ANY}) -> ()"""
    text = append_transform_sequence(payload, transform_ops)
    module = assert_preserves_values(text, "transform-interpreter", may_fail=True)
    assert (module is None) == (condition == take_else_branch)
