"""Legacy ops of the linalg dialect, including those that were later merged into other ops."""

from typing import Any, ClassVar

from pyopt.dialects import linalg, tensor
from pyopt.dialects.linalg import scalars
from pyopt.dialects.linalg.named import CAST, parse_indexing_maps
from pyopt.dialects.linalg.syntax import Attributes, build_operand_fields
from pyopt.ir import (
    IndexList,
    Op,
    OptionalProperty,
    Property,
    Result,
    Type,
    Value,
    get_element_type_or_self,
)
from pyopt.ir.constraints import RANKED_TENSOR
from pyopt.ir.generic import LATEST_RELEASE
from pyopt.ir.properties import make_dialect_enum_codec
from pyopt.releases.legacy_op import LegacyOp, convert_op, define_legacy_class, register_first_release
from pyopt.rewrite import Rewriter
from pyopt.syntax import Fields, Printer, builds, prints

_FIRST_RELEASES = {
    17: "add sub mul div div_unsigned max exp log abs ceil floor negf conv_3d_ncdhw_fcdhw"
    " depthwise_conv_1d_ncw_cw depthwise_conv_3d_ncdhw_cdhw",
    18: "batch_mmt4d batch_vecmat conv_2d_nhwc_fhwc_q conv_2d_ngchw_gfchw",
    19: "min powf select reciprocal round sqrt rsqrt square tanh erf conv_2d_ngchw_gfchw_q",
    20: "conv_2d_nchw_fchw_q conv_2d_nhwgc_gfhwc conv_2d_nhwgc_gfhwc_q",
}
register_first_release({17: "linalg.softmax"})


class InitTensor(LegacyOp, name="linalg.init_tensor", until=15):
    current = tensor.EmptyOp
    sizes = IndexList("static_sizes")
    result = Result(RANKED_TENSOR)
    format = "$sizes attr-dict `:` type($result)"

    def upgrade(self, rewriter: Rewriter) -> Op:
        if self.properties["static_sizes"] != linalg.get_operand_shape(self.result.type):
            raise self.error(f"expected sizes that match the result type {self.result.type}")
        return tensor.EmptyOp(self.operands, result=self.result.type, attributes=self.attributes)

    @classmethod
    def downgrade(cls, op: Any, rewriter: Rewriter) -> Op:
        return cls(op.sizes, result=op.result.type, attributes=op.attributes)


class TensorPack(LegacyOp, linalg.PackOp, name="tensor.pack", until=20): ...


class TensorUnPack(LegacyOp, linalg.UnPackOp, name="tensor.unpack", until=20): ...


class ConvertingFill(LegacyOp, linalg.FillOp, name="linalg.fill", until=21):
    """`linalg.fill` whose value type may differ from the element type."""

    is_default = False


class ConvertThenFill(LegacyOp, linalg.FillOp, name="linalg.fill", until=LATEST_RELEASE):
    since = LATEST_RELEASE

    @classmethod
    def can_represent(cls, op: Any) -> bool:
        return op.value.type is not get_element_type_or_self(op.init.type)

    @classmethod
    def downgrade(cls, op: Any, rewriter: Rewriter) -> Op:
        converted_values = rewriter.clone_body(op.body.entry, {op.input_arguments[0]: op.value})
        return linalg.FillOp(converted_values, op.inits, attributes=op.attributes)

    @classmethod
    def normalize_parsed_fields(cls, fields: Fields) -> None:
        linalg.FillOp.normalize_parsed_fields(fields)


class FillCall(LegacyOp, linalg.FillOp, name="linalg.fill", until=15):
    is_default = False
    format = "`` custom<linalg_fill_call>"


@builds("linalg_fill_call")
def _build_fill_call(
    value: str,
    init: str,
    attributes: Attributes | None,
    value_type: Type,
    init_type: Type,
    results: list[Type] | None,
) -> Fields:
    return build_operand_fields(([value], [value_type]), ([init], [init_type]), results, attributes)


@prints("linalg_fill_call")
def _print_fill_call(printer: Printer, op: Op) -> str:
    types = printer.format_value_types(op.operands) + printer.format_arrow_types(op.result_types)
    return f"({printer.format_values(op.operands)}){printer.format_attr_dict(op)} : {types}"


