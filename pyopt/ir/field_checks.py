"""Verification of an op against its declared fields."""

from collections.abc import Callable, Sequence
from functools import partial

from pyopt.ir.attributes import StridedLayout
from pyopt.ir.constraints import ANY, Constraint
from pyopt.ir.core import Op
from pyopt.ir.diagnostics import format_count
from pyopt.ir.fields import Field, IndexList, ValueField
from pyopt.ir.interning import Type
from pyopt.ir.lazy_dict import LazyDict
from pyopt.ir.traits import ELEMENTWISE
from pyopt.ir.trie_cache import TrieCache
from pyopt.ir.types import (
    ContainerType,
    FunctionType,
    MemRefType,
    ShapedType,
    UnrankedTensorType,
    VectorType,
    are_shapes_compatible,
    get_shape,
)


class _FieldLayout:
    """The value indices of each field, shared by ops of one class with equal operand and result counts."""

    def __init__(self, op: Op) -> None:
        declaration = op.declaration
        if declaration.has_segments:
            _check_segments(op)
        else:
            _check_count(op, declaration.operands, len(op.operands), "operand")
        _check_count(op, declaration.results, len(op.results), "result")
        _check_count(op, declaration.regions, len(op.regions), "region")
        _check_count(op, declaration.successors, len(op.successors), "successor")
        operands, results = range(len(op.operands)), range(len(op.operands), len(op.operands + op.results))
        spans: dict[ValueField, range] = {
            field: operands[field.get_slice(op, len(operands))] for field in declaration.operands
        }
        spans |= {field: results[field.get_slice(op, len(results))] for field in declaration.results}
        first_indices = {field.name: span[0] for field, span in spans.items() if span}
        indexed_fields = [(value_index, field) for field, span in spans.items() for value_index in span]
        self._required = declaration.required
        self._constrained = [
            (value_index, _constraint_cache[field.constraint], field)
            for value_index, field in indexed_fields
            if field.constraint is not ANY
        ]
        self._like_values = [
            (value_index, first_indices[field.like], field)
            for value_index, field in indexed_fields
            if field.like in first_indices
        ]
        self._like_properties = [
            (value_index, field)
            for value_index, field in indexed_fields
            if field.like in declaration.property_by_name
        ]
        self._index_lists = [(field, span) for field, span in spans.items() if isinstance(field, IndexList)]
        self.constrains_properties = bool(self._required or self._like_properties or self._index_lists)

    def check_types(self, op: Op, types: Sequence[Type]) -> None:
        """Check the `types` of the operands and results of `op`."""
        for value_index, accepts, field in self._constrained:
            if not accepts[actual_type := types[value_index]]:
                raise op.error(
                    f"expected '{field.name}' to be {field.constraint.description}, but got {actual_type}"
                )
        for value_index, like_index, field in self._like_values:
            _check_like_type(op, field, types[value_index], types[like_index])
        if op.traits & ELEMENTWISE and len(set(types)) > 1:
            _check_elementwise(op)
        for result_type in types[len(op.operands) :]:
            if reason := _find_range_error[result_type]:
                raise op.error(f"has the invalid result type {result_type}: {reason}")

    def check_properties(self, op: Op, types: Sequence[Type]) -> None:
        """Check the properties of `op`, whose operands and results have `types`."""
        properties = op.properties
        for required_field in self._required:
            if required_field.name not in properties:
                raise op.error(f"requires attribute '{required_field.key}'")
        for value_index, field in self._like_properties:
            if (like_type := getattr(properties.get(field.like), "type", None)) is not None:
                _check_like_type(op, field, types[value_index], like_type)
        for index_list, span in self._index_lists:
            if len(span) != (dynamic_count := properties.get(index_list.static, ()).count(None)):
                op.expect_count(span, dynamic_count, f"dynamic '{index_list.name}' value")


class Signature:
    """An op class with operand and result types that satisfy its declaration, and what was checked for it."""

    __slots__ = ("layout", "types", "valid_properties", "verify")

    def __init__(self, op: Op) -> None:
        """Create the signature of `op`, or raise `VerifyError` if its counts or types are invalid."""
        op_class, operands, results = type(op), op.operands, op.results
        self.types = [value.type for value in operands + results]
        counts = op_class, op.segments, len(operands), len(results), len(op.regions), len(op.successors)
        self.layout = _layouts.get(counts) or _layouts.setdefault(counts, _FieldLayout(op))
        self.layout.check_types(op, self.types)
        self.valid_properties: object = None
        """The `properties` that were last checked. They are shared between ops and never mutated."""
        self.verify: Callable[[Op], None] | None = (verify := op_class.verify)
        """Has the effect of `op.verify()` for an op with this signature, or is `None` if that has none."""
        if verify is Op.verify:
            self.verify = None
        elif verify in _cacheable_verifiers:
            self.verify = partial(_verify_once, set())


