"""Loading a dialect does not depend on what was registered before it."""

import subprocess
import sys

SCRIPT = """
import pyopt
from pyopt.ir import Op

class CustomOp(Op, name="llvm.custom"): ...

function = pyopt.parse("func.func private @f(!llvm.ptr)").body.entry.first
print(type(function.function_type.inputs[0]).__module__)
"""


def test_plugin_op_does_not_hide_the_types_of_a_built_in_dialect():
    process = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True)
    assert process.stdout == "pyopt.dialects.llvm.types\n"
