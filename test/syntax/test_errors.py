"""Invalid text gets an error with its location and cause.

Input over a limit gets one that names the limit.
"""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyopt import api, limits
from pyopt.ir import PyoptError


def get_parse_error(text):
    with pytest.raises(PyoptError) as error_info:
        api.parse(text, allow_unregistered=True)
    return str(error_info.value).partition("\n")[0]


def build_op_with_attribute(attribute):
    return f'"x.y"() {{a = {attribute}}} : () -> ()'


@pytest.mark.parametrize(
    ("attribute", "message"),
    [
        ("256 : i8", "does not fit in i8"),
        ("-1 : ui8", "does not fit in ui8"),
        ("-1.0 : f8E8M0FNU", "expected a non-negative number"),
        ("dense<[1.0, -2.0]> : tensor<2xf8E8M0FNU>", "expected a non-negative number"),
        ("!tosa.shape<4294967296>", "expected a rank from 0 to 256"),
        ("1 : f32", "requires a decimal point"),
        ("dense<[1, 2, 300]> : tensor<3xi8>", "does not fit in i8"),
        ("dense<[1, 2.0]> : tensor<2xi8>", "a float cannot have the type i8"),
        ("dense<[1.0, 2]> : tensor<2xf32>", "requires a decimal point"),
        ("dense<[[1], 2]> : tensor<2x1xi8>", "differ in length or depth"),
        ("dense<[1, 2]> : tensor<3xi8>", "but got shape [2]"),
        ('dense<"0x0102"> : tensor<3xi8>', "but got 2 bytes"),
        ('dense<"0x0G"> : tensor<1xi8>', "hexadecimal digits"),
        ("dense<1> : tensor<2xcomplex<i8>>", "(real, imaginary)"),
        ("sparse<[[2]], [1]> : tensor<2xi8>", "the index [2] is outside"),
        ("array<i4: 1>", "whole bytes"),
        ("tensor<2xtensor<i8>>", "a tensor cannot hold"),
        ("memref<2xf32, [1]>", "cannot be a memory space"),
        ("affine_map<(i, j) -> (i * j)>", "not affine"),
        ("[distinct[0]<1>, distinct[0]<2>]", "already refers to"),
        ("loc(#nowhere)", "'#nowhere' is not defined"),
        ("#x.y<(]>", "expected ')'"),
    ],
)
def test_invalid_attributes_are_rejected(attribute, message):
    assert message in get_parse_error(build_op_with_attribute(attribute))


def test_syntax_error_lists_expected_tokens():
    assert get_parse_error("func.func @f(%a: f32) {\n  %b = arith.addf %a, : f32\n}") == (
        "<string>:2:23: error: expected an SSA value, but found ':'"
    )


def test_operand_and_type_counts_must_match():
    assert "has 1 operand but 0 types" in get_parse_error("func.func @f(%a: f32) -> f32 { return %a : }")


def test_missing_token_is_reported_at_line_end():
    assert get_parse_error('"x.y"() :\n\n}').startswith("<string>:1:10: error: expected a type")


def build_exponential_aliases(count):
    return "#a0 = 1\n" + "".join(
        f"#a{alias_index + 1} = [#a{alias_index}, #a{alias_index}]\n" for alias_index in range(count)
    )


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (build_op_with_attribute("[" * 50_000), limits.MAX_ATTRIBUTE_DEPTH),
        (build_op_with_attribute("tuple<" * 50_000), limits.MAX_ATTRIBUTE_DEPTH),
        (build_op_with_attribute("{a = " * 50_000), limits.MAX_ATTRIBUTE_DEPTH),
        (build_op_with_attribute("loc(" + "fused[" * 50_000), limits.MAX_ATTRIBUTE_DEPTH),
        (
            "#a0 = 1\n"
            + "".join(f"#a{alias_index + 1} = [#a{alias_index}]\n" for alias_index in range(5000)),
            limits.MAX_ATTRIBUTE_DEPTH,
        ),
        ('"x.y"() : () -> () loc(#a)\n#a = loc("a"(#b))\n#b = loc("b"(#a))', limits.MAX_ATTRIBUTE_DEPTH),
        (build_op_with_attribute("!llvm." + "struct<(" * 5000 + ")>" * 5000), limits.MAX_ATTRIBUTE_DEPTH),
        (build_op_with_attribute(f"tensor<{'1x' * 5000}f32>"), limits.MAX_RANK),
        (build_exponential_aliases(40), limits.MAX_ALIAS_SIZE),
        (build_op_with_attribute(f"affine_map<(i) -> ({'-' * 5000}i)>"), limits.MAX_EXPRESSION_DEPTH),
        ("module {" * 2000 + "}" * 2000, limits.MAX_REGION_DEPTH),
    ],
    ids=range(11),
)
def test_error_message_states_limit(text, limit):
    assert f"the limit of {limit}" in get_parse_error(text)


def test_input_at_limits_is_printed():
    array_depth = limits.MAX_ATTRIBUTE_DEPTH - 2
    terms = " + ".join(["i floordiv 2", "i mod 3"] * (limits.MAX_EXPRESSION_DEPTH // 2 - 1))
    inner_op_text = build_op_with_attribute(
        "[" * array_depth + f"affine_map<(i) -> ({terms})>" + "]" * array_depth
    )
    text = "module {" * limits.MAX_REGION_DEPTH + inner_op_text + "}" * limits.MAX_REGION_DEPTH
    printed_text = api.to_text(api.parse(text, allow_unregistered=True), release=16)
    assert printed_text.count("module") == limits.MAX_REGION_DEPTH


PROGRAM = """#map = affine_map<(i)[n] -> (i + n floordiv 2)>
func.func @f(%m: memref<4x?xf32, strided<[?, 1]>> {x.y = array<i8: 1, 2>}, %n: index) -> f32 {
  %k = arith.constant dense<[[1.0, 2.0]]> : tensor<1x2xf32> loc("a":1:2)
  %z = arith.constant 0.0 : f32
  %r:1 = scf.for %i = %n to %n step %n iter_args(%a = %z) -> (f32) {
    %j = affine.apply #map(%i)[%n]
    %v = "memref.load"(%m, %i, %j) <{nontemporal = true}>
      : (memref<4x?xf32, strided<[?, 1]>>, index, index) -> f32
    scf.yield %v : f32
  }
  cf.br ^end(%r : f32)
^end(%x: f32):
  return %x : f32
}"""
TOKENS = re.findall(r'[%#^@]?[\w.]+|"[^"]*"|\s+|.', PROGRAM)


@settings(max_examples=settings().max_examples * 12)
@given(st.lists(st.tuples(st.integers(0, len(TOKENS) - 1), st.sampled_from(["", *TOKENS])), max_size=2))
def test_mutated_text_parses_or_has_located_error(edits):
    tokens = list(TOKENS)
    for index, token in edits:
        tokens[index] = token
    try:
        module = api.parse("".join(tokens))
    except PyoptError as error:
        assert edits and re.match(r"<string>:\d+:\d+: error: ", str(error))
    else:
        assert api.to_text(api.parse(api.to_text(module))) == api.to_text(module)


def test_negative_zero_of_unsigned_float_type_is_read_as_zero():
    negative, positive = [api.parse(f"arith.constant {zero} : f8E8M0FNU") for zero in ("-0.0", "0.0")]
    assert api.to_text(negative) == api.to_text(positive)