_MAX_KEYS_PER_SIGNATURE = 256
_signatures: TrieCache[Signature] = TrieCache()
_layouts: dict[tuple[object, ...], _FieldLayout] = {}
_cacheable_verifiers: set[object] = set()
_constraint_cache: LazyDict[Constraint, LazyDict[Type, bool]] = LazyDict(
    lambda constraint: LazyDict(constraint.accepts)
)


def check_fields(op: Op) -> Signature:
    """Check `op` against its declaration, and return its signature, whose types are checked only once."""
    operands, results = op.operands, op.results
    # The counts come first, so that signatures with different types share their nodes.
    node = _signatures[type(op)][len(operands)]
    if op.segments or op.regions or op.successors:
        node = node[op.segments, len(op.regions), len(op.successors)]
    for value in operands:
        node = node[value.type]
    for value in results:
        node = node[value.type]
    signature = node.value or _signatures.store_value(node, len(operands) + len(results) + 1, Signature(op))
    if signature.layout.constrains_properties and op.properties is not signature.valid_properties:
        signature.layout.check_properties(op, signature.types)
        signature.valid_properties = op.properties
    return signature


def cache_by_signature[F: Callable[..., None]](verify: F) -> F:
    """Decorate a `verify` method to run once for all valid ops with equal types, properties and attributes.

    It must not read the regions of the op, its ancestors or the producers of its operands. An override is
    cached only if it is decorated too.
    """
    _cacheable_verifiers.add(verify)
    return verify


def _verify_once(valid_keys: set[tuple[object, ...]], op: Op) -> None:
    """Call `op.verify` unless `valid_keys`, of the op's signature, has its properties and attributes."""
    key = (*op.properties.items(), *op.attributes.items())
    if key not in valid_keys:
        op.verify()
        if len(valid_keys) < _MAX_KEYS_PER_SIGNATURE:
            valid_keys.add(key)


def _check_like_type(op: Op, field: ValueField, actual_type: Type, like_type: Type) -> None:
    expected_type = field.via(like_type) if field.via else like_type
    if expected_type is not None and actual_type is not expected_type:
        raise op.error(
            f"expected '{field.name}' to have type {expected_type} to match '{field.like}', "
            f"but got {actual_type}"
        )


@LazyDict
def _find_range_error(value_type: Type) -> str | None:
    """Describe a number in `value_type` that MLIR cannot store. Transforms use unbounded integers."""
    for size in get_shape(value_type):
        if size is not None and not 0 <= size < 2**63:
            return f"expected a size from 0 to 2^63 - 1, but got {size}"
    if isinstance(value_type, MemRefType) and isinstance(layout := value_type.layout, StridedLayout):
        for layout_value in (*layout.strides, layout.offset):
            if layout_value is not None and not -(2**63) <= layout_value < 2**63:
                return f"expected a stride or offset that fits in 64 bits, but got {layout_value}"
    return None


def _check_count(op: Op, fields: Sequence[Field], count: int, noun: str) -> None:
    variadic_fields = [field for field in fields if field.is_variadic]
    min_count = len(fields) - len(variadic_fields)
    max_count = len(fields) if all(field.is_optional for field in variadic_fields) else count
    if not min_count <= count <= max_count:
        bound = "" if not variadic_fields else "at least " if count < min_count else "at most "
        expected_count = min_count if count < min_count else max_count
        raise op.error(f"expected {bound}{format_count(expected_count, noun)}, but got {count}")


def _check_segments(op: Op) -> None:
    fields = op.declaration.operands
    op.expect_count(op.segments, len(fields), "operand segment size")
    for field, size in zip(fields, op.segments):
        if size < (not field.is_variadic) or (size > 1 and (field.is_optional or not field.is_variadic)):
            raise op.error(f"has the invalid operand segment size {size} for '{field.name}'")
    op.expect_count(op.operands, sum(op.segments), "operand")


def _check_elementwise(op: Op) -> None:
    operand_types = [
        container_type for container_type in op.operand_types if isinstance(container_type, ContainerType)
    ]
    result_types = [
        container_type for container_type in op.result_types if isinstance(container_type, ContainerType)
    ]
    if len(result_types) != (len(op.results) if operand_types else 0):
        raise op.error(
            "expected tensor or vector results if and only if an operand is a tensor or vector, "
            f"but got {FunctionType(op.operand_types, op.result_types)}"
        )
    for container_type in (*operand_types, *result_types):
        if not _have_compatible_shapes(container_type, operand_types[0]):
            raise op.error(
                "expected the same container type and shape for all operands and results, "
                f"but got {operand_types[0]} and {container_type}"
            )


def _have_compatible_shapes(lhs: ContainerType, rhs: ContainerType) -> bool:
    if isinstance(lhs, VectorType) or isinstance(rhs, VectorType):
        return lhs.with_element_type(rhs.element_type) is rhs
    if isinstance(lhs, ShapedType) and isinstance(rhs, ShapedType):
        return type(lhs) is type(rhs) and are_shapes_compatible(lhs.shape, rhs.shape)
    return isinstance(lhs, UnrankedTensorType) == isinstance(rhs, UnrankedTensorType)
