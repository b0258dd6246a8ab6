"""Builds GPU launches for tests."""

from pathlib import Path

EXAMPLES_DIRECTORY = Path(__file__).parent.parent.parent / "examples"
OUTLINE = "transform-interpreter,test-transform-dialect-erase-schedule,gpu-kernel-outlining"


def build_launch(body, *, blocks=1, threads=4, buffer_type="memref<64xi32>", attributions=""):
    """Return a function that launches `body`, which sees `%out`, `%block`, `%thread`, `%c0` and `%c1`."""
    return f"""func.func @f(%out: {buffer_type}) -> {buffer_type} {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %blocks = arith.constant {blocks} : index
  %threads = arith.constant {threads} : index
  gpu.launch blocks(%block, %by, %bz) in (%gx = %blocks, %gy = %c1, %gz = %c1)
      threads(%thread, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {attributions} {{
    {body}
    gpu.terminator
  }}
  return %out : {buffer_type}
}}"""
