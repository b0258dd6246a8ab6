"""Regular expressions shared by the lexer, the parser and the printer."""

import re

from pyopt.ir.lazy_dict import LazyDict

SPACE = r"[\s\0]*+(?://.*+[\s\0]*+)*+"
"""White space and comments."""
STRING = r'"(?:[^"\\\n]++|\\.)*+"'


@LazyDict
def compiled_patterns(pattern: str) -> re.Pattern[str]:
    """Return `pattern`, compiled on first use: compiling takes longer than parsing a small file."""
    return re.compile(pattern, re.ASCII | re.MULTILINE)


@LazyDict
def name_patterns(has_labels: bool) -> re.Pattern[str]:
    """Return the pattern of SSA names, and of labels if `has_labels`. One sigil is faster to search for."""
    label = r"|\^[\w$.-]++" if has_labels else ""
    return re.compile(rf"(%(?:\d++|[A-Za-z_$.-][\w$.-]*+)(?:#\d++|){label})", re.ASCII)
