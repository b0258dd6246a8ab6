"""Generators of long functions. Each repeats a template whose `%in` is the previous instance's `%out`."""

import re

TENSOR = "tensor<16x16xf32>"
IDENTITY = "affine_map<(i, j) -> (i, j)>"
ARGUMENTS = f"%w: {TENSOR}, %i: index, %n: index, %s: f32, %p: i1, %m: memref<?xf32>"


def make_chain_generator(value_type, template, preamble=""):
    """Return a function that maps a count to a module with that many instances of `template`.

    Names that end in `_` are unique to each instance, and `NTH` is replaced by the instance's index.
    """

    def generate_text(count):
        segments = [
            re.sub(r"(?<=\w)_\b", f"_{segment_index}", template)
            .replace("NTH", str(segment_index))
            .replace("%out", f"%v{segment_index + 1}")
            .replace("%in", f"%v{segment_index}")
            for segment_index in range(count)
        ]
        body = "\n".join([*segments, f"return %v{count} : {value_type}"])
        return f"{preamble}\nfunc.func @main(%v0: {value_type}, {ARGUMENTS}) -> {value_type} {{\n{body}\n}}\n"

    return generate_text


_LAYER = f"""%e_ = tensor.empty() : {TENSOR}
%z_ = arith.constant 0.0 : f32
%f_ = linalg.fill ins(%z_ : f32) outs(%e_ : {TENSOR}) -> {TENSOR}
%t_ = linalg.matmul ins(%in, %w : {TENSOR}, {TENSOR}) outs(%f_ : {TENSOR}) -> {TENSOR}
%out = linalg.add ins(%t_, %in : {TENSOR}, {TENSOR}) outs(%e_ : {TENSOR}) -> {TENSOR}"""

