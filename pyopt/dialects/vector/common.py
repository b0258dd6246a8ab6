"""Type utilities, constraints and verifier helpers shared by the vector ops."""

from collections.abc import Iterable

from pyopt.ir import (
    FloatType,
    IndexType,
    IntegerType,
    Op,
    Type,
    Value,
    VectorType,
    i1,
)
from pyopt.ir.constraints import VECTOR, Constraint
from pyopt.ir.properties import make_dialect_enum_codec

Dim = tuple[int, bool]
"""A size, and whether it is scalable."""
UNIT_DIM: Dim = (1, False)

_FLOAT_KINDS = ("minnumf", "maxnumf", "minimumf", "maximumf")
COMBINING_KIND = make_dialect_enum_codec(
    "#vector.kind<", f"add mul minui minsi maxui maxsi and or xor {' '.join(_FLOAT_KINDS)}", angled=True
)
RANKED_VECTOR = Constraint("a vector of rank 1 or more", lambda t: isinstance(t, VectorType) and t.rank > 0)
FIXED_VECTOR = Constraint("a vector of fixed size", lambda t: isinstance(t, VectorType) and not t.is_scalable)
MASK, ANY_MASK = RANKED_VECTOR.with_element_constraint(i1), VECTOR.with_element_constraint(i1)


def get_vector_dims(vector_type: Type) -> list[Dim]:
    """Return the `(size, is_scalable)` pairs of `vector_type`, or an empty list for a scalar."""
    return list(zip(vector_type.shape, vector_type.scalable)) if isinstance(vector_type, VectorType) else []


def make_vector_type(dims: Iterable[Dim], element_type: Type) -> VectorType:
    dim_list = list(dims)
    return VectorType(
        [size for size, _ in dim_list], element_type, [is_scalable for _, is_scalable in dim_list]
    )


def make_vector_or_scalar_type(dims: Iterable[Dim], element_type: Type) -> Type:
    vector_type = make_vector_type(dims, element_type)
    return vector_type if vector_type.rank else element_type


def get_vector_type(value: Value) -> VectorType:
    return value.type_as(VectorType)


class Maskable(Op):
    """Base class of ops that `vector.mask` can mask."""

    takes_passthru = False

    def get_expected_mask_type(self) -> VectorType:
        raise NotImplementedError

    @property
    def masking_op(self) -> Op | None:
        parent = self.parent
        return parent if parent is not None and parent.name == "vector.mask" else None


def check_combining_kind(op: Op, kind: str, element_type: Type) -> None:
    is_integer, is_float = (
        isinstance(element_type, IntegerType | IndexType),
        isinstance(element_type, FloatType),
    )
    if not (
        is_integer or is_float if kind in ("add", "mul") else is_float if kind in _FLOAT_KINDS else is_integer
    ):
        raise op.error(
            f"expected an element type that the combining kind '{kind}' supports, but got {element_type}"
        )
