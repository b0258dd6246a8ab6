"""Legacy versions of the transform ops that rewrite one structured op."""

from pyopt.dialects.transform.base import FUNCTIONAL_TYPE
from pyopt.dialects.transform.structured import DecomposeOp, GeneralizeOp, InterchangeOp, PackOp, PadOp
from pyopt.dialects.transform.types import pdl_operation
from pyopt.ir import Op, Property, Value
from pyopt.ir.properties import I64_ARRAY
from pyopt.releases import DowngradeError, LegacyOp, register_first_release
from pyopt.releases.legacy_op import convert_op
from pyopt.releases.transform.untyped import UntypedLegacyOp
from pyopt.rewrite import Rewriter

register_first_release(
    {
        19: "transform.structured.hoist_pad transform.structured.lower_pack"
        " transform.structured.lower_unpack transform.structured.decompose_interface"
        " transform.structured.specialize",
        22: "transform.apply_patterns.linalg.decompose_pad"
        " transform.apply_patterns.linalg.decompose_pack_unpack"
        " transform.structured.lower_pack:use_insert_slice"
        " transform.structured.lower_unpack:use_extract_slice",
    }
)


class Generalize16(UntypedLegacyOp, GeneralizeOp, name="transform.structured.generalize", until=16): ...


class Decompose16(UntypedLegacyOp, DecomposeOp, name="transform.structured.decompose", until=16): ...


class Interchange16(UntypedLegacyOp, InterchangeOp, name="transform.structured.interchange", until=16): ...


class Pack16(LegacyOp, PackOp, name="transform.structured.pack", until=16):
    """The version whose function type omits the size handles."""

    format = "$target `packed_sizes` `=` $packed_sizes attr-dict `:` functional-type($target, results)"


class Pad19(LegacyOp, PadOp, name="transform.structured.pad", until=19):
    """The version with `pack_paddings`, without `hoist_paddings` and `use_prescribed_tensor_shapes`."""

    since = 17
    nofold_flags = Property(I64_ARRAY, default=(), key="pack_paddings")
    hoist_paddings = use_prescribed_tensor_shapes = None  # type: ignore[assignment]
    format = f"$target (`pad_to_multiple_of` $pad_to_multiple_of^)? {FUNCTIONAL_TYPE}"


class Pad16(UntypedLegacyOp, PadOp, name="transform.structured.pad", until=16):
    """The version that returns only the padded op and creates no copy back."""

    nofold_flags = Property(I64_ARRAY, default=(), key="pack_paddings")
    pad_to_multiple_of = static_pad_to_multiple_of = None  # type: ignore[assignment]
    copy_back_op = use_prescribed_tensor_shapes = pad = copy = None  # type: ignore[assignment]
    hoist_paddings = Property(I64_ARRAY, default=())
    preferred_for_generic_form = True
    format = "$target attr-dict"

    def upgrade(self, rewriter: Rewriter) -> Op:
        new_op = convert_op(self, PadOp, copy_back_op="none", pad=pdl_operation, copy=pdl_operation)
        self.results += [Value(pdl_operation, self, result_index) for result_index in (1, 2)]
        return new_op

    @classmethod
    def create_legacy_op(cls, op: PadOp) -> Op:
        if op.pad.uses or op.copy.uses:
            raise DowngradeError(
                op,
                "that release has no 'pad' and 'copy' results, but they are used"
                f": '{'pad' if op.pad.uses else 'copy'}' has uses",
            )
        legacy_op = convert_op(op, cls, copy_back_op=None, pad=None, copy=None)
        del op.results[1:]
        return legacy_op
