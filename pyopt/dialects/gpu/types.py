"""The token type, the address spaces and the hardware constants of the gpu dialect."""

from pyopt.ir import Attribute, IntegerAttr, MemRefType, OpaqueAttr, OpaqueType, Type

DIMENSIONS = ("x", "y", "z")
WARP_SIZE = 32
WORKGROUP = OpaqueAttr("#gpu.address_space<workgroup>")
PRIVATE = OpaqueAttr("#gpu.address_space<private>")
_NVPTX_ADDRESS_SPACES = {WORKGROUP: 3, PRIVATE: 5}

async_token = OpaqueType("!gpu.async.token")


def is_address_space(memory_space: Attribute | None, expected: OpaqueAttr) -> bool:
    """Return whether `memory_space` is `expected`, which is `WORKGROUP` or `PRIVATE`, or its NVPTX number."""
    if isinstance(memory_space, IntegerAttr):
        return memory_space.value == _NVPTX_ADDRESS_SPACES[expected]
    return memory_space is expected


def is_workgroup_memref(value_type: Type) -> bool:
    """Return whether `value_type` is a memref in workgroup memory, which the threads of a block share."""
    return isinstance(value_type, MemRefType) and is_address_space(value_type.memory_space, WORKGROUP)
