"""Hypothesis strategies that draw a function `@f` around one structured op."""

import json
import math
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from support.modules import format_shaped_type

INTEGER_COMBINERS = ("addi", "muli", "maxsi", "minsi", "maxui", "minui", "andi", "ori", "xori")
FLOAT_COMBINERS = ("addf", "maximumf", "minimumf", "maxnumf", "minnumf")


class StructuredOpSample(NamedTuple):
    """`sizes` and `iterators` have an entry for each loop, and `shapes` one for each argument of `@f`."""

    text: str
    name: str
    sizes: list[int]
    iterators: list[str]
    shapes: list[list[int]]
    element: str

    @property
    def inputs(self):
        """Random arguments of the sampled shapes, for the `inputs` parameter of the assertions."""
        generator = np.random.default_rng(math.prod(self.sizes))
        return [generator.integers(1, 10, shape) * generator.choice([1, -1], shape) for shape in self.shapes]

    @property
    def reduction_loops(self):
        return [loop for loop, iterator_type in enumerate(self.iterators) if iterator_type == "reduction"]


def _draw_types(draw, shapes, element_type, dynamic):
    is_dynamic = draw(st.booleans()) if dynamic is None else dynamic
    type_shapes = [
        ["?" if is_dynamic and draw(st.integers(0, 3)) < 3 else dim_size for dim_size in shape]
        for shape in shapes
    ]
    return [format_shaped_type("tensor", shape, element_type) for shape in type_shapes]


def _build_function(operand_types, init_count, prefix, suffix=""):
    """Return `@f` around one op. `prefix` and `suffix` are the op's text before and after its operands."""
    input_count = len(operand_types) - init_count
    names = [f"%a{index}" for index in range(len(operand_types))]
    ins_clause = (
        f"ins({', '.join(names[:input_count])} : {', '.join(operand_types[:input_count])}) "
        if input_count
        else ""
    )
    results = ", ".join(operand_types[input_count:])
    outs_clause = f"outs({', '.join(names[input_count:])} : {results})"
    arguments = ", ".join(f"{name}: {tensor_type}" for name, tensor_type in zip(names, operand_types))
    return f"""func.func @f({arguments}) -> ({results}) {{
  %r:{init_count} = {prefix} {ins_clause}{outs_clause}{suffix.replace("RESULTS", results)}
  return {", ".join(f"%r#{index}" for index in range(init_count))} : {results}
}}
"""


