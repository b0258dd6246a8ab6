"""Measures the static shared memory of each kernel in PTX text."""

import re

_FUNCTION = re.compile(
    r"^(?:\.\w+ +)*\.(?:entry|func) +(?:\([^)]*\) *)?([\w$]+)[^;{]*\{(.*?)^\}", re.MULTILINE | re.DOTALL
)
_SHARED_VARIABLE = re.compile(r"\.shared +\.align +\d+ +\.[a-z]+(\d+) +([\w$]+)(?:\[(\d+)\])?;")
_IDENTIFIER = re.compile(r"[\w$]+")


def measure_shared_bytes(ptx: str) -> dict[str, int]:
    """Return, by function name, the bytes of the shared variables that it or its callees refer to.

    A variable that several functions use is declared outside them.
    """
    ptx = re.sub(r"//.*", "", ptx)
    variable_bytes = {
        name: int(bit_width) // 8 * int(count or 1)
        for bit_width, name, count in _SHARED_VARIABLE.findall(ptx)
    }
    references = {name: set(_IDENTIFIER.findall(body)) for name, body in _FUNCTION.findall(ptx)}

    def measure_function(name: str) -> int:
        reached_names, worklist = {name}, [name]
        for function_name in worklist:
            new_names = references.get(function_name, set()) - reached_names
            reached_names |= new_names
            worklist += new_names
        return sum([variable_bytes.get(reached_name, 0) for reached_name in reached_names])

    return {name: measure_function(name) for name in references}
