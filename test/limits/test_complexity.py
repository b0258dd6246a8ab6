"""Passes take linear work and preserve values on long inputs.

Work is the Python call count, because timings are too noisy.
"""

import sys

import pytest
from support.modules import transform_text
from support.values import assert_preserves_values

import pyopt

T = "tensor<?xf32>"
BUFFERIZE = "one-shot-bufferize{bufferize-function-boundaries}"
BOTTOM_UP = "canonicalize{top-down=false}"


def repeat_template(count, text, separator=""):
    """Return `count` copies of `text`, with `LAST` replaced by the index and `THIS` by the index plus 1."""
    return separator.join(
        text.replace("LAST", str(copy_index)).replace("THIS", str(copy_index + 1))
        for copy_index in range(count)
    )


def make_chain_builder(op_template, value_type=T, in_loop=False):
    def build_text(count):
        function_header = f"func.func @f(%a: {value_type}, %i: index, %p: i1, %s: f32) -> {value_type} {{\n"
        function_header += "%zero = arith.constant 0 : index\n"
        body = repeat_template(count, f"{op_template}\n")
        if not in_loop:
            return f"{function_header}{body.replace('%v0', '%a')}return %v{count} : {value_type}\n}}"
        return f"""{function_header}%one = arith.constant 1 : index
%r = scf.for %k = %zero to %i step %one iter_args(%v0 = %a) -> {value_type} {{
{body}scf.yield %v{count} : {value_type}\n}}\nreturn %r : {value_type}\n}}"""

    return build_text


build_dim_chain = make_chain_builder(f"""%dTHIS = tensor.dim %vLAST, %zero : {T}
%eTHIS = tensor.empty(%dTHIS) : {T}
%vTHIS = linalg.negf ins(%vLAST : {T}) outs(%eTHIS : {T}) -> {T}""")
build_insert_dim_chain = make_chain_builder(f"""%dTHIS = tensor.dim %vLAST, %zero : {T}
%nTHIS = arith.index_cast %dTHIS : index to i32
%xTHIS = arith.sitofp %nTHIS : i32 to f32
%vTHIS = tensor.insert %xTHIS into %vLAST[%zero] : {T}""")
build_if_chain = make_chain_builder(f"""%vTHIS = scf.if %p -> {T} {{
  %u = linalg.negf ins(%vLAST : {T}) outs(%vLAST : {T}) -> {T}
  scf.yield %u : {T}
}} else {{ scf.yield %vLAST : {T} }}""")
build_block_chain = make_chain_builder("cf.br ^bTHIS\n^bTHIS:\n%vTHIS = arith.addf %vLAST, %s : f32", "f32")
build_block_argument_chain = make_chain_builder(f"""cf.br ^bTHIS(%vLAST : {T})\n^bTHIS(%uTHIS: {T}):
%vTHIS = tensor.insert %s into %uTHIS[%zero] : {T}""")
build_block_update_chain = make_chain_builder(f"""cf.br ^bTHIS\n^bTHIS:
%xTHIS = tensor.extract %vLAST[%zero] : {T}
%vTHIS = tensor.insert %xTHIS into %vLAST[%zero] : {T}""")
build_diamond_chain = make_chain_builder(f"""cf.cond_br %p, ^aTHIS, ^bTHIS(%vLAST : {T})\n^aTHIS:
%uTHIS = tensor.insert %s into %vLAST[%zero] : {T}
cf.br ^bTHIS(%uTHIS : {T})\n^bTHIS(%vTHIS: {T}):""")
build_slice_chain = make_chain_builder(f"%vTHIS = tensor.extract_slice %vLAST[0] [%i] [1] : {T} to {T}")
build_select_chain = make_chain_builder(f"""%uTHIS = tensor.insert %s into %vLAST[%zero] : {T}
%vTHIS = arith.select %p, %vLAST, %uTHIS : {T}""")
build_concat_chain = make_chain_builder(f"""%nTHIS = linalg.negf ins(%vLAST : {T}) outs(%vLAST : {T}) -> {T}
%wTHIS = tensor.concat dim(0) %nTHIS, %vLAST : ({T}, {T}) -> {T}
%dTHIS = tensor.dim %wTHIS, %zero : {T}
%kTHIS = arith.index_cast %dTHIS : index to i32
%xTHIS = arith.sitofp %kTHIS : i32 to f32
%vTHIS = tensor.insert %xTHIS into %wTHIS[%zero] : {T}""")
build_min_chain = make_chain_builder(
    "%vTHIS = affine.min affine_map<(d)[n] -> (d + n, 100)>(%vLAST)[%i]", "index", in_loop=True
)


