"""The steps that `fuzz.chains` draws: transform ops, pattern sets and passes, with random options.

Pattern sets and passes come from the registries. Each other transform op has an entry in `fuzz.chain_ops`.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from fuzz.chain_ops import BOOLEANS, IREE, choose_from, iter_iree_steps, iter_transform_steps
from support.values import ANY

from pyopt.dialects import linalg
from pyopt.ir import registry
from pyopt.passes.registry import get_registered_passes

PATTERN_PREFIX = "transform.apply_patterns."
PASS_MODULES = [
    "affine",
    "bufferization",
    "dataflow",
    "linalg",
    "memref",
    "scf",
    "tensor",
    "transforms",
    "vector",
]
EXCLUDED_PASSES = {
    # Each chain runs these at a fixed position.
    "one-shot-bufferize",
    "buffer-deallocation-pipeline",
    "ownership-based-buffer-deallocation",
    # These make `@f` private, or do not change computations.
    "symbol-privatize",
    "strip-debuginfo",
    "composite-fixed-point-pass",
}
PASS_OPTIONS = {
    "affine-loop-fusion": {"maximal": BOOLEANS, "mode": ["greedy", "producer", "sibling"]},
    "affine-loop-normalize": {"promote-single-iter": BOOLEANS},
    "affine-loop-tile": {"tile-size": [2, 3, 4], "separate": BOOLEANS},
    "affine-loop-unroll": {"unroll-factor": [-1, 2, 3], "cleanup-unroll": BOOLEANS},
    "affine-loop-unroll-jam": {"unroll-jam-factor": [2, 3]},
    "affine-parallelize": {"parallel-reductions": BOOLEANS, "max-nested": [1, 2, 9]},
    "arith-int-range-narrowing": {"int-bitwidths-supported": ["8,16,32", "16", "32"]},
    "canonicalize": {"top-down": BOOLEANS},
    "convert-vector-to-scf": {"full-unroll": BOOLEANS, "lower-tensors": BOOLEANS},
    "linalg-block-pack-matmul": {"block-factors": ["2,2,2", "3,2,4"], "lhs-transpose-inner-blocks": BOOLEANS},
    "linalg-fold-unit-extent-dims": {"use-rank-reducing-slices": BOOLEANS},
    "linalg-morph-ops": {"named-to-category": ["true"], "category-to-generic": BOOLEANS},
    "lower-vector-multi-reduction": {"lowering-strategy": ["inner-parallel", "inner-reduction"]},
    "scf-for-loop-peeling": {"peel-front": BOOLEANS, "skip-partial": BOOLEANS},
    "scf-parallel-loop-tiling": {
        "parallel-loop-tile-sizes": ["2", "2,3", "3,1,2"],
        "no-min-max-bounds": BOOLEANS,
    },
}
PATTERN_OPTIONS = {
    "memref.alloc_to_alloca": ["", "size_limit(64)"],
    "tensor.rewrite_as_constant": ["", "aggressive"],
    "vector.lower_contraction": [
        f"lowering_strategy = {s}" for s in ("dot", "outerproduct", "parallelarith")
    ],
    "vector.lower_multi_reduction": ["", "lowering_strategy = innerreduction"],
    "vector.lower_transfer": ["", "max_transfer_rank = 2"],
    "vector.lower_transpose": ["", "lowering_strategy = shuffle_1d", "lowering_strategy = shuffle_16x16"],
    "vector.split_transfer_full_partial": ["", 'split_transfer_strategy = "vector-transfer"'],
    "vector.transfer_to_scf": ["", "full_unroll = true", "max_transfer_rank = 2"],
}
REQUIRED_OPS = {
    "convert-linalg": "memref.",
    "vector-to-scf": "vector.",
    "transfer_to_scf": "vector.",
    "alloc_to_alloca": "memref.dealloc",
    "affine-loop": "affine.for",
    "affine-par": "affine.for",
    "affine-scalrep": "affine.for",
    "affine-raise": "affine.for",
    "symbol-dce": "func.call",
    "duplicate-function": "func.call",
    "inline-scalar": "linalg.generic",
    "inline": "func.call",
    "drop-equivalent": "func.call",
    "mem2reg": "memref.alloca",
    "sroa": "memref.alloca",
    "realloc": "memref.realloc",
    "memref-expand": "memref.reshape",
    "expand_ops": "memref.reshape",
    "eliminate-empty": "tensor.insert_slice",
    "resolve_ranked": "tensor.",
    "reify": "tensor.pad",
    "vector-mask": "vector.mask",
    "masked_transfers": "vector.mask",
    "lower_contraction": "vector.contract",
    "lower_outerproduct": "vector.outerproduct",
    "multi_reduction": "vector.multi_reduction",
    "block-pack": "linalg.matmul",
    "depthwise": "linalg.depthwise",
    "scf-forall": "scf.forall",
    "scf-parallel": "scf.parallel",
    "scf": "scf.for",
    "loop-invariant": "scf.for",
    "buffer": "memref.",
    "pack": "linalg.unpack",
    "data_layout": "linalg.unpack",
    "pad": "tensor.pad",
    "concat": "tensor.concat",
    "vector": "vector.",
    "affine": "affine.",
    "memref": "memref.",
    "tensor": "tensor.",
    "linalg": "linalg.",
}
"""A pass or pattern set whose name contains a key needs an op with that prefix. The first key decides."""


class Step(NamedTuple):
    """`draw(rng, op)` returns transform ops on the handle `%op`, or a pass pipeline if `is_pass`.

    It returns `None` if it does not apply to `op`. `target` has the name prefixes of the candidate ops.
    """

    name: str
    target: tuple[str, ...]
    draw: Callable
    weight: int = 1
    is_pass: bool = False


def get_required_ops(name):
    return (next((prefix for key, prefix in REQUIRED_OPS.items() if key in name), "func.func"),)


def make_pattern_step(name):
    short_name = name.removeprefix(PATTERN_PREFIX)
    step_texts = [
        f"transform.apply_patterns to %root {{ {name} {options} }} : {ANY}"
        for options in PATTERN_OPTIONS.get(short_name, [""])
    ]
    return Step(name, get_required_ops(short_name), choose_from(*step_texts))


def has_static_layout_in_signature(op):
    root = [op, *op.iter_ancestors()][-1]
    return re.search(r"func @f\(.*strided<[^?>]*>", str(root)) is not None


def make_pass_step(name):
    def draw_pipeline(rng, op):
        if name == "normalize-memrefs" and has_static_layout_in_signature(op):
            return None  # The pass would change the shapes of the entry function's arguments and results.
        options = [f"{key}={rng.choice(values)}" for key, values in PASS_OPTIONS.get(name, {}).items()]
        return f"{name}{{{' '.join(options)}}}"

    return Step(
        name, get_required_ops(name), draw_pipeline, 12 if name == "canonicalize" else 1, is_pass=True
    )


def scale_weight(step):
    """Return `step` with a weight that is higher the fewer modules have its target."""
    common_targets = {"func.func": 1, "memref.": 1, "tensor.": 2, "linalg.": 2, "vector.": 3, "structured": 3}
    common_targets["arith.constant"] = 1
    return step._replace(weight=step.weight * common_targets.get(step.target[0], 12))


def list_pass_names():
    module_names = {f"pyopt.passes.{module}" for module in PASS_MODULES}
    names = [
        name
        for name, registered_pass in get_registered_passes().items()
        if registered_pass.function.__module__ in module_names
    ]
    return sorted({*names, "convert-vector-to-scf", "lower-affine"} - EXCLUDED_PASSES)


@cache
def list_steps():
    """Return each `Step` that a chain can draw."""
    op_names = sorted({op.name for op in registry.load_all_ops() if op.until is None})
    steps = [make_pattern_step(name) for name in op_names if name.startswith(PATTERN_PREFIX)]
    for prefix, step_specs in [("transform", iter_transform_steps()), (IREE, iter_iree_steps())]:
        steps += [
            Step(f"{prefix}.{name}", tuple(target.split()), *remaining_fields)
            for name, target, *remaining_fields in step_specs
        ]
    return [scale_weight(step) for step in [*steps, *map(make_pass_step, list_pass_names())]]


def list_target_keys(op):
    """Return the strings of `op` that `Step.target` is matched against."""
    return [op.name, "structured"] if isinstance(op, linalg.StructuredOp) else [op.name]


@cache
def is_target(key, target):
    """Return whether `key` starts with a prefix in `target`. An `scf` or `memref` op name matches exactly."""
    return any(
        key == prefix if prefix.startswith(("scf.", "memref.a")) else key.startswith(prefix)
        for prefix in target
    )
