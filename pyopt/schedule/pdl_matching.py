"""Matches a `pdl.pattern` against ops of the payload."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pyopt.dialects import pdl
from pyopt.dialects.transform.types import has_op_name
from pyopt.ir import Op, PyoptError, Value
from pyopt.ir.diagnostics import format_suggestion
from pyopt.ir.generic import get_all_attributes

Bindings = dict[Value, Any]
"""Maps each pattern value to a payload op, value, type or attribute, or to a list of them for a range."""

_constraints: dict[str, Callable[..., Any]] = {}


def register_native_constraint[F: Callable[..., object]](name: str) -> Callable[[F], F]:
    """Register a function as the constraint `name` of `pdl.apply_native_constraint`.

    The function takes the bound entities of the arguments and returns whether the constraint holds. If the op
    has results, it returns a tuple of them, or `None`.
    """

    def register_constraint(function: F) -> F:
        _constraints[name] = function
        return function

    return register_constraint


def find_matching_ops(pattern: pdl.PatternOp, scope: Op) -> list[Op]:
    """Return the ops in `scope`, including itself, that match the root of `pattern`, in post-order."""
    matcher = PatternMatcher(pattern)
    return [op for op in scope.walk_post_order() if matcher.match(op) is not None]


class PatternMatcher:
    """Matches one `pdl.pattern` against payload ops."""

    def __init__(self, pattern: pdl.PatternOp) -> None:
        ops = pattern.body.entry.ops
        self._operations = [op for op in ops if isinstance(op, pdl.OperationOp)]
        self._constraint_ops = [op for op in ops if isinstance(op, pdl.ApplyNativeConstraintOp)]
        self._root = pattern.rewrite.root or self._operations[-1].result
        for constraint_op in self._constraint_ops:
            if constraint_op.function not in _constraints:
                hint = format_suggestion(constraint_op.function, list(_constraints))
                raise PyoptError(
                    f"unknown native constraint {constraint_op.function!r}{hint}", constraint_op.location
                )

    def match(self, op: Op) -> Bindings | None:
        """Return the first bindings under which `op` matches the root, or `None`."""
        bindings: Bindings = {}
        return (
            next(self._complete_bindings(bindings), None)
            if _bind_variable(self._root, op, bindings)
            else None
        )

    def _complete_bindings(self, bindings: Bindings) -> Iterator[Bindings]:
        """Yield each full match that extends `bindings`, by searching the users of the bound values."""
        unbound_ops = [op for op in self._operations if op.result not in bindings]
        if not unbound_ops and all(
            _evaluate_constraint(constraint_op, bindings) for constraint_op in self._constraint_ops
        ):
            yield bindings
        for operation in unbound_ops:
            bound_entities = [
                value
                for operand in operation.operand_values
                for value in _as_list(_lookup_variable(operand, bindings))
            ]
            if bound_entities:
                for user in bound_entities[0].users:
                    if _bind_variable(operation.result, user, trial_bindings := dict(bindings)):
                        yield from self._complete_bindings(trial_bindings)
                return


def _as_list(entity: Any) -> list[Any]:
    return [] if entity is None else entity if isinstance(entity, list) else [entity]


def _lookup_variable(variable: Value, bindings: Bindings) -> Any:
    """Return the entity of `variable` if it is bound, constant or implied by `bindings`, or else `None`."""
    defining_op = variable.op
    if variable in bindings:
        return bindings[variable]
    if isinstance(defining_op, pdl.ResultOp | pdl.ResultsOp):
        return (
            _select_results(defining_op, bindings[defining_op.owner])
            if defining_op.owner in bindings
            else None
        )
    if isinstance(defining_op, pdl.TypesOp):
        return None if defining_op.constant_types is None else list(defining_op.constant_types)
    if isinstance(defining_op, pdl.TypeOp):
        return defining_op.constant_type
    return defining_op.value if isinstance(defining_op, pdl.AttributeOp) else None


def _select_results(selector: pdl.ResultOp | pdl.ResultsOp, op: Op) -> Value | list[Value] | None:
    """Return the result or results of `op` that `selector` selects, or `None` if they do not exist."""
    if selector.index is None:
        return list(op.results)
    result_groups = [[result] for result in op.results]
    if isinstance(selector, pdl.ResultsOp) and op.declaration.results:
        result_groups = [field.get_values(op) for field in op.declaration.results]
    if not 0 <= selector.index < len(result_groups):
        return None
    result_group = result_groups[selector.index]
    return (
        result_group
        if selector.result.type is pdl.pdl_values
        else result_group[0]
        if len(result_group) == 1
        else None
    )


def _bind_variable(variable: Value, entity: Any, bindings: Bindings) -> bool:
    """Bind `variable` and its dependencies to `entity`, and return whether they match.

    After a mismatch, `bindings` is inconsistent and must be discarded.
    """
    if (bound_entity := _lookup_variable(variable, bindings)) is not None:
        return bool(bound_entity == entity)
    bindings[variable] = entity
    defining_op = variable.op
    if isinstance(defining_op, pdl.OperationOp):
        return _bind_operation(defining_op, entity, bindings)
    if isinstance(defining_op, pdl.ResultOp | pdl.ResultsOp):
        owner = next((value.op for value in _as_list(entity)), None)
        return (
            owner is not None
            and _select_results(defining_op, owner) == entity
            and _bind_variable(defining_op.owner, owner, bindings)
        )
    if isinstance(defining_op, pdl.OperandsOp) and defining_op.value_type:
        return _bind_variable(defining_op.value_type, [value.type for value in entity], bindings)
    if isinstance(defining_op, pdl.OperandOp | pdl.AttributeOp) and defining_op.value_type:
        entity_type = getattr(entity, "type", None)
        return entity_type is not None and _bind_variable(defining_op.value_type, entity_type, bindings)
    return True


def _bind_operation(operation: pdl.OperationOp, op: Op, bindings: Bindings) -> bool:
    if operation.op_name is not None and not has_op_name(op, operation.op_name):
        return False
    attributes = get_all_attributes(op) if operation.attribute_names else {}
    for name, variable in zip(operation.attribute_names, operation.attribute_values):
        if name not in attributes or not _bind_variable(variable, attributes[name], bindings):
            return False
    operand_groups = [field.get_values(op) for field in op.declaration.operands]
    type_groups = [[value.type for value in field.get_values(op)] for field in op.declaration.results]
    return _bind_variables(
        operation.operand_values, op.operands, operand_groups, bindings
    ) and _bind_variables(operation.type_values, op.result_types, type_groups, bindings)


def _bind_variables(
    variables: Sequence[Value], entities: list[Any], groups: list[list[Any]], bindings: Bindings
) -> bool:
    """Bind `variables` to `entities`, and return whether they match.

    A single range variable takes the remaining entities. Several range variables take the declared `groups`.
    """
    range_flags = [variable.type in (pdl.pdl_values, pdl.pdl_types) for variable in variables]
    if sum(range_flags) <= 1:
        groups = [[entity] for entity in entities]
    if sum(range_flags) == 1 and (range_size := len(entities) - len(variables) + 1) >= 0:
        range_index = range_flags.index(True)
        groups[range_index : range_index + range_size] = [entities[range_index : range_index + range_size]]
    return len(groups) == len(variables) and all(
        (is_range or len(entity_group) == 1)
        and _bind_variable(variable, entity_group if is_range else entity_group[0], bindings)
        for variable, is_range, entity_group in zip(variables, range_flags, groups)
    )


def _evaluate_constraint(constraint_op: pdl.ApplyNativeConstraintOp, bindings: Bindings) -> bool:
    """Return whether `constraint_op` holds under `bindings`, and bind its results."""
    arguments = [_lookup_variable(variable, bindings) for variable in constraint_op.args]
    if None in arguments:
        return False
    constraint_result = _constraints[constraint_op.function](*arguments)
    if constraint_op.outputs and constraint_result:
        if not all(
            _bind_variable(variable, entity, bindings)
            for variable, entity in zip(constraint_op.outputs, constraint_result)
        ):
            return False
    return bool(constraint_result) != constraint_op.is_negated
