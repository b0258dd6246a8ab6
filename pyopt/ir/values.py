"""SSA values: results of ops, and arguments of blocks."""

import builtins

from pyopt.ir.attributes import IntegerAttr
from pyopt.ir.diagnostics import UNKNOWN_LOCATION, Location
from pyopt.ir.interning import Attribute, Type
from pyopt.ir.traits import CONSTANT
lazy from pyopt.ir.blocks import Block
lazy from pyopt.ir.core import Op

Use = tuple["Op", int]
"""A user op and an operand index."""

_MAX_TUPLE_USES = 8


class Value:
    """An SSA value. `op` is its defining op, or `None` for a block argument.

    `uses` holds its uses, oldest first. A short list is a tuple, to save memory; a long one is the keys of a
    dictionary, for constant-time removal.
    """

    __slots__ = ("index", "op", "type", "uses")

    def __init__(self, value_type: Type, op: Op | None = None, index: int = 0) -> None:
        self.type = value_type
        self.op = op
        self.index = index
        self.uses: tuple[Use, ...] | dict[Use, None] = ()

    def add_use(self, use: Use) -> None:
        uses = self.uses
        if type(uses) is not tuple:
            uses[use] = None  # type: ignore[index]
        elif len(uses) < _MAX_TUPLE_USES:
            self.uses = uses + (use,)  # noqa: RUF005 (unpacking builds a list first)
        else:
            self.uses = dict.fromkeys((*uses, use))

    def remove_use(self, use: Use) -> None:
        uses = self.uses
        if len(uses) == 1:
            self.uses = ()
        elif type(uses) is tuple:
            use_index = uses.index(use)
            self.uses = uses[:use_index] + uses[use_index + 1 :]
        else:
            del uses[use]  # type: ignore[union-attr]

    @property
    def block(self) -> Block:
        assert self.op is not None and self.op.block is not None, "the value is in no block"
        return self.op.block

    @property
    def location(self) -> Location:
        return self.op.location if self.op else UNKNOWN_LOCATION

    @property
    def users(self) -> list[Op]:
        return list(dict.fromkeys([user for user, _ in self.uses]))

    @property
    def constant(self) -> Attribute | None:
        """The value's attribute if a constant op defines it, else `None`."""
        op = self.op
        return op.value if op is not None and op.traits & CONSTANT else None  # type: ignore[attr-defined]

    def type_as[TypeT: Type](self, cls: builtins.type[TypeT]) -> TypeT:
        """Return the value's type, asserting that it is an instance of `cls`."""
        assert isinstance(self.type, cls), f"expected a {cls.__name__}, but got {self.type}"
        return self.type

    def replace_uses(self, new_value: Value, *, newest_first: bool = False) -> list[Use]:
        """Move all uses to `new_value`, oldest or `newest_first`, and return them in that order."""
        uses = list(reversed(self.uses) if newest_first else self.uses)
        self.uses = ()
        for use in uses:
            use[0].operands[use[1]] = new_value
            new_value.add_use(use)
        return uses

    def __repr__(self) -> str:
        owner = f"result {self.index} of {self.op.name}" if self.op else f"argument {self.index}"
        return f"<{owner}: {self.type}>"


def add_uses(user: Op, operands: list[Value]) -> None:
    """Record that `user` uses `operands`. The first use of a value is the common case, and needs no call."""
    operand_index = 0
    for value in operands:
        if value.uses:
            value.add_use((user, operand_index))
        else:
            value.uses = ((user, operand_index),)
        operand_index += 1  # noqa: SIM113 (`enumerate` is slower for so few elements)


def remove_uses(user: Op, operands: list[Value]) -> None:
    """Undo `add_uses` of `user` and `operands`."""
    operand_index = 0
    for value in operands:
        value.remove_use((user, operand_index))
        operand_index += 1  # noqa: SIM113 (`enumerate` is slower for so few elements)


class BlockArgument(Value):
    __slots__ = ("_block", "_location")

    def __init__(self, value_type: Type, block: Block, index: int, location: Location) -> None:
        self.type, self.op, self.index, self.uses = value_type, None, index, ()
        self._block = block
        self._location = location

    @property
    def block(self) -> Block:
        return self._block

    @block.setter
    def block(self, block: Block) -> None:
        self._block = block

    @property
    def location(self) -> Location:
        return self._location

    @location.setter
    def location(self, location: Location) -> None:
        self._location = location


IntOrValue = int | Value
"""A static integer or a dynamic SSA value, like MLIR's `OpFoldResult`."""


def fold_to_int_or_value(value: IntOrValue) -> IntOrValue:
    """Return the integer if `value` is defined by an integer constant op, else `value` itself."""
    if isinstance(value, Value) and isinstance(constant := value.constant, IntegerAttr):
        return constant.value
    return value
