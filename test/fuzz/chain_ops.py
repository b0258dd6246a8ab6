"""Draws the text of transform ops with random options, for `fuzz.chain_steps`."""

import json
import math
from itertools import takewhile

from fuzz.chain_payloads import draw_permutation, join
from support.values import ANY

from pyopt.dialects import linalg

IREE = "iree_linalg_transform"
BOOLEANS = ["false", "true"]


def format_op(text, result_count=1, operand_count=1):
    """Return the transform op `text` with a functional type of op handles."""
    results = f"%r:{result_count} = " if result_count else ""
    return f"{results}transform.{text} : ({join([ANY] * operand_count)}) -> ({join([ANY] * result_count)})"


def draw_flags(rng, *names):
    return join(name for name in names if rng.random() < 0.4)


def get_loop_count(op):
    if isinstance(op, linalg.StructuredOp):
        return op.loop_count
    return op.unpacked_type.rank if isinstance(op, linalg.RelayoutOp) else op.operands[0].type.rank


def draw_sizes(rng, op, loops=None):
    """Return a tile size for each loop of `op`. At most 3 are not 0, and those are in `loops`."""
    loop_count = get_loop_count(op)
    loops = range(loop_count) if loops is None else loops
    tiled_loops = rng.sample(loops, min(len(loops), rng.randint(1, 3)))
    return [rng.randint(1, 4) if loop in tiled_loops else 0 for loop in range(loop_count)]


def draw_parallel_sizes(rng, op):
    return draw_sizes(rng, op, getattr(op, "parallel_loops", None))


def count_loops(sizes):
    return sum(map(bool, sizes))


def draw_tile_using_for(rng, op):
    sizes = draw_sizes(rng, op)
    interchange = rng.choice(["", f"interchange = {draw_permutation(rng, len(sizes))}"]) if sizes else ""
    return format_op(
        f"structured.tile_using_for %op tile_sizes {sizes} {interchange}", 1 + count_loops(sizes)
    )


def draw_tile_using_forall(rng, op):
    keyword = rng.choice(["num_threads", "tile_sizes"])
    sizes = draw_parallel_sizes(rng, op)
    return format_op(f"structured.tile_using_forall %op {keyword} {sizes}", 2) if sizes else None


def draw_fuse(rng, op):
    flags = draw_flags(rng, "apply_cleanup", "use_forall")
    sizes = (draw_parallel_sizes if "forall" in flags else draw_sizes)(rng, op)
    if not any(sizes):
        return None
    loop_count = 1 if "forall" in flags else count_loops(sizes)
    return format_op(f"structured.fuse %op tile_sizes {sizes} {{{flags}}}", 1 + loop_count)


def draw_split(rng, op):
    if not op.loop_count:
        return None
    dimension = rng.randrange(op.loop_count)
    return (
        f"%r = transform.structured.split %op after {rng.randint(1, 4)} {{dimension = {dimension}}} : {ANY}"
    )


def draw_size_computation(name, result_count):
    """Return the `draw` function that splits an op at the last result of the transform op `name`."""

    def draw_split_by_handle(rng, op):
        if not op.loop_count:
            return None
        dimension, multiway_option = (
            f"dimension = {rng.randrange(op.loop_count)}",
            ", multiway" * (result_count == 2),
        )
        options = f"{{{dimension}, target_size = {rng.randint(2, 3)}}}"
        return f"""%s:{result_count} = transform.structured.{name} %op {options} : ({ANY}) -> {ANY}
          %r = transform.structured.split %op after %s#{result_count - 1} {{{dimension}{multiway_option}}}
            : {ANY}, {ANY}"""

    return draw_split_by_handle


def draw_reduction_tiling(name, *keywords):
    def draw_tiling(rng, op):
        if not op.reduction_loops:
            return None
        options = [f"{keyword} = {draw_sizes(rng, op, op.reduction_loops)}" for keyword in keywords]
        return format_op(
            f"structured.{name} %op by {' '.join(options[: rng.randint(1, 2)])}", 3 + len(op.inits)
        )

    return draw_tiling


