"""Builds each grammar rule in strict mode, since Lark otherwise resolves shift/reduce conflicts silently."""

import pytest
from lark.exceptions import GrammarError

from pyopt.ir import registry
from pyopt.syntax import grammar
from pyopt.syntax.format_printer import op_formatters
from pyopt.syntax.format_rules import compile_op_grammar
from pyopt.syntax.lexer import ATTRIBUTE_KEYWORDS
from pyopt.syntax.tables import build_table_data

CORE_RULES = "type attribute dictionary location generic_op block_header file_metadata"


def test_no_rule_has_conflict():
    ops = [op for op in registry.load_all_ops() if op.format is not None]
    rules = [*CORE_RULES.split(), *ATTRIBUTE_KEYWORDS.values(), *grammar.dialect_rules.values()]
    name_by_grammar = {compile_op_grammar(op)[0]: op.name for op in ops} | {
        f"?start: {rule}": rule for rule in rules
    }
    conflicts = {}
    for text, name in name_by_grammar.items():
        try:
            build_table_data(text, strict=True)
        except GrammarError as error:
            conflicts[name] = str(error)
    assert not conflicts
    assert all(callable(op_formatters(op)) for op in ops)


def test_shift_reduce_conflict_is_detected():
    with pytest.raises(GrammarError, match="Shift/Reduce"):
        build_table_data('start: labels "," VALUE', strict=True)
