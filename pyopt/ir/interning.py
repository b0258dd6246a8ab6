"""The base of all attributes and types: immutable, and equal only when identical."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

AsmFormatter = Callable[["Attribute"], str]
"""Returns the text of a nested attribute or type. The printer passes one that substitutes aliases."""


class Attribute:
    """A compile-time value. Compare with `is` or `==`; both take constant time.

    A subclass names its fields in `__match_args__`, calls `intern` from a typed `__new__`,
    and implements `format_asm`.
    """

    __match_args__: ClassVar[tuple[str, ...]] = ()

    alias_prefix: ClassVar[str | None] = None
    """If set, the printer defines the attribute once, as `#prefix`, `#prefix1` and so on."""

    _instances: ClassVar[dict[tuple[Any, ...], Any]]

    def __init_subclass__(cls) -> None:
        cls._instances = {}

    @classmethod
    def intern(cls, *fields: Any) -> Self:
        instance = cls._instances.get(fields)
        if instance is None:
            instance = cls._instances[fields] = object.__new__(cls)
            # Not through `__dict__`, which would make each later read of a field slower.
            for name, value in zip(cls.__match_args__, fields):
                setattr(instance, name, value)
        return instance

    def format_asm(self, nested: AsmFormatter) -> str:
        raise NotImplementedError

    def format_asm_for_release(self, release: int, nested: AsmFormatter) -> str:
        """Return the assembly syntax of this attribute in `release`."""
        return self.format_asm(nested)

    def format_asm_in_array(self, nested: AsmFormatter) -> str:
        """Return the array element text, using `nested`. It omits the default types `i64` and `f64`."""
        return nested(self)

    def get_sub_elements(self) -> list[Attribute]:
        """Return the attributes and types that are directly nested in this one."""
        children, worklist = [], [getattr(self, name) for name in self.__match_args__]
        for field_value in worklist:
            if isinstance(field_value, Attribute):
                children.append(field_value)
            elif isinstance(field_value, tuple):
                worklist += field_value
        return children

    def __repr__(self) -> str:
        return self.format_asm(repr)

    def __deepcopy__(self, memo: object) -> Self:
        return self


class Type(Attribute):
    """The type of a value. A type is also usable as an attribute."""
