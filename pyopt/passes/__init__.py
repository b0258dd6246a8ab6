"""The pass manager, and the built-in passes: adapters from a name and options to a transform function.

There is one adapter module per dialect, `transforms` for dialect-independent passes and `conversion` for
conversions. Looking up a pass may import all of them, so an adapter module imports
everything but `pyopt.ir` and `register_pass` with `lazy`, and does not use those names at module level.
"""

from pyopt.passes.registry import register_pass

__all__ = ["register_pass"]