def draw_split_reduction(rng, op):
    option_text = rng.choice(["", ", inner_parallel", ", use_scaling_algorithm", ", use_alloc"])
    options = f"split_factor = {rng.randint(2, 3)}, insert_split_dimension = {rng.randint(0, 1)}{option_text}"
    return format_op(f"structured.split_reduction %op {{{options}}}", 4) if op.reduction_loops else None


def draw_pad(rng, op):
    loops = draw_permutation(rng, op.loop_count)[: rng.choice([2, 9])]
    multiples_clause = (
        f"pad_to_multiple_of {[rng.randint(1, 4) for _ in loops]}" if rng.random() < 0.6 else ""
    )
    copy_op_name = rng.choice(["bufferization.materialize_in_destination", "linalg.copy", "none"])
    flags = [rng.randint(0, 1) for _ in op.operands]
    options = f'padding_dimensions = {loops}, nofold_flags = {flags}, copy_back_op = "{copy_op_name}"'
    return format_op(f"structured.pad %op {multiples_clause} {{{options}}}", 3)


def draw_pad_tiling_interface(rng, op):
    sizes = draw_sizes(rng, op)
    return format_op(f"structured.pad_tiling_interface %op to padding_sizes {sizes} pad_to_multiple_of", 2)


def draw_promote(rng, op):
    indices = [
        index for index, value in enumerate(op.operands) if value.op and value.op.name == "memref.subview"
    ]
    if not indices:
        return None
    flags = draw_flags(rng, "use_full_tiles_by_default", "use_alloca")
    options = join(
        filter(None, [f"operands_to_promote = {rng.sample(indices, rng.randint(1, len(indices)))}", flags])
    )
    return format_op(f"structured.promote %op {{{options}}}")


def draw_multibuffer(rng, op):
    if not any(user.name == "memref.copy" and list_enclosing_loops(user) for user in op.result.users):
        return None
    return cast_target(op.name, format_op(f"memref.multibuffer %typed {{factor = {rng.randint(2, 3)}}}"))


def draw_gpu_mapping(*, maps_threads):
    """Return the `draw` function that tiles a buffer op for GPU blocks, and threads if `maps_threads`."""

    def format_tiling(rng, op, result, target, mapping_level):
        loop = rng.choice(op.parallel_loops)
        thread_counts = [rng.randint(2, 3) if index == loop else 0 for index in range(op.loop_count)]
        return f"""{result}:2 = transform.structured.tile_using_forall {target} num_threads {thread_counts}
          (mapping = [#gpu.{mapping_level}<x>]) : ({ANY}) -> ({ANY}, {ANY})"""

    def draw_mapping(rng, op):
        if not op.has_buffer_semantics or not op.parallel_loops or op.parent.name != "func.func":
            return None
        lines = [format_tiling(rng, op, "%blocks", "%op", "block")]
        if maps_threads:
            lines.append(format_tiling(rng, op, "%threads", "%blocks#0", "thread"))
        lines.append(format_op("gpu.map_forall_to_blocks %blocks#1 generate_gpu_launch"))
        if maps_threads:
            text = f"gpu.map_nested_forall_to_threads %r block_dims = [{rng.randint(3, 4)}, 1, 1]"
            lines.append(f"transform.{text} : ({ANY}) -> {ANY}")
        return "\n".join(lines)

    return draw_mapping


def draw_pack_greedily(rng, op):
    sizes, dim_order = [rng.randint(1, 3) for _ in range(3)], draw_permutation(rng, 3)
    options = f"matmul_packed_sizes = {sizes} matmul_inner_dims_order = {dim_order}"
    return format_op(f"structured.pack_greedily %op {options}") if op.loop_count >= 3 else None


def draw_pack_transpose(rng, op):
    outer, inner = (
        draw_permutation(rng, dim_count) for dim_count in (op.unpacked_type.rank, len(op.inner_dims_pos))
    )
    query_op_name = "get_consumers_of_result" if op.name == "linalg.pack" else "get_producer_of_operand"
    text = (
        f"structured.pack_transpose %op with_compute_op(%compute) outer_perm = {outer} inner_perm = {inner}"
    )
    return f"%compute = transform.{query_op_name} %op[0] : ({ANY}) -> {ANY}\n{format_op(text, 3, 2)}"


