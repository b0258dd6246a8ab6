"""The legacy ops of older MLIR releases: one module for each dialect.

Passes see only MLIR 22 ops. A legacy op is a separate op class, which the parser tries when the current
syntax does not match. It is upgraded right after parsing, and the downgrade runs just before printing.
"""

from pyopt.ir.generic import LATEST_RELEASE
from pyopt.releases.legacy_op import RELEASES, DowngradeError, LegacyOp, register_first_release

__all__ = ["LATEST_RELEASE", "RELEASES", "DowngradeError", "LegacyOp", "register_first_release"]
