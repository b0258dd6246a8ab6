"""Folds and canonicalization patterns of element accesses and of tensors built from constants."""

from pyopt.dialects import arith, tensor
from pyopt.ir import (
    ArrayAttr,
    Attribute,
    DenseElementsAttr,
    Op,
    ScalarAttr,
    TensorType,
    Value,
    fold_to_int_or_value,
)
from pyopt.ir.effects import is_memory_effect_free
from pyopt.rewrite import Rewriter, canonical, register_fold, requires_constant_operand
lazy from pyopt.transforms.tensor.constant_elements import get_constant_element
lazy from pyopt.transforms.tensor.splats import get_resized_splat, get_splat_value


@register_fold(tensor.ExtractSliceOp, tensor.GatherOp, tensor.ReshapeOp)
@requires_constant_operand
def fold_splat_source(op: Op) -> Attribute | None:
    return get_resized_splat(op.operands[0], op.results[0].type)


@register_fold(tensor.ExtractOp)
def fold_extract(op: tensor.ExtractOp) -> Value | Attribute | None:
    producer = op.tensor.op
    if isinstance(producer, tensor.InsertOp):
        has_same_indices = list(map(fold_to_int_or_value, producer.indices)) == list(
            map(fold_to_int_or_value, op.indices)
        )
        return producer.scalar if has_same_indices else None
    if isinstance(producer, tensor.FromElementsOp) and (linear_index := op.linear_index) is not None:
        return producer.operands[linear_index]
    return get_constant_element(op.tensor.constant, list(map(fold_to_int_or_value, op.indices)))


@register_fold(tensor.InsertOp)
def fold_insert_into_splat(op: tensor.InsertOp) -> Value | None:
    scalar = get_splat_value(op.dest)
    return op.dest if scalar is not None and scalar is op.scalar.constant else None


def _get_element_bytes(value: Value) -> bytes | None:
    if isinstance(scalar := value.constant, ScalarAttr):
        return DenseElementsAttr.from_scalars(TensorType((), value.type), [scalar]).data
    if isinstance(parts := value.constant, ArrayAttr):
        scalars = [part_attr for part_attr in parts.elements if isinstance(part_attr, ScalarAttr)]
        return DenseElementsAttr.from_scalars(TensorType((), value.type), scalars).data
    return None


@register_fold(tensor.FromElementsOp, tensor.SplatOp)
def fold_constant_elements(op: Op) -> Attribute | None:
    result_type = op.results[0].type_as(TensorType)
    if not result_type.is_static or not op.operands:
        return None
    element_data = []
    for value in op.operands:
        if (data := _get_element_bytes(value)) is None:
            return None
        element_data.append(data)
    return DenseElementsAttr(result_type, b"".join(element_data))


@canonical(tensor.ExtractOp)
def fold_extract_of_cast(op: tensor.ExtractOp, rewriter: Rewriter) -> bool:
    cast = op.tensor.op
    if not isinstance(cast, tensor.CastOp) or not isinstance(cast.source.type, TensorType):
        return False
    rewriter.replace_with(op, tensor.ExtractOp(cast.source, op.indices))
    return True


@canonical(tensor.ExtractOp)
def swap_extract_with_index_cast(op: tensor.ExtractOp, rewriter: Rewriter) -> bool:
    cast = op.tensor.op
    if not isinstance(cast, arith.IndexCastOp):
        return False
    element = rewriter.value(tensor.ExtractOp(cast.operands[0], op.indices))
    rewriter.replace(op, [rewriter.value(arith.IndexCastOp(element, result=op.result.type))])
    return True


@canonical(tensor.ExtractOp)
def fold_extract_of_generate(op: tensor.ExtractOp, rewriter: Rewriter) -> bool:
    generate_op = op.tensor.op
    # A body that only reads cannot be cloned either: the memory may have been written since.
    if not isinstance(generate_op, tensor.GenerateOp) or not is_memory_effect_free(generate_op):
        return False
    block = generate_op.body.entry
    rewriter.replace(op, rewriter.clone_body(block, dict(zip(block.arguments, op.indices))))
    return True
