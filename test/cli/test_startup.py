"""Startup imports only the modules in use, and lazy imports resolve on first access."""

import subprocess
import sys

from support.tools import TIMEOUT_SECONDS

ENTRY_POINT_SCRIPT = "from pyopt.cli.process import pyopt; pyopt()"
PRINT_MODULES_SCRIPT = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"


def run_python(*arguments, text=""):
    return subprocess.run(
        [sys.executable, *arguments],
        input=text,
        capture_output=True,
        text=True,
        check=True,
        timeout=TIMEOUT_SECONDS,
    )


def get_imported_modules(*arguments, text):
    command = ["-c", f"{PRINT_MODULES_SCRIPT}; {ENTRY_POINT_SCRIPT}", *arguments]
    _, cached_run = [run_python(*command, text=text) for _ in range(2)]
    return set(cached_run.stderr.split())


def test_run_with_cached_tables_imports_no_grammar_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("PYOPT_CACHE_DIR", str(tmp_path))
    uncached_run, cached_run = [
        run_python("-X", "importtime", "-c", ENTRY_POINT_SCRIPT, text="func.func private @f()")
        for _ in range(2)
    ]
    assert "@f" in uncached_run.stdout and cached_run.stdout == uncached_run.stdout
    assert "lark.load_grammar" in uncached_run.stderr
    assert not any(name in cached_run.stderr for name in ("lark.load_grammar", "numpy", "pyopt.transforms"))


def test_cleanup_imports_no_slow_library_and_no_other_passes():
    module_names = get_imported_modules("--canonicalize", "--cse", "-o", "-", text="func.func private @f()")
    assert "pyopt.passes.transforms" in module_names
    assert not module_names & {"click", "inspect", "logging", "locale", "lark.lexer", "pyopt.passes.linalg"}


def test_parse_and_print_imports_no_pass_and_no_unused_dialect():
    module_names = get_imported_modules(text="func.func @f(%a: f32) {\n%b = arith.negf %a : f32\nreturn\n}")
    unused_packages = ("analysis", "bytecode", "interfaces", "passes", "releases", "rewrite", "transforms")
    assert not module_names & {f"pyopt.{package}" for package in unused_packages}
    assert not module_names & {"dataclasses", "hashlib", "inspect", "json", "numpy", "pathlib", "warnings"}
    assert {name.rpartition(".")[2] for name in module_names if name.startswith("pyopt.dialects.")} == {
        "arith",
        "builtin",
        "func",
        "function_like",
    }


def test_pass_lookup_starts_with_the_module_in_its_name():
    module_names = get_imported_modules("--tosa-infer-shapes", text="func.func private @f()")
    assert "pyopt.passes.tosa" in module_names
    assert not module_names & {"pyopt.passes.transforms", "pyopt.passes.linalg"}


def test_unregistered_op_and_typed_option_import_no_slow_library():
    arguments = "--allow-unregistered-dialect", "--emit-release=22"
    module_names = get_imported_modules(*arguments, text='"demo.op"() : () -> ()')
    assert "pyopt.plugins" in module_names
    assert not module_names & {"click", "importlib.metadata"}


def test_module_of_rare_ops_is_imported_only_for_one_of_them():
    text = "llvm.func @f() {{\n  {}\n  llvm.return\n}}"
    assert "pyopt.dialects.llvm.atomics" not in get_imported_modules(text=text.format(""))
    assert "pyopt.dialects.llvm.atomics" in get_imported_modules(text=text.format("llvm.fence acquire"))


def test_public_names_resolve_after_importing_package():
    names = (
        "*[getattr(pyopt, name) for name in pyopt.__all__], pyopt.syntax.add_grammar, pyopt.ir.TransformError"
    )
    output = run_python("-c", f"import pyopt; print({names})").stdout
    assert "function add_grammar" in output and "lazy_import" not in output


def test_pass_without_matching_ops_imports_no_dialect():
    text = "func.func @f() {\n%m = memref.alloc() : memref<4xf32>\nreturn\n}"
    module_names = get_imported_modules("--lower-affine", text=text)
    assert "pyopt.dialects.memref.memory" in module_names
    assert not module_names & {"pyopt.dialects.affine", "pyopt.dialects.memref.atomics"}
