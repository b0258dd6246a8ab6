"""An original function and its outcomes, computed once, with which native runs are compared."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import cached_property
from itertools import islice

import numpy as np

from pyopt import limits
from pyopt.dialects.global_like import GlobalLike
from pyopt.execute.comparison import (
    NATIVE_PREFIX,
    PassedTrials,
    Verdict,
    collect_ops,
    get_arithmetic_precision,
    get_result_buffer_types,
    is_new_assertion,
    make_result_buffers,
)
from pyopt.execute.differences import Tolerance, find_outcome_difference
from pyopt.execute.errors import (
    FailedAssertion,
    ResourceLimitError,
    StepLimitError,
    UndefinedBehavior,
    UnsupportedOpError,
)
from pyopt.execute.inputs import STYLES, InputSearch
from pyopt.execute.layouts import DEFAULT_LAYOUT
from pyopt.execute.machine import PRINTED_VALUE, Machine, Settings
from pyopt.execute.memref import get_global_buffer
from pyopt.execute.native_runs import NativeJob, NativeOutcome, NativeRunner, isolate_program
from pyopt.execute.numbers import Data, get_unequal_mask, is_float, to_double
from pyopt.execute.programs import Outcome, Program
from pyopt.execute.rounding import classify_inputs, compute_margin
from pyopt.execute.trials import Trial, TrialGenerator, is_float_arithmetic
from pyopt.execute.values import CAUSE, Array
from pyopt.ir import FunctionType, Op, PyoptError
from pyopt.ir.constraints import MEMREF
from pyopt.ir.symbols import get_symbol_visibility

_PROBE_STEPS = 1000
"""The steps for which a function that is too slow for the executor still runs there, to find undefined
behavior that native code would not report.
"""
_MAX_TRIALS = 48
_MAX_TRIAL_BYTES = 64 << 20
"""No further trial is kept once the inputs take this much memory."""
_PROPOSAL_ATTEMPTS = 20
_DISCONTINUOUS_OPS = re.compile(r"arith\.(fpto.i|cmpf|remf)|math\.(floor|ceil|round|roundeven|trunc)")
_OUTLIER_FRACTION = 1e-3
"""The share of elements that rounding may move across a discontinuity."""
_PRINTED_PUNCTUATION = re.compile(f"[(), {PRINTED_VALUE}]")


class Reference:
    """A copy of `program`, and its outcomes on `inputs`, or without those on inputs generated from `seed`.

    The executor computes them within the limits of `settings`; past those, `runner` does.
    """

    def __init__(
        self,
        program: Program,
        runner: NativeRunner,
        settings: Settings,
        seed: int,
        inputs: Sequence[Data] | None = None,
    ) -> None:
        self.program = isolate_program(program)
        self._runner, self._settings, self._seed, self._inputs = runner, settings, seed, inputs
        self._trials: list[Trial] | PyoptError | None = None
        self._is_native = False
        """Whether the outcomes come from native code."""
        self._wide_outcomes: dict[int, Outcome | None] = {}
        self._tolerances: dict[tuple[int, bool], tuple[Outcome, Tolerance]] = {}

    @cached_property
    def signature(self) -> FunctionType:
        function = self.program.function
        return (
            self._runner.infer_signature(function) if function.dialect == "llvm" else function.function_type
        )

    @cached_property
    def _ops(self) -> list[Op]:
        return collect_ops(self.program)

    # The trials.

    def get_trials(self, changed: Program) -> list[Trial]:
        """Return the trials. The first call chooses them, with the constants of `changed` as hints."""
        if self._trials is None:
            try:
                self._trials = self._compute_trials(changed)
            except (UndefinedBehavior, UnsupportedOpError) as error:
                self._trials = error
        if isinstance(self._trials, PyoptError):
            raise self._trials
        return self._trials

    def _compute_trials(self, changed: Program) -> list[Trial]:
        self.program = self.program._replace(input_types=self.signature.inputs)
        try:
            return list(self._generate_interpreted_trials(changed))
        except UnsupportedOpError as error:
            if isinstance(error, ResourceLimitError) and not isinstance(error, StepLimitError):
                raise
            self._is_native = True
        input_sets = [list(self._inputs)] if self._inputs is not None else list(self._propose_input_sets())
        runs = list(zip(input_sets, self._runner.run_job(self._make_job(input_sets))))
        trials = [
            Trial(inputs, run.to_outcome(self.program))
            for inputs, run in runs
            if isinstance(run, NativeOutcome)
        ]
        if not trials:
            raise next(run for _, run in runs if isinstance(run, PyoptError))
        return trials

    def _generate_interpreted_trials(self, changed: Program) -> Iterator[Trial]:
        program, settings = self.program, self._settings
        if program.function.dialect == "llvm":
            raise UnsupportedOpError(f"cannot run '{program.function.name}'")
        if self._inputs is not None:
            yield Trial(list(self._inputs), program.run(self._inputs, settings))
            return
        generator = TrialGenerator(program, program, [self._ops, collect_ops(changed)], settings, self._seed)
        trials, byte_count = (trial for trial in generator if trial.layout == DEFAULT_LAYOUT), 0
        for trial_index, trial in enumerate(islice(trials, _MAX_TRIALS)):
            yield trial
            if trial_index == 0 and (unit_inputs := _to_units(trial.inputs)):
                with suppress(UndefinedBehavior, UnsupportedOpError):
                    yield Trial(unit_inputs, program.run(unit_inputs, settings))
            byte_count += sum([data.nbytes for data in trial.inputs])
            if trial_index and byte_count > _MAX_TRIAL_BYTES:
                return

    def _propose_input_sets(self) -> Iterator[list[Data]]:
        """Yield inputs on which the executor finds no undefined behavior before it has to stop."""
        program, is_converted = self.program, self.program.function.dialect == "llvm"
        if is_converted and any(map(MEMREF.accepts, program.types)):
            raise UnsupportedOpError("the sizes of the memref arguments of an 'llvm.func' are unknown")
        styles = STYLES[-1:] if is_converted or not program.types else STYLES[:2]
        for style in styles:
            search = InputSearch(Machine(self._settings), program, style, self._seed)
            for attempt in range(1, _PROPOSAL_ATTEMPTS + 1):
                inputs = search.propose_inputs()
                try:
                    if not is_converted:
                        program.run(inputs, self._settings._replace(max_steps=_PROBE_STEPS))
                except UndefinedBehavior as error:
                    if attempt == _PROPOSAL_ATTEMPTS:
                        raise
                    search.adapt_to_error(error)
                    continue
                except UnsupportedOpError:
                    pass
                yield inputs
                if style is STYLES[0] and (unit_inputs := _to_units(inputs)):
                    yield unit_inputs
                break

    # Native runs.

    def _make_job(self, input_sets: Sequence[Sequence[Data]]) -> NativeJob:
        global_types = {
            op.sym_name: op.buffer_type
            for op in self._ops
            if isinstance(op, GlobalLike) and op.buffer_type and not op.constant
        }
        return NativeJob(
            self.program.function, self.signature, input_sets, global_types, limits.MAX_REFERENCE_SECONDS
        )

    def compare_natively(self, changed: Program, signature: FunctionType, hints: Program) -> Verdict:
        """Run `changed`, whose type before conversion is `signature`, natively on the trials.

        If no trials have been chosen yet, the constants of `hints` guide that.
        """
        try:
            result_buffer_types = get_result_buffer_types(self.signature.inputs, signature.inputs)
            trials = self.get_trials(hints)
            result_buffers = make_result_buffers(result_buffer_types, self._settings)
            job = self._make_job([[*trial.inputs, *result_buffers] for trial in trials])._replace(
                function=isolate_program(changed).function,
                signature=signature,
                max_seconds=limits.MAX_CHECK_SECONDS,
            )
            return self._check_runs(job, trials, changed)
        except (UndefinedBehavior, UnsupportedOpError) as error:
            return Verdict.from_error(error)

    def _check_runs(self, job: NativeJob, trials: Sequence[Trial], changed: Program) -> Verdict:
        passed_trials, rejection = PassedTrials(), None
        with closing(self._runner.run_job(job)) as runs:
            for trial_index, (trial, run) in enumerate(zip(trials, runs)):
                if isinstance(run, FailedAssertion) and is_new_assertion(run, self._ops):
                    rejection = run  # The input violates an assumption that a transform has added.
                    continue
                if isinstance(run, PyoptError):
                    return Verdict("different", NATIVE_PREFIX + run.diagnostic.message, trial.inputs)
                if difference := self._find_difference(trial_index, trial, run.to_outcome(changed)):
                    return Verdict("different", NATIVE_PREFIX + difference, trial.inputs)
                passed_trials.add_trial(trial)
        if rejection and not passed_trials.count:
            raise rejection
        return passed_trials.get_verdict()

    def _find_difference(self, trial_index: int, trial: Trial, actual: Outcome) -> str | None:
        """Describe how `actual` differs from the outcome of `trial`. Each bound costs more than the last."""
        expected = trial.expected
        actual = _align_outcome(actual, expected)
        if find_outcome_difference(expected, actual) is None:
            return None
        for uses_native_run in (False, True):
            key = trial_index, uses_native_run
            if key not in self._tolerances:
                self._tolerances[key] = self._compute_tolerance(trial_index, trial, uses_native_run)
            masked_outcome, tolerance = self._tolerances[key]
            if (difference := find_outcome_difference(masked_outcome, actual, tolerance)) is None:
                break
        return difference

    def _compute_tolerance(
        self, trial_index: int, trial: Trial, uses_native_run: bool
    ) -> tuple[Outcome, Tolerance]:
        """Return the outcome of `trial` with its unstable elements undefined, and the tolerance for it."""
        expected, input_kind = trial.expected, classify_inputs(trial.inputs)
        wide_outcome = self._run_wide(trial_index, trial)
        native_outcome = self._run_natively(trial) if uses_native_run else None
        precision, margins, masked_arrays = get_arithmetic_precision(self._ops), {}, {}
        for array_index, array in enumerate(expected.arrays):
            wide_data, native_data = [
                other.arrays[array_index].data if other and _have_same_shapes(other, expected) else None
                for other in (wide_outcome, native_outcome)
            ]
            unstable_mask = np.zeros(array.shape, bool)
            if self._is_native and native_data is not None:
                # The two runs differ only in the contents of uninitialized memory.
                unstable_mask |= get_unequal_mask(array.data, native_data)
            elif wide_data is not None and is_float(array.data.dtype):
                unstable_mask |= np.isfinite(to_double(array.data)) != np.isfinite(wide_data)
            masked_arrays[array] = array.with_undefined(unstable_mask.astype(CAUSE))
            if is_float(array.data.dtype):
                data = np.where(
                    masked_arrays[array].causes == 0, array.data, np.array(np.nan).astype(array.data.dtype)
                )
                margins[masked_arrays[array]] = compute_margin(
                    data,
                    wide_data,
                    None if self._is_native else native_data,
                    precision,
                    input_kind,
                    trial.magnitude,
                )
        may_jump = (
            any(_DISCONTINUOUS_OPS.fullmatch(op.name) for op in self._ops)
            and any(map(is_float_arithmetic, self._ops))
            and (
                input_kind == "other"
                or any(op.dialect == "math" or op.name == "arith.divf" for op in self._ops)
            )
        )
        masked_outcome = expected._replace(
            results=[masked_arrays[array] for array in expected.results],
            buffers={
                argument_index: masked_arrays[array] for argument_index, array in expected.buffers.items()
            },
            globals={name: masked_arrays[array] for name, array in expected.globals.items()},
            printed=[masked_arrays[array] for array in expected.printed],
        )
        return masked_outcome, Tolerance(margins=margins, outlier_fraction=_OUTLIER_FRACTION * may_jump)

    def _run_wide(self, trial_index: int, trial: Trial) -> Outcome | None:
        """Return the executor's outcome for `trial` with all floats in `f64`, if it has one."""
        if trial_index not in self._wide_outcomes and not self._is_native:
            try:
                outcome = self.program.run(trial.inputs, self._settings._replace(wide_floats=True))
            except UndefinedBehavior, UnsupportedOpError:
                outcome = None
            self._wide_outcomes[trial_index] = outcome
        return self._wide_outcomes.get(trial_index)

    def _run_natively(self, trial: Trial) -> Outcome | None:
        """Return the native outcome for `trial` with zeros in uninitialized memory, if it has one."""
        try:
            [run] = self._runner.run_job(self._make_job([trial.inputs])._replace(fill_byte=0))
        except UnsupportedOpError:
            return None
        if isinstance(run, PyoptError):
            return None
        return _align_outcome(run.to_outcome(self.program), trial.expected)

    def stops_within_probe(self, changed: Program, hints: Program) -> bool:
        """Return whether the executor finishes `changed`, or finds it undefined, within `_PROBE_STEPS`."""
        try:
            inputs = self.get_trials(hints)[0].inputs
        except UndefinedBehavior, UnsupportedOpError:
            return False
        try:
            if len(inputs) == len(changed.types):
                changed.run(inputs, self._settings._replace(max_steps=_PROBE_STEPS))
        except UndefinedBehavior:
            pass
        except UnsupportedOpError:
            return False
        return True


