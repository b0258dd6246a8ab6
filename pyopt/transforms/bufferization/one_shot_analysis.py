"""The one-shot analysis, which decides which tensor operands are bufferized in place."""

from collections.abc import Iterator, Mapping
from itertools import chain, combinations, pairwise

from pyopt.dialects import func
from pyopt.dialects.function_like import FunctionLike
from pyopt.interfaces.bufferization import BufferizableOpInterface, LoopCarriedUse, is_tensor
from pyopt.interfaces.bufferization_options import BufferizationOptions
from pyopt.ir import Op, TransformError, Value
from pyopt.ir.dominance import has_cycle
from pyopt.ir.values import Use
from pyopt.transforms.bufferization.alias_graph import AliasGraph
from pyopt.transforms.bufferization.conflicts import ConflictDetector
from pyopt.transforms.bufferization.function_state import FuncAnalysisState, get_conservative_state
from pyopt.transforms.bufferization.op_numbering import IntervalSet, OpNumbering, UseInterval
from pyopt.transforms.bufferization.utils import get_tensor_uses, get_used_value


class AliasSet:
    """Values whose buffers may overlap, given the in-place decisions so far."""

    __slots__ = ("is_writable", "reads", "values", "writes")

    def __init__(self, value: Value, is_writable: bool) -> None:
        self.values = [value]
        self.reads = IntervalSet()
        self.writes = IntervalSet()
        self.is_writable = is_writable


