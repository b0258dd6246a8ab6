"""Op lookups import single modules of a dialect, so each module must work without the others."""

import json
import re
import subprocess
import sys

import pytest
from support.tools import TIMEOUT_SECONDS

from pyopt.ir import registry
from pyopt.rewrite.patterns import get_canonicalization_patterns, get_fold_functions
from pyopt.syntax import grammar
from pyopt.syntax.format_rules import compile_op_grammar

# Evaluates an expression for each argument, in a process that has imported no dialect.
ISOLATION_SCRIPT = """
import importlib, json, os, sys
import pyopt.reading, pyopt.writing
from pyopt.ir import Dialect, registry
from pyopt.rewrite.patterns import get_canonicalization_patterns, get_fold_functions
from pyopt.syntax import grammar

for name in sys.argv[1:]:
    if not os.fork():
        {statement}
        print(json.dumps({expression}), flush=True)
        os._exit(0)
    os.wait()
"""


def evaluate_in_isolation(statement, expression, names):
    script = ISOLATION_SCRIPT.format(statement=statement, expression=expression)
    output = subprocess.check_output([sys.executable, "-c", script, *names], timeout=TIMEOUT_SECONDS)
    return dict(zip(names, map(json.loads, output.splitlines()), strict=True))


def get_module_name(op_class):
    is_generated = op_class.__module__ == "pyopt.releases.legacy_op"
    return f"pyopt.releases.{op_class.dialect}" if is_generated else op_class.__module__


@pytest.fixture(scope="module")
def op_classes():
    return [op_class for op_class in registry.load_all_ops() if op_class.__module__.startswith("pyopt.")]


def test_module_of_op_registers_the_builders_and_printers_of_its_format(op_classes):
    registered_names = evaluate_in_isolation(
        "importlib.import_module(name)",
        "[list(grammar.builders), list(grammar.printers)]",
        sorted(set(map(get_module_name, op_classes))),
    )
    # A parse table imports the builders of `pyopt.syntax` itself.
    dialect_builders = {
        name
        for name, builder in grammar.builders.items()
        if not getattr(builder, "__module__", "").startswith("pyopt.syntax")
    }
    missing_names = set()
    for op_class in op_classes:
        if op_class.format:
            builder_names, printer_names = registered_names[get_module_name(op_class)]
            text = grammar.append_definitions(compile_op_grammar(op_class)[0])
            symbols = set(re.findall(r"\w+", re.sub(r'"[^"\n]*"', "", text)))
            names = (symbols & dialect_builders).difference(builder_names)
            directives = set(re.findall(r"custom<(\w+)>", op_class.format))
            names |= (directives & grammar.printers.keys()).difference(printer_names)
            missing_names |= {(get_module_name(op_class), name) for name in names}
    assert not missing_names


def test_loading_dialect_registers_the_syntax_of_its_types_and_attributes(op_classes):
    dialects = {op_class.dialect for op_class in op_classes}
    rules_by_dialect = evaluate_in_isolation(
        "assert registry.load_dialect(name)", "list(grammar.dialect_rules)", sorted(dialects)
    )
    missing_names = [
        name
        for name in grammar.dialect_rules
        if (dialect := name[1:].partition(".")[0]) in dialects and name not in rules_by_dialect[dialect]
    ]
    assert not missing_names


def test_lookup_does_not_import_unrelated_modules():
    other_modules = {
        "vector.transfer_read": "pyopt.dialects.vector.arithmetic",
        "affine.apply": "pyopt.dialects.affine.control",
        "linalg.conv_2d": "pyopt.dialects.linalg.relayout",
        "transform.structured.match": "pyopt.dialects.transform.vectors",
    }
    imported_modules = evaluate_in_isolation(
        "assert registry.find_op(name).name == name", "list(sys.modules)", list(other_modules)
    )
    for op_name, module_name in other_modules.items():
        assert module_name not in imported_modules[op_name]


def test_folds_and_patterns_do_not_depend_on_other_dialects(op_classes):
    current_classes = [op_class for op_class in op_classes if op_class.until is None]
    get_canonicalization_patterns(*current_classes)
    counts_by_dialect = evaluate_in_isolation(
        "dialect = Dialect.get(name); dialect.load(); dialect.declare_all_ops()",
        "{name: [len(get_fold_functions[op]), len(get_canonicalization_patterns(op))]"
        " for name, op in dialect.ops.items()}",
        sorted({op_class.dialect for op_class in current_classes}),
    )
    dependent_names = {
        op_class.name
        for op_class in current_classes
        if counts_by_dialect[op_class.dialect].get(op_class.name)
        != [len(get_fold_functions[op_class]), len(get_canonicalization_patterns(op_class))]
    }
    # The other folds of `tensor.dim` need a source op of their own dialect. `vector.reduction` inherits the
    # constant fold of arith, which has no evaluator for it.
    assert dependent_names <= {"tensor.dim", "vector.reduction"}


def test_first_releases_do_not_depend_on_earlier_lookups(op_classes):
    dialects = sorted({op_class.dialect for op_class in op_classes})
    statement = "dialect = Dialect.get(name); dialect.load_ops(); {}; dialect.load_legacy_ops()"
    lazy_releases, eager_releases = [
        evaluate_in_isolation(
            f"{statement.format(lookups)}; dialect.declare_all_ops()", "registry.first_releases", dialects
        )
        for lookups in ("pass", "dialect.declare_all_ops()")
    ]
    assert lazy_releases["tosa"] and lazy_releases == eager_releases


def test_fresh_process_lists_dialects_with_only_lazy_modules():
    command = [sys.executable, "-m", "pyopt", "--show-dialects"]
    output = subprocess.run(
        command, capture_output=True, text=True, check=True, timeout=TIMEOUT_SECONDS
    ).stdout
    assert {"gpu", "llvm"} <= set(output.split()[-1].split(","))
