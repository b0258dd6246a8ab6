"""Converts GPU kernels to functions for the NVPTX target of LLVM."""
