"""Liveness: the backward analysis of which ops and values a side effect or a visible result depends on."""

from collections.abc import Iterable, Sequence

from pyopt.dialects.cf import BranchOpInterface
from pyopt.interfaces.control_flow import CallableOpInterface, RegionBranchOpInterface
from pyopt.ir import Op, Value
from pyopt.ir.effects import EffectCache, would_be_trivially_dead
from pyopt.ir.values import Use


class Liveness:
    """The live ops, values and forwarded operands in `root`.

    `calls` holds the functions whose signatures may change, each with all of its calls. A forwarded operand
    is live only if a value that it is forwarded to is live.
    """

    def __init__(self, root: Op, calls: Iterable[tuple[Op, Sequence[Op]]]) -> None:
        self.live: set[Op | Value | Use] = set()
        self.forwarded_operands: set[Use] = set()
        self._root = root
        self._worklist: list[Op | Value | Use] = [root]
        self._dependencies: dict[Value, list[list[Use]]] = {}
        for op in root.walk_materialized():
            self._add_control_flow_edges(op)
        for function, function_calls in calls:
            self._add_call_edges(function, function_calls)
        effects: EffectCache = {}
        while self._worklist:
            if (node := self._worklist.pop()) not in self.live:
                self.live.add(node)
                self._propagate_liveness(node, effects)

    def _add_edges(self, operands: list[Use], inputs: Sequence[Value]) -> None:
        """Record that each of `operands` is forwarded to each of `inputs`, which share that list."""
        self.forwarded_operands.update(operands)
        for value in inputs:
            self._dependencies.setdefault(value, []).append(operands)

    def _add_control_flow_edges(self, op: Op) -> None:
        if isinstance(op, BranchOpInterface):
            operand_index = op.get_successor_operand_indices(0).start
            for block in op.successors:
                for argument in block.arguments:
                    self._add_edges([(op, operand_index)], [argument])
                    operand_index += 1
        elif op.successors:
            self._worklist += [argument for block in op.successors for argument in block.arguments]
        elif op.regions and (model := RegionBranchOpInterface.get(op)):
            for edge_group in model.get_edge_groups():
                for offset, (_, inputs) in enumerate(edge_group.tied_values):
                    self._add_edges(
                        [(source, start_index + offset) for source, start_index in edge_group.predecessors],
                        inputs,
                    )

    def _add_call_edges(self, function: Op, calls: Sequence[Op]) -> None:
        model = CallableOpInterface.get(function)
        assert model is not None
        body = model.get_body()
        for argument in body.entry.arguments:
            self._add_edges([(call, argument.index) for call in calls], [argument])
        return_ops = [block.terminator for block in body.blocks if model.is_return(block.last)]
        for result_index in range(len(return_ops[0].operands) if return_ops else 0):
            results = [call.results[result_index] for call in calls]
            self._add_edges([(return_op, result_index) for return_op in return_ops], results)

    def _propagate_liveness(self, node: Op | Value | Use, effects: EffectCache) -> None:
        if isinstance(node, Op):
            self._worklist += [node.parent] if node.parent and node is not self._root else ()
            self._worklist += [
                value for i, value in enumerate(node.operands) if (node, i) not in self.forwarded_operands
            ]
            if node.regions:
                child_ops = node.get_materialized_ops()
                self._worklist += [op for op in child_ops if not would_be_trivially_dead(op, effects)]
        elif isinstance(node, Value):
            self._worklist += [node.op] if node.op else ()
            for operands in self._dependencies.get(node, ()):
                self._worklist += operands
                operands.clear()
        else:
            user, operand_index = node
            self._worklist += [user, user.operands[operand_index]]
