"""Passes that form and distribute IREE's `flow` dispatches."""

from pyopt.ir import Op
from pyopt.passes.options import parse_integer_list
from pyopt.passes.registry import register_pass
lazy from pyopt.rewrite import Rewriter
lazy from pyopt.transforms.flow.distribution import distribute_to_workgroups
lazy from pyopt.transforms.flow.formation import form_dispatches


@register_pass("iree-flow-dispatch-linalg-on-tensors-pass", anchor="func.func")
def dispatch_linalg_on_tensors(
    op: Op, rewriter: Rewriter, *, explain: bool = False, inline_constants_max_byte_length: int = 256
) -> None:
    """Group tensor ops into dispatches, fusing only ops that bufferize in place."""
    form_dispatches(op, rewriter, explain=explain, max_constant_bytes=inline_constants_max_byte_length)


@register_pass("iree-codegen-tile-and-distribute-to-workgroups", anchor="func.func")
def tile_and_distribute(op: Op, rewriter: Rewriter, *, tile_sizes: tuple[str, ...] = ()) -> None:
    """Tile each dispatch over a grid of workgroups."""
    distribute_to_workgroups(op, rewriter, parse_integer_list("tile-sizes", tile_sizes, 0))
