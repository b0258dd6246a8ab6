"""Fuses the structured ops on tensors into as few kernels as possible without recomputing values."""

from pyopt.codegen.vectorization import DISJOINT_ATTRIBUTE
from pyopt.conversion.elementwise_to_linalg import convert_elementwise_op
from pyopt.dialects import func, linalg, tensor
from pyopt.dialects.builtin import UnrealizedConversionCastOp
from pyopt.ir import DictionaryAttr, IntegerAttr, IntegerType, Op, TensorType, UnrankedTensorType, i1, unit
from pyopt.ir.effects import is_memory_effect_free
from pyopt.rewrite import Rewriter, apply_patterns
from pyopt.transforms.canonicalize import canonicalize
from pyopt.transforms.linalg.elementwise_fusion.driver import get_elementwise_fusion_patterns
from pyopt.transforms.linalg.elementwise_fusion.operands import get_operand_entries, set_generic_operands
from pyopt.transforms.linalg.generalization import generalize_op
from pyopt.transforms.linalg.pad_decomposition import decompose_pad
from pyopt.transforms.linalg.softmax import decompose_softmax
from pyopt.transforms.linalg.unit_dims import drop_generic_unit_dims


def find_tensor_ops(root: Op) -> list[linalg.StructuredOp]:
    """Return the structured ops under `root` that compute tensors."""
    return [op for op in root.find_ops(linalg.StructuredOp) if op.results and op.has_tensor_semantics]


def _is_widening_cast(op: linalg.GenericOp) -> bool:
    """Return whether `op` only converts its one input to a wider type."""
    return len(op.inputs) == 1 and [body_op.name for body_op in op.body.entry.body_ops] in (
        ["arith.extf"],
        ["arith.extsi"],
        ["arith.extui"],
    )


def _is_profitable(consumer: Op, operand_index: int) -> bool:
    """Return whether fusing the producer of `consumer`'s operand computes each of its elements only once.

    Each user may repeat a widening cast, which is faster than loading the wider elements.
    """
    producer = consumer.operands[operand_index].op
    if not (isinstance(producer, linalg.GenericOp) and isinstance(consumer, linalg.GenericOp)):
        return False
    if not producer.body.entry.body_ops:
        return True
    users = {user for result in producer.results for user in result.users}
    return (users == {consumer} or _is_widening_cast(producer)) and consumer.indexing_maps[
        operand_index
    ].is_permutation


def _is_signedness_cast(op: Op) -> bool:
    """Return whether the cast `op` changes only the signedness of a tensor, as those from tosa do."""
    match op.operand_types, op.result_types:
        case [TensorType(element_type=IntegerType() as source) as tensor_type], [TensorType() as result_type]:
            target = result_type.element_type
            is_same_width = isinstance(target, IntegerType) and target.width == source.width
            return is_same_width and tensor_type.shape == result_type.shape
    return False


def fuse_kernels(root: Op, rewriter: Rewriter) -> None:
    """Rewrite the structured ops under `root` as `linalg.generic` ops, and fuse their elementwise producers.

    %t = transpose %b;  %m = matmul %a, %t;  %e = exp %m;  %r = add %e, %c
        ->    %m = generic %a, %b;  %r = generic %m, %c { exp, add }
    """
    for cast in root.find_ops(UnrealizedConversionCastOp):
        if _is_signedness_cast(cast):
            convert_elementwise_op(cast, rewriter)
    for softmax_op in root.find_ops(linalg.SoftmaxOp):
        if softmax_op.results:
            decompose_softmax(softmax_op, rewriter)
    for pad in root.find_ops(tensor.PadOp):
        decompose_pad.apply(pad, rewriter.before(pad))
    for op in find_tensor_ops(root):
        if not isinstance(op, linalg.GenericOp | linalg.FillOp):
            op = generalize_op(op, rewriter)
        if isinstance(op, linalg.GenericOp):
            drop_generic_unit_dims(op, rewriter.before(op))
    canonicalize(root, rewriter)
    apply_patterns(root, get_elementwise_fusion_patterns(_is_profitable), rewriter, top_down=True)


