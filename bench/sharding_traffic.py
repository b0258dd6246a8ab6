"""Compares the elements that a device receives in pyopt's plan and in JAX's, for the same annotations.

pip install jax && python bench/sharding_traffic.py
"""

import math
import re
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
from sharding_models import BATCH, GRID, HEADS, MODELS, STRATEGIES, TOKENS, WIDTH, MlirBuilder

import pyopt
from pyopt.ir.diagnostics import handle_diagnostics

COLLECTIVE = re.compile(
    r"= (.*?) (all-reduce|all-gather|all-to-all|reduce-scatter|collective-permute)(?:-start)?\((.*)"
)


class JaxBuilder:
    """Applies JAX ops to `arguments`, which it takes in order."""

    contract, add = staticmethod(jnp.einsum), staticmethod(jnp.add)
    apply_tanh, apply_softmax = staticmethod(jnp.tanh), staticmethod(jax.nn.softmax)

    def __init__(self, arguments):
        self.arguments = iter(arguments)

    def add_argument(self, shape, split_axes):
        return next(self.arguments)

    def normalize(self, x):
        return x * jax.lax.rsqrt((x * x).sum(-1, keepdims=True))

    def split_heads(self, x):
        return x.reshape(*x.shape[:2], HEADS, -1)

    def merge_heads(self, x):
        return x.reshape(*x.shape[:2], -1)


def build_model(model, builder, batch_axes, *weight_axes):
    return model(builder, builder.add_argument((BATCH, TOKENS, WIDTH), (batch_axes,)), *weight_axes)


def get_group_size(attributes):
    """Return the device count of a group, from any of HLO's three `replica_groups` forms in `attributes`."""
    if match := re.search(r"replica_groups=\{\{([\d,]+)\}", attributes):
        return match[1].count(",") + 1
    if match := re.search(r"replica_groups=\[\d+,(\d+)\]", attributes):
        return int(match[1])
    sizes, axes = re.search(r"replica_groups=mesh\[(.*?)\].*?\{(.*?)\}", attributes).groups()
    sizes = dict(re.findall(r"'(\w+)'=(\d+)", sizes))
    return math.prod(
        int(size or sizes[axis]) for axis, size in re.findall(r"'(\w+)'(?::\(\d+\)(\d+))?", axes)
    )


def count_hlo_elements(text):
    """Return the elements that a device receives in the HLO `text`, by the formulas of docs/sharding.md."""
    element_count = 0
    for result_type, collective_kind, attributes in COLLECTIVE.findall(text):
        shapes = re.findall(r"\w\[([\d,]*)\]", result_type)
        size = sum(math.prod(map(int, re.findall(r"\d+", shape))) for shape in shapes)
        if collective_kind == "collective-permute":
            element_count += size
        else:
            group_size = get_group_size(attributes)
            element_count += (
                size
                * (group_size - 1)
                * {"all-reduce": 2, "reduce-scatter": group_size}.get(collective_kind, 1)
                // group_size
            )
    return element_count


def measure_jax(model, strategy, arguments):
    mesh = jax.sharding.Mesh(np.reshape(jax.devices(), GRID), ("axis0", "axis1"))

    def create_sharding(split_axes):
        names = [tuple(f"axis{axis}" for axis in axes) or None for axes in split_axes]
        return jax.NamedSharding(mesh, jax.P(*names))

    function = jax.jit(
        lambda *arrays: build_model(model, JaxBuilder(arrays), *strategy),
        in_shardings=[create_sharding(split_axes) for _, split_axes in arguments],
        out_shardings=create_sharding(strategy[:1]),
    )
    lowered_function = function.lower(
        *[jax.ShapeDtypeStruct(argument.shape, np.float32) for argument, _ in arguments]
    )
    return count_hlo_elements(lowered_function.compile().as_text())


def measure_pyopt(text, propagation_pass):
    module, remarks = pyopt.parse(text), []
    with handle_diagnostics(remarks.append):
        pyopt.run_pipeline(module, f"{propagation_pass},shard-partition{{explain}}")
    return int(re.search(r"[\d,]+", remarks[-1].message)[0].replace(",", ""))


def main():
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", math.prod(GRID))
    print(
        f"| Model | Parallelism | pyopt | Greedy | JAX {jax.__version__} | pyopt's CPU time |\n{'|---' * 6}|"
    )
    has_more_traffic = False
    for model_name, model in MODELS.items():
        for strategy_name, strategy in STRATEGIES.items():
            builder = MlirBuilder(GRID)
            text = builder.format_module(
                builder.annotate(build_model(model, builder, *strategy), strategy[:1])
            )
            start_time = time.process_time()
            element_count = measure_pyopt(text, "sharding-propagation")
            seconds = time.process_time() - start_time
            greedy_count = measure_pyopt(text, "sharding-propagation{traversal=backward-forward}")
            jax_count = measure_jax(model, strategy, builder.arguments)
            has_more_traffic |= element_count > jax_count
            count_cells = f"{element_count:,} | {greedy_count:,} | {jax_count:,}"
            print(f"| {model_name} | {strategy_name} | {count_cells} | {seconds:.1f} s |", flush=True)
    return has_more_traffic


if __name__ == "__main__":
    sys.exit(main())