def build_call_chain(count):
    function_template = """func.func private @fTHIS(%a: i32) -> i32 {
  %b = func.call @fLAST(%a) : (i32) -> i32
  %c = arith.muli %b, %a : i32
  return %c : i32
}\n"""
    return f"""func.func private @f0(%a: i32) -> i32 {{ return %a : i32 }}
    {repeat_template(count, function_template)}
func.func @f(%a: i32) -> i32 {{\n%r = func.call @f{count}(%a) : (i32) -> i32\nreturn %r : i32\n}}"""


def build_distant_expansions(count):
    """Each `tensor.expand_shape` is `count` ops after its producer, and is not speculatable."""
    producers = repeat_template(
        count,
        f"""%vTHIS = linalg.generic {{indexing_maps = [affine_map<(d) -> (d)>],
          iterator_types = ["parallel"]}} outs(%a : {T})
          {{ ^bb0(%x: f32): %y = arith.negf %x : f32\nlinalg.yield %y : f32 }} -> {T}\n""",
    )
    expanded_type = "tensor<?x2xf32>"
    expansions = repeat_template(
        count,
        f"%eTHIS = tensor.expand_shape %vTHIS [[0, 1]] output_shape [%n, 2] : {T} into {expanded_type}\n",
    )
    result_types = ", ".join([expanded_type] * count)
    return f"""func.func @f(%a: {T}, %n: index) -> ({result_types}) {{
    {producers}{expansions}return {repeat_template(count, "%eTHIS", ", ")} : {result_types}\n}}"""


def build_loop_with_subsets(count, prefix_length):
    """The loop updates one subset of each of its `count` iter args, after `prefix_length` other ops."""
    prefix = repeat_template(prefix_length, "%pTHIS = arith.addi %i, %n : index\n")
    updates = repeat_template(
        count,
        f"""%sTHIS = tensor.extract_slice %tTHIS[%n] [1] [1] : {T} to tensor<1xf32>
        %mTHIS = arith.negf %sTHIS : tensor<1xf32>
        %uTHIS = tensor.insert_slice %mTHIS into %tTHIS[%n] [1] [1] : tensor<1xf32> into {T}\n""",
    )
    iter_args, types = repeat_template(count, "%tTHIS = %a", ", "), ", ".join([T] * count)
    return f"""func.func @f(%a: {T}, %n: index, %step: index) {{
    %r:{count} = scf.for %i = %step to %n step %step iter_args({iter_args}) -> ({types}) {{
    {prefix}{updates}scf.yield {repeat_template(count, "%uTHIS", ", ")} : {types}\n}}\nreturn\n}}"""


def build_loop_nest(depth):
    loops = repeat_template(depth, "scf.for %iLAST = %a to %b step %c {\n")
    body = f"memref.store %i0, %m[%i{depth - 1}] : memref<?xindex>\n"
    arguments = "%a: index, %b: index, %c: index, %m: memref<?xindex>"
    return f"func.func @f({arguments}) {{\n{loops}{body}{'}' * depth} return }}"


def build_iter_args_nest(depth):
    loops = repeat_template(
        depth, f"%rLAST = scf.for %iLAST = %a to %b step %c iter_args(%tTHIS = %tLAST) -> {T} {{\n"
    )
    terminators = "".join(f"scf.yield %r{level} : {T}\n}}\n" for level in range(depth, 0, -1))
    return f"""func.func @f(%t0: {T}, %a: index, %b: index, %c: index, %s: f32) -> {T} {{
{loops}%r{depth} = tensor.insert %s into %t{depth}[%i0] : {T}\n{terminators}return %r0 : {T}\n}}"""


def build_division_chain(count):
    op_template = """%vTHIS = affine.apply affine_map<(d)[n] -> (d floordiv 3 + n)>(%vLAST)[%n]
affine.store %s, %m[%vTHIS] : memref<?xf32>\n"""
    loop = f"affine.for %v0 = 0 to 100 {{\n{repeat_template(count, op_template)}}}"
    return f"func.func @f(%n: index, %m: memref<?xf32>, %s: f32) {{\n{loop}\nreturn\n}}"


