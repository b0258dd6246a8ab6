"""The releases that introduced the shard ops. The legacy mesh dialect is in `mesh.py`."""

from pyopt.ir import registry
from pyopt.releases.legacy_op import legacy_op_classes, register_first_release

registry.import_dialect_module("pyopt.releases.{}", "mesh")

register_first_release(
    {
        19: " ".join([cls.current.name for cls in legacy_op_classes if cls.current.dialect == "shard"]),
        22: """!shard.sharding shard.get_sharding shard.neighbors_linear_indices shard.shard_shape
        shard.update_halo""",
    }
)