generate_layers = make_chain_generator(TENSOR, _LAYER)
generate_elementwise_ops = make_chain_generator(
    TENSOR,
    f"""%out = linalg.generic {{indexing_maps = [#id, #id, #id], iterator_types = ["parallel", "parallel"]}}
    ins(%in, %w : {TENSOR}, {TENSOR}) outs(%in : {TENSOR}) {{
^bb0(%a: f32, %b: f32, %old: f32):
  %sum = arith.addf %a, %b : f32
  linalg.yield %sum : f32
}} -> {TENSOR}""",
    f"#id = {IDENTITY}",
)
generate_dynamic_shapes = make_chain_generator(
    "tensor<?xf32>",
    """%c_ = arith.constant 0 : index
%d_ = tensor.dim %in, %c_ : tensor<?xf32>
%e_ = tensor.empty(%d_) : tensor<?xf32>
%out = linalg.exp ins(%in : tensor<?xf32>) outs(%e_ : tensor<?xf32>) -> tensor<?xf32>""",
)
generate_insertions = make_chain_generator(
    TENSOR,
    f"%x_ = tensor.extract %in[%n, %i] : {TENSOR}\n%out = tensor.insert %x_ into %in[%i, %n] : {TENSOR}",
)
generate_selects = make_chain_generator(
    TENSOR, f"%u_ = tensor.insert %s into %in[%i, %n] : {TENSOR}\n%out = arith.select %p, %in, %u_ : {TENSOR}"
)
generate_slices = make_chain_generator(
    "tensor<?xf32>",
    """%x_ = tensor.extract_slice %in[NTH] [1] [1] : tensor<?xf32> to tensor<1xf32>
%y_ = linalg.fill ins(%s : f32) outs(%x_ : tensor<1xf32>) -> tensor<1xf32>
%out = tensor.insert_slice %y_ into %in[NTH] [1] [1] : tensor<1xf32> into tensor<?xf32>""",
)
generate_loops = make_chain_generator(
    TENSOR,
    f"""%c_ = arith.constant 4 : index
%out = scf.for %k = %i to %n step %c_ iter_args(%t = %in) -> {TENSOR} {{
  %y = arith.mulf %s, %s : f32
  %u = tensor.insert %y into %t[%i, %i] : {TENSOR}
  scf.yield %u : {TENSOR}
}}""",
)
generate_branches = make_chain_generator(
    "f32",
    """%q_ = arith.cmpf olt, %in, %s : f32
%out = scf.if %q_ -> f32 {
  memref.store %in, %m[%i] : memref<?xf32>
  %y = arith.mulf %in, %s : f32
  scf.yield %y : f32
} else {
  scf.yield %in : f32
}""",
)
generate_blocks = make_chain_generator(
    "f32",
    """%q_ = arith.cmpf olt, %in, %s : f32
cf.cond_br %q_, ^a_, ^b_(%in : f32)
^a_:
%y_ = arith.mulf %in, %s : f32
cf.br ^c_
^c_:
cf.br ^b_(%y_ : f32)
^b_(%out: f32):""",
)
generate_loads = make_chain_generator(
    "f32",
    """%c_ = arith.constant NTH : index
%x_ = memref.load %m[%c_] : memref<?xf32>
%y_ = memref.load %m[%i] : memref<?xf32>
%z_ = arith.addf %x_, %y_ : f32
%out = arith.addf %in, %z_ : f32""",
)
generate_affine_ops = make_chain_generator(
    "index",
    """%x_ = affine.apply affine_map<(a)[b] -> (a floordiv 3 + b)>(%in)[%n]
%out = affine.min affine_map<(a) -> (a, NTH)>(%x_)""",
)
generate_calls = make_chain_generator(
    TENSOR,
    f"%out = func.call @layer(%in, %w) : ({TENSOR}, {TENSOR}) -> {TENSOR}",
    f"func.func private @layer(%in: {TENSOR}, %w: {TENSOR}) -> {TENSOR} {{\n"
    f"{_LAYER}\nreturn %out : {TENSOR}\n}}",
)
generate_transfers = make_chain_generator(
    TENSOR,
    f"""%x_ = vector.transfer_read %in[%i, %n], %s : {TENSOR}, vector<2x4xf32>
%y_ = arith.addf %x_, %x_ : vector<2x4xf32>
%out = vector.transfer_write %y_, %in[%n, %i] : vector<2x4xf32>, {TENSOR}""",
)
generate_sharded_ops = make_chain_generator(
    TENSOR,
    f"""%rows_ = shard.sharding @grid split_axes = [[0]] : !shard.sharding
%columns_ = shard.sharding @grid split_axes = [[], [1, 0]] : !shard.sharding
%a_ = shard.shard %in to %rows_ : {TENSOR}
%b_ = shard.shard %a_ to %columns_ annotate_for_users : {TENSOR}
%out = linalg.add ins(%b_, %w : {TENSOR}, {TENSOR}) outs(%b_ : {TENSOR}) -> {TENSOR}""",
    "shard.grid @grid(shape = 2x2)",
)