class Map19(LegacyOp, linalg.MapOp, name="linalg.map", until=21):
    """`linalg.map` whose body has no argument for the init operand."""

    preferred_for_generic_form = True
    has_init_argument = False

    def has_current_form(self) -> bool:
        return bool(self.body.blocks) and len(self.body.entry.arguments) == len(self.operands)

    def upgrade(self, rewriter: Rewriter) -> Op:
        if self.body.blocks and self.inits and len(self.body.entry.arguments) == len(self.inputs):
            self.body.entry.add_argument(linalg.get_payload_type(self.init.type), self.location)
        return convert_op(self, linalg.MapOp)

    @classmethod
    def downgrade(cls, op: Any, rewriter: Rewriter) -> Op:
        if op.init_arguments[0].uses:
            return _generalize_op(op)
        op.body.entry.erase_arguments([len(op.inputs)])
        return convert_op(op, cls)


def _generalize_op(op: linalg.StructuredOp) -> Op:
    generic_op = linalg.GenericOp.build(
        op.inputs, op.inits, op.indexing_maps, op.iterator_types, op.body.clone()
    )
    generic_op.attributes.update(op.attributes)
    return generic_op


class _FixedMapsMatmul(LegacyOp, linalg.NamedOp):
    """A matmul variant from the releases in which each set of indexing maps had its own op name."""

    formula: ClassVar[scalars.Formula] = scalars.build_multiply_add
    input_count = 2
    maps: ClassVar[linalg.Maps]
    is_unsigned: ClassVar[bool] = False

    @property
    def casts_unsigned(self) -> bool:
        return self.is_unsigned or super().casts_unsigned

    def derive_maps(self) -> linalg.Maps:
        return self.maps

    def upgrade(self, rewriter: Rewriter) -> Op:
        cast = "cast_unsigned" if self.is_unsigned else self.properties.get("cast")
        return convert_op(self, self.current, indexing_maps=self.maps, cast=cast)

    @classmethod
    def can_represent(cls, op: Any) -> bool:
        has_cast = op.casts_unsigned == cls.is_unsigned or (
            not cls.is_unsigned and "cast" in cls.declaration.fields
        )
        return op.indexing_maps == cls.maps and has_cast

    @classmethod
    def downgrade(cls, op: Any, rewriter: Rewriter) -> Op:
        return convert_op(op, cls, indexing_maps=None, cast=op.cast)


def _define_matmul_variants() -> None:
    matmul, batch_matmul = linalg.MatmulOp, linalg.BatchMatmulOp
    for name, current_class, indices, since_release, until_release in (
        ("matmul", matmul, "mnk: mk, kn -> mn", 0, 19),
        ("matmul_unsigned", matmul, "mnk: mk, kn -> mn", 0, 18),
        ("matmul_transpose_a", matmul, "mnk: km, kn -> mn", 17, 21),
        ("matmul_transpose_b", matmul, "mnk: mk, nk -> mn", 0, 21),
        ("batch_matmul", batch_matmul, "bmnk: bmk, bkn -> bmn", 0, 20),
        ("batch_matmul_transpose_a", batch_matmul, "bmnk: bkm, bkn -> bmn", 17, 21),
        ("batch_matmul_transpose_b", batch_matmul, "bmnk: bmk, bnk -> bmn", 0, 21),
        ("batch_reduce_matmul", linalg.BatchReduceMatmulOp, "bmnk: bmk, bkn -> mn", 0, 20),
    ):
        members: dict[str, object] = {
            "current": current_class,
            "since": since_release,
            "maps": parse_indexing_maps(indices),
        }
        if name == "matmul_unsigned":
            members |= {"is_unsigned": True, "is_default": False}
        elif current_class is matmul:
            members["cast"] = OptionalProperty(CAST)
        define_legacy_class(f"linalg.{name}", (_FixedMapsMatmul,), until_release, members)


_define_matmul_variants()


class _Elemwise(LegacyOp, linalg.PointwiseOp):
    """Applies `fun` after casting each input to the element type of the init operand."""

    current = linalg.ElementwiseOp
    cast = OptionalProperty(CAST)
    default_function: ClassVar[str] = ""

    @property
    def function_name(self) -> str:
        return self.properties.get("fun", self.default_function)

    def compute(self, body: scalars.ScalarBuilder, *arguments: Value) -> Value:
        return body.apply(self.function_name, *map(body.cast, arguments[:-1]))

    def upgrade(self, rewriter: Rewriter) -> Op:
        self.verify()
        if any(
            get_element_type_or_self(value.type) is not get_element_type_or_self(self.init.type)
            for value in self.inputs
        ):
            return _generalize_op(self)
        return convert_op(
            self,
            linalg.ElementwiseOp,
            kind=self.function_name,
            indexing_maps=self.indexing_maps,
            fun=None,
            cast=None,
        )

    @classmethod
    def can_represent(cls, op: Any) -> bool:
        if not isinstance(op, linalg.ElementwiseOp) or len(op.inputs) != cls.input_count:
            return False
        has_trivial_maps = all(
            indexing_map.is_identity or not indexing_map.results for indexing_map in op.input_maps
        )
        return has_trivial_maps and all(indexing_map.is_identity for indexing_map in op.init_maps)

    @classmethod
    def downgrade(cls, op: Any, rewriter: Rewriter) -> Op:
        was_explicit = op.source_version_class in (ExplicitElemwiseUnary, ExplicitElemwiseBinary)
        function_kind = op.kind if was_explicit or op.kind != cls.default_function else None
        return convert_op(op, cls, fun=function_kind, kind=None, indexing_maps=None)