def _to_units(inputs: Sequence[Data]) -> list[Data] | None:
    """Return `inputs` with each float replaced by its sign, or `None` if no array has floats."""
    if not any(is_float(data.dtype) and data.size > 1 for data in inputs):
        return None
    return [
        np.asarray(np.sign(to_double(data).real)).astype(data.dtype) if is_float(data.dtype) else data
        for data in inputs
    ]


def _have_same_shapes(lhs: Outcome, rhs: Outcome) -> bool:
    return [array.shape for array in lhs.arrays] == [array.shape for array in rhs.arrays]


@np.errstate(all="ignore")
def _align_outcome(actual: Outcome, expected: Outcome) -> Outcome:
    """Return the native outcome `actual` with its globals and its output arranged like those of `expected`.

    Native code prints a vector element by element, and widens narrow numbers.
    """
    machine = Machine(Settings(), actual.program.symbols)
    machine.printed, machine.printed_text = actual.printed, actual.machine.printed_text
    if sum([array.data.size for array in actual.printed]) == sum(
        [expected_array.data.size for expected_array in expected.printed]
    ):
        machine.printed, pending_data = [], [array.data.reshape(-1) for array in reversed(actual.printed)]
        for array in expected.printed:
            parts, missing_count = [np.zeros(0, array.data.dtype)], array.data.size
            while missing_count:
                part = pending_data.pop()
                pending_data += [part[missing_count:]] * (part.size > missing_count)
                parts.append(part[:missing_count].astype(array.data.dtype))
                missing_count -= parts[-1].size
            machine.printed.append(Array(np.concatenate(parts).reshape(array.shape)))
    printed_texts = [
        _PRINTED_PUNCTUATION.sub("", "".join(run.machine.printed_text)) for run in (expected, actual)
    ]
    if printed_texts[0] == printed_texts[1]:
        machine.printed_text = expected.machine.printed_text
    final_globals = {}
    for name, array in expected.globals.items():
        op = expected.program.symbols.find(expected.program.function, name)
        assert isinstance(op, GlobalLike)
        if name in actual.globals:
            final_globals[name] = actual.globals[name]
        elif not op.constant and actual.program.symbols.find(actual.program.function, name):
            final_globals[name] = get_global_buffer(machine, op).contents  # It is no longer accessed.
        elif op.constant or get_symbol_visibility(op) == "private":
            final_globals[name] = array
    return actual._replace(globals=final_globals, printed=machine.printed, machine=machine)
