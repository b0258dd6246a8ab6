"""Evaluates the body of a stage for one vector of iterations. Values that all lanes share stay scalars."""

from collections.abc import Sequence
from typing import NamedTuple

from pyopt.codegen.kernels import Access, Kernel, Stage, flatten_memref, is_strided
from pyopt.codegen.vector_memory import Lanes, Point, create_lane_offsets, gather, load, load_contiguous
from pyopt.dialects import arith, cf, linalg, memref, vector
from pyopt.ir import (
    FloatType,
    IndexType,
    IntegerType,
    IntOrValue,
    Op,
    Type,
    Value,
    VectorType,
    get_bit_width,
    i1,
)
from pyopt.ir.traits import ELEMENTWISE
from pyopt.transforms.linalg.vectorization.elementwise import create_vector_op
from pyopt.transforms.utils.kernel_builder import KernelBuilder

_LANE_TYPES = IntegerType | IndexType | FloatType
_CONTRACTED_OPS = arith.MulFOp | arith.AddFOp | arith.SubFOp


class _Ramp(NamedTuple):
    """A vector of indices that count from `start` by `step`, which is 1 or -1."""

    start: IntOrValue
    step: int


def _is_addressable(element_type: Type) -> bool:
    """Return whether one instruction can load a vector of `element_type`. An `i1` is loaded as a byte."""
    return isinstance(element_type, _LANE_TYPES) and get_bit_width(element_type) in (1, 8, 16, 32, 64)


def _is_vectorizable(op: Op) -> bool:
    if isinstance(op, memref.LoadOp):
        return is_strided(op.memref) and _is_addressable(op.result.type)
    if isinstance(op, cf.AssertOp) or (op.traits & ELEMENTWISE and op.dialect in ("arith", "math")):
        return all(isinstance(value.type, _LANE_TYPES) for value in (*op.operands, *op.results))
    # Any other op is cloned for all lanes. A vector operand would be mistaken for one value in each lane.
    return not op.regions and not any(
        operand.block is op.block or isinstance(operand.type, VectorType) for operand in op.operands
    )


def get_lane_size(kernel: Kernel) -> int | None:
    """Return the bytes of the widest element that `kernel` accesses, or `None` if it must stay scalar."""
    element_types = [access.element_type for access in kernel.accesses]
    ops = [op for stage in kernel.stages if stage.body for op in stage.body.body_ops]
    if not (all(map(_is_addressable, element_types)) and all(map(_is_vectorizable, ops))):
        return None
    return max([access.element_size for access in kernel.accesses])


def evaluate_stage(
    builder: KernelBuilder, kernel: Kernel, stage: Stage, point: Point, outputs: Sequence[Value]
) -> list[Value]:
    """Return what `stage` yields at `point`. `outputs` has the current output values, if it reads them."""
    inputs = [
        load(builder, operand, point) if isinstance(operand, Access) else operand for operand in stage.inputs
    ]
    if stage.body is None:
        return list(filter(None, inputs))
    mapping = {argument: value for argument, value in zip(stage.body.arguments, [*inputs, *outputs]) if value}
    ramps: dict[Value, _Ramp] = {}
    for op in stage.body.body_ops:
        operands = [mapping.get(operand, operand) for operand in op.operands]
        if isinstance(op, linalg.IndexOp):
            loop = stage.loops[op.dim]
            start_index = builder.create_add(kernel.origins[loop], point.origin[loop])
            start_index = builder.to_value(builder.create_add(start_index, point.offsets[loop]))
            mapping[op.result] = start_index
            if point.lanes and point.lanes.loop == loop:
                width = point.lanes.width
                mapping[op.result] = builder.create_value(
                    arith.AddIOp,
                    builder.broadcast(start_index, width),
                    create_lane_offsets(builder, 1, width),
                )
                ramps[mapping[op.result]] = _Ramp(start_index, 1)
        elif point.lanes is None or not any(isinstance(operand.type, VectorType) for operand in operands):
            builder.rewriter.clone(op, mapping)
        elif isinstance(op, memref.LoadOp):
            mapping[op.result] = _vectorize_load(builder, operands[0], operands[1:], ramps, point.lanes)
        elif isinstance(op, cf.AssertOp):
            conditions = point.lanes.select_active(builder, operands[0], builder.create_constant(1, i1))
            condition = builder.create_value(vector.ReductionOp, conditions, kind="and", result=i1)
            builder.rewriter.clone(op, {op.operands[0]: condition})
        else:
            is_reduction = stage is kernel.root and bool(kernel.reduction_loops)
            results = _vectorize_elementwise(builder, op, operands, point.lanes, may_fuse=is_reduction)
            mapping.update(zip(op.results, results))
            if ramp := _compute_ramp(builder, op, operands, ramps):
                ramps[results[0]] = ramp
    return [mapping.get(value, value) for value in stage.body.terminator.operands]


