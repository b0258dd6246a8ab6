"""Input over a limit gets an error that names the limit. Large splats are never expanded."""

import pytest
from support.modules import apply_pipeline

import pyopt
from pyopt import limits

HANDLE = "!transform.any_op"
HUGE = f"tensor<{2**40}xf32>"
ADD = f"%r = linalg.add ins(%a, %a : {HUGE}, {HUGE}) outs(%a : {HUGE}) -> {HUGE}"


def build_function(result_type, body, arguments=""):
    return f"func.func @main({arguments}) -> {result_type} {{\n{body}\nreturn %r : {result_type}\n}}\n"


def build_scheduled_module(payload, name, transform_ops):
    return f"""{payload}
module attributes {{transform.with_named_sequence}} {{
  transform.named_sequence @__transform_main(%root: H) {{
    %h0 = transform.structured.match ops{{["{name}"]}} in %root : (H) -> H
    {transform_ops}
    transform.yield
  }}
}}""".replace("H", HANDLE)


def build_loop_nest(depth):
    loops = "".join(f"scf.for %i{level} = %r to %r step %r {{\n" for level in range(depth))
    return build_function("index", loops + "}" * depth, "%r: index")


def build_multiplication(width):
    return build_function(
        f"i{width}", f"%x = arith.constant -3 : i{width}\n%r = arith.muli %x, %x : i{width}"
    )


TILE_AGAIN = "%h{1}, %l{1} = transform.structured.tile_using_for %h{0} tile_sizes [1] : (H) -> (H, H)\n"
DOUBLE = "%h{1} = transform.merge_handles %h{0}, %h{0} : H\n"


def build_repeated_transform(op_template, count):
    transform_ops = "".join(op_template.format(op_index, op_index + 1) for op_index in range(count))
    return build_scheduled_module(build_function(HUGE, ADD, f"%a: {HUGE}"), "linalg.add", transform_ops)


OVER_LIMIT_CASES = {
    "regions": (build_loop_nest(5000), "", limits.MAX_REGION_DEPTH),
    "types": (f"func.func private @f({'tuple<' * 5000}{'>' * 5000})", "", limits.MAX_ATTRIBUTE_DEPTH),
    "attributes": (
        f"module attributes {{a.b = {'[' * 5000}{']' * 5000}}} {{}}",
        "",
        limits.MAX_ATTRIBUTE_DEPTH,
    ),
    "expressions": (
        f"#m = affine_map<(d) -> (d{' floordiv 3 * 2' * 5000})>",
        "",
        limits.MAX_EXPRESSION_DEPTH,
    ),
    "pipelines": ("", "builtin.module(" * 5000 + ")" * 5000, limits.MAX_PIPELINE_DEPTH),
    "tiling": (build_repeated_transform(TILE_AGAIN, 600), "transform-interpreter", limits.MAX_REGION_DEPTH),
    "handles": (build_repeated_transform(DOUBLE, 64), "transform-interpreter", limits.MAX_HANDLE_SIZE),
    "unrolling": (
        build_scheduled_module(
            build_loop_nest(1), "scf.for", f"transform.loop.unroll %h0 {{factor = {2**40}}} : H"
        ),
        "transform-interpreter",
        limits.MAX_UNROLLED_OPS,
    ),
}


@pytest.mark.parametrize("name", OVER_LIMIT_CASES)
def test_error_message_states_limit(name):
    text, pipeline, limit = OVER_LIMIT_CASES[name]
    with pytest.raises(pyopt.PyoptError, match=rf"limit of {limit}\b"):
        apply_pipeline(text, pipeline)


def test_nest_at_depth_limit_is_lowered():
    depth = limits.MAX_REGION_DEPTH - 2
    assert apply_pipeline(build_loop_nest(depth), "convert-scf-to-cf").count("cf.cond_br") == depth


def test_huge_splat_folds_to_splat():
    text = build_function(HUGE, f"%x = arith.constant dense<1.0> : {HUGE}\n%r = arith.addf %x, %x : {HUGE}")
    assert f"dense<2.000000e+00> : {HUGE}" in apply_pipeline(text, "canonicalize")


def test_integers_are_evaluated_up_to_width_limit():
    max_width = limits.MAX_COMPUTED_BITS
    assert "arith.constant 9 :" in apply_pipeline(build_multiplication(max_width), "canonicalize")
    assert pyopt.run(pyopt.parse(build_multiplication(max_width))) == [9]
    assert "arith.muli" in apply_pipeline(build_multiplication(max_width + 1), "canonicalize")
    with pytest.raises(pyopt.PyoptError, match=f"limit of {max_width} bits"):
        pyopt.run(pyopt.parse(build_multiplication(max_width + 1)))


def test_oversized_generated_input_has_located_error():
    from pyopt.execute import make_inputs

    with pytest.raises(pyopt.PyoptError, match=r":1:1: error: .* at most 2048 MiB"):
        make_inputs(pyopt.parse(build_function(HUGE, ADD, f"%a: {HUGE}")))


@pytest.mark.parametrize(
    ("result_type", "body"),
    [
        ("memref<memref<i32>>", "%r = memref.alloc() : memref<memref<i32>>"),
        ("tensor<2xvector<4xi1>>", "%r = tensor.empty() : tensor<2xvector<4xi1>>"),
        ("!shard.sharding", "%r = shard.sharding @grid split_axes = [[0]] : !shard.sharding"),
    ],
)
def test_non_numeric_values_are_not_executed(result_type, body):
    module = pyopt.parse(build_function(result_type, body) + "shard.grid @grid(shape = 2)")
    with pytest.raises(pyopt.PyoptError, match=r"\d: error: (cannot compute with|expected each result)"):
        pyopt.run(module)
