"""Sharding annotations for the arguments and results of functions that have none, such as exported models."""

from collections.abc import Iterable, Sequence
from functools import partial
from operator import is_not
from typing import NamedTuple

from pyopt.dialects import func, shard
from pyopt.ir import Op, TensorType, TransformError, Value
from pyopt.ir.symbols import get_symbol_visibility, get_symbols_by_name
from pyopt.rewrite import Rewriter
from pyopt.transforms.shard.layouts import create_annotation

GRID_NAME = "devices"


class Split(NamedTuple):
    """Dimension `dimension` of argument or result number `value_index` is split along `grid_axis`."""

    value_index: int
    dimension: int
    grid_axis: int = 0


def annotate_signatures(
    module: Op,
    rewriter: Rewriter,
    grid_shape: Sequence[int],
    argument_splits: Sequence[Split],
    result_splits: Sequence[Split],
) -> None:
    """Add a grid of `grid_shape` to `module`, and annotate each public function with the given splits.

    func.func @f(%x: tensor<8x4xf32>) { use(%x) }
    ->
    shard.grid @devices(shape = 2)
    func.func @f(%x: tensor<8x4xf32>) {
      %sharding = shard.sharding @devices split_axes = [[0]]
      %annotated = shard.shard %x to %sharding
      use(%annotated)
    }
    """
    symbols = get_symbols_by_name(module)
    if GRID_NAME in symbols:
        raise TransformError(f"expected no symbol @{GRID_NAME} in the module", symbols[GRID_NAME].location)
    functions = [
        op
        for op in symbols.values()
        if isinstance(op, func.FuncOp) and op.body.blocks and get_symbol_visibility(op) == "public"
    ]
    if not functions:
        raise TransformError("expected a public function to annotate, but got none", module.location)
    argument_plans, result_plans = [], []
    for function in functions:
        arguments = function.body.entry.arguments
        shardings = _get_shardings(function, arguments, "argument", argument_splits, len(grid_shape))
        argument_plans.append((function.body.entry, shardings))
        for op in function.get_child_ops():
            if isinstance(op, func.ReturnOp):
                shardings = _get_shardings(function, op.operands, "result", result_splits, len(grid_shape))
                result_plans.append((op, shardings))

    grid = shard.GridOp(sym_name=GRID_NAME, shape=tuple(grid_shape), location=module.location)
    rewriter.at_start(module.regions[0].entry).insert(grid)
    for entry_block, shardings in argument_plans:
        for index, sharding in shardings.items():
            argument = entry_block.arguments[index]
            annotation = create_annotation(
                rewriter.at_start(entry_block), argument, sharding, for_users=False
            )
            rewriter.replace_uses(argument, annotation.result, partial(is_not, annotation))
    for op, shardings in result_plans:
        operands = list(op.operands)
        for index, sharding in shardings.items():
            operands[index] = create_annotation(
                rewriter.before(op), operands[index], sharding, for_users=True
            ).result
        rewriter.set_operands(op, operands)


def _get_shardings(
    function: func.FuncOp, values: Sequence[Value], noun: str, splits: Iterable[Split], grid_rank: int
) -> dict[int, shard.Sharding]:
    """Return the sharding that `splits` give to each index of `values`, the `noun`s of `function`."""
    axes_by_index: dict[int, list[list[int]]] = {}
    for index, dimension, grid_axis in splits:
        if index >= len(values):
            message = f"expected {noun} indices below {len(values)}, but got {index}"
        elif not isinstance(value_type := values[index].type, TensorType) or dimension >= value_type.rank:
            message = (
                f"expected {noun} #{index} to be a tensor of rank above {dimension}, but got {value_type}"
            )
        elif grid_axis >= grid_rank:
            message = f"expected a grid axis below {grid_rank}, but got {grid_axis}"
        elif any(grid_axis in axes for axes in axes_by_index.get(index, ())):
            message = f"expected one split of {noun} #{index} along grid axis {grid_axis}, but got two"
        else:
            axes_by_index.setdefault(index, [[] for _ in value_type.shape])[dimension].append(grid_axis)
            continue
        raise TransformError(f"cannot annotate @{function.sym_name}: {message}", function.location)
    return {
        index: shard.Sharding.from_axes(GRID_NAME, tuple(map(tuple, split_axes)))
        for index, split_axes in axes_by_index.items()
    }
