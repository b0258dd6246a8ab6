"""The dialect-independent `view-op-graph` pass and its Graphviz writer."""

import sys
from collections.abc import Iterable

from pyopt.ir import Block, Op, Value
from pyopt.ir.generic import get_all_attributes
from pyopt.passes.registry import register_pass
lazy from pyopt.rewrite import Rewriter
lazy from pyopt.syntax.printer import Printer


@register_pass("view-op-graph")
def view_op_graph(
    op: Op,
    rewriter: Rewriter,
    *,
    max_label_len: int = 40,
    print_attrs: bool = True,
    print_result_types: bool = True,
) -> None:
    """Write the dataflow graph to standard error in Graphviz's DOT language."""
    graph = _DotGraph(max_label_len, print_result_types, print_attrs)
    graph.add_op(op, "  ")
    edges = [
        f"  {graph.get_node_id(value.op or value)} -> {graph.get_node_id(user)};"
        for user in op.walk()
        for value in dict.fromkeys(user.operands)
    ]
    print("\n".join(["digraph G {", "  node [shape=box];", *graph.lines, *edges, "}"]), file=sys.stderr)


class _DotGraph:
    def __init__(self, max_label_len: int, with_types: bool, with_attributes: bool) -> None:
        self.with_attributes = with_attributes
        self._printer = Printer(local_scope=True, elide_larger_than=16)
        self.max_label_len = max_label_len
        self.with_types = with_types
        self.lines: list[str] = []
        self._node_ids: dict[Op | Value | Block, int] = {}

    def get_node_id(self, entity: Op | Value | Block) -> str:
        return f"n{self._node_ids.setdefault(entity, len(self._node_ids))}"

    def _format_label(self, title: str, values: list[Value], details: Iterable[str] = ()) -> str:
        rows = [title, *[str(value.type) for value in values if self.with_types], *details]
        truncated_rows = [
            row if len(row) <= self.max_label_len else f"{row[: self.max_label_len]}..." for row in rows
        ]
        escaped_rows = [
            row.replace("\\", "\\\\").replace('"', '\\"').replace("\n", " ") for row in truncated_rows
        ]
        return '"' + "\\n".join(escaped_rows) + '"'

    def add_op(self, op: Op, indent: str) -> None:
        attributes = get_all_attributes(op) if self.with_attributes else {}
        details = [
            f"{key}: {self._printer.format_attribute(value)}" for key, value in sorted(attributes.items())
        ]
        label = self._format_label(op.name, op.results, details)
        self.lines.append(f"{indent}{self.get_node_id(op)} [label={label}];")
        for block in op.get_child_blocks():
            self.lines.append(f"{indent}subgraph cluster_{self.get_node_id(block)} {{")
            self.lines.append(f"{indent}  label={self._format_label(op.name, [])};")
            for argument in block.arguments:
                label = self._format_label(f"argument {argument.index}", [argument])
                self.lines.append(f"{indent}  {self.get_node_id(argument)} [label={label}, shape=ellipse];")
            for nested_op in block.ops:
                self.add_op(nested_op, indent + "  ")
            self.lines.append(f"{indent}}}")
