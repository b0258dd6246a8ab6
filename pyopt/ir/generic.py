"""Generic views of ops: unregistered ops, and properties as attributes."""

from functools import cache

from pyopt.ir.core import Op
from pyopt.ir.fields import Bodies, Operands, OptionalProperty, Results, Successors
from pyopt.ir.interning import Attribute
from pyopt.ir.properties import ATTRIBUTE
from pyopt.ir.registry import first_releases
from pyopt.ir.traits import UNREGISTERED

LATEST_RELEASE = 22
FIRST_RELEASE_WITH_PROPERTIES = 17


class UnregisteredOp(Op):
    """An op without a declaration. It is preserved, and assumed to have arbitrary effects."""

    traits = UNREGISTERED
    inputs = Operands()
    outputs = Results()
    bodies = Bodies("any")
    targets = Successors()
    opaque_properties = OptionalProperty(ATTRIBUTE)


@cache
def get_unregistered_op_class(name: str) -> type[Op]:
    return type("UnregisteredOp", (UnregisteredOp,), {"name": name, "dialect": name.partition(".")[0]})


def get_inherent_attributes(op: Op, release: int | None = None) -> dict[str, Attribute]:
    """Return the properties of `op` as attributes, including the defaults that `release` prints."""
    return {
        field.key: field.codec.encode(op.properties.get(field.name, field.default))
        for field in op.declaration.properties
        if field.name in op.properties or not (field.is_optional or _omits_default(op, field.name, release))
    }


def _omits_default(op: Op, name: str, release: int | None) -> bool:
    first_release = first_releases.get(f"{op.name}:{name}", FIRST_RELEASE_WITH_PROPERTIES)
    return release is not None and release < max(first_release, FIRST_RELEASE_WITH_PROPERTIES)


def get_all_attributes(op: Op) -> dict[str, Attribute]:
    """Return the inherent and the discardable attributes of `op`."""
    return get_inherent_attributes(op) | op.attributes