def draw_relayout_lowering(name, option, *result_names):
    def draw_lowering(rng, op):
        handle_type, results = (
            f'!transform.op<"{op.name}">',
            join(f'!transform.op<"{op_name}">' for op_name in result_names),
        )
        return f"""%typed = transform.cast %op : {ANY} to {handle_type}
          %r:{len(result_names)} = transform.structured.{name} %typed {{{option} = {rng.choice(BOOLEANS)}}}
            : ({handle_type}) -> ({results})"""

    return draw_lowering


def draw_vectorize(rng, op):
    sizes = op.static_loop_sizes() if isinstance(op, linalg.StructuredOp) else []
    sizes = [rng.choice([2, 4, 6]) if size is None else size + rng.choice([0, 0, 1]) for size in sizes]
    if math.prod(sizes) > 200:
        return None
    vector_sizes = f"vector_sizes {sizes}" if sizes and rng.random() < 0.6 else ""
    flags = draw_flags(rng, "vectorize_nd_extract", "create_named_contraction")
    return f"transform.structured.vectorize %op {vector_sizes} {{{flags}}} : {ANY}"


def draw_vectorize_children(rng, op):
    flags = draw_flags(
        rng,
        "vectorize_padding",
        "vectorize_nd_extract",
        "flatten_1d_depthwise_conv",
        "disable_multi_reduction_to_contract_patterns",
        "disable_transfer_permutation_map_lowering_patterns",
    )
    return format_op(f"structured.vectorize_children_and_apply_patterns %op {{{flags}}}")


def draw_with_second_target(text, result_count, list_candidates):
    """Return a `draw` function that also binds `%other` to one of `list_candidates(op)`."""

    def draw_pair(rng, op):
        candidates = list_candidates(op)
        return (format_op(text, result_count, 2), rng.choice(candidates)) if candidates else None

    return draw_pair


def list_enclosing_loops(op):
    return [ancestor for ancestor in op.iter_ancestors() if ancestor.name in ("scf.for", "scf.forall")]


def list_enclosing_for_loops(op):
    return list(takewhile(lambda ancestor: ancestor.name == "scf.for", op.iter_ancestors()))


def list_consumer_loops(op):
    users = [user for result in op.results for user, _ in result.uses]
    return [loop for user in users for loop in list_enclosing_loops(user) if loop not in op.iter_ancestors()]


def list_sibling_loops(op):
    return [sibling_op for sibling_op in op.block.ops if sibling_op.name == op.name and sibling_op is not op]


def draw_in_loop(text):
    """Return a `draw` function for ops in loops. `COUNT` in `text` is a number of enclosing loops."""

    def draw_loop_count(rng, op):
        depth = len(list_enclosing_loops(op))
        return text.replace("COUNT", str(rng.randint(1, depth))) if depth else None

    return draw_loop_count


def draw_assumed_branch(rng, op):
    function = next(ancestor for ancestor in op.iter_ancestors() if ancestor.name == "func.func")
    is_true = function.sym_name == "f" and op.operands[0] is function.regions[0].entry.arguments[0]
    return format_op("scf.take_assumed_branch %op", 0) if is_true else None


def draw_replace(rng, op):
    """Replace the constant `op` by an equal one, which an attribute distinguishes from it."""
    region = f"{{ %new = arith.constant {{is_replacement}} {op.value} }}"
    return format_op(f"structured.replace %op {region}")


def draw_cast_and_call(rng, op):
    return (
        f"""%in = transform.get_operand %op[all] : ({ANY}) -> !transform.any_value
      %out = transform.get_result %op[all] : ({ANY}) -> !transform.any_value
      transform.func.cast_and_call @{op.callee}(%in) -> %out after %op
        : ({ANY}, !transform.any_value, !transform.any_value) -> {ANY}"""
        if is_tensor_call(op)
        else None
    )


