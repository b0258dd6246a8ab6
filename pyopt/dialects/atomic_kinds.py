"""The kinds of read-modify-write operations, which atomic ops and `affine.parallel` reductions share."""

from pyopt.ir import FloatType, IntegerType, Type
from pyopt.ir.properties import make_integer_enum_codec

REDUCTION_KIND = make_integer_enum_codec(
    "addf addi andi assign maximumf maxnumf maxs maxu minimumf minnumf mins minu mulf muli ori xori"
)
LEGACY_KIND_NAMES = {"maxf": "maximumf", "minf": "minimumf"}
"""The current name of each kind that release 18 renamed."""


def get_combiner_mnemonic(kind: str) -> str:
    """Return the mnemonic of the `arith` op that computes `kind`, which is not "assign"."""
    return f"{kind}i" if kind in ("maxs", "maxu", "mins", "minu") else kind


def can_reduce(kind: str, result_type: Type) -> bool:
    """Return whether `kind` is defined on values of `result_type`."""
    if kind == "assign" or isinstance(result_type, FloatType):
        return kind == "assign" or kind.endswith("f")
    if not isinstance(result_type, IntegerType) or kind.endswith("f"):
        return False
    return kind.endswith("i") or str(result_type)[0] in ("i", kind[-1])
