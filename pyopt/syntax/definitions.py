"""The file-level definitions: aliases, resources and the IDs of distinct attributes."""

from pyopt.ir import Attribute, Location, ParseError
from pyopt.ir.attributes import DistinctAttr
from pyopt.ir.elements import Resource
from pyopt.ir.lazy_dict import LazyDict
from pyopt.limits import MAX_ALIAS_SIZE, MAX_ATTRIBUTE_DEPTH

NESTING_LIMIT_MESSAGE = f"types and attributes nest deeper than the limit of {MAX_ATTRIBUTE_DEPTH}"


class Definitions:
    def __init__(self) -> None:
        self.aliases: dict[str, Attribute] = {}
        self.resources = LazyDict(Resource)
        self.distinct: dict[int, DistinctAttr] = {}
        self._depth_and_size = LazyDict(self._compute_depth_and_size)

    def define_alias(self, name: str, value: Attribute, location: Location) -> None:
        if name in self.aliases:
            raise ParseError(f"the alias '{name}' is defined twice", location)
        self.check_expansion(f"'{name}'", value, location)
        self.aliases[name] = value

    def check_expansion(self, description: str, value: Attribute, location: Location) -> None:
        """Raise `ParseError` if `value` exceeds a limit. Shared parts can expand exponentially."""
        depth, size = self._depth_and_size[value]
        if depth > MAX_ATTRIBUTE_DEPTH:
            raise ParseError(NESTING_LIMIT_MESSAGE, location)
        if size > MAX_ALIAS_SIZE:
            raise ParseError(
                f"{description} stands for more than the limit of {MAX_ALIAS_SIZE} parts", location
            )

    def _compute_depth_and_size(self, attribute: Attribute) -> tuple[int, int]:
        if attribute.alias_prefix in ("map", "set"):
            return 1, 1
        child_metrics = [self._depth_and_size[child] for child in attribute.get_sub_elements()]
        size = 0 if attribute.alias_prefix else sum([size for _, size in child_metrics])
        return 1 + max([depth for depth, _ in child_metrics], default=0), 1 + size


class ParseContext:
    """The value of the terminal `HERE`: the file's definitions and the current location."""

    def __init__(self, definitions: Definitions, location: Location) -> None:
        self.definitions = definitions
        self.location = location
