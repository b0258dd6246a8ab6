"""Semantics of the gpu dialect. Asynchronous ops run at once, in program order."""

from pyopt.ir import registry

registry.import_submodules(__name__)
