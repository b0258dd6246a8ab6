"""The table that translates each op in a function body to an LLVM instruction."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from pyopt.backend.llvm_ir.attributes import (
    format_calling_convention,
    format_function_flags,
    format_parameter,
    format_result_attributes,
)
from pyopt.backend.llvm_ir.constant_exprs import CONSTANT_TRANSLATIONS, format_constant_expr
from pyopt.backend.llvm_ir.literals import (
    format_function_type,
    format_result_type,
    format_string,
    format_symbol,
    format_type,
)
from pyopt.dialects import llvm
from pyopt.dialects.llvm.functions import CallLike
from pyopt.ir import Attribute, Block, FloatType, Op, PyoptError, Region, Value, VectorType
from pyopt.ir.dominance import get_reverse_post_order
from pyopt.ir.traits import UNREGISTERED

type Translation = Callable[[Any, FunctionWriter], str]
_TRANSLATIONS: dict[str, Translation] = {}
_FLAG_KEYWORDS = {"is_exact": "exact", "is_disjoint": "disjoint", "is_non_negative": "nneg"}
_FLAG_KEYS = {"overflow", "fastmath", *_FLAG_KEYWORDS}
_ORDERING_KEYS = ("ordering", "failure_ordering")
_METADATA_OPS = ("llvm.intr.dbg.", "llvm.intr.experimental.noalias.scope.decl")
"""The prefixes of the ops that are dropped, as they only carry metadata."""
_INTRINSIC_NAMES = {
    "llvm.vastart": "llvm.va_start",
    "llvm.vaend": "llvm.va_end",
    "llvm.vacopy": "llvm.va_copy",
}
_IMMEDIATE_ARGUMENTS = {
    "abs": "i1 is_int_min_poison",
    "ctlz": "i1 is_zero_poison",
    "cttz": "i1 is_zero_poison",
    "memcpy": "i1 is_volatile",
    "memmove": "i1 is_volatile",
    "memset": "i1 is_volatile",
    "is.fpclass": "i32 bit",
    "prefetch": "i32 rw hint cache",
    "matrix.multiply": "i32 lhs_rows lhs_columns rhs_columns",
    "matrix.transpose": "i32 rows columns",
}
"""For an intrinsic, the type and the names of the properties that become its last arguments."""


def register_translation(*op_names: str) -> Callable[[Translation], Translation]:
    """Register a function from an op and a `FunctionWriter` to its instruction, without `%result =`."""

    def register(translation: Translation) -> Translation:
        _TRANSLATIONS.update(dict.fromkeys(op_names, translation))
        return translation

    return register


class FunctionWriter:
    """Writes the reachable blocks of `region`, with a `phi` for each block argument."""

    def __init__(self, region: Region) -> None:
        self.names = {argument: f"%a{argument.index}" for argument in region.entry.arguments}
        self._labels = {block: f"b{index}" for index, block in enumerate(get_reverse_post_order(region))}
        self._incoming: dict[Block, list[tuple[str, Sequence[Value]]]] = {block: [] for block in self._labels}
        self._lines: list[str] = []
        self._edge_lines: list[str] = []
        self._label = ""
        self._temporary_count = 0

    def format_operand(self, value: Value) -> str:
        """Return the type and the name of `value`."""
        return f"{format_type(value.type)} {self.names[value]}"

    def format_operands(self, values: Iterable[Value]) -> str:
        return ", ".join([self.format_operand(value) for value in values])

    def emit_instruction(self, instruction: str) -> str:
        """Append `instruction`, and return the name of its result."""
        self._temporary_count += 1
        name = f"%v{self._temporary_count}"
        self._lines.append(f"  {name} = {instruction}")
        return name

    def format_edge(self, op: Op, successor_index: int) -> str:
        """Record the values that `op` passes to a successor, and return the label operand."""
        successor = op.successors[successor_index]
        source, target = self._label, self._labels[successor]
        # A `phi` has one value for each predecessor, so a repeated edge needs a block of its own.
        incoming_edges = self._incoming[successor]
        if successor.arguments and incoming_edges and incoming_edges[-1][0].partition(".")[0] == source:
            source = f"{source}.{successor_index}"
            self._edge_lines += [f"{source}:", f"  br label %{target}"]
            target = source
        incoming_edges.append(
            (source, [op.operands[i] for i in op.get_successor_operand_indices(successor_index)])
        )
        return f"label %{target}"

    def write_body(self) -> list[str]:
        """Return the lines between the braces of the function."""
        block_texts = [self._write_block(block) for block in self._labels]
        lines = []
        for (block, label), body in zip(self._labels.items(), block_texts):
            lines.append(f"{label}:")
            for argument in block.arguments if self._incoming[block] else ():
                sources = [
                    f"[{self.names[values[argument.index]]}, %{source}]"
                    for source, values in self._incoming[block]
                ]
                lines.append(
                    f"  {self.names[argument]} = phi {format_type(argument.type)} {', '.join(sources)}"
                )
            lines += body
        return lines + self._edge_lines

    def _write_block(self, block: Block) -> list[str]:
        self._label, self._lines = self._labels[block], []
        for argument in block.arguments:
            self.names.setdefault(argument, f"%{self._label}.a{argument.index}")
        for op in block.ops:
            try:
                self._write_op(op)
            except PyoptError as error:
                raise error.set_default_location(op.location) from None
        return self._lines

    def _write_op(self, op: Op) -> None:
        name = op.name
        if constant_translation := CONSTANT_TRANSLATIONS.get(name):
            self.names[op.results[0]] = constant_translation(op)
            return
        translation = _TRANSLATIONS.get(name)
        if translation is None:
            if name.startswith(_METADATA_OPS):
                return
            if op.traits & UNREGISTERED or not name.startswith("llvm.intr."):
                raise make_untranslatable_error(op)
        instruction = (translation or _translate_intrinsic)(op, self)
        if op.results:
            self.names[op.results[0]] = self.emit_instruction(instruction)
        else:
            self._lines.append(f"  {instruction}")


def make_untranslatable_error(op: Op) -> PyoptError:
    hint = "" if op.dialect == "llvm" else "; convert it to the LLVM dialect first"
    return PyoptError(f"cannot translate '{op.name}' to LLVM IR{hint}", op.location)


def _allows_fast_math(op: Op) -> bool:
    """Return whether LLVM accepts fast-math flags on `op`: it compares floats, or its result holds floats."""
    result_type = op.results[0].type if op.results else None
    while isinstance(result_type, llvm.ArrayType | VectorType):
        result_type = result_type.element_type
    return isinstance(result_type, FloatType) or isinstance(op, llvm.FCmpOp)


def _format_flags(op: Op) -> str:
    """Return the overflow and fast-math flags of `op`, each followed by a space."""
    if _FLAG_KEYS.isdisjoint(op.properties):
        return ""
    flags = [*op.properties.get("overflow", ())]
    if (fast_math_flags := op.properties.get("fastmath")) and _allows_fast_math(op):
        flags += fast_math_flags
    flags += [keyword for key, keyword in _FLAG_KEYWORDS.items() if op.properties.get(key)]
    return "".join([f"{flag} " for flag in sorted(flags)])


def _format_ordering(op: Op) -> str:
    """Return the synchronization scope and the orderings of an atomic `op`, each after a space."""
    if not op.properties:
        return ""
    scope = op.properties.get("syncscope")
    keywords = [scope and f"syncscope({format_string(scope)})", *map(op.properties.get, _ORDERING_KEYS)]
    return "".join([f" {keyword}" for keyword in keywords if keyword and keyword != "not_atomic"])


def _format_alignment(op: Op) -> str:
    return f", align {alignment}" if (alignment := op.properties.get("alignment")) else ""


def _format_opcode(op: Op) -> str:
    return f"{op.name.removeprefix('llvm.')} {_format_flags(op)}"


def _register_opcodes(opcodes: str) -> Callable[[Translation], Translation]:
    return register_translation(*[f"llvm.{opcode}" for opcode in opcodes.split()])


@_register_opcodes("add sub mul shl sdiv udiv srem urem and or xor lshr ashr fadd fsub fmul fdiv frem")
def _translate_binary(op: Op, writer: FunctionWriter) -> str:
    lhs, rhs = op.operands
    return f"{_format_opcode(op)}{writer.format_operand(lhs)}, {writer.names[rhs]}"


@_register_opcodes("fneg freeze select extractelement insertelement unreachable resume")
def _translate_typed_operands(op: Op, writer: FunctionWriter) -> str:
    return f"{_format_opcode(op)}{writer.format_operands(op.operands)}".rstrip()


@_register_opcodes("icmp fcmp")
def _translate_comparison(op: llvm.ICmpOp | llvm.FCmpOp, writer: FunctionWriter) -> str:
    operands = f"{writer.format_operand(op.lhs)}, {writer.names[op.rhs]}"
    return f"{_format_opcode(op)}{op.predicate.removeprefix('_')} {operands}"


@_register_opcodes(
    "trunc sext zext fpext fptrunc sitofp uitofp fptosi fptoui bitcast ptrtoint inttoptr addrspacecast"
)
def _translate_cast(op: Op, writer: FunctionWriter) -> str:
    return f"{_format_opcode(op)}{writer.format_operands(op.operands)} to {format_type(op.results[0].type)}"


@_register_opcodes("extractvalue insertvalue")
def _translate_aggregate_access(op: llvm.ExtractValueOp, writer: FunctionWriter) -> str:
    return f"{_format_opcode(op)}{writer.format_operands(op.operands)}, {', '.join(map(str, op.position))}"


@_register_opcodes("shufflevector")
def _translate_shuffle(op: llvm.ShuffleVectorOp, writer: FunctionWriter) -> str:
    lanes = ", ".join([f"i32 {'poison' if lane < 0 else lane}" for lane in op.mask])
    mask = f"<{lanes}>" if any(op.mask) else "zeroinitializer"
    vscale_prefix = "vscale x " * op.result.type_as(VectorType).is_scalable
    return (
        f"shufflevector {writer.format_operands(op.operands)}, <{vscale_prefix}{len(op.mask)} x i32> {mask}"
    )


@_register_opcodes("getelementptr")
def _translate_gep(op: llvm.GEPOp, writer: FunctionWriter) -> str:
    flags = ("inbounds " if op.no_wrap & 1 else "nusw " * bool(op.no_wrap & 2)) + "nuw " * bool(
        op.no_wrap & 4
    )
    indices = [
        f"i32 {index}" if isinstance(index, int) else writer.format_operand(index) for index in op.indices
    ]
    operands = ", ".join([writer.format_operand(op.base), *indices])
    return f"getelementptr {flags}{format_type(op.elem_type)}, {operands}"


@_register_opcodes("alloca")
def _translate_alloca(op: llvm.AllocaOp, writer: FunctionWriter) -> str:
    address_space = op.result.type_as(llvm.PointerType).address_space
    suffix = _format_alignment(op) + (f", addrspace({address_space})" if address_space else "")
    keywords = "alloca inalloca" if op.inalloca else "alloca"
    return f"{keywords} {format_type(op.elem_type)}, {writer.format_operand(op.count)}{suffix}"


@_register_opcodes("load store")
def _translate_memory_access(op: llvm.LoadOp | llvm.StoreOp, writer: FunctionWriter) -> str:
    operands = ", ".join([*map(format_type, op.result_types), writer.format_operands(op.operands)])
    ordering = _format_ordering(op)
    keywords = "atomic " * bool(ordering) + "volatile " * bool(op.is_volatile)
    hint = ", !nontemporal !{i32 1}" if op.nontemporal else ""
    return f"{_format_opcode(op)}{keywords}{operands}{ordering}{_format_alignment(op)}{hint}"


@_register_opcodes("atomicrmw cmpxchg fence")
def _translate_atomic(op: Op, writer: FunctionWriter) -> str:
    tokens = [
        op.name.removeprefix("llvm."),
        op.properties.get("weak") and "weak",
        op.properties.get("is_volatile") and "volatile",
        op.properties.get("bin_op", "").removeprefix("_"),
        writer.format_operands(op.operands),
    ]
    return f"{' '.join(filter(None, tokens))}{_format_ordering(op)}{_format_alignment(op)}"


@_register_opcodes("va_arg")
def _translate_va_arg(op: Op, writer: FunctionWriter) -> str:
    return f"va_arg {writer.format_operands(op.operands)}, {format_type(op.results[0].type)}"


@_register_opcodes("switch")
def _translate_switch(op: llvm.SwitchOp, writer: FunctionWriter) -> str:
    default_edge, flag_type = writer.format_edge(op, 0), format_type(op.flag.type)
    cases = [
        f"{flag_type} {value}, {writer.format_edge(op, index)}"
        for index, (value, _) in enumerate(op.cases, 1)
    ]
    return f"switch {writer.format_operand(op.flag)}, {default_edge} [{' '.join(cases)}]"


@_register_opcodes("inline_asm")
def _translate_inline_asm(op: llvm.InlineAsmOp, writer: FunctionWriter) -> str:
    if any(getattr(attributes, "items", ()) for attributes in getattr(op.operand_attrs, "elements", ())):
        raise PyoptError("cannot translate the 'operand_attrs' of 'llvm.inline_asm' to LLVM IR")
    flags = {"sideeffect": op.has_side_effects, "alignstack": op.is_align_stack}
    keywords = [keyword for keyword, is_set in flags.items() if is_set]
    keywords += ["inteldialect"] * (op.asm_dialect == "intel")
    callee = " ".join(["asm", *keywords, f"{format_string(op.asm_string)}, {format_string(op.constraints)}"])
    return f"call {format_result_type(op.result_types)} {callee}({writer.format_operands(op.operands)})"


@_register_opcodes("call_intrinsic")
def _translate_intrinsic_call(op: llvm.CallIntrinsicOp, writer: FunctionWriter) -> str:
    return format_intrinsic_call(op, op.intrin, _format_arguments(op, op.operands, writer))


@_register_opcodes("return")
def _translate_return(op: Op, writer: FunctionWriter) -> str:
    return f"ret {writer.format_operands(op.operands) or 'void'}"


@_register_opcodes("br")
def _translate_branch(op: Op, writer: FunctionWriter) -> str:
    return f"br {writer.format_edge(op, 0)}"


@_register_opcodes("cond_br")
def _translate_conditional_branch(op: llvm.CondBrOp, writer: FunctionWriter) -> str:
    return (
        f"br {writer.format_operand(op.condition)}, {writer.format_edge(op, 0)}, {writer.format_edge(op, 1)}"
    )


def _get_value_attributes(call: Op, key: str, value_index: int) -> Mapping[str, Attribute]:
    """Return entry `value_index` of the attribute `key` of `call`, which is `arg_attrs` or `res_attrs`."""
    dictionaries = getattr(call.attributes.get(key), "elements", ())
    return getattr(dictionaries[value_index], "entries", {}) if value_index < len(dictionaries) else {}


def _format_arguments(call: Op, arguments: Sequence[Value], writer: FunctionWriter) -> list[str]:
    return [
        f"{format_parameter(argument.type, _get_value_attributes(call, 'arg_attrs', argument_index))}"
        f" {writer.names[argument]}"
        for argument_index, argument in enumerate(arguments)
    ]


def _format_call(op: CallLike, arguments: Sequence[Value], writer: FunctionWriter) -> str:
    """Return the text that `call` and `invoke` share, from the calling convention to the attributes."""
    arguments = list(arguments)
    callee = writer.names[arguments.pop(0)] if op.callee is None else format_symbol(op.callee)
    signature = op.var_callee_type
    return (
        f"{format_calling_convention(op.calling_convention)}"
        f"{format_result_attributes(_get_value_attributes(op, 'res_attrs', 0))}"
        f"{format_function_type(signature) if signature else format_result_type(op.result_types)}"
        f" {callee}({', '.join(_format_arguments(op, arguments, writer))}){format_function_flags(op)}"
    )


@_register_opcodes("call")
def _translate_call(op: llvm.CallOp, writer: FunctionWriter) -> str:
    tail_call_marker = "" if op.tail_call_kind == "none" else f"{op.tail_call_kind} "
    return f"{tail_call_marker}call {_format_flags(op)}{_format_call(op, op.operands, writer)}"


@_register_opcodes("invoke")
def _translate_invoke(op: llvm.InvokeOp, writer: FunctionWriter) -> str:
    edges = f"to {writer.format_edge(op, 0)} unwind {writer.format_edge(op, 1)}"
    return f"invoke {_format_call(op, op.arguments, writer)} {edges}"


@_register_opcodes("landingpad")
def _translate_landingpad(op: llvm.LandingpadOp, writer: FunctionWriter) -> str:
    tokens = ["landingpad", format_type(op.result.type), *["cleanup"] * bool(op.cleanup)]
    for clause in op.clauses:
        keyword = "filter" if isinstance(clause.type, llvm.ArrayType) else "catch"
        tokens += [keyword, format_type(clause.type), format_constant_expr(clause)]
    return " ".join(tokens)


def format_intrinsic_call(op: Op, name: str, arguments: Sequence[str]) -> str:
    """Return the call of the intrinsic `name` for `op`. LLVM's parser declares it and mangles the name."""
    call = f"{format_result_type(op.result_types)} {format_symbol(name)}({', '.join(arguments)})"
    return f"call {_format_flags(op)}{call}"


def _translate_intrinsic(op: Op, writer: FunctionWriter) -> str:
    arguments = list(map(writer.format_operand, op.operands))
    if immediates := _IMMEDIATE_ARGUMENTS.get(op.name.removeprefix("llvm.intr.")):
        immediate_type, *keys = immediates.split()
        arguments += [f"{immediate_type} {int(op.properties.get(key) or 0)}" for key in keys]
    name = op.name.replace(".intr.", ".", 1)
    return format_intrinsic_call(op, _INTRINSIC_NAMES.get(name, name), arguments)


@_register_opcodes("intr.masked.load intr.masked.store intr.masked.gather intr.masked.scatter")
def _translate_masked_access(op: llvm.MaskedLoadOp | llvm.MaskedStoreOp, writer: FunctionWriter) -> str:
    arguments = list(map(writer.format_operand, op.operands))
    if op.alignment:
        address = f"{format_type(op.address.type)} align {op.alignment} {writer.names[op.address]}"
        arguments[0 if op.results else 1] = address
    return format_intrinsic_call(op, op.name.replace(".intr.", ".", 1), arguments)
