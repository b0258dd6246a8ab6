"""The sparse conditional forward solver.

It is optimistic: a block is not executable, and a value has no state, until control flow reaches it.
"""

from collections import deque
from collections.abc import Iterable, Sequence

from pyopt.analysis.dataflow.call_graph import CallGraph
from pyopt.dialects.cf import BranchOpInterface
from pyopt.interfaces.control_flow import (
    CallableOpInterface,
    CallOpInterface,
    RegionBranchOpInterface,
    RegionSuccessorInterface,
)
from pyopt.ir import Block, Op, Value
from pyopt.ir.dominance import is_graph_region
from pyopt.ir.traits import CONSTANT, ISOLATED, TERMINATOR, UNREGISTERED


class SparseForwardAnalysis[StateT]:
    """Computes `states`, a fact for each value in `root` that can be computed at run time.

    A subclass defines a lattice of finite height with the four methods that are not implemented here.
    """

    def __init__(self, root: Op) -> None:
        self.states: dict[Value, StateT] = {}
        self._call_graph = CallGraph(root)
        self._executable_blocks: set[Block] = set()
        self._worklist: deque[Op] = deque()
        self._pending_ops: set[Op] = set()
        self._successor_inputs: dict[Op, tuple[int, dict[Op | Block, int]]] = {}
        """For each op that forwards operands: the index of the first, and of each successor's first input."""
        self._returned_states: dict[Op, list[StateT] | None] = {}
        """The joined results of each function that returns. `None` stands for unknown results."""
        if not root.traits & ISOLATED:
            for region in root.regions:
                self._set_unknown(region.get_used_values_defined_above())
        self._enter_unknown_regions(root)
        while self._worklist:
            op = self._worklist.popleft()
            self._pending_ops.remove(op)
            self._visit_op(op)

    def get_unknown_state(self, value: Value) -> StateT:
        """Return the state that holds for any run-time value of `value`."""
        raise NotImplementedError

    def join_states(self, value: Value, old_state: StateT, new_state: StateT) -> StateT:
        """Return a state of `value` that covers `old_state` and `new_state`."""
        raise NotImplementedError

    def infer_results(self, op: Op) -> Sequence[StateT] | None:
        """Return the states of the results of `op`, whose operands all have one, or `None` if unknown."""
        raise NotImplementedError

    def get_constant_int(self, value: Value) -> int | None:
        """Return `value`, as in `IntegerAttr.value`, if its state shows that it is an integer constant."""
        raise NotImplementedError

    def infer_argument(self, op: Op, argument: Value) -> StateT:
        """Return the state of an `argument` of a region of `op` to which no operand is forwarded."""
        return self.get_unknown_state(argument)

    def _enqueue_op(self, op: Op) -> None:
        if op not in self._pending_ops and op.block in self._executable_blocks:
            self._pending_ops.add(op)
            self._worklist.append(op)

    def _mark_executable(self, block: Block) -> None:
        if block in self._executable_blocks:
            return
        self._executable_blocks.add(block)
        is_graph = block.region is not None and is_graph_region(block.region)
        for op in block.ops:
            self._enqueue_op(op)
            # In a cycle of uses, no op would be the first to have states for its operands.
            if is_graph and not op.traits & CONSTANT:
                self._set_unknown(op.results)

    def _update_state(self, value: Value, state: StateT) -> None:
        if value in self.states:
            old_state = self.states[value]
            if old_state == state or (state := self.join_states(value, old_state, state)) == old_state:
                return
        self.states[value] = state
        for user, _ in value.uses:
            self._enqueue_op(user)

    def _set_unknown(self, values: Iterable[Value]) -> None:
        for value in values:
            self._update_state(value, self.get_unknown_state(value))

    def _forward_values(self, operands: Iterable[Value], inputs: Iterable[Value]) -> None:
        for operand, successor_input in zip(operands, inputs):
            self._update_state(successor_input, self.states[operand])

    def _visit_op(self, op: Op) -> None:
        if not all(value in self.states for value in op.operands):
            return
        if op.successors:
            self._visit_branch(op)
        elif op.next is None and op.traits & (TERMINATOR | UNREGISTERED):
            self._visit_region_exit(op)
        if op in self._call_graph.callees:
            self._visit_call(op)
        elif op.regions and RegionSuccessorInterface.is_implemented_by(op):
            self._visit_region_edges(op, op)
        else:
            if op.regions and not self._call_graph.has_only_known_calls(op):
                self._enter_unknown_regions(op)
            if op.results:
                result_states = self.infer_results(op) or map(self.get_unknown_state, op.results)
                for result, state in zip(op.results, result_states):
                    self._update_state(result, state)

    def _enter_unknown_regions(self, op: Op) -> None:
        for region in op.regions:
            if region.template_block is None and region.blocks:
                self._mark_executable(region.entry)
                for argument in region.entry.arguments:
                    self._update_state(argument, self.infer_argument(op, argument))

    def _visit_branch(self, op: Op) -> None:
        if not isinstance(op, BranchOpInterface):
            for block in op.successors:
                self._mark_executable(block)
                self._set_unknown(block.arguments)
            return
        selector = self.get_constant_int(op.operands[0]) if len(op.successors) > 1 else None
        for block, operands in op.edges if selector is None else op.get_possible_edges(selector):
            self._mark_executable(block)
            self._forward_values(operands, block.arguments)

    def _visit_region_exit(self, terminator: Op) -> None:
        parent = terminator.parent
        assert parent is not None
        if parent in self._call_graph.calls:
            self._visit_return(parent, terminator)
        elif RegionSuccessorInterface.is_implemented_by(parent):
            self._visit_region_edges(parent, terminator)

    def _visit_region_edges(self, op: Op, predecessor: Op) -> None:
        """Follow the edges from `predecessor`, which is `op` or a terminator of one of its regions."""
        if op not in self._successor_inputs:
            self._successor_inputs[op] = (0, {})
            branch_model = RegionBranchOpInterface.get(op)
            for edge_group in branch_model.get_edge_groups() if branch_model else ():
                input_starts = dict(edge_group.successors)
                for source, start_index in edge_group.predecessors:
                    self._successor_inputs[source] = (start_index, input_starts)
        operand_start, input_starts = self._successor_inputs.get(predecessor, (0, {}))
        model = RegionSuccessorInterface.get(op)
        assert model is not None
        for successor in model.get_successors(predecessor, self.get_constant_int):
            inputs = successor.results if isinstance(successor, Op) else successor.arguments
            input_start = input_starts.get(successor, len(inputs))
            self._forward_values(predecessor.operands[operand_start:], inputs[input_start:])
            if isinstance(successor, Op):
                self._set_unknown(inputs[:input_start])
                continue
            self._mark_executable(successor)
            for argument in inputs[:input_start]:
                self._update_state(argument, self.infer_argument(op, argument))

    def _visit_call(self, call: Op) -> None:
        function = self._call_graph.callees[call]
        call_model, function_model = CallOpInterface.get(call), CallableOpInterface.get(function)
        assert call_model is not None and function_model is not None
        entry_block = function_model.get_body().entry
        self._mark_executable(entry_block)
        self._forward_values(call_model.get_arguments(), entry_block.arguments)
        if function in self._returned_states:
            states = self._returned_states[function] or map(self.get_unknown_state, call.results)
            for result, state in zip(call.results, states):
                self._update_state(result, state)

    def _visit_return(self, function: Op, terminator: Op) -> None:
        model = CallableOpInterface.get(function)
        assert model is not None
        states = (
            [self.states[value] for value in terminator.operands] if model.is_return(terminator) else None
        )
        if function in self._returned_states:
            old_states = self._returned_states[function]
            if old_states is None or old_states == states:
                return
            if states is not None:
                states = list(map(self.join_states, terminator.operands, old_states, states))
            if old_states == states:
                return
        self._returned_states[function] = states
        for call in self._call_graph.calls[function]:
            self._enqueue_op(call)
