"""Transform ops that mark the choices of a schedule, for a tuner to resolve."""

from pyopt.dialects.transform.base import Produced, ProducedList, QueryOp
from pyopt.dialects.transform.control import check_yield
from pyopt.dialects.transform.types import ANY_HANDLE, PARAMETER
from pyopt.ir import (
    ArrayAttr,
    Attribute,
    Bodies,
    IntegerAttr,
    OptionalOperand,
    OptionalProperty,
    ParseError,
    Property,
    Value,
)
from pyopt.ir.properties import ATTRIBUTE, STRING
from pyopt.syntax import Printer, builds, prints


class KnobOp(QueryOp, name="transform.tune.knob"):
    """Return the `selected` one of `options` as a parameter."""

    choice_name = Property(STRING, key="name")
    options = Property(ATTRIBUTE)
    selected = OptionalProperty(ATTRIBUTE)
    result = Produced(PARAMETER)
    format = (
        "`<` $choice_name `>` (`=` $selected^ `from`)? `options` `=` $options attr-dict `->` type($result)"
    )

    def verify(self) -> None:
        if isinstance(self.options, ArrayAttr) and self.selected not in (None, *self.options.elements):
            raise self.error(f"expected 'selected' to be one of {self.options}, but got {self.selected}")


class TuneAlternativesOp(QueryOp, name="transform.tune.alternatives"):
    """Apply the region with the index `selected_region`."""

    choice_name = Property(STRING, key="name")
    selected_region_attr = OptionalProperty(ATTRIBUTE)
    selected_region_param = OptionalOperand(PARAMETER)
    outputs = ProducedList(ANY_HANDLE)
    alternatives = Bodies(terminator="transform.yield")
    format = (
        "`<` $choice_name `>` (`selected_region` `=`"
        " custom<transform_selected_region>($selected_region_attr, $selected_region_param)^)?"
        " attr-dict-with-keyword (`:` type($selected_region_param)^)? (`->` type($outputs)^)? $alternatives"
    )

    def get_region_index(self, selection: Attribute) -> int:
        """Return `selection` as an index of a region. Raise `VerifyError` if it is none."""
        if not isinstance(selection, IntegerAttr) or not 0 <= selection.value < len(self.regions):
            raise self.error(f"expected a region index in [0, {len(self.regions)}), but got {selection}")
        return selection.value

    def verify_regions(self) -> None:
        if self.selected_region_attr is not None:
            self.get_region_index(self.selected_region_attr)
        for region in self.regions:
            self.expect_count(region.entry.arguments, 0, "block argument")
            check_yield(self, region.entry, self.result_types)


@builds("transform_selected_region")
def _build_selected_region(selection: Attribute | str) -> tuple[Attribute | None, str | None]:
    if not isinstance(selection, str | IntegerAttr):
        raise ParseError(f"expected 'selected_region' to be an integer or a parameter, but got {selection}")
    return (None, selection) if isinstance(selection, str) else (selection, None)


@prints("transform_selected_region")
def _print_selected_region(printer: Printer, attribute: IntegerAttr | None, parameter: Value | None) -> str:
    return str(attribute.value) if attribute else printer.format_values([parameter] if parameter else [])
