"""Lowered programs of random vector ops print the same output under mlir-runner as on the executor."""

import contextlib
import io
import math
import re
from random import Random

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support.modules import format_shaped_type
from support.tools import run_with_pyopt_lowering

import pyopt
from pyopt import execute
from pyopt.dialects import vector
from pyopt.interfaces.llvm_conversion import ConvertToLLVMPatternInterface
from pyopt.ir import Op

INTEGER_KINDS = ["add", "mul", "and", "or", "xor", "minsi", "maxsi", "minui", "maxui"]
FLOAT_KINDS = ["add", "mul", "minnumf", "maxnumf", "minimumf", "maximumf"]


class VectorProgramWriter:
    """Each `emit_case_` method emits ops and prints their results.

    Operands come from calls, which prevents folding.
    """

    def __init__(self, random):
        self.random, self.module_ops, self.lines, self.types = random, [], [], {}
        self.element_type = "i32"

    def choose(self, *elements):
        return self.random.choice(elements)

    def draw_shape(self, min_rank=0, max_rank=3):
        return [self.random.randint(1, 4) for _ in range(self.random.randint(min_rank, max_rank))]

    def format_vector_type(self, shape, element_type=None):
        return format_shaped_type("vector", shape, element_type or self.element_type)

    def emit(self, text, value_type):
        self.types[name := f"%v{len(self.types)}"] = value_type
        self.lines.append(f"{name} = {text}")
        return name

    def emit_and_print(self, text, value_type):
        self.lines.append(f"vector.print {self.emit(text, value_type)} : {value_type}")

    def draw_literal(self, shape, element_type):
        lower_bound = 0 if element_type in ("i1", "index") else -3
        values = [
            self.random.randint(lower_bound, 1 if element_type == "i1" else 4)
            for _ in range(math.prod(shape))
        ]
        python_type = bool if element_type == "i1" else float if "f" in element_type else int
        return str(np.array(values, python_type).reshape(shape).tolist()).lower()

    def emit_opaque_constant(self, literal, value_type):
        name = f"@k{len(self.module_ops)}"
        self.module_ops.append(
            f"func.func {name}() -> {value_type} {{ %k = arith.constant {literal}"
            f" : {value_type}\nreturn %k : {value_type} }}"
        )
        return self.emit(f"func.call {name}() : () -> {value_type}", value_type)

    def emit_vector(self, shape, element_type=None):
        return self.emit_opaque_constant(
            f"dense<{self.draw_literal(shape, element_type or self.element_type)}>",
            self.format_vector_type(shape, element_type),
        )

    def emit_scalar(self):
        return self.emit_opaque_constant(self.draw_literal([], self.element_type), self.element_type)

    def emit_index(self, upper_bound):
        return self.emit_opaque_constant(self.random.randrange(upper_bound), "index")

    def emit_global_buffer(self, shape):
        name, value_type = f"@m{len(self.module_ops)}", format_shaped_type("memref", shape, self.element_type)
        self.module_ops.append(
            f'memref.global "private" {name}'
            f" : {value_type} = dense<{self.draw_literal(shape, self.element_type)}>"
        )
        return self.emit(f"memref.get_global {name} : {value_type}", value_type)

    def print_buffer(self, buffer, shape):
        loops = "".join(f"affine.for %i{dim} = 0 to {size} {{ " for dim, size in enumerate(shape))
        indices = ", ".join(f"%i{dim}" for dim in range(len(shape)))
        load = (
            f"%x = memref.load {buffer}[{indices}] : {self.types[buffer]}\nvector.print %x"
            f" : {self.element_type}"
        )
        self.lines.append(f"{loops}{load} {'}' * len(shape)}")

    def draw_combining_kind(self):
        return self.choose(*FLOAT_KINDS if "f" in self.element_type else INTEGER_KINDS)

    def emit_case_extract_and_insert(self):
        shape = self.draw_shape()
        depth = self.random.randint(min(1, len(shape)), len(shape))
        indices = ", ".join(
            self.choose(self.emit_index(dim_size), str(self.random.randrange(dim_size)))
            for dim_size in shape[:depth]
        )
        vector_type, slice_type = (
            self.format_vector_type(shape),
            self.format_vector_type(shape[depth:]) if shape[depth:] else self.element_type,
        )
        extracted_value = self.emit(
            f"vector.extract {self.emit_vector(shape)}[{indices}] : {slice_type} from {vector_type}",
            slice_type,
        )
        self.emit_and_print(
            (
                f"vector.insert {extracted_value}, {self.emit_vector(shape)}[{indices}] : {slice_type}"
                f" into {vector_type}"
            ),
            vector_type,
        )

    def emit_case_broadcast(self):
        shape = self.draw_shape()
        source_shape = [self.choose(1, size) for size in shape[self.random.randint(0, len(shape)) :]]
        source = self.choose(self.emit_scalar(), self.emit_vector(source_shape))
        self.emit_and_print(
            f"vector.broadcast {source} : {self.types[source]} to {self.format_vector_type(shape)}",
            self.format_vector_type(shape),
        )

    def emit_case_elementwise(self):
        shape = self.draw_shape()
        value_type, (first_operand, second_operand, third_operand) = (
            self.format_vector_type(shape),
            [self.emit_vector(shape) for _ in range(3)],
        )
        if "f" in self.element_type:
            self.emit_and_print(
                f"vector.fma {first_operand}, {second_operand}, {third_operand} : {value_type}", value_type
            )
            self.emit_and_print(
                f"math.cbrt {self.emit_opaque_constant('dense<8.0>', value_type)} : {value_type}", value_type
            )
        else:
            self.emit_and_print(f"arith.maxsi {first_operand}, {second_operand} : {value_type}", value_type)
        mask = self.emit_vector(shape, "i1")
        self.emit_and_print(
            f"arith.select {mask}, {first_operand}, {third_operand} : {self.types[mask]}, {value_type}",
            value_type,
        )

    def emit_case_reshape(self):
        shape = self.draw_shape(1)
        permutation = self.random.sample(range(len(shape)), len(shape))
        source_type, result_type = (
            self.format_vector_type(shape),
            self.format_vector_type([shape[dim] for dim in permutation]),
        )
        self.emit_and_print(
            f"vector.transpose {self.emit_vector(shape)}, {permutation} : {source_type} to {result_type}",
            result_type,
        )
        self.emit_and_print(
            f"vector.shape_cast {self.emit_vector(shape)} : {source_type} to {result_type}", result_type
        )
        self.emit_and_print(
            (
                f"vector.shape_cast {self.emit_vector([])} : {self.format_vector_type([])}"
                f" to {self.format_vector_type([1])}"
            ),
            self.format_vector_type([1]),
        )
        bitcast_type = self.format_vector_type([*shape[:-1], 2 * shape[-1]], "i16")
        self.emit_and_print(
            (
                f"vector.bitcast {self.emit_vector(shape, 'i32')} : {self.format_vector_type(shape, 'i32')}"
                f" to {bitcast_type}"
            ),
            bitcast_type,
        )

    def emit_case_shuffle(self):
        trailing_shape, (m, rhs_size) = self.draw_shape(0, 1), self.draw_shape(2, 2)
        mask = [self.random.randrange(m + rhs_size) for _ in range(3)]
        a, rhs = self.emit_vector([m, *trailing_shape]), self.emit_vector([rhs_size, *trailing_shape])
        self.emit_and_print(
            f"vector.shuffle {a}, {rhs} {mask} : {self.types[a]}, {self.types[rhs]}",
            self.format_vector_type([3, *trailing_shape]),
        )
        interleaved_type = self.format_vector_type([*[m, *trailing_shape][:-1], 2 * [m, *trailing_shape][-1]])
        self.emit_and_print(
            (
                f"vector.interleave {a}, {self.emit_vector([m, *trailing_shape])} : {self.types[a]}"
                f" -> {interleaved_type}"
            ),
            interleaved_type,
        )

    def emit_case_elements(self):
        shape = self.draw_shape(1, 2)
        value_type, element_count, name = (
            self.format_vector_type(shape),
            math.prod(shape),
            f"%e{len(self.types)}",
        )
        self.lines.append(
            f"{name}:{element_count} = vector.to_elements {self.emit_vector(shape)} : {value_type}"
        )
        operands = ", ".join(
            f"{name}#{self.random.randrange(element_count)}" for _ in range(element_count - 1)
        )
        self.emit_and_print(
            f"vector.from_elements {self.emit_scalar()}{', ' * bool(operands)}{operands} : {value_type}",
            value_type,
        )
        step_type = self.format_vector_type([element_count], "index")
        self.emit_and_print(f"vector.step : {step_type}", step_type)
        bounds = ", ".join(self.emit_index(size + 2) for size in shape)
        self.emit_and_print(
            f"vector.create_mask {bounds} : {self.format_vector_type(shape, 'i1')}",
            self.format_vector_type(shape, "i1"),
        )

    def emit_case_reduce(self):
        row_shape, element_type = self.draw_shape(1, 1), self.element_type
        operands = f"{self.emit_vector(row_shape)}{self.choose('', f', {self.emit_scalar()}')}"
        text = (
            f"vector.reduction <{self.draw_combining_kind()}>, {operands}"
            f" : {self.format_vector_type(row_shape)} into {element_type}"
        )
        self.emit_and_print(text, element_type)
        mask = self.emit_opaque_constant(
            f"dense<{str([True, *[self.choose(True, False)] * (row_shape[0] - 1)]).lower()}>",
            self.format_vector_type(row_shape, "i1"),
        )
        self.emit_and_print(
            f"vector.mask {mask} {{ {text} }} : {self.types[mask]} -> {element_type}", element_type
        )
        shape = self.draw_shape(2)
        dim = self.random.randrange(len(shape))
        source, accumulator = self.emit_vector(shape), self.emit_vector(shape[:dim] + shape[dim + 1 :])
        type_signature = f"{self.types[source]} to {self.types[accumulator]}"
        self.emit_and_print(
            (
                f"vector.multi_reduction <{self.draw_combining_kind()}>, {source}, {accumulator} [{dim}]"
                f" : {type_signature}"
            ),
            self.types[accumulator],
        )

    def emit_case_load_and_store(self):
        shape, buffer_shape = self.draw_shape(0, 2), [5, 6]
        buffer, indices = (
            self.emit_global_buffer(buffer_shape),
            f"[{self.emit_index(2)}, {self.emit_index(3)}]",
        )
        type_signature = f"{self.types[buffer]}, {self.format_vector_type(shape)}"
        self.emit_and_print(
            f"vector.load {buffer}{indices} : {type_signature}", self.format_vector_type(shape)
        )
        self.lines.append(f"vector.store {self.emit_vector(shape)}, {buffer}{indices} : {type_signature}")
        self.print_buffer(buffer, buffer_shape)

    def emit_case_masked_access(self):
        if self.element_type == "i13":
            return  # LLVM's masked accesses need elements of whole bytes.
        row_shape = self.draw_shape(1, 1)
        buffer, mask, data = (
            self.emit_global_buffer([2, 6]),
            self.emit_vector(row_shape, "i1"),
            self.emit_vector(row_shape),
        )
        lanes = self.emit_opaque_constant(
            f"dense<{self.random.sample(range(4), row_shape[0])}>", self.format_vector_type(row_shape, "i32")
        )
        access, value_type = (
            f"{buffer}[{self.emit_index(2)}, {self.emit_index(3)}]",
            self.format_vector_type(row_shape),
        )
        for load, store in (
            ("maskedload", "maskedstore"),
            ("expandload", "compressstore"),
            ("gather", "scatter"),
        ):
            index_operands = [lanes] * (load == "gather")
            operands = f"{access}{''.join(f' [{value}]' for value in index_operands)}, {mask}, {data}"
            operand_types = ", ".join(self.types[value] for value in (buffer, *index_operands, mask, data))
            self.emit_and_print(f"vector.{load} {operands} : {operand_types} into {value_type}", value_type)
            self.lines.append(f"vector.{store} {operands} : {operand_types}")
        self.print_buffer(buffer, [2, 6])

    def emit_case_transfer(self):
        buffer_shape, shape = [3, 2, 4], self.draw_shape(0, 3)
        buffer, value_type = self.emit_global_buffer(buffer_shape), self.format_vector_type(shape)
        access = f"{buffer}[{', '.join(map(self.emit_index, buffer_shape))}]"
        dims = ", ".join(self.random.sample("ijk", len(shape)))
        map_text = f"{{permutation_map = affine_map<(i, j, k) -> ({dims})>}}"
        self.emit_and_print(
            (
                f"vector.transfer_read {access}, {self.emit_scalar()} {map_text}"
                f" : {self.types[buffer]}, {value_type}"
            ),
            value_type,
        )
        self.lines.append(
            f"vector.transfer_write {self.emit_vector(shape)}, {access} {map_text}"
            f" : {value_type}, {self.types[buffer]}"
        )
        self.print_buffer(buffer, buffer_shape)

    def emit_case_type_cast(self):
        shape = self.draw_shape(1, 2)
        value_type = self.format_vector_type(shape)
        outer_type, inner_type = (
            format_shaped_type("memref", [2], value_type),
            format_shaped_type("memref", [], self.format_vector_type([2, *shape])),
        )
        buffer = self.emit(f"memref.alloca() : {outer_type}", outer_type)
        for index in range(2):
            self.lines.append(
                f"memref.store {self.emit_vector(shape)},"
                f" {buffer}[{self.emit_opaque_constant(index, 'index')}] : {outer_type}"
            )
        cast = self.emit(f"vector.type_cast {buffer} : {outer_type} to {inner_type}", inner_type)
        self.emit_and_print(f"memref.load {cast}[] : {inner_type}", self.format_vector_type([2, *shape]))


