"""Legacy ops of the gpu dialect, and the ops, fields and attributes that older releases lack."""

from pyopt.dialects.gpu.kernels import ModuleOp
from pyopt.dialects.gpu.launches import LaunchFuncOp, LaunchOp
from pyopt.ir import Body, Op
from pyopt.ir.traits import NO_TERMINATOR, PURE, TERMINATOR
from pyopt.releases.legacy_op import LegacyOp, convert_op, register_first_release
from pyopt.rewrite import Rewriter

_DIMENSION_OPS = ("thread_id", "block_id", "block_dim", "grid_dim", "global_id", "cluster_id", "cluster_dim")
_INDEX_OPS = (*_DIMENSION_OPS, "lane_id", "subgroup_id", "num_subgroups", "subgroup_size")

register_first_release(
    {
        17: "gpu.host_unregister",
        18: "gpu.cluster_id gpu.cluster_dim gpu.launch:cluster_size_x gpu.launch_func:cluster_size_x",
        19: "gpu.func:known_block_size gpu.func:known_grid_size "
        + " ".join([f"gpu.{name}:upper_bound" for name in _INDEX_OPS]),
        22: "gpu.printf gpu.launch:module gpu.launch:function gpu.func:known_cluster_size",
    }
)
register_first_release(
    {
        17: "#gpu.memory_space #gpu.warp",
        18: "#gpu.warpgroup #gpu.block:linear_dim #gpu.thread:linear_dim #gpu.warp:linear_dim",
        21: "#gpu.lane #gpu.mask",
    }
)


class _LaunchWithoutClusters(LegacyOp):
    """A launch that has fewer operand segments, by whose number its generic form is recognized."""

    preferred_for_generic_form = True

    def has_current_form(self) -> bool:
        return len(self.segments) == len(self.current.declaration.operands)

    def check_before_upgrade(self) -> None:
        if not self.has_current_form():
            super().check_before_upgrade()

    def upgrade(self, rewriter: Rewriter) -> Op:
        if not self.has_current_form():
            return super().upgrade(rewriter)
        regions = [region.take_body() for region in self.regions]
        return self.current.create(
            self.operands,
            self.result_types,
            self.properties,
            self.attributes,
            regions,
            segments=self.segments,
        )


class Launch17(_LaunchWithoutClusters, LaunchOp, name="gpu.launch", until=17):
    cluster_size_x = cluster_size_y = cluster_size_z = module = function = None


class LaunchFunc17(_LaunchWithoutClusters, LaunchFuncOp, name="gpu.launch_func", until=17):
    cluster_size_x = cluster_size_y = cluster_size_z = stream = None


class TerminatedModule(LegacyOp, ModuleOp, name="gpu.module", until=19):
    """`gpu.module` whose body ends with `gpu.module_end`."""

    traits = ModuleOp.traits & ~NO_TERMINATOR
    body = Body(terminator="gpu.module_end")

    @classmethod
    def downgrade(cls, op: ModuleOp, rewriter: Rewriter) -> Op:
        rewriter.at_end(op.body.entry).insert(ModuleEnd())
        return convert_op(op, cls)


class ModuleEnd(LegacyOp, name="gpu.module_end", until=19):
    """The terminator of a `gpu.module`, which is merged into its parent."""

    current = ModuleOp
    is_default = False
    traits = PURE | TERMINATOR
    format = "attr-dict"

    def upgrade(self, rewriter: Rewriter) -> Op:
        if not isinstance(module := self.parent, ModuleOp) or self.next is not None:
            raise self.error("must be the last op of a 'gpu.module'")
        return module

    @classmethod
    def downgrade(cls, op: ModuleOp, rewriter: Rewriter) -> Op:
        return TerminatedModule.downgrade(op, rewriter)
