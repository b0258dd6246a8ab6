"""Transform ops that change the data layout of structured ops, or rewrite one op in terms of others."""

from pyopt.dialects.transform.base import (
    FUNCTIONAL_TYPE,
    Consumed,
    ConsumingOp,
    MixedList,
    Produced,
    RewritingOp,
    TransformOp,
)
from pyopt.dialects.transform.types import OP_HANDLE
from pyopt.ir import Body, Property, i32
from pyopt.ir.properties import DENSE_I64_ARRAY, make_integer_enum_codec
from pyopt.ir.traits import GRAPH_REGIONS, ISOLATED, NO_TERMINATOR, TEMPLATE_REGIONS


class PackGreedilyOp(TransformOp, name="transform.structured.pack_greedily"):
    """Pack the innermost M, N and K loops of each contraction. Other structured ops stay unchanged."""

    target = Consumed()
    matmul_packed_sizes = MixedList("static_matmul_packed_sizes", OP_HANDLE)
    matmul_padded_sizes_next_multiple_of = Property(DENSE_I64_ARRAY, default=())
    matmul_inner_dims_order = Property(DENSE_I64_ARRAY, default=())
    packed_op = Produced()
    format = (
        "$target `matmul_packed_sizes` `=` $matmul_packed_sizes"
        " (`matmul_padded_sizes_next_multiple_of` `=` $matmul_padded_sizes_next_multiple_of^)?"
        f" `matmul_inner_dims_order` `=` $matmul_inner_dims_order {FUNCTIONAL_TYPE}"
    )

    def verify(self) -> None:
        self.expect_count(self.matmul_packed_sizes, 3, "packed size")
        self.expect_count(self.matmul_inner_dims_order, 3, "inner dimension")
        self.check_permutation("matmul_inner_dims_order", self.matmul_inner_dims_order)
        if multiples := self.matmul_padded_sizes_next_multiple_of:
            self.expect_count(multiples, 3, "multiple")
        for name, size, multiple in zip("MNK", self.matmul_packed_sizes, multiples):
            if multiple < 0:
                raise self.error(f"expected a non-negative multiple for {name}, but got {multiple}")
            if multiple and size != 0:
                raise self.error(
                    f"expected a packed size of 0 for {name}, which has the multiple {multiple}"
                    f", but got {size}"
                )


class PackTransposeOp(TransformOp, name="transform.structured.pack_transpose"):
    """Permute the outer and the tile dimensions of one packed operand of a structured op."""

    target_pack_or_un_pack_op = Consumed()
    target_linalg_op = Consumed()
    outer_perm = Property(DENSE_I64_ARRAY, default=())
    inner_perm = Property(DENSE_I64_ARRAY, default=())
    packed_op = Produced()
    pack_op = Produced()
    un_pack_op = Produced()
    format = (
        "$target_pack_or_un_pack_op `with_compute_op` `(` $target_linalg_op `)`"
        f" (`outer_perm` `=` $outer_perm^)? (`inner_perm` `=` $inner_perm^)? {FUNCTIONAL_TYPE}"
    )

    def verify(self) -> None:
        self.check_permutation("outer_perm", self.outer_perm)
        self.check_permutation("inner_perm", self.inner_perm)
        if not (self.outer_perm or self.inner_perm):
            raise self.error("expected 'outer_perm' or 'inner_perm', but got neither")


class ConvertConv2DToImg2ColOp(ConsumingOp, name="transform.structured.convert_conv2d_to_img2col"):
    """Rewrite each 2-D convolution as a copy of its input windows into a matrix, and a contraction."""

    img2col_tensor = Produced()
    transformed = Produced()


class TransposeConv2DOp(RewritingOp, name="transform.structured.transpose_conv2d"):
    """Rewrite each convolution with an FHWC filter as a transpose and a convolution with an HWCF filter."""


class TransposeMatmulOp(RewritingOp, name="transform.structured.transpose_matmul"):
    """Transpose one input of each matmul, and its indexing map to match."""

    input_to_transpose = Property(
        make_integer_enum_codec("lhs rhs", i32), default="lhs", key="inputToTranspose"
    )
    format = f"$target (`<` $input_to_transpose^ `>`)? {FUNCTIONAL_TYPE}"


class FlattenElementwiseLinalgOp(RewritingOp, name="transform.structured.flatten_elementwise"):
    """Collapse the loops and operands of each elementwise structured op to one dimension."""


class RewriteInDestinationPassingStyleOp(
    RewritingOp, name="transform.structured.rewrite_in_destination_passing_style"
):
    """Rewrite each `tensor.from_elements`, `tensor.generate` or `tensor.pad` as ops with a destination."""


class InsertSliceToCopyOp(RewritingOp, name="transform.structured.insert_slice_to_copy"):
    """Make the copy of each `insert_slice` or `parallel_insert_slice` an explicit `linalg.copy`."""


class LinalgCopyToMemrefOp(RewritingOp, name="transform.structured.linalg_copy_to_memref"):
    """Rewrite each `linalg.copy` on memrefs as a `memref.copy`."""


class HoistRedundantVectorBroadcastsOp(
    RewritingOp, name="transform.structured.hoist_redundant_vector_broadcasts"
):
    """Hoist pairs of `vector.extract` and `vector.broadcast` on an `iter_arg` out of `scf.for` loops."""


class ReplaceOp(TransformOp, name="transform.structured.replace"):
    """Replace each target op, which has no operands, with a clone of the op in the region."""

    traits = ISOLATED | NO_TERMINATOR | GRAPH_REGIONS | TEMPLATE_REGIONS
    target = Consumed()
    replacement = Produced()
    body = Body()
    format = "$target attr-dict-with-keyword $body `:` functional-type(operands, results)"

    def verify_regions(self) -> None:
        ops = [op for block in self.body.blocks for op in block.ops]
        self.expect_count(ops, 1, "replacement op")
        if ops[0].operands:
            raise ops[0].error(f"expected a replacement without operands, but got {len(ops[0].operands)}")