def generate_program(seed, element_type):
    writer = VectorProgramWriter(Random(seed))
    writer.element_type = element_type
    for name in dir(writer):
        if name.startswith("emit_case_"):
            writer.lines.append(f'vector.print str "{name}\\n"')
            getattr(writer, name)()
    return "\n".join([*writer.module_ops, "func.func @main() {", *writer.lines, "return }"])


def split_output_by_case(printed):
    """Split `printed` by case, with -0 normalized to 0.

    The sign of a zero minimum, maximum or sum is unspecified.
    """
    return re.sub(r"-0\b(?!\.)", "0", " ".join(printed.split())).split("emit_case_")


@pytest.mark.parametrize("element_type", ["i8", "i13", "i32", "f32", "f64"])
@settings(phases=[Phase.generate], max_examples=max(settings().max_examples // 12, 1))
@given(seed=st.integers(0, 2**32))
def test_vector_ops_match_executor(element_type, seed):
    text = generate_program(seed, element_type)
    with contextlib.redirect_stdout(io.StringIO()) as expected:
        execute.run(pyopt.parse(text), "main")
    assert split_output_by_case(run_with_pyopt_lowering(text)) == split_output_by_case(expected.getvalue())


def test_generated_programs_cover_every_convertible_op():
    op_classes = [
        value for value in vars(vector).values() if isinstance(value, type) and issubclass(value, Op)
    ]
    converted_classes = {
        op_class
        for op_class in op_classes
        if ConvertToLLVMPatternInterface.is_implemented_by(object.__new__(op_class))
    }
    assert vector.LoadOp in converted_classes
    # The generated programs run on the host, which may have no scalable vectors.
    converted_classes.remove(vector.VScaleOp)
    assert converted_classes <= {type(op) for op in pyopt.parse(generate_program(0, "f32")).walk()}
