"""Applies random chains of transforms to random programs, and compares the results before and after.

A chain has steps on tensors, bufferization, steps on buffers, lowering to loops, steps on loops, and
deallocation. Some chains start with the scenario of one step, so that steps with rare preconditions fire too.
The executor checks values and leaks, and compiled code also checks one chain in nine.

cd test; python -m fuzz.chains FIRST_SEED COUNT  # prints a reproducer for each failure, then the counts
"""

import gc
import random
import signal
import sys
import traceback
from collections import Counter, defaultdict
from functools import cached_property, lru_cache

import numpy as np
from fuzz.chain_ops import format_op
from fuzz.chain_payloads import generate_payload
from fuzz.chain_scenarios import BUFFERIZE, draw_scenario, get_short_name
from fuzz.chain_steps import is_target, list_steps, list_target_keys
from support.values import ANY

import pyopt
from pyopt import execute
from pyopt.ir.diagnostics import handle_diagnostics
from pyopt.rewrite import Rewriter
from pyopt.schedule.entry import apply_transform_sequence, get_named_sequences

COMPILE_INTERVAL = 9
SCENARIO_PROBABILITY = 0.35
PROGRESS_INTERVAL = 250
MAX_OP_COUNT = 150
"""No step is drawn for a larger module, which bounds the time of a chain."""
CPU_TIMEOUT_SECONDS = 20
LOOP_LOWERINGS = [
    "convert-linalg-to-loops",
    "convert-linalg-to-affine-loops",
    "convert-linalg-to-parallel-loops",
]
EXPECTED_REJECTIONS = {
    # Padding can request a write into a tensor that is read later.
    "without bufferization": "cannot bufferize 'bufferization.materialize_in_destination' in place",
    # Promotion and some kernels free their own buffers.
    "without deallocation": "cannot deallocate buffers around '",
}
BUFFERIZE_OP = "transform.bufferization.one_shot_bufferize"
FOLDING_STEPS = {
    "transform.apply_dce",
    "remove-dead-values",
    "sccp",
    "test-constant-fold",
    "test-single-fold",
}
"""The steps that have nothing left to do on a folded module."""


class ChainFailure(Exception):
    """A fault in pyopt. The message is a summary, followed by the IR that reproduces it."""


class ExpectedRejection(Exception):
    """A required step has rejected the module. The argument is the key in `EXPECTED_REJECTIONS`."""


@lru_cache(maxsize=4096)
def parse_sequence(text):
    """Return a module with a sequence of the transform ops `text` on `%root`, `%op` and `%other`."""
    cast = f"%pdl = transform.cast %op : {ANY} to !pdl.operation\n" if "%pdl" in text else ""
    return pyopt.parse(f"""module attributes {{transform.with_named_sequence}} {{
      transform.named_sequence @step(%root: {ANY} {{transform.consumed}}, %op: {ANY} {{transform.consumed}},
                                     %other: {ANY} {{transform.consumed}}) {{
        {cast}{text}
        transform.yield
      }} }}""")


