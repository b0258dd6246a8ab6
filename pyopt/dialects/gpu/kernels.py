"""`gpu.module` and `gpu.func`, and the buffers that a kernel declares (its attributions)."""

from collections.abc import Sequence
from typing import Any

from pyopt.dialects.function_like import (
    Attributes,
    FunctionLike,
    FunctionReturnOp,
    create_attribute_dictionaries,
    print_head,
)
from pyopt.dialects.gpu.types import PRIVATE, WORKGROUP
from pyopt.ir import (
    ArrayAttr,
    Attribute,
    Body,
    DictionaryAttr,
    IntegerAttr,
    MemRefType,
    Op,
    OpaqueAttr,
    OptionalProperty,
    ParseError,
    Property,
    Value,
    i64,
    unit,
)
from pyopt.ir.generic import get_all_attributes
from pyopt.ir.properties import ARRAY, ATTRIBUTE, DENSE_I32_ARRAY, DICTIONARY, SYMBOL_NAME, make_array_codec
from pyopt.ir.traits import CONCURRENT_REGIONS, GRAPH_REGIONS, ISOLATED, NO_TERMINATOR, SYMBOL, SYMBOL_TABLE
from pyopt.syntax import Argument, Fields, Printer, RegionText, builds, prints

WORKGROUP_COUNT_KEY = "workgroup_attributions"
KERNEL_KEY = "gpu.kernel"
_SIZES = DENSE_I32_ARRAY.with_predicate("an array<i32: ...> of 3 sizes", lambda sizes: len(sizes) == 3)

type ParsedAttributions = tuple[list[Argument], list[Argument]]


class KernelBodyOp(Op):
    """An op whose entry block ends with arguments for workgroup buffers, and then for private buffers."""

    @property
    def first_attribution_index(self) -> int:
        raise NotImplementedError

    @property
    def workgroup_buffer_count(self) -> int:
        count_attr = self.attributes.get(WORKGROUP_COUNT_KEY)
        return count_attr.value if isinstance(count_attr, IntegerAttr) else 0

    @property
    def workgroup_buffers(self) -> Sequence[Value]:
        return self.regions[0].entry.arguments[self.first_attribution_index :][: self.workgroup_buffer_count]

    @property
    def private_buffers(self) -> Sequence[Value]:
        return self.regions[0].entry.arguments[self.first_attribution_index + self.workgroup_buffer_count :]

    def verify_attributions(self) -> None:
        """Raise `VerifyError` unless the body exists and each attribution has its address space."""
        if not self.regions[0].blocks:
            raise self.error("expected a non-empty body")
        minimum_count = self.first_attribution_index + abs(self.workgroup_buffer_count)
        if (argument_count := len(self.regions[0].entry.arguments)) < minimum_count:
            raise self.error(f"expected at least {minimum_count} block arguments, but got {argument_count}")
        for buffers, address_space in ((self.workgroup_buffers, WORKGROUP), (self.private_buffers, PRIVATE)):
            for buffer_type in [buffer.type for buffer in buffers]:
                if not isinstance(buffer_type, MemRefType) or (
                    isinstance(buffer_type.memory_space, OpaqueAttr)
                    and buffer_type.memory_space is not address_space
                ):
                    raise self.error(f"expected a memref in {address_space}, but got {buffer_type}")


@builds("gpu_attributions")
def _parse_attributions(
    workgroup: list[Argument] | None, private: list[Argument] | None
) -> ParsedAttributions:
    return workgroup or [], private or []


def print_attributions(printer: Printer, op: KernelBodyOp) -> str:
    """Return the `workgroup(...)` and `private(...)` clauses of `op`, each with a leading space."""
    text = ""
    for keyword, buffers in (("workgroup", op.workgroup_buffers), ("private", op.private_buffers)):
        dictionaries: Sequence[DictionaryAttr] = op.properties.get(f"{keyword}_attrib_attrs") or ()
        entries = [
            printer.format_typed_values([buffer])
            + printer.format_dictionary(dictionaries[index].entries if index < len(dictionaries) else None)
            for index, buffer in enumerate(buffers)
        ]
        text += f" {keyword}({', '.join(entries)})" if entries else ""
    return text


