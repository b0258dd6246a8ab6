"""Random mutations of MLIR text and bytecode. Many still parse, so that they reach verifiers and passes."""

import re
from functools import cache

import pyopt
from pyopt.ir.diagnostics import handle_diagnostics
from pyopt.syntax import Printer

TOKEN = re.compile(r'\s+|"[^"\n]*"|(?<=[\d?*\]])x|[%@^#!]?[A-Za-z_][\w$.]*|%\d+|\d+(?:\.\d*)?|->|.')
TYPE = re.compile(r"\b(?:tensor|memref|vector)<[^<>]*>|\b(?:index|[if]\d+)\b")
LIST = re.compile(r"(?<=[\[(:])[^\[\](){}<>:\n]*(?=[\])>])")
ENTRY = re.compile(r"\b\w+ = (?:\w*<[^<>]*>|\[[^\[\]]*\]|[^,<\[{}\n]*)(?:, |(?=\}))")
NUMBERS = ["0", "1", "-1", "2", "3", "7", "64", "4294967296", str(2**63 - 1), str(-(2**63)), "1.5", "?"]
SCALARS = ["i1", "i0", "i8", "ui8", "i64", "i128", "index", "f16", "f64", "complex<f32>", "vector<2xf32>"]
OTHER_TYPES = ["none", "tensor<*xf32>", "memref<*xf32>", "tensor<f32>", "vector<f32>", "vector<[4]xi1>"]


def mutate_text(text, rng):
    if rng.random() < 0.25 and _convert_to_generic(text):
        text = _convert_to_generic(text) if rng.random() < 0.3 else _mutate_ir(text, rng)
        if rng.random() < 0.6:
            return text
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        text = rng.choice(_MUTATORS)(text, rng)
    return text


def mutate_bytes(data, rng):
    mutant = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 4])):
        index = rng.randrange(4, len(mutant))
        mutant[index] = rng.choice([rng.randrange(256), rng.randrange(1, 48, 2), mutant[index] ^ 2])
    return bytes(mutant)


def _mutate_any_token(text, rng):
    tokens = TOKEN.findall(text) or [""]
    index, other_token = rng.randrange(len(tokens)), rng.choice(tokens)
    tokens[index] = rng.choice(
        ["", f"{tokens[index]} {tokens[index]}", other_token, f"{other_token} {tokens[index]}"]
    )
    return "".join(tokens)


def _classify_token(token):
    if token.isdigit() or token == "?":
        return "number"
    if token[0].isalpha() and token != "x":
        return "op" if "." in token else "word"
    return token[0]


def _replace_with_similar_token(text, rng):
    """Replace one or all occurrences of a token in `text` with a token of the same kind."""
    tokens = TOKEN.findall(text)
    token_kind = rng.choice(["number", "number", "number", "%", "%", "op", "word", rng.choice('"@#^!')])
    candidate_indices = [index for index, token in enumerate(tokens) if _classify_token(token) == token_kind]
    if not candidate_indices:
        return _mutate_any_token(text, rng)
    index = rng.choice(candidate_indices)
    old_token, new_token = (
        tokens[index],
        rng.choice(NUMBERS) if token_kind == "number" else tokens[rng.choice(candidate_indices)],
    )
    for token_index in candidate_indices if token_kind == "number" and rng.random() < 0.5 else [index]:
        tokens[token_index] = new_token if tokens[token_index] == old_token else tokens[token_index]
    return "".join(tokens)


def _choose_similar_type(old_type, other_types, rng):
    type_name, bracket, parameters = old_type.partition("<")
    if not bracket or rng.random() < 0.2:
        return rng.choice(rng.choice([SCALARS, SCALARS, OTHER_TYPES, other_types]))
    size = rng.choice(["0x", "1x", "?x", "3x", "[2]x", "4294967296x"])
    return rng.choice(
        [
            f"{rng.choice(['tensor', 'memref', 'vector'])}<{parameters}",
            f"{type_name}<{size}{parameters}",
            f"{type_name}<" + re.sub(r"^[\d?]+x", rng.choice([size, size, ""]), parameters),
            f"{type_name}<" + re.sub(r"^([\d?]+x)*", rng.choice(["*x", ""]), parameters),
            f"{type_name}<" + re.sub(r"[if]\d+", rng.choice(SCALARS), parameters),
        ]
    )


