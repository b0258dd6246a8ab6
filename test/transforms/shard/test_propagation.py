"""Whole-function propagation: its cost against an exhaustive search, loops, calls and the explanation."""

import itertools
import re
from functools import cache
from random import Random

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.modules import format_tensor_type
from support.sharding import enumerate_splits, format_mesh, format_sharding
from support.values import assert_preserves_values

import pyopt
from pyopt.dialects.shard import Sharding
from pyopt.ir.diagnostics import handle_diagnostics
from pyopt.transforms.shard import elimination
from pyopt.transforms.shard.planning import plan_resharding


def get_remarks(text, propagation_pass="sharding-propagation"):
    remarks = []
    with handle_diagnostics(remarks.append):
        pyopt.run_pipeline(pyopt.parse(text), f"{propagation_pass},shard-partition{{explain}}")
    return [remark.message for remark in remarks]


def count_moved_elements(text, propagation_pass="sharding-propagation"):
    return int(re.search(r"[\d,]+", get_remarks(text, propagation_pass)[-1])[0].replace(",", ""))


class RandomGraph:
    """A function of matmuls, additions and transposes, with annotations on its arguments and its result."""

    def __init__(self, seed, grid, op_count):
        self.random, self.grid = Random(seed), grid
        self.shapes, self.argument_splits, self.ops, self.lines = [], {}, [], []
        result = self.add_argument((self.choose_size(), self.choose_size()))
        for _ in range(op_count):
            result = self.add_op(self.random.choice([result, result, self.random.randrange(result + 1)]))
        self.result, self.result_split = result, self.random.choice(enumerate_splits(2, len(grid)))

    def choose_size(self):
        return self.random.choice([4, 8, 32])

    def format_type(self, value):
        return format_tensor_type(self.shapes[value])

    def add_argument(self, shape):
        value = len(self.shapes)
        self.shapes.append(shape)
        self.argument_splits[value] = split_axes = self.random.choice(enumerate_splits(2, len(self.grid)))
        self.lines.append(
            f"%v{value} = mesh.shard %x{value} to {format_sharding(split_axes)} : {self.format_type(value)}"
        )
        return value

    def choose_operand(self, shape):
        candidates = [value for value, other_shape in enumerate(self.shapes) if other_shape == shape]
        is_reused = candidates and self.random.random() < 0.7
        return self.random.choice(candidates) if is_reused else self.add_argument(shape)

    def add_op(self, lhs):
        """Add an op on `lhs`. Its record has the loops of each operand; the result has loops 0 and 1."""
        (row_count, column_count), kind = (
            self.shapes[lhs],
            self.random.choice(["matmul", "matmul", "add", "transpose"]),
        )
        if kind == "matmul":
            shape = row_count, self.choose_size()
            operands = [(lhs, (0, 2)), (self.choose_operand((column_count, shape[1])), (2, 1))]
        elif kind == "add":
            shape, operands = (
                (row_count, column_count),
                [(lhs, (0, 1)), (self.choose_operand((row_count, column_count)), (0, 1))],
            )
        else:
            shape, operands = (column_count, row_count), [(lhs, (1, 0))]
        value, result_type = len(self.shapes), format_tensor_type(shape)
        self.shapes.append(shape)
        self.ops.append((value, operands, 3 if kind == "matmul" else 2))
        names = ", ".join(f"%v{operand}" for operand, _ in operands)
        types = ", ".join(self.format_type(operand) for operand, _ in operands)
        suffix = "permutation = [1, 0]" if kind == "transpose" else f"-> {result_type}"
        self.lines += [
            f"%init{value} = arith.constant dense<1> : {result_type}",
            f"%v{value} = linalg.{kind} ins({names} : {types}) outs(%init{value} : {result_type}) {suffix}",
        ]
        return value

    def format_function(self):
        arguments = ", ".join(f"%x{value}: {self.format_type(value)}" for value in self.argument_splits)
        result_type, body = self.format_type(self.result), "\n".join(self.lines)
        return f"""{format_mesh(self.grid)}func.func @f({arguments}) -> {result_type} {{
          {body}
          %r = mesh.shard %v{self.result} to {format_sharding(self.result_split)} : {result_type}
          return %r : {result_type}
        }}"""

    def search_exhaustively(self):
        """Return the least cost over all splits of the loops of all ops."""
        splits, costs = enumerate_splits(2, len(self.grid)), []
        for split_assignment in itertools.product(
            *[enumerate_splits(op[2], len(self.grid)) for op in self.ops]
        ):
            source_shardings = {value: (split_axes, ()) for value, split_axes in self.argument_splits.items()}
            target_splits = [set() for _ in self.shapes]
            target_splits[self.result].add(self.result_split)
            for (value, operands, _), axes in zip(self.ops, split_assignment):
                source_shardings[value] = axes[:2], sum(axes[2:], ())
                for operand, loops in operands:
                    target_splits[operand].add((axes[loops[0]], axes[loops[1]]))
            costs.append(
                sum(
                    get_value_cost(
                        self.grid,
                        shape,
                        source_shardings[value],
                        frozenset(target_splits[value]),
                        tuple(splits),
                    )
                    for value, shape in enumerate(self.shapes)
                )
            )
        return min(costs)


@cache
def get_value_cost(grid, shape, source, targets, intermediate_splits):
    """Return the cost of resharding from `source` to all `targets`, through the best intermediate split."""

    def get_cost(source, split_axes):
        sharding_pair = Sharding.from_axes("m", *source), Sharding.from_axes("m", split_axes)
        return plan_resharding(grid, shape, *sharding_pair).cost * shape[0] * shape[1]

    return min(
        get_cost(source, split_axes)
        + sum(get_cost((split_axes, ()), target) for target in targets if (target, ()) != source)
        for split_axes in intermediate_splits
    )


