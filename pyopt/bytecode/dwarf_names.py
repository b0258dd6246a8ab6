"""The names of the DWARF constants that LLVM's debug information uses."""


def parse_names(prefix: str, text: str) -> dict[int, str]:
    """Return the names in `text`, with `prefix`, by value. Values count up from 0 or from a `VALUE=name`."""
    names, value = {}, -1
    for entry in text.split():
        explicit_value, _, name = entry.rpartition("=")
        value = int(explicit_value, 0) if explicit_value else value + 1
        names[value] = prefix + name
    return names


TAGS = parse_names(
    "DW_TAG_",
    """1=array_type class_type entry_point enumeration_type formal_parameter 8=imported_declaration 0xa=label
    lexical_block 0xd=member 0xf=pointer_type reference_type compile_unit string_type structure_type
    0x15=subroutine_type typedef union_type unspecified_parameters variant common_block common_inclusion
    inheritance inlined_subroutine module ptr_to_member_type set_type subrange_type with_stmt
    access_declaration base_type catch_block const_type constant enumerator file_type friend namelist
    namelist_item packed_type subprogram template_type_parameter template_value_parameter thrown_type
    try_block variant_part variable volatile_type dwarf_procedure restrict_type interface_type namespace
    imported_module unspecified_type partial_unit imported_unit 0x3f=condition shared_type type_unit
    rvalue_reference_type template_alias coarray_type generic_subrange dynamic_type atomic_type call_site
    call_site_parameter skeleton_unit immutable_type""",
)
ENCODINGS = parse_names(
    "DW_ATE_",
    """1=address boolean complex_float float signed signed_char unsigned unsigned_char imaginary_float
    packed_decimal numeric_string edited signed_fixed unsigned_fixed decimal_float UTF UCS ASCII""",
)
LANGUAGES = parse_names(
    "DW_LANG_",
    """1=C89 C Ada83 C_plus_plus Cobol74 Cobol85 Fortran77 Fortran90 Pascal83 Modula2 Java C99 Ada95 Fortran95
    PLI ObjC ObjC_plus_plus UPC D Python OpenCL Go Modula3 Haskell C_plus_plus_03 C_plus_plus_11 OCaml Rust
    C11 Swift Julia Dylan C_plus_plus_14 Fortran03 Fortran08 RenderScript BLISS Kotlin Zig Crystal
    0x2a=C_plus_plus_17 C_plus_plus_20 C17 Fortran18 Ada2005 Ada2012 HIP Assembly C_sharp Mojo
    0x8001=Mips_Assembler""",
)
CALLING_CONVENTIONS = parse_names("DW_CC_", "1=normal program nocall pass_by_reference pass_by_value")
OPERATIONS = parse_names(
    "DW_OP_",
    """6=deref 0x10=constu consts dup drop over pick swap rot xderef abs and div minus mod mul neg not or plus
    plus_uconst shl shr shra xor bra eq ge gt le lt ne skip 0x90=regx fbreg bregx piece deref_size
    xderef_size nop push_object_address 0x9f=stack_value 0x1000=LLVM_fragment LLVM_convert LLVM_tag_offset
    LLVM_entry_value LLVM_implicit_pointer LLVM_arg LLVM_extract_bits_sext LLVM_extract_bits_zext""",
) | {0x30 + number: f"DW_OP_lit{number}" for number in range(32)}