def _replace_type(text, rng):
    type_texts = TYPE.findall(text) or ["f32"]
    old_type = rng.choice(type_texts)
    return text.replace(old_type, _choose_similar_type(old_type, type_texts, rng))


def _mutate_list(text, rng):
    matches = list(LIST.finditer(text))
    if not matches:
        return text
    match = rng.choice(matches)
    elements = match[0].split(",")
    extended_elements = [*elements, rng.choice(elements)] if match[0] else [rng.choice(NUMBERS)]
    elements = rng.choice([[], elements[1:], elements[:-1], elements[::-1], extended_elements])
    return text[: match.start()] + ",".join(elements) + text[match.end() :]


def _mutate_lines(text, rng):
    lines = text.split("\n")
    line = lines.pop(rng.randrange(len(lines)))
    for _ in range(rng.choice([0, 1, 1, 2])):
        lines.insert(rng.randrange(len(lines) + 1), line)
    return "\n".join(lines)


def _drop_attribute(text, rng):
    match = rng.choice([*ENTRY.finditer(text)] or [None])
    return text[: match.start()] + text[match.end() :] if match else _mutate_any_token(text, rng)


_MUTATORS = [
    _mutate_any_token,
    _mutate_lines,
    _drop_attribute,
    *[_mutate_list] * 2,
    *[_replace_type] * 3,
    *[_replace_with_similar_token] * 5,
]


def parse_text(text):
    return pyopt.parse(text, allow_unregistered=True)


@cache
def _convert_to_generic(text):
    """Return the generic form of `text`, or `None` if it is invalid in the latest release."""
    try:
        with handle_diagnostics(lambda diagnostic: None):
            generic_text = pyopt.to_text(parse_text(text), release=22, generic=True, local_scope=True)
            parse_text(generic_text)
            return generic_text
    except pyopt.PyoptError:
        return None


def _mutate_ir(text, rng):
    """Return the generic form of `text` after one IR edit, which the custom syntax may not express."""
    module = parse_text(_convert_to_generic(text))
    ops = module.walk()
    blocks = [block for op in ops for region in op.regions for block in region.blocks]
    values = [value for op in ops for value in op.results] + [
        block_argument for b in blocks for block_argument in b.arguments
    ]
    if not values:
        return text
    op, value, block = rng.choice(ops[1:]), rng.choice(values), rng.choice(blocks)
    mutation_kind = rng.choice(["type", "type", "operand", "operand", "count", "argument", "region"])
    if mutation_kind == "type":
        new_type = _choose_similar_type(
            str(value.type), [str(other_value.type) for other_value in values], rng
        )
        try:
            value.type = parse_text(f'"a.b"() : () -> ({new_type})').walk()[1].results[0].type
        except pyopt.PyoptError:
            return text
    elif mutation_kind == "operand" and op.operands:
        index = rng.randrange(len(op.operands))
        op.set_operand(
            index,
            rng.choice(
                [
                    block_argument
                    for block_argument in values
                    if block_argument.type is op.operands[index].type
                ]
                or values
            ),
        )
    elif mutation_kind == "argument" and block.arguments and not block.arguments[-1].uses:
        block.erase_arguments([len(block.arguments) - 1])
    elif mutation_kind == "argument":
        block.add_argument(value.type)
    elif mutation_kind == "region" and block.last and block.last.is_unused:
        block.last.erase()
    elif op.segments:
        index = rng.randrange(len(op.segments))
        segment_end = sum(op.segments[: index + 1])
        added_operands = [value] if rng.random() < 0.5 or not op.segments[index] else []
        op.set_operands(
            [*op.operands[: segment_end - (not added_operands)], *added_operands, *op.operands[segment_end:]]
        )
        op.segments = (
            *op.segments[:index],
            op.segments[index] + (1 if added_operands else -1),
            *op.segments[index + 1 :],
        )
    else:
        op.set_operands(rng.choice([op.operands[1:], op.operands[:-1], [*op.operands, value]]))
    # Bypass `to_text`, whose downgrade to older op versions requires valid IR.
    return "".join(Printer(generic=True, local_scope=True).format_file(module))