@pytest.mark.parametrize(("grid", "op_count"), [((4,), 5), ((2, 2), 3)])
@given(seed=st.integers(0, 2**32))
@example(seed=86)
def test_plan_is_within_ten_percent_of_exhaustive_search(grid, op_count, seed):
    graph = RandomGraph(seed, grid, op_count)
    assert count_moved_elements(graph.format_function()) <= 1.1 * graph.search_exhaustively()


@settings(max_examples=settings().max_examples // 3)
@given(seed=st.integers(0, 2**32))
def test_propagation_preserves_values(seed):
    text = RandomGraph(seed, (2, 2), 6).format_function()
    assert_preserves_values(text, "sharding-propagation,shard-partition")


def test_split_buckets_produce_valid_plan(monkeypatch):
    monkeypatch.setattr(elimination, "MAX_TABLE_SIZE", 200)
    text = RandomGraph(1, (2, 2), 12).format_function()
    assert_preserves_values(text, "sharding-propagation,shard-partition")
    assert count_moved_elements(text) <= count_moved_elements(
        text, "sharding-propagation{traversal=backward-forward}"
    )


LAYER = """%zero = arith.constant 0 : i32
  %hidden_empty = tensor.empty() : tensor<4x64xi32>
  %hidden_init = linalg.fill ins(%zero : i32) outs(%hidden_empty : tensor<4x64xi32>) -> tensor<4x64xi32>
  %up_empty = tensor.empty() : tensor<16x64xi32>
  %up = linalg.transpose ins(%w1 : tensor<64x16xi32>) outs(%up_empty : tensor<16x64xi32>) permutation = [1, 0]
  %hidden = linalg.matmul ins(%in, %up : TOKENS, tensor<16x64xi32>) outs(%hidden_init : tensor<4x64xi32>)
    -> tensor<4x64xi32>
  %init = arith.constant dense<0> : TOKENS
  %out = linalg.matmul ins(%hidden, %w2 : tensor<4x64xi32>, tensor<64x16xi32>) outs(%init : TOKENS)
    -> TOKENS"""
BODIES = {
    "inline": LAYER.replace("%in,", "%x,").replace("%out", "%y"),
    "call": "%y = func.call @layer(%x, %w1, %w2) : (TOKENS, tensor<64x16xi32>, tensor<64x16xi32>) -> TOKENS",
    "loop": f"""%c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %y = scf.for %i = %c0 to %c3 step %c1 iter_args(%in = %x) -> TOKENS {{
        {LAYER}
        scf.yield %out : TOKENS
      }}""",
}


@pytest.mark.parametrize(
    ("body", "cost"),
    [("inline", "32 elements"), ("call", "32 elements"), ("loop", "96 elements in 3 executions")],
)
def test_tensor_parallel_layer_needs_one_all_reduce(body, cost):
    text = f"""mesh.mesh @m(shape = 2x2)
    func.func @main(%a: TOKENS, %b: tensor<64x16xi32>, %c: tensor<64x16xi32>) -> TOKENS {{
      %x = mesh.shard %a to <@m, [[0]]> : TOKENS
      %w1 = mesh.shard %b to <@m, [[1]]> : tensor<64x16xi32>
      %w2 = mesh.shard %c to <@m, [[1]]> : tensor<64x16xi32>
      {BODIES[body]}
      %r = mesh.shard %y to <@m, [[0]]> : TOKENS
      return %r : TOKENS
    }}
    func.func private @layer(%in: TOKENS, %w1: tensor<64x16xi32>, %w2: tensor<64x16xi32>) -> TOKENS {{
      {LAYER}
      return %out : TOKENS
    }}""".replace("TOKENS", "tensor<4x16xi32>")
    assert get_remarks(text) == [
        f"all_reduce over grid axes [1] moves {cost}: a reduction dimension of 'linalg.matmul' is split",
        f"each device receives {cost.partition(' in')[0]} in 1 collective",
    ]
    assert_preserves_values(text, "sharding-propagation,shard-partition")


def test_tosa_matmul_splits_contracted_dimension():
    text = """mesh.mesh @m(shape = 2)
    func.func @f(%a: tensor<1x2x32xi8>, %b: tensor<1x32x2xi8>, %zp: tensor<1xi8>) -> tensor<1x2x2xi32> {
      %x = mesh.shard %a to <@m, [[], [], [0]]> : tensor<1x2x32xi8>
      %y = mesh.shard %b to <@m, [[], [0]]> : tensor<1x32x2xi8>
      %p = tosa.matmul %x, %y, %zp, %zp
        : (tensor<1x2x32xi8>, tensor<1x32x2xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x2x2xi32>
      %r = mesh.shard %p to <@m, [[]]> : tensor<1x2x2xi32>
      return %r : tensor<1x2x2xi32>
    }"""
    assert count_moved_elements(text) == 4
    assert_preserves_values(text, "sharding-propagation,shard-partition")


def test_elementwise_op_keeps_halos():
    text = """shard.grid @g(shape = 2)
    func.func @f(%a: tensor<8xf32>) -> tensor<8xf32> {
      %s = shard.sharding @g split_axes = [[0]] halo_sizes = [2, 1] : !shard.sharding
      %x = shard.shard %a to %s : tensor<8xf32>
      %y = math.tanh %x : tensor<8xf32>
      %r = shard.shard %y to %s : tensor<8xf32>
      return %r : tensor<8xf32>
    }"""
    assert "update_halo" not in str(assert_preserves_values(text, "shard-partition"))
