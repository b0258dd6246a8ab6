"""Runs each function that a pass or transform op changes, before and after the change."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, repeat

from pyopt import limits
from pyopt.dialects.function_like import FunctionLike
from pyopt.execute.callers import CallGraph
from pyopt.execute.comparison import NATIVE_PREFIX, Verdict, collect_ops, compare_programs, find_pairing
from pyopt.execute.errors import StepLimitError
from pyopt.execute.machine import VSCALE, Settings
from pyopt.execute.programs import Program, is_function
from pyopt.execute.snapshots import Change, EditListener, Snapshot
from pyopt.ir import Diagnostic, Op, PyoptError, VerifyError, verify
from pyopt.ir.diagnostics import emit_diagnostic
from pyopt.progress import ProgressLine
lazy from pyopt.dialects.transform.cleanup import ApplyRegisteredPassOp
lazy from pyopt.dialects.transform.loops import TakeAssumedBranchOp
lazy from pyopt.dialects.transform.vectors import VectorizeOp
lazy from pyopt.execute.native_fallback import NativeFallback
lazy from pyopt.execute.native_runs import NativeRunner

_NATIVE_HINT = "; native code could check it, after `pip install llvmlite`"


class SemanticsError(PyoptError):
    """A pass or transform op has changed what a function computes."""


_CALL_SITE_DEPENDENT_STEPS = {
    "sccp",
    "int-range-optimizations",
    "arith-int-range-narrowing",
    "arith-unsigned-when-equivalent",
    "transform.func.replace_func_signature",
}
"""After these, a function that is not public is equivalent only through its calls."""


def _depends_on_call_sites(pass_text: str, transform_op: Op | None) -> bool:
    """Return whether `transform_op`, or else the pass `pass_text`, is or runs a call-site-dependent step."""
    if transform_op and isinstance(transform_op, ApplyRegisteredPassOp):
        pass_text = f"{transform_op.pass_name} {transform_op.options}"
    elif transform_op:
        pass_text = transform_op.name
    return not _CALL_SITE_DEPENDENT_STEPS.isdisjoint(re.findall(r"[\w.-]+", pass_text))


def _has_new_private_signature(before: FunctionLike, after: FunctionLike) -> bool:
    """Return whether a private function has gained or lost arguments or results, so only its callers
    compare.
    """
    old_type, new_type = before.function_type, after.function_type
    return (
        before.name == after.name
        and before.sym_visibility == "private"
        and (len(old_type.inputs), len(old_type.results))
        != (
            len(new_type.inputs),
            len(new_type.results),
        )
    )


def _get_assumed_loop_sizes(transform_op: Op | None) -> list[int]:
    """Return the loop sizes that `transform_op` states as a fact, if any."""
    if (
        transform_op is None
        or not isinstance(transform_op, VectorizeOp)
        or not transform_op.assume_dynamic_dims_match_vec_sizes
    ):
        return []
    scalable_flags = chain(transform_op.scalable_sizes or (), repeat(False))
    sizes = [
        size * VSCALE if is_scalable else size
        for size, is_scalable in zip(transform_op.vector_sizes, scalable_flags)
        if isinstance(size, int)
    ]
    return sizes if len(sizes) == len(transform_op.vector_sizes) else []


def _get_assumed_conditions(transform_op: Op | None, before: Program, after: Program) -> dict[Op, bool]:
    """Return the condition that `transform_op` states for the `scf.if` ops of `before` that it has removed.

    `before` is a copy, so they are identified by their locations.
    """
    if transform_op is None or not isinstance(transform_op, TakeAssumedBranchOp):
        return {}
    old_ops, new_ops = (
        [op for op in collect_ops(program) if op.name == "scf.if"] for program in (before, after)
    )
    removed_locations = Counter(op.location for op in old_ops) - Counter(op.location for op in new_ops)
    return {op: not transform_op.take_else_branch for op in old_ops if op.location in removed_locations}


class SemanticsChecker:
    """Checks each pass and transform op. An uncheckable change is an error if `strict`, else a warning.

    `native_runner` runs what the executor cannot, or not quickly.
    """

    def __init__(self, seed: int, *, strict: bool, native_runner: NativeRunner | None = None) -> None:
        self._native = NativeFallback(native_runner, seed) if native_runner else None
        self.seed = seed
        self.strict = strict
        self._warned: set[str] = set()
        self.edits = EditListener()
        self._visited_transform_ops: set[Op] = set()
        self._snapshot: Snapshot | None = None
        self._call_graph: CallGraph | None = None
        self._label = ""
        self._pass_name = ""
        self._transform_op: Op | None = None

    @contextmanager
    def around_pass(self, name: str, op: Op) -> Iterator[None]:
        self._snapshot, self._label, self._transform_op = Snapshot(op), f"the pass '{name}'", None
        self._pass_name = name
        self.edits.clear()
        yield
        self._check_snapshot(self._snapshot)
        self._snapshot.discard()

    @contextmanager
    def around_transform_op(self, transform_op: Op, root: Op) -> Iterator[None]:
        """Check the changes of `transform_op`, separately from those of transform ops nested in it.

        When it runs again, as in a loop over functions, only the functions that it edits are compared.
        """
        is_new = transform_op not in self._visited_transform_ops
        self._visited_transform_ops.add(transform_op)
        self._check_edits(checks_all_functions=is_new)
        outer_context = self._label, self._transform_op
        self._label = f"the transform op '{(transform_op.source_version_class or transform_op).name}'"
        self._transform_op = transform_op
        try:
            yield
            self._check_edits(checks_all_functions=is_new)
        finally:
            self._label, self._transform_op = outer_context

    def _check_edits(self, checks_all_functions: bool) -> None:
        snapshot, edits = self._snapshot, self.edits
        assert snapshot is not None
        if not (checks_all_functions or edits.has_edits_outside_functions) and snapshot.contains_functions(
            edits.functions
        ):
            for name, _, new_program in self._check(
                snapshot.find_changes_among(edits.functions), snapshot.op
            ):
                snapshot.update(name, new_program.function)
        elif not snapshot.is_current():
            self._check_snapshot(snapshot)
            snapshot.discard()
            self._snapshot = Snapshot(snapshot.op)
        edits.clear()

    def _check_snapshot(self, snapshot: Snapshot) -> None:
        if not is_function(snapshot.op):
            self._call_graph = None
        self._check(snapshot.find_changes(), snapshot.op)
        for subject, reason, op in snapshot.find_unchecked_changes():
            self._report_unchecked(subject, reason, op)

    def _check(self, changes: Iterable[Change], root: Op) -> list[Change]:
        change_list = list(changes)
        try:
            for _, _, new_program in change_list:
                verify(new_program.function)
        except VerifyError as error:
            raise error.attach_note(
                f"the IR was valid before {self._label}", (self._transform_op or root).location
            ) from None
        if change_list:
            call_graph = self._update_call_graph(
                [new_program.function for _, _, new_program in change_list], root
            )
            self._check_callers(self._check_functions(change_list, call_graph, root), call_graph)
        return change_list

    def _check_functions(self, changes: list[Change], graph: CallGraph, root: Op) -> list[Change]:
        """Check `changes`, and return them with the callers that stood in for a function.

        A function that is equivalent only through its calls is replaced by its callers, transitively.
        """
        assert self._snapshot is not None
        depends_on_call_sites = _depends_on_call_sites(self._pass_name, self._transform_op)
        worklist, visited = list(changes), {new_program.function for _, _, new_program in changes}
        for name, old_program, new_program in worklist:
            function, callers = new_program.function, graph.get_callers(new_program.function)
            is_specialized = (
                depends_on_call_sites and function.sym_visibility in ("private", "nested")
            ) or _has_new_private_signature(old_program.function, function)
            if not is_specialized or not callers or function is root:
                self._report(name, old_program.function, self._compare(name, old_program, new_program))
                continue
            if self._native:
                self._native.discard_reference(function)
            for caller in callers:
                if caller not in visited and (program_pair := self._snapshot.pair_caller(caller)):
                    visited.add(caller)
                    worklist.append((graph.names[caller], *program_pair))
        return worklist

    def _update_call_graph(self, changed: list[FunctionLike], root: Op) -> CallGraph:
        scope = (root.parent or root) if is_function(root) else root
        if self._call_graph is None or self._call_graph.root is not scope:
            self._call_graph = CallGraph(scope)
        else:
            self._call_graph.add_calls(changed)
        return self._call_graph

    def _check_callers(self, changed: list[Change], graph: CallGraph) -> None:
        """Run the other callers of `changed`, on the executor only. One that it cannot run is skipped."""
        assert self._snapshot is not None
        functions = {
            new_program.function: (old_program, new_program) for _, old_program, new_program in changed
        }
        # Until its callers are converted too, they cannot call a function that is called differently.
        callees = [
            function
            for function, (old_program, new_program) in functions.items()
            if graph.get_callers(function)
            and old_program.function.function_type is function.function_type
            and not find_pairing(old_program, new_program)
        ]
        for caller in graph.find_callers(callees, self._label):
            if caller not in functions and (program_pair := self._snapshot.pair_caller(caller)):
                name = graph.names[caller]
                verdict = self._compare(name, *program_pair, allows_native=False)
                if verdict.status == "different":
                    self._report(name, caller, verdict)

    def _compare(self, name: str, before: Program, after: Program, *, allows_native: bool = True) -> Verdict:
        progress = ProgressLine(f"checking @{name} after {self._label}")
        settings = Settings(
            limits.MAX_CHECK_BYTES,
            limits.MAX_CHECK_STEPS,
            progress=lambda op_count: progress.update(f"{op_count} ops"),
            assumed_loop_sizes=_get_assumed_loop_sizes(self._transform_op),
            assumed_conditions=_get_assumed_conditions(self._transform_op, before, after),
        )
        with progress:
            if self._native:
                compare_versions = self._native.compare if allows_native else self._native.compare_caller
                return compare_versions(before, after, settings)
            if after.function.dialect == "llvm":
                return Verdict("not checked", f"cannot run '{after.function.name}'{_NATIVE_HINT}")
            verdict = compare_programs(before, after, settings, seed=self.seed)
            if isinstance(verdict.error, StepLimitError):
                return verdict._replace(reason=verdict.reason + _NATIVE_HINT)
            return verdict

    def _report(self, name: str, function: FunctionLike, verdict: Verdict) -> None:
        if verdict.status == "different":
            backend = " --backend=native" if verdict.reason.startswith(NATIVE_PREFIX) else ""
            message = f"{self._label} changes the semantics of @{name}{verdict.details}"
            raise SemanticsError(message, (self._transform_op or function).location).attach_note(
                "to repeat the run, save the IR before and after that change (see --print-ir-diff), and use "
                f"'pyopt-run BEFORE.mlir --entry={name} --compare=AFTER.mlir --seed={self.seed}{backend}'",
                function.location,
            )
        if verdict.status == "not checked":
            self._report_unchecked(f"@{name}", verdict.reason, function, is_vacuous=verdict.is_vacuous)

    def _report_unchecked(self, subject: str, reason: str, op: Op, *, is_vacuous: bool = False) -> None:
        message = f"{subject} is not checked after {self._label}: {reason}"
        if self.strict and not is_vacuous:
            raise PyoptError(message, op.location).attach_note(
                "use --verify-semantics=best-effort to make this a warning", op.location
            )
        if message not in self._warned:
            self._warned.add(message)
            emit_diagnostic(Diagnostic("warning", message, op.location))
