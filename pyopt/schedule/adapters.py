"""The decorators that register the adapter function of a transform op."""

from collections.abc import Callable, Sequence
from typing import Any, cast

from pyopt.dialects.transform.types import MappedValue
from pyopt.ir import IntegerAttr, IntOrValue, Op, TransformError, Value, fold_to_int_or_value, index
from pyopt.ir.diagnostics import format_count
from pyopt.rewrite import PatternSet
from pyopt.schedule.interpreter import (
    SilenceableFailure,
    TransformResults,
    TransformState,
    adapters,
    describe_entity,
    make_silenceable_failure,
    split_results_by_handle,
)


class ApplicationSite:
    """One application of a transform op: to target `target_index` of `target_count`.

    `rewriter` inserts before the target op.
    """

    def __init__(self, state: TransformState, op: Op, target_index: int, target_count: int) -> None:
        self.state = state
        self.rewriter = state.rewriter.before(op)
        self.target_index = target_index
        self.target_count = target_count

    def resolve_index(self, size: IntOrValue) -> IntOrValue:
        """Return `size` if it is an integer, or else the index that this handle holds for the target."""
        if isinstance(size, int):
            return size
        payload = self.state.get_payload_view(size)
        if len(payload) != self.target_count:
            expected = format_count(self.target_count, "size")
            raise TransformError(
                f"expected the size handle to hold {expected}, one for each target op, but got {len(payload)}"
            )
        return get_payload_index(payload[self.target_index])

    def resolve_indices(self, sizes: Sequence[IntOrValue]) -> list[IntOrValue]:
        return [self.resolve_index(size) for size in sizes]

    def resolve_shared_indices(self, sizes: Sequence[IntOrValue]) -> list[IntOrValue]:
        """Like `resolve_indices`, but a handle in `sizes` that holds one entity applies to all targets."""
        return [
            get_payload_index(payload[0])
            if not isinstance(size, int) and len(payload := self.state.get_payload_view(size)) == 1
            else self.resolve_index(size)
            for size in sizes
        ]


def require_constants(sizes: Sequence[IntOrValue], option: str) -> list[int]:
    """Return `sizes`, the entries of `option`, as integers. Raise `TransformError` if one is not constant."""
    constants = [size for size in map(fold_to_int_or_value, sizes) if isinstance(size, int)]
    if len(constants) != len(sizes):
        raise TransformError(f"expected constant '{option}', but got a dynamic value")
    return constants


def get_payload_index(entity: MappedValue) -> IntOrValue:
    """Return the index that `entity` holds: an integer parameter, a value, or the only result of an op."""
    if isinstance(entity, IntegerAttr):
        if IntegerAttr(entity.value).value != entity.value:
            raise TransformError(f"expected a size that fits in 64 bits, but got {entity}")
        return entity.value
    values = entity.results if isinstance(entity, Op) else [entity]
    if len(values) != 1 or not isinstance(values[0], Value) or values[0].type is not index:
        error = TransformError(
            f"expected a size to be an integer or one index value, but got {describe_entity(entity)}"
        )
        if isinstance(entity, Op | Value):
            error.attach_note("the size is defined here", entity.location)
        raise error
    return values[0]


def applies[F: Callable[..., TransformResults]](*transform_op_classes: type[Op]) -> Callable[[F], F]:
    """Register a function `(transform_op, state) -> TransformResults` for `transform_op_classes`."""

    def register_adapter(function: F) -> F:
        for transform_op_class in transform_op_classes:
            adapters.add_entry(transform_op_class, function)
        return function

    return register_adapter


def applies_to_each[F: Callable[..., TransformResults]](
    transform_op_class: type[Op], *payload_classes: type[Op]
) -> Callable[[F], F]:
    """Register a function `(transform_op, op, site) -> TransformResults` for `transform_op_class`.

    It is called for each payload op of the first operand. If `payload_classes` is not empty, an op of another
    class is a silenceable failure. After a failure, the remaining ops are still transformed.
    """

    def register_adapter(function: F) -> F:
        adapters.add_entry(
            transform_op_class,
            lambda transform_op, state: apply_to_each(transform_op, state, function, payload_classes),
        )
        return function

    return register_adapter


def apply_to_each(
    transform_op: Op,
    state: TransformState,
    function: Callable[..., TransformResults],
    payload_classes: tuple[type[Op], ...] = (),
) -> TransformResults:
    """Call `function` for each payload op of the first operand, and return the concatenated results."""
    target_ops = state.ops(transform_op.operands[0])
    # Temporary bindings track each result, since a later application may replace or erase it.
    result_bindings = []
    failure: SilenceableFailure | None = None
    for target_index, target in enumerate(target_ops):
        op = state.table.get_replacement(target)
        try:
            if not isinstance(op, Op):
                raise TransformError(
                    "the target op was erased while an earlier target op was transformed:"
                    f" target index {target_index}"
                )
            if payload_classes:
                _check_target_class(op, payload_classes)
            target_results = function(
                transform_op, op, ApplicationSite(state, op, target_index, len(target_ops))
            )
        except TransformError as error:
            failure = failure or make_silenceable_failure(transform_op, error, target)
        else:
            payloads = split_results_by_handle(transform_op, target_results)
            result_bindings.append(list(map(state.table.bind, transform_op.results, payloads)))
    results = tuple(state.table.release_and_concatenate(result_bindings, len(transform_op.results)))
    if failure is not None:
        failure.results = results
        raise failure
    return results


def _check_target_class(op: Op, op_classes: tuple[type[Op], ...]) -> None:
    if not isinstance(op, op_classes):
        expected = " or ".join([f"'{cls.name}'" if cls.name else f"a {cls.__name__}" for cls in op_classes])
        raise TransformError(f"expected the target to be {expected}, but got '{op.name}'", op.location)


def require_op_class[OpT: Op](op: Op, op_class: type[OpT]) -> OpT:
    """Return the target `op`. Raise `TransformError` unless it is an instance of `op_class`."""
    _check_target_class(op, (op_class,))
    return cast(OpT, op)


def gives_patterns[P: Callable[[Any], PatternSet]](transform_op_class: type[Op]) -> Callable[[P], P]:
    """Register a function `(transform_op) -> PatternSet` for the `PatternsOp` `transform_op_class`."""

    def register_adapter(function: P) -> P:
        adapters.add_entry(transform_op_class, function)
        return function

    return register_adapter