_UNARY = make_dialect_enum_codec("#linalg.unary_fn<", scalars.UNARY_FUNCTIONS)
_BINARY = make_dialect_enum_codec("#linalg.binary_fn<", scalars.BINARY_FUNCTIONS)


# An explicit `fun` attribute is printed again, even if it has the default value.
class ExplicitElemwiseUnary(_Elemwise, name="linalg.elemwise_unary", until=20):
    current = linalg.ElementwiseOp
    since = LATEST_RELEASE
    fun = Property(_UNARY)


class ExplicitElemwiseBinary(_Elemwise, name="linalg.elemwise_binary", until=20):
    current = linalg.ElementwiseOp
    since = LATEST_RELEASE
    input_count = 2
    fun = Property(_BINARY)


class ElemwiseUnary(_Elemwise, name="linalg.elemwise_unary", until=20):
    current = linalg.ElementwiseOp
    since = 19
    default_function = "exp"
    fun = OptionalProperty(_UNARY)


class ElemwiseBinary(_Elemwise, name="linalg.elemwise_binary", until=20):
    current = linalg.ElementwiseOp
    since = 19
    default_function = "add"
    input_count = 2
    fun = OptionalProperty(_BINARY)


class _Elemwise16(_Elemwise):
    since = 0

    @classmethod
    def can_represent(cls, op: Any) -> bool:
        supported_kinds = (
            "exp log abs ceil floor negf add sub mul max_signed min_signed max_unsigned min_unsigned"
        )
        return super().can_represent(op) and op.kind in supported_kinds.split()


class ElemwiseUnary16(_Elemwise16, ElemwiseUnary, name="linalg.elemwise_unary", until=18):
    current = linalg.ElementwiseOp


class ElemwiseBinary16(_Elemwise16, ElemwiseBinary, name="linalg.elemwise_binary", until=18):
    current = linalg.ElementwiseOp


class _AsGeneric(LegacyOp):
    """The fallback for a named op that a release lacks: it is printed as `linalg.generic`."""

    @classmethod
    def downgrade(cls, op: Any, rewriter: Rewriter) -> Op:
        return _generalize_op(op)


_GROUP_FIRST_CONV = linalg.NAMED_OPS["conv_2d_ngchw_gfchw"]


class GroupFirstConv16(LegacyOp, _GROUP_FIRST_CONV, name="linalg.conv_2d_ngchw_fgchw", until=17):  # type: ignore[misc,valid-type]
    """Despite its name, the group is the first dimension of its filter."""

    preferred_for_generic_form = True

    @classmethod
    def can_represent(cls, op: Op) -> bool:
        """Return whether `op` was parsed as this class. Other ops get the unambiguous `linalg.generic`."""
        return op.source_version_class is cls


class _FilterFirstConvAsGeneric(_AsGeneric, name="linalg.conv_2d_ngchw_fgchw", until=17):
    current = linalg.NAMED_OPS["conv_2d_ngchw_fgchw"]

    @classmethod
    def reinterpret_op(cls, op: Op) -> None:
        """Replace `op`, whose name denotes `GroupFirstConv16` in these releases."""
        new_op = Rewriter().before(op).replace_with(op, convert_op(op, _GROUP_FIRST_CONV))
        new_op.source_version_class = GroupFirstConv16


# Registered last, so that a named legacy op takes precedence.
_current: type[Op]
for _current in (
    linalg.MatmulOp,
    linalg.BatchMatmulOp,
    linalg.BatchReduceMatmulOp,
    linalg.ContractOp,
    linalg.ElementwiseOp,
):
    define_legacy_class(_current.name, (_AsGeneric,), 21, {"current": _current})
for _release, _mnemonics in _FIRST_RELEASES.items():
    for _mnemonic in _mnemonics.split():
        _current = linalg.NAMED_OPS[_mnemonic]
        define_legacy_class(_current.name, (_AsGeneric,), _release - 1, {"current": _current})
