"""Decodes the binary attributes of release 22's LLVM dialect: debug information and loop annotations.

pyopt does not interpret them, so each becomes the text that mlir-opt parses.
"""

from collections.abc import Callable, Mapping

from pyopt.bytecode import dwarf_names
from pyopt.bytecode.encoding import Decoder
from pyopt.ir import Attribute, OpaqueAttr, StringAttr
from pyopt.ir.attributes import DistinctAttr
from pyopt.limits import MAX_ALIAS_SIZE

# Each layout lists the fields as `name:kind`. The default kind is an optional attribute.
_LAYOUTS = (
    "di_basic_type tag:tag name:string sizeInBits:int encoding:encoding",
    """di_compile_unit id:attribute sourceLanguage:language file:attribute producer isOptimized:bool
        emissionKind:emission nameTableKind:name_table""",
    """di_composite_type recId isRecSelf:bool tag:tag name file line:int scope baseType flags:flags
        sizeInBits:int alignInBits:int dataLocation rank allocated associated elements:list""",
    """di_derived_type tag:tag name baseType sizeInBits:int alignInBits:int offsetInBits:int
        dwarfAddressSpace:optional_int extraData""",
    "di_expression_elem opcode:operation arguments:int_list",
    "di_expression operations:list",
    "di_file name:string directory:string",
    """di_global_variable scope name linkageName file:attribute line:required_int type:attribute
        isLocalToUnit:bool isDefined:bool alignInBits:int""",
    "di_global_variable_expression var:attribute expr",
    "di_imported_entity tag:tag scope:attribute entity:attribute file line:int name elements:list",
    "di_label scope:attribute name file line:int",
    "di_lexical_block scope:attribute file line:int column:int",
    "di_lexical_block_file scope:attribute file discriminator:required_int",
    "di_local_variable scope:attribute name file line:int arg:int alignInBits:int type flags:flags",
    "di_namespace name scope exportSymbols:bool",
    """di_subprogram recId isRecSelf:bool id compileUnit scope name linkageName file line:int scopeLine:int
        subprogramFlags:subprogram_flags type retainedNodes:list annotations:list""",
    "di_subrange count lowerBound upperBound stride",
    "di_subroutine_type callingConvention:convention types:list",
    """loop_annotation disableNonforced vectorize interleave unroll unrollAndJam licm distribute pipeline
        peeled unswitch mustProgress isVectorized startLoc endLoc parallelAccesses:list""",
)
_ENUM_NAMES: dict[str, Mapping[int, str]] = {
    "tag": dwarf_names.TAGS,
    "encoding": dwarf_names.ENCODINGS,
    "language": dwarf_names.LANGUAGES,
    "operation": dwarf_names.OPERATIONS,
    "convention": dwarf_names.CALLING_CONVENTIONS,
    "emission": dwarf_names.parse_names("", "None Full LineTablesOnly DebugDirectivesOnly"),
    "name_table": dwarf_names.parse_names("", "Default GNU None Apple"),
}
_BIT_NAMES = {
    "flags": dwarf_names.parse_names(
        "",
        """Private Protected FwdDecl AppleBlock ReservedBit4 Virtual Artificial Explicit Prototyped
        ObjcClassComplete ObjectPointer Vector StaticMember LValueReference RValueReference ExportSymbols
        SingleInheritance 18=IntroducedVirtual BitField NoReturn 22=TypePassByValue TypePassByReference
        EnumClass Thunk NonTrivial BigEndian LittleEndian AllCallsDescribed""",
    ),
    "subprogram_flags": dwarf_names.parse_names(
        "",
        """Virtual PureVirtual LocalToUnit Definition Optimized Pure Elemental Recursive MainSubprogram
        Deleted 11=ObjCDirect""",
    ),
}
_FIRST_DISTINCT_ID = 2**32
"""The printer numbers the distinct attributes outside opaque text from 0."""


class LlvmAttributeReader:
    """Decodes LLVM attributes. `get_attribute` returns the attribute with an index in the file's table."""

    def __init__(
        self, get_attribute: Callable[[Decoder, int], Attribute], read_string: Callable[[Decoder], str]
    ) -> None:
        self._get_attribute = get_attribute
        self._read_string = read_string
        self._distinct_ids: dict[Attribute, int] = {}

    def decode_attribute(self, decoder: Decoder) -> Attribute:
        name, *fields = decoder.read_element(_LAYOUTS, "LLVM attribute code").split()
        texts = {}
        for field in fields:
            key, _, kind = field.partition(":")
            texts[key] = self._read_field(decoder, kind)
        match name:
            case "di_expression_elem":
                return OpaqueAttr(texts["opcode"] + (texts["arguments"] and f"({texts['arguments']})"))
            case "di_expression":
                body = texts["operations"] and f"[{texts['operations']}]"
            case "di_file":
                body = f"{texts['name']} in {texts['directory']}"
            case _:
                body = ", ".join([f"{key} = {text}" for key, text in texts.items() if text])
        _check_length(decoder, len(body))
        return OpaqueAttr(f"#llvm.{name}<{body}>")

    def _read_field(self, decoder: Decoder, kind: str) -> str:
        """Return the text of the next field, which is of `kind`, or "" if it has its default value."""
        match kind:
            case "" | "optional_int":
                number, is_present = decoder.read_flagged()
                if not is_present:
                    return ""
                return str(number) if kind else self._format_attribute(decoder, number)
            case "attribute":
                return self._format_attribute(decoder, decoder.read_varint())
            case "string":
                return str(StringAttr(self._read_string(decoder)))
            case "bool":
                return "true" if decoder.read_byte() else "false"
            case "int":
                return str(decoder.read_varint() or "")
            case "required_int":
                return str(decoder.read_varint())
            case "list" | "int_list":
                elements, length = [], 0
                for _ in range(decoder.read_count() if decoder.read_byte() else 0):
                    elements.append(self._read_field(decoder, "" if kind == "list" else "required_int"))
                    _check_length(decoder, length := length + len(elements[-1]))
                return ", ".join(elements)
        value = decoder.read_varint()
        if kind in _BIT_NAMES:
            bits = [bit for bit in range(value.bit_length()) if value >> bit & 1]
            names = [_get_name(decoder, _BIT_NAMES[kind], bit, f"bit of the {kind}") for bit in bits]
            return f'"{"|".join(names)}"' if names else ""
        return _get_name(decoder, _ENUM_NAMES[kind], value, kind) if value or 0 in _ENUM_NAMES[kind] else ""

    def _format_attribute(self, decoder: Decoder, index: int) -> str:
        attribute = self._get_attribute(decoder, index)
        if isinstance(attribute, DistinctAttr):
            distinct_id = self._distinct_ids.setdefault(attribute, len(self._distinct_ids))
            return attribute.format_asm(repr, _FIRST_DISTINCT_ID + distinct_id)
        return repr(attribute)


def _get_name(decoder: Decoder, names: Mapping[int, str], value: int, noun: str) -> str:
    if value not in names:
        raise decoder.make_error(f"unknown {noun} {value} in LLVM debug information")
    return names[value]


def _check_length(decoder: Decoder, length: int) -> None:
    if length > MAX_ALIAS_SIZE:
        raise decoder.make_error(
            f"the text of an LLVM attribute is longer than the limit of {MAX_ALIAS_SIZE}"
        )
