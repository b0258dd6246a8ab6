"""Removes locations."""

from pyopt.ir import BlockArgument, Op
from pyopt.ir.locations import strip_location


def strip_debuginfo(root: Op) -> None:
    """Make the location of each op and block argument in `root` print as `loc(unknown)`."""
    for op in root.walk():
        op.location = strip_location(op.location)
        for argument in [value for block in op.get_child_blocks() for value in block.arguments]:
            assert isinstance(argument, BlockArgument)
            argument.location = strip_location(argument.location)
