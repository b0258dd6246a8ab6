"""Describes the terminals that the parser expected, for syntax errors."""

from pyopt.syntax.tables import ExpectedTerminals

TERMINAL_DESCRIPTIONS = {
    "ATTR": "an attribute",
    "BLOB": "a string",
    "DIALECT_ATTR": "a dialect attribute",
    "DIALECT_TYPE": "a dialect type",
    "DICT": "an attribute dictionary",
    "FLOAT": "a float",
    "HEX": "an integer",
    "INT": "an integer",
    "INNER_LOCATION": "a location",
    "KEYWORD_ATTR": "an attribute",
    "LABEL": "a block label",
    "LOCATION": "a location",
    "LOCATION_ALIAS": "a location alias",
    "METADATA_END": "'#-}'",
    "NAME": "an identifier",
    "NUMBERS": "an integer",
    "PLAIN_ARGUMENTS": "an SSA value",
    "PLAIN_INDICES": "an integer",
    "PLAIN_TYPED_VALUES": "an SSA value",
    "REGION": "a region",
    "SCALAR_TYPE": "a type",
    "SIZES": "sizes such as '4x?x'",
    "STRING": "a string",
    "SYMBOL": "a symbol name",
    "TYPE": "a type",
    "UNRANKED": "'*x'",
    "VALUE": "an SSA value",
    "VALUES": "an SSA value",
    "VECTOR_SIZES": "sizes such as '4x8x'",
}
"""The description of each terminal. The default is the terminal's name in lower case."""


def describe_expected(expected: ExpectedTerminals) -> str:
    alternatives = [f"'{literal}'" for literal in sorted(expected.literals)]
    for terminal in expected.terminals:
        alternatives.append(
            TERMINAL_DESCRIPTIONS.get(terminal.type, f"a {terminal.type.lower().replace('_', ' ')}")
        )
    *other_alternatives, last_alternative = dict.fromkeys(alternatives or ["nothing more"])
    return (
        f"{', '.join(other_alternatives)} or {last_alternative}" if other_alternatives else last_alternative
    )


def should_report_at_next_token(expected: ExpectedTerminals) -> bool:
    """Return whether to report the error at the next token, as mlir-opt does if `expected` is only a keyword,
    a name or an integer.
    """
    other_names = {terminal.type for terminal in expected.terminals} - {"INT", "NAME", "SYMBOL"}
    return (
        not other_names
        and len(expected.literals) <= 1
        and all(literal[0].isalpha() for literal in expected.literals)
    )
