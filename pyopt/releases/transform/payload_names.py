"""Converts the payload op names in the attributes and handle types of transform ops to a target release."""

from pyopt.dialects.transform.types import OperationType
from pyopt.ir import FunctionType, Op, Type, registry
from pyopt.releases.legacy_op import LegacyOp, get_legacy_classes

_OP_NAME_PROPERTIES = ("ops", "op_name", "op_names", "function_type")


def _is_plain_rename(op_class: type[Op]) -> bool:
    """Return whether `op_class` represents every op of its current class, so both names are equivalent."""
    return (
        issubclass(op_class, LegacyOp)
        and op_class.is_default
        and op_class.can_represent.__code__ is LegacyOp.can_represent.__code__
    )


def get_op_name_in_release(name: str, release: int) -> str:
    """Return the name in `release` of the op that is called `name` in any release."""
    legacy_classes = [
        op_class
        for op_class in registry.find_legacy_ops(name)
        if issubclass(op_class, LegacyOp) and _is_plain_rename(op_class)
    ]
    current_class = registry.find_op(name) or (legacy_classes[0].current if legacy_classes else None)
    if current_class is None:
        return name
    for op_class in get_legacy_classes(current_class):
        if _is_plain_rename(op_class) and op_class.since <= release <= (op_class.until or 0):
            return op_class.name
    return current_class.name


def convert_payload_op_names(op: Op, release: int) -> None:
    """Convert the payload op names in the transform or pdl op `op` to those of `release`, in place."""

    def convert_type(old_type: Type) -> Type:
        if isinstance(old_type, FunctionType):
            return FunctionType(map(convert_type, old_type.inputs), map(convert_type, old_type.results))
        return (
            OperationType(get_op_name_in_release(old_type.op_name, release))
            if isinstance(old_type, OperationType)
            else old_type
        )

    arguments = [value for block in op.get_materialized_blocks() for value in block.arguments]
    for value in (*op.results, *arguments):
        value.type = convert_type(value.type)
    for key in _OP_NAME_PROPERTIES:
        match op.properties.get(key):
            case str(name):
                op.set_fields(**{key: get_op_name_in_release(name, release)})
            case tuple(names):
                op.set_fields(**{key: [get_op_name_in_release(name, release) for name in names]})
            case FunctionType() as old_type:
                op.set_fields(**{key: convert_type(old_type)})