class OneShotAnalysisState:
    """The in-place decisions for the ops in `root`. The analysis does not change the IR.

    With `is_recursive`, callers of the function `root` have assumed `get_conservative_state(root)`.
    `ops`, in post-order, restricts the analysis to the part of `root` outside its functions.
    """

    def __init__(
        self,
        root: Op,
        options: BufferizationOptions,
        callee_states: Mapping[Op, FuncAnalysisState],
        *,
        is_recursive: bool = False,
        ops: list[Op] | None = None,
    ) -> None:
        self.options = options
        self.ops = ops = ops or root.walk_materialized_post_order()
        """The analyzed ops, in post-order."""
        self.graph = AliasGraph(ops, options, callee_states)
        self.out_of_place_uses: dict[Use, None] = {}
        self._callee_states = callee_states
        numbering = OpNumbering(root)
        self._conflicts = ConflictDetector(self.graph, numbering)
        self._alias_sets: dict[Value, AliasSet] = {}
        self._equivalence_leaders: dict[Value, Value] = {}
        self._layout_changing_values: set[Value] = set()
        function_name = root.sym_name if isinstance(root, FunctionLike) else None
        self.is_analyzed = not (options.copy_before_write or function_name in options.unanalyzed_functions)
        models = [model for op in ops if (model := BufferizableOpInterface.get(op))]
        for model in models if self.is_analyzed else ():
            model.verify_analyzable()
        region_models = [model for model in models if model.op.regions]
        self.loop_carried_uses = {
            model.op: carried_uses
            for model in sorted(region_models, key=lambda model: numbering.get_interval(model.op))
            if (carried_uses := model.get_loop_carried_uses())
        }
        """The loop-carried tensors of each loop that has any, in pre-order."""
        # Blocks in a cycle have no program order, so only a copy before each write is safe.
        copy_before_write = not self.is_analyzed or any(
            map(has_cycle, [region for op in ops for region in op.regions])
        )
        for op in filter(callee_states.__contains__, ops):
            for lhs, rhs in callee_states[op].aliasing_result_pairs:
                self._union_alias_sets(op.results[lhs], op.results[rhs])
        uses_by_op = list(self.graph.tensor_uses.values())
        uses = chain.from_iterable(uses_by_op if options.top_down else uses_by_op[::-1])
        for use in sorted(uses, key=lambda use: not self.graph.accesses[use].must_be_in_place):
            self._analyze_use(use, copy_before_write)
        for op in ops:
            if op in self.loop_carried_uses or not self.graph.aliasing_uses.keys().isdisjoint(op.results):
                self._analyze_equivalence(op)
                self._analyze_layout_changes(op)
        if is_recursive and isinstance(root, func.FuncOp) and self.is_analyzed:
            # The conservative state says that every result is writable.
            for use in _get_returned_uses(root):
                if not self.get_alias_set(get_used_value(use)).is_writable:
                    self.out_of_place_uses[use] = None

    def get_alias_set(self, value: Value) -> AliasSet:
        if (alias_set := self._alias_sets.get(value)) is None:
            alias_set = self._alias_sets[value] = AliasSet(value, self._is_writable(value))
            for use in filter(self.graph.is_read, value.uses if is_tensor(value) else ()):
                alias_set.reads.add(self._conflicts.get_live_interval(use))
        return alias_set

    def _get_leader(self, value: Value) -> Value:
        return self._equivalence_leaders.get(value, value)

    def are_equivalent(self, lhs: Value, rhs: Value) -> bool:
        """Return whether `lhs` and `rhs` bufferize to the same buffer."""
        return self._get_leader(lhs) is self._get_leader(rhs)

    def _is_writable(self, value: Value) -> bool:
        model = _get_owner_model(value)
        if model is None or not self.options.is_op_allowed(model.op):
            return False
        if model.op in self._callee_states:
            return value.index not in self._callee_states[model.op].read_only_results
        return model.is_writable(value, self.options)

    def _analyze_use(self, use: Use, copy_before_write: bool) -> None:
        """Decide whether `use` is bufferized in place, and update the alias sets if it is."""
        op, operand, access = use[0], get_used_value(use), self.graph.accesses[use]
        if copy_before_write:
            needs_copy = access.writes or (bool(access.aliases) and _has_conflicting_views(operand))
            conflict = "" if needs_copy and not access.must_be_in_place else None
        else:
            conflict = self._find_conflict(use)
        if conflict is not None and not _is_exempt_from_conflicts(op):
            if access.must_be_in_place:
                raise TransformError(f"cannot bufferize '{op.name}' in place: {conflict}", op.location)
            self.out_of_place_uses[use] = None
            return
        for alias in access.aliases:
            self._union_alias_sets(operand, alias)
        if access.writes:
            self.get_alias_set(operand).writes.add(self._get_write_interval(use))

    def _find_conflict(self, use: Use) -> str | None:
        """Return the reason why `use` cannot be bufferized in place, or `None` if it can."""
        access = self.graph.accesses[use]
        alias_sets = list(dict.fromkeys(map(self.get_alias_set, (get_used_value(use), *access.aliases))))
        if not access.writes and len(alias_sets) == 1:
            # The use adds no write to the buffer, and merges no alias sets.
            if alias_sets[0].is_writable or not alias_sets[0].writes:
                return None
        is_written = access.writes or any(alias_set.writes for alias_set in alias_sets)
        if is_written and not all(alias_set.is_writable for alias_set in alias_sets):
            return f"operand #{use[1]} would cause a write to a read-only buffer"
        if access.writes and self.options.check_parallel_regions and self._conflicts.has_data_race(use):
            return f"operand #{use[1]} would cause a data race between the threads of a parallel loop"
        new_write = self._get_write_interval(use) if access.writes else None
        set_pairs = list(combinations(sorted(alias_sets, key=_count_values), 2))
        for read, write in _find_new_access_pairs(new_write, alias_sets, set_pairs):
            if self._conflicts.has_conflict(read.use, write.use):
                return f"operand #{use[1]} would cause a read-after-write conflict"
        if _has_overlapping_writes(new_write, alias_sets, set_pairs):
            return f"operand #{use[1]} would cause two simultaneous writes to one buffer"
        return None

    def _get_write_interval(self, use: Use) -> UseInterval:
        return UseInterval(*self._conflicts.get_access_interval(use[0]), use)

    def _union_alias_sets(self, lhs: Value, rhs: Value) -> None:
        smaller_set, larger_set = sorted(
            (self.get_alias_set(lhs), self.get_alias_set(rhs)), key=_count_values
        )
        if smaller_set is not larger_set:
            larger_set.values += smaller_set.values
            for target, source in (
                (larger_set.reads, smaller_set.reads),
                (larger_set.writes, smaller_set.writes),
            ):
                for interval in source:
                    target.add(interval)
            larger_set.is_writable &= smaller_set.is_writable
            self._alias_sets.update(dict.fromkeys(smaller_set.values, larger_set))

    def _analyze_equivalence(self, op: Op) -> None:
        """Record each result of `op` that is equivalent to an operand or to a yielded value."""
        model = BufferizableOpInterface.get(op)
        if model is None:
            return
        changed_indices = {carried_use.iter_index for carried_use in self.find_non_equivalent_yields(op)}
        for result in filter(is_tensor, op.results):
            uses = self.graph.aliasing_uses.get(result, [])
            if not uses or any(use in self.out_of_place_uses for use in uses):
                continue
            first_value, *other_values = map(get_used_value, uses)
            if other_values:
                is_selection = uses[0][0] is not op or model.is_selection
                is_equivalent = is_selection and all(
                    self.are_equivalent(first_value, other_value) for other_value in other_values
                )
            else:
                access = self.graph.accesses[uses[0]]
                is_equivalent = access.is_equivalent and result.index not in changed_indices
            if is_equivalent:
                self._equivalence_leaders[result] = self._get_leader(first_value)

    def _analyze_layout_changes(self, op: Op) -> None:
        """Record each result of `op` that may be a contiguous copy although it is bufferized in place."""
        iter_indices = self.find_layout_changing_iter_args(op)
        for result in filter(is_tensor, op.results):
            if result.index in iter_indices or any(
                self.graph.accesses[use].may_change_layout
                or get_used_value(use) in self._layout_changing_values
                for use in self.graph.aliasing_uses.get(result, [])
                if use not in self.out_of_place_uses
            ):
                self._layout_changing_values.add(result)

    def find_layout_changing_iter_args(self, loop: Op) -> set[int]:
        """Return the indices of the values that `loop` carries and may copy to a contiguous buffer."""
        return {
            carried_use.iter_index
            for carried_use in self.loop_carried_uses.get(loop, ())
            if get_used_value(carried_use.use) in self._layout_changing_values
        }

    def find_non_equivalent_yields(self, loop: Op) -> list[LoopCarriedUse]:
        """Return the terminator operands of `loop` that are not equivalent to their block arguments."""
        return [
            carried_use
            for carried_use in self.loop_carried_uses.get(loop, ())
            if carried_use.argument is None
            or not self.are_equivalent(get_used_value(carried_use.use), carried_use.argument)
        ]

    def check_no_new_results(self, function: func.FuncOp) -> None:
        """Raise `TransformError` if `function` would return a buffer that it allocates."""
        for use in _get_returned_uses(function):
            alias_set = self.get_alias_set(get_used_value(use))
            if alias_set.is_writable and not any(map(_is_imported_buffer, alias_set.values)):
                raise TransformError(
                    f"cannot bufferize: result #{use[1]} would be a new buffer; compute it into an"
                    f" argument that is not marked '{self.options.writable_attribute} = false'",
                    use[0].location,
                )

    def summarize_function(self, function: func.FuncOp) -> FuncAnalysisState:
        """Return the state for the callers of `function`, which is the root of this analysis."""
        arguments, uses = function.body.entry.arguments, _get_returned_uses(function)
        write_flags = [bool(self.get_alias_set(argument).writes) for argument in arguments]
        if not self.is_analyzed:
            # Without the analysis, a loop may yield any buffer instead of its init.
            return get_conservative_state(function)._replace(
                reads=[True] * len(arguments),
                writes=write_flags,
                read_only_results=[index for _, index in uses],
            )
        returned_values = [(use[1], get_used_value(use)) for use in uses if use not in self.out_of_place_uses]
        copied_results = {use[1] for use in uses if use in self.out_of_place_uses}
        indices_by_alias_set: dict[AliasSet, list[int]] = {}
        values_by_index: dict[int, list[Value]] = {}
        for index, value in returned_values:
            indices_by_alias_set.setdefault(self.get_alias_set(value), []).append(index)
            values_by_index.setdefault(index, []).append(value)
        aliases = [
            sorted(set(indices_by_alias_set.get(self.get_alias_set(argument), ()))) for argument in arguments
        ]
        return FuncAnalysisState(
            reads=[is_tensor(argument) and self.graph.is_value_read(argument) for argument in arguments],
            writes=write_flags,
            aliases=aliases,
            is_equivalent=[
                copied_results.isdisjoint(indices)
                and all(self.are_equivalent(value, argument) for i in indices for value in values_by_index[i])
                for argument, indices in zip(arguments, aliases)
            ],
            aliasing_result_pairs=[
                index_pair for indices in indices_by_alias_set.values() for index_pair in pairwise(indices)
            ],
            read_only_results=[
                index for index, value in returned_values if not self.get_alias_set(value).is_writable
            ],
        )


