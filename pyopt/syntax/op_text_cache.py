"""A cache of printed ops. Ops with the same signature differ only in their operand names and labels."""

from collections.abc import Hashable

from pyopt.ir import Op
from pyopt.syntax.bounded_cache import store_bounded
from pyopt.syntax.format_printer import OpFormatter
from pyopt.syntax.patterns import name_patterns
lazy from pyopt.syntax.printer import Printer

OpTemplate = tuple[str, list[tuple[int, str]]]
"""The leading text, then for each name its operand index or `~successor_index`, and the text after it."""
OpTemplates = dict[Hashable, OpTemplate | None]
"""The template for each signature, or `None` for a signature that has occurred but has no template."""


def cache_op_text(format_op: OpFormatter) -> OpFormatter:
    """Return `format_op` with a cache for ops without regions and discardable attributes."""

    def format_cached_op(printer: Printer, op: Op) -> str:
        if op.attributes or op.regions:
            return format_op(printer, op)
        operands, successors, templates = op.operands, op.successors, printer.op_templates
        types = [value.type for value in operands + op.results]
        key = type(op), op.segments, len(operands), len(successors), *op.properties.items(), *types
        if template := templates.get(key):
            text, suffixes = template
            for index, suffix in suffixes:
                name = (
                    printer.format_label(successors[~index])
                    if index < 0
                    else printer.format_value(operands[index])
                )
                text = f"{text}{name}{suffix}"
            return text
        text = format_op(printer, op)
        # A signature gets its template on the second occurrence, so one that never repeats costs little.
        store_bounded(templates, key, _create_template(text, op, printer) if key in templates else None)
        return text

    return format_cached_op


def _create_template(text: str, op: Op, printer: Printer) -> OpTemplate | None:
    """Return the template for `text`, if it is one line that has each operand and successor of `op` once."""
    indices = {printer.format_value(value): index for index, value in enumerate(op.operands)}
    indices |= {printer.format_label(block): ~index for index, block in enumerate(op.successors)}
    if len(indices) < len(op.operands) + len(op.successors) or "\n" in text:
        return None
    segments = name_patterns[bool(op.successors)].split(text)
    names = segments[1::2]
    if sorted(names) != sorted(indices):
        return None
    return segments[0], [(indices[name], suffix) for name, suffix in zip(names, segments[2::2])]