def _compute_ramp(
    builder: KernelBuilder, op: Op, operands: Sequence[Value], ramps: dict[Value, _Ramp]
) -> _Ramp | None:
    """Return the result of `op` if it is the sum or difference of one of `ramps` and a scalar."""
    if not isinstance(op, arith.AddIOp | arith.SubIOp):
        return None
    vectors = [operand for operand in operands if isinstance(operand.type, VectorType)]
    if len(vectors) != 1 or not (ramp := ramps.get(vectors[0])):
        return None
    lhs, rhs = [ramp.start if operand is vectors[0] else operand for operand in operands]
    if isinstance(op, arith.AddIOp):
        return _Ramp(builder.create_add(lhs, rhs), ramp.step)
    return _Ramp(builder.create_sub(lhs, rhs), ramp.step if operands[0] is vectors[0] else -ramp.step)


def _vectorize_elementwise(
    builder: KernelBuilder, op: Op, operands: Sequence[Value], lanes: Lanes, *, may_fuse: bool
) -> list[Value]:
    new_op = create_vector_op(
        op,
        [builder.broadcast(operand, lanes.width) for operand in operands],
        lambda value: lanes.select_active(builder, value, builder.create_constant(1, value.type)),
    )
    if may_fuse and isinstance(new_op, _CONTRACTED_OPS):
        new_op.set_fields(fastmath=new_op.fastmath | {"contract"})
    elif "overflow_flags" in op.properties:
        # Reassociation may overflow where the original order does not.
        new_op.set_fields(overflow_flags=frozenset())
    return builder.rewriter.insert(new_op).results


def _vectorize_load(
    builder: KernelBuilder,
    source: Value,
    indices: Sequence[Value],
    ramps: dict[Value, _Ramp],
    lanes: Lanes,
) -> Value:
    """Return `source[indices]`. An index that is among `ramps` may need no gather."""
    buffer, metadata = flatten_memref(builder, source)
    address: IntOrValue = 0
    varying_terms = []
    for subscript, stride in zip(indices, metadata.strides):
        if isinstance(subscript.type, VectorType):
            varying_terms.append((subscript, stride))
        else:
            address = builder.create_add(address, builder.create_mul(subscript, stride))
    subscript, stride = varying_terms[0]
    if len(varying_terms) == 1 and stride == 1 and (ramp := ramps.get(subscript)):
        first_address = builder.create_add(address, ramp.start)
        if ramp.step == 1:
            return load_contiguous(builder, buffer, first_address, lanes)
        if lanes.active_count == lanes.width:
            row = load_contiguous(builder, buffer, builder.create_sub(first_address, lanes.width - 1), lanes)
            return builder.shuffle(row, row, range(lanes.width)[::-1])
    offsets = builder.broadcast(builder.to_value(address), lanes.width)
    for subscript, stride in varying_terms:
        strides = builder.broadcast(builder.to_value(stride), lanes.width)
        offsets = builder.create_value(
            arith.AddIOp, offsets, builder.create_value(arith.MulIOp, subscript, strides)
        )
    return gather(builder, buffer, 0, offsets, lanes)