def _find_new_access_pairs(
    new_write: UseInterval | None, alias_sets: list[AliasSet], set_pairs: list[tuple[AliasSet, AliasSet]]
) -> Iterator[tuple[UseInterval, UseInterval]]:
    """Yield the overlapping (read, write) pairs that arise from merging `alias_sets` and adding `new_write`.

    `set_pairs` has each two sets, the smaller first. The pairs within one set have already been checked.
    """
    if new_write:
        for alias_set in alias_sets:
            for read in alias_set.reads.find_overlapping(new_write):
                yield read, new_write
    for smaller_set, larger_set in set_pairs:
        for read in smaller_set.reads:
            for write in larger_set.writes.find_overlapping(read):
                yield read, write
        for write in smaller_set.writes:
            for read in larger_set.reads.find_overlapping(write):
                yield read, write


def _has_overlapping_writes(
    new_write: UseInterval | None, alias_sets: list[AliasSet], set_pairs: list[tuple[AliasSet, AliasSet]]
) -> bool:
    """Return whether an op would write to a buffer that a running op writes. See `_find_new_access_pairs`.

    A loop or a call keeps live values in the buffer that it writes, even if the operand is undefined or never
    read, so it needs that buffer exclusively until it ends.
    """
    write_set_pairs = [(new_write, alias_set) for alias_set in alias_sets] if new_write else []
    for smaller_set, larger_set in set_pairs:
        write_set_pairs += [(write, larger_set) for write in smaller_set.writes]
    return any(any(alias_set.writes.find_overlapping(write)) for write, alias_set in write_set_pairs)


def _count_values(alias_set: AliasSet) -> int:
    return len(alias_set.values)


def _get_returned_uses(function: func.FuncOp) -> list[Use]:
    return [use for return_op in function.returns for use in get_tensor_uses(return_op)]


def _get_owner_model(value: Value) -> BufferizableOpInterface | None:
    return BufferizableOpInterface.get(value.op or value.block.parent)


def _has_conflicting_views(value: Value) -> bool:
    model = _get_owner_model(value) if value.op is None else None
    return model is not None and model.has_conflicting_views(value)


def _is_imported_buffer(value: Value) -> bool:
    model = _get_owner_model(value)
    return model is not None and model.imports_buffer


def _is_exempt_from_conflicts(op: Op) -> bool:
    model = BufferizableOpInterface.get(op)
    return model is not None and model.is_exempt_from_conflicts()
