"""The intermediate values that grammar rules return to the parser before an op exists."""

from typing import Any
lazy from binascii import a2b_hex

from pyopt.ir import Attribute, ParseError, Type
from pyopt.syntax.patterns import SPACE, compiled_patterns

Fields = dict[str, Any]
"""The parsed fields of an op, by key:

- an operand field: a name (`"%x"`), a list of names, or for an `IndexList` a list of names and integers;
- `type(field)`: a type or a list of types, for an operand or result field;
- `operands`, `type(operands)`, `type(results)`: the same for all of them at once;
- a property field: its Python value;
- a region field: a `RegionText` or a `Region` already built, or a list of them;
- `arguments(field)`: the `Argument`s of that region's entry block;
- a successor field: a label (`"^bb1"`) or a list of labels;
- `attributes`: a dict of attributes, which may hold inherent ones too;
- `result count`, for `Op.normalize_parsed_fields`: the number of results before the `=`, if any.

`None` is the same as no entry. Other keys are scratch space for `Op.normalize_parsed_fields`.
"""


class Argument:
    """A block argument that an op's syntax declares."""

    def __init__(
        self,
        name: str,
        argument_type: Type,
        attributes: dict[str, Attribute] | None = None,
        location: Attribute | None = None,
    ) -> None:
        self.name = name
        self.type = argument_type
        self.attributes = attributes
        self.location = location


class RegionText:
    """An unparsed region. `start` is the offset of its `{`."""

    def __init__(self, text: str, start: int) -> None:
        self._text = text
        self.start = start

    @property
    def is_empty(self) -> bool:
        return compiled_patterns[SPACE + "}"].match(self._text, self.start + 1) is not None


class Blob:
    """A string of hexadecimal digits, `"0x..."`. It can be most of a file, so it is not copied."""

    _CHUNK_SIZE = 1 << 20

    def __init__(self, text: str, start: int, end: int) -> None:
        self._text, self._start, self._end = text, start, end

    def to_bytes(self) -> bytes:
        text, end_offset = self._text, self._end
        start_offsets = range(self._start + 2, end_offset, self._CHUNK_SIZE)
        try:
            return b"".join(
                [
                    a2b_hex(text[start_offset : min(start_offset + self._CHUNK_SIZE, end_offset)])
                    for start_offset in start_offsets
                ]
            )
        except ValueError:
            raise ParseError("expected pairs of hexadecimal digits after 0x") from None

    def __str__(self) -> str:
        return self._text[self._start : self._end]
