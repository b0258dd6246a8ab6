"""Runs the stages of one-shot bufferization: callees before callers, and all checks before any IR change."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import starmap

from pyopt.dialects import bufferization, func
from pyopt.interfaces.bufferization import BufferizableOpInterface, BufferizationState, is_tensor
from pyopt.interfaces.bufferization_options import BufferizationOptions
from pyopt.ir import ArrayAttr, Op, Region, StringAttr, TransformError
from pyopt.ir.dominance import get_reverse_post_order
from pyopt.ir.effects import is_trivially_dead
from pyopt.ir.symbols import SymbolTableCollection
from pyopt.ir.traits import SYMBOL
from pyopt.rewrite import Rewriter
from pyopt.transforms.bufferization.converter import BufferizationDriver
from pyopt.transforms.bufferization.copy_insertion import TensorCopy, find_required_copies, insert_copy
from pyopt.transforms.bufferization.function_state import FuncAnalysisState, get_conservative_state
from pyopt.transforms.bufferization.one_shot_analysis import OneShotAnalysisState
from pyopt.transforms.bufferization.utils import has_tensor_semantics
from pyopt.transforms.func.bufferize import bufferize_function_body, bufferize_function_signature
lazy from pyopt.transforms.bufferization.shared_outputs import find_non_local_uses, redirect_non_local_uses
lazy from pyopt.transforms.iree_tensor_ext.in_place_stores import prepare_dispatches


def run_one_shot_bufferize(root: Op, rewriter: Rewriter, options: BufferizationOptions) -> None:
    """Bufferize the ops in `root`, a module or a function, or raise `TransformError` and change nothing."""
    ops = root.walk_materialized()
    op_classes = {type(op) for op in ops}
    has_dispatches = any(op_class.dialect in ("flow", "iree_tensor_ext") for op_class in op_classes)
    may_fail_conversion = _check_ops(root, ops, options)
    has_forall_ops = any(op_class.name == "scf.forall" for op_class in op_classes)
    has_non_local_uses = has_forall_ops and any(find_non_local_uses(root, options))
    needs_dry_run = has_dispatches or has_non_local_uses or may_fail_conversion
    del ops  # Converted ops can then be freed.
    runs = [(root, rewriter)]
    # Mismatched memory spaces and layouts show only during the conversion, so a clone is converted first.
    if needs_dry_run:
        top_level_op = root.get_root_op()
        root_clone = dict(zip(top_level_op.walk_materialized(), top_level_op.clone().walk_materialized()))[
            root
        ]
        runs.insert(0, (root_clone, Rewriter()))
    for scope, scope_rewriter in runs:
        if has_dispatches and not options.analysis_only:
            prepare_dispatches(scope, scope_rewriter, options)
        redirected = redirect_non_local_uses(scope, scope_rewriter, options) if has_non_local_uses else []
        _analyze_and_convert(scope, scope_rewriter, options)
        for use, shared_output in reversed(redirected) if options.analysis_only else ():
            scope_rewriter.set_operand(*use, shared_output)


def _check_ops(root: Op, ops: Sequence[Op], options: BufferizationOptions) -> bool:
    """Raise `TransformError` if one of `ops`, the ops of `root`, cannot be bufferized.

    Return whether the conversion may still fail.
    """
    models = [BufferizableOpInterface.get(op) for op in ops]
    if not options.allow_unknown_ops:
        _check_unknown_ops(root, [op for op, model in zip(ops, models) if model is None], options)
    for op, model in zip(ops, models):
        if (model or op.regions) and options.is_op_allowed(op):
            if model:
                model.verify_preconditions()
            for region in op.regions:
                _check_unreachable_blocks(op, region)
    return (
        options.must_infer_memory_space
        or options.encoding_is_memory_space
        or any(model.may_fail_conversion() for model in filter(None, models))
    )


def _check_unknown_ops(root: Op, unknown_ops: Sequence[Op], options: BufferizationOptions) -> None:
    """Raise `TransformError` for the first of `unknown_ops`, in post-order of `root`, that uses tensors."""
    if tensor_ops := {
        op
        for op in filter(has_tensor_semantics, unknown_ops)
        if options.is_op_allowed(op) and not is_trivially_dead(op)
    }:
        op = next(filter(tensor_ops.__contains__, root.walk_materialized_post_order()))
        message = f"cannot bufferize '{op.name}'; with allow-unknown-ops it stays on tensors"
        raise TransformError(message, op.location)


def _check_unreachable_blocks(op: Op, region: Region) -> None:
    # Block arguments get their buffer types from the branches to the block.
    if len(region.read_only_blocks) > 1:
        unreachable_blocks = set(region.blocks) - set(get_reverse_post_order(region))
        if any(is_tensor(argument) for block in unreachable_blocks for argument in block.arguments):
            message = "cannot bufferize the tensor arguments of an unreachable block; canonicalize first"
            raise TransformError(message, op.location)


def _analyze_and_convert(root: Op, rewriter: Rewriter, options: BufferizationOptions) -> None:
    symbols = [op for op in root.walk_materialized()[1:] if op.traits & SYMBOL and options.is_op_allowed(op)]
    functions = [op for op in symbols if isinstance(op, func.FuncOp)]
    module_analysis = _ModuleAnalysis(options)
    analyses = module_analysis.analyze_scopes(root, functions)
    if options.analysis_only:
        for _, analysis in list(analyses):
            _annotate_in_place_operands(analysis, rewriter)
        return
    driver = BufferizationDriver(options, rewriter)
    # An analysis state is much larger than its decisions, so none is retained.
    copies = dict(starmap(partial(_extract_decisions, driver.state), analyses))
    scopes = list(copies)
    # The conversion of an access to a global looks up the converted global.
    driver.convert_ops([op for op in symbols if not op.regions and driver.is_illegal(op)])
    for scope in scopes:
        for copy in copies.pop(scope):
            insert_copy(copy, rewriter)
    for function in functions:
        bufferize_function_signature(function, driver)
    for scope in scopes:
        if isinstance(scope, func.FuncOp) and functions:
            bufferize_function_body(scope, driver, is_recursive=scope in module_analysis.recursive_functions)
            driver.converted_functions.add(scope)
        else:
            driver.convert_regions(scope)
        driver.erase_unused_materializations(_find_ops(scope, bufferization.ToTensorOp)[::-1], rewriter)
    driver.erase_unused_materializations(_find_ops(root, bufferization.ToTensorOp)[::-1], rewriter)


def _find_ops[OpT: Op](root: Op, op_class: type[OpT]) -> list[OpT]:
    """Like `root.find_ops(op_class)`, for an `op_class` that no lazy body holds."""
    return [op for op in root.walk_materialized() if isinstance(op, op_class)]


def _list_ops_outside_functions(root: Op) -> list[Op]:
    """Return `root` and its nested ops in post-order, without any `func.func` and its body."""
    ops, worklist = [], [root]
    while worklist:
        if not isinstance(op := worklist.pop(), func.FuncOp):
            ops.append(op)
            worklist += [child for block in op.get_materialized_blocks() for child in block.ops]
    return ops[::-1]


def _extract_decisions(
    state: BufferizationState, scope: Op, analysis: OneShotAnalysisState
) -> tuple[Op, list[TensorCopy]]:
    """Record in `state` which loops keep their buffers, and return `scope` with the copies that it needs."""
    if isinstance(scope, func.FuncOp) and not analysis.options.allow_new_results:
        analysis.check_no_new_results(scope)
    for loop, carried_uses in analysis.loop_carried_uses.items():
        indices = {carried_use.iter_index for carried_use in carried_uses}
        indices -= {carried_use.iter_index for carried_use in analysis.find_non_equivalent_yields(loop)}
        state.equivalent_iter_args.update((loop, index) for index in indices)
        state.layout_changing_iter_args.update(
            (loop, index) for index in analysis.find_layout_changing_iter_args(loop)
        )
    return scope, find_required_copies(analysis)


class _ModuleAnalysis:
    """Analyzes each function after its callees."""

    def __init__(self, options: BufferizationOptions) -> None:
        self.options = options
        self.recursive_functions: set[Op] = set()
        self._function_states: dict[func.FuncOp, FuncAnalysisState] = {}
        self._symbol_tables = SymbolTableCollection()

    def analyze_scopes(
        self, root: Op, functions: Sequence[func.FuncOp]
    ) -> Iterator[tuple[Op, OneShotAnalysisState]]:
        """Yield each of `functions` with its analysis, and then `root` with that of the remaining ops."""
        if not functions:
            yield root, OneShotAnalysisState(root, self.options, {})
            return
        yield from self._analyze_functions(functions)
        ops = _list_ops_outside_functions(root)
        if any(has_tensor_semantics(op) for op in ops if not op.traits & SYMBOL):
            states = self._get_callee_states(self._find_callees(ops))
            yield root, OneShotAnalysisState(root, self.options, states, ops=ops)

    def _analyze_functions(
        self, functions: Sequence[func.FuncOp]
    ) -> Iterator[tuple[Op, OneShotAnalysisState]]:
        """Yield each of `functions` with its analysis, in call graph post-order."""
        callees: dict[func.FuncOp, dict[Op, func.FuncOp]] = {}
        worklist = [(function, False) for function in reversed(functions)]
        while worklist:
            function, are_callees_visited = worklist.pop()
            if are_callees_visited:
                states = self._get_callee_states(callees[function])
                is_recursive = function in self.recursive_functions
                analysis = OneShotAnalysisState(function, self.options, states, is_recursive=is_recursive)
                self._function_states[function] = analysis.summarize_function(function)
                yield function, analysis
            elif function not in callees and not function.is_declaration:
                callees[function] = self._find_callees(function.walk_materialized())
                worklist.append((function, True))
                worklist += [(callee, False) for callee in reversed(callees[function].values())]

    def _find_callees(self, ops: Sequence[Op]) -> dict[Op, func.FuncOp]:
        calls = [op for op in ops if isinstance(op, func.CallOp)]
        resolved_calls = [(call, self._symbol_tables.lookup(call, call.callee)) for call in calls]
        return {call: callee for call, callee in resolved_calls if isinstance(callee, func.FuncOp)}

    def _get_callee_states(self, callees: dict[Op, func.FuncOp]) -> dict[Op, FuncAnalysisState]:
        return {call: self._get_callee_state(callee) for call, callee in callees.items()}

    def _get_callee_state(self, callee: func.FuncOp) -> FuncAnalysisState:
        if callee not in self._function_states and not callee.is_declaration:
            self.recursive_functions.add(callee)
        return self._function_states.get(callee) or get_conservative_state(callee)


def _annotate_in_place_operands(analysis: OneShotAnalysisState, rewriter: Rewriter) -> None:
    for op in analysis.graph.tensor_uses:
        decisions = [
            "none"
            if not is_tensor(value)
            else "false"
            if (op, index) in analysis.out_of_place_uses
            else "true"
            for index, value in enumerate(op.operands)
        ]
        rewriter.set_attribute(op, "__inplace_operands_attr__", ArrayAttr(map(StringAttr, decisions)))
