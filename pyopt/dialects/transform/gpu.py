"""Transform ops that map `scf.forall` loops to the blocks and threads of a GPU."""

from pyopt.dialects.transform.base import FUNCTIONAL_TYPE, Consumed, Produced, TransformOp
from pyopt.ir import Flag, Property
from pyopt.ir.properties import BOOL, DENSE_I64_ARRAY, I64


class MapForallToBlocksOp(TransformOp, name="transform.gpu.map_forall_to_blocks"):
    """Distribute the outermost `scf.forall` of each target over the blocks of a `gpu.launch`."""

    target = Consumed()
    grid_dims = Property(DENSE_I64_ARRAY, default=())
    generate_gpu_launch = Flag()
    result = Produced()
    format = (
        "$target (`generate_gpu_launch` $generate_gpu_launch^)? (`grid_dims` `=` $grid_dims^)?"
        f" {FUNCTIONAL_TYPE}"
    )

    def verify(self) -> None:
        if len(self.grid_dims) not in (0, 3):
            raise self.error(f"expected 'grid_dims' to have 0 or 3 sizes, but got {list(self.grid_dims)}")


class MapNestedForallToThreadsOp(TransformOp, name="transform.gpu.map_nested_forall_to_threads"):
    """Distribute each `scf.forall` in a `gpu.launch` over the threads of a block of `block_dims`."""

    target = Consumed()
    block_dims = Property(DENSE_I64_ARRAY, default=())
    sync_after_distribute = Property(BOOL, default=True)
    warp_size = Property(I64, default=32)
    result = Produced()
    format = (
        "$target `block_dims` `=` $block_dims (`sync_after_distribute` `=` $sync_after_distribute^)?"
        f" (`warp_size` `=` $warp_size^)? {FUNCTIONAL_TYPE}"
    )
