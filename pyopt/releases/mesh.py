"""Release 19's mesh dialect, later renamed shard. A sharding is an attribute of `mesh.shard`, not an op."""

from typing import Any, Self

from pyopt.dialects import shard
from pyopt.dialects.shard.attributes import AXES, REDUCTION_KINDS, format_partial, format_split_axes
from pyopt.ir import Attribute, Flag, Op, Operand, Property, Result, SymbolRefAttr
from pyopt.ir.constraints import RANKED_MEMREF, RANKED_TENSOR
from pyopt.ir.interning import AsmFormatter
from pyopt.ir.properties import SYMBOL_REF, make_attribute_codec, make_dialect_enum_codec
from pyopt.releases.legacy_op import (
    DowngradeError,
    LegacyOp,
    convert_op,
    define_legacy_class,
    legacy_op_classes,
)
from pyopt.rewrite import Rewriter
from pyopt.syntax import builds, register_dialect_syntax

_RELEASE = 19


class MeshShardingAttr(Attribute):
    __match_args__ = ("mesh", "split_axes", "partial_type", "partial_axes")
    mesh: str
    split_axes: shard.SplitAxes
    partial_type: str
    partial_axes: shard.Axes

    def __new__(cls, mesh: str, split_axes: shard.SplitAxes, partial: tuple[str, shard.Axes] | None) -> Self:
        return cls.intern(mesh, split_axes, *(partial or ("sum", ())))

    def format_body(self, format_nested: AsmFormatter) -> str:
        partial_text = (
            self.partial_axes and f", partial = {format_partial(None, self.partial_type, self.partial_axes)}"
        )
        return f"<{SymbolRefAttr(self.mesh)}, {format_split_axes(self.split_axes)}{partial_text or ''}>"

    def format_asm(self, format_nested: AsmFormatter) -> str:
        return f"#mesh.shard{self.format_body(format_nested)}"


builds("mesh_sharding")(MeshShardingAttr)
register_dialect_syntax("#mesh.shard", "mesh_sharding")

_SHARDING = make_attribute_codec("a #mesh.shard<...>", MeshShardingAttr)


class MeshShard(LegacyOp, name="mesh.shard", until=_RELEASE):
    current = shard.ShardOp
    since = _RELEASE
    result_name = shard.ShardOp.result_name
    src = Operand(RANKED_TENSOR, like="result")
    layout = Property(
        _SHARDING.with_syntax("mesh_annotation", MeshShardingAttr.format_body, _SHARDING.decode), key="shard"
    )
    annotate_for_users = Flag()
    result = Result(RANKED_TENSOR)
    format = "$src `to` $layout (`annotate_for_users` $annotate_for_users^)? attr-dict `:` type($result)"

    def upgrade(self, rewriter: Rewriter) -> Op:
        layout = self.layout
        sharding = shard.ShardingOp(
            grid=layout.mesh,
            split_axes=layout.split_axes,
            partial_axes=layout.partial_axes,
            partial_type=layout.partial_type,
        )
        sharding.source_version_class = _InlinedSharding
        return convert_op(self, shard.ShardOp, layout=None, sharding=rewriter.value(sharding))

    @classmethod
    def downgrade(cls, op: Any, rewriter: Rewriter) -> Op:
        source = op.sharding.op
        if not isinstance(source, shard.ShardingOp) or source.sharding.halo_sizes or source.sharding.offsets:
            raise DowngradeError(op, "expected a constant sharding without halos or offsets")
        # Release 19 writes the replicated shardings that it infers as `[]`.
        split_axes = source.split_axes if op.source_version_class else source.sharding.split_axes
        layout = MeshShardingAttr(source.grid, split_axes, (source.partial_type, source.partial_axes))
        return convert_op(op, cls, sharding=None, layout=layout)


class _InlinedSharding(LegacyOp):
    current = shard.ShardingOp
    since = until = _RELEASE

    @classmethod
    def downgrade(cls, op: Any, rewriter: Rewriter) -> Op:
        if not all(isinstance(user, shard.ShardOp) for user in op.result.users):
            raise DowngradeError(
                op, "a sharding is an attribute in that release, so only 'mesh.shard' can use it"
            )
        for user in op.result.users:
            user_rewriter = rewriter.before(user)
            user_rewriter.replace_with(user, MeshShard.downgrade(user, user_rewriter))
        return op  # Now unused, so replacing it with itself erases it.


legacy_op_classes.append(_InlinedSharding)

_OVERRIDDEN_FIELDS = {
    "grid": Property(SYMBOL_REF, key="mesh"),
    "grid_axes": Property(AXES, default=(), key="mesh_axes"),
    "reduction": Property(
        make_dialect_enum_codec("#mesh.partial<", REDUCTION_KINDS, angled=True), default="sum"
    ),
}


class _Renamed(LegacyOp):
    since = _RELEASE

    @classmethod
    def downgrade(cls, op: Any, rewriter: Rewriter) -> Op:
        if any(map(RANKED_MEMREF.accepts, [*op.operand_types, *op.result_types])):
            raise DowngradeError(op, "expected tensor operands and results, but got a memref")
        return convert_op(op, cls)


def _define_mesh_op(current: type[Op]) -> None:
    """Define the legacy op for `current`, with `mesh` in place of `shard` and `grid` in its names."""
    members: dict[str, object] = {
        name: field for name, field in _OVERRIDDEN_FIELDS.items() if name in current.declaration.fields
    }
    members["format"] = (current.format or "").replace("`grid_axes`", "`mesh_axes`")
    members["result_name"] = current.result_name.replace("grid", "mesh")
    name = current.name.replace("shard", "mesh").replace("grid", "mesh")
    define_legacy_class(name, (_Renamed, current), _RELEASE, members)


for _op in (
    shard.GridOp,
    shard.GridShapeOp,
    shard.ProcessMultiIndexOp,
    shard.ProcessLinearIndexOp,
    shard.AllGatherOp,
    shard.AllReduceOp,
    shard.AllSliceOp,
    shard.AllToAllOp,
    shard.BroadcastOp,
    shard.GatherOp,
    shard.RecvOp,
    shard.ReduceOp,
    shard.ReduceScatterOp,
    shard.ScatterOp,
    shard.SendOp,
    shard.ShiftOp,
):
    _define_mesh_op(_op)
