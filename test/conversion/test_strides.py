"""Masked accesses to strided memrefs read and write the same elements as NumPy views."""

import re

import numpy as np
import pytest
from support.tools import run_with_pyopt_lowering

MASK = [True, False, True, True]
OFFSETS = [5, 0, -1, 2]
VALUES = [-1, -2, -3, -4]
LANE_OFFSETS = {
    "maskedload": [0, 1, 2, 3],
    "maskedstore": [0, 1, 2, 3],
    "expandload": [0, 1, 1, 2],
    "compressstore": [0, 1, 1, 2],
    "gather": OFFSETS,
    "scatter": OFFSETS,
}


@pytest.mark.parametrize(
    ("element_type", "step", "layout"),
    [
        ("i32", 2, "[12, 2], offset: 1"),
        ("i32", 2, "[?, ?], offset: ?"),
        ("i32", 1, "[12, 1], offset: 1"),
        ("i24", 1, "[12, 1], offset: 1"),
        ("i7", 1, "[12, 1], offset: 1"),
    ],
)
@pytest.mark.parametrize("name", LANE_OFFSETS)
def test_masked_access_honors_strides(name, element_type, step, layout):
    memory, expected_lanes = np.arange(36).reshape(3, 12), list(VALUES)
    base_type, vector_type = f"memref<3x12x{element_type}>", f"vector<4x{element_type}>"
    static_type, view_type = [
        f"memref<3x5x{element_type}, strided<{text}>>" for text in (f"[12, {step}], offset: 1", layout)
    ]
    is_read, is_indexed = "load" in name or name == "gather", name in ("gather", "scatter")
    access = (
        f"vector.{name} %view[%c1, %c1]{' [%offsets]' * is_indexed}, %mask, %values"
        f" : {view_type}, {'vector<4xi16>, ' * is_indexed}vector<4xi1>, {vector_type}"
    )
    # The scope checks that the conditionals of the scalar accesses are lowered inside it too.
    text = f"""memref.global "private" @g : {base_type} = dense<{memory.tolist()}>
    func.func @main() {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %mask = arith.constant dense<{str(MASK).lower()}> : vector<4xi1>
      %offsets = arith.constant dense<{OFFSETS}> : vector<4xi16>
      %values = arith.constant dense<{VALUES}> : {vector_type}
      %g = memref.get_global @g : {base_type}
      %static = memref.subview %g[0, 1] [3, 5] [1, {step}] : {base_type} to {static_type}
      %view = memref.cast %static : {static_type} to {view_type}
      memref.alloca_scope {{
        {f"%lanes = {access} into {vector_type}" if is_read else access}
        vector.print {"%lanes" if is_read else "%values"} : {vector_type}
      }}
      %all = vector.load %g[%c0, %c0] : {base_type}, vector<3x12x{element_type}>
      vector.print %all : vector<3x12x{element_type}>
      return
    }}"""
    elements = memory[:, 1 : 1 + 5 * step : step].flat
    for lane in np.flatnonzero(MASK):
        if is_read:
            expected_lanes[lane] = elements[6 + LANE_OFFSETS[name][lane]]
        else:
            elements[6 + LANE_OFFSETS[name][lane]] = VALUES[lane]
    assert list(map(int, re.findall(r"-?\d+", run_with_pyopt_lowering(text)))) == [
        *expected_lanes,
        *memory.flat,
    ]
