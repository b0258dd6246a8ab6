"""Lowers `bufferization.dealloc` to `memref.dealloc`, guarded by comparisons of base pointers."""

from collections.abc import Sequence

from pyopt.analysis.buffer_origins import BufferOrigins, collect_reachable, get_view_base, get_view_source
from pyopt.dialects import arith, bufferization, func, memref, scf
from pyopt.ir import MemRefType, Op, TransformError, Type, Value, i1, index
from pyopt.ir.attributes import false, true
from pyopt.ir.diagnostics import UNKNOWN_LOCATION, Source
from pyopt.ir.symbols import get_nearest_symbol_table
from pyopt.rewrite import Rewriter
from pyopt.syntax.parser import Parser
from pyopt.transforms.utils.symbols import generate_symbol_name
lazy from pyopt.transforms.utils.conditions import create_conjunction

# Memref `i` is freed if its condition holds, it is not retained, and no earlier entry frees its allocation.
_HELPER = """
func.func private @helper(%pointers: memref<?xindex>, %retained: memref<?xindex>, %conditions: memref<?xi1>,
                          %frees: memref<?xi1>, %ownerships: memref<?xi1>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %true = arith.constant true
  %false = arith.constant false
  %count = memref.dim %pointers, %c0 : memref<?xindex>
  %retained_count = memref.dim %retained, %c0 : memref<?xindex>
  scf.for %j = %c0 to %retained_count step %c1 {
    memref.store %false, %ownerships[%j] : memref<?xi1>
  }
  scf.for %i = %c0 to %count step %c1 {
    %pointer = memref.load %pointers[%i] : memref<?xindex>
    %condition = memref.load %conditions[%i] : memref<?xi1>
    %unretained = scf.for %j = %c0 to %retained_count step %c1 iter_args(%so_far = %true) -> i1 {
      %other = memref.load %retained[%j] : memref<?xindex>
      %same = arith.cmpi eq, %other, %pointer : index
      scf.if %same {
        %old = memref.load %ownerships[%j] : memref<?xi1>
        %new = arith.ori %old, %condition : i1
        memref.store %new, %ownerships[%j] : memref<?xi1>
      }
      %distinct = arith.cmpi ne, %other, %pointer : index
      %next = arith.andi %so_far, %distinct : i1
      scf.yield %next : i1
    }
    %first = scf.for %j = %c0 to %i step %c1 iter_args(%so_far = %unretained) -> i1 {
      %other = memref.load %pointers[%j] : memref<?xindex>
      %distinct = arith.cmpi ne, %other, %pointer : index
      %freed = memref.load %frees[%j] : memref<?xi1>
      %allowed = arith.select %freed, %distinct, %true : i1
      %next = arith.andi %so_far, %allowed : i1
      scf.yield %next : i1
    }
    %free = arith.andi %first, %condition : i1
    memref.store %free, %frees[%i] : memref<?xi1>
  }
  return
}
"""


def lower_deallocations(root: Op, rewriter: Rewriter) -> None:
    """Lower each `bufferization.dealloc` in `root`. One with several memrefs calls `@dealloc_helper`.

    bufferization.dealloc (%m) if (%c)    ->    scf.if %c { memref.dealloc %m }
    """
    deallocs = root.find_ops(bufferization.DeallocOp)
    _check_pointer_comparisons(root, deallocs)
    symbol_tables: dict[Op, Op] = {}
    for op in deallocs:
        if len(op.memrefs) > 1:
            symbol_table = get_nearest_symbol_table(op)
            if symbol_table is None or not (symbol_table is root or root.contains(symbol_table)):
                raise TransformError(
                    f"lowering a 'bufferization.dealloc' of {len(op.memrefs)} memrefs adds a function,"
                    f" so expected the pass to run on a module, but got '{root.name}'",
                    op.location,
                )
            symbol_tables[op] = symbol_table
    helper_names = {
        symbol_table: _insert_helper(symbol_table, rewriter)
        for symbol_table in dict.fromkeys(symbol_tables.values())
    }
    for op in deallocs:
        builder = rewriter.before(op)
        if op in symbol_tables:
            results = _lower_with_helper(op, helper_names[symbol_tables[op]], builder)
        elif op.memrefs:
            results = _lower_single_memref(op, builder)
        else:
            results = [builder.create_constant(false, i1)] * len(op.results) if op.results else []
        builder.replace(op, results)


