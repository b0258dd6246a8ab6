"""Transforms and interface models of the iree_tensor_ext dialect."""
