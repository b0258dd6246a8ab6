"""The builder with which conversion patterns create LLVM ops."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from functools import cached_property
from itertools import product
from typing import Any

from pyopt.conversion.llvm_common.options import LLVMConversionOptions
from pyopt.conversion.llvm_common.type_converter import LLVMTypeConverter, get_index_width
from pyopt.dialects import llvm
from pyopt.dialects.function_like import FunctionLike
from pyopt.ir import (
    Attribute,
    FunctionType,
    IntOrValue,
    Op,
    StringAttr,
    TransformError,
    Type,
    Value,
    VectorType,
    clone_with_element_type,
    get_bit_width,
    get_element_type_or_self,
    get_splat_attr,
    i1,
    i8,
    i32,
)
from pyopt.ir.lazy_dict import LazyDict
from pyopt.ir.symbols import get_symbols_by_name
from pyopt.rewrite import Rewriter
from pyopt.rewrite.conversion import change_op_class
lazy from pyopt.transforms.utils.symbols import generate_symbol_name

BARE_POINTER_ATTRIBUTE = "llvm.bareptr"
_NO_PROPERTIES: Mapping[str, Any] = {}
_position_properties: LazyDict[tuple[int, ...], Mapping[str, Any]] = LazyDict(
    lambda position: {"position": position}
)

_predicate_properties: LazyDict[str, Mapping[str, Any]] = LazyDict(lambda predicate: {"predicate": predicate})
_gep_properties: LazyDict[Type, Mapping[str, Any]] = LazyDict(
    lambda element_type: {"static_indices": (None,), "elem_type": element_type}
)


class ModuleContext:
    """The state that the conversions of all ops in the symbol table `module` share.

    `converted_index_users` is as in `LLVMTypeConverter`.
    """

    def __init__(self, module: Op, options: LLVMConversionOptions, converted_index_users: Set[Op]) -> None:
        self.module = module
        self.options = options
        self.type_converter = LLVMTypeConverter(
            options.index_width or get_index_width(module), converted_index_users
        )
        self.index_constant_properties: LazyDict[int, Mapping[str, Any]] = LazyDict(
            lambda number: {"value": get_splat_attr(number, self.type_converter.index_type)}
        )

    @cached_property
    def symbols(self) -> dict[str, Op]:
        return get_symbols_by_name(self.module)

    @cached_property
    def has_bare_pointers(self) -> bool:
        """Whether a function of the module passes memrefs without their allocated pointer."""
        return any(BARE_POINTER_ATTRIBUTE in op.attributes for op in self.symbols.values())


class LLVMBuilder:
    """Creates LLVM ops before `op`, the op that is being converted.

    Each method converts its operands first: a value gets its LLVM type, and an `int` becomes an index
    constant.
    """

    __slots__ = ("context", "index_type", "op", "options", "rewriter", "type_converter")

    def __init__(self, rewriter: Rewriter, op: Op, context: ModuleContext) -> None:
        self.rewriter = rewriter
        self.op = op
        self.context = context
        self.options = context.options
        self.type_converter = context.type_converter
        self.index_type = context.type_converter.index_type

    def with_rewriter(self, rewriter: Rewriter) -> LLVMBuilder:
        """Return a builder for the same op that inserts with `rewriter`."""
        return LLVMBuilder(rewriter, self.op, self.context)

    def convert_type(self, source_type: Type) -> Type:
        """Return the LLVM type for `source_type`."""
        return self.type_converter.convert_type(source_type)

    def convert_element_type(self, source_type: Type) -> Type:
        """Return the LLVM type for the elements of `source_type`, or for `source_type` if it is a scalar."""
        return self.type_converter.convert_type(get_element_type_or_self(source_type))

    def convert_operand(self, operand: IntOrValue) -> Value:
        """Return `operand` as a value of its LLVM type. An `int` becomes an index constant."""
        if isinstance(operand, Value):
            if self.type_converter.converted_types[operand.type] is operand.type:
                return operand
            return self.type_converter.materialize_target(operand, self.rewriter)
        width = self.index_type.width
        if width < 64 and not -(1 << width - 1) <= operand < 1 << width - 1:
            raise TransformError(
                f"expected a size, stride or offset that fits in an index of {width} bits, but got {operand}",
                self.op.location,
            )
        properties = self.context.index_constant_properties[operand]
        return self._insert_op(llvm.ConstantOp, [], self.index_type, properties)

    def convert_operands(self, operands: Iterable[IntOrValue]) -> list[Value]:
        return [self.convert_operand(operand) for operand in operands]

    def create_op(self, op_class: type[Op], *operands: IntOrValue, **fields: Any) -> Op:
        """Insert and return an `op_class` with the converted `operands` and the keyword `fields`."""
        return self.rewriter.insert(op_class(*self.convert_operands(operands), **fields))

    def create_value(self, op_class: type[Op], *operands: IntOrValue, **fields: Any) -> Value:
        """Like `create_op`, but return the first result of the `op_class` op."""
        return self.rewriter.insert(op_class(*self.convert_operands(operands), **fields)).results[0]

    def _insert_op(
        self,
        op_class: type[Op],
        operands: list[Value],
        result_type: Type,
        properties: Mapping[str, Any] = _NO_PROPERTIES,
    ) -> Value:
        """Like `create_value` with converted `operands`, but faster, since no field is matched by name."""
        return self.rewriter.insert(op_class.create(operands, (result_type,), properties, {})).results[0]

    def convert_in_place(
        self, op_class: type[Op], properties: Mapping[str, Any], *, keeps_attributes: bool = False
    ) -> None:
        """Turn `self.op` into an `op_class` with `properties`, and convert its operands and results.

        Its discardable attributes are dropped unless `keeps_attributes` is set.
        """
        op, converted_types = self.op, self.type_converter.converted_types
        for value in op.operands:
            if converted_types[value.type] is not value.type:
                op.set_operands(self.convert_operands(op.operands))
                break
        if op.attributes and not keeps_attributes:
            op.attributes = {}
        change_op_class(op, op_class, properties, self.rewriter)
        for value in op.results:
            if (target_type := converted_types[value.type]) is not value.type:
                assert target_type is not None
                self.type_converter.retype_value(value, target_type, self.rewriter)

    def create_constant(self, value: float | Attribute, result_type: Type) -> Value:
        """Return a constant of `result_type`. A number for a vector type is splatted."""
        attribute = value if isinstance(value, Attribute) else get_splat_attr(value, result_type)
        return self._insert_op(llvm.ConstantOp, [], result_type, {"value": attribute})

    def create_intrinsic(
        self, name: str, *operands: Value, result: Type | None = None, **fields: Any
    ) -> Value:
        """Return `llvm.intr.<name>` of `operands`. The `result` type defaults to the first operand's type."""
        values = self.convert_operands(operands)
        return self.rewriter.value(llvm.INTRINSICS[name](values, result=result or values[0].type, **fields))

    def create_icmp(self, predicate: str, lhs: IntOrValue, rhs: IntOrValue) -> Value:
        operands = [self.convert_operand(lhs), self.convert_operand(rhs)]
        result_type = clone_with_element_type(operands[0].type, i1)
        return self._insert_op(llvm.ICmpOp, operands, result_type, _predicate_properties[predicate])

    def create_integer_cast(self, value: Value, result_type: Type, *, signed: bool) -> Value:
        """Extend or truncate `value`, an integer or a vector of integers, to `result_type`."""
        value = self.convert_operand(value)
        if value.type is result_type:
            return value
        extension_class = llvm.SExtOp if signed else llvm.ZExtOp
        return self.create_value(
            extension_class if get_bit_width(result_type) > get_bit_width(value.type) else llvm.TruncOp,
            value,
            result=result_type,
        )

    # Index arithmetic, with constant folding.

    def _create_binary_op(self, op_class: type[Op], lhs: IntOrValue, rhs: IntOrValue) -> Value:
        lhs = self.convert_operand(lhs)
        return self._insert_op(op_class, [lhs, self.convert_operand(rhs)], lhs.type)

    def create_add(self, lhs: IntOrValue, rhs: IntOrValue) -> IntOrValue:
        if isinstance(lhs, int) and isinstance(rhs, int):
            return lhs + rhs
        return rhs if lhs == 0 else lhs if rhs == 0 else self._create_binary_op(llvm.AddOp, lhs, rhs)

    def create_mul(self, lhs: IntOrValue, rhs: IntOrValue) -> IntOrValue:
        if isinstance(lhs, int) and isinstance(rhs, int):
            return lhs * rhs
        if 0 in (lhs, rhs):
            return 0
        return rhs if lhs == 1 else lhs if rhs == 1 else self._create_binary_op(llvm.MulOp, lhs, rhs)

    def create_min(self, lhs: IntOrValue, rhs: IntOrValue) -> IntOrValue:
        return self.create_intrinsic("smin", self.convert_operand(lhs), self.convert_operand(rhs))

    # Aggregates, vectors and memory.

    def extract_value(self, container: Value, *position: int) -> Value:
        """Return the member of `container` at `position`, or `container` if `position` is empty."""
        container = self.convert_operand(container)
        if not position:
            return container
        member_type = llvm.get_member_type(container.type, position)
        assert member_type is not None, f"{container.type} has no member at {position}"
        return self._insert_op(llvm.ExtractValueOp, [container], member_type, _position_properties[position])

    def insert_value(self, container: Value, value: IntOrValue, position: Sequence[int]) -> Value:
        """Return `container` with `value` at `position`, or `value` if `position` is empty."""
        if not position:
            return self.convert_operand(value)
        operands = [self.convert_operand(container), self.convert_operand(value)]
        properties = _position_properties[tuple(position)]
        return self._insert_op(llvm.InsertValueOp, operands, operands[0].type, properties)

    def create_aggregate(
        self, result_type: Type, members: Iterable[tuple[tuple[int, ...], IntOrValue]]
    ) -> Value:
        """Return a struct or array of `result_type` from the `(position, value)` pairs in `members`."""
        result = None
        for position, value in members:
            if not position:
                return self.convert_operand(value)
            operands = [
                result or self._insert_op(llvm.PoisonOp, [], result_type),
                self.convert_operand(value),
            ]
            result = self._insert_op(
                llvm.InsertValueOp, operands, result_type, _position_properties[position]
            )
        return result or self._insert_op(llvm.PoisonOp, [], result_type)

    def create_nd_vector(self, source_type: Type, create_row: Callable[[tuple[int, ...]], Value]) -> Value:
        """Return the converted value of `source_type` whose innermost rows are `create_row(position)`.

        A scalar or a 1-D vector is a single row.
        """
        outer_shape = source_type.shape[:-1] if isinstance(source_type, VectorType) else ()
        return self.create_aggregate(
            self.convert_type(source_type),
            [(position, create_row(position)) for position in product(*map(range, outer_shape))],
        )

    def create_1d_vector(self, vector_type: Type, elements: Sequence[Value]) -> Value:
        """Return the 1-D vector of `vector_type` that consists of `elements`."""
        row_vector = self.create_value(llvm.PoisonOp, result=vector_type)
        for lane, element in enumerate(elements):
            row_vector = self.create_value(llvm.InsertElementOp, row_vector, element, lane)
        return row_vector

    def create_splat(self, value: Value, length: int, *, is_scalable: bool = False) -> Value:
        """Return the 1-D vector of `length` copies of `value`, times `vscale` if `is_scalable`."""
        value = self.convert_operand(value)
        poison = self.create_value(llvm.PoisonOp, result=VectorType([length], value.type, [is_scalable]))
        first_lane = self.create_value(llvm.InsertElementOp, poison, value, self.create_constant(0, i32))
        return (
            first_lane
            if length == 1 and not is_scalable
            else self.create_value(llvm.ShuffleVectorOp, first_lane, poison, mask=(0,) * length)
        )

    def create_gep(self, base: Value, element_type: Type, offset: IntOrValue) -> Value:
        """Return the pointer `base` advanced by `offset` elements of `element_type`."""
        if offset == 0:
            return base
        operands = [base, self.convert_operand(offset)]
        return self._insert_op(llvm.GEPOp, operands, base.type, _gep_properties[element_type])

    def create_size_in_bytes(self, element_type: Type, count: IntOrValue = 1) -> Value:
        """Return the size in bytes of `count` elements of `element_type`."""
        end_pointer = self.create_gep(self._insert_op(llvm.ZeroOp, [], llvm.pointer), element_type, count)
        return self._insert_op(llvm.PtrToIntOp, [end_pointer], self.index_type)

    def spill_to_stack(self, value: Value, *, reuse_slot: bool = False) -> Value:
        """Store `value` in a new stack slot and return its address.

        With `reuse_slot`, the slot is allocated in the entry block, so each execution overwrites it.
        """
        value = self.convert_operand(value)
        function = self.op.parent
        alloca_builder = self
        if reuse_slot and isinstance(function, FunctionLike) and self.op.block is not function.body.entry:
            alloca_builder = self.with_rewriter(self.rewriter.at_start(function.body.entry))
        stack_slot = alloca_builder.create_value(llvm.AllocaOp, 1, elem_type=value.type, result=llvm.pointer)
        self.create_op(llvm.StoreOp, value, stack_slot)
        return stack_slot

    def create_memcpy(self, target: Value, source: Value, byte_count: IntOrValue) -> None:
        self.create_op(llvm.MemcpyOp, target, source, byte_count, is_volatile=False)

    # The module's symbols.

    def get_symbol_table(self) -> tuple[dict[str, Op], Rewriter]:
        """Return the symbols of the module, and a rewriter that inserts at its start."""
        return self.context.symbols, self.rewriter.at_start(self.context.module.regions[0].entry)

    def call_runtime_function(
        self, name: str, arguments: Sequence[IntOrValue], result_type: Type | None = None
    ) -> Sequence[Value]:
        """Call the C library or runner function `name` and return its results. Declare it on first use."""
        values = self.convert_operands(arguments)
        function_type = FunctionType([value.type for value in values], [result_type] if result_type else [])
        symbols = self.context.symbols
        if name not in symbols:
            _, module_rewriter = self.get_symbol_table()
            symbols[name] = module_rewriter.insert(llvm.FuncOp(sym_name=name, function_type=function_type))
        elif (
            not isinstance(existing_symbol := symbols[name], llvm.FuncOp)
            or existing_symbol.function_type is not function_type
        ):
            raise TransformError(
                f"expected {name!r} to be an 'llvm.func' of type {function_type},"
                f" but got a conflicting '{existing_symbol.name}'",
                self.op.location,
            )
        return self.rewriter.insert(llvm.CallOp(values, callee=name, outputs=function_type.results)).results

    def create_global_string(self, text: str) -> Value:
        """Return the address of a new global that holds the null-terminated `text`."""
        symbols, module_rewriter = self.get_symbol_table()
        assert module_rewriter.block is not None and module_rewriter.block.parent is not None
        name = generate_symbol_name(f"string_{len(symbols)}", module_rewriter.block.parent, module_rewriter)
        array_type = llvm.ArrayType(len(text.encode("utf-8", "surrogateescape")) + 1, i8)
        data = StringAttr(f"{text}\0")
        symbols[name] = module_rewriter.insert(
            llvm.GlobalOp(sym_name=name, global_type=array_type, value=data, constant=True, linkage="private")
        )
        return self.create_value(llvm.AddressOfOp, global_name=name, result=llvm.pointer)
