"""The printed form of the types and attributes in one output, with its aliases and resources."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

from pyopt.ir import Attribute, DenseElementsAttr, ElementsAttr, unit
from pyopt.ir.attributes import DistinctAttr
from pyopt.ir.elements import DenseResourceAttr, Resource, iter_hex_chunks
from pyopt.ir.interning import AsmFormatter
from pyopt.ir.lazy_dict import LazyDict
from pyopt.ir.strings import quote_unless_bare
from pyopt.ir.symbols import UniqueNameGenerator
from pyopt.syntax.placeholders import MIN_PLACEHOLDER_LENGTH, PlaceholderTable


def _get_alias_prefix(attribute: Attribute) -> str | None:
    if isinstance(attribute, DistinctAttr) and attribute.referenced is not unit:
        return "distinct"
    return attribute.alias_prefix


class AliasState:
    """Formats attributes on demand, caches their text, and assigns aliases to those with an alias prefix.

    Aliases are numbered in order of first use. If mlir-opt's order differs, `finalize_aliases` returns false
    and the ops are printed a second time.
    """

    def __init__(self, use_aliases: bool, elide_larger_than: int | None, release: int) -> None:
        self._use_aliases = use_aliases
        self._elide_larger_than = elide_larger_than
        self._release = release
        self._alias_names: dict[Attribute, str] = {}
        self._prefix_counts: Counter[str] = Counter()
        self._distinct_ids: dict[Attribute, int] = {}
        self.resources: dict[str, Resource] = {}
        self.placeholders = PlaceholderTable()
        self._is_first_pass = True
        self._leading_aliases: dict[Attribute, None] = {}
        self._text_cache, self.format_attribute = self._make_formatter(creates_aliases=True)
        self._deferred_cache, self.format_deferred = self._make_formatter(creates_aliases=True)
        """Formats an op's trailing location, whose alias may be defined after the ops."""
        self._no_new_alias_cache, self.format_without_new_aliases = self._make_formatter(
            creates_aliases=False
        )
        """Formats an attribute with its alias if it has one, but creates no alias."""

    def _make_formatter(self, creates_aliases: bool) -> tuple[dict[Attribute, str], AsmFormatter]:
        def compute_text(attribute: Attribute) -> str:
            prefix = self._use_aliases and creates_aliases and _get_alias_prefix(attribute)
            if attribute in self._alias_names and not (prefix and self._is_first_pass):
                return self._alias_names[attribute]
            text = self.format_unaliased(attribute, texts.__getitem__)
            if prefix and attribute not in self._alias_names:
                self._assign_alias(attribute, prefix)
            return self._alias_names.get(attribute, text)

        texts = LazyDict(compute_text)
        return texts, texts.__getitem__

    def _assign_alias(self, attribute: Attribute, prefix: str) -> None:
        self._alias_names[attribute] = f"#{prefix}{self._prefix_counts[prefix] or ''}"
        self._prefix_counts[prefix] += 1

    def format_unaliased(self, attribute: Attribute, format_nested: AsmFormatter) -> str:
        """Return the text of `attribute` without its alias. `format_nested` formats its children."""
        if isinstance(attribute, ElementsAttr):
            return self._format_elements(attribute, format_nested)
        if isinstance(attribute, DistinctAttr):
            return attribute.format_asm(
                format_nested, self._distinct_ids.setdefault(attribute, len(self._distinct_ids))
            )
        return attribute.format_asm_for_release(self._release, format_nested)

    def _format_elements(self, elements: ElementsAttr, format_nested: AsmFormatter) -> str:
        if isinstance(elements, DenseResourceAttr):
            resource = elements.resource
            name = resource.name
            # Merged files may each have a different blob with this name.
            if resource.data is not None and self.resources.setdefault(name, resource) is not resource:
                used_names = {
                    key for key, other_resource in self.resources.items() if other_resource is not resource
                }
                self.resources[name := UniqueNameGenerator(used_names).generate_name(name)] = resource
            return elements.format_asm(format_nested, name)
        if self._is_elided(elements):
            return f"dense_resource<__elided__> : {format_nested(elements.type)}"
        if isinstance(elements, DenseElementsAttr) and elements.byte_count > MIN_PLACEHOLDER_LENGTH:
            placeholder = self.placeholders.add_placeholder(elements.iter_element_chunks)
            return f"dense<{placeholder}> : {format_nested(elements.type)}"
        return elements.format_asm(format_nested)

    def _is_elided(self, elements: ElementsAttr) -> bool:
        elision_threshold = self._elide_larger_than
        return (
            elision_threshold is not None
            and not elements.is_splat
            and elements.type.element_count > elision_threshold
        )

    def finalize_aliases(self) -> bool:
        """Sort the aliases into their final order. Return whether the formatted text is still valid."""
        depths: LazyDict[Attribute, int] = LazyDict(
            lambda attribute: self._compute_alias_depth(attribute, depths)
        )
        provisional_names, self._alias_names, self._prefix_counts = self._alias_names, {}, Counter()
        for attribute in sorted(
            provisional_names,
            key=lambda aliased_attribute: (depths[aliased_attribute], _get_alias_prefix(aliased_attribute)),
        ):
            self._assign_alias(attribute, _get_alias_prefix(attribute) or "")
        self._leading_aliases = {
            attribute: None for attribute in self._alias_names if attribute in self._text_cache
        }
        self._is_first_pass = False
        is_unchanged = provisional_names == self._alias_names and not self._distinct_ids
        if is_unchanged and all(
            self._no_new_alias_cache.get(aliased_attribute, name) == name
            for aliased_attribute, name in self._alias_names.items()
        ):
            return True
        for texts in (self._text_cache, self._deferred_cache, self._no_new_alias_cache, self._distinct_ids):
            texts.clear()
        self._format_definitions(self._leading_aliases)
        return False

    def _compute_alias_depth(self, attribute: Attribute, depths: Callable[[Attribute], int]) -> int:
        if attribute.alias_prefix in ("map", "set"):
            return 1
        child_depth = max(map(depths, attribute.get_sub_elements()), default=0)
        return child_depth + 1 if child_depth else int(bool(_get_alias_prefix(attribute)))

    def _format_definitions(self, attributes: Iterable[Attribute]) -> list[str]:
        return [
            f"{self._alias_names[attribute]} = {self.format_unaliased(attribute, self.format_attribute)}\n"
            for attribute in attributes
        ]

    def format_file(self, body: str, external_resources: Mapping[str, Mapping[str, str]]) -> Iterator[str]:
        """Return the output in chunks: `body`, with the alias definitions and the file metadata."""
        trailing_aliases = [
            attribute for attribute in self._alias_names if attribute not in self._leading_aliases
        ]
        chunks = [
            *self._format_definitions(self._leading_aliases),
            body,
            "\n",
            *self._format_definitions(trailing_aliases),
        ]
        return self.placeholders.expand("".join(chunks + self._format_metadata(external_resources)))

    def _format_metadata(self, external_resources: Mapping[str, Mapping[str, str]]) -> list[str]:
        blobs = {
            name: self.placeholders.add_placeholder(partial(_format_blob, resource))
            for name, resource in self.resources.items()
        }
        sections = {
            "dialect_resources": {"builtin": blobs} if blobs else {},
            "external_resources": external_resources,
        }
        entries = _format_entries({name: groups for name, groups in sections.items() if groups}, "\n  ")
        return ["\n{-#", *entries, "\n#-}\n"] if entries else []


def _format_blob(resource: Resource) -> Iterator[str]:
    assert resource.data is not None
    return iter_hex_chunks([resource.alignment.to_bytes(4, "little"), resource.data])


def _format_entries(entries: Mapping[str, object], newline: str) -> list[str]:
    chunks: list[str] = []
    for key, value in entries.items():
        chunks += "," if chunks else "", f"{newline}{quote_unless_bare(key)}: "
        chunks += (
            ["{", *_format_entries(value, newline + "  "), newline, "}"]
            if isinstance(value, Mapping)
            else [str(value)]
        )
    return chunks
