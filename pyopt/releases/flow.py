"""Loads the legacy `flow` ops, whose current versions are in `iree_tensor_ext`."""

from pyopt.ir import registry

registry.import_dialect_module("pyopt.releases.{}", "iree_tensor_ext")
