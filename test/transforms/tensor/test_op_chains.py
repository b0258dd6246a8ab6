"""Cleanup passes preserve the values of random chains of slices, reshapes, pads and copies."""

import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.modules import format_tensor_type
from support.values import assert_preserves_values

from pyopt.rewrite import Rewriter
from pyopt.rewrite.greedy import apply_patterns
from pyopt.transforms.tensor.subset_folding import MERGE_CONSECUTIVE_SLICES


def format_list(elements):
    return f"[{', '.join(map(str, elements))}]"


def get_static_sizes(elements):
    return [element if isinstance(element, int) else None for element in elements]


class ChainBuilder:
    """Builder of one function. `sizes` is the runtime shape of `value`, and `shape` that of its type."""

    def __init__(self, rng):
        self.rng = rng
        self.lines, self.parameters, self.arguments = [], [], []
        self.scalars = [self.emit(f"arith.constant {constant_value} : i32") for constant_value in (-1, -2)]
        self.sizes = [rng.choice([1, 1, 2, 3, 4, 6]) for _ in range(rng.randint(1, 3))]
        self.shape = self.draw_type_shape(self.sizes)
        self.value = self.create_tensor(self.sizes, self.shape)

    @property
    def value_type(self):
        return format_tensor_type(self.shape)

    def emit(self, text):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return name

    def append_op(self, text, sizes, shape):
        self.value, self.sizes, self.shape = self.emit(text), list(sizes), list(shape)

    def add_parameter(self, value_type, argument):
        self.parameters.append(f"%p{len(self.arguments)}: {value_type}")
        self.arguments.append(argument)
        return f"%p{len(self.arguments) - 1}"

    def draw_type_shape(self, sizes):
        return [self.rng.choice([size, size, None]) for size in sizes]

    def create_index_value(self, number):
        if self.rng.random() < 0.6:
            return self.emit(f"arith.constant {number} : index")
        return self.add_parameter("index", number)

    def draw_mixed_indices(self, numbers):
        return [
            static_index if self.rng.random() < 0.7 else self.create_index_value(static_index)
            for static_index in numbers
        ]

    def create_mixed_sizes(self, sizes, shape):
        return [
            self.create_index_value(size) if static_size is None else size
            for size, static_size in zip(sizes, shape)
        ]

    def create_tensor(self, sizes, shape):
        first_element = 1000 * len(self.arguments)
        data = np.arange(first_element, first_element + math.prod(sizes), dtype=np.int32).reshape(sizes)
        value = self.add_parameter(format_tensor_type(sizes), data)
        value = self.emit(f"tensor.cast {value} : {format_tensor_type(sizes)} to {format_tensor_type(shape)}")
        if self.rng.random() < 0.3:
            scalar, value_type = self.rng.choice(self.scalars), format_tensor_type(shape)
            return self.emit(f"linalg.fill ins({scalar} : i32) outs({value} : {value_type}) -> {value_type}")
        return value

    def draw_reassociation(self, count):
        """Return a random partition of `range(count)` into contiguous groups."""
        boundaries = [0, *[boundary for boundary in range(1, count) if self.rng.random() < 0.5], count]
        return [
            list(range(start_dim, end_dim))
            for start_dim, end_dim in pairwise(boundaries)
            if start_dim < end_dim
        ]

    def append_cast(self):
        shape = self.draw_type_shape(self.sizes)
        self.append_op(
            f"tensor.cast {self.value} : {self.value_type} to {format_tensor_type(shape)}", self.sizes, shape
        )

    def append_extract_slice(self):
        rng = self.rng
        offsets = [rng.choice([0, rng.randrange(size)]) for size in self.sizes]
        strides = [rng.choice([1, 1, 2]) for _ in self.sizes]
        max_sizes = [len(range(*bounds)) for bounds in zip(offsets, self.sizes, strides)]
        sizes = [rng.choice([max_size, rng.randint(1, max_size)]) for max_size in max_sizes]
        mixed_sizes = self.draw_mixed_indices(sizes)
        kept_dims = [dim for dim, size in enumerate(mixed_sizes) if size != 1 or rng.random() < 0.5]
        shape = get_static_sizes([mixed_sizes[dim] for dim in kept_dims])
        slice_text = " ".join(
            map(
                format_list, (self.draw_mixed_indices(offsets), mixed_sizes, self.draw_mixed_indices(strides))
            )
        )
        text = (
            f"tensor.extract_slice {self.value}{slice_text} : {self.value_type}"
            f" to {format_tensor_type(shape)}"
        )
        self.append_op(text, [sizes[dim] for dim in kept_dims], shape)

    def append_insert_slice(self):
        rng, sizes, mixed_sizes = self.rng, list(self.sizes), self.create_mixed_sizes(self.sizes, self.shape)
        if len(sizes) < 4 and rng.random() < 0.3:
            index = rng.randint(0, len(sizes))
            sizes.insert(index, 1)
            mixed_sizes.insert(index, 1)
        margin = rng.choice([0, 1])
        offsets, strides = [[rng.randint(minimum, minimum + margin) for _ in sizes] for minimum in (0, 1)]
        dest_sizes = [
            offset + (slice_size - 1) * stride + 1 + rng.randint(0, margin)
            for offset, slice_size, stride in zip(offsets, sizes, strides)
        ]
        shape = self.draw_type_shape(dest_sizes)
        dest = self.create_tensor(dest_sizes, shape)
        slice_text = " ".join(
            map(
                format_list, (self.draw_mixed_indices(offsets), mixed_sizes, self.draw_mixed_indices(strides))
            )
        )
        text = (
            f"tensor.insert_slice {self.value} into {dest}{slice_text} : {self.value_type}"
            f" into {format_tensor_type(shape)}"
        )
        self.append_op(text, dest_sizes, shape)

    def append_pad(self):
        low_padding, high_padding = [[self.rng.choice([0, 0, 1, 2]) for _ in self.sizes] for _ in range(2)]
        amounts = self.draw_mixed_indices(low_padding), self.draw_mixed_indices(high_padding)
        sizes = list(map(sum, zip(self.sizes, low_padding, high_padding)))
        static_terms = zip(self.shape, *map(get_static_sizes, amounts))
        shape = [
            type_size if None in terms else size
            for size, type_size, terms in zip(sizes, self.draw_type_shape(sizes), static_terms)
        ]
        arguments = ", ".join(f"%i{dim}: index" for dim in range(len(sizes)))
        body = f"{{ ^bb0({arguments}): tensor.yield {self.rng.choice(self.scalars)} : i32 }}"
        text = f"tensor.pad {self.value} low{format_list(amounts[0])} high{format_list(amounts[1])} {body}"
        self.append_op(f"{text} : {self.value_type} to {format_tensor_type(shape)}", sizes, shape)

    def append_collapse_shape(self):
        reassociation = self.draw_reassociation(len(self.sizes))
        sizes = [math.prod(self.sizes[dim] for dim in dim_group) for dim_group in reassociation]
        shape = [
            None if None in [self.shape[source_dim] for source_dim in dim_group] else collapsed_size
            for collapsed_size, dim_group in zip(sizes, reassociation)
        ]
        self.append_op(
            (
                f"tensor.collapse_shape {self.value} {reassociation} : {self.value_type}"
                f" into {format_tensor_type(shape)}"
            ),
            sizes,
            shape,
        )

    def append_expand_shape(self):
        reassociation, sizes, shape = [], [], []
        for size, static_size in zip(self.sizes, self.shape):
            factor = self.rng.choice([divisor for divisor in range(1, size + 1) if size % divisor == 0])
            factors = [factor, size // factor] if len(sizes) < 3 and self.rng.random() < 0.6 else [size]
            type_sizes = factors if static_size else self.draw_type_shape(factors)
            if static_size is None:
                type_sizes[self.rng.randrange(len(type_sizes))] = None
            reassociation.append(list(range(len(sizes), len(sizes) + len(factors))))
            sizes, shape = sizes + factors, shape + type_sizes
        text = (
            f"tensor.expand_shape {self.value} {reassociation} output_shape"
            f" {format_list(self.create_mixed_sizes(sizes, shape))}"
        )
        self.append_op(f"{text} : {self.value_type} into {format_tensor_type(shape)}", sizes, shape)

    def append_concat(self):
        if self.sizes:
            dim, other = self.rng.randrange(len(self.sizes)), self.draw_type_shape(self.sizes)
            sizes = [size * (1 + (index == dim)) for index, size in enumerate(self.sizes)]
            shape = self.draw_type_shape(sizes)
            text = f"tensor.concat dim({dim}) {self.value}, {self.create_tensor(self.sizes, other)}"
            self.append_op(
                f"{text} : ({self.value_type}, {format_tensor_type(other)}) -> {format_tensor_type(shape)}",
                sizes,
                shape,
            )

    def append_linalg_op(self, name, clause, sizes, shape):
        init = self.create_tensor(sizes, shape)
        text = (
            f"linalg.{name} ins({self.value} : {self.value_type}) outs({init}"
            f" : {format_tensor_type(shape)}) {clause}"
        )
        self.append_op(text, sizes, shape)

    def append_transpose(self):
        permutation = self.rng.sample(range(len(self.sizes)), len(self.sizes))
        sizes, shape = [[dim_sizes[dim] for dim in permutation] for dim_sizes in (self.sizes, self.shape)]
        self.append_linalg_op("transpose", f"permutation = {permutation}", sizes, shape)

    def append_broadcast(self):
        if len(self.sizes) < 4:
            index = self.rng.randint(0, len(self.sizes))
            sizes, shape = [
                [*dim_sizes[:index], 2, *dim_sizes[index:]] for dim_sizes in (self.sizes, self.shape)
            ]
            self.append_linalg_op("broadcast", f"dimensions = [{index}]", sizes, shape)

    def build_function(self):
        """Return the function text. Its results are the last tensor and each of its dimension sizes."""
        dims = [self.emit(f"arith.constant {dim} : index") for dim in range(len(self.sizes))]
        values = [
            self.value,
            *[self.emit(f"tensor.dim {self.value}, {dim} : {self.value_type}") for dim in dims],
        ]
        result_types = ", ".join([self.value_type, *["index"] * len(dims)])
        body = "\n  ".join([*self.lines, f"return {', '.join(values)} : {result_types}"])
        return f"func.func @main({', '.join(self.parameters)}) -> ({result_types}) {{\n  {body}\n}}\n"


OP_BUILDERS = [
    ChainBuilder.append_extract_slice,
    ChainBuilder.append_insert_slice,
    ChainBuilder.append_pad,
    ChainBuilder.append_collapse_shape,
    ChainBuilder.append_expand_shape,
    ChainBuilder.append_concat,
    ChainBuilder.append_transpose,
    ChainBuilder.append_broadcast,
]


def generate_chain(rng):
    chain_builder = ChainBuilder(rng)
    # Patterns match specific op pairs, which are more frequent when few op kinds are sampled.
    op_builders = [*rng.sample(OP_BUILDERS, 2) * 2, ChainBuilder.append_cast]
    for _ in range(rng.randint(2, 5)):
        rng.choice(op_builders)(chain_builder)
    return chain_builder.build_function(), chain_builder.arguments


def merge_slices(module):
    apply_patterns(module, MERGE_CONSECUTIVE_SLICES, Rewriter())


CLEANUPS = ["canonicalize{test-convergence}", "resolve-shaped-type-result-dims", merge_slices]


@pytest.mark.parametrize("cleanup", CLEANUPS)
@settings(max_examples=settings().max_examples * 5)
@given(rng=st.randoms(use_true_random=True))
def test_chains_preserve_values(cleanup, rng):
    text, arguments = generate_chain(rng)
    assert_preserves_values(text, cleanup, inputs=arguments)