class ModuleOp(Op, name="gpu.module"):
    """A unit of compilation for a device: kernels, and the symbols that they use."""

    traits = ISOLATED | SYMBOL | SYMBOL_TABLE | NO_TERMINATOR | GRAPH_REGIONS
    sym_name = Property(SYMBOL_NAME)
    targets = OptionalProperty(ARRAY)
    offloading_handler = OptionalProperty(ATTRIBUTE, key="offloadingHandler")
    body = Body()
    format = (
        "$sym_name (`<` $offloading_handler^ `>`)? (custom<gpu_targets>($targets)^)?"
        " attr-dict-with-keyword $body"
    )


@builds("gpu_targets")
def _parse_targets(*targets: Attribute) -> ArrayAttr:
    return ArrayAttr(targets)


@prints("gpu_targets")
def _print_targets(printer: Printer, targets: ArrayAttr) -> str:
    return printer.format_attribute(targets)


class FuncOp(FunctionLike, KernelBodyOp, name="gpu.func"):
    """A kernel, or a function that runs on a device."""

    traits = FunctionLike.traits | CONCURRENT_REGIONS
    allowed_parents = ("gpu.module",)
    # MLIR has `sym_name` among the attributes, and reads the properties from there too.
    prints_properties = False
    workgroup_attrib_attrs = OptionalProperty(make_array_codec(DICTIONARY))
    private_attrib_attrs = OptionalProperty(make_array_codec(DICTIONARY))
    known_block_size = OptionalProperty(_SIZES)
    known_grid_size = OptionalProperty(_SIZES)
    known_cluster_size = OptionalProperty(_SIZES)
    format = "custom<gpu_func>"

    @property
    def is_kernel(self) -> bool:
        return KERNEL_KEY in self.attributes

    @property
    def first_attribution_index(self) -> int:
        return len(self.function_type.inputs)

    @classmethod
    def normalize_parsed_fields(cls, fields: Fields) -> None:
        """Keep the block arguments in `fields`, of which there are more than function inputs."""

    def verify(self) -> None:
        self.verify_attributions()
        inputs = self.function_type.inputs
        self.expect_types(self.body.entry.argument_types[: len(inputs)], inputs, "entry block argument")
        if self.is_kernel:
            self.expect_count(self.function_type.results, 0, "kernel result")
        self.verify_signature_attributes()


@builds("gpu_func")
def _parse_func(
    head: tuple[Any, ...],
    attributions: ParsedAttributions,
    kernel_keyword: object,
    attributes: Attributes | None,
    region: RegionText,
) -> Fields:
    *signature, arguments = head
    fields: Fields = dict(
        zip(("sym_visibility", "sym_name", "function_type", "arg_attrs", "res_attrs"), signature)
    )
    if len(arguments) != len(fields["function_type"].inputs):
        raise ParseError(
            "expected a name for each argument of 'gpu.func'"
            f", but got {len(arguments)} of {len(fields['function_type'].inputs)}"
        )
    workgroup, private = attributions
    attributes = {**(attributes or {}), WORKGROUP_COUNT_KEY: IntegerAttr(len(workgroup), i64)}
    return fields | {
        "workgroup_attrib_attrs": create_attribute_dictionaries([buffer.attributes for buffer in workgroup]),
        "private_attrib_attrs": create_attribute_dictionaries([buffer.attributes for buffer in private]),
        "arguments(body)": [*arguments, *workgroup, *private],
        "body": region,
        "attributes": attributes | ({KERNEL_KEY: unit} if kernel_keyword else {}),
    }


_KEYS_IN_SIGNATURE = (
    *("sym_name", "function_type", "arg_attrs", "res_attrs"),
    *("workgroup_attrib_attrs", "private_attrib_attrs", WORKGROUP_COUNT_KEY, KERNEL_KEY),
)


@prints("gpu_func")
def _print_func(printer: Printer, op: FuncOp) -> str:
    arguments = op.body.entry.arguments[: op.first_attribution_index]
    signature_text = print_head(
        printer, None, op.sym_name, op.function_type, op.arg_attrs, op.res_attrs, arguments
    )
    attributes = {
        key: value for key, value in get_all_attributes(op).items() if key not in _KEYS_IN_SIGNATURE
    }
    return (
        f"{signature_text}{print_attributions(printer, op)}{' kernel' if op.is_kernel else ''}"
        f"{' attributes' if attributes else ''}{printer.format_dictionary(attributes)}"
        f" {printer.format_region(op.body, arguments=False)}"
    )


class ReturnOp(FunctionReturnOp, name="gpu.return"):
    """Return `values` from a `gpu.func`."""

    allowed_parents = ("gpu.func",)
