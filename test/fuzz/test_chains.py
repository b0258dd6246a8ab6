from collections import Counter

import pytest
from fuzz import chains
from fuzz.chain_scenarios import SCENARIOS, get_short_name, read_kernels
from fuzz.chain_steps import EXCLUDED_PASSES, list_steps
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from pyopt.dialects.transform import TransformOp
from pyopt.ir import registry
from pyopt.ir.diagnostics import handle_diagnostics
from pyopt.passes.registry import get_registered_passes

MAX_SCENARIO_ATTEMPTS = 100
UNDRAWN_OPS = {
    # These only run other transform ops or passes.
    "transform.alternatives",
    "transform.apply_patterns",
    "transform.apply_registered_pass",
    # This only sets a discardable attribute.
    "transform.annotate",
    # These change the calling convention, so the results cannot be compared.
    "iree_linalg_transform.bufferize",
    "iree_linalg_transform.lower_to_llvm",
}


def list_editing_ops():
    """Return the names of the built-in transform ops of the latest release that may edit a payload."""
    return {
        op.name
        for op in registry.load_all_ops()
        if op.__module__.startswith("pyopt.") and op.until is None
        if issubclass(op, TransformOp) and op.edits_payload
    }


def test_each_editing_transform_op_is_drawn():
    drawn_names = {step.name for step in list_steps()} | {chains.BUFFERIZE_OP}
    assert sorted(list_editing_ops() - drawn_names - UNDRAWN_OPS) == []


def test_each_loop_pass_is_drawn():
    names = {name for name in get_registered_passes() if name.startswith(("affine-", "scf-", "loop-"))}
    assert names <= {step.name for step in list_steps()}
    assert get_registered_passes().keys() >= EXCLUDED_PASSES


def test_each_step_targets_registered_op():
    keys = {op.name for op in registry.load_all_ops()} | {"structured"}
    assert [step.name for step in chains.list_applicable_steps(frozenset(keys))] == [
        step.name for step in list_steps()
    ]


def test_each_scenario_is_used():
    keys = {key for step in list_steps() for key in (get_short_name(step.name), step.target[0])}
    assert sorted({*SCENARIOS, *read_kernels()} - keys) == []


@pytest.mark.parametrize("step", list_steps(), ids=lambda step: step.name)
@settings(max_examples=max(2, settings.default.max_examples // 8), phases=[Phase.generate])
@given(first_seed=st.integers(0, 2**32))
def test_step_fires_and_preserves_values(step, first_seed):
    with handle_diagnostics(lambda diagnostic: None):
        for seed in range(first_seed, first_seed + MAX_SCENARIO_ATTEMPTS):
            chain = chains.Chain(seed, Counter(), step)
            if chain.apply_scenario():
                chain.check_values(check_leaks=False)
                return
    pytest.fail(f"{step.name} changed none of {MAX_SCENARIO_ATTEMPTS} payloads; see fuzz/chain_scenarios.py")


@pytest.mark.parametrize("seed", range(1, 31))
def test_chain_preserves_values(seed):
    assert chains.find_failure(seed, Counter()) is None


def test_wrong_result_is_attributed_to_its_step(monkeypatch):
    text = """func.func @f(%a: i32) -> i32 {
      %r = arith.addi %a, %a : i32
      return %r : i32
    }"""
    monkeypatch.setattr(chains, "generate_payload", lambda rng: (text, [1]))
    monkeypatch.setattr(chains, "SCENARIO_PROBABILITY", 0)
    chain = chains.Chain(0, Counter())
    return_op = chain.module.walk()[-1]
    monkeypatch.setattr(
        chain,
        "run_step",
        lambda *_: chains.Rewriter().set_operand(return_op, 0, return_op.block.arguments[0]),
    )
    chain.apply_step("faulty-pass", "faulty-pass")
    with pytest.raises(chains.ChainFailure, match="faulty-pass changed the results\nexpected 2, but got 1"):
        chain.check_values()