def is_tensor_call(op):
    """Return whether `op` calls a function of the generated payload, which has no side effects on tensors."""
    return "callee" in str(op.callee) and all(str(value.type).startswith("tensor") for value in op.operands)


def draw_signature_change(rng, op):
    arguments, results = (draw_permutation(rng, len(values)) for values in (op.operands, op.results))
    options = f"args_interchange = {arguments} results_interchange = {results}"
    return format_op(f"func.replace_func_signature @{op.callee} {options} at %root {{adjust_func_calls}}", 2)


def draw_iree_tiling(name, key):
    def draw_tiling(rng, op):
        sizes = draw_sizes(rng, op)
        return f"%r:{1 + count_loops(sizes) * (name == 'tile')} = {IREE}.{name} %pdl {{{key} = {sizes}}}"

    return draw_tiling


def choose_from(*texts):
    return lambda rng, op: rng.choice(texts)


def cast_target(name, text):
    """Return the transform op `text` on `%typed`, the handle `%op` with the type of ops named `name`."""
    handle_type = f'!transform.op<"{name}">'
    typed_text = text.replace(f": ({ANY})", f": ({handle_type})")
    return f"%typed = transform.cast %op : {ANY} to {handle_type}\n{typed_text}"


def iter_transform_steps():
    """Yield `(name, target, draw[, weight])` for each transform op, without the `transform.` prefix."""
    structured_target, function, loops = "structured", "func.func", "scf.for affine.for"
    tileable_targets = "structured linalg.pack linalg.unpack linalg.softmax tensor.pad"
    convolution_targets = "linalg.conv_2d linalg.depthwise_conv_2d linalg.pooling_nhwc"

    for name, target, result_count in [
        ("structured.convert_conv2d_to_img2col", "linalg.conv_2d_ linalg.depthwise_conv_2d", 2),
        ("structured.convert_to_loops", structured_target, 1),
        ("structured.decompose", convolution_targets, 1),
        ("structured.decompose_interface", "linalg.softmax", 1),
        ("structured.flatten_elementwise", structured_target, 1),
        ("structured.generalize", structured_target, 1),
        ("structured.hoist_redundant_vector_broadcasts", function, 1),
        ("structured.hoist_redundant_vector_transfers", function, 1),
        ("structured.insert_slice_to_copy", "tensor.insert_slice tensor.parallel_insert_slice", 1),
        ("structured.linalg_copy_to_memref", "linalg.copy", 1),
        ("structured.rewrite_in_destination_passing_style", "tensor.pad tensor.generate tensor.from_", 1),
        ("structured.scalarize", structured_target, 1),
        ("structured.specialize", "linalg.generic", 1),
        ("structured.transpose_conv2d", "linalg.conv_2d_nhwc_fhwc", 1),
        ("loop.coalesce", loops, 1),
        ("loop.forall_to_parallel", "scf.forall", 1),
        ("loop.parallel_for_to_nested_fors", "scf.parallel", 1),
        ("memref.erase_dead_alloc_and_stores", function, 0),
    ]:
        yield name, target, choose_from(format_op(f"{name} %op", result_count))
    for name, target, *options in [
        ("affine.simplify_bounded_affine_ops", "affine.min affine.max", "with [] within [] and []"),
        ("affine.simplify_min_max_affine_ops", "affine.min affine.max", ""),
        ("bufferization.buffer_loop_hoisting", function, ""),
        ("loop.hoist_loop_invariant_subsets", "scf.for", ""),
        ("loop.promote_if_one_iteration", loops, ""),
        ("loop.unroll", loops, "{factor = 2}", "{factor = 3}"),
        ("loop.unroll_and_jam", loops, "{factor = 2}", "{factor = 3}"),
    ]:
        yield name, target, choose_from(*[f"transform.{name} %op {text} : {ANY}" for text in options])
    for dialect, target in [("bufferization", "tensor.insert_slice"), ("structured", "tensor.empty")]:
        name = f"{dialect}.eliminate_empty_tensors"
        yield name, target, choose_from(f"transform.{name} %root : {ANY}")
    for name, target in [("apply_cse", function), ("apply_dce", function), ("apply_licm", loops)]:
        yield name, target, choose_from(f"transform.{name} to %op : {ANY}")
    for name, target, result_count, *options in [
        ("loop.peel", "scf.for", 2, "", "{peel_front = true}"),
        (
            "loop.pipeline",
            "scf.for",
            1,
            "",
            "{read_latency = 2}",
            "{iteration_interval = 2, read_latency = 3}",
        ),
        ("memref.alloca_to_global", "memref.alloca", 2, ""),
    ]:
        step_texts = [
            cast_target(target, format_op(f"{name} %typed {text}", result_count)) for text in options
        ]
        yield name, target, choose_from(*step_texts), 2
    name = "bufferization.empty_tensor_to_alloc_tensor"
    text = f'transform.{name} %typed : ({ANY}) -> !transform.op<"bufferization.alloc_tensor">'
    yield name, "tensor.empty", choose_from(cast_target("tensor.empty", text))

    yield "structured.tile_using_for", tileable_targets, draw_tile_using_for, 8
    yield "structured.tile_using_forall", tileable_targets, draw_tile_using_forall, 4
    yield "structured.fuse", tileable_targets, draw_fuse, 4
    yield "structured.split", structured_target, draw_split
    for name, result_count in [("multitile_sizes", 3), ("continuous_tile_sizes", 2)]:
        yield f"structured.{name}", structured_target, draw_size_computation(name, result_count)
    for name, *keywords in [("for", "tile_sizes"), ("forall", "num_threads", "tile_sizes")]:
        name = f"tile_reduction_using_{name}"
        yield f"structured.{name}", structured_target, draw_reduction_tiling(name, *keywords), 2
    yield "structured.split_reduction", structured_target, draw_split_reduction, 2
    yield "structured.pad", structured_target, draw_pad, 4
    yield (
        "structured.pad",
        structured_target,
        lambda rng, op: draw_pad(rng, op) if op.parent.name == "scf.for" else None,
        12,
    )
    yield "structured.pad_tiling_interface", structured_target, draw_pad_tiling_interface, 2
    yield "structured.pack_greedily", structured_target, draw_pack_greedily
    yield "structured.pack_transpose", "linalg.pack linalg.unpack", draw_pack_transpose, 3
    yield "structured.vectorize", "structured tensor.pad linalg.pack linalg.unpack", draw_vectorize, 8
    yield "structured.vectorize_children_and_apply_patterns", function, draw_vectorize_children, 3
    yield "gpu.map_forall_to_blocks", structured_target, draw_gpu_mapping(maps_threads=False)
    yield "gpu.map_nested_forall_to_threads", structured_target, draw_gpu_mapping(maps_threads=True)
    yield "structured.replace", "arith.constant", draw_replace
    yield "scf.take_assumed_branch", "scf.if", draw_assumed_branch
    yield "func.cast_and_call", "func.call", draw_cast_and_call
    yield "func.replace_func_signature", "func.call", draw_signature_change
    results = "tensor.pad", "tensor.expand_shape", "linalg.transpose"
    draw = draw_relayout_lowering("lower_pack", "lowerPadLikeWithInsertSlice", *results)
    yield "structured.lower_pack", "linalg.pack", draw, 3
    results = "tensor.empty", "linalg.transpose", "tensor.collapse_shape", "tensor.extract_slice"
    draw = draw_relayout_lowering("lower_unpack", "lowerUnpadLikeWithExtractSlice", *results)
    yield "structured.lower_unpack", "linalg.unpack", draw, 3

    yield "structured.promote", structured_target, draw_promote, 4
    yield "memref.multibuffer", "memref.alloc", draw_multibuffer, 8
    for name, target, result_count, draw_operands, weight in [
        (
            "structured.pack",
            structured_target,
            1,
            lambda rng, op: f"%op packed_sizes = {draw_sizes(rng, op)}",
            3,
        ),
        (
            "structured.interchange",
            "linalg.generic",
            1,
            lambda rng, op: f"%op iterator_interchange = {draw_permutation(rng, op.loop_count)}",
            1,
        ),
        (
            "structured.transpose_matmul",
            "linalg.matmul linalg.batch_m",
            1,
            choose_from("%op", "%op <rhs>"),
            1,
        ),
        ("loop.outline", "scf.for", 2, choose_from('%op {func_name = "outlined"}'), 1),
        ("func.deduplicate_func_args", "func.call", 2, lambda rng, op: f"@{op.callee} at %root", 1),
    ]:
        yield name, target, draw_functional_op(name, draw_operands, result_count), weight
    yield (
        "loop.forall_to_for",
        "scf.forall",
        lambda rng, op: format_op("loop.forall_to_for %op", len(op.induction_variables)),
    )
    for name, target, operands in [
        ("structured.hoist_pad", "tensor.pad", "by COUNT loops"),
        ("tensor.make_loop_independent", "tensor.pad tensor.empty", "{num_loops = COUNT}"),
        ("memref.make_loop_independent", "memref.alloca", "{num_loops = COUNT}"),
    ]:
        yield name, target, draw_in_loop(format_op(f"{name} %op {operands}")), 4
    for name, target, keyword, result_count, list_candidates in [
        ("structured.fuse_into_containing_op", tileable_targets, "into", 2, list_consumer_loops),
        ("structured.hoist_pad.build_packing_loop_nest", "tensor.pad", "above", 1, list_enclosing_for_loops),
        ("loop.fuse_sibling", "scf.for scf.forall", "into", 1, list_sibling_loops),
    ]:
        draw = draw_with_second_target(f"{name} %op {keyword} %other", result_count, list_candidates)
        yield name, target, draw, 8
    name = "structured.bufferize_to_allocation"
    options = ["", "bufferize_destination_only", 'memcpy_op = "linalg.copy"', 'alloc_op = "memref.alloca"']
    step_texts = [f"%buffer, %new = transform.{name} %op {{{text}}} : {ANY}" for text in options]
    yield name, "structured tensor.pad tensor.insert_slice vector.mask", choose_from(*step_texts)
    text = f"""%value = transform.get_operand %op[0] : ({ANY}) -> !transform.any_value
      %r = transform.structured.promote_tensor %value : !transform.any_value"""
    yield "structured.promote_tensor", structured_target, choose_from(text)


