"""Generates the small tensor programs that `fuzz.chains` transforms."""

import json
import math
from typing import NamedTuple

import numpy as np
from support.structured import FLOAT_COMBINERS, INTEGER_COMBINERS, NAMED_OPS

MAX_ITERATION_COUNT = 72
"""The limit on the iteration space of one op. It bounds the executor's time on scalar loops."""
OP_SPECIFICATIONS = NAMED_OPS | {
    "conv_2d_nhwc_fhwc": ("nhwfHWC", "n h+H w+W C", "f H W C", "n h w f"),
    "conv_2d_nchw_fchw": ("nfhwCHW", "n C h+H w+W", "f C H W", "n f h w"),
    "depthwise_conv_2d_nhwc_hwcm": ("nhwcmHW", "n h+H w+W c", "H W c m", "n h w c m"),
}


class Tensor(NamedTuple):
    name: str
    type: str


def join(items):
    return ", ".join(map(str, items))


def format_operands(tensors):
    return f"{join(tensor.name for tensor in tensors)} : {join(tensor.type for tensor in tensors)}"


def draw_permutation(rng, count):
    return rng.sample(range(count), count)


class PayloadWriter:
    """Generator of one module. Each `emit_*` method returns a `Tensor` whose run-time shape is `shape`."""

    def __init__(self, rng, element_type):
        self.rng, self.element_type = rng, element_type
        self.suffix = self.element_type[0]
        self.dynamic_probability = rng.choice([0, 0, 0, 0.6])
        self.remaining_op_count = rng.randint(1, 4)
        self.lines, self.arguments, self.inputs, self.callees = [], [], [], []
        self.tensors_by_shape = {}

    def format_type(self, shape):
        return f"tensor<{''.join(f'{size}x' for size in shape)}{self.element_type}>"

    def format_scalar(self, value):
        return f"{value}.0" if self.suffix == "f" else str(value)

    def emit(self, text, result_type=""):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {text}{result_type}")
        return Tensor(name, result_type)

    def emit_scalar(self):
        value = self.format_scalar(self.rng.choice([0, 0, 1, 2]))
        return self.emit(f"arith.constant {value} : {self.element_type}").name

    def emit_empty(self, shape):
        return self.emit("tensor.empty() : ", self.format_type(shape))

    def emit_argument(self, shape):
        type_shape = ["?" if self.rng.random() < self.dynamic_probability else size for size in shape]
        self.arguments.append(Tensor(f"%a{len(self.arguments)}", self.format_type(type_shape)))
        values = self.rng.choices([-3, -2, -1, 1, 2, 3], k=math.prod(shape))
        self.inputs.append(np.array(values, "float32" if self.suffix == "f" else "int32").reshape(shape))
        return self.arguments[-1]

    def emit_operand(self, shape):
        """Return a tensor of `shape`: an earlier one, a new argument, or the result of a new op."""
        rng, candidates = self.rng, self.tensors_by_shape.setdefault(tuple(shape), [])
        if candidates and rng.random() < 0.3:
            return rng.choice(candidates)
        if self.remaining_op_count and shape and rng.random() < 0.5:
            self.remaining_op_count -= 1
            tensor = rng.choice(self.list_emitters(shape))(shape)
        else:
            tensor = self.emit_argument(shape)
        candidates.append(tensor)
        return tensor

    def emit_static_operand(self, shape):
        tensor, static_type = self.emit_operand(shape), self.format_type(shape)
        if tensor.type == static_type:
            return tensor
        return self.emit(f"tensor.cast {format_operands([tensor])} to ", static_type)

    def emit_init(self, shape):
        return self.emit_fill(shape) if self.rng.random() < 0.3 else self.emit_operand(shape)

    def list_emitters(self, shape):
        emitters = [self.emit_generic] * 4 + [self.emit_named_op, self.emit_pad, self.emit_elementwise] * 2
        emitters += [
            self.emit_concat,
            self.emit_extract_slice,
            *[self.emit_insert_slice] * 2,
            self.emit_transpose,
        ]
        emitters += [self.emit_reshape, self.emit_generate, self.emit_constant, self.emit_unpack]
        emitters += [self.emit_if, self.emit_call, self.emit_loop, self.emit_buffer_loop]
        return emitters + [self.emit_softmax] * (self.suffix == "f")

    def emit_structured(self, head, inputs, init, tail=" -> "):
        operands = f"ins({format_operands(inputs)}) outs({format_operands([init])})"
        if tail.endswith("-> "):
            return self.emit(f"linalg.{head} {operands}{tail}", init.type)
        return Tensor(self.emit(f"linalg.{head} {operands}{tail}").name, init.type)

    def emit_fill(self, shape):
        return self.emit_structured(
            "fill", [Tensor(self.emit_scalar(), self.element_type)], self.emit_empty(shape)
        )

    def draw_sizes(self, count, fixed_sizes=()):
        """Return `count` loop sizes that, with `fixed_sizes`, stay within `MAX_ITERATION_COUNT`."""
        sizes = []
        for _ in range(count):
            max_size = max(1, MAX_ITERATION_COUNT // math.prod([*fixed_sizes, *sizes]))
            sizes.append(self.rng.choice([size for size in (1, 2, 2, 3, 4, 4, 5, 6) if size <= max_size]))
        return self.rng.sample(sizes, count)

    def emit_named_op(self, shape, name=None):
        rng = self.rng
        names = [key for key, value in OP_SPECIFICATIONS.items() if len(value[-1].split()) == len(shape)]
        if not names:
            return self.emit_generic(shape)
        name = name or rng.choice(names)
        loops, *operands, init = OP_SPECIFICATIONS[name]
        reduction_loops = [loop for loop in loops if loop.isupper()]
        sizes = dict(
            zip([*init.split(), *reduction_loops], [*shape, *self.draw_sizes(len(reduction_loops), shape)])
        )
        stride = dilation = 1
        if "+" in operands[0] and "_n" in name:
            stride, dilation = rng.choice([1, 1, 2]), rng.choice([1, 1, 2])
            kind = f"tensor<{operands[0].count('+')}xi64>"
            name += f" {{strides = dense<{stride}> : {kind}, dilations = dense<{dilation}> : {kind}}}"
        for window_dim in "hw":
            if window_dim in sizes and window_dim.upper() in sizes:
                extent = (sizes[window_dim] - 1) * stride + (sizes[window_dim.upper()] - 1) * dilation + 1
                sizes[f"{window_dim}+{window_dim.upper()}"] = extent
        inputs = [self.emit_operand([sizes[key] for key in operand.split()]) for operand in operands]
        return self.emit_structured(name, inputs, self.emit_init(shape))

    def draw_subscript(self, loop, sizes):
        """Return an affine expression that uses `loop`, and the size of the dimension that it indexes."""
        size, other_loop = sizes[loop], self.rng.randrange(len(sizes))
        subscript_choices = [
            (f"d{loop} + d{other_loop}", size + sizes[other_loop] - 1),
            (f"d{loop} * 2", 2 * size - 1),
            (f"d{loop} + 2", size + 2),
            (f"{size - 1} - d{loop}", size),
            (f"d{loop} mod 3", 3),
            (f"d{loop} floordiv 2", (size + 1) // 2),
            ("0", 1),
        ]
        return self.rng.choice(subscript_choices) if self.rng.random() < 0.15 else (f"d{loop}", size)

    def emit_generic(self, shape):
        rng, element_type, rank = self.rng, self.element_type, len(shape)
        sizes = [*shape, *self.draw_sizes(rng.choice([0, 0, 1, 1, 2]) if shape else 1, shape)]
        loop_count, is_reduction = len(sizes), len(sizes) > rank
        # The first input defines the size of each loop.
        loops = draw_permutation(rng, loop_count) if rng.random() < 0.4 else range(loop_count)
        operands = [[(f"d{loop}", sizes[loop]) for loop in loops]]
        for _ in range(rng.randint(0, 2)):
            loops = rng.sample(range(loop_count), rng.randint(0, loop_count))
            operands.append([self.draw_subscript(loop, sizes) for loop in loops])
        emit_input = rng.choice([self.emit_operand, self.emit_operand, self.emit_init])
        inputs = [emit_input([size for _, size in operand]) for operand in operands]
        terms, body = [f"%x{index}" for index in range(len(inputs))], []
        if rng.random() < 0.3:
            body += [f"%i = linalg.index {rng.randrange(loop_count)} : index", *self.format_index_cast()]
            terms.append("%number")
        value = terms[0]
        for index, term in enumerate(terms[1:]):
            name = rng.choice(["mul", "add", "sub"]) + self.suffix
            body.append(f"%t{index} = arith.{name} {value}, {term} : {element_type}")
            value = f"%t{index}"
        if is_reduction or rng.random() < 0.3:
            combiners = FLOAT_COMBINERS if self.suffix == "f" else INTEGER_COMBINERS
            combiner = rng.choice([combiners[0], rng.choice(combiners)])
            body.append(f"%u = arith.{combiner} {join(rng.sample(['%out', value], 2))} : {element_type}")
            value, init = "%u", self.emit_init(shape)
        else:
            init = rng.choice([self.emit_empty, self.emit_operand])(shape)
        operands.append([(f"d{loop}", size) for loop, size in enumerate(shape)])
        dims = join(f"d{loop}" for loop in range(loop_count))
        indexing_maps = join(
            f"affine_map<({dims}) -> ({join(subscript for subscript, _ in operand)})>" for operand in operands
        )
        iterators = json.dumps(["parallel"] * rank + ["reduction"] * (loop_count - rank))
        arguments = join(f"{name}: {element_type}" for name in [*terms[: len(inputs)], "%out"])
        region = "\n".join(
            [f" {{ ^bb0({arguments}):", *body, f"linalg.yield {value} : {element_type} }} -> "]
        )
        op_prefix = f"generic {{indexing_maps = [{indexing_maps}], iterator_types = {iterators}}}"
        return self.emit_structured(op_prefix, inputs, init, region)

    def format_index_cast(self):
        """Return the lines that convert the index `%i` to the element `%number`."""
        if self.suffix == "i":
            return ["%number = arith.index_cast %i : index to i32"]
        return [
            "%integer = arith.index_cast %i : index to i32",
            "%number = arith.sitofp %integer : i32 to f32",
        ]

    def emit_elementwise(self, shape):
        op_kind, variant_index = self.rng.choice(["add", "sub", "mul"]), self.rng.randrange(4)
        lhs, rhs = self.emit_static_operand(shape), self.emit_static_operand(shape)
        if variant_index == 0:
            return self.emit(f"arith.{op_kind}{self.suffix} {lhs.name}, {rhs.name} : ", lhs.type)
        op_prefix = f"elementwise kind=#linalg.elementwise_kind<{op_kind}>" if variant_index == 1 else op_kind
        return self.emit_structured(op_prefix, [lhs, rhs], self.emit_empty(shape))

    def emit_softmax(self, shape):
        op_prefix = f"softmax dimension({self.rng.randrange(len(shape))})"
        return self.emit_structured(op_prefix, [self.emit_static_operand(shape)], self.emit_empty(shape))

    def emit_transpose(self, shape):
        permutation = draw_permutation(self.rng, len(shape))
        source = self.emit_static_operand([shape[permutation.index(dim)] for dim in range(len(shape))])
        return self.emit_structured(
            "transpose", [source], self.emit_empty(shape), f" permutation = {permutation}"
        )

    def draw_slice(self, shape):
        """Return the offsets and the sizes of a non-empty slice of `shape`."""
        sizes = [self.rng.choice([size, self.rng.randint(1, size)]) for size in shape]
        return [self.rng.randint(0, size - slice_size) for size, slice_size in zip(shape, sizes)], sizes

    def emit_pad(self, shape):
        low_padding, sizes = self.draw_slice(shape)
        high_padding = [
            size - source_size - offset for size, source_size, offset in zip(shape, sizes, low_padding)
        ]
        source, value = self.emit_operand(sizes), self.emit_scalar()
        arguments = join(f"%p{dim}: index" for dim in range(len(shape)))
        region = f"{{ ^bb0({arguments}): tensor.yield {value} : {self.element_type} }}"
        text = f"tensor.pad {source.name} low{low_padding} high{high_padding} {region} : {source.type} to "
        return self.emit(text, self.format_type(shape))

    def emit_concat(self, shape):
        dim = self.rng.randrange(len(shape))
        first_size = self.rng.randint(1, shape[dim])
        sizes = filter(None, [first_size, shape[dim] - first_size])
        concat_operands = [
            self.emit_static_operand([*shape[:dim], size, *shape[dim + 1 :]]) for size in sizes
        ]
        names, operand_types = map(join, zip(*concat_operands))
        return self.emit(f"tensor.concat dim({dim}) {names} : ({operand_types}) -> ", self.format_type(shape))

    def emit_extract_slice(self, shape):
        offsets, strides = ([self.rng.choice(values) for _ in shape] for values in ([0, 0, 1], [1, 1, 1, 2]))
        source = self.emit_operand(
            [slice_offset + size * step for slice_offset, size, step in zip(offsets, shape, strides)]
        )
        text = f"tensor.extract_slice {source.name}{offsets} {shape} {strides} : {source.type} to "
        return self.emit(text, self.format_type(shape))

    def emit_insert_slice(self, shape):
        offsets, sizes = self.draw_slice(shape)
        destination = self.emit_operand(shape)
        source = self.rng.choice([self.emit_static_operand, self.emit_fill])(sizes)
        indices = f"{offsets} {sizes} {[1] * len(shape)}"
        text = f"tensor.insert_slice {source.name} into {destination.name}{indices} : {source.type} into "
        return self.emit(text, destination.type)

    def emit_reshape(self, shape):
        rank, result_type = len(shape), self.format_type(shape)
        if rank > 1 and self.rng.random() < 0.5:
            source = self.emit_static_operand([shape[0] * shape[1], *shape[2:]])
            reassociation = [[0, 1], *([dim] for dim in range(2, rank))]
            text = f"tensor.expand_shape {source.name} {reassociation} output_shape {shape}"
        else:
            factor = self.rng.choice([size for size in range(1, shape[0] + 1) if shape[0] % size == 0])
            source = self.emit_static_operand([factor, shape[0] // factor, *shape[1:]])
            text = f"tensor.collapse_shape {source.name} {[[0, 1], *([dim + 1] for dim in range(1, rank))]}"
        return self.emit(f"{text} : {source.type} into ", result_type)

    def emit_generate(self, shape):
        if math.prod(shape) <= 4:
            elements = join([self.emit_scalar() for _ in range(math.prod(shape))])
            return self.emit(f"tensor.from_elements {elements} : ", self.format_type(shape))
        arguments = join(["%i: index", *(f"%p{dim}: index" for dim in range(1, len(shape)))])
        body = "\n".join([*self.format_index_cast(), f"tensor.yield %number : {self.element_type}"])
        return self.emit(f"tensor.generate {{ ^bb0({arguments}): {body} }} : ", self.format_type(shape))

    def emit_constant(self, shape):
        values = np.reshape(self.rng.choices(range(-3, 4), k=math.prod(shape)), shape)
        literal = values.astype(float if self.suffix == "f" else int).tolist()
        return self.emit(f"arith.constant dense<{literal}> : ", self.format_type(shape))

    def emit_unpack(self, shape):
        dim, tile_size = self.rng.randrange(len(shape)), self.rng.randint(1, 4)
        outer_shape = [*shape[:dim], -(-shape[dim] // tile_size), *shape[dim + 1 :]]
        source, init = self.emit_static_operand([*outer_shape, tile_size]), self.emit_empty(shape)
        layout = f"inner_dims_pos = [{dim}] inner_tiles = [{tile_size}]"
        return self.emit(
            f"linalg.unpack {source.name} {layout} into {init.name} : {source.type} -> ", init.type
        )

    def emit_if(self, shape):
        then_region, else_region = (
            f"{{ scf.yield {format_operands([self.emit_static_operand(shape)])} }}" for _ in "ab"
        )
        result_type = self.format_type(shape)
        return Tensor(
            self.emit(f"scf.if %is_true -> {result_type} {then_region} else {else_region}").name, result_type
        )

    def emit_loop(self, shape):
        """Emit a loop that accumulates in its `iter_arg` of `shape`, and may have no iteration."""
        source, init = self.emit_static_operand(shape), self.emit_static_operand(shape)
        lower, upper, step = (
            self.emit(f"arith.constant {self.rng.randint(*value_range)} : index").name
            for value_range in ((0, 1), (0, 4), (1, 2))
        )
        text = f"""scf.for %k = {lower} to {upper} step {step} iter_args(%sum = {init.name}) -> {init.type} {{
          %next = linalg.add ins(%sum, {source.name} : {init.type}, {init.type})
                             outs(%sum : {init.type}) -> {init.type}
          scf.yield %next : {init.type} }}"""
        return Tensor(self.emit(text).name, init.type)

    def emit_buffer_loop(self, shape):
        """Emit a `linalg.fill` of `shape` with a scalar from a loop on heap, stack and vector temporaries."""
        rng, element_type, add_op_name = self.rng, self.element_type, f"arith.add{self.suffix}"
        table_type, tile, vector = (
            f"memref<8x{element_type}>",
            f"memref<2x{element_type}>",
            f"vector<2x{element_type}>",
        )
        slot_type, slot_index = rng.choice([(f"memref<{element_type}>", ""), (tile, "%c1")])
        subview_type, matrix_type = (
            f"memref<2x{element_type}, strided<[1], offset: ?>>",
            f"vector<1x2x{element_type}>",
        )
        resize_ops = [
            f"memref.cast %first : {table_type} to {table_type}",
            f"memref.realloc %first : {table_type} to {table_type}",
            f"memref.reshape %first(%shape) : ({table_type}, memref<1xindex>) -> {table_type}",
        ]
        offsets = ["arith.addi %j, %c2 : index", "affine.apply affine_map<(j) -> (j + 1)>(%j)"]
        constants = [f"%c{value} = arith.constant {value} : index" for value in (0, 1, 2, 3, 4, 8)]
        text = f"""scf.execute_region -> {element_type} {{
          {" ".join(constants)}
          %one = arith.constant {self.format_scalar(1)} : {element_type}
          %first = memref.alloc() : {table_type}
          scf.for %i = %c0 to %c8 step %c1 {{
            {" ".join(self.format_index_cast())}
            memref.store %number, %first[%i] : {table_type} }}
          %shape = memref.alloca() : memref<1xindex>
          memref.store %c8, %shape[%c0] : memref<1xindex>
          %table = {rng.choice(resize_ops)}
          %slot = memref.alloca() : {slot_type}
          memref.store %one, %slot[{slot_index}] : {slot_type}
          %tile = memref.alloc() : {tile}
          %ones = vector.broadcast %one : {element_type} to {matrix_type}
          %last = scf.for %j = %c{rng.randint(0, 1)} to %c{rng.randint(1, 4)} step %c{rng.randint(1, 2)}
              iter_args(%rows = %ones) -> {matrix_type} {{
            %offset = {rng.choice(offsets)}
            %window = memref.subview %table[%offset] [2] [1] : {table_type} to {subview_type}
            memref.copy %window, %tile : {subview_type} to {tile}
            %read = vector.transfer_read %tile[%c0], %one : {tile}, {vector}
            %scratch = memref.alloca(%offset) : memref<?x{element_type}>
            %x = memref.load %tile[%c1] : {tile}
            memref.store %x, %scratch[%c0] : memref<?x{element_type}>
            %y = memref.load %scratch[%c0] : memref<?x{element_type}>
            %old = memref.load %slot[{slot_index}] : {slot_type}
            %new = {add_op_name} %old, %y : {element_type}
            memref.store %new, %slot[{slot_index}] : {slot_type}
            %row = vector.extract %rows[0] : {vector} from {matrix_type}
            %sum = {add_op_name} %row, %read : {vector}
            %next = vector.broadcast %sum : {vector} to {matrix_type}
            scf.yield %next : {matrix_type} }}
          %lane = vector.extract %last[0, 0] : {element_type} from {matrix_type}
          %total = memref.load %slot[{slot_index}] : {slot_type}
          %difference = arith.sub{self.suffix} %total, %lane : {element_type}
          scf.yield %difference : {element_type} }}"""
        return self.emit_structured(
            "fill", [Tensor(self.emit(text).name, element_type)], self.emit_empty(shape)
        )

    def emit_call(self, shape):
        # A nested call has an identical callee, and the callee `@unused` is dead.
        lhs = self.rng.choice([self.emit_static_operand] * 2 + [self.emit_call])(shape)
        self.callees = self.callees or ["func.func private @unused() { return }"]
        name = f"@callee{len(self.callees)}"
        kind = lhs.type
        self.callees.append(f"""func.func private {name}(%a: {kind}, %b: {kind}) -> {kind} {{
          %r = linalg.mul ins(%a, %b : {kind}, {kind}) outs(%a : {kind}) -> {kind}
          return %r : {kind} }}""")
        rhs = self.emit_static_operand(shape) if self.rng.random() < 0.5 else lhs
        return self.emit(f"func.call {name}({lhs.name}, {rhs.name}) : ({kind}, {kind}) -> ", kind)

    def emit_root(self, name):
        """Emit the named op `name`, or call the method `emit_{name}`. If `name` is empty, draw an op."""
        if not name and self.rng.random() < 0.4:
            name = self.rng.choice([*OP_SPECIFICATIONS, *["matmul"] * 6])
        if name in OP_SPECIFICATIONS:
            rank = len(OP_SPECIFICATIONS[name][-1].split())
            return self.emit_named_op(self.draw_sizes(rank, [3]), name)
        shape = self.draw_sizes(self.rng.choice([1, 2, 2, 3]), [3])
        emitters = [self.emit_generic, self.rng.choice(self.list_emitters(shape))]
        tensor = (getattr(self, f"emit_{name}") if name else self.rng.choice(emitters))(shape)
        self.tensors_by_shape.setdefault(tuple(shape), []).append(tensor)
        return tensor


def generate_payload(rng, root_name=""):
    """Draw with `rng` the text of a module with a function `@f`, and its inputs. `%is_true` is true.

    `root_name` selects the op of the first result, as in `PayloadWriter.emit_root`.
    """
    writer = PayloadWriter(rng, "f32" if root_name == "softmax" else rng.choice(["i32", "f32"]))
    results = [writer.emit_root(root_name)]
    if rng.random() < 0.4 and writer.tensors_by_shape:
        # A second result of an existing shape adds multiple uses and sibling loops.
        results.append(writer.emit_generic(list(rng.choice(list(writer.tensors_by_shape)))))
    arguments = join(["%is_true: i1", *(f"{tensor.name}: {tensor.type}" for tensor in writer.arguments)])
    function_header = f"func.func @f({arguments}) -> ({join(tensor.type for tensor in results)}) {{"
    lines = [function_header, *writer.lines, f"return {format_operands(results)} }}", *writer.callees]
    return "\n".join(lines), [np.array(True), *writer.inputs]