def _draw_subscript(draw, loop, sizes, any_maps):
    """Return an affine expression that uses `loop`, and the size of the dimension that it indexes."""
    size, other_loop = sizes[loop], draw(st.integers(0, len(sizes) - 1))
    subscript_choices = [(f"d{loop}", size)]
    if any_maps:
        subscript_choices += [
            (f"d{loop} + d{other_loop}", size + sizes[other_loop] - 1),
            (f"d{loop} * 2 + d{other_loop} * 3", 2 * size + 3 * sizes[other_loop] - 4),
            (f"d{loop} + 2", size + 2),
            (f"{size - 1} - d{loop}", size),
            (f"d{loop} mod 3", 3),
            (f"d{loop} floordiv 2", (size + 1) // 2),
            ("0", 1),
        ]
    return draw(st.sampled_from(subscript_choices))


def _draw_body(draw, element_type, operand_counts, loop_count, combiners, indices):
    is_float, lines = element_type[0] != "i", []

    def emit(op):
        lines.append(f"    %v{len(lines)} = {op}")
        return f"%v{len(lines) - 1}"

    terms = [f"%x{index}" for index in range(operand_counts[0])]
    for loop in range(loop_count) if indices else ():
        if draw(st.booleans()):
            loop_index = emit(f"linalg.index {loop} : index")
            cast_index = emit(
                f"arith.index_cast {loop_index} : index to {'i32' if is_float else element_type}"
            )
            terms.append(
                emit(f"arith.sitofp {cast_index} : i32 to {element_type}") if is_float else cast_index
            )
    yielded_values = []
    for index in range(operand_counts[1]):
        value, *other_terms = draw(st.permutations(terms))
        for term in other_terms:
            name = draw(st.sampled_from(["mul", "add", "sub"])) + ("f" if is_float else "i")
            value = emit(f"arith.{name} {value}, {term} : {element_type}")
        if combiner := draw(st.sampled_from(combiners)):
            lhs, rhs = draw(st.permutations([f"%x{operand_counts[0] + index}", value]))
            value = emit(f"arith.{combiner} {lhs}, {rhs} : {element_type}")
        yielded_values.append(value)
    arguments = ", ".join(f"%x{index}: {element_type}" for index in range(sum(operand_counts)))
    lines.append(
        f"    linalg.yield {', '.join(yielded_values)} : {', '.join([element_type] * operand_counts[1])}"
    )
    return " {\n" + "\n".join([f"  ^bb0({arguments}):", *lines]) + "\n  } -> (RESULTS)"


@st.composite
def generic_ops(
    draw,
    *,
    reductions=None,
    dynamic=None,
    any_maps=True,
    indices=True,
    combiners=None,
    elements=("i32", "f32"),
    max_loops=3,
    max_size=7,
    max_results=2,
):
    """Draw a `linalg.generic`. `reductions` and `dynamic` are drawn if `None`.

    Without `any_maps`, all maps are projected permutations. `combiners` replaces the associative ops that
    accumulate into an output; `elements` must match their type.
    """
    element_type = draw(st.sampled_from(elements))
    sizes = draw(st.lists(st.integers(1, max_size), min_size=1, max_size=max_loops))
    loops = list(range(len(sizes)))
    has_reductions = draw(st.booleans()) if reductions is None else reductions
    reduction_loops = draw(st.sets(st.sampled_from(loops), min_size=1)) if has_reductions else set()
    parallel_loops = [loop for loop in loops if loop not in reduction_loops]
    operands = []
    for _ in range(draw(st.integers(0, 2))):
        used_loops = draw(st.lists(st.sampled_from(loops), unique=True))
        operands.append([_draw_subscript(draw, loop, sizes, any_maps) for loop in used_loops])
    # One input defines the size of each loop that the outputs lack.
    shape_defining_loops = sorted(reduction_loops | draw(st.sets(st.sampled_from(loops))))
    operands.append([(f"d{loop}", sizes[loop]) for loop in draw(st.permutations(shape_defining_loops))])
    operand_counts = len(operands), draw(st.integers(1, max_results))
    for _ in range(operand_counts[1]):
        operands.append([(f"d{loop}", sizes[loop]) for loop in draw(st.permutations(parallel_loops))])
    dims = ", ".join(f"d{loop}" for loop in loops)
    indexing_maps = ", ".join(
        f"affine_map<({dims}) -> ({', '.join(subscript for subscript, _ in operand)})>"
        for operand in operands
    )
    iterators = ["reduction" if loop in reduction_loops else "parallel" for loop in loops]
    prefix = f"linalg.generic {{indexing_maps = [{indexing_maps}], iterator_types = {json.dumps(iterators)}}}"
    combiners = combiners or (INTEGER_COMBINERS if element_type[0] == "i" else FLOAT_COMBINERS)
    body = _draw_body(
        draw,
        element_type,
        operand_counts,
        len(loops),
        combiners if reduction_loops else ("", combiners[0]),
        indices,
    )
    shapes = [[size for _, size in operand] for operand in operands]
    text = _build_function(_draw_types(draw, shapes, element_type, dynamic), operand_counts[1], prefix, body)
    return StructuredOpSample(text, "linalg.generic", sizes, iterators, shapes, element_type)


# Each op's loops, with reductions in capitals, and its operands' subscripts. `h+H` is a window.
NAMED_OPS = {
    "add": ("ij", "i j", "i j", "i j"),
    "copy": ("ij", "i j", "i j"),
    "dot": ("K", "K", "K", ""),
    "matvec": ("mK", "m K", "K", "m"),
    "vecmat": ("nK", "K", "K n", "n"),
    "matmul": ("mnK", "m K", "K n", "m n"),
    "batch_matmul": ("bmnK", "b m K", "b K n", "b m n"),
    "batch_reduce_matmul": ("BmnK", "B m K", "B K n", "m n"),
    "conv_1d": ("wW", "w+W", "W", "w"),
    "conv_2d": ("hwHW", "h+H w+W", "H W", "h w"),
    "conv_1d_nwc_wcf": ("nwfWC", "n w+W C", "W C f", "n w f"),
    "conv_2d_nhwc_hwcf": ("nhwfHWC", "n h+H w+W C", "H W C f", "n h w f"),
    "depthwise_conv_1d_nwc_wc": ("nwcW", "n w+W c", "W c", "n w c"),
    "pooling_nwc_sum": ("nwcW", "n w+W c", "W", "n w c"),
    "pooling_nhwc_max": ("nhwcHW", "n h+H w+W c", "H W", "n h w c"),
}


@st.composite
def named_ops(draw, *, names=tuple(NAMED_OPS), dynamic=None, elements=("i32", "f32"), max_size=7):
    """Draw one of the ops `names` of `NAMED_OPS`, with strides and dilations if it supports them."""
    name, element_type = draw(st.sampled_from(names)), draw(st.sampled_from(elements))
    loops, *operands = NAMED_OPS[name]
    sizes = {loop: draw(st.integers(1, max_size if len(loops) < 5 else 3)) for loop in loops}
    prefix, stride, dilation = f"linalg.{name}", 1, 1
    if "+" in operands[0] and "_n" in name:
        stride, dilation = draw(st.integers(1, 2)), draw(st.integers(1, 2))
        kind = f"tensor<{operands[0].count('+')}xi64>"
        prefix += f" {{strides = dense<{stride}> : {kind}, dilations = dense<{dilation}> : {kind}}}"

    def get_extent(subscript):
        if len(subscript) == 1:
            return sizes[subscript]
        return (sizes[subscript[0]] - 1) * stride + (sizes[subscript[2]] - 1) * dilation + 1

    shapes = [[get_extent(subscript) for subscript in operand.split()] for operand in operands]
    text = _build_function(_draw_types(draw, shapes, element_type, dynamic), 1, prefix, " -> RESULTS")
    iterators = ["reduction" if loop.isupper() else "parallel" for loop in loops]
    return StructuredOpSample(text, f"linalg.{name}", list(sizes.values()), iterators, shapes, element_type)


def structured_ops(**options):
    """Draw a generic or a named op. `options` are parameters common to both strategies."""
    return st.one_of(generic_ops(**options), named_ops(**options))


def tile_sizes(sample, loops=None):
    """Draw one tile size per loop of `sample`. Loops outside `loops` get 0, which means untiled."""
    tiled_loops = range(len(sample.sizes)) if loops is None else loops
    strategies = [
        st.integers(0, size + 1) if index in tiled_loops else st.just(0)
        for index, size in enumerate(sample.sizes)
    ]
    return st.tuples(*strategies).map(list)
