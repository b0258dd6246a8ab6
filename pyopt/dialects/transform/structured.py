"""Transform ops that rewrite one structured op without creating loops."""

from pyopt.dialects.transform.base import (
    FUNCTIONAL_TYPE,
    Consumed,
    ConsumingOp,
    Handle,
    MixedList,
    Produced,
    RewritingOp,
    TransformOp,
)
from pyopt.dialects.transform.types import OP_HANDLE, make_op_handle_constraint
from pyopt.ir import ArrayAttr, Flag, OptionalProperty, ParseError, Property
from pyopt.ir.properties import (
    ARRAY,
    BOOL,
    DENSE_I64_ARRAY,
    I64,
    I64_ARRAY,
    STATIC_INDICES,
    STRING,
    make_array_codec,
)
from pyopt.syntax import Fields

MATERIALIZE_OP_NAME = "bufferization.materialize_in_destination"


class GeneralizeOp(RewritingOp, name="transform.structured.generalize"):
    """Rewrite each named structured op as a `linalg.generic`."""


class DecomposeOp(RewritingOp, name="transform.structured.decompose"):
    """Rewrite each 2-D convolution or pooling op with a unit window dimension as a 1-D op."""


class SpecializeOp(RewritingOp, name="transform.structured.specialize"):
    """Rewrite each `linalg.generic` as the equivalent named op."""


class DecomposeInterfaceOp(RewritingOp, name="transform.structured.decompose_interface"):
    """Rewrite each `linalg.softmax` as structured ops, and return the last of them."""


class InterchangeOp(RewritingOp, name="transform.structured.interchange"):
    """Permute the loops of each `linalg.generic` by `iterator_interchange`."""

    iterator_interchange = Property(DENSE_I64_ARRAY, default=())
    format = f"$target (`iterator_interchange` `=` $iterator_interchange^)? {FUNCTIONAL_TYPE}"

    def verify(self) -> None:
        self.check_permutation("iterator_interchange", self.iterator_interchange)


class PackOp(RewritingOp, name="transform.structured.pack"):
    """Pack the operands of a structured op into tiles of `packed_sizes`."""

    packed_sizes = MixedList("static_packed_sizes", OP_HANDLE)
    format = f"$target `packed_sizes` `=` $packed_sizes {FUNCTIONAL_TYPE}"

    @classmethod
    def normalize_parsed_fields(cls, fields: Fields) -> None:
        handles = [size for size in fields["packed_sizes"] if isinstance(size, str)]
        if cls.until is None and len(fields["type(operands)"]) != len(handles) + 1:
            raise ParseError(
                f"expected {len(handles) + 1} operand types, for the target and each size handle,"
                f" but got {len(fields['type(operands)'])}"
            )


class PadOp(ConsumingOp, name="transform.structured.pad"):
    """Pad the operands of each structured op along `padding_dimensions`. `hoist_paddings` is from MLIR 16."""

    padding_values = Property(ARRAY, default=ArrayAttr(()))
    padding_dimensions = Property(I64_ARRAY, default=())
    pad_to_multiple_of = MixedList("static_pad_to_multiple_of")
    static_pad_to_multiple_of = OptionalProperty(STATIC_INDICES)
    nofold_flags = Property(I64_ARRAY, default=())
    hoist_paddings = OptionalProperty(I64_ARRAY)
    transpose_paddings = Property(make_array_codec(I64_ARRAY), default=())
    copy_back_op = Property(STRING, default=MATERIALIZE_OP_NAME)
    use_prescribed_tensor_shapes = Flag()
    padded = Produced()
    pad = Produced()
    copy = Produced()
    format = (
        "$target (`pad_to_multiple_of` $pad_to_multiple_of^)?"
        f" (`use_prescribed_tensor_shapes` $use_prescribed_tensor_shapes^)? {FUNCTIONAL_TYPE}"
    )

    @classmethod
    def normalize_parsed_fields(cls, fields: Fields) -> None:
        if cls.until is None and "pack_paddings" in fields.get("attributes", ()):
            raise ParseError("expected 'nofold_flags', but got its former name 'pack_paddings'")

    def verify(self) -> None:
        if not set(self.nofold_flags) <= {0, 1}:
            raise self.error(f"expected each 'nofold' flag to be 0 or 1, but got {list(self.nofold_flags)}")
        if (minimum := min([0, *self.padding_dimensions, *(self.hoist_paddings or ())])) < 0:
            raise self.error(
                f"expected non-negative 'padding_dimensions' and 'hoist_paddings', but got {minimum}"
            )
        if self.pad_to_multiple_of:
            self.expect_count(self.pad_to_multiple_of, len(self.padding_dimensions), "multiple")
        for permutation in self.transpose_paddings:
            self.check_permutation("transpose_paddings", permutation)
        if self.copy_back_op not in (MATERIALIZE_OP_NAME, "linalg.copy", "none"):
            raise self.error(
                f"expected 'copy_back_op' to be '{MATERIALIZE_OP_NAME}', 'linalg.copy' or 'none',"
                f" but got {self.copy_back_op!r}"
            )


