"""Kernels for `cpu_codegen.py`: each is MLIR text, with the same computation for PyTorch."""

from collections.abc import Callable
from typing import NamedTuple


class Kernel(NamedTuple):
    text: str
    torch_function: Callable


def format_type(shape, element_type="f32"):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element_type}>"


class FunctionBuilder:
    """Writes `@main`. A value is its name, whose type is in `types`."""

    def __init__(self, *shapes, element_type="f32"):
        self.types = {f"%a{index}": format_type(shape, element_type) for index, shape in enumerate(shapes)}
        self.arguments, self.lines, self.element_type = list(self.types), [], element_type

    def add_op(self, text, result_type):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        self.types[name] = result_type
        return name

    def format_operands(self, *values):
        return f"{', '.join(values)} : {', '.join(self.types[value] for value in values)}"

    def create_constant(self, literal):
        return self.add_op(f"arith.constant {literal} : {self.element_type}", self.element_type)

    def create_empty(self, shape):
        result_type = format_type(shape, self.element_type)
        return self.add_op(f"tensor.empty() : {result_type}", result_type)

    def create_named(self, name, inputs, init):
        operands = f"ins({self.format_operands(*inputs)}) outs({self.format_operands(init)})"
        return self.add_op(f"linalg.{name} {operands} -> {self.types[init]}", self.types[init])

    def create_fill(self, shape, literal="0.0"):
        return self.create_named("fill", [self.create_constant(literal)], self.create_empty(shape))

    def create_pad(self, source, amounts, shape):
        zero_constant, result_type = self.create_constant("0.0"), format_type(shape)
        indices = ", ".join(f"%i{dim}: index" for dim in range(len(shape)))
        body = f"{{ ^bb0({indices}): tensor.yield {zero_constant} : f32 }}"
        text = (
            f"tensor.pad {source} low{amounts} high{amounts} {body} : {self.types[source]} to {result_type}"
        )
        return self.add_op(text, result_type)

    def create_generic(self, subscripts, inputs, init, body):
        """`subscripts` is as for einsum. `body` computes `%r` from `%x0`, `%x1`, ...; `T` is their type."""
        *input_loops, output_loops = subscripts.replace("->", ",").split(",")
        loops = sorted(set(subscripts) - set(",->"))
        indexing_maps = [
            f"affine_map<({', '.join(loops)}) -> ({', '.join(used_loops)})>"
            for used_loops in (*input_loops, output_loops)
        ]
        iterators = ['"parallel"' if loop in output_loops else '"reduction"' for loop in loops]
        arguments = ", ".join(f"%x{index}: T" for index in range(len(indexing_maps)))
        region = f"{{ ^bb0({arguments}): {body} linalg.yield %r : T }}".replace("T", self.element_type)
        attributes = (
            f"{{indexing_maps = [{', '.join(indexing_maps)}], iterator_types = [{', '.join(iterators)}]}}"
        )
        operands = f"ins({self.format_operands(*inputs)}) outs({self.format_operands(init)})"
        return self.add_op(
            f"linalg.generic {attributes} {operands} {region} -> {self.types[init]}", self.types[init]
        )

    def finish(self, result):
        arguments = ", ".join(f"{name}: {self.types[name]}" for name in self.arguments)
        body = "\n".join([*self.lines, f"return {self.format_operands(result)}"])
        return f"func.func @main({arguments}) -> {self.types[result]} {{\n{body}\n}}"


def build_named(name, lhs_shape, rhs_shape, result_shape, element_type="f32", literal="0.0"):
    builder = FunctionBuilder(lhs_shape, rhs_shape, element_type=element_type)
    return builder.finish(
        builder.create_named(name, builder.arguments, builder.create_fill(result_shape, literal))
    )


def build_generic(subscripts, shapes, result_shape, body):
    builder = FunctionBuilder(*shapes)
    init = builder.create_fill(result_shape)
    return builder.finish(builder.create_generic(subscripts, builder.arguments, init, body))