def _is_elementwise(op: Op | None) -> bool:
    return (
        isinstance(op, linalg.StructuredOp)
        and len(op.results) == 1
        and not op.reduction_loops
        and op.init_maps[0].is_permutation
    )


def make_epilogue(op: linalg.StructuredOp, rewriter: Rewriter) -> None:
    """Make the only user of the reduction `op` update the result in place, and move `op` next to it."""
    users = op.results[0].users
    user = users[0] if len(op.results) == 1 and len(op.results[0].uses) == 1 else None
    if not (isinstance(user, linalg.GenericOp) and _is_elementwise(user) and user.block is op.block):
        return
    inputs, [init] = get_operand_entries(user)
    fused_input = next((fused_input for fused_input in inputs if fused_input.value is op.results[0]), None)
    if (
        fused_input is None
        or fused_input.indexing_map is not init.indexing_map
        or fused_input.value.type is not init.value.type
    ):
        return
    if init.argument.uses or not is_memory_effect_free(op):
        return
    rewriter.replace_uses(fused_input.argument, init.argument)
    inputs.remove(fused_input)
    init = get_operand_entries(user)[1][0]._replace(value=fused_input.value)
    set_generic_operands(user, inputs, [init], rewriter)
    rewriter.before(user).move_to_insertion_point(op)


def _move_init_producer(op: linalg.StructuredOp, rewriter: Rewriter) -> None:
    """Move or copy the elementwise producer of the one init of `op` directly before it."""
    producer = op.inits[0].op if len(op.inits) == 1 else None
    if not (isinstance(producer, linalg.StructuredOp) and _is_elementwise(producer)):
        return
    if not is_memory_effect_free(producer):
        return
    if len(op.inits[0].uses) == 1 and producer.block is op.block:
        rewriter.before(op).move_to_insertion_point(producer)
    elif not producer.read_only_body.body_ops:
        rewriter.set_operand(op, len(op.inputs), rewriter.before(op).clone(producer).results[0])
        if producer.is_unused:
            rewriter.erase(producer)


def protect_tensor_arguments(function: func.FuncOp, rewriter: Rewriter) -> None:
    """Make the tensor arguments of `function` bufferize to read-only memrefs of identity layout."""
    attribute_dicts = []
    for index, input_type in enumerate(function.function_type.inputs):
        attributes = dict(function.get_argument_attributes(index))
        if isinstance(input_type, TensorType | UnrankedTensorType):
            attributes.pop("bufferization.buffer_layout", None)
            attributes["bufferization.writable"] = IntegerAttr(0, i1)
        attribute_dicts.append(DictionaryAttr(attributes))
    rewriter.update(function, arg_attrs=tuple(attribute_dicts))


def drop_destination_constraints(root: Op, rewriter: Rewriter) -> None:
    """Replace each `materialize_in_destination` on tensors under `root` by its source.

    Padding creates them, and their destination may be an argument, which compiled code must not write.
    """
    for op in root.walk_materialized():
        if op.name == "bufferization.materialize_in_destination" and op.results:
            source, result_type = op.operands[0], op.results[0].type
            if source.type is not result_type:
                source = rewriter.before(op).value(tensor.CastOp(source, result=result_type))
            rewriter.replace(op, [source])


def form_kernels(root: Op, rewriter: Rewriter) -> None:
    """Arrange each reduction under `root` to share one buffer with its initialization and its epilogue.

    %f = fill 0;  ...;  %m = matmul into %f;  ...;  %r = relu %m into %e
        ->    %f = fill 0;  %m = matmul into %f;  %r = relu into %m

    All structured ops on tensors get `DISJOINT_ATTRIBUTE`, and public functions keep their arguments intact.
    """
    for function in root.find_ops(func.FuncOp):
        if function.sym_visibility != "private":
            protect_tensor_arguments(function, rewriter)
    for op in find_tensor_ops(root):
        if op.block is not None and op.reduction_loops:
            make_epilogue(op, rewriter)
            _move_init_producer(op, rewriter)
    for op in find_tensor_ops(root):
        rewriter.set_attribute(op, DISJOINT_ATTRIBUTE, unit)
