"""Generates the tables of passes.md, limits.md, ops.md and releases.md.

Run `python docs/generate.py` after changing a pass, an op declaration or a limit.
"""

import inspect
import re
import tomllib
from collections import defaultdict
from pathlib import Path

from pyopt import limits
from pyopt.ir import PyoptError, registry
from pyopt.ir.traits import TERMINATOR
from pyopt.passes.registry import get_registered_passes
from pyopt.releases.restrictions import RESTRICTIONS
from pyopt.schedule.interpreter import get_adapter

MARKER = "<!-- The rest of this page is written by generate.py. -->\n"


def generate_pass_rows():
    for name, pass_info in sorted(get_registered_passes().items()):
        if pass_info.function.__module__.startswith("pyopt."):
            options = ", ".join(f"`{option}`" for option in pass_info.option_texts)
            yield [f"`{name}`", pass_info.summary, options]


def is_runnable(op_class):
    try:
        return bool(get_adapter(op_class.create([], [], {}, {})))
    except PyoptError:
        return False


def generate_transform_op_rows():
    for op in get_builtin_ops():
        if op.until is None and "transform" in op.dialect and is_runnable(op):
            syntax = " ".join((op.format or "").replace("`", "").replace("|", "\\|").split())
            summary = inspect.cleandoc(op.__doc__ or "").partition("\n\n")[0].replace("\n", " ")
            yield [f"`{op.name}`", f"`{syntax}`" if syntax else "", summary]


def read_upstream_names(section):
    """Return MLIR 22's names in `section` of release22.toml, "passes" or "transform_ops", by dialect."""
    groups = tomllib.loads(Path(__file__).with_name("release22.toml").read_text())[section]
    prefix = "transform." if section == "transform_ops" else ""
    return {group: [prefix + name for name in names.split()] for group, names in groups.items()}


def format_missing_table(section, supported_names):
    """Return a table of the names in `section` of release22.toml that are not in `supported_names`."""
    rows = []
    for group, names in read_upstream_names(section).items():
        missing_names = [name for name in names if name not in supported_names]
        rows.append(
            [group, f"{len(names) - len(missing_names)} of {len(names)}", format_code_list(missing_names)]
        )
    return format_table(["Dialect", "Supported", "Missing"], rows)


def format_missing_tables():
    transform_ops = [op for op in get_builtin_ops() if op.until is None and op.dialect == "transform"]
    runnable_names = {op.name for op in transform_ops if op.traits & TERMINATOR or is_runnable(op)}
    return (
        "\n## Missing passes\n\nMLIR 22's passes for pyopt's dialects, without its `test-*` passes.\n\n"
        f"{format_missing_table('passes', get_registered_passes())}"
        f"\n## Missing transform ops\n\n{format_missing_table('transform_ops', runnable_names)}"
    )


def generate_limit_rows():
    for name, description in re.findall(r'^([A-Z_]+) = .*\n"""(.*?)"""', inspect.getsource(limits), re.M):
        yield f"| `{name}` | {getattr(limits, name):,} | {description} |\n"


def format_table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def format_code_list(names):
    return ", ".join(f"`{name}`" for name in names)


def format_field_names(fields):
    suffixes = ["?" if field.is_optional else "..." if field.is_variadic else "" for field in fields]
    return ", ".join(field.name + suffix for field, suffix in zip(fields, suffixes))


def get_builtin_ops():
    """Return pyopt's op classes, sorted by name, without those that tests or plug-ins declare."""
    ops = [op for op in registry.load_all_ops() if op.__module__.startswith("pyopt.")]
    return sorted(ops, key=lambda op: (op.name, op.until or 0))


def get_op_row(op):
    declaration = op.declaration
    static_fields = {getattr(field, "static", "") for field in declaration.operands}
    properties = [field for field in declaration.properties if field.name not in static_fields]
    groups = (
        declaration.operands,
        properties,
        declaration.regions + declaration.successors,
        declaration.results,
    )
    return [f"`{op.name}`", f"`{op.__name__}`", *map(format_field_names, groups)]


