"""The base class of the ops that define a global variable."""

from pyopt.ir import Attribute, MemRefType, Op, Property, TensorType, Type, unit
from pyopt.ir.properties import SYMBOL_NAME
from pyopt.ir.traits import SYMBOL


class GlobalLike(Op):
    """A symbol that names memory which outlives a call. Its members mean what those of `memref.global` do."""

    traits = SYMBOL
    sym_name = Property(SYMBOL_NAME)

    @property
    def value_type(self) -> Type:
        """The declared type of the variable."""
        raise NotImplementedError

    @property
    def constant(self) -> bool:
        return False

    @property
    def initial_value(self) -> Attribute | None:
        """The elements, `unit` if they are undefined, or `None` for an external global.

        By default, it is the optional property `value`.
        """
        value: Attribute = self.properties.get("value", unit)
        return value

    @property
    def buffer_type(self) -> MemRefType | None:
        """The type of the memory, if `value_type` is a memref or a statically shaped tensor."""
        if isinstance(value_type := self.value_type, MemRefType):
            return value_type
        if isinstance(value_type, TensorType) and value_type.is_static:
            return MemRefType(value_type.shape, value_type.element_type)
        return None
