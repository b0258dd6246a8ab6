"""Models for the sharding benchmarks. Each is written once, against a builder of MLIR text or of JAX ops."""

import math
from typing import NamedTuple

BATCH, TOKENS, WIDTH, HEADS, HIDDEN = 8, 128, 512, 8, 2048
GRID = (2, 4)
STRATEGIES = {
    "data": ((0, 1), (), ()),
    "tensor": ((), (0, 1), ()),
    "mixed": ((0,), (1,), ()),
    "mixed, sharded weights": ((0,), (1,), (0,)),
}
"""The grid axes of the batch, of the heads and hidden units, and of the other dimension of each weight."""


def build_mlp(builder, activations, hidden_axes, width_axes, hidden_size=HIDDEN):
    width = activations.shape[-1]
    up_weights = builder.add_argument((hidden_size, width), (hidden_axes, width_axes))
    down_weights = builder.add_argument((width, hidden_size), (width_axes, hidden_axes))
    return builder.contract(
        "bth,wh->btw",
        builder.apply_tanh(builder.contract("btw,hw->bth", activations, up_weights)),
        down_weights,
    )


def build_attention(builder, activations, hidden_axes, width_axes):
    def project_heads():
        weight = builder.add_argument((WIDTH, WIDTH), (hidden_axes, width_axes))
        return builder.split_heads(builder.contract("btw,hw->bth", activations, weight))

    queries, keys, values = project_heads(), project_heads(), project_heads()
    weights = builder.apply_softmax(builder.contract("bqhd,bkhd->bhqk", queries, keys))
    attention_output = builder.merge_heads(builder.contract("bhqk,bkhd->bqhd", weights, values))
    return builder.contract(
        "bth,wh->btw", attention_output, builder.add_argument((WIDTH, WIDTH), (width_axes, hidden_axes))
    )


def build_transformer(builder, activations, *axes, layer_count=12):
    for build_block in [build_attention, build_mlp] * layer_count:
        activations = builder.add(activations, build_block(builder, builder.normalize(activations), *axes))
    return activations


MODELS = {"MLP": build_mlp, "attention": build_attention, "transformer": build_transformer}


class Tensor(NamedTuple):
    name: str
    shape: tuple[int, ...]

    @property
    def type(self):
        return f"tensor<{'x'.join(map(str, self.shape))}xf32>"


class MlirBuilder:
    """Writes a function on a grid of `grid_shape`. `arguments` has the tensor and split axes of each."""

    def __init__(self, grid_shape):
        self.grid_shape, self.arguments = grid_shape, []
        self.lines = ["%zero = arith.constant 0.0 : f32"]

    def emit_op(self, shape, text):
        """Append the op `text`, in which `RESULT` is the result type, and return its result."""
        result = Tensor(f"%v{len(self.lines)}", tuple(shape))
        self.lines.append(f"{result.name} = {text.replace('RESULT', result.type)}")
        return result

    def annotate(self, x, split_axes):
        axes = [list(dim_axes) for dim_axes in split_axes]
        sharding = self.emit_op((), f"shard.sharding @grid split_axes = {axes} : !shard.sharding")
        return self.emit_op(x.shape, f"shard.shard {x.name} to {sharding.name} : RESULT")

    def add_argument(self, shape, split_axes):
        self.arguments.append((Tensor(f"%arg{len(self.arguments)}", shape), split_axes))
        return self.annotate(*self.arguments[-1])

    def emit_generic(self, subscripts, operands, body):
        """Emit a `linalg.generic` with einsum `subscripts`, whose `body` computes `%r` from `%a` and `%b`."""
        *inputs, output = terms = subscripts.replace("->", ",").split(",")
        sizes = {loop: size for term, x in zip(inputs, operands) for loop, size in zip(term, x.shape)}
        loops, shape = list(dict.fromkeys(output + "".join(inputs))), [sizes[loop] for loop in output]
        empty_tensor = self.emit_op(shape, "tensor.empty() : RESULT")
        init = self.emit_op(
            shape, f"linalg.fill ins(%zero : f32) outs({empty_tensor.name} : RESULT) -> RESULT"
        )
        indexing_maps = ", ".join(
            f"affine_map<({', '.join(loops)}) -> ({', '.join(term)})>" for term in terms
        )
        iterators = ", ".join('"parallel"' if loop in output else '"reduction"' for loop in loops)
        return self.emit_op(
            shape,
            f"""linalg.generic {{indexing_maps = [{indexing_maps}], iterator_types = [{iterators}]}}
            ins({", ".join(x.name for x in operands)} : {", ".join(x.type for x in operands)})
            outs({init.name} : RESULT) {{
            ^bb0(%a: f32, %b: f32, %out: f32):
              {body}
              linalg.yield %r : f32
            }} -> RESULT""",
        )

    def contract(self, subscripts, lhs, rhs):
        body = "%product = arith.mulf %a, %b : f32 %r = arith.addf %out, %product : f32"
        return self.emit_generic(subscripts, [lhs, rhs], body)

    def normalize(self, x):
        body = "%scale = math.rsqrt %b : f32 %r = arith.mulf %a, %scale : f32"
        return self.emit_generic("btw,bt->btw", [x, self.contract("btw,btw->bt", x, x)], body)

    def add(self, lhs, rhs):
        return self.emit_op(lhs.shape, f"arith.addf {lhs.name}, {rhs.name} : RESULT")

    def apply_tanh(self, x):
        return self.emit_op(x.shape, f"math.tanh {x.name} : RESULT")

    def apply_softmax(self, x):
        empty_tensor = self.emit_op(x.shape, "tensor.empty() : RESULT")
        operands = f"ins({x.name} : RESULT) outs({empty_tensor.name} : RESULT)"
        return self.emit_op(x.shape, f"linalg.softmax dimension(3) {operands} -> RESULT")

    def split_heads(self, x):
        shape = [*x.shape[:2], HEADS, x.shape[2] // HEADS]
        text = f"tensor.expand_shape {x.name} [[0], [1], [2, 3]] output_shape {shape} : {x.type} into RESULT"
        return self.emit_op(shape, text)

    def merge_heads(self, x):
        text = f"tensor.collapse_shape {x.name} [[0], [1], [2, 3]] : {x.type} into RESULT"
        return self.emit_op([*x.shape[:2], math.prod(x.shape[2:])], text)

    def format_module(self, result):
        arguments = ", ".join(f"{argument.name}: {argument.type}" for argument, _ in self.arguments)
        return f"""shard.grid @grid(shape = {"x".join(map(str, self.grid_shape))})
        func.func @main({arguments}) -> {result.type} {{
          {"\n".join(self.lines)}
          return {result.name} : {result.type}
        }}"""
