"""LLVM's global variables and the other module-level ops."""

from pyopt.dialects.llvm.keywords import (
    LINKAGE,
    UNNAMED_ADDRESS,
    VISIBILITY,
    classify_keywords,
    format_keywords,
)
from pyopt.dialects.llvm.memory import POINTER
from pyopt.dialects.llvm.types import ArrayType
from pyopt.ir import (
    Body,
    Flag,
    Op,
    OptionalProperty,
    ParseError,
    Property,
    Result,
    StringAttr,
    SymbolRefAttr,
    i8,
)
from pyopt.ir.properties import (
    ARRAY,
    ATTRIBUTE,
    I32,
    I64,
    SYMBOL_NAME,
    SYMBOL_PATH,
    SYMBOL_REF,
    TYPE,
    make_integer_enum_codec,
)
from pyopt.ir.traits import ISOLATED, NO_TERMINATOR, PURE, SYMBOL, SYMBOL_TABLE
from pyopt.syntax import Fields, Printer, builds, prints


def _get_string_type(value: StringAttr) -> ArrayType:
    return ArrayType(len(value.value.encode("utf-8", "surrogateescape")), i8)


class GlobalOp(Op, name="llvm.mlir.global"):
    """A global variable or constant, initialized by `value` or by the `initializer` region."""

    traits = SYMBOL | ISOLATED
    has_opaque_properties = True
    global_type = Property(TYPE)
    sym_name = Property(SYMBOL_NAME)
    linkage = Property(LINKAGE)
    visibility = Property(VISIBILITY, default="default", key="visibility_")
    unnamed_addr = OptionalProperty(UNNAMED_ADDRESS)
    thread_local = Flag(key="thread_local_")
    constant = Flag()
    value = OptionalProperty(ATTRIBUTE)
    comdat = OptionalProperty(SYMBOL_PATH)
    alignment = OptionalProperty(I64)
    addr_space = OptionalProperty(I32)
    initializer = Body("optional")
    format = (
        "custom<llvm_global_head>($linkage, $visibility, $unnamed_addr, $thread_local, $constant, $sym_name)"
        " `` `(` `` ($value^)? `)` (`comdat` `(` $comdat^ `)`)?"
        " attr-dict (`:` $global_type^ ($initializer^)?)?"
    )

    @classmethod
    def normalize_parsed_fields(cls, fields: Fields) -> None:
        if fields.get("global_type") is None:
            if not isinstance(value := fields.get("value"), StringAttr):
                raise ParseError("expected ':' and a type, which only a string global can omit")
            fields["global_type"] = _get_string_type(value)

    def verify(self) -> None:
        if isinstance(self.value, StringAttr) and self.global_type is not _get_string_type(self.value):
            raise self.error(
                f"expected the type {_get_string_type(self.value)} for the string, but got {self.global_type}"
            )
        if self.value is not None and self.initializer.blocks:
            raise self.error("expected a 'value' or an initializer region, but got both")


@builds("llvm_global_head")
def _build_global_head(keywords: list[str], name: str) -> tuple[object, ...]:
    linkage, visibility, unnamed_addr, thread_local, constant = classify_keywords(
        keywords,
        LINKAGE.keywords,
        VISIBILITY.keywords,
        UNNAMED_ADDRESS.keywords,
        ["thread_local"],
        ["constant"],
    )
    return linkage or "external", visibility, unnamed_addr, bool(thread_local), bool(constant), name


@prints("llvm_global_head")
def _print_global_head(
    printer: Printer,
    linkage: str,
    visibility: str,
    unnamed_addr: str | None,
    thread_local: bool,
    constant: bool,
    name: str,
) -> str:
    flags = ["thread_local"] * bool(thread_local) + ["constant"] * bool(constant)
    return f"{format_keywords(linkage, visibility, unnamed_addr, *flags)}{SymbolRefAttr(name)}"


class AddressOfOp(Op, name="llvm.mlir.addressof"):
    """Return the address of the global or function `global_name`."""

    traits = PURE
    global_name = Property(SYMBOL_REF)
    result = Result(POINTER)
    format = "$global_name attr-dict `:` type($result)"


class GlobalCtorsOp(Op, name="llvm.mlir.global_ctors"):
    """List the functions that run when the module is loaded."""

    functions = Property(ARRAY, key="ctors")
    priorities = Property(ARRAY)
    data = Property(ARRAY)
    format = "`ctors` `=` $functions `,` `priorities` `=` $priorities `,` `data` `=` $data attr-dict"

    def verify(self) -> None:
        self.expect_count(self.priorities.elements, len(self.functions.elements), "priority value")
        self.expect_count(self.data.elements, len(self.functions.elements), "data value")


class GlobalDtorsOp(GlobalCtorsOp, name="llvm.mlir.global_dtors"):
    """List the functions that run when the module is unloaded."""

    functions = Property(ARRAY, key="dtors")
    format = "`dtors` `=` $functions `,` `priorities` `=` $priorities `,` `data` `=` $data attr-dict"


class ComdatOp(Op, name="llvm.comdat"):
    """A table of `llvm.comdat_selector` ops."""

    traits = SYMBOL | SYMBOL_TABLE | NO_TERMINATOR
    sym_name = Property(SYMBOL_NAME)
    body = Body()
    format = "$sym_name $body attr-dict"


class ComdatSelectorOp(Op, name="llvm.comdat_selector"):
    """Specify how the linker selects among duplicate sections."""

    traits = SYMBOL
    sym_name = Property(SYMBOL_NAME)
    comdat = Property(make_integer_enum_codec("any exactmatch largest nodeduplicate samesize"))
    format = "$sym_name $comdat attr-dict"


class ModuleFlagsOp(Op, name="llvm.module_flags"):
    """The module's `llvm.module.flags` metadata."""

    flags = Property(ARRAY)
    format = "$flags attr-dict"


class LinkerOptionsOp(Op, name="llvm.linker_options"):
    """Options that the object file passes to the linker."""

    options = Property(ARRAY)
    format = "$options attr-dict"
