"""A cached analysis of the branches into each block."""

from pyopt.ir import Block, Op, Region
from pyopt.rewrite import Listener, Rewriter


class PredecessorIndex(Listener):
    """Scans each region once, and is then updated by the rewriter's notifications."""

    def __init__(self) -> None:
        self._scanned: set[Region] = set()
        self._candidates: dict[Block, dict[Op, None]] = {}

    def notify_op_inserted(self, op: Op) -> None:
        for block in op.successors:
            self._candidates.setdefault(block, {})[op] = None

    notify_op_modified = notify_op_inserted

    def get_branches_into(self, block: Block, limit: int) -> list[Op]:
        """Return at most `limit` ops that branch to `block`."""
        region = block.region
        if region is not None and region not in self._scanned:
            self._scanned.add(region)
            for source in region.blocks:
                if source.last is not None:
                    self.notify_op_inserted(source.last)
        candidates = self._candidates.get(block, {})
        branch_ops: list[Op] = []
        while candidates and len(branch_ops) < limit:
            op = candidates.popitem()[0]
            if op.block is not None and block in op.successors:
                branch_ops.append(op)
        candidates.update(dict.fromkeys(branch_ops))
        return branch_ops


def get_unique_branch_into(block: Block, rewriter: Rewriter) -> Op | None:
    """Return the only op that branches to `block`, by any number of edges, or `None`."""
    branch_ops = rewriter.get_cached_analysis(PredecessorIndex).get_branches_into(block, limit=2)
    return branch_ops[0] if len(branch_ops) == 1 else None
