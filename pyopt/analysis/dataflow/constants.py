"""Constant propagation: the forward analysis whose transfer function is the op's fold."""

from collections.abc import Sequence

from pyopt.analysis.dataflow.solver import SparseForwardAnalysis
from pyopt.ir import Attribute, IntegerAttr, Op, Type, Value
from pyopt.ir.traits import CONSTANT
from pyopt.rewrite.folding import fold_op
from pyopt.rewrite.patterns import get_fold_functions, materialize_constant


class ConstantPropagation(SparseForwardAnalysis[Attribute | None]):
    """The state of a value is its constant, or `None` if it is not constant."""

    def __init__(self, root: Op) -> None:
        self._constant_ops: dict[tuple[Attribute | None, Type], Op] = {}
        super().__init__(root)

    def get_unknown_state(self, value: Value) -> None:
        return None

    def join_states(
        self, value: Value, old_state: Attribute | None, new_state: Attribute | None
    ) -> Attribute | None:
        return old_state if old_state is new_state else None

    def get_constant_int(self, value: Value) -> int | None:
        state = self.states.get(value)
        return state.value if isinstance(state, IntegerAttr) else None

    def build_constant(self, attribute: Attribute, result_type: Type) -> Op:
        """Return a detached constant op for `attribute`, of the class that the input uses, if any."""
        template_op = self._constant_ops.get((attribute, result_type))
        return template_op.clone() if template_op else materialize_constant(attribute, result_type)

    def infer_results(self, op: Op) -> Sequence[Attribute | None] | None:
        if op.traits & CONSTANT:
            return [self._record_constant(op.results[0])]
        if op.regions or not get_fold_functions[type(op)]:
            return None
        # A fold reads its operands' defining ops and may edit its op, so it runs on a temporary copy.
        constant_ops = {
            value: self.build_constant(state, value.type)
            for value in op.operands
            if (state := self.states[value]) is not None and value.constant is None
        }
        cloned_op = op.clone({value: constant.results[0] for value, constant in constant_ops.items()})
        temporary_ops = [*constant_ops.values(), cloned_op]
        assert op.block is not None
        for temporary_op in temporary_ops:
            op.block.insert(temporary_op, op)
        while (fold_results := fold_op(cloned_op)) == ():
            pass
        states = [
            self._record_constant(result) if isinstance(result, Value) else result
            for result in fold_results or ()
        ]
        for temporary_op in reversed(temporary_ops):
            temporary_op.erase()
        return states or None

    def _record_constant(self, value: Value) -> Attribute | None:
        """Return the attribute of `value` if a constant op defines it, and keep a copy of that op."""
        key = (value.constant, value.type)
        if value.op and value.constant is not None and key not in self._constant_ops:
            self._constant_ops[key] = value.op.clone()
        return value.constant
