"""The CPU code generator: a schedule that is derived from indexing maps, iterator types and sizes.

On tensors, `fusion` and `distribution` apply the transforms that schedules use. After bufferization,
`kernels` describes each op by its strides, `tile_sizes` selects a tiling, and `loop_nests` emits it.
"""