def build_nchw_convolution(channel_count, size, filter_count, window_size, stride):
    builder = FunctionBuilder(
        [1, channel_count, size, size], [filter_count, channel_count, window_size, window_size]
    )
    image, weights = builder.arguments
    if padding := window_size // 2:
        image = builder.create_pad(
            image, [0, 0, padding, padding], [1, channel_count, *[size + 2 * padding] * 2]
        )
    init = builder.create_fill([1, filter_count, *[size // stride] * 2])
    return builder.finish(
        builder.create_named(f"conv_2d_nchw_fchw {format_strides(stride)}", [image, weights], init)
    )


def build_rms_norm(rows, columns):
    builder = FunctionBuilder([rows, columns], [columns])
    source, weights = builder.arguments
    body = "%s = arith.mulf %x0, %x0 : T %r = arith.addf %s, %x1 : T"
    row_sums = builder.create_generic("ij->i", [source], builder.create_fill([rows]), body)
    scales = builder.create_generic(
        "i->i", [row_sums], builder.create_empty([rows]), "%r = math.rsqrt %x0 : T"
    )
    body = "%s = arith.mulf %x0, %x1 : T %r = arith.mulf %s, %x2 : T"
    init = builder.create_empty([rows, columns])
    return builder.finish(builder.create_generic("ij,i,j->ij", [source, scales, weights], init, body))


def format_strides(stride):
    return f"{{strides = dense<{stride}> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}}"


MULTIPLY_ADD = "%p = arith.mulf %x0, %x1 : T %r = arith.addf %p, %x2 : T"
SUM = "%r = arith.addf %x0, %x1 : T"
KERNELS = {
    "matmul 768x640x896": Kernel(
        build_named("matmul", [768, 640], [640, 896], [768, 896]), lambda torch, a, b: a @ b
    ),
    "matmul f64 300x500x700": Kernel(
        build_named("matmul", [300, 500], [500, 700], [300, 700], "f64"), lambda torch, a, b: a @ b
    ),
    "matmul 64x8192x256": Kernel(
        build_named("matmul", [64, 8192], [8192, 256], [64, 256]), lambda torch, a, b: a @ b
    ),
    "batch matmul 48x100x40x72": Kernel(
        build_named("batch_matmul", [48, 100, 40], [48, 40, 72], [48, 100, 72]), lambda torch, a, b: a @ b
    ),
    "linear 8x2048x2048": Kernel(
        build_generic("ik,jk->ij", [[8, 2048], [2048, 2048]], [8, 2048], MULTIPLY_ADD),
        lambda torch, a, b: a @ b.T,
    ),
    "vector times matrix 3000x2000": Kernel(
        build_named("vecmat", [3000], [3000, 2000], [2000]), lambda torch, a, b: a @ b
    ),
    "convolution 1x1, 256 to 128 of 28x28": Kernel(
        build_nchw_convolution(256, 28, 128, 1, 1), lambda torch, a, b: torch.conv2d(a, b)
    ),
    "convolution 3x3, 256 to 256 of 7x7": Kernel(
        build_nchw_convolution(256, 7, 256, 3, 1), lambda torch, a, b: torch.conv2d(a, b, padding=1)
    ),
    "convolution 7x7 stride 2, 3 to 64 of 224x224": Kernel(
        build_nchw_convolution(3, 224, 64, 7, 2), lambda torch, a, b: torch.conv2d(a, b, stride=2, padding=3)
    ),
    "convolution NHWC 3x3, 96 to 160 of 30x30": Kernel(
        build_named(
            f"conv_2d_nhwc_hwcf {format_strides(1)}", [1, 30, 30, 96], [3, 3, 96, 160], [1, 28, 28, 160]
        ),
        lambda torch, a, b: torch.conv2d(a.permute(0, 3, 1, 2), b.permute(3, 2, 0, 1)),
    ),
    "max pooling 3x3 stride 2, 64 of 113x113": Kernel(
        build_named(
            f"pooling_nchw_max {format_strides(2)}",
            [1, 64, 113, 113],
            [3, 3],
            [1, 64, 56, 56],
            literal="0xFF800000",
        ),
        lambda torch, a, b: torch.max_pool2d(a, 3, 2),
    ),
    "transpose 1500x1300": Kernel(
        build_generic("ji->ij", [[1500, 1300]], [1300, 1500], "%r = arith.negf %x0 : T"),
        lambda torch, a: -a.T.contiguous(),
    ),
    "tanh 2M": Kernel(
        build_generic("i->i", [[1 << 21]], [1 << 21], "%r = math.tanh %x0 : T"), lambda torch, a: a.tanh()
    ),
    "column sum 4000x1500": Kernel(
        build_generic("ij->j", [[4000, 1500]], [1500], SUM), lambda torch, a: a.sum(0)
    ),
    "RMS norm 1024x3072": Kernel(
        build_rms_norm(1024, 3072), lambda torch, a, b: a * (a * a).sum(1, keepdim=True).rsqrt() * b
    ),
}