def draw_functional_op(name, draw_operands, result_count):
    return lambda rng, op: format_op(f"{name} {draw_operands(rng, op)}", result_count)


def iter_iree_steps():
    """Yield `(name, target, draw)` for each op of the dialect `IREE`. `%pdl` is `%op` as a PDL handle."""
    yield "tile", "structured", draw_iree_tiling("tile", "sizes")
    yield "fuse", "structured", draw_iree_tiling("fuse", "tile_sizes")
    yield "decompose", "linalg.conv linalg.depthwise linalg.pooling", choose_from(f"{IREE}.decompose")
    yield "lower_vectors", "vector.", choose_from(f"{IREE}.lower_vectors")
    for name, target, draw_options in [
        ("generalize", "structured", choose_from("")),
        ("scalarize", "structured", choose_from("")),
        ("vectorize", "structured", choose_from("vectorize_padding = false", "vectorize_padding = true")),
        (
            "interchange",
            "linalg.generic",
            lambda rng, op: f"iterator_interchange = {draw_permutation(rng, op.loop_count)}",
        ),
        ("pad", "structured", draw_iree_padding),
        ("peel_loop", "scf.for", choose_from("")),
        ("unroll_loop", "scf.for", choose_from("factor = 2")),
        ("outline_loop", "scf.for", choose_from('func_name = "outlined"')),
    ]:
        yield name, target, lambda rng, op, n=name, draw=draw_options: f"{IREE}.{n} %pdl {{{draw(rng, op)}}}"


def draw_iree_padding(rng, op):
    flags = [rng.randint(0, 1) for _ in op.operands]
    values = json.dumps(["0.0" if "f32" in str(value.type) else "0" for value in op.operands])
    return (
        f"padding_values = {values}, padding_dimensions = {[*range(op.loop_count)]}, pack_paddings = {flags}"
    )
