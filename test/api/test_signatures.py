"""The functions accept their arguments as the table in docs/api.md shows them."""

import annotationlib
import inspect
import re
from pathlib import Path

import pytest

import pyopt

API_PAGE = (Path(__file__).parents[2] / "docs" / "api.md").read_text()
FUNCTION_TABLE = API_PAGE.partition("| Function |")[2].partition("\n\n")[0]
SIGNATURES = {
    name: parameters
    for row in FUNCTION_TABLE.splitlines()[2:]
    for name, parameters in re.findall(r"`(\w+)\((.*?)\)`", row.split("|")[1])
}
# A `...` in the table stands for the options of another function.
OPTIONS_SOURCE = {"parse_file": "parse", "write_file": "to_text"}


def test_table_lists_every_public_function():
    assert set(SIGNATURES) == set(pyopt.__all__) - {"PyoptError", "__version__"}


@pytest.mark.parametrize("name", SIGNATURES)
def test_signature_starts_with_documented_parameters(name):
    expected_signature = SIGNATURES[name]
    if name in OPTIONS_SOURCE:
        expected_signature = expected_signature.replace(
            "...", SIGNATURES[OPTIONS_SOURCE[name]].partition(", ")[2]
        )
    expected = inspect.signature(eval(f"lambda {expected_signature}: None"))
    actual = inspect.signature(getattr(pyopt, name), annotation_format=annotationlib.Format.STRING)
    parameters = [parameter.replace(annotation=parameter.empty) for parameter in actual.parameters.values()]
    assert parameters[: len(expected.parameters)] == list(expected.parameters.values())
