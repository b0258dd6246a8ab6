"""Affine maps and integer sets."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Self

from pyopt.ir.affine import (
    AffineDim,
    AffineExpr,
    AffineSymbol,
    cache_expressions,
    format_affine_expr,
    to_affine_expr,
)
from pyopt.ir.interning import AsmFormatter, Attribute


class AffineMap(Attribute):
    __match_args__ = ("dim_count", "symbol_count", "results")
    dim_count: int
    symbol_count: int
    results: tuple[AffineExpr, ...]
    alias_prefix = "map"

    def __new__(cls, dim_count: int, symbol_count: int, results: Iterable[AffineExpr | int]) -> Self:
        return cls.intern(dim_count, symbol_count, tuple(map(to_affine_expr, results)))

    @classmethod
    def projection(cls, dim_count: int, positions: Iterable[int]) -> Self:
        """Return the map of `dim_count` dimensions whose results are the dimensions at `positions`."""
        return cls(dim_count, 0, map(AffineDim, positions))

    @classmethod
    def identity(cls, rank: int) -> Self:
        return cls.projection(rank, range(rank))

    @cached_property
    def dim_positions(self) -> tuple[int | None, ...]:
        """For each result, its position if it is a dimension expression, else `None`."""
        return tuple([expr.position if isinstance(expr, AffineDim) else None for expr in self.results])

    @cached_property
    def is_identity(self) -> bool:
        return self.dim_positions == tuple(range(self.dim_count))

    @cached_property
    def is_projected_permutation(self) -> bool:
        """Whether the results are distinct dimensions and the map has no symbols."""
        positions = self.dim_positions
        return not self.symbol_count and None not in positions and len(set(positions)) == len(positions)

    @property
    def is_permutation(self) -> bool:
        return self.is_projected_permutation and len(self.results) == self.dim_count

    def with_results(self, results: Iterable[AffineExpr | int]) -> AffineMap:
        return AffineMap(self.dim_count, self.symbol_count, results)

    def get_used_dims(self) -> set[int]:
        return set().union(*[expr.get_used_dims() for expr in self.results])

    def replace(
        self,
        dims: Sequence[AffineExpr | int],
        symbols: Sequence[AffineExpr | int],
        dim_count: int,
        symbol_count: int,
    ) -> AffineMap:
        """Substitute `dims` and `symbols`, and return a map with `dim_count` and `symbol_count` inputs."""
        return AffineMap(dim_count, symbol_count, [expr.replace(dims, symbols) for expr in self.results])

    @cache_expressions
    def compose(self, inner: AffineMap) -> AffineMap:
        """Return `self(inner(...))`. The symbols of `inner` follow those of `self`."""
        symbol_count = self.symbol_count + inner.symbol_count
        shifted_symbols = [AffineSymbol(position) for position in range(self.symbol_count, symbol_count)]
        return self.replace(
            [expr.replace((), shifted_symbols) for expr in inner.results], (), inner.dim_count, symbol_count
        )

    @cache_expressions
    def get_inverse_permutation(self) -> AffineMap | None:
        """Return the map from each dimension's first result to it, or `None` if a dimension is no result."""
        positions = self.dim_positions
        if not set(range(self.dim_count)) <= set(positions):
            return None
        return AffineMap.projection(len(positions), map(positions.index, range(self.dim_count)))

    def format_asm(self, nested: AsmFormatter) -> str:
        results = ", ".join(map(format_affine_expr, self.results))
        return f"affine_map<{_format_variables(self.dim_count, self.symbol_count)} -> ({results})>"


class IntegerSet(Attribute):
    """An integer set. A constraint `(expr, is_equality)` means `expr == 0` or `expr >= 0`."""

    __match_args__ = ("dim_count", "symbol_count", "constraints")
    dim_count: int
    symbol_count: int
    constraints: tuple[tuple[AffineExpr, bool], ...]
    alias_prefix = "set"

    def __new__(
        cls, dim_count: int, symbol_count: int, constraints: Iterable[tuple[AffineExpr, bool]]
    ) -> Self:
        return cls.intern(dim_count, symbol_count, tuple(constraints))

    def format_asm(self, nested: AsmFormatter) -> str:
        constraints = [
            f"{format_affine_expr(expr)} {'==' if is_equality else '>='} 0"
            for expr, is_equality in self.constraints
        ]
        return (
            f"affine_set<{_format_variables(self.dim_count, self.symbol_count)} : ({', '.join(constraints)})>"
        )


def _format_variables(dim_count: int, symbol_count: int) -> str:
    dims = ", ".join([f"d{position}" for position in range(dim_count)])
    symbols = ", ".join([f"s{position}" for position in range(symbol_count)])
    return f"({dims})[{symbols}]" if symbols else f"({dims})"