class Chain:
    """The chain of one seed. `counts` accumulates `(step name, outcome)` pairs.

    The payload is from the scenario of `scenario_step`. By default, the seed selects a scenario or none.
    """

    def __init__(self, seed, counts, scenario_step=None):
        self.rng, self.counts = random.Random(seed), counts
        self.is_compiled = seed % COMPILE_INTERVAL == 0
        if not scenario_step and self.rng.random() < SCENARIO_PROBABILITY:
            scenario_step = self.rng.choice(list_steps())
        self.scenario_step = scenario_step
        if scenario_step:
            text, self.inputs, self.setup_names = draw_scenario(self.rng, scenario_step)
        else:
            text, self.inputs = generate_payload(self.rng)
        self.module = pyopt.parse(text)
        self.text = str(self.module)
        self.error = None
        self.history = []
        """A `(description, text before, text after)` tuple for each step that changed the module."""
        self.original_text = text

    @cached_property
    def expected(self):
        return self.execute_module(pyopt.parse(self.original_text))

    def execute_module(self, module, check_leaks=False):
        return execute.run(module, "f", *map(np.copy, self.inputs), check_leaks=check_leaks)

    def apply_step(self, name, text, targets=None):
        """Apply `text`, a pipeline or with `targets` transform ops. Count and return the outcome."""
        description = text
        if targets and targets[0]:
            ops = self.module.walk_materialized()
            description += "".join(
                f"\non op #{ops.index(op)}, '{op.name}'" for target_ops in targets for op in target_ops
            )
        try:
            sequence = get_named_sequences(parse_sequence(text))[0] if targets else None
            error = self.run_step(text, sequence, targets)
            pyopt.verify(self.module)
            new_text = str(self.module)
        except Exception:
            raise ChainFailure(
                f"{name} crashed\n{traceback.format_exc(-4)}{description}\n{self.text}"
            ) from None
        if new_text == self.text:
            outcome = "rejected" if error else "unchanged"
        elif error and not is_partial_failure(text):
            raise ChainFailure(f"{name} failed, but modified the IR\n{error}\n{description}\n{self.text}")
        else:
            outcome = "changed"
            self.history.append((f"{name}\n{description}", self.text, new_text))
        self.text, self.error = new_text, error
        self.counts[name, outcome] += 1
        return outcome

    def run_step(self, text, sequence, targets):
        """Return the message of the error that rejects the step `text`, or `None`."""
        try:
            if sequence:
                apply_transform_sequence(sequence, self.module, Rewriter(), extra_arguments=targets)
            else:
                pyopt.run_pipeline(self.module, text, verify_each=False)
        except pyopt.PyoptError as error:
            return error.diagnostic.message
        return None

    def draw_and_apply_step(self, step, ops_by_key):
        """Apply `step` to one of its targets in `ops_by_key`. Return the outcome, or `None`."""
        ops = [op for key in ops_by_key if is_target(key, step.target) for op in ops_by_key[key]]
        if not ops or (drawn_step := step.draw(self.rng, op := self.rng.choice(ops))) is None:
            return None
        text, *extra_targets = drawn_step if isinstance(drawn_step, tuple) else [drawn_step]
        targets = None if step.is_pass else [[op] if "%op" in text or "%pdl" in text else [], extra_targets]
        return self.apply_step(step.name, text, targets)

    def retry_step(self, step):
        """Draw `step` a few times, until it changes the module. Return whether it has."""
        return any(
            self.draw_and_apply_step(step, group_by_target_key(self.module.walk_materialized())) == "changed"
            for _ in range(1 if step.is_pass else 3)
        )

    def apply_scenario(self):
        """Apply the steps of the scenario, and return whether `scenario_step` has fired.

        It fires if it changes a folded module. Otherwise, folds would count for every set of patterns.
        """
        for name in self.setup_names:
            if name == BUFFERIZE:
                self.bufferize()
            else:
                self.retry_step(next(step for step in list_steps() if get_short_name(step.name) == name))
        if self.scenario_step.name not in FOLDING_STEPS:
            self.apply_step("folding", f"transform.apply_patterns to %root {{}} : {ANY}", [[], []])
        has_fired = self.retry_step(self.scenario_step)
        self.counts[self.scenario_step.name, "fired in its scenario"] += has_fired
        return has_fired

    def apply_random_steps(self, change_count):
        """Draw steps until `change_count` of them have changed the module, or 4 times as many have not."""
        attempt_count, steps = 4 * change_count, None
        while change_count and attempt_count:
            if steps is None:
                if len(ops := self.module.walk_materialized()) > MAX_OP_COUNT:
                    return
                ops_by_key = group_by_target_key(ops)
                steps = list_applicable_steps(frozenset(ops_by_key))
            [step] = self.rng.choices(steps, [step.weight for step in steps])
            if (outcome := self.draw_and_apply_step(step, ops_by_key)) is None:
                continue
            if outcome == "changed":
                change_count -= 1
            else:
                attempt_count -= 1
            steps = None

    def apply_required_step(self, name, text=None, targets=None):
        self.apply_step(name, text or name, targets)
        for key, message in EXPECTED_REJECTIONS.items():
            if self.error and message in self.error:
                raise ExpectedRejection(key)
        if self.error:
            raise ChainFailure(f"{name} failed\n{self.error}\n{text}\n{self.text}")

    def bufferize(self):
        self.apply_required_step("convert-elementwise-to-linalg")
        rng = self.rng
        layout, layout_option = rng.choice([("IdentityLayoutMap", "identity"), ("InferLayoutMap", "infer")])
        if rng.random() < 0.3:
            copy_op_name = rng.choice(["memref.copy", "linalg.copy"])
            options = "bufferize_function_boundaries = true, allow_return_allocs_from_loops = true"
            options += f', memcpy_op = "{copy_op_name}"'
            text = format_op(f"bufferization.one_shot_bufferize layout{{{layout}}} %root {{{options}}}")
            self.apply_required_step(BUFFERIZE_OP, text, [[], []])
        else:
            options = "bufferize-function-boundaries allow-return-allocs-from-loops"
            options += f" function-boundary-type-conversion={layout_option}-layout-map"
            self.apply_required_step("one-shot-bufferize", f"one-shot-bufferize{{{options}}}")

    def find_difference(self, run):
        """Return how the results of the callable `run` differ from the expected ones, or `None`."""
        try:
            results = run()
        except pyopt.PyoptError as error:
            return error.diagnostic.message
        if len(results) != len(self.expected):
            return f"expected {len(self.expected)} results, but got {len(results)}"
        for expected, actual in zip(self.expected, results):
            # Transforms may reassociate float reductions.
            tolerance = 1e-4 * np.abs(expected).max(initial=1) if expected.dtype.kind == "f" else 0
            if expected.shape != actual.shape or not np.allclose(actual, expected, 0, tolerance):
                return f"expected {expected.tolist()}, but got {actual.tolist()}"
        return None

    def check_values(self, check_leaks=True):
        """Raise `ChainFailure` for the first step after which the executor's results differ."""
        if not (difference := self.find_difference(lambda: self.execute_module(self.module, check_leaks))):
            return
        for description, before, after in self.history:
            if first := self.find_difference(lambda text=after: self.execute_module(pyopt.parse(text))):
                name, _, step_text = description.partition("\n")
                raise ChainFailure(
                    f"{name} changed the results\n{first}\n{step_text}\n{before}\nbecame\n{after}"
                )
        raise ChainFailure(f"the final IR fails\n{difference}\n{self.history[-1][1]}\nbecame\n{self.text}")

    def check_compiled_values(self):
        """Compile the module after a random step, so that the backend sees tensors, buffers and loops."""
        # GPU kernels do not compile for the host.
        module_texts = [text_after for _, _, text_after in self.history if "gpu.launch" not in text_after]
        text = self.rng.choice([module_texts[-1], self.rng.choice(module_texts)])

        def run_compiled():
            return pyopt.compile_function(pyopt.parse(text), "f", thread_count=2)(*map(np.copy, self.inputs))

        if difference := self.find_difference(run_compiled):
            raise ChainFailure(f"the compiled code differs\n{difference}\n{text}")
        self.counts["chains", "compiled"] += 1

    def apply_steps(self):
        rng = self.rng
        if self.scenario_step:
            self.apply_scenario()
        self.apply_random_steps(rng.randint(1, 3 if self.scenario_step else 6))
        self.bufferize()
        self.apply_random_steps(rng.randint(0, 3))
        self.apply_required_step(rng.choice(LOOP_LOWERINGS))
        self.apply_random_steps(rng.randint(0, 3))
        self.apply_required_step("buffer-deallocation-pipeline")
        self.apply_random_steps(rng.choice([0, 0, 0, 1]))

    def run(self):
        try:
            self.apply_steps()
        except ExpectedRejection as rejection:
            self.check_values(check_leaks=False)
            self.counts["chains", f"executed {rejection}"] += 1
        else:
            self.check_values()
            self.counts["chains", "executed"] += 1
        if self.is_compiled:
            self.check_compiled_values()