def _check_pointer_comparisons(root: Op, deallocs: Sequence[bufferization.DeallocOp]) -> None:
    """Reject a run-time alias check in `deallocs` of a pointer that a `memref.view` may have shifted."""
    views = [op.result for op in root.find_ops(memref.ViewOp) if arith.constant_int(op.byte_shift) != 0]
    shifted_buffers = collect_reachable(views, BufferOrigins(root).targets) if views else set()
    for op in deallocs if shifted_buffers else ():
        buffers = [*op.memrefs, *op.retained]
        if len(buffers) > 1 and any(get_view_base(buffer) in shifted_buffers for buffer in buffers):
            raise TransformError(
                "cannot compare allocations at run time: an operand may be a 'memref.view' with a byte shift"
                " that passed through control flow"
                f"; the op has {len(buffers)} buffer operands",
                op.location,
            )


def _insert_helper(symbol_table: Op, rewriter: Rewriter) -> str:
    helper_function = Parser(Source(_HELPER)).parse_file().find_ops(func.FuncOp)[0].clone()
    helper_function.set_fields(sym_name=generate_symbol_name("dealloc_helper", symbol_table, rewriter))
    for op in helper_function.walk():
        op.location = UNKNOWN_LOCATION
    return rewriter.at_end(symbol_table.regions[0].entry).insert(helper_function).sym_name


def _create_conditional_free(rewriter: Rewriter, buffer: Value, condition: Value) -> None:
    if condition.constant is not true:
        rewriter = rewriter.at_start(rewriter.insert(scf.IfOp.build(condition)).then_region.entry)
    rewriter.insert(memref.DeallocOp(buffer))


def _create_pointer(rewriter: Rewriter, buffer: Value) -> Value:
    """Return the aligned pointer of the allocation of `buffer`, which a `memref.view` does not preserve."""
    view = buffer
    while (source := get_view_source(view)) is not None:
        buffer = source if isinstance(view.op, memref.ViewOp) else buffer
        view = source
    return rewriter.value(memref.ExtractAlignedPointerAsIndexOp(buffer))


def _lower_single_memref(op: bufferization.DeallocOp, rewriter: Rewriter) -> list[Value]:
    (buffer,), (condition,) = op.memrefs, op.conditions
    if not op.retained:
        _create_conditional_free(rewriter, buffer, condition)
        return []
    pointer = _create_pointer(rewriter, buffer)
    distinct_flags = [
        rewriter.value(arith.CmpIOp(pointer, _create_pointer(rewriter, retained_memref), predicate="ne"))
        for retained_memref in op.retained
    ]
    should_free = create_conjunction([*distinct_flags, condition], rewriter)
    _create_conditional_free(rewriter, buffer, should_free)
    true_constant = rewriter.create_constant(true, i1)
    return [
        rewriter.value(arith.AndIOp(rewriter.value(arith.XOrIOp(is_distinct, true_constant)), condition))
        for is_distinct in distinct_flags
    ]


def _lower_with_helper(op: bufferization.DeallocOp, helper_name: str, rewriter: Rewriter) -> list[Value]:
    def create_array(values: Sequence[Value], element_type: Type) -> Value:
        return rewriter.value(memref.AllocOp.build([len(values)], element_type))

    def create_indices(element_index: int) -> list[Value]:
        return [rewriter.value(arith.ConstantOp.build(element_index))]

    def erase_size(array: Value) -> Value:
        return rewriter.value(memref.CastOp(array, result=array.type_as(MemRefType).with_shape([None])))

    pointers, conditions = create_array(op.memrefs, index), create_array(op.memrefs, i1)
    retained_array = create_array(op.retained, index)
    for array, values in ((pointers, op.memrefs), (conditions, op.conditions), (retained_array, op.retained)):
        for i, value in enumerate(values):
            element = value if array is conditions else _create_pointer(rewriter, value)
            rewriter.insert(memref.StoreOp(element, array, create_indices(i)))
    pointer_view, condition_view, retained_view = map(erase_size, (pointers, conditions, retained_array))
    free_flags, ownerships = create_array(op.memrefs, i1), create_array(op.retained, i1)
    arguments = [pointer_view, retained_view, condition_view, erase_size(free_flags), erase_size(ownerships)]
    rewriter.insert(func.CallOp(arguments, callee=helper_name, outputs=[]))
    for i, buffer in enumerate(op.memrefs):
        _create_conditional_free(
            rewriter, buffer, rewriter.value(memref.LoadOp(free_flags, create_indices(i)))
        )
    results = [rewriter.value(memref.LoadOp(ownerships, create_indices(i))) for i in range(len(op.retained))]
    for array in (pointers, retained_array, conditions, free_flags, ownerships):
        rewriter.insert(memref.DeallocOp(array))
    return results