def format_op_tables():
    by_dialect = defaultdict(list)
    for op in get_builtin_ops():
        if op.until is None:
            by_dialect[op.dialect].append(get_op_row(op))
    header = ["Op", "Class", "Operands", "Properties", "Regions, successors", "Results"]
    index = ", ".join(f"[{dialect}](#{dialect}) ({len(rows)})" for dialect, rows in by_dialect.items())
    sections = [f"\n## {dialect}\n\n{format_table(header, rows)}" for dialect, rows in by_dialect.items()]
    return f"\n{index}\n{''.join(sections)}"


def format_release_range(op):
    if op.until <= 15:
        return "spring 2022"
    if op.since > op.until:
        return "read only"
    if op.since == op.until:
        return str(op.until)
    return f"{op.since} to {op.until}" if op.since > 15 else f"up to {op.until}"


def describe_difference(op):
    if op.__doc__:
        return op.__doc__.partition("\n\n")[0].replace("\n", " ").replace("|", "\\|")
    legacy_fields, current_fields = op.declaration.fields, op.current.declaration.fields
    notes = [
        label
        for label, key in (("name", "name"), ("syntax", "format"))
        if getattr(op, key) != getattr(op.current, key)
    ]
    for verb, names in (
        ("lacks", current_fields.keys() - legacy_fields.keys()),
        ("has", legacy_fields.keys() - current_fields.keys()),
    ):
        notes += [f"{verb} {format_code_list(sorted(names))}"] if names else []
    return "; ".join(notes) or "details of its attributes, regions or meaning"


def format_release_tables():
    # A legacy op without fields only expands the current op into other ops.
    legacy_ops = [op for op in get_builtin_ops() if op.until is not None]
    rows = [
        [f"`{op.name}`", format_release_range(op), f"`{op.current.name}`", describe_difference(op)]
        for op in legacy_ops
        if op.declaration.fields
    ]
    rewritten = defaultdict(list)
    for op in legacy_ops:
        if not op.declaration.fields:
            rewritten[format_release_range(op)].append(op.name)
    expanded = [[releases, format_code_list(names)] for releases, names in sorted(rewritten.items())]
    additions = defaultdict(list)
    for name, release in sorted(registry.first_releases.items()):
        additions[release].append(name)
    added = [[str(release), format_code_list(names)] for release, names in sorted(additions.items())]
    rules = [
        [format_code_list(rule.op_names.split()), format_release_range(rule), rule.rule.capitalize()]
        for rule in RESTRICTIONS
    ]
    return (
        f"\n## Older spellings\n\n{format_table(['Spelling', 'Releases', 'Today', 'What differs'], rows)}"
        "\n## Ops written as other ops\n\nWhere a release lacks one of these, or the variant at hand,"
        f" pyopt writes equivalent ops.\n\n{format_table(['Releases', 'Ops'], expanded)}"
        f"\n## Stricter verifiers\n\n{format_table(['Ops', 'Releases', 'Rule'], rules)}"
        "\n## Additions\n\n`op:field` is a field that the op gained, `#attribute:keyword` is a keyword"
        " that the attribute gained, and `{key}` is a discardable attribute.\n\n"
        f"{format_table(['First release', 'Names'], added)}"
    )


def generate_pages():
    """Return the expected text of each generated page, by path. The text before `MARKER` is kept."""
    pass_table = format_table(["Pass", "What it does", "Options, with their defaults"], generate_pass_rows())
    transform_table = format_table(["Op", "Syntax", "Notes"], generate_transform_op_rows())
    tables = {
        "passes.md": f"\n## Passes\n\n{pass_table}\n## Transform ops\n\n{transform_table}"
        + format_missing_tables(),
        "limits.md": "\n| Name | Limit | On |\n|---|--:|---|\n" + "".join(generate_limit_rows()),
        "ops.md": format_op_tables(),
        "releases.md": format_release_tables(),
    }
    paths = {Path(__file__).with_name(name): text for name, text in tables.items()}
    return {path: path.read_text().partition(MARKER)[0] + MARKER + text for path, text in paths.items()}


if __name__ == "__main__":
    for path, text in generate_pages().items():
        path.write_text(text)
