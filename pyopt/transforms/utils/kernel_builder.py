"""Creates the ops of a kernel, with constants outside its loops and no duplicate within a block."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

from pyopt.dialects import arith, vector
from pyopt.ir import IntOrValue, Op, ScalarAttr, Type, Value, VectorType, i1, index
from pyopt.rewrite import Rewriter
from pyopt.transforms.utils import control_flow


class KernelBuilder:
    """Appends ops at the insertion point of `rewriter`. It implements `IndexArithmetic`."""

    def __init__(self, rewriter: Rewriter, parent: KernelBuilder | None = None) -> None:
        self.rewriter = rewriter
        self._values: dict[Hashable, Any] = {}
        self._load_keys: dict[Value, list[Hashable]] = {}
        self._parent = parent
        self._root: KernelBuilder = parent._root if parent else self
        if parent is None:
            self._constant_rewriter = rewriter.before(rewriter.insert(arith.ConstantOp.build(0, index)))

    def enter(self, terminator: Op) -> KernelBuilder:
        """Return a builder for the nested block that ends with `terminator`."""
        return KernelBuilder(self.rewriter.before(terminator), self)

    def get_or_create[T](self, key: Hashable, create: Callable[[], T]) -> T:
        """Return the result of `create`, which is called once for each `key`."""
        if key not in self._values:
            self._values[key] = create()
        return self._values[key]

    def get_or_load[T](self, buffer: Value, key: Hashable, load: Callable[[], T]) -> T:
        """Return the result of `load`, which reads `buffer`. It is cached by `key` until the next store."""
        self._load_keys.setdefault(buffer, []).append((buffer, key))
        return self.get_or_create((buffer, key), load)

    def invalidate_loads(self, buffer: Value) -> None:
        """Drop the cached loads of `buffer` in this block and the enclosing ones, after a store to it."""
        for key in self._load_keys.pop(buffer, ()):
            self._values.pop(key, None)
        if self._parent is not None:
            self._parent.invalidate_loads(buffer)

    def create_constant(self, number: float | ScalarAttr, result_type: Type) -> Value:
        root = self._root
        return root.get_or_create(
            (number, result_type),
            lambda: root._constant_rewriter.value(arith.ConstantOp.build(number, result_type)),
        )

    def to_value(self, operand: IntOrValue) -> Value:
        return self.create_constant(operand, index) if isinstance(operand, int) else operand

    def create_value(self, op_class: type[Op], *operands: IntOrValue, **fields: Any) -> Value:
        """Return the result of an `op_class` op, which must not depend on memory that the kernel writes."""
        key: tuple[Any, ...] = (op_class, *operands, *fields.values())
        return self.get_or_create(
            key,
            lambda: self.rewriter.value(op_class(*map(self.to_value, operands), **fields)),
        )

    def create_add(self, lhs: IntOrValue, rhs: IntOrValue) -> IntOrValue:
        if isinstance(lhs, int) and isinstance(rhs, int):
            return lhs + rhs
        return lhs if rhs == 0 else rhs if lhs == 0 else self.create_value(arith.AddIOp, lhs, rhs)

    def create_mul(self, lhs: IntOrValue, rhs: IntOrValue) -> IntOrValue:
        if isinstance(lhs, int) and isinstance(rhs, int):
            return lhs * rhs
        if 0 in (lhs, rhs):
            return 0
        return lhs if rhs == 1 else rhs if lhs == 1 else self.create_value(arith.MulIOp, lhs, rhs)

    def create_sub(self, lhs: IntOrValue, rhs: IntOrValue) -> IntOrValue:
        if isinstance(rhs, int):
            return self.create_add(lhs, -rhs)
        return self.create_value(arith.SubIOp, lhs, rhs)

    def create_min(self, lhs: IntOrValue, rhs: IntOrValue) -> IntOrValue:
        if isinstance(lhs, int) and isinstance(rhs, int):
            return min(lhs, rhs)
        return self.create_value(arith.MinSIOp, lhs, rhs)

    def create_max(self, lhs: IntOrValue, rhs: IntOrValue) -> IntOrValue:
        if isinstance(lhs, int) and isinstance(rhs, int):
            return max(lhs, rhs)
        return self.create_value(arith.MaxSIOp, lhs, rhs)

    def round_down(self, size: IntOrValue, multiple: int) -> IntOrValue:
        """Return the largest multiple of `multiple` that does not exceed the nonnegative `size`."""
        if isinstance(size, int):
            return size - size % multiple
        if multiple == 1:
            return size
        return self.create_sub(size, self.create_value(arith.RemUIOp, size, multiple))

    def broadcast(self, value: Value, width: int) -> Value:
        """Return `value` as a vector of `width` lanes."""
        if isinstance(value.type, VectorType):
            return value
        vector_type = VectorType([width], value.type)
        if isinstance(value.constant, ScalarAttr):
            return self.create_constant(value.constant, vector_type)
        return self.create_value(vector.BroadcastOp, value, result=vector_type)

    def shuffle(self, lhs: Value, rhs: Value, lanes: Sequence[int]) -> Value:
        result_type = lhs.type_as(VectorType).with_shape([len(lanes)])
        return self.create_value(vector.ShuffleOp, lhs, rhs, mask=tuple(lanes), result=result_type)

    def create_mask(self, lane_count: IntOrValue, width: int) -> Value:
        """Return a mask of `width` lanes whose first `lane_count` are set."""
        mask_type = VectorType([width], i1)
        return self.get_or_create(
            (vector.CreateMaskOp, lane_count, width),
            lambda: self.rewriter.value(vector.CreateMaskOp([self.to_value(lane_count)], result=mask_type)),
        )

    def create_for(
        self,
        lower: IntOrValue,
        upper: IntOrValue,
        step: IntOrValue,
        inits: Sequence[Value],
        build_body: Callable[[KernelBuilder, IntOrValue, Sequence[Value]], Sequence[Value]],
    ) -> Sequence[Value]:
        """Create an `scf.for` over `inits` unless it statically runs at most once; return its results."""
        if (
            isinstance(lower, int)
            and isinstance(upper, int)
            and isinstance(step, int)
            and upper - lower <= step
        ):
            return build_body(self, lower, inits) if lower < upper else inits
        bounds = list(map(self.to_value, (lower, upper, step)))
        return control_flow.create_for(
            self.rewriter, bounds, inits, build_body, partial(KernelBuilder, parent=self)
        )

    def create_if(
        self,
        condition: Value,
        result_types: Sequence[Type],
        *branches: Callable[[KernelBuilder], Sequence[Value]],
    ) -> Sequence[Value]:
        """Create an `scf.if` and return its results. Each of `branches` returns what it yields."""
        return control_flow.create_if(
            self.rewriter, condition, result_types, branches, partial(KernelBuilder, parent=self)
        )
