"""Chooses between the executor and native code for each transform that `--verify-semantics` checks."""

from pyopt.dialects.function_like import C_INTERFACE_PREFIX, FunctionLike
from pyopt.execute.comparison import Verdict, collect_ops, compare_programs, find_pairing
from pyopt.execute.errors import ResourceLimitError, UnsupportedOpError
from pyopt.execute.machine import Settings
from pyopt.execute.native_runs import NativeRunner
from pyopt.execute.programs import Program
from pyopt.execute.reference import Reference
from pyopt.ir import FunctionType, Op
from pyopt.ir.traits import CONCURRENT_REGIONS

_MAX_INTERPRETED_STEPS = 100_000
"""Past this many steps in one run, compiling the function is quicker. Large structured ops do not count:
NumPy runs them faster than plain loops do.
"""
_COMPILE_STEPS_PER_OP = 20
"""Compiling one op takes longer than this many steps, so a long function without loops is interpreted."""
_CALLER_STEP_BUDGET = 10_000
"""A caller gets fewer trials than its changed callee, which has been compared itself."""

type _FunctionKey = tuple[Op | None, str]


def _get_key(function: FunctionLike) -> _FunctionKey:
    """Return a key for `function` that transforms preserve. A C interface has that of its callee."""
    prefix = C_INTERFACE_PREFIX if function.dialect == "llvm" else ""
    return function.parent, function.sym_name.removeprefix(prefix)


def _is_past_limit(verdict: Verdict) -> bool:
    return isinstance(verdict.error, ResourceLimitError)


def _count_concurrent_ops(program: Program) -> int:
    return sum([bool(op.traits & CONCURRENT_REGIONS) for op in program.function.walk_materialized()])


class NativeFallback:
    """Compares the versions of functions on the executor, or where that fails with `runner`."""

    def __init__(self, runner: NativeRunner, seed: int) -> None:
        self._runner, self._seed = runner, seed
        self._references: dict[_FunctionKey, Reference] = {}
        self._signatures: dict[_FunctionKey, FunctionType] = {}
        """The last type that each function had as a `func.func`."""
        self._slow_functions: set[_FunctionKey] = set()

    def discard_reference(self, function: FunctionLike) -> None:
        """Record that `function` is no longer equivalent to its original on all inputs."""
        self._references.pop(_get_key(function), None)

    def compare_caller(self, before: Program, after: Program, settings: Settings) -> Verdict:
        """Compare `before` and `after`, where only callees changed, unless the executor is too slow."""
        key = _get_key(after.function)
        if key not in self._references:
            # Once its callees are lowered, the executor may be too slow for it.
            self._create_reference(key, before, settings)
        if key in self._slow_functions or after.function.dialect == "llvm":
            return Verdict("not checked")
        settings = settings._replace(max_steps=_MAX_INTERPRETED_STEPS)
        verdict = compare_programs(before, after, settings, seed=self._seed, step_budget=_CALLER_STEP_BUDGET)
        if _is_past_limit(verdict):
            self._slow_functions.add(key)
        return verdict

    def compare(self, before: Program, after: Program, settings: Settings) -> Verdict:
        """Compare the function versions `before` and `after` a transform."""
        key = _get_key(after.function)
        if before.function.dialect != "llvm":
            self._signatures[key] = before.function.function_type
        if settings.assumed_loop_sizes or settings.assumed_conditions or _has_pairing(before, after):
            self._references.pop(key, None)
            return self._interpret(before, after, settings)
        if key not in self._references:
            self._create_reference(key, before, settings)
        executor_verdict = self._try_executor(key, before, after, settings)
        if executor_verdict and not isinstance(executor_verdict.error, UnsupportedOpError):
            return executor_verdict
        verdict = self._run_natively(key, after, before)
        is_suspect = verdict.status != "same" and not _is_past_limit(verdict)
        if is_suspect and self._run_natively(key, before, before).status != "same":
            # The original is outdated, or the native backend fails on both versions.
            if before.function.dialect == "llvm":
                reason = f"it differs from its original, as it did before that change{verdict.details}"
                return Verdict("not checked", reason) if verdict.status == "different" else verdict
            self._create_reference(key, before, settings)
            if after.function.dialect != "llvm" and self._run_natively(key, before, before).status != "same":
                verdict = Verdict("not checked", verdict.reason)
            else:
                verdict = self._run_natively(key, after, before)
        if verdict.status == "not checked" and after.function.dialect != "llvm":
            if executor_verdict is None or _is_past_limit(executor_verdict):
                executor_verdict = self._interpret(before, after, settings)
            if executor_verdict.status == "not checked" and executor_verdict.reason != verdict.reason:
                return executor_verdict._replace(
                    reason=f"{executor_verdict.reason}; native code failed too: {verdict.reason}"
                )
            return executor_verdict
        return verdict

    def _create_reference(self, key: _FunctionKey, original: Program, settings: Settings) -> None:
        settings = settings._replace(progress=None, assumed_loop_sizes=(), assumed_conditions=None)
        self._references[key] = Reference(original, self._runner, settings, self._seed)

    def _interpret(self, before: Program, after: Program, settings: Settings) -> Verdict:
        return compare_programs(before, after, settings, seed=self._seed)

    def _try_executor(
        self, key: _FunctionKey, before: Program, after: Program, settings: Settings
    ) -> Verdict | None:
        """Return the executor's verdict on `after`, or `None` if it is known to need native code."""
        if after.function.dialect == "llvm":
            return None
        # Only the executor finds races, so new parallel loops and launches get its full step limit.
        if _count_concurrent_ops(after) <= _count_concurrent_ops(before):
            compile_steps = _COMPILE_STEPS_PER_OP * len(after.function.walk_materialized())
            settings = settings._replace(max_op_steps=max(_MAX_INTERPRETED_STEPS, compile_steps))
            if key in self._slow_functions:
                reference = self._references[key]
                if not reference.stops_within_probe(after, before):
                    return None
                before = reference.program
        verdict = self._interpret(before, after, settings)
        (self._slow_functions.add if _is_past_limit(verdict) else self._slow_functions.discard)(key)
        return verdict

    def _run_natively(self, key: _FunctionKey, program: Program, hints: Program) -> Verdict:
        function, reference = program.function, self._references[key]
        try:
            is_converted = function.dialect == "llvm"
            signature = (
                self._signatures.get(key) or reference.signature if is_converted else function.function_type
            )
        except UnsupportedOpError as error:
            return Verdict.from_error(error)
        return reference.compare_natively(program, signature, hints)


def _has_pairing(before: Program, after: Program) -> bool:
    """Return whether `before` and `after` are called differently, as a partitioned function is."""
    if after.function.dialect == "llvm":
        return False
    for program in (before, after):
        collect_ops(program)  # This registers the pairings of its dialects.
    try:
        return find_pairing(before, after) is not None
    except UnsupportedOpError:
        return True
