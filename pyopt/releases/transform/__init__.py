"""Legacy versions of the transform ops. Each submodule declares one topic, and all are imported here."""

from pyopt.ir import registry
from pyopt.releases.transform.untyped import UntypedLegacyOp

__all__ = ["UntypedLegacyOp"]

registry.import_submodules(__name__)
