"""The `TilingInterface` model of `linalg.softmax`."""

from collections.abc import Sequence

from pyopt.dialects import linalg
from pyopt.interfaces.tiling import (
    TilingInterface,
)
from pyopt.ir import TransformError, get_shape
from pyopt.transforms.scf.tile_using_interface.utils import SameShapeTilingModel


@TilingInterface.register(linalg.SoftmaxOp)
class SoftmaxTilingModel(SameShapeTilingModel[linalg.SoftmaxOp]):
    def check_tiling(self, tiled_dims: Sequence[int], *, in_parallel: bool) -> None:
        if self.op.dimension in tiled_dims:
            raise TransformError(
                f"cannot tile dimension {self.op.dimension}, which the softmax normalises; decompose the"
                " op first"
            )

    def get_single_tile_size(self, loop_index: int) -> int | None:
        return get_shape(self.op.input.type)[loop_index]