_IMAGE = "tensor<1x8x8x4xf32>"
generate_tosa_layers = make_chain_generator(
    _IMAGE,
    f"""%k_ = "tosa.const"() <{{values = dense<NTH.5> : tensor<4x3x3x4xf32>}}> : () -> tensor<4x3x3x4xf32>
%b_ = "tosa.const"() <{{values = dense<NTH.0> : tensor<4xf32>}}> : () -> tensor<4xf32>
%z_ = "tosa.const"() <{{values = dense<0.0> : tensor<1xf32>}}> : () -> tensor<1xf32>
%c_ = tosa.conv2d %in, %k_, %b_, %z_, %z_ {{acc_type = f32, dilation = array<i64: 1, 1>,
    pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>}}
  : ({_IMAGE}, tensor<4x3x3x4xf32>, tensor<4xf32>, tensor<1xf32>, tensor<1xf32>) -> {_IMAGE}
%r_ = tosa.clamp %c_ {{min_val = 0.0 : f32, max_val = 6.0 : f32}} : ({_IMAGE}) -> {_IMAGE}
%m_ = tosa.reduce_max %r_ {{axis = 3 : i32}} : ({_IMAGE}) -> tensor<1x8x8x1xf32>
%d_ = tosa.sub %r_, %m_ : ({_IMAGE}, tensor<1x8x8x1xf32>) -> {_IMAGE}
%out = tosa.add %d_, %in : ({_IMAGE}, {_IMAGE}) -> {_IMAGE}""",
)
generate_allocations = make_chain_generator(
    "f32",
    """%a_ = memref.alloc() : memref<16xf32>
memref.store %in, %a_[%i] : memref<16xf32>
%b_ = scf.if %p -> memref<16xf32> {
  %copy = memref.alloc() : memref<16xf32>
  memref.copy %a_, %copy : memref<16xf32> to memref<16xf32>
  scf.yield %copy : memref<16xf32>
} else {
  scf.yield %a_ : memref<16xf32>
}
scf.for %k = %i to %n step %n {
  %scratch = memref.alloc() : memref<16xf32>
  memref.copy %b_, %scratch : memref<16xf32> to memref<16xf32>
  memref.copy %scratch, %a_ : memref<16xf32> to memref<16xf32>
}
%out = memref.load %b_[%n] : memref<16xf32>""",
)
_BUFFER = "memref<16x16xf32>"
_generate_affine_nests = make_chain_generator(
    _BUFFER,
    f"""%out = memref.alloc() : {_BUFFER}
affine.for %j = 0 to 16 {{
  affine.for %k = 0 to 16 {{
    %x = affine.load %in[%j, %k] : {_BUFFER}
    %y = arith.mulf %s, %s : f32
    %z = arith.addf %x, %y : f32
    affine.store %z, %out[%j, %k] : {_BUFFER}
  }}
}}""",
)


def generate_affine_nests(count):
    """Return `count` + 1 loop nests, so that even the smallest input needs the dependence analysis."""
    return _generate_affine_nests(count + 1)


def make_multi_function_generator(generate_payload):
    """Return a generator of modules with `count` copies of the function `generate_payload(1)`."""
    preamble, function_prefix, function_suffix = generate_payload(1).partition("func.func @main")
    return lambda count: (
        preamble
        + "".join(f"{function_prefix}{function_index}{function_suffix}" for function_index in range(count))
    )


def add_schedule(generate_payload, transform_ops):
    """Return a generator that appends a schedule of `transform_ops` to the output of `generate_payload`.

    In `transform_ops`, `%ops` is the handle of the linalg ops and `%f` that of the functions.
    """
    schedule = f"""module attributes {{transform.with_named_sequence}} {{
transform.named_sequence @__transform_main(%root: !op) {{
%f = transform.structured.match ops{{["func.func"]}} in %root : (!op) -> !op
%ops = transform.structured.match interface{{LinalgOp}} in %root : (!op) -> !op
{transform_ops}
transform.yield
}}
}}""".replace("!op", "!transform.any_op")
    return lambda count: generate_payload(count) + schedule


TILE = "%t, %l = transform.structured.tile_using_for %ops tile_sizes [5] : (!op) -> (!op, !op)"
TILE_EACH = f"transform.foreach %ops : !op {{\n^bb0(%one: !op):\n{TILE.replace('%ops', '%one')}\n}}"
FUSE = """%adds = transform.structured.match ops{["linalg.add"]} in %root : (!op) -> !op
%t, %l = transform.structured.tile_using_forall %adds tile_sizes [4] : (!op) -> (!op, !op)
transform.foreach %t : !op {
^bb0(%add: !op):
%slice = transform.get_producer_of_operand %add[0] : (!op) -> !op
%matmul = transform.get_producer_of_operand %slice[0] : (!op) -> !op
%loop = transform.get_parent_op %add : (!op) -> !op
%fused, %new = transform.structured.fuse_into_containing_op %matmul into %loop : (!op, !op) -> (!op, !op)
}"""
PAD = """transform.structured.pad %ops pad_to_multiple_of [5] {padding_dimensions = [0]}
  : (!op) -> (!op, !op, !op)"""
VECTORIZE = "transform.structured.vectorize_children_and_apply_patterns %f : (!op) -> !op"
