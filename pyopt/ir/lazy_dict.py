"""A dictionary that computes missing values on demand."""

from collections.abc import Callable


class LazyDict[K, V](dict[K, V]):
    """A one-argument `functools.cache` that keeps the argument's type and supports fast subscripting."""

    def __init__(self, compute: Callable[[K], V]) -> None:
        self._compute = compute

    def __missing__(self, key: K) -> V:
        value = self[key] = self._compute(key)
        return value

    def __call__(self, key: K) -> V:
        return self[key]
