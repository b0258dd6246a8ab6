"""Tiling and the transforms built on it: reduction tiling, fusion into loops, and splitting.

`TilingInterface` creates the ops of one tile, and `nests` creates the loops. `tile.tile_with_loop_nest`
combines any model with any loop nest.
"""
