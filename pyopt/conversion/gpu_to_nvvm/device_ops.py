"""Converts the gpu ops in a kernel to NVVM intrinsics."""

import math
from collections.abc import Sequence

from pyopt.conversion.gpu_to_nvvm.buffers import create_global, create_shared_memref, declare_shared_buffer
from pyopt.conversion.scalar_calls import LibraryFunction, create_call, declare_library_functions
from pyopt.dialects import arith, gpu, llvm, memref, scf
from pyopt.ir import (
    FloatType,
    FunctionType,
    IntegerType,
    MemRefType,
    Op,
    StringAttr,
    TransformError,
    Value,
    VectorType,
    f64,
    get_bit_width,
    i8,
    i32,
    i64,
    index,
)
from pyopt.rewrite import Rewriter
from pyopt.transforms.utils.expressions import Expr

_REGISTERS: dict[type[Op], str] = {
    gpu.ThreadIdOp: "tid",
    gpu.BlockIdOp: "ctaid",
    gpu.BlockDimOp: "ntid",
    gpu.GridDimOp: "nctaid",
}
_MAX_BLOCK_THREADS = 1024
VPRINTF = LibraryFunction("vprintf", FunctionType((llvm.pointer, llvm.pointer), (i32,)))


class _DeviceBuilder:
    """Creates device code before `op`, in a kernel whose block size is `block_sizes` if that is known."""

    def __init__(self, op: Op, module: Op, block_sizes: Sequence[int] | None, rewriter: Rewriter) -> None:
        self.builder = rewriter.before(op)
        self.module = module
        self.block_sizes = block_sizes

    def wrap(self, value: Value) -> Expr:
        return Expr(value, self.builder.value)

    def create_index(self, number: int) -> Expr:
        return self.wrap(self.builder.value(arith.ConstantOp.build(number, index)))

    def call_intrinsic(self, name: str, *arguments: Expr) -> Expr:
        values = [argument.value for argument in arguments]
        return self.wrap(
            self.builder.value(llvm.CallIntrinsicOp(values, [], intrin=f"llvm.nvvm.{name}", outputs=[i32]))
        )

    def read_register(self, name: str) -> Expr:
        return self.call_intrinsic(f"read.ptx.sreg.{name}").apply("arith.index_castui", result=index)

    def create_barrier(self) -> None:
        barrier_id = self.builder.value(arith.ConstantOp.build(0, i32))
        intrinsic = "llvm.nvvm.barrier.cta.sync.aligned.all"
        self.builder.insert(llvm.CallIntrinsicOp([barrier_id], [], intrin=intrinsic, outputs=[]))

    def create_linear_id(self) -> Expr:
        x, y, z = [self.read_register(f"tid.{dimension}") for dimension in gpu.DIMENSIONS]
        return (z * self.read_register("ntid.y") + y) * self.read_register("ntid.x") + x

    def create_thread_count(self) -> Expr:
        return self.read_register("ntid.x") * self.read_register("ntid.y") * self.read_register("ntid.z")

    def convert_index_op(self, op: Op) -> Expr:
        match op:
            case gpu.DimensionOp() if type(op) in _REGISTERS:
                return self.read_register(f"{_REGISTERS[type(op)]}.{op.dimension}")
            case gpu.GlobalIdOp():
                block, size, thread_id = [
                    self.read_register(f"{name}.{op.dimension}") for name in ("ctaid", "ntid", "tid")
                ]
                return block * size + thread_id
            case gpu.LaneIdOp():
                return self.read_register("laneid")
            case gpu.SubgroupIdOp():
                return self.create_linear_id().apply("arith.divui", gpu.WARP_SIZE)
            case gpu.NumSubgroupsOp():
                return (self.create_thread_count() + (gpu.WARP_SIZE - 1)).apply("arith.divui", gpu.WARP_SIZE)
            case gpu.SubgroupSizeOp():
                return self.create_index(gpu.WARP_SIZE)
        raise TransformError(f"cannot convert '{op.name}' in a kernel to PTX")

    def convert_shuffle(self, op: gpu.ShuffleOp) -> list[Expr]:
        """Compute the source lane of `op`, and move the value in words of 32 bits."""
        value, offset, width = map(self.wrap, op.operands)
        if isinstance(op.value.type, VectorType) or (bit_width := get_bit_width(op.value.type)) > 64:
            raise TransformError(f"expected a scalar of at most 64 bits to shuffle, but got {op.value.type}")
        lane = self.call_intrinsic("read.ptx.sreg.laneid")
        operator = {"xor": "arith.xori", "up": "arith.subi", "down": "arith.addi"}.get(op.mode)
        source = lane.apply(operator, offset) if operator else offset
        takes_part = lane.compare("ult", width)
        is_valid = takes_part & source.compare("ult", width)
        mask = takes_part.select(
            lane.create_constant(-1) >> (gpu.WARP_SIZE - width), lane.create_constant(1) << lane
        )
        operands = is_valid.select(source, lane), lane.create_constant(gpu.WARP_SIZE - 1)
        bits = value.bitcast() if bit_width == 64 else value.bitcast().apply("arith.extui", result=i64)
        result = bits.create_constant(0)
        for shift in range(0, bit_width, 32):
            word = self.call_intrinsic(
                "shfl.sync.idx.i32", mask, (bits >> shift).apply("arith.trunci", result=i32), *operands
            )
            result |= word.apply("arith.extui", result=i64) << shift
        if bit_width < 64:
            result = result.apply("arith.trunci", result=IntegerType(bit_width))
        return [result.bitcast(op.value.type), is_valid]

    def convert_all_reduce(self, op: gpu.AllReduceOp) -> Expr:
        """Combine adjacent values of `op` pairwise in shared memory, with a barrier after each round."""
        if len(op.body.blocks) > 1:
            raise TransformError(
                f"expected one block in the body of '{op.name}', but got {len(op.body.blocks)}"
            )
        builder, capacity = self.builder, math.prod(self.block_sizes or [_MAX_BLOCK_THREADS])
        buffer_type = MemRefType([capacity], op.value.type)
        symbol_name = declare_shared_buffer(buffer_type, self.module, builder)
        buffer = create_shared_memref(symbol_name, buffer_type, self.module, builder)
        thread_id, thread_count = self.create_linear_id(), self.create_thread_count()
        builder.insert(memref.StoreOp(op.value, buffer, [thread_id.value]))
        self.create_barrier()
        for stride in [1 << exponent for exponent in range((capacity - 1).bit_length())]:
            other_thread_id = thread_id + stride
            is_active = (thread_id & (2 * stride - 1)).compare("eq", 0) & other_thread_id.compare(
                "ult", thread_count
            )
            then_builder = builder.at_start(builder.insert(scf.IfOp.build(is_active.value)).then_block)
            lhs, rhs = [
                Expr(then_builder.value(memref.LoadOp(buffer, [i.value])), then_builder.value)
                for i in (thread_id, other_thread_id)
            ]
            if op.kind:
                combined_value = lhs.apply(f"arith.{op.combiner_mnemonic}", rhs).value
            else:
                [combined_value] = then_builder.clone_body(
                    op.body.entry, dict(zip(op.body.entry.arguments, (lhs.value, rhs.value)))
                )
            then_builder.insert(memref.StoreOp(combined_value, buffer, [thread_id.value]))
            self.create_barrier()
        result = builder.value(memref.LoadOp(buffer, [self.create_index(0).value]))
        self.create_barrier()
        return self.wrap(result)

    def _promote_argument(self, argument: Expr) -> Expr:
        """Apply C's default argument promotions to `argument`."""
        if isinstance(argument.element_type, FloatType):
            return argument.resize_float(f64)
        if argument.element_type is index:
            return argument.apply("arith.index_cast", result=i64)
        bit_width = get_bit_width(argument.element_type)
        return (
            argument.apply("arith.extui" if bit_width == 1 else "arith.extsi", result=i32)
            if bit_width < 32
            else argument
        )

    def convert_printf(self, op: gpu.PrintfOp) -> None:
        builder, text = self.builder, f"{op.format_string}\0"
        declare_library_functions([(op, VPRINTF)], builder)
        text_type = llvm.ArrayType(len(text.encode(errors="surrogateescape")), i8)
        name = create_global(
            self.module, builder, "format", global_type=text_type, constant=True, value=StringAttr(text)
        )
        values = [self._promote_argument(self.wrap(value)).value for value in op.arguments]
        arguments = builder.value(llvm.PoisonOp(result=llvm.StructType([value.type for value in values])))
        for position, value in enumerate(values):
            arguments = builder.value(
                llvm.InsertValueOp(container=arguments, value=value, position=(position,))
            )
        function = next(ancestor for ancestor in op.iter_ancestors() if ancestor.parent is self.module)
        entry_builder = builder.at_start(function.regions[0].entry)
        array_size = entry_builder.value(arith.ConstantOp.build(1, i64))
        buffer = entry_builder.value(llvm.AllocaOp(array_size, elem_type=arguments.type, result=llvm.pointer))
        builder.insert(llvm.StoreOp(arguments, buffer))
        text_pointer = builder.value(llvm.AddressOfOp(global_name=name, result=llvm.pointer))
        create_call(VPRINTF.name, [text_pointer, buffer], i32, builder)

    def convert_op(self, op: Op) -> Sequence[Expr]:
        match op:
            case gpu.BarrierOp():
                self.create_barrier()
            case gpu.PrintfOp():
                self.convert_printf(op)
            case gpu.ShuffleOp():
                return self.convert_shuffle(op)
            case gpu.AllReduceOp():
                return [self.convert_all_reduce(op)]
            case _:
                return [self.convert_index_op(op)]
        return ()


def convert_device_ops(
    function: Op, module: Op, block_sizes: Sequence[int] | None, rewriter: Rewriter
) -> None:
    """Convert the gpu ops of `function` in `module`. `block_sizes` is the size of its blocks, if it is known.

    %x = gpu.thread_id x    ->    %x = index_castui (llvm.call_intrinsic "llvm.nvvm.read.ptx.sreg.tid.x"())
    """
    for op in function.walk_materialized():
        if op.dialect == "gpu" and op.block is not None:
            try:
                results = _DeviceBuilder(op, module, block_sizes, rewriter).convert_op(op)
            except TransformError as error:
                raise error.set_default_location(op.location) from None
            rewriter.replace(op, [result.value for result in results])