def build_wide_function(count):
    type_list = repeat_template(count, T, ", ")
    arguments, results = repeat_template(count, f"%aLAST: {T}", ", "), repeat_template(count, "%aLAST", ", ")
    return f"func.func @f({arguments}) -> ({type_list}) {{ return {results} : {type_list} }}"


def build_sharded_functions(count):
    function = """func.func @fTHIS(%a: tensor<4xf32>) -> tensor<4xf32> {
  %halves = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %b = shard.shard %a to %halves : tensor<4xf32>
  return %b : tensor<4xf32>
}\n"""
    return f"shard.grid @grid(shape = 2)\n{repeat_template(count, function)}"


def build_sharded_chain(count):
    """Return `count` chained additions that all use one tensor, which is split along the other dimension."""
    steps = "".join(
        f"%v{op_index + 1} = arith.addf %v{op_index}, %shared : tensor<4x4xf32>\n"
        for op_index in range(count)
    )
    return f"""mesh.mesh @m(shape = 2)
func.func @f(%a: tensor<4x4xf32>, %b: tensor<4x4xf32>) -> tensor<4x4xf32> {{
  %v0 = mesh.shard %a to <@m, [[0]]> : tensor<4x4xf32>
  %shared = mesh.shard %b to <@m, [[], [0]]> : tensor<4x4xf32>
  {steps}
  return %v{count} : tensor<4x4xf32>
}}"""


def build_wide_loop(count):
    """Return a loop with `count` iter args, each of which has a slice to hoist."""
    tensor, tile = "tensor<8xf32>", "tensor<4xf32>"
    types = repeat_template(count, tensor, ", ")
    body = repeat_template(
        count,
        f"""%sTHIS = tensor.extract_slice %tTHIS[0] [4] [1] : {tensor} to {tile}
%nTHIS = arith.negf %sTHIS : {tile}
%uTHIS = tensor.insert_slice %nTHIS into %tTHIS[0] [4] [1] : {tile} into {tensor}\n""",
    )
    return f"""func.func @f(%a: {tensor}, %i: index, %j: index) -> {tensor} {{
%r:{count} = scf.for %k = %i to %j step %j iter_args({repeat_template(count, "%tTHIS = %a", ", ")})
  -> ({types}) {{ {body} scf.yield {repeat_template(count, "%uTHIS", ", ")} : {types} }}
return %r#0 : {tensor}\n}}"""


def count_python_calls(text, pipeline):
    count = 0

    def count_event(*event):
        nonlocal count
        count += 1

    module = pyopt.parse(text)
    sys.setprofile(count_event)
    try:
        pyopt.run_pipeline(module, pipeline)
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize(
    ("build_program", "size", "pipeline"),
    [
        (build_dim_chain, 20, "resolve-shaped-type-result-dims"),
        (build_dim_chain, 20, "canonicalize,cse"),
        (build_dim_chain, 60, BOTTOM_UP),
        (build_insert_dim_chain, 20, "canonicalize"),
        (build_if_chain, 60, BOTTOM_UP),
        (build_if_chain, 120, BOTTOM_UP),
        (build_if_chain, 60, "canonicalize"),
        (build_block_chain, 30, "canonicalize"),
        (build_slice_chain, 30, BUFFERIZE),
        (build_block_argument_chain, 60, BUFFERIZE),
        (build_block_update_chain, 60, BUFFERIZE),
        (build_diamond_chain, 30, BUFFERIZE),
        (build_select_chain, 60, BUFFERIZE),
        (build_concat_chain, 40, "resolve-shaped-type-result-dims"),
        (build_division_chain, 60, "canonicalize"),
        (build_min_chain, 80, "canonicalize"),
        (build_call_chain, 70, "inline"),
        (build_call_chain, 30, "func.func(cse)"),
        (build_loop_nest, 30, "canonicalize,cse,loop-invariant-code-motion"),
        (build_loop_nest, 30, "convert-scf-to-cf"),
        (build_wide_function, 50, BUFFERIZE),
        (build_sharded_functions, 20, "func.func(shard-partition)"),
        (build_sharded_chain, 10, "sharding-propagation"),
        (build_wide_loop, 15, "loop-invariant-subset-hoisting"),
    ],
)
def test_call_count_scales_linearly(build_program, size, pipeline):
    """The first run warms the caches, which make repeated sizes and the start of a chain cheaper."""
    _, small_count, large_count = [
        count_python_calls(build_program(program_size), pipeline) for program_size in (2, size, 10 * size)
    ]
    assert large_count <= 12 * small_count