def group_by_target_key(ops):
    ops_by_key = defaultdict(list)
    for op in ops:
        for key in list_target_keys(op):
            ops_by_key[key].append(op)
    return ops_by_key


def is_partial_failure(text):
    """Return whether the step `text` has several ops or passes, of which only the last has to fail."""
    return any(
        substring in text
        for substring in ("_sizes %op {dimension", "transform.gpu.", "deallocation-pipeline")
    )


@lru_cache(maxsize=4096)
def list_applicable_steps(keys):
    return [step for step in list_steps() if any(is_target(key, step.target) for key in keys)]


def _raise_timeout(*_):
    raise TimeoutError(f"the chain exceeded {CPU_TIMEOUT_SECONDS} seconds of CPU time")


def find_failure(seed, counts):
    """Run the chain of `seed`, and add its outcomes to the counter `counts`. Return its failure or `None`."""
    signal.signal(signal.SIGVTALRM, _raise_timeout)
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_TIMEOUT_SECONDS)
    try:
        with handle_diagnostics(lambda diagnostic: None):
            Chain(seed, counts).run()
    except Exception as error:
        counts["chains", "failed"] += 1
        return str(error) if isinstance(error, ChainFailure) else f"{error!r}\n{traceback.format_exc(-5)}"
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return None


def format_counts(counts):
    """Return a line with the outcome `counts` of each step, and one for the chains."""
    names = {step.name for step in list_steps()} | {name for name, _ in counts}
    outcomes = sorted({outcome for _, outcome in counts})
    return "\n".join(
        f"{name}: " + ", ".join(f"{counts[name, key]} {key}" for key in outcomes if counts[name, key])
        for name in sorted(names, key=lambda name: (name == "chains", name))
    )


def run_chains(first_seed, seed_count):
    """Print each failure, the progress, and the counts, also after an interrupt. Return the counts."""
    counts = Counter()
    list_steps()
    # Otherwise each garbage collection traverses the op classes and the parser tables.
    gc.freeze()
    gc.set_threshold(50_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        for chain_count, seed in enumerate(range(first_seed, first_seed + seed_count), 1):
            if failure := find_failure(seed, counts):
                print(f"seed {seed}: {failure}\n// -----", flush=True)
            if chain_count % PROGRESS_INTERVAL == 0:
                print(f"after seed {seed}:", format_counts(counts).splitlines()[-1], file=sys.stderr)
    finally:
        print(format_counts(counts))
    return counts


if __name__ == "__main__":
    sys.exit(run_chains(*map(int, sys.argv[1:]))["chains", "failed"] > 0)
