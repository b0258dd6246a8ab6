"""Recovers the memrefs in the type of an `llvm.func` from how its body uses their descriptors."""

from pyopt.conversion.llvm_common.type_converter import ALIGNED, SIZES
from pyopt.dialects import cf, llvm
from pyopt.ir import (
    ComplexType,
    FloatType,
    FunctionType,
    MemRefType,
    Op,
    PyoptError,
    Type,
    Value,
    VectorType,
    i8,
    i64,
)
from pyopt.ir.symbols import get_symbols_by_name


def _get_descriptor_rank(value_type: Type) -> int | None:
    if not isinstance(value_type, llvm.StructType) or value_type.members[:3] != (
        llvm.pointer,
        llvm.pointer,
        i64,
    ):
        return None
    sizes = llvm.get_member_type(value_type, (SIZES,))
    return sizes.length if isinstance(sizes, llvm.ArrayType) else 0


def _to_builtin_type(value_type: Type) -> Type:
    match value_type:
        case llvm.StructType((FloatType() as real, imaginary)) if real is imaginary:
            return ComplexType(real)
        case llvm.ArrayType(length, element_type) if isinstance(
            row_type := _to_builtin_type(element_type), VectorType
        ):
            return row_type.with_shape([length, *row_type.shape])
    return value_type


def _get_inserted_member(aggregate: Value, index: int) -> Value:
    """Return the value that was inserted into `aggregate` at `index`, or `aggregate` if that is unknown."""
    op = aggregate.op
    while isinstance(op, llvm.InsertValueOp) and op.position != (index,):
        op = op.container.op
    return op.value if isinstance(op, llvm.InsertValueOp) else aggregate


def _get_returned_values(function: llvm.FuncOp, index: int | None) -> list[Value]:
    values = [value for op in function.find_ops(llvm.ReturnOp) for value in op.operands]
    return values if index is None else [_get_inserted_member(value, index) for value in values]


class _ElementTypeAnalysis:
    """Connects the pointers and descriptors of `module` that share an element type."""

    def __init__(self, module: Op) -> None:
        self._neighbors: dict[Value, list[Value]] = {}
        self._symbols = get_symbols_by_name(module)
        for op in module.walk():
            for first_value, second_value in self._get_connections(op):
                if all(
                    endpoint.type is llvm.pointer or _get_descriptor_rank(endpoint.type) is not None
                    for endpoint in (first_value, second_value)
                ):
                    self._neighbors.setdefault(first_value, []).append(second_value)
                    self._neighbors.setdefault(second_value, []).append(first_value)

    def _get_callee(self, op: Op | None) -> llvm.FuncOp | None:
        callee = self._symbols.get(op.callee or "") if isinstance(op, llvm.CallOp) else None
        return callee if isinstance(callee, llvm.FuncOp) and not callee.is_declaration else None

    def _get_connections(self, op: Op) -> list[tuple[Value, Value]]:
        if isinstance(op, llvm.ExtractValueOp) and (callee := self._get_callee(op.container.op)):
            returned_values = _get_returned_values(callee, op.position[0])
            return [(op.result, value) for value in (op.container, *returned_values)]
        if isinstance(op, llvm.InsertValueOp | llvm.ExtractValueOp | llvm.SelectOp):
            return [(op.result, operand) for operand in op.operands]
        if isinstance(op, llvm.MemcpyOp):
            return [(op.source, op.target)]
        if isinstance(op, cf.BranchOpInterface):
            return [value_pair for block, values in op.edges for value_pair in zip(block.arguments, values)]
        if callee := self._get_callee(op):
            return_pairs = [(op.results[0], value) for value in _get_returned_values(callee, None)]
            return [*zip(op.operands, callee.body.entry.arguments), *return_pairs]
        return []

    def find_element_types(self, starts: list[Value]) -> set[Type]:
        """Return the types as which the memory of the pointers or descriptors `starts` is accessed."""
        worklist, visited_values, element_types = list(starts), set(starts), set()
        while worklist:
            value = worklist.pop()
            element_types |= {user.elem_type for user in value.users if isinstance(user, llvm.GEPOp)}
            if value.type is llvm.pointer:
                for user in value.users:
                    if isinstance(user, llvm.LoadOp | llvm.StoreOp) and user.address is value:
                        accessed_type = (user.results or user.operands)[0].type
                        element_types.add(
                            accessed_type.element_type
                            if isinstance(accessed_type, VectorType)
                            else accessed_type
                        )
            if isinstance(value.op, llvm.AddressOfOp):
                global_op = self._symbols[value.op.global_name]
                if isinstance(global_op, llvm.GlobalOp):
                    element_types.add(global_op.global_type)
            unvisited_values = set(self._neighbors.get(value, ())) - visited_values
            visited_values |= unvisited_values
            worklist += unvisited_values
        element_types = set(map(_strip_arrays, element_types))
        # An allocation is aligned by byte offsets.
        return element_types - {i8} or element_types


def _strip_arrays(value_type: Type) -> Type:
    while isinstance(value_type, llvm.ArrayType):
        value_type = value_type.element_type
    return value_type


def infer_signature(function: llvm.FuncOp) -> FunctionType:
    """Return the type that `function` had before conversion, with dynamic sizes. Raise if it is ambiguous."""
    assert function.parent is not None
    analysis = None

    def infer_memref(values: list[Value], rank: int | None, subject: str) -> Type:
        nonlocal analysis
        analysis = analysis or _ElementTypeAnalysis(function.parent or function)
        result_types = analysis.find_element_types(values)
        if rank is None or len(result_types) != 1:
            raise PyoptError(
                f"cannot infer the memref type of {subject} of @{function.sym_name}:"
                " pass its type before conversion as `signature`",
                function.location,
            )
        return MemRefType([None] * rank, _to_builtin_type(result_types.pop()))

    inputs: list[Type] = []
    parameters, position = function.body.entry.arguments, 0
    while position < len(parameters):
        if parameters[position].type is not llvm.pointer:
            inputs.append(_to_builtin_type(parameters[position].type))
            position += 1
            continue
        aligned_pointers = parameters[position + ALIGNED :][:1]
        users = [
            user for value in aligned_pointers for user in value.users if isinstance(user, llvm.InsertValueOp)
        ]
        rank = _get_descriptor_rank(users[0].result.type) if users else None
        inputs.append(infer_memref(list(aligned_pointers), rank, f"argument #{len(inputs)}"))
        position += 3 + 2 * (rank or 0)
    result_types = function.function_type.results
    is_packed = (
        bool(result_types)
        and isinstance(result_types[0], llvm.StructType)
        and _get_descriptor_rank(result_types[0]) is None
    )
    results = []
    for index, result_type in enumerate(
        result_types[0].members
        if is_packed and isinstance(result_types[0], llvm.StructType)
        else result_types
    ):
        if (rank := _get_descriptor_rank(result_type)) is not None:
            values = _get_returned_values(function, index if is_packed else None)
            result_type = infer_memref(values, rank, f"result #{index}")
        results.append(_to_builtin_type(result_type))
    return FunctionType(inputs, results)