class PadTilingInterfaceOp(ConsumingOp, name="transform.structured.pad_tiling_interface"):
    """Pad the loops of each structured op to `padding_sizes`, or to multiples of them."""

    padding_values = Property(ARRAY, default=ArrayAttr(()))
    padding_sizes = MixedList("static_padding_sizes")
    static_padding_sizes = OptionalProperty(STATIC_INDICES)
    pad_to_multiple_of = Flag()
    padded = Produced()
    pad = Produced()
    format = (
        "$target `to` (`padding_sizes` $padding_sizes^)? (`pad_to_multiple_of` $pad_to_multiple_of^)?"
        f" {FUNCTIONAL_TYPE}"
    )


class BuildPackingLoopNestOp(TransformOp, name="transform.structured.hoist_pad.build_packing_loop_nest"):
    """Create the loops before `loop` that precompute the `tensor.pad` for all iterations. The pad stays."""

    target = Handle()
    loop = Handle()
    transpose = Property(DENSE_I64_ARRAY, default=())
    packing_loop = Produced()
    format = f"$target `above` $loop (`,` `transpose` `by` $transpose^)? {FUNCTIONAL_TYPE}"

    def verify(self) -> None:
        self.check_permutation("transpose", self.transpose)


class HoistPadOp(RewritingOp, name="transform.structured.hoist_pad"):
    """Hoist each `tensor.pad` out of `num_loops` enclosing loops."""

    num_loops = Property(I64)
    transpose = Property(DENSE_I64_ARRAY, default=())
    format = f"$target `by` $num_loops `loops` (`,` `transpose` `by` $transpose^)? {FUNCTIONAL_TYPE}"

    def verify(self) -> None:
        self.check_permutation("transpose", self.transpose)


class LowerPackOp(ConsumingOp, name="transform.structured.lower_pack"):
    """Lower each `linalg.pack` to a pad, an `expand_shape` and a transpose."""

    target = Consumed(make_op_handle_constraint("linalg.pack", "tensor.pack"))
    use_insert_slice = Property(BOOL, default=True, key="lowerPadLikeWithInsertSlice")
    pad_op = Produced(make_op_handle_constraint("tensor.pad"))
    expand_shape_op = Produced(make_op_handle_constraint("tensor.expand_shape"))
    transpose_op = Produced(make_op_handle_constraint("linalg.transpose"))


class LowerUnPackOp(ConsumingOp, name="transform.structured.lower_unpack"):
    """Lower each `linalg.unpack` to a transpose, a `collapse_shape` and an `extract_slice`."""

    target = Consumed(make_op_handle_constraint("linalg.unpack", "tensor.unpack"))
    use_extract_slice = Property(BOOL, default=True, key="lowerUnpadLikeWithExtractSlice")
    empty_op = Produced(make_op_handle_constraint("tensor.empty"))
    transpose_op = Produced(make_op_handle_constraint("linalg.transpose"))
    collapse_shape_op = Produced(make_op_handle_constraint("tensor.collapse_shape"))
    extract_slice_op = Produced(make_op_handle_constraint("tensor.extract_slice"))
