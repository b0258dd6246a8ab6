"""The reduction kinds of `affine.parallel` and `memref.atomic_rmw`, whose numbers differ between releases."""

from collections.abc import Callable
from typing import Any, ClassVar

from pyopt.dialects.atomic_kinds import LEGACY_KIND_NAMES, REDUCTION_KIND
from pyopt.ir import Op
from pyopt.ir.properties import PropertyCodec, make_integer_enum_codec
from pyopt.releases.legacy_op import DowngradeError, LegacyOp, convert_op
from pyopt.rewrite import Rewriter

KIND_16 = make_integer_enum_codec("addf addi assign maxf maxs maxu minf mins minu mulf muli ori andi")
KIND_19 = make_integer_enum_codec(
    "addf addi assign maximumf maxs maxu minimumf mins minu mulf muli ori andi maxnumf minnumf"
)


def _get_current_name(kind: str) -> str:
    return LEGACY_KIND_NAMES.get(kind, kind)


class RenumberedKindsOp(LegacyOp):
    """The base class of the legacy ops whose reduction kinds have the names and numbers of `kind_codec`."""

    kind_codec: ClassVar[PropertyCodec[str]]

    @staticmethod
    def map_kinds(op: Any, convert_kind: Callable[[str], str]) -> dict[str, Any]:
        """Return the field of `op` that holds its kinds, with `convert_kind` applied to each."""
        raise NotImplementedError

    def upgrade(self, rewriter: Rewriter) -> Op:
        return convert_op(self, self.current, **self.map_kinds(self, _get_current_name))

    @classmethod
    def reinterpret_op(cls, op: Op) -> None:
        """Renumber the kinds of `op`. The generic form has numbers, which depend on the release."""
        kind_mapping = dict(zip(REDUCTION_KIND.keywords, map(_get_current_name, cls.kind_codec.keywords)))
        op.set_fields(**cls.map_kinds(op, lambda kind: kind_mapping.get(kind, kind)))
        op.source_version_class = cls

    @classmethod
    def downgrade(cls, op: Op, rewriter: Rewriter) -> Op:
        legacy_names = {_get_current_name(kind): kind for kind in cls.kind_codec.keywords}

        def get_legacy_name(kind: str) -> str:
            if kind not in legacy_names:
                raise DowngradeError(op, f"it has no reduction '{kind}'")
            return legacy_names[kind]

        return convert_op(op, cls, **cls.map_kinds(op, get_legacy_name))
