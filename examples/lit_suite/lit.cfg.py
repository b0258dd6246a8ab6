"""A lit suite of your own: copy this directory, add .mlir files, and run `lit` on it."""

import pyopt.lit

config = globals()["config"]
config.name = "my-tests"
pyopt.lit.configure_suite(config)
