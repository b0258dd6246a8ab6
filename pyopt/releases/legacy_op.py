"""The base class of legacy ops, and the registry of the release that introduced each feature."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from pyopt.ir import Op, PyoptError, Region, Value, registry
from pyopt.ir.field_checks import check_fields
from pyopt.ir.generic import LATEST_RELEASE
from pyopt.ir.lazy_dict import LazyDict
from pyopt.ir.registry import first_releases
lazy from pyopt.rewrite import Rewriter

RELEASES = (16, 19, LATEST_RELEASE)
"""The releases that can be selected. The syntax of spring 2022 counts as release 15."""

legacy_op_classes: list[type[LegacyOp]] = []


class DowngradeError(PyoptError):
    """An op has no equivalent in the target release."""

    def __init__(self, op: Op, reason: str) -> None:
        super().__init__(f"'{op.name}' cannot be written for the chosen release: {reason}", op.location)


class LegacyOp(Op):
    """The form that an op has in releases `since` to `until`.

    Deriving from the current class inherits its fields, so a rename is one line:

        class MaxF(LegacyOp, MaximumFOp, name="arith.maxf", until=17): ...

    Otherwise, override `format` or fields (`field = None` drops one), or set `current` and
    declare all fields again. The default `upgrade` and `downgrade` copy the fields of equal name.
    """

    current: ClassVar[type[Op]]
    """The MLIR 22 op class that this class represents. By default, its base class."""
    since: ClassVar[int] = 0
    is_default: ClassVar[bool] = True
    """If false, only ops that were parsed as this class are downgraded to it."""

    def __init_subclass__(cls, name: str = "", until: int | None = None) -> None:
        super().__init_subclass__(name, until)
        if name:
            if "current" not in vars(cls):
                base_classes = [
                    base_class
                    for base_class in cls.__mro__
                    if issubclass(base_class, Op) and not issubclass(base_class, LegacyOp)
                ]
                cls.current = base_classes[0] if base_classes[0].name else cls.current
            legacy_op_classes.append(cls)

    def check_before_upgrade(self) -> None:
        """Raise `VerifyError` unless the fields that `upgrade` reads are valid."""
        check_fields(self)

    def upgrade(self, rewriter: Rewriter) -> Op:
        """Return the equivalent MLIR 22 op, with the same results. `rewriter` inserts before this op."""
        return convert_op(self, self.current)

    def has_current_form(self) -> bool:
        """Return whether this op, parsed as legacy due to `claims_generic`, has a form unique to MLIR 22."""
        return False

    @classmethod
    def reinterpret_op(cls, op: Any) -> None:
        """Correct `op`, which was parsed as an MLIR 22 op from text with other semantics here."""

    @classmethod
    def can_represent(cls, op: Any) -> bool:
        """Return whether this class can represent the MLIR 22 `op`. Selects among several legacy classes."""
        return True

    @classmethod
    def downgrade(cls, op: Any, rewriter: Rewriter) -> Op:
        """Return the legacy op for `op`, with the same results, or raise `DowngradeError`."""
        return convert_op(op, cls)


@LazyDict
def get_legacy_classes(op_class: type[Op]) -> list[type[LegacyOp]]:
    """Return the legacy classes of `op_class`, oldest first, so the first match is nearest to a release."""
    registry.import_dialect_module("pyopt.releases.{}", op_class.dialect)
    return sorted(
        [cls for cls in legacy_op_classes if cls.current is op_class], key=lambda cls: cls.until or 0
    )


def convert_op[OpT: Op](op: Op, target: type[OpT], **field_overrides: Any) -> OpT:
    """Return a `target` op with the fields, attributes and regions of `op`, and `field_overrides`.

    A field that `target` lacks must be unset, or be named in `field_overrides` with any value.
    """
    target_fields = target.declaration.fields
    fields = op.get_field_values()
    for name, value in fields.items():
        is_set = name in op.properties or (value is not None and value != [])
        if is_set and name not in target_fields and name not in field_overrides:
            raise DowngradeError(op, f"'{target.name}' has no field '{name}' in that release")
    for field in op.declaration.regions:
        if field.name in target_fields and field.name not in field_overrides:
            regions = getattr(op, field.name)
            fields[field.name] = (
                list(map(Region.take_body, regions)) if field.is_variadic else regions.take_body()
            )
    arguments = {name: value for name, value in (fields | field_overrides).items() if name in target_fields}
    return target(location=op.location, attributes=op.attributes, **arguments)


def define_legacy_op(op_class: type[Op], until: int, **members: object) -> None:
    """Define a legacy op for releases up to `until` that differs from `op_class` only in `members`."""
    define_legacy_class(op_class.name, (LegacyOp, op_class), until, members)


def define_legacy_class(
    name: str, bases: tuple[type[Op], ...], until: int, members: dict[str, object]
) -> None:
    """Define the legacy op `name` for releases up to `until`, with the class attributes `members`."""
    type(f"{name.title().replace('.', '').replace('_', '')}{until}", bases, members, name=name, until=until)


def register_first_release(releases: Mapping[int, str]) -> None:
    """Register the release that introduced ops (`arith.maxnumf`), op fields (`arith.addi:overflow`),
    types and attributes (`tf32`, `!transform.any_value`), attribute keywords (`#gpu.thread:linear_dim`),
    and keys of discardable attributes (`{bufferization.manual_deallocation}`).

    Each value of `releases` is a list of such names, separated by spaces.
    """
    first_releases.update({name: release for release, names in releases.items() for name in names.split()})


expansions: dict[type[Op], Callable[[Any, Rewriter], Sequence[Value] | None]] = {}
"""For an op class, a function that computes the op's results with ops of the releases that lack it.

It returns `None`, without creating ops, if it cannot.
"""
