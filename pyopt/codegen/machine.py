"""The properties of a processor that tile sizes depend on."""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

lazy import numpy as np

CACHE_LINE_BYTES = 64
_DEFAULT_CACHE_SIZES = {1: 32 << 10, 2: 512 << 10}


class MachineModel(NamedTuple):
    """`vector_width` is in bits. The cache sizes are those of one core, in bytes."""

    vector_width: int
    register_count: int
    l1_size: int
    l2_size: int
    thread_count: int


def _read_cache_size(level: int) -> int:
    for directory in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*"):
        try:
            cache_level, cache_type, size = [
                (directory / name).read_text().strip() for name in ("level", "type", "size")
            ]
        except OSError:
            continue
        if cache_level == str(level) and cache_type != "Instruction":
            return int(size.removesuffix("K")) << 10
    return _DEFAULT_CACHE_SIZES[level]


@cache
def get_host_model() -> MachineModel:
    """Return the model of the processor that runs this process."""
    simd_config = np.show_config(mode="dicts")["SIMD Extensions"]
    extensions = {*simd_config.get("baseline", ()), *simd_config.get("found", ())}
    vector_width = 512 if "X86_V4" in extensions else 256 if "X86_V3" in extensions else 128
    register_count = 32 if extensions & {"X86_V4", "ASIMD"} else 16
    thread_count = os.process_cpu_count() or 1
    return MachineModel(vector_width, register_count, _read_cache_size(1), _read_cache_size(2), thread_count)