@pytest.mark.parametrize(
    ("build_program", "pipeline"),
    [
        (build_dim_chain, BOTTOM_UP),
        (build_insert_dim_chain, "canonicalize"),
        (build_if_chain, BOTTOM_UP),
        (build_slice_chain, BUFFERIZE),
        (build_block_argument_chain, BUFFERIZE),
        (build_diamond_chain, BUFFERIZE),
        (build_select_chain, BUFFERIZE),
        (build_min_chain, "scf-for-loop-canonicalization,canonicalize"),
        (build_call_chain, "inline"),
    ],
)
def test_long_chain_rewrites_preserve_values(build_program, pipeline):
    assert_preserves_values(build_program(101), pipeline, entry="f")


@pytest.mark.parametrize(
    ("build_program", "pipeline", "substring", "count"),
    [
        (build_dim_chain, "resolve-shaped-type-result-dims", "tensor.dim %arg0, %c0", 100),
        (build_dim_chain, BOTTOM_UP, "tensor.dim", 1),
        (build_insert_dim_chain, "canonicalize", "tensor.dim %arg0, %c0", 100),
        (build_if_chain, BOTTOM_UP, "scf.if", 1),
        (build_iter_args_nest, f"{BUFFERIZE},canonicalize", "iter_args", 0),
        (build_call_chain, "inline", "func.func", 1),
    ],
)
def test_long_chain_is_fully_simplified(build_program, pipeline, substring, count):
    module = transform_text(build_program(100), pipeline)
    assert pyopt.to_text(module).count(substring) == count


def test_call_count_is_linear_in_nest_depth():
    _, shallow_count, deep_count = [
        count_python_calls(build_iter_args_nest(depth), f"{BUFFERIZE},canonicalize")
        for depth in (2, 100, 400)
    ]
    assert deep_count <= 5 * shallow_count


def test_cached_shape_queries_preserve_values():
    module = assert_preserves_values(build_concat_chain(7), "resolve-shaped-type-result-dims")
    assert {op.source.op for op in module.walk() if op.name == "tensor.dim"} == {None}


@pytest.mark.parametrize(
    "op_template",
    [
        f"%vTHIS = arith.select %p, %vLAST, %a : {T}",
        f"%vTHIS = scf.execute_region -> {T} {{ scf.yield %vLAST : {T} }}",
    ],
)
def test_alias_chain_may_exceed_recursion_limit(op_template):
    module = transform_text(make_chain_builder(op_template)(5000), BUFFERIZE)
    assert "alloc" not in str(module)


def test_callee_of_no_inline_call_is_fully_inlined():
    module = transform_text(build_call_chain(100).replace("@f100(%a) :", "@f100(%a) {no_inline} :"), "inline")
    assert [function.sym_name for function in module.body.entry.ops] == ["f100", "f"]


def test_deep_nests_are_indented_level_by_level():
    lines = pyopt.to_text(pyopt.parse(build_loop_nest(100))).splitlines()
    assert [len(line) - len(line.lstrip()) for line in lines[:103]] == list(range(0, 206, 2))


def test_call_count_is_linear_in_the_distance_of_expansions(monkeypatch):
    monkeypatch.setattr("pyopt.ir.effects.MAX_REACHED_DISTANCE", 8)
    _, small_count, large_count = [
        count_python_calls(build_distant_expansions(count), "linalg-fuse-elementwise-ops")
        for count in (2, 10, 100)
    ]
    assert large_count <= 12 * small_count


def test_subset_hoisting_scans_the_loop_body_once():
    def count_prefix_calls(subset_count):
        _, short_count, long_count = [
            count_python_calls(
                build_loop_with_subsets(subset_count, length), "loop-invariant-subset-hoisting"
            )
            for length in (0, 0, 200)
        ]
        return long_count - short_count

    assert count_prefix_calls(20) <= 2 * count_prefix_calls(2)
