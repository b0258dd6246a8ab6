"""The ops that compute indices."""

from collections.abc import Sequence
from typing import Self

from pyopt.dialects.affine import applied_maps  # noqa: F401 (the rules that the formats use)
from pyopt.ir import (
    AffineMap,
    Flag,
    IndexList,
    IntOrValue,
    Op,
    Operand,
    Operands,
    Property,
    Result,
    Results,
    Value,
    index,
    unit,
)
from pyopt.ir.properties import AFFINE_MAP, BOOL, PropertyCodec
from pyopt.ir.traits import PURE
from pyopt.syntax import Printer, prints
lazy from pyopt.dialects.affine.scopes import check_operand_count, is_only_dim


class AffineMapOp(Op):
    """Base class of ops that compute one index from `map` and its operands."""

    traits = PURE
    map = Property(AFFINE_MAP)
    map_operands = Operands(index)
    result = Result(index)

    @classmethod
    def build(cls, affine_map: AffineMap, operands: Sequence[Value]) -> Self:
        return cls.create(list(operands), (index,), {"map": affine_map}, {})

    def is_speculatable(self) -> bool:
        return not any(expr.may_trap for expr in self.map.results)

    def verify(self) -> None:
        if not isinstance(self.map, AffineMap):
            raise self.error(f"expected 'map' to be an affine map, but got {self.map}")
        check_operand_count(self, self.map, self.operands)


class AffineApplyOp(AffineMapOp, name="affine.apply"):
    """Evaluate the single-result affine `map`."""

    format = "custom<affine_applied>($map, $map_operands) attr-dict"

    @property
    def has_invalid_symbols(self) -> bool:
        """Whether a symbol operand is only valid as a dimension."""
        return any(map(is_only_dim, self.operands[self.map.dim_count :]))

    def verify(self) -> None:
        super().verify()
        self.expect_count(self.map.results, 1, "map result")
        if self.has_invalid_symbols:
            raise self.error(
                "expected valid symbol operands, but got a value that is only valid as a dimension"
            )


class AffineMinMaxOp(AffineMapOp):
    format = "custom<affine_loosely_applied>($map, $map_operands) attr-dict"

    def verify(self) -> None:
        super().verify()
        if not self.map.results:
            raise self.error(f"expected 'map' to have at least one result, but got {self.map}")


class AffineMinOp(AffineMinMaxOp, name="affine.min"):
    """Compute the minimum of the results of `map`."""


class AffineMaxOp(AffineMinMaxOp, name="affine.max"):
    """Compute the maximum of the results of `map`."""


class _MixedRadixOp(Op):
    """Base class of conversions between a linear index and a multi-index. The outer bound is optional."""

    traits = PURE
    basis: IndexList

    @property
    def multi_index_values(self) -> list[Value]:
        raise NotImplementedError

    @property
    def has_outer_bound(self) -> bool:
        return len(self.multi_index_values) == len(self.properties["static_basis"])

    @property
    def padded_basis(self) -> list[IntOrValue | None]:
        """The basis with one entry per index; `None` stands for an omitted outer bound."""
        return [*self.basis] if self.has_outer_bound else [None, *self.basis]

    @property
    def effective_basis(self) -> list[IntOrValue]:
        """The basis without the outer bound."""
        return self.basis[1:] if self.has_outer_bound else self.basis

    def verify(self) -> None:
        index_count, basis_count = len(self.multi_index_values), len(self.basis)
        if not index_count or index_count - basis_count not in (0, 1):
            raise self.error(
                f"expected {basis_count} or {basis_count + 1} indices (at least one) for 'basis', "
                f"but got {index_count}"
            )


class AffineDelinearizeIndexOp(_MixedRadixOp, name="affine.delinearize_index"):
    """Split a linear index into `multi_index` according to `basis`."""

    linear_index = Operand(index)
    basis = IndexList("static_basis")
    multi_index = Results(index)
    format = "$linear_index `into` custom<affine_basis>($basis) attr-dict `:` type($multi_index)"

    @classmethod
    def build(cls, linear: Value, basis: Sequence[IntOrValue], *, has_outer_bound: bool = True) -> Self:
        return cls(linear, basis, multi_index=[index] * (len(basis) + (not has_outer_bound)))

    @property
    def multi_index_values(self) -> list[Value]:
        return self.results

    def verify(self) -> None:
        super().verify()
        if any(isinstance(size, int) and size <= 0 for size in self.basis):
            raise self.error(
                "expected positive 'basis' sizes, "
                f"but got {min(size for size in self.basis if isinstance(size, int))}"
            )


class _BooleanFlag(Flag):
    """A unit attribute that also accepts a boolean value in the generic form."""

    def __init__(self) -> None:
        super().__init__()
        self.codec = PropertyCodec(
            "a unit or boolean attribute", lambda a: a is unit or BOOL.decode(a), lambda _: unit
        )


class AffineLinearizeIndexOp(_MixedRadixOp, name="affine.linearize_index"):
    """Combine `multi_index` into a linear index according to `basis`."""

    multi_index = Operands(index)
    basis = IndexList("static_basis")
    disjoint = _BooleanFlag()
    result = Result(index)
    format = """(`disjoint` $disjoint^)? ` ` `[` $multi_index `]` `by` custom<affine_basis>($basis) attr-dict
        `:` type($result)"""

    @property
    def multi_index_values(self) -> list[Value]:
        return self.multi_index


@prints("affine_basis")
def _print_basis(printer: Printer, basis: Sequence[IntOrValue]) -> str:
    return f"({printer.format_indices(basis)})"
