"""Pass options are split as mlir-opt splits them."""

import pytest
from support.modules import transform_text
from support.tools import run_mlir_opt

import pyopt
from pyopt.passes.pipeline import parse_pipeline

TEXT = "\n".join(f'func.func @"{name}"() {{ return }}' for name in ("a", "b", "a,b", "a b", "a)", "it's"))


def list_kept_functions(options):
    module = transform_text(TEXT, f"symbol-privatize{{{options}}},symbol-dce")
    return [function.sym_name for function in module.get_child_ops()]


SHARED_CASES = {
    "exclude=a exclude=b": ["a", "b"],
    'exclude={"a","b"}': ["a", "b"],
    'exclude="a,b"': ["a", "b"],
    "exclude={ a , b }": ["a", "b"],
    "exclude=a,,b": ["a", "b"],
    "exclude={{a,b}}": ["a,b"],
    "exclude='\"a,b\"'": ["a,b"],
    'exclude=b,"a b"': ["b", "a b"],
    'exclude="a)",b': ["b", "a)"],
    "exclude=a exclude= exclude={}": ["a"],
    "exclude=it's": ["it's"],
}


@pytest.mark.parametrize(
    ("options", "expected"),
    [*SHARED_CASES.items(), ('exclude="a","b"', ["a", "b"]), ("exclude={a},{b}", ["a", "b"])],
)
def test_list_option_is_split_into_elements(options, expected):
    assert list_kept_functions(options) == expected


@pytest.mark.parametrize(("options", "expected"), SHARED_CASES.items())
def test_list_splitting_matches_mlir_opt(options, expected):
    output = run_mlir_opt(TEXT, f"--pass-pipeline=builtin.module(symbol-privatize{{{options}}},symbol-dce)")
    assert [function.sym_name for function in pyopt.parse(output).get_child_ops()] == expected


@pytest.mark.parametrize(
    ("pipeline", "expected"),
    [
        (
            "inline{default-pipeline=canonicalize{top-down=false max-iterations=2} max-iterations=1}",
            {"default_pipeline": "canonicalize{top-down=false max-iterations=2}", "max_iterations": 1},
        ),
        ("inline{default-pipeline={a{b={c d}}, e}}", {"default_pipeline": "a{b={c d}}, e"}),
        ("inline{op-pipelines=f(a,b),g(c) op-pipelines=h(d)}", {"op_pipelines": ("f(a,b)", "g(c)", "h(d)")}),
        ("canonicalize{max-iterations=1 max-iterations=0x10}", {"max_iterations": 16}),
        ("canonicalize{max-iterations=010\ntop-down}", {"max_iterations": 8, "top_down": True}),
    ],
)
def test_option_values_are_parsed(pipeline, expected):
    assert parse_pipeline(pipeline).get_invocations()[0].options == expected


@pytest.mark.parametrize(
    ("pipeline", "expected"),
    [
        ("symbol-privatize{exclude=a}{exclude=b}", "expected ',' after the brackets"),
        ("symbol-privatize{exclude}", "requires a value"),
        ("symbol-privatize{exclude=a, b}", "has no option 'b'"),
        ("canonicalize{max-iterations=1_0}", "requires an integer, but got '1_0'"),
        ("canonicalize{max-iterations=99999999999999999999}", "requires an integer"),
    ],
)
def test_invalid_options_are_rejected(pipeline, expected):
    with pytest.raises(pyopt.PyoptError, match=expected):
        parse_pipeline(pipeline)


def test_legacy_option_string_preserves_list_elements():
    module = pyopt.parse("""module attributes {transform.with_named_sequence} {
      module {
        func.func @a() { return }
        func.func @b() { return }
        func.func @c() { return }
      }
      transform.named_sequence @__transform_main(%root: !transform.any_op) {
        %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
        %m = transform.get_parent_op %f {deduplicate} : (!transform.any_op) -> !transform.any_op
        %0 = transform.apply_registered_pass "symbol-privatize" to %m {options = "exclude=a exclude='b'"}
          : (!transform.any_op) -> !transform.any_op
        transform.yield
      }
    }""")
    pyopt.run_pipeline(module, "transform-interpreter")
    assert [op.sym_name for op in module.walk() if op.properties.get("sym_visibility") == "private"] == ["c"]


def test_unquoted_space_in_value_gets_hint():
    with pytest.raises(pyopt.PyoptError, match="enclose a value that contains spaces"):
        parse_pipeline("transform-preload-library{transform-library-paths=my files/library.mlir}")
